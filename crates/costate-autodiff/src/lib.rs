//! Numbers that differentiate: SIMD lanes, an expression tape, networks and their optimisers.
//!
//! Write a function once over [`Number`]. It then runs on `f64`, in SIMD registers, or on [`Var`], which records it
//! as a [`Tape`]. The derivative of a tape is another tape, and a [`Machine`] runs either on sixteen samples at once.
//!
//! ```
//! use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
//!
//! fn energy<N: Number>(angle: N, speed: N) -> N {
//!     speed.square() * 0.5 - angle.cos()
//! }
//!
//! let slopes = Tape::trace(2, |graph, x| graph.gradient(energy(x[0], x[1]), x));
//! assert_eq!(slopes.evaluate(&[0.0, 3.0]), [0.0, 3.0]);
//!
//! let mut machine = Machine::<Lanes<f32>>::new(&slopes);
//! let speeds = Lanes::from_fn(|lane| lane as f64);
//! assert_eq!(machine.run(&[&[Lanes::splat(0.0), speeds]])[1].lane(7), 7.0);
//! ```

mod cohort;
mod dual;
mod network;
mod number;
mod optimiser;
pub mod random;
mod simd;
mod tape;

pub use cohort::Cohort;
pub use dual::Dual;
pub use network::{Activation, Architecture, Frames, Layer, LayerSpan, Network};
pub use number::{Number, SQUASH_DENOMINATOR, SQUASH_LIMIT, SQUASH_NUMERATOR};
pub use optimiser::Soap;
pub use simd::{LANES, Lanes, Pack, Real, Simd, Weight, Wide};
pub use tape::{Binary, Executable, Graph, Literal, Machine, MalformedTape, Node, NodeId, Tape, Unary, Var};

#[doc(hidden)]
pub use fearless_simd as __fearless_simd;
