//! `costate act`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Stop, load_controller, number, require_one_each, say};

/// Print a controller's first command in one situation, as JSON
#[derive(Debug, clap::Args)]
pub struct Act {
    /// The saved controller
    controller: PathBuf,
    /// The states, or the measurements if the problem lists any
    #[arg(long, value_name = "A,B", required = true, value_delimiter = ',', value_parser = number, allow_hyphen_values = true)]
    state: Vec<f64>,
    /// The references
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = number, allow_hyphen_values = true)]
    reference: Vec<f64>,
}

impl Act {
    pub fn run(self) -> Result<(), Stop> {
        let controller = load_controller(&self.controller)?.saved.controller;
        require_one_each("--state", &self.state, controller.measurements.iter().map(|port| &port.name))?;
        require_one_each("--reference", &self.reference, controller.references.iter().map(|port| &port.name))?;
        let mut running = controller.start();
        let mut answer = json!({ "control": numbers(&running.step(&self.state, &self.reference)) });
        let bad = running.bad_inputs(0);
        for (key, count) in [("bad_readings", bad.readings), ("bad_references", bad.references)] {
            if count > 0 {
                answer[key] = count.into();
            }
        }

        if let Some(randomised) = &controller.guarded_without_memory().randomised {
            let (controls, memory) = (controller.controls.len(), vec![0.0; controller.memory.len()]);
            let density = randomised.density.evaluate(&[self.state, self.reference, memory].concat());
            let components = density.chunks(density.len() / randomised.components);
            let covariance =
                |component: &[f64]| component[1 + controls..].chunks(controls).map(numbers).collect::<Value>();
            // Of equal weights the first counts, as in the controller's step.
            let likeliest = components.clone().rev().max_by(|a, b| a[0].total_cmp(&b[0]));
            answer["covariance"] = likeliest.map(covariance).into();
            if randomised.components > 1 {
                let describe = |component: &[f64]| {
                    let (weight, control) = (single(component[0]), numbers(&component[1..=controls]));
                    json!({ "weight": weight, "control": control, "covariance": covariance(component) })
                };
                answer["components"] = components.map(describe).collect();
            }
        }
        say(answer)
    }
}

/// A number with no more digits than the controller's single precision has.
fn single(value: f64) -> f64 {
    (value as f32).to_string().parse().unwrap_or(value)
}

fn numbers(values: &[f64]) -> Value {
    values.iter().copied().map(single).collect()
}
