//! From equations or a log to a checked, near-optimal controller in C.

pub mod report;
