//! Fitting a system's parameters to its simulation error, over windows that each have a free starting state.
//!
//! The method is Levenberg and Marquardt's, with exact slopes. Windows run side by side in SIMD lanes, the slopes of the
//! state run with the parameters in lanes, and each window's start is eliminated from the normal equations.

mod estimate;
mod filter;
mod forms;
mod gram;
mod solve;
mod stage;
mod sweep;
mod system;
mod windows;

pub(crate) use estimate::Estimate;
pub(crate) use filter::{Belief, Filter};
pub(crate) use solve::Ridge;
pub(crate) use stage::Stage;
pub(crate) use system::System;
pub(crate) use windows::{Guess, Windows};
