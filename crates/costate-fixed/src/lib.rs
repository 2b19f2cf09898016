//! Tapes of 32-bit integer operations that cannot overflow, and a controller's step in that form.
//!
//! [`Operation::bounds`] follows intervals through a tape. A tape that has bounds throughout gives the same results in
//! every language and on every chip, whatever its inputs.
//!
//! ```
//! use costate_fixed::{Bounds, IntegerTape, Operation};
//!
//! let triple = |of| Operation::Sum { constant: 0, terms: vec![(of, 3)] };
//! let rash = IntegerTape { operations: vec![Operation::Input(0), triple(0)], results: vec![1] };
//! assert_eq!(rash.bounds(&[Bounds::ALL], &[]), None);
//!
//! let operations = vec![Operation::Input(0), Operation::Shift(0, 2), triple(1)];
//! let safe = IntegerTape { operations, results: vec![2] };
//! assert!(safe.bounds(&[Bounds::ALL], &[]).is_some());
//! assert_eq!(safe.evaluate(&[-5], &[]), [-6]);
//! ```

mod bounds;
mod step;
mod tape;

pub use bounds::Bounds;
pub use step::{CellFormat, Fixed, FixedMachine, NO_READING, SignalFormat, TURN_BITS};
pub use tape::{FRACTION_BITS, IntegerTape, Operation, Place};
