//! Exit statuses, and what each leaves on the disk.

use costate::Example;
use costate::controllers::design::Design;
use costate::controllers::observer;

use crate::{Desk, example};

/// With `u` within ±1, nothing brings `x` back from beyond ±1.
pub const DOUBLING: &str = r#"
dt = 1
horizon = 20
cost = "x^2 + u^2"
parameters = { reach = 0.5, growth = 2 }
states = { x = { start = ["-reach", "reach"] } }
controls = { u = { limits = [-1, 1] } }
next = { x = "growth*x + u" }
"#;

const RESULTS: [&str; 5] = ["controller.costate", "controller.c", "controller.h", "report.json", "report.html"];

fn results(desk: &Desk, folder: &str) -> [Vec<u8>; 5] {
    RESULTS.map(|name| desk.read(&format!("{folder}/{name}")))
}

#[test]
fn every_example_is_described_and_can_be_designed() {
    for example in Example::ALL {
        assert!(example.summary().ends_with('.'), "{} needs an opening comment", example.name);
        if example.file().model_path().unwrap().is_none() {
            let problem = example.file().problem().unwrap_or_else(|error| panic!("{error}"));
            if problem.task.is_some() {
                costate::tasks::TaskDesign::new(&problem).unwrap();
                continue;
            }
            let design = Design::new(&problem);
            assert_eq!(design.is_err(), example.text.contains("refuses it"), "{}: {:?}", example.name, design.err());
            design.iter().for_each(|design| observer::check(design).unwrap());
        }
    }
}

#[test]
fn new_lists_and_writes_but_never_overwrites() {
    let desk = Desk::with("");
    assert_eq!(desk.succeed("new").lines().count(), Example::ALL.len());
    desk.succeed("new oven");
    assert_eq!(desk.read("oven.toml"), example("oven").as_bytes());
    desk.write("oven.toml", "mine");
    desk.stop(2, "new oven", "exists already");
    assert_eq!(desk.read("oven.toml"), b"mine");
    desk.stop(2, "new stove", "oven");
}

#[test]
fn a_refusal_leaves_the_earlier_result_and_a_failure_sets_it_aside() {
    let desk = Desk::trained(DOUBLING);
    let (before, report) = (results(&desk, "out"), desk.json("out/report.json"));
    assert!(report["passed"] == true && report["train_seconds"].as_f64().unwrap() > 0.0);

    assert!(desk.stop(2, "train p.toml --out out --set reach=-1", "reversed").contains("earlier training"));
    assert!(!desk.path("out/failed").exists() && results(&desk, "out") == before);
    for _ in 0..2 {
        let said = desk.stop(1, "train p.toml --out out --set reach=1.5 --effort 0.25", "`x` runs away");
        assert!(said.contains("out/last-passed") && results(&desk, "out/last-passed") == before);
        assert_eq!(desk.expect(0, "ls -A out").stdout, "failed\nlast-passed\n");
    }
    assert_eq!(RESULTS.map(|name| desk.path("out/failed").join(name).exists()), [true, false, false, true, true]);
    assert_eq!(desk.json("out/failed/report.json")["passed"], false);

    desk.stop(2, "export out/failed/controller.costate --format c --out c", "--unchecked");
    assert!(!desk.path("c").exists());
    desk.succeed("export out/failed/controller.costate --format c --out c --unchecked");
    desk.expect(0, "grep -q UNCHECKED c/controller.h && ! grep -q UNCHECKED out/last-passed/controller.h");
    desk.stop(0, "act out/failed/controller.costate --state=0", "failed its verdict");

    desk.succeed("train p.toml --out out");
    assert!(!desk.path("out/failed").exists() && !desk.path("out/last-passed").exists());
}

#[test]
fn only_a_narrow_failure_is_trained_again_and_at_most_twice() {
    let desk = Desk::with(DOUBLING);
    let notes = |flags: &str| {
        desk.stop(1, &format!("train p.toml --out out --seed 5 {flags}"), "`x`");
        let report = desk.json("out/failed/report.json");
        assert_eq!(report["seed"], 5);
        report["notes"].to_string()
    };
    assert!(notes("--set reach=1.001 --effort 0.25").contains("of 3 attempts"));
    assert!(!notes("--set reach=1.001 --effort 0.2").contains("attempts"));
    assert!(!notes("--set reach=1.5 --effort 0.25").contains("attempts"));
}

