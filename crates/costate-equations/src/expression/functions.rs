//! The operations that expressions are made of.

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
    Table(&'t Table),
}

pub(super) const BUILT_IN: [(&str, Function<'static>); 15] = [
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

impl Function<'_> {
    pub fn arguments(self) -> usize {
        match self {
            Self::Table(table) => table.axes(),
            Self::Clamp => 3,
            Self::Multiply | Self::Divide | Self::Power | Self::Atan2 | Self::Min | Self::Max => 2,
            _ => 1,
        }
    }

    /// Whether ordinary arguments can make it infinite or NaN.
    pub fn is_partial(self) -> bool {
        matches!(self, Self::Divide | Self::Power | Self::Exp | Self::Ln | Self::Sqrt)
    }

    pub fn apply<N: Number>(self, x: &[N]) -> N {
        match self {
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
            Self::Table(table) => table.value(x),
        }
    }
}
