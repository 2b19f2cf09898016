//! The operations on a tape. Saved controllers are made of these, so none may change its meaning.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::Number;

/// The position of a node on its tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The node at this index, for [`Tape::from_parts`](crate::Tape::from_parts).
    pub fn new(index: u32) -> Self {
        Self(index)
    }

    /// The index into [`Tape::nodes`](crate::Tape::nodes).
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A constant, compared bit by bit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Literal(pub f64);

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// A function of one number. Each means what the [`Number`] method of its name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum Unary {
    Neg,
    Sin,
    Cos,
    Tanh,
    Exp,
    Ln,
    Sqrt,
    Abs,
    Atan,
    Floor,
    Squash,
}

impl Unary {
    /// The function's value.
    #[inline(always)]
    pub fn apply<N: Number>(self, x: N) -> N {
        match self {
            Self::Neg => -x,
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => x.tanh(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Atan => x.atan(),
            Self::Floor => x.floor(),
            Self::Squash => x.squash(),
        }
    }
}

/// A function of two numbers. `Min` and `Max` give the first if either is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Pow,
}

impl Binary {
    /// The function's value.
    #[inline(always)]
    pub fn apply<N: Number>(self, x: N, y: N) -> N {
        match self {
            Self::Add => x + y,
            Self::Sub => x - y,
            Self::Mul => x * y,
            Self::Div => x / y,
            Self::Min => x.min(y),
            Self::Max => x.max(y),
            Self::Pow => x.powf(y),
        }
    }
}

/// One operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    /// The tape's input of this number.
    Input(u32),
    /// A constant, which may be infinite.
    Constant(Literal),
    /// A function of one node.
    Unary(Unary, NodeId),
    /// A function of two nodes.
    Binary(Binary, [NodeId; 2]),
    /// `[x, bound, then, otherwise]`, as in [`Number::if_less`].
    IfLess([NodeId; 4]),
    /// An entry of an array, as in [`Number::look_up`].
    LookUp {
        /// Which of the tape's arrays.
        array: u32,
        /// Which entry.
        index: NodeId,
    },
    /// A layer applied to a vector. Only [`Node::Row`] reads it.
    Dense {
        /// Which of the tape's layers.
        layer: u32,
        /// One node per column.
        arguments: Box<[NodeId]>,
    },
    /// One result of a dense node.
    Row {
        /// The dense node.
        dense: NodeId,
        /// Which result.
        row: u32,
    },
}

macro_rules! operands {
    ($node:ident, $from_one:path, $none:expr) => {
        match $node {
            Node::Input(_) | Node::Constant(_) => $none,
            Node::Unary(_, one) | Node::LookUp { index: one, .. } | Node::Row { dense: one, .. } => $from_one(one),
            Node::Binary(_, two) => two,
            Node::IfLess(four) => four,
            Node::Dense { arguments, .. } => arguments,
        }
    };
}

impl Node {
    /// The nodes that this one reads.
    pub fn operands(&self) -> &[NodeId] {
        operands!(self, std::slice::from_ref, &[])
    }

    pub(super) fn operands_mut(&mut self) -> &mut [NodeId] {
        operands!(self, std::slice::from_mut, &mut [])
    }
}
