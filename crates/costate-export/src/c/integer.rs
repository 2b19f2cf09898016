//! C99 for a controller in integers.

use costate_fixed::{Fixed, SignalFormat, TURN_BITS};

use super::syntax::{FLASH, body, cleared, number};
use crate::description::Description;
use crate::integer::{Dialect, Listing, counts, vector_table};
use crate::template::{fill, helpers, lines, list};

struct C;

impl Dialect for C {
    const MEMORY: &'static str = "memory->";

    // An eight-bit chip multiplies far faster when it knows that both factors are short.
    fn define(name: &str, value: &str, short: bool) -> String {
        match short {
            true => format!("const int_fast16_t {name} = shortened({value});"),
            false => format!("const int32_t {name} = {value};"),
        }
    }

    fn widened(name: &str, short: bool) -> String {
        if short { format!("(int32_t){name}") } else { name.to_owned() }
    }

    fn table(number: usize, length: usize, lines: &str, short: bool) -> String {
        format!("static const int{}_t table{number}[{length}] IN_FLASH = {{\n{lines}\n}};\n\n", bits(short))
    }

    fn reference(table: u32) -> String {
        format!("table{table}")
    }

    fn entry(table: u32, index: &str, short: bool) -> String {
        format!("READ_INT{}(table{table}[{index}])", bits(short))
    }
}

fn bits(short: bool) -> u8 {
    if short { 16 } else { 32 }
}

/// What the header gains.
pub fn declarations(description: &Description<'_>, fixed: &Fixed) -> String {
    let (states, references) = fixed.signals.split_at(description.controller.measurements.len());
    // C has no empty lists.
    let [states, references, controls] = [states, references, &fixed.controls].map(|formats: &[SignalFormat]| {
        list(formats.iter().map(|it| format!("{:?}f", it.unit)).chain(formats.is_empty().then(|| number(1.0))))
    });
    let units = [("state_units", &*states), ("reference_units", &references), ("control_units", &controls)];
    description.fill(include_str!("integer.h.in"), &units)
}

pub fn source(description: &Description<'_>, fixed: &Fixed, summary: &str) -> String {
    let Listing { tables, mut step, commands, track } = Listing::new::<C>(description, fixed);
    step.extend(commands.iter().enumerate().map(|(index, command)| format!("control[{index}] = {command};")));
    let (states, references) = fixed.signals.split_at(description.controller.measurements.len());
    let declare = |array: &str, formats: &[SignalFormat]| {
        format!("const int32_t {array}_counts[{}] = {{{}}};", formats.len(), counts(array, formats, number))
    };
    let mut wrapper = vec![declare("state", states), format!("int32_t counts[{}];", commands.len())];
    wrapper.extend((!references.is_empty()).then(|| declare("reference", references)));
    let told = if references.is_empty() { "NULL" } else { "reference_counts" };
    wrapper.push(format!("{}_step_fixed(memory, state_counts, {told}, counts);", description.name));
    let convert = |(index, it): (usize, &SignalFormat)| {
        format!("control[{index}] = (float)counts[{index}] * {};", number(it.unit as f32))
    };
    wrapper.extend(fixed.controls.iter().enumerate().map(convert));

    let step = body(&["memory", "state", "reference"], &lines("    ", step));
    let track = body(&["memory", "applied"], &lines("    ", track));
    let (wrapper, applied) = (body(&["reference"], &lines("    ", wrapper)), declare("applied", &fixed.controls));
    let turn = number((1 << TURN_BITS) as f32);
    let library = fill(include_str!("integer_helpers.c.in"), &[("turn", &turn)]);
    description.fill(
        include_str!("integer.c.in"),
        &[
            ("summary", summary),
            ("flash", FLASH),
            ("private", &(tables + &helpers(&library, &[&*step, &track, &wrapper, &applied].join(" ")))),
            ("init", &cleared(description, true, "0")),
            ("restart", &cleared(description, false, "0")),
            ("track", &track),
            ("step", &step),
            ("applied", &applied),
            ("wrapper", &wrapper),
        ],
    )
}

/// The test's own part.
pub fn test(description: &Description<'_>, fixed: &Fixed) -> String {
    let rows = vector_table(description.controller, fixed, ['{', '}']);
    description.fill(include_str!("integer_test.c.in"), &[("rows", &rows)])
}
