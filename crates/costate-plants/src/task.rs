//! What is wanted of a plant that is not simply brought to rest.

use crate::Ending;
use crate::{Control, Objective, Problem, ProblemError, Reference, Shape, Signals, StateKind};

/// The most combinations of values that the switched controls may have together.
pub const MAX_MODES: usize = 64;
/// The most steps of preview.
pub const MAX_PREVIEW: usize = 200;

impl Control {
    /// A control that takes only these values, and has the first before a run.
    pub fn switched(name: impl Into<String>, values: &[f64]) -> Self {
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        Self { values: values.to_vec(), ..Self::new(name, low, high) }
    }

    /// Whether it takes only a few values.
    pub fn is_switched(&self) -> bool {
        !self.values.is_empty()
    }

    /// Its command before a task begins.
    pub fn before_task(&self) -> f64 {
        self.values.first().copied().unwrap_or(0.0)
    }
}

impl Problem {
    /// The place of the state that tells the time, if any expression reads that.
    pub fn clock(&self) -> Option<usize> {
        self.states.iter().position(|state| state.kind == StateKind::Clock)
    }

    /// The problem with the references that a controller is told: each is followed by those of its preview.
    pub fn with_previews_spelt_out(&self) -> Self {
        let (mut references, mut places) = (Vec::new(), Vec::new());
        for reference in &self.references {
            places.push(references.len());
            references.push(reference.clone());
            let ahead =
                |steps| Reference { name: format!("{}+{steps}", reference.name), preview: 0, ..reference.clone() };
            references.extend((1..=reference.preview).map(ahead));
        }
        let shape = Shape { references: references.len(), ..self.shape() };
        let mut problem = self.rewritten(shape, |_, at| {
            let reference: Vec<_> = places.iter().map(|&place| at.reference[place]).collect();
            Signals { reference: &reference, ..at }.groups().concat()
        });
        let (states, own) = (shape.states, problem.dynamics.equations.outputs());
        let repeated = |(it, &node): (&Reference, _)| vec![node; it.preview + 1];
        let outputs =
            own[..states].iter().copied().chain(self.references.iter().zip(&own[states..]).flat_map(repeated));
        problem.dynamics.equations = problem.dynamics.equations.with_outputs(outputs);
        Self { references, ..problem }
    }

    pub(crate) fn validate_task(&self) -> Result<(), ProblemError> {
        let refuse_if = |holds: bool, why: &str| if holds { Err(ProblemError::Task(why.to_owned())) } else { Ok(()) };
        for control @ Control { name, values, .. } in self.controls.iter().filter(|it| it.is_switched()) {
            let repeats = (0..values.len().min(MAX_MODES)).any(|index| values[..index].contains(&values[index]));
            let is_sound = values.len() > 1 && !repeats && values.iter().all(|&it| control.limits.contains(it));
            refuse_if(!is_sound, &format!("`{name}` needs two or more different `values`"))?;
            let is_shaped = control.rate.is_some() || control.dead_band.is_some();
            refuse_if(is_shaped, &format!("`{name}` has `values`, so it takes no `rate` and no `dead_band`"))?;
        }
        let modes = self.controls.iter().fold(1, |modes: usize, it| modes.saturating_mul(it.values.len().max(1)));
        refuse_if(modes > MAX_MODES, &format!("the controls' `values` make more than {MAX_MODES} combinations"))?;
        for Reference { name, preview, moves, .. } in &self.references {
            refuse_if(*preview > MAX_PREVIEW, &format!("the `preview` of `{name}` is more than {MAX_PREVIEW} steps"))?;
            let why = format!("`{name}` is anticipated by its equation, so it takes no `preview`; leave one out");
            refuse_if(*preview > 0 && *moves, &why)?;
        }
        let Some(task) = &self.task else {
            let previews = self.references.iter().any(|reference| reference.preview > 0);
            return refuse_if(modes > 1 || previews, "a problem with `values` or a `preview` needs a `task`");
        };
        refuse_if(matches!(self.objective, Objective::Ideal(_)), "a task needs a `cost` in place of `[ideal]`")?;
        refuse_if(
            self.offset_free,
            "`offset_free` is not implemented for tasks, `values` or a `preview`; give the load as a parameter with a \
             `range`",
        )?;
        refuse_if(task.ending == Ending::Goal && task.bounds.is_empty(), "`[goal]` needs at least one bound")?;
        let has_end = !task.bounds.is_empty() || task.final_cost.is_some();
        refuse_if(!task.ends() && has_end, "a task that never ends has no bounds and no final cost")?;
        refuse_if(
            !task.ends() && self.discount < 1.0,
            "a task that never ends minimises the long-run mean of `cost`, so it takes no `discount`",
        )
    }
}
