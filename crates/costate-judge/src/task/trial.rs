//! Runs a task's cases on the controller as it is exported.

use costate_autodiff::{LANES, Lanes, Machine, Pack, Tape};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{Block, ClosedLoop, Conditions, Mismatch, Noise, Trajectory, unpacked};
use costate_controllers::task::{DONE, TaskDesign};
use costate_plants::{Ending, Limit, Signals};
use rayon::prelude::*;

use super::ledger::{Ledger, widen};
use super::{Case, Miss, Outcome};
use crate::Fault;

type Doubles = Lanes<f64>;

/// The horizons for which a task that never ends is run.
pub const HORIZONS: usize = 4;
/// And those of a long run.
const LONG: usize = 64;

/// A controller on a task's plant.
#[derive(Clone, Debug)]
pub struct Trial<'a> {
    /// The task.
    pub design: &'a TaskDesign,
    /// The seed of the noise, and any errors in the actuators.
    pub conditions: Conditions,
    /// The most steps of a run. A task that never ends may be given fewer.
    pub steps: usize,
    system: ClosedLoop,
    limits: Vec<Limit>,
    /// Per limit, whether it reads no command, and so has a value at a run's start and end.
    on_states: Vec<bool>,
    margins: Vec<f64>,
    changing: Vec<usize>,
    /// From the signals between two steps: to the final cost, the bounds, the limits and the tables' arguments.
    gauges: Machine<Doubles>,
    /// The cell that tells whether the task has ended.
    done: Option<usize>,
}

impl<'a> Trial<'a> {
    /// Closes the loop.
    pub fn new(design: &'a TaskDesign, controller: &Controller, seed: u64) -> Result<Self, Mismatch> {
        let (problem, task, limits) = (design.problem(), design.task(), design.problem().all_limits());
        let shape = problem.shape();
        let gauges = shape.trace(|graph, at| {
            let call = |tape: &Tape| graph.call(tape, &at.groups())[0];
            let bounded = task.bounds.iter().chain(&limits).chain(&problem.domains).map(|limit| call(&limit.value));
            [task.final_cost.as_ref().map_or(graph.constant(0.0), call)].into_iter().chain(bounded).collect()
        });
        let on_states = |limit: &Limit| !(0..shape.controls).any(|it| limit.value.depends_on([0], shape.states + it));
        Ok(Self {
            design,
            conditions: Conditions { seed, ..Conditions::default() },
            steps: problem.horizon * if task.ends() { 1 } else { HORIZONS },
            system: ClosedLoop::new(problem, design.sampled(), controller)?,
            on_states: limits.iter().map(on_states).collect(),
            limits,
            margins: design.margins(),
            changing: design.changing_references(),
            gauges: Machine::new(&gauges),
            done: controller.memory.iter().position(|cell| cell.name == DONE),
        })
    }

    /// The same with long runs, for a task that never ends. They show whether a slow drift stops in time.
    pub fn lengthened(&self) -> Self {
        Self { steps: LONG * self.design.problem().horizon, ..self.clone() }
    }

    fn is_long(&self) -> bool {
        self.steps > HORIZONS * self.design.problem().horizon
    }

    /// Whether anything in its runs is drawn at random.
    pub fn is_noisy(&self) -> bool {
        self.conditions.noise != Noise::Off && self.system.is_noisy()
    }

    /// The outcome of each case. `batch` tells their noise from that of other calls.
    pub fn run(&self, cases: &[Case], batch: u64) -> Vec<Outcome> {
        let run = |(index, cases): (usize, &[Case])| self.run_block(cases, batch << 20 | index as u64, &mut |_| {});
        cases.par_chunks(LANES).enumerate().flat_map_iter(run).collect()
    }

    /// Up to sixteen cases, with every step of each. One that fails is followed as long as any.
    pub fn record(&self, cases: &[Case]) -> Vec<(Outcome, Trajectory)> {
        let mut runs = vec![Trajectory::default(); cases.len()];
        let outcomes = self.run_block(cases, 0, &mut |block| {
            runs.iter_mut().enumerate().for_each(|(lane, run)| run.push(block, lane))
        });
        outcomes.into_iter().zip(runs).collect()
    }

