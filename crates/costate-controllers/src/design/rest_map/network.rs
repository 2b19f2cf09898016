//! Rest maps as networks, for several references with kinks or strong bends.

use costate_autodiff::{Architecture, Frames, LANES, Lanes, Network, Number, Pack, Soap, Tape};
use costate_plants::Limit;

use super::survey::{Fit, Survey, joined};
use crate::design::Refusal;

const SAMPLES: usize = 1536;
const WIDTH: usize = 32;
const UPDATES: usize = 4000;
/// Frames of samples in one update.
const BATCH: usize = 16;
const FIRST_RATE: f32 = 0.02;
/// The worst error decides, so one of this many scales counts double, and larger ones more, up to the second factor.
const LARGE_ERROR: f64 = 2e-3;
const MOST_EMPHASIS: f64 = 10.0;

impl Survey<'_> {
    pub fn network(&mut self, limits: &[Limit]) -> Result<Fit, Refusal> {
        self.fill(SAMPLES)?;
        let features = self.features(limits);
        let (count, origin) = (self.problem.references.len(), joined(&self.samples[0].rest));
        let values: Vec<Vec<f64>> = self.samples.iter().map(|sample| joined(&sample.rest)).collect();
        let spread =
            |output: usize| values.iter().map(|value| (value[output] - origin[output]).abs()).fold(1e-30, f64::max);
        let spreads: Vec<f64> = (0..origin.len()).map(spread).collect();

        let architecture = Architecture::with_linear_path(&[features.outputs().len(), WIDTH, WIDTH, origin.len()]);
        let mut network = Network::<f32>::random(architecture, &[(2.0, 1.0), (1.0, 0.1), (0.01, 0.0)], &mut self.rng);
        let mut frames = Frames::new(&network, SAMPLES / LANES);
        let mut wanted = frames.units.clone();
        for (index, (sample, value)) in self.samples.iter().zip(&values).take(SAMPLES).enumerate() {
            let (frame, lane) = (index / LANES, index % LANES);
            for (unit, feature) in frames.inputs(frame).zip(features.evaluate(&self.references(&sample.place))) {
                frames.units[unit].set_lane(lane, feature);
            }
            for (output, unit) in frames.outputs(frame).enumerate() {
                wanted[unit].set_lane(lane, (value[output] - origin[output]) / spreads[output]);
            }
        }
        let importance: Vec<f64> = spreads.iter().zip(self.scales).map(|(spread, scale)| spread / scale).collect();
        descend(&mut network, frames, &wanted, &importance);
        Ok(self.judged(Tape::trace(count, |graph, references| {
            let found = network.evaluate(&graph.call(&features, &[references]));
            (0..origin.len()).map(|output| found[output] * spreads[output] + origin[output]).collect()
        })))
    }

    /// The scaled references, and how far each limit would be passed if there were none. The rest point has its kinks
    /// where those leave zero, so it is smooth in them.
    fn features(&self, limits: &[Limit]) -> Tape {
        let (problem, mut solver, middle) = (self.problem, self.solver.loosened(false), &self.samples[0]);
        let free = solver.follow(&self.references(&middle.place), &middle.rest).ok();
        let free = free.and_then(|rest| Survey::new(problem, &mut solver, self.scales, &rest).polynomial().ok());
        let overshoots = Tape::trace(problem.references.len(), |graph, reference| {
            let Some((_, free)) = &free else { return Vec::new() };
            let (rest, shape) = (graph.call(free, &[reference]), problem.shape());
            let mut at = graph.constants(&problem.point(&middle.rest.state, &middle.rest.control, &middle.place));
            rest.iter().chain(reference).zip(&mut at).for_each(|(&value, entry)| *entry = value);
            let controls =
                rest[shape.states..].iter().copied().zip(problem.controls.iter().map(|control| control.limits));
            let limited =
                controls.chain(limits.iter().map(|limit| (graph.call(&limit.value, &[&at])[0], limit.bounds)));
            limited
                .flat_map(|(value, ends)| {
                    [value - ends.high, -value + ends.low].map(|over| graph.constant(0.0).max(over))
                })
                .collect()
        });
        let seen: Vec<Vec<f64>> =
            self.samples.iter().map(|it| overshoots.evaluate(&self.references(&it.place))).collect();
        Tape::trace(problem.references.len(), |graph, reference| {
            let scaled = graph.call(&overshoots, &[reference]).into_iter().enumerate().filter_map(|(index, over)| {
                let largest = seen.iter().map(|seen| seen[index]).fold(0.0, f64::max);
                largest.is_normal().then(|| over / largest)
            });
            self.placed(reference).into_iter().chain(scaled).collect()
        })
    }
}

/// Brings the outputs toward `wanted`, which is laid out like the frames. `importance` turns their errors into scales.
fn descend(network: &mut Network<f32>, mut frames: Frames, wanted: &[Lanes<f32>], importance: &[f64]) {
    let mut optimiser = Soap::new(&network.architecture, (0.9, 0.95));
    for update in 0..UPDATES {
        let first = update * BATCH % (SAMPLES / LANES);
        frames.forward(network, first..first + BATCH);
        for frame in first..first + BATCH {
            for (unit, &importance) in frames.outputs(frame).zip(importance) {
                let error = (frames.units[unit] - wanted[unit]) * importance;
                let emphasis = Lanes::from_fn(|lane| 1.0 + (error.lane(lane).abs() / LARGE_ERROR).min(MOST_EMPHASIS));
                frames.signals[unit] = error * importance * emphasis;
            }
        }
        frames.backpropagate(network, first..first + BATCH);
        let left = 1.0 - update as f32 / UPDATES as f32;
        optimiser.step(&mut network.weights, &frames.gradient, FIRST_RATE * left.powi(2));
    }
}
