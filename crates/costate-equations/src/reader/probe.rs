//! Tries the expressions across the start range, and names the part that is not a finite number there.

use costate_autodiff::{Node, Tape, Var, random};
use costate_plants::{Objective, Problem, significant};

use crate::error::{ErrorKind, Fault, Result, excerpt};
use crate::expression::Scope;

const POINTS: usize = 64;
/// Every other point lies near a corner, but this share of each range inside it: `ln(x)` may start from zero.
const INSET: f64 = 1e-3;

pub(super) fn require_finite(problem: &Problem, scope: &Scope<'_, '_>) -> Result<()> {
    let tapes = named_tapes(problem);
    let (ranges, mut rng) = (problem.ranges(), random::stream(0, 0));
    for index in 0..POINTS {
        let draws = ranges.iter().map(|range| {
            let (draw, range) = (range.draw(&mut rng), range.bounded());
            let (middle, reach) = (range.middle(), range.radius() * (1.0 - INSET));
            // The offsets differ, or `1/(x - y)` would be refused for one line through the range.
            let near_end = middle + reach.copysign(draw - middle) + (draw - middle) * INSET / 2.0;
            if index % 2 == 0 { draw } else { near_end }
        });
        let point: Vec<f64> = draws.collect();
        for (what, tape) in &tapes {
            if let Some(result) = tape.evaluate(&point).into_iter().find(|result| !result.is_finite()) {
                let unlocated = || ErrorKind::NotANumber.at(None, format!("{what} is {result} in the start range"));
                let remedy = "narrow the ranges, or guard the expression, as in `sqrt(max(x, 0))`";
                return Err(culprit(problem, scope, &point, "").map_or_else(unlocated, |fault| fault.help(remedy)));
            }
        }
    }
    Ok(())
}

pub(super) fn require_finite_at_rest(problem: &Problem, scope: &Scope<'_, '_>, point: &[f64]) -> Result<()> {
    let remedy = "keep it finite there: `sin(x)/x`, say, can have `sqrt(x^2 + 1e-12)` in place of each `x`";
    let fits = point.len() == problem.shape().inputs();
    let fault = fits.then(|| culprit(problem, scope, point, ", where the plant rests")).flatten();
    fault.map_or(Ok(()), |fault| Err(fault.help(remedy)))
}

fn named_tapes(problem: &Problem) -> Vec<(String, &Tape)> {
    let mut tapes = vec![("an equation".to_owned(), &problem.dynamics.equations)];
    match &problem.objective {
        Objective::Cost(cost) => tapes.push(("`cost`".to_owned(), cost)),
        Objective::Ideal(ideal) => tapes.extend([&ideal.mean, &ideal.std].map(|tape| ("`[ideal]`".to_owned(), tape))),
    }
    if let Some(task) = &problem.task {
        tapes.extend(task.bounds.iter().map(|bound| (format!("`{}`", bound.name), &bound.value)));
        tapes.extend(task.final_cost.iter().map(|cost| ("`final_cost`".to_owned(), cost)));
    }
    tapes.extend(problem.noise.iter().map(|noise| ("`[noise]`".to_owned(), noise)));
    tapes.extend(problem.limits.iter().map(|limit| (format!("`{}`", limit.name), &limit.value)));
    tapes.extend(problem.measurements.iter().map(|sensor| (format!("`{}`", sensor.name), &sensor.value)));
    tapes
}

/// The innermost part of an expression that is not finite at `point`. `remark` ends the message.
fn culprit(problem: &Problem, scope: &Scope<'_, '_>, point: &[f64], remark: &str) -> Option<Fault> {
    let parts = scope.partial.borrow();
    let values = scope.graph.finish(&parts.iter().map(|part| part.var).collect::<Vec<_>>()).evaluate(point);
    let (part, value) = parts.iter().zip(values).find(|(_, value)| !value.is_finite())?;
    let text = excerpt(&part.item.as_text()?[part.part.clone()]);
    let verdict = if value.is_nan() { "not a number" } else { "infinite" };
    let message = format!("`{text}` is {verdict}{}{remark}", arguments(problem, part.var, point));
    Some(ErrorKind::NotANumber.at(part.item.span_of(part.part.clone()), message))
}

/// The values of the first few variables that `var` reads.
fn arguments(problem: &Problem, var: Var<'_>, point: &[f64]) -> String {
    let tape = var.graph().finish(&[var]);
    let input = |node: &Node| if let Node::Input(input) = node { Some(*input) } else { None };
    let inputs: Vec<u32> = tape.nodes().iter().filter_map(input).collect();
    let names = (problem.states.iter().map(|state| &state.name))
        .chain(problem.controls.iter().map(|control| &control.name))
        .chain(problem.references.iter().map(|reference| &reference.name))
        .chain(problem.parameters.iter().map(|parameter| &parameter.name));
    let read = names.zip(point).enumerate().filter(|(input, _)| inputs.contains(&(*input as u32))).take(8);

    let values: Vec<_> = read.map(|(_, (name, &value))| format!("{name} = {:?}", significant(value, 4))).collect();
    if values.is_empty() { String::new() } else { format!(" at {}", values.join(", ")) }
}
