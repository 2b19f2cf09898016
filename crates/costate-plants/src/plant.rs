//! Plants written in Rust.

use costate_autodiff::Number;

use crate::{
    Control, Dynamics, Ending, Margins, Objective, Parameter, Problem, ProblemError, Reference, Shape, Signals, State,
    Task, Time,
};

/// A plant and its cost, written once for any kind of number. Derivatives follow from that.
pub trait Plant {
    /// What [`Plant::dynamics`] writes.
    const TIME: Time;

    /// Writes one derivative or next value per state. After those come the references, of which only the ones that
    /// move need writing.
    fn dynamics<N: Number>(&self, at: Signals<'_, N>, result: &mut [N]);

    /// The cost of one step.
    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N;
}

/// Names the variables of a [`Plant`], in the order in which it reads them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ProblemBuilder {
    dt: f64,
    horizon: usize,
    states: Vec<State>,
    controls: Vec<Control>,
    references: Vec<Reference>,
    parameters: Vec<Parameter>,
}

impl Problem {
    /// Starts a problem with this sample time and horizon.
    pub fn builder(dt: f64, horizon: usize) -> ProblemBuilder {
        ProblemBuilder { dt, horizon, ..ProblemBuilder::default() }
    }
}

impl ProblemBuilder {
    /// Adds a state.
    pub fn state(mut self, state: State) -> Self {
        self.states.push(state);
        self
    }

    /// Adds a control.
    pub fn control(mut self, control: Control) -> Self {
        self.controls.push(control);
        self
    }

    /// Adds a reference.
    pub fn reference(mut self, reference: Reference) -> Self {
        self.references.push(reference);
        self
    }

    /// Adds a parameter.
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    /// Records the plant. Everything optional is off in the result, and may be set on its fields.
    pub fn build<P: Plant>(self, plant: &P) -> Result<Problem, ProblemError> {
        let Self { dt, horizon, states, controls, references, parameters } = self;
        if states.is_empty() {
            return Err(ProblemError::Missing("state"));
        }
        let shape = Shape {
            states: states.len(),
            controls: controls.len(),
            references: references.len(),
            parameters: parameters.len(),
        };
        let equations = shape.trace(|graph, at| {
            // An equation that the plant forgets stays NaN, which validation reports by name.
            let mut result = vec![graph.constant(f64::NAN); shape.states + shape.references];
            plant.dynamics(at, &mut result);
            result
        });
        let switches = controls.iter().any(Control::is_switched);
        let previews = references.iter().any(|reference| reference.preview > 0);
        let problem = Problem {
            dt,
            horizon,
            discount: 1.0,
            offset_free: false,
            margins: Margins::LEAST,
            states,
            controls,
            references,
            parameters,
            dynamics: Dynamics { time: P::TIME, equations, substeps: None, jumps: false },
            objective: Objective::Cost(shape.trace(|_, at| vec![plant.cost(at)])),
            task: (switches || previews).then(|| Task::new(if switches { Ending::Never } else { Ending::AtRest })),
            limits: Vec::new(),
            measurements: Vec::new(),
            noise: None,
            starts: Vec::new(),
            domains: Vec::new(),
            novelty: None,
        };
        problem.validate()?;
        Ok(problem)
    }
}
