//! A real episode of a controller, and how it is judged.

use costate_autodiff::random::{self, Stream};

use crate::environment::Error;
use crate::experience::Session;
use crate::policy::{Forecast, Policy};
use crate::statistics::span;

/// An episode whose time is up has done its part if it cost at most this share more than on the model, where it settles.
const AS_FORECAST: f64 = 0.1;
/// A run is lost once a step costs this many times the most that the model foretold, or that is usual.
const LOST: [f64; 2] = [4.0, 20.0];
/// Before a test, so many starts are drawn in search of one from which the model expects the controller to fail.
const SEARCHED_STARTS: usize = 12;
/// Within so many tolerances of rest, the noise of a practice falls to this share, so that it can settle.
const CALM: (f64, f64) = (5.0, 0.2);

/// How a controller's episode ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Its rewards came to those of the model's best steady state, and stayed there.
    Settled,
    /// It reached the goal that ends an episode.
    Arrived,
    /// Its time was up on the way to rest, with the return that the model foretold.
    OnCourse,
    /// The environment ended it with a failure, or its numbers did not stay finite.
    Failed,
    /// It did not settle in its time, or ran away.
    Unsettled,
    /// It did what its model foretold, but that was to stop short of better rewards.
    Short,
    /// The budget ran out before it could tell.
    Cut,
}

impl Outcome {
    /// Whether the controller did its job.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Settled | Self::Arrived | Self::OnCourse)
    }

    /// Whether it did not.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unsettled | Self::Short)
    }
}

/// One real episode of a controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// How it ended.
    pub outcome: Outcome,
    /// Its steps.
    pub steps: usize,
    /// The sum of its rewards.
    pub reward: f64,
    /// By what share its cost above that at rest was more than the model foretold.
    pub surprise: f64,
    /// Whether it failed after it had settled.
    pub relapsed: bool,
}

/// What an episode is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Data, with noise of this share of each action's range. It ends as soon as it has nothing more to show.
    Practice(f64),
    /// Evidence. It ends once it has settled, but not before the steps that are `wanted`. If the budget ends before
    /// those that are `needed`, it shows nothing.
    Test { wanted: usize, needed: usize },
}

/// Runs a controller for one episode.
pub fn run(session: &mut Session<'_>, policy: &Policy, purpose: Purpose, rng: &mut Stream) -> Result<Trial, Error> {
    let (model, is_test) = (policy.model(), matches!(purpose, Purpose::Test { .. }));
    let forecast = begin(session, policy, if is_test { SEARCHED_STARTS } else { 1 })?;
    let (noise, least, patience) = match (purpose, forecast.settles.then_some(forecast.costs.len())) {
        (Purpose::Practice(noise), expected) => (noise, 0, expected.map_or(model.horizon / 2, |steps| steps * 5 / 4)),
        (Purpose::Test { wanted, needed }, expected) => {
            let least = wanted.max(needed);
            (0.0, least, (3 * expected.unwrap_or(0)).max(model.horizon).max(least))
        }
    };
    let peak = span(forecast.costs.iter().copied().take(if forecast.settles { usize::MAX } else { 1 })).high;
    let lost = LOST[usize::from(is_test)] * peak.max(policy.usual_excess);
    let (resting, mut running) = (policy.cost_at_rest(&session.observation), policy.controller.start());
    let (mut costs, mut reward, mut had_settled) = (Vec::<f64>::new(), 0.0, false);
    let outcome = loop {
        let mut action = running.step(&session.observation, &[]);
        let is_near = costs.last().is_some_and(|cost| cost.abs() < CALM.0 * policy.tolerance);
        for (action, bounds) in action.iter_mut().zip(&session.experience.spaces.actions) {
            *action += if is_near { CALM.1 } else { 1.0 } * noise * bounds.radius() * random::normal(rng);
        }
        let arguments = model.layout.arguments(&session.observation, &action);
        let Some(step) = session.step(&action, false)? else { break Outcome::Failed };
        let cost = policy.objective.penalty(&arguments) - step.reward - resting;
        costs.push(cost);
        reward += step.reward;
        if step.terminated {
            break if model.ending.is_goal(step.reward) { Outcome::Arrived } else { Outcome::Failed };
        }
        let (is_settled, is_over) = (policy.has_settled(&costs), step.truncated || session.left == 0);
        had_settled |= is_settled;
        let is_early = forecast.settles && costs.len() < forecast.costs.len();
        if is_settled && (is_over || costs.len() >= least) && !policy.seeks_an_ending() {
            let is_brief = matches!(purpose, Purpose::Test { needed, .. } if costs.len() < needed && !step.truncated);
            break if is_brief { Outcome::Cut } else { Outcome::Settled };
        } else if step.truncated && is_early && surprise(&costs, &forecast, policy) < AS_FORECAST {
            break Outcome::OnCourse;
        } else if step.truncated || costs.len() >= patience || cost > lost || (is_over && had_settled) {
            break Outcome::Unsettled;
        } else if is_over {
            break Outcome::Cut;
        }
    };
    let relapsed = had_settled && outcome.is_failure();
    let is_short = matches!(outcome, Outcome::Settled | Outcome::OnCourse) && policy.stops_short(&session.observation);
    let outcome = if is_short { Outcome::Short } else { outcome };
    Ok(Trial { outcome, steps: session.age, reward, surprise: surprise(&costs, &forecast, policy), relapsed })
}

/// Resets, up to so many times, until the model expects the controller to fail. Resets take no steps.
fn begin(session: &mut Session<'_>, policy: &Policy, resets: usize) -> Result<Forecast, Error> {
    session.reset()?;
    let forecast = policy.forecast(&session.observation);
    if forecast.settles && resets > 1 { begin(session, policy, resets - 1) } else { Ok(forecast) }
}

fn surprise(costs: &[f64], forecast: &Forecast, policy: &Policy) -> f64 {
    let steps = costs.len().min(forecast.costs.len());
    let [real, foretold] = [costs, &forecast.costs].map(|it| it[..steps].iter().sum::<f64>());
    let foretold = foretold + policy.noise_floor * steps as f64;
    (real - foretold) / (foretold.abs() + policy.usual_excess)
}
