//! A network in training, whose value and slope at rest may be pinned to the Riccati solution's.

use costate_autodiff::{LANES, Lanes, Network, Pack, Soap};

use super::environment::Batch;

/// The weights of the last layer that bypass the hidden ones: per output, those on the inputs, and the bias.
#[derive(Clone, Debug)]
pub(super) struct Affine {
    pub slopes: Vec<Vec<f32>>,
    pub values: Vec<f32>,
}

impl Affine {
    pub fn new(
        (outputs, inputs): (usize, usize),
        slope: impl Fn(usize, usize) -> f64,
        value: impl Fn(usize) -> f64,
    ) -> Self {
        let slopes = |output| (0..inputs).map(|input| slope(output, input) as f32).collect();
        Self {
            slopes: (0..outputs).map(slopes).collect(),
            values: (0..outputs).map(|output| value(output) as f32).collect(),
        }
    }
}

/// A network with its optimiser.
#[derive(Clone, Debug)]
pub struct Trainable {
    /// The weights as they stand.
    pub network: Network<f32>,
    pub(super) gradient: Vec<f32>,
    optimiser: Soap,
    pin: Option<Pin>,
}

/// Holds the value and slope at zero input. Each lane of its frames looks after one output.
#[derive(Clone, Debug)]
struct Pin {
    target: Affine,
    units: Vec<Batch>,
    signals: Vec<Batch>,
    scratch: [Vec<Batch>; 3],
}

impl Trainable {
    /// A network whose weights are all free. `betas` are the optimiser's factors of forgetting.
    pub fn free(network: Network<f32>, betas: (f32, f32)) -> Self {
        let (gradient, optimiser) = (vec![0.0; network.weights.len()], Soap::new(&network.architecture, betas));
        Self { network, gradient, optimiser, pin: None }
    }

    /// Adds `start` to the network's linear path; if `pinned`, its value and slope at zero are that, now and for ever.
    pub(super) fn new(mut network: Network<f32>, start: Affine, pinned: bool, betas: (f32, f32)) -> Self {
        for (output, (slopes, value)) in start.slopes.iter().zip(&start.values).enumerate() {
            let (path, bias) = linear_path(&network, output);
            network.weights[path].copy_from_slice(slopes);
            network.weights[bias] = *value;
        }
        let (architecture, frames) = (&network.architecture, network.frames(start.values.len().div_ceil(LANES)));
        let pin = pinned.then(|| {
            let mut signals = frames.clone();
            for output in 0..start.values.len() {
                signals[output / LANES * architecture.units() + architecture.outputs().start + output].0
                    [output % LANES] = 1.0;
            }
            Pin { target: start, units: frames.clone(), signals, scratch: [frames.clone(), frames, network.frames(1)] }
        });
        let mut trainable = Self { pin, ..Self::free(network, betas) };
        trainable.restore_pin();
        trainable
    }

    /// Another network with the same inputs and outputs, pinned as this one is.
    pub(super) fn like(&self, network: Network<f32>, betas: (f32, f32)) -> Self {
        match &self.pin {
            Some(pin) => Self::new(network, pin.target.clone(), true, betas),
            None => Self::free(network, betas),
        }
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    /// Descends the sum of `gradients`.
    pub(super) fn descend<'a>(&mut self, gradients: impl Iterator<Item = &'a [f32]>, rate: f64) {
        self.gradient.fill(0.0);
        for gradient in gradients {
            self.gradient.iter_mut().zip(gradient).for_each(|(sum, part)| *sum += part);
        }
        self.differentiate_pin();
        self.optimiser.step(&mut self.network.weights, &self.gradient, rate as f32);
        self.restore_pin();
    }

    /// Sets the linear path to cancel whatever value and slope the hidden layers have at zero.
    fn restore_pin(&mut self) {
        let Self { network, pin: Some(Pin { target, units, signals, .. }), .. } = self else { return };
        network.forward(units);
        network.dual(units, signals);
        let (size, inputs, outputs) =
            (network.architecture.units(), network.architecture.inputs(), network.architecture.outputs());
        for (output, (slopes, value)) in target.slopes.iter().zip(&target.values).enumerate() {
            let (frame, lane, (path, bias)) = (output / LANES * size, output % LANES, linear_path(network, output));
            let found = signals[frame + inputs.start..].iter().map(|slope| slope.0[lane]);
            let weights = network.weights[path].iter_mut().zip(slopes);
            weights.zip(found).for_each(|((weight, wanted), found)| *weight += wanted - found);
            network.weights[bias] += value - units[frame + outputs.start + output].0[lane];
        }
    }

