//! Rest maps as networks, for several references with kinks or strong bends.

use costate_autodiff::{Architecture, LANES, Lanes, Network, Number, Pack, Soap, Tape};

use costate_plants::Limit;

use super::Fit;
use super::survey::{Survey, joined};
use crate::design::Refusal;

const SAMPLES: usize = 1536;
const WIDTH: usize = 32;
const UPDATES: usize = 4000;
/// Frames of samples in one update.
const BATCH: usize = 16;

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
        let (size, inputs, outputs) = (architecture.units(), architecture.inputs(), architecture.outputs());
        let mut optimiser = Soap::new(&architecture, (0.9, 0.95));
        let mut network = Network::<f32>::random(architecture, &[(2.0, 1.0), (1.0, 0.1), (0.01, 0.0)], &mut self.rng);
        let (mut units, mut signals) = (network.frames(SAMPLES / LANES), network.frames(BATCH));
        let mut wanted = units.clone();
        for (index, (sample, value)) in self.samples.iter().zip(&values).take(SAMPLES).enumerate() {
            let (frame, lane) = (index / LANES * size, index % LANES);
            inputs
                .clone()
                .zip(features.evaluate(&self.references(&sample.place)))
                .for_each(|(unit, place)| units[frame + unit].set_lane(lane, place));
            for (output, unit) in outputs.clone().enumerate() {
                wanted[frame + unit].set_lane(lane, (value[output] - origin[output]) / spreads[output]);
            }
        }

        let mut gradient = vec![0.0; network.weights.len()];
        for update in 0..UPDATES {
            let first = update * BATCH % (SAMPLES / LANES) * size;
            let (units, wanted) = (&mut units[first..][..BATCH * size], &wanted[first..]);
            network.forward(units);
            for frame in (0..BATCH * size).step_by(size) {
                for (output, unit) in outputs.clone().map(|unit| frame + unit).enumerate() {
                    // Errors count in scales, and large ones more than in least squares: the worst one decides.
                    let importance = spreads[output] / self.scales[output];
                    let error = (units[unit] - wanted[unit]) * importance;
                    signals[unit] =
                        error * importance * Lanes::from_fn(|lane| 1.0 + (error.lane(lane).abs() / 2e-3).min(10.0));
                }
            }
            network.dual(units, &mut signals);
            gradient.fill(0.0);
            network.add_gradient(units, &signals, &mut gradient);
            optimiser.step(&mut network.weights, &gradient, 0.02 * (1.0 - update as f32 / UPDATES as f32).powi(2));
        }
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
