//! The loop's Jacobian at rest, with the controller's memory in it, and what late or weak actuators make of that.

use costate_autodiff::{LANES, Number, Pack};
use costate_controllers::closed_loop::unpacked;
use costate_controllers::design::Design;
use costate_plants::{Local, Problem, Signals, StateKind, Time};
use nalgebra::DMatrix;

use crate::ascent::Derivatives;
use crate::cases::Case;
use crate::frequency::{Cut, LoopResponse};
use crate::motion::{never_rests, roams};
use crate::radius::radius;
use crate::settling::window_steps;

type Matrix = DMatrix<f64>;

/// The most steps over which Jacobians are multiplied where nothing rests.
const MOST_FACTORS: usize = 1_000;
/// A mode this close to neither moving nor showing in the states is taken to do neither.
const NEUTRAL: f64 = 1e-7;
/// In scales, how little a loop at a standstill moves in a window.
const STILL: f64 = 1e-4;
/// The most controls times the square of the loop's size for which frequency responses are worked out.
const MOST_RESPONSE_WORK: usize = 20_000;
/// The share by which its memory may still change in one.
const LEARNT: f64 = 1e-2;
/// The windows in which it may come to a standstill.
const MOST_WINDOWS: usize = 17;

/// The loop near one rest point, or near a run if nothing rests. States are in scales.
#[derive(Debug)]
pub struct Linearisation<'a> {
    design: &'a Design,
    /// Per control, where the command that acted last lies among the variables.
    acted: Vec<usize>,
    /// The variables at each step, and the Jacobian there.
    steps: Vec<(Vec<f64>, Matrix)>,
    /// Per step, once asked for: the slopes by the states and controls of the next states, and of the equations.
    plant: Vec<[Matrix; 2]>,
}

/// A further delay of the commands, for one [`Linearisation`].
#[derive(Debug)]
pub struct Lateness {
    /// Its whole samples.
    whole: usize,
    /// Per step, what the older commands add to the next states during the fraction that is left.
    early: Vec<Matrix>,
}

impl<'a> Linearisation<'a> {
    /// One per case. Where nothing rests, each is as long as about `work` multiplications allow.
    pub fn all(design: &'a Design, derivatives: &Derivatives, cases: &[Case], work: usize) -> Vec<Self> {
        let (problem, smooth, roaming) = (design.problem(), &derivatives.smooth, roams(design));
        let (size, varying) = (smooth.step.inputs(), smooth.memory.end);
        let mut local = Local::from_halves(&derivatives.halves, smooth.step.outputs().len());
        let units: Vec<f64> = (0..varying).map(|index| design.scales().get(index).copied().unwrap_or(1.0)).collect();
        let affordable = (work / varying.pow(3)).clamp(10, MOST_FACTORS);
        let count = if never_rests(design) { problem.horizon.min(affordable) } else { sensors_period(problem) };
        // A push leaves a roaming state out of step for good, so it counts as a signal from outside.
        let drives = |index: usize| roaming && problem.states.get(index).is_some_and(|state| state.free);
        let scaled = |row: usize, column: usize, entry: f64| {
            if drives(column) { 0.0 } else { entry * units[column] / units[row] }
        };
        let linearise = |mut point: Vec<f64>| {
            let step = |_| {
                let (jacobian, next) = (jacobian(&mut local, &point, &units), local.values(&point)[..size].to_vec());
                (std::mem::replace(&mut point, next), jacobian.map_with_location(scaled))
            };
            Self { design, acted: smooth.acted(), steps: (0..count).map(step).collect(), plant: Vec::new() }
        };
        cases.chunks(LANES).flat_map(|cases| resting_points(design, derivatives, cases)).map(linearise).collect()
    }

    /// By how much a small push grows in each step, in the long run.
    pub fn growth(&self) -> f64 {
        self.growth_of(self.steps.iter().map(|(_, jacobian)| jacobian.clone()), 0.0)
    }

    /// Adds the plant's own slopes, which [`Linearisation::growth_with`] needs.
    pub fn with_actuators(mut self, [step, equations]: &mut [Local; 2]) -> Self {
        let (shape, scales) = (self.design.problem().shape(), self.design.scales());
        let slopes = |(variables, jacobian): &(Vec<f64>, Matrix)| {
            let (reference, parameter) = variables[jacobian.nrows()..].split_at(shape.references);
            let (control, change) =
                (self.acted.iter().map(|&at| variables[at]).collect::<Vec<_>>(), vec![0.0; shape.controls]);
            let at =
                Signals { state: &variables[..shape.states], control: &control, reference, parameter, change: &change };
            [&mut *step, &mut *equations].map(|local| {
                let slopes = local.jacobian(&at.groups().concat()).rows(0, shape.states).into_owned();
                slopes.map_with_location(|row, column, it| it * scales.get(column).unwrap_or(&1.0) / scales[row])
            })
        };
        self.plant = self.steps.iter().map(slopes).collect();
        self
    }

