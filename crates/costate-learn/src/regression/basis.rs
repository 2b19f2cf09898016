//! The functions that a fitted formula is made of: sums of products of a few factors.

use std::f64::consts::FRAC_PI_2;

use costate_autodiff::Number;
use costate_plants::Interval;

use crate::statistics::around;

/// Products stop growing this many times as far out as the data reach. Only the linear terms go on.
const TRUSTED: f64 = 5.0;

/// One argument of a formula.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Where the data lie.
    pub range: Interval,
    pub angle: bool,
}

/// A function of one argument, of about unit size over the data.
#[derive(Clone, Copy, Debug)]
pub struct Factor {
    pub argument: usize,
    shape: Shape,
    centre: f64,
    scale: f64,
    trusted: Interval,
    /// What a product pays for holding it. Those of price one span the polynomials.
    pub price: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Line,
    Sine,
    Cosine,
    /// The angle from the centre, which jumps half a turn away.
    Wrapped,
    Magnitude,
    Step,
}

impl Factor {
    /// The factors on these axes. A plant's motion has no jumps or corners to speak of, but a cost may be `rough`.
    pub fn all(axes: &[Axis], rough: bool) -> Vec<Self> {
        let mut factors = Vec::new();
        for (argument, &Axis { range, angle }) in axes.iter().enumerate().filter(|(_, it)| it.range.radius() > 0.0) {
            let (middle, radius) = (range.middle(), range.radius());
            let trusted = around(middle, TRUSTED * radius);
            let mut add = |shape, centre, scale, price| {
                factors.push(Self { argument, shape, centre, scale, trusted, price });
            };
            if angle {
                add(Shape::Sine, 0.0, 1.0, 1);
                add(Shape::Cosine, 0.0, 1.0, 1);
                // Which of a pair is the cosine is not known, so the user's zero may be any quarter turn.
                (-1..3).filter(|_| rough).for_each(|it| add(Shape::Wrapped, f64::from(it) * FRAC_PI_2, 2.0, 2));
                continue;
            }
            // Physical laws have fewest terms about the user's own zero.
            let centre = if around(middle, 2.0 * radius).contains(0.0) { 0.0 } else { middle };
            add(Shape::Line, centre, radius + (middle - centre).abs(), 1);
            if rough && range.contains(0.0) {
                add(Shape::Magnitude, 0.0, radius, 3);
            }
            // It may be an angle that is not wrapped, over enough of a turn for a polynomial to fall short.
            if radius > 1.0 {
                add(Shape::Sine, 0.0, 1.0, 2);
                add(Shape::Cosine, 0.0, 1.0, 2);
            }
            if rough && radius > FRAC_PI_2 {
                add(Shape::Wrapped, 0.0, 2.0, 2);
            }
            for knot in [-0.6, 0.0, 0.6] {
                add(Shape::Step, if knot == 0.0 { centre } else { middle + knot * radius }, 0.2 * radius, 3);
            }
        }
        factors
    }

    pub fn at<N: Number>(&self, arguments: &[N]) -> N {
        let value = arguments[self.argument];
        match self.shape {
            Shape::Line => (self.trusted.clip(value) - self.centre) / self.scale,
            Shape::Sine => value.sin(),
            Shape::Cosine => value.cos(),
            Shape::Wrapped => (value - self.centre).wrap() / self.scale,
            Shape::Magnitude => value.abs() / self.scale,
            Shape::Step => ((value - self.centre) / self.scale).tanh(),
        }
    }
}

/// The places of a product's factors, in order. The empty one is the constant.
pub type Term = Vec<usize>;

#[derive(Clone, Debug, Default)]
pub struct Formula {
    pub factors: Vec<Factor>,
    pub terms: Vec<(Term, f64)>,
    /// How much the targets vary, and the root mean square of its errors as a share of that.
    pub size: f64,
    pub error: f64,
}

impl Formula {
    pub fn at<N: Number>(&self, arguments: &[N]) -> N {
        let product = |term: &Term| match term[..] {
            [only] if let Factor { shape: Shape::Line, argument, centre, scale, .. } = self.factors[only] => {
                (arguments[argument] - centre) / scale
            }
            _ => term.iter().fold(arguments[0].constant(1.0), |product, &it| product * self.factors[it].at(arguments)),
        };
        self.terms.iter().fold(arguments[0].constant(0.0), |sum, (term, weight)| sum + product(term) * *weight)
    }

    fn shapes(&self, argument: usize) -> impl Iterator<Item = Shape> {
        let factors = self.terms.iter().flat_map(|(term, _)| term).map(|&factor| self.factors[factor]);
        factors.filter(move |factor| factor.argument == argument).map(|factor| factor.shape)
    }

    pub fn reads(&self, argument: usize) -> bool {
        self.shapes(argument).next().is_some()
    }

    /// Whether a whole turn of this argument changes nothing.
    pub fn is_periodic(&self, argument: usize) -> bool {
        self.shapes(argument).all(|shape| matches!(shape, Shape::Sine | Shape::Cosine | Shape::Wrapped))
    }
}
