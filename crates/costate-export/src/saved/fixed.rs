//! The layout of a controller's integer form. Like the others it is frozen, and takes the live types apart in full.

use costate_fixed as live;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Fixed {
    /// Each is its unit, whether it is periodic, and its least and greatest count.
    signals: Vec<(f64, bool, [i32; 2])>,
    controls: Vec<(f64, bool, [i32; 2])>,
    cells: Vec<(f64, [i32; 2])>,
    tables: Vec<Vec<i32>>,
    /// The step and the tracking, each with its results.
    tapes: [(Vec<Operation>, Vec<u32>); 2],
}

#[derive(Serialize, Deserialize)]
enum Operation {
    Input(u32),
    Sum { constant: i32, terms: Vec<(u32, i32)> },
    Product([u32; 2]),
    Ratio([u32; 2], u8),
    Root(u32),
    Abs(u32),
    Shift(u32, u8),
    LowBits(u32, u8),
    Min([u32; 2]),
    Max([u32; 2]),
    IfLess([u32; 4]),
    Entry { table: u32, index: u32 },
    Interpolate { table: u32, position: u32 },
}

/// Converts both ways between the live operations and the stored ones, which have the same fields.
macro_rules! same_operations {
    ($($variant:ident $fields:tt)*) => {
        impl From<live::Operation> for Operation {
            fn from(operation: live::Operation) -> Self {
                match operation { $(live::Operation::$variant $fields => Self::$variant $fields),* }
            }
        }
        impl From<Operation> for live::Operation {
            fn from(operation: Operation) -> Self {
                match operation { $(Operation::$variant $fields => Self::$variant $fields),* }
            }
        }
    };
}
same_operations!(
    Input(input) Sum { constant, terms } Product(pair) Ratio(pair, bits) Root(x) Abs(x) Shift(x, bits) LowBits(x, bits)
    Min(pair) Max(pair) IfLess(four) Entry { table, index } Interpolate { table, position }
);

impl From<live::Fixed> for Fixed {
    fn from(live::Fixed { signals, controls, cells, tables, step, track }: live::Fixed) -> Self {
        let signal = |live::SignalFormat { unit, periodic, range }| (unit, periodic, [range.low, range.high]);
        let [signals, controls] = [signals, controls].map(|formats| formats.into_iter().map(signal).collect());
        let cells = cells.into_iter().map(|live::CellFormat { unit, range }| (unit, [range.low, range.high])).collect();
        let tape =
            |live::IntegerTape { operations, results }| (operations.into_iter().map(Into::into).collect(), results);
        Self { signals, controls, cells, tables, tapes: [step, track].map(tape) }
    }
}

impl From<Fixed> for live::Fixed {
    fn from(Fixed { signals, controls, cells, tables, tapes }: Fixed) -> Self {
        let bounds = |[low, high]: [i32; 2]| live::Bounds { low, high };
        let signal = |(unit, periodic, range)| live::SignalFormat { unit, periodic, range: bounds(range) };
        let [signals, controls] = [signals, controls].map(|formats| formats.into_iter().map(signal).collect());
        let cells = cells.into_iter().map(|(unit, range)| live::CellFormat { unit, range: bounds(range) }).collect();
        let [step, track] = tapes.map(|(operations, results)| live::IntegerTape {
            operations: operations.into_iter().map(Into::into).collect(),
            results,
        });
        Self { signals, controls, cells, tables, step, track }
    }
}
