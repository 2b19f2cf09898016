//! A law on trial: whole runs from fresh starts, with the same noise for every law.

use costate_autodiff::{LANES, Lanes, Machine, Number, Tape, random};
use costate_strategies::trainer::Batch;

use super::runs::{Draws, NoisyRuns, Spread};
use super::setup::Setup;
use crate::Mixture;

const BLOCKS: usize = 4;
/// A run lasts two horizons, but no more steps than this.
const MOST_STEPS: usize = 20_000;
/// A rival must lower the divergence by this share, which is more than chance would.
const MARGIN: f64 = 0.01;

pub(super) struct Evaluation {
    pub law: Tape,
    /// The share of the runs that it lost, and the state that ran away in the first of them.
    pub lost: f64,
    pub culprit: usize,
    divergence: f64,
}

impl Evaluation {
    pub fn new(setup: &Setup<'_>, law: Tape, seed: u64) -> Self {
        let (task, mut draws) = (setup.task, Draws::new(random::stream(seed, 0)));
        let (states, controls) = (task.states, task.controls);
        let step = Tape::trace(task.point() + controls + states + 2, |graph, inputs| {
            let (point, noise) = inputs.split_at(task.point());
            let mut law = Mixture::from_flat(controls, &graph.call(&law, &[point]));
            law.components.iter_mut().for_each(|normal| normal.mean = task.clipped(&normal.mean));
            let demand = law.pick(noise[controls + states + 1]).draw(noise);
            let (next, divergence) = task.step(point, &law, &demand, &noise[controls..]);
            [next, vec![divergence]].concat()
        });
        let (mut step, mut normals) = (Machine::<Batch>::new(&step), vec![Lanes::default(); controls + states]);
        let (mut culprits, mut divergence) = (Vec::new(), 0.0);
        // Restarts draw from a stream of their own, so that a lost run does not change the noise of the others.
        let mut starts = Draws::new(random::stream(seed, 100));
        let fresh = [(); BLOCKS].map(|()| {
            NoisyRuns::new(setup, Spread { lifetime: f64::INFINITY, widening: 1.0, edges: 0.0 }, &mut starts)
        });
        for mut runs in fresh {
            for _ in 0..Ord::min(2 * setup.design.problem().horizon, MOST_STEPS) {
                draws.normals(&mut normals);
                let results = step.run(&[&runs.point, &normals, &[draws.uniform(), draws.uniform()]]);
                divergence += results[states].finite_or(Lanes::default()).sum();
                runs.advance(&results[..states], &mut starts);
            }
            culprits.extend(runs.lost.into_iter().flatten());
        }
        let lost = culprits.len() as f64 / (BLOCKS * LANES) as f64;
        Self { law, lost, culprit: culprits.first().copied().unwrap_or(0), divergence }
    }

    /// This trial, unless the rival loses fewer runs, or as many with clearly less divergence.
    pub fn or_better(self, rival: Self) -> Self {
        let closer = rival.divergence < self.divergence - MARGIN * self.divergence.abs();
        if rival.lost < self.lost || (rival.lost == self.lost && closer) { rival } else { self }
    }
}
