//! Recursive least squares for the change, on the model's errors in predicting the next readings.
//!
//! Errors and their slopes pass through the same low-pass filter, which cancels most of the sensors' noise. Nothing is
//! learnt from an error within that noise, from a state that no parameter is moving, or from a one-off outlier.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::observer::{Covariance, Memory, all_finite, below, select};
use costate_plants::symbolic::dot;

use super::error::PredictionError;
use super::model::ParametricModel;
use super::readings::Sample;

/// Each reading's noise, in scales, is first taken to be this, and is then tracked within these bounds at this pace.
const NOISE: f64 = 2e-3;
const NOISE_BOUNDS: (f64, f64) = (2e-4, 5e-2);
const NOISE_PACE: f64 = 0.005;
/// Filtered errors up to this many times the noise teach nothing, and nor do slopes that small.
const DEAD_ZONE: f64 = 4.5;
/// Nor does an error within this many of a Kalman filter's standard deviations, which may be one in the state.
const FILTER_DEVIATIONS: f64 = 4.0;
/// An error is an outlier if it passes the sum of twice the dead zone, this many standard deviations of the
/// estimate, and the effect of this much change.
const OUTLIER_DEVIATIONS: f64 = 4.0;
const SLACK: f64 = 0.1;
/// After this many misfits in a row, it is the plant that has changed. A stuck sensor must free itself sooner.
const PERSISTENT: f64 = 8.0;
/// The misfits that a good step takes off that count: if it shows nothing of the parameters, and if it does.
const DISCOUNTED: (f64, f64) = (0.25, 2.0);
/// The share of its first uncertainty that the estimate regains in a step: always, on a misfit, and while
/// misfits persist.
const FORGETTING: [f64; 3] = [1e-6, 0.01, 0.02];
/// The largest step of the change.
const LONGEST_STEP: f64 = 0.5;
/// The share of its first uncertainty that the estimate regains after such a step.
const STALENESS: f64 = 0.25;
/// The filter remembers about this share of a horizon.
const FILTER_SPAN: f64 = 0.02;

/// The settings that depend on the problem.
#[derive(Clone, Debug)]
pub(super) struct Estimator {
    /// The share of the filter's memory that outlasts a step.
    retention: f64,
    /// The weight of a fresh error, which leaves the filtered noise as large as that of one error.
    intake: f64,
    bounds: Vec<f64>,
}

/// What one step of learning did.
pub(super) struct Update<'g> {
    pub change: Vec<Var<'g>>,
    /// The flags that the estimate moved, and that the model failed to predict.
    pub learning: Var<'g>,
    pub misfit: Var<'g>,
    /// The flags that the readings could be used, and that one of them was an outlier.
    pub measured: Var<'g>,
    pub outlier: Var<'g>,
    /// The errors before the estimate moved, each with its dead zone: filtered, or as they are if not expected.
    pub errors: Vec<(PredictionError<'g>, Var<'g>)>,
}

/// One error of prediction.
struct Residual<'g> {
    error: PredictionError<'g>,
    dead_zone: Var<'g>,
    /// The flag that the error is what the estimate's uncertainty allows.
    expected: Var<'g>,
}

impl Estimator {
    pub fn new(model: &ParametricModel) -> Self {
        let retention = 1.0 - (FILTER_SPAN * model.problem.horizon as f64).clamp(1.0, 50.0).recip();
        // A sensor's noise cancels from one error to the next. Process noise, and a Kalman filter's errors, add up.
        let cancels = model.problem.noise.is_none() && model.problem.measurements.is_empty();
        let intake = if cancels { 1.0 } else { (1.0 - retention * retention).sqrt() };
        Self { retention, intake, bounds: model.estimated.iter().map(|it| it.bound).collect() }
    }

    /// Learns from a sample, where the flag `allowed` is one.
    pub fn learn<'g>(
        &self,
        memory: &mut Memory<'g>,
        sample: &Sample<'g>,
        change: &[Var<'g>],
        allowed: Var<'g>,
    ) -> Update<'g> {
        let (graph, count) = (memory.graph(), change.len());
        let (zero, one) = (graph.constant(0.0), graph.constant(1.0));
        let begun = memory.recall(Cell { learnt: true, ..Cell::new("learning begun") });
        let mut covariance = Covariance::recall(memory, 0, count);
        let cells: Vec<_> = covariance.entries().collect();
        (0..count).for_each(|index| covariance.reset(index, one - begun, one));

        let misfits = memory.recall(Cell::new("misfits"));
        let persistent = one - below(misfits, PERSISTENT);
        let rows: Vec<_> = (0..sample.errors.len())
            .map(|row| Residual::screen(memory, sample, row, &covariance, persistent))
            .collect();
        let all_expected = rows.iter().fold(one, |all, row| all.min(row.expected));
        // A push or a faulty sensor spoils the whole sample. If outliers go on, whatever can be explained is used.
        let usable = sample.measured * all_expected.max(persistent);

