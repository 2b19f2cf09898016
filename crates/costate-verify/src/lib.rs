//! The verdict on a closed loop.
