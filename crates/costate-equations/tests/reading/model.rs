//! Problems posed on a fitted model.

use std::path::Path;

use costate_autodiff::Tape;
use costate_equations::ProblemFile;
use costate_plants::learned::FittedPlant;
use costate_plants::{Interval, State};

use crate::slopes;

const DESIGN: &str = r#"
model = "fits/plant.model"
horizon = 10
cost = "a^2 + b^2*dt + u^2"
states = { b = { start = [-2, 2] }, a = { start = [-1, 1] } }
controls = { u = { limits = [-1, 1] } }
references = { load = { range = [0, 1] } }
noise = { a = 0.5 }
"#;

fn model() -> FittedPlant {
    let names = |names: [&str; 2]| names.map(String::from).to_vec();
    FittedPlant {
        dt: 0.25,
        inputs: names(["load", "u"]),
        delays: vec![0, 0],
        objections: vec![None, None],
        parameters: Vec::new(),
        readings: Tape::trace(5, |_, at| at[..2].to_vec()),
        outputs: names(["a", "b"]),
        noise: vec![0.1, 0.2],
        hidden: vec![State::new("hidden", 3.0, 4.0)],
        step: Tape::trace(5, |_, at| {
            let &[a, b, hidden, load, u] = at else { unreachable!() };
            vec![hidden + u, a + load, b * 2.0]
        }),
        novelty: Tape::trace(5, |_, at| vec![at[2] + at[3] * 10.0]),
    }
}

#[test]
fn the_model_is_matched_by_name_and_put_in_file_order() {
    let file = ProblemFile::from_text("rig/design.toml", DESIGN);
    assert_eq!(file.model_path().unwrap().as_deref(), Some(Path::new("rig/fits/plant.model")));
    let problem = file.problem_on(&model()).unwrap();
    let states: Vec<_> = problem.states.iter().map(|state| (&*state.name, state.start.high)).collect();
    assert_eq!(states, [("b", 2.0), ("a", 1.0), ("hidden", 4.0)]);
    assert_eq!((problem.dt, problem.controls[0].limits), (0.25, Interval::new(-1.0, 1.0)));
    assert_eq!(slopes(&problem, &[1.0, 10.0, 100.0], &[0.5], &[0.25])[..3], [10.25, 100.5, 2.0]);

    let point = problem.point(&[1.0, 10.0, 100.0], &[0.5], &[0.25]);
    let seen: Vec<_> = problem.measurements.iter().map(|m| (m.value.evaluate(&point)[0], m.noise)).collect();
    assert_eq!(seen, [(1.0, 0.2), (10.0, 0.1)]);
    assert_eq!(problem.noise.unwrap().evaluate(&point), [0.0, 0.5, 0.0]);
    assert_eq!(problem.novelty.unwrap().evaluate(&point), [102.5]);
}

#[test]
fn a_file_that_does_not_fit_its_model_is_refused() {
    let cases = [
        ("b = { start", "c = { start", "the model has no output `c`"),
        ("b = { start = [-2, 2] }, ", "", "the model's output `b` is not in `[states]`"),
        ("load = ", "goal = ", "the model's input `load` is not in"),
        ("horizon", "dt = 1\nhorizon", "it comes from the model"),
        ("noise = { a = 0.5 }", "next = { a = 0 }", "have their equations already"),
    ];
    for (old, new, words) in cases {
        let error = ProblemFile::from_text("design.toml", DESIGN.replace(old, new)).problem_on(&model()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(ProblemFile::from_text("design.toml", DESIGN).problem().is_err());
}

#[test]
fn dead_times_become_a_delay_of_a_control_and_lags_of_a_reference() {
    let text = DESIGN.replace("[-1, 1] } }\nreferences", "[-1, 1], delay = 3 } }\nreferences");
    for rows in [2, 30] {
        let problem = ProblemFile::from_text("d.toml", &text)
            .problem_on(&FittedPlant { delays: vec![rows, 40], ..model() })
            .unwrap();
        assert_eq!(problem.controls[0].delay, 43);
        // With `a` held at zero, the next `b` is the load as it arrives. The area above that is the mean delay.
        let (mut state, mut area) = (vec![0.0; problem.states.len()], 0.0);
        for _ in 0..400 {
            state = slopes(&problem, &state, &[0.0], &[1.0])[..state.len()].to_vec();
            area += 1.0 - state[0];
            state[..3].fill(0.0);
        }
        assert!((area - rows as f64).abs() < 1e-6, "{area}");
    }
}

#[test]
fn a_log_that_says_too_little_of_an_input_refuses_it_only_as_a_control() {
    let objecting = |input: usize| {
        let mut plant = model();
        plant.objections[input] = Some("step it".to_owned());
        ProblemFile::from_text("design.toml", DESIGN).problem_on(&plant)
    };
    assert!(objecting(0).is_ok());
    assert!(objecting(1).unwrap_err().to_string().contains("the log cannot support a controller: step it"));
}