    /// What [`Linearisation::growth_with`] needs to know of a delay of so many more samples.
    pub fn lateness(&self, delay: f64) -> Lateness {
        let early = self.plant.iter().map(|plant| self.early_part(plant, delay.fract())).collect();
        Lateness { whole: delay as usize, early }
    }

    /// The growth if each control's gain is multiplied by its factor, and all act later.
    /// One below `harmless` may be overstated, up to that.
    pub fn growth_with(&self, gains: &[f64], lateness: &Lateness, harmless: f64) -> f64 {
        let (states, controls, whole) = (self.design.scales().len(), gains.len(), lateness.whole);
        let changed = |step: usize| {
            let ((_, jacobian), plant, early) = (&self.steps[step], &self.plant[step], &lateness.early[step]);
            // After the loop's own variables come, per control, the commands that acted two and more steps ago.
            let (own, size) = (jacobian.nrows(), jacobian.nrows() + whole * controls);
            let mut changed = jacobian.clone().resize(size, size, 0.0);
            for (control, (&acted, &gain)) in self.acted.iter().zip(gains).enumerate() {
                let place = |age: usize| if age == 1 { acted } else { own + control * whole + age - 2 };
                (2..whole + 2).for_each(|age| changed[(place(age), place(age - 1))] = 1.0);
                let (all, early) = (plant[0].column(states + control), early.column(control));
                let present = changed.row(acted).transpose();
                let mut rows = changed.rows_mut(0, states);
                for (age, effect) in [(0, -all), (whole, (all - early) * gain), (whole + 1, early * gain)] {
                    match age {
                        0 => rows.ger(1.0, &effect, &present, 1.0),
                        _ => rows.column_mut(place(age)).axpy(1.0, &effect, 1.0),
                    }
                }
            }
            changed
        };
        self.growth_of((0..self.plant.len()).map(changed), harmless)
    }

    /// Per control, the loop's frequency response. None, if it changes from step to step or is very large.
    pub fn responses(&self) -> Vec<LoopResponse> {
        let ([(_, jacobian)], [[plant, _]]) = (&self.steps[..], &self.plant[..]) else { return Vec::new() };
        let (problem, states) = (self.design.problem(), plant.nrows());
        // What the plant does not move, such as a linear filter's covariance, is no part of the answer.
        let (mut moved, mut seen): (Vec<usize>, _) = ((0..states).collect(), 0);
        while let Some(&column) = moved.get(seen) {
            let follows = |row: &usize| jacobian[(*row, column)] != 0.0 && !moved.contains(row);
            moved.extend((0..jacobian.nrows()).filter(follows).collect::<Vec<_>>());
            seen += 1;
        }
        if self.acted.len() * moved.len().pow(2) > MOST_RESPONSE_WORK {
            return Vec::new();
        }
        let (basis, a) = jacobian.select_rows(&moved).select_columns(&moved).hessenberg().unpack();
        let response = |(control, &acted): (usize, &usize)| {
            let b = basis.rows(0, states).tr_mul(&plant.column(states + control));
            let c = jacobian.row(acted).select_columns(&moved) * &basis;
            Cut { a: &a, b, c }.response(&problem.controls[control].name, problem.dt)
        };
        self.acted.iter().enumerate().map(response).collect()
    }

    /// What the controls of the first `share` of a step add to the next states.
    fn early_part(&self, [step, equations]: &[Matrix; 2], share: f64) -> Matrix {
        let (problem, (states, size)) = (self.design.problem(), step.shape());
        let whole = step.columns(states, size - states);
        if problem.dynamics.time == Time::Discrete || share == 0.0 || !equations.norm().is_finite() {
            return whole * share;
        }
        let is_sampled = |state: usize| problem.states[state].kind == StateKind::Delayed;
        let equations = equations.map_with_location(|row, _, slope| if is_sampled(row) { 0.0 } else { slope });
        let held_for = |share: f64| {
            let flow = (equations.clone().resize_vertically(size, 0.0) * (share * problem.dt)).exp();
            flow.view((0, states), (states, size - states)).into_owned()
        };
        let mut early = held_for(1.0) - held_for(1.0 - share);
        (0..states)
            .filter(|&state| is_sampled(state))
            .for_each(|state| early.set_row(state, &(whole.row(state) * share)));
        // Friction that sticks passes nothing on, which the equations' slopes do not show.
        early.zip_map(&whole, |early, whole| if whole == 0.0 { 0.0 } else { early.finite_or(share * whole) })
    }

    fn growth_of(&self, mut factors: impl Iterator<Item = Matrix>, harmless: f64) -> f64 {
        let (mut product, mut count) = (factors.next().expect("there is at least one step"), 1);
        while let Some(factor) = factors.next().filter(|_| (1e-100..1e100).contains(&product.amax())) {
            (product, count) = (factor * product, count + 1);
        }
        visible_radius(self.design.problem(), product, harmless.powi(count))
            .powf(1.0 / f64::from(count))
            .finite_or(f64::INFINITY)
    }
}

