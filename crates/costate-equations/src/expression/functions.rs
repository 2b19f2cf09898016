//! The operations that expressions are made of.

use std::f64::consts::{FRAC_PI_2, LOG10_E};

use costate_autodiff::Number;

use crate::table::Table;

/// An operator, a built-in function or a table.
#[derive(Clone, Copy, Debug)]
pub(super) enum Function<'t> {
    Negate,
    Multiply,
    Divide,
    Power,
    Sin,
    Cos,
    Tan,
    Tanh,
    Exp,
    Ln,
    Sqrt,
    Sign,
    Abs,
    Atan,
    Wrap,
    Atan2,
    Min,
    Max,
    Clamp,
    Asin,
    Acos,
    Sinh,
    Cosh,
    Log10,
    Hypot,
    Floor,
    Round,
    Mod,
    /// One if the first argument is less than the second, and else zero.
    Less,
    NotLess,
    If,
    Table(&'t Table),
}

/// The functions whose names no table may take.
pub(super) const RESERVED: [(&str, Function<'static>); 15] = [
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("tan", Function::Tan),
    ("tanh", Function::Tanh),
    ("exp", Function::Exp),
    ("ln", Function::Ln),
    ("sqrt", Function::Sqrt),
    ("sign", Function::Sign),
    ("abs", Function::Abs),
    ("atan", Function::Atan),
    ("wrap", Function::Wrap),
    ("atan2", Function::Atan2),
    ("min", Function::Min),
    ("max", Function::Max),
    ("clamp", Function::Clamp),
];

/// The functions that give way to a table of the same name, so that a file which has one keeps its meaning.
pub(super) const YIELDING: [(&str, Function<'static>); 10] = [
    ("asin", Function::Asin),
    ("acos", Function::Acos),
    ("sinh", Function::Sinh),
    ("cosh", Function::Cosh),
    ("log10", Function::Log10),
    ("hypot", Function::Hypot),
    ("floor", Function::Floor),
    ("round", Function::Round),
    ("mod", Function::Mod),
    ("if", Function::If),
];

impl Function<'_> {
    pub fn arguments(self) -> usize {
        match self {
            Self::Table(table) => table.axes(),
            Self::Clamp | Self::If => 3,
            Self::Mod | Self::Less | Self::NotLess => 2,
            Self::Multiply | Self::Divide | Self::Power | Self::Atan2 | Self::Min | Self::Max | Self::Hypot => 2,
            _ => 1,
        }
    }

    /// Whether ordinary arguments can make it infinite or NaN.
    pub fn is_partial(self) -> bool {
        use Function::{Acos, Asin, Cosh, Divide, Exp, Ln, Log10, Mod, Power, Sinh, Sqrt};
        matches!(self, Divide | Power | Exp | Ln | Sqrt | Asin | Acos | Sinh | Cosh | Log10 | Mod)
    }

    /// Whether its value jumps as its arguments move.
    pub fn jumps(self) -> bool {
        matches!(self, Self::Floor | Self::Round | Self::Mod | Self::Less | Self::NotLess)
    }

    pub fn apply<N: Number>(self, x: &[N]) -> N {
        let truth = |holds: bool| x[0].constant(f64::from(holds));
        match self {
            Self::Floor => x[0].floor(),
            Self::Round => x[0].if_less(truth(false), -(-x[0] + 0.5).floor(), (x[0] + 0.5).floor()),
            Self::Mod => x[0] - (x[0] / x[1]).floor() * x[1],
            Self::Less => x[0].if_less(x[1], truth(true), truth(false)),
            Self::NotLess => x[0].if_less(x[1], truth(false), truth(true)),
            Self::If => truth(false).if_less(x[0].abs(), x[1], x[2]),
            Self::Negate => -x[0],
            Self::Multiply => x[0] * x[1],
            Self::Divide => x[0] / x[1],
            Self::Power => x[0].powf(x[1]),
            Self::Sin => x[0].sin(),
            Self::Cos => x[0].cos(),
            Self::Tan => x[0].tan(),
            Self::Tanh => x[0].tanh(),
            Self::Exp => x[0].exp(),
            Self::Ln => x[0].ln(),
            Self::Sqrt => x[0].sqrt(),
            Self::Sign => x[0].sign(),
            Self::Abs => x[0].abs(),
            Self::Atan => x[0].atan(),
            Self::Wrap => x[0].wrap(),
            Self::Atan2 => x[0].atan2(x[1]),
            Self::Min => x[0].min(x[1]),
            Self::Max => x[0].max(x[1]),
            Self::Clamp => x[0].clamp(x[1], x[2]),
            // By the half angle, so that nothing is divided by zero at the ends.
            Self::Asin => (x[0] / (((x[0] + 1.0) * (-x[0] + 1.0)).sqrt() + 1.0)).atan() * 2.0,
            Self::Acos => -Self::Asin.apply(x) + FRAC_PI_2,
            // A difference of exponentials would lose its digits near zero.
            Self::Sinh => x[0].tanh() * Self::Cosh.apply(x),
            Self::Cosh => (x[0].exp() + (-x[0]).exp()) * 0.5,
            Self::Log10 => x[0].ln() * LOG10_E,
            Self::Hypot => (x[0].square() + x[1].square()).sqrt(),
            Self::Table(table) => table.value(x),
        }
    }
}
