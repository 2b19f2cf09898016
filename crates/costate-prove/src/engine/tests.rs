//! Brute force: each enclosure alone, and then whole steps, against plain evaluation at many points.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream, uniform};
use costate_autodiff::{Activation, Executable, LANES, Lanes, Layer, Machine, Number, Pack, SQUASH_LIMIT, Tape, Var};
use costate_plants::Interval;
use nalgebra::{DMatrix, DVector};

use super::activation::{PER_UNIT, THIRD_DERIVATIVE};
use super::relax::{self, Relaxed};
use super::report::Reports;
use super::{LARGEST, Sets, engine};
use crate::program::{Affine, Arithmetic, Builder, Curve, Program, flatten};

/// Ranges about middles in `within`, from a millionth wide to wider than `within`.
fn ranges(within: [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
    let mut rng = random::stream(1, 0);
    (0..3000).map(move |_| {
        let (middle, radius) = (uniform(&mut rng, within[0], within[1]), 10_f64.powf(uniform(&mut rng, -6.0, 1.0)));
        [middle - radius, middle + radius]
    })
}

/// Returns the largest share of the remainder that is used, or nothing if the enclosure admits that it fails.
#[track_caller]
fn assert_encloses(relaxed: Relaxed<f64>, [low, high]: [f64; 2], function: impl Fn(f64) -> f64) -> Option<f64> {
    let used = (0..=100).map(|point| {
        let x = (low + (high - low) * f64::from(point) / 100.0).min(high);
        let (t, value) = (x - (low + high) / 2.0, function(x));
        assert!(relaxed.low <= value && value <= relaxed.high, "{value} at {x}: {relaxed:?}");
        let error = (value - relaxed.value - t * (relaxed.slope + t * relaxed.bend)).abs();
        assert!(error <= relaxed.remainder || !relaxed.remainder.is_finite(), "{error} at {x}: {relaxed:?}");
        error / relaxed.remainder
    });
    (relaxed.high - relaxed.low).is_finite().then(|| used.fold(0.0, f64::max))
}

#[test]
fn each_curve_is_enclosed_and_with_little_to_spare() {
    type Oracle = fn(f64) -> f64;
    let curves: [(Curve, Oracle); 11] = [
        (Curve::Sin, f64::sin),
        (Curve::Cos, f64::cos),
        (Curve::Tanh, f64::tanh),
        (Curve::Exp, f64::exp),
        (Curve::Ln, f64::ln),
        (Curve::Sqrt, f64::sqrt),
        (Curve::Atan, f64::atan),
        (Curve::Asinh, f64::asinh),
        (Curve::Squash, Number::squash),
        (Curve::Square, |x| x * x),
        (Curve::Reciprocal, f64::recip),
    ];
    for (curve, function) in curves {
        let used = |range: [f64; 2]| assert_encloses(relax::curve(curve, range[0], range[1]), range, function);
        let most = ranges([-7.0, 7.0]).chain(ranges([-60.0, 60.0])).filter_map(used).fold(0.0, f64::max);
        assert!(most > 0.9 || curve == Curve::Square, "{curve:?} uses only {most} of its remainder");
    }
}

#[test]
fn a_range_that_leaves_the_domain_has_no_finite_enclosure() {
    for (curve, low, high) in [(Curve::Reciprocal, -1.0, 2.0), (Curve::Reciprocal, 0.0, 2.0), (Curve::Ln, 0.0, 1.0)] {
        let relaxed = relax::curve(curve, low, high);
        assert!(!(relaxed.high - relaxed.low).is_finite(), "{curve:?}");
    }
    assert!(relax::curve(Curve::Sqrt, -1e-9, 1.0).low.is_nan());
}

#[test]
fn a_clamp_is_enclosed() {
    for (low, high) in [(-1.0, 2.0), (0.0, f64::INFINITY), (f64::NEG_INFINITY, 0.5), (1.0, 1.0)] {
        for range in ranges([-3.0, 3.0]) {
            let mut relaxed = relax::clamp(Interval::new(low, high), range[0], range[1]);
            // The oracle's own subtraction rounds.
            relaxed.remainder += 1e-14;
            assert_encloses(relaxed, range, |x| x.clamp(low, high)).unwrap();
        }
    }
}

#[test]
fn the_activation_rises_and_its_third_derivative_is_within_the_table() {
    let derivatives = Tape::trace(1, |graph, x| {
        let first = graph.gradient(x[0].squash(), x)[0];
        vec![first, graph.gradient(graph.gradient(first, x)[0], x)[0]]
    });
    for point in 0..20_000 {
        let x = SQUASH_LIMIT * f64::from(point) / 20_000.0;
        let [first, third] = derivatives.evaluate(&[x])[..] else { unreachable!() };
        assert!(first > 0.0 && third.abs() <= THIRD_DERIVATIVE[(x * PER_UNIT) as usize], "{first}, {third} at {x}");
    }
    assert!(THIRD_DERIVATIVE[0] < 2.01);
}

fn flattened(tape: &Tape, arithmetic: Arithmetic) -> Program {
    flattened_holding(0, tape, arithmetic)
}

fn flattened_holding(held: usize, tape: &Tape, arithmetic: Arithmetic) -> Program {
    let (mut builder, inputs) = (Builder::new(tape.inputs(), held), (0..tape.inputs()).map(Affine::source));
    let outputs = flatten(&mut builder, (tape, None), &inputs.collect::<Vec<_>>(), arithmetic).unwrap();
    builder.finish(&outputs)
}

/// How far out in a set's ellipsoid a point lies, if its own coordinates are `place`: one at the surface.
/// The point lacks the coordinates that are `held`.
pub fn depth_in(sets: &Sets, lane: usize, place: &[f64], held: usize, point: &[f64]) -> f64 {
    let size = point.len();
    let error = DVector::from_fn(size, |at, _| {
        let (k, mut error) = (held + at, point[at] - sets.centre(lane, held + at));
        for (i, &a) in place.iter().enumerate() {
            error -= sets.linear(lane, i, k) * a + sets.quadratic(lane, [i, i], k) * (2.0 * a * a - 1.0);
            error -= (0..i).map(|j| sets.quadratic(lane, [i, j], k) * a * place[j]).sum::<f64>();
        }
        error
    });
    let ellipsoid = DMatrix::from_fn(size, size, |i, j| sets.errors(lane, held + i, held + j));
    error.dot(&ellipsoid.cholesky().unwrap().solve(&error)).sqrt()
}

/// Follows random cells through a tape for some steps, with points of each beside it. Returns the greatest depth.
fn deepest<P: Executable>(tape: &Tape, arithmetic: Arithmetic, radii: [f64; 2], steps: usize) -> f64 {
    let (program, size, mut rng) = (flattened(tape, arithmetic), tape.inputs(), random::stream(2, 0));
    let (mut engine, mut sets, mut reports) = (engine(&program), Sets::new(size), Reports::filled(Lanes::default()));
    let (mut machine, mut deepest, mut finite) = (Machine::<P>::new(tape), 0.0_f64, 0);
    for _ in 0..12 {
        let mut runs = Vec::new();
        for lane in 0..LANES {
            let radius = 10_f64.powf(uniform(&mut rng, radii[0], radii[1]));
            let centre: Vec<f64> = (0..size).map(|_| uniform(&mut rng, -2.0, 2.0)).collect();
            let edges = DMatrix::from_fn(size, size, |_, _| uniform(&mut rng, -radius, radius));
            sets.place(lane, &centre, |axis, k| edges[(k, axis)]);
            for _ in 0..24 {
                // Many points lie on faces and corners, where errors are greatest.
                let place = DVector::from_fn(size, |_, _| uniform(&mut rng, -2.0, 2.0).clamp(-1.0, 1.0));
                let point = &edges * &place + DVector::from_row_slice(&centre);
                runs.push((lane, place, point.as_slice().to_vec()));
            }
        }
        for _ in 0..steps {
            engine.advance(&mut sets, [true; LANES], &Lanes::default(), &mut reports);
            runs.retain(|(lane, ..)| reports.magnitude.0[*lane] < LARGEST);
            for (lane, place, point) in &mut runs {
                let inputs: Vec<P> = point.iter().map(|&x| P::splat(x)).collect();
                *point = machine.run(&[&inputs]).iter().map(|x| x.lane(0)).collect();
                let depth = depth_in(&sets, *lane, place.as_slice(), 0, point);
                assert!(depth <= 1.0, "{point:?} is {depth} times as far out as its set allows");
                assert!(DVector::from_row_slice(point).norm() <= reports.distance.0[*lane]);
                let [middle, radius] = sets.range(*lane, &[0.6, -0.8]);
                assert!((0.6 * point[0] - 0.8 * point[1] - middle).abs() <= radius);
                (deepest, finite) = (deepest.max(depth), finite + 1);
            }
        }
    }
    assert!(finite > 1000, "only {finite} points had a finite set");
    deepest
}

type Function = for<'g> fn(Var<'g>, Var<'g>) -> Var<'g>;

/// As a task's controller computes it.
fn asinh(x: Var<'_>) -> Var<'_> {
    let side = x.if_less(x.constant(0.0), x.constant(-1.0), x.constant(1.0));
    (x * side + (x.square() + 1.0).sqrt()).ln() * side
}

fn table() -> Arc<[f64]> {
    [0.3, -1.0, 2.0, 2.5, -0.7, 0.0].into()
}

const OPERATIONS: [(&str, Function); 23] = [
    ("sin", |x, _| x.sin()),
    ("cos", |x, _| x.cos()),
    ("tanh", |x, _| x.tanh()),
    ("exp", |x, _| x.exp()),
    ("ln", |x, _| x.ln()),
    ("sqrt", |x, _| x.sqrt()),
    ("abs", |x, _| x.abs()),
    ("atan", |x, _| x.atan()),
    ("asinh", |x, _| asinh(x * 30.0) * 0.2),
    ("floor", |x, _| (x * 3.0).floor()),
    ("squash", |x, _| (x * 3.0).squash()),
    ("square", |x, _| x.square()),
    ("product", |x, y| -(x * y)),
    ("quotient", |x, y| x / y),
    ("power", |x, y| (x + 2.5).powf(y)),
    ("min", |x, y| x.min(y.sin())),
    ("max", |x, y| x.max(y.sin())),
    ("clamp", |x, y| x.clamp(x.constant(-0.5), x.constant(1.0)) + y.constant(0.2).min(y)),
    ("choice", |x, y| x.if_less(y, x.sin(), y * 2.0 + 1.0)),
    ("two jumps", |x, y| (x * 4.0).floor() * y + (x * 4.0 + 0.01).floor()),
    ("table", |x, _| (x * 2.0 + 3.0).look_up(&table()) * x),
    ("wrap", |x, y| (x * 3.0).wrap().sin() + (y * 3.0).wrap().square()),
    ("hand-over", |x, y| x.constant(1.0) / ((x.square() + y.square()).square() * 30.0 + 1.0)),
];

#[test]
fn the_image_of_each_operation_lies_in_its_set() {
    for (name, function) in OPERATIONS {
        println!("{name}");
        let tape = Tape::trace(2, |_, at| vec![function(at[0], at[1]), at[1] * 0.5 + at[0] * 0.25]);
        assert!(deepest::<f64>(&tape, Arithmetic::Exact, [-3.0, 0.3], 3) > 0.5, "the sets are loose");
        deepest::<Lanes<f32>>(&tape, Arithmetic::Single, [-8.0, -1.0], 2);
    }
}

fn network<'g>(inputs: &[Var<'g>], rng: &mut Stream) -> Vec<Var<'g>> {
    let layers = [(10, Activation::Squash), (10, Activation::Squash), (2, Activation::Linear)];
    layers.into_iter().fold(inputs.to_vec(), |values, (rows, activation)| {
        let numbers = DMatrix::from_fn(rows, values.len() + 1, |_, _| uniform(rng, -0.7, 0.7));
        let (weight, bias) = (|row, column| numbers[(row, column)], |row| numbers[(row, values.len())]);
        Var::dense(&Arc::new(Layer::from_fn((rows, values.len()), activation, weight, bias)), &values)
    })
}

