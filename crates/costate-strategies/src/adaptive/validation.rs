//! Whether an estimate may be used: it must predict readings that it was not fitted to.
//!
//! Least squares finds some parameters for any data, and blames on them a friction or a delay that the model lacks. So
//! its result is only a candidate. A copy is held still, and competes with the nominal model and the one in use, as in
//! supervisory control (Morse, IEEE Trans. Automatic Control 41(10), 1996). The candidate is adopted once that has explained nearly all
//! that they get wrong, for longer than earlier candidates have failed. If much stays unexplained, no values of the
//! parameters describe the plant, and the nominal ones are used.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::{Memory, below, select};

use super::estimator::Update;
use super::provisional;
use super::scores::{Scores, positive};

/// A step confirms the held candidate if that leaves under this share of the others' squared errors.
const CONFIRMING: f64 = 0.03;
/// Near the noise, where least squares stops, it may leave this share more.
const NEAR_NOISE: f64 = 0.25;
/// It is adopted after this many confirmations in a row, and one more for each failure on record.
const CONFIRMATIONS: f64 = 3.0;
/// The share of a failure that a confirmation takes off the record.
const REDEEMED: f64 = 0.1;
/// The weight of a confirmation that repeats the last ones, while the nominal model is in use.
const REPEATED: f64 = 0.05;
/// So many failures are those of an estimate that is still converging, and do not count against the model.
const GRACE: f64 = 16.0;
/// The record holds at most this share of a horizon, or twice the grace.
const LONGEST_RECORD: f64 = 0.25;
/// The shares of the nominal model's squared errors that stay unexplained when the model fits again, and no longer.
const UNEXPLAINED: (f64, f64) = (0.08, 0.2);
/// The estimate in use is withdrawn at once if its recent squared errors are this many times the nominal model's.
const WORSE: f64 = 2.0;
/// Errors under this share of the largest that the nominal model has lately made are no reason for that.
const NEGLIGIBLE: f64 = 0.02;
/// A withdrawal is forgotten over this many horizons. A second one soon after it means that the model does not fit.
const PROBATION: f64 = 20.0;
/// The share of the recent squared errors that outlasts a step.
const RECENT: f64 = 0.7;

/// The outcome of one step's comparison.
pub(super) struct Validation<'g> {
    /// The change to use.
    pub change: Vec<Var<'g>>,
    /// The flags that any estimate is withdrawn, and that no parameters describe the plant.
    pub rejected: Var<'g>,
    pub misfit: Var<'g>,
}

impl<'g> Validation<'g> {
    /// `candidate` and `adopted` are the changes before this step's `update`. Nothing is decided unless the flag
    /// `allowed` is one. `far` is the flag that the plant is away from rest.
    pub fn review(
        memory: &mut Memory<'g>,
        update: &Update<'g>,
        [candidate, adopted]: [&[Var<'g>]; 2],
        [allowed, far]: [Var<'g>; 2],
        design: &Design,
    ) -> Self {
        let (zero, one, horizon) = (far.constant(0.0), far.constant(1.0), design.problem().horizon as f64);
        let learnt = |name: &str| Cell { learnt: true, ..Cell::new(name) };
        let held = memory.recall_many(&learnt("held change"), candidate.len());
        let names =
            ["confirmations", "failures", "unexplained error", "nominal error", "misfit", "steps without error"];
        let cells @ [streak, failures, unexplained, total, misfit, clean] = names.map(|it| memory.recall(learnt(it)));
        let recent = ["recent adopted error", "recent nominal error"].map(|name| memory.recall(Cell::new(name)));

        let scores = Scores::new(memory, update, [candidate, &held, adopted], allowed);
        let telling = positive(scores.held + scores.nominal + scores.adopted);
        let rival = scores.nominal.max(scores.adopted);
        let confirmed = positive(rival * CONFIRMING + (rival * NEAR_NOISE).min(scores.floor) - scores.held);
        let failed = telling - confirmed;
        // A plant that stands still, perhaps in the grip of friction, confirms the same thing over and over.
        let surplus = scores.nominal.sqrt() - (recent[1] * (1.0 - RECENT)).sqrt();
        let credit = confirmed * positive(surplus.square() - scores.floor).max(is_change(adopted)).max(zero + REPEATED);

        let peak = memory.recall(learnt("largest nominal error"));
        let faded = |before: Var<'g>, now: Var<'g>| select(telling, before * RECENT + now, before);
        let lately = [faded(recent[0], scores.adopted), faded(recent[1], scores.nominal)];
        let worse = telling * positive(lately[0] - lately[1] * WORSE - scores.floor - peak * NEGLIGIBLE);
        memory.store_if_finite(&[peak], &[(peak * (one - telling / horizon)).max(lately[1])]);
        memory.store_if_finite(&recent, &lately.map(|sum| select(worse, zero, sum)));

        let longest = (LONGEST_RECORD * horizon).max(2.0 * GRACE);
        let failures = (failures + failed * (scores.held / scores.significant()).min(one) - credit * REDEEMED)
            .clamp(worse * GRACE, zero + longest);
        let overdue = positive(failures - GRACE);
        let (weight, counted) = (credit + failed, credit + failed * overdue);
        let summed = |sum: Var<'g>, now: Var<'g>| sum * (one - weight / horizon) + now * counted;
        let (unexplained, total) = (summed(unexplained, scores.held), summed(total, scores.nominal));
        let tolerated = total * select(misfit, zero + UNEXPLAINED.0, zero + UNEXPLAINED.1) + scores.floor;
        let misfit = select(telling, positive(unexplained - tolerated), misfit);

        // A horizon of motion in which every model was right clears the record.
        let clean = select(telling, zero, clean + scores.compared * far);
        let streak = select(
            failed.max(worse),
            zero,
            (streak + select(overdue, credit, confirmed)).min(zero + longest + 2.0 * CONFIRMATIONS),
        );
        let next = [streak, failures, unexplained, total, misfit, clean];
        memory.store_if_finite(&cells, &next.map(|value| select(below(clean, horizon), value, zero)));

        // A plant that has become nominal again is no fault of the model.
        let withdrawals = memory.recall(learnt("withdrawals"));
        let count = (withdrawals + worse * positive(lately[1] - scores.floor) - 1.0 / (PROBATION * horizon)).max(zero);
        memory.store(withdrawals, count);
        let misfit = misfit.max(positive(count - 1.5));

        let adopt = confirmed * (one - below(streak - failures, CONFIRMATIONS - 0.5));
        let (mut used, mut rejected) = (adopt, misfit.max(worse) * allowed);
        if provisional::is_unstable(design) {
            let flags = [adopt, rejected, one - below(clean, horizon)];
            let (early, withdrawn) = provisional::review(memory, &scores, flags);
            (used, rejected) = (adopt.max(early), rejected.max(withdrawn));
        }
        let choose = |(&candidate, &adopted): (&_, &_)| select(rejected, zero, select(used, candidate, adopted));
        let change: Vec<_> = update.change.iter().zip(adopted).map(choose).collect();
        let renewed = held.iter().zip(&update.change).map(|(&old, &new)| select(failed.max(adopt), new, old));
        memory.store_many(&held, renewed);

        // Candidates that keep failing, with none adopted, are a misfit too.
        let fruitless = (one - is_change(&change)) * positive(failures - 1.5 * GRACE);
        Self { change, rejected, misfit: misfit.max(fruitless) }
    }
}

/// The flag that a change is not zero.
fn is_change<'g>(change: &[Var<'g>]) -> Var<'g> {
    positive(change[0].graph().sum(change.iter().map(|entry| entry.abs())))
}
