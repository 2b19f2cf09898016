//! Affine combinations of things that are known by number.

use costate_autodiff::{Binary, Node, NodeId, Unary};

/// A sum that is this small beside its two terms is what rounding has left of zero.
const CANCELLED: f64 = 1e-13;

/// `constant + Σ factor · term`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Affine {
    pub constant: f64,
    /// By rising number, and none with a factor of zero.
    pub terms: Vec<(usize, f64)>,
}

impl Affine {
    pub fn constant(constant: f64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn term(number: usize, factor: f64) -> Self {
        Self { constant: 0.0, terms: vec![(number, factor)] }
    }

    /// Adds `factor` times `other`.
    pub fn plus(mut self, other: &Self, factor: f64) -> Self {
        let add = |own: f64, more: f64| if (own + more).abs() < CANCELLED * own.abs() { 0.0 } else { own + more };
        self.constant = add(self.constant, other.constant * factor);
        for &(number, more) in &other.terms {
            match self.terms.binary_search_by_key(&number, |term| term.0) {
                Ok(at) => self.terms[at].1 = add(self.terms[at].1, more * factor),
                Err(at) => self.terms.insert(at, (number, more * factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0.0);
        self
    }
}

/// If a node is a weighted sum of its operands: those, with their weights.
pub fn summands(nodes: &[Node], node: &Node) -> Option<Vec<(usize, f64)>> {
    let constant = |id: NodeId| match nodes[id.index()] {
        Node::Constant(value) => Some(value.0),
        _ => None,
    };
    if node.operands().iter().any(|&operand| constant(operand).is_some_and(|value| !value.is_finite())) {
        return None;
    }
    match *node {
        Node::Unary(Unary::Neg, x) => Some(vec![(x.index(), -1.0)]),
        Node::Binary(Binary::Add, [x, y]) => Some(vec![(x.index(), 1.0), (y.index(), 1.0)]),
        Node::Binary(Binary::Sub, [x, y]) => Some(vec![(x.index(), 1.0), (y.index(), -1.0)]),
        Node::Binary(Binary::Mul, [x, y]) => Some(vec![(x.index(), constant(y)?)]),
        _ => None,
    }
}
