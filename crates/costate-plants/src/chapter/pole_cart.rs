//! A pole hinged on a cart.

use costate_autodiff::Number;

use crate::{Control, Plant, Problem, ProblemError, Signals, State, Time};

const GRAVITY: f64 = 9.8;
const CART_FRICTION: f64 = 5e-4;
const HINGE_FRICTION: f64 = 2e-6;

/// What the cost asks of a [`PoleCart`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Keep the pole up: `θ²/4`.
    Angle,
    /// Also bring the cart home: `θ²/4 + x²/4`.
    AngleAndPosition,
}

/// A cart of 1 kg with a pole of 0.1 kg per metre, pushed by a force in newtons.
///
/// The states are `x, ẋ, ẍ, θ, θ̇, θ̈`, where the accelerations are those of the step just ended. They are held over
/// each step. The chapter's utility is a reward: the negative of this cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoleCart {
    dt: f64,
    position_weight: f64,
    per_mass: f64,
    /// The pole's mass times half its length, over the whole mass.
    lever: f64,
    /// Two thirds of the pole's length.
    swing: f64,
    damping: f64,
}

impl PoleCart {
    /// Where the states hold the cart's position. Its speed and acceleration follow.
    pub const POSITION: usize = 0;
    /// Where the states hold the pole's angle. Its speed and acceleration follow.
    pub const ANGLE: usize = 3;
    /// The ranges by which the chapter scales the states.
    pub const RANGES: [f64; 6] = [4.0, 4.0, 12.0, 1.6, 3.5, 15.0];
    /// The largest force.
    pub const FORCE: f64 = 15.0;

    /// With a pole of `length` metres, sampled every `dt` seconds. The chapter's are 1 and 0.05.
    pub fn new(task: Task, length: f64, dt: f64) -> Self {
        let (pole_mass, position_weight) = (length / 10.0, if task == Task::Angle { 0.0 } else { 1.0 });
        let (moment, per_mass) = (pole_mass * length / 2.0, 1.0 / (1.0 + pole_mass));
        let (lever, swing, damping) = (moment * per_mass, length * 2.0 / 3.0, HINGE_FRICTION / moment);
        Self { dt, position_weight, per_mass, lever, swing, damping }
    }

    /// As a problem of 30 seconds that starts at rest, within `position` metres and `angle` radians of home.
    pub fn problem(&self, position: f64, angle: f64) -> Result<Problem, ProblemError> {
        let starts = [("x", position), ("x_dot", 0.0), ("x_ddot", 0.0)].into_iter();
        let starts = starts.chain([("theta", angle), ("theta_dot", 0.0), ("theta_ddot", 0.0)]);
        let builder = Problem::builder(self.dt, (30.0 / self.dt).round() as usize);
        let builder = starts.fold(builder, |builder, (name, size)| builder.state(State::new(name, -size, size)));
        builder.control(Control::new("force", -Self::FORCE, Self::FORCE)).build(self)
    }

    /// Moves one coordinate and its speed on at a constant acceleration.
    #[inline(always)]
    fn advance<N: Number>(&self, now: &[N], acceleration: N, next: &mut [N]) {
        next[0] = now[0] + now[1] * self.dt + acceleration * (self.dt * self.dt / 2.0);
        next[1] = now[1] + acceleration * self.dt;
        next[2] = acceleration;
    }
}

impl Plant for PoleCart {
    const TIME: Time = Time::Discrete;

    #[inline(always)]
    fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
        let (cart, pole) = at.state.split_at(Self::ANGLE);
        let (sine, cosine, turning) = (pole[0].sin(), pole[0].cos(), pole[1]);
        let force = at.control[0] - cart[1].sign() * CART_FRICTION;
        let push = force * self.per_mass + turning.square() * self.lever * sine;
        let inertia = cosine.square() * -self.lever + self.swing;
        let angular = (sine * GRAVITY - turning * self.damping - cosine * push) / inertia;
        self.advance(cart, push - cosine * self.lever * angular, next);
        self.advance(pole, angular, &mut next[Self::ANGLE..]);
    }

    #[inline(always)]
    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
        (at.state[Self::ANGLE].square() + at.state[Self::POSITION].square() * self.position_weight) * 0.25
    }
}
