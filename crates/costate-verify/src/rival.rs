//! Whether another controller is cheaper.

use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Mismatch, Start, discounted_steps};
use costate_controllers::design::Design;
use costate_judge::{Case, Ranges, Trial, mean_and_error, starts_of};
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// Starts that are compared: first a few, and more only while the rival may be the cheaper.
const SAMPLES: [usize; 3] = [16, 64, 256];
/// Standard errors beyond which a difference is no chance.
const SIGNIFICANT: f64 = 2.0;
/// A difference below this share of the cost above rest is rounding.
const NEGLIGIBLE: f64 = 1e-4;

/// Whether `controller` surely saves nothing on a simpler `rival` over the horizon, from the same fresh starts and with
/// the same noise. If the two tie, runs with a change of reference decide. Limits are not judged.
pub fn loses_to(design: &Design, [controller, rival]: [&Controller; 2], seed: u64) -> Result<bool, Mismatch> {
    let [own, other] = [controller, rival].map(|it| ClosedLoop::new(design.problem(), design.sampled(), it));
    let (systems, ranges) = ([own?, other?], Ranges::new(design, seed, false));
    let trials = systems.each_ref().map(|system| Trial::new(&ranges, system));
    // Only one change: where more follow within a dead time, the idlest law is the cheapest.
    let changed_once = |case| {
        let mut case = ranges.with_changes(case, false);
        case.changes.truncate(1);
        case
    };
    let changing = |count| ranges.fresh(0, count).into_iter().map(changed_once).collect();
    Ok(match compare(&trials, |count| ranges.fresh(0, count)) {
        Equal if design.problem().has_changing_references() => compare(&trials, changing).is_ge(),
        order => order.is_ge(),
    })
}

/// The first loop's cost beside the second's. It counts as less unless it surely is not.
fn compare(trials: &[Trial<'_>; 2], cases: impl Fn(usize) -> Vec<Case>) -> Ordering {
    let (steps, mut order) = (discounted_steps(trials[0].design.problem()), Less);
    for cases in SAMPLES.into_iter().map(cases) {
        let [own, other] = trials.each_ref().map(|trial| trial.costs(&cases));
        let gaps: Vec<f64> = own.iter().zip(&other).map(|(own, other)| own - other).collect();
        let above_rest = other.iter().zip(&cases).map(|(cost, case)| (cost - case.rest_cost * steps).abs());
        // A rival that loses a run makes these no numbers.
        let ((gap, error), negligible) =
            (mean_and_error(&gaps), NEGLIGIBLE * above_rest.sum::<f64>() / gaps.len() as f64);
        order = match gap - SIGNIFICANT * error {
            least if least > negligible => Greater,
            least if least > -negligible => Equal,
            _ => Less,
        };
        if gap.is_nan() || gap + error <= -negligible {
            break;
        }
    }
    order
}

/// Uniform starts on the plant with nominal parameters.
pub fn starts_on_nominal_plant(design: &Design, seed: u64, count: usize) -> Vec<Start> {
    starts_of(&Ranges::new(design, seed, false).nominal(count))
}
