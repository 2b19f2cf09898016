//! From a tape on real numbers to one on integers, node by node.

use std::f64::consts::FRAC_PI_2;

use costate_autodiff::{Activation, Binary, Node, Tape, Unary};
use costate_fixed::{Operation, Place};
use costate_plants::Interval;

use super::arithmetic::{Counted, Precision, size};
use super::builder::Builder;
use super::envelope::{HEADROOM, widened};
use crate::affine::{Affine, summands};

/// A value is held to its room only if its proved range is this many times wider, and so would waste bits.
const WASTEFUL: f64 = 4.0;
/// It is never held to less than this share of that range: what was seen of it may be nothing but rounding.
const TIGHTEST: f64 = 1.0 / 1024.0;
/// In `a / (c + x²)`, `x` is held at this many times the root of the least divisor seen, if the quotient is then below
/// this share of its largest.
const BELL_REACH: f64 = 256.0;
const FADED: f64 = 1e-2;
/// Beyond this, the hyperbolic tangent is one to sixteen bits.
const TANH_REACH: f64 = 6.0;

/// A number that may be missing, as a float may be NaN.
#[derive(Clone, Debug, Default)]
pub struct Value {
    pub number: Affine,
    /// Values that are zero or one. It is missing if any is one.
    pub missing: Vec<Place>,
}

pub struct Lowering<'a> {
    pub builder: &'a mut Builder,
    pub tape: &'a Tape,
    /// For each node, what it was seen to range over, if that is known.
    pub observed: &'a [Option<Interval>],
    /// The precision of each node.
    pub precision: &'a dyn Fn(usize) -> Precision,
    /// The values of the nodes so far. Begin with none.
    pub values: Vec<Value>,
}

