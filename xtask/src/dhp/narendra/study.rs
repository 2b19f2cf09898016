//! References, learners and tests on Narendra's plant.

use std::f64::consts::TAU;

use anyhow::Result;
use costate_autodiff::{LANES, Number, Pack, random};
use costate_plants::chapter::Narendra;
use costate_strategies::online::model::{Compiled, Model, Step};
use costate_strategies::online::{
    ActorSettings, CriticSettings, Input, Kind, Learner, Lesson, NetworkSettings, Plan, Preview, Schedule, Settings,
};
use rayon::prelude::*;

use crate::dhp::trials::{Sample, Sixteen, TRIALS, count, in_packs, unless_diverged};
use crate::figure::{Mark, Panel};

pub const PLANT: Compiled<Narendra, 3, 2, 2> = Compiled(Narendra);
pub const TRAINING_STEPS: usize = 20_000;
pub(super) const TEST_STEPS: usize = 300;
pub(super) const REFERENCE_RANGE: f64 = 1.6;
/// A state this many times its range has run away: for `x₁`, at 100.
pub(super) const RUNAWAY: f64 = 62.5;

/// What the two outputs are to follow.
#[derive(Clone, Copy)]
pub enum Signal {
    /// Drawn within ±1.5, and held for four steps.
    Training,
    Sines,
    Constant,
    Noise,
}

impl Signal {
    /// Writes `r₁(t+1)` and `r₂(t+2)` for each step in turn.
    pub fn references<P: Pack>(self, first_trial: u64) -> impl FnMut(&mut [P]) {
        let stream = |lane| random::stream(1 + self as u64, first_trial + lane as u64);
        let mut streams: Vec<_> = (0..P::LANES).map(stream).collect();
        let mut preview = Preview::new(&[(0, 1), (1, 2)], move |time, signals: &mut [P]| {
            let mut draw = || P::from_fn(|lane| random::uniform(&mut streams[lane], -1.5, 1.5));
            let sines =
                |periods: [f64; 2]| P::splat(periods.iter().map(|p| 0.75 * (TAU * time as f64 / p).sin()).sum());
            (signals[0], signals[1]) = match self {
                Self::Training if time % 4 == 0 => (draw(), draw()),
                Self::Training => return,
                Self::Sines => (sines([50.0, 10.0]), sines([30.0, 20.0])),
                Self::Constant => (P::splat(0.0), P::splat(1.5)),
                Self::Noise => (draw(), P::splat(0.0)),
            };
        });
        move |references| preview.advance(references)
    }
}

pub(super) fn network(states: &[f64], rate: f64) -> NetworkSettings {
    let references = [0, 1].map(|index| Input::reference(index, REFERENCE_RANGE));
    NetworkSettings {
        momentum: 0.015,
        ..NetworkSettings::new([&Input::states(states), &references[..]].concat(), 6, rate)
    }
}

/// The chapter's 5-6-2 actor, and the generic critic: plain DHP, 5-6-3, on the actor's inputs.
pub fn settings(first_trial: u64) -> Settings {
    let actor = ActorSettings::bounded(network(&Narendra::RANGES, 0.003), &[1.0; 2]);
    let critic = CriticSettings::new(Kind::Dhp, network(&Narendra::RANGES, 0.01));
    Settings { runaway: RUNAWAY, first_trial, ..Settings::new(actor, critic) }
}

/// One run from the origin.
pub fn plan(steps: usize, learning: bool) -> Plan {
    Plan { learning, ..Plan::new(vec![Lesson::at(&[0.0; 3], steps)], 1) }
}

/// Sixteen learners of any design.
pub(super) trait Tracker: Clone + Send + Sync {
    fn track(&mut self, plan: &Plan, references: Writer<'_>, observe: &mut dyn FnMut(&Step<Sixteen>)) -> Result<()>;
    fn diverged(&self, lane: usize) -> bool;
}

pub(super) type Writer<'a> = &'a mut dyn FnMut(&mut [Sixteen]);

impl<M: Model<Sixteen> + Clone + Send + Sync> Tracker for Learner<Sixteen, M> {
    fn track(&mut self, plan: &Plan, references: Writer<'_>, observe: &mut dyn FnMut(&Step<Sixteen>)) -> Result<()> {
        unless_diverged(self.follow_with(plan, &mut { PLANT }, references, observe)).map(drop)
    }

