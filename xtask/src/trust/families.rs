//! The kinds of plant.
//!
//! In each, the actuator holds every goal with a fifth of its reach to spare, and the limits leave room to brake from
//! every start. Time is in units of the plant's main time constant.

use costate::Interval;

use super::draw::Draw;
use super::equations::Curve::{Cube, Drag, Root, Sine};
use super::equations::{Signal, Term, linear};
use super::plant::{Command, Plant, Reference, State, UNLIMITED};

/// A kind of plant.
#[derive(Clone, Copy)]
pub struct Family {
    /// What reports call it.
    pub name: &'static str,
    /// Draws one, with limits on its states and a range of goals.
    pub draw: fn(&mut Draw) -> Plant,
}

/// All of them.
pub const FAMILIES: [Family; 9] = [
    Family { name: "lag", draw: lag },
    Family { name: "integrator", draw: integrator },
    Family { name: "servo", draw: servo },
    Family { name: "unstable", draw: unstable },
    Family { name: "pendulum", draw: pendulum },
    Family { name: "oscillator", draw: oscillator },
    Family { name: "inverse-response", draw: inverse_response },
    Family { name: "tanks", draw: tanks },
    Family { name: "coupled", draw: coupled },
];

const Y: Signal = Signal::State(0);
const X: Signal = Signal::State(1);
const U: Signal = Signal::Command(0);
const GOAL: Signal = Signal::Reference(0);

/// None in a quarter of the plants, and otherwise of any order of magnitude up to `most` steps.
fn dead_time(draw: &mut Draw, most: f64) -> usize {
    if draw.chance(0.25) { 0 } else { draw.magnitude(1.0, most).round() as usize }
}

/// None in half of the plants.
fn mild(draw: &mut Draw, most: f64) -> f64 {
    if draw.chance(0.5) { 0.0 } else { draw.between(0.0, most) }
}

fn goal(most: f64) -> Vec<Reference> {
    vec![Reference::new("goal", -most, most)]
}

/// One to three lags in a row, behind a dead time.
fn lag(draw: &mut Draw) -> Plant {
    let (order, gain) = (draw.whole(1, 3), draw.between(1.4, 3.0));
    let (mut states, mut settling) = (Vec::new(), 0.0);
    for (index, name) in ["y", "x1", "x2"].into_iter().take(order).enumerate() {
        let (time, limit) =
            if index == 0 { (1.0, draw.between(1.1, 1.6)) } else { (draw.between(0.2, 1.0), UNLIMITED.high) };
        let feed =
            if index + 1 < order { linear(1.0 / time, Signal::State(index + 1)) } else { linear(gain / time, U) };
        let slope = vec![feed, linear(-1.0 / time, Signal::State(index))];
        states.push(State::new(name, 1.0, limit, slope, vec![linear(1.0, GOAL)]));
        settling += 4.0 * time;
    }
    let command = Command::new(dead_time(draw, 120.0), vec![linear(1.0 / gain, GOAL)]);
    Plant::new(draw.magnitude(0.05, 0.3), settling, states, vec![command], goal(draw.between(0.5, 1.0)))
}

/// A level that is filled and drained, behind a dead time.
fn integrator(draw: &mut Draw) -> Plant {
    let slope = vec![linear(draw.between(0.5, 2.0), U)];
    let level = State::new("y", 1.0, draw.between(1.1, 1.6), slope, vec![linear(1.0, GOAL)]);
    let command = Command::new(dead_time(draw, 40.0), vec![]);
    Plant::new(draw.magnitude(0.05, 0.25), 7.0, vec![level], vec![command], goal(draw.between(0.5, 1.0)))
}

/// A mass to be placed, perhaps against friction and drag.
fn servo(draw: &mut Draw) -> Plant {
    let forces = vec![linear(1.0, U), linear(-mild(draw, 0.8), X), Term(-mild(draw, 0.4), Drag, X)];
    let states = vec![
        State::new("y", 1.0, draw.between(1.4, 1.8), vec![linear(1.0, X)], vec![linear(1.0, GOAL)]),
        State::new("v", 0.3, draw.between(0.6, 1.5), forces, vec![]),
    ];
    let command = Command::new(draw.pick(&[0, 0, 1, 3]), vec![]);
    Plant::new(draw.magnitude(0.06, 0.25), 9.0, states, vec![command], goal(draw.between(0.5, 1.0)))
}

/// One pole in the right half-plane, as in a reactor that runs away.
fn unstable(draw: &mut Draw) -> Plant {
    let gain = draw.between(3.0, 5.0);
    let slope = vec![linear(1.0, Y), linear(gain, U)];
    let state = State::new("y", 1.0, draw.between(1.9, 2.4), slope, vec![linear(1.0, GOAL)]);
    let command = Command::new(draw.pick(&[0, 0, 1, 3]), vec![linear(-1.0 / gain, GOAL)]);
    Plant::new(draw.magnitude(0.03, 0.1), 4.0, vec![state], vec![command], goal(draw.between(0.3, 0.8)))
}