/// The steps after which the sensors' readings come in the same pattern again.
fn sensors_period(problem: &Problem) -> usize {
    let is_period = |steps: &usize| problem.measurements.iter().all(|sensor| steps.is_multiple_of(sensor.every));
    (1..MOST_FACTORS).find(is_period).unwrap_or(MOST_FACTORS)
}

/// Where the loop stands still when it starts at rest. If it does not: at rest, once its memory has filled.
fn resting_points(design: &Design, derivatives: &Derivatives, cases: &[Case]) -> Vec<Vec<f64>> {
    let problem = design.problem();
    let (mut machine, mut variables) = (derivatives.machine.clone(), derivatives.variables(cases));
    let mut advance = |variables: &mut Vec<_>, steps: usize| {
        for _ in 0..steps {
            let size = variables.len();
            let next = &machine.run(&[variables])[..size];
            variables.copy_from_slice(next);
        }
    };
    advance(&mut variables, if never_rests(design) { problem.horizon } else { 3 });
    let mut points: Vec<_> = (0..cases.len()).map(|lane| unpacked(&variables, lane)).collect();
    let mut moving: Vec<usize> = (0..cases.len()).filter(|_| !never_rests(design)).collect();
    for _ in 0..MOST_WINDOWS {
        if moving.is_empty() {
            break;
        }
        // Looking one step back as well tells a standstill from a cycle that fits the window.
        let long_ago = variables.clone();
        advance(&mut variables, window_steps(design) - 1);
        let lately = variables.clone();
        advance(&mut variables, 1);
        moving.retain(|&lane| {
            let near = |index: usize, other: f64, bound: f64| {
                let gap = variables[index].lane(lane) - other;
                problem.states[index].wrapped(gap).abs() <= bound * design.scales()[index]
            };
            let still = (0..problem.states.len()).filter(|&index| !problem.states[index].free).all(|index| {
                [&long_ago, &lately].iter().all(|before| near(index, before[index].lane(lane), STILL))
                    && near(index, cases[lane].rest[index], 1.0)
            });
            if still {
                points[lane] = unpacked(&variables, lane);
            }
            // A filter's covariance takes longer than the states, which start at rest.
            let learning = derivatives.smooth.cells().any(|cell| {
                let (now, before) = (variables[cell].lane(lane), long_ago[cell].lane(lane));
                (now - before).abs() > LEARNT * now.abs().max(STILL)
            });
            !still || learning
        });
    }
    points
}

/// The exact Jacobian; but by differences in a column where a branch that is not taken spoils it.
fn jacobian(local: &mut Local, point: &[f64], units: &[f64]) -> Matrix {
    let mut jacobian = local.jacobian(point).rows(0, units.len()).into_owned();
    for (index, mut column) in jacobian.column_iter_mut().enumerate() {
        if column.iter().any(|entry| !entry.is_finite()) {
            let step = 1e-6 * units[index].max(point[index].abs());
            let values =
                local.values_at(|lane, at| point[at] + if at == index { [step, -step][lane % 2] } else { 0.0 });
            column.iter_mut().zip(values).for_each(|(entry, at)| *entry = (at.lane(0) - at.lane(1)) / (2.0 * step));
        }
    }
    jacobian
}

/// The spectral radius of the part of the loop that bears on the states that must rest.
fn visible_radius(problem: &Problem, matrix: Matrix, harmless: f64) -> f64 {
    let (size, states) = (matrix.nrows(), problem.states.len());
    // A cell that keeps its value, or only counts, is a constant to the loop.
    let constant =
        |row: usize| row >= states && (0..size).all(|column| matrix[(row, column)] == f64::from(row == column));
    let mut kept: Vec<usize> = (0..states).filter(|&index| !problem.states[index].free).collect();
    let (resting, mut seen) = (kept.len(), 0);
    while let Some(&row) = kept.get(seen) {
        let feeds = |column: &usize| matrix[(row, *column)] != 0.0 && !kept.contains(column) && !constant(*column);
        kept.extend((0..size).filter(feeds).collect::<Vec<_>>());
        seen += 1;
    }
    let mut matrix = matrix.select_rows(&kept).select_columns(&kept);

    // A free state and its estimate may shift together, which no resting state notices. Such modes are projected out.
    let (hidden, mut found_radius) = (kept.len() - resting, radius(&matrix, harmless));
    for _ in 0..hidden {
        if (found_radius - 1.0).abs() > 1e-4 {
            break;
        }
        let motion = (&matrix - Matrix::identity(kept.len(), kept.len())).columns(resting, hidden).into_owned();
        let found = motion.norm().is_finite().then(|| motion.try_svd(false, true, f64::EPSILON, 1_000)).flatten();
        let neutral = found.filter(|svd| svd.singular_values[hidden - 1] < NEUTRAL).and_then(|svd| svd.v_t);
        let Some(directions) = neutral else { break };
        let mode = directions.row(hidden - 1).transpose().insert_rows(0, resting, 0.0);
        let others = Matrix::identity(kept.len(), kept.len()) - &mode * mode.transpose();
        matrix = &others * matrix * &others;
        found_radius = radius(&matrix, harmless);
    }
    found_radius
}
