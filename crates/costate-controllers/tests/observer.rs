//! Estimators around the LQR, on plants small enough to solve by hand.

use costate_autodiff::{Lanes, Pack};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Noise, Start};
use costate_controllers::design::Design;
use costate_controllers::observer::{ObserverError, attach, check};
use costate_equations::ProblemFile;
use nalgebra::DMatrix;

const QUIET: Conditions = Conditions { seed: 0, noise: Noise::Off, gain: 1.0, extra_delay: 0, sensor_noise: 0.0 };
const POSITION: &str = "[measurements]\ny = { value = 'x', noise = 0.002 }";

fn design(text: &str) -> Design {
    Design::new(&ProblemFile::from_text("test.toml", text).problem().unwrap()).unwrap()
}

fn observed(design: &Design) -> Controller {
    let controller = attach(design, design.linear()).unwrap();
    controller.validate().unwrap();
    controller
}

/// A mass on a soft spring, with a load that the design does not know of.
fn cart(top: &str, actuator: &str, more: &str) -> Design {
    design(&format!(
        "dt = 0.05\nhorizon = 200\ncost = 'x^2 + 0.1*v^2 + 0.1*u^2'\n{top}\n[parameters]\nload = 0\n\
         [states]\nx = {{ start = [-1, 1] }}\nv = {{ start = [-1, 1] }}\n[controls]\nu = {{ limits = [-3, 3]{actuator} }}\n\
         [derivatives]\nx = 'v'\nv = 'u + load - 0.3*sin(x) - 0.2*v'\n{more}"
    ))
}

/// The states and the commands of a run on the plant with these parameters, each for so many steps.
fn run(design: &Design, controller: &Controller, state: &[f64], phases: &[(&[f64], usize)]) -> Vec<(Vec<f64>, f64)> {
    let system = ClosedLoop::varying(design.problem(), design.sampled(), controller, |_| true).unwrap();
    let start = Start::new(design.problem(), state, &[], &design.rest(&[]).control);
    let (mut block, mut rows) = (system.block(std::slice::from_ref(&start), &QUIET, 0), Vec::new());
    for (phase, &(parameter, steps)) in phases.iter().enumerate() {
        let (state, memory) = (block.state.clone(), block.memory.clone());
        block.restart(&[Start { parameter: parameter.to_vec(), ..start.clone() }]);
        if phase > 0 {
            (block.state, block.memory) = (state, memory);
        }
        for _ in 0..steps {
            block.step();
            rows.push((block.state.iter().map(|x| x.lane(0)).collect(), block.command()[0].lane(0)));
        }
    }
    rows
}

/// The fixed point of the Riccati recursion, by plain iteration.
fn riccati(a: &DMatrix<f64>, b: &DMatrix<f64>, q: &DMatrix<f64>, r: &DMatrix<f64>) -> DMatrix<f64> {
    (0..3000).fold(q.clone(), |x, _| {
        let gain = (r + b.transpose() * &x * b).try_inverse().unwrap() * b.transpose() * &x * a;
        let next = q + a.transpose() * x * (a - b * gain);
        (next.transpose() + next) / 2.0
    })
}

