//! Test vectors: a run of steps, with the commands that the library gives.

use costate_autodiff::{LANES, Lanes, Machine, Pack, random};
use costate_controllers::{Controller, Port};

use crate::template::{lines, list};

pub const STEPS: usize = 48;
/// The steps at which a measurement is not finite.
const FAULTS: [(usize, f64); 2] = [(17, f64::NAN), (29, f64::INFINITY)];
pub const RESTART: usize = 38;
/// The steps at which a reference is not finite: in the midst of a run, and at the start of one.
const LOST_REFERENCES: [(usize, f64); 3] = [(11, f64::NAN), (23, f64::NEG_INFINITY), (RESTART, f64::NAN)];
/// How much of their ranges the inputs cover, step by step. Over the whole range most commands are at a limit.
pub const REACHES: [f64; 7] = [0.03, 0.1, 0.3, 1.0, 0.1, 1.5, 0.01];
/// What rounding may do to a command, as a share of its range.
const ROUNDING: f64 = 1e-4;

/// What is called for a row. The test programs know these numbers.
#[derive(Clone, Copy, PartialEq)]
enum Call {
    Step = 0,
    RestartThenStep = 1,
    Sample = 2,
}

/// A line for each step, in order. It lists the [`Call`], the state and the reference; one normal number for each
/// control and one uniform number; the commands; and how far from each command an export may be.
///
/// With `steps_only`, there is no restart and no sample.
pub fn table(controller: &Controller, steps_only: bool, number: impl Fn(f32) -> String, brackets: [char; 2]) -> String {
    let run = run(controller, steps_only);
    let scale = |(index, port): (usize, &Port)| {
        let sizes = run.iter().map(|(_, commands)| commands[index].lane(0).abs());
        sizes.filter(|size| size.is_finite()).fold(0.0, f64::max).min(2.0 * port.range.radius())
    };
    let scales: Vec<_> = controller.controls.iter().enumerate().map(scale).collect();
    let row = |(given, commands): &(Vec<f64>, Vec<Lanes<f32>>)| {
        let tolerances = commands.iter().zip(&scales).map(|(command, scale)| ROUNDING * scale + sensitivity(command));
        let values = given.iter().copied().chain(commands.iter().map(|command| command.lane(0))).chain(tolerances);
        format!("{}{}{},", brackets[0], list(values.map(|value| number(value as f32))), brackets[1])
    };
    lines("    ", run.iter().map(row))
}

/// An allowance for commands that hang on the last bits of their inputs, as when a large state varies little.
fn sensitivity(command: &Lanes<f32>) -> f64 {
    let gaps = (1..LANES).map(|lane| (command.lane(lane) - command.lane(0)).abs());
    let gaps = gaps.chain([command.lane(0).abs() * f64::from(f32::EPSILON)]);
    4.0 * gaps.filter(|gap| gap.is_finite()).fold(0.0, f64::max)
}

/// What each step is given, and its commands. All lanes but the first have the last bits of their inputs changed.
fn run(controller: &Controller, steps_only: bool) -> Vec<(Vec<f64>, Vec<Lanes<f32>>)> {
    let Controller { measurements, references, controls, randomised, .. } = controller;
    // The guard is in the program already, so `Controller::start` would add a second.
    let (mut stepper, rng) = (Machine::<Lanes<f32>>::new(&controller.step), &mut random::stream(0, 0));
    let mut memory = vec![Lanes::default(); controller.memory.len()];
    let mut sampler = randomised.as_ref().filter(|_| !steps_only).map(|it| Machine::<Lanes<f32>>::new(&it.sample));
    let step = |step: usize| {
        let reach = REACHES[step % REACHES.len()];
        let draw = |Port { range, .. }: &Port| range.middle() + range.scale() * random::uniform(rng, -reach, reach);
        let mut given: Vec<_> = measurements.iter().chain(references).map(draw).collect();
        if let Some(&(_, fault)) = FAULTS.iter().find(|(at, _)| *at == step) {
            given[step % measurements.len()] = fault;
        }
        if let Some(&(_, fault)) = LOST_REFERENCES.iter().find(|(at, _)| *at == step && !references.is_empty()) {
            given[measurements.len() + step % references.len()] = fault;
        }
        given.extend(controls.iter().map(|_| random::normal(rng)));
        given.push(random::uniform(rng, 0.0, 0.999));

        let jitter = 2.0 * f64::from(f32::EPSILON);
        let mut factor = |lane| if lane == 0 { 1.0 } else { random::uniform(rng, 1.0 - jitter, 1.0 + jitter) };
        let lanes: Vec<Lanes<f32>> = given.iter().map(|value| Lanes::from_fn(|lane| value * factor(lane))).collect();
        let (signals, chance) = lanes.split_at(measurements.len() + references.len());
        let (call, results) = match &mut sampler {
            Some(sampler) if step % 3 == 1 => (Call::Sample, sampler.run(&[signals, &memory, chance])),
            _ if step == RESTART && !steps_only => {
                let recent = memory.iter_mut().zip(&controller.memory).filter(|(_, cell)| !cell.learnt);
                recent.for_each(|(value, _)| *value = Lanes::default());
                (Call::RestartThenStep, stepper.run(&[signals, &memory]))
            }
            _ => (Call::Step, stepper.run(&[signals, &memory])),
        };
        let (commands, next) = results.split_at(controls.len());
        memory.copy_from_slice(next);
        given.insert(0, f64::from(call as u8));
        (given, commands.to_vec())
    };
    (0..STEPS).map(step).collect()
}
