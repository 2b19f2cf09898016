//! The two networks, each a correction to the linearised closed form.

use costate_autodiff::random::Stream;
use costate_autodiff::{Number, Tape, Var};
use costate_plants::symbolic::dot;
use costate_strategies::trainer::{ActorCritic, Settings, Trainable};

use super::head::HeadedNetwork;
use super::pose::nominal;
use super::setup::Setup;
use crate::mixture::{component_length, starting_offset};
use crate::{Lookahead, Mixture, Normal, Rule};

/// The logarithms of weights and spreads move no further than this, so that they stay finite for any input.
const LEEWAY: f64 = 6.0;
/// Starts at which the critic's units are measured.
const PROBES: usize = 64;

pub(super) struct MixtureAgent {
    /// Gives a flat mixture, with means that may lie beyond the limits.
    pub law: HeadedNetwork,
    pub critic: HeadedNetwork,
    /// The typical size of each entry of the costate.
    pub units: Vec<f64>,
}

impl ActorCritic for MixtureAgent {
    fn networks(&mut self) -> [&mut Trainable; 2] {
        [&mut self.law.trainable, &mut self.critic.trainable]
    }
}

impl MixtureAgent {
    /// `base` maps a point to the mean that the law starts from.
    pub fn new(setup: &Setup<'_>, base: &Tape, settings: &Settings, rng: &mut Stream) -> Self {
        let (states, size, units) = (setup.task.states, setup.task.point(), costate_units(setup, base, rng));
        let critic = Tape::trace(states + size, |graph, inputs| {
            let (outputs, point) = inputs.split_at(states);
            // References and parameters move the costate at rest too, so there the correction must keep its size.
            let gate = if size == states { setup.remoteness(point) } else { graph.constant(1.0) };
            let terms = setup.linear_costate(point).into_iter().zip(outputs).zip(&units);
            terms.map(|((linear, &output), &unit)| linear + output * gate * unit).collect()
        });
        // The law is not told the uncertain parameters, which come last.
        let [seen, all] = [states + setup.design.problem().references.len(), size].map(|count| features(setup, count));
        Self {
            law: HeadedNetwork::new([seen, law(setup, base)], settings.actor, settings.betas, rng),
            critic: HeadedNetwork::new([all, critic], settings.critic, settings.betas, rng),
            units,
        }
    }
}

/// The first `count` entries of a point, scaled, with angles as points on a circle.
fn features(setup: &Setup<'_>, count: usize) -> Tape {
    setup.trace(|point| {
        let mut features = Vec::new();
        for ((error, &size), &angle) in setup.errors(point).into_iter().zip(&setup.anchor.sizes).zip(&setup.task.angles)
        {
            if angle {
                features.extend([error.sin(), error.cos() - 1.0].map(|part| part / size.min(1.0)));
            } else {
                features.push(error / size);
            }
        }
        let held = point.iter().zip(setup.design.problem().start_ranges()).take(count).skip(setup.task.states);
        features.extend(held.map(|(&value, range)| range.scaled(value)));
        features
    })
}

/// From the network's outputs, laid out like a flat mixture, and the point to the flat mixture.
fn law(setup: &Setup<'_>, base: &Tape) -> Tape {
    let (&Setup { task, ref anchor, components, .. }, shifts) = (setup, starting_shifts(setup));
    let outputs = components * component_length(task.controls);
    Tape::trace(outputs + task.point(), |graph, inputs| {
        let (raw, point) = (Mixture::from_flat(task.controls, &inputs[..outputs]), &inputs[outputs..]);
        let base = graph.call(base, &[point]);
        // The modes of a mixture lie apart even at rest.
        let gate = if components == 1 { setup.remoteness(point) } else { graph.constant(1.0) };
        let component = |(raw, shift): (&Normal<_>, &Vec<f64>)| {
            let mean = |at: usize| base[at] + shift[at] + gate * raw.mean[at] * anchor.reach[at];
            // The factor is the closed form's, times a triangle that starts as the identity.
            let triangle = |row: usize, column: usize| match raw.factor[row].get(column) {
                Some(&entry) if row == column => bounded(entry).exp(),
                Some(&entry) => bounded(entry),
                None => graph.constant(0.0),
            };
            let row = |start: &Vec<f64>| {
                let column = |column: usize| (0..start.len()).map(|row| triangle(row, column)).collect::<Vec<_>>();
                (0..start.len()).map(|at| dot(&column(at), &graph.constants(start))).collect()
            };
            Normal {
                mean: (0..task.controls).map(mean).collect(),
                factor: anchor.density.factor.iter().map(row).collect(),
            }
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
fn starting_shifts(&Setup { design, task, components: count, .. }: &Setup<'_>) -> Vec<Vec<f64>> {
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
fn costate_units(setup: &Setup<'_>, base: &Tape, rng: &mut Stream) -> Vec<f64> {
    let (Setup { task, anchor, .. }, ranges) = (setup, setup.design.problem().start_ranges());
    let points: Vec<Vec<f64>> = (0..PROBES).map(|_| ranges.iter().map(|range| range.draw(rng)).collect()).collect();
    let (rule, critic) =
        (Rule::antithetic(task.states + task.controls, 1, 0), setup.trace(|x| setup.linear_costate(x)));
    let outlooks = Lookahead::new(task, 1, &rule).at(&setup.plain_law(base), &critic, &points);
    // Times a state's size, costates are comparable between the states.
    let value_scale = |state: usize| {
        let entries = outlooks.iter().map(|outlook| outlook.costate[state]).filter(|entry| entry.is_finite());
        let linear = anchor.curvature[(state, state)] * anchor.sizes[state] / 3.0;
        (entries.map(|entry| entry * entry).sum::<f64>() / PROBES as f64).sqrt().max(linear) * anchor.sizes[state]
    };
    let scales: Vec<f64> = (0..task.states).map(value_scale).collect();
    let least = 0.05 * scales.iter().fold(1.0, |top, &value_scale| f64::max(top, value_scale));
    scales.iter().zip(&anchor.sizes).map(|(value_scale, size)| value_scale.max(least) / size).collect()
}
