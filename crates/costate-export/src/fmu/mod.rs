//! A co-simulation FMU of FMI 2.0, with its sources. The importing tool compiles it.

use std::collections::HashSet;
use std::io::{Cursor, Write};

use zip::write::{SimpleFileOptions, ZipWriter};
use zip::{CompressionMethod, DateTime};

use crate::description::Description;
use crate::template::{lines, list};
use crate::{File, c, names};

/// The archive.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let (controller, name, mut sources) = (description.controller, description.name, c::print(description));
    // The test vectors have no place in a simulation.
    sources.pop();
    let guid = format!("costate-{:08x}-{:08x}", crc32fast::hash(&sources[0].bytes), crc32fast::hash(&sources[1].bytes));
    let inputs: Vec<_> = controller.measurements.iter().chain(&controller.references).collect();
    let public: Vec<_> = (0..controller.memory.len()).filter(|&cell| controller.memory[cell].public).collect();

    let mut variables = Variables::default();
    for port in &inputs {
        variables.add(&port.name, "causality=\"input\"", &format!(" start=\"{:?}\"", port.range.middle()));
    }
    let cells = public.iter().map(|&cell| &description.cells[cell]);
    for output in controller.controls.iter().map(|port| &port.name).chain(cells) {
        variables.add(output, "causality=\"output\" variability=\"discrete\" initial=\"calculated\"", "");
    }
    let unknowns = (inputs.len()..variables.lines.len()).map(|at| format!("<Unknown index=\"{}\"/>", at + 1));
    let status = public.iter().enumerate().map(|(at, &cell)| {
        let unit = controller.fixed.as_ref().map_or(1.0, |fixed| fixed.cells[cell].unit);
        let (output, field) = (controller.controls.len() + at, &description.cells[cell]);
        format!("outputs[{output}] = (double)memory->{field} * {unit:?};")
    });
    let values = [
        ("guid", &*guid),
        ("dt", &format!("{:?}", controller.dt)),
        ("version", env!("CARGO_PKG_VERSION")),
        ("about", &description.summary().into_iter().take_while(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")),
        ("variables", &lines("    ", &variables.lines)),
        ("unknowns", &lines("      ", unknowns)),
        ("outputs", &(variables.lines.len() - inputs.len()).to_string()),
        ("starts", &list(inputs.iter().map(|port| format!("{:?}", port.range.middle())))),
        ("status", &lines("    ", status)),
    ];
    sources.push(File::new(format!("{name}_fmi.c"), description.fill(include_str!("fmi.c.in"), &values)));
    let mut files = vec![File::new("modelDescription.xml", description.fill(include_str!("model.xml.in"), &values))];
    files.extend(sources.into_iter().map(|file| File::new(format!("sources/{}", file.name), file.bytes)));
    vec![File::new(format!("{name}.fmu"), archived(&files).expect("an archive in memory can be written"))]
}

/// The model's variables, whose value references count from zero.
#[derive(Default)]
struct Variables {
    lines: Vec<String>,
    taken: HashSet<String>,
}

impl Variables {
    fn add(&mut self, name: &str, kind: &str, start: &str) {
        let mut name = names::comment(name);
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        let number = self.lines.len();
        self.lines.push(format!(
            "<ScalarVariable name=\"{name}\" valueReference=\"{number}\" {kind}><Real{start}/></ScalarVariable>"
        ));
    }
}

/// The same files always give the same bytes.
fn archived(files: &[File]) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for File { name, bytes } in files {
        archive.start_file(name, options.last_modified_time(DateTime::default()))?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}
