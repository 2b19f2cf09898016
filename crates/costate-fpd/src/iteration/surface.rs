//! One output of a critic or a controller, fitted to targets at fixed states by Levenberg-Marquardt.

use costate_autodiff::{Activation, Architecture, Network, Number, vectorised};
use costate_plants::learned::Scaling;
use nalgebra::{DMatrix, DVector};
use rand::Rng;

/// Trial steps in one fit. The next fit goes on from there, toward targets that have moved anyway.
const TRIALS: usize = 8;

/// A constant, plus perhaps a network.
#[derive(Clone, Debug)]
pub(super) struct Surface {
    level: f64,
    network: Option<Network<f64>>,
    /// Only hidden units need their inputs scaled.
    scaling: Option<Scaling>,
    damping: f64,
}

impl Surface {
    pub fn constant(level: f64) -> Self {
        Self { level, network: None, scaling: None, damping: 1e-3 }
    }

    /// `level` plus a network with `hidden` units, or an affine one with none. If `random`, every weight has the variance
    /// 1 / fan-in, as in the paper. If not, the output starts at zero, and the units bend more sharply the more of
    /// them share an axis.
    pub fn new(level: f64, hidden: usize, inputs: &Scaling, random: bool, rng: &mut impl Rng) -> Self {
        let (size, output) = (inputs.centres.len(), f64::from(random));
        let fan_in = |count: usize| (count as f64).sqrt().recip();
        let sharpness = (0.25 * (hidden as f64).powf(1.0 / size as f64)).max(1.0);
        let first = if random { (1.0, fan_in(size)) } else { (sharpness, 0.7 * sharpness) };
        let (sizes, spreads) = match hidden {
            0 => (vec![size, 1], vec![(output, output * fan_in(size))]),
            _ => (vec![size, hidden, 1], vec![first, (output, output * fan_in(hidden))]),
        };
        let network = Network::random(Architecture::new(&sizes, true, Activation::Linear), &spreads, rng);
        Self { network: Some(network), scaling: (hidden > 0).then(|| inputs.clone()), ..Self::constant(level) }
    }

    pub fn at<N: Number>(&self, point: &[N]) -> N {
        let output = self.network.as_ref().map(|network| network.evaluate(&self.scaled(point))[0]);
        output.unwrap_or(point[0].constant(0.0)) + self.level
    }

    fn scaled<N: Number>(&self, point: &[N]) -> Vec<N> {
        self.scaling.as_ref().map_or_else(|| point.to_vec(), |scaling| scaling.scale(point.iter().copied()).collect())
    }

    /// Moves toward the targets, and returns what is left of each.
    pub fn fit(&mut self, points: &[Vec<f64>], targets: &DVector<f64>) -> DVector<f64> {
        let inputs: Vec<_> = points.iter().map(|point| self.scaled(point)).collect();
        let Some(network) = &mut self.network else {
            self.level = targets.mean();
            return targets.add_scalar(-self.level);
        };
        let wanted = targets.add_scalar(-self.level);
        // Costates may be in the thousands: the output layer is damped as if it were in the targets' units.
        let (size, first_output) = (wanted.amax().max(1e-100), network.architecture.layers()[0].weights.end);
        let unit = |weight: usize| if self.scaling.is_some() && weight < first_output { size * size } else { 1.0 };
        let (mut left, mut slopes) = misses(network, &inputs, &wanted);
        for _ in 0..TRIALS {
            let mut normal = &slopes * slopes.transpose();
            (0..normal.nrows()).for_each(|weight| normal[(weight, weight)] += self.damping * unit(weight));
            let mut trial = network.clone();
            if let Some(normal) = normal.cholesky() {
                trial.weights.iter_mut().zip(&normal.solve(&(&slopes * &left))).for_each(|(weight, by)| *weight += by);
            }
            let found = misses(&trial, &inputs, &wanted);
            let better = found.0.norm() < left.norm();
            self.damping = (self.damping * if better { 0.3 } else { 4.0 }).clamp(1e-9, 1e3);
            if better {
                (*network, (left, slopes)) = (trial, found);
            }
        }
        left
    }
}

/// What the network leaves of each target, and a column of slopes by the weights for each.
fn misses(network: &Network<f64>, inputs: &[Vec<f64>], wanted: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let Network { architecture, weights } = network;
    let (mut units, output) = (vec![0.0; architecture.units()], architecture.outputs().start);
    let (mut signals, mut left, mut slopes) =
        (units.clone(), wanted.clone(), DMatrix::zeros(weights.len(), inputs.len()));
    let samples = inputs.iter().zip(left.iter_mut()).zip(slopes.as_mut_slice().chunks_exact_mut(weights.len()));
    vectorised!(simd => for ((input, left), slopes) in samples {
        units[architecture.inputs()].copy_from_slice(input);
        architecture.forward(simd, weights, &mut units);
        (*left, signals[output]) = (*left - units[output], 1.0);
        architecture.dual(simd, weights, &units, &mut signals);
        architecture.add_gradient(simd, &units, &signals, slopes);
    });
    (left, slopes)
}
