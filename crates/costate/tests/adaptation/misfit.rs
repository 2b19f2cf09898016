//! Plants that no parameters describe: the controller says so, and does no worse than the frozen one.

use std::collections::VecDeque;

use costate::Options;
use costate_autodiff::{LANES, Lanes, Number, Pack, random};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_equations::ProblemFile;
use costate_verify::{Effect, Unmodelled};

use crate::rig::{cell, example, train};

const DT: f64 = 0.05;
const HORIZON: usize = 120;
const SUBSTEPS: usize = 8;
const ENCODER: &str = "[measurements]\nencoder = { value = 'x', noise = 0.001 }";
const MARGINS: &str = "[margins]\ngain = [0.8, 1.2]\ndelay = 0.05";

/// A carriage that is sent to a goal. `keys` and `tables` are added to its file.
fn carriage(keys: &str, tables: &str) -> Design {
    let text = format!(
        "dt = {DT}\nhorizon = {HORIZON}\ncost = '(x - goal)^2 + 0.02*v^2 + 0.004*u^2'\n{keys}\n\
         [parameters]\nmass = 1\ndrag = 0.3\n[states]\nx = {{ start = [-1, 1] }}\nv = {{ start = [-1, 1] }}\n\
         [controls]\nu = {{ limits = [-8, 8] }}\n[references]\ngoal = {{ range = [-1, 1] }}\n\
         [derivatives]\nx = 'v'\nv = '(u - drag*v)/mass'\n{tables}"
    );
    Design::new(&ProblemFile::from_text("carriage.toml", text).problem().unwrap()).unwrap()
}

/// The carriage as it is built, simulated by hand.
#[derive(Clone, Copy, Debug)]
struct Built {
    mass: f64,
    load: f64,
    dry: f64,
    /// A friction that grows with the square of the speed, which `drag` cannot stand for.
    windage: f64,
    /// In samples.
    lag: f64,
    delay: usize,
}

const NOMINAL: Built = Built { mass: 1.0, load: 0.0, dry: 0.0, windage: 0.0, lag: 0.0, delay: 0 };

struct Outcome {
    cost: f64,
    /// The largest distance from the goal at the end.
    offset: f64,
    memory: Vec<Lanes<f32>>,
}

impl Built {
    /// Sixteen controllers as shipped, each over so many runs.
    fn run(self, controller: &Controller, runs: usize) -> Outcome {
        self.run_for(controller, runs, HORIZON)
    }

    fn run_for(self, controller: &Controller, runs: usize, steps: usize) -> Outcome {
        let (mut running, mut rng, zero) = (controller.start(), random::stream(0, 0), Lanes::splat(0.0));
        let (mut cost, mut offset, step) = (zero, zero, DT / SUBSTEPS as f64);
        for _ in 0..runs {
            let [mut x, mut v, goal] =
                [(); 3].map(|()| Lanes::<f64>::from_fn(|_| random::uniform(&mut rng, -1.0, 1.0)));
            let (mut force, mut line) = (zero, VecDeque::from(vec![zero; self.delay]));
            running.restart();
            for _ in 0..steps {
                let read = [x, v].map(|it| (it + Lanes::from_fn(|_| 1e-3 * random::normal(&mut rng))).cast());
                let u: Lanes<f64> =
                    running.step_lanes(&read[..controller.measurements.len()], &[goal.cast()])[0].cast();
                cost = cost + (x - goal).square() + v.square() * 0.02 + u.square() * 0.004;
                line.push_back(u);
                let due = line.pop_front().unwrap();
                for _ in 0..SUBSTEPS {
                    force = due + (force - due) * (-1.0 / (self.lag * SUBSTEPS as f64)).exp();
                    let slip = v + (force + self.load - v * 0.3 - v * v.abs() * self.windage) * (step / self.mass);
                    let next = slip - slip.clamp(zero - self.dry * step, zero + self.dry * step);
                    (x, v) = (x + (v + next) * (step / 2.0), next);
                }
            }
            offset = (x - goal).abs();
        }
        let offset = offset.0.into_iter().fold(0.0, f64::max);
        Outcome { cost: cost.0.iter().sum(), offset, memory: running.memory }
    }
}

fn values(controller: &Controller, outcome: &Outcome, name: &str) -> [f32; LANES] {
    outcome.memory[cell(controller, name)].0
}

