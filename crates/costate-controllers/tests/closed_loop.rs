//! The simulator against loops written out by hand.

use costate_autodiff::{Number, Tape};
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch, Noise, Smooth, Start};
use costate_controllers::{Cell, Controller, Port};
use costate_plants::{
    Control, Interval, Measurement, Parameter, Plant, Problem, Reference, Sampled, Signals, State, Time,
};

/// `x′ = a x + u`, following a reference that decays.
struct Lag;

impl Plant for Lag {
    const TIME: Time = Time::Discrete;
    fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
        next[0] = at.parameter[0] * at.state[0] + at.control[0];
        next[1] = at.reference[0] * 0.9;
    }
    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
        (at.state[0] - at.reference[0]).square() + at.control[0].square() + at.change[0].square() * 3.0
    }
}

fn lag(delay: usize) -> Problem {
    Problem::builder(1.0, 20)
        .state(State::new("x", -1.0, 1.0))
        .control(Control { delay, ..Control::new("u", -5.0, 5.0) })
        .reference(Reference { moves: true, ..Reference::new("r", -1.0, 1.0) })
        .parameter(Parameter { range: Some(Interval::new(0.4, 0.8)), ..Parameter::new("a", 0.5) })
        .build(&Lag)
        .unwrap()
}

/// `u = 0.3 (r − y) + 0.1 m`, where `m` is the last `y`.
fn controller(input: &str) -> Controller {
    let port = |name: &str| vec![Port { name: name.to_owned(), range: Interval::new(-2.0, 2.0) }];
    Controller {
        dt: 1.0,
        measurements: port(input),
        references: port("r"),
        controls: port("u"),
        memory: vec![Cell::new("last")],
        step: Tape::trace(3, |_, z| vec![(z[1] - z[0]) * 0.3 + z[2] * 0.1, z[0]]),
        randomised: None,
        standby: None,
        fixed: None,
        actuation: Default::default(),
    }
}

fn start(x: f64) -> Start {
    Start { state: vec![x], reference: vec![0.5], parameter: vec![0.7], rest_control: vec![0.2] }
}

/// The cost of twenty steps from `start(1.0)`, with a sensor that reads `x + u / 2` and a discount of 0.95.
fn by_hand(delay: usize, gain: f64) -> f64 {
    let (mut x, mut r, mut last, mut acted, mut total) = (1.0, 0.5, 0.0, 0.2, 0.0);
    let mut commands = vec![0.2; delay + 1];
    for step in 0..20 {
        let y = x + acted / 2.0;
        let command = 0.3 * (r - y) + 0.1 * last;
        let change = command - commands[step + delay];
        commands.push(command);
        acted = gain * commands[step + 1];
        total += 0.95_f64.powi(step as i32) * ((x - r).square() + acted.square() + 3.0 * change.square());
        (x, r, last) = (0.7 * x + acted, 0.9 * r, y);
    }
    total
}

#[test]
fn delays_sensors_gain_and_discount_match_a_loop_by_hand() {
    for (delay, extra_delay, gain) in [(0, 0, 1.0), (3, 0, 1.0), (1, 2, 1.5)] {
        let mut problem = lag(delay);
        let value = problem.shape().trace(|_, at| vec![at.state[0] + at.control[0] * 0.5]);
        (problem.discount, problem.measurements) = (0.95, vec![Measurement::new("y", value, 0.0)]);
        let sampled = Sampled::new(&problem).unwrap();
        let system = ClosedLoop::new(&problem, &sampled, &controller("y")).unwrap();
        let cost = system.costs(&[start(1.0)], 20, &Conditions { extra_delay, gain, ..Conditions::default() })[0];
        assert!((cost / by_hand(delay + extra_delay, gain) - 1.0).abs() < 1e-6, "single precision");

        let smooth = Smooth::new(&problem, &sampled, &controller("y")).unwrap();
        let (mut variables, mut total) = (smooth.variables(&start(1.0)), 0.0);
        for step in 0..20 {
            variables = smooth.step.evaluate(&variables);
            total += 0.95_f64.powi(step) * variables.pop().unwrap();
        }
        assert!((total / by_hand(delay, 1.0) - 1.0).abs() < 1e-12);
    }
}

#[test]
fn noise_has_its_stated_size_at_any_thread_count_and_pairs_share_it() {
    let mut problem = lag(0);
    problem.noise = Some(problem.shape().trace(|_, at| vec![at.state[0] * 0.25]));
    let system = ClosedLoop::new(&problem, &Sampled::new(&problem).unwrap(), &controller("x")).unwrap();
    let ends = |threads, noise| -> Vec<f64> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let conditions = Conditions { noise, ..Conditions::default() };
        let runs = pool.install(|| system.record(&vec![start(2.0); 4001], 2, 1, &conditions));
        runs.iter().map(|run| run.states[1][0] - 0.95).collect()
    };
    let noisy = ends(1, Noise::Independent);
    assert_eq!(noisy, ends(3, Noise::Independent));
    let spread = (noisy.iter().map(|x| x * x).sum::<f64>() / 4001.0).sqrt();
    assert!((spread - 0.5).abs() < 0.02, "{spread}: the standard error is 0.006");
    assert!(ends(1, Noise::Off).iter().all(|x| x.abs() < 1e-6));
    assert!(ends(1, Noise::Faint).iter().zip(&noisy).all(|(faint, full)| (faint - 0.01 * full).abs() < 1e-6));
}

#[test]
fn a_controller_for_another_plant_is_refused() {
    let problem = lag(0);
    let close = |controller| ClosedLoop::new(&problem, &Sampled::new(&problem).unwrap(), &controller).unwrap_err();
    assert_eq!(close(controller("y")).to_string(), "the controller's inputs are [y], but the problem's are [x]");
    assert!(matches!(close(Controller { dt: 0.5, ..controller("x") }), Mismatch::SampleTime { .. }));
}
