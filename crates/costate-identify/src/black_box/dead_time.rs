//! First guesses at dead times, and whether the inputs answer the outputs, from regressions on the past.
//!
//! A regression whose blocks of an input begin at the true dead time sees the start of the response in full detail,
//! and so leaves the least error. Feedback, drift and instability do not mislead it, as it predicts one row ahead.

use std::ops::Range;

use costate_plants::learned::Scaling;

use super::feedback::Loop;
use super::history::{History, Regression, SIGNIFICANT};
use crate::data::Data;

/// The longest dead time that is sought, in rows, and as a share of the longest run.
pub(crate) const MOST_DELAY: usize = 900;
const SHARE_OF_RUN: usize = 3;
/// A response in the input's own row must lower the error's variance to this share.
const AT_ONCE: f64 = 0.8;

/// What the regressions show.
pub(crate) struct Timing {
    /// Per input, the dead time in rows.
    pub delays: Vec<isize>,
    /// Whether an input answers the outputs.
    pub feedback: bool,
    /// An input that does nothing else.
    pub unexcited: Option<usize>,
}

pub(crate) fn longest_sought(data: Data<'_>) -> usize {
    (data.record.runs.iter().map(Range::len).max().unwrap_or(0) / SHARE_OF_RUN).min(MOST_DELAY)
}

pub(crate) fn scan(data: Data<'_>, scaling: &Scaling) -> Timing {
    let (outputs, inputs, most) = (data.record.outputs.width(), data.record.inputs.width(), longest_sought(data));
    let history = History::new(data, scaling, most);
    let present = history.present(0..outputs);
    let mut blocks: Vec<_> = (0..outputs + inputs).map(|signal| history.past(signal, 0)).collect();
    let loops: Vec<_> = (0..inputs).map(|input| Loop::of(&history, &blocks, [outputs, input])).collect();

    let mut delays = vec![0; inputs];
    // One input's true delay shows better once the others' are known.
    for input in (0..inputs).cycle().take(if (2..=3).contains(&inputs) { 2 * inputs } else { inputs }) {
        let others: Vec<_> = (0..blocks.len()).filter(|&at| at != outputs + input).map(|at| &blocks[at]).collect();
        let regression = Regression::new(&others, present.clone());
        let cost = |delay: isize| regression.misfit(&history.past(outputs + input, delay)) * history.rows as f64 / 2.0;
        // Under a periodic input many delays fit alike, and the shortest is the likeliest.
        let priced = |delay: usize| (cost(delay.cast_signed()) + 2.0 * (1.0 + delay as f64).ln(), delay);
        let least = |a: (f64, usize), b: (f64, usize)| if b.0 < a.0 { b } else { a };
        let stride = |delay: usize| 1 + (delay / 12).min(data.summary.pace[0] / 4);
        let none = priced(0);
        let coarse = std::iter::successors(Some(1), |&delay| Some(delay + stride(delay))).take_while(|&it| it <= most);
        let (_, near) = coarse.map(priced).fold(none, least);
        let (lowest, delay) =
            (near.saturating_sub(stride(near))..=most.min(near + stride(near))).map(priced).fold(none, least);
        let at_once = lowest - cost(-1) > (SIGNIFICANT).max(-AT_ONCE.ln() * history.rows as f64 / 2.0);
        delays[input] = match () {
            () if at_once => -1,
            () if none.0 - lowest > SIGNIFICANT => delay.cast_signed(),
            () => 0,
        };
        blocks[outputs + input] = history.past(outputs + input, delays[input]);
    }
    let unexcited = (0..inputs).find(|&input| loops[input] == Loop::Unexcited && delays[input] < 0);
    Timing { delays, feedback: loops.iter().any(|&it| it != Loop::Open), unexcited }
}
