//! A problem's dynamics as a map from one sample to the next, with the integrator chosen by step doubling.

use costate_autodiff::{Graph, LANES, Lanes, Machine, Pack, Tape, Var, random};

use crate::validate::{MAX_OPERATIONS, count};
use crate::{Friction, Integrator, Interval, Method, Problem, ProblemError, StateKind, Time};

/// Halving the substep may change a state by this share of its own change over the sample.
const TOLERANCE: f64 = 1e-4;
/// Jumps in the equations spoil the order of any rule. If no integrator is accurate, this is still accepted.
const ROUGH_TOLERANCE: f64 = 3e-2;
const MOST_CHOSEN_SUBSTEPS: usize = 256;
/// Where the equations switch, these substeps place the switch within about a fiftieth of a sample.
const SUBSTEPS_AT_JUMPS: usize = 16;

/// One step of a plant.
#[derive(Clone, Debug)]
pub struct Sampled {
    /// From the problem's signals to the next states, followed by the next references. It adds no noise.
    pub step: Tape,
    /// The same, less the present values. Small changes to large values keep their digits here.
    pub change: Tape,
    /// How the states are integrated, unless the problem gives next values.
    pub integrator: Option<Integrator>,
    /// If there are limits: the states at the instants that [`Method::watched`] gives, substep after substep.
    pub(crate) path: Tape,
}

impl Sampled {
    /// Validates the problem, and unrolls its integrator.
    pub fn new(problem: &Problem) -> Result<Self, ProblemError> {
        problem.validate()?;
        let (shape, graph) = (problem.shape(), Graph::new());
        let inputs = graph.inputs(shape.inputs());
        let first_reference = shape.states + shape.controls;
        let moving = (0..shape.references).filter(|&index| problem.references[index].moves);
        let states = Group { problem, variables: (0..shape.states).collect() };
        let references = Group { problem, variables: moving.map(|index| first_reference + index).collect() };

        let mut moves: Vec<[Var<'_>; 2]> = inputs.iter().map(|&value| [value, graph.constant(0.0)]).collect();
        let mut path = Vec::new();
        let watched = (!problem.all_limits().is_empty()).then_some(&mut path);
        let integrator = states.advance(&inputs, &mut moves, watched)?;
        if !references.variables.is_empty() {
            references.advance(&inputs, &mut moves, None)?;
        }
        let moves = shape.split(&moves);
        let [step, change] = [0, 1].map(|kind| {
            graph.finish(&moves.state.iter().chain(moves.reference).map(|both| both[kind]).collect::<Vec<_>>())
        });
        Ok(Self { step, change, integrator, path: graph.finish(&path) })
    }
}

/// Variables that move together while all others are held, by their positions among the signals.
struct Group<'a> {
    problem: &'a Problem,
    variables: Vec<usize>,
}

