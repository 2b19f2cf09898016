//! Second-order affine sets with an ellipsoid for their errors, one in each lane.

use costate_autodiff::Number;

use crate::program::TINY;

/// The most states, remembered commands, references and uncertain parameters that a proof can have together.
pub const MOST_DIMENSIONS: usize = 16;
/// Relative to its squared size, the least squared thickness that a set is taken to have in any direction.
pub const THINNEST: f64 = 1.0 / (1_u64 << 36) as f64;

pub type Matrix<N, const D: usize> = [[N; D]; D];

/// The points `centre + Σ linearᵢ εᵢ + Σ quadraticᵢⱼ mᵢⱼ + w`, for ε in [−1, 1]ᴰ and `w` in the ellipsoid `errors`.
///
/// The sum is over `j ≤ i`, with `mᵢⱼ = εᵢ εⱼ` and `mᵢᵢ = 2 εᵢ² − 1`. An ellipsoid `Q` is `{Q^½ v : |v| ≤ 1}`.
#[derive(Clone, Copy, Debug)]
pub struct Set<N, const D: usize> {
    pub centre: [N; D],
    pub linear: Matrix<N, D>,
    pub quadratic: Matrix<[N; D], D>,
    pub errors: Matrix<N, D>,
    /// An ellipsoid that holds the quadratic part and the errors together.
    pub blur: Matrix<N, D>,
}

/// Runs a statement on each pair of like entries of two sets, in their first `$size` dimensions.
macro_rules! entries {
    ($size:expr, $to:ident, $from:ident, $statement:expr) => {{
        macro_rules! pair {
            ($left:expr, $right:expr) => {{
                let ($to, $from) = (&mut $left, &$right);
                $statement;
            }};
        }
        for i in 0..$size {
            pair!($to.centre[i], $from.centre[i]);
            for k in 0..$size {
                pair!($to.linear[i][k], $from.linear[i][k]);
                pair!($to.errors[i][k], $from.errors[i][k]);
                pair!($to.blur[i][k], $from.blur[i][k]);
                for j in 0..i + 1 {
                    pair!($to.quadratic[i][j][k], $from.quadratic[i][j][k]);
                }
            }
        }
    }};
}

impl<N: Copy, const D: usize> Set<N, D> {
    #[inline(always)]
    pub fn filled(zero: N) -> Self {
        let matrix = [[zero; D]; D];
        Self { centre: [zero; D], linear: matrix, quadratic: [matrix; D], errors: matrix, blur: matrix }
    }
}

impl<N: Number, const D: usize> Set<N, D> {
    /// Brings `blur` into line with the rest, and returns a bound on its radius.
    #[inline(always)]
    pub fn blur(&mut self) -> N {
        let mut sum = Sum::of(&self.errors);
        for i in 0..D {
            for j in 0..i + 1 {
                sum.add(&self.quadratic[i][j], self.centre[0].constant(1.0));
            }
        }
        self.blur = sum.ellipsoid(D);
        trace(&self.blur).sqrt()
    }

    /// A bound on the norm of the affine part, without the coordinates that are `held`.
    #[inline(always)]
    pub fn norm(&self, held: usize) -> N {
        let (mut centre, mut edges, zero) = (self.centre, self.linear, self.centre[0].constant(0.0));
        for k in 0..held.min(D) {
            centre[k] = zero;
            for edge in &mut edges {
                edge[k] = zero;
            }
        }
        let mut sum = dot(&centre, &centre);
        for i in 0..D {
            sum = sum + dot(&edges[i], &edges[i]) + dot(&edges[i], &centre).abs() * 2.0;
            for j in 0..i {
                sum = sum + dot(&edges[i], &edges[j]).abs() * 2.0;
            }
        }
        sum.sqrt()
    }

