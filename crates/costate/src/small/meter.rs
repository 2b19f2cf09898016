//! How much more than the full controller another one costs.

use std::cell::RefCell;

use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch, Start};
use costate_controllers::design::Design;
use costate_export::Footprint;
use costate_judge::{Ranges, mean_and_error, starts_of};
use costate_verify::short;

/// Starts that are compared: first a few; more, unless those show a controller to be far too dear; and all of them if
/// that leaves it in doubt.
pub const SAMPLES: [usize; 3] = [64, 512, 4_096];
/// Standard errors beyond which a difference is no chance.
const SIGNIFICANT: f64 = 3.0;
/// Keeps these starts apart from those of the verdict, which must have played no part in the choice.
pub const OTHER_STARTS: u64 = 0x6D65_7465_7200_0000;

/// The full controller's costs over the horizon, from fresh starts.
pub struct Meter<'a> {
    design: &'a Design,
    starts: Vec<Start>,
    conditions: Conditions,
    full: ClosedLoop,
    /// As many as have been needed.
    costs: RefCell<Vec<f64>>,
}

/// A share of the full controller's mean cost.
#[derive(Clone, Copy, Debug)]
pub struct Excess {
    pub mean: f64,
    error: f64,
}

impl Excess {
    /// That of some costs over the `full` controller's from the same starts.
    pub fn of(own: &[f64], full: &[f64]) -> Self {
        let gaps: Vec<f64> = own.iter().zip(full).map(|(own, full)| own - full).collect();
        let (gap, error) = mean_and_error(&gaps);
        let size = mean_and_error(&full[..own.len()]).0.abs().max(f64::MIN_POSITIVE);
        Self { mean: gap / size, error: error / size }
    }

    /// The note on a `law` that has this excess.
    pub fn note(self, law: &str, full: &Controller) -> String {
        format!(
            "This is {law}. It costs {} % {} than the full controller, whose step has {} operations.",
            short(100.0 * self.mean.abs()),
            if self.mean < 0.0 { "less" } else { "more" },
            Footprint::of(full).operations,
        )
    }

    /// Whether it is at most this share, with a standard error to spare.
    pub fn is_within(self, share: f64) -> bool {
        self.mean + self.error <= share
    }
}

impl<'a> Meter<'a> {
    pub fn new(design: &'a Design, full: &Controller, seed: u64) -> Result<Self, Mismatch> {
        let conditions = Conditions { seed: seed ^ OTHER_STARTS, ..Conditions::default() };
        let starts = starts_of(&Ranges::new(design, conditions.seed, false).fresh(0, SAMPLES[2]));
        let full = ClosedLoop::new(design.problem(), design.sampled(), full)?;
        Ok(Self { design, starts, conditions, full, costs: RefCell::default() })
    }

    /// The excess from the same starts and with the same noise. It is rough if it is surely above `share`.
    pub fn excess(&self, controller: &Controller, share: f64) -> Result<Excess, Mismatch> {
        let problem = self.design.problem();
        let system = ClosedLoop::new(problem, self.design.sampled(), controller)?;
        let over = |count: usize| {
            let costs = |system: &ClosedLoop| system.costs(&self.starts[..count], problem.horizon, &self.conditions);
            if self.costs.borrow().len() < count {
                self.costs.replace(costs(&self.full));
            }
            Excess::of(&costs(&system), &self.costs.borrow())
        };
        let rough = over(SAMPLES[0]);
        // A lost run makes these no numbers.
        let finer = if rough.mean - SIGNIFICANT * rough.error <= share { over(SAMPLES[1]) } else { return Ok(rough) };
        Ok(if (finer.mean - share).abs() < finer.error { over(SAMPLES[2]) } else { finer })
    }
}
