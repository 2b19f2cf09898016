//! From tapes to a program, with the rounding of each single-precision operation bounded on the way.

use std::collections::HashMap;

use costate_autodiff::{Activation, Binary, Layer, Node as TapeNode, NodeId, Tape, Unary};
use costate_plants::Interval;

use super::affine::SINGLE;
use super::{Affine, Builder, Curve, Duty, Operation};
use crate::Refusal;

/// In unit roundoffs: the error of the C library's functions, which is four units in the last place.
const LIBRARY: f64 = 8.0;
/// The activation's two polynomials have positive terms only, so each is off by nine roundoffs at most. A product, a
/// quotient and the rounding of its limit add three.
const ACTIVATION: f64 = 24.0;
/// With weights up to this, and sources up to [`crate::engine::LARGEST`], no sum overflows in single precision.
const LARGEST_WEIGHT: f64 = 1e15;

/// No value of a step that does not fail comes near this.
const BEYOND_ALL: f64 = 1e20;
/// Sums and products of whole numbers up to this are exact in single precision.
const SMALL: f64 = 4096.0;

/// How a tape is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// In real numbers, as a plant moves.
    Exact,
    /// As the exported code does it: constants and results are rounded to single precision.
    Single,
}

impl Arithmetic {
    /// The relative error of so many roundings, one after the other.
    fn error(self, roundings: f64) -> f64 {
        if self == Self::Single { roundings * SINGLE / (1.0 - roundings * SINGLE).max(0.0) } else { 0.0 }
    }

    fn number(self, value: f64) -> f64 {
        if self == Self::Single { f64::from(value as f32) } else { value }
    }
}

/// A tape recorded again, without what its results do not need. That is what the exports print.
pub fn retraced(tape: &Tape) -> Tape {
    Tape::trace(tape.inputs(), |graph, inputs| graph.call(tape, &[inputs]))
}

/// Adds a tape to a program, which then fails wherever one of its values is not finite, and returns its results.
///
/// A node that is `silenced` counts as zero.
pub fn flatten(
    builder: &mut Builder,
    (tape, silenced): (&Tape, Option<NodeId>),
    inputs: &[Affine],
    arithmetic: Arithmetic,
) -> Result<Vec<Affine>, Refusal> {
    let mut call = Call { builder, tape, arithmetic, values: Vec::new(), shared: HashMap::new() };
    for (index, node) in tape.nodes().iter().enumerate() {
        let mut value = call.value(node, inputs)?;
        let largest = if arithmetic == Arithmetic::Single { LARGEST_WEIGHT } else { f64::MAX };
        // An infinite constant is harmless as a bound, and is caught here in whatever else is made from it.
        if value.largest() > largest && !matches!(node, TapeNode::Constant(it) if !it.0.is_nan()) {
            return Err(Refusal::Magnitude);
        }
        if silenced.is_some_and(|id| id.index() == index) {
            call.builder.require(&value, Interval::ALL, Duty::Always);
            value = Affine::constant(0.0);
        }
        call.values.push(value);
    }
    Ok(tape.outputs().iter().map(|&output| call.cut(output)).collect())
}

/// If two factors are `ln(x s + √(x² + 1))` and the sign `s` of `x`, then `x`. Their product is its inverse hyperbolic
/// sine, which has no jump.
fn asinh_of(tape: &Tape, [logarithm, sign]: [NodeId; 2]) -> Option<NodeId> {
    let node = |id: NodeId| &tape.nodes()[id.index()];
    let is = |id: NodeId, value: f64| matches!(node(id), TapeNode::Constant(it) if it.0 == value);
    let joins = |id: NodeId, operation: Binary, first: &dyn Fn(NodeId) -> bool, second: &dyn Fn(NodeId) -> bool| {
        let &TapeNode::Binary(own, [a, b]) = node(id) else { return false };
        own == operation && (first(a) && second(b) || first(b) && second(a))
    };
    let (&TapeNode::IfLess([x, zero, below, above]), &TapeNode::Unary(Unary::Ln, sum)) = (node(sign), node(logarithm))
    else {
        return None;
    };
    let is_square = |id| joins(id, Binary::Mul, &|it| it == x, &|it| it == x);
    let is_root = |id| {
        let &TapeNode::Unary(Unary::Sqrt, inner) = node(id) else { return false };
        joins(inner, Binary::Add, &is_square, &|it| is(it, 1.0))
    };
    let is_magnitude = |id| joins(id, Binary::Mul, &|it| it == x, &|it| it == sign);
    (is(zero, 0.0) && is(below, -1.0) && is(above, 1.0) && joins(sum, Binary::Add, &is_magnitude, &is_root))
        .then_some(x)
}

