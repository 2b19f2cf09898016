//! Each key arrives in the problem.

use std::f64::consts::PI;

use costate_equations::ProblemFile;
use costate_plants::{Interval, Objective, Time};

use crate::{CART, edited, extended, read, slopes};

const FULL: &str = r#"
dt = "1/rate"
horizon = "3/dt"
discount = 0.99
substeps = 3
offset_free = true
cost = """(z - goal)^2
  + 2*change(valve)^2"""

[parameters]
rate = 10
gain = { value = 2, range = [1, "rate/2"] }
twice = "2*gain"

[states]
z = { start = ["-25*pi/180", 1], limits = [-inf, "10*gain"] }
a = { start = 0.5, angle = true, free = true }

[controls]
valve = { limits = [0, "twice"], rate = 4, delay = 2 }
extra = {}

[references]
goal = { range = [-1, 1] }
wave = { range = [0.5] }

[define]
flow = "twice*valve"
spill = "flow - z"

[derivatives]
wave = "-wave"
a = 1
z = "spill + extra*dt"

[limits]
spill = [-5, "inf"]

[measurements]
z = { value = "z + a", noise = 0.01 }
plain = { value = "a" }

[noise]
a = "0.1*abs(valve)"
"#;

#[test]
fn every_key_is_read_in_file_order() {
    let problem = read(FULL);
    assert_eq!((problem.dt, problem.horizon, problem.discount, problem.offset_free), (0.1, 30, 0.99, true));
    assert_eq!((problem.dynamics.time, problem.dynamics.substeps), (Time::Continuous, Some(3)));
    let [z, a] = &problem.states[..] else { panic!("two states") };
    assert_eq!((z.start, z.limits.high), (Interval::new(-25.0 * PI / 180.0, 1.0), 20.0));
    assert_eq!((a.start, a.angle, a.free, z.angle, z.free), (Interval::new(0.5, 0.5), true, true, false, false));
    let [valve, extra] = &problem.controls[..] else { panic!("two controls") };
    assert_eq!((valve.limits, valve.rate, valve.delay), (Interval::new(0.0, 4.0), Some(4.0), 2));
    assert_eq!((extra.limits, extra.rate, extra.delay), (Interval::ALL, None, 0));
    assert_eq!(problem.references.iter().map(|reference| reference.moves).collect::<Vec<_>>(), [false, true]);
    assert_eq!(problem.parameters[1].range, Some(Interval::new(1.0, 5.0)));

    let mut point = problem.point(&[1.0, 0.5], &[3.0, 10.0], &[0.25, 7.0]);
    assert_eq!(problem.dynamics.equations.evaluate(&point), [12.0, 1.0, 0.0, -7.0]);
    assert_eq!((problem.limits[0].value.evaluate(&point)[0], problem.limits[0].bounds.low), (11.0, -5.0));
    let seen: Vec<_> = problem.measurements.iter().map(|m| (m.value.evaluate(&point)[0], m.noise)).collect();
    assert_eq!(seen, [(1.5, 0.01), (0.5, 0.0)]);
    assert_eq!(problem.noise.as_ref().unwrap().evaluate(&point), [0.0, 0.1 * 3.0]);
    let change_of_valve = point.len() - 2;
    point[change_of_valve] = 0.5;
    assert_eq!(problem.cost().evaluate(&point), [0.75 * 0.75 + 0.5]);
}

#[test]
fn an_override_reaches_ranges_limits_and_other_parameters() {
    let problem = ProblemFile::from_text("full.toml", FULL).set("gain", 9.0).set("gain", 7.0).problem().unwrap();
    assert_eq!((problem.parameters[1].value, problem.parameters[1].range), (7.0, None));
    assert_eq!((problem.states[0].limits.high, problem.controls[0].limits.high), (70.0, 14.0));

    let problem = ProblemFile::from_text("full.toml", FULL).set("twice", 1.0).set("rate", 20.0).problem().unwrap();
    assert_eq!((problem.dt, problem.horizon), (0.05, 60));
    assert_eq!(slopes(&problem, &[0.0, 0.0], &[3.0, 0.0], &[0.0, 0.0])[0], 3.0);
}

