//! What the user can do about a failure.

use costate_judge::{Case, Fault, Findings, Outcome, Ranges, Stability, never_rests};

/// A sentence for each remedy that bears on every run that failed.
pub fn remedies(ranges: &Ranges<'_>, stability: &Stability, found: &Findings) -> Vec<String> {
    let (design, problem) = (ranges.design, ranges.design.problem());
    let all = |kind: &dyn Fn(&Case, &Fault) -> bool| {
        let holds = |(case, outcome): &(Case, Outcome)| outcome.fault().is_none_or(|fault| kind(case, fault));
        !found.is_clean() && found.runs.iter().all(holds)
    };
    let any = |kind: fn(&Fault) -> bool| found.failures().any(|(_, outcome)| outcome.fault().is_some_and(kind));
    let astray = any(|fault| matches!(fault, Fault::Astray { .. }));
    let changing = problem.references.iter().filter(|it| it.may_change()).map(|it| format!("`{}`", it.name));
    let changing = format!(
        "It fails only when a reference changes. If {} cannot change so fast, give it a `rate`, its largest change \
         per unit of time; or narrow its `range`.",
        changing.collect::<Vec<_>>().join(" or ")
    );
    let uncertain_fit = problem.novelty.is_some() && problem.parameters.iter().any(|it| it.range.is_some());
    let remedies = [
        (
            uncertain_fit && (all(&|case, _| !case.nominal) || (found.is_clean() && !stability.stable)),
            "It fails on plants that differ from the best fit, and that the log does not rule out. Log for longer, \
             with larger steps, some short and some held until the plant settles, and fit again; or ask for a gentler \
             loop, by charging more for changes of the commands.",
        ),
        (
            problem.novelty.is_some() && found.failures().any(|(case, _)| case.nominal),
            "This verdict is on the fitted model. If the plant can do better, compare the gains and dead times that \
             `costate fit` printed with what you know of it, and log it where the controller is to work.",
        ),
        (
            stability.fragility.is_some(),
            "Sample faster, or charge more for the commands. If the actuators are exactly as modelled, `[margins]` \
             with `gain = [1, 1]` and `delay = 0` asks for no margins.",
        ),
        (all(&|case, _| !case.changes.is_empty()), &changing),
        (
            all(&|_, fault| matches!(fault, Fault::Slow { .. })),
            "If so slow a return is acceptable, raise `horizon` or that state's `tolerance`; if not, weigh it more.",
        ),
        (
            all(&|case, fault| matches!(fault, Fault::Stuck { .. }) && !case.nominal) && !problem.offset_free,
            "If such an offset is acceptable, give that state a `tolerance`. To reach the set-points on a plant that \
             differs, train with `offset_free = true`.",
        ),
        (
            any(|fault| matches!(fault, Fault::OutOfReach { .. })),
            "With a command at its limit, the goal is out of reach: widen the limits, or narrow the ranges of the \
             references and parameters.",
        ),
        (
            astray && problem.has_moving_references(),
            "The references may move faster than the plant can follow. If such an error is acceptable, give that \
             state a `tolerance`.",
        ),
        (
            astray && never_rests(design) && !problem.has_moving_references(),
            "A state that the cost weighs must reach its goal, even if it is `free`. If such an error is acceptable, \
             give it a `tolerance`.",
        ),
        (
            astray && problem.noise.is_some(),
            "The noise may be more than the actuators can answer. If such an error is acceptable, give that state a \
             `tolerance`.",
        ),
    ];
    remedies.into_iter().filter(|(applies, _)| *applies).map(|(_, remedy)| remedy.to_owned()).collect()
}
