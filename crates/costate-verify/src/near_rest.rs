//! What the loop does without noise when it starts at rest.

use costate_autodiff::LANES;
use costate_controllers::Controller;
use costate_controllers::closed_loop::{Mismatch, Smooth};

use crate::ascent::Derivatives;
use crate::cases::Case;
use crate::motion::{is_random, never_rests};
use crate::search::Search;
use crate::settling::SETTLED;
use crate::stability;
use crate::trial::{Depth, Outcome, Trial};
use crate::verdict::{Approach, Fault, Stability};

/// Within this of one, a spectral radius decides nothing.
const MARGINAL: f64 = 1e-7;
/// Within this share of a limit's scale, a rest point lies on that limit.
const ON_LIMIT: f64 = 0.03;

pub struct NearRest {
    pub derivatives: Derivatives,
    pub stability: Stability,
    pub runs: Vec<(Case, Outcome)>,
}

impl NearRest {
    pub fn new(&Search { trial, ranges }: &Search<'_>, controller: &Controller) -> Result<Self, Mismatch> {
        let (problem, moving) = (trial.design.problem(), never_rests(trial.design));
        let derivatives = Derivatives::new(problem, Smooth::new(problem, trial.design.sampled(), controller)?);
        // Each rest point takes work of the cube of the loop's size, and many times that if nothing rests.
        let affordable = 20_000_000 / derivatives.smooth.memory.end.pow(3) / if moving { 100 } else { 1 };
        let mut cases = ranges.at_rest(1 << affordable.clamp(2, if moving { 8 } else { 64 }).ilog2());
        let radii = stability::growth(&trial.rule, &derivatives, &cases);

        let random = is_random(problem, controller);
        let quiet = trial.quiet();
        cases.iter_mut().for_each(|case| case.nominal &= !random);
        // A run from rest would be its own twin.
        let push = |case: &Case, index| ranges.nudged(case, 2.5 * SETTLED, index);
        let tried: Vec<Case> = cases.iter().map(|case| if moving { push(case, 0) } else { case.clone() }).collect();
        let mut outcomes = quiet.run(&tried);
        for outcome in &mut outcomes {
            // Rest need not be a start, so its limits are not judged; and a law made for noise may chatter without it.
            outcome.breach = None;
            outcome.unsettled.take_if(|fault| random && matches!(fault, Fault::KeepsMoving { .. }));
        }

        let (limits, quick) = (quiet.limits(), Trial { depth: Depth::Quick, ..quiet });
        let judge = |(index, (case, &spectral_radius)): (usize, (&Case, &f64))| {
            let outcome = &outcomes[index];
            let kinked = spectral_radius > 1.0 && outcome.unsettled.is_none() && touches_a_limit(outcome, &limits);
            let by_simulation = kinked || (spectral_radius - 1.0).abs() < MARGINAL;
            let pushed = || (0..LANES).map(|index| push(case, index)).collect::<Vec<_>>();
            let stable = if by_simulation { quick.all_pass(&pushed()) } else { spectral_radius < 1.0 };
            Stability { stable, spectral_radius, by_simulation, at: case.describe(problem).split_off(case.rest.len()) }
        };
        let judged = cases.iter().zip(&radii).enumerate().map(judge);
        let stability = judged
            .max_by(|a, b| b.stable.cmp(&a.stable).then(a.spectral_radius.total_cmp(&b.spectral_radius)))
            .expect("the middle references have a rest point");
        Ok(Self { derivatives, stability, runs: tried.into_iter().zip(outcomes).collect() })
    }
}

/// Whether a run keeps close to one end of a limit throughout.
fn touches_a_limit(outcome: &Outcome, limits: &[Approach]) -> bool {
    limits.iter().zip(&outcome.reached).any(|(Approach { limits, .. }, reached)| {
        (reached.high - limits.low).min(limits.high - reached.low) < ON_LIMIT * limits.scale()
    })
}
