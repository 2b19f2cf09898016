//! Plain simulation, to find a start that fails, and the starts that are worth a forecast.

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, random};
use costate_controllers::closed_loop::{Block, ClosedLoop, Conditions, Start, unpacked};

use costate_controllers::design::Design;
use costate_judge::SETTLED;
use costate_plants::{Ending, Signals, Task};

use crate::done::is_on_angle;
use crate::job::Job;
use crate::system::System;

/// The horizons that a run is given to come to rest.
const HORIZONS: usize = 4;

/// A start from which the simulated loop fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// The states, the references and the parameters.
    pub start: Start,
    /// What goes wrong.
    pub fault: Fault,
}

/// What goes wrong in a run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Fault {
    #[error("`{name}` leaves its limits in step {step}")]
    Breach { name: String, step: usize },
    #[error("`{name}` is not at rest after {steps} steps")]
    Astray { name: String, steps: usize },
    #[error("`{name}` is outside its bounds after {steps} steps, and the task is not done")]
    Missed { name: String, steps: usize },
}

/// Per state, how near its goal it has to rest. A plant that is not known exactly cannot be brought to an exact place.
pub fn tolerances(design: &Design) -> Vec<f64> {
    let uncertain = design.problem().parameters.iter().any(|parameter| parameter.range.is_some());
    let usual = |state: usize| if uncertain { 0.5 * design.spans()[state] } else { SETTLED * design.scales()[state] };
    design.problem().states.iter().enumerate().map(|(at, state)| state.tolerance.unwrap_or(usual(at))).collect()
}

/// Points in [−1, 1]ⁿ, which are the same each time.
pub fn random_starts(axes: usize, count: usize) -> impl Iterator<Item = Vec<f64>> {
    let mut rng = random::stream(0, 2);
    (0..count).map(move |_| (0..axes).map(|_| random::uniform(&mut rng, -1.0, 1.0)).collect())
}

pub struct Simulator<'a> {
    pub system: &'a System<'a>,
    pub closed: &'a ClosedLoop,
}

impl Simulator<'_> {
    /// The failure, if any, of the run from each point of the entry's inputs.
    pub fn run(&self, points: &[Vec<f64>]) -> Vec<Option<Failure>> {
        let starts: Vec<Start> = points.iter().map(|point| self.start(point)).collect();
        let faults = self.closed.each(&starts, &Conditions::default(), |block| match self.system.job {
            Job::Regulator(design) => self.unsettled(design, block),
            Job::Task(design) => self.undone(design.task(), block),
        });
        starts.into_iter().zip(faults).map(|(start, fault)| fault.map(|fault| Failure { start, fault })).collect()
    }

    /// The start at a point of the entry's inputs.
    pub fn start(&self, point: &[f64]) -> Start {
        let (problem, (held, scaled)) = (self.system.problem(), point.split_at(self.system.held()));
        let (reference, parameter) = self.system.context_of(0.0, held);
        let ranges = problem.states.iter().map(|state| state.start).zip(scaled);
        let state: Vec<f64> = ranges.map(|(range, at)| range.nearest(range.middle() + range.radius() * at)).collect();
        let resting = self.system.job.commands_before().evaluate(&reference);
        Start { parameter, ..Start::new(problem, &state, &reference, &resting) }
    }

    /// Takes a step, and notes a breach in each lane that is still `watched` and has no fault yet.
    fn step(&self, block: &mut Block<'_>, faults: &mut Faults, watched: impl Fn(usize) -> bool) {
        block.step();
        for (limit, extremes) in self.system.limits.iter().zip(block.limited()) {
            for (lane, fault) in faults.iter_mut().enumerate().filter(|(lane, it)| it.is_none() && watched(*lane)) {
                if extremes[0].lane(lane) < limit.bounds.low || extremes[1].lane(lane) > limit.bounds.high {
                    *fault = Some(Fault::Breach { name: limit.name.clone(), step: block.steps() });
                }
            }
        }
    }

    fn unsettled(&self, design: &Design, mut block: Block<'_>) -> Faults {
        let (problem, tolerances, mut faults) = (design.problem(), tolerances(design), Faults::default());
        let goals: [Vec<f64>; LANES] =
            std::array::from_fn(|lane| design.mapped_rest(0.0, &unpacked(&block.reference, lane)).0);
        let astray = |block: &Block<'_>, lane: usize| {
            let gap = |at: usize| problem.states[at].wrapped(block.state[at].lane(lane) - goals[lane][at]).abs();
            (0..problem.states.len()).find(|&at| gap(at).is_nan() || gap(at) > tolerances[at])
        };
        for _ in 0..HORIZONS {
            (0..problem.horizon).for_each(|_| self.step(&mut block, &mut faults, |_| true));
            if (0..LANES).all(|lane| faults[lane].is_some() || astray(&block, lane).is_none()) {
                break;
            }
        }
        for (lane, fault) in faults.iter_mut().enumerate().filter(|(_, fault)| fault.is_none()) {
            let name = astray(&block, lane).map(|at| problem.states[at].name.clone());
            *fault = name.map(|name| Fault::Astray { name, steps: block.steps() });
        }
        faults
    }

    fn undone(&self, task: &Task, mut block: Block<'_>) -> Faults {
        let (problem, mut faults) = (self.system.problem(), Faults::default());
        let mut values: Vec<_> = task.bounds.iter().map(|bound| Machine::<Lanes<f64>>::new(&bound.value)).collect();
        // Per lane, a bound that it missed when last looked at.
        let mut missed = [Some(0); LANES];
        while block.steps() < problem.horizon && missed.iter().any(Option::is_some) {
            self.step(&mut block, &mut faults, |lane| missed[lane].is_some());
            if task.ending == Ending::Horizon && block.steps() < problem.horizon {
                continue;
            }
            let state = block.state.clone();
            let point = Signals { state: &state, ..block.signals() };
            let values: Vec<_> = values.iter_mut().map(|machine| machine.run(&point.groups())[0]).collect();
            for (lane, missed) in missed.iter_mut().enumerate().filter(|(_, missed)| missed.is_some()) {
                *missed = task.bounds.iter().zip(&values).position(|(bound, value)| {
                    let (value, middle) = (value.lane(lane), bound.bounds.middle());
                    !bound.bounds.contains(if is_on_angle(problem, bound) {
                        (value - middle).wrap() + middle
                    } else {
                        value
                    })
                });
            }
        }
        for (fault, missed) in faults.iter_mut().zip(missed).filter(|(fault, _)| fault.is_none()) {
            *fault = missed.map(|at| Fault::Missed { name: task.bounds[at].name.clone(), steps: problem.horizon });
        }
        faults
    }
}

type Faults = [Option<Fault>; LANES];
