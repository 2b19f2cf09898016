//! Any problem's equations, run by the tape's interpreter.

use costate_autodiff::{Executable, Machine, Tape, Var};
use costate_plants::{Problem, Sampled};

use super::{Model, Simulator, Sizes, Step, Utility};
use crate::SetupError;

/// A plant from step to step, and its utility.
#[derive(Clone, Debug, PartialEq)]
pub struct Equations {
    /// From a point to the next states.
    dynamics: Tape,
    utility: Utility,
}

impl Equations {
    /// The sampled dynamics and the cost of a problem, at its nominal parameters. Limits, noise and sensors play no part.
    pub fn new(problem: &Problem) -> Result<Self, SetupError> {
        let problem = problem.folded(|_| false);
        let (shape, step, cost) = (problem.shape(), Sampled::new(&problem)?.step, problem.cost());
        let sizes = Sizes { states: shape.states, controls: shape.controls, references: shape.references };
        if problem.controls.iter().any(|control| control.delay > 0 || control.rate.is_some()) {
            return Err(SetupError::Unsupported("a control's delay or rate"));
        } else if (0..shape.controls).any(|control| cost.depends_on([0], shape.change_input(control))) {
            return Err(SetupError::Unsupported("a cost on the change of a control"));
        }
        fn call<'g>(tape: &Tape, point: &[Var<'g>]) -> Vec<Var<'g>> {
            let graph = point[0].graph();
            graph.call(tape, &[point, &vec![graph.constant(0.0); tape.inputs() - point.len()]])
        }
        Ok(Self {
            dynamics: Tape::trace(sizes.point(), |_, point| call(&step, point)[..sizes.states].to_vec()),
            utility: Utility::trace(sizes, |step| call(&cost, &step.point)[0]),
        })
    }

    /// How many variables it has.
    pub fn sizes(&self) -> Sizes {
        self.utility.sizes
    }

    /// The utility.
    pub fn utility(&self) -> &Utility {
        &self.utility
    }

    /// The same plant with another utility.
    pub fn with_utility(self, utility: Utility) -> Self {
        assert_eq!(utility.sizes, self.sizes(), "the utility is of another plant");
        Self { utility, ..self }
    }

    /// Appends a state that holds what state number `source` was one step earlier. Lag that to look further back.
    ///
    /// As the lag is a state, a critic that sees it learns its costate, and the targets stay exact.
    #[must_use]
    pub fn with_lag(&self, source: usize) -> Self {
        let old = self.sizes();
        assert!(source < old.states, "there is no state {source} to lag");
        let sizes = Sizes { states: old.states + 1, ..old };
        fn without<'g>(point: &[Var<'g>], lag: usize) -> Vec<Var<'g>> {
            [&point[..lag], &point[lag + 1..]].concat()
        }
        let dynamics = Tape::trace(sizes.point(), |graph, point| {
            [graph.call(&self.dynamics, &[&without(point, old.states)]), vec![point[source]]].concat()
        });
        let utility =
            Utility::trace(sizes, |step| self.utility.at(&without(&step.point, old.states), &step.next[..old.states]));
        Self { dynamics, utility }
    }
}

/// [`Equations`] ready to run.
#[derive(Clone, Debug)]
pub struct Taped<P: Executable> {
    sizes: Sizes,
    forward: Machine<P>,
    backward: Machine<P>,
}

impl<P: Executable> Taped<P> {
    /// Differentiates and compiles the equations.
    pub fn new(equations: &Equations) -> Self {
        let (Equations { dynamics, utility }, sizes) = (equations, equations.sizes());
        let forward = Tape::trace(sizes.point(), |graph, point| {
            let next = graph.call(dynamics, &[point]);
            [&next[..], &[utility.at(point, &next)]].concat()
        });
        let backward = Tape::trace(sizes.point() + 2 * sizes.states, |graph, inputs| {
            let (step, costate) = inputs.split_at(sizes.point() + sizes.states);
            let (point, own) = (&step[..sizes.point()], graph.call(&utility.slopes(), &[step]));
            let weights: Vec<_> = costate.iter().zip(&own[sizes.point()..]).map(|(&later, &own)| later + own).collect();
            let through = graph.pullback(&graph.call(dynamics, &[point]), &weights, &point[..sizes.varying()]);
            through.into_iter().zip(own).map(|(through, own)| through + own).collect()
        });
        Self { sizes, forward: Machine::new(&forward), backward: Machine::new(&backward) }
    }
}

impl<P: Executable> Simulator<P> for Taped<P> {
    fn step(&mut self, point: &[P], next: &mut [P]) -> P {
        let outputs = self.forward.run(&[&point[..self.sizes.point()]]);
        next.copy_from_slice(&outputs[..self.sizes.states]);
        outputs[self.sizes.states]
    }
}

impl<P: Executable> Model<P> for Taped<P> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn pull_back(&mut self, step: &Step<P>, costate: &[P], slopes: &mut [P]) {
        slopes.copy_from_slice(self.backward.run(&[&step.point[..self.sizes.point()], step.next_state(), costate]));
    }
}
