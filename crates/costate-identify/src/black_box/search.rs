//! The search for a model's order and size, judged on rows held back.

use std::ops::Range;

use costate_autodiff::random;
use costate_plants::learned::Scaling;
use rayon::prelude::*;

use super::candidate::{Candidate, WHITE};
use super::guesses::{first_order, from_arx, signed_lags};
use super::options::FitOptions;
use super::regression::Scaled;
use super::structure::MOST_HIDDEN;
use super::{Structure, Trial};
use crate::data::Data;
use crate::spans::split;
use crate::{Observer, Progress, Rectifier, Validation};

const MOST_HIDDEN_WITH_NETWORK: usize = 4;
/// The units of the first network, and the most weights that one may have.
const FIRST_UNITS: usize = 6;
pub(super) const MOST_WEIGHTS: usize = 320;
/// A larger model must lower the held-back error to this share of a smaller one's; a network, that of a linear model.
const WORTH_A_STATE: f64 = 0.95;
const WORTH_A_NETWORK: f64 = 0.85;
/// A loop keeps inputs and states together, in the held-back rows too, so there a network can fit with the wrong causes.
const WORTH_A_NETWORK_UNDER_FEEDBACK: f64 = 0.3;
/// A network grows while that lowers its misfit to this share. A state can stand in for missing units, but then means
/// nothing outside the data, so it must also reach this share of the misfit that more units would.
const WORTH_GROWING: f64 = 0.92;
const WORTH_A_STATE_OVER_UNITS: f64 = 0.6;
/// A rectifier must lower the error to this share.
const WORTH_A_RECTIFIER: f64 = 0.7;
/// A free run of an unstable model ends before an error has grown by this factor.
const MOST_GROWTH: f64 = 30.0;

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
    pub options: &'a FitOptions,
    /// The outputs that are pure integrals.
    pub integrating: &'a [usize],
    /// Whether a network is worth a try.
    pub curved: bool,
    /// Under feedback, the most states of a linear model: further ones would learn the set-point's course.
    pub feedback: Option<usize>,
    /// The most modes that creep, as further ones would follow drift.
    pub creeping: usize,
    pub trials: Vec<Trial>,
    pub observe: Observer<'a>,
}

/// The first of the candidates that no later one beats by a clear margin.
fn simplest(scored: &[Scored]) -> Option<&Scored> {
    let best = scored.iter().map(|scored| scored.score).fold(f64::INFINITY, f64::min);
    scored.iter().find(|scored| scored.score.is_finite() && WORTH_A_STATE * scored.score <= best)
}

impl<'a> Search<'a> {
    /// A search among all kinds of model.
    pub fn new(data: Data<'a>, held: &'a [Range<usize>], scaling: &'a Scaling, observe: Observer<'a>) -> Self {
        let (length, options) = (data.summary.horizon(), const { &FitOptions::NONE });
        Self {
            data,
            held,
            length,
            scaling,
            options,
            integrating: &[],
            curved: true,
            feedback: None,
            creeping: usize::MAX,
            trials: Vec::new(),
            observe,
        }
    }

    fn outputs(&self) -> usize {
        self.data.summary.spreads.len()
    }

    /// The held-back rows, cut into free runs.
    pub fn windows(&self) -> Vec<Range<usize>> {
        split(self.held, self.length)
    }

    pub fn free_run(&self, candidate: &Candidate) -> Vec<f64> {
        candidate.estimate.free_run(&candidate.system(), self.data.record, &self.windows(), self.data.summary.memory())
    }

    pub fn score(&self, candidate: Candidate, lags: Option<[usize; 2]>) -> Scored {
        let errors = Validation::new(self.data.record, &self.windows(), self.free_run(&candidate), &[]).model.errors;
        let creeps = candidate.plant.states() > self.outputs()
            && candidate.creeping_modes(self.data.summary, 1.0) > self.creeping;
        let score = if self.options.order.is_none() && (creeps || candidate.replays_drift(self.data)) {
            f64::INFINITY
        } else {
            self.data.summary.misfit(&errors)
        };
        Scored { trial: Trial { structure: Structure { lags, ..candidate.structure() }, errors }, candidate, score }
    }

