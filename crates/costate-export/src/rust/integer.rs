//! Rust for a controller in integers.

use costate_fixed::{Fixed, SignalFormat, TURN_BITS};

use crate::description::Description;
use crate::integer::{Dialect, Listing, counts, vector_table};
use crate::template::{fill, helpers, lines, list};

struct Rust;

impl Dialect for Rust {
    const MEMORY: &'static str = "self.";

    fn define(name: &str, value: &str, _: bool) -> String {
        format!("let {name}: i32 = {value};")
    }

    fn widened(name: &str, _: bool) -> String {
        name.to_owned()
    }

    fn table(number: usize, length: usize, lines: &str, short: bool) -> String {
        format!("static TABLE{number}: [{}; {length}] = [\n{lines}\n];\n\n", if short { "i16" } else { "i32" })
    }

    fn reference(table: u32) -> String {
        format!("&TABLE{table}")
    }

    fn entry(table: u32, index: &str, _: bool) -> String {
        format!("TABLE{table}[{index} as usize] as i32")
    }
}

/// What goes into the source's template.
pub struct Parts {
    pub constants: String,
    pub track: Vec<String>,
    pub step: Vec<String>,
    pub methods: String,
    pub private: String,
}

pub fn parts(description: &Description<'_>, fixed: &Fixed) -> Parts {
    let Listing { tables, mut step, commands, track } = Listing::new::<Rust>(description, fixed);
    step.push(format!("[{}]", list(commands)));
    let (states, references) = fixed.signals.split_at(description.controller.measurements.len());
    let number: fn(f32) -> String = |value| format!("{value:?}");
    let units = |(kind, formats): (&str, &[SignalFormat])| {
        let (units, words) = (list(formats.iter().map(|it| number(it.unit as f32))), kind.to_lowercase());
        format!("/// What one count of each {words} is worth.\npub const {kind}_UNITS: [f32; {kind}S] = [{units}];\n")
    };
    let kinds = [("STATE", states), ("REFERENCE", references), ("CONTROL", &fixed.controls[..])];
    let missing =
        "/// The count for an input that is missing. It is treated as NaN is.\npub const NO_READING: i32 = i32::MIN;\n";
    let [seen, told] = [("state", states), ("reference", references)].map(|(name, it)| counts(name, it, number));
    let wrapper = vec![
        format!("let counts = self.step_fixed(&[{seen}], &[{told}]);"),
        "core::array::from_fn(|index| counts[index] as f32 * CONTROL_UNITS[index])".to_owned(),
    ];
    let applied = vec![format!("self.track_fixed(&[{}]);", counts("applied", &fixed.controls, number))];
    let (step, track) = (lines("        ", step), lines("        ", track));
    let methods = fill(include_str!("integer.rs.in"), &[("step", &step), ("track", &track)]);
    let library = fill(include_str!("integer_helpers.rs.in"), &[("turn", &number((1 << TURN_BITS) as f32))]);
    let private = tables + &helpers(&library, &[&*methods, &wrapper[0], &applied[0]].concat());
    Parts { constants: kinds.map(units).concat() + missing, track: applied, step: wrapper, methods, private }
}

/// The test's own part.
pub fn test(description: &Description<'_>, fixed: &Fixed) -> String {
    fill(include_str!("integer_test.rs.in"), &[("rows", &vector_table(description.controller, fixed, ['[', ']']))])
}
