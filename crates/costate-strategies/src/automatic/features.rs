//! What the networks see: errors over their typical sizes, angles and waves as points on a circle, references and parameters.

use costate_autodiff::{Number, Tape, Var, random};
use costate_controllers::design::Design;
use costate_plants::Interval;

use super::basin::Basin;
use super::waves;

/// In training, features are cut off here, so that a lost run cannot swamp a gradient.
const CUT_OFF: f64 = 12.0;
/// In typical sizes. A finer wave is a ripple, which the value hardly follows.
const FINEST_GRAIN: f64 = 1.0 / 16.0;
/// The command, in reaches, at which [`Feature::Catch`] levels off.
pub(super) const CATCH_REACH: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feature {
    /// A coordinate over its size.
    Error(usize),
    /// The sine of a coordinate times a frequency, which for an angle is one.
    Sine(usize, f64),
    /// Its cosine, less one.
    Cosine(usize, f64),
    /// The LQR's command for a control, fading away outside its basin.
    Catch(usize),
    /// How far outside the basin the state is: zero at rest, a half at its edge, and one far away.
    Outside,
    /// An entry of the context, from the middle of its range and in scales of it.
    Context(usize, Interval),
}

/// The critic's inputs. The actor is not told the uncertain parameters, which come last.
#[derive(Clone, Debug)]
pub(super) struct Features {
    pub list: Vec<Feature>,
    /// How many are made from one coordinate each, how many from coordinates at all, and how many the actor sees.
    pub plain: usize,
    pub moving: usize,
    pub visible: usize,
    /// Each feature and coordinate between which there is a slope.
    pub links: Vec<(usize, usize)>,
    /// The typical size of each coordinate.
    pub sizes: Vec<f64>,
    /// The lengths over which the value bends: those sizes, or a radian of a wave. Errors in slopes are weighed by them.
    pub grains: Vec<f64>,
    pub basin: Option<Basin>,
    references: usize,
}

impl Features {
    /// With a basin, the networks must find their own way into it: they are shown where it is, and see angles as sine
    /// and cosine rather than as wrapped errors.
    pub fn new(design: &Design, mut sizes: Vec<f64>, basin: Option<Basin>, context: Vec<Feature>) -> Self {
        let (mut list, mut links, layout) = (Vec::new(), Vec::new(), design.layout());
        let frequencies = if basin.is_some() { waves::frequencies(design, &sizes) } else { vec![None; sizes.len()] };
        let mut grains = sizes.clone();
        for (index, coordinate) in design.coordinates().iter().enumerate() {
            if coordinate.angle && (basin.is_some() || coordinate.free) {
                list.extend([Feature::Sine(index, 1.0), Feature::Cosine(index, 1.0)]);
                (sizes[index], grains[index]) = (1.0, 1.0);
            } else {
                list.push(Feature::Error(index));
            }
            if let Some(frequency) = frequencies[index] {
                list.extend([Feature::Sine(index, frequency), Feature::Cosine(index, frequency)]);
                grains[index] = frequency.recip().max(FINEST_GRAIN * sizes[index]);
            }
            links.extend((links.len()..list.len()).map(|feature| (feature, index)));
        }
        let plain = list.len();
        if basin.is_some() {
            list.extend((0..layout.controls).map(Feature::Catch).chain([Feature::Outside]));
        }
        let moving = list.len();
        links.extend((plain..moving).flat_map(|feature| (0..layout.errors).map(move |index| (feature, index))));
        list.extend(context);
        let visible = list.len() - layout.uncertain;
        Self { list, plain, moving, visible, links, sizes, grains, basin, references: layout.references }
    }

    /// With a basin, the feature by which the actor's outputs are multiplied, so that at rest the LQR acts alone.
    #[inline(always)]
    pub fn gate(&self) -> Option<usize> {
        self.basin.as_ref().map(|_| self.moving - 1)
    }

    /// The first `count` features.
    pub fn of<'g>(&self, count: usize, errors: &[Var<'g>], context: &[Var<'g>]) -> Vec<Var<'g>> {
        let (graph, one) = (errors[0].graph(), errors[0].constant(1.0));
        let near =
            |basin: &Basin| (basin.depth(errors), graph.call(&basin.law, &[errors, &context[..self.references]]));
        let (depth, commands) = self.basin.as_ref().map_or((one, Vec::new()), near);
        let value = |feature: &Feature| match *feature {
            Feature::Error(index) => errors[index] / self.sizes[index],
            Feature::Sine(index, frequency) => (errors[index] * frequency).sin(),
            Feature::Cosine(index, frequency) => (errors[index] * frequency).cos() - 1.0,
            Feature::Catch(control) => (commands[control] / CATCH_REACH).squash() / (depth.square() + 1.0),
            Feature::Outside => depth / (depth + 1.0),
            Feature::Context(index, range) => (context[index] - range.middle()) / range.scale(),
        };
        self.list[..count].iter().map(value).collect()
    }

    /// From the errors and the context to all features, and then the slope of each link.
    pub fn tape(&self, design: &Design) -> Tape {
        let layout = design.layout();
        Tape::trace(layout.errors + layout.context().len(), |graph, inputs| {
            let (errors, context) = inputs.split_at(layout.errors);
            let values = self.of(self.list.len(), errors, context);
            let jacobian = graph.jacobian(&values[..self.moving], errors);
            // In this order of operands, NaN is cut off too.
            let tame = |&value| graph.constant(-CUT_OFF).max(graph.constant(CUT_OFF).min(value));
            values.iter().map(tame).chain(self.links.iter().map(|&(feature, index)| jacobian[feature][index])).collect()
        })
    }

    /// Turns a row with an entry per coordinate and reference offset into the same slope by a feature, at rest.
    pub fn slope_at_rest(&self, feature: usize, row: impl Fn(usize) -> f64) -> f64 {
        match self.list[feature] {
            Feature::Error(index) => row(index) * self.sizes[index],
            Feature::Context(index, _) if index < self.references => row(self.sizes.len() + index),
            _ => 0.0,
        }
    }
}

/// The references that matter, and the uncertain parameters.
pub(super) fn context(design: &Design) -> Vec<Feature> {
    let (problem, count) = (design.problem(), design.layout().references);
    let references = problem.references.iter().map(|reference| reference.range).enumerate();
    let uncertain = (count..).zip(problem.parameters.iter().filter_map(|parameter| parameter.range));
    let entries = references.filter(|(index, _)| matters(design, *index)).chain(uncertain);
    entries.map(|(index, range)| Feature::Context(index, range)).collect()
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
