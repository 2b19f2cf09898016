//! The enlarged, scaled state that laws work in: the errors from rest of the states and of the commands remembered.

use costate_autodiff::{Graph, Number, Tape, Var};
use costate_plants::{ActuatorError, Control, Problem, Time, share_of_sample};

use super::mirror::Mirror;

/// One entry of the enlarged state.
#[derive(Clone, Debug, PartialEq)]
pub struct Coordinate {
    /// What it measures.
    pub source: Source,
    /// Its unit, in the user's units. An angle's is the radian.
    pub unit: f64,
    /// Whether it is an angle, wrapped to [−π, π).
    pub angle: bool,
    /// Whether it need not come to rest.
    pub free: bool,
}

/// What a [`Coordinate`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The problem's state of this number.
    State(usize),
    /// An earlier command.
    Command {
        /// Which control.
        control: usize,
        /// How many steps ago, from one.
        age: usize,
    },
}

/// The plant's states and, per control, its earlier commands from the newest on, in the user's units.
#[derive(Clone)]
pub(super) struct Situation<'g> {
    pub state: Vec<Var<'g>>,
    pub past: Vec<Vec<Var<'g>>>,
}

/// Converts between a [`Situation`] and coordinates.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub coordinates: Vec<Coordinate>,
    /// The unit of each control.
    pub reach: Vec<f64>,
    /// Per control, how many commands are remembered.
    pub depths: Vec<usize>,
    /// From the references to the states and controls at rest.
    pub rest: Tape,
    /// If the plant has two sides that mirror each other, the coordinates describe only one.
    pub mirror: Option<Mirror>,
    /// What [`Frame::compensated`] runs, if the plant has dry friction at rest.
    pub compensator: Option<Tape>,
}

impl Frame {
    pub fn new(problem: &Problem, scales: &[f64], reach: &[f64], rest: Tape) -> Self {
        let depth = |(index, control): (usize, &Control)| {
            (control.delay + problem.trained_late_steps()).max(usize::from(problem.remembers(index)))
        };
        let depths: Vec<usize> = problem.controls.iter().enumerate().map(depth).collect();
        let states = relevant_states(problem).into_iter().map(|index| {
            let state = &problem.states[index];
            let unit = if state.angle { 1.0 } else { scales[index] };
            Coordinate { source: Source::State(index), unit, angle: state.angle, free: state.free }
        });
        let commands = remembered(&depths).map(|(control, age)| Coordinate {
            source: Source::Command { control, age },
            unit: reach[control],
            angle: false,
            free: false,
        });
        let coordinates = states.chain(commands).collect();
        Self { coordinates, reach: reach.to_vec(), depths, rest, mirror: Mirror::find(problem), compensator: None }
    }

    /// The commands that a law asks for, with what cancels dry friction added.
    pub fn compensated<'g>(&self, errors: &[Var<'g>], asked: &[Var<'g>], reference: &[Var<'g>]) -> Vec<Var<'g>> {
        self.compensator
            .as_ref()
            .map_or(asked.to_vec(), |tape| errors[0].graph().call(tape, &[errors, asked, reference]))
    }

    /// See [`Design::mapped_rest`](super::Design::mapped_rest).
    pub fn mapped_rest<N: Number>(&self, kind: N, reference: &[N]) -> (Vec<N>, Vec<N>) {
        let mut state = self.rest.replay(kind, reference);
        let control = state.split_off(state.len() - self.reach.len());
        (state, control)
    }

    /// The situation at rest, and the commands that keep it so.
    pub fn at_rest<'g>(&self, kind: Var<'g>, reference: &[Var<'g>]) -> (Situation<'g>, Vec<Var<'g>>) {
        let (state, control) = self.mapped_rest(kind, reference);
        let past = control.iter().zip(&self.depths).map(|(&command, &depth)| vec![command; depth]).collect();
        (Situation { state, past }, control)
    }

    pub fn errors<'g>(&self, now: &Situation<'g>, rest: &Situation<'g>) -> Vec<Var<'g>> {
        let error = |coordinate: &Coordinate| {
            let error = now.entry(coordinate.source) - rest.entry(coordinate.source);
            if coordinate.angle { error.wrap() } else { error / coordinate.unit }
        };
        self.folded(self.coordinates.iter().map(error).collect(), rest)
    }

    /// The next errors, from each state's change, which single precision would lose beside a large state.
    pub fn advanced<'g>(
        &self,
        errors: &[Var<'g>],
        change: &[Var<'g>],
        past: &[Vec<Var<'g>>],
        [rest, next_rest]: [&Situation<'g>; 2],
    ) -> Vec<Var<'g>> {
        let advance = |(coordinate, &error): (&Coordinate, &Var<'g>)| {
            let (before, after) = (rest.entry(coordinate.source), next_rest.entry(coordinate.source));
            let next = match coordinate.source {
                Source::State(index) if before == after => error + change[index] / coordinate.unit,
                Source::State(index) => error + (change[index] - (after - before)) / coordinate.unit,
                Source::Command { control, age } => (past[control][age - 1] - after) / coordinate.unit,
            };
            if coordinate.angle { next.wrap() } else { next }
        };
        self.folded(self.coordinates.iter().zip(errors).map(advance).collect(), next_rest)
    }

    /// The errors of the same situation on the mirror's positive side.
    fn folded<'g>(&self, errors: Vec<Var<'g>>, rest: &Situation<'g>) -> Vec<Var<'g>> {
        let Some(Mirror { pivot, signs }) = &self.mirror else { return errors };
        let side = self.situation(&errors, rest).state[*pivot];
        let fold = |(coordinate, error): (&Coordinate, Var<'g>)| match coordinate.source {
            Source::State(index) if signs[index] < 0.0 => {
                side.if_less(side.constant(0.0), -error - rest.state[index] * (2.0 / coordinate.unit), error)
            }
            _ => error,
        };
        self.coordinates.iter().zip(errors).map(fold).collect()
    }

    pub fn situation<'g>(&self, errors: &[Var<'g>], rest: &Situation<'g>) -> Situation<'g> {
        let mut now = rest.clone();
        for (coordinate, &error) in self.coordinates.iter().zip(errors) {
            let value = rest.entry(coordinate.source) + error * coordinate.unit;
            match coordinate.source {
                Source::State(index) => now.state[index] = value,
                Source::Command { control, age } => now.past[control][age - 1] = value,
            }
        }
        now
    }
}

