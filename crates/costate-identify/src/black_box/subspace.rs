//! First guesses at linear models, with states drawn from the past by the subspace method.

use costate_plants::learned::{LearnedModel, Scaling, Training, Transitions};
use nalgebra::{DMatrix, DVector};

use super::regression::{RIDGE, Scaled, regress};
use crate::summary::Summary;

impl Scaled {
    /// Linear models of each order from the number of outputs up to `most`, or fewer if the data run out.
    ///
    /// The future outputs are regressed on the past and the future inputs. What the past explains is the state: the
    /// present outputs without their noise, and the principal components of the rest. Past and future are averaged
    /// over blocks that grow with their distance, so that fast and slow modes both show.
    pub fn subspace(&self, most: usize, summary: &Summary) -> Vec<LearnedModel> {
        let (size, outputs, (features, rows)) = (self.size(), self.outputs, self.past_and_future(summary));
        let Some(states) = self.states(&features, most) else { return Vec::new() };
        let model = |order: usize| {
            let mut steps = Transitions::new(order, size - outputs);
            for now in (1..rows.len()).filter(|&now| rows[now].0 == rows[now - 1].0 + 1) {
                let state = |row: usize| &states.as_slice()[row * states.nrows()..][..order];
                let scales = self.scaling.centres.iter().zip(&self.scaling.spreads).skip(outputs);
                let input = rows[now - 1].1.iter().zip(scales).map(|(value, (centre, spread))| centre + spread * value);
                steps.push(state(now - 1), &input.collect::<Vec<_>>(), state(now));
            }
            LearnedModel::fit(&steps, &Training::default()).ok()
        };
        (outputs..=states.nrows()).map_while(model).collect()
    }

    /// A column per row that has both: the means of the past's blocks, those of the future's, and a one. With them,
    /// each such row's number and scaled inputs.
    fn past_and_future(&self, summary: &Summary) -> (DMatrix<f64>, Vec<(usize, DVector<f64>)>) {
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
        (DMatrix::from_vec(2 * blocks * size + 1, rows.len(), values), rows)
    }

    /// At most `most` states for each column of [`Scaled::past_and_future`].
    fn states(&self, features: &DMatrix<f64>, most: usize) -> Option<DMatrix<f64>> {
        let (size, outputs, past, count) = (self.size(), self.outputs, features.nrows() / 2, features.ncols());
        let is_future_output = |at: &usize| (past..2 * past).contains(at) && at % size < outputs;
        let (wanted, given): (Vec<usize>, Vec<usize>) = (0..=2 * past).partition(is_future_output);
        let map = regress(&(features * features.transpose()), &given, &wanted, 1e-7)?;
        let mut foreseen = map.columns(0, past) * features.rows(0, past);
        foreseen.row_iter_mut().for_each(|mut row| row.add_scalar_mut(-row.mean()));
        let (present, later): (Vec<usize>, Vec<usize>) = (0..wanted.len()).partition(|&at| at < outputs);
        let follows = regress(&(&foreseen * foreseen.transpose()), &present, &later, RIDGE)?;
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
        Some(states)
    }
}
