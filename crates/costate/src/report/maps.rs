//! Maps over the start range: of the law, and of the starts that settle.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Noise, Start, unpacked};
use costate_controllers::design::Design;
use costate_plants::Interval;

use super::chart::{BLUE, Chart, Mark, ORANGE, RED};
use super::page::Page;
use super::{Loops, Report, highest};

/// Cells along each side of a map, and points along a curve.
const CELLS: usize = 28;
const POINTS: usize = 160;
const MOST_CONTROLS: usize = 2;

/// Per control: its first command over the two states that it answers most, and along the first of those.
pub(super) fn add_law(page: &mut Page, design: &Design, loops: &Loops) {
    let problem = design.problem();
    let reference = problem.middle_references();
    let rest = design.rest(&reference);
    let range = |index: usize| match problem.states[index].start {
        start if start.radius() > 0.0 => start,
        _ => Interval::new(rest.state[index] - design.scales()[index], rest.state[index] + design.scales()[index]),
    };
    let place = |index: usize, share: f64| range(index).low + 2.0 * share * range(index).radius();
    // The rest point with some states moved, each to a share of the way through its range.
    let start = |moves: &[(usize, f64)]| {
        let mut start = Start::new(problem, &rest.state, &reference, &rest.control);
        moves.iter().for_each(|&(index, share)| start.state[index] = place(index, share));
        start
    };
    let probes: Vec<Start> =
        (0..problem.states.len()).flat_map(|at| [0.4, 0.6].map(|share| start(&[(at, share)]))).collect();
    let probed = first_commands(&loops.own, &probes);

    let mut charts = Vec::new();
    for (control, name) in problem.controls.iter().map(|control| &control.name).enumerate().take(MOST_CONTROLS) {
        let effect = |state: usize| (probed[2 * state][control] - probed[2 * state + 1][control]).abs();
        if let [across, up] = highest(problem.states.len(), 2, effect)[..] {
            let share = |cell: usize| (cell as f64 + 0.5) / CELLS as f64;
            let cell = |cell| start(&[(across, share(cell % CELLS)), (up, share(cell / CELLS))]);
            let commands = first_commands(&loops.own, &(0..CELLS * CELLS).map(cell).collect::<Vec<_>>());
            let rows = commands.chunks(CELLS).map(|row| row.iter().map(|command| command[control]).collect()).collect();
            let chart = Chart::new(name, &problem.states[across].name, &problem.states[up].name);
            charts.push(chart.map(rows, [across, up].map(|index| range(index).low..range(index).high)));
        }
        let along = highest(problem.states.len(), 1, effect)[0];
        let shares = || (0..=POINTS).map(|point| point as f64 / POINTS as f64);
        let starts: Vec<Start> = shares().map(|share| start(&[(along, share)])).collect();
        let curve = |system| {
            let commands = first_commands(system, &starts).into_iter().map(move |command| command[control]);
            shares().map(|share| place(along, share)).zip(commands)
        };
        let chart = Chart::new(name, &problem.states[along].name, "");
        let chart = loops.lqr.iter().fold(chart, |chart, lqr| chart.with(Mark::Band, ORANGE, "LQR", curve(lqr)));
        charts.push(chart.with(Mark::Line, BLUE, "controller", curve(&loops.own)));
    }
    page.heading("The law")
        .text("The first command of a run, with the states that are not shown at rest.")
        .charts(charts);
}

fn first_commands(system: &ClosedLoop, starts: &[Start]) -> Vec<Vec<f64>> {
    system.each(starts, &Conditions { noise: Noise::Off, ..Conditions::default() }, |mut block| {
        block.step();
        (0..LANES).map(|lane| unpacked(block.command(), lane)).collect::<Vec<_>>()
    })
}

/// Every start tried, over the two states that bear most on failure, or if there is none, on cost.
pub(super) fn add_starts(page: &mut Page, report: &Report<'_>) {
    let plain = report.verdict.evidence.cases.iter().filter(|(case, _)| case.changes.is_empty());
    let (states, starts) =
        (&report.design.problem().states, plain.map(|(case, cost)| (&case.start, *cost)).collect::<Vec<_>>());
    let failed = starts.iter().any(|(_, cost)| cost.is_none());
    let badness = |cost: &Option<f64>| if failed { f64::from(cost.is_none()) } else { cost.unwrap_or(0.0) };
    let mean = starts.iter().map(|(_, cost)| badness(cost)).sum::<f64>() / starts.len() as f64;
    // How much badness changes along a state, and between the middle of its range and the ends.
    let bearing = |index: usize| {
        let (middle, radius) = (states[index].start.middle(), states[index].start.radius());
        let terms = starts.iter().map(|(start, cost)| ((start.state[index] - middle) / radius, badness(cost) - mean));
        let (slope, bend) = terms.fold((0.0, 0.0), |sums, (x, bad)| (sums.0 + x * bad, sums.1 + x * x * bad));
        f64::hypot(slope, bend)
    };

    let mut charts = Vec::new();
    if let [across, up] = highest(states.len(), 2, bearing)[..] {
        let points = |passed: bool| {
            let chosen = starts.iter().filter(move |(_, cost)| cost.is_some() == passed);
            chosen.map(|(start, _)| (start.state[across], start.state[up]))
        };
        let chart = Chart::new("Starts tried", &states[across].name, &states[up].name);
        let chart = chart.with(Mark::Dots, BLUE, "passes", points(true));
        charts.push(if failed { chart.with(Mark::Crosses, RED, "fails", points(false)) } else { chart });
    }
    let along = highest(states.len(), 1, bearing)[0];
    let costs = || starts.iter().filter_map(|(start, cost)| Some((start.state[along], (*cost)?)));
    let chart = Chart::new("Cost over the horizon", &states[along].name, "").with(Mark::Dots, BLUE, "passes", costs());
    let top = costs().map(|(_, cost)| cost).reduce(f64::max).unwrap_or(0.0);
    let lost = starts.iter().filter(|(_, cost)| cost.is_none()).map(|(start, _)| (start.state[along], 1.1 * top));
    charts.push(if failed { chart.with(Mark::Crosses, RED, "fails", lost) } else { chart });
    page.heading("Starts")
        .text("Each mark is one run. The states that are not shown vary from mark to mark.")
        .charts(charts);
}
