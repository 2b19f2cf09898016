//! The loop: act, fit, train, and act again. Quick drafts gather data, and a finished controller is then tested.

use std::fmt;

use costate_autodiff::random::{self, Stream};
use costate_controllers::Controller;
use costate_strategies::automatic;

use crate::environment::{Environment, Error};
use crate::episode::{self, Outcome, Purpose, Trial};
use crate::experience::Session;
use crate::exploration::Explorer;
use crate::model::Model;
use crate::policy::Policy;
use crate::statistics::mean;
use crate::verdict::{Round, Verdict, findings};

/// Resets that only show where episodes begin.
const SURVEYED_STARTS: usize = 32;
/// The random steps at first: this share of the budget, but between so many per number of an observation and an action.
const RANDOM_SHARE: f64 = 0.15;
const RANDOM_STEPS: (usize, usize) = (4, 40);
/// The same share and the same most, if the reward is hard to make out.
const WIDER: (f64, usize) = (0.3, 200);
/// The trainer's effort for a draft, and for a controller that is to be tested.
const DRAFT_EFFORT: f64 = 0.06;
const FULL_EFFORT: f64 = 0.3;
/// Where the LQR settles from no more than this share of the starts, as in a swing-up, the best way is hard to find.
/// If the model is worth it, that gets more effort.
const EASY: f64 = 0.7;
const HIGHEST_EFFORT: f64 = 0.7;
/// Once so much effort has been spent, retries included, the trainer makes single attempts.
const THRIFT: (f64, f64) = (3.0, 0.24);
/// The noise on a draft's actions, as a share of their ranges.
const NOISE: f64 = 0.1;
/// Drafts end once this share of the budget is spent.
const DRAFTING_SHARE: f64 = 0.55;
/// A round adds at least this share to the data, so that rounds are few.
const GROWTH: f64 = 0.2;
const MOST_ROUNDS: usize = 30;
/// A model that is off by less than this share of an episode's cost is good enough.
const UNSURPRISED: f64 = 0.05;
/// The tests after which learning ends, whatever steps are left. The last lasts a whole episode, or these steps.
const TESTS: usize = 12;
const LONGEST_TEST: usize = 1000;

const UNSEEN: &str = "The reward's formula was not found, so it may be higher somewhere that no episode has been.";

/// All that there is to choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The most calls of `step`, tests included.
    pub steps: usize,
    /// The same seed gives the same controller, if the environment repeats itself too.
    pub seed: u64,
    /// Scales the training on each model. Any positive number.
    pub effort: f64,
}

impl Options {
    /// The defaults, with this budget.
    pub fn new(steps: usize) -> Self {
        Self { steps, seed: 0, effort: 1.0 }
    }
}

/// How far learning has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The round, from one.
    pub round: usize,
    /// The steps taken so far.
    pub steps: usize,
    /// The share of this round's training that is done.
    pub trained: f64,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "round {}, after {} steps: training, {:.0} %",
            self.round,
            self.steps,
            100.0 * self.trained.min(1.0)
        )
    }
}

/// What learning came to.
#[derive(Clone, Debug)]
pub struct Learnt {
    /// From observations to actions, with a sample time of one; unless no model admitted any. It may have failed.
    pub controller: Option<Controller>,
    /// Whether it works.
    pub verdict: Verdict,
}

/// A controller with its tests.
type Candidate = (Policy, Vec<Trial>);

struct Learner<'a> {
    session: Session<'a>,
    options: Options,
    rng: Stream,
    rounds: Vec<Round>,
    explorer: Explorer,
    /// The effort that training has taken.
    spent: f64,
}

/// Learns a controller within a budget of steps, and tells `observe` how that goes. Threads come from rayon's current pool.
pub fn learn(
    environment: &mut dyn Environment,
    options: &Options,
    observe: &mut dyn FnMut(Progress),
) -> Result<Learnt, Error> {
    if !(options.effort > 0.0 && options.effort.is_finite()) {
        return Err(Error::Effort(options.effort));
    }
    let (session, rng) = (Session::new(environment, options.steps)?, random::stream(options.seed, 0));
    let width = session.experience.spaces.observations.len() + session.experience.spaces.actions.len();
    let (least, most) = (RANDOM_STEPS.0 * width, RANDOM_STEPS.1 * width);
    if options.steps < 2 * least {
        return Err(Error::Steps { given: options.steps, least: 2 * least });
    }
    let mut learner =
        Learner { session, options: *options, rng, rounds: Vec::new(), explorer: Explorer::default(), spent: 0.0 };
    (0..SURVEYED_STARTS).try_for_each(|_| learner.session.reset())?;
    learner.explore(((RANDOM_SHARE * options.steps as f64) as usize).clamp(least, most))?;

    let first = Model::fit(&learner.session.experience);
    if first.may_hide_rewards() {
        let steps = ((WIDER.0 * options.steps as f64) as usize).min(WIDER.1 * width);
        learner.explore(steps.saturating_sub(learner.steps()))?;
    }

    let (mut kept, mut is_ready): (Option<Candidate>, _) = (None, false);
    let model = loop {
        let (model, steps) = (Model::fit(&learner.session.experience), learner.steps());
        let is_last = learner.rounds.len() + 1 >= MOST_ROUNDS;
        let tested = is_ready || is_last || steps as f64 >= DRAFTING_SHARE * options.steps as f64;
        let mut is_done = false;
        let trials = match learner.train(&model, tested, observe) {
            Ok(policy) if tested => {
                let trials;
                (trials, is_done) = learner.test(&policy, is_last)?;
                is_ready = trials.iter().any(|it| it.outcome.is_success());
                if is_done && learner.finds_better_than(&policy)? {
                    let short = trials.iter().map(|&it| Trial { outcome: Outcome::Short, ..it });
                    (kept, is_done, is_ready) = (Some((policy, short.collect())), false, false);
                } else if kept.is_none() || trials.iter().any(|it| it.outcome != Outcome::Cut) {
                    kept = Some((policy, trials.clone()));
                }
                Ok(trials)
            }
            Ok(policy) => {
                let trials = learner.practise(&policy)?;
                let is_foretold = |it: &Trial| it.surprise.abs() < UNSURPRISED && it.outcome != Outcome::Short;
                is_ready = trials.last().is_some_and(|it| it.outcome.is_success() || is_foretold(it));
                Ok(trials)
            }
            Err(cause) => {
                learner.explore(learner.batch().max(least))?;
                Err(cause)
            }
        };
        learner.rounds.push(Round { steps, model_error: model.error(), tested, trials });
        if is_done || is_last || learner.session.left == 0 {
            break model;
        }
    };
    Ok(learner.conclude(kept, &model))
}

