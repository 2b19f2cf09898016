//! Sums of outer products, which are most of the work of a fit.

use std::ops::Range;

use costate_autodiff::{LANES, Lanes, Number, Pack, Simd, vectorised};
use nalgebra::DMatrix;

/// Rows gathered before they are multiplied out; few enough to stay in the first cache.
const BATCH: usize = 24;
/// Rows of the sum that stay in registers at once.
const TILE: usize = 4;

/// The lower triangle of `Σ r rᵀ`, over rows `r` that are padded to whole packs.
pub(super) struct Gram {
    packs: usize,
    size: usize,
    sum: Vec<Lanes<f64>>,
    waiting: Vec<Lanes<f64>>,
}

/// One entry of a padded row.
#[inline(always)]
pub(super) fn entry(row: &mut [Lanes<f64>], column: usize) -> &mut f64 {
    &mut row[column / LANES].0[column % LANES]
}

impl Gram {
    pub fn new(size: usize) -> Self {
        let packs = size.div_ceil(LANES);
        let sum = vec![Lanes::default(); packs * size.next_multiple_of(TILE)];
        Self { packs, size, sum, waiting: Vec::with_capacity(BATCH * packs) }
    }

    /// Packs in a row.
    pub fn packs(&self) -> usize {
        self.packs
    }

    /// Adds a row, after `change` has had its say on a copy.
    #[inline(always)]
    pub fn add(&mut self, row: &[Lanes<f64>], change: impl FnOnce(&mut [Lanes<f64>])) {
        let start = self.waiting.len();
        self.waiting.extend_from_slice(row);
        change(&mut self.waiting[start..]);
        if self.waiting.len() == BATCH * self.packs {
            self.flush();
        }
    }

    /// Moves rows of the sum into a matrix, and leaves zeros.
    pub fn take_rows(&mut self, rows: Range<usize>) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(rows.len(), rows.end);
        for (index, row) in rows.enumerate() {
            self.row(row).enumerate().for_each(|(column, entry)| matrix[(index, column)] = std::mem::take(entry));
        }
        matrix
    }

    /// A row of the sum, up to the diagonal.
    fn row(&mut self, row: usize) -> impl Iterator<Item = &mut f64> {
        self.flush();
        self.sum[row * self.packs..].iter_mut().flat_map(|pack| &mut pack.0).take(row + 1)
    }

    #[inline(never)]
    fn flush(&mut self) {
        if !self.waiting.is_empty() {
            vectorised!(simd => self.multiply(simd));
            self.waiting.clear();
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S) {
        let packs = self.packs;
        for top in (0..self.size).step_by(TILE) {
            for pack in 0..=top / LANES {
                for part in (0..Lanes::<f64>::parts::<S>()).step_by(2) {
                    let zero = Lanes::<f64>::default().load(simd, 0);
                    let mut sums = [[zero; 2]; TILE];
                    for row in self.waiting.chunks_exact(packs) {
                        let values = [row[pack].load(simd, part), row[pack].load(simd, part + 1)];
                        let factors = &row[top / LANES].0[top % LANES..][..TILE];
                        for offset in 0..TILE {
                            let factor = zero.constant(factors[offset]);
                            sums[offset][0] = factor.mul_add(values[0], sums[offset][0]);
                            sums[offset][1] = factor.mul_add(values[1], sums[offset][1]);
                        }
                    }
                    for (offset, sums) in sums.iter().enumerate() {
                        let total = &mut self.sum[(top + offset) * packs + pack];
                        total.store(part, total.load(simd, part) + sums[0]);
                        total.store(part + 1, total.load(simd, part + 1) + sums[1]);
                    }
                }
            }
        }
    }
}
