//! Stochastic descent of a network on recorded samples.

use costate_autodiff::{Architecture, Frames, LANES, Lanes, Machine, Network, Pack, Real, Soap, Tape, random};
use nalgebra::DMatrix;
use rand::RngExt;

/// The size of a network, and how long it learns.
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// Units in each hidden layer. With none, which is the default, the map is linear.
    pub hidden: Vec<usize>,
    /// Steps of the optimiser.
    pub steps: usize,
    /// Samples in each step.
    pub batch: usize,
    /// The learning rate at the start. It falls to zero.
    pub rate: f32,
    /// Seeds the first weights and the choice of samples.
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { hidden: Vec::new(), steps: 3_000, batch: 256, rate: 0.02, seed: 0 }
    }
}

impl Training {
    /// A network with a linear path whose outputs start at zero.
    pub(super) fn network(&self, inputs: usize, outputs: usize) -> Network<f64> {
        let sizes = [&[inputs][..], &self.hidden, &[outputs]].concat();
        let mut spreads = vec![(0.8, 0.5); self.hidden.len()];
        spreads.push((0.0, 0.0));
        Network::random(Architecture::with_linear_path(&sizes), &spreads, &mut random::stream(self.seed, 0))
    }

    /// Lowers the mean of `loss`, a tape of the network's outputs followed by the targets. Each sample is a column.
    pub(super) fn descend(&self, network: &mut Network<f64>, [inputs, targets]: [&DMatrix<f64>; 2], loss: &Tape) {
        let mut slope = Machine::<Lanes<f32>>::new(&loss.pullback(network.architecture.outputs().len()));
        let (mut single, count) = (cast::<f64, f32>(network), self.batch.div_ceil(LANES));
        let (mut frames, mut wanted) =
            (Frames::new(&single, count), vec![vec![Lanes::default(); targets.nrows()]; count]);
        let (mut soap, mut rng) = (Soap::new(&single.architecture, (0.9, 0.99)), random::stream(self.seed, 1));
        for step in 0..self.steps {
            for (frame, wanted) in wanted.iter_mut().enumerate() {
                let entry = frames.inputs(frame);
                for lane in 0..LANES {
                    let sample = rng.random_range(0..inputs.ncols());
                    for (packs, samples) in [(&mut frames.units[entry.clone()], inputs), (&mut wanted[..], targets)] {
                        let values = &samples.as_slice()[sample * packs.len()..];
                        packs.iter_mut().zip(values).for_each(|(pack, &value)| pack.set_lane(lane, value));
                    }
                }
            }
            frames.forward(&single, 0..count);
            for (frame, wanted) in wanted.iter().enumerate() {
                let exit = frames.outputs(frame);
                let slopes = slope.run(&[&frames.units[exit.clone()], wanted, &[Lanes::splat(1.0)]]);
                frames.signals[exit].copy_from_slice(slopes);
            }
            frames.backpropagate(&single, 0..count);
            let left = 1.0 - step as f32 / self.steps as f32;
            soap.step(&mut single.weights, &frames.gradient, self.rate * left * left);
        }
        *network = cast(&single);
    }
}

fn cast<A: Real, B: Real>(network: &Network<A>) -> Network<B> {
    let weights = network.weights.iter().map(|weight| B::narrow(weight.widen())).collect();
    Network { architecture: network.architecture.clone(), weights }
}
