//! What a proof covers, and the refusal of all else.
//!
//! Problems and controllers are taken apart field by field here, so that a new field has to be decided on.

use costate_controllers::Controller;
use costate_plants::{
    ActuatorError, Control, Dynamics, Ending, Margins, Parameter, Problem, Reference, State, StateKind, Time,
};

use crate::Refusal;

/// How many turns from its rest value an angle may be when the controller reads it.
pub const TURNS: f64 = 4.0;

fn refuse_if(present: bool, feature: impl FnOnce() -> String) -> Result<(), Refusal> {
    if present { Err(Refusal::Feature(feature())) } else { Ok(()) }
}

/// Refuses what a proof cannot model. Returns what it then leaves out, in words.
pub(crate) fn admit(problem: &Problem, controller: &Controller) -> Result<Vec<String>, Refusal> {
    // The cost, a table's edges and a fitted model's data do not bear on how the model moves.
    let Problem {
        dt: _,
        horizon: _,
        discount: _,
        objective: _,
        domains: _,
        novelty: _,
        task,
        limits: _,
        starts,
        offset_free,
        margins,
        states,
        controls,
        references,
        parameters,
        dynamics: Dynamics { time, equations: _, substeps: _, jumps: _ },
        measurements,
        noise,
    } = problem;
    let Controller {
        dt: _,
        measurements: _,
        references: _,
        controls: _,
        memory,
        step: _,
        standby: _,
        randomised,
        actuation,
        fixed,
    } = controller;
    if let Some(Control { name, .. }) = controls.iter().find(|control| control.is_switched()) {
        return Err(Refusal::Feature(format!("a control with `values`, as `{name}` is")));
    }
    let ending = task.as_ref().map(|task| task.ending);
    refuse_if(references.iter().any(|reference| reference.preview > 0), || "a `preview`".into())?;
    refuse_if(matches!(ending, Some(Ending::Never | Ending::AtRest)), || "a task that never ends".into())?;
    // The controller cannot see such states, so they come with an estimator that the user never asked for by name.
    let unnamed = states.iter().find_map(|state| match state.kind {
        StateKind::Named | StateKind::Clock => None,
        StateKind::Internal => Some("`[transfer]`"),
        StateKind::Delayed => Some("`delay()`, a sensor's `delay` or a dead time in `[transfer]`"),
        StateKind::Bias => Some("a sensor's `bias`"),
    });
    unnamed.map_or(Ok(()), |feature| Err(Refusal::Feature(feature.into())))?;
    refuse_if(!measurements.is_empty(), || "`[measurements]`, or the estimator that goes with them".into())?;
    refuse_if(noise.is_some(), || "noise".into())?;
    refuse_if(*offset_free, || "`offset_free`, or the estimator that goes with it".into())?;
    refuse_if(!starts.is_empty(), || "`[starts]`".into())?;
    refuse_if(actuation.dead_bands.iter().any(Option::is_some), || "a controller with a `dead_band`".into())?;
    refuse_if(fixed.is_some(), || "a controller in integer arithmetic, as `--fixed` gives".into())?;
    refuse_if(memory.iter().any(|cell| cell.learnt), || "a controller that adapts".into())?;
    refuse_if(randomised.is_some(), || "a randomised controller".into())?;

    let mut left_out = vec!["any way in which the real plant differs from the model".to_owned()];
    if *time == Time::Continuous {
        left_out.push("the integrator's error: the plant is the integrator's map from one sample to the next".into());
        if !problem.all_limits().is_empty() {
            left_out.push("the limits between samples".into());
        }
    }
    if *margins != Margins::NONE {
        let exact = if problem.has_stated_margins() { "delay" } else { "gain and delay" };
        left_out.push(format!("the margins in {exact}: there the actuators are exactly as modelled"));
    }
    let home = if task.is_some() { "the middle of its range" } else { "its rest value" };
    for State { name, angle, limits, free, start, tolerance: _, kind: _ } in states {
        let within = limits.contains(start.low) && limits.contains(start.high);
        refuse_if(!within, || format!("a start beyond a state's `limits`, as that of `{name}`"))?;
        refuse_if(*free && task.is_none(), || format!("a state that is `free`, as `{name}` is"))?;
        let limited = limits.low.is_finite() || limits.high.is_finite();
        refuse_if(*angle && limited, || format!("`limits` on an `angle`, as on `{name}`"))?;
        if *angle {
            left_out.push(format!("readings of `{name}` that are more than {TURNS} turns from {home}"));
        }
    }
    for Reference { name, moves, range, rate: _, preview: _ } in references {
        refuse_if(*moves, || format!("a reference that moves by an equation, as `{name}` does"))?;
        if range.radius() > 0.0 {
            left_out.push(format!("changes of `{name}` during a run"));
        }
    }
    for Parameter { name, range, value: _, error } in parameters {
        refuse_if(*error == Some(ActuatorError::Lateness), || "a `delay` in `[margins]`".into())?;
        left_out.extend(range.map(|_| format!("changes of `{name}` during a run")));
    }
    for (Control { name, delay, limits, rate, dead_band, values: _, dwell: _ }, port) in
        controls.iter().zip(&controller.controls)
    {
        refuse_if(dead_band.is_some(), || format!("a `dead_band`, as on `{name}`"))?;
        if rate.is_some() {
            let fits = limits.contains(port.range.low) && limits.contains(port.range.high);
            refuse_if(!fits, || {
                format!("a controller that was made for wider `limits` on `{name}`, which has a `rate`")
            })?;
            left_out.push(format!("the `rate` and the `limits` of `{name}`: the plant gets the commands as they come"));
        }
        if *delay > 0 {
            let usual = if task.is_some() { "from before a task" } else { "at rest" };
            left_out.push(format!("starts with other commands `{name}` in flight than the one {usual}"));
        }
    }
    if ending == Some(Ending::Goal) {
        left_out
            .push("the rounding in the controller's own test: `done` may come that little short of the goal".into());
    }
    left_out.push("readings that are wrong or missing, and memory that was not initialised".into());
    left_out.push("builds with `-ffast-math`, and C libraries that are off by over 4 units in the last place".into());
    Ok(left_out)
}
