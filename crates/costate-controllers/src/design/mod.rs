//! Everything that is settled before training: rest points, scales, the LQR, and the plant that a trainer sees.
//!
//! Delays, rates, `change(u)` and limits each turn the plant into a larger one plus a piece of the controller.
//! A trainer works on [`Design::step`] alone, and [`Design::controller`] puts the pieces around its law.

mod coordinates;
mod enlarged;
mod expansion;
mod limits;
mod linearised;
mod modes;
mod notes;
mod program;
mod refusal;
mod rest_map;
mod scales;

use std::sync::Arc;

pub use coordinates::{Coordinate, Source};
use coordinates::{Frame, Situation};
use costate_autodiff::{Layer, Number, Tape, Var};
pub use costate_plants::rest::RestPoint;
use costate_plants::rest::RestSolver;
use costate_plants::{Local, Problem, Sampled};
pub use enlarged::Layout;
use enlarged::{Enlarged, Extras};
use limits::Guard;
pub use linearised::Linearised;
pub use refusal::Refusal;
use rest_map::RestMap;

use crate::Controller;

/// A problem made ready for training.
#[derive(Clone, Debug)]
pub struct Design {
    plant: Enlarged,
    step: Tape,
    halves: (Tape, Tape),
    linearised: Linearised,
    /// Kept only where the rest map is too rough to stand for the true rest points.
    solver: Option<RestSolver>,
    scales: Vec<f64>,
    notes: Vec<String>,
}

impl Design {
    /// Analyses a problem, and refuses it if no controller can do what it asks.
    pub fn new(problem: &Problem) -> Result<Self, Refusal> {
        let sampled = Sampled::new(problem)?;
        if problem.states.iter().all(|state| state.free) {
            return Err(Refusal::AllFree);
        }
        let guards = Guard::all(problem, &sampled);
        let narrowed: Vec<_> = guards.iter().map(|guard| guard.narrowed(problem)).collect();
        let mut solver = RestSolver::new(problem, &narrowed);
        let (rest, tied) = solver.search(&problem.middle_references())?;

        let (mut scales, reach) = (scales::first(problem, &rest), solver.control_scales().to_vec());
        let map = RestMap::fit(problem, (&mut solver, &narrowed), &rest, &[&scales[..], &reach].concat())?;
        let frame = Frame::new(problem, &scales, &reach, map.tape);
        let plant = Enlarged { problem: problem.clone(), sampled, frame, guards, cost_scale: solver.cost_scale() };

        let layout = plant.layout();
        let varying = layout.nudge().end + if problem.has_moving_references() { layout.references } else { 0 };
        let mut step = plant.step(&Extras::default());
        let mut halves = step.split_pullback(varying);
        let linearised = Linearised::new(&plant, &mut Local::from_halves(&halves, step.outputs().len()))?;
        let Extras { on_errors, on_commands, tilt } = &linearised.extras;
        if *on_commands > 0.0 || tilt.iter().any(|&slope| slope != 0.0) {
            step = plant.step(&linearised.extras);
            halves = step.split_pullback(varying);
        }
        scales::refine(&plant, &linearised, &mut scales);
        let notes = notes::on_rest(&plant, &rest, tied || on_errors.iter().any(|&weight| weight > 0.0), &scales);
        Ok(Self { plant, step, halves, linearised, solver: (!map.accurate).then_some(solver), scales, notes })
    }

    /// The problem as given.
    pub fn problem(&self) -> &Problem {
        &self.plant.problem
    }

    /// Its step, with every parameter still an input.
    pub fn sampled(&self) -> &Sampled {
        &self.plant.sampled
    }

    /// The rest point for these references, were they constant.
    pub fn rest(&self, reference: &[f64]) -> RestPoint {
        let (state, control) = self.mapped_rest(0.0, reference);
        let cost = self.problem().cost().evaluate(&self.problem().point(&state, &control, reference))[0];
        let mapped = RestPoint { state, control, cost };
        let solver = self.solver.as_ref().filter(|_| !self.problem().has_moving_references());
        solver.and_then(|solver| solver.clone().follow(reference, &mapped).ok()).unwrap_or(mapped)
    }

