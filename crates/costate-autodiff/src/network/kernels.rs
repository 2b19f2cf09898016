//! The three matrix products of a layer, tiled to keep the sums in registers.

use crate::Weight;
use crate::{Activation, Number, Pack, Simd};

/// Weights by rows, each followed by its bias if `biased`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, W> {
    pub weights: &'a [W],
    pub columns: usize,
    pub biased: bool,
}

impl<W> Matrix<'_, W> {
    #[inline(always)]
    fn stride(&self) -> usize {
        self.columns + usize::from(self.biased)
    }
}

/// Runs `$tile` over `0..$count` with eight independent sums at a time, which hides the latency of multiply-adds.
macro_rules! tiled {
    ($count:expr, $tile:ident($($argument:expr),*)) => {{
        let (count, mut first) = ($count, 0);
        if P::parts::<S>() % 2 == 1 {
            tiled!(@run 8, 1, count, first, $tile($($argument),*));
            tiled!(@run 4, 1, count, first, $tile($($argument),*));
            tiled!(@run 1, 1, count, first, $tile($($argument),*));
        } else {
            tiled!(@run 4, 2, count, first, $tile($($argument),*));
            tiled!(@run 1, 2, count, first, $tile($($argument),*));
        }
    }};
    (@run $units:literal, $parts:literal, $count:ident, $first:ident, $tile:ident($($argument:expr),*)) => {
        while $count - $first >= $units {
            for group in 0..P::parts::<S>() / $parts {
                $tile::<S, P, W, $units, $parts>($($argument,)* $first, group * $parts);
            }
            $first += $units;
        }
    };
}

#[inline(always)]
fn zero<S: Simd, P: Pack>(simd: S) -> P::Register<S> {
    P::default().load(simd, 0)
}

/// `output = activation(W input + b)`, leaving out `b` unless `with_bias`.
#[inline(always)]
pub(crate) fn forward<S: Simd, P: Pack, W: Weight<P>>(
    simd: S,
    matrix: Matrix<'_, W>,
    with_bias: bool,
    activation: Activation,
    input: &[P],
    output: &mut [P],
) {
    product(simd, matrix, with_bias, input.iter(), output);
    if activation == Activation::Squash {
        for unit in output {
            for part in 0..P::parts::<S>() {
                unit.store(part, unit.load(simd, part).squash());
            }
        }
    }
}

/// [`forward`] without the activation, on inputs that may lie anywhere.
#[inline(always)]
pub(crate) fn product<'a, S: Simd, P: Pack, W: Weight<P>>(
    simd: S,
    matrix: Matrix<'_, W>,
    with_bias: bool,
    input: impl ExactSizeIterator<Item = &'a P> + Clone,
    output: &mut [P],
) {
    tiled!(output.len(), product_tile(simd, matrix, with_bias && matrix.biased, input.clone(), output));
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
fn product_tile<'a, S: Simd, P: Pack, W: Weight<P>, const ROWS: usize, const PARTS: usize>(
    simd: S,
    matrix: Matrix<'_, W>,
    with_bias: bool,
    input: impl ExactSizeIterator<Item = &'a P>,
    output: &mut [P],
    first: usize,
    part: usize,
) {
    let mut sums = [[zero::<S, P>(simd); PARTS]; ROWS];
    let mut rows = [&matrix.weights[..input.len()]; ROWS];
    for r in 0..ROWS {
        let row = &matrix.weights[(first + r) * matrix.stride()..];
        rows[r] = &row[..input.len()];
        if with_bias {
            for p in 0..PARTS {
                sums[r][p] = row[input.len()].spread(simd);
            }
        }
    }
    for (column, input) in (0..input.len()).zip(input) {
        for r in 0..ROWS {
            for p in 0..PARTS {
                let weight = rows[r][column].spread(simd);
                sums[r][p] = weight.mul_add(input.load(simd, part + p), sums[r][p]);
            }
        }
    }
    let output = &mut output[first..first + ROWS];
    for r in 0..ROWS {
        for p in 0..PARTS {
            output[r].store(part + p, sums[r][p]);
        }
    }
}

