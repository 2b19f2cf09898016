//! The forward pass: each node's centre, gradient and range over a set.

use costate_autodiff::Number;

use super::relax::{self, ROUNDING, Relaxed};
use super::report::Report;
use super::set::{Matrix, Set, THINNEST, add_scaled, dot, times, trace};
use crate::program::{Affine, Curve, Duty, Operation, Program, TINY};

/// A plain interval forgets how a value depends on the set, so it must be this much tighter to be preferred.
const INTERVAL_HANDICAP: f64 = 2.5;

/// A source at the point `δ` from the set's centre: within `rest` of `centre + gradient · δ`.
#[derive(Clone, Copy)]
pub struct Value<N, const D: usize> {
    pub centre: N,
    pub gradient: [N; D],
    pub rest: N,
    /// A bound on the sum of the magnitudes of those three parts.
    pub size: N,
    /// It is also within `radius` of `middle`.
    pub middle: N,
    pub radius: N,
}

/// An affine form of sources, over the set.
#[derive(Clone, Copy)]
pub struct Argument<N, const D: usize> {
    pub centre: N,
    pub gradient: [N; D],
    /// The gradient by the set's own coordinates ε.
    pub along: [N; D],
    /// The range of `along · ε`, and that of `gradient · δ`.
    pub spread: N,
    pub linear: N,
    /// The range of all else, and the part of it that is this form's own rounding.
    pub rest: N,
    pub slack: N,
    pub low: N,
    pub high: N,
}

/// What a node adds to its arguments' errors, which it passes on with `slopes`.
///
/// That is `bend t₀ t₁`, less its mean, and `remainder` at most. Each `t` is an argument's distance from the point
/// about which the node was relaxed: its linear part, and `stray` at most. A node with one argument has it twice.
#[derive(Clone, Copy)]
pub struct Local<N, const D: usize> {
    pub slopes: [N; 2],
    pub bend: N,
    pub remainder: N,
    /// The range of `t₀ t₁` about its mean.
    pub swing: N,
    pub stray: [N; 2],
    pub arguments: [Argument<N, D>; 2],
}

/// What a cut adds: `Σ quadraticᵢⱼ mᵢⱼ`, and its node's `remainder`.
#[derive(Clone, Copy)]
pub struct Cut<N, const D: usize> {
    pub quadratic: Matrix<N, D>,
    pub blame: [N; D],
}

/// One step's working memory.
pub struct Pass<'a, N, const D: usize> {
    pub program: &'a Program,
    pub set: Set<N, D>,
    pub report: Report<N, D>,
    /// One where the set straddles a jump, and was taken to lie on one side of it.
    pub straddles: N,
    /// The squared size of the set.
    pub extent: N,
    pub values: Vec<Value<N, D>>,
    pub locals: Vec<Local<N, D>>,
    pub cuts: Vec<Cut<N, D>>,
    /// Per source: the slope by it of a cut, and those of the outputs.
    pub adjoint: Vec<N>,
    pub adjoints: Vec<[N; D]>,
    pub zero: N,
}

impl<'a, N: Number, const D: usize> Pass<'a, N, D> {
    pub fn new(program: &'a Program, zero: N) -> Self {
        let (sources, vector) = (D + program.nodes.len(), [zero; D]);
        let value = Value { centre: zero, gradient: vector, rest: zero, size: zero, middle: zero, radius: zero };
        let [centre, spread, linear, rest, slack, low, high] = [zero; 7];
        let argument = Argument { centre, gradient: vector, along: vector, spread, linear, rest, slack, low, high };
        let (slopes, stray) = ([zero; 2], [zero; 2]);
        let local = Local { slopes, bend: zero, remainder: zero, swing: zero, stray, arguments: [argument; 2] };
        Self {
            program,
            set: Set::filled(zero),
            report: Report::filled(zero),
            straddles: zero,
            extent: zero,
            values: vec![value; sources],
            locals: vec![local; program.nodes.len()],
            cuts: vec![Cut { quadratic: [vector; D], blame: vector }; program.behind_cuts.len()],
            adjoint: vec![zero; sources],
            adjoints: vec![vector; sources],
            zero,
        }
    }

    /// Takes the set as the inputs.
    #[inline(always)]
    pub fn begin(&mut self) {
        let (set, zero) = (&mut self.set, self.zero);
        self.report = Report::filled(zero);
        self.extent = trace(&set.blur) + TINY * TINY;
        for edge in &set.linear {
            self.extent = self.extent + dot(edge, edge);
        }
        for k in 0..D {
            set.blur[k][k] = set.blur[k][k] + self.extent * THINNEST;
            let (centre, mut radius, mut gradient) = (set.centre[k], set.blur[k][k].sqrt(), [zero; D]);
            for edge in &set.linear {
                radius = radius + edge[k].abs();
            }
            gradient[k] = zero.constant(1.0);
            self.values[k] =
                Value { centre, gradient, rest: zero, size: centre.abs() + radius, middle: centre, radius };
            self.report.magnitude = self.report.magnitude + self.values[k].size;
        }
    }

