//! The two networks, each a correction to the linearised closed form.

use costate_autodiff::random::Stream;
use costate_autodiff::{Number, Tape, Var};
use costate_controllers::design::Design;
use costate_plants::symbolic::dot;

use super::anchor::Anchor;
use super::learner::Learner;
use super::plan::Plan;
use super::pose::{from_rest, nominal, ranges};
use crate::density::{component_length, starting_offset};
use crate::{Lookahead, Mixture, Normal, Rule, Task};

/// The logarithms of weights and spreads move no further than this, so that they stay finite for any input.
const LEEWAY: f64 = 6.0;
/// Starts at which the critic's units are measured.
const PROBES: usize = 64;

pub(super) struct Agent {
    /// Gives a flat mixture, with means that may lie beyond the limits.
    pub law: Learner,
    pub critic: Learner,
    /// The typical size of each entry of the costate.
    pub units: Vec<f64>,
}

impl Agent {
    /// `base` maps a point to the mean that the law starts from.
    pub fn new(design: &Design, task: &Task, (anchor, base): (&Anchor, &Tape), plan: &Plan, rng: &mut Stream) -> Self {
        let (states, size) = (task.states, task.point());
        let units = costate_units(design, task, (anchor, base), rng);
        let critic = Tape::trace(states + size, |_, inputs| {
            let terms = anchor.costate(design, task, &inputs[states..]).into_iter().zip(inputs).zip(&units);
            terms.map(|((linear, &output), &unit)| linear + output * unit).collect()
        });
        // The law is not told the uncertain parameters, which come last.
        let [seen, all] =
            [states + design.problem().references.len(), size].map(|count| features(design, task, anchor, count));
        Self {
            law: Learner::new(
                [seen, law(design, task, (anchor, base), plan.components)],
                states,
                (plan.law, plan.window),
                rng,
            ),
            critic: Learner::new([all, critic], states, (plan.critic, plan.window), rng),
            units,
        }
    }
}

/// The first `count` entries of a point, scaled, with angles as points on a circle.
fn features(design: &Design, task: &Task, anchor: &Anchor, count: usize) -> Tape {
    Tape::trace(task.point(), |_, point| {
        let mut features = Vec::new();
        for ((error, &size), &angle) in
            from_rest(design, task, point).0.into_iter().zip(&anchor.sizes).zip(&task.angles)
        {
            if angle {
                features.extend([error.sin(), error.cos() - 1.0].map(|part| part / size.min(1.0)));
            } else {
                features.push(error / size);
            }
        }
        let held = point.iter().zip(ranges(design.problem())).take(count).skip(task.states);
        features.extend(held.map(|(&value, range)| (value - range.middle()) / range.scale()));
        features
    })
}

/// From the network's outputs, laid out like a flat mixture, and the point to the flat mixture.
fn law(design: &Design, task: &Task, (anchor, base): (&Anchor, &Tape), components: usize) -> Tape {
    let outputs = components * component_length(task.controls);
    let shifts = starting_shifts(design, task, components);
    Tape::trace(outputs + task.point(), |graph, inputs| {
        let (raw, base) =
            (Mixture::from_flat(task.controls, &inputs[..outputs]), graph.call(base, &[&inputs[outputs..]]));
        let component = |(raw, shift): (&Normal<_>, &Vec<f64>)| {
            let mean = (0..task.controls).map(|at| base[at] + shift[at] + raw.mean[at] * anchor.reach[at]).collect();
            let relative = |row: usize, column: usize| match raw.factor[row].get(column) {
                Some(&entry) if row == column => bounded(entry).exp(),
                Some(&entry) => bounded(entry),
                None => graph.constant(0.0),
            };
            let row = |start: &Vec<f64>| {
                let column = |column: usize| (0..start.len()).map(|row| relative(row, column)).collect::<Vec<_>>();
                (0..start.len()).map(|at| dot(&column(at), &graph.constants(start))).collect()
            };
            Normal { mean, factor: anchor.density.factor.iter().map(row).collect() }
        };
        let scores: Vec<_> = raw.ln_weights.iter().map(|&score| bounded(score)).collect();
        Mixture::new(&scores, raw.components.iter().zip(&shifts).map(component).collect()).flat()
    })
}

fn bounded(value: Var<'_>) -> Var<'_> {
    (value / LEEWAY).squash() * LEEWAY
}

/// Where each component starts, from the rest command. They lie across the ideal, one standard deviation either way,
/// but the one nearest the rest command starts on it.
fn starting_shifts(design: &Design, task: &Task, count: usize) -> Vec<Vec<f64>> {
    let (rest, holding) = nominal(design);
    let ideal = task.densities(&rest, &holding).ideal_control;
    let shift = |index| {
        let start = task.clipped(&ideal.draw(&vec![starting_offset(index, count); task.controls]));
        start.iter().zip(&holding).map(|(start, held)| start - held).collect::<Vec<f64>>()
    };
    let mut shifts: Vec<_> = (0..count).map(shift).collect();
    let distance = |shift: &Vec<f64>| ideal.whiten(shift.clone()).iter().map(|unit| unit * unit).sum::<f64>();
    shifts.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    shifts[0].fill(0.0);
    shifts
}

/// The root mean square of the critic's first targets over the starts.
fn costate_units(design: &Design, task: &Task, (anchor, base): (&Anchor, &Tape), rng: &mut Stream) -> Vec<f64> {
    let law = Tape::trace(task.point(), |graph, point| {
        let mean = task.clipped(&graph.call(base, &[point]));
        Mixture::from(Normal { mean, ..anchor.density.map(|number| graph.constant(number)) }).flat()
    });
    let critic = Tape::trace(task.point(), |_, point| anchor.costate(design, task, point));
    let ranges = ranges(design.problem());
    let points: Vec<Vec<f64>> = (0..PROBES).map(|_| ranges.iter().map(|range| range.draw(rng)).collect()).collect();
    let rule = Rule::antithetic(task.states + task.controls, 1, 0);
    let outlooks = Lookahead::new(task, 1, &rule).at(&law, &critic, &points);
    // In units of a state's size, costates are comparable between the states.
    let worth = |state: usize| {
        let entries = outlooks.iter().map(|outlook| outlook.costate[state]).filter(|entry| entry.is_finite());
        let linear = anchor.curvature[(state, state)] * anchor.sizes[state] / 3.0;
        (entries.map(|entry| entry * entry).sum::<f64>() / PROBES as f64).sqrt().max(linear) * anchor.sizes[state]
    };
    let worths: Vec<f64> = (0..task.states).map(worth).collect();
    let least = 0.05 * worths.iter().fold(1.0, |top, &worth| f64::max(top, worth));
    worths.iter().zip(&anchor.sizes).map(|(worth, size)| worth.max(least) / size).collect()
}
