//! Polynomials in the held coordinates, as sums of monomials that a whole program shares.
//!
//! A controller's idea of rest and the frame's are then the same sources, and cancel exactly. Only points whose held
//! coordinates lie in [−1, 1] are of interest, so every monomial is taken to lie there too.

use super::Affine;

/// Beyond this degree, the coefficients of monomials are so large that a product is better left as it is.
const HIGHEST_DEGREE: usize = 6;
/// Covers the overlap of cells, and the rounding of the bounds themselves.
const ROOM: f64 = 1.0 + 1e-6;

/// The held coordinates that are multiplied, in rising order.
pub type Monomial = Vec<usize>;

/// A value within `slack` of a sum of multiples of monomials.
pub struct Polynomial {
    pub terms: Vec<(f64, Monomial)>,
    pub slack: f64,
}

impl Polynomial {
    /// The same value, if each of its sources has a `monomial`.
    pub fn of(value: &Affine, monomial: impl Fn(usize) -> Option<Monomial>) -> Option<Self> {
        let terms = value.terms.iter().map(|term| Some((term.weight, monomial(term.source)?)));
        let terms = [Some((value.constant, Vec::new()))].into_iter().chain(terms).collect::<Option<_>>()?;
        Some(Self { terms, slack: (value.slack + value.terms.iter().map(|term| term.slack).sum::<f64>()) * ROOM })
    }

    /// How far the value can be from its constant term.
    pub fn radius(&self) -> f64 {
        (self.terms[1..].iter().map(|(weight, _)| weight.abs()).sum::<f64>() + self.slack) * ROOM
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.terms.iter().flat_map(|x| other.terms.iter().map(move |y| (x, y)));
        let product = |((a, left), (b, right)): (&(f64, Monomial), &(f64, Monomial))| {
            let mut factors = [&left[..], right].concat();
            factors.sort_unstable();
            (factors.len() <= HIGHEST_DEGREE).then_some((a * b, factors))
        };
        let [x, y] = [self, other].map(|it| it.terms[0].0.abs() + it.radius());
        let slack = (x * other.slack + y * self.slack + x * y * f64::EPSILON) * ROOM;
        Some(Self { terms: pairs.map(product).collect::<Option<_>>()?, slack })
    }
}
