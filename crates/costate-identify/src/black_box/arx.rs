//! ARX models: the next outputs by least squares on the last few rows.

use std::ops::Range;

use costate_plants::learned::Scaling;
use nalgebra::{DMatrix, DVector};

use super::regression::{RIDGE, Scaled, regress};
use super::weights::Weights;
use crate::Record;
use crate::statistics::Errors;

/// The lags that ARX models try. Long ones of the inputs cover dead time.
const OUTPUT_LAGS: [usize; 6] = [1, 2, 3, 4, 5, 8];
const INPUT_LAGS: [usize; 8] = [1, 2, 3, 4, 5, 8, 12, 20];
/// The most states that an ARX model may take.
const MOST_STATES: usize = 24;

impl Scaled {
    /// An ARX model for each pair of lags that the rows can bear.
    pub fn arx(&self) -> Vec<Arx> {
        let (size, outputs) = (self.size(), self.outputs);
        let longest = self.reach(size).min(MOST_STATES / outputs).min(INPUT_LAGS[INPUT_LAGS.len() - 1]);
        // Each column holds the rows from the longest lag to the present, and a one.
        let windows = self.stretches.iter().flat_map(|(_, columns)| {
            columns.as_slice().windows((longest + 1) * size).step_by(size).flat_map(|rows| rows.iter().chain([&1.0]))
        });
        let (values, width): (Vec<f64>, _) = (windows.copied().collect(), (longest + 1) * size + 1);
        let features = DMatrix::from_vec(width, values.len() / width, values);
        let products = &features * features.transpose();
        let fit = |lags: [usize; 2]| {
            let kept = |at: &usize| longest - at / size <= lags[usize::from(at % size >= outputs)];
            let given: Vec<usize> = (0..longest * size).filter(kept).chain([width - 1]).collect();
            let map = regress(&products, &given, &(longest * size..).take(outputs).collect::<Vec<_>>(), RIDGE)?;
            let mut by_lag = vec![DMatrix::zeros(outputs, size); lags[0].max(lags[1])];
            for (&at, column) in given.iter().zip(map.column_iter()).take(given.len() - 1) {
                by_lag[longest - 1 - at / size].set_column(at % size, &column);
            }
            Some(Arx { lags, by_lag, constant: map.column(given.len() - 1).into_owned() })
        };
        let pairs = OUTPUT_LAGS.into_iter().flat_map(|outputs| INPUT_LAGS.map(|inputs| [outputs, inputs]));
        pairs.filter(|lags| lags[0].max(lags[1]) <= longest).filter_map(fit).collect()
    }

    /// The errors of an ARX model's free runs over windows of these stretches, each from the measured rows before it.
    pub fn free_run(&self, arx: &Arx, record: &Record, windows: &[Range<usize>]) -> Errors {
        let mut errors = Errors::new(self.outputs);
        let (Scaling { centres, spreads }, mut next) = (&self.scaling, arx.constant.clone());
        for window in windows {
            let (span, columns) = &self.stretches[self.stretches.partition_point(|(span, _)| span.end <= window.start)];
            let first = span.start.max(window.start.saturating_sub(arx.by_lag.len()));
            let mut run = columns.columns(first - span.start, window.end - first).into_owned();
            for now in window.start - first..run.ncols() {
                next.copy_from(&arx.constant);
                for (lag, matrix) in arx.by_lag.iter().enumerate() {
                    next.gemv(1.0, matrix, &run.column(now.saturating_sub(lag + 1)), 1.0);
                }
                run.view_mut((0, now), (self.outputs, 1)).copy_from(&next);
                next.iter_mut().enumerate().for_each(|(at, value)| *value = centres[at] + spreads[at] * *value);
                errors.add(record.outputs.row(first + now), next.as_slice(), &[]);
            }
        }
        errors
    }
}

/// The next outputs as a linear function of the last few outputs and inputs, all scaled.
pub(super) struct Arx {
    /// How many lags of the outputs it reads, and of the inputs.
    pub lags: [usize; 2],
    by_lag: Vec<DMatrix<f64>>,
    constant: DVector<f64>,
}

impl Arx {
    /// The same model in observer form: each block of hidden states is the past's share in a later row of outputs.
    pub fn weights(&self, Scaling { centres, spreads }: &Scaling) -> Weights {
        let (outputs, size) = self.by_lag[0].shape();
        let states = outputs * self.by_lag.len();
        let (mut next, one) = (DMatrix::zeros(states, states + size - outputs + 1), states + size - outputs);
        for state in 0..states {
            let row = self.by_lag[state / outputs].row(state % outputs);
            for (signal, weight) in row.iter().enumerate() {
                next[(state, if signal < outputs { signal } else { states + signal - outputs })] =
                    weight / spreads[signal];
                next[(state, one)] -= weight * centres[signal] / spreads[signal];
            }
            if state + outputs < states {
                next[(state, state + outputs)] = 1.0;
            }
            if state < outputs {
                next[(state, one)] += self.constant[state] + centres[state] / spreads[state];
                next.row_mut(state).scale_mut(spreads[state]);
            }
            next[(state, state)] -= 1.0;
        }
        Weights::linear(next)
    }
}