#[test]
fn check_judges_the_same_plant_or_another() {
    let desk = Desk::trained(DOUBLING);
    desk.succeed("check p.toml out/controller.costate --out again");
    let [mut again, mut first] =
        ["again", "out"].map(|folder| desk.json(&format!("{folder}/report.json"))["verdict"].take());
    // Training keeps a share of the 5 % back for the verdicts that it may seek after the first.
    for (verdict, risk) in [(&mut again, 0.05_f64), (&mut first, 0.04)] {
        let bound = verdict["starts"]["failing_share_below"].take().as_f64().unwrap();
        assert!(((1.0 - bound).powi(1024) - risk).abs() < 1e-9);
    }
    assert_eq!(again, first);
    desk.succeed("check p.toml out/controller.costate --set growth=2.1");
    desk.stop(1, "check p.toml out/controller.costate --set growth=2.9", "failed its verdict");
}

#[test]
fn the_seed_decides_the_controller_and_the_threads_do_not() {
    let desk = Desk::with(example("polecart"));
    let train = |flags: &str| {
        desk.succeed(&format!("train p.toml --out out --effort 0.5 {flags}"));
        desk.read("out/controller.costate")
    };
    let alone = train("--threads 1");
    assert!(alone == train("--threads 3") && alone != train("--threads 1 --seed 1"));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let desk = Desk::trained(DOUBLING);
    let saved = desk.read("out/controller.costate");
    desk.write("cut.costate", &saved[..saved.len() / 2]);
    desk.write("other.toml", example("oven"));
    desk.write("slower.toml", DOUBLING.replace("dt = 1", "dt = 2"));
    desk.write("typo.toml", DOUBLING.replace("growth*x", "grwth*x"));
    for (arguments, words) in [
        ("train absent.toml --out out", "absent.toml: cannot read"),
        ("train typo.toml --out out", "typo.toml:8:15"),
        ("train out/controller.costate --out out", "not UTF-8 text"),
        ("train p.toml --out p.toml", "cannot write"),
        ("train p.toml --out out --effort -1", "positive"),
        ("train p.toml --out out --effort nan", "positive"),
        ("train p.toml --out out --threads 0", "--threads"),
        ("train p.toml --out out --set growth", "NAME=VALUE"),
        ("train p.toml --out out --set mass=1", "no parameter `mass`"),
        ("check other.toml out/controller.costate", "the problem's are [temp]"),
        ("simulate slower.toml out/controller.costate", "`dt` = 1"),
        ("simulate p.toml out/controller.costate --state=1,2", "1 number (`x`)"),
        ("simulate p.toml out/controller.costate --state=nan", "finite"),
        ("act cut.costate --state=0", "cut.costate"),
        ("act p.toml --state=0", "p.toml"),
        ("act out/controller.costate --state=0 --reference=1", "--reference"),
        ("export out/controller.costate --format java --out out", "c, onnx, rust, arduino or fmu"),
        ("export out/controller.costate --format c --out out --name ../up", "../up"),
    ] {
        desk.stop(2, arguments, words);
    }
    assert!(desk.read("out/controller.costate") == saved);
}

#[test]
fn what_is_not_finite_at_rest_is_shown_in_its_line() {
    let text = |cost: &str, drag: &str| {
        format!(
            "dt = 0.1\nhorizon = 60\ncost = 'x^2 + u^2{cost}'\nstates.x.start = [-1, 2]\ncontrols.u.limits = [-3, 3]\n\
             derivatives.x = 'u{drag}'\n"
        )
    };
    for (text, place, part, blamed) in [
        (text("", " + sin(x)/x - 1"), "p.toml:6:22", "`sin(x)/x` is not a number at x = 0.0", "the equation of `x`"),
        (text(" + x^2*ln(abs(x))^2", ""), "p.toml:3:25", "`ln(abs(x))` is infinite", "the cost has"),
        (text("", " + exp(-1/x^2)"), "p.toml:6:26", "`-1/x^2` is infinite", "an equation or the cost"),
    ] {
        let desk = Desk::with(&text);
        assert!(desk.stop(2, "train p.toml --out out", part).contains(place), "{text}");
        let problem = costate::read(desk.path("p.toml"), &[]).unwrap();
        let refusal = costate::train(&problem, &costate::Options::default()).unwrap_err().to_string();
        assert!(refusal.starts_with(blamed), "{refusal}");
    }
    Desk::trained(&text("", " + sin(sqrt(x^2 + 1e-12))/sqrt(x^2 + 1e-12) - 1"));
}
