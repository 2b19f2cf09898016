//! The verdict on a closed loop.

mod words;

pub use words::short;
