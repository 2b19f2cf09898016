//! Stability at rest, from the loop's Jacobian with the controller's memory in it.

use costate_autodiff::{LANES, Number, Pack};
use costate_controllers::closed_loop::unpacked;
use costate_critics::riccati::spectral_radius;
use costate_plants::{Local, Problem};
use nalgebra::DMatrix;

use crate::ascent::Derivatives;
use crate::cases::Case;
use crate::motion::{never_rests, roams};
use crate::settling::{Rule, STILL};

type Matrix = DMatrix<f64>;

/// The most steps over which Jacobians are multiplied where nothing rests, and the most multiplications in that.
const MOST_FACTORS: usize = 1_000;
const MOST_WORK: usize = 1_000_000_000;
/// A mode this close to neither moving nor showing in the states is taken to do neither.
const NEUTRAL: f64 = 1e-7;

/// Per case, by how much a small push away from rest grows in each step, in the long run.
pub fn growth(rule: &Rule<'_>, derivatives: &Derivatives, cases: &[Case]) -> Vec<f64> {
    let (problem, roaming) = (rule.design.problem(), roams(rule.design));
    let (size, varying) = (derivatives.smooth.step.inputs(), derivatives.smooth.memory.end);
    let mut local = Local::from_halves(&derivatives.halves, derivatives.smooth.step.outputs().len());
    let units: Vec<f64> = (0..varying).map(|index| rule.scales.get(index).copied().unwrap_or(1.0)).collect();
    let affordable = (MOST_WORK / varying.pow(3)).clamp(10, MOST_FACTORS);
    let steps = if never_rests(rule.design) { problem.horizon.min(affordable) } else { 1 };
    // A push leaves a roaming state out of step for good, so it counts as a signal from outside.
    let drives = |index: usize| roaming && problem.states.get(index).is_some_and(|state| state.free);
    let growth = |mut point: Vec<f64>| {
        let (mut product, mut factors) = (Matrix::identity(varying, varying), 0);
        while factors < steps && (1e-100..1e100).contains(&product.amax()) {
            let scaled = |row: usize, column: usize, entry: f64| {
                if drives(column) { 0.0 } else { entry * units[column] / units[row] }
            };
            product = jacobian(&mut local, &point, &units).map_with_location(scaled) * product;
            point = local.values(&point)[..size].to_vec();
            factors += 1;
        }
        spectral_radius(&visible(problem, product)).powf(1.0 / factors as f64).finite_or(f64::INFINITY)
    };
    cases.chunks(LANES).flat_map(|cases| resting_points(rule, derivatives, cases)).map(growth).collect()
}

/// Where the loop stands still when it starts at rest. If it does not: at rest, once its memory has filled.
fn resting_points(rule: &Rule<'_>, derivatives: &Derivatives, cases: &[Case]) -> Vec<Vec<f64>> {
    let problem = rule.design.problem();
    let (mut machine, mut variables) = (derivatives.machine.clone(), derivatives.variables(cases));
    let mut advance = |variables: &mut Vec<_>, steps: usize| {
        for _ in 0..steps {
            let size = variables.len();
            let next = &machine.run(&[variables])[..size];
            variables.copy_from_slice(next);
        }
    };
    advance(&mut variables, if never_rests(rule.design) { problem.horizon } else { 3 });
    let mut points: Vec<_> = (0..cases.len()).map(|lane| unpacked(&variables, lane)).collect();
    let mut moving: Vec<usize> = (0..cases.len()).filter(|_| !never_rests(rule.design)).collect();
    for _ in rule.checkpoints() {
        if moving.is_empty() {
            break;
        }
        // Looking one step back as well tells a standstill from a cycle that fits the window.
        let long_ago = variables.clone();
        advance(&mut variables, rule.window() - 1);
        let lately = variables.clone();
        advance(&mut variables, 1);
        moving.retain(|&lane| {
            let near = |index: usize, other: f64, bound: f64| {
                let gap = variables[index].lane(lane) - other;
                problem.states[index].wrapped(gap).abs() <= bound * rule.scales[index]
            };
            let still = (0..problem.states.len()).filter(|&index| !problem.states[index].free).all(|index| {
                [&long_ago, &lately].iter().all(|before| near(index, before[index].lane(lane), STILL))
                    && near(index, cases[lane].rest[index], 1.0)
            });
            if still {
                points[lane] = unpacked(&variables, lane);
            }
            !still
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

/// The part of the loop that bears on the states that must rest.
fn visible(problem: &Problem, matrix: Matrix) -> Matrix {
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
    let hidden = kept.len() - resting;
    for _ in 0..hidden {
        if (spectral_radius(&matrix) - 1.0).abs() > 1e-4 {
            break;
        }
        let motion = (&matrix - Matrix::identity(kept.len(), kept.len())).columns(resting, hidden).into_owned();
        let found = motion.norm().is_finite().then(|| motion.try_svd(false, true, f64::EPSILON, 1_000)).flatten();
        let neutral = found.filter(|svd| svd.singular_values[hidden - 1] < NEUTRAL).and_then(|svd| svd.v_t);
        let Some(directions) = neutral else { break };
        let mode = directions.row(hidden - 1).transpose().insert_rows(0, resting, 0.0);
        let others = Matrix::identity(kept.len(), kept.len()) - &mode * mode.transpose();
        matrix = &others * matrix * &others;
    }
    matrix
}
