//! Whether an input answers the outputs.

use nalgebra::DMatrix;

use super::history::{History, Regression, SIGNIFICANT, stacked};
use crate::statistics::quantile;

/// A scaled input that moves by less stands still.
const STILL: f64 = 1e-6;
/// An input that moves in fewer rows was set by hand, and any regression can foresee so few steps.
const FEW_MOVES: usize = 30;
/// The share of an input's unforeseen variance that the outputs' past must explain.
const BY_THE_PAST: f64 = 0.01;
/// The share of the rows that lie between an input's steps, and that of its variance there which the outputs may leave.
const QUIET_ROWS: f64 = 0.8;
const BETWEEN_STEPS: f64 = 0.5;
/// A signal is white if the past leaves this share of its variance.
const WHITE: f64 = 0.9;
/// If the outputs' present leaves less than this share of what their past does, the input has no signal of its own.
const UNEXCITED: f64 = 1e-3;

/// How an input was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loop {
    Open,
    Closed,
    /// By the outputs alone; or else the outputs follow it at once, and almost without noise.
    Unexcited,
}

impl Loop {
    /// `blocks` has the past of each output, and then of each input.
    pub fn of(history: &History, blocks: &[DMatrix<f64>], [outputs, input]: [usize; 2]) -> Self {
        let (own, present) = (history.present(outputs + input..outputs + input + 1), history.present(0..outputs));
        let moves: Vec<f64> =
            own.iter().zip(&blocks[outputs + input].row(0)).map(|(now, last)| (now - last).abs()).collect();
        if moves.iter().filter(|&&size| size > STILL).count() < FEW_MOVES {
            return Self::Open;
        }
        let [past, inputs] = [&blocks[..outputs], &blocks[outputs..]].map(|it| stacked(&it.iter().collect::<Vec<_>>()));
        let all = stacked(&[&past, &present]);
        // The logarithm of the variance that is left: by the inputs' past, with the outputs' past, and with their present.
        let left = |rows: &[usize]| {
            let regression = Regression::new(&[&inputs.select_columns(rows)], own.select_columns(rows));
            [0, past.nrows(), all.nrows()].map(|count| regression.misfit(&all.rows(0, count).select_columns(rows)))
        };
        let rows =
            |chosen: &dyn Fn(f64) -> bool| (0..history.rows).filter(|&row| chosen(moves[row])).collect::<Vec<_>>();
        let by_chance = |rows: &[usize]| {
            2.0 * (SIGNIFICANT + all.nrows() as f64) / rows.len().saturating_sub(all.nrows() + inputs.nrows()) as f64
        };
        // When an input steps says little of how it was set, as steps may come by the clock; where it goes says more.
        // A relay can go only one way.
        let (largest, highest) = (quantile(&moves, QUIET_ROWS), quantile(&moves, 1.0));
        let has_levels = largest <= STILL && moves.iter().any(|size| (STILL..0.9 * highest).contains(size));
        let telling = rows(&|size| !has_levels || size > STILL);
        let [alone, with_past, with_present] = left(&telling);
        let by_past = alone - with_past > BY_THE_PAST.max(by_chance(&telling));
        // That test, Granger's, misses a loop whose own moves are small beside the steps that are added to it.
        let between_steps = largest > STILL && {
            let quiet = rows(&|size| size <= largest);
            let [alone, _, with_outputs] = left(&quiet);
            alone - with_outputs > by_chance(&quiet).max(-BETWEEN_STEPS.ln())
        };
        // A loop on a noisy sensor makes a white input too, but only a plant turns one into outputs that are not white.
        let is_test_signal = || {
            let whole: f64 = present.row_iter().map(|output| output.variance().ln()).sum();
            let unforeseen = Regression::new(&[], present.clone()).misfit(&past);
            with_past - own.variance().ln() > WHITE.ln() && unforeseen - whole < WHITE.ln()
        };
        match () {
            () if !by_past && !between_steps => Self::Open,
            () if with_present - with_past < UNEXCITED.ln() && !is_test_signal() => Self::Unexcited,
            () => Self::Closed,
        }
    }
}