impl Lowering<'_> {
    /// The tape's results.
    pub fn results(mut self, inputs: &[Value]) -> Vec<Counted> {
        let (nodes, outputs) = (self.tape.nodes(), self.tape.outputs());
        let mut readers = vec![0; nodes.len()];
        nodes.iter().flat_map(Node::operands).for_each(|operand| readers[operand.index()] += 1);
        for (at, node) in nodes.iter().enumerate() {
            let value = match *node {
                Node::Input(input) => inputs[input as usize].clone(),
                Node::IfLess(operands) => self.selection(operands.map(|it| it.index())),
                Node::Binary(kind @ (Binary::Min | Binary::Max), [x, y]) => self.extreme(kind, [x.index(), y.index()]),
                _ => {
                    let missing = self.missing(node.operands().iter().map(|it| it.index()));
                    Value { number: self.number(at, node), missing }
                }
            };
            self.values.push(value);
            if readers[at] > 1 {
                self.single(at);
            }
        }
        outputs.iter().map(|output| self.counted(output.index())).collect()
    }

    fn number(&mut self, at: usize, node: &Node) -> Affine {
        let precision = (self.precision)(at);
        if let Some(summands) = summands(self.tape.nodes(), node) {
            return summands.iter().fold(Affine::default(), |sum, it| sum.plus(&self.values[it.0].number, it.1));
        }
        match *node {
            Node::Constant(value) => Affine::constant(value.0),
            Node::Unary(function, x) => self.function(function, x.index(), precision),
            Node::Binary(Binary::Mul, [x, y]) => {
                let [x, y] = [x, y].map(|it| self.single(it.index()));
                self.builder.product(&x, &y, precision)
            }
            Node::Binary(Binary::Div, [x, y]) => self.quotient(at, [x.index(), y.index()]),
            Node::Binary(Binary::Pow, [x, y]) => {
                let (base, exponent) = (self.counted(x.index()), self.values[y.index()].number.constant);
                self.builder.tabulated(base, self.domain(x.index(), true), |base| base.powf(exponent))
            }
            Node::LookUp { array, index } => {
                let index = self.counted(index.index());
                self.builder.entry(index, &self.tape.arrays()[array as usize])
            }
            Node::Row { dense, row } => {
                let Node::Dense { layer, arguments } = &self.tape.nodes()[dense.index()] else { unreachable!() };
                let (layer, row) = (&self.tape.layers()[*layer as usize], row as usize);
                let add = |sum: Affine, (x, &weight): (usize, &f64)| sum.plus(&self.single(x), weight);
                let weights = arguments.iter().map(|it| it.index()).zip(layer.row(row));
                let sum = weights.fold(Affine::constant(layer.bias(row)), add);
                match layer.activation() {
                    Activation::Squash => self.builder.squash(&sum, precision),
                    Activation::Linear => sum,
                }
            }
            // A layer, whose rows follow; or a sum with a constant that is not finite, which is refused beforehand.
            _ => Affine::default(),
        }
    }

    fn function(&mut self, function: Unary, x: usize, precision: Precision) -> Affine {
        let argument = self.values[x].number.clone();
        match function {
            Unary::Squash => return self.builder.squash(&argument, precision),
            Unary::Sin => return self.builder.sine(&argument, 0.0, precision),
            Unary::Cos => return self.builder.sine(&argument, FRAC_PI_2, precision),
            _ => {}
        }
        let (counted, mut domain) = (self.counted(x), self.domain(x, function == Unary::Ln));
        if function == Unary::Tanh {
            domain = Interval::new(domain.low.clamp(-TANH_REACH, TANH_REACH), domain.high.min(TANH_REACH));
        }
        match function {
            Unary::Abs => Counted { place: self.builder.add(Operation::Abs(counted.place)), ..counted }.into(),
            Unary::Floor => self.builder.floor(counted).into(),
            Unary::Sqrt => self.builder.root(counted).into(),
            _ => self.builder.tabulated(counted, domain, |x| function.apply(x)),
        }
    }

    /// Where a function of this node is tabulated. A table is short, so it has half the usual room.
    fn domain(&self, at: usize, positive: bool) -> Interval {
        let proved = self.builder.range(&self.values[at].number);
        let seen = self.observed[at].unwrap_or(proved);
        let room = widened(seen, 0.5 * HEADROOM);
        let least = if positive { (0.5 * seen.low).max(TIGHTEST * size(seen)).max(1e-30) } else { f64::NEG_INFINITY };
        Interval::new(room.low.max(proved.low).max(least), room.high.min(proved.high))
    }

    /// A divisor that nears zero leaves a quotient no useful bounds, so it is always held to its room.
    fn quotient(&mut self, at: usize, [over, under]: [usize; 2]) -> Affine {
        let fades = self.fades(at, over, under);
        let (dividend, bell) = (self.counted(over), fades.then(|| self.bell(under)).flatten());
        let divisor = bell.unwrap_or_else(|| self.counted(under));
        let [above, below] = [dividend, divisor].map(|it| self.builder.range(&it.into()));
        let (proved, least) =
            (size(above) / below.nearest(0.0).abs(), size(above) / self.observed[under].map_or(size(below), size));
        let room = self.observed[at].map_or(least, |seen| size(widened(seen, HEADROOM)).max(least)).min(proved);
        match room.is_normal() {
            true => self.builder.quotient(dividend, divisor, room, (self.precision)(at)).into(),
            false => Affine::default(),
        }
    }

    /// Whether a quotient was at its largest where its divisor was small, and not where its dividend was large.
    fn fades(&self, at: usize, over: usize, under: usize) -> bool {
        let [Some(quotient), Some(above), Some(below)] = [at, over, under].map(|it| self.observed[it]) else {
            return false;
        };
        size(above) / (below.low * BELL_REACH * BELL_REACH) < FADED * size(quotient)
    }

    /// A divisor `c + x²`, if the node is one, with `x` held where the quotient has all but vanished. The square would
    /// otherwise leave no bits for `c`.
    fn bell(&mut self, at: usize) -> Option<Counted> {
        let nodes = self.tape.nodes();
        let Node::Binary(Binary::Add, [square, constant]) = nodes[at] else { return None };
        let (&Node::Binary(Binary::Mul, [x, y]), Node::Constant(c)) =
            (&nodes[square.index()], &nodes[constant.index()])
        else {
            return None;
        };
        let least = self.observed[at].map_or(c.0, |seen| seen.low.max(c.0));
        let (reach, whole) = (BELL_REACH * least.sqrt(), (x == y && c.0 > 0.0).then(|| self.counted(x.index()))?);
        let held = self.held(whole, Some(Interval::new(-reach, reach))).into();
        let sum = Affine::constant(c.0).plus(&self.builder.product(&held, &held, Precision::Fine), 1.0);
        Some(self.builder.counted(&sum, Precision::Fine))
    }

    fn held(&mut self, Counted { place, unit }: Counted, room: Option<Interval>) -> Counted {
        let Interval { low, high } = room.unwrap_or(Interval::ALL);
        Counted { place: self.builder.clamp(place, (low / unit).floor(), (high / unit).ceil()), unit }
    }

    /// A node as one integer value, which its later readers share.
    fn counted(&mut self, at: usize) -> Counted {
        let (number, is_compound) = (&self.values[at].number, self.is_compound(at));
        let (mut counted, proved) =
            (self.builder.counted(number, (self.precision)(at)), self.builder.range(number).radius());
        if is_compound {
            let seen = self.observed[at].filter(|seen| seen.radius() > 0.0);
            let room = seen.map(|seen| widened(seen, HEADROOM.max(TIGHTEST * proved / seen.radius())));
            counted = self.held(counted, room.filter(|room| proved > WASTEFUL * room.radius()));
        }
        if !self.values[at].number.terms.is_empty() {
            self.values[at].number = counted.into();
        }
        counted
    }

    /// Whether a node is a sum or a product, whose proved range may be far wider than what it takes.
    fn is_compound(&self, at: usize) -> bool {
        match self.values[at].number.terms[..] {
            [(term, _)] => self.builder.is_product(term as Place),
            ref terms => !terms.is_empty(),
        }
    }

    /// A node with one term at most.
    fn single(&mut self, at: usize) -> Affine {
        if self.is_compound(at) {
            self.counted(at);
        }
        self.values[at].number.clone()
    }

    /// Two nodes in one unit, and that unit.
    fn alike(&mut self, nodes: [usize; 2]) -> ([Place; 2], f64) {
        let [one, other] = nodes.map(|at| match self.values[at].number {
            Affine { constant, ref terms } if terms.is_empty() => Affine::constant(constant),
            _ => self.counted(at).into(),
        });
        self.builder.alike([&one, &other])
    }

    /// Whether one node is below another, if that is the same for all inputs.
    fn is_less(&self, nodes: [usize; 2]) -> Option<bool> {
        let [x, bound] = nodes.map(|at| self.builder.range(&self.values[at].number));
        (x.high < bound.low).then_some(true).or((x.low >= bound.high).then_some(false))
    }

    fn missing(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<Place> {
        let mut flags: Vec<_> = nodes.into_iter().flat_map(|at| self.values[at].missing.clone()).collect();
        flags.sort_unstable();
        flags.dedup();
        flags
    }

    fn any(&mut self, flags: impl IntoIterator<Item = Place>) -> Place {
        let none = self.builder.constant(0.0);
        flags.into_iter().fold(none, |any, flag| self.builder.add(Operation::Max([any, flag])))
    }

    fn extreme(&mut self, kind: Binary, [x, y]: [usize; 2]) -> Value {
        let [lower, upper] = if kind == Binary::Min { [y, x] } else { [x, y] };
        if !self.values[y].missing.is_empty() || self.is_less([lower, upper]).is_some() {
            return self.selection([lower, upper, y, x]);
        }
        let (places, unit) = self.alike([x, y]);
        let place = self.builder.add(if kind == Binary::Min { Operation::Min(places) } else { Operation::Max(places) });
        Value { number: Counted { place, unit }.into(), missing: self.values[x].missing.clone() }
    }

    /// A comparison with a missing value is false.
    fn selection(&mut self, [x, bound, then, otherwise]: [usize; 4]) -> Value {
        let (unknown, decided) = (self.missing([x, bound]), self.is_less([x, bound]));
        if decided == Some(false) || (decided == Some(true) && unknown.is_empty()) {
            let chosen = if decided == Some(true) { then } else { otherwise };
            self.single(chosen);
            return self.values[chosen].clone();
        }
        let compared = decided.is_none().then(|| self.compared([x, bound]));
        let (is_unknown, zero) = (self.any(unknown.iter().copied()), self.builder.constant(0.0));
        let flags: Vec<_> = self.values[then].missing.iter().copied().filter(|it| !unknown.contains(it)).collect();
        let (flags, (branches, unit)) =
            ([self.any(flags), self.any(self.missing([otherwise]))], self.alike([then, otherwise]));
        let [place, flag] = [branches, flags].map(|[then, otherwise]| {
            let known =
                compared.map_or(then, |[x, bound]| self.builder.add(Operation::IfLess([x, bound, then, otherwise])));
            self.builder.add(Operation::IfLess([zero, is_unknown, otherwise, known]))
        });
        Value { number: Counted { place, unit }.into(), missing: Vec::from_iter((flag != zero).then_some(flag)) }
    }

    /// Two integer values that are in the same order as these nodes. A constant is rounded so as to keep the order.
    fn compared(&mut self, nodes: [usize; 2]) -> [Place; 2] {
        let Some(side) = nodes.iter().position(|&at| self.values[at].number.terms.is_empty()) else {
            return self.alike(nodes).0;
        };
        let Counted { place, unit } = self.counted(nodes[1 - side]);
        let (threshold, mut places) = (self.values[nodes[side]].number.constant / unit, [place; 2]);
        let whole = if side == 0 { threshold.floor() } else { threshold.ceil() };
        places[side] = self.builder.constant(f64::from(whole as i32));
        places
    }
}
