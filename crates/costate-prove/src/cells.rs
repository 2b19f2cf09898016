//! Regions, and the cells that halving makes of them.

use std::f64::consts::FRAC_PI_2;

use costate_autodiff::random::{self, Stream};
use nalgebra::{DMatrix, DVector};

use crate::engine::MOST_DIMENSIONS;

/// The most times that an axis is halved.
const FINEST: u8 = 30;
/// The root cell is this much larger than its region needs.
const MARGIN: f64 = 1.0 + 1e-9;
/// How often each face of the cube is tried on a sheared cell.
const SWEEPS: usize = 3;

/// A box within [−1, 1]ⁿ: along each axis, part number `index` of `2^level`. The default is the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    index: [u32; MOST_DIMENSIONS],
    level: [u8; MOST_DIMENSIONS],
}

impl Cell {
    pub fn radius(&self, axis: usize) -> f64 {
        1.0 / f64::from(1_u32 << self.level[axis])
    }

    pub fn middle(&self, axis: usize) -> f64 {
        f64::from(2 * self.index[axis] + 1) * self.radius(axis) - 1.0
    }

    fn place(&self) -> Place {
        std::array::from_fn(|axis| [self.middle(axis), self.radius(axis)])
    }

    /// How often it has been halved.
    pub fn depth(&self) -> usize {
        self.level.iter().map(|&level| usize::from(level)).sum()
    }

    /// Its share of the whole.
    pub fn volume(&self) -> f64 {
        0.5_f64.powi(self.depth() as i32)
    }

    /// Its lower and its upper half, unless it is as thin as can be.
    pub fn halves(&self, axis: usize) -> Option<[Self; 2]> {
        (self.level[axis] < FINEST).then(|| {
            [0, 1].map(|side| {
                let mut half = *self;
                (half.index[axis], half.level[axis]) = (2 * self.index[axis] + side, self.level[axis] + 1);
                half
            })
        })
    }
}

/// A set of a program's inputs, and an affine map under which the whole [`Cell`] covers it.
#[derive(Clone, Debug)]
pub struct Region {
    shape: Shape,
    basis: DMatrix<f64>,
    /// By columns, so that each is the form that gives one axis.
    inverse: DMatrix<f64>,
    centre: DVector<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// [−1, 1]ⁿ.
    Cube,
    /// The same, under a basis that overhangs it.
    Sheared,
    /// The whole cell's image, wherever that lies.
    Placed,
    /// So many coordinates in [−1, 1], and the others in a ball.
    Ball { held: usize },
}

impl Region {
    fn scaled(shape: Shape, radii: DVector<f64>) -> Self {
        let [basis, inverse] = [&radii, &radii.map(f64::recip)].map(DMatrix::from_diagonal);
        Self { shape, basis, inverse, centre: DVector::zeros(radii.len()) }
    }

    /// The parallelotope with this centre and these half edges, unless rounding would blur where its cells lie.
    pub fn placed(centre: DVector<f64>, basis: DMatrix<f64>) -> Option<Self> {
        let inverse = basis.clone().try_inverse()?;
        let condition = (inverse.abs() * (basis.abs().column_sum() + centre.abs())).max();
        (condition < 1e4).then(|| Self { shape: Shape::Placed, basis, inverse: inverse.transpose(), centre })
    }

    pub fn cube(axes: usize) -> Self {
        Self::scaled(Shape::Cube, DVector::repeat(axes, 1.0))
    }

    pub fn ball(held: usize, moving: usize, radius: f64) -> Self {
        let radii = DVector::from_fn(held + moving, |axis, _| if axis < held { 1.0 } else { radius });
        Self::scaled(Shape::Ball { held }, radii)
    }

    /// The same ball, with the principal axes of a metric.
    pub fn turned(&self, metric: &DMatrix<f64>) -> Option<Self> {
        let Shape::Ball { held } = self.shape else { return None };
        let (moving, mut turn) = (self.axes() - held, DMatrix::identity(self.axes(), self.axes()));
        let block = metric.view((held, held), (moving, moving)).into_owned();
        let principal = Some(block).filter(|it| it.sum().is_finite())?.try_symmetric_eigen(f64::EPSILON, 1000)?;
        turn.view_mut((held, held), (moving, moving)).copy_from(&principal.eigenvectors);
        // So nearly orthogonal, it moves the ball's surface by less than the overlap.
        let error = (turn.transpose() * &turn - DMatrix::identity(self.axes(), self.axes())).abs().sum();
        (error < 0.1 * self.overlap()).then(|| Self {
            basis: &self.basis * &turn,
            inverse: &self.inverse * &turn,
            ..self.clone()
        })
    }