    /// Passes the linear path's gradient on to the hidden weights, which determine it.
    fn differentiate_pin(&mut self) {
        let Self { network, gradient, pin: Some(Pin { units, signals, scratch, .. }), .. } = self else { return };
        let (size, inputs, outputs) =
            (network.architecture.units(), network.architecture.inputs(), network.architecture.outputs());
        let [tangents, second, bends] = scratch;
        tangents.fill(Lanes::splat(0.0));
        for output in 0..outputs.len() {
            let (frame, lane, (path, bias)) = (output / LANES * size, output % LANES, linear_path(network, output));
            let directions = tangents[frame + inputs.start..].iter_mut().zip(&gradient[path]);
            directions.for_each(|(direction, slope)| direction.0[lane] = -slope);
            second[frame + outputs.start + output].0[lane] = -gradient[bias];
        }
        network.add_slope_gradient([units, signals], [tangents, second, bends], gradient);
    }
}

/// Where an output's weights on the inputs are, and its bias.
fn linear_path(network: &Network<f32>, output: usize) -> (std::ops::Range<usize>, usize) {
    let (architecture, layers) = (&network.architecture, network.architecture.layers());
    let last = &layers[layers.len() - 1];
    let row = last.weights.start + output * (last.from.len() + 1);
    (row..row + architecture.inputs().len(), row + last.from.len())
}

#[cfg(test)]
mod tests {
    use costate_autodiff::{Architecture, random};

    use super::*;

    /// A pinned network whose hidden weights are far from zero.
    fn pinned() -> Trainable {
        let network =
            Network::random(Architecture::with_linear_path(&[2, 8, 8, 2]), &[(1.0, 0.7); 3], &mut random::stream(0, 0));
        Trainable::new(
            network,
            Affine::new((2, 2), |row, column| (1 + row + 2 * column) as f64, |row| row as f64),
            true,
            (0.6, 0.9),
        )
    }

    #[test]
    fn the_pinned_value_and_slope_match_differences_after_any_step() {
        let (mut pinned, mut rng) = (pinned(), random::stream(0, 1));
        let gradient: Vec<f32> = pinned.gradient.iter().map(|_| random::normal(&mut rng) as f32).collect();
        pinned.descend([&gradient[..]].into_iter(), 0.1);
        for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let at =
                |step: f64| pinned.network.evaluate(&[0, 1].map(|input| if input == column { step } else { 0.0 }))[row];
            assert!((at(0.0) - row as f64).abs() < 1e-5);
            assert!(((at(1e-4) - at(-1e-4)) / 2e-4 - (1 + row + 2 * column) as f64).abs() < 1e-4);
        }
    }

    #[test]
    fn the_gradient_through_the_pin_matches_differences() {
        let (mut pinned, point) = (pinned(), [0.8, -0.6]);
        let mut frames = costate_autodiff::Frames::new(&pinned.network, 1);
        frames.feed(0, &point.map(Lanes::splat));
        frames.forward(&pinned.network, 0..1);
        let first = frames.outputs(0).start;
        frames.signals[first].0[0] = 1.0;
        frames.backpropagate(&pinned.network, 0..1);
        pinned.gradient = frames.gradient;
        pinned.differentiate_pin();
        for weight in pinned.network.architecture.layers().iter().take(2).flat_map(|layer| layer.weights.clone()) {
            let [above, below] = [1e-2, -1e-2].map(|step| {
                let mut nudged = pinned.clone();
                nudged.network.weights[weight] += step;
                nudged.restore_pin();
                nudged.network.evaluate(&point)[0]
            });
            assert!(((above - below) / 2e-2 - f64::from(pinned.gradient[weight])).abs() < 2e-3, "weight {weight}");
        }
    }
}
