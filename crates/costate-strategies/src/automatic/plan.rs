//! The settings of one attempt. They are numbers in scaled units, and follow only the problem's size and the effort.

use costate_controllers::design::{Design, Source};

use super::pilot::Pilot;

/// Each setting has one value for an effort up to this, and another for an effort of one. Short runs do best with
/// small networks and bold steps.
const QUICK_EFFORT: f64 = 0.04;
/// Networks are as narrow as they get up to this many coordinates and references, and from it they widen.
const SMALL: usize = 4;
const WIDEST: f64 = 192.0;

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
    /// The spreads at first: of the first layer's sums, of its biases, and of the second layer's sums.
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
    /// In steps, and never very few samples.
    pub horizon: usize,
    /// The share of a target that is passed back in place of the critic's estimate.
    pub mix: f64,
    pub actor: NetworkPlan,
    pub critic: NetworkPlan,
    pub betas: (f32, f32),
    /// The actor's unit, in typical commands, and the critic's, in typical costs of a sample.
    pub gain: f64,
    pub worth: f64,
    /// The longest costate, in the critic's unit, and the longest push on the actor, in mean lengths.
    pub costate_clip: f64,
    pub push_clip: f64,
    /// Errors in the critic's slopes count in proportion up to this.
    pub huber: f64,
    /// How much of the law's slope enters the costate.
    pub law_share: f64,
    /// The pull on a command asked for beyond its limit, in mean pushes.
    pub overask: f64,
    /// A run restarts when it is nearer to rest than `near`, further than `far`, or about `lifetime` horizons old.
    pub near: f64,
    pub far: f64,
    pub lifetime: f64,
    /// The shares of starts at the corners, near rest, anywhere in the typical sizes, and where the value is highest.
    pub edges: f64,
    pub nearby: f64,
    pub roaming: f64,
    pub costly: f64,
    /// The depth in the LQR's basin at which the actor takes over from it.
    pub hand_over: f64,
    /// What the future loses over a horizon, at first and in the end.
    pub impatience: (f64, f64),
    /// The noise on commands at first, in reaches.
    pub jitter: f64,
    /// The noise that stays. It makes a law pay for gains that leave an uncertain plant barely stable.
    pub tremor: f64,
    /// Per coordinate, a size beyond which runs pay extra, and the price of doubling it; or none.
    pub fence: Vec<f64>,
    pub fence_price: f64,

    /// The push toward a scout's shortcut, in mean pushes; zero for no scouts.
    pub imitation: f64,
}

