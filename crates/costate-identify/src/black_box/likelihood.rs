//! The search for the likeliest model, with its disturbances, dead times and backlash.

use std::ops::Range;

use costate_autodiff::random;
use costate_plants::learned::Scaling;
use rayon::prelude::*;

use super::candidate::Candidate;
use super::filters::Filters;
use super::guesses::first_order;
use super::modes;
use super::options::FitOptions;
use super::regression::Scaled;
use super::retiming::{Free, Timed};
use super::search::MOST_WEIGHTS;
use super::structure::MOST_HIDDEN;
use crate::actuator::Actuator;
use crate::data::Data;
use crate::{Observer, Progress};

/// The most rounds of fitting the weights and then the disturbances, and the steps of each.
const ROUNDS: usize = 5;
const STEPS: usize = 8;
/// A round that gains less log-likelihood than this is the last.
const SETTLED: f64 = 2.0;
/// Beside its parameters' price, a larger model must lower the errors by this share; a network, or backlash, by more.
const WORTH_A_STATE: f64 = 0.003;
const WORTH_A_CURVE: f64 = 0.03;
/// A model that is more often a quirk of the log than the truth, as an unstable one without feedback is, must lower
/// them by this share.
const WORTH_SUSPICION: f64 = 0.25;
/// On fewer readings than this, the test for curvature is too weak to rule it out.
const FEW_READINGS: f64 = 2_000.0;
/// The share of itself that a mode may lose in a pace of the log, to be tried as an integral, and to be favoured as one.
const MOST_LEAK: f64 = 0.7;
const SLIGHT_LEAK: f64 = 0.15;
/// The units of the network that tests for curvature.
const UNITS: usize = 4;

/// A model, with the negative log-likelihood of the log under it.
#[derive(Clone)]
pub(super) struct Hypothesis {
    pub timed: Timed,
    pub cost: f64,
}

/// What the search found.
pub(super) struct Likeliest {
    pub linear: Timed,
    /// The same, unless a network is clearly likelier.
    pub best: Timed,
    /// Whether there are signs that the plant is not linear.
    pub curved: bool,
    /// Whether there are such signs, or too few readings to show them.
    pub may_be_curved: bool,
}

pub(super) struct Likelihood<'a> {
    /// The rows to fit, with the inputs as logged.
    pub data: Data<'a>,
    pub scaling: &'a Scaling,
    pub options: &'a FitOptions,
    /// Whether the log has transients enough to show more than a linear model.
    pub rich: bool,
    /// Whether it was taken under feedback.
    pub feedback: bool,
    pub observe: Observer<'a>,
}

