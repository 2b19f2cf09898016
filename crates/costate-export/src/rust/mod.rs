//! Rust that needs only `core`.

mod integer;

use costate_autodiff::Unary;

use self::integer::Parts;
use crate::description::{Description, Field};
use crate::listing::{Arguments, Language, LayerCall, Listing};
use crate::template::{lines, list};
use crate::tracking::{self, Dialect};
use crate::{File, vectors};

const UNCHECKED: &str = "/// This controller failed its verdict.\npub const UNCHECKED: bool = true;\n";
const SAMPLE: &str = "
    /// Like the step, which gives the mean, but draws the commands. Supply fresh random numbers each time:
    /// one standard normal number for each control, and one number uniform from 0 up to but not including 1.
    pub fn sample(
        &mut self,
        state: &[f32; STATES],
        reference: &[f32; REFERENCES],
        normal: &[f32; CONTROLS],
        uniform: f32,
    ) -> [f32; CONTROLS] {
${body}
    }
";
const STEP_TEST: &str = "controller.step(&state, &reference)";
const SAMPLE_TEST: &str = "if row[0] == 2.0 {
            controller.sample(&state, &reference, &part(row, NORMAL), row[UNIFORM])
        } else {
            controller.step(&state, &reference)
        }";

/// The source and the test vectors.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let (parts, test) = match &description.controller.fixed {
        Some(fixed) => (integer::parts(description, fixed), integer::test(description, fixed)),
        None => (parts(description), test(description)),
    };
    let test = description.fill(include_str!("test.rs.in"), &[("test", &test)]);
    let name = description.name;
    vec![File::new(format!("{name}.rs"), source(description, parts)), File::new(format!("{name}_test.rs"), test)]
}

fn test(description: &Description<'_>) -> String {
    let rows = vectors::table(description.controller, false, number, ['[', ']']);
    let call = description.program.sample().map_or(STEP_TEST, |_| SAMPLE_TEST);
    description.fill(include_str!("float_test.rs.in"), &[("rows", &rows), ("call", call)])
}

fn parts(description: &Description<'_>) -> Parts {
    let Listing { private, step, sample } = Listing::new(&Rust, description);
    let sample = sample.map(|statements| description.fill(SAMPLE, &[("body", &lines("        ", statements))]));
    let track = tracking::statements(description, &Dialect { memory: "self.", declare: "let mut", number });
    Parts { constants: String::new(), track, step, methods: sample.unwrap_or_default(), private }
}

fn source(description: &Description<'_>, Parts { constants, track, step, methods, private }: Parts) -> String {
    let (kind, zero) = description.controller.fixed.as_ref().map_or(("f32", "0.0"), |_| ("i32", "0"));
    let each = |field: &Field, element: &str| field.length.map_or(element.to_owned(), |n| format!("[{element}; {n}]"));
    let declare =
        |field: &Field| [format!("/// {}", field.comment), format!("pub {}: {},", field.name, each(field, kind))];
    let zeros = description.fields.iter().map(|field| format!("{}: {},", field.name, each(field, zero)));
    let recent = description.fields.iter().filter(|field| !field.learnt);
    let restart = recent.map(|field| format!("self.{} = {};", field.name, each(field, zero)));
    description.fill(
        include_str!("source.rs.in"),
        &[
            ("track", &lines("        ", track)),
            ("summary", &lines("//! ", description.summary())),
            ("dt", &number(description.controller.dt as f32)),
            ("unchecked", if description.passed { "" } else { UNCHECKED }),
            ("fields", &lines("    ", description.fields.iter().flat_map(declare))),
            ("zeros", &lines("            ", zeros)),
            ("restart", &lines("        ", restart)),
            ("step", &lines("        ", step)),
            ("methods", &methods),
            ("constants", &constants),
            ("private", private.strip_suffix('\n').unwrap_or(&private)),
        ],
    )
}

fn number(value: f32) -> String {
    match value {
        f32::INFINITY => "f32::INFINITY".to_owned(),
        f32::NEG_INFINITY => "f32::NEG_INFINITY".to_owned(),
        _ if value.is_nan() => "f32::NAN".to_owned(),
        _ => format!("{value:?}"),
    }
}

struct Rust;

impl Language for Rust {
    const HELPERS: &'static str = include_str!("helpers.rs.in");
    const MEMORY: &'static str = "memory.";
    const WARY: &'static str = "";

    fn number(&self, value: f32) -> String {
        number(value)
    }

    fn function(&self, function: Unary) -> String {
        // The helpers are named after the operations.
        format!("{function:?}").to_lowercase()
    }

    fn table_name(&self, kind: &str, number: usize) -> String {
        format!("{}{number}", kind.to_uppercase())
    }

    fn table(&self, name: &str, length: usize, lines: &str) -> String {
        format!("static {name}: [f32; {length}] = [\n{lines}\n];\n\n")
    }

    fn define(&self, name: &str, value: &str) -> String {
        format!("let {name} = {value};")
    }

    fn layer(&self, LayerCall { name, table, blocks, columns, arguments, squashed }: &LayerCall<'_>) -> Vec<String> {
        let sums = match arguments {
            Arguments::Array(array) => format!("dense(&{table}, &{array}[..{columns}])"),
            Arguments::List(list) => format!("dense(&{table}, &[{list}])"),
        };
        let results = if *squashed { format!("squash_all({sums})") } else { sums };
        vec![format!("let {name}: [f32; 4 * {blocks}] = {results};")]
    }

    fn part(&self, name: &str, statements: &str, slots: usize, alone: bool) -> String {
        let attribute = if alone { "" } else { "#[inline(never)]\n" };
        format!("{attribute}fn {name}(memory: &mut Controller, work: &mut [f32; {slots}]) {{\n{statements}\n}}\n\n")
    }

    fn call(&self, part: &str) -> String {
        format!("{part}(self, &mut work);")
    }

    fn work(&self, slots: usize) -> String {
        format!("let mut work = [0.0; {slots}];")
    }

    fn finish(&self, commands: Vec<String>) -> Vec<String> {
        vec![format!("[{}]", list(commands))]
    }
}
