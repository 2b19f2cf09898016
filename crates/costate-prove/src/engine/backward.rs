//! The backward passes, which add up what the nodes contribute to a cut, or to the next set.

use costate_autodiff::Number;

use super::forward::{Argument, Cut, Local, Pass, Value};
use super::set::{Matrix, Set, Sum, THINNEST, add_scaled, dot, times, trace};
use crate::program::{Operation, TINY};

/// Relative to the sizes of its factors, what rounding can do to the square root of a difference.
const ROOT_ROUNDING: f64 = 1e-6;
/// In the metric for cells, the weight of the set's size beside that of the commands.
const PLAIN_SHARE: f64 = 0.01;

/// What a node adds, with its quadratic term in the part `y` of each argument: `bend y₀ y₁ + shift ± error`.
struct Contribution<N> {
    bend: N,
    shift: N,
    error: N,
}

/// `ranges` are those of the two `y`. Where second order gains nothing, the quadratic term is all error.
#[inline(always)]
fn contribution<N: Number, const D: usize>(local: &Local<N, D>, last: usize, ranges: [N; 2]) -> Contribution<N> {
    let zero = local.bend.constant(0.0);
    let x = local.stray[0] + (local.arguments[0].linear - ranges[0]);
    let y = local.stray[last] + (local.arguments[last].linear - ranges[1]);
    // The square of what strays is never negative, which halves its range.
    let (mean, offset) = if last == 0 { (x * y * 0.5, local.swing) } else { (zero, zero) };
    let mixed = ranges[0] * y + ranges[1] * x + (x * y - mean);
    let bend = mixed.if_less(local.swing, local.bend, zero);
    let error = local.bend.abs() * local.swing.min(mixed) + local.remainder;
    Contribution { bend, shift: bend * (mean - offset), error }
}

/// Shares an error among the axes, by their parts in the range of each argument.
#[inline(always)]
fn blame<N: Number, const D: usize>(blames: &mut [N; D], error: N, arguments: &[Argument<N, D>]) {
    for Argument { along, spread, .. } in arguments {
        let share = error / (*spread + TINY);
        for k in 0..D {
            blames[k] = share.mul_add(along[k].abs(), blames[k]);
        }
    }
}

/// The middle and the radius of `wᵀ H w` over an ellipsoid `Q`, from the trace and the norm of `H Q`.
#[inline(always)]
fn over_ellipsoid<N: Number, const D: usize>(hessian: &Matrix<N, D>, ellipsoid: &Matrix<N, D>) -> (N, N) {
    let (mut product, zero, count) = (*hessian, hessian[0][0].constant(0.0), D as f64);
    let (mut squares, mut size) = (zero, zero);
    for row in &mut product {
        size = size + dot(row, row);
        *row = times(ellipsoid, row);
    }
    for (i, row) in product.iter().enumerate() {
        for (j, &entry) in row.iter().enumerate() {
            squares = entry.mul_add(product[j][i], squares);
        }
    }
    // No eigenvalue is further from their mean than this (Samuelson's inequality).
    let mean = trace(&product) / count;
    let reach = ((squares - mean.square() * count).max(zero) * ((count - 1.0) / count)).sqrt();
    let (low, high) = ((mean - reach).min(zero), (mean + reach).max(zero));
    ((low + high) * 0.5, (high - low) * 0.5 + size.sqrt() * trace(ellipsoid) * ROOT_ROUNDING)
}

