//! A [`Program`] under construction, and the operations on values that it takes.

use std::f64::consts::TAU;

use costate_plants::Interval;

use super::polynomial::{Monomial, Polynomial};
use super::{Affine, Bound, Curve, Duty, Node, Operation, Program};

/// A clamp that takes less than this share off a range is only there for values outside it, and counts as rounding.
const IDLE: f64 = 1e-5;

/// A [`Program`] under construction.
pub struct Builder {
    inputs: usize,
    held: usize,
    /// The sources that are products of held coordinates.
    monomials: Vec<(Monomial, usize)>,
    nodes: Vec<Node>,
    /// Per source, whether it comes from a network with no cut in between.
    uncut: Vec<bool>,
    bounds: Vec<Bound>,
}

impl Builder {
    /// The first `held` inputs never move, and lie in [−1, 1].
    pub fn new(inputs: usize, held: usize) -> Self {
        let monomials = (0..held).map(|source| (vec![source], source)).collect();
        Self { inputs, held, monomials, nodes: Vec::new(), uncut: vec![false; inputs], bounds: Vec::new() }
    }

    /// The program whose inputs, but for those held, become `moved`.
    pub fn finish(&self, moved: &[Affine]) -> Program {
        Program::new(self.inputs, self.held, &self.nodes, moved, &self.bounds)
    }

    /// Requires a value to be finite, and within bounds.
    pub fn require(&mut self, value: &Affine, bounds: Interval, duty: Duty) {
        self.bounds.push(Bound { value: value.clone(), bounds, duty });
    }

    /// Whether a value is a constant within these bounds, or the result of a clamp within them.
    pub fn is_clamped(&self, value: &Affine, bounds: Interval) -> bool {
        let operation = value.as_source().and_then(|source| self.operation(source));
        value.value().is_some_and(|constant| bounds.contains(constant))
            || matches!(operation, Some(Operation::Clamp(own)) if bounds.contains(own.low) && bounds.contains(own.high))
    }

    pub fn node(&mut self, operation: Operation, arguments: &[&Affine]) -> Affine {
        let uncut = match operation {
            Operation::Cut => false,
            Operation::Curve(Curve::Squash) => true,
            _ => arguments.iter().any(|argument| self.is_uncut(argument)),
        };
        self.uncut.push(uncut);
        self.nodes.push(Node { operation, arguments: arguments.iter().map(|&it| it.clone()).collect() });
        let source = self.uncut.len() - 1;
        Affine { whole: self.is_whole(source), ..Affine::source(source) }
    }

    fn operation(&self, source: usize) -> Option<&Operation> {
        source.checked_sub(self.inputs).map(|index| &self.nodes[index].operation)
    }

    fn is_whole(&self, source: usize) -> bool {
        use Operation::{Clock, Floor, Nearest, Positive, Unknown};
        matches!(self.operation(source), Some(Clock | Floor | Positive | Nearest | Unknown(_)))
    }

    pub(super) fn is_uncut(&self, value: &Affine) -> bool {
        value.terms.iter().any(|term| self.uncut[term.source])
    }

    /// A whole number of periods that a value holds through its whole sources, and the value without them.
    fn periods(&self, value: &Affine, period: f64) -> (Affine, Affine) {
        let whole = value.terms.iter().filter(|term| self.is_whole(term.source));
        let parts: Vec<_> = whole.map(|term| ((term.weight / period).round(), Affine::source(term.source))).collect();
        let count = Affine { whole: true, ..Affine::sum(parts.iter().map(|(times, source)| (*times, source)), 0.0) };
        let rest = value.plus(-period, &count);
        (count, rest)
    }

    pub(super) fn floor(&mut self, value: &Affine) -> Affine {
        if value.whole {
            return value.clone();
        }
        let (count, rest) = self.periods(value, 1.0);
        self.node(Operation::Floor, &[&rest]).plus(1.0, &count)
    }

