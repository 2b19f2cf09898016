//! Buying margins: with a little less gain, or else with an ideal that holds the controls more tightly.

use costate_autodiff::{Number, Tape};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_judge::{Derivatives, Robustness};
use costate_plants::{Margins, Objective};

use super::pose::from_rest;
use super::program;
use super::setup::Setup;

/// The gain is lowered in steps of this share, and by so many at most.
const SOFTENING: f64 = 0.01;
const MOST_SOFTENINGS: u32 = 12;
/// Each rung multiplies the ideal's spread of the controls by this, and there are so many.
const TIGHTENING: f64 = 0.85;
const RUNGS: i32 = 30;

/// Whether the likeliest mean of a controller lacks the margins that the problem asks for.
pub(super) fn is_fragile(design: &Design, controller: &Controller) -> bool {
    let margins = design.problem().margins;
    margins != Margins::NONE
        && Derivatives::new(design, controller)
            .is_ok_and(|it| Robustness::new(design, &it).fragility(margins).is_some())
}

/// The controller of `law` with its gain lowered just enough, if a little is enough. Its spread stays as it is.
pub(super) fn softened(setup: &Setup<'_>, law: &Tape) -> Option<Controller> {
    let by = |steps: u32| program::controller(setup, &with_less_gain(setup, law, f64::from(steps) * SOFTENING));
    // One step beyond the least leaves the loop clear of the edge.
    (1..MOST_SOFTENINGS)
        .find(|&steps| !is_fragile(setup.design, &by(steps)))
        .map(|steps| by(steps + 1))
        .filter(|it| !is_fragile(setup.design, it))
}

/// The law that takes every error to be smaller by `share`. That fades as the closed form nears a limit: there
/// saturation has lowered the gain already, and a weaker command would lose the runs that need all of it.
fn with_less_gain(setup: &Setup<'_>, law: &Tape, share: f64) -> Tape {
    let (linear, Setup { design, task, .. }) = (setup.linear_mean(), setup);
    setup.trace(|point| {
        let ((errors, holding), zero) = (from_rest(design, task, point), point[0].constant(0.0));
        let controls = linear.replay(zero, point).into_iter().zip(holding).zip(&task.limits);
        let saturation = controls.fold(zero, |most, ((mean, held), limits)| {
            let room = mean.if_less(held, held - limits.low, -held + limits.high);
            most.max(((mean - held) / room).square().finite_or(zero))
        });
        let (share, mut shown) = ((-saturation + 1.0).max(zero) * share, point.to_vec());
        for ((value, error), state) in shown.iter_mut().zip(errors).zip(&design.problem().states) {
            // An angle shrinks along its sine, so as not to jump.
            let error = if state.angle { error.sin() } else { error };
            *value = if state.free { *value } else { *value - error * share };
        }
        law.replay(zero, &shown)
    })
}

/// Designs with ever tighter ideals, whose closed forms have the margins.
pub(super) fn tightened(design: &Design) -> impl Iterator<Item = Design> {
    let rung = |rung: i32| {
        let (mut problem, shape) = (design.problem().clone(), design.problem().shape());
        let Objective::Ideal(ideal) = &mut problem.objective else { return None };
        ideal.std = shape.trace(|graph, at| {
            let mut spreads = graph.call(&ideal.std, &at.groups());
            spreads[shape.states..].iter_mut().for_each(|spread| *spread = *spread * TIGHTENING.powi(rung));
            spreads
        });
        Design::new(&problem).ok()
    };
    (1..=RUNGS).map_while(rung).filter(|tighter| program::linearised(tighter).is_ok_and(|it| !is_fragile(tighter, &it)))
}
