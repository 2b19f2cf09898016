//! What ends an episode, and whether that is to be sought or shunned.

use costate_plants::Interval;

use crate::experience::{Experience, Transition};
use crate::layout::Layout;
use crate::statistics::{mean, median, span};

#[derive(Clone, Debug)]
pub enum Ending {
    /// None has been seen.
    Never,
    /// A failure. Per state, the offsets from the middle of the starts beyond which it explains one.
    Failure(Vec<Interval>),
    /// A goal: the mean state at which it was reached, and the least that it pays. An ending that pays less is a failure.
    /// `prize` is the most that it has paid, and `bounds` are those that it would have as a failure.
    Goal { state: Vec<f64>, pay: f64, prize: f64, bounds: Vec<Interval> },
}

impl Ending {
    /// Whether an episode that terminates with this reward has reached its goal.
    pub fn is_goal(&self, reward: f64) -> bool {
        matches!(self, Self::Goal { pay, .. } if reward >= *pay)
    }

    /// `centre` is the middle of the starts.
    pub fn find(experience: &Experience, layout: &Layout, centre: &[f64], horizon: usize) -> Self {
        let (mut last, live): (Vec<&Transition>, Vec<_>) = experience.transitions.iter().partition(|it| it.terminated);
        if last.is_empty() {
            return Self::Never;
        }
        let offset = |state: usize, it: &Transition| {
            let reading = layout.states[state];
            reading.difference(reading.of(&it.to), centre[state])
        };
        let states = 0..layout.states.len();
        // Where steps cost, a goal costs no more than usual. Where they pay, it must pay more than any, and more than
        // the half of an episode that it forfeits.
        let random = live.iter().filter(|it| it.random).map(|it| it.reward);
        let usual = median(random);
        let best = span(live.iter().map(|it| it.reward)).high;
        let pay = if usual < 0.0 { usual } else { best.next_up().max(0.5 * usual * horizon as f64) };
        let reached: Vec<&Transition> = last.iter().copied().filter(|it| it.reward >= pay).collect();
        // A failure may happen to pay as much as a usual step, but hardly more than any.
        let is_goal = 2 * reached.len() > last.len() || (!live.is_empty() && reached.iter().any(|it| it.reward > best));

        // The fewest states whose leaving the range of all living steps explains the endings, found greedily.
        let alive: Vec<_> =
            states.clone().map(|state| span(live.iter().map(|it| offset(state, it)).chain([0.0]))).collect();
        let mut bounds = vec![Interval::ALL; alive.len()];
        loop {
            let explained =
                |state: &usize| last.iter().filter(|it| !alive[*state].contains(offset(*state, it))).count();
            let Some(state) = states.clone().rev().max_by_key(explained).filter(|it| explained(it) > 0) else { break };
            let ended = span(last.iter().map(|it| offset(state, it)));
            let end = |beyond: bool, end: f64, none: f64| if beyond { end } else { none };
            bounds[state] = Interval::new(
                end(ended.low < alive[state].low, alive[state].low, f64::NEG_INFINITY),
                end(ended.high > alive[state].high, alive[state].high, f64::INFINITY),
            );
            last.retain(|it| alive[state].contains(offset(state, it)));
        }
        if !is_goal {
            return Self::Failure(bounds);
        }
        let state = states.map(|state| centre[state] + mean(reached.iter().map(|it| offset(state, it)))).collect();
        Self::Goal { state, pay, prize: span(reached.iter().map(|it| it.reward)).high, bounds }
    }
}
