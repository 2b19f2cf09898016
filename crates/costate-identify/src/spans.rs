//! Choosing stretches of a record's rows.

use std::ops::Range;

use crate::Record;

/// The share of each run that is held back.
const HELD_BACK: f64 = 0.25;

/// Cuts each span into equal windows of about this length.
pub(crate) fn split(spans: &[Range<usize>], length: usize) -> Vec<Range<usize>> {
    let cut = |span: &Range<usize>| {
        let (start, rows, count) = (span.start, span.len(), ((span.len() + length / 2) / length).max(1));
        (0..count).map(move |index| start + rows * index / count..start + rows * (index + 1) / count)
    };
    spans.iter().filter(|span| span.len() > 1).flat_map(cut).collect()
}

/// The rows to fit, and the end of each span, which is held back. Only rows with a measurement count.
pub(crate) fn hold_back(record: &Record, spans: &[Range<usize>]) -> [Vec<Range<usize>>; 2] {
    let cut = |span: &Range<usize>| {
        let measured = span.clone().filter(|&row| record.outputs.row(row).iter().any(|value| !value.is_nan()));
        let held = (measured.clone().count() as f64 * HELD_BACK) as usize;
        let cut = measured.rev().take(held).last().unwrap_or(span.end);
        (span.start..cut, cut..span.end)
    };
    spans.iter().map(cut).unzip().into()
}

/// About `budget` rows of the spans, in stretches of about `length` from all over them.
pub(crate) fn excerpt(spans: &[Range<usize>], length: usize, budget: usize) -> Vec<Range<usize>> {
    let rows: usize = spans.iter().map(Range::len).sum();
    if rows <= budget {
        return spans.to_vec();
    }
    let stretches = split(spans, length.min(budget));
    let kept = (stretches.len() * budget).div_ceil(rows);
    (0..kept).map(|index| stretches[(2 * index + 1) * stretches.len() / (2 * kept)].clone()).collect()
}
