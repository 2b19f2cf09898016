//! Choosing between the likeliest model and the one whose free runs are best.

use std::ops::Range;

use costate_plants::learned::Scaling;

use super::candidate::Candidate;
use super::dead_time::{self, Timing};
use super::likelihood::{Likeliest, Likelihood};
use super::options::{FitOptions, SEARCH_ROWS};
use super::retiming::{Free, Timed};
use super::search::{Scored, Search};
use super::{Structure, Trial};
use crate::actuator::{Actuator, after_dead_time, longest_delay};
use crate::data::Data;
use crate::spans::{excerpt, hold_back};
use crate::summary::Summary;
use crate::{FitError, Observer, Record, Validation};

/// On a linear plant, free runs must beat the likeliest model's by this factor. A simpler model may lose by as much.
const CLEARLY: f64 = 0.85;
/// Under feedback, a free run may be following the controller's inverse. Its error must be below this share, and of a
/// kind that no inverse leaves: that of a network, of the likeliest model refined, or of the sensors' noise.
const CLOSE: f64 = 0.2;
/// On a plant that seems linear, refining under feedback must lower the error to this share.
const FAR_BETTER: f64 = 0.3;
/// Errors of at most this many times their white part are the sensors' noise.
const NEARLY_WHITE: f64 = 1.2;
/// A model under feedback is unstable if an error grows by more than this factor in a long free run.
const UNSTABLE: f64 = 1e3;

/// The model that was chosen, and the evidence for it.
pub(super) struct Choice {
    pub timed: Timed,
    pub structure: Structure,
    pub validation: Validation,
    pub trials: Vec<Trial>,
    pub feedback: bool,
}

pub(super) struct Chooser<'a> {
    pub record: &'a Record,
    pub scaling: &'a Scaling,
    pub options: &'a FitOptions,
    /// A step test has no rows to spare, so none are held back.
    pub step_test: bool,
    pub observe: Observer<'a>,
}

/// The likeliest model, and the rows on which others are set against it.
struct Contest<'a> {
    likelihood: Likelihood<'a>,
    likely: Likeliest,
    /// The rows to fit, with the inputs as logged, and those held back.
    data: Data<'a>,
    held: &'a [Range<usize>],
    /// The likeliest model's actuators; but under feedback, only these may act within their own row.
    actuators: Vec<Actuator>,
}

impl Contest<'_> {
    fn search<T>(&self, timed: &Timed, then: impl FnOnce(Search<'_>) -> T) -> T {
        let (Likelihood { options, scaling, observe, .. }, Likeliest { linear, best, .. }) =
            (&self.likelihood, &self.likely);
        let (integrating, curved) = (&linear.candidate.form.integrating, self.likely.may_be_curved);
        let most = best.candidate.slow_modes(self.data.summary).max(best.candidate.outputs());
        let feedback =
            self.likelihood.feedback.then_some(options.order.unwrap_or(most + usize::from(self.is_sooner())));
        let creeping = linear.candidate.creeping_modes(self.data.summary, 3.0);
        timed.on(self.data, |data| {
            then(Search {
                options,
                integrating,
                curved,
                feedback,
                creeping,
                ..Search::new(data, self.held, scaling, observe)
            })
        })
    }

    fn is_sooner(&self) -> bool {
        self.actuators != self.likely.best.actuators
    }

    /// An integral sums up the slightest error, which only long free runs show.
    fn integrates(&self) -> bool {
        !self.likely.linear.candidate.form.integrating.is_empty()
    }

    /// Whether a search by free runs could find a better model, and one that can be trusted.
    fn is_open(&self) -> bool {
        let (Likeliest { linear: Timed { candidate, .. }, curved, .. }, horizon) =
            (&self.likely, self.data.summary.horizon());
        let may_help = || *curved || self.integrates() || self.is_sooner();
        let is_stable = || candidate.growth() * (horizon as f64) < UNSTABLE.ln();
        self.likelihood.rich
            && (candidate.is_wanting() || self.is_sooner())
            && (!self.likelihood.feedback || (may_help() && is_stable()))
    }

    /// Whether the model with the best free runs should replace the likeliest, which has this score.
    fn prefers(&self, Scored { candidate, score, .. }: &Scored, likely_score: f64) -> bool {
        let Likeliest { linear, best: likely, curved, .. } = &self.likely;
        let agrees = || candidate.agrees_with(&linear.candidate, self.data.summary);
        let is_refinement = || (*curved || *score < FAR_BETTER * likely_score) && agrees();
        let is_plant =
            || *score < CLOSE && (candidate.units() > 0 || candidate.colour < NEARLY_WHITE || is_refinement());
        // In free runs, a state that only follows the drift of this one log can look as good as a true one.
        let needs_states = || {
            let drifts = !curved && !self.is_sooner() && likely.candidate.has_loads();
            self.likelihood.is_likelier(&self.timed(candidate.clone()), likely, drifts)
        };
        let is_simpler = candidate.estimate.parameters.len() < likely.candidate.estimate.parameters.len();
        let margin = match (is_simpler, curved) {
            (true, _) => 1.0 / CLEARLY,
            (false, true) => 1.0,
            (false, false) => CLEARLY,
        };
        *score < margin * likely_score
            && (!self.likelihood.feedback || is_plant())
            && (candidate.plant.states() <= likely.candidate.plant.states() || needs_states())
    }

    fn timed(&self, candidate: Candidate) -> Timed {
        Timed { candidate, actuators: self.actuators.clone() }
    }

    fn decide(&self) -> Choice {
        let (Likeliest { linear, best: likely, .. }, Likelihood { options, feedback, rich, .. }) =
            (&self.likely, &self.likelihood);
        let Scored { trial, score, .. } = self.search(likely, |search| search.score(likely.candidate.clone(), None));
        let (mut timed, mut structure, mut trials) = (likely.clone(), trial.structure, vec![trial]);
        let mut rival = (linear.candidate.structure(), linear.candidate.clone());
        if self.is_open() {
            let (found, tried) =
                self.search(&self.timed(likely.candidate.clone()), |mut search| (search.run(), search.trials));
            trials.extend(tried);
            if let Some([best, linear]) = found.filter(|[best, _]| self.prefers(best, score)) {
                (timed, structure) = (self.timed(best.candidate), best.trial.structure);
                if structure.lags.is_none() {
                    let delays = options.delays.is_none() && !feedback;
                    timed = timed.retimed(self.data, Free { delays, backlash: timed.has_backlash() });
                }
                rival = (
                    linear.trial.structure,
                    if linear.trial == best.trial { timed.candidate.clone() } else { linear.candidate },
                );
            }
        }
        let validation =
            Validation { held_back: *rich, ..self.search(&timed, |search| search.validate(&timed.candidate, &rival)) };
        // What looked like feedback may have been an output that answers at once.
        let feedback = *feedback && !(self.is_sooner() && timed.actuators.iter().any(|actuator| actuator.delay < 0));
        Choice { timed, structure, validation, trials, feedback }
    }
}

