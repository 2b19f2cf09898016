//! The account of one run, step by step.

use costate_controllers::design::Design;
use costate_plants::{Control, Interval, Limit};

use super::Miss;
use crate::{Fault, SETTLED};

/// What the rounding of single precision may add to a value, relatively.
const ROUNDING: f64 = 1e-6;
/// A state runs away if it lies so many scales from its usual range's middle, and so much farther in each quarter.
const FAR: f64 = 2.0;
const GROWTH: f64 = 1.2;
/// So does one that moves on at a steady pace: in each quarter by this share of what it spans, and this of its scale.
const STEADY: f64 = 0.8;
const NOTICEABLE: f64 = 0.01;
/// In spans: how far from rest a plant may end that has noise, or is not the nominal one.
const LEEWAY: f64 = 0.5;

const NOTHING: Interval = Interval::new(f64::INFINITY, f64::NEG_INFINITY);

/// How a run fared.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// What went wrong, if anything did.
    pub miss: Option<Miss>,
    /// Its whole cost; for a task that never ends, that of the first horizon.
    pub cost: f64,
    /// For such a task, the mean cost of a step in its last quarter.
    pub lasting_cost: f64,
    /// The most that a state then went beyond where it had been in the quarter before, in scales.
    pub drift: f64,
    /// If it is [a long run](super::Trial::lengthened), its states after each horizon.
    pub milestones: Vec<Vec<f64>>,
    /// How long it took.
    pub steps: usize,
    /// The least room that it left to a limit, a bound or the deadline, as a share of what training aims for.
    pub slack: f64,
    /// What it ranged over: each of [`Problem::all_limits`](costate_plants::Problem::all_limits) while that bound it,
    /// and each table's argument.
    pub limited: Vec<Interval>,
    /// See [`Outcome::limited`].
    pub arguments: Vec<Interval>,
    /// The values of the task's bounds at its end.
    pub ends: Vec<f64>,
    /// How far it went outside a fitted model's data.
    pub novelty: f64,
}

pub(super) struct Ledger {
    pub outcome: Outcome,
    pub going: bool,
    /// Whether the task has been done, and whether the controller may say so now. A run goes on until it does.
    pub arrived: bool,
    pub within: bool,
    /// Per limit and end, whether it binds. One that a run starts beyond does so from the first sample within it.
    binds: Vec<[bool; 2]>,
    /// Per control, its last command and the step of its last change.
    last: Vec<(f64, Option<usize>)>,
    /// Over the last quarter but one, and the last: the range of each state, and the sum of the cost.
    pub late_states: [Vec<Interval>; 2],
    pub late_costs: [f64; 2],
}

pub(super) fn widen(range: &mut Interval, low: f64, high: f64) {
    *range = Interval::new(range.low.min(low), range.high.max(high));
}

impl Ledger {
    /// `first` are the limited values at the start, where those do not depend on the commands.
    pub fn new(limits: &[Limit], first: &[Option<f64>], before: &[f64], [states, tables]: [usize; 2]) -> Self {
        let binds = |(limit, value): (&Limit, &Option<f64>)| {
            value.map_or([true; 2], |it| [it >= limit.bounds.low, it <= limit.bounds.high])
        };
        let (limited, arguments) = (vec![NOTHING; limits.len()], vec![NOTHING; tables]);
        Self {
            outcome: Outcome {
                miss: None,
                cost: 0.0,
                lasting_cost: 0.0,
                drift: 0.0,
                milestones: Vec::new(),
                steps: 0,
                slack: f64::INFINITY,
                limited,
                arguments,
                ends: Vec::new(),
                novelty: 0.0,
            },
            going: true,
            arrived: false,
            within: false,
            binds: limits.iter().zip(first).map(binds).collect(),
            last: before.iter().map(|&command| (command, None)).collect(),
            late_states: [(); 2].map(|()| vec![NOTHING; states]),
            late_costs: [0.0; 2],
        }
    }

    pub fn fail(&mut self, miss: impl Into<Miss>) {
        if self.going {
            let miss = if self.arrived { Miss::Unsure { then: Box::new(miss.into()) } } else { miss.into() };
            (self.outcome.miss, self.going) = (Some(miss), false);
        }
    }

