//! The two plants of Lendaris and Shannon, "Designing (Approximate) Optimal Controllers via DHP Adaptive Critics &
//! Neural Networks".

mod narendra;
mod pole_cart;

pub use narendra::Narendra;
pub use pole_cart::{PoleCart, Task};
