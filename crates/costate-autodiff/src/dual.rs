//! Forward-mode differentiation, for functions that run compiled and not from a tape.

use std::ops::{Add, Mul, Neg};
use std::sync::Arc;

use crate::Number;

/// A number with its slopes along `K` variables, of which there may be up to 16.
///
/// It keeps track of which variables it depends on. Once a function is inlined the compiler knows that too, and computes
/// only the slopes that can differ from zero.
///
/// ```
/// use costate_autodiff::{Dual, Number};
///
/// let (x, y) = (Dual::<f64, 3>::variable(2.0, 0), Dual::variable(5.0, 1));
/// assert_eq!((x.square() * y).slopes, [20.0, 4.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dual<N, const K: usize> {
    /// The number itself.
    pub value: N,
    /// Its derivative by each variable.
    pub slopes: [N; K],
    /// A bit for each variable that it depends on.
    depends: u16,
}

/// A loop below a constant of at most 16, written out. The compiler would keep a real one, not yet knowing how little
/// is left of its body.
macro_rules! unrolled {
    ($name:ident < $count:ident $(, in $bits:expr)? => $body:block) => {
        unrolled!(@each $name, $count, u16::MAX $(& $bits)?, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@each $name:ident, $count:ident, $bits:expr, $body:block, $($index:literal)+) => {{
        const { assert!($count <= 16, "dual numbers take at most 16 variables or terms") };
        $(if const { $index < $count } && $bits & (1 << $index) != 0 {
            let $name = Ord::min($index, $count - 1);
            $body
        })+
    }};
}

impl<N: Number, const K: usize> Dual<N, K> {
    /// A number that depends on no variable.
    #[inline(always)]
    pub fn fixed(value: N) -> Self {
        Self { value, slopes: [value.constant(0.0); K], depends: 0 }
    }

    /// Variable number `index`.
    #[inline(always)]
    pub fn variable(value: N, index: usize) -> Self {
        let mut variable = Self { depends: 1 << index, ..Self::fixed(value) };
        variable.slopes[index] = value.constant(1.0);
        variable
    }

    /// Each value as the variable of its own position.
    #[inline(always)]
    pub fn variables(values: &[N; K]) -> [Self; K] {
        let mut variables = [Self::fixed(values[0]); K];
        unrolled!(index < K => { variables[index] = Self::variable(values[index], index) });
        variables
    }

    /// `self + Σ weights[i] terms[i]`, for up to 16 terms.
    #[inline(always)]
    pub fn plus_weighted<const COUNT: usize>(mut self, terms: &[Self; COUNT], weights: &[N; COUNT]) -> Self {
        unrolled!(index < COUNT => { self = self + terms[index] * Self::fixed(weights[index]) });
        self
    }

    /// The chain rule, for a function with this value and slope.
    #[inline(always)]
    fn chain(self, value: N, slope: N) -> Self {
        let mut result = Self { value, ..self };
        unrolled!(variable < K, in self.depends => {
            result.slopes[variable] = self.slopes[variable] * slope;
        });
        result
    }

    /// This value, with the sum of both numbers' slopes.
    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        let mut result = Self { depends: self.depends | other.depends, ..self };
        unrolled!(variable < K, in other.depends => {
            let (own, added) = (self.slopes[variable], other.slopes[variable]);
            result.slopes[variable] = if self.depends >> variable & 1 == 1 { own + added } else { added };
        });
        result
    }

    /// The chain rule, for a function of two numbers with this value and these slopes.
    #[inline(always)]
    fn chain_both(self, other: Self, value: N, [first, second]: [N; 2]) -> Self {
        self.chain(value, first).joined(other.chain(value, second))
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
        Dual { value: $x.value + $y.value, ..$x.joined($y) }
    };
    ($x:ident, $y:ident, Sub, $sign:tt) => {
        Add::add($x, -$y)
    };
    ($x:ident, $y:ident, Mul, $sign:tt) => {
        $x.chain_both($y, $x.value * $y.value, [$y.value, $x.value])
    };
    ($x:ident, $y:ident, Div, $sign:tt) => {{
        let (ratio, inverse) = ($x.value / $y.value, $y.value.constant(1.0) / $y.value);
        $x.chain_both($y, ratio, [inverse, Mul::mul(-ratio, inverse)])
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
        let (x, bound) = (self.value, bound.value);
        let mut result = Self::fixed(x.if_less(bound, then.value, otherwise.value));
        result.depends = then.depends | otherwise.depends;
        unrolled!(variable < K, in result.depends => {
            result.slopes[variable] = x.if_less(bound, then.slopes[variable], otherwise.slopes[variable]);
        });
        result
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
        self.chain_both(exponent, power, [by_base, by_exponent])
    }
}
