//! `[tables]`: values on a grid, joined by cubics with a continuous slope.

mod axis;
mod entry;
mod rows;
mod sheet;

use std::sync::Arc;

use axis::{Axis, Place};
use costate_autodiff::Number;
use costate_plants::Interval;
pub(crate) use entry::Allowance;

/// The most values in all the tables of a problem together.
pub const MAX_TABLE_VALUES: usize = 1_000_000;
const MAX_AXES: usize = 3;

/// A smooth function of up to three arguments.
#[derive(Debug)]
pub(crate) struct Table {
    axes: Vec<Axis>,
    /// Values on the grid, with the last axis running fastest. Bit `k` of the index marks a slope along axis `k`.
    arrays: Vec<Arc<[f64]>>,
    /// The headers of its file, if any, in lower case: those of the axes, and then that of the value.
    labels: Vec<String>,
}

impl Table {
    /// Each axis rises or falls, and `values` fills the grid.
    fn new(points: Vec<Vec<f64>>, mut values: Vec<f64>) -> Self {
        let (mut axes, mut stride) = (Vec::new(), values.len());
        for mut points in points {
            let block = stride;
            stride = block / points.len();
            if points[0] > points[1] {
                points.reverse();
                values.chunks_mut(block).for_each(<[f64]>::reverse);
                values.chunks_mut(stride).for_each(<[f64]>::reverse);
            }
            axes.push(Axis::new(points));
        }
        Self::on_axes(axes, values.into(), Vec::new())
    }

    /// The same values, joined by straight lines or not, and repeating along the axes that are `periodic`.
    ///
    /// Nothing, if the values at the two ends of such an axis differ.
    fn shaped(mut self, linear: bool, periodic: &[bool]) -> Option<Self> {
        let (values, mut stride) = (self.arrays[0].clone(), self.arrays[0].len());
        let rounding = 1e-9 * values.iter().fold(0.0, |most, value| f64::max(most, value.abs()));
        for (axis, &periodic) in self.axes.iter_mut().zip(periodic) {
            (axis.linear, axis.periodic, stride) = (linear, periodic, stride / axis.len());
            let mut firsts = (0..values.len()).filter(|index| index / stride % axis.len() == 0);
            if periodic
                && firsts.any(|first| (values[first] - values[first + (axis.len() - 1) * stride]).abs() > rounding)
            {
                return None;
            }
        }
        Some(Self::on_axes(self.axes, values, self.labels))
    }

    fn on_axes(axes: Vec<Axis>, values: Arc<[f64]>, labels: Vec<String>) -> Self {
        let mut stride = values.len();
        let mut arrays = vec![values];
        for axis in &axes {
            stride /= axis.len();
            let slope = |array: &[f64], index: usize| {
                let at = index / stride % axis.len();
                axis.slope(at, |point| array[index - at * stride + point * stride])
            };
            let slopes = arrays.iter().map(|array| (0..array.len()).map(|index| slope(array, index)).collect());
            arrays.extend(slopes.collect::<Vec<_>>());
        }
        Self { axes, arrays, labels }
    }

    pub fn axes(&self) -> usize {
        self.axes.len()
    }

    /// What one axis covers.
    pub fn range(&self, axis: usize) -> Interval {
        if self.axes[axis].periodic { Interval::ALL } else { self.axes[axis].range() }
    }

    /// The column of its file that an argument is named after, if any.
    pub fn column_of(&self, argument: &str) -> Option<usize> {
        self.labels.iter().position(|label| *label == argument.to_lowercase())
    }

    /// The interpolated value, given one argument per axis.
    pub fn value<N: Number>(&self, arguments: &[N]) -> N {
        let places: Vec<_> = self.axes.iter().zip(arguments).map(|(axis, &x)| axis.place(x)).collect();
        self.blend(&places, 0, arguments[0].constant(0.0), 0)
    }

    /// Interpolates along `axis` and those after it, where the earlier ones have chosen `index` and `array`.
    fn blend<N: Number>(&self, places: &[Place<N>], axis: usize, index: N, array: usize) -> N {
        let Some(Place { cell, weights }) = places.get(axis) else { return index.look_up(&self.arrays[array]) };
        let lower = index * self.axes[axis].len() as f64 + *cell;
        let term = |end: usize, slope: usize| {
            self.blend(places, axis + 1, lower + end as f64, array | slope << axis) * weights[end][slope]
        };
        (term(0, 0) + term(1, 0)) + (term(0, 1) + term(1, 1))
    }
}

fn grid_size(axes: &[Vec<f64>]) -> usize {
    axes.iter().map(Vec::len).fold(1, usize::saturating_mul)
}