#[test]
fn a_parameter_made_of_others_follows_them_over_their_range() {
    let mut problem = read(FULL);
    problem.set_parameter("gain", 1.0).unwrap();
    assert_eq!(slopes(&problem, &[0.0, 0.0], &[3.0, 0.0], &[0.0, 0.0])[0], 6.0);
}

#[test]
fn a_parameter_may_use_dt() {
    assert_eq!(slopes(&read(&edited("mass = 2", "mass = \"5*dt\"")), &[0.0, 0.0], &[1.0], &[])[1], 2.0);
}

#[test]
fn an_ideal_has_states_then_controls() {
    let ideal = "[ideal]\nu = { mean = 3, std = 6 }\nspeed = { mean = \"mass\", std = 5 }\nx = { mean = 1, std = 4 }";
    let problem = read(&(edited("cost = \"x^2 + u^2\"", "components = 2") + ideal));
    let Objective::Ideal(ideal) = &problem.objective else { panic!("an ideal") };
    let point = problem.point(&[0.0, 0.0], &[0.0], &[]);
    assert_eq!([ideal.mean.evaluate(&point), ideal.std.evaluate(&point)], [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(ideal.components, 2);
}

#[test]
fn matrices_equal_the_equations_written_out() {
    let head = CART.split("[derivatives]").next().unwrap();
    let problem = read(&format!("{head}[linear]\ndiscrete = false\nA = [[0, 1], [0, 0]]\nB = [0, \"1/mass\"]"));
    assert_eq!(slopes(&problem, &[0.3, 0.7], &[5.0], &[]), slopes(&read(CART), &[0.3, 0.7], &[5.0], &[]));

    let moving = "[references]\nr = { range = [0, 1] }\n[next]\nr = \"r/2\"";
    let problem = read(&format!("{head}[linear]\ndiscrete = true\nA = [[1, 2], [3, 4]]\nB = [[5], [6]]\n{moving}"));
    assert_eq!(problem.dynamics.time, Time::Discrete);
    assert_eq!(slopes(&problem, &[1.0, 10.0], &[100.0], &[1.0]), [521.0, 643.0, 0.5]);
}

#[test]
fn a_large_full_matrix_becomes_one_layer() {
    let states: String = (0..12).map(|index| format!("x{index} = {{ start = [-1, 1] }}\n")).collect();
    let a: Vec<Vec<i32>> = (0..12).map(|row| (0..12).map(|column| 1 + row + 100 * column).collect()).collect();
    let problem = read(&format!(
        "dt = 1\nhorizon = 9\ncost = \"u^2\"\n[states]\n{states}[controls]\nu = {{}}\n\
         [linear]\ndiscrete = true\nA = {a:?}\nB = {:?}",
        [2; 12]
    ));
    assert_eq!(problem.dynamics.equations.layers().len(), 1);
    let mut state = [0.0; 12];
    state[5] = 1.0;
    assert_eq!(slopes(&problem, &state, &[0.25], &[])[3], 504.5);
}

#[test]
fn equations_for_a_fit_need_no_cost_or_ranges() {
    let text = "[parameters]\nk = 1.50 # a guess\nc = { value = 2, range = [0, 9] }\n\
                [states]\nx = {}\n[derivatives]\nx = \"-k*ln(x)*dt\"";
    let file = ProblemFile::from_text("decay.toml", text);
    let equations = file.equations(0.25).unwrap();
    assert_eq!(equations.spans.iter().map(|span| &file.text()[span.clone()]).collect::<Vec<_>>(), ["1.50", "2"]);
    assert_eq!((equations.problem.dt, equations.problem.states[0].start), (0.25, Interval::ALL));
    assert_eq!(slopes(&equations.problem, &[2.0], &[], &[]), [-1.5 * 2.0_f64.ln() * 0.25]);
    assert!(file.problem().is_err());
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(read(&format!("\u{feff}{}", FULL.replace('\n', "\r\n"))), read(FULL));
}

#[test]
fn names_may_be_keywords_or_not_ascii() {
    let problem =
        read(&extended("[define]\n\"θ_1\" = \"2*x\"\nint = \"θ_1\"\nmax = \"max(int, 0)\"\n[limits]\nmax = [-9, 9]"));
    assert_eq!(problem.limits[0].value.evaluate(&problem.point(&[0.5, 0.0], &[0.0], &[])), [1.0]);
}
