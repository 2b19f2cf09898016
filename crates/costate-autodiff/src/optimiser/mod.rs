//! Optimisers for a network's weights.

mod padded;
mod soap;

pub use soap::Soap;
