//! One axis of a table: finding the cell, the cubic Hermite weights in it, and the slopes at its points.

use std::sync::Arc;

use costate_autodiff::Number;
use costate_plants::Interval;

/// At least two rising points.
#[derive(Debug)]
pub(super) struct Axis {
    points: Arc<[f64]>,
    /// The spacing, if it is even. The cell is then found without a search.
    step: Option<f64>,
    /// Whether values are joined by straight lines.
    pub linear: bool,
    /// Whether its last point is its first again.
    pub periodic: bool,
}

/// Where an argument falls on an axis.
pub(super) struct Place<N> {
    /// The number of the point at the cell's lower end.
    pub cell: N,
    /// For the lower and the upper end, the weights of the value and of the slope there.
    pub weights: [[N; 2]; 2],
}

impl Axis {
    pub fn new(points: Vec<f64>) -> Self {
        let step = (points[points.len() - 1] - points[0]) / (points.len() - 1) as f64;
        let is_even = |(index, point): (usize, &f64)| (points[0] + index as f64 * step - point).abs() <= 1e-12 * step;
        let step = points.iter().enumerate().all(is_even).then_some(step);
        Self { step, points: points.into(), linear: false, periodic: false }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn range(&self) -> Interval {
        Interval::new(self.points[0], self.points[self.len() - 1])
    }

    pub fn place<N: Number>(&self, x: N) -> Place<N> {
        let Interval { low, high } = self.range();
        let x = if self.periodic { x - ((x - low) / (high - low)).floor() * (high - low) } else { x };
        let (zero, one, last_cell) = (x.constant(0.0), x.constant(1.0), x.constant((self.len() - 2) as f64));
        let (cell, lower, width) = match self.step {
            Some(step) => {
                let cell = ((x - self.points[0]) / step).floor().clamp(zero, last_cell);
                (cell, cell * step + self.points[0], x.constant(step))
            }
            None => {
                let bisect = |cell: N, bit: u32| {
                    let probe = cell + f64::from(1 << bit);
                    x.if_less(probe.look_up(&self.points), cell, probe)
                };
                let cell = (0..=(self.len() - 2).ilog2()).rev().fold(zero, bisect).min(last_cell);
                let lower = cell.look_up(&self.points);
                (cell, lower, (cell + 1.0).look_up(&self.points) - lower)
            }
        };
        // Beyond an edge, only the weight of the slope there goes on growing: the table continues in a straight line.
        let across = (x - lower) / width;
        if self.linear {
            return Place { cell, weights: [[one - across, zero], [across, zero]] };
        }
        let (below, above) = (across.if_less(zero, across, zero), one.if_less(across, across - 1.0, zero));
        let t = across.if_less(zero, zero, one.if_less(across, one, across));
        let (rise, bend) = (t.square() * (t * -2.0 + 3.0), t * (one - t));
        let weights = [[one - rise, (bend * (one - t) + below) * width], [rise, (above - bend * t) * width]];
        Place { cell, weights }
    }

    /// The slope at point `at` of the polynomial through the five nearest values.
    ///
    /// Where those values never turn back, it is limited so that the curve does not either (Hyman, 1983).
    pub fn slope(&self, at: usize, value: impl Fn(usize) -> f64) -> f64 {
        if self.periodic {
            // The same rule, on the five points around this one.
            let (cells, Interval { low, high }) = (self.len() as isize - 1, self.range());
            let around = |near: usize| at as isize + near as isize - 2;
            let index = |near: usize| around(near).rem_euclid(cells) as usize;
            let point = |near: usize| self.points[index(near)] + around(near).div_euclid(cells) as f64 * (high - low);
            let values = [0, 1, 2, 3, 4].map(|near| value(index(near)));
            return Self::new((0..5).map(point).collect()).slope_within(2, |near| values[near]);
        }
        self.slope_within(at, value)
    }

    fn slope_within(&self, at: usize, value: impl Fn(usize) -> f64) -> f64 {
        let x = &self.points;
        let first = at.saturating_sub(2).min(x.len().saturating_sub(5));
        let near = first..x.len().min(first + 5);
        let secant = |i: usize, j: usize| (value(j) - value(i)) / (x[j] - x[i]);
        let others = near.clone().filter(|&other| other != at);
        let weight =
            |j: usize| others.clone().filter(|&k| k != j).map(|k| (x[at] - x[k]) / (x[j] - x[k])).product::<f64>();
        let slope: f64 = others.clone().map(|j| secant(at, j) * weight(j)).sum();

        let beside = others.filter(|other| other.abs_diff(at) == 1).map(|other| 3.0 * secant(at, other).abs());
        let secants = near.skip(1).map(|upper| secant(upper - 1, upper));
        let room = beside.fold(f64::INFINITY, f64::min);
        match (secants.clone().all(|secant| secant >= 0.0), secants.clone().all(|secant| secant <= 0.0)) {
            (true, _) => slope.max(0.0).min(room),
            (_, true) => slope.min(0.0).max(-room),
            // Crowded points would otherwise let the polynomial swing far from the values.
            _ => slope.abs().min(3.0 * secants.map(f64::abs).fold(0.0, f64::max)).copysign(slope),
        }
    }
}