impl Plan {
    /// `round` counts the failed attempts in this style. After one, a regulator is calmer and an explorer more thorough.
    pub fn new(design: &Design, pilot: &Pilot, style: Style, effort: f64, round: u64) -> Self {
        let (layout, retry) = (design.layout(), round as f64);
        let thorough = (1.0 - effort.ln() / QUICK_EFFORT.ln()).clamp(0.0, 1.0);
        let by_effort = |quick: f64, full: f64| quick * (full / quick).powf(thorough);
        // Commands in flight are many, but much alike.
        let remembered = design.coordinates().iter().filter(|it| matches!(it.source, Source::Command { .. })).count();
        let large = (layout.errors - remembered + remembered.isqrt() + layout.references).saturating_sub(SMALL) as f64;
        let widening = (1.0 + large / 12.0) * effort.max(1.0).powf(0.15);
        let width = |base: f64| 4 * ((base * widening).min(WIDEST) / 4.0).round() as usize;
        // Wide networks take smaller steps, and learn best from weights that keep them nearly linear.
        let (pace, mild) = (widening.powf(-0.7), widening.powf(-0.5));
        let network = |base: f64, rate: f64, [sharpness, offsets, depth_gain]: [f64; 3]| NetworkPlan {
            width: width(base),
            rate: rate * pace,
            sharpness: sharpness * mild,
            offsets: offsets * mild,
            depth_gain: depth_gain * mild,
        };
        let updates = |base: f64| (base * effort / (pilot.stride as f64).sqrt()).clamp(1.0, 1e9).round() as usize;
        let (blocks, calm) = (
            if large >= 12.0 {
                4
            } else if (large >= 6.0 || layout.noises > 0) && effort > 0.5 {
                2
            } else {
                1
            },
            0.3_f64.powf(retry),
        );

        // The last overshoot of an arrival may break a limit, and an uncertain plant runs up its cost after arriving.
        let lingers = layout.uncertain > 0 || !design.problem().all_limits().is_empty();
        let regulate = Self {
            style,
            updates: updates(match blocks {
                1 => 2000.0,
                2 => 2600.0,
                _ => 1200.0,
            }),
            blocks,
            window: by_effort(14.0, if blocks > 2 { 10.0 } else { 18.0 }).round() as usize,
            stride: pilot.stride,
            horizon: pilot.horizon.max(100 * pilot.stride),
            mix: 0.975,
            actor: network(by_effort(12.0, 24.0), by_effort(0.055, 0.018) * calm, [by_effort(0.6, 1.0), 1.0, 2.0]),
            critic: network(
                by_effort(8.0, 12.0),
                by_effort(0.04, 0.022) * calm,
                [by_effort(0.3, 1.2), by_effort(0.1, 0.8), 1.7],
            ),
            betas: (by_effort(0.5, 0.6) as f32, by_effort(0.8, 0.9) as f32),
            gain: by_effort(3.5, 1.0),
            worth: 18.0,
            costate_clip: by_effort(100.0, 20.0),
            push_clip: by_effort(2.0, 5.0),
            huber: by_effort(0.6, 0.3),
            law_share: 0.97,
            overask: 0.008,
            near: if lingers { 0.03 } else { by_effort(0.6, 0.45) },
            far: by_effort(1.8, 2.8 + large.min(8.0) / 8.0),
            lifetime: 1.0,
            edges: 0.2,
            nearby: 0.1,
            roaming: 0.0,
            costly: 0.0,
            hand_over: 0.0,
            impatience: (0.0, 0.0),
            jitter: 0.0,

            fence: Vec::new(),
            fence_price: 12.0 * pilot.cost,
            tremor: if layout.uncertain > 0 { 0.1 } else { 0.0 },
            imitation: 0.0,
        };
        if style == Style::Regulate {
            return regulate;
        }
        let base = |full: f64| by_effort(8.0, full) * (1.0 + retry / 3.0);
        Self {
            updates: updates(2800.0 * (1.0 + retry / 2.0)),
            blocks: 1,
            window: by_effort(17.0, 32.0).round() as usize,
            mix: by_effort(0.975, 0.87),
            actor: network(
                base(32.0),
                by_effort(0.11, 0.036) / (1.0 + retry),
                [by_effort(2.0, 4.0), by_effort(0.6, 1.4), 0.75],
            ),
            critic: network(
                base(24.0),
                by_effort(0.06, 0.035) / (1.0 + retry),
                [by_effort(1.3, 2.5), by_effort(0.6, 0.9), by_effort(1.2, 0.75)],
            ),
            betas: (by_effort(0.4, 0.5) as f32, by_effort(0.825, 0.9) as f32),
            gain: by_effort(1.45, 1.0),
            worth: by_effort(4.2, 10.0),
            costate_clip: by_effort(37.0, 80.0),
            push_clip: by_effort(125.0, 300.0),
            huber: by_effort(0.075, 0.05),
            law_share: 0.9,
            overask: 0.05,
            near: by_effort(0.17, 0.08),
            far: 9.0,
            lifetime: 0.35,
            edges: 0.1 * thorough,
            nearby: 0.04,
            roaming: by_effort(0.35, 0.15),
            costly: 0.25 * thorough,
            hand_over: by_effort(6.0, 1.0),
            impatience: (by_effort(50.0, 5.0), by_effort(1.1, 0.1)),
            jitter: by_effort(1.2, 0.3),
            imitation: if thorough > 0.5 { 18.0 } else { 0.0 },
            ..regulate
        }
    }

    /// The same plan with less to keep a few wild runs from ruling an update, for when those few are the point.
    pub fn heeding_rare_runs(&self) -> Self {
        Self {
            push_clip: self.push_clip.max(30.0),
            costate_clip: self.costate_clip.max(100.0),
            far: self.far.max(5.0),
            ..self.clone()
        }
    }

    /// The share of the full learning rates at an update: a short warm-up, then a steady fall to nothing.
    pub fn pace(update: usize, updates: usize) -> f64 {
        let warm_up = (updates as f64 / 12.0).clamp(1.0, 15.0);
        ((update + 1) as f64 / warm_up).min(1.0) * (1.0 - update as f64 / updates as f64).powf(0.85)
    }

    /// The factor on the problem's discount, when a share `done` of the attempt is over.
    pub fn patience(&self, done: f64) -> f64 {
        let ((first, last), faded) = (self.impatience, (1.5 * done).min(1.0));
        (-first.powf(1.0 - faded) * last.powf(faded) / self.horizon as f64).exp()
    }
}
