//! Fully probabilistic design: randomised controllers from adaptive critics.
