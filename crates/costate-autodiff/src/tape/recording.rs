//! How [`Var`]s come into a [`Graph`], and how a [`Tape`] comes out.

use super::Graph;
use super::{Literal, Node, NodeId, Tape, Var};

impl Graph {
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

    /// The tape from all inputs made so far to `outputs`, without what they do not need.
    pub fn finish(&self, outputs: &[Var<'_>]) -> Tape {
        self.parts.borrow().pruned(outputs.iter().map(|output| output.id))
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
}