/// `copies` independent unstable plants of two states, of which one is measured. Many need the fixed gain.
fn assert_matches_lqg(copies: usize, steps: usize) {
    let each = |line: &str| (0..copies).map(|copy| line.replace('#', &copy.to_string())).collect::<String>();
    let design = design(&format!(
        "dt = 1\nhorizon = 100\ncost = '0{}'\n[states]\n{}[controls]\n{}[next]\n{}[noise]\n{}[measurements]\n{}",
        each(" + x#^2 + 0.5*v#^2 + 2*u#^2"),
        each("x# = { start = [-1, 1] }\nv# = { start = [-3, 3] }\n"),
        each("u# = {}\n"),
        each("x# = '1.05*x# + 0.4*v#'\nv# = '0.8*v# - 0.1*x# + u#'\n"),
        each("x# = '0.05'\nv# = '0.1'\n"),
        each("y# = { value = '2*x#', noise = 0.3 }\n"),
    ));
    let matrix = DMatrix::<f64>::from_row_slice;
    let (a, b, c) = (matrix(2, 2, &[1.05, 0.4, -0.1, 0.8]), matrix(2, 1, &[0.0, 1.0]), matrix(1, 2, &[2.0, 0.0]));
    let (q, r, w, v) = (
        matrix(2, 2, &[1.0, 0.0, 0.0, 0.5]),
        matrix(1, 1, &[2.0]),
        matrix(2, 2, &[0.0025, 0.0, 0.0, 0.01]),
        matrix(1, 1, &[0.09]),
    );
    let (x, p) = (riccati(&a, &b, &q, &r), riccati(&a.transpose(), &c.transpose(), &w, &v));
    let filtered = &p - &p * c.transpose() * &c * &p / (&c * &p * c.transpose() + v)[0];
    let exact = copies as f64 * ((&x * w).trace() + ((q + a.transpose() * &x * a - x) * filtered).trace());

    let controller = observed(&design);
    assert_eq!(controller.memory.iter().any(|cell| cell.name.starts_with("covariance")), copies == 1);
    let system = ClosedLoop::new(design.problem(), design.sampled(), &controller).unwrap();
    let starts = vec![Start::new(design.problem(), &vec![0.0; 2 * copies], &[], &vec![0.0; copies]); 16];
    let cost = system.costs(&starts, steps, &Conditions::default()).iter().sum::<f64>() / (16 * steps) as f64;
    assert!((cost / exact - 1.0).abs() < 0.01, "{cost} against {exact}");
}

#[test]
fn output_feedback_costs_what_lqg_does() {
    assert_matches_lqg(1, 60_000);
    assert_matches_lqg(12, 8_000);
}

#[test]
fn one_sensor_serves_through_a_delay_and_a_rate_limit() {
    for sensor in [POSITION, "[measurements]\ny = { value = 'x + 0.2*u' }"] {
        let design = cart("", ", delay = 6, rate = 10", sensor);
        let rows = run(&design, &observed(&design), &[0.9, -0.8], &[(&[0.0], 400)]);
        assert!(rows[399].0.iter().all(|x| x.abs() < 1e-4), "{:?}", rows[399]);
        assert!(rows.windows(2).all(|pair| (pair[1].1 - pair[0].1).abs() < 0.5 + 1e-6));
    }
}

#[test]
fn a_state_that_no_sensor_shows_is_refused_by_name() {
    let plant = |x: &str, drag: f64| {
        design(&format!(
            "dt = 0.1\nhorizon = 100\ncost = 'v^2 + u^2{x}v = {{ start = [-1, 1] }}\n[controls]\nu = {{}}\n\
             [derivatives]\nplace = 'v - {drag}*place'\nv = 'u'\n[measurements]\nspeed = {{ value = 'v' }}"
        ))
    };
    let resting = " + place^2'\n[states]\nplace = { start = [-1, 1] }\n";
    assert_eq!(check(&plant(resting, 0.0)), Err(ObserverError::Unobservable { states: vec!["place".into()] }));
    assert_eq!(check(&plant(resting, 1.0)), Ok(()));
    let free = plant("'\n[states]\nplace = { start = [-1, 1], free = true }\n", 0.0);
    assert!(run(&free, &observed(&free), &[0.5, 1.0], &[(&[], 200)])[199].0[1].abs() < 1e-4);
}

#[test]
fn broken_readings_do_not_poison_the_memory() {
    for (top, sensor) in [("", POSITION), ("offset_free = true", POSITION), ("offset_free = true", "")] {
        let controller = observed(&cart(top, "", sensor));
        for broken in [f64::NAN, f64::INFINITY, -3e38, 1e6] {
            let mut running = controller.start();
            for step in 0..600 {
                let reading = if step == 0 || (20..25).contains(&step) { broken } else { 0.0 };
                let command = running.step(&[reading, 0.0][..controller.measurements.len()], &[])[0];
                assert!(command.abs() <= 3.0 && running.memory.iter().all(|cell| cell.lane(0).is_finite()));
                assert!(broken.is_finite() || command.abs() < 1e-6, "{broken} gave {command} at step {step}");
            }
        }
    }
}

