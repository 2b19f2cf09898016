//! Forward-mode differentiation, for functions that run compiled and not from a tape.

use std::ops::{Add, Div, Mul, Neg};
use std::sync::Arc;

use crate::Number;

/// A number with its slopes along `K` variables.
///
/// Slopes known to be zero are absent. Once a function is inlined the compiler sees which those are, and computes only
/// the others.
///
/// ```
/// use costate_autodiff::{Dual, Number};
///
/// let (x, y) = (Dual::<f64, 3>::variable(2.0, 0), Dual::variable(5.0, 1));
/// assert_eq!((x.square() * y).slopes, [Some(20.0), Some(4.0), None]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dual<N, const K: usize> {
    /// The number itself.
    pub value: N,
    /// Its derivative by each variable that it depends on.
    pub slopes: [Option<N>; K],
}

/// The dual with this value, and a slope computed from the operands' slopes along each variable in turn.
macro_rules! dual {
    ($value:expr, |$($slope:ident = $operand:ident),*| $rule:expr) => {{
        let mut result = Dual::fixed($value);
        for variable in 0..K {
            $(let $slope = $operand.slopes[variable];)*
            result.slopes[variable] = $rule;
        }
        result
    }};
}

// Closures would not always be inlined into a vectorised caller, so these two stand in for `Option`'s own methods.
#[inline(always)]
fn times<N: Number>(slope: Option<N>, factor: N) -> Option<N> {
    Some(slope? * factor)
}

#[inline(always)]
fn plus<N: Number>(left: Option<N>, right: Option<N>) -> Option<N> {
    match (left, right) {
        (Some(left), Some(right)) => Some(left + right),
        (only, None) | (None, only) => only,
    }
}

impl<N: Number, const K: usize> Dual<N, K> {
    /// A number that depends on no variable.
    #[inline(always)]
    pub fn fixed(value: N) -> Self {
        Self { value, slopes: [None; K] }
    }

    /// Variable number `index`.
    #[inline(always)]
    pub fn variable(value: N, index: usize) -> Self {
        let mut variable = Self::fixed(value);
        variable.slopes[index] = Some(value.constant(1.0));
        variable
    }

    /// The chain rule, for a function with this value and slope.
    #[inline(always)]
    fn chain(self, value: N, slope: N) -> Self {
        dual!(value, |own = self| times(own, slope))
    }
}

impl<N: Number, const K: usize> Neg for Dual<N, K> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.chain(-self.value, self.value.constant(-1.0))
    }
}

macro_rules! with_slopes {
    ($x:ident, $y:ident, Add, $sign:tt) => {
        dual!($x.value + $y.value, |dx = $x, dy = $y| plus(dx, dy))
    };
    ($x:ident, $y:ident, Sub, $sign:tt) => {
        Add::add($x, -$y)
    };
    ($x:ident, $y:ident, Mul, $sign:tt) => {
        dual!(Mul::mul($x.value, $y.value), |dx = $x, dy = $y| plus(times(dx, $y.value), times(dy, $x.value)))
    };
    ($x:ident, $y:ident, Div, $sign:tt) => {{
        let (ratio, inverse) = (Div::div($x.value, $y.value), $y.value.constant(1.0) / $y.value);
        dual!(ratio, |dx = $x, dy = $y| times(plus(dx, times(dy, -ratio)), inverse))
    }};
}
crate::number::operators!([N: Number, const K: usize] Dual<N, K>, with_slopes);

macro_rules! functions {
    ($($name:ident: |$x:ident, $y:pat_param| $slope:expr;)*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            let ($x, value) = (self.value, self.value.$name());
            let $y = value;
            self.chain(value, $slope)
        }
    )*};
}

impl<N: Number, const K: usize> Number for Dual<N, K> {
    functions! {
        sin: |x, _| x.cos();
        cos: |x, _| -x.sin();
        tanh: |x, y| x.constant(1.0) - y.square();
        squash: |x, y| x.constant(1.0) - y.square();
        exp: |_x, y| y;
        ln: |x, _| x.constant(1.0) / x;
        sqrt: |x, y| x.constant(0.0).if_less(y, x.constant(0.5) / y, x.constant(0.0));
        abs: |x, _| x.sign();
        atan: |x, _| x.constant(1.0) / (x.square() + 1.0);
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::fixed(self.value.constant(value))
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let (x, bound, zero) = (self.value, bound.value, self.value.constant(0.0));
        dual!(x.if_less(bound, then.value, otherwise.value), |first = then, second = otherwise| match (first, second) {
            (None, None) => None,
            _ => Some(x.if_less(bound, first.unwrap_or(zero), second.unwrap_or(zero))),
        })
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self::fixed(self.value.floor())
    }

    #[inline(always)]
    fn look_up(self, array: &Arc<[f64]>) -> Self {
        Self::fixed(self.value.look_up(array))
    }

    #[inline(always)]
    fn powf(self, exponent: Self) -> Self {
        let (x, power, zero) = (self.value, self.value.powf(exponent.value), self.value.constant(0.0));
        let by_base = zero.if_less(x, exponent.value * power / x, zero);
        let by_exponent = zero.if_less(x, power * x.ln(), zero);
        dual!(power, |dx = self, dy = exponent| plus(times(dx, by_base), times(dy, by_exponent)))
    }
}
