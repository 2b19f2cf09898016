//! A tape's first and second derivatives at a point, as matrices.

use costate_autodiff::{LANES, Lanes, Machine, Pack, Tape};
use nalgebra::DMatrix;

type Doubles = Lanes<f64>;

/// Evaluates and differentiates a tape in double precision, by its leading inputs.
#[derive(Clone, Debug)]
pub struct Local {
    forward: Machine<Doubles>,
    backward: Machine<Doubles>,
    outputs: usize,
    varying: usize,
}

impl Local {
    /// For derivatives by the first `varying` inputs.
    pub fn new(tape: &Tape, varying: usize) -> Self {
        Self::from_halves(&tape.split_pullback(varying), tape.outputs().len())
    }

    /// From the result of [`Tape::split_pullback`] on a tape with this many outputs.
    pub fn from_halves((forward, backward): &(Tape, Tape), outputs: usize) -> Self {
        let varying = backward.outputs().len();
        Self { forward: Machine::new(forward), backward: Machine::new(backward), outputs, varying }
    }

    /// The outputs at sixteen points, of which `input(lane, index)` gives the coordinates.
    pub fn values_at(&mut self, input: impl Fn(usize, usize) -> f64) -> &[Doubles] {
        for (index, pack) in self.forward.inputs_mut().iter_mut().enumerate() {
            *pack = Lanes::from_fn(|lane| input(lane, index));
        }
        &self.forward.rerun()[..self.outputs]
    }

    /// The outputs at one point.
    pub fn values(&mut self, point: &[f64]) -> Vec<f64> {
        self.values_at(|_, index| point[index]).iter().map(|value| value.lane(0)).collect()
    }

    /// Outputs by varying inputs.
    pub fn jacobian(&mut self, point: &[f64]) -> DMatrix<f64> {
        self.values_at(|_, index| point[index]);
        let mut jacobian = DMatrix::zeros(self.outputs, self.varying);
        for first in (0..self.outputs).step_by(LANES) {
            let rows = LANES.min(self.outputs - first);
            for (column, slopes) in self.pull_back(|lane, row| f64::from(row == first + lane)).iter().enumerate() {
                jacobian.view_mut((first, column), (rows, 1)).copy_from_slice(&slopes.0[..rows]);
            }
        }
        jacobian
    }

    /// The Hessian of the weighted sum of the outputs, by central differences of its exact gradient.
    ///
    /// `steps` lists the inputs that are wanted, each with its step. Wide steps give the mean curvature around a kink.
    pub fn hessian(&mut self, point: &[f64], weights: &[f64], steps: &[(usize, f64)]) -> DMatrix<f64> {
        let mut hessian = DMatrix::zeros(steps.len(), steps.len());
        for (chunk, nudged) in steps.chunks(LANES / 2).enumerate() {
            self.values_at(|lane, index| match nudged.get(lane / 2) {
                Some(&(input, step)) if input == index => point[index] + [step, -step][lane % 2],
                _ => point[index],
            });
            let slopes = self.pull_back(|_, output| weights[output]);
            for (pair, &(_, step)) in nudged.iter().enumerate() {
                for (row, &(input, _)) in steps.iter().enumerate() {
                    let change = slopes[input].lane(2 * pair) - slopes[input].lane(2 * pair + 1);
                    hessian[(row, chunk * LANES / 2 + pair)] = change / (2.0 * step);
                }
            }
        }
        (hessian.transpose() + hessian) * 0.5
    }

    /// The pullback at the points of the last evaluation, with `weight(lane, output)`.
    fn pull_back(&mut self, weight: impl Fn(usize, usize) -> f64) -> &[Doubles] {
        let notes = &self.forward.outputs()[self.outputs..];
        let (copied, weights) = self.backward.inputs_mut().split_at_mut(notes.len());
        copied.copy_from_slice(notes);
        for (output, pack) in weights.iter_mut().enumerate() {
            *pack = Lanes::from_fn(|lane| weight(lane, output));
        }
        self.backward.rerun()
    }
}
