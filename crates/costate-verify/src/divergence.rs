//! The Kullback-Leibler rate of a closed loop from its ideal.
//!
//! It shares no code with the trainer's densities, so that a mistake in those shows here.

use costate_autodiff::{Graph, LANES, Lanes, Machine, Number, Pack, Tape, Var, random};
use costate_controllers::Randomised;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_judge::{Purpose, mean_and_error};
use costate_plants::Ideal;
use rayon::prelude::*;

use crate::verdict::Estimate;

/// The mean divergence of a step over the second horizon of each run.
pub fn rate(
    (design, ideal): (&Design, &Ideal),
    (system, randomised): (&ClosedLoop, &Randomised),
    starts: &[Start],
    conditions: &Conditions,
) -> Estimate {
    let (horizon, controls) = (design.problem().horizon, design.problem().controls.len());
    let machine = Machine::<Lanes<f64>>::new(&divergence(design, ideal, randomised));
    let run = |(index, starts): (usize, &[Start])| {
        let (mut machine, mut block) = (machine.clone(), system.block(starts, conditions, index as u64));
        let (mut rng, mut sum) = (random::stream(conditions.seed, Purpose::Demand.stream(index)), Lanes::default());
        block.advance(horizon);
        for _ in 0..horizon {
            block.step();
            let (signals, rest) = machine.inputs_mut().split_at_mut(design.problem().shape().inputs());
            let (draws, seen) = rest.split_at_mut(controls);
            signals.iter_mut().zip(block.signals().groups().into_iter().flatten()).for_each(|(to, from)| *to = *from);
            draws.fill_with(|| Lanes::from_fn(|_| random::normal(&mut rng)));
            seen.iter_mut().zip(block.seen()).for_each(|(to, from)| *to = from.cast());
            sum = sum + machine.rerun()[0];
        }
        (sum / horizon as f64).0.into_iter().take(starts.len())
    };
    let means: Vec<f64> = starts.par_chunks(LANES).enumerate().flat_map_iter(run).collect();
    let (value, standard_error) = mean_and_error(&means);
    Estimate { value, standard_error }
}

/// From the signals, a normal number per control, and the controller's inputs, to one step's divergence: exact for
/// the plant's density, and at one draw from each component for the controller's.
fn divergence(design: &Design, ideal: &Ideal, randomised: &Randomised) -> Tape {
    let (problem, shape) = (design.problem(), design.problem().shape());
    Tape::trace(shape.inputs() + shape.controls + randomised.density.inputs(), |graph, inputs| {
        let (at, rest) = inputs.split_at(shape.inputs());
        let (draws, seen) = rest.split_at(shape.controls);
        let [mean, std, next] = [&ideal.mean, &ideal.std, &design.sampled().step].map(|tape| graph.call(tape, &[at]));
        let noise = problem.noise.as_ref().map(|noise| graph.call(noise, &[at]));
        let of_state = |index: usize| {
            let error = problem.states[index].wrapped(next[index] - mean[index]) / std[index];
            // A state without noise would add an infinite constant, which no controller could change.
            let spread = noise.as_ref().map(|noise| noise[index]).filter(|spread| spread.value() != Some(0.0));
            let ratio = spread.map_or(graph.constant(1.0), |spread| (spread / std[index]).square());
            (error.square() + ratio - 1.0 - ratio.ln()) * 0.5
        };

        let density = graph.call(&randomised.density, &[seen]);
        let components: Vec<_> =
            density.chunks(density.len() / randomised.components).map(|it| Normal::new(it, shape.controls)).collect();
        let of_component = |index: usize| {
            let component = &components[index];
            let demand = component.draw(graph, draws);
            let logs: Vec<_> = components.iter().map(|other| other.weighted_log(graph, &demand)).collect();
            let top = logs.iter().fold(logs[0], |top, &log| top.max(log));
            let own = top + graph.sum(logs.iter().map(|&log| (log - top).exp())).ln();
            let ideals = demand.iter().zip(&mean[shape.states..]).zip(&std[shape.states..]);
            let surprisal = graph.sum(ideals.map(|((&u, &mean), &std)| ((u - mean) / std).square() * 0.5 + std.ln()));
            component.weight * (own + surprisal)
        };
        vec![graph.sum((0..shape.states).map(of_state).chain((0..components.len()).map(of_component)))]
    })
}

/// One component of a controller's density.
struct Normal<'g> {
    weight: Var<'g>,
    mean: Vec<Var<'g>>,
    /// The rows of the covariance's Cholesky factor, each up to the diagonal.
    factor: Vec<Vec<Var<'g>>>,
}

impl<'g> Normal<'g> {
    /// From its weight, its mean and its covariance by rows.
    fn new(numbers: &[Var<'g>], size: usize) -> Self {
        let (graph, mut factor) = (numbers[0].graph(), Vec::new());
        for (index, covariances) in numbers[1 + size..].chunks(size).enumerate() {
            let mut row = solve(graph, &factor, &covariances[..index]);
            row.push((covariances[index] - graph.sum(row.iter().map(|entry| entry.square()))).sqrt());
            factor.push(row);
        }
        Self { weight: numbers[0], mean: numbers[1..=size].to_vec(), factor }
    }

    fn draw(&self, graph: &'g Graph, normals: &[Var<'g>]) -> Vec<Var<'g>> {
        let spread = |row: &[Var<'g>]| graph.sum(row.iter().zip(normals).map(|(&entry, &normal)| entry * normal));
        self.mean.iter().zip(&self.factor).map(|(&mean, row)| mean + spread(row)).collect()
    }

    /// The logarithm of its weight times its density, without the constant that all normal densities share.
    fn weighted_log(&self, graph: &'g Graph, point: &[Var<'g>]) -> Var<'g> {
        let errors: Vec<_> = point.iter().zip(&self.mean).map(|(&value, &mean)| value - mean).collect();
        let whitened = solve(graph, &self.factor, &errors).into_iter().zip(&self.factor);
        self.weight.ln() - graph.sum(whitened.map(|(error, row)| error.square() * 0.5 + row[row.len() - 1].ln()))
    }
}

/// Forward substitution.
fn solve<'g>(graph: &'g Graph, lower: &[Vec<Var<'g>>], right: &[Var<'g>]) -> Vec<Var<'g>> {
    lower.iter().zip(right).fold(Vec::new(), |mut solved, (row, &value)| {
        let known = graph.sum(row.iter().zip(&solved).map(|(&entry, &known)| entry * known));
        solved.push((value - known) / row[solved.len()]);
        solved
    })
}