    /// From the references to the states and then the controls at rest, as controllers carry it.
    pub fn rest_map(&self) -> &Tape {
        &self.plant.frame.rest
    }

    /// The states and the controls that [`Design::rest_map`] gives, as numbers like `kind`.
    pub fn mapped_rest<N: Number>(&self, kind: N, reference: &[N]) -> (Vec<N>, Vec<N>) {
        self.plant.frame.mapped_rest(kind, reference)
    }

    /// Whether the closed loop can stay where [`Design::rest_map`] says, so that a law should ask for nothing there.
    pub fn rests(&self) -> bool {
        let problem = self.problem();
        let roaming = self.coordinates().iter().any(|coordinate| coordinate.free);
        self.solver.is_none() && !roaming && !problem.has_moving_references() && problem.noise.is_none()
    }

    /// Per state, the size against which its errors are judged: usually half its start range.
    pub fn scales(&self) -> &[f64] {
        &self.scales
    }

    /// Per control, the unit of the commands that laws ask for: usually half its range.
    pub fn reach(&self) -> &[f64] {
        &self.plant.frame.reach
    }

    /// The unit of the cost in [`Design::step`].
    pub fn cost_scale(&self) -> f64 {
        self.plant.cost_scale
    }

    /// What the user should know about the rest point.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The entries of the enlarged state.
    pub fn coordinates(&self) -> &[Coordinate] {
        &self.plant.frame.coordinates
    }

    /// Where [`Design::step`] has what.
    pub fn layout(&self) -> Layout {
        self.plant.layout()
    }

    /// One step of the enlarged plant.
    pub fn step(&self) -> &Tape {
        &self.step
    }

    /// The step's [`Tape::split_pullback`], by the errors, the commands asked for and the nudge, at least.
    pub fn step_halves(&self) -> &(Tape, Tape) {
        &self.halves
    }

    /// From the states and the references at the start of a run to its errors.
    pub fn entry(&self) -> Tape {
        let (frame, states) = (&self.plant.frame, self.problem().states.len());
        Tape::trace(states + self.layout().references, |_, inputs| {
            let (rest, _) = frame.at_rest(inputs[0], &inputs[states..]);
            frame.errors(&Situation { state: inputs[..states].to_vec(), past: rest.past.clone() }, &rest)
        })
    }

    /// The LQR, in coordinates.
    pub fn linearised(&self) -> &Linearised {
        &self.linearised
    }

    /// The controller that sees the states and runs `law`, which maps the errors and the references to the commands
    /// asked for. Limits, rates, memory and the answer to a broken sensor are added around it.
    pub fn controller(&self, law: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>) -> Controller {
        self.plant.controller(law)
    }

    /// The memory of such a controller in the middle of a run, if `earlier(control, age)` were its commands of one or
    /// more steps ago.
    pub fn remembering<N: Number>(&self, earlier: impl Fn(usize, usize) -> N) -> Vec<N> {
        self.plant.remembering(earlier)
    }

    /// The same design with another LQR, which may be a better law to start from if the true one loses the plant.
    ///
    /// It pays so many typical costs more: `on_errors` for an error of one, which makes it bolder, and `on_commands`
    /// for a command of one reach or a change at the full rate, which makes it gentler.
    pub fn retuned(&self, on_errors: f64, on_commands: f64) -> Option<Self> {
        Some(Self { linearised: self.linearised.retuned(&self.plant, on_errors, on_commands)?, ..self.clone() })
    }

    /// The LQR, from the errors and the references to the commands asked for.
    pub fn linear_law(&self) -> Tape {
        let (law, layout) = (&self.linearised.law, self.layout());
        let layer = Arc::new(Layer::linear(law.shape(), |row, column| law[(row, column)]));
        Tape::trace(layout.errors + layout.references, |_, inputs| {
            let mut arguments = inputs.to_vec();
            for (value, reference) in arguments[layout.errors..].iter_mut().zip(&self.problem().references) {
                *value = reference.range.scaled(*value);
            }
            Var::dense(&layer, &arguments)
        })
    }

    /// The LQR, clipped to the limits.
    pub fn linear(&self) -> Controller {
        self.controller(|errors, references| errors[0].graph().call(&self.linear_law(), &[errors, references]))
    }
}
