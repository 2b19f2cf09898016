//! Small single-precision matrices whose rows are padded with zeros to whole registers.

use fearless_simd::{Simd, SimdBase, SimdFloat, f32x8};

const WIDTH: usize = 8;
type Chunk = [f32; WIDTH];

#[derive(Clone, Debug)]
pub(super) struct Padded {
    rows: usize,
    columns: usize,
    /// Chunks in a row.
    chunks: usize,
    data: Vec<Chunk>,
}

impl Padded {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let chunks = columns.div_ceil(WIDTH);
        Self { rows, columns, chunks, data: vec![[0.0; WIDTH]; rows * chunks] }
    }

    pub fn identity(size: usize) -> Self {
        let mut matrix = Self::zeros(size, size);
        (0..size).for_each(|row| matrix.row_mut(row)[row] = 1.0);
        matrix
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.entries()[row * self.chunks * WIDTH..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.data.as_flattened_mut()[row * self.chunks * WIDTH..][..self.columns]
    }

    /// Every entry, padding included.
    #[inline(always)]
    pub fn entries(&self) -> &[f32] {
        self.data.as_flattened()
    }

    #[inline(always)]
    pub fn entries_mut(&mut self) -> &mut [f32] {
        self.data.as_flattened_mut()
    }

    pub fn trace(&self) -> f32 {
        (0..self.rows).map(|row| self.row(row)[row]).sum()
    }

    pub fn set_transposed(&mut self, other: &Self) {
        for row in 0..other.rows {
            let column = self.data.as_flattened_mut()[row..].iter_mut().step_by(self.chunks * WIDTH);
            column.zip(other.row(row)).for_each(|(entry, &value)| *entry = value);
        }
    }

    /// `self = keep * self + left * right`.
    #[inline(never)]
    pub fn set_product(&mut self, keep: f32, left: &Self, right: &Self) {
        crate::vectorised!(simd => {
            let mut row = 0;
            while row + 4 <= self.rows {
                self.product_rows::<_, 4>(simd, keep, left, right, row);
                row += 4;
            }
            for row in row..self.rows {
                self.product_rows::<_, 1>(simd, keep, left, right, row);
            }
        });
    }

    #[inline(always)]
    fn product_rows<S: Simd, const ROWS: usize>(&mut self, simd: S, keep: f32, left: &Self, right: &Self, row: usize) {
        let mut chunk = 0;
        while chunk < self.chunks {
            chunk += match self.chunks - chunk {
                1 => self.product_tile::<S, ROWS, 1>(simd, keep, left, right, row, chunk),
                2 | 4 => self.product_tile::<S, ROWS, 2>(simd, keep, left, right, row, chunk),
                _ => self.product_tile::<S, ROWS, 3>(simd, keep, left, right, row, chunk),
            };
        }
    }

    /// Returns the chunks that it covered.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
    fn product_tile<S: Simd, const ROWS: usize, const CHUNKS: usize>(
        &mut self,
        simd: S,
        keep: f32,
        left: &Self,
        right: &Self,
        row: usize,
        chunk: usize,
    ) -> usize {
        let mut sums = [[f32x8::splat(simd, 0.0); CHUNKS]; ROWS];
        let mut factors = [left.row(row); ROWS];
        for r in 0..ROWS {
            factors[r] = left.row(row + r);
        }
        for inner in 0..left.columns {
            let others = &right.data[inner * right.chunks + chunk..][..CHUNKS];
            for r in 0..ROWS {
                let factor = f32x8::splat(simd, factors[r][inner]);
                for c in 0..CHUNKS {
                    sums[r][c] = factor.mul_add(f32x8::load_array(simd, others[c]), sums[r][c]);
                }
            }
        }
        for r in 0..ROWS {
            let own = &mut self.data[(row + r) * self.chunks + chunk..][..CHUNKS];
            for c in 0..CHUNKS {
                own[c] = f32x8::load_array(simd, own[c]).mul_add(keep, sums[r][c]).to_array();
            }
        }
        CHUNKS
    }

    /// Makes the rows orthonormal, by modified Gram-Schmidt.
    #[inline(never)]
    pub fn orthonormalise(&mut self) {
        crate::vectorised!(simd => for row in 0..self.rows {
            let (own, later) = self.data[row * self.chunks..].split_at_mut(self.chunks);
            let inverse = dot(simd, own, own).max(f32::MIN_POSITIVE).sqrt().recip();
            own.as_flattened_mut().iter_mut().for_each(|entry| *entry *= inverse);
            for other in later.chunks_exact_mut(self.chunks) {
                let overlap = -dot(simd, own, other);
                for (other, own) in other.iter_mut().zip(&*own) {
                    *other = f32x8::load_array(simd, *own).mul_add(overlap, *other).to_array();
                }
            }
        });
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[Chunk], right: &[Chunk]) -> f32 {
    let mut sum = f32x8::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = f32x8::load_array(simd, *left).mul_add(*right, sum);
    }
    sum.reduce_sum()
}