impl<N: Number, const D: usize> Pass<'_, N, D> {
    /// Bounds a cut's argument through its Hessian, in which the bends of a network's units mostly cancel.
    #[inline(always)]
    pub fn cut(&mut self, index: usize, number: usize) {
        let (program, zero, argument) = (self.program, self.zero, self.locals[index].arguments[0]);
        self.adjoint[..D + index].fill(zero);
        for term in &program.nodes[index].arguments[0].terms {
            self.adjoint[term.source] = zero.constant(term.weight);
        }
        let (mut centre, mut error) = (argument.centre, argument.slack);
        let (mut hessian, mut blames) = ([[zero; D]; D], [zero; D]);
        for &at in &program.behind_cuts[number] {
            let (node, local, adjoint) = (&program.nodes[at], &self.locals[at], self.adjoint[D + at]);
            if !matches!(node.operation, Operation::Curve(_) | Operation::Product | Operation::Clamp(_)) {
                error = adjoint.abs().mul_add(self.values[D + at].rest, error);
                continue;
            }
            let last = node.arguments.len() - 1;
            let (x, y) = (&local.arguments[0], &local.arguments[last]);
            let own = contribution(local, last, [x.linear, y.linear]);
            centre = adjoint.mul_add(own.shift, centre);
            error = adjoint.abs().mul_add(own.error, error);
            blame(&mut blames, adjoint.abs() * own.error, &local.arguments[..last + 1]);
            for (row, &slope) in hessian.iter_mut().zip(&x.gradient) {
                add_scaled(row, adjoint * own.bend * slope, &y.gradient);
            }
            for (form, &slope) in node.arguments.iter().zip(&local.slopes) {
                let passed = adjoint * slope;
                for term in &form.terms {
                    let sum = &mut self.adjoint[term.source];
                    *sum = passed.mul_add(zero.constant(term.weight), *sum);
                }
            }
        }
        let lopsided = hessian;
        for (i, row) in hessian.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                *entry = (*entry + lopsided[j][i]) * 0.5;
            }
        }

        let (middle, radius) = over_ellipsoid(&hessian, &self.set.blur);
        (centre, error) = (centre + middle, error + radius);
        let (mut quadratic, mut swing) = ([[zero; D]; D], zero);
        for i in 0..D {
            let pulled = times(&hessian, &self.set.linear[i]);
            let crossed = dot(&pulled, &times(&self.set.blur, &pulled)).sqrt() * 2.0;
            (error, blames[i]) = (error + crossed, blames[i] + crossed);
            for j in 0..i + 1 {
                let entry = dot(&pulled, &self.set.linear[j]) * if i == j { 0.5 } else { 2.0 };
                (quadratic[i][j], swing) = (entry, swing + entry.abs());
                blames[i] = blames[i] + entry.abs() * 0.5;
                blames[j] = blames[j] + entry.abs() * 0.5;
            }
            centre = centre + quadratic[i][i];
        }
        self.cuts[number] = Cut { quadratic, blame: blames };
        self.locals[index].remainder = error;
        let (rest, Argument { gradient, linear, low, high, .. }) = (error + swing, argument);
        let size = (centre.abs() + linear + rest).max(low.abs().max(high.abs()));
        let (middle, radius) = ((low + high) * 0.5, (high - low) * 0.5);
        self.values[D + index] = Value { centre, gradient, rest, size, middle, radius };
    }

    /// Writes the image of the set, but for its `blur`.
    #[inline(always)]
    pub fn backward(&mut self, image: &mut Set<N, D>) {
        let (program, zero) = (self.program, self.zero);
        let (mut jacobian, mut slacks) = ([[zero; D]; D], [zero; D]);
        image.centre = [zero; D];
        for &at in &program.behind_outputs {
            self.adjoints[D + at] = [zero; D];
        }
        for (k, output) in program.outputs.iter().enumerate() {
            (image.centre[k], jacobian[k], _, slacks[k]) = self.gather(output);
            for term in &output.terms {
                self.adjoints[term.source][k] = zero.constant(term.weight);
            }
        }
        let mut sum = self.carry(&jacobian, image);
        let carried = sum.weight;
        for k in program.held..program.outputs.len() {
            let mut axis = [zero; D];
            axis[k] = zero.constant(1.0);
            sum.add(&axis, slacks[k]);
        }

        let (mut blames, mut metric, mut cuts) = ([zero; D], [[zero; D]; D], &program.cut_nodes[..]);
        for &at in &program.behind_outputs {
            let (node, local, adjoint) = (&program.nodes[at], &self.locals[at], self.adjoints[D + at]);
            match node.operation {
                Operation::Cut => {
                    cuts = &cuts[..cuts.partition_point(|&cut| cut < at)];
                    let (cut, along) = (&self.cuts[cuts.len()], &local.arguments[0].along);
                    let effect = sum.add(&adjoint, local.remainder);
                    add_scaled(&mut blames, effect, &cut.blame);
                    for i in 0..D {
                        add_scaled(&mut metric[i], effect.square() * along[i], along);
                        for j in 0..i + 1 {
                            add_scaled(&mut image.quadratic[i][j], cut.quadratic[i][j], &adjoint);
                        }
                    }
                }
                Operation::Curve(_) | Operation::Product | Operation::Clamp(_) => {
                    let last = node.arguments.len() - 1;
                    let (x, y) = (&local.arguments[0], &local.arguments[last]);
                    let own = contribution(local, last, [x.spread, y.spread]);
                    let effect = sum.add(&adjoint, own.error);
                    let blamed = own.error + own.bend.abs() * x.spread * y.spread * 0.25;
                    blame(&mut blames, effect * blamed, &local.arguments[..last + 1]);
                    if !matches!(node.operation, Operation::Clamp(_)) {
                        add_quadratic(image, &adjoint, &own, [&x.along, &y.along]);
                    }
                    for (form, &slope) in node.arguments.iter().zip(&local.slopes) {
                        for term in form.terms.iter().filter(|term| term.source >= D) {
                            add_scaled(&mut self.adjoints[term.source], slope * term.weight, &adjoint);
                        }
                    }
                }
                Operation::Floor
                | Operation::Positive
                | Operation::LookUp { .. }
                | Operation::Nearest
                | Operation::Clock
                | Operation::Unknown(_) => {
                    let effect = sum.add(&adjoint, local.remainder);
                    blame(&mut blames, effect * local.remainder, &local.arguments[..node.arguments.len()]);
                }
            }
        }
        image.errors = sum.ellipsoid(program.held);

        let per_size = zero.constant(1.0) / self.extent.sqrt();
        let weight = (sum.weight - carried) * per_size * per_size.square();
        add_scaled(&mut self.report.blame, per_size, &blames);
        for (i, row) in metric.iter_mut().enumerate() {
            add_scaled(row, zero.constant(PLAIN_SHARE), &times(&self.set.linear, &self.set.linear[i]));
            add_scaled(&mut self.report.metric[i], weight, row);
        }
    }

    /// Maps the set's linear and quadratic parts into `image`, and returns its errors' image.
    #[inline(always)]
    fn carry(&self, jacobian: &Matrix<N, D>, image: &mut Set<N, D>) -> Sum<N, D> {
        let (mut errors, mut gain) = (*jacobian, self.zero);
        for i in 0..D {
            image.linear[i] = times(jacobian, &self.set.linear[i]);
            errors[i] = times(jacobian, &times(&self.set.errors, &jacobian[i]));
            gain = gain + dot(&jacobian[i], &jacobian[i]);
            for j in 0..i + 1 {
                image.quadratic[i][j] = times(jacobian, &self.set.quadratic[i][j]);
            }
        }
        let rounding = gain * trace(&self.set.errors) * THINNEST;
        for (k, row) in errors.iter_mut().enumerate().skip(self.program.held) {
            row[k] = row[k] + rounding;
        }
        Sum::of(&errors)
    }
}

/// Adds `direction (shift + bend (x · ε)(y · ε))` to a set.
#[inline(always)]
fn add_quadratic<N: Number, const D: usize>(
    set: &mut Set<N, D>,
    direction: &[N; D],
    own: &Contribution<N>,
    [x, y]: [&[N; D]; 2],
) {
    add_scaled(&mut set.centre, own.shift + own.bend * dot(x, y) * 0.5, direction);
    for i in 0..D {
        let (left, right) = (own.bend * x[i], own.bend * y[i]);
        add_scaled(&mut set.quadratic[i][i], left * y[i] * 0.5, direction);
        for j in 0..i {
            add_scaled(&mut set.quadratic[i][j], left.mul_add(y[j], right * x[j]), direction);
        }
    }
}
