//! Whether any commands bring one start to rest within the limits, whatever they cost.
//!
//! An unstable plant is lost long before the end of a poor first guess, so the horizon is doubled in stages, and each
//! begins from the best runs of the one before.

use costate_autodiff::{LANES, Machine, Number, Pack, Tape, Var, random};
use costate_plants::{Interval, Signals};

use super::descent::{Descent, Path};
use super::stage::Stage;
use super::terminal::Terminal;
use super::{Doubles, Optimiser, TooLarge};
use crate::closed_loop::{ClosedLoop, Start, unpacked};
use crate::design::{Design, RestPoint};

/// The lengths tried, in horizons. A run may take four to settle.
const LENGTHS: [f64; 7] = [0.0625, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0];
/// Factors on the penalties, in turn.
const STRICTNESS: [f64; 4] = [1e-3, 1e-1, 1e1, 1e3];
const END_PRICE: f64 = 1e2;
/// A penalty always leaves a small breach, so it begins inside each limit, by this share of the way to the limit.
const ROOM: f64 = 5e-3;
/// A stage ends once it gains less than this share of its cost.
const TOLERANCE: f64 = 1e-3;

/// A run from a start to rest, with every limit kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Feasible {
    /// Per step, the controls as they act on the plant.
    pub controls: Vec<Vec<f64>>,
}

/// Searches for a run that ends with each state within its entry of `tolerances` of rest, in four horizons at most.
///
/// The plant has the start's parameters and references, and no noise. Limits are kept between the samples too. The
/// guesses are the run of `system`, regulation to rest, and random pushes. The search is local, so `None` is no proof.
pub fn feasible_run(
    design: &Design,
    system: &ClosedLoop,
    start: &Start,
    tolerances: &[f64],
) -> Result<Option<Feasible>, TooLarge> {
    let (problem, rest) = (design.problem(), design.rest(&start.reference));
    let optimiser = Optimiser::on(design, || stage(design, start, &rest))?;
    let (stage, width) = (&optimiser.stage, optimiser.stage.width());
    let resting = stage.row(|_| [&rest.state, &rest.control, &start.reference]);
    let first = stage.row(|_| [&start.state, &start.rest_control, &start.reference]);
    let path = Path { rows: first.clone(), cost: Doubles::default() };
    let mut descent = Descent::new(design, stage, path, Terminal::pinned(design, &resting, END_PRICE));
    let (mut judge, mut rng) = (Machine::new(&judge(design, stage, start)), random::stream(0, 9));

    for length in LENGTHS {
        let steps = (length * problem.horizon as f64).ceil() as usize;
        // The first lanes go straight for rest, and the others are pushed off that course, in case it is a trap.
        let pushes: Vec<Doubles> = (0..stage.controls)
            .map(|_| Doubles::from_fn(|lane| if lane < 2 || length > 1.0 { 0.0 } else { random::normal(&mut rng) }))
            .collect();
        descent.extend(steps, |time| {
            let control = |j: usize| match time < problem.controls[j].delay {
                true => first[j],
                false => resting[j] + pushes[j] * stage.reach(design, j),
            };
            (0..stage.controls).map(control).chain(resting[stage.controls..].iter().copied()).collect()
        });
        if length == 1.0 {
            let own = optimiser.follow(system, std::slice::from_ref(start));
            descent.best.rows.iter_mut().zip(own.rows).for_each(|(entry, own)| entry.0[0] = own.lane(0));
        }
        let stages = if !stage.has_penalties() { &[1.0] } else { &STRICTNESS[..if length < 1.0 { 2 } else { 4 }] };
        for &strictness in stages {
            let least = descent.reprice(strictness).0.into_iter().fold(f64::INFINITY, f64::min);
            descent.descend((optimiser.iterations / 4).max(4), TOLERANCE * least * LANES as f64);

            let (rows, end) = descent.best.rows.split_at(steps * width);
            let breaches = rows.chunks(width).fold(Doubles::default(), |sum, row| sum + judge.run(&[row])[0]);
            let mut errors = vec![Doubles::default(); stage.states];
            stage.errors(end, &resting, &mut errors);
            let arrives = |lane: usize| {
                let near = |index: usize| errors[index].lane(lane).abs() <= tolerances[index];
                (0..problem.states.len()).all(|index| problem.states[index].free || near(index))
            };
            if let Some(lane) = (0..LANES).find(|&lane| breaches.lane(lane) == 0.0 && arrives(lane)) {
                let acting = |row: &[Doubles]| {
                    let signals = stage.signals(problem, &unpacked(row, lane), &start.parameter);
                    problem.shape().split(&signals).control.to_vec()
                };
                return Ok(Some(Feasible { controls: rows.chunks(width).map(acting).collect() }));
            }
        }
    }
    Ok(None)
}

/// A step that costs the squares of the errors from rest. The problem's own cost has no bearing on what can be done.
fn stage(design: &Design, start: &Start, rest: &RestPoint) -> Stage {
    let problem = design.problem();
    let points = [(&start.state, &start.rest_control), (&rest.state, &rest.control)]
        .map(|(state, control)| problem.point(state, control, &start.reference));
    let known = Tape::trace(problem.shape().inputs(), |_, at| {
        watched(design, problem.shape().split(at)).into_iter().map(|(value, _)| value).collect()
    });
    let known = points.map(|point| known.evaluate(&point));
    Stage::new(design, &start.parameter, 1.0, |at| {
        let graph = at.state[0].graph();
        let states = (0..at.state.len()).filter(|&index| !problem.states[index].free);
        let states = states.map(|i| problem.states[i].wrapped(at.state[i] - rest.state[i]) / design.scales()[i]);
        let controls = (0..at.control.len()).map(|j| (at.control[j] - rest.control[j]) / design.reach()[j]);
        let penalties = watched(design, at).into_iter().enumerate().map(|(index, (value, bounds))| {
            let way = |end: f64| known.iter().map(|it| (it[index] - end).abs().finite_or(0.0)).fold(0.0, f64::max);
            let (down, up) = (way(bounds.low), way(bounds.high));
            let unit = Some(down.max(up)).filter(|unit| unit.is_normal()).unwrap_or(bounds.scale());
            (Interval::new(bounds.low + ROOM * down, bounds.high - ROOM * up).excess(value) / unit).square()
        });
        [graph.sum(states.chain(controls).map(Var::square)) * design.cost_scale(), graph.sum(penalties)]
    })
}

/// From a row of the stage's inputs to zero, if the step keeps every limit.
fn judge(design: &Design, stage: &Stage, start: &Start) -> Tape {
    Tape::trace(stage.width(), |graph, row| {
        let signals = stage.signals(design.problem(), row, &start.parameter);
        let watched = watched(design, design.problem().shape().split(&signals));
        vec![graph.sum(watched.into_iter().map(|(value, bounds)| bounds.excess(value).abs()))]
    })
}

/// The values that no plain bound on the optimiser's controls keeps within their limits, with those limits.
fn watched<'g>(design: &Design, at: Signals<'_, Var<'g>>) -> Vec<(Var<'g>, Interval)> {
    let (problem, no_drift) = (design.problem(), vec![at.state[0].constant(0.0); at.state.len()]);
    let limits = problem.all_limits().into_iter().flat_map(|limit| {
        design.sampled().excursion(&limit, at, &no_drift).extremes.map(|extreme| (extreme, limit.bounds))
    });
    let slow = problem.controls.iter().zip(at.control).filter(|(control, _)| control.rate.is_some());
    limits.chain(slow.map(|(control, &value)| (value, control.limits))).collect()
}
