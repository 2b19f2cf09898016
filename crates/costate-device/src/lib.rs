//! A controller's step made cheap.
//!
//! [`simplified`] gives the same function in fewer operations, and [`fixed`] gives a controller's integer form.
//!
//! ```
//! use costate_autodiff::Tape;
//!
//! // Ten steps of Euler's method on a linear plant are one product with a matrix.
//! let steps = Tape::trace(2, |_, at| vec![(0..10).fold(at[0], |x, _| x + (at[1] - x * 2.0) * 0.01)]);
//! let short = costate_device::simplified(&steps);
//! assert!(short.nodes().len() < 8 && steps.nodes().len() > 40);
//! assert!((short.evaluate(&[1.0, 3.0])[0] - steps.evaluate(&[1.0, 3.0])[0]).abs() < 1e-14);
//! ```

mod affine;
mod integer;
mod simplify;

pub use integer::{Experience, MOST_OPERATIONS, Precision, Unfixable, fixed};
pub use simplify::simplified;
