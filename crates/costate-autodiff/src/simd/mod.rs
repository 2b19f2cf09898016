//! Samples side by side in memory ([`Lanes`]) and in registers ([`Wide`]).

mod elementary;
mod lanes;
mod wide;

use std::fmt::Debug;

pub use fearless_simd::Simd;
use fearless_simd::SimdFloatElement;
pub use lanes::{LANES, Lanes};
pub use wide::Wide;

use crate::{Machine, Number, Weight};

/// Evaluates an expression with the best instruction set of this processor, naming its [`Simd`] token.
///
/// Everything that the expression calls must be `#[inline(always)]`, or it runs many times slower.
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $work:expr) => {
        $crate::__fearless_simd::dispatch!($crate::__fearless_simd::Level::new(), $simd => $work)
    };
}

/// Single or double precision.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// Bits in the stored fraction.
    const FRACTION_BITS: u32;
    /// The largest binary exponent.
    const MAX_EXPONENT: f64;
    /// The nearest number to `value`.
    fn narrow(value: f64) -> Self;
    /// The same number in double precision.
    fn widen(self) -> f64;
    /// Runs a machine. Not generic, so that the interpreter is compiled once, in this crate.
    #[doc(hidden)]
    fn execute(machine: &mut Machine<Lanes<Self>>);
}

macro_rules! real {
    ($type:ident) => {
        impl Real for $type {
            const FRACTION_BITS: u32 = $type::MANTISSA_DIGITS - 1;
            const MAX_EXPONENT: f64 = ($type::MAX_EXP - 1) as f64;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                f64::from(self)
            }
            #[inline(never)]
            fn execute(machine: &mut Machine<Lanes<Self>>) {
                vectorised!(simd => machine.interpret(simd));
            }
        }
    };
}
real!(f32);
real!(f64);

/// One variable of one or more samples in memory: `f64`, or [`Lanes`] of either precision.
///
/// Kernels load it into registers one *part* at a time.
pub trait Pack: Number + Default + Debug + PartialEq + Send + Sync + 'static {
    /// Samples in a pack.
    const LANES: usize;
    /// A weight that all lanes share.
    type Scalar: Real + Weight<Self>;
    /// One part in registers.
    type Register<S: Simd>: Number;

    /// Parts in a pack.
    fn parts<S: Simd>() -> usize;
    /// Reads one part.
    fn load<S: Simd>(&self, simd: S, part: usize) -> Self::Register<S>;
    /// Writes one part.
    fn store<S: Simd>(&mut self, part: usize, value: Self::Register<S>);
    /// The same value in every lane.
    fn splat(value: f64) -> Self;
    /// The value in one lane.
    fn lane(&self, lane: usize) -> f64;
    /// Overwrites one lane.
    fn set_lane(&mut self, lane: usize, value: f64);
    /// See [`Real::execute`].
    #[doc(hidden)]
    fn execute(machine: &mut Machine<Self>);

    /// A pack with `value(lane)` in each lane.
    #[inline(always)]
    fn from_fn(mut value: impl FnMut(usize) -> f64) -> Self {
        let mut pack = Self::default();
        for lane in 0..Self::LANES {
            pack.set_lane(lane, value(lane));
        }
        pack
    }
}

impl Pack for f64 {
    const LANES: usize = 1;
    type Scalar = f64;
    type Register<S: Simd> = f64;

    #[inline(always)]
    fn parts<S: Simd>() -> usize {
        1
    }
    #[inline(always)]
    fn load<S: Simd>(&self, _: S, _: usize) -> f64 {
        *self
    }
    #[inline(always)]
    fn store<S: Simd>(&mut self, _: usize, value: f64) {
        *self = value;
    }
    #[inline(always)]
    fn splat(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn lane(&self, _: usize) -> f64 {
        *self
    }
    #[inline(always)]
    fn set_lane(&mut self, _: usize, value: f64) {
        *self = value;
    }
    #[inline(never)]
    fn execute(machine: &mut Machine<Self>) {
        vectorised!(simd => machine.interpret(simd));
    }
}
