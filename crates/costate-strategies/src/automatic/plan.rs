//! The settings of one attempt. They are fixed numbers in scaled units, and follow only the problem's size.

use costate_controllers::design::Design;

use super::pilot::Pilot;

/// How an attempt goes about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Improve on the LQR, with a DHP critic.
    Regulate,
    /// Find the way from nothing, with a GDHP critic, whose values let it leave the basin that it starts in.
    Explore,
}

/// One network and its optimiser.
#[derive(Clone, Copy, Debug)]
pub(super) struct NetworkPlan {
    pub width: usize,
    pub rate: f64,
    /// The spread of the first layer's sums, of its biases as a share of that, and of the second layer's sums.
    pub sharpness: f64,
    pub offsets: f64,
    pub depth_gain: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub style: Style,
    pub updates: usize,
    /// Blocks of sixteen runs.
    pub blocks: usize,
    /// Samples in a window, and steps from one to the next.
    pub window: usize,
    pub stride: usize,
    /// The share of a target that is passed back in place of the critic's estimate.
    pub mix: f64,
    pub actor: NetworkPlan,
    pub critic: NetworkPlan,
    pub betas: (f32, f32),
    /// The critic's unit, in typical costs of a sample.
    pub worth: f64,
    /// The longest costate, in the critic's unit, and the longest push on the actor, in mean lengths.
    pub costate_clip: f64,
    pub push_clip: f64,
    /// Errors in the critic's slopes and values count in proportion up to these.
    pub slope_huber: f64,
    pub value_huber: f64,
    pub value_weight: f64,
    /// How much of the law's slope enters the costate.
    pub law_share: f64,
    /// The pull on a command asked for beyond its limit.
    pub overask: f64,
    /// What the future loses over a horizon, at first and in the end.
    pub impatience: (f64, f64),
    /// A run restarts when its largest feature falls below `near`, passes `far`, or at about `lifetime` horizons.
    pub near: f64,
    pub far: f64,
    pub lifetime: f64,
    /// The shares of starts toward the corners, and of those anywhere within `roam` typical sizes of rest.
    pub edges: f64,
    pub roaming: f64,
    pub roam: f64,
}

impl Plan {
    pub fn new(design: &Design, pilot: &Pilot, style: Style, effort: f64) -> Self {
        let layout = design.layout();
        let size = layout.errors + layout.references;
        let width = |base: usize| (base + 2 * size.saturating_sub(4)).next_multiple_of(8).min(128);
        let updates = |base: f64| (base * effort / (pilot.stride as f64).sqrt()).clamp(1.0, 1e9).round() as usize;
        let regulate = Self {
            style,
            updates: updates(2000.0),
            blocks: 1,
            window: 16,
            stride: pilot.stride,
            mix: 0.95,
            actor: NetworkPlan { width: width(24), rate: 0.035, sharpness: 1.0, offsets: 0.5, depth_gain: 2.0 },
            critic: NetworkPlan { width: width(24) / 2, rate: 0.025, sharpness: 2.0, offsets: 0.5, depth_gain: 2.0 },
            betas: (0.6, 0.9),
            worth: 20.0,
            costate_clip: 10.0,
            push_clip: 5.0,
            slope_huber: 0.2,
            value_huber: 0.0,
            value_weight: 0.0,
            law_share: 1.0,
            overask: 0.01,
            impatience: (0.0, 0.0),
            near: 0.4,
            far: 3.0,
            lifetime: 1.0,
            edges: 0.1,
            roaming: 0.0,
            roam: 1.0,
        };
        match style {
            Style::Regulate => regulate,
            Style::Explore => Self {
                updates: updates(3000.0),
                window: 32,
                mix: 0.85,
                actor: NetworkPlan { width: width(24), rate: 0.05, sharpness: 4.0, offsets: 0.35, depth_gain: 0.75 },
                critic: NetworkPlan { width: width(24), rate: 0.035, sharpness: 2.5, offsets: 0.35, depth_gain: 0.75 },
                betas: (0.5, 0.9),
                worth: 10.0,
                costate_clip: 80.0,
                push_clip: 300.0,
                slope_huber: 0.05,
                value_huber: 0.04,
                value_weight: 10.0,
                law_share: 0.9,
                overask: 0.05,
                impatience: (6.0, 0.2),
                near: 0.3,
                far: 4.5,
                lifetime: 0.3,
                edges: 0.0,
                roaming: 0.3,
                ..regulate
            },
        }
    }

    /// The share of the full learning rates at an update: a short warm-up, then a straight fall to almost nothing.
    pub fn pace(update: usize, updates: usize) -> f64 {
        let warm_up = (updates as f64 / 8.0).clamp(1.0, 15.0);
        ((update + 1) as f64 / warm_up).min(1.0) * (1.0 - 0.99 * update as f64 / updates as f64)
    }

    /// The factor on the problem's discount, when a share `done` of the attempt is over.
    pub fn patience(&self, done: f64, horizon: usize) -> f64 {
        let ((first, last), faded) = (self.impatience, (1.5 * done).min(1.0));
        (-first.powf(1.0 - faded) * last.powf(faded) / horizon.max(100 * self.stride) as f64).exp()
    }
}
