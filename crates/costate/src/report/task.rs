//! The report on a task's controller.

use costate_controllers::Controller;
use costate_controllers::closed_loop::Trajectory;
use costate_controllers::task::TaskDesign;
use costate_judge::task::{Case, Outcome, Trial};
use costate_plants::{Interval, StateKind};
use costate_strategies::automatic::Progress;
use costate_verify::CAVEAT;
use costate_verify::task::Verdict;

use super::chart::{BLUE, Chart, GREEN, Mark, RED, span};
use super::highest;
use super::page::Page;

const RUNS: usize = 6;
const MOST_CHARTS: usize = 10;
const MOST_POINTS: usize = 400;
const MOST_MARKS: usize = 1_000;

/// What a report on a task's controller is made from.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The name of the problem.
    pub title: &'a str,
    /// The task.
    pub design: &'a TaskDesign,
    /// The controller.
    pub controller: &'a Controller,
    /// Its verdict on that task.
    pub verdict: &'a Verdict,
    /// The learning curve. It may be empty.
    pub curve: &'a [Progress],
    /// What training found out.
    pub notes: &'a [String],
    /// Seeds the noise of the runs that are shown.
    pub seed: u64,
}

/// The verdict first; then some runs, the starts, and the learning curve.
pub fn html(report: &Report<'_>) -> String {
    let (verdict, mut page) = (report.verdict, Page::new(report.title));
    page.banner(verdict.passed(), &verdict.headline()).list(&verdict.cautions).list(&verdict.causes());
    page.table(&[], verdict.facts()).text(CAVEAT).list(report.notes);
    if let Ok(trial) = Trial::new(report.design, report.controller, report.seed) {
        add_runs(&mut page, trial, verdict);
    }
    add_starts(&mut page, report);
    super::add_curve(&mut page, report.curve, "");
    page.finish()
}

fn add_runs(page: &mut Page, mut trial: Trial<'_>, verdict: &Verdict) {
    let (problem, task, findings) = (trial.design.problem(), trial.design.task(), &verdict.findings);
    let cases: Vec<Case> =
        findings.failures().take(2).chain(&findings.runs).take(RUNS).map(|(case, _)| case.clone()).collect();
    trial.steps = problem.horizon;
    let runs = trial.record(&cases);
    let chart = |name: &str, limits: Interval, value: &dyn Fn(&Trajectory, usize) -> f64, shown: usize| {
        let (mut chart, mut seen, mut end) = (Chart::new(name, "time", ""), Vec::new(), 0.0_f64);
        for (Outcome { miss, steps, .. }, run) in runs.iter().take(shown) {
            let steps = (0..run.steps.len().min(steps + 1)).step_by(steps.div_ceil(MOST_POINTS).max(1));
            let points: Vec<_> = steps.map(|step| (step as f64 * problem.dt, value(run, step))).collect();
            end = end.max(points.last().map_or(0.0, |point| point.0));
            seen.extend(points.iter().map(|point| point.1));
            chart = if miss.is_some() {
                chart.with(Mark::Line, RED, "fails", points)
            } else {
                chart.with(Mark::Line, BLUE, "passes", points)
            };
        }
        let seen = span(seen);
        let is_near = |level: &f64| (2.0 * seen.start - seen.end..=2.0 * seen.end - seen.start).contains(level);
        let bounds =
            task.bounds.iter().filter(|bound| bound.name == name).map(|it| (it.bounds, GREEN, "to end within"));
        for (bounds, colour, label) in bounds.chain([(limits, RED, "limit")]) {
            for level in [bounds.low, bounds.high].into_iter().filter(is_near) {
                chart = chart.with(Mark::Dashes, colour, label, [(0.0, level), (end, level)]);
            }
        }
        chart
    };
    let states =
        problem.states.iter().enumerate().filter(|(_, state)| state.kind == StateKind::Named).take(MOST_CHARTS);
    let states = states.map(|(at, it)| chart(&it.name, it.limits, &|run, step| run.states[step][at], RUNS));
    let references = trial.design.present_references().into_iter().take(MOST_CHARTS);
    let references = references
        .map(|at| chart(&problem.references[at].name, Interval::ALL, &|run, step| run.references[step][at], RUNS));
    let controls = problem.controls.iter().enumerate().take(MOST_CHARTS);
    let controls = controls.map(|(at, it)| chart(&it.name, it.limits, &|run, step| run.commands[step][at], 1));
    page.heading("Runs").text("A few runs, of which any that fail come first. The commands are those of the first.");
    page.charts(states.chain(references).chain(controls));
}

/// The cost of each start, along the two states whose starts vary and that bear most on it.
fn add_starts(page: &mut Page, report: &Report<'_>) {
    let (states, findings) = (&report.design.problem().states, &report.verdict.findings);
    let passing: Vec<_> = findings.runs.iter().filter(|(_, outcome)| outcome.miss.is_none()).take(MOST_MARKS).collect();
    let bearing = |index: usize| {
        let terms = passing
            .iter()
            .map(|(case, it)| (states[index].start.scaled(case.point[index]), it.cost - report.verdict.cost));
        let (slope, bend) = terms.fold((0.0, 0.0), |sums, (x, cost)| (sums.0 + x * cost, sums.1 + x * x * cost));
        f64::hypot(slope, bend)
    };
    let top = passing.iter().map(|(_, outcome)| outcome.cost).reduce(f64::max).unwrap_or(0.0);
    let chart = |index: usize| {
        let chart = Chart::new("Cost of a run", &states[index].name, "");
        let chart =
            chart.with(Mark::Dots, BLUE, "passes", passing.iter().map(|(case, it)| (case.point[index], it.cost)));
        let failing: Vec<_> =
            findings.failures().take(MOST_MARKS).map(|(case, _)| (case.point[index], top + 0.1 * top.abs())).collect();
        if failing.is_empty() { chart } else { chart.with(Mark::Crosses, RED, "fails", failing) }
    };
    page.heading("Starts").text("Each mark is one run. The states that are not shown vary from mark to mark.");
    page.charts(highest(states.len(), 2, bearing).into_iter().map(chart));
}
