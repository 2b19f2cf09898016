//! Buying margins at the least cost.
//!
//! Near rest a trained law is the LQR, so it has the LQR's margins. Where those are too small, the cost that both are
//! made for, or the estimator, is detuned: in several directions, each just far enough, of which the cheapest is kept.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::{ClosedLoop, Conditions};
use costate_controllers::design::{Design, Detuning};
use costate_controllers::observer;
use costate_judge::{Derivatives, Ranges, Robustness, starts_of};
use costate_plants::Margins;
use rayon::prelude::*;

/// The points at which a direction is tried, and the bisections by which each knob is then turned back.
const RUNGS: usize = 6;
const BISECTIONS: usize = 5;
/// Detunings are priced from starts that are drawn in to this share of their distance from rest.
const NEARBY: f64 = 0.3;

/// One way to detune.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Knob {
    Gentler,
    /// Gentler only where the loop is fast.
    Cautious,
    Bolder,
    /// Loop transfer recovery.
    Recovery,
    FasterFilter,
    SlowerFilter,
    SlowerLoads,
}

/// Knobs, each turned from zero to one.
type Setting = Vec<(Knob, f64)>;

fn detuning(setting: &Setting) -> Detuning {
    let mut detuning = Detuning::default();
    for &(knob, turn) in setting.iter().filter(|(_, turn)| *turn > 0.0) {
        match knob {
            Knob::Gentler => detuning.on_commands = 1e-8 * 1e10_f64.powf(turn),
            Knob::Cautious => detuning.on_effects = 0.01 * 1e5_f64.powf(turn),
            Knob::Bolder => detuning.on_errors = 1e-4 * 1e7_f64.powf(turn),
            Knob::Recovery => detuning.recovery = 300_f64.powf(turn),
            Knob::FasterFilter => detuning.filter_pace = 100_f64.powf(turn),
            Knob::SlowerFilter => detuning.filter_pace = 100_f64.powf(-turn),
            Knob::SlowerLoads => detuning.load_pace = 4_f64.powf(-turn),
        }
    }
    detuning
}

/// Whether the design's LQR, behind its estimator, has these margins. Nothing, if it is nowhere stable at all.
pub(super) fn has(design: &Design, margins: Margins) -> Option<bool> {
    let controller = observer::complete(design, &design.linear_law()).ok()?;
    let linearised = Robustness::new(design, &Derivatives::new(design, &controller).ok()?);
    // A loop that expects late actuators may be unstable with exact ones, and detuning can cure that.
    let curable = design.problem().expected_lateness() > 0.0;
    linearised.is_stable().then(|| linearised.fragility(margins).is_none()).or(curable.then_some(false))
}

/// Whether the optimum has these margins; or nothing, if it is not stable at all. The LQR stands for it only at the middle
/// references: elsewhere a trained law has another gain.
pub(super) fn optimum_has(design: &Design, margins: Margins) -> Option<bool> {
    let controller = observer::complete_steady(design, &design.linear_law()).ok()?;
    let linearised = Robustness::new(design, &Derivatives::new(design, &controller).ok()?).at_middle();
    linearised.is_stable().then(|| linearised.fragility(margins).is_none())
}

/// Whether a detuning is enough. Most that are tried are not, which is far sooner seen behind a steady filter.
pub(super) fn suffices(design: &Design, margins: Margins) -> bool {
    let promising = design.problem().measurements.is_empty() || optimum_has(design, margins) == Some(true);
    promising && has(design, margins) == Some(true)
}

/// The cheapest detuning found that gives the LQR these margins.
pub(super) fn detuned(design: &Design, margins: Margins) -> Option<Design> {
    let enough = |setting: &Setting| design.detuned(detuning(setting)).filter(|it| suffices(it, margins));
    let along = |knobs: Vec<Knob>| {
        let at = |rung: usize| knobs.iter().map(|&knob| (knob, rung as f64 / RUNGS as f64)).collect::<Setting>();
        let (mut setting, mut best) = (1..=RUNGS).map(at).find_map(|it| enough(&it).map(|design| (it, design)))?;
        for knob in 0..setting.len() {
            let mut too_little = if setting.len() == 1 { setting[0].1 - 1.0 / RUNGS as f64 } else { 0.0 };
            // Stated margins are tuned further, in runs.
            for _ in 0..if design.problem().has_stated_margins() { 1 } else { BISECTIONS } {
                let mut less = setting.clone();
                less[knob].1 = too_little.midpoint(setting[knob].1);
                match enough(&less) {
                    Some(design) => (setting, best) = (less, design),
                    None => too_little = less[knob].1,
                }
            }
        }
        Some((price(&best)?, best))
    };
    let cheapest = |directions: Vec<Vec<Knob>>| {
        let found: Vec<(f64, Design)> = directions.into_par_iter().filter_map(along).collect();
        found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, design)| design)
    };
    let [single, combined] = directions(design);
    cheapest(single).or_else(|| cheapest(combined))
}

/// The knobs that the problem has: each alone, and those of the law with those of the estimator.
fn directions(design: &Design) -> [Vec<Vec<Knob>>; 2] {
    let (problem, law) = (design.problem(), [Knob::Cautious, Knob::Gentler, Knob::Bolder]);
    let filter = [Knob::Recovery, Knob::FasterFilter, Knob::SlowerFilter];
    let mut estimator: Vec<_> =
        filter.into_iter().filter(|_| !problem.measurements.is_empty()).map(|it| vec![it]).collect();
    if problem.offset_free {
        let with_loads: Vec<_> = estimator.iter().map(|knobs| vec![knobs[0], Knob::SlowerLoads]).collect();
        estimator.extend(with_loads.into_iter().chain([vec![Knob::SlowerLoads]]));
    }
    let combined = law.iter().flat_map(|&knob| estimator.iter().map(move |others| [&[knob], &others[..]].concat()));
    [law.map(|knob| vec![knob]).into_iter().chain(estimator.clone()).collect(), combined.collect()]
}

/// What the design's LQR costs by the problem's own measure.
fn price(design: &Design) -> Option<f64> {
    let (problem, controller) = (design.problem(), observer::complete(design, &design.linear_law()).ok()?);
    let mut cases = Ranges::new(design, 0, false).nominal(LANES);
    for case in &mut cases {
        for ((value, rest), state) in case.start.state.iter_mut().zip(&case.rest).zip(&problem.states) {
            *value = rest + state.wrapped(*value - rest) * NEARBY;
        }
    }
    let system = ClosedLoop::new(problem, design.sampled(), &controller).ok()?;
    Some(system.costs(&starts_of(&cases), problem.horizon, &Conditions::default()).iter().sum())
}
