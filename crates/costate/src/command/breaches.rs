//! The limits that a simulated run leaves.

use costate::Problem;
use costate::plants::Limit;
use costate::verify::short;

/// What the rounding of single precision may add to a value, relatively.
const ROUNDING: f64 = 1e-6;

pub struct Breaches {
    /// Each limit with, once it is left, the time of that and the value farthest out.
    limits: Vec<(Limit, Option<(f64, f64)>)>,
}

impl Breaches {
    pub fn new(problem: &Problem) -> Self {
        Self { limits: problem.all_limits().into_iter().map(|limit| (limit, None)).collect() }
    }

    /// Takes in the least and the greatest value in a step of each of [`Problem::all_limits`].
    pub fn observe(&mut self, time: f64, values: impl IntoIterator<Item = [f64; 2]>) {
        for ((Limit { bounds, .. }, breach), [low, high]) in self.limits.iter_mut().zip(values) {
            let beyond = |value: f64| bounds.excess(value).abs();
            let value = if beyond(low) > beyond(high) { low } else { high };
            if beyond(value) > ROUNDING * bounds.scale().max(value.abs()) {
                let (_, farthest) = breach.get_or_insert((time, value));
                *farthest = if beyond(value) > beyond(*farthest) { value } else { *farthest };
            }
        }
    }

    /// A sentence for each limit that was left.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.limits.iter().filter_map(|(Limit { name, bounds, .. }, breach)| {
            let (time, farthest) = (*breach)?;
            Some(format!("`{name}` leaves its limits {bounds} at time {time}, and reaches {}", short(farthest)))
        })
    }
}
