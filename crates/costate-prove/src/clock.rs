//! The time that a proof has taken.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// How a proof's time is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// By the clock on the wall, so that a faster machine and more threads prove more.
    #[default]
    Wall,
    /// By counting operations, at about the rate of one core with AVX-512. The result then depends neither on the
    /// machine's speed nor on the threads.
    Work,
}

pub struct Stopwatch {
    clock: Clock,
    began: Instant,
    nanoseconds_of_work: AtomicU64,
}

impl Stopwatch {
    pub fn new(clock: Clock) -> Self {
        Self { clock, began: Instant::now(), nanoseconds_of_work: AtomicU64::new(0) }
    }

    /// In seconds.
    pub fn now(&self) -> f64 {
        match self.clock {
            Clock::Wall => self.began.elapsed().as_secs_f64(),
            Clock::Work => self.nanoseconds_of_work.load(Ordering::Relaxed) as f64 * 1e-9,
        }
    }

    /// Counts work. It is called between parallel jobs, never within one.
    pub fn add(&self, seconds: f64) {
        self.nanoseconds_of_work.fetch_add((seconds * 1e9).ceil() as u64, Ordering::Relaxed);
    }
}
