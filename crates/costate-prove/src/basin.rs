//! A terminal set that is grown cell by cell, for loops of few dimensions whose runs are long, as in a swing-up.
//!
//! A set that is followed all the way is stretched and bent until its errors swamp it. So the space that runs pass
//! through is covered too, from rest outwards, and each cell is followed only until it lies among those before it.

use costate_autodiff::{LANES, Pack};
use costate_controllers::closed_loop::{Block, Conditions, Start};
use nalgebra::{DMatrix, DVector};

use crate::cells::{Cell, Region};
use crate::cover::Cover;
use crate::flow::Flow;
use crate::frame::Frame;
use crate::tree::Tree;
use crate::witness::Simulator;

/// With more dimensions, the cells that fill the space are too many.
pub const MOST_AXES: usize = 3;
/// The factor on the extent of the simulated runs. For an angle, it leaves room for the sets that cross the seam.
const ROOM: f64 = 1.15;
/// About how many points the way home is simulated from.
const SURVEYED: f64 = 8192.0;

pub struct Basin {
    cover: Cover,
    /// On a grid over the region, with so many points to a side: the steps that a run takes to the ball.
    steps: Vec<usize>,
    side: usize,
}

impl Basin {
    /// Nothing is proved yet. The region is a box about the runs from these starts, which end in a ball of `radius`.
    pub fn new(simulator: &Simulator<'_>, frame: &Frame, starts: &[Vec<f64>], radius: f64) -> Option<Self> {
        let (system, horizon) = (simulator.system, simulator.system.problem().horizon);
        let (held, states, axes) = (system.held(), &system.problem().states, system.held() + system.moving());
        let run = |points: &[Vec<f64>], starts: Vec<Start>| {
            let rests: Vec<_> = points.iter().map(|point| frame.rest_at(&point[..held])).collect();
            let blocks = starts.chunks(LANES).zip(rests.chunks(LANES));
            let block = |starts| simulator.closed.block(starts, &Conditions::default(), 0);
            blocks
                .flat_map(|(starts, rests)| way_home(simulator, frame, block(starts), rests, radius))
                .collect::<Vec<_>>()
        };
        let ways = run(starts, starts.iter().map(|point| simulator.start(point)).collect());
        let [low, high] = ways.into_iter().map(|way| way.1).reduce(|[a, b], [c, d]| [a.inf(&c), b.sup(&d)])?;
        let (middle, radii) = ((&low + &high) / 2.0, (high - low) * (ROOM / 2.0));
        let mut basis = DMatrix::identity(axes, axes);
        basis
            .view_mut((held, held), (axes - held, axes - held))
            .copy_from(&(&frame.matrix * DMatrix::from_diagonal(&radii)));
        let region = Region::placed((&frame.matrix * &middle).insert_rows(0, held, 0.0), basis)?;

        let side = SURVEYED.powf(1.0 / axes as f64) as usize;
        let place =
            |point: usize, axis: usize| (2 * (point / side.pow(axis as u32) % side) + 1) as f64 / side as f64 - 1.0;
        let grid: Vec<Vec<f64>> =
            (0..side.pow(axes as u32)).map(|point| (0..axes).map(|axis| place(point, axis)).collect()).collect();
        let start = |point: &Vec<f64>| {
            let rest = frame.rest_at(&point[..held]);
            let state = (0..states.len()).map(|k| rest[k] + middle[k] + radii[k] * point[held + k]).collect();
            Start { state, ..simulator.start(&point[..system.axes()]) }
        };
        let steps = run(&grid, grid.iter().map(start).collect()).into_iter().map(|way| way.0.min(horizon)).collect();
        Some(Self { cover: Cover::new(region), steps, side })
    }

    /// Every run from within this keeps the limits and comes to the ball.
    pub fn proved(&self) -> &Tree {
        &self.cover.tree
    }

    /// Proves more of it, until the flow's deadline.
    pub fn grow(&mut self, flow: &Flow<'_>) {
        let (side, axes) = (self.side, self.cover.region().axes());
        let index = |cell: &Cell, axis: usize| ((cell.middle(axis) + 1.0) / 2.0 * side as f64) as usize;
        let lag =
            |cell: &Cell| self.steps[(0..axes).map(|axis| index(cell, axis) * side.pow(axis as u32)).sum::<usize>()];
        while self.cover.extend_on_itself(&Flow { entry: None, ..*flow }, &lag) {}
    }
}

/// Per run: its steps to the ball, a horizon at most, and the least and greatest offsets from rest on its way.
fn way_home(
    simulator: &Simulator<'_>,
    frame: &Frame,
    mut block: Block<'_>,
    rests: &[DVector<f64>],
    radius: f64,
) -> Vec<(usize, [DVector<f64>; 2])> {
    let (system, problem) = (simulator.system, simulator.system.problem());
    let (mut offset, mut z) = (DVector::zeros(system.moving()), DVector::zeros(system.moving()));
    let mut ways = vec![(usize::MAX, [offset.clone(), offset.clone()]); rests.len()];
    while block.steps() < problem.horizon && ways.iter().any(|way| way.0 == usize::MAX) {
        let past =
            system.depths.iter().enumerate().flat_map(|(control, &depth)| (1..=depth).map(move |age| (control, age)));
        let variables: Vec<_> =
            block.state.iter().copied().chain(past.map(|(control, age)| block.earlier(control, age))).collect();
        for (lane, (steps, [low, high])) in ways.iter_mut().enumerate().filter(|(_, way)| way.0 == usize::MAX) {
            for (k, variable) in variables.iter().enumerate() {
                let gap = variable.lane(lane) - rests[lane][k];
                offset[k] = problem.states.get(k).map_or(gap, |state| state.wrapped(gap));
                (low[k], high[k]) = (low[k].min(offset[k]), high[k].max(offset[k]));
            }
            z.gemv(1.0, &frame.matrix, &offset, 0.0);
            *steps = if z.norm() <= radius { block.steps() } else { usize::MAX };
        }
        block.step();
    }
    ways
}
