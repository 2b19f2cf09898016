//! The rest point as a function of the references, in a form that a controller can carry.

mod broken_line;
mod exact;
mod network;
mod polynomial;
mod survey;

use costate_autodiff::Tape;
use costate_plants::rest::{RestPoint, RestSolver};
use costate_plants::{Limit, Problem};
use survey::{Survey, joined};

use super::Refusal;

const FINE: f64 = 1e-3;
const ACCURATE: f64 = 7e-3;

/// From the references to the states and controls at rest.
#[derive(Clone, Debug)]
pub(super) struct RestMap {
    pub tape: Tape,
    /// Whether it is close enough to the true rest points to hold a controller to.
    pub accurate: bool,
}

impl RestMap {
    /// Solves for rest points over the references' ranges, starting from that at their middle, and fits them.
    pub fn fit(
        problem: &Problem,
        (solver, limits): (&mut RestSolver, &[Limit]),
        middle: &RestPoint,
        scales: &[f64],
    ) -> Result<Self, Refusal> {
        let count = problem.references.len();
        if count == 0 {
            return Ok(Self { tape: Tape::trace(0, |graph, _| graph.constants(&joined(middle))), accurate: true });
        }
        let mut survey = Survey::new(problem, solver, scales, middle);
        let (mut error, mut tape) = survey.polynomial()?;
        if error > ACCURATE && problem.has_moving_references() {
            // Nothing will rest, so the map need only be a smooth point of departure.
            return Ok(Self { tape: survey.tangent()?, accurate: false });
        } else if error > FINE {
            let other = if count == 1 { survey.broken_line()? } else { survey.network(limits)? };
            (error, tape) = if other.0 < error { other } else { (error, tape) };
        }
        Ok(Self { tape, accurate: error <= ACCURATE })
    }
}