    /// Relaxes every node, and tests the bounds. `side` is zero or one, and picks a side of the first jump.
    #[inline(always)]
    pub fn forward(&mut self, side: f64, time: N) {
        let (program, zero, one) = (self.program, self.zero, self.zero.constant(1.0));
        self.straddles = zero;
        let mut cuts = 0;
        for (index, node) in program.nodes.iter().enumerate() {
            // The many arguments of a network gain nothing from plain intervals.
            let plain = !matches!(node.operation, Operation::Curve(Curve::Squash));
            for (place, argument) in node.arguments.iter().enumerate() {
                self.locals[index].arguments[place] = self.argument(argument, plain);
            }
            let Argument { centre, linear, rest, mut low, mut high, .. } = self.locals[index].arguments[0];
            match &node.operation {
                &Operation::Curve(curve) => {
                    if !matches!(curve, Curve::Ln | Curve::Sqrt | Curve::Reciprocal) {
                        let (gain, reach) = ((high - low) * (0.5 * INTERVAL_HANDICAP), linear + rest);
                        (low, high) =
                            (gain.if_less(reach, low, centre - reach), gain.if_less(reach, high, centre + reach));
                    }
                    self.relaxed(index, relax::curve(curve, low, high), [low, high]);
                }
                &Operation::Clamp(bounds) => self.relaxed(index, relax::clamp(bounds, low, high), [low, high]),
                Operation::Product => self.product(index),
                Operation::Floor => self.jump(index, [low.floor(), high.floor()], side),
                Operation::Positive => {
                    self.jump(index, [zero.if_less(low, one, zero), zero.if_less(high, one, zero)], side)
                }
                Operation::LookUp { entries, variation } => {
                    self.flat(index, relax::look_up(entries, variation, low, high))
                }
                Operation::Nearest => self.flat(index, [(centre + 0.5).floor(); 2]),
                &Operation::Unknown(most) => self.flat(index, [zero.constant(-most), zero.constant(most)]),
                Operation::Clock => self.flat(index, [time; 2]),
                Operation::Cut => {
                    self.cut(index, cuts);
                    cuts += 1;
                }
            }
            self.report.magnitude = self.report.magnitude + self.values[D + index].size;
        }
        for bound in &program.bounds {
            let Argument { along, spread, low, high, .. } = self.argument(&bound.value, true);
            let beyond = (high - bound.bounds.high).max(-low + bound.bounds.low);
            let share = zero.if_less(beyond, (beyond / (high - low + TINY)).max(zero.constant(TINY)), zero);
            let share = if bound.duty == Duty::AfterStart { zero.if_less(time, share, zero) } else { share };
            let worst = if bound.duty == Duty::AtEnd { &mut self.report.miss } else { &mut self.report.breach };
            for (kept, along) in worst.along.iter_mut().zip(along) {
                *kept = worst.share.if_less(share, along, *kept);
            }
            worst.blur = worst.share.if_less(share, ((high - low) * 0.5 - spread).max(zero), worst.blur);
            worst.share = worst.share.max(share);
        }
    }

    /// A form's centre, its gradient, its sources' rests, and its own rounding.
    #[inline(always)]
    pub fn gather(&self, form: &Affine) -> (N, [N; D], N, N) {
        let zero = self.zero;
        let (mut centre, mut gradient) = (zero.constant(form.constant), [zero; D]);
        let (mut rest, mut slack) = (zero, zero.constant(form.slack));
        for term in &form.terms {
            let (source, weight) = (&self.values[term.source], zero.constant(term.weight));
            centre = weight.mul_add(source.centre, centre);
            add_scaled(&mut gradient, weight, &source.gradient);
            rest = weight.abs().mul_add(source.rest, rest);
            slack = zero.constant(term.slack).mul_add(source.size, slack);
        }
        (centre, gradient, rest, slack)
    }

    /// A form over the set. With `plain`, its sources' intervals narrow its range.
    #[inline(always)]
    fn argument(&mut self, form: &Affine, plain: bool) -> Argument<N, D> {
        let (centre, gradient, rest, slack) = self.gather(form);
        let (along, rest, mut spread) = (times(&self.set.linear, &gradient), rest + slack, self.zero);
        for part in along {
            spread = spread + part.abs();
        }
        let linear = spread + dot(&gradient, &times(&self.set.blur, &gradient)).sqrt();
        let (mut low, mut high) = (centre - (linear + rest), centre + (linear + rest));
        self.report.magnitude = self.report.magnitude + (high.abs() + low.abs());
        if plain {
            let (mut middle, mut radius) = (self.zero.constant(form.constant), slack);
            for term in &form.terms {
                let (source, weight) = (&self.values[term.source], self.zero.constant(term.weight));
                middle = weight.mul_add(source.middle, middle);
                radius = weight.abs().mul_add(source.radius, radius);
            }
            (low, high) = (low.max(middle - radius), high.min(middle + radius));
        }
        Argument { centre, gradient, along, spread, linear, rest, slack, low, high }
    }