#[test]
fn a_sensor_may_wrap_its_angle() {
    let design = design(
        "dt = 0.05\nhorizon = 200\ncost = '2 + 2*cos(a) + 0.1*w^2 + 0.1*u^2'\n[states]\n\
         a = { start = [2, 4], angle = true }\nw = { start = [-1, 1] }\n[controls]\nu = {}\n\
         [derivatives]\na = 'w'\nw = 'u - sin(a)'\n[measurements]\ny = { value = 'wrap(a)', noise = 0.01 }",
    );
    let rows = run(&design, &observed(&design), &[2.5, 3.0], &[(&[], 300)]);
    assert!(rows.iter().any(|(x, _)| x[0] > 3.2) && (rows[299].0[0] - std::f64::consts::PI).abs() < 1e-3);
}

#[test]
fn a_constant_load_leaves_no_offset() {
    for (actuator, sensor) in
        [("", ""), (", delay = 4, rate = 8", ""), ("", POSITION), (", delay = 4, rate = 8", POSITION)]
    {
        let design = cart("offset_free = true", actuator, sensor);
        let rows = run(&design, &observed(&design), &[0.5, 0.0], &[(&[1.5], 500)]);
        assert!(rows[499].0[0].abs() < 1e-4, "{actuator} {sensor}: {:?}", rows[499]);
        assert!(actuator.is_empty() || rows.windows(2).all(|pair| (pair[1].1 - pair[0].1).abs() < 0.4 + 1e-6));
    }
    let plain = cart("", "", "");
    assert!(run(&plain, &plain.linear(), &[0.5, 0.0], &[(&[1.5], 500)])[499].0[0] > 0.3);
}

#[test]
fn the_nominal_response_is_left_as_it_is() {
    let design = cart("offset_free = true", ", delay = 2", "");
    let [with, without] =
        [observed(&design), design.linear()].map(|law| run(&design, &law, &[1.0, 1.0], &[(&[0.0], 200)]));
    assert!(with.iter().zip(&without).all(|(with, without)| (with.1 - without.1).abs() < 1e-4));
}

#[test]
fn a_long_overload_winds_nothing_up() {
    let design = design(
        "dt = 0.1\nhorizon = 100\noffset_free = true\ncost = 'x^2 + 0.1*u^2'\n[parameters]\nload = 0\n[states]\n\
         x = { start = [-1, 1] }\n[controls]\nu = { limits = [-1, 1] }\n[derivatives]\nx = 'u + load - x'",
    );
    let controller = observed(&design);
    let [short, long] = [300, 5000].map(|steps| run(&design, &controller, &[0.0], &[(&[1.5], steps), (&[0.0], 200)]));
    assert_eq!(long[4999].1, -1.0);
    assert!(short[300..].iter().zip(&long[5000..]).all(|(short, long)| (short.0[0] - long.0[0]).abs() < 1e-4));
    assert!(long[5199].0[0].abs() < 1e-4);
}

#[test]
fn a_free_state_may_begin_anywhere() {
    let design = design(
        "dt = 0.02\nhorizon = 200\ncost = '(v - 1)^2 + 0.1*u^2'\n[states]\nx = { start = [-1, 1], free = true }\n\
         v = { start = [-1, 1] }\n[controls]\nu = { limits = [-5, 5] }\n[derivatives]\nx = 'v'\nv = 'u'\n\
         [measurements]\ny = { value = 'x' }",
    );
    let controller = observed(&design);
    let system = ClosedLoop::new(design.problem(), design.sampled(), &controller).unwrap();
    let mut block = system.block(&[Start::new(design.problem(), &[0.0, 0.0], &[], &[0.0])], &QUIET, 0);
    block.state[0] = Lanes::splat(2000.0);
    block.advance(400);
    assert!((block.state[1].lane(0) - 1.0).abs() < 0.01 && block.total_cost().lane(0) < 25.0);
}

#[test]
fn a_command_at_its_limit_is_within_it_after_rounding() {
    // The nearest number to 0.1 in single precision is above it.
    let plant = "dt = 1\nhorizon = 50\ncost = 'x^2 + u^2'\nstates.x.start = [-1, 1]\ncontrols.u.limits = [-0.1, 0.1]\n\
                 next.x = '0.9*x + u'";
    for more in ["", "offset_free = true", POSITION] {
        let controller = observed(&design(&format!("{plant}\n{more}")));
        for state in [-1.0, 1.0] {
            let mut running = controller.start();
            let largest = (0..20).map(|_| running.step(&[state], &[])[0].abs()).fold(0.0, f64::max);
            assert!(largest <= 0.1 && largest > 0.0999, "{more}: {largest}");
        }
    }
}
