//! The learned model against plants whose equations and noise are known.

use costate_autodiff::random::{self, Stream};
use costate_plants::Interval;
use costate_plants::learned::{LearnError, LearnedModel, Learner, Scaling, Training, Transitions, VaryingNoise};
use nalgebra::DMatrix;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Steps from two states and one control, each uniform on [−2, 2].
fn record(count: usize, plant: impl Fn([f64; 3], &mut Stream) -> [f64; 2]) -> Transitions {
    let (mut steps, mut rng) = (Transitions::new(2, 1), random::stream(1, 0));
    for _ in 0..count {
        let z = [(); 3].map(|()| random::uniform(&mut rng, -2.0, 2.0));
        steps.push(&z[..2], &z[2..], &plant(z, &mut rng));
    }
    steps
}

fn two_rows(entries: &[f64]) -> DMatrix<f64> {
    DMatrix::from_row_slice(2, entries.len() / 2, entries)
}

fn linear([x, v, u]: [f64; 3]) -> [f64; 2] {
    [0.9 * x + 0.2 * v + 3.0, -0.5 * x + 0.7 * v + 0.4 * u]
}

fn curved([x, v, u]: [f64; 3]) -> [f64; 2] {
    [x + 0.1 * v, v - 0.3 * x.sin() + 0.1 * u * x.cos()]
}

#[test]
fn least_squares_finds_the_matrices_and_the_full_covariance() {
    let steps = record(20_000, |z, rng| {
        let ([x, v], [a, b]) = (linear(z), [(); 2].map(|()| random::normal(rng)));
        [x + 0.1 * a, v + 0.1 * a + 0.2 * b]
    });
    let model = LearnedModel::fit(&steps, &Training::default()).unwrap();
    let (a, b) = model.slopes(&[0.0; 2], &[0.0]);
    // Four standard errors.
    assert!((a - two_rows(&[0.9, 0.2, -0.5, 0.7])).amax() < 6e-3 && (b - two_rows(&[0.0, 0.4])).amax() < 6e-3);
    assert!((model.noise(&steps) - two_rows(&[0.01, 0.01, 0.01, 0.05])).amax() < 2e-3);
}

#[test]
fn a_network_learns_a_curved_plant_and_its_slopes() {
    let training = Training { hidden: vec![16], ..Training::default() };
    let model = LearnedModel::fit(&record(5_000, |z, _| curved(z)), &training).unwrap();
    let (next, (a, b)) = (model.next(&[1.0, -0.5], &[0.7]), model.slopes(&[1.0, -0.5], &[0.7]));
    assert!((next[1] - curved([1.0, -0.5, 0.7])[1]).abs() < 2e-3, "{next:?}");
    assert!((a[(1, 0)] + 0.3 * 1_f64.cos() + 0.07 * 1_f64.sin()).abs() < 1e-2, "{a}");
    assert!((b[1] - 0.1 * 1_f64.cos()).abs() < 5e-3, "{b}");
}

#[test]
fn feedback_alone_is_no_excitation() {
    let mut steps = Transitions::new(2, 1);
    for [state, _, next] in record(100, |z, _| linear(z)).iter() {
        steps.push(state, &[0.3 * state[0] - state[1]], next);
    }
    assert_eq!(LearnedModel::fit(&steps, &Training::default()), Err(LearnError::ControlNotExcited(0)));
    assert_eq!(record(3, |z, _| linear(z)).check(), Err(LearnError::TooFewSteps { found: 3, needed: 4 }));
    assert_eq!(record(9, |_, _| [f64::NAN; 2]).check(), Err(LearnError::NotFinite(0)));
}

fn untrained(hidden: &[usize]) -> LearnedModel {
    let ranges = [Interval::new(-2.0, 2.0), Interval::new(-1.0, 3.0), Interval::new(-3.0, 3.0)];
    let training = Training { hidden: hidden.to_vec(), ..Training::default() };
    LearnedModel::untrained(Scaling::of_ranges(&ranges), Scaling::of_ranges(&ranges[1..]), &training)
}

#[test]
fn single_steps_converge_to_the_plant() {
    let mut learner = Learner::new(untrained(&[]));
    for [state, control, next] in record(1_000, |z, _| linear(z)).iter() {
        learner.predict(state, control);
        learner.learn(next, 0.5);
    }
    learner.learn(&[f64::NAN; 2], 0.5);
    let found = learner.predict(&[1.0, 2.0], &[3.0]);
    assert!(found.iter().zip(linear([1.0, 2.0, 3.0])).all(|(found, exact)| (found - exact).abs() < 1e-6), "{found:?}");
}

#[test]
fn the_noise_may_depend_on_state_and_control() {
    let factor = |[x, _, u]: [f64; 3]| two_rows(&[0.1 + 0.05 * u * u, 0.0, 0.05 * x, 0.1]);
    let steps = record(40_000, |z, rng| {
        let ([x, v], noise) = (linear(z), factor(z) * DMatrix::from_fn(2, 1, |_, _| random::normal(rng)));
        [x + noise[0], v + noise[1]]
    });
    let model = LearnedModel::fit(&steps, &Training::default()).unwrap();
    let noise = VaryingNoise::fit(&model, &steps, &Training { hidden: vec![8], ..Training::default() }).unwrap();
    for z in [[0.0, 0.0, 0.0], [1.5, 1.0, -1.5], [-1.0, 0.0, 1.0]] {
        let found = DMatrix::from_row_slice(2, 2, &noise.factor(&z[..2], &z[2..]).concat());
        assert!((&found - factor(z)).amax() < 0.012, "{found}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]
    #[test]
    fn dual_network_matches_differences(z in prop::array::uniform3(-1.0..1.0f64), input in 0..3usize, seed: u64) {
        let (mut model, mut rng, costate) = (untrained(&[5, 4]), random::stream(seed, 0), [0.7, -1.3]);
        model.network.weights.iter_mut().for_each(|weight| *weight = 0.5 * random::normal(&mut rng));
        let nudged = |by: f64| {
            let mut z = z;
            z[input] += by;
            let next = model.next_with(&model.network.weights, &z[..2], &z[2..]);
            costate[0] * next[0] + costate[1] * next[1]
        };
        let (mut learner, mut onto_state, mut onto_control) = (Learner::new(model.clone()), [0.0; 2], [0.0]);
        learner.predict(&z[..2], &z[2..]);
        learner.pull_back(&costate, &mut onto_state, &mut onto_control);
        let found = [onto_state[0], onto_state[1], onto_control[0]][input];
        // The dual takes 1 − o² for the slope of a unit, which is that of the approximant to within 10⁻⁴.
        prop_assert!((found - (nudged(1e-5) - nudged(-1e-5)) / 2e-5).abs() < 1e-3);
    }
}
