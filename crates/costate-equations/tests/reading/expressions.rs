//! Expressions against plain arithmetic.

use std::f64::consts::{PI, TAU};

use costate_autodiff::{Lanes, Machine, Pack};
use costate_equations::ProblemFile;
use costate_plants::Problem;
use proptest::prelude::*;

use crate::{edited, read, seeded, slopes};

const X: f64 = 0.7;
const SPEED: f64 = -1.3;

fn with_cost(text: &str) -> Problem {
    let file = ProblemFile::from_text("cart.toml", edited("x^2 + u^2", text));
    file.equations(1.0).unwrap_or_else(|error| panic!("{error}")).problem
}

fn value(text: &str) -> f64 {
    let problem = with_cost(text);
    problem.cost().evaluate(&problem.point(&[X, SPEED], &[0.0], &[]))[0]
}

#[test]
fn precedence_is_that_of_mathematics() {
    let cases = [
        ("2^3^2", 512.0),
        ("-x^2", -X * X),
        ("x^-1", 1.0 / X),
        ("2^-x^2", 2.0_f64.powf(-X * X)),
        ("8/4/2", 1.0),
        ("8 - 4 - 2", 2.0),
        ("1/2*x", X / 2.0),
        ("2*-x + +1", 1.0 - 2.0 * X),
        ("(-2)^3 + speed^3", SPEED.powi(3) - 8.0),
        ("1e-1 + .5 + 5. + 1E+1", 15.6),
        ("pi*dt", PI / 10.0),
    ];
    for (text, wanted) in cases {
        assert!((value(text) - wanted).abs() < 1e-14, "{text} is {}", value(text));
    }
}

#[test]
fn a_negative_number_has_a_whole_power_given_by_a_parameter() {
    let problem = with_cost("speed^mass + speed^(mass + 1)");
    let point: Vec<_> = problem.point(&[X, SPEED], &[0.0], &[]).into_iter().map(Lanes::splat).collect();
    let found = Machine::<Lanes<f32>>::new(&problem.cost()).run(&[&point])[0].lane(0);
    assert!((found - SPEED.powi(2) - SPEED.powi(3)).abs() < 1e-5, "{found}");
}

#[test]
fn functions_are_right_at_their_ends_and_near_zero_in_single_precision() {
    let single = |name: &str, x: f64| {
        let problem = with_cost(&format!("{name}(x)"));
        let point: Vec<_> = problem.point(&[x, 0.0], &[0.0], &[]).into_iter().map(Lanes::splat).collect();
        Machine::<Lanes<f32>>::new(&problem.cost()).run(&[&point])[0].lane(0)
    };
    let cases = [
        ("asin", f64::asin as fn(f64) -> f64, &[-1.0, -1e-6, 0.5, 1.0][..]),
        ("acos", f64::acos, &[-1.0, 0.0, 0.5]),
        ("sinh", f64::sinh, &[-20.0, -1e-6, 1e-3, 2.0]),
        ("cosh", f64::cosh, &[-20.0, 0.0]),
    ];
    for (name, exact, points) in cases {
        for &x in points {
            assert!((single(name, x) / exact(x) - 1.0).abs() < 2e-6, "{name}({x}) is {}", single(name, x));
        }
    }
}

#[test]
fn a_file_keeps_its_own_meaning_of_a_functions_name() {
    let own = "[tables]\nsinh = { axes = [[0, 1]], values = [0, 7] }\n[define]\nhypot = '3'\nt = '2'\n'x²' = '100'";
    let problem = read(&(edited("u/mass", "sinh(u) + hypot(hypot, 4) + t + x²") + own));
    assert!((slopes(&problem, &[0.5, 0.0], &[1.0], &[])[1] - 114.0).abs() < 1e-12);
}

/// A text with the fewest parentheses, its value, and how tightly it binds: 0 for a sum, up to 4 for an atom.
#[derive(Clone, Debug)]
struct Term(String, f64, u8);

impl Term {
    fn binding(&self, least: u8) -> String {
        if self.2 >= least { self.0.clone() } else { format!("({})", self.0) }
    }
}

/// Operations are kept away from their poles and jumps, where rounding would decide.
fn combine(choice: usize, a: &Term, b: &Term) -> Term {
    let (x, y) = (a.1, b.1);
    let call = |name: &str, value| Term(format!("{name}({})", a.0), value, 4);
    let pair = |name: &str, value| Term(format!("{name}({}, {})", a.0, b.0), value, 4);
    match choice {
        0 => Term(format!("{} + {}", a.0, b.binding(1)), x + y, 0),
        1 => Term(format!("{} - {}", a.0, b.binding(1)), x - y, 0),
        2 => Term(format!("{}*{}", a.binding(1), b.binding(2)), x * y, 1),
        3 if y.abs() > 0.1 => Term(format!("{}/{}", a.binding(1), b.binding(2)), x / y, 1),
        4 if x > 0.1 && y.abs() < 3.0 => Term(format!("{}^{}", a.binding(4), b.binding(2)), x.powf(y), 3),
        5 => call("sin", x.sin()),
        6 => call("cos", x.cos()),
        7 if x.cos().abs() > 0.1 => call("tan", x.tan()),
        8 => call("tanh", x.tanh()),
        9 if x < 3.0 => call("exp", x.exp()),
        10 if x > 0.1 => call("ln", x.ln()),
        11 if x > 0.1 => call("sqrt", x.sqrt()),
        12 if x.abs() > 0.1 => call("sign", x.signum()),
        13 => call("abs", x.abs()),
        14 => call("atan", x.atan()),
        15 if x.cos() > -0.99 => call("wrap", (x + PI).rem_euclid(TAU) - PI),
        16 if x.abs() > 0.1 => pair("atan2", x.atan2(y)),
        17 => pair("min", x.min(y)),
        18 => pair("max", x.max(y)),
        19 => Term(format!("clamp({}, -1, 0.5)", a.0), x.clamp(-1.0, 0.5), 4),
        20 if x.abs() < 0.99 => call("asin", x.asin()),
        21 if x.abs() < 0.99 => call("acos", x.acos()),
        22 if x.abs() < 3.0 => call("sinh", x.sinh()),
        23 if x.abs() < 3.0 => call("cosh", x.cosh()),
        24 if x > 0.1 => call("log10", x.log10()),
        25 => pair("hypot", x.hypot(y)),
        _ => Term(format!("-{}", a.binding(2)), -x, 2),
    }
}

fn terms() -> impl Strategy<Value = Term> {
    let leaves = [("x", X), ("speed", SPEED), ("mass", 2.0), ("3", 3.0), ("0.25", 0.25), ("pi", PI)];
    let leaf = prop::sample::select(leaves.map(|(text, value)| Term(text.into(), value, 4)).to_vec());
    leaf.prop_recursive(5, 40, 2, |inner| {
        (prop_oneof![0..5_usize, 0..27_usize], inner.clone(), inner).prop_map(|(choice, a, b)| combine(choice, &a, &b))
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn expressions_match_the_standard_library(Term(text, wanted, _) in terms()) {
        let found = value(&text);
        prop_assert!((found - wanted).abs() <= 1e-9 * (1.0 + wanted.abs()), "{text} is {found}, not {wanted}");
    }
}
