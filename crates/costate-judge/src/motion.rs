//! What keeps a closed loop from standing still.

use costate_controllers::design::Design;

/// Whether a free state bears on the others or on the cost, as a motor's angle does through its cogging.
pub fn roams(design: &Design) -> bool {
    design.coordinates().iter().any(|coordinate| coordinate.free)
}

/// Whether even a perfect controller has to keep moving.
pub fn never_rests(design: &Design) -> bool {
    design.problem().has_moving_references() || roams(design)
}

/// The share of its scale within which a state has arrived.
pub const SETTLED: f64 = 1e-2;