impl Learner<'_> {
    fn steps(&self) -> usize {
        self.options.steps - self.session.left
    }

    /// The steps that a round should add.
    fn batch(&self) -> usize {
        (GROWTH * self.steps() as f64) as usize
    }

    fn explore(&mut self, steps: usize) -> Result<(), Error> {
        self.explorer.explore(&mut self.session, steps, &mut self.rng)
    }

    fn train(&mut self, model: &Model, tested: bool, observe: &mut dyn FnMut(Progress)) -> Result<Policy, String> {
        let (round, steps, experience) = (self.rounds.len() + 1, self.steps(), &self.session.experience);
        observe(Progress { round, steps, trained: 0.0 });
        let linear = Policy::linear(model, experience)?;
        let is_easy = linear.settling_share(&experience.starts) > EASY;
        let linear = if is_easy { linear } else { linear.broadened(experience) };
        let effort = match tested {
            false => DRAFT_EFFORT,
            true if self.spent > THRIFT.0 => THRIFT.1,
            true if is_easy || !model.is_close() => FULL_EFFORT,
            true => HIGHEST_EFFORT,
        };
        let (seed, before) = (self.options.seed.wrapping_add(round as u64), self.spent);
        Ok(linear.trained(automatic::Options { seed, effort: effort * self.options.effort }, &mut |trained| {
            self.spent = before + effort * trained;
            observe(Progress { round, steps, trained });
        }))
    }

    fn practise(&mut self, policy: &Policy) -> Result<Vec<Trial>, Error> {
        let (end, mut trials) = (self.session.left.saturating_sub(self.batch().max(1)), Vec::new());
        while self.session.left > end {
            trials.push(episode::run(&mut self.session, policy, Purpose::Practice(NOISE), &mut self.rng)?);
        }
        Ok(trials)
    }

    /// Tests a controller until it is confirmed, or there is cause and room to make a better one. Returns whether
    /// learning is over.
    fn test(&mut self, policy: &Policy, is_last: bool) -> Result<(Vec<Trial>, bool), Error> {
        let (end, mut trials) = (self.session.left.saturating_sub(self.batch()), Vec::<Trial>::new());
        // Once a test has failed after settling, no shorter one is evidence.
        let earlier = self.rounds.iter().filter(|it| it.tested).flat_map(|it| it.trials.iter().flatten());
        let needed = earlier.filter(|it| it.relapsed).map(|it| it.steps).max().unwrap_or(0);
        while self.session.left > 0 && trials.len() < TESTS {
            // A slow drift shows only in a long episode.
            let usual = mean(trials.iter().map(|it| it.steps as f64));
            let is_final = trials.len() + 1 == TESTS || (trials.len() > 1 && (self.session.left as f64) < 3.0 * usual);
            let purpose = Purpose::Test { wanted: if is_final { LONGEST_TEST } else { 0 }, needed };
            trials.push(episode::run(&mut self.session, policy, purpose, &mut self.rng)?);

            let has_failed = trials.iter().any(|it| it.outcome.is_failure());
            let has_room = self.session.left as f64 > 4.0 * mean(trials.iter().map(|it| it.steps as f64));
            let is_surprised = mean(trials.iter().map(|it| it.surprise)) > UNSURPRISED && has_room;
            if !is_last && (has_failed || (is_surprised && self.session.left <= end)) {
                return Ok((trials, false));
            }
        }
        let is_confirmed = !trials.iter().any(|it| it.outcome.is_failure());
        Ok((trials, is_confirmed))
    }

    /// Whether a search with some of the steps that are left finds far better rewards than a controller aims for.
    fn finds_better_than(&mut self, policy: &Policy) -> Result<bool, Error> {
        if !policy.model().may_hide_rewards() {
            return Ok(false);
        }
        self.explore((self.session.left / 2).min(self.steps()))?;
        Ok(policy.aims_low(&self.session.experience))
    }

    fn conclude(self, kept: Option<Candidate>, last_model: &Model) -> Learnt {
        let (steps, experience) = (self.steps(), &self.session.experience);
        let refusal = self.rounds.last().and_then(|round| round.trials.clone().err());
        let causes = refusal.filter(|_| kept.is_none()).into_iter().collect();
        let model = kept.as_ref().map_or(last_model, |(policy, _)| policy.model());
        let horizon = last_model.horizon;
        let verdict = Verdict {
            causes,
            cautions: (!model.knows_reward()).then(|| UNSEEN.to_owned()).into_iter().collect(),
            trials: kept.as_ref().map_or(Vec::new(), |(_, trials)| trials.clone()),
            steps,
            resets: experience.starts.len(),
            findings: findings(model),
            rounds: self.rounds,
        };
        Learnt { controller: kept.map(|(policy, _)| policy.controller), verdict: verdict.judged(horizon) }
    }
}