        let (mut step, mut outside, mut excited, mut filters) = (vec![zero; count], zero, zero, Vec::new());
        let mut errors = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let (cells, before) = row.error.recall_like(memory, &Cell::new(format!("filtered error {index}")));
            // The cells are in dead zones, so that errors made while the state was unknown count for little later.
            let kept = row.dead_zone * self.retention;
            let filtered = row
                .error
                .zip(&before, |fresh, before| select(usable * row.expected, fresh * self.intake + before * kept, zero));
            errors.push((
                filtered.zip(&row.error, |filtered, fresh| select(row.expected, filtered, fresh)),
                row.dead_zone,
            ));
            let rises_above_noise = |slope: &[Var<'g>]| row.dead_zone.square().if_less(dot(slope, slope), one, zero);
            let informative = rises_above_noise(&filtered.slope);
            outside = outside.max(row.dead_zone.if_less(filtered.candidate.abs(), informative, zero));
            excited = excited.max(informative).max(rises_above_noise(&row.error.slope));

            let weight = informative * allowed;
            let slope: Vec<_> = filtered.slope.iter().map(|&slope| slope * weight).collect();
            let error = filtered.candidate - dot(&slope, &step);
            let excess = error - error.clamp(-row.dead_zone, row.dead_zone);
            // Counting a large error as noise too bounds the step, and keeps a poor fit from looking certain.
            let gain = covariance.observe(&slope, row.dead_zone.square() + (excess * 0.5).square());
            step.iter_mut().zip(gain).for_each(|(step, gain)| *step = *step + gain * excess);
            filters.push((cells, filtered, row.dead_zone));
        }
        let moved = self.moved(change, &step);
        let step: Vec<_> = moved.iter().zip(change).map(|(&new, &old)| new - old).collect();
        // The slopes hold only near the old estimate: after a long step, what was inferred from them is stale.
        let stale = (dot(&step, &step) / LONGEST_STEP.powi(2)).min(one);
        for (cells, filtered, dead_zone) in filters {
            let kept = filtered.after(&step).entries().into_iter().map(|entry| entry * ((one - stale) / dead_zone));
            memory.store_if_finite(&cells, &kept.collect::<Vec<_>>());
        }

        let misfit = outside.max(one - all_expected) * sample.measured;
        let counted = select(
            misfit * excited,
            misfits + 1.0,
            misfits - sample.measured * (excited * (DISCOUNTED.1 - DISCOUNTED.0) + DISCOUNTED.0),
        );
        memory.store(misfits, counted.clamp(zero, zero + 1.5 * PERSISTENT));
        let [always, per_misfit, while_persistent] = FORGETTING;
        let forgetting = misfit * excited * (persistent * while_persistent + per_misfit) + always;
        let forgetting = forgetting * allowed + stale * STALENESS;
        forget(&mut covariance, count, forgetting);
        let sound = memory.store_if_finite(&cells, &covariance.entries().collect::<Vec<_>>());
        memory.store(begun, sound);
        let (measured, outlier) = (sample.measured, sample.measured * (one - all_expected));
        Update { change: moved, learning: outside * allowed, misfit, measured, outlier, errors }
    }

    /// The change after a step, which is shortened if long, and dropped if not finite.
    fn moved<'g>(&self, change: &[Var<'g>], step: &[Var<'g>]) -> Vec<Var<'g>> {
        let (longest, zero) = (step[0].constant(LONGEST_STEP), step[0].constant(0.0));
        let share = longest / step.iter().fold(longest, |most, entry| most.max(entry.abs()));
        let sound = all_finite(zero.graph(), step.iter().copied());
        let moved = |(index, &bound): (usize, &f64)| {
            (change[index].finite_or(zero) + select(sound, step[index] * share, zero)).clamp(zero - bound, zero + bound)
        };
        self.bounds.iter().enumerate().map(moved).collect()
    }
}

/// Moves the covariance of `count` estimates the `share` of the way back to its first value, the identity.
fn forget<'g>(covariance: &mut Covariance<Var<'g>>, count: usize, share: Var<'g>) {
    let (zero, one) = (share.constant(0.0), share.constant(1.0));
    let diagonal = |entry: Var<'g>| -> Vec<Vec<_>> {
        (0..count).map(|row| (0..count).map(|column| if row == column { entry } else { zero }).collect()).collect()
    };
    covariance.propagate(&diagonal((one - share).sqrt()), &diagonal(share.sqrt()));
}

impl<'g> Residual<'g> {
    /// Screens one error, and keeps track of its noise.
    fn screen(
        memory: &mut Memory<'g>,
        sample: &Sample<'g>,
        index: usize,
        covariance: &Covariance<Var<'g>>,
        persistent: Var<'g>,
    ) -> Self {
        let (zero, one) = (persistent.constant(0.0), persistent.constant(1.0));
        let (PredictionError { candidate: error, slope, .. }, spread) =
            (sample.errors[index].clone(), sample.spreads[index]);

        // The lower quartile of the errors' second differences tells the noise, whatever smooth errors the model makes.
        let level = memory.recall(Cell { learnt: true, ..Cell::new(format!("noise level {index}")) });
        let last = memory.recall_many(&Cell::new(format!("last error {index}")), 2);
        let (noise, bend) = (level.exp() * NOISE, error - last[0] * 2.0 + last[1]);
        // Three steps down for one up come to rest at the lower quartile.
        let nudge = bend.abs().if_less(noise * 1.1, zero - 3.0, one) * sample.measured * NOISE_PACE;
        let [low, high] = [NOISE_BOUNDS.0, NOISE_BOUNDS.1].map(|bound| zero + (bound / NOISE).ln());
        memory.store(level, (level + nudge).clamp(low, high));
        memory.store_many(&last, [select(sample.measured, error, zero), last[0]]);

        // A reading that stands still against the model is stuck, and its first move afterwards is false too.
        let dead_zone = (noise * DEAD_ZONE).max(spread * FILTER_DEVIATIONS);
        let was_stuck = memory.recall(Cell::new(format!("stuck {index}")));
        let stuck = sample.repeated[index] * dead_zone.if_less(error.abs(), one, was_stuck);
        memory.store(was_stuck, stuck);
        let allowance = dead_zone * 2.0
            + covariance.variance(&slope).sqrt() * OUTLIER_DEVIATIONS
            + dot(&slope, &slope).sqrt() * SLACK;
        let expected = error.abs().if_less(allowance, one - stuck.max(was_stuck) * (one - persistent), zero);
        Self { error: sample.errors[index].clone(), dead_zone, expected }
    }
}
