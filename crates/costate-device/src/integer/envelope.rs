//! What each value on a controller's tape ranges over in use, and which values are whole numbers or are remembered.

use costate_autodiff::{Activation, Binary, LANES, Lanes, Machine, Node, NodeId, Tape, Unary};
use costate_plants::Interval;

/// A value has room for this many times the range in which it was seen.
pub const HEADROOM: f64 = 3.0;
/// A quotient that no result heeds says nothing of its range where the divisor is below this share of its largest.
const RESOLVED: f64 = 1.0 / 1024.0;

/// A range about the same middle, so many times as wide.
pub fn widened(range: Interval, factor: f64) -> Interval {
    Interval::new(range.middle() - factor * range.radius(), range.middle() + factor * range.radius())
}

pub fn hull(one: Interval, other: Interval) -> Interval {
    Interval::new(one.low.min(other.low), one.high.max(other.high))
}

/// For each node, the range of its finite values, if it had any.
///
/// Each sample gives the leading inputs. The others are cells, and hold what the sample before left in them.
pub fn observed(tape: &Tape, samples: &[Vec<Lanes<f32>>]) -> Vec<Option<Interval>> {
    let nodes = tape.nodes();
    let shown = |at: usize| NodeId::new(if matches!(nodes[at], Node::Dense { .. }) { 0 } else { at as u32 });
    let mut machine = Machine::<Lanes<f32>>::new(&tape.with_outputs((0..nodes.len()).map(shown)));
    let mut sweep = |earlier: Option<&[Option<Interval>]>| {
        let mut ends = vec![[Lanes([f32::INFINITY; 16]), Lanes([f32::NEG_INFINITY; 16])]; nodes.len()];
        for sample in samples {
            machine.inputs_mut()[..sample.len()].copy_from_slice(sample);
            machine.rerun();
            let (inputs, values) = machine.inputs_and_outputs();
            let heeded = if earlier.is_some() { heeded(tape, values) } else { vec![0; nodes.len()] };
            for (at, [low, high]) in ends.iter_mut().enumerate() {
                let (divisor, least) = match (&nodes[at], earlier) {
                    (Node::Binary(Binary::Div, [_, by]), Some(earlier)) => {
                        (by.index(), earlier[by.index()].map_or(0.0, |it| RESOLVED * it.low.abs().max(it.high.abs())))
                    }
                    _ => (at, 0.0),
                };
                for (lane, &value) in values[at].0.iter().enumerate() {
                    let counts = heeded[at] >> lane & 1 == 1 || values[divisor].0[lane].abs() >= least as f32;
                    if value.is_finite() && counts {
                        (low.0[lane], high.0[lane]) = (low.0[lane].min(value), high.0[lane].max(value));
                    }
                }
            }
            let cells = inputs[sample.len()..].iter_mut().rev().zip(tape.outputs().iter().rev());
            cells.for_each(|(cell, next)| *cell = values[next.index()]);
        }
        let range = |[low, high]: [Lanes<f32>; 2]| {
            let low = low.0.into_iter().fold(f32::INFINITY, f32::min);
            let high = high.0.into_iter().fold(f32::NEG_INFINITY, f32::max);
            (low <= high).then(|| Interval::new(low.into(), high.into()))
        };
        ends.into_iter().map(range).collect::<Vec<_>>()
    };
    let first = sweep(None);
    if nodes.iter().any(|node| matches!(node, Node::Binary(Binary::Div, _))) { sweep(Some(&first)) } else { first }
}

/// For each node, a bit per lane: whether its size bears on a result, given the `values` of all nodes. It does not
/// through a comparison, a branch that is not taken, a clamp that holds it, or a product with zero.
fn heeded(tape: &Tape, values: &[Lanes<f32>]) -> Vec<u16> {
    let mut heeded = vec![0; values.len()];
    tape.outputs().iter().for_each(|output| heeded[output.index()] = u16::MAX);
    for (at, node) in tape.nodes().iter().enumerate().rev() {
        let own = heeded[at];
        let mut pass_on = |to: NodeId, passes: &dyn Fn(usize) -> bool| {
            heeded[to.index()] |= own & (0..LANES).map(|lane| u16::from(passes(lane)) << lane).sum::<u16>();
        };
        match *node {
            Node::IfLess([_, _, x, y]) | Node::Binary(Binary::Min | Binary::Max, [x, y]) => {
                for branch in [x, y] {
                    pass_on(branch, &|lane| values[branch.index()].0[lane] == values[at].0[lane]);
                }
            }
            Node::Binary(Binary::Mul, [x, y]) => {
                for (factor, other) in [(x, y), (y, x)] {
                    pass_on(factor, &|lane| values[other.index()].0[lane] != 0.0);
                }
            }
            _ => node.operands().iter().for_each(|operand| heeded[operand.index()] |= own),
        }
    }
    heeded
}

/// For each of the tape's last `cells` inputs, whether it only ever holds a whole number, as flags and counts do.
pub fn whole_cells(tape: &Tape, cells: usize) -> Vec<bool> {
    let (first, next) = (tape.inputs() - cells, &tape.outputs()[tape.outputs().len() - cells..]);
    let mut assumed = vec![true; cells];
    loop {
        let mut whole = Vec::<bool>::new();
        for node in tape.nodes() {
            let all = |operands: &[NodeId]| operands.iter().all(|operand| whole[operand.index()]);
            whole.push(match node {
                Node::Input(input) => (*input as usize).checked_sub(first).is_some_and(|cell| assumed[cell]),
                Node::Constant(value) => value.0.fract() == 0.0,
                Node::Unary(Unary::Floor, _) => true,
                Node::IfLess([_, _, branches @ ..]) => all(branches),
                Node::Binary(Binary::Div | Binary::Pow, _) => false,
                Node::Unary(Unary::Neg | Unary::Abs, _) | Node::Binary(..) => all(node.operands()),
                _ => false,
            });
        }
        let found: Vec<_> = next.iter().map(|next| whole[next.index()]).collect();
        if found == assumed {
            return found;
        }
        assumed = found;
    }
}

/// For each node, whether sixteen bits are too few for it. Errors add up in the memory from step to step, unless they
/// reach it through a command; and a divisor needs its bits where it is small. A network hides what lies before it.
pub fn delicate(tape: &Tape, controls: usize) -> Vec<bool> {
    let ((commands, next), nodes) = (tape.outputs().split_at(controls), tape.nodes());
    let mut delicate = vec![false; nodes.len()];
    next.iter().for_each(|cell| delicate[cell.index()] = true);
    for (at, node) in nodes.iter().enumerate().rev() {
        delicate[at] &= !commands.contains(&NodeId::new(at as u32)) && !is_hidden_unit(tape, node);
        if delicate[at] {
            node.operands().iter().for_each(|operand| delicate[operand.index()] = true);
        } else if let Node::Binary(Binary::Div, [_, divisor]) = node {
            delicate[divisor.index()] = true;
        }
    }
    delicate
}

fn is_hidden_unit(tape: &Tape, node: &Node) -> bool {
    matches!(node, Node::Row { dense, .. } if matches!(tape.nodes()[dense.index()], Node::Dense { layer, .. }
        if tape.layers()[layer as usize].activation() == Activation::Squash))
}
