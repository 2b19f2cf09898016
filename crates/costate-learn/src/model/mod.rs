//! All that is believed of an environment: how it moves, what it pays, where it starts and what ends it.

mod data;
mod ending;
mod noise;
mod objective;

use std::f64::consts::PI;

use costate_autodiff::Number;
use costate_plants::Interval;
use data::{Data, Row};
pub use ending::Ending;
pub use objective::Objective;
use rayon::prelude::*;

use crate::experience::Experience;
use crate::layout::{Layout, Reading};
use crate::regression::{self, Aim, Axis, Factor, Formula, Sample};
use crate::statistics::{around, deviation, mean};

const MOTION: Aim = Aim { error: 3e-4, terms: 40, heeds_peaks: false };
/// A term that is a thousandth of the reward may be all that prices an action.
const REWARD: Aim = Aim { error: 2e-6, terms: 40, heeds_peaks: true };
/// The reward is known exactly if its error is below this, with at most so many terms for each argument. A long
/// enough formula comes as close to any smooth reward, and says nothing of it beyond the data.
const EXACT: (f64, usize) = (1e-4, 4);
/// A model with smaller errors than this has mostly found the true terms.
const CLOSE: f64 = 2e-3;
/// The least share of a state's data that broadened starts cover.
const BROAD: f64 = 0.1;
/// The steps of a run, until an episode has been seen to be cut off.
const USUAL_HORIZON: usize = 200;

#[derive(Clone, Debug)]
pub struct Model {
    pub layout: Layout,
    /// Where the data lie: per state, action and goal.
    pub axes: Vec<Axis>,
    /// Per state, where episodes begin, and where training does.
    pub starts: Vec<Interval>,
    pub training_starts: Vec<Interval>,
    /// Per state, its change in a step, and the values at which it is clipped.
    pub motion: Vec<Formula>,
    pub stops: Vec<Interval>,
    /// The reward of a step that does not end the episode, and whether it goes by the state after the step.
    pub reward: Formula,
    pub pays_after: bool,
    pub noise: Noise,
    pub ending: Ending,
    /// The episodes that have terminated under a controller.
    pub endings: usize,
    pub horizon: usize,
    /// How much rewards vary, at least under random actions; and the arguments of the best step.
    pub reward_spread: f64,
    pub best: Vec<f64>,
}

/// Standard deviations of white noise. They are zero where the errors are not white.
#[derive(Clone, Debug, Default)]
pub struct Noise {
    /// Per state, in a step.
    pub motion: Vec<f64>,
    pub reward: f64,
}

impl Model {
    pub fn fit(experience: &Experience) -> Self {
        let layout = Layout::find(experience);
        let Data { rows, axes, stops } = Data::new(experience, &layout);
        let starts: Vec<_> = layout.states.iter().map(|&reading| start_range(experience, reading)).collect();
        let sample = |arguments: &[f64], target, row: &Row<'_>| Sample {
            arguments: arguments.to_vec(),
            target,
            weight: row.weight,
        };

        let smooth = Factor::all(&axes, false);
        let change = |(state, reading): (usize, &Reading)| {
            let sample =
                |row: &Row<'_>| sample(&row.before, reading.difference(row.after[state], row.before[state]), row);
            regression::fit(&smooth, &rows.iter().filter(|row| !row.stopped).map(sample).collect::<Vec<_>>(), MOTION)
        };
        let motion = layout.states.par_iter().enumerate().map(change).collect();

        let (rough, live) = (Factor::all(&axes, true), || rows.iter().filter(|row| !row.transition.terminated));
        let reward = |after: bool| {
            let sample =
                |row: &Row<'_>| sample(if after { &row.after } else { &row.before }, row.transition.reward, row);
            (regression::fit(&rough, &live().map(sample).collect::<Vec<_>>(), REWARD), after)
        };
        let first = reward(false);
        let second = (first.0.error > REWARD.error).then(|| reward(true));
        let (reward, pays_after) = second.filter(|it| it.0.error < first.0.error).unwrap_or(first);