impl<'g> Situation<'g> {
    fn entry(&self, source: Source) -> Var<'g> {
        match source {
            Source::State(index) => self.state[index],
            Source::Command { control, age } => self.past[control][age - 1],
        }
    }

    /// The controls that act now, if `command` is given now. A lag in the actuators counts as dead time.
    pub fn acting(&self, problem: &Problem, command: &[Var<'g>], parameter: &[Var<'g>]) -> Vec<Var<'g>> {
        let (graph, steps) = (command[0].graph(), problem.trained_late_steps());
        let late = problem.error_parameter(ActuatorError::Lateness).filter(|_| steps > 0);
        let late = late.map_or(graph.constant(0.0), |index| parameter[index] / problem.dt);
        let acting = |(index, control): (usize, &Control)| {
            let given = |age: usize| age.checked_sub(1).map_or(command[index], |age| self.past[index][age]);
            graph.sum((0..=steps).map(|more| given(control.delay + more) * share_of_sample(late, more)))
        };
        problem.controls.iter().enumerate().map(acting).collect()
    }

    /// The commands remembered one step later.
    pub fn shifted(&self, command: &[Var<'g>]) -> Vec<Vec<Var<'g>>> {
        let shift =
            |(past, &newest): (&Vec<_>, &Var<'g>)| [newest].iter().chain(past).take(past.len()).copied().collect();
        self.past.iter().zip(command).map(shift).collect()
    }
}

/// The control and the age of each earlier command, in the order in which coordinates and memory hold them.
pub(super) fn remembered(depths: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    depths.iter().enumerate().flat_map(|(control, &depth)| (1..=depth).map(move |age| (control, age)))
}

/// The states that only add up what the others do, and that nothing asks about. They stop when the others rest, and
/// steering them to any one place would be paid for and buy nothing.
pub(super) fn bystanders(problem: &Problem) -> Vec<usize> {
    let (count, equations, mut judged) = (problem.states.len(), &problem.dynamics.equations, vec![problem.cost()]);
    judged.extend(problem.all_limits().into_iter().map(|limit| limit.value).chain(problem.novelty.clone()));
    let integrates = |index: usize| {
        let graph = Graph::new();
        let at = graph.inputs(equations.inputs());
        let slope = graph.gradient(graph.call(equations, &[&at])[index], &at[index..=index])[0];
        slope.value() == Some(f64::from(problem.dynamics.time == Time::Discrete))
    };
    let is_bystander = |&index: &usize| {
        problem.states[index].tolerance.is_none()
            && !judged.iter().any(|tape| tape.depends_on([0], index))
            && !equations.depends_on((0..count).filter(|&other| other != index), index)
            && integrates(index)
    };
    let resting = (0..count).filter(|&index| !problem.states[index].free);
    let (bystanders, others): (Vec<usize>, Vec<usize>) = resting.partition(is_bystander);
    if others.is_empty() { Vec::new() } else { bystanders }
}

/// The states that are brought to rest, and the free ones that bear on those, on the cost or on a limit.
fn relevant_states(problem: &Problem) -> Vec<usize> {
    let count = problem.states.len();
    let bystanders = bystanders(problem);
    let mut relevant: Vec<usize> =
        (0..count).filter(|index| !problem.states[*index].free && !bystanders.contains(index)).collect();
    if relevant.len() < count {
        let judged: Vec<Tape> =
            problem.all_limits().into_iter().map(|limit| limit.value).chain([problem.cost()]).collect();
        let matters = |index: usize, relevant: &[usize]| {
            problem.dynamics.equations.depends_on(relevant.iter().copied(), index)
                || judged.iter().any(|tape| tape.depends_on([0], index))
        };
        while let Some(index) = (0..count).find(|index| !relevant.contains(index) && matters(*index, &relevant)) {
            relevant.push(index);
        }
        relevant.sort_unstable();
    }
    relevant
}
