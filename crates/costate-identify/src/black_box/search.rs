//! The search for a model's order and size, judged on rows held back.

use std::ops::Range;

use costate_autodiff::random;
use costate_plants::learned::Scaling;
use rayon::prelude::*;

use super::candidate::{Candidate, Data, system};
use super::regression::Scaled;
use super::{Structure, Trial};
use crate::Validation;
use crate::summary::split;

/// Hidden states that linear models may have, and those with a network.
const MOST_HIDDEN: usize = 6;
const MOST_HIDDEN_WITH_NETWORK: usize = 4;
/// The units of the first network, and the most weights that one may have.
const FIRST_UNITS: usize = 6;
const MOST_WEIGHTS: usize = 320;
/// A larger model must lower the held-back error to this share of a smaller one's; a network, that of a linear model.
const WORTH_A_STATE: f64 = 0.95;
const WORTH_A_NETWORK: f64 = 0.85;

/// A candidate with its errors on the held-back rows.
#[derive(Clone)]
pub(super) struct Scored {
    pub candidate: Candidate,
    pub trial: Trial,
    pub score: f64,
}

pub(super) struct Search<'a> {
    /// The rows to fit.
    pub data: Data<'a>,
    /// The rows held back, each following one of the spans to fit.
    pub held: &'a [Range<usize>],
    /// The rows in a free run over them.
    pub length: usize,
    /// Scales the outputs, followed by the inputs.
    pub scaling: &'a Scaling,
    pub trials: Vec<Trial>,
}

/// The first of the candidates that no later one beats by a clear margin.
fn simplest(scored: &[Scored]) -> Option<&Scored> {
    let best = scored.iter().map(|scored| scored.score).fold(f64::INFINITY, f64::min);
    scored.iter().find(|scored| scored.score.is_finite() && WORTH_A_STATE * scored.score <= best)
}

fn closest(candidates: impl IntoIterator<Item = Candidate>) -> Option<Candidate> {
    candidates.into_iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit))
}

