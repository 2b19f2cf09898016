//! Trained laws behind the estimators for `offset_free` and `[measurements]`.

use costate_autodiff::{LANES, Lanes, Pack, random};
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_strategies::automatic::{self, Options};

use crate::rig::{example, random_starts};

fn train(design: &Design) -> Controller {
    observer::attach(design, automatic::train(design, &Options { seed: 0, effort: 0.24 }, &mut |_| {}).controller)
        .unwrap()
}

/// The worst offset of the first two states after two horizons on a changed plant, as a share of their start ranges.
fn offset(name: &str, change: (&str, f64), offset_free: bool) -> f64 {
    let mut problem = example(name, &[]).problem().clone();
    problem.offset_free = offset_free;
    let (design, changed) = (Design::new(&problem).unwrap(), example(name, &[change]));
    let system = ClosedLoop::new(changed.problem(), changed.sampled(), &train(&design)).unwrap();
    let starts: Vec<Start> = random_starts(&changed, &mut random::stream(0, 0));
    let mut block = system.block(&starts, &Conditions::default(), 0);
    block.advance(2 * problem.horizon);
    let error = |state: usize| {
        let set_point = block.reference.get(state).copied().unwrap_or(Lanes::splat(0.0));
        (block.state[state] - set_point)
            .0
            .map(|error| (error.abs() / (2.0 * problem.states[state].start.radius())).min(1.0))
    };
    [error(0), error(1)].as_flattened().iter().copied().fold(0.0, f64::max)
}

#[test]
fn a_weak_pump_and_a_heavy_craft_leave_no_offset() {
    for (name, change) in [("tanks", ("k1", 2.512)), ("birotor", ("mass", 0.6))] {
        let [with, without] = [true, false].map(|offset_free| offset(name, change, offset_free));
        println!("{name}: offset {with:.1e} of the start range, and {without:.1e} without `offset_free`");
        assert!(with < 1e-3 && without > 1e-2);
    }
}

#[test]
fn a_robot_balances_and_drives_without_seeing_its_tilt() {
    let design = example("balancer", &[]);
    let system = ClosedLoop::new(design.problem(), design.sampled(), &train(&design)).unwrap();
    let mut block = system.block(&random_starts(&design, &mut random::stream(0, 0)), &Conditions::default(), 0);
    block.advance(design.problem().horizon);
    for lane in 0..LANES {
        let [spin, tilt, goal] = [block.state[1], block.state[2], block.reference[0]].map(|pack| pack.lane(lane));
        assert!((spin - goal).abs() < 0.2 && tilt.abs() < 0.005, "spin {spin} for {goal}, tilt {tilt}");
    }
}
