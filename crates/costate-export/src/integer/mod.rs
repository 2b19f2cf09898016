//! What the C and the Rust of a controller in integers share: statements, tables, conversions and test vectors.

mod vectors;

use costate_fixed::{Bounds, Fixed, IntegerTape, Operation, Place, SignalFormat};
pub use vectors::table as vector_table;

use crate::description::Description;
use crate::template::{lines, list, literal};

/// What differs between C and Rust.
pub trait Dialect {
    /// What comes before the name of a field of the memory.
    const MEMORY: &str;

    /// A statement that names a value, which has sixteen bits if it is `short`.
    fn define(name: &str, value: &str, short: bool) -> String;
    /// A named value, with 32 bits.
    fn widened(name: &str, short: bool) -> String;
    /// A constant array, given its lines.
    fn table(number: usize, length: usize, lines: &str, short: bool) -> String;
    /// A table as an argument.
    fn reference(table: u32) -> String;
    /// An entry of a table, with 32 bits.
    fn entry(table: u32, index: &str, short: bool) -> String;
}

/// A controller in integers as source text.
pub struct Listing {
    pub tables: String,
    /// The statements of the step, and then its commands.
    pub step: Vec<String>,
    pub commands: Vec<String>,
    /// The statements of the tracking.
    pub track: Vec<String>,
}

impl Listing {
    pub fn new<D: Dialect>(description: &Description<'_>, fixed: &Fixed) -> Self {
        let [of_step, of_track] = fixed.bounds().expect("a controller is validated before it is printed");
        let array = |name, length| (0..length).map(move |index| format!("{name}[{index}]"));
        let states = description.controller.measurements.len();
        let signals = array("state", states).chain(array("reference", fixed.signals.len() - states)).collect();
        let cells: Vec<_> = description.cells.iter().map(|cell| format!("{}{cell}", D::MEMORY)).collect();
        let (step, commands) = Printer { tape: &fixed.step, bounds: &of_step, fixed }.routine::<D>(signals, &cells);
        let applied = array("applied", fixed.controls.len()).collect();
        let (track, _) = Printer { tape: &fixed.track, bounds: &of_track, fixed }.routine::<D>(applied, &cells);
        let table = |(number, entries): (usize, &Vec<i32>)| {
            let line = |entries: &[i32]| list(entries.iter().copied().map(literal)) + ",";
            D::table(number, entries.len(), &lines("    ", entries.chunks(12).map(line)), is_short(entries))
        };
        Self { tables: fixed.tables.iter().enumerate().map(table).collect(), step, commands, track }
    }
}

pub fn is_short(entries: &[i32]) -> bool {
    entries.iter().all(|&entry| i16::try_from(entry).is_ok())
}

struct Printer<'a> {
    tape: &'a IntegerTape,
    bounds: &'a [Bounds],
    fixed: &'a Fixed,
}

impl Printer<'_> {
    /// The statements, which write the memory last, and the results that come before the cells.
    fn routine<D: Dialect>(&self, arguments: Vec<String>, cells: &[String]) -> (Vec<String>, Vec<String>) {
        let IntegerTape { operations, results } = self.tape;
        let (commands, next) = results.split_at(results.len() - cells.len());
        let is_changed = |&(cell, &value): &(usize, &Place)| {
            operations[value as usize] != Operation::Input((arguments.len() + cell) as u32)
        };
        let stores: Vec<_> = next.iter().enumerate().filter(is_changed).collect();
        let mut is_read = vec![false; operations.len()];
        commands.iter().chain(stores.iter().map(|it| it.1)).for_each(|&result| is_read[result as usize] = true);
        for (at, operation) in operations.iter().enumerate().rev() {
            if is_read[at] {
                operation.operands().into_iter().for_each(|operand| is_read[operand as usize] = true);
            }
        }
        let inputs = [&arguments[..], cells].concat();
        let define =
            |at: usize| D::define(&format!("v{at}"), &self.expression::<D>(at, &inputs), self.bounds[at].is_short());
        let named = (0..operations.len()).filter(|&at| is_read[at] && self.constant(at as Place).is_none());
        let stores =
            stores.into_iter().map(|(cell, &value)| format!("{} = {};", cells[cell], self.operand::<D>(value)));
        (named.map(define).chain(stores).collect(), commands.iter().map(|&it| self.operand::<D>(it)).collect())
    }

    fn constant(&self, place: Place) -> Option<i32> {
        match &self.tape.operations[place as usize] {
            Operation::Sum { constant, terms } if terms.is_empty() => Some(*constant),
            _ => None,
        }
    }

    fn operand<D: Dialect>(&self, place: Place) -> String {
        let named = || D::widened(&format!("v{place}"), self.bounds[place as usize].is_short());
        self.constant(place).map_or_else(named, literal)
    }

    fn expression<D: Dialect>(&self, at: usize, inputs: &[String]) -> String {
        let (operation, operand) = (&self.tape.operations[at], |place| self.operand::<D>(place));
        let call = |function: &str| format!("{function}({})", list(operation.operands().into_iter().map(operand)));
        match *operation {
            Operation::Input(input) => inputs[input as usize].clone(),
            Operation::Sum { constant, ref terms } => {
                let first = if constant == 0 { String::new() } else { literal(constant) };
                terms.iter().fold(first, |sum, &(term, weight)| {
                    let product = |by: i32| if by == 1 { operand(term) } else { format!("({} * {by})", operand(term)) };
                    match (sum.is_empty(), weight < 0) {
                        (true, _) => product(weight),
                        (false, true) => format!("{sum} - {}", product(-weight)),
                        (false, false) => format!("{sum} + {}", product(weight)),
                    }
                })
            }
            Operation::Product([x, y]) => format!("{} * {}", operand(x), operand(y)),
            Operation::Ratio([x, y], bits) => format!("ratio({}, {}, {bits})", operand(x), operand(y)),
            Operation::Root(_) => call("root"),
            Operation::Abs(_) => call("magnitude"),
            Operation::Shift(x, bits) => format!("shift_right({}, {bits})", operand(x)),
            Operation::LowBits(x, bits) => format!("low_bits({}, {})", operand(x), (1_u32 << bits) - 1),
            Operation::Min(_) => call("smaller"),
            Operation::Max(_) => call("larger"),
            Operation::IfLess(_) => call("if_less"),
            Operation::Entry { table, index } => {
                D::entry(table, &operand(index), is_short(&self.fixed.tables[table as usize]))
            }
            Operation::Interpolate { table, position } => {
                format!("interpolate({}, {})", D::reference(table), operand(position))
            }
        }
    }
}

/// For each element of an array of floats, the expression of its count.
pub fn counts(array: &str, formats: &[SignalFormat], number: fn(f32) -> String) -> String {
    let count = |(index, format): (usize, &SignalFormat)| {
        let function = if format.periodic { "count_in_turn" } else { "count" };
        format!("{function}({array}[{index}], {}, {})", number(format.gain()), number(format.reach()))
    };
    list(formats.iter().enumerate().map(count))
}
