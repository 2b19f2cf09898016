//! A plant and what is wanted of it.

use costate_autodiff::{Graph, Number, Tape, Var};

use crate::{Control, Interval, Parameter, ProblemError, Reference, Shape, Signals, State};

/// A control problem, in the user's own names and units. Every tape in it takes the problem's [`Signals`].
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The sample time. A command, and each reference, is held for one step.
    pub dt: f64,
    /// Steps over which a run is scored and shown.
    pub horizon: usize,
    /// How much the next step counts beside this one: above 0, and at most 1.
    pub discount: f64,
    /// Whether the set-points must be reached under a constant load or a wrong parameter too.
    pub offset_free: bool,
    /// The errors in the actuators under which the loop must stay stable at rest.
    pub margins: Margins,
    /// The states.
    pub states: Vec<State>,
    /// The controls.
    pub controls: Vec<Control>,
    /// The set-points and measured disturbances.
    pub references: Vec<Reference>,
    /// The named constants.
    pub parameters: Vec<Parameter>,
    /// How states and references move.
    pub dynamics: Dynamics,
    /// What to minimise.
    pub objective: Objective,
    /// What is asked for, if that is more than regulation.
    pub task: Option<Task>,
    /// Limits on expressions. Those on states are with the states.
    pub limits: Vec<Limit>,
    /// Bounds on expressions of the states and references, which every start keeps.
    pub starts: Vec<Limit>,
    /// The arguments of its tables, each with the range that has data. A run may leave it, which is worth a caution.
    pub domains: Vec<Limit>,
    /// What the controller sees. If there are none, it sees the states.
    pub measurements: Vec<Measurement>,
    /// Per state, the standard deviation of the normal noise added at each step.
    pub noise: Option<Tape>,
    /// For a fitted model, how far a point lies outside the data: zero inside, and about one a data range beyond.
    pub novelty: Option<Tape>,
}

/// Errors in the actuators, which may all come together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Margins {
    /// The factors by which each actuator's gain may be off.
    pub gain: Interval,
    /// How much later the commands may act, in samples.
    pub delay: f64,
}

impl Margins {
    /// The actuators are exactly as modelled.
    pub const NONE: Self = Self { gain: Interval::new(1.0, 1.0), delay: 0.0 };
    /// What no real rig can do without, and what a problem asks for unless it says otherwise.
    pub const LEAST: Self = Self { gain: Interval::new(0.85, 1.15), delay: 0.5 };

    /// The same errors, `factor` times as large.
    pub fn widened(self, factor: f64) -> Self {
        let gain = Interval::new(self.gain.low.powf(factor), self.gain.high.powf(factor));
        Self { gain, delay: self.delay * factor }
    }
}

/// The equations of motion.
#[derive(Clone, Debug, PartialEq)]
pub struct Dynamics {
    /// Whether the equations give derivatives or next values.
    pub time: Time,
    /// One result per state, then one per reference. A reference that does not move has its result ignored, and one
    /// that does may not read states or controls.
    pub equations: Tape,
    /// Classical Runge-Kutta steps per sample. If absent, [`Sampled`](crate::Sampled) chooses the integrator.
    pub substeps: Option<usize>,
    /// Whether the equations switch as the states move, which no few trial steps need show.
    pub jumps: bool,
}

/// What the controller minimises.
#[derive(Clone, Debug, PartialEq)]
pub enum Objective {
    /// The sum over an endless future of this cost of one step.
    Cost(Tape),
    /// The Kullback-Leibler divergence of the closed loop from an ideal one.
    Ideal(Ideal),
}

/// How the closed loop should be distributed: independent normal densities.
#[derive(Clone, Debug, PartialEq)]
pub struct Ideal {
    /// The mean of each next state, then of each control.
    pub mean: Tape,
    /// The standard deviations, in the same order.
    pub std: Tape,
    /// Normal densities in the controller's mixture.
    pub components: usize,
}

/// An expression that must stay within bounds.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// The user's name for it.
    pub name: String,
    /// The expression.
    pub value: Tape,
    /// Never to be left.
    pub bounds: Interval,
}

/// A sensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    /// The user's name for it.
    pub name: String,
    /// What it reads. The controls in it are those that acted during the step just ended.
    pub value: Tape,
    /// The standard deviation of its noise.
    pub noise: f64,
    /// If positive, readings are multiples of this.
    pub step: f64,
    /// The steps before its first reading. A `value` that is so old reads a [delayed](crate::StateKind) state.
    pub delay: usize,
    /// It gives a reading at the steps that are multiples of this, and NaN at the others.
    pub every: usize,
    /// Readings may be given modulo this.
    pub wraps: Option<f64>,
}

impl Measurement {
    /// A sensor that reads `value` at every step, with this noise and no other flaw.
    pub fn new(name: impl Into<String>, value: Tape, noise: f64) -> Self {
        Self { name: name.into(), value, noise, step: 0.0, delay: 0, every: 1, wraps: None }
    }

    /// The standard deviation of its noise and its rounding together.
    pub fn spread(&self) -> f64 {
        self.noise.hypot(self.step / 12_f64.sqrt())
    }

