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
