//! A controller that learns, on changed plants and on plants that its model cannot describe.

use costate_verify::{Adaptation, Unmodelled, mean_cost, percent};

use super::chart::{BLUE, Chart, GREEN, Mark, ORANGE};
use super::page::Page;

pub(super) fn add(page: &mut Page, trials: &[Adaptation]) {
    if trials.is_empty() {
        return;
    }
    let row = |trial: &Adaptation| [trial.change()].into_iter().chain(trial.costs().map(mean_cost)).collect::<Vec<_>>();
    let chart = |trial: &Adaptation| {
        let level = |cost| [(0.0, cost), (trial.adapted.len() as f64 - 1.0, cost)];
        let chart = Chart::new(&trial.change().replace('`', ""), "runs learnt from", "cost");
        let wide = trial.retrained > 0.0 && trial.frozen.max(trial.adapted[0]) > 10.0 * trial.retrained;
        (if wide { chart.logarithmic() } else { chart })
            .with(Mark::Dashes, ORANGE, "frozen", level(trial.frozen))
            .with(Mark::Dashes, GREEN, "retrained", level(trial.retrained))
            .with(Mark::Line, BLUE, "adapted", (0_u32..).map(f64::from).zip(trial.adapted.iter().copied()))
    };
    page.heading("Adaptation").text("Mean cost over the horizon on changed plants, through slightly noisy sensors.");
    page.table(&["Change", "Frozen", "Adapted", "Retrained"], trials.iter().map(row)).charts(trials.iter().map(chart));
}

pub(super) fn add_unmodelled(page: &mut Page, plants: &[Unmodelled]) {
    if plants.is_empty() {
        return;
    }
    let row =
        |it: &Unmodelled| [it.addition().into(), mean_cost(it.frozen), mean_cost(it.adapted), percent(it.noticed)];
    page.heading("Adapting on a wrong model").text("Mean cost of the first runs, on plants with something added.");
    page.table(
        &["Added", "Frozen", "Adapted", "Says that the model does not fit"],
        plants.iter().map(|it| row(it).to_vec()),
    );
}
