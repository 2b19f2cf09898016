//! A model as a control problem. Its cost is the reward's opposite, with prices on failing and on leaving the data.

use std::f64::consts::PI;

use costate_autodiff::Number;
use costate_plants::{Control, Interval, Margins, Plant, Problem, ProblemError, Reference, Signals, State, Time};

use super::{Ending, Model};
use crate::statistics::around;

/// The model is trusted this many times as far out as its data reach, so each round can go that much further; and
/// further still if it fits closely.
const TRUSTED: f64 = 1.5;
const TRUSTED_IF_CLOSE: f64 = 4.0;
/// A controller keeps within this share of the way to a failure.
const SAFE: f64 = 0.8;
/// In units of the reward's spread: the price of one radius beyond either, and that of one radius from the starts,
/// for what the reward ignores in an environment that can fail.
const TRESPASS: f64 = 10.0;
const STRAYING: f64 = 0.03;
/// The most failures that each add to the price of coming near one.
const DEAREST: usize = 30;
/// For the errors of a fitted model.
const MARGINS: Margins = Margins { gain: Interval::new(0.9, 1.1), delay: 0.0 };

/// A price on the square of how far an argument lies outside a range.
#[derive(Clone, Copy, Debug)]
struct Penalty {
    argument: usize,
    centre: f64,
    /// As offsets from the centre.
    free: Interval,
    weight: f64,
}

#[derive(Clone, Debug)]
pub struct Objective {
    pub model: Model,
    penalties: Vec<Penalty>,
    /// The places among them of those that keep the state where the model is trusted.
    edges: Vec<usize>,
    /// Per state, whether anything that counts depends on it.
    matters: Vec<bool>,
}

impl Objective {
    /// Nothing, if neither the reward nor an ending says where the state should be. `pull` prices the distance from
    /// the best step seen, for a reward whose formula has no maximum of its own.
    pub fn new(model: &Model, pull: f64) -> Option<Self> {
        let Model { axes, reward, ending, starts, motion, .. } = model;
        let (states, actions) = (starts.len(), axes.len() - model.layout.goals.len());
        let informs = (0..states).any(|state| reward.reads(state));
        let unit = match ending {
            Ending::Goal { .. } if !informs => 1.0_f64.max(model.reward_spread),
            _ if reward.terms.len() > 1 => model.reward_spread,
            _ => 1.0,
        };
        let mut matters: Vec<bool> =
            (0..states).map(|it| reward.reads(it) || !matches!(ending, Ending::Never)).collect();
        while let Some(cause) =
            (0..states).find(|&it| !matters[it] && (0..states).any(|of| matters[of] && motion[of].reads(it)))
        {
            matters[cause] = true;
        }
        if !matters.contains(&true) {
            return None;
        }

        let trusted = if model.is_close() { TRUSTED_IF_CLOSE } else { TRUSTED };
        // Failures that cannot be blamed on the model show that failing was too cheap.
        let failing = TRESPASS * if model.is_close() { 1 + model.endings.min(DEAREST) } else { 1 } as f64;
        let (mut penalties, mut edges) = (Vec::new(), Vec::new());
        for argument in (0..actions).filter(|&it| it >= states || matters[it]) {
            let (range, is_state) = (axes[argument].range, argument < states);
            let first = penalties.len();
            let mut charge = |centre: f64, free: Interval, price: f64| {
                penalties.push(Penalty { argument, centre, free, weight: price * unit / range.scale().powi(2) });
            };
            let (point, home) = (around(0.0, 0.0), starts.get(argument).unwrap_or(&range).middle());
            // An exact reward may be trusted to tell of angles that have not been seen, such as upright.
            let is_known = axes[argument].angle && (model.knows_reward() && informs || trusted * range.radius() > PI);
            if is_state && !is_known {
                charge(range.middle(), around(0.0, trusted * range.radius()), TRESPASS);
                edges.push(first);
            }
            if pull > 0.0 {
                charge(model.best[argument], point, if is_state { pull } else { STRAYING * pull });
            }
            match ending {
                Ending::Never => {}
                Ending::Failure(bounds) => {
                    let bounds = bounds.get(argument).filter(|&&it| it != Interval::ALL);
                    if let Some(bounds) = bounds {
                        charge(home, Interval::new(SAFE * bounds.low, SAFE * bounds.high), failing);
                    }
                    if !reward.reads(argument) {
                        charge(home, point, if bounds.is_some() && !informs { 1.0 } else { STRAYING });
                    }
                }
                Ending::Goal { state, .. } if is_state && !informs => charge(state[argument], point, 1.0),
                Ending::Goal { .. } if !reward.reads(argument) && !is_state => charge(home, point, STRAYING),
                Ending::Goal { .. } => {}
            }
        }
        Some(Self { model: model.clone(), penalties, edges, matters })
    }

    /// The reward of a step, from the state, the action and the goal.
    pub fn reward<N: Number>(&self, arguments: &[N]) -> N {
        if !self.model.pays_after {
            return self.model.reward.at(arguments);
        }
        let next = self.model.next(arguments);
        self.model.reward.at(&[&next, &arguments[next.len()..]].concat())
    }

    /// What is added to the reward's opposite.
    pub fn penalty<N: Number>(&self, arguments: &[N]) -> N {
        self.penalties.iter().fold(arguments[0].constant(0.0), |sum, penalty| sum + self.price(penalty, arguments))
    }

    fn price<N: Number>(&self, &Penalty { argument, centre, free, weight }: &Penalty, arguments: &[N]) -> N {
        let offset = arguments[argument] - centre;
        free.excess(if self.model.axes[argument].angle { offset.wrap() } else { offset }).square() * weight
    }

    /// Whether a state lies beyond where the model is trusted.
    pub fn is_beyond_trust(&self, arguments: &[f64]) -> bool {
        self.edges.iter().any(|&edge| self.price(&self.penalties[edge], arguments) > 0.0)
    }

    /// What is minimised.
    pub fn cost_of<N: Number>(&self, arguments: &[N]) -> N {
        self.penalty(arguments) - self.reward(arguments)
    }

    pub fn problem(&self) -> Result<Problem, ProblemError> {
        let Model { layout, axes, training_starts: starts, horizon, .. } = &self.model;
        let mut builder = Problem::builder(1.0, *horizon);
        for ((reading, start), &matters) in layout.states.iter().zip(starts).zip(&self.matters) {
            let state = State::new(reading.name(), start.low, start.high);
            builder = builder.state(State { angle: reading.is_angle(), free: !matters, ..state });
        }
        let (actions, goals) = axes[starts.len()..].split_at(axes.len() - starts.len() - layout.goals.len());
        for (index, axis) in actions.iter().enumerate() {
            builder = builder.control(Control::new(format!("action[{index}]"), axis.range.low, axis.range.high));
        }
        for (reading, axis) in layout.goal_readings().iter().zip(goals) {
            builder = builder.reference(Reference::new(reading.name(), axis.range.low, axis.range.high));
        }
        Ok(Problem { margins: MARGINS, ..builder.build(self)? })
    }
}

impl Plant for Objective {
    const TIME: Time = Time::Discrete;

    fn dynamics<N: Number>(&self, at: Signals<'_, N>, result: &mut [N]) {
        result[..at.state.len()].copy_from_slice(&self.model.next(&[at.state, at.control, at.reference].concat()));
    }

    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
        self.cost_of(&[at.state, at.control, at.reference].concat())
    }
}
