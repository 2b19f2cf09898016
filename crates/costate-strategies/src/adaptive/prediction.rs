//! The states and the loads, which are read or estimated on a model that is itself being estimated.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::Tracking;
use costate_controllers::design::Design;
use costate_controllers::observer::{
    ChangingFilter, ChangingIntegrator, Corrected, Integrated, LoadEffect, Memory, ObserverError, with_slopes,
};

use super::error::minus;
use super::model::ParametricModel;
use super::readings::{Sample, read_sensors, read_states};
use super::washout::Washout;

/// How the controller comes by the states, and by the loads of `offset_free`.
pub(super) enum Predictor<'a> {
    /// It reads the states.
    States {
        /// The plant's step, and the same with its slopes by the change.
        step: Tape,
        sloped: Box<Tape>,
        loads: Option<Box<ChangingIntegrator<'a>>>,
    },
    /// It estimates them from measurements.
    Sensors(Box<ChangingFilter<'a>>),
}

/// What a predictor carries from one stage of a step to the next.
pub(super) enum Pending<'p, 'g> {
    States(&'p Tape),
    Loads(&'p ChangingIntegrator<'p>, Washout<'g>),
    Filter(&'p ChangingFilter<'p>, Corrected<'g>),
}

/// The states and loads under the estimate that is in use.
pub(super) struct Observed<'p, 'g> {
    pub state: Vec<Var<'g>>,
    pub loads: LoadEffect<'g>,
    estimator: Option<Estimates<'p, 'g>>,
}

enum Estimates<'p, 'g> {
    Loads(&'p ChangingIntegrator<'p>, Integrated<'g>),
    Filter(&'p ChangingFilter<'p>, Corrected<'g>),
}

impl<'a> Predictor<'a> {
    pub fn new(design: &'a Design, model: &ParametricModel) -> Result<Self, ObserverError> {
        let (problem, step) = (&model.problem, model.changing(&model.sampled.step, model.problem.states.len()));
        if problem.measurements.is_empty() {
            let loads = problem.offset_free.then(|| Box::new(ChangingIntegrator::new(design, step.clone())));
            return Ok(Self::States {
                sloped: Box::new(with_slopes(&step, model.estimated.len(), design.scales())),
                step,
                loads,
            });
        }
        let sense = model.changing(&problem.sensors(), problem.measurements.len());
        Ok(Self::Sensors(Box::new(ChangingFilter::new(design, step, sense)?)))
    }

    /// From the readings, the controls that acted last, the references, and the candidate and the adopted change.
    pub fn read<'p, 'g>(
        &'p self,
        memory: &mut Memory<'g>,
        design: &Design,
        inputs: [&[Var<'g>]; 5],
    ) -> (Sample<'g>, Pending<'p, 'g>) {
        match self {
            Self::States { step, sloped, loads } => {
                let mut sample = read_states(memory, design, sloped, inputs);
                let Some(loads) = loads else { return (sample, Pending::States(step)) };
                let washout = Washout::new(memory, &mut sample.errors, sample.measured, loads.rate());
                (sample, Pending::Loads(loads, washout))
            }
            Self::Sensors(filter) => {
                let (sample, corrected) = read_sensors(memory, design, filter, inputs);
                (sample, Pending::Filter(filter, corrected))
            }
        }
    }
}

impl<'p, 'g> Pending<'p, 'g> {
    /// Follows the candidate and the adopted change, each from its old value to its new one. `at` are the states as
    /// read, the controls that acted last, and the references followed by the adopted change.
    pub fn follow(
        self,
        memory: &mut Memory<'g>,
        [candidate, change]: [[&[Var<'g>]; 2]; 2],
        at @ [state, acted, held]: [&[Var<'g>]; 3],
    ) -> Observed<'p, 'g> {
        match self {
            Self::States(step) => {
                let shift = vec![state[0].constant(0.0); state.len() + acted.len()];
                let loads = LoadEffect { shift, next: memory.graph().call(step, &at) };
                Observed { state: state.to_vec(), loads, estimator: None }
            }
            Self::Loads(integrator, washout) => {
                let integrated = integrator.correct(memory, state, &washout.transfer(candidate[0], change));
                washout.store(memory, &minus(candidate[1], candidate[0]));
                let loads = integrator.effect(&integrated, at);
                Observed { state: state.to_vec(), loads, estimator: Some(Estimates::Loads(integrator, integrated)) }
            }
            Self::Filter(filter, mut corrected) => {
                filter.follow(&mut corrected, &minus(change[1], change[0]));
                let (state, loads) = (corrected.state().to_vec(), filter.effect(&corrected, [acted, held]));
                Observed { state, loads, estimator: Some(Estimates::Filter(filter, corrected)) }
            }
        }
    }
}

impl<'g> Observed<'_, 'g> {
    /// Predicts the next step, and tells `tracking` how that prediction follows a command.
    pub fn predict(self, memory: &mut Memory<'g>, [acting, held]: [&[Var<'g>]; 2], tracking: &mut Tracking) {
        tracking.slopes = match self.estimator {
            None => return,
            Some(Estimates::Loads(integrator, loads)) => integrator.predict(memory, loads, [&self.state, acting, held]),
            Some(Estimates::Filter(filter, corrected)) => filter.predict(memory, corrected, [acting, held]),
        };
    }
}
