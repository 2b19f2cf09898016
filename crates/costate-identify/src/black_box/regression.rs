//! First guesses by least squares: ARX models, and states drawn from the past by the subspace method.

use std::ops::Range;

use costate_plants::learned::{LearnedModel, Scaling, Training, Transitions};
use nalgebra::{DMatrix, DVector};

use super::weights::Weights;
use crate::Record;
use crate::summary::{Errors, Summary};

/// The ridge of a regression on scaled signals, per row.
const RIDGE: f64 = 1e-9;
/// The lags that ARX models try. Long ones of the inputs cover dead time.
const OUTPUT_LAGS: [usize; 6] = [1, 2, 3, 4, 5, 8];
const INPUT_LAGS: [usize; 8] = [1, 2, 3, 4, 5, 8, 12, 20];
/// The most states that an ARX model may take.
const MOST_STATES: usize = 24;

/// Stretches of a record in scaled units, with missing outputs interpolated. A column per row: outputs, then inputs.
pub(super) struct Scaled {
    stretches: Vec<(Range<usize>, DMatrix<f64>)>,
    scaling: Scaling,
    outputs: usize,
}

/// The least-squares map from the first `given` signals to the others, from the sums of products of all of them.
fn regress(products: &DMatrix<f64>, given: &[usize], wanted: &[usize], ridge: f64) -> Option<DMatrix<f64>> {
    let mut square = products.select_rows(given).select_columns(given);
    let size = square.trace() / given.len() as f64;
    (0..given.len()).for_each(|index| square[(index, index)] += ridge * size);
    Some(square.cholesky()?.solve(&products.select_rows(given).select_columns(wanted)).transpose())
}

impl Scaled {
    pub fn new(record: &Record, spans: &[Range<usize>], scaling: &Scaling) -> Self {
        let (outputs, size) = (record.outputs.width(), scaling.centres.len());
        let stretch = |span: &Range<usize>| {
            let plain = |row| record.outputs.row(row).iter().chain(record.inputs.row(row)).copied();
            let values = span.clone().flat_map(|row| scaling.scale(plain(row)));
            let mut columns = DMatrix::from_iterator(size, span.len(), values);
            for mut signal in columns.row_iter_mut().take(outputs) {
                let known: Vec<usize> = (0..span.len()).filter(|&row| !signal[row].is_nan()).collect();
                for row in 0..span.len() {
                    let after = known.partition_point(|&known| known < row);
                    let ends = known.get(after.saturating_sub(1)).zip(known.get(after).or(known.last()));
                    signal[row] = ends.map_or(0.0, |(&left, &right)| {
                        let share = if left == right { 0.0 } else { (row - left) as f64 / (right - left) as f64 };
                        signal[left] + share * (signal[right] - signal[left])
                    });
                }
            }
            (span.clone(), columns)
        };
        Self { stretches: spans.iter().map(stretch).collect(), scaling: scaling.clone(), outputs }
    }

    fn size(&self) -> usize {
        self.scaling.centres.len()
    }

    /// How far back a regression may look, when it takes so many signals per lag.
    fn reach(&self, per_lag: usize) -> usize {
        let lengths = self.stretches.iter().map(|(rows, _)| rows.len());
        (lengths.clone().max().unwrap_or(0) / 6).min(lengths.sum::<usize>() / (5 * per_lag)).max(1)
    }

    /// Linear models of each order from the number of outputs up to `most`, or fewer if the data run out.
    ///
    /// The future outputs are regressed on the past and the future inputs. What the past explains is the state: the
    /// present outputs without their noise, and the principal components of the rest. Past and future are averaged
    /// over blocks that grow with their distance, so that fast and slow modes both show.
    pub fn subspace(&self, most: usize, summary: &Summary) -> Vec<LearnedModel> {
        let (size, outputs) = (self.size(), self.outputs);
        let reach = (2 * summary.pace[1]).max(10).min(self.reach(1));
        let edges = std::iter::successors(Some(0), |edge: &usize| Some(edge + 1 + edge / 2));
        let edges: Vec<usize> = edges.take_while(|&edge| edge <= reach).take(self.reach(2 * size) + 1).collect();
        let (blocks, reach) = (edges.len() - 1, edges[edges.len() - 1]);
        let (mut values, mut rows) = (Vec::new(), Vec::new());
        for (span, columns) in &self.stretches {
            let mut sums = columns.clone().insert_column(0, 0.0);
            (size..sums.len()).for_each(|at| sums[at] += sums[at - size]);
            for now in reach..span.len().saturating_sub(reach) {
                let past = edges.windows(2).map(|pair| (now - pair[1], now - pair[0]));
                for (from, to) in past.chain(edges.windows(2).map(|pair| (now + pair[0], now + pair[1]))) {
                    values.extend((0..size).map(|at| (sums[(at, to)] - sums[(at, from)]) / (to - from) as f64));
                }
                values.push(1.0);
                rows.push((span.start + now, columns.column(now).rows(outputs, size - outputs).into_owned()));
            }
        }
        let (past, count) = (blocks * size, rows.len());
        let features = DMatrix::from_vec(2 * past + 1, count, values);
        let is_future_output = |at: &usize| (past..2 * past).contains(at) && at % size < outputs;
        let (wanted, given): (Vec<usize>, Vec<usize>) = (0..=2 * past).partition(is_future_output);
        let Some(map) = regress(&(&features * features.transpose()), &given, &wanted, 1e-7) else { return Vec::new() };
        let mut foreseen = map.columns(0, past) * features.rows(0, past);
        foreseen.row_iter_mut().for_each(|mut row| row.add_scalar_mut(-row.mean()));
        let (present, later): (Vec<usize>, Vec<usize>) = (0..wanted.len()).partition(|&at| at < outputs);
        let Some(follows) = regress(&(&foreseen * foreseen.transpose()), &present, &later, RIDGE) else {
            return Vec::new();
        };
        let rest = foreseen.select_rows(&later) - follows * foreseen.rows(0, outputs);
        let mut states = foreseen.rows(0, outputs).into_owned();
        for (output, mut row) in states.row_iter_mut().enumerate() {
            let Scaling { centres, spreads } = &self.scaling;
            let mean = features.row(past + output).mean();
            row.apply(|value| *value = centres[output] + spreads[output] * (*value + mean));
        }
        if !later.is_empty() {
            let directions = (&rest * rest.transpose()).svd(true, false).u.expect("it was asked for");
            let hidden = directions.columns(0, later.len().min(most - outputs)).transpose() * rest;
            states.resize_vertically_mut(outputs + hidden.nrows(), 0.0);
            for (index, row) in hidden.row_iter().enumerate() {
                states.set_row(outputs + index, &(row.normalize() * (count as f64).sqrt()));
            }
        }
        let model = |order: usize| {
            let mut steps = Transitions::new(order, size - outputs);
            for now in (1..count).filter(|&now| rows[now].0 == rows[now - 1].0 + 1) {
                let state = |row: usize| &states.as_slice()[row * states.nrows()..][..order];
                let scales = self.scaling.centres.iter().zip(&self.scaling.spreads).skip(outputs);
                let input = rows[now - 1].1.iter().zip(scales).map(|(value, (centre, spread))| centre + spread * value);
                steps.push(state(now - 1), &input.collect::<Vec<_>>(), state(now));
            }
            LearnedModel::fit(&steps, &Training::default()).ok()
        };
        (outputs..=states.nrows()).map_while(model).collect()
    }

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
