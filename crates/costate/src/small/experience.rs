//! Runs of a controller that show what its integers must hold.

use std::f64::consts::TAU;

use costate_autodiff::{LANES, Lanes, Number, Tape};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, unpacked};
use costate_controllers::design::Design;
use costate_controllers::task::TaskDesign;
use costate_device::{Experience, Unfixable};
use costate_judge::task::{Cases, Trial};
use costate_judge::{Case, Ranges, Schedule, starts_of};
use costate_plants::Problem;

use crate::Error;

/// Runs of each kind.
const RUNS: usize = 4 * LANES;
/// Of each run, so many first steps are kept, and about so many more.
const KEPT: usize = 48;
/// The horizons of a run that looks for growth. What ranges this much further in all of it than in half has no bound.
const LONG: usize = 4;
const GROWTH: f32 = 1.6;
/// The steps at which a period is tried, and the share of a control's reach by which its command may then differ.
const TRIED: usize = 128;
const SAME: f64 = 1e-6;
/// Keeps these starts apart from those of the verdict.
const OTHER_STARTS: u64 = 0x7261_6E67_6500_0000;

type Sample = Vec<Lanes<f32>>;

/// What a regulator meets from fresh starts and from corners, as references change, and when the plant is stuck.
pub fn of_regulator(design: &Design, controller: &Controller, seed: u64) -> Result<Experience, Error> {
    let (ranges, horizon) = (Ranges::new(design, seed ^ OTHER_STARTS, false), design.problem().horizon);
    let (fresh, mut corners) = (ranges.fresh(0, RUNS), ranges.corners());
    corners = corners.iter().step_by(corners.len().div_ceil(2 * RUNS).max(1)).cloned().collect();
    let first = Recorder::new(design, controller, seed)?.run(&fresh, horizon, false);
    let periods = periods(design.problem(), design.reach(), controller, &first);

    let recorder = Recorder::new(design, &wrapping(controller, &periods), seed)?;
    let run = |cases: &[Case], steps, stuck| -> Vec<Sample> {
        recorder.run(cases, steps, stuck).iter().map(|sample| wrapped(sample, &periods)).collect()
    };
    let mut samples = run(&[&fresh[..], &corners, &ranges.changing(RUNS)].concat(), 2 * horizon, false);
    // A plant that does not answer winds every estimate of a load up, as no run on the model does.
    samples.extend(run(if controller.memory.is_empty() { &[] } else { &fresh }, horizon, true));

    let long = run(&fresh[..LANES], LONG * horizon, false);
    let earlier = &long[..KEPT + (long.len().saturating_sub(KEPT)) / 2];
    let ports = controller.measurements.iter().chain(&controller.references).map(|port| &port.name);
    for (input, name) in ports.chain(controller.memory.iter().map(|cell| &cell.name)).enumerate() {
        let grows = width(long.iter(), input) > GROWTH * width(earlier.iter(), input)
            && width(long.iter().chain(&samples), input) > width(samples.iter(), input);
        if grows && controller.step.depends_on(0..controller.step.outputs().len(), input) {
            return Err(Unfixable::Unbounded(name.clone()).into());
        }
    }
    samples.extend(long);
    Ok(Experience { samples, periods })
}

/// What a task's controller meets from fresh starts, corners and faces.
pub fn of_task(design: &TaskDesign, controller: &Controller, seed: u64) -> Result<Experience, Error> {
    let mut draws = Cases::new(design, seed ^ OTHER_STARTS);
    let cases = [draws.draw(RUNS, 0.0), draws.draw(RUNS, 0.6), draws.corners()].concat();
    let seen = |controller: &Controller, cases: &[_]| {
        let trial = Trial::new(design, controller, seed ^ OTHER_STARTS)?;
        let every = trial.steps.div_ceil(2 * KEPT);
        Ok::<Vec<_>, Error>(cases.chunks(LANES).flat_map(|cases| trial.seen(cases, every)).collect())
    };
    let reach: Vec<_> = controller.controls.iter().map(|control| control.range.scale()).collect();
    let periods = periods(design.problem(), &reach, controller, &seen(controller, &cases[..RUNS])?);
    let samples = seen(&wrapping(controller, &periods), &cases)?.iter().map(|it| wrapped(it, &periods)).collect();
    Ok(Experience { samples, periods })
}

