//! Moving dead times and backlash to where a model fits best.

use rayon::prelude::*;

use super::candidate::Candidate;
use super::dead_time::longest_sought;
use crate::actuator::{Actuator, felt};
use crate::data::Data;

/// The most moves, and the steps of refinement at each.
const MOVES: usize = 6;
const STEPS: usize = 6;
/// A dead time that seems this share of a row off is tried at the next whole row.
const FRACTION: f64 = 0.2;

/// A model with the ways from the inputs to it.
#[derive(Clone)]
pub(super) struct Timed {
    pub candidate: Candidate,
    pub actuators: Vec<Actuator>,
}

/// What may move.
#[derive(Clone, Copy)]
pub(super) struct Free {
    pub delays: bool,
    pub backlash: bool,
}

impl Timed {
    /// Calls `then` with the logged data as this model feels them.
    pub fn on<T>(&self, data: Data<'_>, then: impl FnOnce(Data<'_>) -> T) -> T {
        then(Data { record: &felt(data.record, &self.actuators), ..data })
    }

    pub fn with(&self, candidate: Candidate) -> Self {
        Self { candidate, actuators: self.actuators.clone() }
    }

    pub fn has_backlash(&self) -> bool {
        self.actuators.iter().any(|actuator| actuator.backlash > 0.0)
    }

    /// Fits the weights together with the inputs' slopes by what is free, moves that as far as they say, and repeats.
    pub fn retimed(&self, data: Data<'_>, free: Free) -> Self {
        let (pace, length, most) = (data.summary.pace[0] as f64, data.summary.horizon(), longest_sought(data));
        let (mut best, spreads) = (self.clone(), self.candidate.input_spreads());
        for _ in 0..MOVES {
            let each = || best.actuators.iter().enumerate();
            let delays = each().filter(|(_, it)| free.delays && it.delay >= 0);
            let delays: Vec<_> = delays.map(|(input, it)| it.delay_slope(data.record, input, pace)).collect();
            let (late, mut slopes) = (delays.len(), delays);
            slopes.extend(
                each().filter(|_| free.backlash).map(|(at, it)| it.backlash_slope(data.record, at, spreads[at])),
            );
            if slopes.is_empty() {
                break;
            }
            let (bent, amounts) = best.on(data, |data| best.candidate.refined_along(data, &slopes, length, STEPS));
            let moved = |share: f64| {
                let mut actuators = best.actuators.clone();
                for (index, (slope, amount)) in slopes.iter().zip(&amounts).enumerate() {
                    let (actuator, spread) = (&mut actuators[slope.input], spreads[slope.input]);
                    if index < late {
                        let rows = share * amount.clamp(-2.0, 2.0) * pace;
                        let rows = if rows.abs() > FRACTION { rows.abs().round().max(1.0).copysign(rows) } else { 0.0 };
                        actuator.delay = (actuator.delay + rows as isize).clamp(0, most.cast_signed());
                    } else if (share * amount).abs() > 2e-3 {
                        actuator.backlash = (actuator.backlash + share * amount * spread).clamp(0.0, 2.0 * spread);
                    }
                }
                actuators
            };
            let mut trials = vec![best.actuators.clone(), moved(0.4), moved(1.0)];
            trials.dedup();
            if trials.len() == 1 {
                break;
            }
            let refined = trials.into_par_iter().map(|actuators| {
                let trial = Self { candidate: bent.clone(), actuators };
                trial.with(trial.on(data, |data| bent.refined(data, length, STEPS)))
            });
            let lowest = refined
                .collect::<Vec<_>>()
                .into_iter()
                .min_by(|a, b| a.candidate.misfit.total_cmp(&b.candidate.misfit));
            let Some(next) = lowest.filter(|next| next.candidate.misfit < best.candidate.misfit) else { break };
            if std::mem::replace(&mut best, next).actuators == best.actuators {
                break;
            }
        }
        best
    }
}