impl Chooser<'_> {
    pub fn choose(&self) -> Result<Choice, FitError> {
        let Self { record, scaling, options, observe, .. } = *self;
        let summary = &Summary::new(record)?;
        let whole = excerpt(&record.runs, 4 * summary.horizon(), SEARCH_ROWS);
        let Timing { delays, feedback, unexcited } = dead_time::scan(Data { record, summary, spans: &whole }, scaling);
        let delays = options.delays.clone().unwrap_or(delays);
        if let Some(input) = unexcited.filter(|&input| options.delays.is_none() || delays[input] >= 0) {
            return Err(FitError::InputOnlyFedBack(record.input_names[input].clone()));
        }
        // A controller answers its sensor within the row, which looks like a plant that answers at once.
        let soonest = if feedback && options.delays.is_none() { 0 } else { -1 };
        let first: Vec<_> = delays.iter().map(|&delay| Actuator::late(delay.max(soonest))).collect();

        let shortest = whole.iter().map(Range::len).min().unwrap_or(0);
        let leeway = if options.delays.is_some() { 0 } else { (summary.pace[0] / 2).min(shortest / 20) };
        let [spans, _] = &self.parts(&whole, longest_delay(&first) + leeway)?;
        let data = Data { record, summary, spans };
        let likelihood = Likelihood { data, scaling, options, rich: !self.step_test, feedback, observe };
        let likely = likelihood.run(&first).ok_or(FitError::NoModel)?;

        let [spans, held] = &self.parts(&whole, longest_delay(&likely.best.actuators))?;
        let at_once = |(&actuator, &delay): (&Actuator, &isize)| {
            if delay < 0 { Actuator { delay, ..actuator } } else { actuator }
        };
        let actuators = likely.best.actuators.iter().zip(&delays).map(at_once).collect();
        Ok(Contest { likelihood, likely, data: Data { spans, ..data }, held, actuators }.decide())
    }

    /// The rows to fit, and those to judge by, after this much dead time.
    fn parts(&self, whole: &[Range<usize>], delay: usize) -> Result<[Vec<Range<usize>>; 2], FitError> {
        let spans = after_dead_time(self.record, whole, delay);
        if spans.iter().all(|span| span.len() < 8) {
            return Err(FitError::LongDelay(delay));
        }
        Ok(if self.step_test { [spans.clone(), spans] } else { hold_back(self.record, &spans) })
    }
}
