//! Smaller laws from a trained one. Each copies it along its own runs, and is then trained on in closed loop.

use std::sync::Arc;

use costate_autodiff::{LANES, Pack, random};
use costate_controllers::design::Design;

use super::attempt::Attempt;
use super::prior::profile;
use super::rollout::Ending;
use super::setup::{Options, Setup};
use crate::trainer::{Agent, Batch, Examples, Guide, Imitation, Phase, Runs, Settings, Style, Trainer};

/// The hidden layers that are tried, from the cheapest on. Each takes about half as much again as the one before.
const SHALLOW: [&[usize]; 10] = [&[], &[1], &[2], &[3], &[4], &[6], &[8], &[12], &[8, 8], &[12, 8]];
const WIDER: [&[usize]; 6] = [&[12, 12], &[16, 16], &[24, 16], &[24, 24], &[32, 32], &[48, 48]];
/// An explorer's law jumps, which three layers copy better than two. How well is partly luck, so these lie closer.
const DEEPER: [&[usize]; 10] = [
    &[12, 8, 8],
    &[12, 12, 8],
    &[12, 12, 12],
    &[16, 12, 12],
    &[16, 16, 12],
    &[16, 16, 16],
    &[24, 16, 16],
    &[24, 24, 24],
    &[32, 32, 24],
    &[40, 40, 32],
];
/// A student is worth training only if it has at most this share of the teacher's weights.
const WORTHWHILE: f64 = 0.8;
/// Far from those of the attempts and the checks.
const FIRST_STREAM: u64 = 1 << 40;
/// Blocks of the teacher's runs, and the share of them that start at or toward the corners.
const BLOCKS: usize = 128;
const EDGES: f64 = 0.35;
/// In scales from rest: where a run has arrived, and within which its steps teach little.
const ARRIVED: f64 = 0.03;
const HOME: f64 = 0.1;
/// A student's updates as a share of its teacher's, and its pace.
const BRIEFER: f64 = 0.8;
const PACE: f64 = 0.8;
const MOST_MENDS: usize = 2;
/// A check's failures below this are close calls with a limit, on which the verdict will decide.
const CLOSE_CALLS: f64 = 1e-4;

/// A trained agent, ready to teach.
pub struct Teacher<'a> {
    setup: Setup<'a>,
    agent: &'a Agent,
    runs: Recording,
}

/// A smaller law, trained but not checked.
pub struct Student(Attempt);

impl Student {
    /// Its actor, with the critic.
    pub fn agent(&self) -> &Agent {
        self.0.trainer.agent()
    }
}

/// The teacher's runs, as [`Examples`].
#[derive(Default)]
struct Recording {
    paths: Vec<Vec<f32>>,
    chances: Vec<f64>,
}

impl Examples for Recording {
    fn chances(&self) -> &[f64] {
        &self.chances
    }

    fn path(&self, run: usize) -> &[f32] {
        &self.paths[run]
    }
}

/// Keeps an explorer's student to its teacher's ways to rest.
struct Reminder<'a>(&'a Recording, &'a mut Imitation);

impl Guide for Reminder<'_> {
    fn pull(&mut self, _: usize, agent: &Agent, force: f64) -> Option<&[f32]> {
        self.1.gradient(self.0, agent, force)
    }
}

impl<'a> Teacher<'a> {
    /// Records the runs of an agent that was trained on this design.
    pub fn new(design: &'a Design, agent: &'a Agent, options: Options) -> Self {
        let (setup, layout) = (Setup::new(design, options), design.layout());
        let (calibration, mut starts, mut runs) = (&setup.calibration, setup.starts.clone(), Recording::default());
        let mut rollout = setup.rollout(&agent.law());
        let (metric, rng) = (rollout.metric.clone(), &mut random::stream(options.seed, FIRST_STREAM));
        for _ in 0..BLOCKS {
            let (mut block, mut steps, mut lengths) = (Runs::new(layout), Vec::<Batch>::new(), [0; LANES]);
            starts.draw(&mut block, 0..LANES, EDGES, rng);
            let watch = |count: usize, inputs: &[Batch], outputs: &[Batch]| {
                if count.is_multiple_of(calibration.stride) {
                    let seen = [0..layout.errors, layout.context(), layout.asked()].map(|part| &inputs[part]);
                    steps.extend(seen.into_iter().flatten().chain(&outputs[layout.given()]));
                    let distances = metric.distance(inputs);
                    let is_telling = |lane: &usize| count == 0 || distances.lane(*lane) > HOME;
                    (0..LANES).filter(is_telling).for_each(|lane| lengths[lane] = steps.len());
                }
            };
            rollout.run(&block, Ending::new(calibration.horizon, ARRIVED), rng, watch);
            let paths = (0..LANES).map(|lane| steps[..lengths[lane]].iter().map(|entry| entry.0[lane]).collect());
            runs.paths.extend(paths.filter(|path: &Vec<f32>| path.iter().all(|entry| entry.is_finite())));
        }
        runs.chances = (1..=runs.paths.len()).map(|count| count as f64).collect();
        Self { setup, agent, runs }
    }

    /// The hidden layers of the students that are worth training, from the cheapest on.
    pub fn ladder(&self) -> Vec<&'static [usize]> {
        let is_smaller =
            |hidden: &&[usize]| self.agent.weights_with(hidden) as f64 <= WORTHWHILE * self.agent.weights() as f64;
        let larger = if self.agent.style() == Style::Explore { &DEEPER[..] } else { &WIDER };
        SHALLOW.iter().chain(larger).copied().filter(is_smaller).collect()
    }

    /// Trains a student with these hidden layers.
    pub fn teach(&self, hidden: &[usize]) -> Student {
        let (setup, style) = (&self.setup, self.agent.style());
        let full = Settings::new(&profile(setup), style, setup.options.effort, 0);
        let settings = Settings { updates: (BRIEFER * full.updates as f64).ceil() as usize, ..full };
        let streams = FIRST_STREAM + ((self.agent.weights_with(hidden) as u64) << 16);
        let [copying, reminding] = [1, 2].map(|before| random::stream(setup.options.seed, streams - before));
        let (agent, phase) = (
            self.agent.distilled(hidden, &self.runs, &settings, copying),
            Phase { pace: PACE, anneals: false, ..Phase::first(settings.updates) },
        );
        let mut imitation = Imitation::new(&agent, reminding);
        let mut trainer = Trainer::of(agent, setup, settings, [setup.options.seed, streams]);
        let mut reminder = Reminder(&self.runs, &mut imitation);
        trainer.train(phase, (style == Style::Explore).then_some(&mut reminder), |_| {});
        Student(Attempt { trainer, shooting: None, imitation })
    }

    /// The student once it passes the trainer's check, after more training from where it fails; if it does.
    pub fn mended(&self, Student(attempt): Student) -> Option<Agent> {
        let law = self.setup.law_of(&attempt);
        let mut candidate = self.setup.checked(attempt, law, 0, 1.0, &[]);
        for _ in 0..MOST_MENDS {
            if candidate.check.failures <= CLOSE_CALLS {
                break;
            }
            candidate = self.setup.mend(candidate, &mut |_, _| {});
        }
        let passes = candidate.check.failures <= CLOSE_CALLS && !candidate.check.fragile;
        candidate.law.agent.filter(|_| passes).map(Arc::unwrap_or_clone)
    }
}
