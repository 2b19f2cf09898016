//! What the future is worth: HDP, DHP and GDHP critics, and the Riccati solution.

pub mod riccati;
pub mod target;
