//! What the poles of a model say about it.

use nalgebra::{Complex, DMatrix, DVector, Schur};

use super::candidate::Candidate;
use crate::data::Data;
use crate::summary::Summary;

/// A lasting mode stands for drift if the inputs account for less than this share of its variance.
const DRIVEN: f64 = 0.1;
/// A mode creeps if it changes by less than this share within the pace of the log.
const CREEPING: f64 = 0.1;
/// A mode is fleeting if it dies this many times within the pace of the log.
const FLEETING: f64 = 20.0;

/// The eigenvalues, or none if they cannot be found.
pub(super) fn poles(a: &DMatrix<f64>) -> Vec<Complex<f64>> {
    let schur = a.iter().all(|entry| entry.is_finite()).then(|| Schur::try_new(a.clone(), 1e-14, 10_000)).flatten();
    schur.map_or_else(Vec::new, |schur| schur.complex_eigenvalues().as_slice().to_vec())
}

pub(super) fn complex(matrix: &DMatrix<f64>) -> DMatrix<Complex<f64>> {
    matrix.map(Complex::from)
}

/// `(z I − a)⁻¹`.
pub(super) fn resolvent(a: &DMatrix<f64>, z: Complex<f64>) -> Option<DMatrix<Complex<f64>>> {
    (DMatrix::from_diagonal_element(a.nrows(), a.nrows(), z) - complex(a)).lu().try_inverse()
}

impl Candidate {
    /// The logarithm of the factor by which an error grows in a step, about the middle of the log.
    pub fn growth(&self) -> f64 {
        poles(&self.linearised().0).iter().map(|pole| pole.norm_sqr().ln() / 2.0).fold(f64::MIN, f64::max)
    }

    /// How many of its modes last long enough to show in a free run.
    pub fn slow_modes(&self, summary: &Summary) -> usize {
        let poles = poles(&self.linearised().0);
        poles.iter().filter(|pole| 1.0 - pole.norm_sqr().sqrt() < FLEETING / summary.pace[0] as f64).count()
    }

    /// How many of its modes are as slow as drift, or at most `lenience` times as fast.
    pub fn creeping_modes(&self, summary: &Summary, lenience: f64) -> usize {
        let (poles, fastest) = (poles(&self.linearised().0), lenience * CREEPING / summary.pace[1] as f64);
        poles.iter().filter(|&pole| (pole - 1.0).norm_sqr().sqrt() < fastest).count()
    }

    /// Whether it answers its inputs roughly as another model does, at some frequency near the pace of the log.
    pub fn agrees_with(&self, other: &Self, summary: &Summary) -> bool {
        [0.3, 1.0, 3.0].into_iter().map(|it| it / summary.pace[1] as f64).any(|frequency| {
            let response = |candidate: &Self| {
                let (a, b) = candidate.linearised();
                Some(
                    resolvent(&a, Complex::new(frequency.cos(), frequency.sin()))?.rows(0, self.outputs())
                        * complex(&b),
                )
            };
            response(self).zip(response(other)).is_some_and(|(own, other)| (own - &other).norm() < 0.7 * other.norm())
        })
    }

    /// Whether it has a lasting mode that the inputs hardly move. Such a mode only replays the log's drift or hum.
    pub fn replays_drift(&self, Data { record, summary, spans }: Data<'_>) -> bool {
        let ((a, b), centres) = (self.linearised(), &self.plant.inputs.centres[self.plant.states()..]);
        let is_idle = |pole: Complex<f64>| {
            // Near a pole, the resolvent's rows are all multiples of that mode's left eigenvector.
            let resolvent = resolvent(&a, pole + 1e-9)?;
            let mode = resolvent.row_iter().max_by(|a, b| a.norm().total_cmp(&b.norm()))?.normalize();
            let (drive, pole) = (&mode * complex(&b), pole / pole.norm_sqr().sqrt().max(1.0));
            let (mut squares, mut count) = (0.0, 0.0);
            for span in spans {
                let mut amplitude = Complex::from(0.0);
                for row in span.clone() {
                    let inputs = record.inputs.row(row).iter().zip(centres).zip(&drive);
                    amplitude =
                        inputs.fold(amplitude * pole, |sum, ((input, centre), drive)| sum + drive * (input - centre));
                    (squares, count) = (squares + amplitude.norm_sqr(), count + 1.0);
                }
            }
            let conjugate: DVector<Complex<f64>> = mode.adjoint();
            Some(squares / count < DRIVEN * (mode * complex(&self.estimate.belief.matrix()) * conjugate)[0].re)
        };
        let lasts = |pole: &Complex<f64>| 1.0 - pole.norm_sqr().sqrt() < 0.5 / summary.pace[1] as f64;
        self.plant.states() > self.outputs()
            && poles(&a).into_iter().filter(lasts).any(|pole| is_idle(pole) == Some(true))
    }
}
