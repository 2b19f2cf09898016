//! On a changed plant it comes near a retrained controller, and on the nominal one a long rest does it no harm.

use costate_autodiff::random;
use costate_controllers::closed_loop::{ClosedLoop, Conditions};
use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_strategies::automatic::{self, Options};

use crate::rig::{example, random_starts, train};

fn assert_recovers(name: &str, changes: &[(&str, f64)]) {
    assert_closes_the_gap(example(name, &[]), example(name, changes));
}

fn assert_closes_the_gap(nominal: Design, changed: Design) {
    let effort = 0.24;
    let adaptive = train(&nominal, 0, effort);
    let retrained = automatic::train(&changed, &Options { seed: 0, effort }, &mut |_| {}).controller;
    let retrained = observer::attach(&changed, retrained).unwrap();
    let [best, frozen] = [&retrained, &adaptive.frozen].map(|controller| cost_after(&changed, controller, 0));
    let (adapted, worst) =
        (cost_after(&changed, &adaptive.trained.controller, 1), frozen.clamp(1.1 * best, 3.0 * best));
    assert!(worst - adapted > 0.8 * (worst - best), "frozen {frozen}, adapted {adapted}, retrained {best}");

    let [rested, frozen] = [&adaptive.trained.controller, &adaptive.frozen].map(|it| cost_after(&nominal, it, 20));
    assert!(rested < 1.002 * frozen, "{rested} after a long rest, against {frozen}");
}

/// The cost of sixteen runs through noisy sensors, after two runs for practice of so many horizons each.
fn cost_after(design: &Design, controller: &Controller, horizons: usize) -> f64 {
    let (problem, mut rng) = (design.problem(), random::stream(1, 0));
    let runs = [horizons, horizons, 1].map(|horizons| (horizons, random_starts(design, &mut rng)));
    let system = ClosedLoop::new(problem, design.sampled(), controller).unwrap();
    let sensor_noise = if problem.measurements.is_empty() { 1e-3 } else { 0.0 };
    let mut block = system.block(&runs[0].1, &Conditions { sensor_noise, ..Conditions::default() }, 0);
    for (horizons, starts) in &runs {
        block.restart(starts);
        block.advance(horizons * problem.horizon);
    }
    block.total_cost().0.iter().sum::<f64>().min(f64::INFINITY)
}

#[test]
fn it_follows_a_longer_pole_on_a_heavier_cart() {
    assert_recovers("polecart", &[("half_length", 0.65), ("cart_mass", 1.2)]);
}

#[test]
fn it_follows_a_heavier_craft() {
    assert_recovers("birotor", &[("mass", 0.7)]);
}

#[test]
fn it_follows_a_weaker_pump() {
    assert_recovers("tanks", &[("k1", 2.3)]);
}

#[test]
fn it_follows_a_fouled_heat_exchanger() {
    assert_recovers("reactor", &[("exchange", 1.7)]);
}

#[test]
fn it_follows_a_stronger_motor_through_a_delay() {
    assert_recovers("late_lift", &[("pull", 3.9)]);
}

#[test]
fn it_follows_a_taller_robot_through_two_sensors() {
    assert_recovers("balancer", &[("upright", 0.01)]);
}

#[test]
fn it_follows_a_wider_outlet_with_offset_free() {
    let [nominal, changed] = [&[][..], &[("a1", 0.085)]].map(|changes| {
        let mut problem = example("tanks", changes).problem().clone();
        problem.offset_free = true;
        Design::new(&problem).unwrap()
    });
    assert_closes_the_gap(nominal, changed);
}
