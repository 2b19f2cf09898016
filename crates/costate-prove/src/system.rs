//! The closed loop as two programs: from a start into the coordinates of a [`Frame`], and one step in those.
//!
//! The inputs of both begin with the *held* coordinates: the references and parameters that have a range, each scaled
//! to [−1, 1]. In the entry the states follow, scaled likewise. In the step the frame's coordinates follow, which
//! stand for the *moving* variables: the states, and then each control's earlier commands from the newest on.

use std::f64::consts::{PI, TAU};

use costate_autodiff::{NodeId, Number, Tape};
use costate_controllers::Controller;
use costate_plants::{Interval, Limit, Problem, Signals, StateKind};

use crate::engine::{MOST_DIMENSIONS, padded};
use crate::frame::Frame;
use crate::job::Job;
use crate::memory::{Role, roles};
use crate::program::{Affine, Arithmetic, Builder, Duty, Operation, Program, flatten, retraced};
use crate::scope::TURNS;
use crate::{Refusal, done};

/// A set's own angle must stay within this of rest, so that it differs from a reading by `TURNS + 1` turns at most.
const OWN_ANGLE: Interval = Interval::new(-3.0 * PI, 3.0 * PI);

pub struct System<'a> {
    pub job: Job<'a>,
    controller: Tape,
    /// Its flag that ends a task. The loop is followed as if that were never set, which [`done`] shows to be fair.
    done: Option<NodeId>,
    roles: Vec<Role>,
    /// From the signals to the next states, and then the limited values: those now, and those that a task ends with.
    plant: Tape,
    pub limits: Vec<Limit>,
    at_end: Vec<Interval>,
    /// Per control, how many earlier commands matter.
    pub depths: Vec<usize>,
    /// The ranges of the references and then of the parameters. Those of no width are not among the coordinates.
    context: Vec<Interval>,
    /// The steps that the entry takes, after which the memory and the commands in flight agree.
    pub lead: usize,
}

/// The values of the loop at one sample.
struct Situation {
    state: Vec<Affine>,
    past: Vec<Vec<Affine>>,
    memory: Vec<Affine>,
}

/// A program under construction, with what all its steps share.
struct Wiring {
    builder: Builder,
    context: Vec<Affine>,
    rest: Vec<Affine>,
}

/// The value in a range of a coordinate in [−1, 1].
fn spanning(range: Interval, source: usize) -> Affine {
    Affine::constant(range.middle()).plus(range.radius(), &Affine::source(source))
}

impl<'a> System<'a> {
    pub fn new(job: Job<'a>, controller: &Controller) -> Result<Self, Refusal> {
        let problem = job.problem();
        let controller = Controller { step: retraced(&controller.step), ..controller.clone() };
        let (roles, limits) = (roles(&controller, problem.task.is_some())?, problem.all_limits());
        let done = done::flag(job, &controller, &roles)?;
        let at_end: Vec<&Limit> = problem.task.iter().flat_map(|task| task.bounds.iter().chain(&limits)).collect();
        let mut depths: Vec<usize> = problem.controls.iter().map(|control| control.delay).collect();
        for role in &roles {
            if let Role::Command { control, age } = *role {
                depths[control] = depths[control].max(age);
            }
        }
        let shape = problem.shape();
        let context = problem.ranges()[shape.states + shape.controls..][..shape.references + shape.parameters].to_vec();
        let plant = shape.trace(|graph, at| {
            let fixed = |(range, &input): (&Interval, _)| {
                if range.low == range.high { graph.constant(range.low) } else { input }
            };
            let parameter: Vec<_> = context[shape.references..].iter().zip(at.parameter).map(fixed).collect();
            let call = |tape, state: &[_]| graph.call(tape, &Signals { state, parameter: &parameter, ..at }.groups());
            let next = &call(&job.sampled().step, at.state)[..shape.states];
            let last = at_end.iter().map(|bound| match call(&bound.value, next)[0] {
                angle if done::is_on_angle(problem, bound) => {
                    (angle - bound.bounds.middle()).wrap() + bound.bounds.middle()
                }
                value => value,
            });
            next.iter().copied().chain(limits.iter().map(|limit| call(&limit.value, at.state)[0])).chain(last).collect()
        });
        let at_end = at_end.iter().map(|bound| bound.bounds).collect();
        let lead = depths.iter().copied().fold(usize::from(!roles.is_empty()), usize::max);
        if problem.task.is_some() && lead >= problem.horizon {
            return Err(Refusal::Feature("a task that is over with its first command".into()));
        }
        let system =
            Self { job, controller: controller.step, done, roles, plant, limits, at_end, depths, context, lead };
        match system.held() + system.moving() {
            count if count > MOST_DIMENSIONS => Err(Refusal::Dimensions(count)),
            _ => Ok(system),
        }
    }

