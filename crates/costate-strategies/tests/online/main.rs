//! The on-line learners, against differences, the Riccati solution and one another.

mod exact;
mod faults;
mod plants;
mod regulation;

use costate_autodiff::Number;
use costate_critics::riccati::LinearQuadratic;
use costate_plants::{Control, Plant, Problem, Signals, State, Time};
use costate_strategies::online::model::{Compiled, Model};
use costate_strategies::online::{
    ActorSettings, CriticSettings, Input, Kind, Learner, Lesson, NetworkSettings, Plan, Settings, Strategy,
};
use nalgebra::DMatrix;

const DISCOUNT: f64 = 0.8;

/// Unstable without control.
#[derive(Clone, Copy)]
struct Linear;

const LINEAR: Compiled<Linear, 2, 1> = Compiled(Linear);

impl Plant for Linear {
    const TIME: Time = Time::Discrete;

    fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
        next[0] = at.state[0] * 0.9 + at.state[1] * 0.3 + at.control[0] * 0.1;
        next[1] = at.state[0] * 0.2 + at.state[1] * 0.6 + at.control[0] * 0.8;
    }

    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
        (at.state[0].square() + at.state[1].square() + at.control[0].square()) * 0.25
    }
}

impl Linear {
    fn problem() -> Problem {
        let builder = Problem::builder(1.0, 10).state(State::new("x", -1.0, 1.0)).state(State::new("y", -1.0, 1.0));
        builder.control(Control::new("u", -9.0, 9.0)).build(&Self).unwrap()
    }

    /// The best `K` of `u = −K x`.
    fn gain() -> [f64; 2] {
        let (a, b) = (DMatrix::from_row_slice(2, 2, &[0.9, 0.3, 0.2, 0.6]), DMatrix::from_row_slice(2, 1, &[0.1, 0.8]));
        let problem = LinearQuadratic::new(a, b, DMatrix::identity(2, 2), DMatrix::identity(1, 1));
        let gain = problem.discounted(DISCOUNT).solve().unwrap().gain;
        [gain[0], gain[1]]
    }

    /// A linear actor and a quadratic critic.
    fn settings(kind: Kind) -> Settings {
        let mut inputs = Input::states(&[1.0; 2]);
        let actor = ActorSettings::unbounded(NetworkSettings::linear(inputs.clone(), 0.01), 1);
        inputs.extend(kind.is_action_dependent().then_some(Input::control(0, 1.0)));
        let critic = CriticSettings::new(kind, NetworkSettings::quadratic(inputs, 0.05));
        Settings::new(actor, CriticSettings { discount: DISCOUNT, ..critic })
    }

    /// Short runs from random starts.
    fn plan(kind: Kind, runs: usize) -> Plan {
        let exploration = if kind.is_action_dependent() { vec![0.5] } else { Vec::new() };
        Plan { exploration, ..Plan::new(vec![Lesson::within(&[1.0; 2], 2)], runs) }
    }
}

/// The weights of the actor, and then of the critic.
fn weights<M: Model<f64>, S: Strategy>(learner: &Learner<f64, M, S>) -> Vec<f64> {
    [learner.actor().network.weights(), learner.critic().network.weights()].concat()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
    let close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance * size);
    assert!(close, "found {found:?}, expected {expected:?}");
}

/// The gradient by central differences, whose error is of order 10⁻¹⁰.
fn differences(at: &[f64], mut function: impl FnMut(&[f64]) -> f64) -> Vec<f64> {
    let mut nudged = |index: usize, by: f64| {
        let mut point = at.to_vec();
        point[index] += by;
        function(&point)
    };
    (0..at.len()).map(|index| (nudged(index, 1e-5) - nudged(index, -1e-5)) / 2e-5).collect()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
