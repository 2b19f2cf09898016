//! `check` and `simulate` on a plant that the controller was not made for.

use crate::{Desk, assert_near, example};

const HEATER: &str = r#"
dt = 0.5
horizon = 100
cost = "(temp - goal)^2 + 0.1*change(power)^2"
[parameters]
loss = 0.25
gain = 1.5
[states]
temp = { start = [20.5, 60] }
[controls]
power = { limits = [0, 100] }
[references]
goal = { range = [30, 50] }
[derivatives]
temp = "gain*power - loss*(temp - 20)"
"#;

/// On a linear plant that stays within its limits, the controller is the LQR. So both must fare alike on another.
#[test]
fn the_lqr_beside_the_controller_knows_no_more_than_it() {
    let desk = Desk::with(&example("late_lift").replace("[-12, 12]", "[-100, 100]"));
    for (trained_with, checked_with) in [("", "--set pull=3.6"), ("--set pull=3.3", "--set pull=3.6")] {
        desk.succeed(&format!("train p.toml --out out {trained_with}"));
        desk.succeed(&format!("check p.toml out/controller.costate --out again {checked_with}"));
        let lqr = &desk.json("again/report.json")["verdict"]["lqr"];
        assert_near(lqr["cost"].as_f64().unwrap(), lqr["controller_cost"].as_f64().unwrap(), 1e-3);
    }
    desk.write("p.toml", [&desk.read("p.toml")[..], b"# Edited since.\n"].concat());
    assert!(desk.succeed("check p.toml out/controller.costate --set pull=3.3").contains("trained on another plant"));
}

#[test]
fn a_plant_that_cannot_reach_its_goal_is_run_and_fails() {
    let desk = Desk::trained(HEATER);
    desk.write("weak.toml", HEATER.replace("gain = 1.5", "gain = 0.05"));
    for plant in ["p.toml --set gain=0.05", "weak.toml"] {
        let run = desk.expect(0, &format!("costate simulate {plant} out/controller.costate --reference=50"));
        assert!(run.stderr.contains("out of reach"), "{}", run.stderr);
        // It ends where the weak heater balances the loss.
        let last: Vec<f64> = run.stdout.lines().last().unwrap().split(',').map(|it| it.parse().unwrap()).collect();
        assert_near(last[1], 20.0 + 0.05 * last[3] / 0.25, 1e-2);
        assert!(desk.stop(1, &format!("check {plant} out/controller.costate"), "out of reach").contains("`temp`"));
    }
    let fixed =
        HEATER.replace("[references]\ngoal = { range = [30, 50] }\n", "").replace("loss =", "goal = 50\nloss =");
    Desk::trained(&fixed).stop(0, "simulate p.toml out/controller.costate --set gain=0.05", "out of reach");
}

#[test]
fn a_run_that_leaves_a_limit_says_so() {
    let desk = Desk::trained(&HEATER.replace("[20.5, 60] }", "[20.5, 60], limits = [0, 70] }"));
    desk.simulate("");
    let said = desk.stop(0, "simulate p.toml out/controller.costate --state=80", "`temp` leaves its limits [0, 70]");
    assert!(said.contains("at time 0, and reaches 80"), "{said}");
}
