//! Runs of the exported C, compiled, stay inside the sets that the entry and the step make of their cells.

use std::f64::consts::TAU;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use costate_autodiff::random::{self, uniform};
use costate_autodiff::{Activation, LANES, Lanes, Layer, Number, Var};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_export::{Format, Options, Saved, export, write_all};
use costate_plants::Signals;
use nalgebra::DVector;

use super::design;
use crate::engine::tests::depth_in;
use crate::engine::{LARGEST, Reports, Sets, engine};
use crate::frame::Frame;
use crate::system::System;

const STEPS: usize = 40;

/// The LQR, with an odd network added so that the rest point stays.
fn bent(design: &Design) -> Controller {
    design.controller(|errors, references| {
        let weight = |row: usize, column: usize| ((7 * row + 3 * column) as f64).sin() * 0.6;
        let layer = |rows, inputs: &[_]| {
            Var::dense(&Arc::new(Layer::from_fn((rows, inputs.len()), Activation::Squash, weight, |_| 0.0)), inputs)
        };
        let linear = errors[0].graph().call(&design.linear_law(), &[errors, references]);
        let bend = layer(linear.len(), &layer(9, errors));
        linear.iter().zip(bend).map(|(&linear, bend)| linear + bend * 0.05).collect()
    })
}

struct Firmware(Child);

