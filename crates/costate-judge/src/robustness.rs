//! The margins of the whole loop, linearised at rest.

use costate_controllers::design::Design;
use costate_plants::{Local, Margins};
use rayon::prelude::*;
use serde::Serialize;

use crate::Named;
use crate::ascent::Derivatives;
use crate::cases::Ranges;
use crate::frequency::LoopResponse;
use crate::linearisation::Linearisation;

/// Up to this many controls, every combination of weak and strong actuators is tried.
const FEW_CONTROLS: usize = 3;
/// The multiplications that one rest point may take where nothing rests, and that all may take together otherwise.
const WORK: usize = 20_000_000;
/// A growth below this need not be known exactly.
const PLAINLY_STABLE: f64 = 0.999;

/// Errors in the actuators that make a loop unstable at rest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fragility {
    /// The factor on each control.
    pub gains: Vec<Named<f64>>,
    /// How much later the commands act, in samples.
    pub delay: f64,
    /// The factor by which a small push then grows in a step.
    pub growth: f64,
    /// The references at that rest point.
    pub at: Vec<Named<f64>>,
}

/// A loop at those of the nominal plant's rest points at which it is stable as it is.
#[derive(Debug)]
pub struct Robustness<'a> {
    design: &'a Design,
    /// The references, the loop there, and its growth with exact actuators.
    rests: Vec<(Vec<f64>, Linearisation<'a>, f64)>,
}

impl<'a> Robustness<'a> {
    /// Linearises the loop for the middle references and at their corners.
    pub fn new(design: &'a Design, derivatives: &Derivatives) -> Self {
        let (problem, mut cases) = (design.problem(), Ranges::new(design, 0, false).nominal_rests());
        let affordable = if crate::never_rests(design) { 1 } else { WORK / derivatives.smooth.memory.end.pow(3) };
        if cases.len() > affordable.max(3) {
            cases.drain(affordable.max(3) - 1..cases.len() - 1);
        }
        let varying = problem.states.len() + problem.controls.len();
        let mut plant = [&design.sampled().step, &problem.dynamics.equations].map(|tape| Local::new(tape, varying));
        let rests = Linearisation::all(design, derivatives, &cases, WORK).into_iter().zip(cases).map(|(at, case)| {
            let growth = at.growth();
            (case.start.reference, at.with_actuators(&mut plant), growth)
        });
        Self { design, rests: rests.filter(|rest| rest.2 < 1.0 + 1e-7).collect() }
    }

    /// The loop for the middle references alone.
    pub fn at_middle(mut self) -> Self {
        let middle = self.design.problem().middle_references();
        self.rests.retain(|(reference, ..)| *reference == middle);
        self
    }

    /// Whether it is stable at any of them. If not, its margins say nothing.
    pub fn is_stable(&self) -> bool {
        !self.rests.is_empty()
    }

    /// The factor by which a small push grows in a step, at worst, with these factors on the controls and so many
    /// samples more delay.
    pub fn growth(&self, gains: &[f64], delay: f64) -> f64 {
        self.rests.iter().map(|(_, at, _)| at.growth_with(gains, &at.lateness(delay), 0.0)).fold(0.0, f64::max)
    }

    /// Per control, the frequency response for the middle references, where the loop has one.
    pub fn responses(&self) -> Vec<LoopResponse> {
        let middle = self.rests.iter().find(|rest| rest.0 == self.design.problem().middle_references());
        middle.map_or(Vec::new(), |(_, at, _)| at.responses())
    }

    /// The worst of the errors within `margins` that make it unstable, if any do.
    pub fn fragility(&self, margins: Margins) -> Option<Fragility> {
        let problem = self.design.problem();
        let mut errors: Vec<(Vec<f64>, f64)> = Vec::new();
        for gains in corners(problem.controls.len()) {
            let gains: Vec<f64> =
                gains.into_iter().map(|high| if high { margins.gain.high } else { margins.gain.low }).collect();
            for error in [(gains.clone(), 0.0), (gains, margins.delay)] {
                let exact = error.1 == 0.0 && error.0.iter().all(|&gain| gain == 1.0);
                errors.extend((!exact && !errors.contains(&error)).then_some(error));
            }
        }
        let rests: Vec<_> =
            self.rests.iter().map(|rest| (rest, [0.0, margins.delay].map(|delay| rest.1.lateness(delay)))).collect();
        let trials: Vec<_> = rests.iter().flat_map(|rest| errors.iter().map(move |error| (rest, error))).collect();
        let unstable =
            trials.into_par_iter().filter_map(|(((reference, at, exact), [prompt, late]), (gains, delay))| {
                let growth = at.growth_with(gains, if *delay == 0.0 { prompt } else { late }, PLAINLY_STABLE);
                // A mode that neither grows nor dies with exact actuators is not their doing.
                (growth >= (exact + 1e-7).max(1.0)).then_some((growth, reference, gains, *delay))
            });
        let (growth, reference, gains, delay) = unstable.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Fragility {
            gains: problem.controls.iter().zip(gains).map(|(it, &gain)| Named::new(&it.name, gain)).collect(),
            delay,
            growth,
            at: problem.references.iter().zip(reference).map(|(it, &value)| Named::new(&it.name, value)).collect(),
        })
    }
}

/// Per combination, which actuators are strong: all of them for a few; or else all, none, each alone, and each but one.
fn corners(controls: usize) -> Vec<Vec<bool>> {
    if controls <= FEW_CONTROLS {
        return (0..1 << controls).map(|bits| (0..controls).map(|index| bits >> index & 1 == 1).collect()).collect();
    }
    let odd_one = |odd: usize| [false, true].map(|others| (0..controls).map(|index| others ^ (index == odd)).collect());
    (0..=controls).flat_map(odd_one).collect()
}
