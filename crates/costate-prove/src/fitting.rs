//! Finding a loop's rest points, and the frame about them.

use costate_autodiff::{LANES, Lanes, Number, Tape, random};
use costate_controllers::design::Design;
use costate_controllers::task::TaskDesign;
use costate_critics::riccati::lyapunov;
use costate_plants::Interval;
use nalgebra::{DMatrix, DVector};

use crate::engine::{LARGEST, Reports, Sets, engine};
use crate::frame::{Frame, monomials_at};
use crate::program::Program;
use crate::system::System;
use crate::{Obstacle, Refusal};

/// In scales: the size of the sets that stand for points, and the Newton step that counts as none.
pub(super) const POINT: f64 = 1e-7;
pub(super) const CONVERGED: f64 = 1e-4;
pub(super) const NEWTON_STEPS: usize = 8;
/// The held coordinates at which rest points are found: Chebyshev's points, in this many combinations at most.
pub(super) const LEVELS: [f64; 3] = [0.0, -0.866, 0.866];
pub(super) const MOST_REST_POINTS: usize = 243;
/// No variable's spread counts as less than this share of the largest.
pub(super) const LEAST_SPREAD: f64 = 0.05;
/// The runs that show the spreads, and how near to rest they add nothing more.
const RUNS: usize = LANES;
const HOME: f64 = 0.02;
pub(super) const LONGEST_HALF_LIFE: usize = 100_000;

impl Frame {
    /// The frame about the loop's own rest point, and per state the farthest that this was found from its goal.
    pub fn fit(design: &Design, system: &System<'_>) -> Result<Result<(Self, Vec<f64>), Obstacle>, Refusal> {
        let (held, states) = (system.held(), &design.problem().states);
        let goal = Tape::trace(held, |graph, held| {
            let reference = system.context_of(graph.constant(0.0), held).0;
            let (state, control) = design.mapped_rest(graph.constant(0.0), &reference);
            system.spread(&state, &control)
        });
        let Some(plain) = Self::plain(goal, &DVector::from_vec(system.spread(design.scales(), design.reach()))) else {
            return Ok(Err(Obstacle::NoRest));
        };
        let (entry, step) = (system.entry(&plain)?, system.step(&plain)?);

        let combinations = LEVELS.len().pow(held as u32);
        // A stride that three does not divide reaches each combination once.
        let level = |number: usize, axis: usize| LEVELS[number * 37 % combinations / 3_usize.pow(axis as u32) % 3];
        let places = (0..combinations.min(MOST_REST_POINTS)).map(|n| (0..held).map(|axis| level(n, axis)).collect());
        let places: Vec<Vec<f64>> = places.collect();
        let guess = |at: &Vec<f64>| [&at[..], &vec![0.0; system.moving()]].concat();
        let Some((points, jacobian)) = rest_points(&step, places.iter().map(guess).collect()) else {
            return Ok(Err(Obstacle::NoRest));
        };
        let found: Vec<_> =
            points.iter().map(|point| &plain.inverse * DVector::from_row_slice(&point[held..])).collect();
        let Some(frame) = Self::shaped(system, [&entry, &step], &plain, &places, &found, &jacobian) else {
            return Ok(Err(Obstacle::Unstable));
        };
        let mut offsets = vec![0.0_f64; states.len()];
        for at in &places {
            let gap = frame.rest_at(at) - plain.rest_at(at);
            for ((offset, state), &gap) in offsets.iter_mut().zip(states).zip(&gap) {
                *offset = offset.max(state.wrapped(gap).abs());
            }
        }
        Ok(Ok((frame, offsets)))
    }

    /// For a task, which has no rest point: each variable over its range, with an RMS radius of about one in all.
    pub fn spanning(design: &TaskDesign, system: &System<'_>) -> Option<Self> {
        let (states, controls) = (&design.ranges()[..design.problem().states.len()], &design.problem().controls);
        let spread = |size: fn(Interval) -> f64| {
            let controls: Vec<f64> = controls.iter().map(|control| size(control.limits.bounded())).collect();
            DVector::from_vec(system.spread(&states.iter().copied().map(size).collect::<Vec<_>>(), &controls))
        };
        let middles = Tape::trace(system.held(), |graph, _| graph.constants(spread(Interval::middle).as_slice()));
        Self::plain(middles, &(spread(Interval::scale) * (states.len() as f64 / 3.0).sqrt()))
    }

