//! From a law to a whole controller.

use costate_autodiff::{Graph, Number, Tape};
use costate_controllers::{Controller, Randomised};

use super::pose::{from_rest, nominal};
use super::setup::Setup;
use crate::{Mixture, Normal};

/// The controller that runs `law`, a tape from a point to a flat mixture.
///
/// Means and samples are clipped to the limits. If a measurement is not finite, or so large that the law overflows,
/// both are the rest command. A reference that is not finite counts as the middle of its range.
pub(super) fn controller(Setup { design, task, anchor }: &Setup<'_>, law: &Tape) -> Controller {
    let mut task = (*task).clone();
    task.limits.iter_mut().for_each(|limits| *limits = limits.in_single_precision());
    let (graph, usual) = (Graph::new(), nominal(design));
    let (infinity, mut point) = (graph.constant(f64::INFINITY), graph.constants(&usual.0));
    let told = graph.inputs(task.states + design.problem().references.len());
    for (index, (entry, told)) in point.iter_mut().zip(&told).enumerate() {
        *entry = if index < task.states { *told } else { told.finite_or(*entry) };
    }
    let holding = from_rest(design, &task, &point).1.into_iter().zip(graph.constants(&usual.1));
    let holding = task.clipped(&holding.map(|(held, usual)| held.finite_or(usual)).collect::<Vec<_>>());

    let asked = Mixture::from_flat(task.controls, &graph.call(law, &[&point]));
    let size = graph.sum(told[..task.states].iter().chain(&asked.flat()).map(|value| value.abs()));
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
