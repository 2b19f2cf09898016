//! The source text that C and Rust share: tables, helpers and the parts of each routine.

mod finite;
mod language;
mod routine;
mod schedule;

use costate_autodiff::{SQUASH_DENOMINATOR, SQUASH_LIMIT, SQUASH_NUMERATOR};

use self::language::BLOCK;
pub use self::language::{Arguments, Language, LayerCall};
use self::routine::Routine;
use crate::description::Description;
use crate::program::UsedLayer;
use crate::template::{fill, helpers, lines, list};

/// A controller's program as source text.
pub struct Listing {
    /// All that is private to the file.
    pub private: String,
    /// The lines inside the public `step`.
    pub step: Vec<String>,
    /// The lines inside the public `sample`, if there is one.
    pub sample: Option<Vec<String>>,
}

impl Listing {
    pub fn new<L: Language>(language: &L, description: &Description<'_>) -> Self {
        let (mut parts, finite) = (String::new(), finite::surely_finite(&description.program, description.controller));
        let mut print = |name: &str, results| {
            let routine = Routine::new(language, description, &finite, results);
            let mut body = vec![language.work(routine.slots)];
            body.extend(routine.opening);
            for (number, statements) in routine.parts.iter().enumerate() {
                let name = format!("{name}_part{number}");
                parts += &language.part(&name, &lines("    ", statements), routine.slots, routine.parts.len() == 1);
                body.push(language.call(&name));
            }
            body.extend(language.finish(routine.commands));
            body
        };
        let step = print("step", description.program.step());
        let sample = description.program.sample().map(|results| print("sample", results));
        // A command that is a constant is written in the public function, and may need a helper too.
        let code = parts.clone() + &lines(" ", step.iter().chain(sample.iter().flatten()));
        let private = tables(language, description) + &helpers(&library(language), &code) + &parts;
        Self { private, step, sample }
    }
}

/// The language's helpers, with the trainer's own activation written in.
fn library<L: Language>(language: &L) -> String {
    let number = |value: f64| language.number(value as f32);
    let horner = |[first, second, rest @ ..]: [f64; 4]| {
        let linear = format!("{} * square + {}", number(first), number(second));
        rest.into_iter().fold(linear, |sum, term| format!("({sum}) * square + {}", number(term)))
    };
    let (limit, above, below) = (number(SQUASH_LIMIT), horner(SQUASH_NUMERATOR), horner(SQUASH_DENOMINATOR));
    fill(L::HELPERS, &[("limit", &limit), ("numerator", &above), ("denominator", &below)])
}

fn tables(language: &impl Language, description: &Description<'_>) -> String {
    let table = |kind, number, values: &[f64]| {
        let line = |values: &[f64]| list(values.iter().map(|&value| language.number(value as f32))) + ",";
        let text = lines("    ", values.chunks(2 * BLOCK).map(line));
        language.table(&language.table_name(kind, number), values.len(), &text)
    };
    let program = &description.program;
    let looped = program.layers.iter().enumerate().filter(|(_, layer)| !layer.unrolled);
    let layers = looped.map(|(number, layer)| table("layer", number, &in_blocks(layer)));
    let arrays = program.tape.arrays().iter().enumerate().map(|(number, array)| table("array", number, array));
    layers.chain(arrays).collect()
}

/// A layer in the order that it is read: for each block of rows, their biases, then their weights column by column.
fn in_blocks(UsedLayer { layer, rows, .. }: &UsedLayer) -> Vec<f64> {
    let mut values = Vec::new();
    for block in rows.chunks(BLOCK) {
        for column in [None].into_iter().chain((0..layer.columns()).map(Some)) {
            values.extend(block.iter().map(|&row| column.map_or(layer.bias(row), |column| layer.row(row)[column])));
            values.resize(values.len().next_multiple_of(BLOCK), 0.0);
        }
    }
    values
}
