//! Lesson plans: runs from chosen starts, with a reset after each drop.

use costate_autodiff::{Pack, random, vectorised};
use costate_critics::model::{Model, Simulator, Step};
use costate_critics::{SetupError, When};
use costate_plants::Interval;

use super::learner::Core;
use super::{Divergence, Learner, Strategy};

/// One run of the plant.
#[derive(Clone, Debug, PartialEq)]
pub struct Lesson {
    /// For each state, the range in which it starts. Each trial draws its own start.
    pub start: Vec<Interval>,
    /// How long it lasts.
    pub steps: usize,
}

impl Lesson {
    /// From exactly this state.
    pub fn at(start: &[f64], steps: usize) -> Self {
        Self { start: start.iter().map(|&value| Interval::new(value, value)).collect(), steps }
    }

    /// From anywhere within these distances of the origin.
    pub fn within(distances: &[f64], steps: usize) -> Self {
        Self { start: distances.iter().map(|&distance| Interval::new(-distance, distance)).collect(), steps }
    }
}

/// Why a plan was not followed to its end.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    /// It does not fit the plant.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// Every trial diverged. This is the first trial's report.
    #[error(transparent)]
    Diverged(#[from] Divergence),
}

/// Lessons in order, for training or for a test.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The lessons.
    pub lessons: Vec<Lesson>,
    /// How many times all are gone through.
    pub passes: usize,
    /// States, each with the open range that it must stay in. Leaving it is a *drop*: that step is learnt from like any
    /// other, and then the plant, but not the lesson's clock, goes back to the start.
    pub drops: Vec<(usize, Interval)>,
    /// Empty, or for each control the largest size of uniform noise to add to it.
    pub exploration: Vec<f64>,
    /// Whether the learner learns.
    pub learning: bool,
}

impl Plan {
    /// A plan to learn from, with neither drops nor exploration.
    pub fn new(lessons: Vec<Lesson>, passes: usize) -> Self {
        Self { lessons, passes, drops: Vec::new(), exploration: Vec::new(), learning: true }
    }

    fn validate<P>(&self, Step { sizes, .. }: &Step<P>) -> Result<(), SetupError> {
        for Lesson { start, .. } in &self.lessons {
            SetupError::count("ranges in a lesson's start", start.len(), sizes.states)?;
            let mut ends = start.iter().flat_map(|range| [range.low, range.high]);
            ends.try_for_each(|end| SetupError::unless(end.is_finite(), "a lesson's start", end, "finite"))?;
        }
        for &(state, _) in &self.drops {
            SetupError::unless(state < sizes.states, "the state of a drop", state as f64, "one of the plant's")?;
        }
        let sources = if self.exploration.is_empty() { sizes.controls } else { self.exploration.len() };
        SetupError::count("sizes of exploration", sources, sizes.controls)
    }
}

impl<P: Pack, M: Model<P>, S: Strategy> Learner<P, M, S> {
    /// Follows a plan on a plant, with any references at zero. Returns how many drops each trial had.
    ///
    /// It goes on while any trial is left: ask [`Learner::divergence`] about each.
    pub fn follow(&mut self, plan: &Plan, plant: &mut dyn Simulator<P>) -> Result<P, PlanError> {
        self.follow_with(plan, plant, &mut |references| references.fill(P::default()), &mut |_| {})
    }

    /// Like [`Learner::follow`]. `references` writes those of each step in turn, one step before it is taken, and
    /// `observe` is shown each step.
    pub fn follow_with(
        &mut self,
        plan: &Plan,
        plant: &mut dyn Simulator<P>,
        references: &mut dyn FnMut(&mut [P]),
        observe: &mut dyn FnMut(&Step<P>),
    ) -> Result<P, PlanError> {
        let Self { core, model, strategy } = self;
        plan.validate(&core.step)?;
        let (sizes, mut drops) = (core.step.sizes, P::default());
        let mut start = vec![P::default(); sizes.states];
        references(&mut core.step.point[sizes.varying()..]);
        for lesson in (0..plan.passes).flat_map(|_| &plan.lessons) {
            for (state, range) in start.iter_mut().zip(&lesson.start) {
                *state = core.draw(*range);
            }
            core.step.point[..sizes.states].copy_from_slice(&start);
            for _ in 0..lesson.steps {
                core.act();
                core.explore(&plan.exploration);
                core.step.utility = plant.step(&core.step.point, &mut core.step.next[..sizes.states]);
                references(&mut core.step.next[sizes.varying()..]);
                observe(&core.step);
                core.check(When::Next)?;
                if plan.learning {
                    core.learn(model, strategy);
                }
                std::mem::swap(&mut core.step.point, &mut core.step.next);
                reset_dropped(&plan.drops, &start, &mut core.step.point, &mut drops);
            }
        }
        // The last step's learning has not been looked at yet.
        core.act();
        core.check(When::Now)?;
        Ok(drops)
    }
}

impl<P: Pack> Core<P> {
    fn draw(&mut self, Interval { low, high }: Interval) -> P {
        P::from_fn(|lane| random::uniform(&mut self.streams[lane], low, high))
    }

    fn explore(&mut self, sizes: &[f64]) {
        for (control, &size) in sizes.iter().enumerate() {
            self.controls()[control] = self.controls()[control] + self.draw(Interval::new(-size, size));
        }
    }
}

/// Puts the lanes that have dropped back to their start, and counts them.
#[inline]
fn reset_dropped<P: Pack>(limits: &[(usize, Interval)], start: &[P], point: &mut [P], drops: &mut P) {
    for &(state, Interval { low, high }) in limits {
        let inside = |point: &[P], lane| (low < point[state].lane(lane)) & (point[state].lane(lane) < high);
        // Drops are rare, and all lanes can be compared at once.
        if P::LANES > 1 && vectorised!(_ => (0..P::LANES).fold(true, |all, lane| all & inside(point, lane))) {
            continue;
        }
        for lane in 0..P::LANES {
            if !inside(point, lane) {
                point.iter_mut().zip(start).for_each(|(state, start)| state.set_lane(lane, start.lane(lane)));
                drops.set_lane(lane, drops.lane(lane) + 1.0);
            }
        }
    }
}
