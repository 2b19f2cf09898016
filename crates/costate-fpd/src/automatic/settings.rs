//! The trainer's settings for a fully probabilistic design. They follow only the problem's size and pace.

use costate_strategies::trainer::{NetworkSettings, Profile, Settings, Style};

use super::setup::Setup;
use crate::Rule;
use crate::rule::MOST_PRODUCT_DIMENSIONS;

/// About this many nodes are evaluated in each update, unless that would leave too short a window.
const NODES_PER_UPDATE: usize = 200;
/// Updates at an effort of one, for a closed loop that forgets within `BRISK` steps.
const UPDATES: f64 = 1500.0;
const BRISK: f64 = 32.0;

/// The quadrature over the noise. If there is none, each sample draws an antithetic pair of its own.
pub(super) fn rule(Setup { task, anchor, components, .. }: &Setup<'_>) -> Option<Rule> {
    let dimensions = task.states + task.controls;
    (dimensions <= MOST_PRODUCT_DIMENSIONS).then(|| {
        // Only noise that is wide beside the bends of the costate needs many nodes.
        let (control, state) = match anchor.coarseness {
            _ if *components > 1 => (5, 3),
            0.05.. if dimensions < MOST_PRODUCT_DIMENSIONS => (7, 7),
            0.05.. => (5, 5),
            0.01.. => (5, 3),
            _ => (5, 2),
        };
        Rule::product(&[vec![control; task.controls], vec![state; task.states]].concat())
    })
}

pub(super) fn settings(setup: &Setup<'_>, effort: f64) -> Settings {
    let (&Setup { task, components, .. }, horizon) = (setup, setup.design.problem().horizon);
    let nodes = rule(setup).map_or(2, |rule| rule.nodes.len()) * components * task.noise_weights.len();
    // Steps that the closed loop takes to forget. A slow one gets longer windows, and fewer of them.
    let memory = (1.0 - setup.anchor.persistence).recip().min(horizon as f64);
    let stretch = (memory / BRISK).clamp(1.0, 8.0);
    let network = |base: usize, sharpness: f64| NetworkSettings {
        width: (base + 2 * task.point().saturating_sub(4)).next_multiple_of(8).min(128),
        layers: 2,
        rate: 0.02,
        sharpness,
        offsets: 0.5 * sharpness,
        depth_gain: 1.0,
    };
    let profile = Profile {
        dimensions: task.point(),
        horizon,
        stride: 1,
        cost: 1.0,
        noisy: true,
        uncertain: false,
        limited: false,
    };
    Settings {
        updates: (UPDATES * effort / stretch.sqrt()).clamp(1.0, 1e9) as usize,
        blocks: 1,
        window: ((NODES_PER_UPDATE / (nodes * components)).clamp(4, 16) as f64 * stretch) as usize,
        horizon,
        lifetime: 3.0 * memory / horizon as f64,
        mix: 1.0 - memory.recip(),
        actor: network(24, 1.5),
        critic: network(16, 2.0),
        betas: (0.6, 0.9),
        rate_decay: 2.0,
        // A tight bound would hide from the law how near a run came to being lost.
        costate_clip: 100.0,
        q_u_clip: 10.0,
        edges: 0.25,
        ..Settings::new(&profile, Style::Regulate, effort, 0)
    }
}