    pub(super) fn curve(&mut self, curve: Curve, x: &Affine) -> Affine {
        // The sine of a wrapped angle has no seam.
        let x = if matches!(curve, Curve::Sin | Curve::Cos) { &self.periods(x, TAU).1 } else { x };
        self.node(Operation::Curve(curve), &[x])
    }

    fn polynomial(&self, value: &Affine) -> Option<Polynomial> {
        let monomial = |source| self.monomials.iter().find(|it| it.1 == source).map(|it| it.0.clone());
        Polynomial::of(value, monomial).filter(|_| !value.terms.is_empty())
    }

    fn monomial(&mut self, factors: &[usize]) -> Affine {
        let Some((&last, others)) = factors.split_last() else { return Affine::constant(1.0) };
        if let Some((_, source)) = self.monomials.iter().find(|it| it.0 == factors) {
            return Affine::source(*source);
        }
        let (left, right) = (self.monomial(others), Affine::source(last));
        let value = match left == right {
            true => self.node(Operation::Curve(Curve::Square), &[&left]),
            false => self.node(Operation::Product, &[&left, &right]),
        };
        self.monomials.push((factors.to_vec(), value.terms[0].source));
        value
    }

    /// The product of two polynomials in the held coordinates, multiplied out.
    fn expanded(&mut self, x: &Affine, y: &Affine) -> Option<Affine> {
        let product = self.polynomial(x)?.times(&self.polynomial(y)?)?;
        let terms: Vec<_> = product.terms.iter().map(|(weight, factors)| (*weight, self.monomial(factors))).collect();
        let sum = Affine::sum(terms.iter().map(|(weight, value)| (*weight, value)), 0.0);
        Some(Affine { slack: sum.slack + product.slack, whole: false, ..sum })
    }

    pub(super) fn square(&mut self, x: &Affine) -> Affine {
        self.expanded(x, x).unwrap_or_else(|| self.curve(Curve::Square, x))
    }

    pub fn product(&mut self, x: &Affine, y: &Affine) -> Affine {
        if let Some(product) = self.expanded(x, y) {
            return product;
        }
        match (x.value(), y.value()) {
            (Some(factor), _) => Affine::sum([(factor, y)], 0.0),
            (_, Some(factor)) => Affine::sum([(factor, x)], 0.0),
            _ => Affine { whole: x.whole && y.whole, ..self.node(Operation::Product, &[x, y]) },
        }
    }

    pub(super) fn clamp(&mut self, x: &Affine, bounds: Interval) -> Affine {
        if let Some(radius) = self.polynomial(x).map(|it| it.radius()) {
            let beyond = (x.constant + radius - bounds.high).max(bounds.low - (x.constant - radius)).max(0.0);
            if beyond < IDLE * radius {
                let rounding = (x.constant.abs() + radius) * 4.0 * f64::EPSILON;
                return Affine { slack: x.slack + beyond + rounding, whole: false, ..x.clone() };
            }
        }
        if let Some(source) = x.as_source()
            && let Some(&Operation::Clamp(inner)) = self.operation(source)
        {
            let argument = self.nodes[source - self.inputs].arguments[0].clone();
            let both = Interval::new(bounds.nearest(inner.low), bounds.nearest(inner.high));
            return self.node(Operation::Clamp(both), &[&argument]);
        }
        self.node(Operation::Clamp(bounds), &[x])
    }

    /// The larger or the smaller of two values. `beyond` gives the numbers on that side of one.
    pub(super) fn extreme(&mut self, x: &Affine, y: &Affine, beyond: fn(f64) -> Interval) -> Affine {
        let extreme = match (x.value(), y.value()) {
            (_, Some(bound)) => self.clamp(x, beyond(bound)),
            (Some(bound), _) => self.clamp(y, beyond(bound)),
            _ => self.clamp(&x.plus(-1.0, y), beyond(0.0)).plus(1.0, y),
        };
        Affine { whole: x.whole && y.whole, ..extreme }
    }
}
