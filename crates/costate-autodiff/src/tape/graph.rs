//! A tape under construction. Equal operations are recorded once.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Node, NodeId, Parts, Tape, needed};
use crate::Layer;

/// Records the arithmetic done on its [`Var`](super::Var)s.
#[derive(Debug, Default)]
pub struct Graph {
    pub(super) parts: RefCell<Parts>,
    pub(super) known: RefCell<FxHashMap<Node, NodeId>>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many operations have been recorded.
    pub fn size(&self) -> usize {
        self.parts.borrow().nodes.len()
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
    pub(super) fn pruned(&self, outputs: impl Iterator<Item = NodeId> + Clone) -> Tape {
        let mut kept = Parts { inputs: self.inputs, ..Parts::default() };
        let mut moved = vec![NodeId(0); self.nodes.len()];
        let needed = needed(&self.nodes, outputs.clone());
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
        kept.outputs = outputs.map(|output| moved[output.index()]).collect();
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