    /// Where `chosen` is positive, grows to hold another set too, which it spoils. Both agree in the coordinates that are `held`.
    #[inline(always)]
    pub fn join(&mut self, gap: &mut Self, chosen: N, held: usize) {
        let (mean, zero, one) = (self, chosen.constant(0.0), chosen.constant(1.0));
        entries!(D, gap, mean, *gap = zero.if_less(chosen, (*mean - *gap) * 0.5, zero));
        entries!(D, mean, gap, *mean = *mean - *gap);
        // The mean of two matrices, with the norm of half their difference on its diagonal, exceeds both.
        let mut squares = zero;
        for row in &gap.errors {
            squares = squares + dot(row, row);
        }
        for k in held..D {
            mean.errors[k][k] = mean.errors[k][k] + squares.sqrt();
        }
        let mut sum = Sum::of(&mean.errors);
        sum.add(&gap.centre, one);
        for i in 0..D {
            sum.add(&gap.linear[i], one);
            for j in 0..i + 1 {
                sum.add(&gap.quadratic[i][j], one);
            }
        }
        for (row, joined) in mean.errors.iter_mut().zip(sum.ellipsoid(held)) {
            for (entry, joined) in row.iter_mut().zip(joined) {
                *entry = zero.if_less(chosen, joined, *entry);
            }
        }
    }
}

/// An ellipsoid and segments, to be enclosed together: `(Σ pₖ)(Σ Qₖ / pₖ)` holds their sum for any positive `pₖ`.
pub struct Sum<N, const D: usize> {
    shape: Matrix<N, D>,
    pub weight: N,
}

impl<N: Number, const D: usize> Sum<N, D> {
    #[inline(always)]
    pub fn of(ellipsoid: &Matrix<N, D>) -> Self {
        let weight = (trace(ellipsoid).abs() + TINY * TINY).sqrt();
        let (mut shape, share) = (*ellipsoid, weight.constant(1.0) / weight);
        for (i, row) in shape.iter_mut().enumerate() {
            for entry in &mut row[..i + 1] {
                *entry = *entry * share;
            }
        }
        Self { shape, weight }
    }

    /// Adds the segment `± extent · direction`, and returns the length of the direction.
    #[inline(always)]
    pub fn add(&mut self, direction: &[N; D], extent: N) -> N {
        let length = (dot(direction, direction) + TINY * TINY).sqrt();
        let share = extent / length;
        for i in 0..D {
            let scaled = direction[i] * share;
            for (entry, &along) in self.shape[i].iter_mut().zip(direction).take(i + 1) {
                *entry = scaled.mul_add(along, *entry);
            }
        }
        self.weight = extent.mul_add(length, self.weight);
        length
    }

    /// The enclosure. From coordinate `first` on it is thickened, by more than its rounding can have thinned it.
    #[inline(always)]
    pub fn ellipsoid(&self, first: usize) -> Matrix<N, D> {
        let (mut ellipsoid, thickness) = (self.shape, self.weight.square() * THINNEST);
        for i in 0..D {
            for (j, &entry) in self.shape[i].iter().enumerate().take(i + 1) {
                ellipsoid[i][j] = entry * self.weight;
                ellipsoid[j][i] = ellipsoid[i][j];
            }
            if i >= first {
                ellipsoid[i][i] = ellipsoid[i][i] + thickness;
            }
        }
        ellipsoid
    }
}

#[inline(always)]
pub fn dot<N: Number, const D: usize>(x: &[N; D], y: &[N; D]) -> N {
    let mut sum = x[0] * y[0];
    for k in 1..D {
        sum = x[k].mul_add(y[k], sum);
    }
    sum
}

/// A matrix, given by its rows, times a vector.
#[inline(always)]
pub fn times<N: Number, const D: usize>(rows: &Matrix<N, D>, x: &[N; D]) -> [N; D] {
    let mut product = *x;
    for k in 0..D {
        product[k] = dot(&rows[k], x);
    }
    product
}

/// `sum += factor * x`.
#[inline(always)]
pub fn add_scaled<N: Number, const D: usize>(sum: &mut [N; D], factor: N, x: &[N; D]) {
    for k in 0..D {
        sum[k] = factor.mul_add(x[k], sum[k]);
    }
}

#[inline(always)]
pub fn trace<N: Number, const D: usize>(matrix: &Matrix<N, D>) -> N {
    let mut sum = matrix[0][0];
    for (k, row) in matrix.iter().enumerate().skip(1) {
        sum = sum + row[k];
    }
    sum
}