impl Firmware {
    fn new(controller: &Controller) -> Self {
        let (folder, saved) = (tempfile::tempdir().unwrap(), Saved { controller: controller.clone(), passed: true });
        let options = Options { name: "controller".into(), unchecked: false };
        write_all(&folder, &export(&saved, Format::C, &options).unwrap()).unwrap();
        std::fs::write(folder.path().join("driver.c"), include_str!("driver.c")).unwrap();
        let words = "-std=c99 -O2 driver.c controller.c -o driver -lm".split(' ');
        assert!(Command::new("cc").args(words).current_dir(&folder).status().unwrap().success());
        Self(Command::new(folder.path().join("driver")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn step(&mut self, begins: bool, seen: &[f64]) -> Vec<f64> {
        let (numbers, mut line) = (seen.iter().map(|x| format!(" {x:e}")).collect::<String>(), String::new());
        self.0.stdin.as_mut().unwrap().write_all(format!("{}{numbers}\n", u8::from(begins)).as_bytes()).unwrap();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.split_whitespace().map(|number| number.parse().unwrap()).collect()
    }
}

impl Drop for Firmware {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().ok();
    }
}

/// The problem has one control, of which so many earlier commands are `remembered`.
#[track_caller]
fn assert_runs_stay_in_their_sets(text: &str, remembered: usize) {
    let (design, mut rng) = (design(text), random::stream(4, 0));
    let (problem, controller) = (design.problem(), bent(&design));
    let (system, mut firmware) = (System::new((&design).into(), &controller).unwrap(), Firmware::new(&controller));
    let (frame, _) = Frame::fit(&design, &system).unwrap().unwrap();
    let (entry, step, held) = (system.entry(&frame).unwrap(), system.step(&frame).unwrap(), system.held());
    assert_eq!(system.moving(), problem.states.len() + remembered);

    let (mut sets, mut reports) = (Sets::new(step.inputs), Reports::filled(Lanes::default()));
    let cell = |lane| ((0..system.axes()).map(|_| uniform(&mut rng, -0.9, 0.9)).collect(), 0.05 * 0.5_f64.powi(lane));
    let cells: Vec<(Vec<f64>, f64)> = (0..LANES as i32).map(cell).collect();
    for (lane, (centre, radius)) in cells.iter().enumerate() {
        sets.place(lane, centre, |axis, k| if axis == k { *radius } else { 0.0 });
    }
    let mut images = Vec::new();
    for program in [&entry].into_iter().chain([&step; STEPS]) {
        engine(program).advance(&mut sets, [true; LANES], &Lanes::default(), &mut reports);
        images.push((sets.clone(), reports.magnitude, reports.blur));
    }

    let mut compared = 0;
    for (lane, (centre, radius)) in cells.iter().enumerate().flat_map(|cell| [cell; 4]) {
        let place: Vec<f64> = centre.iter().map(|_| uniform(&mut rng, -2.0, 2.0).clamp(-1.0, 1.0)).collect();
        let start: Vec<f64> = centre.iter().zip(&place).map(|(centre, place)| centre + radius * place).collect();
        let (reference, parameter) = &system.context_of(0.0, &start[..held]);
        let scaled = problem.states.iter().zip(&start[held..]);
        let mut state: Vec<f64> = scaled.map(|(it, at)| it.start.middle() + it.start.radius() * at).collect();
        let mut commands = vec![design.mapped_rest(0.0, reference).1[0]; remembered];
        for time in 0..STEPS {
            if let Some((sets, magnitude, blur)) = time.checked_sub(remembered).map(|at| &images[at]) {
                if !(magnitude.0[lane] < LARGEST && blur.0[lane] < 0.3) {
                    break;
                }
                let depth = |turns: i32| {
                    let mut moving = DVector::from_vec([&state[..], &commands[..remembered]].concat());
                    moving[0] += if problem.states[0].angle { f64::from(turns) * TAU } else { 0.0 };
                    let coordinates = &frame.matrix * (moving - frame.rest_at(&start[..held]));
                    depth_in(sets, lane, &place, held, coordinates.as_slice())
                };
                let depth = (-4..=4).map(depth).fold(f64::INFINITY, f64::min);
                assert!(depth <= 1.0, "in step {time} of cell {lane}, a run is {depth} times as far out as allowed");
                compared += 1;
            }
            commands.insert(0, firmware.step(time == 0, &[&state[..], reference].concat())[0]);
            let control = &[commands[problem.controls[0].delay]];
            let signals = Signals { state: &state, control, reference, parameter, change: &[0.0] };
            state = design.sampled().step.evaluate(&signals.groups().concat())[..state.len()].to_vec();
        }
    }
    assert!(compared > 2 * LANES * STEPS, "only {compared} states were compared");
}

#[test]
fn with_an_angle_that_passes_its_seam() {
    let text = r#"
        dt = 0.05
        horizon = 200
        cost = "wrap(theta)^2 + omega^2 + torque^2"
        states = { theta = { start = [2, 4], angle = true }, omega = { start = [-3, 3] } }
        controls = { torque = { limits = [-14, 14] } }
        derivatives = { theta = "omega", omega = "5*sin(theta) + torque" }"#;
    assert_runs_stay_in_their_sets(text, 0);
}

#[test]
fn with_a_reference_a_parameter_and_a_limit_far_from_zero() {
    let text = r#"
        dt = 0.2
        horizon = 100
        cost = "(level - goal)^2 + 0.1*(flow - sqrt(goal - 1000))^2"
        parameters = { area = { value = 1.0, range = [0.8, 1.2] } }
        states = { level = { start = [1002, 1008], limits = [1001, 1008.1] } }
        controls = { flow = { limits = [0, 5] } }
        references = { goal = { range = [1003, 1007] } }
        derivatives = { level = "(flow - sqrt(level - 1000))/area" }"#;
    assert_runs_stay_in_their_sets(text, 0);
}

#[test]
fn with_a_delay_or_a_rate() {
    for (keys, remembered) in [("delay = 2", 2), ("rate = 3", 1), ("delay = 1, rate = 3", 1)] {
        let text = format!(
            r#"
            dt = 0.1
            horizon = 150
            cost = "x^2 + v^2 + (u - 0.5)^2"
            states = {{ x = {{ start = [-1, 1] }}, v = {{ start = [-1, 1] }} }}
            controls = {{ u = {{ limits = [-2, 2], {keys} }} }}
            derivatives = {{ x = "v", v = "u - 0.5 - tanh(x)" }}"#
        );
        assert_runs_stay_in_their_sets(&text, remembered);
    }
}
