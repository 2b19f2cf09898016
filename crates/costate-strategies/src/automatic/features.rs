//! What the networks see: errors over their typical sizes, angles as points on a circle, references and parameters.

use costate_autodiff::{Number, Tape, Var, random};
use costate_controllers::design::Design;
use costate_plants::Interval;

/// In training, features are cut off here, so that a lost run cannot swamp a gradient.
const CUT_OFF: f64 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feature {
    /// A coordinate over its size.
    Error(usize),
    /// The sine of an angle's error.
    Sine(usize),
    /// Its cosine, less one.
    Cosine(usize),
    /// An entry of the context, from the middle of its range and in scales of it.
    Context(usize, Interval),
}

impl Feature {
    /// The coordinate that it is made from.
    pub fn coordinate(self) -> Option<usize> {
        match self {
            Self::Error(index) | Self::Sine(index) | Self::Cosine(index) => Some(index),
            Self::Context(..) => None,
        }
    }
}

/// The critic's inputs. The actor is not told the uncertain parameters, which come last.
#[derive(Clone, Debug)]
pub(super) struct Features {
    pub list: Vec<Feature>,
    /// How many are made from coordinates, and how many the actor sees.
    pub moving: usize,
    pub visible: usize,
    /// The typical size of each coordinate.
    pub sizes: Vec<f64>,
}

impl Features {
    /// With `circles`, angles go in as sine and cosine, and else as wrapped errors.
    pub fn new(design: &Design, sizes: Vec<f64>, circles: bool) -> Self {
        let mut list = Vec::new();
        for (index, coordinate) in design.coordinates().iter().enumerate() {
            if coordinate.angle && (circles || coordinate.free) {
                list.extend([Feature::Sine(index), Feature::Cosine(index)]);
            } else {
                list.push(Feature::Error(index));
            }
        }
        let (moving, problem) = (list.len(), design.problem());
        let references = problem.references.iter().enumerate().filter(|(index, _)| matters(design, *index));
        list.extend(references.map(|(index, reference)| Feature::Context(index, reference.range)));
        let visible = list.len();
        let uncertain = problem.parameters.iter().filter_map(|parameter| parameter.range);
        list.extend((problem.references.len()..).zip(uncertain).map(|(index, range)| Feature::Context(index, range)));
        Self { list, moving, visible, sizes }
    }

    /// The first `count` features.
    pub fn of<'g>(&self, count: usize, errors: &[Var<'g>], context: &[Var<'g>]) -> Vec<Var<'g>> {
        let value = |feature: &Feature| match *feature {
            Feature::Error(index) => errors[index] / self.sizes[index],
            Feature::Sine(index) => errors[index].sin(),
            Feature::Cosine(index) => errors[index].cos() - 1.0,
            Feature::Context(index, range) => (context[index] - range.middle()) / range.scale(),
        };
        self.list[..count].iter().map(value).collect()
    }

    /// From the errors and the context to all features, and then each moving feature's slope in its coordinate.
    pub fn tape(&self, design: &Design) -> Tape {
        let layout = design.layout();
        Tape::trace(layout.errors + layout.context().len(), |graph, inputs| {
            let (errors, context) = inputs.split_at(layout.errors);
            let values = self.of(self.list.len(), errors, context);
            let slope =
                |(feature, &value): (&Feature, _)| Some(graph.gradient(value, &[errors[feature.coordinate()?]])[0]);
            let slopes = self.list.iter().zip(&values).filter_map(slope);
            // In this order of operands, NaN is cut off too.
            let tame = |&value| graph.constant(-CUT_OFF).max(graph.constant(CUT_OFF).min(value));
            values.iter().map(tame).chain(slopes).collect()
        })
    }

    /// Turns a row with an entry per coordinate and reference offset into the same slope by a feature, at rest.
    pub fn slope_at_rest(&self, feature: usize, row: impl Fn(usize) -> f64, references: usize) -> f64 {
        match self.list[feature] {
            Feature::Error(index) => row(index) * self.sizes[index],
            Feature::Sine(index) => row(index),
            Feature::Context(index, _) if index < references => row(self.sizes.len() + index),
            _ => 0.0,
        }
    }
}

/// Whether a reference changes anything besides the rest point: for a position on a flat floor, it does not.
fn matters(design: &Design, reference: usize) -> bool {
    let (layout, problem, mut rng) = (design.layout(), design.problem(), random::stream(0, 5));
    let ranges =
        problem.references.iter().map(|it| it.range).chain(problem.parameters.iter().filter_map(|it| it.range));
    [0.0, 10.0, -10.0].into_iter().any(|push| {
        let mut point: Vec<f64> = (0..layout.noise().end).map(|_| random::uniform(&mut rng, -0.5, 0.5)).collect();
        point[layout.asked()].iter_mut().for_each(|asked| *asked += push);
        point[layout.context()].iter_mut().zip(ranges.clone()).for_each(|(entry, range)| *entry = range.draw(&mut rng));
        let range = problem.references[reference].range;
        let [low, high] = [range.low, range.high].map(|end| {
            point[layout.context().start + reference] = end;
            design.step().evaluate(&point)
        });
        let same = |at: usize| (low[at] - high[at]).abs() <= 1e-6 * (1e-3 + low[at].abs());
        (0..low.len()).any(|at| at != layout.next_references().start + reference && !same(at))
    })
}
