//! The trainer's settings. They are fixed numbers in scaled units, and follow only the problem's size and pace.

use super::anchor::Anchor;
use crate::rule::MOST_PRODUCT_DIMENSIONS;
use crate::{Rule, Task};

/// One network and its optimiser.
#[derive(Clone, Copy, Debug)]
pub(super) struct NetworkPlan {
    pub width: usize,
    pub rate: f64,
    pub betas: (f32, f32),
    /// The spread of the first layer's sums.
    pub sharpness: f64,
    /// The longest signal from one sample, in mean lengths.
    pub clip: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub components: usize,
    pub updates: usize,
    /// Steps of the sixteen runs in each update.
    pub window: usize,
    /// If there is none, each sample draws an antithetic pair of its own.
    pub rule: Option<Rule>,
    /// The share of the critic's error at the next step that is passed back.
    pub mix: f64,
    /// The mean number of steps in a run.
    pub lifetime: f64,
    pub law: NetworkPlan,
    pub critic: NetworkPlan,
}

impl Plan {
    pub fn new(task: &Task, anchor: &Anchor, components: usize, effort: f64) -> Self {
        let rule = (task.states + task.controls <= MOST_PRODUCT_DIMENSIONS).then(|| {
            // Only noise that is wide beside the bends of the costate needs many nodes.
            let fine = if task.states + task.controls == 2 && components == 1 { 7 } else { 5 };
            let plant = if anchor.coarseness > 0.05 && components == 1 { fine } else { 3 };
            Rule::product(&[vec![fine; task.controls], vec![plant; task.states]].concat())
        });
        let work =
            rule.as_ref().map_or(2, |rule| rule.nodes.len()) * components * components * task.noise_weights.len();
        let width = |base: f64| (base as usize + 2 * task.point().saturating_sub(4)).next_multiple_of(8).min(128);
        let betas = (0.6, 0.9);
        Self {
            components,
            updates: (2000.0 * effort).clamp(1.0, 1e9) as usize,
            window: if rule.is_some() { (200 / work).clamp(4, 16) } else { 16 },
            rule,
            mix: anchor.persistence.min(0.97),
            lifetime: 3.0 / (1.0 - anchor.persistence),
            law: NetworkPlan { width: width(24.0), rate: 0.02, betas, sharpness: 1.5, clip: 10.0 },
            critic: NetworkPlan { width: width(16.0), rate: 0.02, betas, sharpness: 2.0, clip: 10.0 },
        }
    }

    /// The share of the full learning rates at an update: a short warm-up, then a fall to almost nothing.
    pub fn pace(&self, update: usize) -> f64 {
        let left = 1.0 - update as f64 / self.updates as f64;
        ((update + 1) as f64 / 15.0).min(1.0) * (0.002 + left.powf(2.0))
    }
}
