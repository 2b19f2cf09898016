//! A map as the engine takes it: nonlinear nodes with affine arguments.
//!
//! All linear work is folded into the arguments, so that linear terms cancel exactly.

mod affine;
mod builder;
mod flatten;
mod polynomial;

use std::sync::Arc;

pub use affine::{Affine, TINY};
pub use builder::Builder;
use costate_plants::Interval;
pub use flatten::{Arithmetic, flatten, retraced};

/// A smooth function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    Sin,
    Cos,
    Tanh,
    Exp,
    Ln,
    Sqrt,
    Atan,
    Asinh,
    Squash,
    Square,
    Reciprocal,
}

/// What a node does with its arguments.
#[derive(Clone, Debug)]
pub enum Operation {
    Curve(Curve),
    Product,
    Clamp(Interval),
    Floor,
    /// One above zero, and else zero.
    Positive,
    /// The entry at a whole index. `variation` adds up the changes from the first entry to each.
    LookUp {
        entries: Arc<[f64]>,
        variation: Arc<[f64]>,
    },
    /// Its argument, with the errors of all that it is made from bounded together, so that they may cancel.
    Cut,
    /// A whole number near its argument: the same for the whole set, and of the engine's choosing.
    Nearest,
    /// Any whole number up to this magnitude.
    Unknown(f64),
    /// The steps since the start.
    Clock,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Operation,
    pub arguments: Vec<Affine>,
}

/// A value that must stay within bounds.
#[derive(Clone, Debug)]
pub struct Bound {
    pub value: Affine,
    pub bounds: Interval,
    pub duty: Duty,
}

/// When a bound is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Always,
    /// Every start is known to keep it, though the enclosure of a cell at the edge does not show that.
    AfterStart,
    /// A task may end only where it holds.
    AtEnd,
}

/// The sources are the inputs, and then the nodes.
#[derive(Clone, Debug)]
pub struct Program {
    pub inputs: usize,
    /// How many of the first inputs never move. They are the first outputs too.
    pub held: usize,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Affine>,
    pub bounds: Vec<Bound>,
    /// The nodes that the outputs are made from, as far back as the cuts, last first.
    pub behind_outputs: Vec<usize>,
    /// The nodes that are cuts, and the same for each of them.
    pub cut_nodes: Vec<usize>,
    pub behind_cuts: Vec<Vec<usize>>,
}

/// [`Program::seconds`], for so many inputs, nodes, and terms in their arguments.
pub fn step_seconds(inputs: usize, nodes: usize, terms: usize) -> f64 {
    let [size, nodes, terms] = [inputs, nodes, terms].map(|count| count as f64);
    1e-9 * (60.0 + 0.04 * terms * (size + 6.0) + nodes * (7.0 + 0.15 * size * size) + 0.5 * size.powi(4))
}

/// The nodes that `roots` are made from, last first. Unless `through_cuts`, the search ends at each cut.
fn behind<'a>(
    inputs: usize,
    nodes: &[Node],
    roots: impl IntoIterator<Item = &'a Affine>,
    through_cuts: bool,
) -> Vec<usize> {
    let mut needed = vec![false; inputs + nodes.len()];
    roots.into_iter().flat_map(|root| &root.terms).for_each(|term| needed[term.source] = true);
    for (index, node) in nodes.iter().enumerate().rev() {
        if needed[inputs + index] && (through_cuts || !matches!(node.operation, Operation::Cut)) {
            node.arguments.iter().flat_map(|it| &it.terms).for_each(|term| needed[term.source] = true);
        }
    }
    (0..nodes.len()).rev().filter(|index| needed[inputs + index]).collect()
}

impl Program {
    /// About how many seconds a step of one set takes, on one core with wide registers.
    pub fn seconds(&self) -> f64 {
        let terms = self.nodes.iter().flat_map(|node| &node.arguments).map(|argument| argument.terms.len()).sum();
        step_seconds(self.inputs, self.nodes.len(), terms)
    }

    /// Drops the nodes that nothing reads, and allows for the engine's rounding. `moved` are the outputs that move.
    fn new(inputs: usize, held: usize, nodes: &[Node], moved: &[Affine], bounds: &[Bound]) -> Self {
        let mut kept = behind(inputs, nodes, moved.iter().chain(bounds.iter().map(|bound| &bound.value)), true);
        kept.reverse();
        let sealed = |value: &Affine| {
            let mut value = value.clone().sealed();
            for term in value.terms.iter_mut().filter(|term| term.source >= inputs) {
                term.source = inputs + kept.partition_point(|&index| inputs + index < term.source);
            }
            value
        };
        let node = |&index: &usize| Node {
            operation: nodes[index].operation.clone(),
            arguments: nodes[index].arguments.iter().map(sealed).collect(),
        };
        let nodes: Vec<Node> = kept.iter().map(node).collect();
        let outputs: Vec<Affine> = (0..held).map(Affine::source).chain(moved.iter().map(sealed)).collect();
        let cut_nodes: Vec<_> = (0..nodes.len()).filter(|&at| matches!(nodes[at].operation, Operation::Cut)).collect();
        Self {
            inputs,
            held,
            bounds: bounds.iter().map(|bound| Bound { value: sealed(&bound.value), ..*bound }).collect(),
            behind_outputs: behind(inputs, &nodes, &outputs, false),
            behind_cuts: cut_nodes.iter().map(|&at| behind(inputs, &nodes, &nodes[at].arguments, false)).collect(),
            cut_nodes,
            nodes,
            outputs,
        }
    }
}
