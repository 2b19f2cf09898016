//! What keeps a closed loop from standing still.

use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_plants::Problem;

/// Whether a free state bears on the others or on the cost, as a motor's angle does through its cogging.
pub fn roams(design: &Design) -> bool {
    design.coordinates().iter().any(|coordinate| coordinate.free)
}

/// Whether even a perfect controller has to keep moving.
pub fn never_rests(design: &Design) -> bool {
    design.problem().has_moving_references() || roams(design)
}

/// Whether chance moves the plant itself, so that the best place to be need not be the rest point.
pub fn is_random(problem: &Problem, controller: &Controller) -> bool {
    problem.noise.is_some() || controller.randomised.is_some()
}
