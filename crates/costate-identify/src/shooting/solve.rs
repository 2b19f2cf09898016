//! Levenberg and Marquardt's method on the parameters and the windows' starts.

use costate_autodiff::Lanes;
use nalgebra::{DMatrix, DVector};

use super::gram::{Gram, entry};
use super::sweep::Normal;
use super::{Belief, Guess, Windows};

/// A start is expected within this many standard deviations of the states' mean. That only settles what a window
/// leaves open.
const START_LATITUDE: f64 = 3.0;
/// Beyond this damping, no step helps.
const MOST_DAMPING: f64 = 1e6;

/// What is expected of one parameter: its squared distance from `centre`, times `weight`, is added to the cost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ridge {
    pub centre: f64,
    pub weight: f64,
}

/// The simulation error, with what is expected of the unknowns beforehand.
pub(super) struct Objective<'a> {
    pub windows: Windows<'a>,
    pub belief: &'a Belief,
    pub ridge: &'a [Ridge],
    /// Whether the parameters are all of one size, as a network's weights are, and so are damped alike.
    pub alike: bool,
}

/// The normal equations without the starts.
struct Reduced {
    /// The lower triangle for the parameters, and below it the right-hand side.
    matrix: DMatrix<f64>,
    /// Per window, `[G g]` such that its start moves by `g − G δ` when the parameters move by `δ`.
    follow: Vec<DMatrix<f64>>,
}

impl Objective<'_> {
    /// Takes at most this many steps, fewer if they gain less than the share `tolerance`. Returns the cost.
    pub fn minimise(&self, guess: &mut Guess, damping: &mut f64, steps: usize, tolerance: f64) -> f64 {
        let (mut cost, mut idle) = (self.cost(guess), 0);
        for _ in 0..steps {
            if !cost.is_finite() || idle == 2 {
                break;
            }
            let normal = self.windows.linearise(guess);
            let mut growth = 3.0;
            let (better, lower) = loop {
                let trial = self.step(&normal, guess, *damping).map(|trial| (self.cost(&trial), trial));
                match trial {
                    Some((lower, better)) if lower < cost => break (better, lower),
                    _ if *damping > MOST_DAMPING => {
                        *damping = 1.0;
                        return cost;
                    }
                    _ => (*damping, growth) = (*damping * growth, growth * 1.5),
                }
            };
            idle = if cost - lower < tolerance * cost { idle + 1 } else { 0 };
            (*guess, cost, *damping) = (better, lower, (*damping / if growth > 3.0 { 1.5 } else { 4.0 }).max(1e-13));
        }
        cost
    }

    /// The inverse covariance of the parameters if the errors were independent, the ridge included.
    pub fn information(&self, guess: &Guess) -> Option<DMatrix<f64>> {
        let count = guess.parameters.len();
        let mut matrix = self.reduce(&self.windows.linearise(guess), guess, 0.0)?.matrix.resize(count, count, 0.0);
        matrix.fill_upper_triangle_with_lower_triangle();
        Some(matrix)
    }

    fn start_weight(&self, state: usize) -> f64 {
        1.0 / (START_LATITUDE.powi(2) * self.belief.variance(state))
    }

    fn cost(&self, guess: &Guess) -> f64 {
        let weights: f64 = guess
            .parameters
            .iter()
            .zip(self.ridge)
            .map(|(value, ridge)| ridge.weight * (value - ridge.centre).powi(2))
            .sum();
        let starts = guess.starts.iter().zip((0..self.belief.mean.len()).cycle());
        let starts = starts.map(|(value, state)| self.start_weight(state) * (value - self.belief.mean[state]).powi(2));
        self.windows.cost(guess) + weights + starts.sum::<f64>()
    }

    fn reduce(&self, normal: &Normal, guess: &Guess, damping: f64) -> Option<Reduced> {
        let (count, states) = (guess.parameters.len(), self.belief.mean.len());
        let (mut explained, mut follow) = (Gram::new(count + 1), Vec::with_capacity(normal.own.len()));
        let blank = vec![Lanes::default(); explained.packs()];
        for (own, start) in normal.own.iter().zip(guess.starts.chunks_exact(states)) {
            let mut coupling = own.columns(0, count + 1).into_owned();
            let mut square = own.columns(count + 1, states).into_owned();
            for state in 0..states {
                square[(state, state)] = (square[(state, state)] + self.start_weight(state)) * (1.0 + damping + 1e-12);
                coupling[(state, count)] += self.start_weight(state) * (self.belief.mean[state] - start[state]);
            }
            let factor = square.cholesky()?;
            factor.l_dirty().solve_lower_triangular_mut(&mut coupling);
            for row in coupling.row_iter() {
                explained.add(&blank, |to| row.iter().enumerate().for_each(|(at, &value)| *entry(to, at) = value));
            }
            factor.l_dirty().tr_solve_lower_triangular_mut(&mut coupling);
            follow.push(coupling);
        }
        let mut matrix = &normal.shared - explained.take_rows(0..count + 1);
        let mean = (0..count).map(|index| matrix[(index, index)]).sum::<f64>() / count as f64;
        for (index, (value, ridge)) in guess.parameters.iter().zip(self.ridge).enumerate() {
            let size = if self.alike { mean } else { normal.shared[(index, index)] + f64::MIN_POSITIVE };
            matrix[(index, index)] += ridge.weight + damping * size;
            matrix[(count, index)] -= ridge.weight * (value - ridge.centre);
        }
        Some(Reduced { matrix, follow })
    }

    fn step(&self, normal: &Normal, guess: &Guess, damping: f64) -> Option<Guess> {
        let (count, Reduced { matrix, follow }) = (guess.parameters.len(), self.reduce(normal, guess, damping)?);
        let right = DVector::from_fn(count, |index, _| matrix[(count, index)]);
        let change = matrix.resize(count, count, 0.0).cholesky()?.solve(&right);
        let mut moved = guess.clone();
        moved.parameters.iter_mut().zip(&change).for_each(|(value, change)| *value += change);
        let direction = (-change).push(1.0);
        for (start, follow) in moved.starts.chunks_exact_mut(self.belief.mean.len()).zip(follow) {
            start.iter_mut().zip(&(follow * &direction)).for_each(|(value, change)| *value += change);
        }
        Some(moved)
    }
}