impl Likelihood<'_> {
    pub fn run(&self, actuators: &[Actuator]) -> Option<Likeliest> {
        let mut linear = self.linear(actuators)?;
        let may_curve = self.rich && !self.options.linear;
        if may_curve && linear.timed.candidate.is_wanting() {
            let loose = self.judged(linear.timed.retimed(self.data, Free { delays: false, backlash: true }), false);
            if loose.timed.has_backlash() && linear.cost - loose.cost > self.price(actuators.len(), WORTH_A_CURVE) {
                linear = self.linear(&loose.timed.actuators).unwrap_or(loose);
            }
        }
        let linear = self.with_integrators(linear);
        let (mut best, mut curved) = (linear.timed.clone(), may_curve && linear.timed.candidate.is_wanting());
        let network = linear.timed.candidate.with_units(UNITS, &mut random::stream(2, 0));
        let weights = network.estimate.parameters.len();
        if curved && weights <= MOST_WEIGHTS.min(self.readings() as usize / 4) {
            let added = weights - linear.timed.candidate.estimate.parameters.len();
            let network = self.improved(&linear.timed.with(network), 2 * STEPS, false);
            curved = linear.cost - network.cost > self.price(added, 0.0) / 3.0;
            if linear.cost - network.cost > self.price(added, WORTH_A_CURVE) {
                best = self.improved(&network.timed, 2 * STEPS, false).timed;
            }
        }
        Some(Likeliest { linear: linear.timed, best, curved, may_be_curved: curved || self.readings() < FEW_READINGS })
    }

    fn readings(&self) -> f64 {
        let rows = self.data.spans.iter().cloned().flatten();
        rows.flat_map(|row| self.data.record.outputs.row(row)).filter(|value| !value.is_nan()).count() as f64
    }

    /// The log-likelihood that more parameters must gain: Schwarz's price, and a share by which the errors must fall.
    fn price(&self, parameters: usize, share: f64) -> f64 {
        let readings = self.readings();
        parameters as f64 * readings.ln() / 2.0 + share * readings
    }

    /// Whether one model is clearly likelier than another; or if it is `suspect`, far likelier.
    pub fn is_likelier(&self, one: &Timed, other: &Timed, suspect: bool) -> bool {
        let [one, other] = [one, other].map(|timed| self.judged(timed.clone(), true).cost);
        other - one > self.price(0, if suspect { WORTH_SUSPICION } else { WORTH_A_CURVE })
    }

    /// With the disturbances that suit it.
    fn judged(&self, mut timed: Timed, wide: bool) -> Hypothesis {
        let start = timed.candidate.form.disturbance.unwrap_or_default();
        let (disturbance, cost) = timed.on(self.data, |data| Filters::new(&timed.candidate, data).tuned(start, wide));
        timed.candidate.form.disturbance = Some(disturbance);
        Hypothesis { timed, cost }
    }

    /// One round.
    fn improved(&self, timed: &Timed, steps: usize, wide: bool) -> Hypothesis {
        (self.observe)(Progress::Trying(timed.candidate.structure()));
        let refined = timed.on(self.data, |data| timed.candidate.refined(data, data.summary.horizon(), steps));
        self.judged(timed.with(refined), wide)
    }

    /// Rounds, with the dead times free, until they gain no more.
    fn converged(&self, mut best: Hypothesis) -> Hypothesis {
        let free = Free { delays: self.options.delays.is_none(), backlash: best.timed.has_backlash() };
        for round in 0..ROUNDS {
            let next = self.improved(&best.timed.retimed(self.data, free), STEPS, round == 0);
            let gain = best.cost - next.cost;
            if gain > 0.0 {
                best = next;
            }
            if gain.is_nan() || gain < SETTLED.max(self.price(0, WORTH_A_STATE / 2.0)) {
                break;
            }
        }
        best
    }

    /// Linear models of rising order, until two more states have not helped.
    fn linear(&self, actuators: &[Actuator]) -> Option<Hypothesis> {
        let Data { summary, spans, .. } = self.data;
        let (outputs, rows) = (summary.spreads.len(), spans.iter().map(Range::len).sum::<usize>());
        let plain = Timed { candidate: first_order(self.scaling, summary), actuators: actuators.to_vec() };
        let most = self.options.order.map_or(MOST_HIDDEN.min(rows / 20), |order| order - outputs);
        let guesses =
            plain.on(self.data, |data| Scaled::new(data.record, spans, self.scaling).subspace(outputs + most, summary));
        let (mut chosen, mut last): (Option<Hypothesis>, Option<Timed>) = (None, None);
        for hidden in 0..=most {
            let guess = guesses.get(hidden).map(|plant| plain.with(Candidate::new(plant.clone(), summary)));
            let mut starts: Vec<Timed> = guess.into_iter().collect();
            match &last {
                Some(last) => starts.extend(last.candidate.grown(summary).into_iter().take(1).map(|it| last.with(it))),
                None if starts.is_empty() => starts.push(plain.clone()),
                None => {}
            }
            let begun = starts.into_par_iter().map(|start| match start.candidate.form.disturbance {
                Some(_) => self.improved(&start, 2 * STEPS, false),
                None => self.improved(&self.judged(start, true).timed, STEPS, false),
            });
            let is_sound = |it: &Hypothesis| !it.timed.on(self.data, |data| it.timed.candidate.replays_drift(data));
            let begun = begun.collect::<Vec<_>>().into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))?;
            let found = self.converged(begun);
            last = Some(found.timed.clone());
            let (states, before) =
                (outputs + hidden, chosen.as_ref().map_or(0, |it| it.timed.candidate.plant.states()));
            let longest = spans.iter().map(Range::len).max().unwrap_or(0) as f64;
            let suspect = !self.feedback && found.timed.candidate.growth() * longest > 0.5;
            let creeping = |it: &Hypothesis| it.timed.candidate.creeping_modes(summary, 1.0);
            let vies_with_loads =
                chosen.as_ref().is_some_and(|it| it.timed.candidate.has_loads() && creeping(&found) > creeping(it));
            let share = match (suspect, vies_with_loads) {
                (true, _) => WORTH_SUSPICION,
                (false, true) => WORTH_A_CURVE,
                (false, false) => WORTH_A_STATE,
            };
            let price = self.price((states - before) * (outputs + actuators.len() + 1), share);
            let better = chosen.as_ref().is_none_or(|chosen| chosen.cost - found.cost > price && is_sound(&found));
            if (better || self.options.order.is_some()) && found.cost.is_finite() {
                chosen = Some(found);
            } else if states >= before + 2 || chosen.as_ref().is_some_and(|it| !it.timed.candidate.is_wanting()) {
                break;
            }
        }
        chosen
    }

    /// With each output made a pure integral, if the log cannot tell it from one.
    fn with_integrators(&self, mut best: Hypothesis) -> Hypothesis {
        let Data { record, summary, .. } = self.data;
        for output in 0..summary.spreads.len() {
            let Timed { candidate, .. } = &best.timed;
            let mut leaks: Vec<f64> =
                modes::poles(&candidate.linearised().0).iter().map(|pole| (pole - 1.0).norm_sqr().sqrt()).collect();
            leaks.sort_by(f64::total_cmp);
            let leak =
                leaks.get(candidate.form.integrating.len()).map_or(f64::INFINITY, |it| it * summary.pace[1] as f64);
            if leak < MOST_LEAK {
                let other = self.improved(&best.timed.with(candidate.integrating(&[output])), 2 * STEPS, false);
                // A slight leak takes up any error that goes with the output, as friction's does along a ramp.
                let share = match candidate.is_disturbed() {
                    true if leak < SLIGHT_LEAK || record.turns[output].is_some() => WORTH_A_CURVE,
                    true => WORTH_A_STATE,
                    false => 0.0,
                };
                best = if other.cost - best.cost < self.price(2, share) { other } else { best };
            }
        }
        best
    }
}