/// An inverted pendulum, held at a tilt.
fn pendulum(draw: &mut Draw) -> Plant {
    let gain = draw.between(1.6, 3.0);
    let torques = vec![Term(1.0, Sine, Y), linear(-mild(draw, 0.3), X), linear(gain, U)];
    let states = vec![
        State::new("y", 0.5, draw.between(0.9, 1.2), vec![linear(1.0, X)], vec![linear(1.0, GOAL)]),
        State::new("v", 0.3, UNLIMITED.high, torques, vec![]),
    ];
    let command = Command::new(draw.pick(&[0, 0, 1, 2]), vec![Term(-1.0 / gain, Sine, GOAL)]);
    Plant::new(draw.magnitude(0.04, 0.12), 6.0, states, vec![command], goal(draw.between(0.2, 0.4)))
}

/// A lightly damped spring, which may harden. Some are sampled so slowly that their peaks fall between the samples.
fn oscillator(draw: &mut Draw) -> Plant {
    let (hardening, damping) = (mild(draw, 0.4), draw.magnitude(0.02, 0.3));
    let gain = (1.0 + hardening) * draw.between(1.5, 3.0);
    let forces = vec![linear(-1.0, Y), Term(-hardening, Cube, Y), linear(-2.0 * damping, X), linear(gain, U)];
    let (dt, delay) = (draw.magnitude(0.1, 0.7), draw.pick(&[0, 0, 1]));
    // Until the first command acts, the spring gathers speed unopposed.
    let speed_limit = draw.between(1.0, 1.8) + 2.5 * dt * delay as f64;
    let states = vec![
        State::new("y", 1.0, draw.between(1.3, 1.9), vec![linear(1.0, X)], vec![linear(1.0, GOAL)]),
        State::new("v", 0.5, speed_limit, forces, vec![]),
    ];
    let command = Command::new(delay, vec![linear(1.0 / gain, GOAL), Term(hardening / gain, Cube, GOAL)]);
    Plant::new(dt, 12.0, states, vec![command], goal(draw.between(0.5, 1.0)))
}

/// `gain (1 − zero s) / ((1 + s)(1 + time s))`, which first moves the wrong way.
fn inverse_response(draw: &mut Draw) -> Plant {
    let (gain, zero, time) = (draw.between(1.4, 2.5), draw.between(0.3, 1.2), draw.between(0.6, 1.5));
    let slope = vec![linear((1.0 + zero) / time, X), linear(-zero * gain / time, U), linear(-1.0 / time, Y)];
    let states = vec![
        State::new("y", 1.0, draw.between(1.7, 2.3), slope, vec![linear(1.0, GOAL)]),
        State::new("x", 0.7, UNLIMITED.high, vec![linear(gain, U), linear(-1.0, X)], vec![linear(1.0, GOAL)]),
    ];
    let command = Command::new(dead_time(draw, 15.0), vec![linear(1.0 / gain, GOAL)]);
    let settling = 4.0 * (1.0 + time + zero);
    Plant::new(draw.magnitude(0.1, 0.3), settling, states, vec![command], goal(draw.between(0.5, 1.0)))
}

/// A pump fills a tank, which drains into the one whose level is held. Either may overflow.
fn tanks(draw: &mut Draw) -> Plant {
    const PUMP: f64 = 0.8;
    let (area, span) = (draw.between(0.5, 1.5), draw.between(0.2, 0.5));
    let mut tank = |name, slope| State {
        start: Interval::new(0.4, 1.6),
        limits: Interval { high: draw.between(1.7, 2.4), ..UNLIMITED },
        ..State::new(name, 0.0, 0.0, slope, vec![linear(1.0, GOAL)])
    };
    let states = vec![
        tank("y", vec![Term(1.0, Root, X), Term(-1.0, Root, Y)]),
        tank("x", vec![linear(1.0 / area, Signal::One), linear(PUMP / area, U), Term(-1.0 / area, Root, X)]),
    ];
    let rest = vec![Term(1.0 / PUMP, Root, GOAL), linear(-1.0 / PUMP, Signal::One)];
    let (command, goal) = (Command::new(dead_time(draw, 10.0), rest), Reference::new("goal", 1.0 - span, 1.0 + span));
    Plant::new(draw.magnitude(0.15, 0.4), 16.0, states, vec![command], vec![goal])
}

/// Two lags, each moved by both of two commands with unequal dead times.
fn coupled(draw: &mut Draw) -> Plant {
    let (gain, cross) = (draw.between(2.3, 3.5), [draw.between(-0.4, 0.4), draw.between(-0.4, 0.4)]);
    let inverse = 1.0 / (gain * (1.0 - cross[0] * cross[1]));
    let (mut states, mut commands, mut goals) = (Vec::new(), Vec::new(), Vec::new());
    for (own, (name, goal)) in [("y1", "goal1"), ("y2", "goal2")].into_iter().enumerate() {
        let (other, time, most) = (1 - own, draw.between(0.5, 1.5), draw.between(0.5, 1.0));
        let slope = vec![
            linear(gain / time, Signal::Command(own)),
            linear(gain * cross[own] / time, Signal::Command(other)),
            linear(-1.0 / time, Signal::State(own)),
        ];
        states.push(State::new(name, 1.0, draw.between(1.3, 1.8), slope, vec![linear(1.0, Signal::Reference(own))]));
        let rest = [(inverse, own), (-inverse * cross[own], other)].map(|(by, of)| linear(by, Signal::Reference(of)));
        commands.push(Command::new(dead_time(draw, 8.0), rest.to_vec()));
        goals.push(Reference::new(goal, -most, most));
    }
    Plant::new(draw.magnitude(0.08, 0.3), 6.0, states, commands, goals)
}
