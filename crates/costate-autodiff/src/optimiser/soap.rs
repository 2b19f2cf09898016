//! SOAP: Adam in the eigenbases of each layer's gradient statistics.

use std::ops::Range;

use super::padded::Padded;
use crate::Architecture;

/// How much of the gradient statistics is kept at each step.
const STATISTICS_DECAY: f32 = 0.95;
/// The bases are refreshed on each of the first steps, and then at this interval.
const EARLY_STEPS: i32 = 4;
const REFRESH_INTERVAL: i32 = 10;
/// A gradient is scaled down to this multiple of the running mean norm.
const NORM_CLIP: f32 = 1.5;
/// Added to the root mean square gradient, as a share of that norm, so that entries that are always zero stay still.
const FLOOR: f32 = 1e-7;
/// A new basis can pair a large mean with a small mean square. The root of the latter counts as at least this share
/// of the former.
const LEAST_ROOT: f32 = 0.3;
/// The shift of the orthogonal iteration, as a share of the statistics' trace.
const SHIFT: f32 = 1e-5;

/// The optimiser of Vyas and others, "SOAP: Improving and Stabilizing Shampoo using Adam" (2024).
///
/// For a layer's gradient `G`, it runs Adam in the eigenbases of the running means of `G Gᵀ` and `Gᵀ G`. It clips
/// unusually long gradients, ignores any that is not finite, and never allocates after [`Soap::new`].
#[derive(Clone, Debug)]
pub struct Soap {
    layers: Vec<LayerState>,
    betas: (f32, f32),
    steps: i32,
    mean_norm: f32,
}

impl Soap {
    /// An optimiser for networks of this shape, with Adam's two decay rates.
    pub fn new(architecture: &Architecture, betas: (f32, f32)) -> Self {
        let layers = architecture.layers().iter().map(|span| LayerState::new(span.weights.clone(), span.to.len()));
        Self { layers: layers.collect(), betas, steps: 0, mean_norm: 0.0 }
    }

    /// Moves `weights` against `gradient`, each by about `rate` at most.
    pub fn step(&mut self, weights: &mut [f32], gradient: &[f32], rate: f32) {
        let norm = norm(gradient);
        if !norm.is_normal() {
            return;
        }
        let kept = if self.steps == 0 { norm } else { norm.min(NORM_CLIP * self.mean_norm) };
        self.mean_norm = if self.steps == 0 { norm } else { 0.9 * self.mean_norm + 0.1 * kept };
        self.steps += 1;
        let (first, second) = self.betas;
        let unbiased = rate * (1.0 - second.powi(self.steps)).sqrt() / (1.0 - first.powi(self.steps));
        let refresh = self.steps <= EARLY_STEPS || self.steps % REFRESH_INTERVAL == 0;
        for layer in &mut self.layers {
            layer.load(gradient, kept / norm);
            if refresh || self.steps % 2 == 0 {
                layer.observe();
            }
            if refresh {
                layer.refresh();
            }
            layer.descend(weights, self.betas, unbiased, FLOOR * self.mean_norm);
        }
    }
}

fn norm(vector: &[f32]) -> f32 {
    let (chunks, rest) = vector.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, entry)| *sum += entry * entry);
    }
    (sums.iter().sum::<f32>() + rest.iter().map(|entry| entry * entry).sum::<f32>()).sqrt()
}

/// The statistics and basis on one side of a layer.
#[derive(Clone, Debug)]
struct Side {
    statistics: Padded,
    /// The basis vectors as rows, and as columns.
    rows: Padded,
    columns: Padded,
}

impl Side {
    fn new(size: usize) -> Self {
        Self { statistics: Padded::zeros(size, size), rows: Padded::identity(size), columns: Padded::identity(size) }
    }

    /// One step of orthogonal iteration, shifted so that statistics of low rank still give a full basis.
    fn refresh(&mut self) {
        let trace = self.statistics.trace();
        if trace.is_normal() {
            self.columns.entries_mut().iter_mut().zip(self.rows.entries()).for_each(|(to, from)| *to = from / trace);
            self.rows.set_product(SHIFT, &self.columns, &self.statistics);
            self.rows.orthonormalise();
            self.columns.set_transposed(&self.rows);
        }
    }
}

#[derive(Clone, Debug)]
struct LayerState {
    weights: Range<usize>,
    width: usize,
    outputs: Side,
    inputs: Side,
    gradient: Padded,
    transposed: Padded,
    halfway: Padded,
    /// Adam's moments, in the eigenbases.
    mean: Padded,
    mean_square: Padded,
}

impl LayerState {
    fn new(weights: Range<usize>, rows: usize) -> Self {
        let width = weights.len() / rows;
        let zeros = || Padded::zeros(rows, width);
        let (outputs, inputs, transposed) = (Side::new(rows), Side::new(width), Padded::zeros(width, rows));
        let (gradient, halfway, mean, mean_square) = (zeros(), zeros(), zeros(), zeros());
        Self { weights, width, outputs, inputs, gradient, transposed, halfway, mean, mean_square }
    }

    fn load(&mut self, gradient: &[f32], factor: f32) {
        for (row, given) in gradient[self.weights.clone()].chunks_exact(self.width).enumerate() {
            self.gradient.row_mut(row).iter_mut().zip(given).for_each(|(entry, given)| *entry = factor * given);
        }
    }

    fn observe(&mut self) {
        self.transposed.set_transposed(&self.gradient);
        self.outputs.statistics.set_product(STATISTICS_DECAY, &self.gradient, &self.transposed);
        self.inputs.statistics.set_product(STATISTICS_DECAY, &self.transposed, &self.gradient);
    }

    /// Renews the bases, and carries the mean gradient over into them.
    fn refresh(&mut self) {
        transform(&mut self.mean, &self.outputs.columns, &self.inputs.rows, &mut self.halfway);
        self.outputs.refresh();
        self.inputs.refresh();
        transform(&mut self.mean, &self.outputs.rows, &self.inputs.columns, &mut self.halfway);
    }

    fn descend(&mut self, weights: &mut [f32], (first, second): (f32, f32), rate: f32, floor: f32) {
        transform(&mut self.gradient, &self.outputs.rows, &self.inputs.columns, &mut self.halfway);
        let moments = self.mean.entries_mut().iter_mut().zip(self.mean_square.entries_mut());
        let entries = self.gradient.entries_mut().iter_mut().zip(moments);
        crate::vectorised!(_ => for (entry, (mean, mean_square)) in entries {
            *mean = first * *mean + (1.0 - first) * *entry;
            *mean_square = second * *mean_square + (1.0 - second) * *entry * *entry;
            *entry = rate * *mean / (mean_square.sqrt().max(LEAST_ROOT * mean.abs()) + floor);
        });
        transform(&mut self.gradient, &self.outputs.columns, &self.inputs.rows, &mut self.halfway);
        for (row, weights) in weights[self.weights.clone()].chunks_exact_mut(self.width).enumerate() {
            weights.iter_mut().zip(self.gradient.row(row)).for_each(|(weight, change)| *weight -= change);
        }
    }
}

/// `matrix = left * matrix * right`.
fn transform(matrix: &mut Padded, left: &Padded, right: &Padded, halfway: &mut Padded) {
    halfway.set_product(0.0, left, matrix);
    matrix.set_product(0.0, halfway, right);
}
