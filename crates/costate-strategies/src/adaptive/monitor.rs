//! The watch on learning, which keeps the last good estimate and returns to it.
//!
//! Time is cut into windows. A window is troubled if the plant is far from rest, is not calming down, and often defies
//! the model. A plant that is merely pushed about, or given new set-points, still obeys the model.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::observer::{Memory, below, select};

/// The length of a window: this share of a horizon, and at least this many steps.
const WINDOW: (f64, f64) = (0.25, 25.0);
/// The plant is far from rest above this mean square error, in scales.
const FAR: f64 = 0.01;
/// No error counts as more than this many scales.
const LARGEST_DISTANCE: f64 = 10.0;
/// It is calming down if that error falls to this share of the last window's.
const CALMING: f64 = 0.7;
/// The shares of misfits below which a window is good, and above which it may be troubled.
const MISFITS: (f64, f64) = (0.1, 0.25);
/// After this many troubled windows in a row, the estimate goes back.
const PATIENCE: f64 = 3.0;
/// Learning then pauses for this many windows, times the square of the number of returns so far. If the law as shipped
/// is in trouble too, learning was not the cause, and goes on at once.
const PAUSE: f64 = 200.0;

/// The monitor's memory.
pub(super) struct Monitor<'g> {
    /// Windows until learning goes on.
    pause: Var<'g>,
    distance: Var<'g>,
    window: f64,
}

impl<'g> Monitor<'g> {
    pub fn recall(memory: &mut Memory<'g>, horizon: usize) -> Self {
        let pause = memory.recall(Cell { learnt: true, ..Cell::new("pause") });
        let distance = memory.recall(Cell::new("distance from rest"));
        Self { pause, distance, window: (WINDOW.0 * horizon as f64).max(WINDOW.1).round() }
    }

    /// The flag that learning is paused.
    pub fn paused(&self) -> Var<'g> {
        below(-self.pause, -0.5)
    }

    /// The flag that the plant was far from rest in the last step.
    pub fn is_far(&self) -> Var<'g> {
        below(-self.distance.square(), -FAR)
    }

    /// Takes note of the largest error from rest, in scales, for the next step's review.
    pub fn observe(&self, memory: &mut Memory<'g>, distance: Var<'g>) {
        memory
            .store(self.distance, distance.constant(LARGEST_DISTANCE).min(distance).finite_or(distance.constant(0.0)));
    }

    /// The change to go on with, and the flag that it is an earlier one. The others given are flags too.
    pub fn review(
        &self,
        memory: &mut Memory<'g>,
        change: &[Var<'g>],
        [misfit, active, rejected]: [Var<'g>; 3],
    ) -> (Vec<Var<'g>>, Var<'g>) {
        let distance = self.distance;
        let (zero, one) = (distance.constant(0.0), distance.constant(1.0));
        let names = ["window's steps", "window's error", "window's misfits", "last window's error", "troubled windows"];
        let [steps, error, misfits, last_error, troubles] = names.map(|name| memory.recall(Cell::new(name)));
        let good = memory.recall_many(&Cell { learnt: true, ..Cell::new("last good change") }, change.len());
        let name = "fallbacks: how often the monitor has undone what was learnt";
        let returns = memory.recall(Cell { name: name.into(), learnt: true, public: true });

        let square = distance.square();
        let sums = [steps + 1.0, error + square / self.window, misfits + misfit / self.window];
        let ends = one - below(sums[0], self.window - 0.5);
        memory.store_many(&[steps, error, misfits], sums.map(|sum| select(ends, zero, sum)));
        memory.store(last_error, select(ends, sums[1], last_error));

        let calm = below(sums[1], FAR);
        let troubled =
            (one - calm) * sums[1].if_less(last_error * CALMING, zero, one) * (one - below(sums[2], MISFITS.1));
        let count = select(ends, (troubles + 1.0) * troubled, troubles);
        let learnt = change.iter().chain(&good).fold(zero, |most, entry| most.max(entry.abs()));
        let (exhausted, as_shipped) = ((one - below(count, PATIENCE - 0.5)) * active, below(learnt, 1e-3));
        let back = exhausted * (one - as_shipped);
        let keep = ends * calm.max(below(sums[2], MISFITS.0));
        memory.store(troubles, select(exhausted, zero, count.min(zero + PATIENCE)));
        memory.store(returns, returns + back);
        let pause = (returns + 1.0).min(zero + 16.0).square() * PAUSE;
        memory.store(self.pause, select(exhausted, back * pause, (self.pause - ends).max(zero)));

        // Should the last good estimate fail too, the next return is to the plant as shipped.
        memory.store_many(
            &good,
            good.iter().zip(change).map(|(&good, &now)| select(back.max(rejected), zero, select(keep, now, good))),
        );
        (good.iter().zip(change).map(|(&good, &now)| select(back, good, now)).collect(), back)
    }
}
