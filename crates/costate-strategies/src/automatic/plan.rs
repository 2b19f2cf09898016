//! The settings of one attempt. They are numbers in scaled units, and follow only the problem's size and the effort.

use costate_controllers::design::{Design, Source};

use super::pilot::Pilot;

/// Each setting has one value for an effort up to this, and another for an effort of one. Short runs do best with
/// small networks and bold steps.
const QUICK_EFFORT: f64 = 0.04;
/// Networks are as narrow as they get up to this many coordinates and references, and from it they widen.
const SMALL: usize = 4;
const WIDEST: f64 = 192.0;
/// Shares of an attempt: from when its own law is worth a scout's time, and until when an apprenticeship lasts.
const SCOUTING_FROM: f64 = 0.15;
const APPRENTICED_UNTIL: f64 = 0.3;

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
    /// Units in each hidden layer, and how many of those there are: two or more.
    pub width: usize,
    pub layers: usize,
    pub rate: f64,
    /// The spreads at first: of the first layer's sums, of its biases, and of the last hidden layer's sums.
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
    /// The power by which the learning rates fall.
    pub cooling: f64,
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
    /// How many times more the critic heeds, at first, a run that beat its value than one that fell short. Its slope
    /// then leads to a cheaper way from the states that just miss it.
    pub optimism: f64,
    /// The push toward a scout's records, in mean pushes; zero for no scout.
    pub imitation: f64,
    /// What is added to that push at first, for records that are known before training.
    pub apprenticeship: f64,
}

/// How the effort and the problem's size bear on the settings.
struct Scaling {
    effort: f64,
    /// From zero at a quick effort to one at a full effort.
    thorough: f64,
    /// How many coordinates and references there are beyond a small problem's.
    large: f64,
    stride: usize,
}

impl Scaling {
    fn new(design: &Design, pilot: &Pilot, effort: f64) -> Self {
        let (layout, thorough) = (design.layout(), (1.0 - effort.ln() / QUICK_EFFORT.ln()).clamp(0.0, 1.0));
        // Commands in flight are many, but much alike.
        let remembered = design.coordinates().iter().filter(|it| matches!(it.source, Source::Command { .. })).count();
        let large = (layout.errors - remembered + remembered.isqrt() + layout.references).saturating_sub(SMALL) as f64;
        Self { effort, thorough, large, stride: pilot.stride }
    }

    fn by_effort(&self, quick: f64, full: f64) -> f64 {
        quick * (full / quick).powf(self.thorough)
    }

    fn updates(&self, base: f64) -> usize {
        (base * self.effort / (self.stride as f64).sqrt()).clamp(1.0, 1e9).round() as usize
    }

    fn network(&self, width: f64, rate: f64, [sharpness, offsets, depth_gain]: [f64; 3]) -> NetworkPlan {
        let widening = (1.0 + self.large / 12.0) * self.effort.max(1.0).powf(0.15);
        // Wide networks take smaller steps, and learn best from weights that keep them nearly linear.
        let (pace, mild) = (widening.powf(-0.7), widening.powf(-0.5));
        NetworkPlan {
            width: 4 * ((width * widening).min(WIDEST) / 4.0).round() as usize,
            layers: 2,
            rate: rate * pace,
            sharpness: sharpness * mild,
            offsets: offsets * mild,
            depth_gain: depth_gain * mild,
        }
    }
}

impl Plan {
    /// `round` counts the earlier attempts in this style. After one, a regulator is calmer and an explorer larger.
    pub fn new(design: &Design, pilot: &Pilot, style: Style, effort: f64, round: u64) -> Self {
        let scaling = Scaling::new(design, pilot, effort);
        let regulator = Self::regulator(design, pilot, &scaling, 0.3_f64.powi(round as i32));
        match (style, round) {
            (Style::Regulate, _) => regulator,
            (Style::Explore, 0) => regulator.explorer(&scaling),
            (Style::Explore, _) => regulator.explorer(&scaling).enlarged(&scaling, round),
        }
    }

    /// `calm` is a factor on the learning rates.
    fn regulator(design: &Design, pilot: &Pilot, scaling: &Scaling, calm: f64) -> Self {
        let (layout, large, by_effort) = (design.layout(), scaling.large, |quick, full| scaling.by_effort(quick, full));
        let (blocks, updates, window) = if large >= 12.0 {
            (4, 1200.0, 10.0)
        } else if (large >= 6.0 || layout.noises > 0) && scaling.effort > 0.5 {
            (2, 2600.0, 18.0)
        } else {
            (1, 2000.0, 18.0)
        };
        // The last overshoot of an arrival may break a limit, and an uncertain plant runs up its cost after arriving.
        let lingers = layout.uncertain > 0 || !design.problem().all_limits().is_empty();
        Self {
            style: Style::Regulate,
            updates: scaling.updates(updates),
            blocks,
            window: by_effort(14.0, window).round() as usize,
            stride: pilot.stride,
            horizon: pilot.horizon.max(100 * pilot.stride),
            mix: 0.975,
            actor: scaling.network(
                by_effort(12.0, 24.0),
                by_effort(0.055, 0.018) * calm,
                [by_effort(0.6, 1.0), 1.0, 2.0],
            ),
            critic: scaling.network(
                by_effort(8.0, 12.0),
                by_effort(0.04, 0.022) * calm,
                [by_effort(0.3, 1.2), by_effort(0.1, 0.8), 1.7],
            ),
            betas: (by_effort(0.5, 0.6) as f32, by_effort(0.8, 0.9) as f32),
            cooling: 0.85,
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
            tremor: if layout.uncertain > 0 { 0.1 } else { 0.0 },
            fence: Vec::new(),
            fence_price: 12.0 * pilot.cost,
            optimism: 1.0,
            imitation: 0.0,
            apprenticeship: 0.0,
        }
    }

