//! Sixteen sets in memory, between one step and the next.

use costate_autodiff::{Lanes, Pack, Simd, Wide};

use super::set::Set;

/// Calls a macro with the number of each row, and the vector of a set that it holds.
macro_rules! each_row {
    ($row:ident, $set:ident) => {
        $row!(0, $set.centre);
        for i in 0..D {
            $row!(1 + i, $set.linear[i]);
            $row!(1 + D + i, $set.errors[i]);
            $row!(1 + 2 * D + i, $set.blur[i]);
            for j in 0..i + 1 {
                $row!(1 + 3 * D + i * (i + 1) / 2 + j, $set.quadratic[i][j]);
            }
        }
    };
}

/// Sixteen [`Set`]s of one size, as rows: the centre, `linear`, `errors`, `blur`, and then `quadratic`.
#[derive(Clone, Debug)]
pub struct Sets {
    size: usize,
    entries: Vec<Lanes<f64>>,
}

impl Sets {
    pub fn new(size: usize) -> Self {
        Self { size, entries: vec![Lanes::default(); size * (1 + 3 * size + size * (size + 1) / 2)] }
    }

    /// Makes one lane the parallelotope `centre + Σ edge(i) εᵢ`.
    pub fn place(&mut self, lane: usize, centre: &[f64], edge: impl Fn(usize, usize) -> f64) {
        self.entries.iter_mut().for_each(|entry| entry.0[lane] = 0.0);
        for (k, &coordinate) in centre.iter().enumerate() {
            self.entries[k].0[lane] = coordinate;
            (0..centre.len()).for_each(|i| self.entries[(1 + i) * self.size + k].0[lane] = edge(i, k));
        }
    }

    pub fn copy_lane(&mut self, lane: usize, from: &Self, from_lane: usize) {
        self.entries.iter_mut().zip(&from.entries).for_each(|(to, from)| to.0[lane] = from.0[from_lane]);
    }

    fn entry(&self, lane: usize, row: usize, k: usize) -> f64 {
        self.entries[row * self.size + k].0[lane]
    }

    pub fn centre(&self, lane: usize, k: usize) -> f64 {
        self.entry(lane, 0, k)
    }

    pub fn linear(&self, lane: usize, i: usize, k: usize) -> f64 {
        self.entry(lane, 1 + i, k)
    }

    #[cfg(test)]
    pub fn errors(&self, lane: usize, i: usize, k: usize) -> f64 {
        self.entry(lane, 1 + self.size + i, k)
    }

    #[cfg(test)]
    pub fn quadratic(&self, lane: usize, [i, j]: [usize; 2], k: usize) -> f64 {
        self.entry(lane, 1 + 3 * self.size + i * (i + 1) / 2 + j, k)
    }

    /// The middle and the radius of a linear form of the first coordinates, over one lane's set.
    pub fn range(&self, lane: usize, form: &[f64]) -> [f64; 2] {
        let of = |row: usize| form.iter().enumerate().map(|(k, weight)| weight * self.entry(lane, row, k)).sum::<f64>();
        let spread: f64 = (0..self.size).map(|i| of(1 + i).abs()).sum();
        let blur: f64 = form.iter().enumerate().map(|(i, weight)| weight * of(1 + 2 * self.size + i)).sum();
        [of(0), (spread + blur.abs().sqrt()) * (1.0 + 1e-4)]
    }

    #[inline(always)]
    pub(super) fn load<S: Simd, const D: usize>(&self, simd: S, part: usize, set: &mut Set<Wide<f64, S>, D>) {
        let (rows, _) = self.entries.as_chunks::<D>();
        macro_rules! row {
            ($row:expr, $vector:expr) => {
                for (to, from) in $vector.iter_mut().zip(&rows[$row]) {
                    *to = from.load(simd, part);
                }
            };
        }
        each_row!(row, set);
    }

    #[inline(always)]
    pub(super) fn store<S: Simd, const D: usize>(&mut self, part: usize, set: &Set<Wide<f64, S>, D>) {
        let (rows, _) = self.entries.as_chunks_mut::<D>();
        macro_rules! row {
            ($row:expr, $vector:expr) => {
                for (to, &from) in rows[$row].iter_mut().zip(&$vector) {
                    to.store::<S>(part, from);
                }
            };
        }
        each_row!(row, set);
    }
}