#[test]
fn friction_lag_and_delay_never_make_it_worse_than_frozen() {
    let plants = [
        Built { dry: 0.2, ..NOMINAL },
        Built { dry: 1.0, ..NOMINAL },
        Built { windage: 1.0, ..NOMINAL },
        Built { lag: 0.5, ..NOMINAL },
        Built { lag: 2.0, ..NOMINAL },
        Built { delay: 1, ..NOMINAL },
        Built { delay: 2, ..NOMINAL },
        Built { dry: 0.2, windage: 0.3, lag: 0.5, delay: 1, ..NOMINAL },
    ];
    let free = "offset_free = true";
    for (keys, tables) in [("", ""), (free, ""), ("", ENCODER), (free, ENCODER), ("", MARGINS)] {
        let adaptive = train(&carriage(keys, tables), 0, 0.05);
        for (plant, runs) in plants.iter().flat_map(|plant| [(plant, 1), (plant, 6)]) {
            let [adapted, frozen] = [&adaptive.trained.controller, &adaptive.frozen].map(|it| plant.run(it, runs).cost);
            println!("{keys} {tables:?} {plant:?}, {runs} runs: {:.3} of the frozen cost", adapted / frozen);
            assert!(adapted < 1.05 * frozen);
        }
    }
}

#[test]
fn it_says_that_its_model_does_not_fit_and_keeps_the_nominal_parameters() {
    let controller = train(&carriage("", ""), 0, 0.05).trained.controller;
    for plant in [Built { delay: 1, ..NOMINAL }, Built { lag: 2.0, ..NOMINAL }] {
        let outcome = plant.run(&controller, 6);
        assert_eq!(values(&controller, &outcome, "status"), [4.0; LANES], "{plant:?}");
        assert_eq!(values(&controller, &outcome, "estimate_mass"), [1.0; LANES], "{plant:?}");
    }
}

#[test]
fn a_slight_misfit_does_not_hide_a_real_change() {
    let controller = train(&carriage("", ""), 0, 0.05).trained.controller;
    let outcome = Built { mass: 1.8, dry: 0.02, lag: 0.1, ..NOMINAL }.run(&controller, 6);
    assert!(values(&controller, &outcome, "status").iter().all(|&status| status < 2.0));
    let masses = values(&controller, &outcome, "estimate_mass");
    assert!(masses.iter().all(|mass| (mass - 1.8).abs() < 0.2), "{masses:?}");
}

#[test]
fn with_offset_free_it_begins_as_the_frozen_one_and_leaves_no_offset() {
    for tables in ["", ENCODER] {
        let adaptive = train(&carriage("offset_free = true", tables), 0, 0.05);
        let pair = [&adaptive.trained.controller, &adaptive.frozen];
        let [adapted, frozen] = pair.map(|it| NOMINAL.run(it, 1).cost);
        assert!((adapted / frozen - 1.0).abs() < 1e-3, "{adapted} against {frozen}");

        let [adapted, frozen] = pair.map(|it| Built { mass: 2.0, load: 0.5, ..NOMINAL }.run_for(it, 6, 3 * HORIZON));
        assert!(adapted.offset < 0.005, "{}", adapted.offset);
        assert!(adapted.cost < frozen.cost, "{} against {}", adapted.cost, frozen.cost);
    }
}

#[test]
fn the_verdict_tries_what_the_model_lacks() {
    let options = Options { adaptive: true, effort: 0.25, ..Options::default() };
    let verdict = costate::solve(carriage("", "").problem(), &options).unwrap().verdict;
    let effects: Vec<_> = verdict.unmodelled.iter().map(|it| it.effect).collect();
    assert_eq!(effects, [Effect::DryFriction, Effect::ViscousFriction, Effect::Lag, Effect::Delay]);
    assert!(verdict.unmodelled.iter().all(|it| it.caution().is_none()), "{:?}", verdict.unmodelled);
    assert!(verdict.unmodelled[3].noticed > 0.8);

    let harmful = Unmodelled { effect: Effect::Lag, frozen: 10.0, adapted: 12.2, noticed: 0.0 };
    assert!(harmful.caution().unwrap().contains("an actuator lag that the model lacks, adapting costs 22 % more"));
}

#[test]
fn a_lag_or_a_delay_does_no_harm_to_the_examples() {
    for name in ["tanks", "reactor", "late_lift"] {
        let design = example(name, &[]);
        let adaptive = train(&design, 0, 0.1);
        let plants = costate_verify::unmodelled(&design, [&adaptive.trained.controller, &adaptive.frozen], 0).unwrap();
        assert!(!plants.is_empty() && plants.iter().all(|it| it.harm() < 0.05), "{name}: {plants:?}");
    }
}