    /// Whether there are steps at which it gives no reading.
    pub fn has_gaps(&self) -> bool {
        self.delay > 0 || self.every > 1
    }

    /// `reading` if one is due at the step of this number, and else NaN.
    pub fn if_due<N: Number>(&self, step: N, reading: N) -> N {
        let (none, every) = (reading.constant(f64::NAN), self.every as f64);
        let phase = step - ((step + 0.5) / every).floor() * every;
        step.if_less(step.constant(self.delay as f64), none, phase.if_less(step.constant(0.5), reading, none))
    }
}

impl Problem {
    /// How many variables of each kind it has.
    pub fn shape(&self) -> Shape {
        Shape {
            states: self.states.len(),
            controls: self.controls.len(),
            references: self.references.len(),
            parameters: self.parameters.len(),
        }
    }

    /// The inputs of its tapes at a point, with nominal parameters and commands that did not change.
    pub fn point<N: Number>(&self, state: &[N], control: &[N], reference: &[N]) -> Vec<N> {
        self.point_with(state, control, reference, &[])
    }

    /// [`Problem::point`], with the parameters that [`Problem::parameter_values`] makes of `uncertain`.
    pub fn point_with<N: Number>(&self, state: &[N], control: &[N], reference: &[N], uncertain: &[N]) -> Vec<N> {
        let parameter = &self.parameter_values(state[0], uncertain);
        let change = &vec![state[0].constant(0.0); control.len()];
        Signals { state, control, reference, parameter, change }.groups().concat()
    }

    /// Every parameter as a number like `kind`. Those with a range take the values in `uncertain`, while they last.
    pub fn parameter_values<N: Number>(&self, kind: N, uncertain: &[N]) -> Vec<N> {
        let mut uncertain = uncertain.iter().copied();
        let value = |own: &Parameter| own.range.and_then(|_| uncertain.next()).unwrap_or(kind.constant(own.value));
        self.parameters.iter().map(value).collect()
    }

    /// The middle of each reference's range.
    pub fn middle_references(&self) -> Vec<f64> {
        self.references.iter().map(|reference| reference.range.middle()).collect()
    }

    /// The middle of the references' ranges, and then up to sixteen of their corners.
    pub fn outer_references(&self) -> Vec<Vec<f64>> {
        let corner = |bits: usize| {
            let end = |(axis, it): (usize, &Reference)| [it.range.low, it.range.high][bits >> (axis % 4) & 1];
            self.references.iter().enumerate().map(end).collect()
        };
        let corners = (0..1 << self.references.len().min(4)).filter(|_| !self.references.is_empty()).map(corner);
        [self.middle_references()].into_iter().chain(corners).collect()
    }

    /// The references as a controller was told them, with the middle of its range for any that is not finite.
    pub fn finite_references<N: Number>(&self, told: &[N]) -> Vec<N> {
        told.iter().zip(self.middle_references()).map(|(told, middle)| told.finite_or(told.constant(middle))).collect()
    }

    /// The ranges that a run is drawn from: of the states, the references and the uncertain parameters.
    pub fn start_ranges(&self) -> Vec<Interval> {
        (self.states.iter().map(|state| state.start))
            .chain(self.references.iter().map(|reference| reference.range))
            .chain(self.parameters.iter().filter_map(|parameter| parameter.range))
            .collect()
    }

    /// The range of each input of its tapes: starts, control limits, references and parameters, with no change.
    pub fn ranges(&self) -> Vec<Interval> {
        let uncertainty = |p: &Parameter| p.range.unwrap_or(Interval::new(p.value, p.value));
        (self.states.iter().map(|state| state.start))
            .chain(self.controls.iter().map(|control| control.limits))
            .chain(self.references.iter().map(|reference| reference.range))
            .chain(self.parameters.iter().map(uncertainty))
            .chain(self.controls.iter().map(|_| Interval::new(0.0, 0.0)))
            .collect()
    }

    /// The cost of one step; for an ideal, half the squared distance from its mean in standard deviations.
    pub fn cost(&self) -> Tape {
        match &self.objective {
            Objective::Cost(cost) => cost.clone(),
            Objective::Ideal(Ideal { mean, std, .. }) => self.shape().trace(|graph, at| {
                let (mean, std) = (graph.call(mean, &at.groups()), graph.call(std, &at.groups()));
                let angles = self.states.iter().map(|state| state.angle).chain(std::iter::repeat(false));
                let errors = at.state.iter().chain(at.control).zip(mean).map(|(&value, mean)| value - mean);
                let errors = errors.zip(angles).map(|(error, angle)| if angle { error.wrap() } else { error });
                vec![graph.sum(errors.zip(std).map(|(error, std)| (error / std).square())) * 0.5]
            }),
        }
    }

    /// All its measurements, on one tape.
    pub fn sensors(&self) -> Tape {
        self.shape().trace(|graph, at| {
            self.measurements.iter().map(|sensor| graph.call(&sensor.value, &at.groups())[0]).collect()
        })
    }

