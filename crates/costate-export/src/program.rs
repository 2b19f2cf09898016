//! A controller's tapes as every printer takes them.

use std::sync::Arc;

use costate_autodiff::{Layer, Node, NodeId, Tape};
use costate_controllers::Controller;

/// The step and the sampler on one tape, so that they share their tables.
///
/// Recording them again has a second use. Whatever file they came from, no operation is now repeated, and every node
/// but a constant varies with the inputs.
pub struct Program {
    /// From measurements, references, memory and any random numbers to the step's results, then the sampler's.
    pub tape: Tape,
    /// The tape's layers.
    pub layers: Vec<UsedLayer>,
    results: usize,
}

/// A layer without the rows that nothing reads.
pub struct UsedLayer {
    /// The whole layer.
    pub layer: Arc<Layer>,
    /// The rows in use, rising.
    pub rows: Vec<usize>,
    /// Whether C and Rust have it as plain expressions, and not as a loop over a table.
    pub unrolled: bool,
}

/// The most weights of a layer that is unrolled, counted at each use. One takes two instructions then, and three in a
/// loop; but it takes three times the flash.
const MOST_UNROLLED: usize = 128;

impl Program {
    pub fn new(controller: &Controller) -> Self {
        let (step, sample) = (&controller.step, controller.randomised.as_ref().map(|randomised| &randomised.sample));
        let tape = Tape::trace(sample.unwrap_or(step).inputs(), |graph, inputs| {
            let tapes = [Some(step), sample].into_iter().flatten();
            tapes.flat_map(|tape| graph.call(tape, &[&inputs[..tape.inputs()]])).collect()
        });
        let mut layers: Vec<_> = tape
            .layers()
            .iter()
            .map(|layer| UsedLayer { layer: layer.clone(), rows: Vec::new(), unrolled: false })
            .collect();
        for node in tape.nodes() {
            if let Node::Row { dense, row } = *node {
                layers[layer_number(&tape, dense)].rows.push(row as usize);
            }
        }
        for UsedLayer { layer, rows, unrolled } in &mut layers {
            *unrolled = rows.len() * layer.columns() <= MOST_UNROLLED;
            rows.sort_unstable();
            rows.dedup();
        }
        Self { tape, layers, results: step.outputs().len() }
    }

    /// The step's commands and next memory.
    pub fn step(&self) -> &[NodeId] {
        &self.tape.outputs()[..self.results]
    }

    /// The sampler's, if there is one.
    pub fn sample(&self) -> Option<&[NodeId]> {
        self.tape.outputs().get(self.results..2 * self.results)
    }

    /// How often each node is read on the way to `results`, these included.
    pub fn readers(&self, results: &[NodeId]) -> Vec<usize> {
        let mut readers = vec![0; self.tape.nodes().len()];
        results.iter().for_each(|result| readers[result.index()] += 1);
        for (position, node) in self.tape.nodes().iter().enumerate().rev() {
            if readers[position] > 0 {
                node.operands().iter().for_each(|operand| readers[operand.index()] += 1);
            }
        }
        readers
    }

    /// The layer of a dense node.
    pub fn layer(&self, dense: NodeId) -> &UsedLayer {
        &self.layers[layer_number(&self.tape, dense)]
    }

    /// Where a row of a dense node stands among its layer's rows in use.
    pub fn rank(&self, dense: NodeId, row: u32) -> usize {
        self.layers[layer_number(&self.tape, dense)].rows.partition_point(|&other| other < row as usize)
    }

    /// If `nodes` are the first rows in use of one dense node, in order: that node, and how many rows it has in use.
    pub fn leading_rows(&self, nodes: &[NodeId]) -> Option<(NodeId, usize)> {
        let Node::Row { dense, .. } = self.tape.nodes()[nodes.first()?.index()] else { return None };
        let rows = &self.layers[layer_number(&self.tape, dense)].rows;
        let expected = rows.iter().take(nodes.len()).map(|&row| Node::Row { dense, row: row as u32 });
        expected.eq(nodes.iter().map(|node| self.tape.nodes()[node.index()].clone())).then_some((dense, rows.len()))
    }
}

fn layer_number(tape: &Tape, dense: NodeId) -> usize {
    let Node::Dense { layer, .. } = tape.nodes()[dense.index()] else { unreachable!("rows belong to dense nodes") };
    layer as usize
}