/// `below = Wᵀ above`, or `below += Wᵀ above` if `add`.
#[inline(always)]
pub(crate) fn backward<S: Simd, P: Pack, W: Weight<P>>(
    simd: S,
    matrix: Matrix<'_, W>,
    add: bool,
    above: &[P],
    below: &mut [P],
) {
    tiled!(below.len(), backward_tile(simd, matrix, add, above, below));
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
fn backward_tile<S: Simd, P: Pack, W: Weight<P>, const COLUMNS: usize, const PARTS: usize>(
    simd: S,
    matrix: Matrix<'_, W>,
    add: bool,
    above: &[P],
    below: &mut [P],
    first: usize,
    part: usize,
) {
    let below = &mut below[first..first + COLUMNS];
    let mut sums = [[zero::<S, P>(simd); PARTS]; COLUMNS];
    if add {
        for c in 0..COLUMNS {
            for p in 0..PARTS {
                sums[c][p] = below[c].load(simd, part + p);
            }
        }
    }
    let mut at = first;
    for signal in above {
        let row = &matrix.weights[at..at + COLUMNS];
        at += matrix.stride();
        for c in 0..COLUMNS {
            for p in 0..PARTS {
                sums[c][p] = row[c].spread(simd).mul_add(signal.load(simd, part + p), sums[c][p]);
            }
        }
    }
    for c in 0..COLUMNS {
        for p in 0..PARTS {
            below[c].store(part + p, sums[c][p]);
        }
    }
}

/// The same stretch of units in each of several frames.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a, P> {
    pub frames: &'a [P],
    pub stride: usize,
    pub first: usize,
    pub count: usize,
}

/// `gradient[r][c] += Σ above[r] below[c]` over the frames; `gradient` has `stride` entries to a row.
#[inline(always)]
pub(crate) fn outer<S: Simd, P: Pack, W: Weight<P>>(
    simd: S,
    above: Strided<'_, P>,
    below: Strided<'_, P>,
    gradient: &mut [W],
    stride: usize,
) {
    macro_rules! columns {
        ($rows:literal, $row:ident) => {
            while above.count - $row >= $rows {
                let mut column = 0;
                while column + 3 <= below.count {
                    outer_tile::<S, P, W, $rows, 3>(simd, above, below, gradient, stride, $row, column);
                    column += 3;
                }
                for column in column..below.count {
                    outer_tile::<S, P, W, $rows, 1>(simd, above, below, gradient, stride, $row, column);
                }
                $row += $rows;
            }
        };
    }
    let mut row = 0;
    columns!(4, row);
    columns!(1, row);
}

#[inline(always)]
fn outer_tile<S: Simd, P: Pack, W: Weight<P>, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    above: Strided<'_, P>,
    below: Strided<'_, P>,
    gradient: &mut [W],
    stride: usize,
    row: usize,
    column: usize,
) {
    let mut sums = [[zero::<S, P>(simd); COLUMNS]; ROWS];
    let (mut high, mut low) = (above.first + row, below.first + column);
    while let (Some(signals), Some(units)) = (above.frames.get(high..high + ROWS), below.frames.get(low..low + COLUMNS))
    {
        for part in 0..P::parts::<S>() {
            for r in 0..ROWS {
                for c in 0..COLUMNS {
                    sums[r][c] = signals[r].load(simd, part).mul_add(units[c].load(simd, part), sums[r][c]);
                }
            }
        }
        (high, low) = (high + above.stride, low + below.stride);
    }
    for r in 0..ROWS {
        let entries = &mut gradient[(row + r) * stride + column..][..COLUMNS];
        for c in 0..COLUMNS {
            entries[c].collect::<S>(sums[r][c]);
        }
    }
}

/// `gradient[r * stride] += Σ above[r]` over the frames.
#[inline(always)]
pub(crate) fn row_sums<S: Simd, P: Pack, W: Weight<P>>(
    simd: S,
    above: Strided<'_, P>,
    gradient: &mut [W],
    stride: usize,
) {
    for row in 0..above.count {
        let mut sum = P::default();
        for unit in above.frames.iter().skip(above.first + row).step_by(above.stride) {
            for part in 0..P::parts::<S>() {
                sum.store(part, sum.load(simd, part) + unit.load(simd, part));
            }
        }
        for part in 0..P::parts::<S>() {
            gradient[row * stride].collect::<S>(sum.load(simd, part));
        }
    }
}