    /// A model's free runs beside a linear one's. They are short if it is unstable, or integrates a disturbance.
    pub fn validate(&self, candidate: &Candidate, (structure, linear): &(Structure, Candidate)) -> Validation {
        let (Data { record, summary, .. }, growth) = (self.data, candidate.growth());
        let mut length = self.length;
        if candidate.form.disturbance.is_some() && growth * length as f64 > -1.0 {
            let stable = (MOST_GROWTH.ln() / growth.max(0.0)) as usize;
            length = if candidate.is_disturbed() { summary.pace[1] } else { length }.min(stable).max(4);
        }
        let windows = split(self.held, length);
        let run = |candidate: &Candidate| {
            let (system, estimate) = candidate.loaded();
            estimate.free_run(&system, record, &windows, summary.memory())
        };
        let mut validation = Validation::new(record, &windows, run(candidate), &[]);
        validation.compare(*structure, run(linear));
        validation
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

    /// The model of the order that was asked for; or else the simplest that no other beats clearly.
    fn preferred<'s>(&self, scored: &'s [Scored]) -> Option<&'s Scored> {
        match self.options.order {
            Some(order) => scored.iter().find(|it| it.trial.structure.states == order),
            None => simplest(scored),
        }
    }

    /// The best linear model, and the state-space models of each order.
    pub fn best_linear(&mut self) -> Option<(Scored, Vec<Scored>)> {
        let Data { record, summary, spans } = self.data;
        let guesses = Scaled::new(record, spans, self.scaling).subspace(self.outputs() + MOST_HIDDEN, summary);
        let shaped = |candidate: Candidate| match self.integrating {
            [] => candidate,
            outputs => candidate.integrating(outputs),
        };
        let mut guesses: Vec<_> = guesses.into_iter().map(|it| vec![shaped(Candidate::new(it, summary))]).collect();
        guesses.resize(guesses.len().max(1), Vec::new());
        guesses[0].push(shaped(first_order(self.scaling, summary)));
        let by_order = self.by_order(&guesses);
        let mut all = by_order.clone();
        if self.options.order.is_none() && self.integrating.is_empty() {
            all.extend(self.arx());
        }
        all.retain(|scored| scored.trial.structure.states <= self.feedback.unwrap_or(usize::MAX));
        all.sort_by_key(|scored| scored.trial.structure.states);
        Some((self.preferred(&all)?.clone(), by_order))
    }

    /// The best model, and the best linear one.
    pub fn run(&mut self) -> Option<[Scored; 2]> {
        let (linear, by_order) = self.best_linear()?;
        if self.options.linear {
            return Some([linear.clone(), linear]);
        }
        let rectified = self.rectified(&by_order);
        let is_needed = |it: &&Scored| {
            let mut without = it.candidate.clone();
            without.form.rectifier = None;
            it.score < WORTH_A_RECTIFIER * linear.score.min(self.score(without, None).score)
        };
        let rectified = self.preferred(&rectified).filter(is_needed).map(|best| self.bent(best, &rectified));
        // An input that acts by its square also keeps the output above zero, and no rectifier explains that in full.
        let plain =
            rectified.as_ref().is_none_or(|it| it.candidate.colour > WHITE).then(|| self.bent(&linear, &by_order));
        let plain = plain.filter(|plain| rectified.as_ref().is_none_or(|it| plain.score < WORTH_A_NETWORK * it.score));
        Some([plain.or(rectified)?, linear])
    }

    /// Linear models of each order behind the rectifier that suits best, if a lone output goes down to zero only.
    fn rectified(&mut self, plain: &[Scored]) -> Vec<Scored> {
        let Data { record, summary, .. } = self.data;
        let lowest = record.outputs.column(0).fold(f64::INFINITY, f64::min);
        if self.outputs() > 1
            || !self.integrating.is_empty()
            || lowest.abs() > 0.3 * summary.spreads[0]
            || plain.iter().any(|it| it.candidate.colour <= WHITE)
        {
            return Vec::new();
        }
        let behind = |rectifier: Rectifier, mut candidate: Candidate| {
            candidate.form.rectifier = Some(rectifier);
            candidate
        };
        // The output says nothing of the sign, so a linear fit is no guide to what lies behind it.
        let lags = signed_lags(self.scaling, summary).into_iter().map(|lag| behind(Rectifier::Full, lag));
        let mut guesses: Vec<Vec<Candidate>> =
            plain.iter().take(2).map(|it| vec![behind(Rectifier::Half, it.candidate.clone())]).collect();
        guesses.iter_mut().take(1).zip([lags]).for_each(|(first, lags)| first.extend(lags));
        self.by_order(&guesses)
    }

    /// This model, or one with a network if that is clearly better.
    fn bent(&mut self, linear: &Scored, by_order: &[Scored]) -> Scored {
        // A ratio of errors over so few independent stretches is uncertain by about this much.
        let stretches = self.held.iter().map(Range::len).sum::<usize>() as f64 / self.data.summary.pace[1] as f64;
        let worth = if self.feedback.is_some() { WORTH_A_NETWORK_UNDER_FEEDBACK } else { WORTH_A_NETWORK };
        let to_beat = linear.score * worth.min((-(2.0 * stretches).sqrt().recip()).exp());
        let helps = |network: &Scored| {
            let mut errors = network.trial.errors.iter().zip(&linear.trial.errors);
            network.score < to_beat && errors.all(|(own, linear)| WORTH_A_NETWORK * own < *linear)
        };
        let curved = self.curved && (linear.candidate.colour > WHITE || linear.trial.structure.lags.is_some());
        curved.then(|| self.network(by_order, linear.score)).flatten().filter(helps).unwrap_or_else(|| linear.clone())
    }

    /// Refines on short windows, where a poor model still stays near the data, and then on long ones.
    fn refine(&self, candidate: &Candidate, steps: Steps) -> Candidate {
        (self.observe)(Progress::Trying(candidate.structure()));
        let (horizon, least) = (self.data.summary.horizon(), 4 * candidate.plant.states());
        let stages = [horizon / 16, horizon / 4, horizon].into_iter().zip(steps).filter(|(_, steps)| *steps > 0);
        stages.fold(candidate.clone(), |last, (length, steps)| last.refined(self.data, length.max(least), steps))
    }

    /// Models of rising order, each from its guesses and from the order below, until two more states have not helped.
    fn by_order(&mut self, guesses: &[Vec<Candidate>]) -> Vec<Scored> {
        let rows: usize = self.data.spans.iter().map(Range::len).sum();
        let mut found: Vec<Scored> = Vec::new();
        for hidden in 0..=self.options.order.map_or(MOST_HIDDEN.min(rows / 20), |order| order - self.outputs()) {
            let guesses = guesses.get(hidden).into_iter().flatten().map(|guess| (guess.clone(), GUESSED));
            let grown = found.last().into_iter().flat_map(|last| last.candidate.grown(self.data.summary));
            if hidden + self.outputs() > self.feedback.unwrap_or(usize::MAX) {
                break;
            }
            let Some(best) = self.best_of(&guesses.chain(grown.map(|it| (it, GROWN))).collect::<Vec<_>>()) else {
                break;
            };
            found.push(best);
            let chosen = simplest(&found).map_or(0, |best| best.trial.structure.states - self.outputs());
            if self.options.order.is_none() && (hidden >= chosen + 2 || found[chosen].candidate.colour <= WHITE) {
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
        let candidate = from_arx(&arx, self.scaling, self.data);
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
        let (linear_order, fixed) = (self.preferred(linear)?.trial.structure.states, self.options.order.is_some());
        let lowest = if fixed { linear.last() } else { linear.first() }?;
        let mut best = self.best_of(&affordable(vec![with_units(&lowest.candidate, FIRST_UNITS)], NEW))?;
        let mut may_restart = true;
        while best.candidate.colour > WHITE {
            let Structure { states, units, .. } = best.trial.structure;
            let hidden = states - self.outputs();
            let fresh = linear.get(hidden + 1).map(|linear| with_units(&linear.candidate, units));
            let starts = fresh.into_iter().chain(best.candidate.grown(self.data.summary).into_iter().take(1));
            let deeper = affordable(starts.filter(|_| !fixed && hidden < MOST_HIDDEN_WITH_NETWORK).collect(), NEW);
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
