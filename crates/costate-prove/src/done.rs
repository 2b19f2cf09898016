//! That a task's controller does not give up early: it sets `done` only at the goal, or when its time is over.
//!
//! Until then it acts as it would with the flag held at zero, and that is the loop which a proof follows. The claim is
//! read off the controller's tape by interval arithmetic, for any inputs that leave its values finite.

use costate_autodiff::{Binary, Node, NodeId, Number, Tape, Unary};
use costate_controllers::Controller;
use costate_device::simplified;
use costate_plants::{Ending, Interval, Limit, Problem, State, StateKind};

use crate::Refusal;
use crate::job::Job;
use crate::memory::Role;

/// Relative to the sizes involved: how far short of a bound the flag may be set, and what an operation may round by.
const SHORT: f64 = 1e-5;
const ROUNDING: f64 = f32::EPSILON as f64;

/// Whether a bound is on an angle, and so holds up to whole turns.
pub fn is_on_angle(problem: &Problem, bound: &Limit) -> bool {
    problem.states.iter().any(|state| state.angle && state.name == bound.name)
}

/// The node that sets the flag, if there is one. A flag that may be set too soon is refused.
pub fn flag(job: Job<'_>, controller: &Controller, roles: &[Role]) -> Result<Option<NodeId>, Refusal> {
    let (Job::Task(design), Some(cell)) = (job, roles.iter().position(|role| *role == Role::Done)) else {
        return Ok(None);
    };
    let (problem, task, output) = (design.problem(), design.task(), controller.controls.len() + cell);
    let known = |role: &Role| match role {
        Role::Done => Interval::new(0.0, 0.0),
        Role::Clock => Interval::new(0.0, problem.horizon as f64 - 1.0),
        _ => Interval::ALL,
    };
    let mut inputs = vec![Interval::ALL; controller.step.inputs() - roles.len()];
    inputs.extend(roles.iter().map(known));
    let flag = controller.step.outputs()[output];
    let other = |what: String| Err(Refusal::Feature(format!("a controller whose `done` was made for {what}")));
    if stays_zero(&controller.step, flag, &inputs, None) {
        return Ok(Some(flag));
    } else if task.ending != Ending::Goal {
        return other("a goal, or for a shorter `horizon`".into());
    }
    let corners = [|it: &Interval| it.low, |it: &Interval| it.high].map(|end| {
        let values: Vec<f64> = design.ranges().iter().map(end).collect();
        let (state, reference) = values.split_at(problem.states.len());
        problem.point(state, &design.commands_before(), reference)
    });
    for bound in &task.bounds {
        let Interval { low, high } = bound.bounds;
        let away = |end: f64| corners.iter().map(|at| (bound.value.evaluate(at)[0] - end).abs()).fold(0.0, f64::max);
        let size = |end: f64| end.abs() + if bound.bounds.is_finite() { high - low } else { away(end) };
        let beyond = [(low, f64::NEG_INFINITY), (high, f64::INFINITY)].into_iter().filter(|(end, _)| end.is_finite());
        let beyond = beyond.map(|(end, far)| (end + SHORT * size(end).copysign(far), far));
        let beyond: Vec<Interval> = beyond.map(|(near, far)| Interval::new(near.min(far), near.max(far))).collect();
        let tape = watching(problem, controller, output, bound);
        let decides = |&value: &NodeId| {
            beyond.iter().all(|range| range.low < range.high)
                && beyond.iter().all(|&range| stays_zero(&tape, tape.outputs()[0], &inputs, Some((value, range))))
        };
        // The controller takes a parameter at its nominal value.
        let first = problem.shape().states + problem.shape().controls + problem.references.len();
        let mut parameters = problem.parameters.iter().zip(first..);
        if parameters.any(|(parameter, input)| parameter.range.is_some() && bound.value.depends_on([0], input)) {
            return Err(Refusal::Feature(format!(
                "a goal that reads an uncertain parameter, as `{}` does",
                bound.name
            )));
        } else if !tape.outputs()[1..].iter().any(decides) {
            return other(format!("other bounds on `{}`, or reads commands or the time for them", bound.name));
        }
    }
    Ok(Some(flag))
}

