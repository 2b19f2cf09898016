//! Reverse-mode differentiation, recorded in the same graph.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Binary, Graph, Node, NodeId, Tape, Unary, Var, needed};
use crate::{Activation, Number};

impl Graph {
    /// `∂output/∂inputs`. See [`Graph::pullback`].
    pub fn gradient<'g>(&'g self, output: Var<'g>, inputs: &[Var<'g>]) -> Vec<Var<'g>> {
        self.pullback(&[output], &[self.constant(1.0)], inputs)
    }

    /// `∂outputs/∂inputs`, by rows. See [`Graph::pullback`].
    pub fn jacobian<'g>(&'g self, outputs: &[Var<'g>], inputs: &[Var<'g>]) -> Vec<Vec<Var<'g>>> {
        outputs.iter().map(|&output| self.gradient(output, inputs)).collect()
    }

    /// `(∂outputs/∂inputs)ᵀ weights`.
    ///
    /// The `inputs` should come from [`Graph::inputs`]: simplification may route around any other value. To
    /// differentiate at a computed point, trace the derivative as a tape and [`call`](Graph::call) that.
    pub fn pullback<'g>(&'g self, outputs: &[Var<'g>], weights: &[Var<'g>], inputs: &[Var<'g>]) -> Vec<Var<'g>> {
        assert_eq!(outputs.len(), weights.len(), "a pullback takes one weight per output");
        let end = outputs.iter().map(|output| output.id.index() + 1).max().unwrap_or(0);
        let mut varies = vec![false; self.size()];
        inputs.iter().for_each(|input| varies[input.id.index()] = true);
        for (position, node) in self.parts().nodes[..end].iter().enumerate() {
            varies[position] |= node.operands().iter().any(|operand| varies[operand.index()]);
        }
        let zero = self.constant(0.0);
        let mut sweep = Sweep { graph: self, adjoints: vec![zero; varies.len()], varies, rows: FxHashMap::default() };
        outputs.iter().zip(weights).for_each(|(output, &weight)| sweep.add(output.id, || weight));
        for id in (0..end as u32).rev().map(NodeId) {
            if sweep.adjoints[id.index()] != zero || sweep.rows.contains_key(&id) {
                sweep.pass_back(id);
            }
        }
        inputs.iter().map(|input| sweep.adjoints[input.id.index()]).collect()
    }
}

struct Sweep<'g> {
    graph: &'g Graph,
    varies: Vec<bool>,
    adjoints: Vec<Var<'g>>,
    /// Per dense node, the adjoints of its sums.
    rows: FxHashMap<NodeId, Vec<Var<'g>>>,
}

impl<'g> Sweep<'g> {
    fn add(&mut self, to: NodeId, share: impl FnOnce() -> Var<'g>) {
        if self.varies[to.index()] {
            self.adjoints[to.index()] = self.adjoints[to.index()] + share();
        }
    }

    fn pass_back(&mut self, id: NodeId) {
        let graph = self.graph;
        let (y, weight, zero) = (graph.var(id), self.adjoints[id.index()], graph.constant(0.0));
        let node = graph.parts().nodes[id.index()].clone();
        match node {
            Node::Input(_) | Node::Constant(_) | Node::LookUp { .. } => {}
            Node::Unary(operation, x) => self.add(x, || weight * slope(operation, graph.var(x), y)),
            Node::Binary(operation, [left, right]) => {
                let (a, b) = (graph.var(left), graph.var(right));
                self.add(left, || match operation {
                    Binary::Add | Binary::Sub => weight,
                    Binary::Mul if a == b => weight * 2.0 * b,
                    Binary::Mul => weight * b,
                    Binary::Div => weight / b,
                    Binary::Min => b.if_less(a, zero, weight),
                    Binary::Max => a.if_less(b, zero, weight),
                    Binary::Pow => weight * zero.if_less(a, b * y / a, zero),
                });
                self.add(right, || match operation {
                    Binary::Add => weight,
                    Binary::Sub => -weight,
                    Binary::Mul if a == b => zero,
                    Binary::Mul => weight * a,
                    Binary::Div => -(weight / b * y),
                    Binary::Min => b.if_less(a, weight, zero),
                    Binary::Max => a.if_less(b, weight, zero),
                    Binary::Pow => weight * zero.if_less(a, y * a.ln(), zero),
                });
            }
            Node::IfLess([x, bound, then, otherwise]) => {
                let (x, bound) = (graph.var(x), graph.var(bound));
                self.add(then, || x.if_less(bound, weight, zero));
                self.add(otherwise, || x.if_less(bound, zero, weight));
            }
            Node::Row { dense, row } => {
                let Node::Dense { layer, .. } = graph.parts().nodes[dense.index()] else { unreachable!() };
                let layer = graph.parts().layers[layer as usize].clone();
                let squashed = layer.activation() == Activation::Squash;
                self.rows.entry(dense).or_insert_with(|| vec![zero; layer.rows()])[row as usize] =
                    if squashed { weight * slope(Unary::Squash, y, y) } else { weight };
            }
            Node::Dense { layer, arguments } => {
                let transposed = Arc::new(graph.parts().layers[layer as usize].transposed());
                for (&argument, share) in arguments.iter().zip(Var::dense(&transposed, &self.rows[&id])) {
                    self.add(argument, || share);
                }
            }
        }
    }
}

