//! Everything that is settled before training: rest points, scales, the LQR, and the plant that a trainer sees.
//!
//! Delays, rates, `change(u)` and limits each turn the plant into a larger one plus a piece of the controller.
//! A trainer works on [`Design::step`] alone, and [`Design::controller`] puts the pieces around its law.

mod changed;
mod compensator;
mod coordinates;
mod detuning;
mod enlarged;
mod expansion;
mod filter;
mod limits;
mod linearised;
mod mirror;
mod modes;
mod notes;
mod predictor;
mod premises;
mod program;
mod refusal;
mod rest_map;
mod scales;
mod shield;
mod swing_up;

use std::sync::Arc;

use coordinates::Frame;
pub use coordinates::{Coordinate, Source};
use costate_autodiff::{Layer, Number, Tape, Var};
pub use costate_plants::rest::RestPoint;
use costate_plants::rest::RestSolver;
use costate_plants::{Interval, Local, Problem, Sampled};
pub use detuning::Detuning;
pub use enlarged::Layout;
use enlarged::{Enlarged, Extras};
use filter::LimitFilter;
use limits::{Guard, Influence};
pub use linearised::Linearised;
use mirror::Mirror;
use predictor::Predictor;
pub use refusal::Refusal;
use rest_map::RestMap;
use shield::Shield;

use crate::Controller;

/// A problem made ready for training.
#[derive(Clone, Debug)]
pub struct Design {
    problem: Problem,
    plant: Enlarged,
    step: Tape,
    halves: (Tape, Tape),
    linearised: Linearised,
    /// Kept only where the rest map is too rough to stand for the true rest points.
    solver: Option<RestSolver>,
    scales: Vec<f64>,
    spans: Vec<f64>,
    detuning: Detuning,
    notes: Vec<String>,
}

impl Design {
    /// Analyses a problem, and refuses it if no controller can do what it asks.
    pub fn new(problem: &Problem) -> Result<Self, Refusal> {
        let sampled = Sampled::new(problem)?;
        if problem.task.is_some() {
            return Err(Refusal::Task);
        } else if problem.states.iter().all(|state| state.free) {
            return Err(Refusal::AllFree);
        }
        let (given, predictor) = (problem.clone(), Predictor::new(problem, &sampled));
        let problem = &predictor.remainder(problem);
        let mut guards = Guard::all(problem, &sampled);
        let mut narrowed: Vec<_> = guards.iter().map(Guard::narrowed).collect();
        premises::refuse_switches(problem)?;
        let friction = compensator::sticking(problem, &narrowed);
        let mut at_rest = friction.as_ref().map_or_else(|| problem.clone(), |friction| friction.removed_from(problem));
        Mirror::find(problem).inspect(|mirror| mirror.place_pivot(&mut at_rest));
        let mut solver = RestSolver::new(&at_rest, &narrowed);
        let (mut rest, mut tied) = solver.search(&problem.middle_references())?;
        let shields = shield::anticipating(problem, &sampled, &mut guards, &mut solver, &rest);
        if !shields.is_empty() {
            narrowed.extend(shields.iter().map(|shield| shield.at_rest(problem)));
            solver = RestSolver::new(&at_rest, &narrowed);
            (rest, tied) = solver.search(&problem.middle_references())?;
        }

        let (mut scales, reach) = (scales::first(problem, &rest), solver.control_scales().to_vec());
        let map = RestMap::fit(problem, (&mut solver, &narrowed), &rest, &[&scales[..], &reach].concat())?;
        let frame = Frame::new(problem, &scales, &reach, map.tape);
        let (filter, cost_scale) =
            (LimitFilter::new(problem, &sampled, (&guards, &shields), &reach), solver.cost_scale());
        let mut plant =
            Enlarged { problem: problem.clone(), predictor, filter, sampled, frame, guards, shields, cost_scale };
        premises::check_at_rest(&plant, &at_rest, &scales)?;

        let (mut step, mut halves) = traced(&plant, &Extras::default());
        let linearised = Linearised::new(&plant, &mut Local::from_halves(&halves, step.outputs().len()))?;
        scales::refine(&plant, &linearised, &mut scales);
        plant.frame.compensator =
            friction.map(|friction| compensator::compensator(&plant, &friction, &linearised, &scales)).transpose()?;
        let Extras { on_errors, on_commands, tilt, .. } = &linearised.extras;
        if *on_commands > 0.0 || tilt.iter().any(|&slope| slope != 0.0) || plant.frame.compensator.is_some() {
            (step, halves) = traced(&plant, &linearised.extras);
        }
        let notes = notes::on_rest(&plant, &rest, tied || on_errors.iter().any(|&weight| weight > 0.0), &scales);
        let (solver, spans, detuning) =
            ((!map.accurate).then_some(solver), scales::spans(&plant, &scales), Detuning::default());
        Ok(Self { problem: given, plant, step, halves, linearised, solver, scales, spans, detuning, notes })
    }