    /// The cube, with axes that are orthogonal in a metric, so that cells can be long where the metric is small.
    pub fn sheared(metric: &DMatrix<f64>) -> Option<Self> {
        let axes = metric.nrows();
        let mut basis = DMatrix::<f64>::identity(axes, axes);
        let mut left: Vec<usize> = (0..axes).collect();
        let product = |basis: &DMatrix<f64>, i: usize, j: usize| basis.column(i).dot(&(metric * basis.column(j)));
        while let Some(&strongest) =
            left.iter().max_by(|&&i, &&j| product(&basis, i, i).total_cmp(&product(&basis, j, j)))
        {
            left.retain(|&axis| axis != strongest);
            for &axis in &left {
                let share = product(&basis, axis, strongest) / product(&basis, strongest, strongest);
                let column = basis.column(axis) - basis.column(strongest) * if share.is_finite() { share } else { 0.0 };
                basis.set_column(axis, &column);
            }
        }
        let extents = basis.clone().try_inverse()?.abs().column_sum() * MARGIN;
        basis *= DMatrix::from_diagonal(&extents);
        let inverse = basis.clone().try_inverse()?;
        // So well conditioned, the inverse is exact to far less than the margin and the overlap allow.
        let condition = (basis.abs() * inverse.abs()).column_sum().max();
        (condition < 100.0).then(|| Self {
            shape: Shape::Sheared,
            basis,
            inverse: inverse.transpose(),
            centre: DVector::zeros(axes),
        })
    }

    /// A metric in its own axes, as one in the inputs.
    pub fn in_inputs(&self, metric: &DMatrix<f64>) -> DMatrix<f64> {
        &self.inverse * metric * self.inverse.transpose()
    }

    pub fn axes(&self) -> usize {
        self.basis.nrows()
    }

    pub fn is_sheared(&self) -> bool {
        self.shape == Shape::Sheared
    }

    /// Coordinate `k` of the point at `place(axis)` in [−1, 1] along each of a box's axes.
    pub fn coordinate(&self, part: &Place, k: usize, place: impl Fn(usize) -> f64) -> f64 {
        let along = |axis: usize| self.basis[(k, axis)] * (part[axis][0] + part[axis][1] * place(axis));
        self.centre[k] + (0..self.axes()).map(along).sum::<f64>()
    }

    pub fn centre(&self, part: &Place) -> Vec<f64> {
        (0..self.axes()).map(|k| self.coordinate(part, k, |_| 0.0)).collect()
    }

    /// Coordinate `k` of half a box's edge along an axis.
    pub fn edge(&self, part: &Place, axis: usize, k: usize) -> f64 {
        self.basis[(k, axis)] * part[axis][1]
    }

    /// Neighbouring cells overlap by this share of the region, which is more than their places are rounded by.
    pub fn overlap(&self) -> f64 {
        match self.shape {
            Shape::Cube => 1e-13,
            Shape::Sheared | Shape::Ball { .. } => 1e-11,
            Shape::Placed => 1e-8,
        }
    }