impl Search<'_> {
    fn outputs(&self) -> usize {
        self.data.summary.spreads.len()
    }

    /// The held-back rows, cut into free runs.
    pub fn windows(&self) -> Vec<Range<usize>> {
        split(self.held, self.length)
    }

    pub fn free_run(&self, candidate: &Candidate) -> Vec<f64> {
        let system = system(&candidate.plant, self.outputs());
        candidate.estimate.free_run(&system, self.data.record, &self.windows(), self.data.summary.memory())
    }

    fn score(&mut self, candidate: Candidate, lags: Option<[usize; 2]>) -> Scored {
        let errors = Validation::new(self.data.record, &self.windows(), self.free_run(&candidate), &[]).model.errors;
        let structure = Structure { states: candidate.plant.states(), units: candidate.units(), lags };
        let (score, trial) = (self.data.summary.misfit(&errors), Trial { structure, errors });
        self.trials.push(trial.clone());
        Scored { candidate, trial, score }
    }

    /// The best linear model, and the state-space models of each order.
    pub fn best_linear(&mut self) -> Option<(Scored, Vec<Scored>)> {
        let by_order = self.linear();
        let mut all = by_order.clone();
        all.extend(self.arx());
        all.sort_by_key(|scored| scored.trial.structure.states);
        Some((simplest(&all)?.clone(), by_order))
    }

    /// The best model, and the best linear one.
    pub fn run(&mut self) -> Option<[Scored; 2]> {
        let (linear, by_order) = self.best_linear()?;
        let network = self.network(&by_order, linear.score).filter(|best| best.score < WORTH_A_NETWORK * linear.score);
        Some([network.unwrap_or_else(|| linear.clone()), linear])
    }

    /// Refines on short windows, where a poor model still stays near the data, and then on long ones.
    fn refine(&self, candidate: &Candidate, steps: [usize; 3]) -> Candidate {
        let (horizon, least) = (self.data.summary.horizon(), 4 * candidate.plant.states());
        let stages = [horizon / 16, horizon / 4, horizon].into_iter().zip(steps).filter(|(_, steps)| *steps > 0);
        stages.fold(candidate.clone(), |last, (length, steps)| last.refined(self.data, length.max(least), steps))
    }

    /// Ways to give a model one more state.
    fn grown(&self, candidate: &Candidate) -> [Candidate; 2] {
        let (mut rng, [fast, slow]) = (random::stream(0, candidate.plant.states() as u64), self.data.summary.pace);
        [0.2 * fast as f64, slow as f64].map(|rows| candidate.with_state(rows, &mut rng))
    }

    /// Linear models of rising order, until two more states have not helped.
    fn linear(&mut self) -> Vec<Scored> {
        let Data { record, summary, spans } = self.data;
        let rows: usize = spans.iter().map(Range::len).sum();
        let guesses = Scaled::new(record, spans, self.scaling).subspace(self.outputs() + MOST_HIDDEN, summary);
        let mut found: Vec<Scored> = Vec::new();
        for hidden in 0..=MOST_HIDDEN.min(rows / 20) {
            let guess = guesses.get(hidden).map(|plant| (Candidate::new(plant.clone(), summary), [4, 8, 24]));
            let mut starts: Vec<_> = guess.into_iter().collect();
            match found.last() {
                Some(last) => starts.extend(self.grown(&last.candidate).map(|grown| (grown, [0, 0, 24]))),
                None => starts.push((super::first_order(self.scaling, summary), [4, 8, 24])),
            }
            let refined: Vec<_> = starts.par_iter().map(|(start, steps)| self.refine(start, *steps)).collect();
            found.extend(closest(refined).map(|best| self.score(best, None)));
            let chosen = simplest(&found).map_or(0, |best| best.trial.structure.states - self.outputs());
            if hidden >= chosen + 2 {
                break;
            }
        }
        found
    }

    /// The ARX model whose lags do best on the held-back rows.
    fn arx(&mut self) -> Option<Scored> {
        let Data { record, summary, spans } = self.data;
        let whole: Vec<_> = spans.iter().zip(self.held).map(|(fitted, held)| fitted.start..held.end).collect();
        let (scaled, windows) = (Scaled::new(record, &whole, self.scaling), self.windows());
        let scored = Scaled::new(record, spans, self.scaling).arx().into_iter().map(|arx| {
            let size = (arx.lags[0] + arx.lags[1]) as f64;
            (summary.misfit(&scaled.free_run(&arx, record, &windows).sizes()) * (1.0 + 0.005 * size), arx)
        });
        let (_, arx) = scored.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let candidate = super::from_arx(&arx, self.scaling, self.data);
        Some(self.score(candidate, Some(arx.lags)))
    }

    /// A small network at each order; then larger ones at the best order, while they help.
    fn network(&mut self, linear: &[Scored], to_beat: f64) -> Option<Scored> {
        let measured = self.data.spans.iter().map(Range::len).sum::<usize>() * self.outputs();
        let affordable = |candidate: &Candidate| candidate.estimate.parameters.len() <= MOST_WEIGHTS.min(measured / 4);
        let with_units = |candidate: &Candidate, added: usize| {
            candidate.with_units(added, &mut random::stream(1, candidate.estimate.parameters.len() as u64))
        };
        let mut found: Vec<Scored> = Vec::new();
        for hidden in 0..=MOST_HIDDEN_WITH_NETWORK {
            let fresh = linear.get(hidden).map(|linear| with_units(&linear.candidate, FIRST_UNITS));
            let grown = found.last().map(|last| self.grown(&last.candidate)).into_iter().flatten().take(1);
            let starts: Vec<Candidate> = fresh.into_iter().chain(grown).filter(affordable).collect();
            let refined: Vec<_> = starts.par_iter().map(|start| self.refine(start, [16, 24, 24])).collect();
            let Some(best) = closest(refined) else { break };
            found.push(self.score(best, None));
            let chosen = simplest(&found).map_or(0, |best| best.trial.structure.states - self.outputs());
            let linear_order = simplest(linear).map_or(0, |best| best.trial.structure.states - self.outputs());
            let promising = found[chosen].score < WORTH_A_NETWORK * to_beat;
            if hidden > chosen && (hidden >= chosen + 2 || hidden > linear_order || (promising && hidden > 1)) {
                break;
            }
        }
        let mut best = simplest(&found)?.clone();
        while best.score < 1.1 * to_beat {
            let units = best.candidate.units();
            let starts: Vec<_> =
                [0, units.div_ceil(2) + 1, units + 2].map(|added| with_units(&best.candidate, added)).into();
            let starts: Vec<_> = starts.into_iter().filter(affordable).collect();
            let refined: Vec<_> = starts.par_iter().map(|start| self.refine(start, [0, 24, 48])).collect();
            let scored: Vec<_> = refined.into_iter().map(|candidate| self.score(candidate, None)).collect();
            let Some(next) = simplest(&scored).filter(|next| next.score < best.score) else { break };
            let worth_more = next.score < 0.9 * best.score;
            best = next.clone();
            if !worth_more {
                break;
            }
        }
        Some(best)
    }
}
