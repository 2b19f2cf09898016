//! Training at a coarser sample time, on a plant that is sampled much faster than its best loop moves.
//!
//! Each command is then held for several steps, so the networks run that many times less often. The law that results
//! is used at every step.

use costate_autodiff::Tape;
use costate_controllers::design::{Design, Source};
use costate_critics::riccati::spectral_radius;
use nalgebra::DMatrix;

/// How far the fastest mode of the LQR's loop may move while a command is held.
const MOTION: f64 = 0.25;
/// The fewest commands in a stride, which is about a sixteenth of a transient.
const FEWEST_COMMANDS: usize = 3;

/// For how many steps a command may be held.
pub(super) fn steps(design: &Design, stride: usize) -> usize {
    // A rate, a delay or a price on change tells a staircase from the ramp that it stands for.
    let remembers = design.coordinates().iter().any(|it| matches!(it.source, Source::Command { .. }));
    if remembers || stride < 2 * FEWEST_COMMANDS || design.problem().has_moving_references() {
        return 1;
    }
    let closed_loop = &design.linearised().closed_loop;
    let fastest = spectral_radius(&(closed_loop - DMatrix::identity(closed_loop.nrows(), closed_loop.ncols())));
    ((MOTION / fastest) as usize).clamp(1, stride / FEWEST_COMMANDS)
}

/// The design's step taken so many times with one command, in the two halves of [`Design::step_halves`].
pub(super) fn step_halves(design: &Design, steps: usize) -> (Tape, Tape) {
    let (layout, discount) = (design.layout(), design.problem().discount);
    let held = Tape::trace(design.step().inputs(), |graph, inputs| {
        let (mut inputs, mut outputs, mut costs) = (inputs.to_vec(), Vec::new(), Vec::new());
        // One draw serves all steps, and adds up to the variance of that many.
        inputs[layout.noise()].iter_mut().for_each(|noise| *noise = *noise / (steps as f64).sqrt());
        for step in 0..steps {
            outputs = graph.call(design.step(), &[&inputs]);
            inputs[..layout.errors].copy_from_slice(&outputs[..layout.errors]);
            costs.push(outputs[layout.cost()] * discount.powi(step as i32));
        }
        outputs[layout.cost()] = graph.sum(costs);
        outputs
    });
    held.split_pullback(layout.nudge().end)
}
