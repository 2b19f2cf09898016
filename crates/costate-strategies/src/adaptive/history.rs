//! This step's readings beside what the model predicted from the last step's.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::{Memory, below, rest_point, select};

/// A reading this many scales both from its prediction and from rest is believed only if the next one is too.
const IMPLAUSIBLE: f64 = 4.0;
/// One this many scales from rest is never believed.
const IMPOSSIBLE: f64 = 1e7;

/// The readings of one step, screened.
pub(super) struct Sample<'g> {
    /// The readings, with the prediction in place of any that is broken. A push passes at once.
    pub state: Vec<Var<'g>>,
    /// Per state, the error of prediction in scales, and the flag that the reading is exactly the last one.
    pub errors: Vec<Var<'g>>,
    pub repeated: Vec<Var<'g>>,
    /// The model's further results.
    pub slopes: Vec<Var<'g>>,
    /// The flag that every state was really read, now and a step ago, and has a finite error.
    pub measured: Var<'g>,
}

impl<'g> Sample<'g> {
    /// `model` takes the last states, the controls that `acted`, the last references and the `change`.
    pub fn take(memory: &mut Memory<'g>, design: &Design, model: &Tape, inputs: [&[Var<'g>]; 4]) -> Self {
        let ([readings, acted, reference, change], graph) = (inputs, memory.graph());
        let (zero, one, count) = (graph.constant(0.0), graph.constant(1.0), readings.len());
        let [started, was_read] = ["state seen", "state read"].map(|name| memory.recall(Cell::new(name)));
        let last_state = memory.recall_many(&Cell::new("last state"), count);
        let last_reference = memory.recall_many(&Cell::new("last reference"), reference.len());
        let doubted = memory.recall_many(&Cell::new("reading doubted"), count);
        let mut predicted = graph.call(model, &[&last_state, acted, &last_reference, change]);
        let (slopes, rest) = (predicted.split_off(count), rest_point(design, one, reference).0);

        let mut sample = Self { state: vec![], errors: vec![], repeated: vec![], slopes, measured: was_read };
        let mut read = one;
        for (index, (&reading, kind)) in readings.iter().zip(&design.problem().states).enumerate() {
            let scaled = |gap: Var<'g>| if kind.angle { gap.wrap() } else { gap } / design.scales()[index];
            let (error, distance) = (scaled(reading - predicted[index]), scaled(reading - rest[index]).abs());
            let plausible = below(error.abs(), IMPLAUSIBLE).max(below(distance, IMPLAUSIBLE));
            let possible = below((reading - rest[index]).abs(), IMPOSSIBLE * design.scales()[index]);
            let believed = plausible.max(doubted[index]).max(one - started) * possible;
            memory.store(doubted[index], select(possible, one - plausible, doubted[index]));
            let guess = select(started, predicted[index].finite_or(rest[index]), rest[index]);
            sample.state.push(select(believed, reading, guess));
            sample.errors.push(error);
            sample.repeated.push(zero.if_less((reading - last_state[index]).abs(), zero, possible));
            read = read * believed;
            sample.measured = sample.measured * believed * below(error.abs(), IMPOSSIBLE);
        }
        memory.store_many(&[started, was_read], [one, read]);
        memory.store_many(&last_state, sample.state.iter().copied());
        memory.store_many(&last_reference, reference.iter().copied());
        sample
    }
}