#[test]
fn runs_under_a_network_lie_in_their_sets_in_each_size() {
    for size in [2, 4, 6, 8, 12, 16] {
        let tape = Tape::trace(size, |graph, x| {
            let commands = network(&[x, &[x[0] * x[1]]].concat(), &mut random::stream(3, 0));
            let commands = [commands[0] * commands[1], commands[1]].map(|it| it.min(graph.constant(0.4)));
            (0..size).map(|k| x[k] * 0.6 + x[(k + 1) % size].sin() * 0.3 + commands[k % 2]).collect()
        });
        assert!(deepest::<f64>(&tape, Arithmetic::Exact, [-3.0, -0.5], 6) > 0.2);
        deepest::<Lanes<f32>>(&tape, Arithmetic::Single, [-8.0, -1.0], 6);
    }
}

#[test]
fn an_inverse_hyperbolic_sine_is_one_node() {
    assert_eq!(flattened(&Tape::trace(2, |_, at| vec![asinh(at[0]), at[1]]), Arithmetic::Single).nodes.len(), 1);
}

#[test]
fn polynomials_in_held_coordinates_are_enclosed_and_cancel() {
    let tape = Tape::trace(4, |_, at| {
        // The first clamp is idle, and the second is not.
        let [x, y] = [at[0], at[1] * 1.01].map(|it| Interval::new(-1.0, 1.0).clip(it));
        let third = x * 2.0 * (x * x * 2.0 - 1.0) - x;
        vec![third - at[0].square() * at[0] * 4.0 + x * 3.0, (third + 100.0) * (at[1] * 0.3 + 7.0) * y]
    });
    let (program, mut rng) = (flattened_holding(2, &tape, Arithmetic::Single), random::stream(7, 0));
    let (mut sets, mut reports) = (Sets::new(4), Reports::filled(Lanes::default()));
    let mut machine = Machine::<Lanes<f32>>::new(&tape);
    for radius in (0..600).map(|cell| 0.5_f64.powi(cell % 30)) {
        let [centre, place] =
            [1.0 - radius, 1.0].map(|most| [0; 2].map(|_| most * uniform(&mut rng, -2.0, 2.0).clamp(-1.0, 1.0)));
        sets.place(0, &centre, |axis, k| if axis == k { radius } else { 0.0 });
        engine(&program).advance(&mut sets, [true; LANES], &Lanes::default(), &mut reports);
        let point = [centre[0] + radius * place[0], centre[1] + radius * place[1], 0.0, 0.0].map(Lanes::splat);
        let image: Vec<f64> = machine.run(&[&point]).iter().map(|x| x.lane(0)).collect();
        assert!(depth_in(&sets, 0, &place, 2, &image) <= 1.0, "{image:?} from {centre:?} ± {radius}");
    }
    let first = &program.outputs[2];
    assert!(first.terms.iter().all(|term| term.weight.abs() < 1e-12 && term.slack < 1e-4), "{first:?}");
}

