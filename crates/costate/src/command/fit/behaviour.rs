//! A fitted model in an engineer's terms: gains, dead times, poles and step responses.

use std::f64::consts::TAU;

use costate::identify::{Figure, Fit, Pole, Rectifier};
use costate::report::chart::{BLUE, Chart, GREY, Mark};
use costate::verify::short;

use super::table::Table;

/// The most step responses that are drawn.
const MOST_CHARTS: usize = 16;

fn words(Figure { value, error }: Figure) -> String {
    if error == 0.0 {
        short(value)
    } else {
        format!("{} ± {}", short(value), short(costate::plants::significant(error, 2)))
    }
}

/// `factor` divided by a figure.
fn inverse(factor: f64, Figure { value, error }: Figure) -> Figure {
    Figure { value: factor / value, error: (factor * error / (value * value)).abs() }
}

pub(super) fn tables(Fit { model, behaviour, .. }: &Fit) -> Vec<Table> {
    let path = |output: usize, input: usize| {
        let rate = if behaviour.integrating[output] { " per unit of time" } else { "" };
        let dead_time = match model.actuators[input].delay {
            ..0 => "none: answers within the row".to_owned(),
            _ => words(behaviour.dead_times[input]),
        };
        let [from, to] = [&model.inputs[input], &model.outputs[output]].map(|column| column.name.clone());
        vec![from, to, words(behaviour.gains[output][input]) + rate, dead_time]
    };
    let paths =
        (0..model.inputs.len()).flat_map(|input| (0..model.outputs.len()).map(move |output| path(output, input)));
    let title = "About the middle of the log (± one standard error)";
    let mut tables = vec![Table::new(title, ["input", "output", "gain", "dead time"], paths)];
    let poles = behaviour.poles.iter().map(pole);
    tables
        .extend((poles.len() > 0).then(|| Table::new("Poles", ["kind", "time constant", "period", "damping"], poles)));
    tables
}

fn pole(&Pole { growth, frequency }: &Pole) -> Vec<String> {
    let swings = frequency.value > 0.0;
    let kind = match (growth.value, swings) {
        (0.0, false) => return ["integral", "", "", ""].map(str::to_owned).to_vec(),
        (0.0.., _) => "unstable",
        (_, true) => "resonance",
        (_, false) => "lag",
    };
    let size = growth.value.hypot(frequency.value);
    let error = (frequency.value * growth.error).hypot(growth.value * frequency.error) * frequency.value / size.powi(3);
    let [period, damping] = [inverse(TAU, frequency), Figure { value: -growth.value / size, error }]
        .map(|figure| if swings { words(figure) } else { String::new() });
    vec![kind.to_owned(), words(inverse(growth.value.signum(), growth)), period, damping]
}

/// What else the fit found, and what a design makes of it.
pub(super) fn remarks(Fit { model, step_test, .. }: &Fit) -> Vec<String> {
    let mut remarks = Vec::new();
    if *step_test {
        remarks.push(
            "This is a step test: the model is linear, and a plant that is flat before its first step is taken to be \
             at rest."
                .to_owned(),
        );
    }
    if model.uncertainty.feedback {
        remarks.push("The inputs seem to answer the outputs, as under feedback; the fit allows for that.".to_owned());
    }
    for ((column, actuator), offset) in model.inputs.iter().zip(&model.actuators).zip(&model.uncertainty.offsets) {
        let (name, [low, high]) = (&column.name, [offset.low, offset.high].map(short));
        if actuator.backlash > 0.0 {
            remarks
                .push(format!("`{name}` has a backlash of {}; a loop may hunt within it.", short(actuator.backlash)));
        }
        if offset.radius() > 0.0 {
            let cause = if actuator.backlash > 0.0 { "Backlash, drift" } else { "Drift" };
            remarks.push(format!(
                "{cause} or load acts like an offset of {low} to {high} in `{name}`. Training allows for it, and \
                 `offset_free = true` cancels it."
            ));
        }
    }
    if let Some(rectifier) = model.rectifier {
        let reads = if rectifier == Rectifier::Full { "its magnitude" } else { "zero for it below zero" };
        let name = &model.outputs[0].name;
        remarks.push(format!("`{name}` is rectified: the model's state has a sign, and the sensor reads {reads}."));
    }
    if model.uncertainty.directions() > 0 {
        remarks.push("Training and the verdict range over the plants that fit this log nearly as well.".to_owned());
    }
    remarks
}

pub(super) fn step_responses(Fit { model, behaviour, .. }: &Fit) -> Vec<Chart> {
    let chart = |output: usize, input: usize| {
        let curve = |errors: f64| {
            let points = behaviour.steps[output][input].iter().map(|(time, it)| (*time, it.value + errors * it.error));
            [(model.dt * model.actuators[input].delay.min(0) as f64, 0.0)].into_iter().chain(points).collect::<Vec<_>>()
        };
        Chart::new(&format!("{} to {}", model.inputs[input].name, model.outputs[output].name), "time", "")
            .with(Mark::Line, GREY, "± 3 standard errors", curve(3.0))
            .with(Mark::Line, GREY, "", curve(-3.0))
            .with(Mark::Line, BLUE, "this fit", curve(0.0))
    };
    let pairs =
        (0..model.inputs.len()).flat_map(|input| (0..model.outputs.len()).map(move |output| chart(output, input)));
    pairs.take(MOST_CHARTS).collect()
}
