//! A controller that learns, on plants that its model cannot describe.

use costate_autodiff::{LANES, Lanes, Number, Pack};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch};
use costate_controllers::design::Design;
use costate_judge::numerals::percent;
use costate_judge::{Ranges, starts_of};
use costate_plants::{ActuatorError, Problem, Sampled, Time};
use rayon::prelude::*;
use serde::Serialize;

use crate::adaptation::SENSOR_NOISE;

/// The runs of each controller, one after another, from the state in which it is shipped.
const RUNS: usize = 3;
/// In a horizon, viscous friction alone would slow a speed by e to this power, and dry friction by so many scales.
const VISCOUS: f64 = 4.0;
const DRY: f64 = 2.0;
/// The time constant of the lag, in samples.
const LAG: f64 = 1.5;
/// A plant on which the frozen controller costs this many times its usual is beyond it, and no measure for the other.
const BEYOND: f64 = 5.0;
/// The share by which learning may raise the cost without a caution.
const HARMLESS: f64 = 0.05;
/// The `status` by which a controller says that its model does not fit.
const MISFIT: f64 = 4.0;

/// Something that a real plant has, and its model may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// On each state that is the rate of another.
    DryFriction,
    /// Likewise.
    ViscousFriction,
    /// Of first order, in each actuator.
    Lag,
    /// Of one sample, in each actuator.
    Delay,
}

/// Mean costs over the horizon on a plant with an effect that the model lacks.
#[derive(Clone, Debug, Serialize)]
pub struct Unmodelled {
    /// What was added.
    pub effect: Effect,
    /// Of the controller that does not learn.
    pub frozen: f64,
    /// Of the one that does, over its first runs.
    pub adapted: f64,
    /// The share of such controllers whose `status` then said that the model does not fit.
    pub noticed: f64,
}

impl Unmodelled {
    /// The effect in words.
    pub fn addition(&self) -> &'static str {
        match self.effect {
            Effect::DryFriction => "dry friction",
            Effect::ViscousFriction => "viscous friction",
            Effect::Lag => "an actuator lag",
            Effect::Delay => "a sample of delay",
        }
    }

    /// The share by which learning raised the cost.
    pub fn harm(&self) -> f64 {
        (self.adapted - self.frozen) / self.frozen.abs()
    }

    /// A sentence, if that is too much.
    pub fn caution(&self) -> Option<String> {
        let (addition, harm) = (self.addition(), self.harm());
        let outcome = if harm.is_finite() { format!("costs {} more", percent(harm)) } else { "loses the plant".into() };
        (harm > HARMLESS).then(|| {
            format!(
                "With {addition} that the model lacks, adapting {outcome}. If the plant has that, put it in the model."
            )
        })
    }
}

/// Runs an `adaptive` controller beside its `frozen` counterpart under each [`Effect`] that the frozen one copes with.
///
/// The result is for [`Verdict::unmodelled`](crate::Verdict::unmodelled).
pub fn unmodelled(
    design: &Design,
    [adaptive, frozen]: [&Controller; 2],
    seed: u64,
) -> Result<Vec<Unmodelled>, Mismatch> {
    let usual = mean(run(design, frozen, None, seed)?.0);
    let compare = |effect: Effect| {
        let frozen = mean(run(design, frozen, Some(effect), seed)?.0);
        if (frozen - usual).finite_or(f64::INFINITY) > (BEYOND - 1.0) * usual.abs() {
            return Ok(None);
        }
        let (costs, status) = run(design, adaptive, Some(effect), seed)?;
        let noticed = mean(Lanes::from_fn(|lane| f64::from(status.lane(lane) == MISFIT)));
        Ok(Some(Unmodelled { effect, frozen, adapted: mean(costs).finite_or(f64::INFINITY), noticed }))
    };
    let effects = [Effect::DryFriction, Effect::ViscousFriction, Effect::Lag, Effect::Delay];
    let applicable = &effects[if speeds(design.problem()).is_empty() { 2 } else { 0 }..];
    applicable.par_iter().filter_map(|&effect| compare(effect).transpose()).collect()
}

fn mean(values: Lanes<f64>) -> f64 {
    values.0.iter().sum::<f64>() / LANES as f64
}

/// Per lane, the mean cost of a run, and the controller's last `status` if it has one.
fn run(
    design: &Design,
    controller: &Controller,
    effect: Option<Effect>,
    seed: u64,
) -> Result<(Lanes<f64>, Lanes<f64>), Mismatch> {
    let lag = if effect == Some(Effect::Lag) { LAG * design.problem().dt } else { 0.0 };
    let problem = design.problem().with_margins(None, Some(lag));
    let system = ClosedLoop::new(&problem, &Sampled::new(&problem).expect("it has been sampled before"), controller)?;
    let mut starts = starts_of(&Ranges::new(design, seed, false).nominal(RUNS * LANES));
    for start in &mut starts {
        start.parameter = problem.parameter_values(0.0, &[]);
        for (error, value) in [(ActuatorError::Lateness, lag), (ActuatorError::LagShare, 1.0)] {
            problem.error_parameter(error).inspect(|&index| start.parameter[index] = value);
        }
    }
    let extra_delay = usize::from(effect == Some(Effect::Delay));
    let conditions = Conditions { seed, extra_delay, sensor_noise: SENSOR_NOISE, ..Conditions::default() };
    let (mut block, mut total) = (system.block(&starts[..LANES], &conditions, 0), Lanes::splat(0.0));
    let (speeds, steps) = (speeds(&problem), problem.horizon as f64);
    for starts in starts.chunks(LANES) {
        block.restart(starts);
        for _ in 0..problem.horizon {
            block.step();
            for &state in &speeds {
                let (speed, most) = (block.state[state], Lanes::splat(DRY * design.scales()[state] / steps));
                block.state[state] = match effect {
                    Some(Effect::DryFriction) => speed - speed.clamp(-most, most),
                    Some(Effect::ViscousFriction) => speed * (-VISCOUS / steps).exp(),
                    _ => speed,
                };
            }
        }
        total = total + block.total_cost() / RUNS as f64;
    }
    let status = controller.memory.iter().position(|cell| cell.public && cell.name.starts_with("status:"));
    Ok((total, status.map_or(Lanes::splat(0.0), |cell| block.memory[cell].cast())))
}

/// The states that are the rates of others.
fn speeds(problem: &Problem) -> Vec<usize> {
    let (equations, states) = (&problem.dynamics.equations, problem.states.len());
    let rate_of = |position: usize| {
        let mut read = (0..equations.inputs()).filter(|&input| equations.depends_on([position], input));
        read.next().filter(|&input| input < states && input != position && read.next().is_none())
    };
    (0..states).filter(|_| problem.dynamics.time == Time::Continuous).filter_map(rate_of).collect()
}