        let centre: Vec<f64> = starts.iter().map(|range| range.middle()).collect();
        let best = live().max_by(|a, b| a.transition.reward.total_cmp(&b.transition.reward));
        let horizon = experience.time_limit.unwrap_or(USUAL_HORIZON);
        let mut model = Self {
            ending: Ending::find(experience, &layout, &centre, horizon),
            horizon,
            reward_spread: deviation(live().filter(|row| row.transition.random).map(|row| row.transition.reward)),
            best: best.map_or_else(|| axes.iter().map(|it| it.range.middle()).collect(), |row| row.before.clone()),
            layout,
            axes,
            training_starts: starts.clone(),
            starts,
            motion,
            stops,
            reward,
            pays_after,
            noise: Noise::default(),
            endings: experience.transitions.iter().filter(|it| it.terminated && !it.random).count(),
        };
        model.find_unwrapped_angles();
        model.noise = Noise::find(&model, experience);
        model
    }

    /// A number that counts on past a turn is an angle all the same, if the reward and every motion repeat with it.
    fn find_unwrapped_angles(&mut self) {
        for (state, reading) in self.layout.states.iter_mut().enumerate() {
            let repeats = self.motion.iter().chain([&self.reward]).all(|formula| formula.is_periodic(state));
            if let (Reading::Plain(place), Ending::Never) = (*reading, &self.ending)
                && repeats
                && self.reward.reads(state)
            {
                (*reading, self.axes[state].angle) = (Reading::Wrapped(place), true);
            }
        }
    }

    /// The same for a long way from the starts to the state at `rest`, which is better by `gain`. Such a way is learnt
    /// sooner from everywhere along it than from its beginning alone.
    pub fn broadened(&self, rest: &[f64], gain: f64) -> Self {
        let broad = |((start, axis), rest): ((&Interval, &Axis), &f64)| {
            let turns = axis.angle && (rest - start.middle()).wrap().abs() > 0.5 * PI;
            around(start.middle(), if turns { PI } else { start.radius().max(BROAD * axis.range.radius()) })
        };
        let training_starts = self.starts.iter().zip(&self.axes).zip(rest).map(broad).collect();
        Self { training_starts, reward_spread: self.reward_spread.max(gain), ..self.clone() }
    }

    /// If its ending is a goal: the same with that as a failure, and the most that the ending has paid.
    pub fn shunning(&self) -> Option<(Self, f64)> {
        let Ending::Goal { prize, bounds, .. } = &self.ending else { return None };
        Some((Self { ending: Ending::Failure(bounds.clone()), ..self.clone() }, *prize))
    }

    /// Whether the reward's formula has been found, so that it may be trusted beyond the data.
    pub fn knows_reward(&self) -> bool {
        self.reward.error < EXACT.0 && self.reward.terms.len() <= EXACT.1 * self.axes.len()
    }

    /// Whether the reward may be better anywhere that an episode can go, since its formula has not been found.
    pub fn may_hide_rewards(&self) -> bool {
        !self.knows_reward() && !matches!(self.ending, Ending::Failure(_))
    }

    /// Whether the motion and the reward both fit closely.
    pub fn is_close(&self) -> bool {
        self.error().max(self.reward.error) < CLOSE
    }

    /// The next state, from the state, the action and the goal.
    pub fn next<N: Number>(&self, arguments: &[N]) -> Vec<N> {
        let formulas = self.motion.iter().zip(&self.stops).zip(arguments);
        formulas.map(|((change, stops), &value)| stops.clip(value + change.at(arguments))).collect()
    }

    /// The mean of the motions' errors, each as a share of how that state's steps vary.
    pub fn error(&self) -> f64 {
        mean(self.motion.iter().map(|formula| formula.error))
    }
}

/// The range of a uniform draw that would give these starts.
fn start_range(experience: &Experience, reading: Reading) -> Interval {
    let (seen, count) =
        (reading.axis(experience.starts.iter().map(|it| reading.of(it))).range, experience.starts.len());
    let radius = seen.radius() * (count + 1) as f64 / (count.max(2) - 1) as f64;
    if reading.is_angle() && radius > 0.75 * PI { around(0.0, PI) } else { around(seen.middle(), radius) }
}
