//! The verdict on controllers whose faults, and whose figures, are known.

mod bad;
mod figures;
mod good;
mod reach;

use costate_autodiff::{Tape, Var};
use costate_controllers::design::Design;
use costate_controllers::{Cell, Controller};
use costate_equations::ProblemFile;
use costate_verify::{Fault, Settings, Verdict, check};

/// A mass on a line. Sections may follow.
const MASS: &str = r#"
dt = 0.1
horizon = 100
cost = "x^2 + v^2 + u^2"
[states]
x = { start = [-1, 1] }
v = { start = [-1, 1] }
[controls]
u = { limits = [-5, 5] }
[derivatives]
x = "v"
v = "u"
"#;

/// `x′ = a x + u`. Sections may follow.
const LAG: &str = r#"
dt = 1
horizon = 60
cost = "x^2 + u^2"
[parameters]
a = 0.9
[states]
x = { start = [-1, 1] }
[controls]
u = {}
[next]
x = "a*x + u"
"#;

fn design(text: &str) -> Design {
    Design::new(&ProblemFile::from_text("test.toml", text).problem().unwrap()).unwrap()
}

/// A controller for a design's ports: `law` maps the states, the references and `cells` cells of memory to the
/// commands and the next memory.
fn planted(design: &Design, cells: usize, law: impl for<'g> Fn(&[Var<'g>]) -> Vec<Var<'g>>) -> Controller {
    let inputs = design.problem().states.len() + design.problem().references.len() + cells;
    Controller { step: Tape::trace(inputs, |_, z| law(z)), memory: vec![Cell::new("cell"); cells], ..design.linear() }
}

fn judge(design: &Design, controller: &Controller) -> Verdict {
    check(design, controller, &Settings::default()).unwrap()
}

#[track_caller]
fn passes(design: &Design, controller: &Controller) -> Verdict {
    let verdict = judge(design, controller);
    assert!(verdict.passed() && verdict.causes().is_empty(), "{verdict}{:#?}", verdict.causes());
    verdict
}

/// The verdict, and the fault of the first start that fails.
#[track_caller]
fn fails(design: &Design, controller: &Controller) -> (Verdict, Fault) {
    let verdict = judge(design, controller);
    assert!(!verdict.passed() && verdict.starts.failing_share_below.is_none(), "{verdict}");
    let fault = verdict.failures[0].fault.clone();
    (verdict, fault)
}