    /// What the controller is given in up to sixteen cases, at every so many steps. A run that is over repeats its last.
    pub fn seen(&self, cases: &[Case], every: usize) -> Vec<Vec<Lanes<f32>>> {
        let mut steps = Vec::new();
        let outcomes = self.run_block(cases, 0, &mut |block| steps.push(block.seen().to_vec()));
        let at = |step: usize, lane: usize| &steps[step.min(outcomes[lane.min(cases.len() - 1)].steps)];
        let pack = |step, input: usize| Lanes::from_fn(|lane| at(step, lane)[input].lane(lane));
        let kept = (0..steps.len()).filter(|step| step % every == 0 || step + 1 == steps.len());
        kept.map(|step| (0..steps[0].len()).map(|input| pack(step, input)).collect()).collect()
    }

    fn run_block(&self, cases: &[Case], stream: u64, watch: &mut dyn FnMut(&mut Block<'_>)) -> Vec<Outcome> {
        let (problem, task, mut gauges) = (self.design.problem(), self.design.task(), self.gauges.clone());
        let starts: Vec<_> = cases.iter().map(|case| case.start.clone()).collect();
        let paths: Vec<_> =
            cases.iter().map(|it| it.reference_paths(self.design, &self.changing, self.steps)).collect();
        let (mut block, mut ledgers) = (self.system.block(&starts, &self.conditions, stream), Vec::new());
        for step in 0..=self.steps {
            for (lane, (place, path)) in
                paths.iter().enumerate().flat_map(|(lane, it)| it.iter().map(move |it| (lane, it)))
            {
                let told = &mut block.reference[*place..=place + problem.references[*place].preview];
                told.iter_mut().zip(&path[step..]).for_each(|(told, &value)| told.set_lane(lane, value));
            }
            let (state, reference) = (std::mem::take(&mut block.state), std::mem::take(&mut block.reference));
            let gauged = gauges.run(&Signals { state: &state, reference: &reference, ..block.signals() }.groups());
            (block.state, block.reference) = (state, reference);
            if step == 0 {
                ledgers.extend((0..cases.len()).map(|lane| self.ledger(gauged, lane)));
            }
            for (lane, ledger) in ledgers.iter_mut().enumerate().filter(|(_, ledger)| ledger.going) {
                self.between_steps(ledger, &block, gauged, lane);
                if step == self.steps && !task.ends() {
                    self.conclude(ledger, &cases[lane], &block, lane);
                }
            }
            // After the last command, one more step shows whether `done` is set.
            if (step == self.steps && !task.ends()) || ledgers.iter().all(|ledger| !ledger.going) {
                break;
            }
            block.step();
            watch(&mut block);
            for (lane, ledger) in ledgers.iter_mut().enumerate().filter(|(_, ledger)| ledger.going) {
                self.after_step(ledger, &block, lane);
            }
        }
        ledgers.into_iter().map(|ledger| ledger.outcome).collect()
    }

    fn ledger(&self, gauged: &[Doubles], lane: usize) -> Ledger {
        let (problem, limited) = (self.design.problem(), &gauged[1 + self.design.task().bounds.len()..]);
        let first: Vec<_> =
            self.on_states.iter().zip(limited).map(|(known, it)| known.then_some(it.lane(lane))).collect();
        Ledger::new(&self.limits, &first, &self.design.commands_before(), [problem.states.len(), problem.domains.len()])
    }

    /// Settles the account if the task is done, or if its time is up.
    fn between_steps(&self, ledger: &mut Ledger, block: &Block<'_>, gauged: &[Doubles], lane: usize) {
        let (problem, task, step) = (self.design.problem(), self.design.task(), block.steps());
        let (bounded, rest) = gauged[1..].split_at(task.bounds.len());
        let (limited, arguments) = rest.split_at(self.limits.len());
        for (range, value) in ledger.outcome.arguments.iter_mut().zip(arguments) {
            widen(range, value.lane(lane), value.lane(lane));
        }
        let outside = task.bounds.iter().zip(bounded).find(|(bound, value)| !bound.bounds.contains(value.lane(lane)));
        ledger.within = outside.is_none() && (task.ending == Ending::Goal || step == self.steps);
        if ledger.arrived || (step < self.steps && !ledger.within) {
            return;
        }
        for index in (0..self.limits.len()).filter(|&index| self.on_states[index] && step > 0) {
            ledger.watch_limit(index, (&self.limits[index], self.margins[index]), [limited[index].lane(lane); 2], true);
        }
        let outcome = &mut ledger.outcome;
        outcome.cost += gauged[0].lane(lane) * problem.discount.powi(step as i32);
        outcome.ends = bounded.iter().map(|value| value.lane(lane)).collect();
        let rooms = task.bounds.iter().zip(&outcome.ends).zip(&self.margins[self.limits.len()..]);
        outcome.slack = outcome.slack.min(match task.ending {
            Ending::Goal => self.time_to_spare(step),
            _ => rooms
                .map(|((it, value), margin)| (value - it.bounds.low).min(it.bounds.high - value) / margin)
                .fold(f64::INFINITY, f64::min),
        });
        match outside.map(|(bound, value)| (bound.name.clone(), value.lane(lane), bound.bounds)) {
            Some((name, value, bounds)) if task.ending == Ending::Goal => {
                ledger.fail(Miss::Late { name, value, bounds })
            }
            Some((name, value, bounds)) => ledger.fail(Miss::EndsOutside { name, value, bounds }),
            None if !outcome.cost.is_finite() => ledger.fail(Fault::NotANumber),
            None if task.ends() => (ledger.arrived, ledger.going) = (true, ledger.going && self.done.is_some()),
            None => {}
        }
    }

    /// In quarters of the horizon.
    fn time_to_spare(&self, step: usize) -> f64 {
        4.0 * (1.0 - step as f64 / self.steps as f64)
    }

    fn after_step(&self, ledger: &mut Ledger, block: &Block<'_>, lane: usize) {
        let (problem, step) = (self.design.problem(), block.steps() - 1);
        if self.done.is_some_and(|cell| block.memory[cell].lane(lane) > 0.5) {
            if !ledger.within {
                ledger.fail(Miss::DoneEarly { time: step as f64 * problem.dt });
            } else if self.design.task().ending == Ending::Goal {
                ledger.outcome.slack = ledger.outcome.slack.min(self.time_to_spare(step));
            }
            ledger.going = false;
            return;
        } else if step == self.steps {
            return ledger.fail(Miss::NeverDone);
        } else if !(block.cost().lane(lane) + block.state.iter().map(|state| state.lane(lane)).sum::<f64>()).is_finite()
        {
            return ledger.fail(Fault::NotANumber);
        }
        for (index, (control, command)) in problem.controls.iter().zip(block.command()).enumerate() {
            ledger.watch_command(index, control, command.lane(lane), (step, problem.dt));
        }
        for (index, ends) in block.limited().iter().enumerate() {
            ledger.watch_limit(index, (&self.limits[index], self.margins[index]), ends.map(|it| it.lane(lane)), false);
        }
        if ledger.arrived {
            return;
        }
        let outcome = &mut ledger.outcome;
        (outcome.steps, outcome.novelty) = (step + 1, outcome.novelty.max(block.novelty().lane(lane)));
        if self.is_long() && outcome.steps.is_multiple_of(problem.horizon) {
            outcome.milestones.push(unpacked(&block.state, lane));
        }
        if step < problem.horizon {
            outcome.cost = block.total_cost().lane(lane);
        } else if let Some(late) = (4 * step / self.steps).checked_sub(2) {
            ledger.late_costs[late] += block.cost().lane(lane);
            let states = ledger.late_states[late].iter_mut().zip(&block.state);
            states.for_each(|(range, state)| widen(range, state.lane(lane), state.lane(lane)));
        }
    }

    /// Judges a run that never ends by its last two quarters.
    fn conclude(&self, ledger: &mut Ledger, case: &Case, block: &Block<'_>, lane: usize) {
        let (design, problem) = (self.design, self.design.problem());
        if self.steps < HORIZONS * problem.horizon {
            return;
        }
        let quarter = self.steps as f64 / 4.0;
        ledger.outcome.lasting_cost = ledger.late_costs[1] / quarter;
        for (index, state) in problem.states.iter().enumerate().filter(|(_, state)| !state.free && !state.angle) {
            ledger.watch_drift(index, design.ranges()[index]);
            // A short run may be on its way to where it will stay.
            if self.is_long() && case.paths.is_none() {
                ledger.watch_growth(index, &state.name, design.ranges()[index]);
            }
        }
        if let Some(regulator) = design.regulator() {
            let reference: Vec<f64> =
                design.present_references().iter().map(|&it| block.reference[it].lane(lane)).collect();
            let nominal = case.start.parameter == problem.parameter_values(0.0, &[]) && self.conditions.gain == 1.0;
            ledger.watch_rest(regulator, &reference, [nominal && !self.is_noisy(), !self.is_noisy()]);
        } else if case.paths.is_none() && !self.is_noisy() {
            ledger.watch_cost(design.cost_scale() * quarter);
        }
    }
}