    /// The limits on states, followed by those on expressions.
    pub fn all_limits(&self) -> Vec<Limit> {
        let limited = self.states.iter().enumerate().filter(|(_, state)| state.limits != Interval::ALL);
        let on_state = |(index, state): (usize, &State)| Limit {
            name: state.name.clone(),
            value: self.shape().trace(|_, at| vec![at.state[index]]),
            bounds: state.limits,
        };
        limited.map(on_state).chain(self.limits.iter().cloned()).collect()
    }

    /// Whether a control's last command bears on its next, through a rate or a cost on its change.
    pub fn remembers(&self, control: usize) -> bool {
        self.controls[control].rate.is_some() || self.cost().depends_on([0], self.shape().change_input(control))
    }

    /// Whether any reference moves by an equation of its own.
    pub fn has_moving_references(&self) -> bool {
        self.references.iter().any(|reference| reference.moves)
    }

    /// Whether the controller's caller may change any reference during a run.
    pub fn has_changing_references(&self) -> bool {
        self.references.iter().any(Reference::may_change)
    }

    /// The place of the parameter of this name.
    pub fn parameter_index(&self, name: &str) -> Result<usize, ProblemError> {
        self.parameters.iter().position(|parameter| parameter.name == name).ok_or_else(|| {
            let known = self.parameters.iter().map(|parameter| parameter.name.clone()).collect();
            ProblemError::UnknownParameter { name: name.to_owned(), known }
        })
    }

    /// Overrides a parameter's value, and takes it to be exact.
    pub fn set_parameter(&mut self, name: &str, value: f64) -> Result<(), ProblemError> {
        let index = self.parameter_index(name)?;
        self.parameters[index] = Parameter::new(name, value);
        Ok(())
    }

    /// The same problem with only the parameters that `keep` accepts. The others fold into the tapes, which get faster.
    pub fn folded(&self, keep: impl Fn(&Parameter) -> bool) -> Self {
        let parameters: Vec<_> = self.parameters.iter().filter(|parameter| keep(parameter)).cloned().collect();
        let shape = Shape { parameters: parameters.len(), ..self.shape() };
        let mut folded = self.rewritten(shape, |graph, at| {
            let mut kept = at.parameter.iter().copied();
            let value = |p: &Parameter| keep(p).then(|| kept.next()).flatten().unwrap_or(graph.constant(p.value));
            let parameter: Vec<_> = self.parameters.iter().map(value).collect();
            Signals { parameter: &parameter, ..at }.groups().concat()
        });
        folded.parameters = parameters;
        folded
    }

    /// A copy whose tapes take signals of another `shape`, from which `old_inputs` makes the inputs that they took.
    /// The caller brings the lists of variables into line.
    pub fn rewritten(
        &self,
        shape: Shape,
        old_inputs: impl for<'g> Fn(&'g Graph, Signals<'_, Var<'g>>) -> Vec<Var<'g>>,
    ) -> Self {
        let mut problem = self.clone();
        for tape in problem.tapes_mut() {
            *tape = shape.trace(|graph, at| graph.call(tape, &[&old_inputs(graph, at)]));
        }
        problem
    }

    fn tapes_mut(&mut self) -> impl Iterator<Item = &mut Tape> {
        let objective = match &mut self.objective {
            Objective::Cost(cost) => vec![cost],
            Objective::Ideal(Ideal { mean, std, .. }) => vec![mean, std],
        };
        (objective.into_iter().chain([&mut self.dynamics.equations]))
            .chain(
                self.limits.iter_mut().chain(&mut self.domains).chain(&mut self.starts).map(|limit| &mut limit.value),
            )
            .chain(self.measurements.iter_mut().map(|measurement| &mut measurement.value))
            .chain(self.task.iter_mut().flat_map(|Task { bounds, final_cost, .. }| {
                bounds.iter_mut().map(|bound| &mut bound.value).chain(final_cost)
            }))
            .chain(&mut self.noise)
            .chain(&mut self.novelty)
    }
}

/// What a plant's equations give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    /// Time derivatives.
    Continuous,
    /// The values one step later.
    Discrete,
}

/// How the runs of a [`Task`] end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// At the first step at which all bounds hold, which must come within the horizon.
    Goal,
    /// After exactly the horizon, and within the bounds.
    Horizon,
    /// Not at all. The long-run mean of the cost is minimised.
    Never,
    /// Not at all, and the plant must come to rest while its references are held.
    AtRest,
}

/// A job other than regulation: a goal to reach, a fixed duration, a motion to keep up, or a path that is known ahead.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// How its runs end.
    pub ending: Ending,
    /// What must hold then. The controls in these are those of the step just ended.
    pub bounds: Vec<Limit>,
    /// What is paid then.
    pub final_cost: Option<Tape>,
}

impl Task {
    /// A task with no bounds and no final cost.
    pub fn new(ending: Ending) -> Self {
        Self { ending, bounds: Vec::new(), final_cost: None }
    }

    /// Whether its runs end.
    pub fn ends(&self) -> bool {
        matches!(self.ending, Ending::Goal | Ending::Horizon)
    }
}
