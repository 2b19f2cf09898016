//! What the loop does without noise when it starts at rest.

use costate_autodiff::LANES;
use costate_controllers::Controller;
use costate_controllers::closed_loop::Mismatch;
use costate_plants::{Interval, Margins};
use serde::Serialize;

use crate::ascent::Derivatives;
use crate::cases::Case;
use crate::linearisation::Linearisation;
use crate::motion::SETTLED;
use crate::motion::never_rests;
use crate::robustness::{Fragility, Robustness};
use crate::search::Search;
use crate::trial::{Depth, Outcome, Trial};
use crate::{Approach, Named};

/// The most multiplications for one rest point, where nothing rests.
const MOST_WORK: usize = 1_000_000_000;
/// Within this of one, a spectral radius decides nothing.
const MARGINAL: f64 = 1e-7;
/// Within this share of a limit's scale, a rest point lies on that limit.
const ON_LIMIT: f64 = 0.03;

/// The loop near rest.
#[derive(Clone, Debug, Serialize)]
pub struct Stability {
    /// Whether small pushes die away.
    pub stable: bool,
    /// The factor by which the slowest of them changes in a step, at the worst rest point tried.
    pub spectral_radius: f64,
    /// Whether runs from near rest decided instead: where the radius is one, or rest lies on a limit, at which the
    /// loop has a kink and the radius describes only one side.
    pub by_simulation: bool,
    /// The references and uncertain parameters at that rest point.
    pub at: Vec<Named<f64>>,
    /// If it lacks the margins that the problem asks for: the errors in the actuators that it stands least.
    pub fragility: Option<Fragility>,
}

/// All that is judged at rest.
#[derive(Debug)]
pub struct NearRest {
    /// The loop, ready for an ascent.
    pub derivatives: Derivatives,
    /// Whether it is stable, and has its margins.
    pub stability: Stability,
    /// Its runs from rest, without noise.
    pub runs: Vec<(Case, Outcome)>,
}

impl NearRest {
    /// Judges the loop that `search` runs, whose controller this is.
    pub fn new(&Search { trial, ranges }: &Search<'_>, controller: &Controller) -> Result<Self, Mismatch> {
        let (design, problem, moving) = (trial.design, trial.design.problem(), never_rests(trial.design));
        let derivatives = Derivatives::new(design, controller)?;
        // Each rest point takes work of the cube of the loop's size, and many times that if nothing rests.
        let affordable = 20_000_000 / derivatives.smooth.memory.end.pow(3) / if moving { 100 } else { 1 };
        let cases = ranges.at_rest(1 << affordable.clamp(2, if moving { 8 } else { 64 }).ilog2());
        let growth =
            |cases| Linearisation::all(design, &derivatives, cases, MOST_WORK).into_iter().map(|at| at.growth());
        let radii: Vec<f64> = cases.chunks(if moving { 1 } else { LANES }).flat_map(growth).collect();
        // A changed plant has used up some of the margins already.
        let asked = Some(problem.margins).filter(|&margins| margins != Margins::NONE && !ranges.plant_changed);
        let fragility = asked.and_then(|margins| Robustness::new(design, &derivatives).fragility(margins));

        let mut quiet = trial.quiet();
        // Rest need not be a start, so its limits are not judged.
        let limits = quiet.limits.clone();
        quiet.limits.iter_mut().for_each(|limit| limit.limits = Interval::ALL);
        // A run from rest would be its own twin.
        let push = |case: &Case, index| ranges.nudged(case, 2.5 * SETTLED, index);
        let tried: Vec<Case> = cases.iter().map(|case| if moving { push(case, 0) } else { case.clone() }).collect();
        let (outcomes, quick) = (quiet.run(&tried), Trial { depth: Depth::Quick, ..quiet });

        let judge = |(index, (case, &spectral_radius)): (usize, (&Case, &f64))| {
            let outcome = &outcomes[index];
            let kinked = spectral_radius > 1.0 && outcome.unsettled.is_none() && touches_a_limit(outcome, &limits);
            let by_simulation = kinked || (spectral_radius - 1.0).abs() < MARGINAL;
            let pushed = || (0..LANES).map(|index| push(case, index)).collect::<Vec<_>>();
            let stable = if by_simulation { quick.all_pass(&pushed()) } else { spectral_radius < 1.0 };
            let at = case.describe(problem).split_off(case.rest.len());
            Stability { stable, spectral_radius, by_simulation, at, fragility: fragility.clone() }
        };
        let judged = cases.iter().zip(&radii).enumerate().map(judge);
        let stability = judged
            .max_by(|a, b| b.stable.cmp(&a.stable).then(a.spectral_radius.total_cmp(&b.spectral_radius)))
            .expect("the middle references have a rest point");
        Ok(Self { derivatives, stability, runs: tried.into_iter().zip(outcomes).collect() })
    }

    /// Whether it is stable, and stays near rest.
    pub fn is_sound(&self) -> bool {
        self.stability.stable && self.runs.iter().all(|(_, outcome)| outcome.fault().is_none())
    }
}

/// Whether a run keeps close to one end of a limit throughout.
fn touches_a_limit(outcome: &Outcome, limits: &[Approach]) -> bool {
    limits.iter().zip(&outcome.reached).any(|(Approach { limits, .. }, reached)| {
        (reached.high - limits.low).min(limits.high - reached.low) < ON_LIMIT * limits.scale()
    })
}