/// One output of a controller, and then the nodes that may stand for a bounded value in it.
fn watching(problem: &Problem, controller: &Controller, output: usize, bound: &Limit) -> Tape {
    let written = |middle: Option<f64>| {
        Tape::trace(controller.step.inputs(), |graph, inputs| {
            let (mut readings, unknown) = (inputs.iter().copied(), graph.constant(f64::NAN));
            let read = |state: &State| (state.kind != StateKind::Clock).then(|| readings.next()).flatten();
            let state: Vec<_> = problem.states.iter().map(read).map(|reading| reading.unwrap_or(unknown)).collect();
            let reference = problem.finite_references(&readings.take(problem.references.len()).collect::<Vec<_>>());
            let point = problem.point(&state, &vec![unknown; problem.controls.len()], &reference);
            let value = graph.call(&bound.value, &[&point])[0];
            vec![middle.map_or(value, |middle| (value - middle).wrap() + middle)]
        })
    };
    let constants = controller.step.nodes().iter().filter_map(|node| match node {
        Node::Constant(constant) => Some(constant.0.abs().copysign(bound.bounds.middle())),
        _ => None,
    });
    // An angle is wrapped about the middle of its bounds, as that was rounded.
    let middles = constants.chain([0.0, bound.bounds.middle()]).filter(|it| (it - bound.bounds.middle()).abs() < 1e-9);
    let values = middles.filter(|_| is_on_angle(problem, bound)).map(Some).chain([None]).map(written);
    Tape::trace(controller.step.inputs(), |graph, inputs| {
        let values = values.flat_map(|value| [simplified(&value), value]).map(|value| graph.call(&value, &[inputs])[0]);
        [graph.call(&controller.step, &[inputs])[output]].into_iter().chain(values).collect()
    })
}

/// Whether a node is surely zero in single precision, given the ranges of the inputs and perhaps of one other node.
fn stays_zero(tape: &Tape, node: NodeId, inputs: &[Interval], given: Option<(NodeId, Interval)>) -> bool {
    let mut ranges: Vec<Interval> = Vec::new();
    for (index, node) in tape.nodes().iter().enumerate() {
        let at = |id: NodeId| ranges[id.index()];
        let range = match *node {
            Node::Input(input) => inputs[input as usize],
            Node::Constant(value) => Interval::new(f64::from(value.0 as f32), f64::from(value.0 as f32)),
            Node::Unary(Unary::Neg, x) => Interval::new(-at(x).high, -at(x).low),
            Node::Unary(Unary::Abs, x) => Interval::new(at(x).nearest(0.0).abs(), at(x).high.max(-at(x).low)),
            Node::Binary(operation, [x, y]) => binary(operation, at(x), at(y)),
            Node::IfLess([x, bound, then, _]) if at(x).high < at(bound).low => at(then),
            Node::IfLess([x, bound, _, otherwise]) if at(x).low >= at(bound).high => at(otherwise),
            Node::IfLess([_, _, then, otherwise]) => at(then).hull(at(otherwise)),
            _ => Interval::ALL,
        };
        let range = if range.low <= range.high { range } else { Interval::ALL };
        ranges.push(given.filter(|(id, _)| id.index() == index).map_or(range, |(_, range)| range));
    }
    ranges[node.index()] == Interval::new(0.0, 0.0)
}

fn binary(operation: Binary, x: Interval, y: Interval) -> Interval {
    let rounded = |low: f64, high: f64| {
        // Rounding never changes a sign, though it may give zero.
        let inward = |end: f64| if end.abs() < 1e-30 { 0.0 } else { end * (1.0 - ROUNDING) };
        let outward = |end: f64| if end == 0.0 { 0.0 } else { end * (1.0 + ROUNDING) + 1e-30_f64.copysign(end) };
        Interval::new(
            if low > 0.0 { inward(low) } else { outward(low) },
            if high < 0.0 { inward(high) } else { outward(high) },
        )
    };
    let product = |y: Interval| {
        // An infinite end stands for finite values, whose product with zero is zero.
        let ends = [x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high]
            .map(|it| if it.is_nan() { 0.0 } else { it });
        rounded(ends.into_iter().fold(f64::INFINITY, f64::min), ends.into_iter().fold(f64::NEG_INFINITY, f64::max))
    };
    match operation {
        Binary::Add => rounded(x.low + y.low, x.high + y.high),
        Binary::Sub => rounded(x.low - y.high, x.high - y.low),
        Binary::Mul => product(y),
        Binary::Div if !y.contains(0.0) => product(Interval::new(y.high.recip(), y.low.recip())),
        Binary::Min => Interval::new(x.low.min(y.low), x.high.min(y.high)),
        Binary::Max => Interval::new(x.low.max(y.low), x.high.max(y.high)),
        Binary::Div | Binary::Pow => Interval::ALL,
    }
}