    fn diverged(&self, lane: usize) -> bool {
        self.divergence(lane).is_some()
    }
}

/// The learners of a hundred trials.
#[derive(Clone)]
pub(super) struct Study<T>(pub Vec<T>);

impl<M: Model<Sixteen> + Clone + Send + Sync> Study<Learner<Sixteen, M>> {
    pub(super) fn generic(model: &M, schedule: Schedule, steps: usize) -> Result<Self> {
        Self::trained(steps, |first| Ok(Learner::new(&settings(first), model.clone(), schedule)?))
    }
}

impl<T: Tracker> Study<T> {
    pub(super) fn trained(steps: usize, novice: impl Fn(u64) -> Result<T> + Sync) -> Result<Self> {
        let learners = in_packs(|first| {
            let mut learner = novice(first)?;
            learner.track(&plan(steps, true), &mut Signal::Training.references(first), &mut |_| {})?;
            Ok(learner)
        });
        Ok(Self(learners?))
    }

    /// Tracks a signal, and keeps the errors over each stretch of `block` steps.
    pub(super) fn run(&mut self, signal: Signal, plan: &Plan, block: usize) -> Result<Errors> {
        let packs = self.0.par_iter_mut().enumerate().map(|(pack, learner)| {
            let (mut squares, mut time) = (vec![[Sixteen::default(); 2]; plan.lessons[0].steps / block], 0);
            learner.track(plan, &mut signal.references((pack * LANES) as u64), &mut |step| {
                let misses = Narendra::misses(step.next_state(), step.reference());
                squares[time / block].iter_mut().zip(misses).for_each(|(sum, miss)| *sum = *sum + miss.square());
                time += 1;
            })?;
            let trial = |lane| {
                let mean =
                    |sum: Sixteen| if learner.diverged(lane) { f64::INFINITY } else { sum.lane(lane) / block as f64 };
                squares.iter().map(|sums| sums.map(mean)).collect()
            };
            Ok((0..LANES).map(trial).collect::<Vec<_>>())
        });
        Ok(Errors(packs.collect::<Result<Vec<_>>>()?.into_iter().flatten().take(TRIALS).collect()))
    }

    /// A test with learning off.
    pub(super) fn frozen(&self, signal: Signal) -> Result<Errors> {
        self.clone().run(signal, &plan(TEST_STEPS, false), TEST_STEPS)
    }

    /// A test with learning on, scored from step 100, and the learners after it.
    pub(super) fn adapting(&self, signal: Signal) -> Result<(Sample, Self)> {
        let mut adapted = self.clone();
        Ok((adapted.run(signal, &plan(TEST_STEPS, true), 100)?.from(1), adapted))
    }

    /// Both outputs of one trial, with their references.
    pub(super) fn panels(&self, title: &str, trial: usize, signal: Signal, plan: &Plan) -> Result<[Panel; 2]> {
        let (pack, lane, mut steps) = (trial / LANES, trial % LANES, Vec::new());
        self.0[pack].clone().track(plan, &mut signal.references((pack * LANES) as u64), &mut |step| {
            let misses = Narendra::misses(step.next_state(), step.reference());
            steps.push([0, 1].map(|output| (step.reference()[output].lane(lane), misses[output].lane(lane))));
        })?;
        Ok([0, 1].map(|output| {
            let course = || (1 + output as u32..).map(f64::from).zip(steps.iter().map(|step| step[output]));
            Panel::new(format!("{title}x{}, trial {trial}", output + 1), "step", "")
                .with(Mark::Line, "actual", course().map(|(time, (desired, miss))| (time, desired + miss)))
                .with(Mark::Dashes, "desired", course().map(|(time, (desired, _))| (time, desired)))
        }))
    }
}

/// For each trial and block of steps, the mean squared errors of both outputs. They are infinite if it diverged.
pub(super) struct Errors(pub Vec<Vec<[f64; 2]>>);

/// The mean of the two outputs' RMS errors over some blocks.
pub(super) fn rms(blocks: &[[f64; 2]]) -> f64 {
    let of = |output: usize| (blocks.iter().map(|block| block[output]).sum::<f64>() / blocks.len() as f64).sqrt();
    (of(0) + of(1)) / 2.0
}

impl Errors {
    pub(super) fn from(&self, block: usize) -> Sample {
        Sample::of(self.0.iter().map(|trial| rms(&trial[block..])))
    }

    pub(super) fn all(&self) -> Sample {
        self.from(0)
    }

    pub(super) fn failed(&self) -> usize {
        count(&self.0, |trial| rms(trial) > 1.0)
    }

    pub(super) fn median_trial(&self) -> usize {
        let median = self.all().median();
        self.0.iter().position(|trial| rms(trial) == median).unwrap_or(0)
    }
}
