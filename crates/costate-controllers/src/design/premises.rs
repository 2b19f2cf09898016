//! What a file claims of its variables, tried on its equations: that a control is continuous, that an angle comes
//! round, and that a free state may be left to itself.

use std::f64::consts::{PI, TAU};

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape, random};
use costate_critics::riccati::spectral_radius;
use costate_plants::{Local, Problem, Time};

use super::enlarged::Enlarged;
use super::{Refusal, Source};
use crate::closed_loop::unpacked;

/// A difference of this share of a scale, or of a typical cost, is more than rounding.
const ROUNDING: f64 = 1e-7;
/// Two steps to either side of rest, in scales. A slope makes their effects differ as they do, and a jump does not.
const STEPS: [f64; 2] = [1e-8, 1e-6];
/// A jump below this share of what a full command does to the same state is left to the verdict, which runs through it.
const FAINT: f64 = 1e-3;
/// A free state has run away once it is this many scales off and still growing. It is followed for so many steps.
const RUNAWAY: f64 = 1e6;
const MOST_STEPS: usize = 100_000;

/// Refuses a control that the equations read, but only through jumps.
pub(super) fn refuse_switches(problem: &Problem) -> Result<(), Refusal> {
    let (states, equations) = (problem.states.len(), &problem.dynamics.equations);
    let slopes = equations.pullback(states + problem.controls.len());
    let has_slope = |input: usize| (0..states).any(|state| slopes.depends_on([input], equations.inputs() + state));
    let is_switch = |&input: &usize| !has_slope(input) && equations.depends_on(0..states, input);
    match (states..slopes.outputs().len()).find(is_switch) {
        Some(input) => Err(Refusal::Switch(problem.controls[input - states].name.clone())),
        None => Ok(()),
    }
}

/// Tries the claims at rest. `smooth` is the problem without the friction that holds it there.
pub(super) fn check_at_rest(plant: &Enlarged, smooth: &Problem, scales: &[f64]) -> Result<(), Refusal> {
    let rest_at = |reference: &Vec<f64>| {
        let (state, control) = plant.frame.mapped_rest(0.0, reference);
        smooth.point(&state, &control, reference)
    };
    let points: Vec<_> = smooth.outer_references().iter().map(rest_at).collect();
    // Friction sticks only where it is integrated. Among next values, it is a jump like any other.
    let motion = motion(if smooth.dynamics.time == Time::Continuous { smooth } else { &plant.problem }, scales);
    refuse_jumps(plant, &motion, &points, scales)?;
    points.iter().try_for_each(|point| refuse_false_angles(plant, &motion, point))?;
    refuse_runaways(plant, &points[0], scales)
}

/// From the signals to about how many scales each state moves in a step.
fn motion(problem: &Problem, scales: &[f64]) -> Tape {
    problem.shape().trace(|graph, at| {
        let equations = graph.call(&problem.dynamics.equations, &at.groups());
        let change = |index: usize| match problem.dynamics.time {
            Time::Continuous => equations[index] * problem.dt,
            Time::Discrete => problem.states[index].wrapped(equations[index] - at.state[index]),
        };
        (0..scales.len()).map(|index| change(index) / scales[index]).collect()
    })
}

/// Refuses a rest point at which an equation jumps, so that the plant stays there only by the value of `sign(0)`.
fn refuse_jumps(plant: &Enlarged, motion: &Tape, points: &[Vec<f64>], scales: &[f64]) -> Result<(), Refusal> {
    let (problem, mut machine) = (&plant.problem, Machine::<Lanes<f64>>::new(motion));
    let names = problem.states.iter().map(|state| &state.name).chain(problem.controls.iter().map(|it| &it.name));
    let rests = |index: usize| problem.states.get(index).is_none_or(|state| !state.free);
    let authority: Vec<_> = points.iter().map(|point| authority(motion, point, &plant.frame.reach)).collect();
    for (input, (variable, unit)) in names.zip(scales.iter().chain(&plant.frame.reach)).enumerate() {
        for (point, authority) in points.iter().zip(&authority).filter(|_| rests(input)) {
            machine.inputs_mut().iter_mut().zip(point).for_each(|(pack, &value)| *pack = Lanes::splat(value));
            machine.inputs_mut()[input] =
                Lanes::from_fn(|lane| point[input] + [unit, &-unit][lane % 2] * STEPS[lane / 2 % 2]);
            let jumps = |&(state, moves): &(usize, &Lanes<f64>)| {
                let [near, far] = [0, 2].map(|lane| (moves.lane(lane) - moves.lane(lane + 1)).abs());
                rests(state) && near > ROUNDING.max(FAINT * authority[state]) && near > 0.9 * far
            };
            if let Some((state, _)) = machine.rerun().iter().enumerate().find(jumps) {
                let (state, variable) = (problem.states[state].name.clone(), variable.clone());
                return Err(Refusal::RestsOnJump { state, variable, value: point[input] });
            }
        }
    }
    Ok(())
}

