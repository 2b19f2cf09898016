//! A controller at work on its plant, sixteen runs at a time, and the best that any controller could have done.
//!
//! The controller runs as exported, in single precision or in integers, and the plant in double. [`ClosedLoop::costs`] and
//! [`ClosedLoop::record`] cover the common needs; a [`Block`] lets the caller watch, or interfere with, every step.

mod block;
mod conditions;
mod hardware;
mod optimiser;
mod record;
mod smooth;

pub use block::Block;
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape, Var};
use costate_plants::{Measurement, Parameter, Problem, Sampled, Shape, Signals, StateKind};
use hardware::Drives;
pub use optimiser::{Feasible, Optimised, Optimiser, TooLarge, feasible_run};
use rayon::prelude::*;
pub use record::Trajectory;
pub use smooth::Smooth;

use crate::stepper::Stepper;
use crate::{Controller, Port};
pub use conditions::{Conditions, FAINT, Noise, Start};

/// A controller that was made for another kind of plant.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Mismatch {
    #[error("the controller's {role} are [{}], but the problem's are [{}]", .controller.join(", "), .problem.join(", "))]
    Names { role: &'static str, controller: Vec<String>, problem: Vec<String> },
    #[error("the controller was made for `dt` = {controller}, but the problem has {problem}")]
    SampleTime { controller: f64, problem: f64 },
}

/// A plant and a controller, compiled. Threads may share it.
#[derive(Clone, Debug)]
pub struct ClosedLoop {
    shape: Shape,
    discount: f64,
    delays: Vec<usize>,
    /// From the signals, and a normal number per state if there is noise, to the next states and references, the
    /// cost, the least and the greatest of each limited value, and the novelty.
    plant: Machine<Lanes<f64>>,
    process_noise: bool,
    /// From the signals to the measurements, if there are any.
    sensors: Option<Machine<Lanes<f64>>>,
    measurements: Vec<Measurement>,
    /// Per input of the controller, its scale.
    inputs: Vec<f64>,
    drives: Option<Drives>,
    law: Stepper,
    sampler: Option<Stepper>,
    learnt: Vec<bool>,
}

impl ClosedLoop {
    /// Closes the loop. Parameters with a range may differ from run to run; the others are folded in.
    pub fn new(problem: &Problem, sampled: &Sampled, controller: &Controller) -> Result<Self, Mismatch> {
        Self::varying(problem, sampled, controller, |parameter| parameter.range.is_some())
    }

    /// Closes the loop, and lets the parameters that `varies` accepts differ from run to run.
    pub fn varying(
        problem: &Problem,
        sampled: &Sampled,
        controller: &Controller,
        varies: impl Fn(&Parameter) -> bool,
    ) -> Result<Self, Mismatch> {
        check_fit(problem, controller)?;
        let (shape, cost, limits) = (problem.shape(), problem.cost(), problem.all_limits());
        let compile = |noise: Option<&Tape>, tapes: Vec<&Tape>| {
            let tape = Tape::trace(shape.inputs() + noise.map_or(0, |_| shape.states), |graph, inputs| {
                let (at, draws) = (shape.split(&inputs[..shape.inputs()]), &inputs[shape.inputs()..]);
                let parameter = folded(problem, at.parameter, &varies);
                let call = |tape| graph.call(tape, &Signals { parameter: &parameter, ..at }.groups());
                let mut outputs: Vec<_> = tapes.into_iter().flat_map(call).collect();
                for ((next, std), &draw) in outputs.iter_mut().zip(noise.into_iter().flat_map(call)).zip(draws) {
                    *next = std.mul_add(draw, *next);
                }
                outputs
            });
            // The references and the parameters.
            Machine::holding(&tape, shape.states + shape.controls..shape.inputs() - shape.controls)
        };
        let (law, sampler) = controller.steppers();
        let watched = shape.trace(|graph, at| {
            let no_drift = graph.constants(&vec![0.0; shape.states]);
            let novelty = problem.novelty.as_ref().map_or(no_drift[0], |novelty| graph.call(novelty, &at.groups())[0]);
            limits.iter().flat_map(|limit| sampled.excursion(limit, at, &no_drift).extremes).chain([novelty]).collect()
        });
        let sensors: Vec<_> = problem.measurements.iter().map(|sensor| &sensor.value).collect();
        Ok(Self {
            shape,
            discount: problem.discount,
            delays: problem.controls.iter().map(|control| control.delay).collect(),
            plant: compile(problem.noise.as_ref(), vec![&sampled.step, &cost, &watched]),
            process_noise: problem.noise.is_some(),
            sensors: (!sensors.is_empty()).then(|| compile(None, sensors)),
            measurements: problem.measurements.clone(),
            inputs: controller.measurements.iter().map(|port| port.range.scale()).collect(),
            drives: Drives::new(problem, controller),
            law,
            sampler,
            learnt: controller.memory.iter().map(|cell| cell.learnt).collect(),
        })
    }