/// The integers see periodic inputs modulo a turn, and so the memory must be that of a controller which does.
fn wrapping(controller: &Controller, periods: &[Option<f64>]) -> Controller {
    let Controller { step, .. } = controller;
    let step = Tape::trace(step.inputs(), |graph, inputs| graph.call(step, &[&wrapped(inputs, periods)]));
    Controller { step, ..controller.clone() }
}

/// The furthest that an input moves in any one lane of these samples.
fn width<'a>(samples: impl Iterator<Item = &'a Sample>, input: usize) -> f32 {
    let [mut low, mut high] = [f32::INFINITY, f32::NEG_INFINITY].map(|end| [end; LANES]);
    for sample in samples {
        for (lane, value) in sample[input].0.into_iter().enumerate() {
            (low[lane], high[lane]) = (low[lane].min(value), high[lane].max(value));
        }
    }
    low.into_iter().zip(high).map(|(low, high)| high - low).fold(0.0, f32::max)
}

fn wrapped<N: Number>(inputs: &[N], periods: &[Option<f64>]) -> Vec<N> {
    let wrap = |(at, &input): (usize, &N)| match periods.get(at) {
        Some(&Some(period)) => input - (input / period + 0.5).floor() * period,
        _ => input,
    };
    inputs.iter().enumerate().map(wrap).collect()
}

/// For each measurement and reference, a period that changes no command while a part of it does.
fn periods(problem: &Problem, reach: &[f64], controller: &Controller, samples: &[Sample]) -> Vec<Option<f64>> {
    let spaced = samples.iter().step_by(samples.len().div_ceil(TRIED).max(1)).enumerate();
    let points: Vec<_> = spaced.map(|(at, sample)| unpacked(sample, at % LANES)).collect();
    let commands: Vec<_> = points.iter().map(|point| controller.step.evaluate(point)).collect();
    let matters = |input: usize, shift: f64| {
        points.iter().zip(&commands).any(|(point, before)| {
            let mut moved = point.clone();
            moved[input] += shift;
            let after = controller.step.evaluate(&moved);
            reach.iter().enumerate().any(|(at, reach)| (after[at] - before[at]).abs() > SAME * reach)
        })
    };
    let period = |input: usize| {
        let stated = problem.measurements.get(input).and_then(|sensor| sensor.wraps);
        let is_period = |&it: &f64| !matters(input, it) && !matters(input, -3.0 * it) && matters(input, 0.3 * it);
        stated.into_iter().chain([TAU]).find(is_period)
    };
    (0..controller.measurements.len() + controller.references.len()).map(period).collect()
}

struct Recorder<'a> {
    design: &'a Design,
    system: ClosedLoop,
    conditions: Conditions,
}

impl<'a> Recorder<'a> {
    fn new(design: &'a Design, controller: &Controller, seed: u64) -> Result<Self, Error> {
        let system = ClosedLoop::new(design.problem(), design.sampled(), controller)?;
        Ok(Self { design, system, conditions: Conditions { seed: seed ^ OTHER_STARTS, ..Conditions::default() } })
    }

    /// What the controller is given at some of the steps. If `stuck`, the plant stays at its start.
    fn run(&self, cases: &[Case], steps: usize, stuck: bool) -> Vec<Sample> {
        let mut samples = Vec::new();
        for (cases, stream) in cases.chunks(LANES).zip(0..) {
            let mut block = self.system.block(&starts_of(cases), &self.conditions, stream);
            let (mut schedule, start) = (Schedule::new(self.design.problem(), cases, &block), block.state.clone());
            let changes: Vec<_> = cases.iter().flat_map(|case| &case.changes).map(|change| change.step).collect();
            for step in 0..steps.max(2 * KEPT) {
                schedule.play(&mut block);
                block.step();
                if step < KEPT || step % steps.div_ceil(KEPT) == 0 || changes.contains(&step) {
                    samples.push(block.seen().to_vec());
                }
                if stuck {
                    block.state.clone_from(&start);
                }
            }
        }
        samples
    }
}
