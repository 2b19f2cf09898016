//! A tape under construction. Equal operations are recorded once.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Literal, Node, NodeId, Parts, Tape, Var, needed};
use crate::Layer;

/// Records the arithmetic done on its [`Var`]s.
#[derive(Debug, Default)]
pub struct Graph {
    parts: RefCell<Parts>,
    known: RefCell<FxHashMap<Node, NodeId>>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// The next `count` inputs of the tape.
    pub fn inputs(&self, count: usize) -> Vec<Var<'_>> {
        let first = self.parts.borrow().inputs;
        self.parts.borrow_mut().inputs += count;
        (first..first + count).map(|index| self.record(Node::Input(index as u32))).collect()
    }

    /// A constant.
    pub fn constant(&self, value: f64) -> Var<'_> {
        self.record(Node::Constant(Literal(value)))
    }

    /// Several constants.
    pub fn constants(&self, values: &[f64]) -> Vec<Var<'_>> {
        values.iter().map(|&value| self.constant(value)).collect()
    }

    /// The sum of any number of terms, added pairwise so that they do not wait for one another.
    pub fn sum<'g>(&'g self, terms: impl IntoIterator<Item = Var<'g>>) -> Var<'g> {
        let mut terms: Vec<_> = terms.into_iter().filter(|term| term.value() != Some(0.0)).collect();
        while terms.len() > 1 {
            terms = terms.chunks(2).map(|pair| pair[1..].iter().fold(pair[0], |sum, &term| sum + term)).collect();
        }
        terms.pop().unwrap_or_else(|| self.constant(0.0))
    }

    /// Copies a tape into this graph, with the concatenated `arguments` as its inputs. Constants fold through it.
    pub fn call<'g>(&'g self, tape: &Tape, arguments: &[&[Var<'g>]]) -> Vec<Var<'g>> {
        tape.replay(self.constant(0.0), &arguments.concat())
    }

    /// How many operations have been recorded.
    pub fn size(&self) -> usize {
        self.parts.borrow().nodes.len()
    }

    /// The tape from all inputs made so far to `outputs`, without what they do not need.
    pub fn finish(&self, outputs: &[Var<'_>]) -> Tape {
        self.parts.borrow().pruned(outputs)
    }

    pub(super) fn record(&self, node: Node) -> Var<'_> {
        let id = *self.known.borrow_mut().entry(node).or_insert_with_key(|node| {
            let nodes = &mut self.parts.borrow_mut().nodes;
            nodes.push(node.clone());
            NodeId(nodes.len() as u32 - 1)
        });
        self.var(id)
    }

    pub(super) fn var(&self, id: NodeId) -> Var<'_> {
        Var { graph: self, id }
    }

    pub(super) fn parts(&self) -> Ref<'_, Parts> {
        self.parts.borrow()
    }

    pub(super) fn layer_number(&self, layer: &Arc<Layer>) -> u32 {
        intern(&mut self.parts.borrow_mut().layers, layer)
    }

    pub(super) fn array_number(&self, array: &Arc<[f64]>) -> u32 {
        intern(&mut self.parts.borrow_mut().arrays, array)
    }
}

impl Parts {
    /// The tape that computes `outputs` and nothing else.
    pub(super) fn pruned(&self, outputs: &[Var<'_>]) -> Tape {
        let mut kept = Parts { inputs: self.inputs, ..Parts::default() };
        let mut moved = vec![NodeId(0); self.nodes.len()];
        let needed = needed(&self.nodes, outputs.iter().map(|output| output.id));
        for (position, node) in self.nodes.iter().enumerate().filter(|(position, _)| needed[*position]) {
            let mut node = node.clone();
            node.operands_mut().iter_mut().for_each(|operand| *operand = moved[operand.index()]);
            match &mut node {
                Node::Dense { layer, .. } => *layer = intern(&mut kept.layers, &self.layers[*layer as usize]),
                Node::LookUp { array, .. } => *array = intern(&mut kept.arrays, &self.arrays[*array as usize]),
                _ => {}
            }
            moved[position] = NodeId(kept.nodes.len() as u32);
            kept.nodes.push(node);
        }
        kept.outputs = outputs.iter().map(|output| moved[output.id.index()]).collect();
        Tape(kept)
    }
}

fn intern<T: PartialEq + ?Sized>(table: &mut Vec<Arc<T>>, item: &Arc<T>) -> u32 {
    let found = table.iter().position(|other| Arc::ptr_eq(other, item) || other == item);
    found.unwrap_or_else(|| {
        table.push(item.clone());
        table.len() - 1
    }) as u32
}