    /// Takes in the least and the greatest value of a limit in a step. After the `last`, every limit binds.
    pub fn watch_limit(&mut self, index: usize, (limit, margin): (&Limit, f64), values: [f64; 2], last: bool) {
        let (Interval { low, high }, give) =
            (limit.bounds, ROUNDING * margin.max(values[0].abs()).max(values[1].abs()));
        for (end, room) in [values[0] - low, high - values[1]].into_iter().enumerate() {
            self.binds[index][end] |= last || room >= 0.0;
            if self.binds[index][end] {
                widen(&mut self.outcome.limited[index], values[end], values[end]);
                self.outcome.slack = self.outcome.slack.min(room / margin);
                if room < -give {
                    self.fail(Fault::Limit {
                        name: format!("`{}`", limit.name),
                        value: values[end],
                        limits: limit.bounds,
                    });
                }
            }
        }
    }

    /// Takes in a command, which must be one that its actuator can give.
    pub fn watch_command(&mut self, index: usize, control: &Control, value: f64, (step, dt): (usize, f64)) {
        let ((last, changed), give) = (self.last[index], ROUNDING * control.limits.scale().max(value.abs()));
        let changes = (value - last).abs() > give;
        // A command that counts as zero before the run must first come within its limits.
        let too_fast =
            |rate: f64| (value - last).abs() > rate * dt + give && (value - control.limits.nearest(last)).abs() > give;
        let broken = [
            (value.is_nan() || control.limits.excess(value).abs() > give, "`limits`"),
            (control.is_switched() && control.values.iter().all(|it| (it - value).abs() > give), "`values`"),
            (control.rate.is_some_and(too_fast), "`rate`"),
            (changes && changed.is_some_and(|changed| step - changed < control.dwell), "`dwell`"),
        ];
        if let Some(&(_, rule)) = broken.iter().find(|(broken, _)| *broken) {
            self.fail(Miss::Command { control: control.name.clone(), value, time: step as f64 * dt, rule });
        }
        self.last[index] = (value, if changes { Some(step) } else { changed });
    }

    /// Takes in how far a state has drifted. `usual` is its range.
    pub fn watch_drift(&mut self, index: usize, usual: Interval) {
        let [earlier, later] = self.late_states.each_ref().map(|states| states[index]);
        let beyond = (later.high - earlier.high).max(earlier.low - later.low);
        self.outcome.drift = self.outcome.drift.max(beyond / usual.scale());
    }

    /// Fails a run that never ends if a state keeps growing, or keeps moving one way.
    pub fn watch_growth(&mut self, index: usize, name: &str, usual: Interval) {
        let [earlier, later] = self.late_states.each_ref().map(|states| states[index]);
        let farthest = |range: Interval| usual.scaled(range.high).max(-usual.scaled(range.low));
        let (shift, widest) = ((later.middle() - earlier.middle()).abs(), earlier.radius().max(later.radius()));
        if farthest(later) > FAR.max(GROWTH * farthest(earlier))
            || shift > (STEADY * 2.0 * widest).max(NOTICEABLE * usual.scale())
        {
            self.fail(Fault::RunsAway { state: name.to_owned() });
        }
    }

    /// Fails it if its cost keeps growing, beyond that of a `typical` quarter.
    pub fn watch_cost(&mut self, typical: f64) {
        if self.late_costs[1] > typical.max(GROWTH * self.late_costs[0]) {
            self.fail(Fault::CostGrows);
        }
    }

    /// Fails it unless it has stayed at rest in the last horizon. Only if `exact` must that be the rest point itself.
    pub fn watch_rest(&mut self, regulator: &Design, reference: &[f64], [exact, quiet]: [bool; 2]) {
        let (rest, cost) = (regulator.rest(reference).state, regulator.problem().cost());
        for (index, state) in regulator.problem().states.iter().enumerate().filter(|(_, state)| !state.free) {
            let (late, span) = (self.late_states[1][index], regulator.spans()[index]);
            let (distance, near) =
                (state.wrapped(late.middle() - rest[index]).abs(), state.tolerance.unwrap_or(SETTLED * span));
            let allowed = if exact { near } else { state.tolerance.unwrap_or(LEEWAY * span) };
            if late.radius() > if quiet { near } else { span } {
                self.fail(Fault::KeepsMoving { state: state.name.clone(), swing: 2.0 * late.radius() });
            } else if distance > allowed && (cost.depends_on([0], index) || state.tolerance.is_some()) {
                self.fail(Fault::Stuck { state: state.name.clone(), distance });
            }
        }
    }
}
