//! From a number to a problem: a plant of some family, with or without each thing that a file may add.

use costate::Interval;

use super::draw::Draw;
use super::equations::{Signal, Term, linear, rounded};
use super::families::{FAMILIES, Family};
use super::plant::{Plant, Reference, UNLIMITED, Unit};

/// The families take turns, so that even a short run meets them all.
pub fn family(number: u64) -> Family {
    FAMILIES[(number % FAMILIES.len() as u64) as usize]
}

/// The problem of this number.
pub fn generate(number: u64) -> Plant {
    let draw = &mut Draw::new(number, 0);
    let mut plant = (family(number).draw)(draw);
    if draw.chance(0.5) {
        plant.states.iter_mut().for_each(|state| state.limits = UNLIMITED);
    }
    choose_references(&mut plant, draw);
    choose_hardware(&mut plant, draw);
    if draw.chance(0.3) {
        (plant.command_weight, plant.change_weight) = (0.0, draw.magnitude(0.1, 10.0));
    } else {
        plant.command_weight = draw.magnitude(0.01, 1.0);
    }
    if draw.chance(0.7) {
        choose_units(&mut plant, draw);
    }
    plant
}

fn choose_references(plant: &mut Plant, draw: &mut Draw) {
    if draw.chance(0.25) {
        for goal in &mut plant.references {
            let fixed = draw.between(goal.range.low, goal.range.high);
            goal.range = Interval::new(fixed, fixed);
        }
    } else if draw.chance(0.35) {
        start_low(plant, draw);
    }
    // Behind a long dead time, no controller could keep a limit against a load.
    if plant.longest_delay() <= 1 && draw.chance(0.25) {
        add_load(plant, draw.between(0.03, 0.08));
    }
    if draw.chance(0.4) {
        for reference in plant.references.iter_mut().filter(|reference| reference.varies()) {
            let steps = draw.between(0.1, 0.5) * plant.horizon as f64;
            reference.rate = Some((reference.range.high - reference.range.low) / steps);
        }
    }
}

/// Starts near the lowest goal, like a drone on the ground, and draws any limits of the outputs close to the goals.
/// Only a change of goal then takes the plant through its range, and toward those limits at speed.
fn start_low(plant: &mut Plant, draw: &mut Draw) {
    let lowest: Vec<_> = plant.references.iter().map(|goal| goal.range.low).collect();
    let (rest, _) = plant.rest(&lowest);
    for (state, rest) in plant.states.iter_mut().zip(rest) {
        let reach = 0.1 * (state.start.high - state.start.low);
        state.start = Interval::new((rest - reach).max(state.start.low.min(rest)), rest + reach);
    }
    for (output, goal) in plant.states.iter_mut().zip(&plant.references) {
        if output.limits != UNLIMITED {
            let room = plant.size * draw.between(0.1, 0.3);
            output.limits = Interval::new(output.start.low - room, goal.range.high + room);
        }
    }
}

/// A measured load that enters where the first command does.
fn add_load(plant: &mut Plant, most: f64) {
    let load = Signal::Reference(plant.references.len());
    plant.references.push(Reference::new("load", -most, most));
    plant.commands[0].rest.push(linear(-1.0, load));
    for state in &mut plant.states {
        if let Some(&Term(gain, ..)) = state.slope.iter().find(|term| term.2 == Signal::Command(0)) {
            state.slope.push(linear(gain, load));
        }
    }
}

fn choose_hardware(plant: &mut Plant, draw: &mut Draw) {
    if draw.chance(0.15) {
        plant.commands.iter_mut().for_each(|command| command.rate = Some(draw.between(0.3, 0.8)));
    }
    if draw.chance(0.4) {
        plant.sensor_noise = Some(if draw.chance(0.7) { plant.size * draw.magnitude(0.001, 0.005) } else { 0.0 });
    }
    if draw.chance(0.25) {
        let last = plant.states.len() - 1;
        plant.states[last].noise = plant.size * plant.dt.sqrt() * draw.magnitude(0.002, 0.01);
    }
}

/// Units as they come in practice: any scale, temperatures far from zero, and commands from 0 to 100.
fn choose_units(plant: &mut Plant, draw: &mut Draw) {
    plant.seconds = draw.magnitude(0.001, 100.0);
    for state in &mut plant.states {
        let scale = draw.magnitude(0.01, 100.0);
        state.unit = Unit { origin: rounded(scale * draw.pick(&[0.0, 0.0, 2.0, 10.0]), 3), scale };
    }
    for (output, command) in plant.commands.iter_mut().enumerate() {
        let scale = draw.pick(&[0.5, 5.0, 12.0, 50.0]);
        command.unit = Unit { origin: draw.pick(&[0.0, scale]), scale };
        plant.references[output].unit = plant.states[output].unit;
    }
}
