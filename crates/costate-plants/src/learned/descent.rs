//! Stochastic descent of a network on recorded samples.

use costate_autodiff::{Architecture, LANES, Lanes, Machine, Network, Pack, Real, Soap, Tape, random};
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
        let architecture = network.architecture.clone();
        let (entry, exit, units) = (architecture.inputs(), architecture.outputs(), architecture.units());
        let mut slope = Machine::<Lanes<f32>>::new(&loss.pullback(exit.len()));
        let mut single = cast::<f64, f32>(network);
        let mut frames = single.frames(self.batch.div_ceil(LANES));
        let (mut signals, mut gradient) = (frames.clone(), vec![0.0; architecture.weights()]);
        let mut wanted = vec![Lanes::default(); frames.len() / units * targets.nrows()];
        let (mut soap, mut rng) = (Soap::new(&architecture, (0.9, 0.99)), random::stream(self.seed, 1));
        for step in 0..self.steps {
            for (frame, wanted) in frames.chunks_exact_mut(units).zip(wanted.chunks_exact_mut(targets.nrows())) {
                for lane in 0..LANES {
                    let sample = rng.random_range(0..inputs.ncols());
                    for (packs, samples) in [(&mut frame[entry.clone()], inputs), (&mut *wanted, targets)] {
                        let values = &samples.as_slice()[sample * packs.len()..];
                        packs.iter_mut().zip(values).for_each(|(pack, &value)| pack.set_lane(lane, value));
                    }
                }
            }
            single.forward(&mut frames);
            let given = frames.chunks_exact(units).zip(wanted.chunks_exact(targets.nrows()));
            for ((frame, wanted), signal) in given.zip(signals.chunks_exact_mut(units)) {
                signal[exit.clone()].copy_from_slice(slope.run(&[&frame[exit.clone()], wanted, &[Lanes::splat(1.0)]]));
            }
            single.dual(&frames, &mut signals);
            gradient.fill(0.0);
            single.add_gradient(&frames, &signals, &mut gradient);
            let left = 1.0 - step as f32 / self.steps as f32;
            soap.step(&mut single.weights, &gradient, self.rate * left * left);
        }
        *network = cast(&single);
    }
}

fn cast<A: Real, B: Real>(network: &Network<A>) -> Network<B> {
    let weights = network.weights.iter().map(|weight| B::narrow(weight.widen())).collect();
    Network { architecture: network.architecture.clone(), weights }
}