/// What several operations on a tape may need of one value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    Reciprocal(NodeId),
    Floor(NodeId),
    Less(NodeId, NodeId),
}

/// One tape on its way into a program.
struct Call<'a> {
    builder: &'a mut Builder,
    tape: &'a Tape,
    arithmetic: Arithmetic,
    values: Vec<Affine>,
    shared: HashMap<Shared, Affine>,
}

impl Call<'_> {
    fn at(&self, id: NodeId) -> Affine {
        self.values[id.index()].clone()
    }

    /// A value, behind a cut if it comes from a network.
    fn cut(&mut self, id: NodeId) -> Affine {
        let value = self.at(id);
        if self.builder.is_uncut(&value) {
            self.values[id.index()] = self.builder.node(Operation::Cut, &[&value]);
        }
        self.at(id)
    }

    fn shared(&mut self, what: Shared) -> Affine {
        if !self.shared.contains_key(&what) {
            let value = match what {
                Shared::Reciprocal(x) => self.builder.curve(Curve::Reciprocal, &self.at(x)),
                Shared::Floor(x) => self.builder.floor(&self.at(x)),
                Shared::Less(x, bound) => {
                    let gap = self.cut(bound).plus(-1.0, &self.cut(x));
                    self.builder.node(Operation::Positive, &[&gap])
                }
            };
            self.shared.insert(what, value);
        }
        self.shared[&what].clone()
    }

    fn value(&mut self, node: &TapeNode, inputs: &[Affine]) -> Result<Affine, Refusal> {
        let arithmetic = self.arithmetic;
        let small = |id: NodeId| self.values[id.index()].value().filter(|it| it.fract() == 0.0 && it.abs() <= SMALL);
        match *node {
            TapeNode::Unary(Unary::Neg, x) if small(x).is_some() => return Ok(Affine::constant(-self.at(x).constant)),
            TapeNode::Binary(operation, [x, y]) if !matches!(operation, Binary::Div | Binary::Pow) => {
                if let Some((x, y)) = small(x).zip(small(y)) {
                    return Ok(Affine::constant(operation.apply(x, y)));
                }
            }
            _ => {}
        }
        Ok(match *node {
            TapeNode::Input(index) => match inputs[index as usize].value() {
                Some(value) => Affine::constant(arithmetic.number(value)),
                None => inputs[index as usize].clone().rounded(arithmetic.error(1.0)),
            },
            TapeNode::Constant(value) => Affine::constant(arithmetic.number(value.0)),
            TapeNode::Unary(operation, x) => self.unary(operation, x),
            TapeNode::Binary(operation, operands) => self.binary(operation, operands),
            TapeNode::IfLess(operands) => self.choice(operands),
            TapeNode::LookUp { array, index } => {
                let entries = self.tape.arrays()[array as usize].iter().map(|&entry| arithmetic.number(entry));
                self.look_up(entries.collect(), index)?
            }
            TapeNode::Dense { .. } => Affine::default(),
            TapeNode::Row { dense, row } => {
                let TapeNode::Dense { layer, arguments } = &self.tape.nodes()[dense.index()] else {
                    unreachable!("rows belong to dense nodes")
                };
                self.row(&self.tape.layers()[*layer as usize], row as usize, arguments)?
            }
        })
    }

    fn library(&mut self, curve: Curve, x: &Affine) -> Affine {
        let roundings = if curve == Curve::Squash { ACTIVATION } else { LIBRARY };
        self.builder.curve(curve, x).rounded(self.arithmetic.error(roundings))
    }

    fn unary(&mut self, operation: Unary, id: NodeId) -> Affine {
        let x = self.at(id);
        let curve = match operation {
            Unary::Neg => return Affine::sum([(-1.0, &x)], 0.0),
            Unary::Floor => return self.shared(Shared::Floor(id)),
            Unary::Abs => {
                let above = self.builder.clamp(&x, Interval::new(0.0, f64::INFINITY));
                return Affine::sum([(2.0, &above), (-1.0, &x)], 0.0);
            }
            Unary::Sin => Curve::Sin,
            Unary::Cos => Curve::Cos,
            Unary::Tanh => Curve::Tanh,
            Unary::Exp => Curve::Exp,
            Unary::Ln => Curve::Ln,
            Unary::Sqrt => Curve::Sqrt,
            Unary::Atan => Curve::Atan,
            Unary::Squash => Curve::Squash,
        };
        self.library(curve, &x)
    }

    fn binary(&mut self, operation: Binary, [left, right]: [NodeId; 2]) -> Affine {
        let (x, y, once) = (self.at(left), self.at(right), self.arithmetic.error(1.0));
        match operation {
            Binary::Add => x.plus(1.0, &y).rounded(once),
            Binary::Sub => x.plus(-1.0, &y).rounded(once),
            Binary::Mul if left == right => self.builder.square(&x).rounded(once),
            Binary::Mul => match asinh_of(self.tape, [left, right]).or(asinh_of(self.tape, [right, left])) {
                // The logarithm's argument is off by four roundings at most, and so its result by as much, absolutely.
                Some(inner) => {
                    let value = self.library(Curve::Asinh, &self.at(inner));
                    Affine { slack: value.slack + self.arithmetic.error(6.0), ..value }
                }
                None => self.builder.product(&x, &y).rounded(once),
            },
            Binary::Div => {
                let reciprocal = self.shared(Shared::Reciprocal(right));
                self.builder.product(&x, &reciprocal).rounded(once)
            }
            Binary::Min => {
                let (x, y) = (self.cut(left), self.cut(right));
                self.builder.extreme(&x, &y, |bound| Interval::new(f64::NEG_INFINITY, bound))
            }
            Binary::Max => {
                let (x, y) = (self.cut(left), self.cut(right));
                self.builder.extreme(&x, &y, |bound| Interval::new(bound, f64::INFINITY))
            }
            Binary::Pow => {
                let logarithm = self.library(Curve::Ln, &x);
                let exponent = self.builder.product(&logarithm, &y).rounded(once);
                self.library(Curve::Exp, &exponent)
            }
        }
    }

    fn choice(&mut self, [x, bound, then, otherwise]: [NodeId; 4]) -> Affine {
        match (self.at(x).value(), self.at(bound).value()) {
            (Some(x), Some(bound)) => self.at(if x < bound { then } else { otherwise }),
            // A test for finiteness passes, or else the program fails.
            (None, Some(bound)) if bound >= BEYOND_ALL => {
                let tested = match self.tape.nodes()[x.index()] {
                    TapeNode::Unary(Unary::Abs, inner) => inner,
                    _ => x,
                };
                if tested != then {
                    self.builder.require(&self.at(tested), Interval::ALL, Duty::Always);
                }
                self.at(then)
            }
            _ => {
                let (less, otherwise) = (self.shared(Shared::Less(x, bound)), self.at(otherwise));
                let gap = self.at(then).plus(-1.0, &otherwise);
                self.builder.product(&less, &gap).plus(1.0, &otherwise)
            }
        }
    }

    fn look_up(&mut self, entries: Vec<f64>, index: NodeId) -> Result<Affine, Refusal> {
        let mut variation = vec![0.0];
        for pair in entries.windows(2) {
            // Rounded upwards, so that the difference of two sums is never too small.
            let sum: f64 = variation[variation.len() - 1] + (pair[1] - pair[0]).abs().next_up();
            variation.push(sum.next_up());
        }
        if !(entries[0] + variation[variation.len() - 1]).is_finite() {
            return Err(Refusal::Magnitude);
        }
        let (index, whole) = (self.shared(Shared::Floor(index)), entries.iter().all(|entry| entry.fract() == 0.0));
        let operation = Operation::LookUp { entries: entries.into(), variation: variation.into() };
        Ok(Affine { whole, ..self.builder.node(operation, &[&index]) })
    }

    /// The bound on the sum's rounding holds in any order, with fused products or without.
    fn row(&mut self, layer: &Layer, row: usize, arguments: &[NodeId]) -> Result<Affine, Refusal> {
        let (arithmetic, one) = (self.arithmetic, Affine::constant(1.0));
        let terms = layer.row(row).iter().zip(arguments).map(|(&weight, x)| (weight, &self.values[x.index()]));
        let terms: Vec<_> = terms.chain([(layer.bias(row), &one)]).map(|(w, x)| (arithmetic.number(w), x)).collect();
        if arithmetic == Arithmetic::Single && terms.iter().any(|(w, x)| w.abs() * x.largest() > LARGEST_WEIGHT) {
            return Err(Refusal::Magnitude);
        }
        let sum = Affine::sum(terms, arithmetic.error(arguments.len() as f64 + 1.0));
        Ok(match layer.activation() {
            Activation::Linear => sum,
            Activation::Squash => self.library(Curve::Squash, &sum),
        })
    }
}