    /// An explorer on the same plant.
    fn explorer(self, scaling: &Scaling) -> Self {
        let (thorough, by_effort) = (scaling.thorough, |quick, full| scaling.by_effort(quick, full));
        let (width, careful) = (by_effort(8.0, 24.0), thorough > 0.5);
        let actor = scaling.network(width, by_effort(0.11, 0.03), [by_effort(2.0, 2.8), by_effort(0.6, 1.4), 0.75]);
        Self {
            style: Style::Explore,
            updates: scaling.updates(2800.0),
            blocks: 1,
            window: by_effort(17.0, 32.0).round() as usize,
            mix: by_effort(0.975, 0.885),
            // The best law jumps where the number of swings changes, and a third layer draws those lines more sharply.
            actor: NetworkPlan { layers: if careful { 3 } else { 2 }, ..actor },
            critic: scaling.network(
                width,
                by_effort(0.06, 0.028),
                [by_effort(1.3, 2.5), by_effort(0.6, 0.9), by_effort(1.2, 0.75)],
            ),
            betas: (by_effort(0.4, 0.5) as f32, by_effort(0.825, 0.9) as f32),
            cooling: by_effort(0.85, 1.1),
            gain: by_effort(1.45, 1.2),
            worth: by_effort(4.2, 10.0),
            costate_clip: by_effort(37.0, 80.0),
            push_clip: by_effort(125.0, 300.0),
            huber: by_effort(0.075, 0.05),
            law_share: 0.9,
            overask: by_effort(0.05, 0.03),
            near: by_effort(0.17, 0.08),
            far: 9.0,
            lifetime: 0.35,
            edges: 0.1 * thorough,
            nearby: 0.04,
            roaming: by_effort(0.35, 0.15),
            costly: 0.25 * thorough,
            hand_over: by_effort(6.0, 1.0),
            impatience: (by_effort(50.0, 5.0), by_effort(1.1, 0.1)),
            jitter: by_effort(1.2, 0.2),
            optimism: by_effort(1.0, 1.6),
            imitation: if careful { 10.0 } else { 0.0 },
            ..self
        }
    }

    /// An explorer for a later round: wider, calmer and much longer, and more on the runs that matter most.
    fn enlarged(self, scaling: &Scaling, round: u64) -> Self {
        let widened = |network: NetworkPlan, steps: u64, calm: f64| NetworkPlan {
            width: (4 * (network.width * (3 + steps as usize)).div_ceil(12)).min(WIDEST as usize),
            rate: network.rate * calm / (round as f64).sqrt(),
            ..network
        };
        Self {
            updates: scaling.updates(7500.0),
            imitation: 0.5 * self.imitation,
            actor: widened(self.actor, round, 0.7),
            critic: widened(self.critic, round - 1, 0.5),
            push_clip: 20.0,
            huber: 0.7 * self.huber,
            roaming: 0.3 * self.roaming,
            costly: 0.3 * self.costly,
            ..self
        }
    }

    /// The same explorer, but brief and rash. Its law is often poor, and its records are often new.
    pub fn pioneering(self) -> Self {
        Self { updates: (2 * self.updates).div_ceil(3), optimism: 4.0, ..self }
    }

    /// The same explorer, which takes the ways of the known records before it can settle into its own.
    pub fn apprenticed(self) -> Self {
        Self { apprenticeship: 60.0, ..self }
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
    pub fn pace(&self, update: usize, updates: usize) -> f64 {
        let warm_up = (updates as f64 / 12.0).clamp(1.0, 15.0);
        ((update + 1) as f64 / warm_up).min(1.0) * (1.0 - update as f64 / updates as f64).powf(self.cooling)
    }

    /// The push toward the records, in mean pushes, when a share `done` of the attempt is over.
    pub fn imitating(&self, done: f64) -> f64 {
        let own = if done < SCOUTING_FROM { 0.0 } else { self.imitation };
        own + self.apprenticeship * (1.0 - done / APPRENTICED_UNTIL).max(0.0)
    }

    /// The factor on the problem's discount, when a share `done` of the attempt is over.
    pub fn patience(&self, done: f64) -> f64 {
        let ((first, last), faded) = (self.impatience, (1.5 * done).min(1.0));
        (-first.powf(1.0 - faded) * last.powf(faded) / self.horizon as f64).exp()
    }
}
