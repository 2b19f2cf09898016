//! This step's readings beside what the model predicted from the earlier ones.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::{ChangingFilter, Corrected, Innovation, Memory, below, select};
use costate_plants::symbolic::dot;

use super::error::{PredictionError, minus};

/// A reading this many scales both from its prediction and from rest is believed only if the next one is too.
const IMPLAUSIBLE: f64 = 4.0;
/// One this many scales from rest is never believed.
const IMPOSSIBLE: f64 = 1e7;
/// The share of a horizon, after each start, in which a fitted model's errors are not learnt from.
const WARM_UP: f64 = 0.25;

/// The readings of one step, screened.
pub(super) struct Sample<'g> {
    /// The states, as read or estimated.
    pub state: Vec<Var<'g>>,
    /// The errors to learn from. For each, its standard deviation if the model is right, as far as that is known, and
    /// the flag that its reading is exactly the last one.
    pub errors: Vec<PredictionError<'g>>,
    pub spreads: Vec<Var<'g>>,
    pub repeated: Vec<Var<'g>>,
    /// The flag that every reading could be used.
    pub measured: Var<'g>,
}

/// The filter runs on the adopted change. Its slopes tell what its errors would have been with the candidate.
pub(super) fn read_sensors<'g>(
    memory: &mut Memory<'g>,
    design: &Design,
    filter: &ChangingFilter<'_>,
    [readings, acted, reference, candidate, adopted]: [&[Var<'g>]; 5],
) -> (Sample<'g>, Corrected<'g>) {
    let corrected = filter.correct(memory, [readings, acted, &[reference, adopted].concat()]);
    let last = memory.recall_many(&Cell::new("last reading"), readings.len());
    memory.store_if_finite(&last, readings);
    let repeated = readings.iter().zip(last).map(|(&reading, last)| equal(reading, last)).collect();
    let (innovations, lead) = (&corrected.innovations, minus(candidate, adopted));
    let error = |Innovation { error, slope, .. }: &Innovation<'g>| PredictionError {
        candidate: *error - dot(slope, &lead),
        nominal: *error + dot(slope, adopted),
        slope: slope.clone(),
    };
    let (errors, spreads) = innovations.iter().map(|it| (error(it), it.spread)).unzip();
    let measured = innovations.iter().fold(warmed_up(memory, design), |all, innovation| all * innovation.usable);
    (Sample { state: corrected.state().to_vec(), errors, spreads, repeated, measured }, corrected)
}

/// The readings pass as they are, so that a push is answered at once. The prediction stands in for a broken one.
pub(super) fn read_states<'g>(
    memory: &mut Memory<'g>,
    design: &Design,
    model: &Tape,
    inputs: [&[Var<'g>]; 5],
) -> Sample<'g> {
    let ([readings, acted, reference, change, adopted], graph) = (inputs, memory.graph());
    let (zero, one, count) = (graph.constant(0.0), graph.constant(1.0), readings.len());
    let [started, was_read] = ["state seen", "state read"].map(|name| memory.recall(Cell::new(name)));
    let last_state = memory.recall_many(&Cell::new("last state"), count);
    let last_reference = memory.recall_many(&Cell::new("last reference"), reference.len());
    let suspect = memory.recall_many(&Cell::new("reading doubted"), count);
    let mut predicted = graph.call(model, &[&last_state, acted, &last_reference, change]);
    let nominal = graph.call(&design.sampled().step, &[&design.problem().point(&last_state, acted, &last_reference)]);
    let (slopes, rest) = (predicted.split_off(count), design.mapped_rest(one, reference).0);

    let mut sample = Sample {
        state: vec![],
        errors: vec![],
        spreads: vec![],
        repeated: vec![],
        measured: was_read * warmed_up(memory, design),
    };
    let mut read = one;
    for (index, (&reading, kind)) in readings.iter().zip(&design.problem().states).enumerate() {
        let scaled = |gap: Var<'g>| kind.wrapped(gap) / design.scales()[index];
        let (error, distance) = (scaled(reading - predicted[index]), scaled(reading - rest[index]).abs());
        let plausible = below(error.abs(), IMPLAUSIBLE).max(below(distance, IMPLAUSIBLE));
        let possible = below((reading - rest[index]).abs(), IMPOSSIBLE * design.scales()[index]);
        let believed = plausible.max(suspect[index]).max(one - started) * possible;
        memory.store(suspect[index], select(possible, one - plausible, suspect[index]));
        let slope = slopes[index * change.len()..][..change.len()].to_vec();
        let errors = PredictionError { candidate: error, nominal: scaled(reading - nominal[index]), slope };
        // Of a reading that equals the candidate's prediction, the error under the adopted change is how they differ.
        let exact =
            PredictionError { candidate: zero, nominal: scaled(predicted[index] - nominal[index]), ..errors.clone() };
        let expected = predicted[index] - exact.under(adopted, change) * design.scales()[index];
        let guess = select(started, expected.finite_or(rest[index]), rest[index]);
        sample.state.push(select(believed, reading, guess));
        if !kind.free {
            sample.errors.push(errors);
            sample.spreads.push(zero);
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

/// The flag that a run is old enough to learn from. Commands given before it began are not known. A fitted model's hidden
/// states may start where it was never fitted, and there the filter is surer of itself than it should be.
fn warmed_up<'g>(memory: &mut Memory<'g>, design: &Design) -> Var<'g> {
    let (problem, one) = (design.problem(), memory.graph().constant(1.0));
    let in_flight = problem.controls.iter().map(|it| if it.delay > 0 { it.delay + 1 } else { 0 }).max().unwrap_or(0);
    let hidden = if problem.novelty.is_some() { WARM_UP * problem.horizon as f64 } else { 0.0 };
    let steps = hidden.max(in_flight as f64);
    if steps == 0.0 {
        return one;
    }
    let age = memory.recall(Cell::new("steps of warm-up"));
    let warming = below(age, steps);
    memory.store(age, age + warming);
    one - warming
}
