//! The SIMD functions against the standard library's, and the optimiser on a known minimum.

use std::sync::Arc;

use costate_autodiff::random::{normal, stream, uniform};
use costate_autodiff::{Architecture, Executable, Lanes, Machine, Network, Number, Pack, Soap, Tape, Var};

type Traced = for<'g> fn(Var<'g>) -> Var<'g>;
type Case = (&'static str, Traced, fn(f64) -> f64, f64);

/// Each function, its oracle, and the magnitude up to which it is tried.
const FUNCTIONS: [Case; 8] = [
    ("sin", |x| x.sin(), f64::sin, 100.0),
    ("cos", |x| x.cos(), f64::cos, 100.0),
    ("tanh", |x| x.tanh(), f64::tanh, 100.0),
    ("exp", |x| x.exp(), f64::exp, 80.0),
    ("ln", |x| x.ln(), f64::ln, 1e30),
    ("atan", |x| x.atan(), f64::atan, 1e6),
    ("atan2", |x| x.atan2(x.constant(-0.75)), |x| x.atan2(-0.75), 100.0),
    ("power", |x| x.powf(x.constant(1.25)), |x| x.powf(1.25), 4.0),
];

fn check_functions<P: Executable>(epsilon: f64) {
    let mut rng = stream(0, 0);
    for (name, traced, oracle, reach) in FUNCTIONS {
        let mut machine = Machine::<P>::new(&Tape::trace(1, |_, x| vec![traced(x[0])]));
        for _ in 0..400 {
            let x = P::from_fn(|_| uniform(&mut rng, -8.0, reach.ln()).exp() * normal(&mut rng).signum());
            let y = machine.run(&[&[x]])[0];
            for (x, found) in (0..P::LANES).map(|lane| (x.lane(lane), y.lane(lane))) {
                let (wanted, floor) = (oracle(x), if matches!(name, "tanh" | "exp" | "atan") { 0.0 } else { 1.0 });
                let right = (found - wanted).abs() <= 4.0 * epsilon * wanted.abs().max(floor);
                assert!(right || wanted.is_nan() && found.is_nan(), "{name}({x}) is {wanted}, not {found}");
            }
        }
        assert!(machine.run(&[&[P::splat(f64::NAN)]])[0].lane(0).is_nan(), "{name} hides NaN");
    }
}

#[test]
fn functions_are_right_to_rounding() {
    check_functions::<Lanes<f32>>(f64::from(f32::EPSILON));
    check_functions::<Lanes<f64>>(f64::EPSILON);
}

#[test]
fn edges_agree_in_every_kind_of_number() {
    let array: Arc<[f64]> = Arc::new([5.0, 6.0, 7.0]);
    let tape = Tape::trace(1, |graph, x| {
        let (x, one) = (x[0], graph.constant(1.0));
        vec![x.ln(), x.exp(), x.min(one), one.min(x), x.max(one), one.max(x), x.look_up(&array), x.finite_or(one)]
    });
    let mut machine = Machine::<Lanes<f32>>::new(&tape);
    for x in [0.0, 1.5, -1e3, f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
        for (found, wanted) in machine.run(&[&[Lanes::splat(x)]]).iter().zip(tape.evaluate(&[x])) {
            let found = found.lane(0);
            assert!(found == wanted || (found - wanted).abs() < 1e-6 || found.is_nan() && wanted.is_nan(), "at {x}");
        }
    }
    assert_eq!([-1.0, 1.9, 9.0, f64::NAN].map(|index| index.look_up(&array)), [5.0, 6.0, 7.0, 5.0]);
}

#[test]
fn the_activation_follows_tanh_and_keeps_nan() {
    for x in (-800..800).map(|step| f64::from(step) / 100.0) {
        assert!((x.squash() - x.tanh()).abs() < if x.abs() <= 2.0 { 1e-7 } else { 1e-4 });
        assert!(x.squash().abs() <= 1.0);
    }
    assert!(f64::NAN.squash().is_nan());
}

#[test]
fn soap_fits_a_curved_function() {
    let (architecture, mut rng) = (Architecture::with_linear_path(&[2, 12, 12, 1]), stream(3, 0));
    let (inputs, output) = (architecture.inputs(), architecture.outputs().start);
    let mut soap = Soap::new(&architecture, (0.6, 0.9));
    let mut network = Network::<f32>::random(architecture, &[(1.0, 0.5), (1.0, 0.1), (0.05, 0.0)], &mut rng);
    let (mut units, mut signals, mut error) = (network.frames(1), network.frames(1), 0.0);
    for step in 0..1500 {
        let [x, y] = [(); 2].map(|()| Lanes::from_fn(|_| uniform(&mut rng, -1.0, 1.0)));
        units[inputs.clone()].copy_from_slice(&[x, y]);
        network.forward(&mut units);
        signals[output] = units[output] - (x * 2.0).sin() * y;
        error = 0.95 * error + 0.05 * signals[output].square().sum() / 16.0;
        let mut gradient = vec![0.0; network.weights.len()];
        network.dual(&units, &mut signals);
        network.add_gradient(&units, &signals, &mut gradient);
        soap.step(&mut network.weights, &gradient, 0.02 * (1.0 - step as f32 / 1500.0));
    }
    // The best linear fit is 0.4 off.
    assert!(error.sqrt() < 1e-2, "the error is {}", error.sqrt());
}
