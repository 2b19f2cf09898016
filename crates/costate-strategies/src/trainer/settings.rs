//! A trainer's settings. They are numbers in scaled units, and follow only the problem's [`Profile`] and the effort.

/// Each setting has one value for an effort up to this, and another for an effort of one. Short runs do best with
/// small networks and bold steps.
const QUICK_EFFORT: f64 = 0.04;
/// Networks are as narrow as they get up to this many coordinates and references, and from it they widen.
const SMALL: usize = 4;
/// An update takes work of the cube of the width, and beyond this factor on it the cost hardly falls.
const MOST_WIDENING: f64 = 4.0;
const WIDEST: f64 = 192.0;
/// Shares of an attempt: from when its own best runs are worth imitating, and until when an apprenticeship lasts.
const IMITATING_FROM: f64 = 0.15;
const APPRENTICED_UNTIL: f64 = 0.3;

/// What a trainer sets out from, which decides its critic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Improve on the LQR, with a DHP critic.
    Regulate,
    /// Find the way from nothing, with a GDHP critic, whose values let it leave the basin that it starts in.
    Explore,
    /// Descend the gradient of the window alone, with no critic. The window is as long as a run, or as its memory.
    Unroll,
    /// Choose among a few commands by an HDP critic. It needs an environment with [`choices`](super::Environment::choices).
    Choose,
}

/// The traits of a problem that settings follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// How many errors and references the networks must tell apart.
    pub dimensions: usize,
    /// The steps in which runs can be expected to settle.
    pub horizon: usize,
    /// Steps that count as one sample, where the plant is sampled much faster than it moves.
    pub stride: usize,
    /// The typical cost of a step.
    pub cost: f64,
    /// Whether the plant has noise.
    pub noisy: bool,
    /// Whether it has uncertain parameters.
    pub uncertain: bool,
    /// Whether it has limits besides those of its controls.
    pub limited: bool,
}

/// One network and its optimiser.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkSettings {
    /// Units in each hidden layer.
    pub width: usize,
    /// How many of those there are: two or more.
    pub layers: usize,
    /// The highest learning rate.
    pub rate: f64,
    /// The standard deviation of the first layer's sums, at first.
    pub sharpness: f64,
    /// That of its biases.
    pub offsets: f64,
    /// That of the last hidden layer's sums.
    pub depth_gain: f64,
}

/// Every number that a [`Trainer`](super::Trainer) goes by.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Which critic it has.
    pub style: Style,
    /// The updates of a first phase.
    pub updates: usize,
    /// Blocks of sixteen runs.
    pub blocks: usize,
    /// Samples in a window.
    pub window: usize,
    /// The share of a window, from its beginning, whose commands the actor improves.
    pub heeded: f64,
    /// Steps from one sample to the next.
    pub stride: usize,
    /// In steps, and never very few samples.
    pub horizon: usize,
    /// TD(λ)'s λ: the share of a target that is passed back in place of the critic's estimate.
    pub mix: f64,
    /// The network that gives the commands.
    pub actor: NetworkSettings,
    /// The network that gives the costate or the value.
    pub critic: NetworkSettings,
    /// The optimiser's factors of forgetting, for the gradient and for its square.
    pub betas: (f32, f32),
    /// The power by which the learning rates fall.
    pub rate_decay: f64,
    /// The actor's unit, in typical commands.
    pub gain: f64,
    /// The critic's unit.
    pub value_scale: f64,
    /// The longest costate, in the critic's unit.
    pub costate_clip: f64,
    /// The longest `Qᵤ` that the actor heeds, in mean lengths.
    pub q_u_clip: f64,
    /// The critic's errors count in proportion up to this.
    pub huber: f64,
    /// How much errors in the value count beside those in its slope.
    pub value_weight: f64,
    /// The factor on `πₓᵀ Qᵤ` in the costate's target. It is one in DHP; a little less tames a young law's slopes.
    pub law_share: f64,
    /// The pull on a command asked for beyond its limit, in mean lengths of `Qᵤ`.
    pub saturation_penalty: f64,
    /// A run restarts when it is nearer to rest than this, in typical sizes.
    pub near: f64,
    /// Or further than this.
    pub far: f64,
    /// Or about this many horizons old.
    pub lifetime: f64,
    /// The share of starts at or toward the corners.
    pub edges: f64,
    /// The share near rest.
    pub nearby: f64,
    /// The share anywhere within the typical sizes. It matters most where the start ranges are narrow.
    pub roaming: f64,
    /// The share where the critic's value is highest. It needs a critic of values.
    pub costly: f64,
    /// The share that repeat a phase's hard starts, if it has any.
    pub replayed: f64,
    /// The depth in the LQR's basin at which the actor takes over from it.
    pub hand_over: f64,
    /// The logarithm of what the future loses over a horizon, at first and in the end.
    pub discount_schedule: (f64, f64),
    /// The share of their full price that limits have at first, while most runs still break them.
    pub first_strictness: f64,
    /// The noise on commands at first, in reaches.
    pub exploration_noise: f64,
    /// The noise that stays. It makes a law pay for gains that leave an uncertain plant barely stable.
    pub lasting_noise: f64,
    /// Per coordinate, a size beyond which runs pay extra; or none.
    pub soft_bounds: Vec<f64>,
    /// The price of doubling that size.
    pub soft_bound_price: f64,
    /// How many times more the critic heeds, at first, a run that beat its value than one that fell short. Its slope
    /// then leads to a cheaper way from the states that just miss it.
    pub optimism: f64,
    /// The pull toward a [`Guide`](super::Guide)'s examples, in mean lengths of `Qᵤ`.
    pub imitation: f64,
    /// What is added to that at first, for examples that are known before training.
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
    fn new(profile: &Profile, effort: f64) -> Self {
        let thorough = (1.0 - effort.ln() / QUICK_EFFORT.ln()).clamp(0.0, 1.0);
        Self { effort, thorough, large: profile.dimensions.saturating_sub(SMALL) as f64, stride: profile.stride }
    }

    fn by_effort(&self, quick: f64, full: f64) -> f64 {
        quick * (full / quick).powf(self.thorough)
    }

    fn updates(&self, base: f64) -> usize {
        (base * self.effort / (self.stride as f64).sqrt()).clamp(1.0, 1e9).round() as usize
    }

    fn network(&self, width: f64, rate: f64, [sharpness, offsets, depth_gain]: [f64; 3]) -> NetworkSettings {
        let widening = (1.0 + self.large / 12.0).min(MOST_WIDENING) * self.effort.max(1.0).powf(0.15);
        // Wide networks take smaller steps, and learn best from weights that keep them nearly linear.
        let (pace, mild) = (widening.powf(-0.7), widening.powf(-0.5));
        NetworkSettings {
            width: 4 * ((width * widening).min(WIDEST) / 4.0).round() as usize,
            layers: 2,
            rate: rate * pace,
            sharpness: sharpness * mild,
            offsets: offsets * mild,
            depth_gain: depth_gain * mild,
        }
    }
}

