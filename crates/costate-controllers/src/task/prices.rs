//! What training pays for coming near a limit, and for ending outside the bounds.

use costate_autodiff::{Number, Var};
use costate_plants::{Interval, Limit, Reference};

use super::TaskDesign;
use super::belief::{Belief, largest};
use super::scales::AIM;
use crate::observer::below;

/// In typical costs of a step: the price of a step that lies one margin deeper in a limit.
const LIMIT_PRICE: f64 = 2.0;
/// Beyond so many margins, the price grows only as a logarithm, so that a run that blows up cannot rule an update.
const DEEP: f64 = 300.0;
/// In typical costs of a step: the price of an offset from rest. And in spans, the usual offset at which it tapers off.
const OFFSET_PRICE: f64 = 0.15;
const OFFSET: f64 = 0.02;

/// Factors on how training treats limits and bounds. A law that breaks them is trained on with larger ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strictness {
    /// On the [room that it leaves](TaskDesign::margins).
    pub room: f64,
    /// On the price of leaving less.
    pub price: f64,
}

impl Default for Strictness {
    fn default() -> Self {
        Self { room: 1.0, price: 1.0 }
    }
}

/// A parabola that turns into a straight line: the pseudo-Huber function.
fn softened<N: Number>(depth: N) -> N {
    depth.square() / ((depth.square() + 1.0).sqrt() + 1.0)
}

impl TaskDesign {
    /// Per limit, how deep the values lie in the room that should be left: one at the limit itself.
    pub(super) fn depths<'g>(&self, limited: &[[Var<'g>; 3]], room: f64) -> Vec<[Var<'g>; 3]> {
        let depths = |((values, limit), margin): ((&[Var<'g>; 3], &Limit), &f64)| {
            let (margin, Interval { low, high }) = (margin * room, limit.bounds);
            let [least, greatest, last] = *values;
            let sides =
                [(low + margin, f64::INFINITY), (f64::NEG_INFINITY, high - margin), (low + margin, high - margin)];
            let excess = |value: Var<'g>, (low, high): (f64, f64)| match (low, high) {
                (f64::NEG_INFINITY, f64::INFINITY) => value.constant(0.0),
                _ => Interval::new(low, high).excess(value) / margin,
            };
            [excess(least, sides[0]), excess(greatest, sides[1]), excess(last, sides[2])]
        };
        limited.iter().zip(&self.limits).zip(&self.scales.margins).map(depths).collect()
    }

    /// In typical costs of a step.
    pub(super) fn limit_price<'g>(&self, kind: Var<'g>, limited: &[[Var<'g>; 3]], strictness: Strictness) -> Var<'g> {
        let depths = self.depths(limited, strictness.room).into_iter().flatten();
        (kind.graph().sum(depths.map(softened)) / DEEP + 1.0).ln() * (DEEP * 0.5 * LIMIT_PRICE * strictness.price)
    }

    /// The same for lying beside rest while no change is in sight. The cheapest law may wait there for the next one, so
    /// this is paid once a law has failed its check.
    pub(super) fn offset_price<'g>(&self, belief: &Belief<'g>, strictness: Strictness) -> Var<'g> {
        let (zero, present) = (belief.elapsed.constant(0.0), self.present_references());
        let Some(regulator) = self.regulator().filter(|_| strictness.price > 1.0) else { return zero };
        let rest = regulator.mapped_rest(zero, &Vec::from_iter(present.iter().map(|&it| belief.reference[it]))).0;
        let states = self.problem.states.iter().enumerate();
        let offsets = states.filter(|(at, it)| !it.free && (it.tolerance.is_some() || self.cost.depends_on([0], *at)));
        let offsets = offsets.map(|(at, state)| {
            let near = state.tolerance.unwrap_or(OFFSET * regulator.spans()[at]);
            (state.wrapped(belief.state[at] - rest[at]) / near).square()
        });
        let changes = present.iter().flat_map(|&place| {
            let Reference { preview, range, .. } = self.problem.references[place];
            (1..=preview).map(move |ahead| (belief.reference[place + ahead] - belief.reference[place]) / range.scale())
        });
        let held = below(largest(zero, &changes.collect::<Vec<_>>()), 1e-5);
        (zero.graph().sum(offsets) + 1.0).ln() * held * (OFFSET_PRICE * strictness.price.ln())
    }

    /// The same for ending a fixed duration with these errors.
    pub(super) fn final_price<'g>(&self, kind: Var<'g>, errors: &[Var<'g>], strictness: Strictness) -> Var<'g> {
        let prices = beyond_aim(errors, strictness.room).map(softened);
        kind.graph().sum(prices) * (self.problem.horizon as f64 * strictness.price)
    }
}

/// How far each error reaches into the room that should be left.
pub(super) fn beyond_aim<'g>(errors: &[Var<'g>], room: f64) -> impl Iterator<Item = Var<'g>> {
    let aim = (1.0 - AIM * room).max(0.0);
    errors.iter().map(move |&error| Interval::new(-aim, aim).excess(error))
}
