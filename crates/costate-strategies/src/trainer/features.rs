//! What the networks see: errors over their typical sizes, angles and waves as points on a circle, references and parameters.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::design::Layout;
use costate_plants::Interval;

use super::basin::Basin;

/// In training, features are cut off here, so that a lost run cannot swamp a gradient.
const CUT_OFF: f64 = 12.0;
/// In typical sizes. A finer wave is a ripple, which the value hardly follows.
const SHORTEST_LENGTH: f64 = 1.0 / 16.0;
/// The command, in reaches, at which [`Feature::Catch`] levels off.
pub(super) const CATCH_REACH: f64 = 1.5;

/// How the networks are shown one of the errors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// Its typical size.
    pub size: f64,
    /// Whether it is an angle that is shown as a point on a circle.
    pub circular: bool,
    /// The frequency at which the plant waves with it, if it does. That wave is shown too.
    pub frequency: Option<f64>,
}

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
    pub lengths: Vec<f64>,
    pub basin: Option<Basin>,
    pub layout: Layout,
}

impl Features {
    /// With a basin, the networks must find their own way into it, and are shown where it is.
    pub fn new(
        layout: Layout,
        (axes, observed): (&[Axis], usize),
        basin: Option<Basin>,
        context: &[(usize, Interval)],
    ) -> Self {
        let (mut list, mut links) = (Vec::new(), Vec::new());
        let sizes: Vec<f64> = axes.iter().map(|axis| if axis.circular { 1.0 } else { axis.size }).collect();
        let mut lengths = sizes.clone();
        for (index, axis) in axes.iter().enumerate().take(observed) {
            if axis.circular {
                list.extend([Feature::Sine(index, 1.0), Feature::Cosine(index, 1.0)]);
            } else {
                list.push(Feature::Error(index));
            }
            if let Some(frequency) = axis.frequency {
                list.extend([Feature::Sine(index, frequency), Feature::Cosine(index, frequency)]);
                lengths[index] = frequency.recip().max(SHORTEST_LENGTH * sizes[index]);
            }
            links.extend((links.len()..list.len()).map(|feature| (feature, index)));
        }
        let plain = list.len();
        if basin.is_some() {
            list.extend((0..layout.controls).map(Feature::Catch).chain([Feature::Outside]));
        }
        let moving = list.len();
        links.extend((plain..moving).flat_map(|feature| (0..layout.errors).map(move |index| (feature, index))));
        list.extend(context.iter().map(|&(index, range)| Feature::Context(index, range)));
        let visible = list.len() - layout.uncertain;
        Self { list, plain, moving, visible, links, sizes, lengths, basin, layout }
    }

    /// With a basin, the feature by which the actor's outputs are multiplied, so that at rest the LQR acts alone.
    #[inline(always)]
    pub fn gate(&self) -> Option<usize> {
        self.basin.as_ref().map(|_| self.moving - 1)
    }

    /// The first `count` features.
    pub fn of<'g>(&self, count: usize, errors: &[Var<'g>], context: &[Var<'g>]) -> Vec<Var<'g>> {
        let (graph, one) = (errors[0].graph(), errors[0].constant(1.0));
        let near = |basin: &Basin| {
            (basin.depth(errors), graph.call(&basin.law, &[errors, &context[..self.layout.references]]))
        };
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
    pub fn tape(&self) -> Tape {
        let layout = self.layout;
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
            Feature::Context(index, _) if index < self.layout.references => row(self.sizes.len() + index),
            _ => 0.0,
        }
    }
}