    /// A node of which only an interval is known.
    #[inline(always)]
    fn flat(&mut self, index: usize, [low, high]: [N; 2]) {
        let (zero, local, middle, radius) =
            (self.zero, &mut self.locals[index], (low + high) * 0.5, (high - low) * 0.5);
        (local.slopes, local.bend, local.remainder) = ([zero; 2], zero, radius);
        let size = middle.abs() + radius;
        self.values[D + index] = Value { centre: middle, gradient: [zero; D], rest: radius, size, middle, radius };
    }

    /// A node that is a whole number. The first with exactly two values takes the one on this side.
    #[inline(always)]
    fn jump(&mut self, index: usize, [low, high]: [N; 2], side: f64) {
        let (zero, one) = (self.zero, self.zero.constant(1.0));
        let chosen = (high - low - 1.0).abs().if_less(one * 0.5, one - self.straddles, zero);
        self.straddles = self.straddles + chosen;
        self.flat(index, [low + chosen * side, high - chosen * (1.0 - side)]);
    }

    /// A function of one argument, relaxed over a range that holds it.
    #[inline(always)]
    fn relaxed(&mut self, index: usize, relaxed: Relaxed<N>, [low, high]: [N; 2]) {
        let local = &mut self.locals[index];
        let (offset, radius) = (local.arguments[0].centre - (low + high) * 0.5, (high - low) * 0.5);
        (local.slopes, local.bend, local.remainder) = ([relaxed.slope, self.zero], relaxed.bend, relaxed.remainder);
        (local.swing, local.stray) = (radius.square() * 0.5, [local.arguments[0].rest + offset.abs(); 2]);
        let centre = relaxed.value + relaxed.slope * offset + relaxed.bend * local.swing;
        self.conclude::<1>(index, centre, [relaxed.low, relaxed.high]);
    }

    #[inline(always)]
    fn product(&mut self, index: usize) {
        let local = &mut self.locals[index];
        let [x, y] = &local.arguments;
        (local.slopes, local.bend, local.remainder) = ([y.centre, x.centre], self.zero.constant(1.0), self.zero);
        (local.swing, local.stray) = ((x.linear + x.rest) * (y.linear + y.rest), [x.rest, y.rest]);
        let [a, b, c, d] = [x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high];
        let centre = x.centre * y.centre;
        self.conclude::<2>(index, centre, [a.min(b).min(c.min(d)), a.max(b).max(c.max(d))]);
    }

    /// Completes a node from its [`Local`], or makes it the plain interval if that is much the better.
    #[inline(always)]
    fn conclude<const ARGUMENTS: usize>(&mut self, index: usize, centre: N, [low, high]: [N; 2]) {
        let (zero, local) = (self.zero, &mut self.locals[index]);
        let own = local.bend.abs() * local.swing + local.remainder;
        let (mut rest, mut linear, mut passed) = (own, zero, zero);
        for (slope, argument) in local.slopes.iter().zip(&local.arguments).take(ARGUMENTS) {
            rest = slope.abs().mul_add(argument.rest, rest);
            linear = slope.abs().mul_add(argument.linear, linear);
            passed = slope.abs().mul_add(argument.slack, passed);
        }
        let rounding = (centre.abs() + linear + rest) * ROUNDING;
        let (middle, radius) = ((low + high) * 0.5, (high - low) * 0.5 + (low.abs() + high.abs()) * ROUNDING);
        // NaN in the relaxation picks the interval, and NaN in the interval fails the step.
        let loss = (rest + rounding).max(own * INTERVAL_HANDICAP);
        let kept = loss.if_less(radius * INTERVAL_HANDICAP, zero.constant(1.0), zero);
        let mut gradient = [zero; D];
        for (slope, argument) in local.slopes.iter_mut().zip(&local.arguments).take(ARGUMENTS) {
            *slope = zero.if_less(kept, *slope, zero);
            add_scaled(&mut gradient, *slope, &argument.gradient);
        }
        local.bend = zero.if_less(kept, local.bend, zero);
        local.remainder = zero.if_less(kept, local.remainder + passed + rounding, radius);
        let (centre, rest) = (zero.if_less(kept, centre, middle), zero.if_less(kept, rest + rounding, radius));
        let size = centre.abs() + zero.if_less(kept, linear, zero) + rest;
        self.report.magnitude = self.report.magnitude + radius;
        self.values[D + index] = Value { centre, gradient, rest, size, middle, radius };
    }
}
