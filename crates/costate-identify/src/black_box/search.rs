//! The search for a model's order and size, judged on rows held back.

use std::ops::Range;

use costate_autodiff::random;
use costate_plants::learned::Scaling;
use rayon::prelude::*;

use super::candidate::{Candidate, Data, system};
use super::regression::Scaled;
use super::{Structure, Trial};
use crate::Validation;
use crate::spans::split;

/// Hidden states that linear models may have, and those with a network.
const MOST_HIDDEN: usize = 6;
const MOST_HIDDEN_WITH_NETWORK: usize = 4;
/// The units of the first network, and the most weights that one may have.
const FIRST_UNITS: usize = 6;
const MOST_WEIGHTS: usize = 320;
/// A larger model must lower the held-back error to this share of a smaller one's; a network, that of a linear model.
const WORTH_A_STATE: f64 = 0.95;
const WORTH_A_NETWORK: f64 = 0.85;
/// A network grows while that lowers its misfit to this share. A state can stand in for missing units, but then means
/// nothing outside the data, so it must also reach this share of the misfit that more units would.
const WORTH_GROWING: f64 = 0.92;
const WORTH_A_STATE_OVER_UNITS: f64 = 0.6;
/// Errors that are at most this many times their white part leave nothing to explain.
const WHITE: f64 = 1.05;

/// The most steps of refinement on short, middling and long windows.
type Steps = [usize; 3];
/// Those for a linear model from a guess and from a smaller one; for a new network, a wider one, and a second try.
const GUESSED: Steps = [4, 8, 24];
const GROWN: Steps = [0, 0, 24];
const NEW: Steps = [16, 16, 16];
const WIDENED: Steps = [8, 16, 32];
const RESTARTED: Steps = [32, 24, 24];

/// A candidate with its errors on the held-back rows.
#[derive(Clone)]
pub(super) struct Scored {
    pub candidate: Candidate,
    pub trial: Trial,
    pub score: f64,
}

impl Scored {
    /// The mean of its misfits on the fitted and the held-back rows. The first alone would not do: with a free start
    /// in each window, an unstable mode can buy a close fit. The second alone is too much a matter of luck.
    fn merit(&self) -> f64 {
        (self.score * self.candidate.misfit).sqrt()
    }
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

    pub fn score(&self, candidate: Candidate, lags: Option<[usize; 2]>) -> Scored {
        let errors = Validation::new(self.data.record, &self.windows(), self.free_run(&candidate), &[]).model.errors;
        let structure = Structure { states: candidate.plant.states(), units: candidate.units(), lags };
        let (score, trial) = (self.data.summary.misfit(&errors), Trial { structure, errors });
        Scored { candidate, trial, score }
    }

    /// Refines several starts for one size of model, and keeps the best.
    fn refine_all(&self, starts: &[(Candidate, Steps)]) -> Option<Scored> {
        let scored = starts.par_iter().map(|(start, steps)| self.score(self.refine(start, *steps), None));
        scored.collect::<Vec<_>>().into_iter().min_by(|a, b| a.merit().total_cmp(&b.merit()))
    }

    /// The same, noted among the trials.
    fn best_of(&mut self, starts: &[(Candidate, Steps)]) -> Option<Scored> {
        self.refine_all(starts).inspect(|best| self.trials.push(best.trial.clone()))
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
        // A ratio of errors over so few independent stretches is uncertain by about this much.
        let stretches = self.held.iter().map(Range::len).sum::<usize>() as f64 / self.data.summary.pace[1] as f64;
        let to_beat = linear.score * WORTH_A_NETWORK.min((-(2.0 * stretches).sqrt().recip()).exp());
        let helps = |network: &Scored| {
            let mut errors = network.trial.errors.iter().zip(&linear.trial.errors);
            network.score < to_beat && errors.all(|(own, linear)| WORTH_A_NETWORK * own < *linear)
        };
        let curved = linear.candidate.colour > WHITE || linear.trial.structure.lags.is_some();
        let network = curved.then(|| self.network(&by_order, linear.score)).flatten().filter(helps);
        Some([network.unwrap_or_else(|| linear.clone()), linear])
    }