impl Group<'_> {
    /// Writes the group's next values and their changes into its places in `moves`, and those on the way into `path`.
    fn advance<'g>(
        &self,
        inputs: &[Var<'g>],
        moves: &mut [[Var<'g>; 2]],
        mut path: Option<&mut Vec<Var<'g>>>,
    ) -> Result<Option<Integrator>, ProblemError> {
        let (graph, dynamics, equations) = (inputs[0].graph(), &self.problem.dynamics, self.equations());
        let mut values: Vec<_> = self.variables.iter().map(|&variable| inputs[variable]).collect();
        if dynamics.time == Time::Discrete {
            for (&variable, next) in self
                .variables
                .iter()
                .zip(graph.call(&equations, &[&values, inputs, &[graph.constant(self.problem.dt)]]))
            {
                moves[variable] = [next, next - inputs[variable]];
            }
            return Ok(None);
        }
        let given = dynamics.substeps.map(|substeps| Integrator { method: Method::RungeKutta, substeps });
        let mut integrator = given.map_or_else(|| self.choose(&equations), Ok)?;
        if dynamics.jumps && given.is_none() {
            integrator.substeps = integrator.substeps.max(SUBSTEPS_AT_JUMPS);
        }
        let (substep, h) = (integrator.method.change(&equations), self.problem.dt / integrator.substeps as f64);
        count("the number of operations in one step", integrator.substeps * substep.nodes().len(), MAX_OPERATIONS)?;
        for _ in 0..integrator.substeps {
            let over = |time: f64| graph.call(&substep, &[&values, inputs, &graph.constants(&[h, time])]);
            let changes = over(h);
            if let Some(path) = &mut path {
                let moved = self.variables.iter().zip(&changes);
                let ends: Vec<_> =
                    moved.map(|(&variable, &change)| inputs[variable] + (moves[variable][1] + change)).collect();
                let slope = |values: &[Var<'g>]| graph.call(&equations, &[values, inputs, &[graph.constant(h)]]);
                for changes in
                    integrator.method.on_the_way([&values, &ends, &changes], h, over, slope).iter().chain([&changes])
                {
                    let changes = self.variables.iter().zip(changes);
                    path.extend(changes.map(|(&variable, &change)| inputs[variable] + (moves[variable][1] + change)));
                }
            }
            for ((&variable, value), change) in self.variables.iter().zip(&mut values).zip(changes) {
                let so_far = moves[variable][1] + change;
                *value = inputs[variable] + so_far;
                moves[variable] = [*value, so_far];
            }
        }
        Ok(Some(integrator))
    }

    /// The group's equations, as a tape of its own variables followed by all the signals and by the substep.
    fn equations(&self) -> Tape {
        let (shape, dynamics) = (self.problem.shape(), &self.problem.dynamics);
        // Next values are what they are: only derivatives leave open what happens at a jump.
        let friction = (dynamics.time == Time::Continuous).then(|| Friction::of(self.problem)).flatten();
        Tape::trace(self.variables.len() + shape.inputs() + 1, |graph, inputs| {
            let (own, held) = inputs.split_at(self.variables.len());
            let (mut signals, h) = (held[..shape.inputs()].to_vec(), held[shape.inputs()]);
            let is_sampled = |variable: usize| {
                let kind = self.problem.states.get(variable).map(|state| state.kind);
                dynamics.time == Time::Continuous && kind == Some(StateKind::Delayed)
            };
            let moving = self.variables.iter().zip(own).filter(|&(&variable, _)| !is_sampled(variable));
            moving.for_each(|(&variable, &value)| signals[variable] = value);
            let mut all = match &friction {
                Some(friction) => graph.call(&friction.equations, &[&signals, &friction.shares(&signals, h)]),
                None => graph.call(&dynamics.equations, &[&signals]),
            };
            if (0..shape.states).any(is_sampled) {
                let at_start = graph.call(&dynamics.equations, &[&held[..shape.inputs()]]);
                (0..shape.states).filter(|&state| is_sampled(state)).for_each(|state| all[state] = at_start[state]);
            }
            self.variables.iter().map(|&at| all[if at < shape.states { at } else { at - shape.controls }]).collect()
        })
    }

    /// The cheapest integrator that agrees with itself at half the substep.
    fn choose(&self, equations: &Tape) -> Result<Integrator, ProblemError> {
        let (ranges, mut rng) = (self.problem.ranges(), random::stream(0, 0));
        let points: Vec<Lanes<f64>> = ranges.iter().map(|range| Lanes::from_fn(|_| range.draw(&mut rng))).collect();
        let mut trials = vec![Refinement::new(self, Method::RungeKutta, equations, &points)];
        let (mut rough, mut worst_variable) = (None, 0);
        while let Some(index) = (0..trials.len()).min_by_key(|&index| trials[index].work()) {
            let integrator = trials[index].integrator;
            let (error, variable) = trials[index].double(self, &points, &ranges);
            if error <= TOLERANCE {
                return Ok(integrator);
            } else if error <= ROUGH_TOLERANCE && integrator.substeps >= 8 {
                rough = rough.or(Some(integrator));
            }
            worst_variable = variable;
            if integrator == (Integrator { method: Method::RungeKutta, substeps: 2 }) {
                trials.push(Refinement::new(self, Method::Rosenbrock, equations, &points));
            }
            trials.retain(|trial| trial.integrator.substeps <= MOST_CHOSEN_SUBSTEPS && trial.work() <= MAX_OPERATIONS);
        }
        rough.ok_or_else(|| ProblemError::NotIntegrable { state: self.name(worst_variable) })
    }

    fn name(&self, variable: usize) -> String {
        let Problem { states, controls, references, .. } = self.problem;
        let reference = || references[variable - states.len() - controls.len()].name.clone();
        states.get(variable).map_or_else(reference, |state| state.name.clone())
    }
}

/// A method at its present number of substeps, with where that takes the trial points.
struct Refinement {
    integrator: Integrator,
    operations: usize,
    machine: Machine<Lanes<f64>>,
    ends: Vec<Lanes<f64>>,
}

impl Refinement {
    fn new(group: &Group<'_>, method: Method, equations: &Tape, points: &[Lanes<f64>]) -> Self {
        let substep = method.substep(equations);
        let (integrator, operations) = (Integrator { method, substeps: 1 }, substep.nodes().len());
        let mut trial = Self { integrator, operations, machine: Machine::new(&substep), ends: Vec::new() };
        trial.ends = trial.integrate(group, points);
        trial
    }

    fn work(&self) -> usize {
        self.operations * self.integrator.substeps
    }

    fn integrate(&mut self, group: &Group<'_>, points: &[Lanes<f64>]) -> Vec<Lanes<f64>> {
        let h = Lanes::splat(group.problem.dt / self.integrator.substeps as f64);
        let start = group.variables.iter().map(|&variable| points[variable]).collect();
        (0..self.integrator.substeps).fold(start, |x: Vec<_>, _| self.machine.run(&[&x, points, &[h, h]]).to_vec())
    }

    /// Doubles the substeps. Returns the largest relative change that this makes, and the variable that has it.
    fn double(&mut self, group: &Group<'_>, points: &[Lanes<f64>], ranges: &[Interval]) -> (f64, usize) {
        self.integrator.substeps *= 2;
        let fine = self.integrate(group, points);
        let coarse = std::mem::replace(&mut self.ends, fine);
        // A few points may sit on a kink or leave the equations' domain, so a quantile stands in for the maximum.
        let typical = |gaps: Lanes<f64>, rank: usize| {
            let mut sizes = gaps.0.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap.abs() });
            sizes.sort_by(f64::total_cmp);
            sizes[rank]
        };
        let errors = group.variables.iter().zip(coarse.iter().zip(&self.ends)).map(|(&variable, (&coarse, &fine))| {
            let change = typical(fine - points[variable], LANES / 2).min(1e3 * ranges[variable].scale());
            (typical(fine - coarse, LANES * 3 / 4) / (change + 1e-9 * ranges[variable].scale()), variable)
        });
        errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}
