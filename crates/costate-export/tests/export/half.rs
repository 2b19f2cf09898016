//! ONNX cast to half precision, run by an interpreter that rounds every constant and every result.

use std::collections::HashMap;

use costate_controllers::Controller;
use costate_export::{Format, Options, Saved, export};
use costate_plants::Interval;

use crate::controllers::network;
use crate::onnx::{at, field, text};

/// The nearest number of IEEE 754's binary16.
fn half(x: f64) -> f64 {
    if x.abs() >= 65_520.0 {
        return x * f64::INFINITY;
    }
    let step = (x.abs().log2().floor().max(-14.0) - 10.0).exp2();
    (x / step).round_ties_even() * step
}

fn model(controller: Controller) -> Vec<u8> {
    export(&Saved { controller, passed: true }, Format::Onnx, &Options::default()).unwrap().swap_remove(0).bytes
}

/// The commands for a batch of one.
fn run_in_half(model: &[u8], state: &[f64], reference: &[f64]) -> Vec<f64> {
    let graph = at(model, &[7]);
    let mut values = HashMap::from([("state", state.to_vec()), ("reference", reference.to_vec())]);
    for tensor in field(graph, 5) {
        let float = |&bytes: &[u8; 4]| half(f32::from_le_bytes(bytes).into());
        let numbers = match at(tensor, &[2]) {
            [1] => at(tensor, &[4]).as_chunks().0.iter().map(float).collect(),
            _ => vec![at(tensor, &[7])[0].into()],
        };
        values.insert(text(at(tensor, &[8])), numbers);
    }
    for node in field(graph, 1) {
        let inputs: Vec<&[f64]> = field(node, 1).into_iter().map(|name| &values[text(name)][..]).collect();
        let each = |operation: fn(&[f64]) -> f64| -> Vec<f64> {
            let entries = |at: usize| inputs.iter().map(|input| input[at % input.len()]).collect::<Vec<_>>();
            (0..inputs.iter().map(|input| input.len()).max().unwrap()).map(|at| operation(&entries(at))).collect()
        };
        let unit = |(row, bias): (&[f64], &f64)| bias + row.iter().zip(inputs[0]).map(|(w, x)| w * x).sum::<f64>();
        let result = match text(at(node, &[4])) {
            "Abs" => each(|x| x[0].abs()),
            "Add" => each(|x| x[0] + x[1]),
            "Mul" => each(|x| x[0] * x[1]),
            "Div" => each(|x| x[0] / x[1]),
            "Less" => each(|x| f64::from(x[0] < x[1])),
            "Where" => each(|x| if x[0] == 1.0 { x[1] } else { x[2] }),
            "Concat" => inputs.concat(),
            "Gather" => vec![inputs[0][inputs[1][0] as usize]],
            "Gemm" => inputs[1].chunks(inputs[0].len()).zip(inputs[2]).map(unit).collect(),
            other => panic!("the network has no {other}"),
        };
        values.insert(text(at(node, &[2])), result.into_iter().map(half).collect());
    }
    values["control"].clone()
}

#[test]
fn a_cast_to_half_precision_keeps_the_law() {
    let (model, grid) = (model(network()), [-1.0, -0.5, -0.125, 0.0, 0.0625, 0.25, 1.0]);
    for (x, y, reference) in
        grid.into_iter().flat_map(|x| grid.map(|y| (x, y, x * y))).chain([(0.25, f64::NAN, f64::NAN)])
    {
        let (found, wanted) =
            (run_in_half(&model, &[x, y], &[reference]), network().start().step(&[x, y], &[reference]));
        // Some ten roundings of 2⁻¹¹ each, in commands of up to two.
        assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 5e-3), "{found:?}, not {wanted:?}, at {x}, {y}");
    }
}

#[test]
fn a_model_that_half_precision_cannot_hold_says_so() {
    let warns = |controller| field(&model(controller), 14).iter().any(|it| at(it, &[1]) == b"needs_single_precision");
    assert!(!warns(network()));
    for (low, high) in [(0.0, 1e5), (299.0, 301.0), (-1e-6, 1e-6)] {
        let mut controller = network();
        controller.measurements[0].range = Interval::new(low, high);
        assert!(warns(controller), "{low} to {high}");
    }
    assert!(warns(Controller { step: costate_autodiff::Tape::trace(3, |_, x| vec![x[0] * 1e5, x[1]]), ..network() }));
}
