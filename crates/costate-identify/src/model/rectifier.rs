//! Sensors that lose a signal's sign.

use costate_autodiff::Number;

/// A sensor that reads nothing below zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rectifier {
    /// It reads zero there.
    Half,
    /// It reads the magnitude.
    Full,
}

impl Rectifier {
    /// What a sensor reads of a value, with a rectifier or without.
    pub(crate) fn reading<N: Number>(rectifier: Option<Self>, value: N) -> N {
        match rectifier {
            None => value,
            Some(Self::Half) => value.max(value.constant(0.0)),
            Some(Self::Full) => value.abs(),
        }
    }
}