    pub fn problem(&self) -> &'a Problem {
        self.job.problem()
    }

    /// Per input of the entry, whether it has a range. Halving any other gains nothing.
    pub fn wide_axes(&self) -> Vec<bool> {
        let states = self.problem().states.iter().map(|state| state.start.low < state.start.high);
        vec![true; self.held()].into_iter().chain(states).collect()
    }

    pub fn held(&self) -> usize {
        self.context.iter().filter(|range| range.low < range.high).count()
    }

    pub fn moving(&self) -> usize {
        self.problem().states.len() + self.depths.iter().sum::<usize>()
    }

    /// How many inputs the entry has.
    pub fn axes(&self) -> usize {
        self.held() + self.problem().states.len()
    }

    /// The moving variables, given one number per state and one per control.
    pub fn spread<N: Copy>(&self, states: &[N], controls: &[N]) -> Vec<N> {
        let past = controls.iter().zip(&self.depths).flat_map(|(&control, &depth)| vec![control; depth]);
        states.iter().copied().chain(past).collect()
    }

    /// The references and the parameters at some held coordinates, as numbers like `kind`.
    pub fn context_of<N: Number>(&self, kind: N, held: &[N]) -> (Vec<N>, Vec<N>) {
        let mut held = held.iter();
        let value = |range: &Interval| match range.low < range.high {
            true => range.clip(*held.next().expect("one per range") * range.radius() + range.middle()),
            false => kind.constant(range.low),
        };
        let mut references: Vec<N> = self.context.iter().map(value).collect();
        let parameters = references.split_off(self.problem().references.len());
        (references, parameters)
    }

    /// From a start to the frame's coordinates, [`System::lead`] steps later.
    pub fn entry(&self, frame: &Frame) -> Result<Program, Refusal> {
        let (problem, mut wiring) = (self.problem(), self.wiring(frame)?);
        let references = &wiring.context[..problem.references.len()];
        let resting = flatten(&mut wiring.builder, (&self.job.commands_before(), None), references, Arithmetic::Exact)?;
        let in_flight = resting.iter().zip(&self.depths);
        let mut now = Situation {
            state: problem.states.iter().enumerate().map(|(at, it)| spanning(it.start, self.held() + at)).collect(),
            past: in_flight.map(|(command, &depth)| vec![command.clone(); depth]).collect(),
            memory: vec![Affine::constant(0.0); self.roles.len()],
        };
        self.unwind(&mut wiring, &mut now);
        for step in 0..self.lead {
            now = self.advance(&mut wiring, &now, step == 0)?;
        }
        Ok(self.finish(&wiring, frame, now))
    }

    /// From the frame's coordinates to those one step later.
    pub fn step(&self, frame: &Frame) -> Result<Program, Refusal> {
        let mut wiring = self.wiring(frame)?;
        let mut moving = frame.variables(self.held(), &wiring.rest).into_iter();
        let state = moving.by_ref().take(self.problem().states.len()).collect();
        let past: Vec<Vec<Affine>> = self.depths.iter().map(|&depth| moving.by_ref().take(depth).collect()).collect();
        let clock = wiring.builder.node(Operation::Clock, &[]);
        let cell = |role: &Role| match *role {
            Role::Clock => clock.clone(),
            Role::Done | Role::Unread => Affine::constant(0.0),
            Role::Constant(value) => Affine::constant(value),
            Role::Command { control, age } => past[control][age - 1].clone(),
        };
        let now = Situation { state, memory: self.roles.iter().map(cell).collect(), past };
        let next = self.advance(&mut wiring, &now, self.lead == 0)?;
        Ok(self.finish(&wiring, frame, next))
    }

    fn wiring(&self, frame: &Frame) -> Result<Wiring, Refusal> {
        let (mut builder, mut sources) = (Builder::new(padded(self.held() + self.moving()), self.held()), 0..);
        let value = |&range: &Interval| match range.low < range.high {
            true => spanning(range, sources.next().expect("the count is endless")),
            false => Affine::constant(range.low),
        };
        Ok(Wiring { context: self.context.iter().map(value).collect(), rest: frame.rest_of(&mut builder)?, builder })
    }

    fn finish(&self, wiring: &Wiring, frame: &Frame, now: Situation) -> Program {
        let moving: Vec<Affine> = now.state.into_iter().chain(now.past.into_iter().flatten()).collect();
        wiring.builder.finish(&frame.coordinates(&moving, &wiring.rest))
    }

    /// Takes whole turns off each angle, so that the set's centre is within half a turn of rest.
    fn unwind(&self, wiring: &mut Wiring, now: &mut Situation) {
        for (index, value) in now.state.iter_mut().enumerate().filter(|(index, _)| self.problem().states[*index].angle)
        {
            let turns = Affine::sum([(1.0 / TAU, &*value), (-1.0 / TAU, &wiring.rest[index])], 0.0);
            *value = value.plus(-TAU, &wiring.builder.node(Operation::Nearest, &[&turns]));
        }
    }

    /// One step. Plant and controller get each angle with an unknown number of turns added, so that neither is
    /// merely assumed to be periodic.
    fn advance(&self, wiring: &mut Wiring, now: &Situation, starts: bool) -> Result<Situation, Refusal> {
        let (problem, Wiring { builder, context, rest }) = (self.problem(), &mut *wiring);
        let (mut state, mut added) = (now.state.clone(), Vec::new());
        for (index, value) in state.iter_mut().enumerate().filter(|(index, _)| problem.states[*index].angle) {
            builder.require(&value.plus(-1.0, &rest[index]), OWN_ANGLE, Duty::Always);
            let turns = builder.node(Operation::Unknown(TURNS + 1.0), &[]);
            *value = value.plus(TAU, &turns);
            added.push((index, turns));
        }
        let read = state.iter().zip(&problem.states).filter(|(_, it)| it.kind != StateKind::Clock).map(|it| it.0);
        let seen: Vec<_> = read.chain(&context[..problem.references.len()]).chain(&now.memory).cloned().collect();
        let mut commands = flatten(builder, (&self.controller, self.done), &seen, Arithmetic::Single)?;
        let memory = commands.split_off(problem.controls.len());
        // A command on its limit has no room for rounding, so a clamp is taken at its word. For rates, see `admit`.
        for (command, control) in commands.iter().zip(&problem.controls) {
            if control.rate.is_none() && !builder.is_clamped(command, control.limits) {
                builder.require(command, control.limits, Duty::Always);
            }
        }
        let acting = |(index, command): (usize, &Affine)| match problem.controls[index].delay {
            0 => command.clone(),
            delay => now.past[index][delay - 1].clone(),
        };
        let acting: Vec<Affine> = commands.iter().enumerate().map(acting).collect();
        // Only the cost reads the commands' changes.
        let signals = [&state[..], &acting, context, &vec![Affine::constant(0.0); acting.len()]].concat();
        let mut state = flatten(builder, (&self.plant, None), &signals, Arithmetic::Exact)?;

        for (value, &bounds) in state.split_off(state.len() - self.at_end.len()).iter().zip(&self.at_end) {
            builder.require(value, bounds, Duty::AtEnd);
        }
        let limited = problem.states.iter().filter(|state| state.limits != Interval::ALL);
        let mut kept = limited.map(|it| it.limits.contains(it.start.low) && it.limits.contains(it.start.high));
        for (value, limit) in state.split_off(problem.states.len()).iter().zip(&self.limits) {
            let duty = if kept.next().unwrap_or(false) && starts { Duty::AfterStart } else { Duty::Always };
            builder.require(value, limit.bounds, duty);
        }
        for (index, turns) in added {
            state[index] = state[index].plus(-TAU, &turns);
        }
        let shifted = |(past, newest): (&Vec<Affine>, &Affine)| {
            [newest].into_iter().chain(past).take(past.len()).cloned().collect()
        };
        let mut next = Situation { state, past: now.past.iter().zip(&commands).map(shifted).collect(), memory };
        self.unwind(wiring, &mut next);
        Ok(next)
    }
}
