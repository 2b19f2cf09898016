//! What the caller can see and do, and what must never be learnt.

use std::collections::VecDeque;

use costate_autodiff::{Lanes, Pack, random};
use costate_controllers::closed_loop::{ClosedLoop, Conditions};
use costate_controllers::design::Design;
use costate_equations::ProblemFile;
use costate_plants::Measurement;

use crate::rig::{Rig, example, random_starts, train};

const PARAMETERS: &str = "[parameters]\npull = 1\nload = 0";

fn mass(more: &str, force: &str) -> Design {
    let text = format!(
        "dt = 0.1\nhorizon = 100\ncost = 'x^2 + 0.1*v^2 + 0.01*u^2'\n{more}\n[states]\nx = {{ start = [-1, 1] }}\n\
         v = {{ start = [-1, 1] }}\n[controls]\nu = {{ limits = [-5, 5] }}\n[derivatives]\nx = 'v'\nv = '{force}'"
    );
    Design::new(&ProblemFile::from_text("mass.toml", text).problem().unwrap()).unwrap()
}

fn all_near(values: &Lanes<f32>, expected: f32, tolerance: f32) -> bool {
    values.0.iter().all(|value| (value - expected).abs() <= tolerance)
}

#[test]
fn estimates_can_be_read_frozen_and_stored() {
    let design = mass(PARAMETERS, "pull*u + load");
    let controller = train(&design, 0, 0.05).trained.controller;
    let mut rig = Rig::new(&design, &controller, 0);
    rig.parameter = vec![Lanes::splat(0.7), Lanes::splat(0.5)];
    *rig.cell("freeze") = Lanes::splat(1.0);
    rig.run(100);
    assert!(all_near(rig.cell("estimate_pull"), 1.0, 0.0) && all_near(rig.cell("status"), 2.0, 0.0));

    *rig.cell("freeze") = Lanes::splat(0.0);
    for _ in 0..12 {
        rig.restart();
        rig.run(100);
    }
    let mut after_power_cycle = Rig::new(&design, &controller, 1);
    after_power_cycle.running.memory.clone_from(&rig.running.memory);
    after_power_cycle.restart();
    after_power_cycle.run(1);
    assert!(all_near(after_power_cycle.cell("estimate_pull"), 0.7, 0.02));
    assert!(all_near(after_power_cycle.cell("estimate_load"), 0.5, 0.04));
}

#[test]
fn a_sudden_change_after_a_long_calm_is_followed() {
    let design = mass(PARAMETERS, "pull*u + load");
    let controller = train(&design, 0, 0.05).trained.controller;
    let mut rig = Rig::new(&design, &controller, 0);
    rig.run(2000);
    rig.parameter[1] = Lanes::splat(1.0);
    rig.run(100);
    assert!(rig.state[0].0.iter().all(|x| x.abs() < 0.01), "{:?}", rig.state[0]);
}

#[test]
fn without_parameters_it_learns_the_actuator() {
    let (design, weaker) = (mass("", "u"), mass("", "0.6*u - 0.3"));
    let controller = train(&design, 0, 0.05).trained.controller;
    let mut rig = Rig::new(&weaker, &controller, 0);
    for _ in 0..12 {
        rig.restart();
        rig.run(100);
    }
    assert!(all_near(rig.cell("estimate_u_gain"), 0.6, 0.02) && all_near(rig.cell("estimate_u_offset"), -0.3, 0.04));
}

#[test]
fn pushes_and_broken_sensors_teach_nothing() {
    let design = mass(PARAMETERS, "pull*u + load");
    let controller = train(&design, 0, 0.05).trained.controller;
    let mut rig = Rig::new(&design, &controller, 0);
    rig.run(50);
    let mut last = rig.read();
    for step in 0..600 {
        if step % 50 == 0 {
            rig.state[1] = rig.state[1] + Lanes::from_fn(|lane| 0.1 * (lane + 1) as f64);
        }
        let mut readings = rig.read();
        if (4..9).contains(&(step % 50)) {
            let faults = [f64::NAN, f64::INFINITY, -3e38].map(Lanes::splat);
            readings[step / 50 % 2] = faults.get(step / 100).copied().unwrap_or(last[step / 50 % 2]);
        } else if step % 50 == 20 {
            readings[0] = Lanes::splat(20.0);
        }
        rig.step(&readings);
        last = readings;
        assert!(rig.running.memory.iter().flat_map(|cell| cell.0).all(f32::is_finite));
        let [pull, load] = ["estimate_pull", "estimate_load"].map(|name| *rig.cell(name));
        assert!(all_near(&pull, 1.0, 0.03) && all_near(&load, 0.0, 0.06), "step {step}: {pull:?} {load:?}");
    }
}

/// A delay that the model lacks looks like a weak actuator, and the higher gain that answers it would make the loop ring.
#[test]
fn late_readings_are_not_taken_for_a_weak_actuator() {
    let design = mass("[parameters]\npull = 1", "pull*u");
    let adaptive = train(&design, 0, 0.05);
    let run = |controller| {
        let mut rig = Rig::new(&design, controller, 0);
        let mut readings = VecDeque::from(vec![rig.read(); 2]);
        for step in 0..3000 {
            readings.push_back(rig.read());
            rig.step(&readings.pop_front().unwrap());
            if step == 2000 {
                rig.cost = Lanes::default();
            }
        }
        rig
    };
    let (mut adapted, frozen) = (run(&adaptive.trained.controller), run(&adaptive.frozen));
    assert!(all_near(adapted.cell("estimate_pull"), 1.0, 0.0) && all_near(adapted.cell("status"), 4.0, 0.0));
    assert!(adapted.cost.0.iter().chain(&frozen.cost.0).all(|&cost| cost < 0.5), "{:?}", adapted.cost);
}

#[test]
fn states_that_are_still_unknown_are_not_blamed_on_the_parameters() {
    let mut problem = example("tanks", &[]).problem().clone();
    let level = |state: usize| {
        Measurement::new(format!("level{state}"), problem.shape().trace(|_, at| vec![at.state[state]]), 0.005)
    };
    problem.measurements = vec![level(0), level(1)];
    problem.noise = Some(problem.shape().trace(|graph, _| graph.constants(&[0.002; 4])));
    let design = Design::new(&problem.folded(|parameter| parameter.name == "k1")).unwrap();
    let controller = train(&design, 0, 0.05).trained.controller;
    let system = ClosedLoop::new(design.problem(), design.sampled(), &controller).unwrap();
    let mut block = system.block(&random_starts(&design, &mut random::stream(0, 0)), &Conditions::default(), 0);
    block.advance(problem.horizon);
    let estimate = controller.memory.iter().position(|cell| cell.name.starts_with("estimate_k1")).unwrap();
    let nominal = design.problem().parameters[0].value as f32;
    assert!(all_near(&block.memory[estimate], nominal, 0.005 * nominal), "{:?}", block.memory[estimate]);
}
