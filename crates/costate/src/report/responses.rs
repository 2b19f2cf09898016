//! Runs of the controller beside the clipped LQR's.

use std::slice;

use costate_controllers::closed_loop::{ClosedLoop, Conditions, Trajectory};
use costate_judge::{Case, Schedule};
use costate_plants::Interval;

use super::chart::{BLUE, Chart, GREY, Mark, ORANGE, RED, span};
use super::page::Page;
use super::{Loops, Report, highest};

const MOST_POINTS: usize = 400;
const MOST_STATES: usize = 8;
const MOST_CONTROLS: usize = 4;
/// A run is followed this many scales beyond its start range, and no farther.
const FARTHEST: f64 = 30.0;

/// One row of a trajectory's table per step.
type Rows = fn(&Trajectory) -> &Vec<Vec<f64>>;

pub(super) fn add(page: &mut Page, report: &Report<'_>, loops: &Loops) {
    let (design, problem) = (report.design, report.design.problem());
    let (which, case) = choose(report);
    let (start, last_change) = (&case.start, case.changes.last().map_or(0, |change| change.step));
    let steps = last_change + problem.horizon * if report.verdict.passed() { 1 } else { 2 };
    let record = |system: &ClosedLoop| {
        let (mut block, mut run) =
            (system.block(slice::from_ref(start), &Conditions::default(), 0), Trajectory::default());
        let mut schedule = Schedule::new(problem, slice::from_ref(case), &block);
        for step in 0..=steps {
            schedule.play(&mut block);
            block.step();
            if step.is_multiple_of(steps.div_ceil(MOST_POINTS)) {
                run.push(&mut block, 0);
            }
        }
        run
    };
    let (own, lqr) = rayon::join(|| record(&loops.own), || loops.lqr.as_ref().map(record));
    let rest: Vec<Vec<f64>> = own.references.iter().map(|reference| design.rest_map().evaluate(reference)).collect();

    let times = || own.steps.iter().map(|&step| step as f64 * problem.dt);
    let series = |rows: &[Vec<f64>], index: usize| times().zip(rows.iter().map(|row| row[index])).collect::<Vec<_>>();
    let extent = |rows: &[Vec<f64>], index: usize| span(rows.iter().map(|row| row[index]));
    let swing = |rows: &[Vec<f64>], index: usize| extent(rows, index).end - extent(rows, index).start;
    let chart = |name: &str, rows: Rows, index: usize, limits: Interval, [middle, scale]: [f64; 2]| {
        let (reached, far) =
            (extent(rows(&own), index), Interval::new(middle - FARTHEST * scale, middle + FARTHEST * scale));
        let (low, high) = (far.nearest(reached.start), far.nearest(reached.end));
        let room = (high - low).max(0.1 * scale);
        let mut chart = Chart::new(name, "time", "").viewing(low - room..high + room);
        for end in [limits.low, limits.high].into_iter().filter(|end| (low - room..high + room).contains(end)) {
            chart = chart.with(Mark::Dashes, RED, "limit", [(0.0, end), (times().next_back().unwrap_or(0.0), end)]);
        }
        let theirs =
            lqr.iter().fold(chart, |chart, lqr| chart.with(Mark::Band, ORANGE, "LQR", series(rows(lqr), index)));
        theirs.with(Mark::Line, BLUE, "controller", series(rows(&own), index))
    };
    let state = |index: usize| {
        let state = &problem.states[index];
        let scale = design.scales()[index].max(if state.free { swing(&own.states, index) } else { 0.0 });
        let chart = chart(&state.name, |run| &run.states, index, state.limits, [state.start.middle(), scale]);
        // An angle may come to rest any number of turns from its rest point.
        if state.free || state.angle { chart } else { chart.with(Mark::Dashes, GREY, "rest", series(&rest, index)) }
    };
    let control = |index: usize| {
        let (control, usual) = (&problem.controls[index], [start.rest_control[index], design.reach()[index]]);
        chart(&control.name, |run| &run.commands, index, control.limits, usual)
    };

    let states = highest(problem.states.len(), MOST_STATES, |at| swing(&own.states, at) / design.scales()[at]);
    let controls = highest(problem.controls.len(), MOST_CONTROLS, |at| swing(&own.commands, at) / design.reach()[at]);
    let mut text = format!("From {which}.");
    if states.len() + controls.len() < problem.states.len() + problem.controls.len() {
        text += " Only the states and commands that move most are shown.";
    }
    page.heading("Responses and commands").text(&text);
    page.charts(states.into_iter().map(state).chain(controls.into_iter().map(control)));
}

/// The first start that fails; or else, of the fresh ones, the costliest.
fn choose<'a>(report: &Report<'a>) -> (&'static str, &'a Case) {
    let (starts, fresh) = (&report.verdict.evidence.cases, report.verdict.starts.fresh);
    match starts.iter().find(|(_, cost)| cost.is_none()) {
        Some((start, _)) => ("the first start that fails", start),
        None => {
            let least = starts.iter().filter_map(|(_, cost)| *cost).fold(f64::INFINITY, f64::min);
            let costliest = highest(fresh, 1, |index| starts[index].1.unwrap_or(least) - least)[0];
            ("the costliest of the fresh starts", &starts[costliest].0)
        }
    }
}
