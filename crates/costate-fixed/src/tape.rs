//! The operations, and what they mean. Saved controllers are made of these, so none may change its meaning.

use serde::{Deserialize, Serialize};

/// The position of an operation on its tape.
pub type Place = u32;

/// The bits of a position that [`Operation::Interpolate`] takes as the fraction between two entries.
pub const FRACTION_BITS: u8 = 8;

/// One operation on 32-bit integers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// The tape's input of this number.
    Input(u32),
    /// The constant, and then one term after another. Without terms, it is a constant.
    Sum {
        /// Where the sum begins.
        constant: i32,
        /// Each a value and its weight.
        terms: Vec<(Place, i32)>,
    },
    /// The product of two values.
    Product([Place; 2]),
    /// The first value over the second, with so many bits after the point, rounded down and held at one. The first is
    /// not negative, and the second is positive.
    Ratio([Place; 2], u8),
    /// The square root, rounded down.
    Root(Place),
    /// The magnitude.
    Abs(Place),
    /// A value over two to this power, rounded down.
    Shift(Place, u8),
    /// What that leaves over.
    LowBits(Place, u8),
    /// The smaller value.
    Min([Place; 2]),
    /// The larger value.
    Max([Place; 2]),
    /// `[x, bound, then, otherwise]`.
    IfLess([Place; 4]),
    /// An entry of a table.
    Entry {
        /// Which table.
        table: u32,
        /// Which entry.
        index: Place,
    },
    /// A table's broken line, with [`FRACTION_BITS`] more bits in its position and in its result.
    Interpolate {
        /// Which table. Its entries have sixteen bits.
        table: u32,
        /// Where on the line, short of its last entry.
        position: Place,
    },
}

impl Operation {
    /// The values that it reads.
    pub fn operands(&self) -> Vec<Place> {
        self.clone().operands_mut().into_iter().map(|place| *place).collect()
    }

    /// The same, to renumber.
    pub fn operands_mut(&mut self) -> Vec<&mut Place> {
        match self {
            Self::Input(_) => Vec::new(),
            Self::Sum { terms, .. } => terms.iter_mut().map(|term| &mut term.0).collect(),
            Self::Root(one) | Self::Abs(one) | Self::Shift(one, _) | Self::LowBits(one, _) => vec![one],
            Self::Entry { index: one, .. } | Self::Interpolate { position: one, .. } => vec![one],
            Self::Product(two) | Self::Ratio(two, _) | Self::Min(two) | Self::Max(two) => two.iter_mut().collect(),
            Self::IfLess(four) => four.iter_mut().collect(),
        }
    }

    /// The number of the table that it reads, if any.
    pub fn table_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::Entry { table, .. } | Self::Interpolate { table, .. } => Some(table),
            _ => None,
        }
    }
}

/// A function from integers to integers, as a list of operations without loops or branches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntegerTape {
    /// Each after its operands.
    pub operations: Vec<Operation>,
    /// The operation behind each result.
    pub results: Vec<Place>,
}

impl IntegerTape {
    /// The results for inputs within which the tape has [bounds](IntegerTape::bounds).
    pub fn evaluate(&self, inputs: &[i32], tables: &[Vec<i32>]) -> Vec<i32> {
        let (inputs, mut values): (Vec<_>, Vec<_>) = (inputs.iter().map(|&input| [input]).collect(), Vec::new());
        self.run(&inputs, tables, &mut values);
        self.results.iter().map(|&result| values[result as usize][0]).collect()
    }

    /// Leaves every operation's value in `values`, for `N` samples at once.
    #[inline(always)]
    pub(crate) fn run<const N: usize>(&self, inputs: &[[i32; N]], tables: &[Vec<i32>], values: &mut Vec<[i32; N]>) {
        values.clear();
        for operation in &self.operations {
            let mut result = [0; N];
            macro_rules! each {
                ($($name:ident)* => $value:expr) => {{
                    $(let $name = &values[$name as usize];)*
                    for lane in 0..N {
                        $(let $name = $name[lane];)*
                        result[lane] = $value;
                    }
                }};
            }
            match *operation {
                Operation::Input(input) => result = inputs[input as usize],
                Operation::Sum { constant, ref terms } => {
                    result = [constant; N];
                    for &(term, weight) in terms {
                        for (sum, term) in result.iter_mut().zip(&values[term as usize]) {
                            *sum += term * weight;
                        }
                    }
                }
                Operation::Product([x, y]) => each!(x y => x * y),
                Operation::Ratio([x, y], bits) => each!(x y => ((i64::from(x.min(y)) << bits) / i64::from(y)) as i32),
                Operation::Root(x) => each!(x => x.isqrt()),
                Operation::Abs(x) => each!(x => x.abs()),
                Operation::Shift(x, bits) => each!(x => x >> bits),
                Operation::LowBits(x, bits) => each!(x => x & ((1 << bits) - 1)),
                Operation::Min([x, y]) => each!(x y => x.min(y)),
                Operation::Max([x, y]) => each!(x y => x.max(y)),
                Operation::IfLess([x, bound, then, otherwise]) => {
                    each!(x bound then otherwise => if x < bound { then } else { otherwise })
                }
                Operation::Entry { table, index } => each!(index => tables[table as usize][index as usize]),
                Operation::Interpolate { table, position } => {
                    let table = &tables[table as usize];
                    each!(position => interpolated(table, position))
                }
            }
            values.push(result);
        }
    }
}

#[inline(always)]
fn interpolated(table: &[i32], position: i32) -> i32 {
    let (index, fraction) = ((position >> FRACTION_BITS) as usize, position & ((1 << FRACTION_BITS) - 1));
    (table[index] << FRACTION_BITS) + (table[index + 1] - table[index]) * fraction
}
