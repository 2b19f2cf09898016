//! Affine forms that carry a bound on their own rounding.

/// The unit roundoff of single precision.
pub const SINGLE: f64 = f32::EPSILON as f64 / 2.0;
/// Per term of a sum, what the engine's double precision may cost, relative to the term's size. It is far above the
/// unit roundoff because a gradient's entries may cancel by the factor that [`crate::engine::THINNEST`] allows.
const ENGINE: f64 = 1.0 / (1_u64 << 32) as f64;
/// Covers underflow in either precision, with subnormal numbers or without.
pub const TINY: f64 = 1e-30;

/// One source's part in an [`Affine`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub source: usize,
    pub weight: f64,
    /// The bound on rounding, per unit of the source's magnitude.
    pub slack: f64,
}

/// A value that lies within `slack + Σ slackₖ |vₖ|` of `constant + Σ weightₖ vₖ`, where `vₖ` are the sources' values.
///
/// A term whose weight cancels is kept, so that an overflow in its source is still noticed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Affine {
    pub constant: f64,
    pub slack: f64,
    /// By rising source.
    pub terms: Vec<Term>,
    /// Whether the value is surely a whole number.
    pub whole: bool,
}

impl Affine {
    pub fn constant(value: f64) -> Self {
        Self { constant: value, whole: value.fract() == 0.0, ..Self::default() }
    }

    pub fn source(source: usize) -> Self {
        Self { terms: vec![Term { source, weight: 1.0, slack: 0.0 }], ..Self::default() }
    }

    /// Its value, if that is known exactly.
    pub fn value(&self) -> Option<f64> {
        (self.terms.is_empty() && self.slack == 0.0).then_some(self.constant)
    }

    /// The source that it is, if it is nothing more.
    pub fn as_source(&self) -> Option<usize> {
        let [Term { source, weight: 1.0, slack: 0.0 }] = self.terms[..] else { return None };
        (self.constant == 0.0 && self.slack == 0.0).then_some(source)
    }

    /// The sum of multiples of some values, each of which may be off by the share `error` of its magnitude.
    pub fn sum<'a>(parts: impl IntoIterator<Item = (f64, &'a Self)>, error: f64) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let own = (parts.len() + 4) as f64 * f64::EPSILON;
        let share =
            |factor: f64, weight: f64, slack: f64| factor.abs() * (slack + (error + own) * (weight.abs() + slack));
        let mut sum = Self { slack: TINY, whole: true, ..Self::default() };
        for (factor, part) in parts {
            sum.constant += factor * part.constant;
            sum.slack += share(factor, part.constant, part.slack);
            sum.whole &= part.whole && factor.fract() == 0.0;
            for &Term { source, weight, slack } in &part.terms {
                let at = sum.terms.partition_point(|term| term.source < source);
                if sum.terms.get(at).is_none_or(|term| term.source != source) {
                    sum.terms.insert(at, Term { source, weight: 0.0, slack: 0.0 });
                }
                sum.terms[at].weight += factor * weight;
                sum.terms[at].slack += share(factor, weight, slack);
            }
        }
        sum
    }

    /// `self + factor * other`, exactly.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        Self::sum([(1.0, self), (factor, other)], 0.0)
    }

    /// The same value, off by up to the share `error` of its magnitude.
    pub fn rounded(self, error: f64) -> Self {
        if error == 0.0 { self } else { Self::sum([(1.0, &self)], error) }
    }

    /// With room for the rounding of the engine that evaluates it.
    pub fn sealed(self) -> Self {
        let error = (self.terms.len() + 8) as f64 * ENGINE;
        self.rounded(error)
    }

    /// The largest magnitude among its numbers; infinite if one is NaN.
    pub fn largest(&self) -> f64 {
        let numbers = self.terms.iter().flat_map(|term| [term.weight, term.slack]).chain([self.constant, self.slack]);
        numbers.fold(0.0, |most, number| if number.is_nan() { f64::INFINITY } else { number.abs().max(most) })
    }
}
