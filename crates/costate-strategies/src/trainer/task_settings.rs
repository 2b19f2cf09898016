//! The settings of the two styles that tasks are trained in.

use super::settings::{NetworkSettings, Profile, Settings, Style};

/// Steps of sixteen runs that an actor is trained on, and the fewest and the most updates that they are spread over.
const UNROLLED_STEPS: f64 = 5e5;
const UPDATES: (f64, f64) = (900.0, 5_000.0);

/// Wider for a larger observation, and in a later round.
fn network(profile: &Profile, layers: usize, rate: f64, round: u64) -> NetworkSettings {
    let width = (32 + 8 * (profile.dimensions / 16) + 8 * round as usize).min(96);
    NetworkSettings {
        width,
        layers,
        rate: rate * (32.0 / width as f64).sqrt(),
        sharpness: 1.0,
        offsets: 0.3,
        depth_gain: 1.0,
    }
}

impl Settings {
    /// Backpropagation through a window as long as the profile's horizon, with nothing blended in and nothing clipped.
    pub(super) fn unrolling(self, profile: &Profile, effort: f64, round: u64) -> Self {
        let updates = (UNROLLED_STEPS / profile.horizon as f64).clamp(UPDATES.0, UPDATES.1);
        let actor = network(profile, 2, 0.01, round);
        Self {
            style: Style::Unroll,
            updates: (updates * effort).clamp(1.0, 1e9) as usize,
            blocks: if round > 0 || profile.noisy { 2 } else { 1 },
            window: profile.horizon,
            horizon: profile.horizon,
            mix: 1.0,
            actor,
            critic: NetworkSettings { width: 1, ..actor },
            betas: (0.9, 0.99),
            rate_decay: 1.0,
            gain: 1.0,
            value_scale: profile.cost * profile.horizon as f64,
            costate_clip: 1e6,
            q_u_clip: 1e6,
            law_share: 1.0,
            saturation_penalty: 0.008,
            far: 6.0,
            lifetime: 0.0,
            nearby: 0.0,
            replayed: 0.15,
            first_strictness: 0.1,
            lasting_noise: 0.0,
            ..self
        }
    }

    /// Short windows of greedy moves, on a critic whose future fades over the profile's horizon.
    pub(super) fn choosing(self, profile: &Profile, effort: f64, round: u64) -> Self {
        let unrolling = self.unrolling(profile, effort, round);
        Self {
            style: Style::Choose,
            updates: (7_000.0 * effort).clamp(1.0, 1e9) as usize,
            blocks: 2,
            window: 8,
            mix: 0.8,
            actor: NetworkSettings { rate: 0.002, ..unrolling.actor },
            critic: NetworkSettings { sharpness: 1.5, ..network(profile, 3, 0.009, round) },
            value_scale: 0.7 * profile.cost * profile.horizon as f64,
            huber: 0.05,
            far: 4.0,
            ..unrolling
        }
    }
}
