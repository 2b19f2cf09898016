//! Test vectors in integers, which an export must match exactly.

use costate_autodiff::random;
use costate_controllers::Controller;
use costate_fixed::{Fixed, NO_READING};

use crate::template::{lines, list, literal};
use crate::vectors::{REACHES, RESTART, STEPS};

/// The steps at which every other input is one of these, and those that are followed by tracking.
const EXTREMES: [(usize, i32); 5] =
    [(11, NO_READING), (17, i32::MAX), (23, NO_READING + 1), (30, NO_READING), (RESTART, NO_READING)];
const TRACKED: [usize; 3] = [5, 20, RESTART];

/// A line for each step, in order: whether a restart comes before it, and whether tracking comes after it; the state
/// and the reference; the commands; and those that are applied.
pub fn table(controller: &Controller, fixed: &Fixed, brackets: [char; 2]) -> String {
    let (mut memory, rng) = (vec![0; fixed.cells.len()], &mut random::stream(0, 0));
    let row = |step: usize| {
        let (reach, Controller { measurements, references, controls, .. }) =
            (REACHES[step % REACHES.len()], controller);
        let ports = measurements.iter().chain(references).chain(controls);
        let mut drawn: Vec<_> = (ports.zip(fixed.signals.iter().chain(&fixed.controls)))
            .map(|(port, format)| {
                format.count((port.range.middle() + port.range.scale() * random::uniform(rng, -reach, reach)) as f32)
            })
            .collect();
        let applied = drawn.split_off(fixed.signals.len());
        if let Some(&(_, extreme)) = EXTREMES.iter().find(|(at, _)| *at == step) {
            drawn.iter_mut().rev().skip(step % 2).step_by(2).for_each(|count| *count = extreme);
        }
        if step == RESTART {
            memory.fill(0);
        }
        let mut commands = fixed.step.evaluate(&[&drawn[..], &memory].concat(), &fixed.tables);
        memory = commands.split_off(controls.len());
        if TRACKED.contains(&step) {
            memory = fixed.track.evaluate(&[&applied[..], &memory].concat(), &fixed.tables);
        }
        let calls = [step == RESTART, TRACKED.contains(&step)].map(i32::from);
        let values = calls.into_iter().chain(drawn).chain(commands).chain(applied);
        format!("{}{}{},", brackets[0], list(values.map(literal)), brackets[1])
    };
    lines("    ", (0..STEPS).map(row))
}
