//! This step's readings beside what the model predicted from the earlier ones.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::design::Design;
use costate_controllers::observer::{
    ChangingFilter, Corrected, Innovation, Memory, ObserverError, below, select, with_slopes,
};
use costate_controllers::{Cell, Controller, Port};

use super::drift::Drift;

/// A reading this many scales both from its prediction and from rest is believed only if the next one is too.
const IMPLAUSIBLE: f64 = 4.0;
/// One this many scales from rest is never believed.
const IMPOSSIBLE: f64 = 1e7;
/// The share of a horizon, after each start, in which a fitted model's errors are not learnt from.
const WARM_UP: f64 = 0.25;

/// How the controller comes by the states.
pub(super) enum Senses<'a> {
    /// It reads them. The tape is the plant's step, with its slopes by the change.
    States(Tape),
    /// It estimates them from measurements.
    Sensors(Box<ChangingFilter<'a>>),
}

/// The readings of one step, screened.
pub(super) struct Sample<'g> {
    /// What the law is to take as the states.
    pub state: Vec<Var<'g>>,
    /// The errors to learn from, and for each the flag that its reading is exactly the last one.
    pub innovations: Vec<Innovation<'g>>,
    pub repeated: Vec<Var<'g>>,
    /// The flag that every reading could be used.
    pub measured: Var<'g>,
}

impl<'a> Senses<'a> {
    pub fn new(design: &'a Design, drift: &Drift) -> Result<Self, ObserverError> {
        let (problem, step) = (&drift.problem, drift.changing(&drift.sampled.step, drift.problem.states.len()));
        if problem.measurements.is_empty() {
            return Ok(Self::States(with_slopes(&step, drift.drifting.len(), design.scales())));
        }
        let sense = drift.changing(&problem.sensors(), problem.measurements.len());
        Ok(Self::Sensors(Box::new(ChangingFilter::new(design, step, sense)?)))
    }

    /// The inputs of a controller around this law.
    pub fn ports(&self, law: &Controller) -> Vec<Port> {
        match self {
            Self::States(_) => law.measurements.clone(),
            Self::Sensors(filter) => filter.ports(),
        }
    }

    /// From the readings, the controls that acted last, the references and the change. A filter must be moved on later.
    pub fn read<'g>(
        &self,
        memory: &mut Memory<'g>,
        design: &Design,
        inputs: [&[Var<'g>]; 4],
    ) -> (Sample<'g>, Option<Corrected<'g>>) {
        let filter = match self {
            Self::States(model) => return (read_states(memory, design, model, inputs), None),
            Self::Sensors(filter) => filter,
        };
        let [readings, acted, reference, change] = inputs;
        let corrected = filter.correct(memory, [readings, acted, &[reference, change].concat()]);
        let last = memory.recall_many(&Cell::new("last reading"), readings.len());
        memory.store_if_finite(&last, readings);
        let repeated = readings.iter().zip(last).map(|(&reading, last)| equal(reading, last)).collect();
        let innovations = corrected.innovations.clone();
        let measured = innovations.iter().fold(warmed_up(memory, design), |all, innovation| all * innovation.usable);
        (Sample { state: corrected.state().to_vec(), innovations, repeated, measured }, Some(corrected))
    }
}

/// The readings pass as they are, so that a push is answered at once. The prediction stands in for a broken one.
fn read_states<'g>(memory: &mut Memory<'g>, design: &Design, model: &Tape, inputs: [&[Var<'g>]; 4]) -> Sample<'g> {
    let ([readings, acted, reference, change], graph) = (inputs, memory.graph());
    let (zero, one, count) = (graph.constant(0.0), graph.constant(1.0), readings.len());
    let [started, was_read] = ["state seen", "state read"].map(|name| memory.recall(Cell::new(name)));
    let last_state = memory.recall_many(&Cell::new("last state"), count);
    let last_reference = memory.recall_many(&Cell::new("last reference"), reference.len());
    let doubted = memory.recall_many(&Cell::new("reading doubted"), count);
    let mut predicted = graph.call(model, &[&last_state, acted, &last_reference, change]);
    let (slopes, rest) = (predicted.split_off(count), design.mapped_rest(one, reference).0);

    let mut sample = Sample { state: vec![], innovations: vec![], repeated: vec![], measured: was_read };
    let mut read = one;
    for (index, (&reading, kind)) in readings.iter().zip(&design.problem().states).enumerate() {
        let scaled = |gap: Var<'g>| kind.wrapped(gap) / design.scales()[index];
        let (error, distance) = (scaled(reading - predicted[index]), scaled(reading - rest[index]).abs());
        let plausible = below(error.abs(), IMPLAUSIBLE).max(below(distance, IMPLAUSIBLE));
        let possible = below((reading - rest[index]).abs(), IMPOSSIBLE * design.scales()[index]);
        let believed = plausible.max(doubted[index]).max(one - started) * possible;
        memory.store(doubted[index], select(possible, one - plausible, doubted[index]));
        let guess = select(started, predicted[index].finite_or(rest[index]), rest[index]);
        sample.state.push(select(believed, reading, guess));
        if !kind.free {
            let slope = slopes[index * change.len()..][..change.len()].to_vec();
            sample.innovations.push(Innovation { error, slope, spread: zero, usable: believed });
            sample.repeated.push(equal(reading, last_state[index]));
        }
        read = read * believed;
        sample.measured = sample.measured * believed * below(error.abs(), IMPOSSIBLE);
    }
    memory.store_many(&[started, was_read], [one, read]);
    memory.store_many(&last_state, sample.state.iter().copied());
    memory.store_many(&last_reference, reference.iter().copied());
    sample
}

/// The flag that a reading is exactly the last one.
fn equal<'g>(reading: Var<'g>, last: Var<'g>) -> Var<'g> {
    below((reading - last).abs(), 1e-36)
}

/// The flag that a run is old enough to learn from. A fitted model's hidden states may start where it was never
/// fitted, and there the filter is surer of itself than it should be.
fn warmed_up<'g>(memory: &mut Memory<'g>, design: &Design) -> Var<'g> {
    let (problem, one) = (design.problem(), memory.graph().constant(1.0));
    if problem.novelty.is_none() {
        return one;
    }
    let age = memory.recall(Cell::new("steps of warm-up"));
    let warming = below(age, WARM_UP * problem.horizon as f64);
    memory.store(age, age + warming);
    one - warming
}
