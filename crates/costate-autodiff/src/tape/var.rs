//! The number that records, and the simplifications that it makes on the way.

use std::sync::Arc;

use super::{Binary, Graph, Node, NodeId, Unary};
use crate::number::operators;
use crate::{Layer, Number};

/// A value in a [`Graph`]. Arithmetic on constants is done at once, and `0 * x` is `0` even where `x` is NaN.
#[derive(Clone, Copy)]
pub struct Var<'g> {
    pub(super) graph: &'g Graph,
    pub(super) id: NodeId,
}

impl std::fmt::Debug for Var<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Var({})", self.id.0)
    }
}

impl PartialEq for Var<'_> {
    /// Whether both are the same recorded operation.
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'g> Var<'g> {
    /// The graph that it belongs to.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// Its value, if it is a constant.
    pub fn value(self) -> Option<f64> {
        match self.graph.parts().nodes[self.id.index()] {
            Node::Constant(value) => Some(value.0),
            _ => None,
        }
    }

    /// `(x, c)` such that `self` is `c x`.
    fn factored(self) -> (Self, f64) {
        match self.graph.parts().nodes[self.id.index()] {
            Node::Unary(Unary::Neg, x) => (self.graph.var(x), -1.0),
            Node::Binary(Binary::Mul, [x, y]) => {
                self.graph.var(y).value().map_or((self, 1.0), |factor| (self.graph.var(x), factor))
            }
            _ => (self, 1.0),
        }
    }

    fn negated(self) -> Option<Self> {
        let (inner, factor) = self.factored();
        (factor == -1.0).then_some(inner)
    }

    fn scaled(self, by: f64) -> Self {
        let (inner, factor) = self.factored();
        match factor * by {
            0.0 => self.constant(0.0),
            1.0 => inner,
            -1.0 => self.graph.record(Node::Unary(Unary::Neg, inner.id)),
            factor => self.graph.record(Node::Binary(Binary::Mul, [inner.id, self.constant(factor).id])),
        }
    }

    fn unary(self, operation: Unary) -> Self {
        match (operation, self.value()) {
            (_, Some(value)) => self.constant(operation.apply(value)),
            (Unary::Neg, None) => self.scaled(-1.0),
            _ => self.graph.record(Node::Unary(operation, self.id)),
        }
    }

    fn binary(self, operation: Binary, other: Self) -> Self {
        use Binary::{Add, Div, Max, Min, Mul, Pow, Sub};
        match (operation, self.value(), other.value()) {
            (_, Some(x), Some(y)) => self.constant(operation.apply(x, y)),
            (Add | Mul, Some(_), None) => other.binary(operation, self),
            (Add | Sub, _, Some(0.0)) | (Min, _, Some(f64::INFINITY)) | (Max, _, Some(f64::NEG_INFINITY)) => self,
            (Sub, Some(0.0), _) => -other,
            (Mul, _, Some(factor)) => self.scaled(factor),
            (Div, Some(0.0), _) => self,
            (Div, _, Some(divisor)) => self.scaled(divisor.recip()),
            (Pow, _, Some(0.5)) => self.sqrt(),
            (Pow, _, Some(power)) if power == f64::from(power as i32) => self.powi(power as i32),
            (Add, ..) if let Some(positive) = other.negated() => self - positive,
            (Add, ..) if let Some(positive) = self.negated() => other - positive,
            (Sub, ..) if let Some(positive) = other.negated() => self + positive,
            (Mul, ..) if let Some(positive) = self.negated() => -(positive * other),
            (Mul, ..) if let Some(positive) = other.negated() => -(self * positive),
            (Add | Mul, _, None) if other.id < self.id => other.binary(operation, self),
            _ => self.graph.record(Node::Binary(operation, [self.id, other.id])),
        }
    }
}

macro_rules! recorded {
    ($left:ident, $right:ident, $name:ident, $sign:tt) => {
        $left.binary(Binary::$name, $right)
    };
}
operators!(['g] Var<'g>, recorded);

impl std::ops::Neg for Var<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

macro_rules! functions {
    ($($unary:ident $u:ident),*; $($binary:ident $b:ident),*) => {
        $(fn $unary(self) -> Self {
            self.unary(Unary::$u)
        })*
        $(fn $binary(self, other: Self) -> Self {
            self.binary(Binary::$b, other)
        })*
    };
}

impl Number for Var<'_> {
    functions!(
        sin Sin, cos Cos, tanh Tanh, exp Exp, ln Ln, sqrt Sqrt, abs Abs, atan Atan, floor Floor, squash Squash;
        min Min, max Max, powf Pow
    );

    fn constant(self, value: f64) -> Self {
        self.graph.constant(value)
    }

    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        match (self.value(), bound.value()) {
            (Some(x), Some(bound)) if x < bound => then,
            (Some(_), Some(_)) | (Some(f64::INFINITY), _) | (_, Some(f64::NEG_INFINITY)) => otherwise,
            _ if then == otherwise => then,
            _ => self.graph.record(Node::IfLess([self.id, bound.id, then.id, otherwise.id])),
        }
    }

    fn look_up(self, array: &Arc<[f64]>) -> Self {
        match self.value() {
            Some(index) => self.constant(index.look_up(array)),
            None => self.graph.record(Node::LookUp { array: self.graph.array_number(array), index: self.id }),
        }
    }

    fn dense(layer: &Arc<Layer>, arguments: &[Self]) -> Vec<Self> {
        assert_eq!(arguments.len(), layer.columns(), "wrong number of arguments for this layer");
        let graph = arguments[0].graph;
        if let Some(values) = arguments.iter().map(|argument| argument.value()).collect::<Option<Vec<_>>>() {
            return graph.constants(&f64::dense(layer, &values));
        }
        let arguments = arguments.iter().map(|argument| argument.id).collect();
        let dense = graph.record(Node::Dense { layer: graph.layer_number(layer), arguments }).id;
        (0..layer.rows() as u32).map(|row| graph.record(Node::Row { dense, row })).collect()
    }
}
