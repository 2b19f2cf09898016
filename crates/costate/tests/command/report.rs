//! `report.html`.

use costate::controllers::design::Design;
use costate::report::chart::{BLUE, Chart, Mark};
use costate::report::{Report, html};
use costate::verify::{Settings, check};

use crate::{Desk, example};

fn page(desk: &Desk, name: &str) -> String {
    String::from_utf8(desk.read(name)).unwrap()
}

#[test]
fn the_verdict_comes_first_and_nothing_is_fetched() {
    let page = page(&Desk::trained(example("vanderpol")), "out/report.html");
    let places =
        ["Passed", "not a proof", "Responses and commands", "The law", "Starts tried", "Margins", "Learning curve"];
    assert!(places.map(|words| page.rfind(words).unwrap()).is_sorted());
    assert!(["<script", "<link", "src=", "href=", "url(", "NaN"].iter().all(|words| !page.contains(words)));
}

#[test]
fn a_controller_that_runs_away_is_drawn_too_and_names_stay_text() {
    let desk = Desk::with(example("polecart"));
    let mut problem = costate::read(desk.path("p.toml"), &[]).unwrap();
    problem.states.iter_mut().for_each(|state| state.name += "<img>&");
    problem.controls[0].name += "</svg>";
    let design = Design::new(&problem).unwrap();
    let controller = design.linear();
    let verdict = check(&design, &controller, &Settings::default()).unwrap();
    let notes = ["<img>".to_owned()];
    let page = html(&Report {
        title: "<img>",
        design: &design,
        controller: &controller,
        verdict: &verdict,
        curve: &[],
        notes: &notes,
    });
    assert!(page.contains("Failed") && page.contains("Starts that fail") && page.contains("theta&lt;img&gt;&amp;"));
    assert!(!page.contains("<img>") && page.matches("<svg").count() == page.matches("</svg>").count());
}

#[test]
fn an_adaptive_controller_is_shown_beside_the_frozen_and_the_retrained() {
    let desk = Desk::with(example("late_lift"));
    desk.succeed("train p.toml --out out --adaptive --effort 0.25");
    assert!(page(&desk, "out/report.html").contains("runs learnt from"));
}

#[test]
fn charts_take_any_numbers() {
    let awkward =
        [vec![], vec![0.0], vec![1e-300, 2e-300], vec![5.0, 5.0 + 1e-15], vec![f64::NAN, -1e308, 1e308, 1e90]];
    for values in awkward {
        for chart in [Chart::new("", "", ""), Chart::new("", "", "").logarithmic()] {
            let drawn = chart.with(Mark::Dashes, BLUE, "", values.iter().map(|&value| (value, value))).html();
            assert!(drawn.len() < 50_000 && !drawn.contains("NaN"));
        }
    }
}
