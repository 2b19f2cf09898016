//! A plant that has each of its situations twice, as `q` and `−q` are one attitude.
//!
//! Where a free state changes its sign, so may the effect of the controls, and no one linear law serves both sides.
//! If the problem is the same on both, laws are shown only the side on which that state is positive.

use std::collections::VecDeque;

use costate_autodiff::{Number, Tape, random};
use costate_plants::{Interval, Local, Problem};

/// Points at which the symmetry is tried, and the relative difference that counts as rounding.
const PROBES: usize = 16;
const ROUNDING: f64 = 1e-9;

/// A change of sign in some states that leaves the equations, the cost and the limits as they are.
#[derive(Clone, Debug)]
pub(super) struct Mirror {
    /// The free state whose sign tells the two sides apart.
    pub pivot: usize,
    /// Per state, −1 if it changes its sign, and else 1.
    pub signs: Vec<f64>,
}

impl Mirror {
    /// The symmetry, if there is one that bears on a state that must rest.
    pub fn find(problem: &Problem) -> Option<Self> {
        let straddles = |&index: &usize| {
            let state = &problem.states[index];
            state.free && !state.angle && state.start.low < 0.0 && state.start.high > 0.0
        };
        let mut candidates = (0..problem.states.len()).filter(straddles).map(|pivot| Self::around(problem, pivot));
        candidates.find(|mirror| {
            problem.states.iter().zip(&mirror.signs).any(|(state, &sign)| !state.free && sign < 0.0)
                && mirror.holds(problem)
        })
    }

    /// Starts the pivot at the far end of its range, which is then where the plant is linearised.
    pub fn place_pivot(&self, problem: &mut Problem) {
        let start = &mut problem.states[self.pivot].start;
        let end = start.high.max(-start.low);
        *start = Interval::new(end, end);
    }

    /// The only signs that could be a symmetry: from the controls on, each slope that turns with the pivot turns one.
    fn around(problem: &Problem, pivot: usize) -> Self {
        let (states, controls) = (problem.states.len(), problem.controls.len());
        let mut equations = Local::new(&problem.dynamics.equations, states + controls);
        let mut point: Vec<f64> = problem.ranges().iter().map(|range| range.middle()).collect();
        let [here, there] = [1.0, -1.0].map(|side| {
            point[pivot] = side * problem.states[pivot].start.radius();
            equations.jacobian(&point)
        });
        let mut signs = [vec![0.0; states], vec![1.0; controls]].concat();
        signs[pivot] = -1.0;
        let mut known: VecDeque<usize> = (states..states + controls).collect();
        while let Some(cause) = known.pop_front() {
            for state in 0..states {
                let turn = (here[(state, cause)] * there[(state, cause)]).sign();
                if signs[state] == 0.0 && turn != 0.0 {
                    signs[state] = signs[cause] * turn;
                    known.push_back(state);
                }
            }
        }
        Self { pivot, signs: signs[..states].iter().map(|&sign| if sign < 0.0 { -1.0 } else { 1.0 }).collect() }
    }

    fn holds(&self, problem: &Problem) -> bool {
        let (ranges, limits, mut rng) = (problem.ranges(), problem.all_limits(), random::stream(0, 7));
        let reflected = |mut values: Vec<f64>| {
            values.iter_mut().zip(&self.signs).for_each(|(value, sign)| *value *= sign);
            values
        };
        let same = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= ROUNDING * (a.abs() + b.abs()));
        (0..PROBES).all(|_| {
            let point: Vec<f64> = ranges.iter().map(|range| range.draw(&mut rng)).collect();
            let image = reflected(point.clone());
            let both = |tape: &Tape| [&point, &image].map(|at| tape.evaluate(at));
            let ([motion, mirrored], [cost, again]) = (both(&problem.dynamics.equations), both(&problem.cost()));
            let alike = |(bounds, [value, other]): (Interval, [Vec<f64>; 2])| {
                same(&value, &other) || (bounds.low == -bounds.high && same(&value, &[-other[0]]))
            };
            same(&reflected(motion), &mirrored)
                && same(&cost, &again)
                && limits.iter().map(|limit| (limit.bounds, both(&limit.value))).all(alike)
        })
    }
}