#[test]
fn digits_that_single_precision_loses_are_allowed_for() {
    let tape = Tape::trace(2, |_, at| vec![(at[0] + 4097.0) - 4097.0, at[1]]);
    assert!(deepest::<Lanes<f32>>(&tape, Arithmetic::Single, [-6.0, -3.0], 1) > 0.3);
}

#[test]
fn overflow_and_nan_fail_a_step_even_behind_a_clamp_or_a_test() {
    let hidden: [Function; 4] = [
        |x, y| (x * 100.0).exp().min(y),
        |x, y| (-x).sqrt().max(y).min(y),
        |x, y| (-x).ln().abs().if_less(x.constant(f64::INFINITY), y, -y),
        |x, y| (y / (x - 1.0)).squash(),
    ];
    for function in hidden {
        let program = flattened(&Tape::trace(2, |_, at| vec![function(at[0], at[1]), at[1]]), Arithmetic::Single);
        let (mut sets, mut reports) = (Sets::new(2), Reports::filled(Lanes::default()));
        sets.place(0, &[1.0, 0.5], |axis, k| if axis == k { 0.01 } else { 0.0 });
        engine(&program).advance(&mut sets, [true; LANES], &Lanes::default(), &mut reports);
        assert!(reports.magnitude.0[0].is_nan() || reports.magnitude.0[0] >= LARGEST);
    }
}