    /// The frame of Lyapunov's equation, scaled so that the start range has an RMS radius of about one.
    pub(super) fn shaped(
        system: &System<'_>,
        programs: [&Program; 2],
        plain: &Self,
        places: &[Vec<f64>],
        offsets: &[DVector<f64>],
        jacobian: &DMatrix<f64>,
    ) -> Option<Self> {
        let terms: Vec<_> = places.iter().map(|at| DVector::from_vec(monomials_at(at))).collect();
        let terms = DMatrix::from_columns(&terms);
        let offset = DMatrix::from_columns(offsets) * terms.transpose() * (&terms * terms.transpose()).try_inverse()?;
        let centre = |at: &[f64]| &plain.matrix * (&offset * DVector::from_vec(monomials_at(at)));
        let weights = spreads(system, programs, centre).map(|spread| spread.square().recip());
        let metric = lyapunov(jacobian, DMatrix::from_diagonal(&weights))?;
        let size: f64 = metric.diagonal().iter().take(system.problem().states.len()).sum::<f64>() / 3.0;
        let root = (metric / size).cholesky()?.l().transpose();
        let step = &root * jacobian * root.clone().try_inverse()?;
        let powers = std::iter::successors(Some(step.clone()), |power| Some(power * &step));
        let half_life = 1 + powers.take(LONGEST_HALF_LIFE).take_while(|power| power.norm() > 0.5).count();
        Some(Self { half_life, ..Self::new(plain.goal.clone(), offset, root * &plain.matrix)? })
    }
}

/// A program's value at a point, and its Jacobian.
pub(super) type Linearised = (Vec<f64>, DMatrix<f64>);

/// A program's value and Jacobian at each point, taken from the image of a tiny set. NaN where it fails.
pub(super) fn linearised(program: &Program) -> impl FnMut(&[Vec<f64>]) -> Vec<Linearised> {
    let (mut engine, mut sets, mut reports) =
        (engine(program), Sets::new(program.inputs), Reports::filled(Lanes::default()));
    move |points| {
        let (mut images, size) = (Vec::new(), program.outputs.len());
        for points in points.chunks(LANES) {
            for (lane, point) in points.iter().enumerate() {
                sets.place(lane, point, |i, k| if i == k { POINT } else { 0.0 });
            }
            engine.advance(&mut sets, std::array::from_fn(|lane| lane < points.len()), &Lanes::default(), &mut reports);
            images.extend((0..points.len()).map(|lane| {
                let spoiled = if reports.magnitude.0[lane] < LARGEST { 0.0 } else { f64::NAN };
                let value = (0..size).map(|k| sets.centre(lane, k) + spoiled).collect();
                (value, DMatrix::from_fn(size, size, |k, i| sets.linear(lane, i, k) / POINT))
            }));
        }
        images
    }
}

/// Newton's method from each point. Also returns the moving coordinates' Jacobian at the first.
pub(super) fn rest_points(step: &Program, mut points: Vec<Vec<f64>>) -> Option<(Vec<Vec<f64>>, DMatrix<f64>)> {
    let (mut map, held, size) = (linearised(step), step.held, step.outputs.len() - step.held);
    let moving = |jacobian: &DMatrix<f64>| jacobian.view((held, held), (size, size)).into_owned();
    for _ in 0..NEWTON_STEPS {
        let (images, mut converged) = (map(&points), true);
        for (point, (image, jacobian)) in points.iter_mut().zip(&images) {
            let residual = DVector::from_fn(size, |k, _| image[held + k] - point[held + k]);
            let change = (DMatrix::identity(size, size) - moving(jacobian)).try_inverse()? * residual;
            point[held..].iter_mut().zip(&change).for_each(|(entry, change)| *entry += change);
            converged &= change.norm() < CONVERGED;
        }
        if converged {
            return Some((points, moving(&images[0].1)));
        }
    }
    None
}

/// The RMS distance from `rest` of each plain coordinate, over a few runs that end nearer to it than they began.
pub(super) fn spreads(
    system: &System<'_>,
    [entry, step]: [&Program; 2],
    rest: impl Fn(&[f64]) -> DVector<f64>,
) -> DVector<f64> {
    let (held, mut rng, mut map) = (step.held, random::stream(0, 0), linearised(step));
    // Every other run starts near the middle, in case those from further out are lost.
    let mut start = |run: usize| {
        (0..system.axes()).map(|_| random::uniform(&mut rng, -1.0, 1.0) * [1.0, 0.2][run % 2]).collect::<Vec<_>>()
    };
    let starts: Vec<Vec<f64>> = (0..RUNS).map(&mut start).collect();
    let mut points: Vec<Vec<f64>> = linearised(entry)(&starts).into_iter().map(|(value, _)| value).collect();
    let rests: Vec<_> = starts.iter().map(|start| rest(&start[..held])).collect();
    let offset = |run: usize, point: &[f64]| DVector::from_row_slice(&point[held..]) - &rests[run];
    let mut squares = vec![DVector::zeros(system.moving()); RUNS];
    for _ in 0..system.problem().horizon.min(500) {
        for (run, point) in points.iter().enumerate() {
            squares[run] += offset(run, point).map(f64::square);
        }
        points = map(&points).into_iter().map(|(value, _)| value).collect();
        if (0..RUNS).all(|run| offset(run, &points[run]).norm() < HOME) {
            break;
        }
    }
    let arrived = (0..RUNS).filter(|&run| offset(run, &points[run]).norm() < 0.1);
    let spreads = arrived.fold(DVector::zeros(system.moving()), |sum, run| sum + &squares[run]).map(f64::sqrt);
    let largest = spreads.max();
    spreads.map(|spread| if largest > 0.0 { (spread / largest).max(LEAST_SPREAD) } else { 1.0 })
}
