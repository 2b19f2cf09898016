//! Reports as self-contained HTML pages: no scripts, and nothing fetched.

mod adaptation;
pub mod chart;
mod frequency;
mod maps;
mod markup;
pub mod page;
pub mod proof;
mod responses;
mod tables;
pub mod task;

use chart::{BLUE, Chart, Mark};
use costate_controllers::Controller;
use costate_controllers::closed_loop::ClosedLoop;
use costate_controllers::design::Design;
use costate_export::Footprint;
use costate_prove::Proof;
use costate_strategies::automatic::Progress;
use costate_verify::{CAVEAT, Verdict};
use page::Page;

/// What a report on a controller is made from.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The name of the problem.
    pub title: &'a str,
    /// The problem.
    pub design: &'a Design,
    /// The controller.
    pub controller: &'a Controller,
    /// Its verdict on that problem.
    pub verdict: &'a Verdict,
    /// The learning curve. It may be empty.
    pub curve: &'a [Progress],
    /// What design and training found out.
    pub notes: &'a [String],
}

/// The controller's loop, and the clipped LQR's if there is one.
struct Loops {
    own: ClosedLoop,
    lqr: Option<ClosedLoop>,
}

/// The verdict first; then responses, maps of the law and of the starts, the details, and the learning curve.
pub fn html(report: &Report<'_>) -> String {
    with_proof(report, None)
}

/// The same, with what is proved of the controller.
pub(crate) fn with_proof(report: &Report<'_>, proved: Option<&Proof>) -> String {
    let Report { title, design, controller, verdict, curve, notes } = *report;
    let mut page = Page::new(title);
    page.banner(verdict.passed(), &verdict.headline()).list(&verdict.cautions).list(&verdict.causes());
    page.table(&[], verdict.facts()).text(CAVEAT).text(&Footprint::of(controller).to_string()).list(notes);
    proved.into_iter().for_each(|it| proof::add(page.banner(true, &it.headline()), design.problem(), it));

    let close = |controller| ClosedLoop::new(design.problem(), design.sampled(), controller).ok();
    if let Some(own) = close(controller) {
        let loops = Loops { own, lqr: verdict.evidence.lqr.as_ref().and_then(close) };
        responses::add(&mut page, report, &loops);
        maps::add_law(&mut page, design, &loops);
    }
    maps::add_starts(&mut page, report);
    adaptation::add(&mut page, &verdict.adaptation);
    adaptation::add_unmodelled(&mut page, &verdict.unmodelled);
    frequency::add(&mut page, verdict);
    tables::add(&mut page, report);
    add_curve(&mut page, curve, "above rest");
    page.finish()
}

fn add_curve(page: &mut Page, curve: &[Progress], unit: &str) {
    if !curve.is_empty() {
        let chart = Chart::new("Cost of a step in training runs", "share of the planned training", unit);
        let chart = if curve.iter().all(|point| point.cost > 0.0) { chart.logarithmic() } else { chart };
        let points = curve.iter().map(|point| (point.done, point.cost));
        page.heading("Learning curve").charts([chart.with(Mark::Line, BLUE, "", points)]);
    }
}

/// The numbers below `count` with the `most` highest scores, in their own order.
fn highest(count: usize, most: usize, score: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut ranked: Vec<(usize, f64)> = (0..count).map(|index| (index, score(index).max(0.0))).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut chosen: Vec<usize> = ranked.iter().take(most).map(|&(index, _)| index).collect();
    chosen.sort_unstable();
    chosen
}
