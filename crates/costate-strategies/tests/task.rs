//! The training of a task, taken further.

use costate_controllers::task::TaskDesign;
use costate_equations::ProblemFile;
use costate_judge::task::{Trial, search};
use costate_strategies::automatic::Options;
use costate_strategies::automatic::task::Training;

#[test]
fn hardening_leaves_more_room_to_a_limit() {
    let text = r#"
        dt = 0.1
        horizon = 40
        final_cost = "-x"
        states.x = { start = [-1, 1] }
        states.v = { start = [-0.3, 0.3], limits = [-0.5, 0.5] }
        controls.u = { limits = [-1, 1] }
        derivatives = { x = "v", v = "u" }
    "#;
    let design = TaskDesign::new(&ProblemFile::from_text("run.toml", text).problem().unwrap()).unwrap();
    let slack = |training: &Training| {
        search(&Trial::new(&design, &training.trained().controller, 1).unwrap(), 256, &[]).slack()
    };
    let mut training = Training::new(&design, &Options::default(), &mut |_| {});
    let before = slack(&training);
    training.harden(&mut |_| {});
    let after = slack(&training);
    assert!(after > before.max(0.0), "{before}, and then {after}");
}
