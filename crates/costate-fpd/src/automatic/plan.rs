//! The trainer's settings. They are fixed numbers in scaled units, and follow only the problem's size and pace.

use super::anchor::Anchor;
use crate::rule::MOST_PRODUCT_DIMENSIONS;
use crate::{Rule, Task};

/// About this many nodes are evaluated in each update, unless that would leave too short a window.
const NODES_PER_UPDATE: usize = 200;
/// Updates at an effort of one, for a closed loop that forgets within `BRISK` steps.
const UPDATES: f64 = 1500.0;
const BRISK: f64 = 32.0;
/// The highest learning rate, and the updates that it takes to get there.
const RATE: f64 = 0.02;
const WARM_UP: f64 = 15.0;

/// The shape of one network.
#[derive(Clone, Copy, Debug)]
pub(super) struct NetworkPlan {
    pub width: usize,
    /// The spread of the first layer's sums.
    pub sharpness: f64,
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
    pub fn new(task: &Task, anchor: &Anchor, (components, horizon): (usize, usize), effort: f64) -> Self {
        let dimensions = task.states + task.controls;
        let rule = (dimensions <= MOST_PRODUCT_DIMENSIONS).then(|| {
            // Only noise that is wide beside the bends of the costate needs many nodes.
            let (control, state) = match anchor.coarseness {
                _ if components > 1 => (5, 3),
                0.05.. if dimensions < MOST_PRODUCT_DIMENSIONS => (7, 7),
                0.05.. => (5, 5),
                0.01.. => (5, 3),
                _ => (5, 2),
            };
            Rule::product(&[vec![control; task.controls], vec![state; task.states]].concat())
        });
        let nodes = rule.as_ref().map_or(2, |rule| rule.nodes.len()) * components * task.noise_weights.len();
        // Steps that the closed loop takes to forget. A slow one gets longer windows, and fewer of them.
        let memory = (1.0 - anchor.persistence).recip().min(horizon as f64);
        let stretch = (memory / BRISK).clamp(1.0, 8.0);
        let width = |base: usize| (base + 2 * task.point().saturating_sub(4)).next_multiple_of(8).min(128);
        Self {
            components,
            updates: (UPDATES * effort / stretch.sqrt()).clamp(1.0, 1e9) as usize,
            window: ((NODES_PER_UPDATE / (nodes * components)).clamp(4, 16) as f64 * stretch) as usize,
            rule,
            mix: 1.0 - memory.recip(),
            lifetime: 3.0 * memory,
            law: NetworkPlan { width: width(24), sharpness: 1.5 },
            critic: NetworkPlan { width: width(16), sharpness: 2.0 },
        }
    }

    /// The learning rate at an update: a short warm-up, then a fall to almost nothing.
    pub fn rate(&self, update: usize) -> f64 {
        let left = 1.0 - update as f64 / self.updates as f64;
        RATE * ((update + 1) as f64 / WARM_UP).min(1.0) * (0.002 + left * left)
    }
}
