//! Seeded random streams. Each piece of work draws from its own, so results do not depend on threads.

use rand::{Rng, RngExt, SeedableRng};

/// A reproducible stream of random numbers.
pub type Stream = rand_chacha::ChaCha8Rng;

/// Stream number `index` of a seed. Different indices are independent.
pub fn stream(seed: u64, index: u64) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(index);
    stream
}

/// A standard normal number.
pub fn normal(rng: &mut impl Rng) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

/// A number uniform between `low` and `high`, which may be equal.
pub fn uniform(rng: &mut impl Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.random::<f64>()
}
