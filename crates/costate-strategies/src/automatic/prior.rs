//! What a design and its calibration tell a trainer before it begins.

use costate_autodiff::random;
use costate_controllers::design::{Coordinate, Design, Source};
use costate_plants::{Control, Interval};

use super::setup::Setup;
use super::{basin, waves};
use crate::trainer::{Axis, LocalSolution, Prior, Profile, Settings, Style};

pub(super) fn profile(Setup { design, calibration, .. }: &Setup<'_>) -> Profile {
    // Commands in flight are many, but much alike.
    let remembered = design.coordinates().iter().filter(|it| matches!(it.source, Source::Command { .. })).count();
    let layout = design.layout();
    Profile {
        dimensions: layout.errors - remembered + remembered.isqrt() + layout.references,
        horizon: calibration.horizon,
        stride: calibration.stride,
        cost: calibration.cost,
        noisy: layout.noises > 0,
        uncertain: layout.uncertain > 0,
        limited: !design.problem().all_limits().is_empty(),
    }
}

pub(super) fn prior(setup: &Setup<'_>, settings: &Settings) -> Prior {
    let (Setup { design, calibration, .. }, explores) = (setup, settings.style == Style::Explore);
    let (linear, context) = (design.linearised(), context(design));
    // At rest the law is the LQR by one of two means: pinning its slope, where that is exact, or handing over.
    let pinned = !explores && design.rests() && linear.exact && context.is_empty();
    let basin = match explores {
        true => Some(basin::largest(setup, settings.hand_over)),
        false => (design.rests() && !pinned).then(|| basin::small(setup)).flatten(),
    };
    let frequencies =
        if explores { waves::frequencies(design, &calibration.sizes) } else { vec![None; calibration.sizes.len()] };
    let axis = |((coordinate, &size), frequency): ((&Coordinate, &f64), _)| Axis {
        size,
        circular: coordinate.angle && (explores || coordinate.free),
        frequency,
    };
    let command = |(typical, control): (&f64, &Control)| {
        if control.limits.is_finite() { (3.0 * typical).min(1.0) } else { 2.0 * typical }
    };
    let local = LocalSolution {
        law: linear.law.clone(),
        costate: linear.costate.clone(),
        rest_costate: linear.rest_costate.as_slice().to_vec(),
        leeway: linear.leeway.clone(),
        pinned,
    };
    Prior {
        axes: design.coordinates().iter().zip(&calibration.sizes).zip(frequencies).map(axis).collect(),
        commands: calibration.commands.iter().zip(&design.problem().controls).map(command).collect(),
        context,
        local,
        basin,
    }
}

/// The references that matter, and the uncertain parameters.
fn context(design: &Design) -> Vec<(usize, Interval)> {
    let (problem, count) = (design.problem(), design.layout().references);
    let references = problem.references.iter().map(|reference| reference.range).enumerate();
    let uncertain = (count..).zip(problem.parameters.iter().filter_map(|parameter| parameter.range));
    references.filter(|(index, _)| matters(design, *index)).chain(uncertain).collect()
}

/// Whether a reference changes anything besides the rest point: for a position on a flat floor, it does not.
fn matters(design: &Design, reference: usize) -> bool {
    let (layout, problem, mut rng) = (design.layout(), design.problem(), random::stream(0, 5));
    let ranges =
        problem.references.iter().map(|it| it.range).chain(problem.parameters.iter().filter_map(|it| it.range));
    [0.0, 10.0, -10.0].into_iter().any(|push| {
        let mut point: Vec<f64> = (0..layout.noise().end).map(|_| random::uniform(&mut rng, -0.5, 0.5)).collect();
        point[layout.asked()].iter_mut().for_each(|asked| *asked += push);
        point[layout.context()].iter_mut().zip(ranges.clone()).for_each(|(entry, range)| *entry = range.draw(&mut rng));
        let range = problem.references[reference].range;
        let [low, high] = [range.low, range.high].map(|end| {
            point[layout.context().start + reference] = end;
            design.step().evaluate(&point)
        });
        let same = |at: usize| (low[at] - high[at]).abs() <= 1e-6 * (1e-3 + low[at].abs());
        (0..low.len()).any(|at| at != layout.next_references().start + reference && !same(at))
    })
}