    /// A box that holds all of a cell's points of the region; or nothing, if it surely has none.
    ///
    /// What overhangs the region is cut off where a box allows, since the loop may well fail there.
    pub fn fitted(&self, cell: &Cell) -> Option<Place> {
        let (mut part, axes) = (cell.place(), self.axes());
        let keep = |[middle, radius]: [f64; 2], [low, high]: [f64; 2]| {
            let (low, high) = (low.max(middle - radius), high.min(middle + radius));
            (low <= high).then_some([(low + high) / 2.0, (high - low) / 2.0])
        };
        match self.shape {
            Shape::Cube | Shape::Placed => {}
            Shape::Sheared => {
                for k in (0..SWEEPS).flat_map(|_| 0..axes) {
                    let middle = self.coordinate(&part, k, |_| 0.0);
                    let radius: f64 = (0..axes).map(|axis| self.edge(&part, axis, k).abs()).sum();
                    for axis in (0..axes).filter(|&axis| middle.abs() + radius > MARGIN && self.basis[(k, axis)] != 0.0)
                    {
                        let (weight, room) = (self.basis[(k, axis)], MARGIN + radius - self.edge(&part, axis, k).abs());
                        let (centre, reach) = (part[axis][0] - middle / weight, room / weight.abs());
                        part[axis] = keep(part[axis], [centre - reach, centre + reach])?;
                    }
                }
            }
            Shape::Ball { held } => {
                let nearest = part.map(|[middle, radius]| (middle.abs() - radius).max(0.0).powi(2));
                let room = Some(MARGIN - nearest[held..axes].iter().sum::<f64>()).filter(|&room| room >= 0.0)?;
                for axis in held..axes {
                    let reach = (room + nearest[axis]).sqrt();
                    part[axis] = keep(part[axis], [-reach, reach])?;
                }
            }
        }
        Some(part.map(|[middle, radius]| [middle, radius + self.overlap()]))
    }

    /// The volume of the whole cell, as a multiple of the region's.
    pub fn volume(&self) -> f64 {
        match self.shape {
            Shape::Cube | Shape::Placed => 1.0,
            Shape::Sheared => self.basis.determinant().abs(),
            // Two more dimensions give a unit ball 2π / n times the volume, and a cube four times.
            Shape::Ball { held } => (2..=self.axes() - held).rev().step_by(2).map(|n| n as f64 / FRAC_PI_2).product(),
        }
    }

    /// Whether the point at `place` in [−1, 1] along each of a box's axes belongs to the region.
    pub fn contains(&self, part: &Place, place: &[f64]) -> bool {
        let own = |axis: usize| part[axis][0] + part[axis][1] * place[axis];
        match self.shape {
            Shape::Cube | Shape::Placed => true,
            Shape::Sheared => (0..self.axes()).all(|k| self.coordinate(part, k, |axis| place[axis]).abs() <= 1.0),
            Shape::Ball { held } => (held..self.axes()).map(|axis| own(axis).powi(2)).sum::<f64>() <= 1.0,
        }
    }

    /// A point of a ball, uniformly at random.
    pub fn draw(&self, rng: &mut Stream) -> Vec<f64> {
        let Shape::Ball { held } = self.shape else { unreachable!("starts are drawn from the cube") };
        let direction = DVector::from_fn(self.axes() - held, |_, _| random::normal(rng)).normalize();
        let length = random::uniform(rng, 0.0, 1.0).powf(1.0 / direction.len() as f64);
        let own = |axis: usize, _| {
            axis.checked_sub(held).map_or(random::uniform(rng, -1.0, 1.0), |at| length * direction[at])
        };
        (&self.basis * DVector::from_fn(self.axes(), own)).as_slice().to_vec()
    }

    /// The middle and the radius along each axis of a set, given those of any linear form of the inputs over it.
    pub fn locate(&self, range: impl Fn(&[f64]) -> [f64; 2]) -> Place {
        let mut place = [[0.0; 2]; MOST_DIMENSIONS];
        for (place, form) in place.iter_mut().zip(self.inverse.as_slice().chunks(self.axes())) {
            *place = range(form);
            place[0] -= form.iter().zip(&self.centre).map(|(weight, centre)| weight * centre).sum::<f64>();
        }
        place
    }

    /// The same for a box, which is given by its middle and its radius in each input.
    pub fn locate_box(&self, inputs: &[[f64; 2]]) -> Place {
        let add = |[middle, radius]: [f64; 2], (weight, input): (&f64, &[f64; 2])| {
            [middle + weight * input[0], radius + weight.abs() * input[1]]
        };
        self.locate(|form| form.iter().zip(inputs).fold([0.0; 2], add))
    }

    /// The same for a point.
    pub fn locate_point(&self, inputs: &[f64]) -> Place {
        self.locate(|form| [form.iter().zip(inputs).map(|(weight, input)| weight * input).sum(), 0.0])
    }
}

/// A box in a region's own axes: along each, its middle and its radius.
pub type Place = [[f64; 2]; MOST_DIMENSIONS];
