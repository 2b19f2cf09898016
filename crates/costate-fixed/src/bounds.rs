//! Interval arithmetic: the proof that nothing overflows, divides by zero or reads outside a table.

use serde::{Deserialize, Serialize};

use crate::{FRACTION_BITS, IntegerTape, Operation, Place};

/// The least and the greatest that a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least.
    pub low: i32,
    /// The greatest.
    pub high: i32,
}

impl Bounds {
    /// Every 32-bit integer.
    pub const ALL: Self = Self { low: i32::MIN, high: i32::MAX };

    /// The bounds of these values, unless there are none or one needs more than 32 bits.
    fn around(values: impl IntoIterator<Item = i64> + Clone) -> Option<Self> {
        let (low, high) = (values.clone().into_iter().min()?, values.into_iter().max()?);
        Some(Self { low: low.try_into().ok()?, high: high.try_into().ok()? })
    }

    fn ends(self) -> [i64; 2] {
        [self.low.into(), self.high.into()]
    }

    /// The largest magnitude.
    pub fn size(self) -> i64 {
        self.ends()[0].abs().max(self.ends()[1].abs())
    }

    /// Whether all its values are among those of `other`.
    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Whether all its values have sixteen bits.
    pub fn is_short(self) -> bool {
        self.is_within(Self { low: i16::MIN.into(), high: i16::MAX.into() })
    }
}

impl Operation {
    /// Its bounds, given those of the `earlier` operations and of the inputs. Nothing, if it may overflow, even in a
    /// part of a sum, or is undefined for some operands.
    pub fn bounds(&self, earlier: &[Bounds], inputs: &[Bounds], tables: &[Vec<i32>]) -> Option<Bounds> {
        let ends = |place: Place| earlier.get(place as usize).map(|bounds| bounds.ends());
        let corners = |[x, y]: [Place; 2], function: fn(i64, i64) -> i64| {
            let ([a, b], [c, d]) = (ends(x)?, ends(y)?);
            Bounds::around([function(a, c), function(a, d), function(b, c), function(b, d)])
        };
        let entries = |table: u32, [first, last]: [i64; 2]| {
            tables.get(table as usize)?.get(usize::try_from(first).ok()?..=usize::try_from(last).ok()?)
        };
        match *self {
            Self::Input(input) => inputs.get(input as usize).copied().filter(|it| it.low <= it.high),
            Self::Sum { constant, ref terms } => {
                terms.iter().try_fold(Bounds { low: constant, high: constant }, |sum, &(term, weight)| {
                    // A printer may add the product, or take away that with the weight's magnitude.
                    Bounds::around(ends(term)?.map(|end| end * i64::from(weight).abs()))?;
                    let product = Bounds::around(ends(term)?.map(|end| end * i64::from(weight)))?;
                    weight.checked_abs()?;
                    Bounds::around([0, 1].map(|end| sum.ends()[end] + product.ends()[end]))
                })
            }
            Self::Product([x, y]) if x == y => {
                let ([low, high], products) = (ends(x)?, corners([x, y], |x, y| x * y)?);
                Bounds::around([0_i64.clamp(low, high).pow(2), products.high.into()])
            }
            Self::Product(factors) => corners(factors, |x, y| x * y),
            Self::Ratio([x, y], bits @ 1..=30) if ends(x)?[0] >= 0 && ends(y)?[0] > 0 => Bounds::around([0, 1 << bits]),
            Self::Root(x) => Bounds::around([ends(x)?[0].checked_isqrt()?, ends(x)?[1].checked_isqrt()?]),
            Self::Abs(x) => {
                let [low, high] = ends(x)?;
                Bounds::around([0_i64.clamp(low, high).abs(), low.abs(), high.abs()])
            }
            Self::Shift(x, bits @ 1..=31) => Bounds::around(ends(x)?.map(|end| end >> bits)),
            Self::LowBits(x, bits @ 1..=30) => ends(x).and(Bounds::around([0, (1 << bits) - 1])),
            Self::Shift(..) | Self::LowBits(..) | Self::Ratio(..) => None,
            Self::Min(pair) => corners(pair, i64::min),
            Self::Max(pair) => corners(pair, i64::max),
            Self::IfLess([x, bound, then, otherwise]) => {
                ends(x).and(ends(bound)).and(Bounds::around([ends(then)?, ends(otherwise)?].concat()))
            }
            Self::Entry { table, index } => Bounds::around(entries(table, ends(index)?)?.iter().map(|&it| it.into())),
            Self::Interpolate { table, position } => {
                let [first, last] = ends(position)?.map(|end| end >> FRACTION_BITS);
                let entries = entries(table, [first, last + 1])?;
                let is_short = tables[table as usize].iter().all(|&entry| i16::try_from(entry).is_ok());
                Bounds::around(entries.iter().map(|&entry| i64::from(entry) << FRACTION_BITS)).filter(|_| is_short)
            }
        }
    }
}

impl IntegerTape {
    /// The bounds of each operation, if all have some for inputs within these, and the results are on the tape.
    pub fn bounds(&self, inputs: &[Bounds], tables: &[Vec<i32>]) -> Option<Vec<Bounds>> {
        let mut bounds = Vec::with_capacity(self.operations.len());
        for operation in &self.operations {
            bounds.push(operation.bounds(&bounds, inputs, tables)?);
        }
        self.results.iter().all(|&result| (result as usize) < bounds.len()).then_some(bounds)
    }
}