/// For each state, the most that one control's `reach` adds to its motion, by the slope at `point`.
fn authority(motion: &Tape, point: &[f64], reach: &[f64]) -> Vec<f64> {
    let states = motion.outputs().len();
    let slopes = Local::new(motion, states + reach.len()).jacobian(point);
    let most =
        |state| (states..).zip(reach).map(|(input, reach)| (slopes[(state, input)] * reach).abs()).fold(0.0, f64::max);
    (0..states).map(most).collect()
}

/// Refuses an angle that some starts would bring to rest a whole turn off, where the problem is not the same.
fn refuse_false_angles(plant: &Enlarged, motion: &Tape, rest: &[f64]) -> Result<(), Refusal> {
    let problem = &plant.problem;
    for (index, state) in problem.states.iter().enumerate().filter(|(_, state)| state.angle) {
        for way in [state.start.low, state.start.high].map(|end| end - rest[index]) {
            let mut turned = rest.to_vec();
            turned[index] += TAU * way.sign();
            let differs = |tape: &Tape, unit: f64| {
                tape.evaluate(rest).iter().zip(tape.evaluate(&turned)).any(|(a, b)| (a - b).abs() > ROUNDING * unit)
            };
            let what = match way.abs() > PI {
                true if differs(&problem.cost(), plant.cost_scale) => "the cost tells",
                true if differs(motion, 1.0) => "the equations tell",
                _ => continue,
            };
            return Err(Refusal::NotAnAngle { state: state.name.clone(), what });
        }
    }
    Ok(())
}

/// Refuses a state that no law is shown, and that grows exponentially while the others rest.
fn refuse_runaways(plant: &Enlarged, rest: &[f64], scales: &[f64]) -> Result<(), Refusal> {
    let (problem, mut rng) = (&plant.problem, random::stream(0, 8));
    let is_shown = |state: usize| plant.frame.coordinates.iter().any(|it| it.source == Source::State(state));
    let unseen: Vec<usize> = (0..scales.len()).filter(|&state| !is_shown(state)).collect();
    if unseen.is_empty() {
        return Ok(());
    }
    let step = Tape::trace(unseen.len(), |graph, own| {
        let mut point = graph.constants(rest);
        unseen.iter().zip(own).for_each(|(&state, &value)| point[state] = value);
        let next = graph.call(&plant.sampled.step, &[&point]);
        unseen.iter().map(|&state| next[state]).collect()
    });
    let mut local = Local::new(&step, unseen.len());
    let mut growth = |values: &[Lanes<f64>], lane: usize| spectral_radius(&local.jacobian(&unpacked(values, lane)));
    let draw = |&state: &usize| Lanes::from_fn(|_| rest[state] + scales[state] * random::uniform(&mut rng, -1.0, 1.0));
    let mut values: Vec<Lanes<f64>> = unseen.iter().map(draw).collect();

    // Growth near the starts may level off, as an oscillator's does, so it is followed until it has shown itself.
    let fastest = (0..LANES).map(|lane| growth(&values, lane)).fold(1.0, f64::max);
    if fastest.powi(MOST_STEPS as i32) < RUNAWAY {
        return Ok(());
    }
    let mut machine = Machine::new(&step);
    for _ in 0..MOST_STEPS.min((4.0 * RUNAWAY.ln() / fastest.ln()).ceil() as usize) {
        let next = machine.run(&[&values]);
        for (&state, next) in unseen.iter().zip(next) {
            let Some(lane) = next.0.iter().position(|value| (value - rest[state]).abs() > RUNAWAY * scales[state])
            else {
                continue;
            };
            let growth = growth(&values, lane);
            if growth > 1.0 + ROUNDING {
                return Err(Refusal::RunsAway { state: problem.states[state].name.clone(), growth });
            }
        }
        values.copy_from_slice(next);
    }
    Ok(())
}
