//! The structure of an ONNX file, read straight from the wire by the field numbers of `onnx.proto`.

use std::collections::HashSet;

use costate_controllers::Controller;
use costate_export::{Format, Options, Saved, export};
use prost::encoding::decode_varint;

use crate::controllers::{every_operation, network, with_memory};

/// Each value of a field: a message's or a string's bytes, or a number's.
pub fn field(mut message: &[u8], wanted: u64) -> Vec<&[u8]> {
    let mut values = Vec::new();
    while !message.is_empty() {
        let key = decode_varint(&mut message).unwrap();
        let length = match key & 7 {
            0 => 1 + message.iter().take_while(|byte| **byte >= 128).count(),
            2 => decode_varint(&mut message).unwrap() as usize,
            other => panic!("unexpected wire type {other}"),
        };
        let value = message.split_off(..length).unwrap();
        values.extend((key >> 3 == wanted).then_some(value));
    }
    values
}

/// The first value at the end of a path of fields.
pub fn at<'a>(message: &'a [u8], path: &[u64]) -> &'a [u8] {
    path.iter().fold(message, |message, &number| field(message, number)[0])
}

pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The names and widths of a graph's inputs or outputs, which must be floats in a batch of any size.
fn ports(graph: &[u8], number: u64) -> Vec<(&str, u8)> {
    let port = |info| {
        assert_eq!(at(info, &[2, 1, 1]), [1]);
        let [batch, width] = field(at(info, &[2, 1, 2]), 1)[..] else { panic!("not a matrix") };
        assert_eq!(text(at(batch, &[2])), "batch");
        (text(at(info, &[1])), at(width, &[1])[0])
    };
    field(graph, number).into_iter().map(port).collect()
}

fn check(controller: Controller, inputs: &[(&str, u8)], outputs: &[(&str, u8)]) {
    const OPERATORS: &str =
        "Abs Add Atan Cast Concat Cos Div Exp Expand Floor Gather Gemm Less Log Mul Neg Shape Sin Sqrt Sub Tanh Where";
    let files = export(&Saved { controller, passed: true }, Format::Onnx, &Options::default()).unwrap();
    let (model, graph) = (&files[0].bytes, at(&files[0].bytes, &[7]));
    assert_eq!((&*files[0].name, at(model, &[1]), at(model, &[8, 2])), ("controller.onnx", &[7][..], &[13][..]));
    assert_eq!((&ports(graph, 11)[..], &ports(graph, 12)[..]), (inputs, outputs));

    let mut defined: HashSet<_> = inputs.iter().map(|(name, _)| *name).collect();
    for tensor in field(graph, 5) {
        assert!(defined.insert(text(at(tensor, &[8]))));
        let size: u64 = field(tensor, 1).iter_mut().map(|size| decode_varint(size).unwrap()).product();
        assert!(at(tensor, &[2]) == [7] || at(tensor, &[4]).len() as u64 == 4 * size);
    }
    for node in field(graph, 1) {
        assert!(OPERATORS.split(' ').any(|operator| operator == text(at(node, &[4]))));
        assert!(field(node, 1).into_iter().all(|input| defined.contains(text(input))), "a value is read too early");
        assert!(defined.insert(text(at(node, &[2]))), "a value is assigned twice");
    }
    assert!(outputs.iter().all(|(name, _)| defined.contains(name)));
}

#[test]
fn a_model_has_the_ports_it_needs_and_a_sound_graph() {
    check(every_operation(), &[("state", 2)], &[("control", 35)]);
    check(with_memory(), &[("state", 2), ("reference", 1), ("memory", 24)], &[("control", 2), ("next_memory", 24)]);
    check(network(), &[("state", 2), ("reference", 1)], &[("control", 2)]);
}