/// `dy/dx` for `y = operation(x)`.
fn slope<'g>(operation: Unary, x: Var<'g>, y: Var<'g>) -> Var<'g> {
    let (zero, one) = (x.constant(0.0), x.constant(1.0));
    match operation {
        Unary::Neg => -one,
        Unary::Sin => x.cos(),
        Unary::Cos => -x.sin(),
        Unary::Tanh | Unary::Squash => one - y.square(),
        Unary::Exp => y,
        Unary::Ln => one / x,
        Unary::Sqrt => zero.if_less(y, x.constant(0.5) / y, zero),
        Unary::Abs => x.sign(),
        Unary::Atan => one / (x.square() + 1.0),
        Unary::Floor => zero,
    }
}

impl Tape {
    /// The tape from the inputs and one weight per output to the pullback onto the first `varying` inputs.
    pub fn pullback(&self, varying: usize) -> Self {
        Self::trace(self.inputs() + self.outputs().len(), |graph, all| {
            let (inputs, weights) = all.split_at(self.inputs());
            graph.pullback(&graph.call(self, &[inputs]), weights, &inputs[..varying])
        })
    }

    /// [`Tape::pullback`] in two halves, so that nothing is computed twice.
    ///
    /// The first takes the inputs, and gives the outputs followed by *notes*. The second takes those notes followed
    /// by one weight per output.
    pub fn split_pullback(&self, varying: usize) -> (Self, Self) {
        let graph = Graph::new();
        let inputs = graph.inputs(self.inputs());
        let outputs = graph.call(self, &[&inputs]);
        let boundary = graph.size();
        let weights = graph.inputs(outputs.len());
        let slopes = graph.pullback(&outputs, &weights, &inputs[..varying]);

        // With the forward nodes cut off from their operands, those that the slopes still need are the notes.
        let mut nodes = graph.parts().nodes.clone();
        let is_early = |position: usize, node: &Node| position < boundary && !matches!(node, Node::Constant(_));
        let early: Vec<bool> = nodes.iter().enumerate().map(|(position, node)| is_early(position, node)).collect();
        nodes.iter_mut().zip(&early).filter(|(_, early)| **early).for_each(|(node, _)| *node = Node::Input(0));
        let needed = needed(&nodes, slopes.iter().map(|slope| slope.id));
        let notes: Vec<usize> = (0..boundary).filter(|&position| early[position] && needed[position]).collect();

        let noted = notes.iter().map(|&position| graph.var(NodeId(position as u32)));
        let mut forward = graph.finish(&outputs.iter().copied().chain(noted).collect::<Vec<_>>());
        // The weights are inputs of the second half alone.
        forward.0.inputs = self.inputs();

        let renumbered = notes.iter().copied().chain(weights.iter().map(|weight| weight.id.index()));
        renumbered.enumerate().for_each(|(index, position)| nodes[position] = Node::Input(index as u32));
        let backward = super::Parts { inputs: notes.len() + weights.len(), nodes, ..graph.parts().clone() };
        (forward, backward.pruned(slopes.iter().map(|slope| slope.id)))
    }
}
