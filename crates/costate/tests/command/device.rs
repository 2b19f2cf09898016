//! Trained controllers, given readings and references that are not finite.

use serde_json::Value;

use crate::Desk;

const DRONE: &str = r#"
dt = 0.02
horizon = 250
cost = "100*(height - goal)^2 + speed^2 + 0.01*(thrust - mass*g)^2"
[parameters]
g = 9.81
mass = 1.2
drag = 0.3
[states]
height = { start = [0.2, 2.9] }
speed = { start = [-1, 1] }
[controls]
thrust = { limits = [0, 24] }
[references]
goal = { range = [0.3, 2.8] }
[derivatives]
height = "speed"
speed = "(thrust - drag*speed*abs(speed))/mass - g"
"#;

#[test]
fn a_drone_that_loses_its_set_point_stays_where_it_is() {
    let controller = Desk::trained(DRONE).controller();
    // The set-point is lost after 100 steps, or never arrives.
    for (start, goal, good_steps) in [(0.5, 0.3, 100), (0.3, 0.3, 0), (2.5, 2.5, 0)] {
        let (mut running, mut height, mut speed) = (controller.start(), start, 0.0_f64);
        for step in 0..500 {
            let thrust = running.step(&[height, speed], &[if step < good_steps { goal } else { f64::NAN }])[0];
            speed += 0.02 * ((thrust - 0.3 * speed * speed.abs()) / 1.2 - 9.81);
            height += 0.02 * speed;
            assert_eq!(running.bad_inputs(0).references, usize::from(step >= good_steps));
            assert!(step < good_steps || (height - goal).abs() < 0.01, "{height} at step {step}, from {start}");
        }
    }
}

#[test]
fn the_set_points_that_stand_in_are_those_at_which_a_nonlinear_plant_rests() {
    let problem = costate::Example::named("tanks").unwrap().file().problem().unwrap();
    let design = costate::controllers::design::Design::new(&problem).unwrap();
    let standby = costate::controllers::guard::standby(&design).unwrap();
    for reference in problem.outer_references() {
        let found = standby.evaluate(&design.rest(&reference).state);
        for ((found, wanted), it) in found.iter().zip(&reference).zip(&problem.references) {
            assert!((found - wanted).abs() < 0.03 * it.range.radius(), "{found} for {wanted}");
        }
    }
}

/// The problem has two states, and the second rests at zero.
fn loses_no_good_reading(text: &str) {
    let desk = Desk::trained(text);
    let act = |state: &str| -> Value {
        serde_json::from_str(&desk.succeed(&format!("act out/controller.costate --state={state}"))).unwrap()
    };
    let (good, bad) = (act("0.5,0"), act("0.5,nan"));
    let [wanted, found] = [&good, &bad].map(|said| said["control"][0].as_f64().unwrap());
    assert!(wanted.abs() > 0.01 && (found - wanted).abs() < 1e-4, "{found} for {wanted}");
    assert!(bad["bad_readings"] == 1 && good.get("bad_readings").is_none());
}

#[test]
fn one_bad_reading_loses_no_other() {
    loses_no_good_reading(costate::Example::named("vanderpol").unwrap().text);
    loses_no_good_reading(
        "dt = 1\nhorizon = 30\nstates = { x = { start = [-1, 1] }, y = { start = [-1, 1] } }\n\
         controls.u = {}\nnext = { x = 'x + u', y = 'y/2 + u' }\nnoise = { x = 0.1, y = 0.1 }\n\
         ideal = { x = { mean = 0, std = 1 }, y = { mean = 0, std = 1 }, u = { mean = 0, std = 1 } }",
    );
}

#[test]
fn the_c_in_the_manual_compiles() {
    let manual = include_str!("../../../../docs/export.md");
    let code = manual.split("```c\n").nth(1).unwrap().split("```").next().unwrap();
    let desk = Desk::trained(crate::files::DOUBLING);
    desk.write("out/main.c", format!("void read_sensors(float *), drive(float *), raise_alarm(void);\n{code}"));
    desk.expect(0, "cc -std=c99 -Wall -Wextra -Werror -fsyntax-only out/main.c");
}
