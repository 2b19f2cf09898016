//! Samples side by side in memory ([`Lanes`]) and in registers ([`Wide`]).

mod arithmetic;
mod elementary;
mod lanes;
mod pack;
mod real;
mod wide;

pub use fearless_simd::Simd;
pub use lanes::{LANES, Lanes};
pub use pack::{Pack, Weight};
pub use real::Real;
pub use wide::Wide;

/// Evaluates an expression with the best instruction set of this processor, naming its [`Simd`] token.
///
/// Everything that the expression calls must be `#[inline(always)]`, or it runs many times slower.
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $work:expr) => {
        $crate::__fearless_simd::dispatch!($crate::__fearless_simd::Level::new(), $simd => $work)
    };
}
