//! The generator's own equations: sums of terms, which can be evaluated and printed without costate.

/// What a term reads, per unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// The constant 1.
    One,
    /// The state of this index.
    State(usize),
    /// The command of this index, as it acts on the plant.
    Command(usize),
    /// The reference of this index.
    Reference(usize),
}

/// The function that a term applies to its signal.
#[derive(Clone, Copy, Debug)]
pub enum Curve {
    /// `x`.
    Linear,
    /// `sin x`, as gravity acts on a pendulum.
    Sine,
    /// `x³`, as a spring hardens.
    Cube,
    /// `x |x|`, as air drags.
    Drag,
    /// `√x`, as a tank drains.
    Root,
}

/// Keeps the root and its slope finite in an empty tank.
const DREGS: f64 = 1e-4;

/// A coefficient times a function of one signal.
#[derive(Clone, Copy, Debug)]
pub struct Term(pub f64, pub Curve, pub Signal);

/// A coefficient times a signal.
pub fn linear(coefficient: f64, signal: Signal) -> Term {
    Term(coefficient, Curve::Linear, signal)
}

/// The sum of the terms.
pub fn evaluate(terms: &[Term], state: &[f64], command: &[f64], reference: &[f64]) -> f64 {
    let value = |&Term(coefficient, curve, signal): &Term| {
        let x = match signal {
            Signal::One => 1.0,
            Signal::State(index) => state[index],
            Signal::Command(index) => command[index],
            Signal::Reference(index) => reference[index],
        };
        coefficient
            * match curve {
                Curve::Linear => x,
                Curve::Sine => x.sin(),
                Curve::Cube => x * x * x,
                Curve::Drag => x * x.abs(),
                Curve::Root => x.max(DREGS).sqrt(),
            }
    };
    terms.iter().map(value).sum()
}

/// The sum as an expression of a problem file, with each signal spelt by `name`.
pub fn expression(terms: &[Term], name: impl Fn(Signal) -> String) -> String {
    let text = |&Term(coefficient, curve, signal): &Term| {
        let x = name(signal);
        let factor = match curve {
            Curve::Linear => x,
            Curve::Sine => format!("sin({x})"),
            Curve::Cube => format!("{x}^3"),
            Curve::Drag => format!("{x}*abs({x})"),
            Curve::Root => format!("sqrt(max({x}, {DREGS}))"),
        };
        format!("{}*{factor}", rounded(coefficient, 7))
    };
    let terms: Vec<_> = terms.iter().filter(|term| term.0 != 0.0).map(text).collect();
    if terms.is_empty() { "0".to_owned() } else { terms.join(" + ").replace("+ -", "- ") }
}

/// To so many significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().expect("a printed number parses")
}
