//! Sines in the equations of states that are not angles. They make wells, which a small network learns slowly unless
//! it is shown them.

use costate_autodiff::{Graph, Node, Unary};
use costate_controllers::design::{Coordinate, Design, Source};

/// Only this many of the equations' sines and cosines are looked at.
const MOST: usize = 64;
/// A sine that turns less than this, in radians over its state's typical size, is all but a line.
const LEAST_TURN: f64 = 2.0;

/// Per coordinate, the lowest frequency at which the equations wave with it alone, in radians per unit.
pub(super) fn frequencies(design: &Design, sizes: &[f64]) -> Vec<Option<f64>> {
    let (problem, graph) = (design.problem(), Graph::new());
    let equations = &problem.dynamics.equations;
    let arguments = equations.nodes().iter().filter_map(|node| match node {
        Node::Unary(Unary::Sin | Unary::Cos, argument) => Some(*argument),
        _ => None,
    });
    let (state, references) = (graph.inputs(problem.states.len()), problem.middle_references());
    let point =
        problem.point(&state, &graph.constants(&design.rest(&references).control), &graph.constants(&references));
    let phases = graph.call(&equations.with_outputs(arguments.take(MOST)), &[&point]);
    let slopes = graph.jacobian(&phases, &state);

    let lowest = |(coordinate, size): (&Coordinate, &f64)| {
        let (Source::State(own), false) = (coordinate.source, coordinate.angle) else { return None };
        let alone =
            slopes.iter().filter(|row| (0..row.len()).all(|other| other == own || row[other].value() == Some(0.0)));
        let steady = alone.filter_map(|row| row[own].value()).map(|slope| slope.abs() * coordinate.unit);
        steady.filter(|frequency| frequency * size > LEAST_TURN).min_by(f64::total_cmp)
    };
    design.coordinates().iter().zip(sizes).map(lowest).collect()
}

#[cfg(test)]
mod tests {
    use costate_equations::ProblemFile;

    use super::*;

    #[test]
    fn only_a_steady_wave_in_one_plain_state_counts() {
        let text = "dt = 0.1\nhorizon = 50\ncost = 'x^2 + y^2 + z^2 + 1 - cos(a) + u^2'\n[parameters]\npitch = 0.5\n\
            [states]\nx = { start = [-4, 4] }\ny = { start = [-4, 4] }\nz = { start = [-4, 4] }\n\
            a = { start = [-3, 3], angle = true }\n[controls]\nu = {}\n[derivatives]\n\
            x = 'u - sin(0.1*x) - sin(7*x) + cos(1 - x/pitch) - cos(1)'\ny = '-y + sin(y^2) + 0.1*sin(5*y + z)'\n\
            z = '-z - sin(0.2*z)'\na = '-sin(3*a)'";
        let design = Design::new(&ProblemFile::from_text("test.toml", text).problem().unwrap()).unwrap();
        let units: Vec<f64> = design.coordinates().iter().map(|coordinate| coordinate.unit).collect();
        let found = frequencies(&design, &units.iter().map(|unit| 4.0 / unit).collect::<Vec<_>>());
        assert_eq!(found, [Some(2.0 * units[0]), None, None, None]);
    }
}
