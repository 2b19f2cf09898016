//! `[tables]`: values on a grid, joined by cubics with a continuous slope.

mod axis;
mod entry;
mod rows;
mod sheet;

use std::sync::Arc;

use axis::{Axis, Place};
use costate_autodiff::Number;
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
        let mut stride = values.len();
        let mut arrays: Vec<Arc<[f64]>> = vec![values.into()];
        for axis in &axes {
            stride /= axis.len();
            let slope = |array: &[f64], index: usize| {
                let at = index / stride % axis.len();
                axis.slope(at, |point| array[index - at * stride + point * stride])
            };
            let slopes = arrays.iter().map(|array| (0..array.len()).map(|index| slope(array, index)).collect());
            arrays.extend(slopes.collect::<Vec<_>>());
        }
        Self { axes, arrays, labels: Vec::new() }
    }

    pub fn axes(&self) -> usize {
        self.axes.len()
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
