//! Tracking, few sensors, tables and uncertain constants.

use std::array::from_fn;

use crate::{Desk, assert_near, example};

#[test]
fn a_table_sampled_from_a_formula_controls_as_well_as_the_formula() {
    let formula = example("vanderpol");
    let rows = (-12..=12).flat_map(|i| (-4..=4).map(move |j| (f64::from(i) / 3.0, f64::from(j))));
    let rows: String = rows.map(|(x, v)| format!("{x},{v},{}\n", (1.0 - x * x) * v + (2.0 * x).sin())).collect();
    let with = |term: &str| formula.replace("(1 - x^2)*v", term);
    assert_ne!(with(""), formula);

    let exact = Desk::trained(&with("(1 - x^2)*v + sin(2*x)/4"));
    let tabled = Desk::with(&(with("push(x, v) - 0.75*sin(2*x)") + "[tables]\npush = { file = \"push.csv\" }"));
    tabled.write("push.csv", format!("x,v,push\n{rows}"));
    tabled.succeed("train p.toml --out out");
    tabled.write("p.toml", exact.read("p.toml"));
    let cost = |desk: &Desk| -> f64 {
        ["2,2", "-2,1", "0.5,-2", "-1,-1", "1,0"].iter().map(|x| desk.simulate(&format!("--state={x}")).cost()).sum()
    };
    assert_near(cost(&tabled), cost(&exact), 0.005);
}

#[test]
fn tracking_on_a_linear_plant_matches_the_exact_regulator() {
    let desk = Desk::trained(
        r#"
        dt = 0.1
        horizon = 200
        cost = "(x - r)^2 + 0.1*u^2"
        states = { x = { start = [-1, 1] }, v = { start = [-1, 1] } }
        controls = { u = {} }
        references = { r = { range = [-1, 1] }, s = { range = [-1, 1] } }
        linear = { discrete = true, A = [[1, 0.1], [0, 0.95]], B = [0, 0.1] }
        next = { r = "0.99*r + sqrt(1 - 0.99^2)*s", s = "0.99*s - sqrt(1 - 0.99^2)*r" }
        "#,
    );
    // Dynamic programming on plant and reference together. The value grows without end, but the gain converges.
    let turn = (1.0 - 0.99_f64 * 0.99).sqrt();
    let a = [[1.0, 0.1, 0.0, 0.0], [0.0, 0.95, 0.0, 0.0], [0.0, 0.0, 0.99, turn], [0.0, 0.0, -turn, 0.99]];
    let (b, error) = ([0.0, 0.1, 0.0, 0.0], [1.0, 0.0, -1.0, 0.0]);
    let dot = |x: [f64; 4], y: [f64; 4]| (0..4).map(|i| x[i] * y[i]).sum::<f64>();
    let column = |j: usize| a.map(|row| row[j]);
    let (mut value, mut gain) = ([[0.0; 4]; 4], [0.0; 4]);
    for _ in 0..1000 {
        let weigh = move |x, y| dot(x, value.map(|row| dot(row, y)));
        let curvature = 0.1 + weigh(b, b);
        gain = from_fn(|j| weigh(b, column(j)) / curvature);
        value =
            from_fn(|i| from_fn(|j| error[i] * error[j] + weigh(column(i), column(j)) - curvature * gain[i] * gain[j]));
    }

    for start in [[1.0, 0.0, -1.0, 0.5], [0.0, 0.0, 0.0, 1.0], [-0.5, 1.0, 0.3, -0.3]] {
        let (mut x, mut exact) = (start, 0.0);
        for _ in 0..200 {
            let u = -dot(gain, x);
            exact += dot(error, x).powi(2) + 0.1 * u * u;
            x = from_fn(|i| dot(a[i], x) + b[i] * u);
        }
        let [x, v, r, s] = start;
        assert_near(desk.simulate(&format!("--state={x},{v} --reference={r},{s}")).cost(), exact, 0.01);
    }
}

#[test]
fn the_reactor_passes_at_every_corner_of_its_uncertainty() {
    let desk = Desk::trained(example("uncertain_reactor"));
    for (heat, exchange) in [(0.95, 0.95), (0.95, 1.05), (1.05, 0.95), (1.05, 1.05)] {
        let corner = format!("--set heat={} --set exchange={}", 209.205 * heat, 2.09205 * exchange);
        desk.succeed(&format!("check p.toml out/controller.costate {corner}"));
    }
}

#[test]
fn library_c_and_rust_agree_with_a_moving_reference_a_sensor_a_delay_and_a_rate() {
    let desk = Desk::trained(example("antenna"));
    let run = desk.simulate("--state=0.5,0.2 --reference=-0.4,0.1 --no-noise");
    let (angles, targets, speeds) = (run.column("angle"), run.column("target"), run.column("target_speed"));
    assert!((run.last("angle") - run.last("target")).abs() < 0.01);
    let inputs = (0..angles.len()).map(|step| [angles[step], targets[step], speeds[step]].map(|x| x as f32));
    desk.write("inputs", inputs.clone().map(|[y, r, s]| format!("{y} {r} {s}\n")).collect::<String>());

    let mut running = desk.controller().start();
    let library: Vec<_> = inputs.map(|[y, r, s]| running.step(&[y.into()], &[r.into(), s.into()])[0]).collect();
    assert!((library[0] - library[1]).abs() > 0.499, "the rate limit should be at work");
    desk.succeed("export out/controller.costate --format rust --out out");
    desk.write("out/driver.c", include_str!("drivers/driver.c"));
    desk.write("out/driver.rs", include_str!("drivers/driver.rs.in"));
    for build in ["cc -std=c99 -O2 -Wall -Wextra -Werror driver.c controller.c -lm -o driver", "rustc driver.rs"] {
        let printed = desk.expect(0, &format!("cd out; {build}; ./driver < ../inputs")).stdout;
        let commands: Vec<f64> = printed.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(commands.len(), library.len());
        let worst = commands.iter().zip(&library).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        assert!(worst < 1e-4, "{build}: {worst}");
    }
}
