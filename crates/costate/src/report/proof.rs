//! A proof as a page: its theorem, and slices through the region that is proved.

use costate_plants::Problem;
use costate_prove::Proof;

use super::chart::{BLUE, Chart, GREY, Mark};
use super::page::Page;

/// Starts along each side of a slice.
const POINTS: usize = 40;

/// The theorem, what it leaves out, and a slice for each two neighbouring states.
pub fn html(title: &str, problem: &Problem, proof: &Proof) -> String {
    let mut page = Page::new(title);
    page.banner(proof.is_whole(), &proof.headline()).list(proof.counterexample().as_slice());
    add(&mut page, problem, proof);
    page.finish()
}

pub(super) fn add(page: &mut Page, problem: &Problem, proof: &Proof) {
    let Some(theorem) = proof.theorem() else { return };
    let wide: Vec<usize> = (0..problem.states.len()).filter(|&at| problem.states[at].start.radius() > 0.0).collect();
    let pairs = (0..wide.len()).step_by(2).map(|first| [wide[first], wide[(first + 1) % wide.len()]]);
    let others =
        if problem.task.is_some() { "in the middle of their ranges" } else { "as near rest as their ranges allow" };
    page.heading("The proved region").text(&theorem).text("This leaves out:").list(&proof.left_out);
    page.text(&format!("Each mark is a start. The states that are not shown are {others}."))
        .charts(pairs.map(|pair| slice(problem, proof, pair)));
}

/// The starts on a grid over two states. If they are one and the same, the grid is a line.
fn slice(problem: &Problem, proof: &Proof, [across, up]: [usize; 2]) -> Chart {
    let (states, reference, mut start) = (&problem.states, problem.middle_references(), proof.home());
    // A region that is whole has no edge to show.
    let points = if proof.is_whole() { POINTS / 4 } else { POINTS };
    let place = |state: usize, point: usize| {
        states[state].start.low + states[state].start.radius() * (2 * point + 1) as f64 / points as f64
    };
    let (mut proved, mut others) = (Vec::new(), Vec::new());
    for point in 0..if across == up { points } else { points * points } {
        start[up] = place(up, point / points);
        start[across] = place(across, point % points);
        let marks = if proof.covers(&start, &reference) { &mut proved } else { &mut others };
        marks.push((start[across], if across == up { 0.0 } else { start[up] }));
    }
    let chart = Chart::new("Starts", &states[across].name, if across == up { "" } else { &states[up].name });
    let chart = chart.with(Mark::Dots, BLUE, "proved", proved);
    if others.is_empty() { chart } else { chart.with(Mark::Crosses, GREY, "not proved", others) }
}