    /// The problem as given.
    pub fn problem(&self) -> &Problem {
        &self.problem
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

    /// Per state, the size of the job: its scale, or half the way that its set-point travels if that is more.
    pub fn spans(&self) -> &[f64] {
        &self.spans
    }

    /// The steps of delay that a controller predicts its way through, and that [`Design::step`] therefore lacks.
    pub fn lead(&self) -> usize {
        self.plant.predictor.lead
    }

    /// For each of [`Problem::all_limits`], bounds with a little room to spare, which a trainer's check asks for.
    pub fn checked_limits(&self) -> Vec<Interval> {
        self.plant.guards.iter().map(Guard::checked).collect()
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
        let states = self.problem().states.len();
        Tape::trace(states + self.layout().references, |_, inputs| {
            let (_, holding) = self.mapped_rest(inputs[0], &inputs[states..]);
            let state = self.problem.with_history(&inputs[..states], &holding, &inputs[states..]);
            self.errors(&state, &inputs[states..], |control, _| holding[control])
        })
    }

    /// The errors in the middle of a run, if `earlier(control, age)` were its commands of one or more steps ago.
    pub fn errors<'g>(
        &self,
        state: &[Var<'g>],
        reference: &[Var<'g>],
        earlier: impl Fn(usize, usize) -> Var<'g>,
    ) -> Vec<Var<'g>> {
        self.plant.errors(&self.plant.situation(state, reference, earlier), reference).0
    }

    /// From the errors, their references and new references to the errors of the same situation from the new rest.
    pub fn rebasing(&self) -> Tape {
        let (frame, layout) = (&self.plant.frame, self.layout());
        Tape::trace(layout.errors + 2 * layout.references, |_, inputs| {
            let (errors, (old, new)) = (&inputs[..layout.errors], inputs[layout.errors..].split_at(layout.references));
            frame.errors(&frame.situation(errors, &frame.at_rest(inputs[0], old).0), &frame.at_rest(inputs[0], new).0)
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

    /// The commands that `law` asks for, before any limit. `earlier` is as for [`Design::errors`].
    pub fn wanted<'g>(
        &self,
        law: &Tape,
        [state, reference]: [&[Var<'g>]; 2],
        earlier: impl Fn(usize, usize) -> Var<'g>,
    ) -> Vec<Var<'g>> {
        let law = |errors: &[Var<'g>], references: &[Var<'g>]| state[0].graph().call(law, &[errors, references]);
        self.plant.wanted(law, &self.plant.situation(state, reference, earlier), reference)
    }

    /// The commands nearest to `wanted` that keep the controls' limits and rates, and every other limit that a command
    /// can keep by itself. `drift` is what the plant is believed to add to the nominal model's next states.
    pub fn kept<'g>(
        &self,
        wanted: &[Var<'g>],
        [state, reference, drift]: [&[Var<'g>]; 3],
        earlier: impl Fn(usize, usize) -> Var<'g>,
    ) -> Vec<Var<'g>> {
        self.plant.kept(wanted, &self.plant.situation(state, reference, earlier), [reference, drift])
    }

    /// The same design with another LQR, which may be a better law to start from if the true one loses the plant.
    ///
    /// It pays so many typical costs more: `on_errors` for an error of one, which makes it bolder, and `on_commands`
    /// for a command of one reach or a change at the full rate, which makes it gentler.
    pub fn retuned(&self, on_errors: f64, on_commands: f64) -> Option<Self> {
        Some(Self { linearised: self.linearised.retuned(&self.plant, on_errors, on_commands)?, ..self.clone() })
    }

    /// The same design with its cost and its estimator detuned, for laws and for the LQR alike.
    ///
    /// Nothing, if that has no LQR. The prices add to any that the design already has.
    pub fn detuned(&self, detuning: Detuning) -> Option<Self> {
        if detuning.on_errors + detuning.on_commands + detuning.on_effects == 0.0 {
            return Some(Self { detuning, ..self.clone() });
        }
        let linearised = self.linearised.penalised(&self.plant, detuning)?;
        let (step, halves) = traced(&self.plant, &linearised.extras);
        Some(Self { step, halves, linearised, detuning, ..self.clone() })
    }

    /// The same design, in which laws no longer leave some limits to the filter: each is given by its place in
    /// [`Problem::all_limits`], and by whether its upper end is meant.
    ///
    /// The filter looks one step ahead, which is too late for a plant that cannot be stopped within a step. So laws
    /// learn to keep a margin themselves, and if `shielded`, the controller looks further ahead where it can afford to.
    pub fn wary_of(&self, ends: &[(usize, bool)], shielded: bool) -> Self {
        let (mut plant, rest) = (self.plant.clone(), self.rest(&self.problem.middle_references()));
        for &(limit, upper) in ends {
            let guard = &mut plant.guards[limit];
            guard.enforced &= guard.influence != Influence::Driven;
            let shield = shielded.then(|| Shield::new(&plant.problem, &plant.sampled, guard, upper, &rest)).flatten();
            guard.shielded |= shield.is_some();
            plant.shields.extend(shield);
        }
        plant.filter =
            LimitFilter::new(&plant.problem, &plant.sampled, (&plant.guards, &plant.shields), &plant.frame.reach);
        let (step, halves) = traced(&plant, &self.linearised.extras);
        Self { plant, step, halves, ..self.clone() }
    }

    /// Those of [`Problem::all_limits`] that a command can reach only through the plant's motion, and that laws are
    /// trained to leave to the filter, if `guarded`, or else to keep themselves with no shield behind them.
    pub fn driven_limits(&self, guarded: bool) -> Vec<usize> {
        let guards = self.plant.guards.iter().enumerate().filter(|(_, guard)| guard.influence == Influence::Driven);
        guards.filter(|(_, guard)| guard.enforced == guarded && !guard.shielded).map(|(place, _)| place).collect()
    }

    /// For each of [`Problem::all_limits`], how much the limited value varies.
    pub fn limit_sizes(&self) -> Vec<f64> {
        self.plant.guards.iter().map(|guard| guard.size).collect()
    }

    /// The same design with a steady gain in its filter, which takes far fewer operations than an extended one.
    pub fn with_steady_gain(&self) -> Self {
        Self { detuning: Detuning { steady_gain: true, ..self.detuning }, ..self.clone() }
    }

    /// What [`Design::detuned`] was last given.
    pub fn detuning(&self) -> Detuning {
        self.detuning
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

/// The enlarged step, and its halves.
fn traced(plant: &Enlarged, extras: &Extras) -> (Tape, (Tape, Tape)) {
    let (layout, step) = (plant.layout(), plant.step(extras));
    let halves = step
        .split_pullback(layout.nudge().end + if plant.problem.has_moving_references() { layout.references } else { 0 });
    (step, halves)
}
