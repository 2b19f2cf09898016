//! A generated problem as the file that a user would give to `costate train`.

use costate::Interval;

use super::equations::{Signal, Term, expression, rounded};
use super::plant::{Plant, UNLIMITED, Unit};

/// The file's text. Its equations are per unit, through names that end in `_pu`.
pub fn text(plant: &Plant) -> String {
    let settings = format!("dt = {}\nhorizon = {}\n", number(plant.dt * plant.seconds), plant.horizon);
    let mut text = format!("{settings}cost = \"{}\"\n", cost(plant));
    for (section, entries) in variables(plant).into_iter().chain(equations(plant)) {
        if !entries.is_empty() {
            text += &format!("\n[{section}]\n{}\n", entries.join("\n"));
        }
    }
    text
}

/// What the file calls a command.
pub fn command_name(index: usize) -> String {
    format!("u{}", index + 1)
}

type Section = (&'static str, Vec<String>);

fn variables(plant: &Plant) -> [Section; 4] {
    let rate = |per_step: Option<f64>, unit: Unit| {
        let per_second = per_step.map(|rate| number(rate * unit.scale / (plant.dt * plant.seconds)));
        per_second.map(|rate| format!(", rate = {rate}")).unwrap_or_default()
    };
    let states = plant.states.iter().map(|state| {
        let limits = (state.limits != UNLIMITED).then(|| format!(", limits = {}", range(state.limits, state.unit)));
        format!("{} = {{ start = {}{} }}", state.name, range(state.start, state.unit), limits.unwrap_or_default())
    });
    let controls = plant.commands.iter().enumerate().map(|(index, command)| {
        let (limits, rate) = (range(Interval::new(-1.0, 1.0), command.unit), rate(command.rate, command.unit));
        format!("{} = {{ limits = {limits}, delay = {}{rate} }}", command_name(index), command.delay)
    });
    let (mut parameters, mut references) = (Vec::new(), Vec::new());
    for own in &plant.references {
        if own.varies() {
            let (range, rate) = (range(own.range, own.unit), rate(own.rate, own.unit));
            references.push(format!("{} = {{ range = {range}{rate} }}", own.name));
        } else {
            parameters.push(format!("{} = {}", own.name, number(own.unit.outward(own.range.low))));
        }
    }
    [
        ("parameters", parameters),
        ("states", states.collect()),
        ("controls", controls.collect()),
        ("references", references),
    ]
}

fn equations(plant: &Plant) -> [Section; 4] {
    let states = plant.states.iter().map(|state| (state.name.to_owned(), state.unit));
    let commands = plant.commands.iter().enumerate().map(|(index, command)| (command_name(index), command.unit));
    let references = plant.references.iter().map(|reference| (reference.name.to_owned(), reference.unit));
    let per_unit =
        |(name, Unit { origin, scale }): (String, Unit)| format!("{name}_pu = \"({name} - {origin})/{scale}\"");
    let derivatives = plant.states.iter().map(|state| {
        format!("{} = \"{}/{}*({})\"", state.name, state.unit.scale, plant.seconds, sum(plant, &state.slope))
    });
    let sensors = plant.outputs().iter().filter_map(|output| {
        let (name, noise) = (output.name, number(plant.sensor_noise? * output.unit.scale));
        Some(format!("{name}_sensor = {{ value = \"{name}\", noise = {noise} }}"))
    });
    let noisy = plant.states.iter().filter(|state| state.noise > 0.0);
    let noise = noisy.map(|state| format!("{} = \"{}\"", state.name, number(state.noise * state.unit.scale)));
    [
        ("define", states.chain(commands).chain(references).map(per_unit).collect()),
        ("derivatives", derivatives.collect()),
        ("measurements", sensors.collect()),
        ("noise", noise.collect()),
    ]
}

/// Zero only with every output at its goal, so that the goal is the rest point.
fn cost(plant: &Plant) -> String {
    let mut terms = Vec::new();
    for (index, (output, command)) in plant.outputs().iter().zip(&plant.commands).enumerate() {
        let (name, goal) = (command_name(index), plant.references[index].name);
        terms.push(format!("(({}_pu - {goal}_pu)/{})^2", output.name, number(plant.size)));
        if plant.command_weight > 0.0 {
            terms.push(format!("{}*({name}_pu - ({}))^2", plant.command_weight, sum(plant, &command.rest)));
        }
        if plant.change_weight > 0.0 {
            terms.push(format!("{}*(change({name})/{})^2", plant.change_weight, command.unit.scale));
        }
    }
    terms.join(" + ")
}

fn sum(plant: &Plant, terms: &[Term]) -> String {
    expression(terms, |signal| match signal {
        Signal::One => "1".to_owned(),
        Signal::State(index) => format!("{}_pu", plant.states[index].name),
        Signal::Command(index) => format!("{}_pu", command_name(index)),
        Signal::Reference(index) => format!("{}_pu", plant.references[index].name),
    })
}

fn range(range: Interval, unit: Unit) -> String {
    format!("[{}, {}]", number(unit.outward(range.low)), number(unit.outward(range.high)))
}

/// With digits enough that the file and the simulation differ by far less than any tolerance.
fn number(value: f64) -> f64 {
    rounded(value, 7)
}
