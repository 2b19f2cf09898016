//! Noticing that a trial is lost, and saying why.

use costate_autodiff::{Pack, vectorised};
use costate_critics::Assessment;
use costate_critics::model::Step;

/// What went wrong first.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Cause {
    #[error("state {state} reached {value:.3e}; lower the rates or the first weights, or end runs with a drop")]
    Runaway { state: usize, value: f64 },
    #[error("the critic's estimates are no longer finite; lower its rate, or discount the future")]
    Critic,
    #[error("the actor's controls are no longer finite; lower its rate")]
    Actor,
    #[error("a reference or the utility is not finite")]
    Signal,
}

/// The end of a trial.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("diverged after {step} steps of learning: {cause}")]
pub struct Divergence {
    /// How many steps had been learnt from.
    pub step: u64,
    /// Why.
    pub cause: Cause,
}

/// Keeps the first divergence of each lane.
#[derive(Clone, Debug)]
pub(super) struct Watch<P> {
    /// For each state, the size at which it has run away.
    bounds: Vec<f64>,
    /// One in lanes that have not diverged, and else zero.
    alive: P,
    pub reports: Vec<Option<Divergence>>,
    /// The first lane's report, once no lane is left.
    verdict: Result<(), Divergence>,
}

impl<P: Pack> Watch<P> {
    pub fn new(bounds: Vec<f64>) -> Self {
        Self { bounds, alive: P::splat(1.0), reports: vec![None; P::LANES], verdict: Ok(()) }
    }

    pub fn clear(&mut self) {
        *self = Self::new(std::mem::take(&mut self.bounds));
    }

    /// Looks at the states and references of `point`, which is either end of the step, at the step's controls and
    /// utility, and at the last assessment. Fails once every lane has diverged.
    #[inline(never)]
    pub fn check(&mut self, count: u64, point: &[P], step: &Step<P>, last: &Assessment<P>) -> Result<(), Divergence> {
        let references = &point[step.sizes.varying()..];
        let sound = vectorised!(_ => {
            let (zero, mut sum) = (P::default(), step.utility + last.target[0]);
            for group in [references, step.control(), &last.control_slope] {
                for &value in group {
                    sum = sum + value;
                }
            }
            let mut sound = (sum * 0.0).if_less(P::splat(1.0), self.alive, zero);
            for (&state, &bound) in point.iter().zip(&self.bounds) {
                sound = (state * state).if_less(P::splat(bound * bound), sound, zero);
            }
            (0..P::LANES).fold(true, |all, lane| all & (sound.lane(lane) == self.alive.lane(lane)))
        });
        if !sound {
            self.diagnose(count, point, step, last);
        }
        self.verdict
    }

    #[cold]
    fn diagnose(&mut self, count: u64, point: &[P], step: &Step<P>, last: &Assessment<P>) {
        for lane in 0..P::LANES {
            let lost = |packs: &[P]| packs.iter().any(|pack| !pack.lane(lane).is_finite());
            let runaway = |point: &[P]| {
                let mut states = point.iter().map(|pack| pack.lane(lane)).enumerate().zip(&self.bounds);
                let found = states.find(|&((_, value), &bound)| value.is_nan() || value.abs() >= bound);
                found.map(|((state, value), _)| Cause::Runaway { state, value })
            };
            // In the order in which each can spoil the next.
            let causes = [
                (lost(&last.target) || lost(&last.control_slope)).then_some(Cause::Critic),
                runaway(&step.point),
                lost(&point[step.sizes.varying()..]).then_some(Cause::Signal),
                lost(step.control()).then_some(Cause::Actor),
                runaway(point),
                lost(&[step.utility]).then_some(Cause::Signal),
            ];
            if let (None, Some(cause)) = (self.reports[lane], causes.into_iter().flatten().next()) {
                self.reports[lane] = Some(Divergence { step: count, cause });
                self.alive.set_lane(lane, 0.0);
            }
        }
        if let Some(all) = self.reports.iter().copied().collect::<Option<Vec<_>>>() {
            self.verdict = Err(all[0]);
        }
    }
}
