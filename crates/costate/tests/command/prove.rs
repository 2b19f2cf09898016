//! `costate prove`.

use serde_json::json;

use crate::{Desk, example};

const PROVE: &str = "prove p.toml out/controller.costate --repeatable";

#[test]
fn a_trained_controller_is_proved_whole_and_not_on_a_plant_with_a_trap() {
    let desk = Desk::trained(example("vanderpol"));
    desk.write("ask.csv", "v, note, x\n0.92, trap, 0.5\n0, rest, 0\n0, outside, 2.5\n");
    let said = desk.succeed(&format!("{PROVE} --ask ask.csv --out proof"));
    assert!(said.contains("Proved: the whole range.") && said.contains("the integrator's error"), "{said}");
    let proof = desk.json("proof/proof.json");
    assert_eq!([&proof["share"], &proof["asked"]], [&json!(1.0), &json!([true, true, false])]);
    assert!(String::from_utf8(desk.read("proof/proof.html")).unwrap().contains("<svg"));

    let (equations, _) = example("vanderpol").split_once("[derivatives]").unwrap();
    let slowed = "[derivatives]\nx = \"v*free\"\nv = \"((1 - x^2)*v - x + u)*free\"\n[define]\n";
    desk.write("p.toml", format!("{equations}{slowed}free = \"1 - exp(-((x - 0.5)^2 + (v - 0.92)^2)/1e-8)\""));
    let trapped = desk.shell(&format!("costate {PROVE} --seconds 1 --ask ask.csv --out proof"));
    assert!([1, 3].contains(&trapped.status), "{}{}", trapped.stdout, trapped.stderr);
    assert_eq!(desk.json("proof/proof.json")["asked"][0], false);
}

#[test]
fn the_exit_status_tells_a_failing_start_from_too_little_time_and_from_a_refusal() {
    let text = "dt = 1\nhorizon = 60\ncost = \"x^2 + u^2\"\nstates = { x = { start = [-1, 1] } }\n\
                controls = { u = { limits = [-1, 1] } }\nnext = { x = \"1.5*x + u\" }\n";
    let desk = Desk::trained(text);
    desk.stop(3, &format!("{PROVE} --seconds 1e-9"), "more `--seconds` may prove more");
    desk.stop(2, &format!("{PROVE} --seconds -1"), "a positive number of seconds");
    desk.write("ask.csv", "y\n1\n");
    desk.stop(2, &format!("{PROVE} --ask ask.csv"), "no column is called `x`");
    desk.write("p.toml", format!("{text}noise = {{ x = 0.01 }}"));
    desk.stop(2, PROVE, "a proof does not cover noise");
    // A command of one cannot bring it back from beyond two.
    desk.write("p.toml", text.replace("start = [-1, 1]", "start = [-3, 3]"));
    desk.stop(1, &format!("{PROVE} --seconds 0.5 --out proof"), "a start fails");
    assert!(desk.json("proof/proof.json")["failure"]["state"][0].as_f64().unwrap().abs() > 2.0);
}

#[test]
fn train_proves_a_small_loop_by_itself_and_leaves_a_larger_one() {
    let desk = Desk::with(example("reactor"));
    let said = desk.succeed("train p.toml --out out");
    assert!(said.contains("Proved: the whole range. From every start") && !said.contains("not a proof"), "{said}");
    assert_eq!(desk.json("out/report.json")["proof"]["whole"], true);
    assert!(String::from_utf8(desk.read("out/report.html")).unwrap().contains("The proved region"));

    let desk = Desk::with(example("polecart"));
    assert!(desk.succeed("train p.toml --out out").contains("not a proof"));
    assert!(desk.json("out/report.json")["proof"].is_null());
}

#[test]
fn a_failing_start_that_only_the_proof_finds_is_trained_on_or_fails_the_verdict() {
    // At one spot the plant is thrown towards 2, from beyond which it cannot come back.
    let text = |height: f64| {
        format!(
            "dt = 1\nhorizon = 60\ncost = \"x^2 + u^2\"\nstates = {{ x = {{ start = [-1, 1] }} }}\n\
             controls = {{ u = {{ limits = [-1, 1] }} }}\n\
             next = {{ x = \"1.5*x + u + {height}*exp(-((x - 0.5123)/1e-6)^2)\" }}\n"
        )
    };
    let desk = Desk::with(&text(1.9));
    let said = desk.succeed("train p.toml --out out");
    assert!(said.contains("A proof turned up a start"), "{said}");
    assert!(desk.simulate("--state 0.5123").last("x").abs() < 1e-3);
    Desk::with(&text(4.0)).stop(1, "train p.toml --out out", "failed its verdict");
}

#[test]
fn a_trained_task_is_proved_and_its_runs_take_no_longer_than_that_says() {
    let desk = Desk::trained(
        r#"dt = 0.1
        horizon = 80
        cost = "dt*(1 + 0.1*u^2)"
        states = { x = { start = [1, 2] }, v = { start = [-0.2, 0.2], limits = [-1.5, 1.5] } }
        controls.u = { limits = [-1, 1] }
        derivatives = { x = "v", v = "u" }
        goal = { x = [-0.2, 0.2], v = [-0.2, 0.2] }"#,
    );
    desk.write("ask.csv", "x, v\n1.9, 0.1\n");
    let said = desk.shell(&format!("costate {PROVE} --seconds 2 --ask ask.csv --out proof")).stdout;
    let (proof, run) = (desk.json("proof/proof.json"), desk.simulate("--state 1.9,0.1"));
    assert!(said.contains("reaches its goal within") && proof["share"].as_f64().unwrap() > 0.9, "{said}");
    assert!(proof["asked"][0] == true && run.last("time") <= 0.1 * proof["steps"].as_f64().unwrap() + 1e-9);
}
