//! The verdict on a task: does every run do it within its limits, how far is it from the best, and how fragile?

mod cautions;
mod optimum;
mod verdict;
mod words;

use costate_controllers::Controller;
use costate_controllers::closed_loop::Mismatch;
use costate_controllers::task::{OpenLoop, TaskDesign};
use costate_judge::Approach;
use costate_judge::task::{Case, Cases, Outcome, Trial, search};
use costate_plants::{Ending, Interval, Limit};
pub use optimum::Optimum;
pub use verdict::{Failure, Verdict};

use crate::{Settings, Starts};

/// The most failing runs that are kept.
const MOST_FAILURES: usize = 8;
/// Runs that end are short, so there are this many times more fresh starts of them.
const MORE_IF_ENDING: usize = 4;

/// Runs a controller as exported on a task's plant. Of the `settings`, the seed, the starts and the risk count.
pub fn check(design: &TaskDesign, controller: &Controller, settings: &Settings) -> Result<Verdict, Mismatch> {
    check_heeding(design, controller, settings, &[])
}

/// Like [`check`], and tries the `suspects` too, such as runs that failed before: fresh starts might pass by luck.
pub fn check_heeding(
    design: &TaskDesign,
    controller: &Controller,
    settings: &Settings,
    suspects: &[Case],
) -> Result<Verdict, Mismatch> {
    let (problem, task, trial) = (design.problem(), design.task(), Trial::new(design, controller, settings.seed)?);
    let fresh = settings.starts.max(1) * if task.ends() { MORE_IF_ENDING } else { 1 };
    let mut findings = search(&trial, fresh, suspects);
    if findings.failures().next().is_none() {
        findings.runs.extend(cautions::without_least_margins(&trial, controller));
    }
    let (optimiser, cases) = (OpenLoop::new(design), Cases::new(design, settings.seed));
    let mut failing: Vec<_> = findings.failures().collect();
    failing.sort_by_key(|(case, _)| case.paths.is_some());
    let (optimum, (possible, fragility)) = rayon::join(
        || Optimum::of(&trial, optimiser.as_ref()?),
        || match failing.first() {
            Some(run) => {
                (optimiser.as_ref().and_then(|it| optimum::is_possible(&trial, it, run, &findings)), Vec::new())
            }
            None => (None, cautions::fragility(&trial, &findings)),
        },
    );
    let failure = |(case, outcome): &&(_, Outcome)| {
        Some(Failure {
            start: cases.described(case),
            references_change: case.paths.is_some(),
            late: (outcome.steps > problem.horizon).then_some(outcome.steps as f64 * problem.dt),
            fault: outcome.miss.clone()?,
        })
    };
    let fresh_failed = fresh - findings.passing().count();
    let passing = || findings.runs.iter().map(|(_, outcome)| outcome).filter(|outcome| outcome.miss.is_none());
    let approach = |limit: &Limit, of: &dyn Fn(&Outcome) -> Interval| {
        let reached = passing().map(of).reduce(Interval::hull)?;
        Some(Approach { name: format!("`{}`", limit.name), limits: limit.bounds, reached })
    };
    let longest = passing().map(|outcome| outcome.steps).max().filter(|_| task.ending == Ending::Goal);
    Ok(Verdict {
        passed: failing.is_empty() && !optimum.is_some_and(|it| it.far_above),
        ending: task.ending,
        cautions: cautions::of(design, &findings, &fragility, optimum),
        starts: Starts {
            fresh,
            fresh_failed,
            searched: findings.runs.len() - fresh,
            searched_failed: failing.len() - fresh_failed,
            nudged: 0,
            failing_share_below: failing.is_empty().then(|| 1.0 - settings.risk.powf(1.0 / fresh as f64)),
        },
        failures: failing.iter().filter_map(failure).take(MOST_FAILURES).collect(),
        possible,
        cost: findings.mean(|outcome| outcome.cost),
        lasting_cost: (task.ending == Ending::Never).then(|| findings.mean(|outcome| outcome.lasting_cost)),
        time: longest.map(|longest| [findings.mean(|it| it.steps as f64), longest as f64].map(|it| it * problem.dt)),
        optimum,
        limits: problem
            .all_limits()
            .iter()
            .enumerate()
            .filter_map(|(at, it)| approach(it, &|run| run.limited[at]))
            .collect(),
        ends: task
            .bounds
            .iter()
            .enumerate()
            .filter_map(|(at, it)| approach(it, &|run| Interval::new(run.ends[at], run.ends[at])))
            .collect(),
        fragility,
        findings,
    })
}
