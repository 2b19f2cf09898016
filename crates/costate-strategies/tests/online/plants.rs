//! The chapter's plants, and the ways to their derivatives.

use costate_autodiff::{Dual, Number, random};
use costate_plants::chapter::{Narendra, PoleCart, Task};
use costate_strategies::online::model::{Compiled, Equations, Model, Simulator, Step, Taped};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_close, differences, dot};

fn cart() -> Compiled<PoleCart, 6, 1> {
    Compiled(PoleCart::new(Task::AngleAndPosition, 1.0, 0.05))
}

fn step(plant: &mut (impl Model<f64> + Simulator<f64>), point: &[f64]) -> Step<f64> {
    let (sizes, mut next) = (plant.sizes(), point.to_vec());
    let utility = plant.step(point, &mut next[..sizes.states]);
    Step { sizes, point: point.to_vec(), next, utility }
}

fn slopes(plant: &mut (impl Model<f64> + Simulator<f64>), point: &[f64], costate: &[f64]) -> Vec<f64> {
    let (step, mut slopes) = (step(plant, point), vec![0.0; plant.sizes().varying()]);
    plant.pull_back(&step, costate, &mut slopes);
    slopes
}

/// The next states' derivatives by one state or control.
fn column(plant: &mut (impl Model<f64> + Simulator<f64>), point: &[f64], by: usize) -> Vec<f64> {
    let states = plant.sizes().states;
    let mut slope = |row| slopes(plant, point, &(0..states).map(|at| f64::from(at == row)).collect::<Vec<_>>())[by];
    let of_utility = slope(states);
    (0..states).map(|row| slope(row) - of_utility).collect()
}

// The check points were worked out from the plants' Jacobians in closed form, to six decimals.
#[test]
fn the_pole_cart_meets_its_check_point() {
    let (plant, point) = (&mut cart(), [0.0, 1.0, 0.0, 0.5, 1.0, 0.0, 5.0]);
    assert_close(step(plant, &point).next_state(), &[0.055654, 1.226159, 4.523180, 0.551367, 1.054665, 1.093299], 2e-7);
    assert_close(&column(plant, &point, 3), &[-0.000766, -0.030641, -0.612819, 1.0212, 0.847998, 16.959955], 5e-8);
    assert_close(&column(plant, &point, 6), &[0.001199, 0.047974, 0.959473, -0.001579, -0.063151, -1.263025], 5e-7);
}

#[test]
fn narendras_plant_meets_its_check_point() {
    let (plant, point) = (&mut Compiled::<_, 3, 2, 2>(Narendra), [0.5, -0.3, 0.2, 0.4, -0.6, 0.0, 0.0]);
    assert_close(step(plant, &point).next_state(), &[0.002401, 0.535779, -2.304883], 3e-7);
    let found: Vec<_> = (0..5).flat_map(|by| column(plant, &point, by)).collect();
    let expected = [
        [-1.22895, 0.0, -0.648363],
        [0.429901, 0.0, 0.0],
        [0.0, 3.162295, 0.0],
        [2.554734, 0.0, 0.0],
        [1.3, 0.0, 3.841471],
    ];
    assert_close(&found, expected.as_flattened(), 2e-7);
}

fn check_slopes(plant: &mut (impl Model<f64> + Simulator<f64>), seed: u64) {
    let (sizes, mut rng) = (plant.sizes(), random::stream(seed, 0));
    let mut draw = |count| (0..count).map(|_| random::uniform(&mut rng, -1.0, 1.0)).collect::<Vec<_>>();
    let (mut point, costate) = (draw(sizes.point()), draw(sizes.states));
    // The cart's friction jumps where it stands still.
    point[1] += 0.01_f64.copysign(point[1]);
    let expected = differences(&point, |point| {
        let step = step(plant, point);
        step.utility + dot(&costate, step.next_state())
    });
    assert_close(&slopes(plant, &point, &costate), &expected[..sizes.varying()], 1e-6);
}

/// The pole-cart with a stability penalty, and the angles of the last two steps.
fn extended_cart() -> Taped<f64> {
    let equations = Equations::new(&cart().0.problem(1.0, 0.2).unwrap()).unwrap();
    let utility = equations.utility().with_stability_penalty(3.0, |state| state[3].square() + state[4].square());
    Taped::new(&equations.with_utility(utility).with_lag(3).with_lag(6))
}

#[test]
fn lags_shift_and_only_a_rise_is_penalised() {
    for (speed, rises) in [(1.0, true), (-1.0, false)] {
        let state = [0.0, 1.0, 0.0, 0.5, speed, 0.0];
        let plain = step(&mut cart(), &[&state[..], &[0.0]].concat());
        let extended = step(&mut extended_cart(), &[&state[..], &[0.7, 0.9, 0.0]].concat());
        assert_close(extended.next_state(), &[plain.next_state(), &[0.5, 0.7]].concat(), 1e-12);
        let rise = plain.next[3].powi(2) + plain.next[4].powi(2) - 1.25;
        assert_close(&[extended.utility], &[plain.utility + if rises { 3.0 * rise * rise } else { 0.0 }], 1e-12);
    }
}

fn every_function<N: Number>(x: N, y: N) -> N {
    let smooth = x.sin() * y.cos() - (x * y).tanh() + x.exp() / y + x.ln() * (-y).atan() + x.sqrt() + x.powf(y);
    smooth
        + (x * 0.5).squash() * (y - 3.0).abs()
        + x.if_less(y - 5.0, x, y.square())
        + x.max(y + 5.0)
        + (x * 0.1).floor()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn compiled_and_taped_plants_match_differences(seed: u64) {
        check_slopes(&mut cart(), seed);
        check_slopes(&mut Compiled::<_, 3, 2, 2>(Narendra), seed);
        check_slopes(&mut extended_cart(), seed);
    }

    #[test]
    fn dual_numbers_match_differences(x in 0.2..2.0, y in 0.2..2.0) {
        let [dual_x, dual_y] = Dual::<f64, 2>::variables(&[x, y]);
        assert_close(&every_function(dual_x, dual_y).slopes, &differences(&[x, y], |at| every_function(at[0], at[1])), 1e-6);
    }
}
