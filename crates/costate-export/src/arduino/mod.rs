//! An Arduino library: the C, and two sketches.

use crate::description::Description;
use crate::template::lines;
use crate::{File, c, names};

/// The library's files, to be written into a folder of its name.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let controller = description.controller;
    let assignment = |array: &str, index, name: &str, value: f64| {
        format!("{array}[{index}] = {:?}f;  // {}", value as f32, names::comment(name))
    };
    let inputs = [("state", &controller.measurements), ("reference", &controller.references)].into_iter();
    let inputs = inputs.flat_map(|(array, ports)| {
        ports.iter().enumerate().map(move |(index, port)| assignment(array, index, &port.name, port.range.middle()))
    });
    let outputs = controller.controls.iter().enumerate();
    let outputs = outputs.map(|(index, port)| format!("(void)control[{index}];  // {}", names::comment(&port.name)));
    let (inputs, outputs, summary) = (lines("  ", inputs), lines("  ", outputs), lines("// ", description.summary()));
    let values = [
        ("summary", &*summary),
        ("inputs", &inputs),
        ("outputs", &outputs),
        ("period", &format!("{:.0}", 1e6 * controller.dt)),
        ("version", env!("CARGO_PKG_VERSION")),
        ("unchecked", if description.passed { "" } else { "UNCHECKED: it FAILED its verdict. " }),
    ];
    let file = |name: &str, template| File::new(name, description.fill(template, &values));
    let mut files = vec![
        file("library.properties", include_str!("library.properties.in")),
        file("examples/Loop/Loop.ino", include_str!("loop.ino.in")),
        file("examples/SelfTest/SelfTest.ino", include_str!("self_test.ino.in")),
    ];
    files.extend(c::print(description).into_iter().map(|file| File::new(format!("src/{}", file.name), file.bytes)));
    files
}
