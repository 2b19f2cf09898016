//! A task with its sizes and its estimator.

use costate_autodiff::Tape;
use costate_plants::{Ending, Interval, Limit, Problem, Sampled, Task};

use super::estimator::Estimator;
use super::refusal::TaskRefusal;
use super::scales::{self, AIM, Scales};
use crate::closed_loop::Trajectory;
use crate::design::Design;

/// The most operations in a run of one horizon, all of which training keeps in memory.
const MOST_OPERATIONS: usize = 10_000_000;
const LONGEST_HORIZON: usize = 20_000;
/// The most operations that a controller spends on predicting its way through a dead time.
const MOST_PREDICTING: usize = 4_000;

/// A task made ready for training.
#[derive(Clone, Debug)]
pub struct TaskDesign {
    pub(super) problem: Problem,
    pub(super) task: Task,
    pub(super) sampled: Sampled,
    pub(super) cost: Tape,
    pub(super) limits: Vec<Limit>,
    pub(super) scales: Scales,
    pub(super) estimator: Option<Estimator>,
    /// The steps of dead time that a controller predicts its way through.
    pub(super) lead: usize,
    pub(super) in_integers: bool,
    regulator: Option<Design>,
}

impl TaskDesign {
    /// Surveys a task, or refuses it.
    pub fn new(problem: &Problem) -> Result<Self, TaskRefusal> {
        problem.validate()?;
        let rests = problem.task.as_ref().is_some_and(|task| task.ending == Ending::AtRest);
        let regulator = rests.then(|| {
            let mut plain = Problem { task: None, ..problem.clone() };
            plain.references.iter_mut().for_each(|reference| reference.preview = 0);
            Design::new(&plain)
        });
        let regulator = regulator.transpose()?;
        let problem = problem.with_previews_spelt_out();
        let (task, sampled) = (problem.task.clone().ok_or(TaskRefusal::NoTask)?, Sampled::new(&problem)?);
        let (limits, operations) = (problem.all_limits(), sampled.step.nodes().len());
        let apart = |bound: &&Limit| {
            let mut own = limits.iter().filter(|limit| limit.name == bound.name);
            own.any(|limit| limit.bounds.high < bound.bounds.low || bound.bounds.high < limit.bounds.low)
        };
        if let Some(bound) = task.bounds.iter().find(apart) {
            return Err(TaskRefusal::BeyondLimits(bound.name.clone()));
        }
        let longest = (MOST_OPERATIONS / sampled.path_operations()).min(LONGEST_HORIZON);
        if problem.horizon > longest {
            return Err(TaskRefusal::TooLong(longest));
        }
        let scales = Scales::survey(&problem, &task, &sampled);
        let estimator = (!problem.measurements.is_empty()).then(|| Estimator::new(&problem, &sampled, &scales));
        let shared = problem.controls.iter().map(|control| control.delay).min().unwrap_or(0);
        let lead = shared.min(MOST_PREDICTING / operations);
        Ok(Self {
            cost: problem.cost(),
            estimator: estimator.transpose()?,
            problem,
            task,
            sampled,
            limits,
            scales,
            lead,
            in_integers: false,
            regulator,
        })
    }

    /// The same task, sized for what these runs of a first controller do, and for the states that it reaches much
    /// `later`. They are a better guide than random commands.
    pub fn resized(&self, runs: &[Trajectory], later: &[Vec<f64>]) -> Self {
        Self { scales: self.scales.refined(&self.problem, runs, later), ..self.clone() }
    }

    /// Of those later states, the ones that lie far beyond what a horizon covers.
    pub fn drifted(&self) -> &[Vec<f64>] {
        &self.scales.drifted
    }

    /// The same task, for controllers that will compute in integers.
    pub fn in_integers(self) -> Self {
        Self { in_integers: true, ..self }
    }

    /// How many times a typical step costs what the cheapest does, for a policy that chooses its way to a goal.
    pub fn cost_spread(&self) -> f64 {
        self.scales.spread
    }

    /// The problem, [with its previews spelt out](Problem::with_previews_spelt_out).
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// Its task.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// If the plant must come to rest: the design for the same problem without its previews, which knows where.
    pub fn regulator(&self) -> Option<&Design> {
        self.regulator.as_ref()
    }

    /// Its step.
    pub fn sampled(&self) -> &Sampled {
        &self.sampled
    }

    /// Per state and then per reference, what it may be expected to range over.
    pub fn ranges(&self) -> &[Interval] {
        &self.scales.ranges
    }

    /// The typical size of a step's cost, with a share of the final cost.
    pub fn cost_scale(&self) -> f64 {
        self.scales.cost
    }

    /// For each of [`Problem::all_limits`], and then for each of the task's bounds: the room that training leaves.
    pub fn margins(&self) -> Vec<f64> {
        let bounds = self.scales.bounds.iter().map(|bound| bound.unit * AIM);
        self.scales.margins.iter().copied().chain(bounds).collect()
    }

    /// The references that their caller may change during a run, each by the place of its present value.
    ///
    /// One that says where a task is to end is held for the run, unless it has a `rate` or a `preview`.
    pub fn changing_references(&self) -> Vec<usize> {
        let (shape, ends) = (self.problem.shape(), self.task.bounds.iter().map(|bound| &bound.value));
        let ends = ends.chain(&self.task.final_cost);
        let changes = |&place: &usize| {
            let (reference, input) = (&self.problem.references[place], shape.states + shape.controls + place);
            let is_order = ends.clone().any(|tape| tape.depends_on([0], input));
            reference.may_change() && (reference.rate.is_some() || reference.preview > 0 || !is_order)
        };
        self.present_references().into_iter().filter(changes).collect()
    }

    /// The places of the references that are no previews.
    pub fn present_references(&self) -> Vec<usize> {
        scales::present_references(&self.problem)
    }

    /// The commands before a run.
    pub fn commands_before(&self) -> Vec<f64> {
        self.problem.controls.iter().map(|control| control.before_task()).collect()
    }

    /// Whether any control takes only a few values.
    pub fn has_switches(&self) -> bool {
        self.problem.controls.iter().any(|control| control.is_switched())
    }

    /// Whether the best command depends on the steps that are left. On the way to a goal it does if waiting is cheap.
    pub(super) fn is_timed(&self) -> bool {
        self.task.ending == Ending::Horizon || (self.task.ending == Ending::Goal && self.scales.time_price > 0.0)
    }
}
