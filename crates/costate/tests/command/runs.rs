//! `simulate` and `act`.

use serde_json::Value;

use crate::{Desk, assert_near};

const LAG: &str = r#"
dt = 0.1
horizon = 40
cost = "(x - goal)^2 + (u - 0.1*goal)^2"
parameters = { keep = 0.9 }
states = { x = { start = [-1, 1] } }
controls = { u = { limits = [-5, 5] } }
references = { goal = { range = [0, 2] } }
next = { x = "keep*x + u" }
"#;

fn act(desk: &Desk, flags: &str) -> Value {
    serde_json::from_str(&desk.succeed(&format!("act out/controller.costate {flags}"))).unwrap()
}

#[test]
fn a_run_obeys_the_equations_and_the_controller() {
    let desk = Desk::trained(LAG);
    let run = desk.simulate("--state -0.5 --reference=1.5 --set keep=0.8");
    assert_eq!(run.header, ["time", "x", "goal", "u", "cost"]);
    assert_eq!((run.rows.len(), &run.rows[0][..3], run.rows[3][0]), (40, &[0.0, -0.5, 1.5][..], 0.3));
    for [now, next] in run.rows.array_windows() {
        assert_near(next[1], 0.8 * now[1] + now[3], 1e-6);
        assert_near(now[4], (now[1] - 1.5).powi(2) + (now[3] - 0.15).powi(2), 1e-5);
    }
    assert_eq!(act(&desk, "--state=-0.5 --reference=1.5"), serde_json::json!({ "control": [run.rows[0][3]] }));
    assert_near(desk.simulate("").last("x"), 1.0, 1e-4);

    desk.stop(2, "act out/controller.costate --state=0", "`goal`");
    desk.stop(1, "simulate p.toml out/controller.costate --set keep=1e3 --state=1e300", "`x` is not finite");
    assert_eq!(desk.expect(0, "costate simulate p.toml out/controller.costate --steps 999999999 | head -1").stderr, "");
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    let text = LAG.replace("goal = { range", "\"=1+1, \\\"*/\" = { range = [0, 1] }, goal = { range");
    assert_eq!(Desk::trained(&text).simulate("--steps 1").header[2], "'=1+1, \"*/");
}

#[test]
fn a_recorded_set_point_is_held_and_a_moving_reference_interpolated() {
    let desk = Desk::trained(LAG);
    desk.write("timed.csv", "Time (s);Goal\n10;0,5\n10,3;1,5\n15;1,5\n");
    let run = desk.expect(0, "costate simulate p.toml out/controller.costate --reference-file timed.csv").stdout;
    let goals: Vec<_> = run.lines().skip(1).map(|line| line.split(',').nth(2).unwrap()).collect();
    assert_eq!((goals.len(), &goals[..5]), (51, &["0.5", "0.5", "0.5", "1.5", "1.5"][..]));

    desk.write("saved.txt", "# goal measured\n0.5 1.5\n1 2\n");
    let run = desk.expect(0, "costate simulate p.toml out/controller.costate --reference-file saved.txt").stdout;
    assert!(run.lines().skip(1).map(|line| line.split(',').nth(2).unwrap()).eq(["0.5", "1.0"]), "{run}");

    desk.write("steps.csv", "goal\n0.5\n2\n");
    let run = desk.simulate("--reference-file steps.csv --steps 30 2> notes");
    assert!(String::from_utf8(desk.read("notes")).unwrap().contains("no column for the time"));
    assert_eq!(run.column("goal")[..3], [0.5, 2.0, 2.0]);
    assert_near(run.last("x"), 2.0, 1e-4);

    desk.write("p.toml", LAG.replace("next = {", "next = { goal = \"goal\","));
    desk.write("ramp.csv", "time,goal\n0,1\n0.4,2\n");
    assert_eq!(desk.simulate("--reference-file ramp.csv 2> notes").column("goal"), [1.0, 1.25, 1.5, 1.75, 2.0]);
    desk.write("fast.csv", "time (ms),goal\n0,1\n4000,2\n");
    desk.stop(2, "simulate p.toml out/controller.costate --reference-file fast.csv", "another unit");
    desk.write("slow.csv", "time (min),goal\n0,1\n4,2\n");
    assert_eq!(desk.simulate("--reference-file slow.csv 2> notes").rows.len(), 41);
    desk.write("other.csv", "time,aim\n0,1\n1,2\n");
    desk.stop(2, "simulate p.toml out/controller.costate --reference-file other.csv", "`goal`");
}

#[test]
fn a_randomised_controller_tells_its_density() {
    let problem = |components: usize| {
        format!(
            r#"
            dt = 1
            horizon = 30
            components = {components}
            states = {{ x = {{ start = [-1, 1] }} }}
            controls = {{ u = {{}} }}
            next = {{ x = "u" }}
            noise = {{ x = 0.1 }}
            ideal = {{ x = {{ mean = 1, std = 1 }}, u = {{ mean = 0, std = 1 }} }}
            "#
        )
    };
    // The command is the next state, so its density is the product of the two ideals.
    let said = act(&Desk::trained(&problem(1)), "--state=0.3");
    assert_near(said["control"][0].as_f64().unwrap(), 0.5, 1e-4);
    assert_near(said["covariance"][0][0].as_f64().unwrap(), 0.5, 1e-4);
    assert!(said.get("components").is_none());

    let desk = Desk::trained(&problem(2));
    let said = act(&desk, "--state=0.3");
    let [first, second] = &said["components"].as_array().unwrap()[..] else { panic!("{said}") };
    let weights = [first, second].map(|component| component["weight"].as_f64().unwrap());
    assert_near(weights[0] + weights[1], 1.0, 1e-6);
    let likeliest = if weights[1] > weights[0] { second } else { first };
    assert_eq!(said["covariance"], likeliest["covariance"]);
    assert_near(said["control"][0].as_f64().unwrap(), likeliest["control"][0].as_f64().unwrap(), 1e-5);
    desk.stop(2, "train p.toml --out out --adaptive", "[ideal]");
}
