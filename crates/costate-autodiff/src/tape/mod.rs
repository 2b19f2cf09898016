//! Recorded functions: built in a [`Graph`], kept as a [`Tape`], run by a [`Machine`].

mod compile;
mod derivative;
mod graph;
mod machine;
mod node;
mod recording;
mod var;

use std::sync::Arc;

pub use graph::Graph;
pub use machine::{Executable, Machine};
pub use node::{Binary, Literal, Node, NodeId, Unary};
use serde::{Deserialize, Serialize};
pub use var::Var;

use crate::{Layer, Number};

/// A stored tape may claim no more inputs than this, since room is made for each.
const MOST_INPUTS: usize = 1 << 20;

/// A function from numbers to numbers, as a list of operations without loops or branches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Tape(Parts);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Parts {
    inputs: usize,
    nodes: Vec<Node>,
    outputs: Vec<NodeId>,
    layers: Vec<Arc<Layer>>,
    arrays: Vec<Arc<[f64]>>,
}

/// A stored tape whose parts do not fit together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an operation refers to something that is not on its tape")]
pub struct MalformedTape;

impl Tape {
    /// Records what `function` computes from `inputs` variables.
    pub fn trace(inputs: usize, function: impl for<'g> FnOnce(&'g Graph, &[Var<'g>]) -> Vec<Var<'g>>) -> Self {
        let graph = Graph::new();
        let outputs = function(&graph, &graph.inputs(inputs));
        graph.finish(&outputs)
    }

    /// The tape with exactly these operations, as a file holds them, if they fit together.
    pub fn from_parts(
        inputs: usize,
        nodes: Vec<Node>,
        outputs: Vec<NodeId>,
        layers: Vec<Arc<Layer>>,
        arrays: Vec<Arc<[f64]>>,
    ) -> Result<Self, MalformedTape> {
        Parts { inputs, nodes, outputs, layers, arrays }.try_into()
    }

    /// How many numbers it takes.
    pub fn inputs(&self) -> usize {
        self.0.inputs
    }

    /// The node behind each result.
    pub fn outputs(&self) -> &[NodeId] {
        &self.0.outputs
    }

    /// The operations, each after its operands.
    pub fn nodes(&self) -> &[Node] {
        &self.0.nodes
    }

    /// The layers that [`Node::Dense`] refers to.
    pub fn layers(&self) -> &[Arc<Layer>] {
        &self.0.layers
    }

    /// The arrays that [`Node::LookUp`] refers to.
    pub fn arrays(&self) -> &[Arc<[f64]>] {
        &self.0.arrays
    }

    /// The same operations, with some of their own nodes as the results.
    pub fn with_outputs(&self, outputs: impl IntoIterator<Item = NodeId>) -> Self {
        let parts = Parts { outputs: outputs.into_iter().collect(), ..self.0.clone() };
        parts.try_into().expect("the results must be values on this tape")
    }

    /// The same operations, with one more input in place of the value at each of these positions among the nodes.
    pub fn with_inputs_for(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let mut parts = self.0.clone();
        for position in positions {
            parts.nodes[position] = Node::Input(parts.inputs as u32);
            parts.inputs += 1;
        }
        parts.try_into().expect("only values can become inputs")
    }

    /// The results at one point. To evaluate often, use a [`Machine`].
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        self.replay(0.0, inputs)
    }

    /// The results in any kind of number, of which `kind` is an example.
    pub fn replay<N: Number>(&self, kind: N, inputs: &[N]) -> Vec<N> {
        assert_eq!(inputs.len(), self.inputs(), "wrong number of inputs for this tape");
        let mut values: Vec<N> = Vec::with_capacity(self.nodes().len());
        // Each dense node's results, in the order of the nodes.
        let mut results: Vec<(usize, Vec<N>)> = Vec::new();
        for (position, node) in self.nodes().iter().enumerate() {
            let at = |id: &NodeId| values[id.index()];
            values.push(match node {
                Node::Input(index) => inputs[*index as usize],
                Node::Constant(value) => kind.constant(value.0),
                Node::Unary(operation, x) => operation.apply(at(x)),
                Node::Binary(operation, [x, y]) => operation.apply(at(x), at(y)),
                Node::IfLess([x, bound, then, otherwise]) => at(x).if_less(at(bound), at(then), at(otherwise)),
                Node::LookUp { array, index } => at(index).look_up(&self.arrays()[*array as usize]),
                Node::Dense { layer, arguments } => {
                    let arguments: Vec<N> = arguments.iter().map(at).collect();
                    results.push((position, N::dense(&self.layers()[*layer as usize], &arguments)));
                    kind
                }
                Node::Row { dense, row } => {
                    results[results.partition_point(|(at, _)| *at < dense.index())].1[*row as usize]
                }
            });
        }
        self.outputs().iter().map(|id| values[id.index()]).collect()
    }

    /// Whether any of the results numbered `outputs` is computed from input number `input`.
    pub fn depends_on(&self, outputs: impl IntoIterator<Item = usize>, input: usize) -> bool {
        let needed = needed(self.nodes(), outputs.into_iter().map(|output| self.outputs()[output]));
        self.nodes().iter().zip(needed).any(|(node, needed)| needed && *node == Node::Input(input as u32))
    }
}

/// For each node, whether any of `roots` is computed from it.
fn needed(nodes: &[Node], roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut needed = vec![false; nodes.len()];
    roots.into_iter().for_each(|root| needed[root.index()] = true);
    for (position, node) in nodes.iter().enumerate().rev() {
        if needed[position] {
            node.operands().iter().for_each(|operand| needed[operand.index()] = true);
        }
    }
    needed
}

impl TryFrom<Parts> for Tape {
    type Error = MalformedTape;

    fn try_from(parts: Parts) -> Result<Self, MalformedTape> {
        let Parts { inputs, nodes, outputs, layers, arrays } = &parts;
        let layer_at = |id: &NodeId| match nodes.get(id.index()) {
            Some(Node::Dense { layer, .. }) => layers.get(*layer as usize),
            _ => None,
        };
        let is_value = |id: &NodeId, before: usize| id.index() < before && layer_at(id).is_none();
        let fits = |(position, node): (usize, &Node)| {
            let own_part = match node {
                Node::Input(index) => (*index as usize) < *inputs,
                Node::LookUp { array, .. } => (*array as usize) < arrays.len(),
                Node::Dense { layer, arguments } => {
                    layers.get(*layer as usize).is_some_and(|layer| layer.columns() == arguments.len())
                }
                Node::Row { dense, row } => {
                    return dense.index() < position && layer_at(dense).is_some_and(|at| (*row as usize) < at.rows());
                }
                _ => true,
            };
            own_part && node.operands().iter().all(|operand| is_value(operand, position))
        };
        let sound = *inputs <= MOST_INPUTS
            && layers.iter().all(|layer| layer.is_sound())
            && arrays.iter().all(|array| !array.is_empty())
            && nodes.iter().enumerate().all(fits)
            && outputs.iter().all(|output| is_value(output, nodes.len()));
        if sound { Ok(Self(parts)) } else { Err(MalformedTape) }
    }
}
