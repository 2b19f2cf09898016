//! Rest maps as polynomials, which suit a few references and no kinks.

use costate_autodiff::{Number, Tape};
use nalgebra::DMatrix;

use super::survey::{Fit, GOAL, Survey, joined};
use crate::design::Refusal;

const MOST_TERMS: usize = 130;
/// From this many references on, a degree that would fit curved commands has too many terms.
const MANY_REFERENCES: usize = 3;

impl Survey<'_> {
    /// The polynomial of the lowest degree that fits, and its error; or a plane with [exact](Self::exact) commands.
    pub fn polynomial(&mut self) -> Result<Fit, Refusal> {
        let count = self.problem.references.len();
        for corner in 0..1_usize << count.min(4) {
            self.visit((0..count).map(|axis| if corner >> (axis % 4) & 1 == 0 { -1.0 } else { 1.0 }).collect())?;
        }
        let mut best: Option<Fit> = None;
        for degree in [1, 2, 3, 4, 6, 8, 11] {
            let powers = powers(count, degree);
            if degree > 1 && powers.len() > MOST_TERMS {
                break;
            }
            self.fill(3 * powers.len() + 4)?;
            let Some(tape) = self.least_squares(&powers) else { break };
            let (error, tape) = self.judged(tape);
            if degree == 1
                && error > GOAL
                && count >= MANY_REFERENCES
                && let Some(exact) = self.exact(&tape)?
            {
                return Ok(exact);
            }
            let earlier = best.map(|(_, tape)| self.judged(tape));
            best = earlier.filter(|(least, _)| *least <= error).or(Some((error, tape)));
            if error <= GOAL {
                break;
            }
        }
        let constant = || Tape::trace(count, |graph, _| graph.constants(&joined(&self.samples[0].rest)));
        Ok(best.unwrap_or_else(|| (f64::INFINITY, constant())))
    }

    fn least_squares(&self, powers: &[Vec<usize>]) -> Option<Tape> {
        let (origin, rows) = (joined(&self.samples[0].rest), self.samples.len());
        let bases: Vec<Vec<f64>> = self.samples.iter().map(|sample| chebyshev(&sample.place, powers)).collect();
        let values: Vec<Vec<f64>> = self.samples.iter().map(|sample| joined(&sample.rest)).collect();
        let basis = DMatrix::from_fn(rows, powers.len(), |row, term| bases[row][term]);
        let wanted = DMatrix::from_fn(rows, origin.len(), |row, output| values[row][output] - origin[output]);
        let fitted = basis.tr_mul(&basis).cholesky()?.solve(&basis.tr_mul(&wanted));
        Some(Tape::trace(self.problem.references.len(), |graph, references| {
            let terms = chebyshev(&self.placed(references), powers);
            self.combined(graph, &terms, &origin, |output, term| fitted[(term, output)])
        }))
    }

    /// The map that is exact at the middle, with its slopes there.
    pub fn tangent(&mut self) -> Result<Tape, Refusal> {
        const STEP: f64 = 1e-3;
        self.samples.truncate(1);
        let (count, origin, mut near) = (self.problem.references.len(), joined(&self.samples[0].rest), Vec::new());
        for axis in 0..count {
            near.push(joined(&self.visit((0..count).map(|other| f64::from(other == axis) * STEP).collect())?.rest));
        }
        let slope = |output: usize, axis: usize| (near[axis][output] - origin[output]) / STEP;
        Ok(Tape::trace(count, |graph, references| self.combined(graph, &self.placed(references), &origin, slope)))
    }
}

/// Every list of `count` powers whose sum is at most `degree`.
fn powers(count: usize, degree: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |lists, _| {
        let longer = |list: Vec<usize>| {
            (0..=degree - list.iter().sum::<usize>()).map(move |power| [&list[..], &[power]].concat())
        };
        lists.into_iter().flat_map(longer).collect()
    })
}

/// Products of Chebyshev polynomials. Beyond [−1, 1] only the linear terms go on growing.
fn chebyshev<N: Number>(place: &[N], powers: &[Vec<usize>]) -> Vec<N> {
    let (one, degree) = (place[0].constant(1.0), powers.iter().flatten().copied().max().unwrap_or(0));
    let series = |x: &N| {
        let mut series = vec![one, x.clamp(-one, one)];
        (2..=degree).for_each(|k| series.push(series[1] * 2.0 * series[k - 1] - series[k - 2]));
        series
    };
    let series: Vec<Vec<N>> = place.iter().map(series).collect();
    let term = |powers: &Vec<usize>| match powers.iter().position(|&power| power == 1) {
        Some(axis) if powers.iter().sum::<usize>() == 1 => place[axis],
        _ => powers.iter().zip(&series).fold(one, |product, (&power, series)| product * series[power]),
    };
    powers.iter().map(term).collect()
}