impl Settings {
    /// The settings that need no tuning. `round` counts the earlier attempts in this style. After one, a regulator is calmer and an explorer larger.
    pub fn new(profile: &Profile, style: Style, effort: f64, round: u64) -> Self {
        let scaling = Scaling::new(profile, effort);
        let regulator = Self::regulator(profile, &scaling, 0.3_f64.powi(round as i32));
        match (style, round) {
            (Style::Regulate, _) => regulator,
            (Style::Unroll, _) => regulator.unrolling(profile, effort, round),
            (Style::Choose, _) => regulator.choosing(profile, effort, round),
            (Style::Explore, 0) => regulator.explorer(profile, &scaling),
            (Style::Explore, _) => regulator.explorer(profile, &scaling).enlarged(&scaling, round),
        }
    }

    /// `calm` is a factor on the learning rates.
    fn regulator(profile: &Profile, scaling: &Scaling, calm: f64) -> Self {
        let (large, by_effort) = (scaling.large, |quick, full| scaling.by_effort(quick, full));
        let (blocks, updates, window) = if large >= 12.0 {
            (4, 1200.0, 10.0)
        } else if (large >= 6.0 || profile.noisy) && scaling.effort > 0.5 {
            (2, 2600.0, 18.0)
        } else {
            (1, 2000.0, 18.0)
        };
        // The last overshoot of an arrival may break a limit, and an uncertain plant runs up its cost after arriving.
        let lingers = profile.uncertain || profile.limited;
        Self {
            style: Style::Regulate,
            updates: scaling.updates(updates),
            blocks,
            window: by_effort(14.0, window).round() as usize,
            heeded: 1.0,
            stride: profile.stride,
            horizon: profile.horizon.max(100 * profile.stride),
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
            rate_decay: 0.85,
            gain: by_effort(3.5, 1.0),
            value_scale: 18.0 * profile.cost * profile.stride as f64,
            costate_clip: by_effort(100.0, 20.0),
            q_u_clip: by_effort(2.0, 5.0),
            huber: by_effort(0.6, 0.3),
            value_weight: 7.0,
            law_share: 0.97,
            saturation_penalty: 0.008,
            near: if lingers { 0.03 } else { by_effort(0.6, 0.45) },
            far: by_effort(1.8, 2.8 + large.min(8.0) / 8.0),
            lifetime: 1.0,
            edges: 0.2,
            nearby: 0.1,
            roaming: 0.0,
            costly: 0.0,
            replayed: 0.2,
            hand_over: 0.0,
            discount_schedule: (0.0, 0.0),
            first_strictness: 0.03,
            exploration_noise: 0.0,
            lasting_noise: if profile.uncertain { 0.1 } else { 0.0 },
            soft_bounds: Vec::new(),
            soft_bound_price: 12.0 * profile.cost,
            optimism: 1.0,
            imitation: 0.0,
            apprenticeship: 0.0,
        }
    }