    /// Refines on short windows, where a poor model still stays near the data, and then on long ones.
    fn refine(&self, candidate: &Candidate, steps: Steps) -> Candidate {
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
            let guess = guesses.get(hidden).map(|plant| (Candidate::new(plant.clone(), summary), GUESSED));
            let mut starts: Vec<_> = guess.into_iter().collect();
            match found.last() {
                Some(last) => starts.extend(self.grown(&last.candidate).map(|grown| (grown, GROWN))),
                None => starts.push((super::first_order(self.scaling, summary), GUESSED)),
            }
            found.extend(self.best_of(&starts));
            let chosen = simplest(&found).map_or(0, |best| best.trial.structure.states - self.outputs());
            if hidden >= chosen + 2 || found[chosen].candidate.colour <= WHITE {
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
        let scored = self.score(candidate, Some(arx.lags));
        self.trials.push(scored.trial.clone());
        Some(scored)
    }

    /// Grows a network from the lowest order on: by more units, or by a state where that helps clearly more.
    fn network(&mut self, linear: &[Scored], to_beat: f64) -> Option<Scored> {
        let measured = self.data.spans.iter().map(Range::len).sum::<usize>() * self.outputs();
        let with_units = |candidate: &Candidate, added: usize| {
            candidate.with_units(added, &mut random::stream(1, candidate.estimate.parameters.len() as u64))
        };
        let affordable = |starts: Vec<Candidate>, steps: Steps| {
            let small = |start: &Candidate| start.estimate.parameters.len() <= MOST_WEIGHTS.min(measured / 4);
            starts.into_iter().filter(small).map(|start| (start, steps)).collect::<Vec<_>>()
        };
        let linear_order = simplest(linear)?.trial.structure.states;
        let mut best = self.best_of(&affordable(vec![with_units(&linear[0].candidate, FIRST_UNITS)], NEW))?;
        let mut may_restart = true;
        while best.candidate.colour > WHITE {
            let Structure { states, units, .. } = best.trial.structure;
            let hidden = states - self.outputs();
            let fresh = linear.get(hidden + 1).map(|linear| with_units(&linear.candidate, units));
            let starts = fresh.into_iter().chain(self.grown(&best.candidate).into_iter().take(1));
            let deeper = affordable(starts.filter(|_| hidden < MOST_HIDDEN_WITH_NETWORK).collect(), NEW);
            // Below the linear model's order, and no better than that, a network plainly lacks a state.
            let lacks_state = states < linear_order && best.score > to_beat;
            let wider = (!lacks_state).then(|| with_units(&best.candidate, units / 2 + 2));
            let wider = affordable(wider.into_iter().collect(), WIDENED);
            let (deeper, wider) = rayon::join(|| self.refine_all(&deeper), || self.refine_all(&wider));
            self.trials.extend(deeper.iter().chain(&wider).map(|scored| scored.trial.clone()));
            let handicaps = [(wider, 1.0), (deeper, 1.0 / WORTH_A_STATE_OVER_UNITS)];
            let helpful = handicaps.into_iter().filter_map(|(scored, handicap)| {
                scored.filter(|scored| lacks_state || scored.merit() < WORTH_GROWING * best.merit()).zip(Some(handicap))
            });
            match helpful.min_by(|a, b| (a.0.merit() * a.1).total_cmp(&(b.0.merit() * b.1))) {
                Some((next, _)) => best = next,
                // Growth stalls at a poor minimum too. Once, begin again with more units.
                None if std::mem::take(&mut may_restart) && best.score < to_beat => {
                    let starts = linear
                        .iter()
                        .skip(hidden)
                        .take(2)
                        .map(|linear| with_units(&linear.candidate, units / 2 * 3 + 1));
                    let again = self.best_of(&affordable(starts.collect(), RESTARTED));
                    match again.filter(|again| again.merit() < WORTH_A_NETWORK * best.merit()) {
                        Some(again) => best = again,
                        None => break,
                    }
                }
                None => break,
            }
        }
        Some(best)
    }
}
