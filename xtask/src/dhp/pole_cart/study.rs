//! How pole-cart learners are set up and trained.

use std::f64::consts::{FRAC_PI_2, PI};

use anyhow::Result;
use costate_autodiff::Pack;
use costate_plants::Interval;
use costate_plants::chapter::{PoleCart, Task};
use costate_strategies::online::model::{Compiled, Model};
use costate_strategies::online::{
    ActorSettings, CriticSettings, Input, Kind, Learner, Lesson, NetworkSettings, Plan, Schedule, Settings,
};

use crate::dhp::trials::{Sample, Sixteen, by_trial, in_packs, unless_diverged};

/// The angles, in degrees, at which the lessons start.
pub const LESSONS: [f64; 6] = [5.0, -2.5, 7.5, -10.0, 2.5, -7.5];

pub type Cart = Compiled<PoleCart, 6, 1>;

/// Two readings of what the chapter leaves open.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The pole drops at 90°, and the first weights are within ±0.01.
    A,
    /// It drops at 180°, and they are within ±0.001.
    B,
}

/// One configuration. With two or three inputs the task is θ-only, and with four or six θ-x.
#[derive(Clone, Copy)]
pub struct Setup {
    pub inputs: usize,
    pub hidden: usize,
    pub schedule: Schedule,
    pub dt: f64,
    pub reading: Reading,
}

impl Setup {
    pub const fn new(inputs: usize, hidden: usize) -> Self {
        Self { inputs, hidden, schedule: Schedule::Classical, dt: 0.05, reading: Reading::A }
    }

    pub fn name(self) -> String {
        format!("{}-{}-1", self.inputs, self.hidden)
    }

    pub fn task(self) -> Task {
        if self.inputs > 3 { Task::AngleAndPosition } else { Task::Angle }
    }

    pub fn cart(self, length: f64) -> Cart {
        Compiled(PoleCart::new(self.task(), length, self.dt))
    }

    pub fn settings(self, first_trial: u64) -> Settings {
        let (seen, rates): (&[usize], _) = match self.inputs {
            2 => (&[3, 4], [0.5, 0.1]),
            3 => (&[3, 4, 5], [0.5, 0.1]),
            4 => (&[0, 1, 3, 4], [0.05, 0.01]),
            _ => (&[0, 1, 2, 3, 4, 5], [0.05, 0.01]),
        };
        let inputs: Vec<_> = seen.iter().map(|&state| Input::state(state, PoleCart::RANGES[state])).collect();
        let initial = if self.reading == Reading::A { 0.01 } else { 0.001 };
        let [actor, critic] = rates.map(|rate| NetworkSettings {
            biased: false,
            initial,
            ..NetworkSettings::new(inputs.clone(), self.hidden, rate)
        });
        let critic = CriticSettings::new(Kind::Dhp, NetworkSettings { slope_offset: 0.1, ..critic });
        // The track has no end.
        let runaway = f64::INFINITY;
        Settings { runaway, first_trial, ..Settings::new(ActorSettings::bounded(actor, &[PoleCart::FORCE]), critic) }
    }

    pub fn learner<P: Pack, M: Model<P>>(self, first_trial: u64, model: M) -> Result<Learner<P, M>> {
        Ok(Learner::new(&self.settings(first_trial), model, self.schedule)?)
    }

    /// Thirty seconds from rest.
    pub fn lesson(self, position: f64, degrees: f64) -> Lesson {
        Lesson::at(&[position, 0.0, 0.0, degrees.to_radians(), 0.0, 0.0], (30.0 / self.dt).round() as usize)
    }

    pub fn plan(self) -> Plan {
        let drop = if self.reading == Reading::A { FRAC_PI_2 } else { PI };
        let lessons = LESSONS.map(|degrees| self.lesson(0.0, degrees)).to_vec();
        Plan { drops: vec![(PoleCart::ANGLE, Interval::new(-drop, drop))], ..Plan::new(lessons, 3) }
    }

    /// A hundred trials with the true model.
    pub fn study(self) -> Result<Study> {
        Study::new(self, &self.plan(), |first| self.learner(first, self.cart(1.0)))
    }
}

/// Trained learners.
pub struct Study<M = Cart> {
    pub setup: Setup,
    pub learners: Vec<Learner<Sixteen, M>>,
    /// During training. A trial that diverged has infinitely many.
    pub drops: Sample,
}

impl<M: Model<Sixteen> + Send + Sync> Study<M> {
    pub fn new(setup: Setup, plan: &Plan, learner: impl Fn(u64) -> Result<Learner<Sixteen, M>> + Sync) -> Result<Self> {
        let packs = in_packs(|first| {
            let mut learner = learner(first)?;
            let drops = unless_diverged(learner.follow(plan, &mut setup.cart(1.0)))?;
            Ok((learner, drops))
        })?;
        let drops = by_trial(&packs, |(learner, drops)| {
            Ok(std::array::from_fn(|lane| learner.divergence(lane).map_or(drops.lane(lane), |_| f64::INFINITY)))
        })?;
        Ok(Self { setup, learners: packs.into_iter().map(|(learner, _)| learner).collect(), drops: Sample::of(drops) })
    }
}