    /// An explorer on the same plant.
    fn explorer(self, profile: &Profile, scaling: &Scaling) -> Self {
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
            actor: NetworkSettings { layers: if careful { 3 } else { 2 }, ..actor },
            critic: scaling.network(
                width,
                by_effort(0.06, 0.028),
                [by_effort(1.3, 2.5), by_effort(0.6, 0.9), by_effort(1.2, 0.75)],
            ),
            betas: (by_effort(0.4, 0.5) as f32, by_effort(0.825, 0.9) as f32),
            rate_decay: by_effort(0.85, 1.1),
            gain: by_effort(1.45, 1.2),
            value_scale: by_effort(4.2, 10.0) * profile.cost * profile.stride as f64,
            costate_clip: by_effort(37.0, 80.0),
            q_u_clip: by_effort(125.0, 300.0),
            huber: by_effort(0.075, 0.05),
            law_share: 0.9,
            saturation_penalty: by_effort(0.05, 0.03),
            near: by_effort(0.17, 0.08),
            far: 9.0,
            lifetime: 0.35,
            edges: 0.1 * thorough,
            nearby: 0.04,
            roaming: by_effort(0.35, 0.15),
            costly: 0.25 * thorough,
            hand_over: by_effort(6.0, 1.0),
            discount_schedule: (by_effort(50.0, 5.0), by_effort(1.1, 0.1)),
            exploration_noise: by_effort(1.2, 0.2),
            optimism: by_effort(1.0, 1.6),
            imitation: if careful { 10.0 } else { 0.0 },
            ..self
        }
    }

    /// An explorer for a later round: wider, calmer and much longer, and more on the runs that matter most.
    fn enlarged(self, scaling: &Scaling, round: u64) -> Self {
        let widened = |network: NetworkSettings, steps: u64, calm: f64| NetworkSettings {
            width: (4 * (network.width * (3 + steps as usize)).div_ceil(12)).min(WIDEST as usize),
            rate: network.rate * calm / (round as f64).sqrt(),
            ..network
        };
        Self {
            updates: scaling.updates(7500.0),
            imitation: 0.5 * self.imitation,
            actor: widened(self.actor, round, 0.7),
            critic: widened(self.critic, round - 1, 0.5),
            q_u_clip: 20.0,
            huber: 0.7 * self.huber,
            roaming: 0.3 * self.roaming,
            costly: 0.3 * self.costly,
            ..self
        }
    }

    /// The same explorer, but brief and rash. Its law is often poor, and its best trajectories are often new.
    pub fn pioneering(self) -> Self {
        Self { updates: (2 * self.updates).div_ceil(3), optimism: 4.0, ..self }
    }

    /// The same explorer, which takes the ways of the known trajectories before it can settle into its own.
    pub fn apprenticed(self) -> Self {
        Self { apprenticeship: 60.0, ..self }
    }

    /// The same explorer, with more exact gradients from ordinary starts, which refine the ways that it has found.
    pub fn polishing(&self) -> Self {
        Self {
            mix: 0.95,
            law_share: 1.0,
            q_u_clip: 30.0,
            saturation_penalty: 0.3 * self.saturation_penalty,
            roaming: 0.0,
            costly: 0.0,
            imitation: 0.6 * self.imitation,
            ..self.clone()
        }
    }

    /// The same settings, with less to keep a few wild runs from ruling an update, for when those few are the point.
    pub fn heeding_rare_runs(&self) -> Self {
        Self {
            q_u_clip: self.q_u_clip.max(30.0),
            costate_clip: self.costate_clip.max(100.0),
            far: self.far.max(5.0),
            ..self.clone()
        }
    }

    /// The share of the full learning rates at an update: a short warm-up, then a steady fall to nothing.
    pub(super) fn pace(&self, update: usize, updates: usize) -> f64 {
        let warm_up = (updates as f64 / 12.0).clamp(1.0, 15.0);
        ((update + 1) as f64 / warm_up).min(1.0) * (1.0 - update as f64 / updates as f64).powf(self.rate_decay)
    }

    /// The push toward the examples, in mean lengths of `Qᵤ`, when a share `done` of the attempt is over.
    pub(super) fn imitating(&self, done: f64) -> f64 {
        let own = if done < IMITATING_FROM { 0.0 } else { self.imitation };
        own + self.apprenticeship * (1.0 - done / APPRENTICED_UNTIL).max(0.0)
    }

    /// The factor on the problem's discount, when a share `done` of the attempt is over.
    pub(super) fn discount_factor(&self, done: f64) -> f64 {
        let ((first, last), faded) = (self.discount_schedule, (1.5 * done).min(1.0));
        (-first.powf(1.0 - faded) * last.powf(faded) / self.horizon as f64).exp()
    }
}
