//! Follows a few starts down the tree of cells, to foresee the work and to choose the cells' axes.

use costate_autodiff::random;
use nalgebra::DMatrix;

use crate::cells::{Cell, Place, Region};
use crate::flow::{End, Flow};

/// The starts that a forecast should follow.
pub const PROBES: usize = 64;
/// Per axis, the halvings after which a start counts as out of reach.
const DEEPEST: usize = 9;
/// Points by which a sheared cell's part within the start range is judged.
const SAMPLES: usize = 32;

pub struct Forecast {
    pub region: Region,
    /// Per start: the steps that the whole range would take, were it all as hard. Infinite if it is out of reach.
    work: Vec<f64>,
    /// In which directions cells had best be thin.
    metric: DMatrix<f64>,
    /// The steps that the forecast itself took.
    pub steps: usize,
}

impl Forecast {
    /// A start counts as out of reach once it stands for more than `most` steps.
    pub fn new(flow: &Flow<'_>, region: Region, starts: &[Vec<f64>], most: f64) -> Self {
        let (axes, flow, mut rng) = (region.axes(), Flow { measures: true, ..*flow }, random::stream(0, 1));
        let samples: Vec<Vec<f64>> =
            (0..SAMPLES).map(|_| (0..axes).map(|_| random::uniform(&mut rng, -1.0, 1.0)).collect()).collect();
        let fitted = |cell: &Cell| region.fitted(cell).expect("it holds a start");
        let volume = |part: Place| {
            let inside = |at: &&Vec<f64>| region.contains(&part, at);
            let whole: f64 = part[..axes].iter().map(|[_, radius]| radius).product();
            whole * region.volume() * (samples.iter().filter(inside).count() + 1) as f64 / (SAMPLES + 1) as f64
        };
        let mut paths: Vec<_> = starts.iter().map(|start| (region.locate_point(start), Cell::default(), 0.0)).collect();
        let (mut work, mut metric, mut steps) = (Vec::new(), DMatrix::zeros(axes, axes), 0);
        while !paths.is_empty() {
            let cells: Vec<Cell> = paths.iter().map(|&(_, cell, _)| cell).collect();
            let mut outcomes = flow.follow(&region, &cells).into_iter();
            paths.retain_mut(|(place, cell, so_far)| {
                let outcome = outcomes.next().expect("one per cell");
                let part = fitted(cell);
                (steps, *so_far) = (steps + outcome.steps, *so_far + outcome.steps as f64 / volume(part));
                match (outcome.end, outcome.axis.and_then(|axis| Some((axis, cell.halves(axis)?))), outcome.metric) {
                    (End::Arrived, _, Some(own)) => {
                        metric += DMatrix::from_fn(axes, axes, |i, j| own[(i, j)] / (part[i][1] * part[j][1]));
                        work.push(*so_far);
                    }
                    (End::Lost | End::Stuck | End::Breach(_), Some((axis, halves)), _)
                        if cell.depth() < DEEPEST * axes + 4 && *so_far < most =>
                    {
                        let mut halves = Some(halves);
                        while let Some(both) = halves {
                            let side = usize::from(place[axis][0] >= cell.middle(axis));
                            (*cell, halves) = (
                                both[side],
                                both[side].halves(axis).filter(|_| region.fitted(&both[1 - side]).is_none()),
                            );
                        }
                        return true;
                    }
                    _ => work.push(f64::INFINITY),
                }
                false
            });
        }
        work.sort_by(f64::total_cmp);
        Self { region, work, metric, steps }
    }

    /// This or the other, whichever has the less work.
    pub fn or(self, other: Option<Self>) -> Self {
        other.filter(|other| other.typical() < self.typical()).unwrap_or(self)
    }

    /// Large in the directions of the inputs in which cells had best be thin.
    pub fn metric(&self) -> DMatrix<f64> {
        self.region.in_inputs(&self.metric)
    }

    /// The cube, with axes to suit what these starts met. An axis that is not `wide` stays as it is.
    pub fn sheared(&self, wide: &[bool]) -> Option<Region> {
        Region::sheared(&self.metric().map_with_location(|i, j, entry| if wide[i] && wide[j] { entry } else { 0.0 }))
    }

    /// The share of the starts that so many steps would prove, the easiest first.
    pub fn share_within(&self, steps: f64) -> f64 {
        let count = self.work.len().max(1) as f64;
        let sums = self.work.iter().scan(0.0, |sum, work| {
            *sum += work / count;
            Some(*sum)
        });
        sums.take_while(|&sum| sum <= steps).count() as f64 / count
    }

    /// The steps that the starts within reach stand for.
    pub fn total(&self) -> f64 {
        self.work.iter().filter(|work| work.is_finite()).sum::<f64>() / self.work.len().max(1) as f64
    }

    /// Whether every start was within reach.
    pub fn reaches_all(&self) -> bool {
        self.work.last().is_some_and(|work| work.is_finite())
    }

    /// A measure of the work that a few hard starts do not sway: the mean of its logarithm.
    pub fn typical(&self) -> f64 {
        self.work.iter().map(|work| work.min(1e12).ln()).sum::<f64>() / self.work.len().max(1) as f64
    }
}
