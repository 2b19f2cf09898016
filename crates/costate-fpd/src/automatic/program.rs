//! From a law to a whole controller.

use costate_autodiff::{Graph, Number, Tape};
use costate_controllers::design::Design;
use costate_controllers::{Controller, Randomised};

use super::pose::{from_rest, nominal};
use super::setup::Setup;
use crate::{Error, Mixture, Normal, Task};

/// The controller that runs `law`, a tape from a point to a flat mixture.
///
/// Means and samples are clipped to the limits. A measurement that is not finite counts as at rest. If one is so large
/// that the law overflows, both are the rest command.
pub(super) fn controller(Setup { design, task, anchor, .. }: &Setup<'_>, law: &Tape) -> Controller {
    let mut task = (*task).clone();
    task.limits.iter_mut().for_each(|limits| *limits = limits.in_single_precision());
    let (graph, usual) = (Graph::new(), nominal(design));
    let (infinity, mut point) = (graph.constant(f64::INFINITY), graph.constants(&usual.0));
    let told = graph.inputs(task.states + design.problem().references.len());
    let reference = design.problem().finite_references(&told[task.states..]);
    let (rest, _) = design.mapped_rest(told[0], &reference);
    let state = told.iter().zip(rest).map(|(told, resting)| told.finite_or(resting));
    point.splice(..told.len(), state.chain(reference));
    let holding = from_rest(design, &task, &point).1.into_iter().zip(graph.constants(&usual.1));
    let holding = task.clipped(&holding.map(|(held, usual)| held.finite_or(usual)).collect::<Vec<_>>());

    let asked = Mixture::from_flat(task.controls, &graph.call(law, &[&point]));
    let size = graph.sum(point[..task.states].iter().chain(&asked.flat()).map(|value| value.abs()));
    let guarded = |values: Vec<_>, fallbacks: Vec<_>| -> Vec<_> {
        values.into_iter().zip(fallbacks).map(|(value, fallback)| size.if_less(infinity, value, fallback)).collect()
    };
    let components = asked.components.len();
    let resting = Normal { mean: holding.clone(), ..anchor.density.map(|number| graph.constant(number)) };
    let resting = Mixture::new(&graph.constants(&vec![0.0; components]), vec![resting; components]);
    let mut law = Mixture::from_flat(task.controls, &guarded(asked.flat(), resting.flat()));
    law.components.iter_mut().for_each(|normal| normal.mean = task.clipped(&normal.mean));

    let described = law.ln_weights.iter().zip(&law.components);
    let described =
        described.flat_map(|(ln_weight, it)| [vec![ln_weight.exp()], it.mean.clone(), it.covariance()].concat());
    let (step, density) = (graph.finish(&law.likeliest().mean), graph.finish(&described.collect::<Vec<_>>()));

    let (unit, picked) = (graph.inputs(task.controls), law.pick(graph.inputs(1)[0]));
    let drawn: Vec<_> =
        picked.draw(&unit).iter().zip(&picked.mean).map(|(drawn, &mean)| drawn.finite_or(mean)).collect();
    let sample = graph.finish(&guarded(task.clipped(&drawn), holding));
    Controller { step, randomised: Some(Randomised { components, density, sample }), ..design.linear() }
}

/// The closed form for the plant linearised at rest, clipped to the limits: where [`train`](crate::train) starts.
pub fn linearised(design: &Design) -> Result<Controller, Error> {
    let task = Task::new(design)?;
    let setup = Setup::new(design, &task)?;
    Ok(controller(&setup, &setup.plain_law(&setup.linear_mean())))
}