    /// Whether anything in it is drawn at random.
    pub fn is_noisy(&self) -> bool {
        self.is_random() || self.measurements.iter().any(|sensor| sensor.spread() > 0.0)
    }

    /// Whether chance moves the plant itself, and not only the readings.
    pub fn is_random(&self) -> bool {
        self.process_noise || self.sampler.is_some()
    }

    /// Does `work` on each block of `starts`, in parallel, and joins what it returns for each lane in use.
    pub fn each<T: Send, I: IntoIterator<Item = T>>(
        &self,
        starts: &[Start],
        conditions: &Conditions,
        work: impl Fn(Block<'_>) -> I + Sync,
    ) -> Vec<T> {
        let run = |(index, starts): (usize, &[Start])| -> Vec<T> {
            work(self.block(starts, conditions, index as u64)).into_iter().take(starts.len()).collect()
        };
        starts.par_chunks(LANES).enumerate().flat_map_iter(run).collect()
    }

    /// The discounted cost of `steps` steps from each start; infinite where the run is lost.
    pub fn costs(&self, starts: &[Start], steps: usize, conditions: &Conditions) -> Vec<f64> {
        self.each(starts, conditions, |mut block| {
            block.advance(steps);
            block.total_cost().0.map(|cost| cost.finite_or(f64::INFINITY))
        })
    }
}

/// Turns a row of numbers per item into a pack per column. Spare lanes repeat the last item.
pub fn packed<T>(items: &[T], row: impl Fn(&T) -> &[f64]) -> Vec<Lanes<f64>> {
    assert!((1..=LANES).contains(&items.len()), "a pack holds from one to sixteen items");
    let entry = |lane: usize, column: usize| row(&items[lane.min(items.len() - 1)])[column];
    (0..row(&items[0]).len()).map(|column| Lanes::from_fn(|lane| entry(lane, column))).collect()
}

/// One lane of each pack.
pub fn unpacked<P: Pack>(packs: &[P], lane: usize) -> Vec<f64> {
    packs.iter().map(|pack| pack.lane(lane)).collect()
}

/// What a cost of one in each step of the horizon adds up to.
pub fn discounted_steps(problem: &Problem) -> f64 {
    let (steps, discount) = (problem.horizon as f64, problem.discount);
    if discount < 1.0 { (1.0 - discount.powf(steps)) / (1.0 - discount) } else { steps }
}

/// The parameters on a tape: the `given` input for each that varies, and its nominal value for the others.
fn folded<'g>(problem: &Problem, given: &[Var<'g>], varies: impl Fn(&Parameter) -> bool) -> Vec<Var<'g>> {
    let fold = |(own, &input): (&Parameter, &Var<'g>)| if varies(own) { input } else { input.constant(own.value) };
    problem.parameters.iter().zip(given).map(fold).collect()
}

fn check_fit(problem: &Problem, controller: &Controller) -> Result<(), Mismatch> {
    let same = |role, ports: &[Port], problem: Vec<String>| {
        let controller: Vec<_> = ports.iter().map(|port| port.name.clone()).collect();
        if controller == problem { Ok(()) } else { Err(Mismatch::Names { role, controller, problem }) }
    };
    let seen = match problem.measurements.as_slice() {
        [] => problem.states.iter().filter(|it| it.kind != StateKind::Clock).map(|state| state.name.clone()).collect(),
        sensors => sensors.iter().map(|sensor| sensor.name.clone()).collect(),
    };
    same("inputs", &controller.measurements, seen)?;
    same("references", &controller.references, problem.references.iter().map(|r| r.name.clone()).collect())?;
    same("controls", &controller.controls, problem.controls.iter().map(|u| u.name.clone()).collect())?;
    if (controller.dt - problem.dt).abs() > 1e-9 * problem.dt {
        return Err(Mismatch::SampleTime { controller: controller.dt, problem: problem.dt });
    }
    Ok(())
}
