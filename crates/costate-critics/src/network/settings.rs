//! What a network sees, and how fast it learns.

use super::Source;
use crate::SetupError;
use crate::model::Sizes;

/// The most units in a layer, and the most references.
const MAX_WIDTH: usize = 4096;

/// One input of a network: a variable divided by its range, and not clipped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    /// The variable.
    pub source: Source,
    /// Its usual size.
    pub range: f64,
}

impl Input {
    /// State number `index`.
    pub fn state(index: usize, range: f64) -> Self {
        Self { source: Source::State(index), range }
    }

    /// Control number `index`.
    pub fn control(index: usize, range: f64) -> Self {
        Self { source: Source::Control(index), range }
    }

    /// Reference number `index`.
    pub fn reference(index: usize, range: f64) -> Self {
        Self { source: Source::Reference(index), range }
    }

    /// The first states, one for each range.
    pub fn states(ranges: &[f64]) -> Vec<Self> {
        ranges.iter().enumerate().map(|(index, &range)| Self::state(index, range)).collect()
    }

    /// Its place in a point.
    pub(crate) fn place(self, sizes: Sizes) -> Result<usize, SetupError> {
        let (first, index, count) = match self.source {
            Source::State(index) => (0, index, sizes.states),
            Source::Control(index) => (sizes.states, index, sizes.controls),
            Source::Reference(index) => (sizes.varying(), index, sizes.references),
        };
        if index < count { Ok(first + index) } else { Err(SetupError::NoSuchInput { input: self.source, count }) }
    }
}

/// A network that learns by plain descent, one sample at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkSettings {
    /// What it sees.
    pub inputs: Vec<Input>,
    /// Whether it also sees the product of each pair of scaled inputs, and each one's square.
    pub products: bool,
    /// Units in each hidden layer.
    pub hidden: Vec<usize>,
    /// Whether units have biases.
    pub biased: bool,
    /// The first weights are uniform within this distance of zero.
    pub initial: f64,
    /// The learning rate.
    pub rate: f64,
    /// The share of each change of the weights that is added to the next.
    pub momentum: f64,
    /// Added to the slopes of hidden units when the weights change, so that saturated units still learn.
    pub slope_offset: f64,
}

impl NetworkSettings {
    /// One hidden layer, with biases, and first weights within ±0.01.
    pub fn new(inputs: Vec<Input>, hidden: usize, rate: f64) -> Self {
        Self { hidden: vec![hidden], biased: true, ..Self::linear(inputs, rate) }
    }

    /// A plain matrix.
    pub fn linear(inputs: Vec<Input>, rate: f64) -> Self {
        Self {
            inputs,
            products: false,
            hidden: Vec::new(),
            biased: false,
            initial: 0.01,
            rate,
            momentum: 0.0,
            slope_offset: 0.0,
        }
    }

    /// A polynomial of degree two, which holds the value of a linear-quadratic problem exactly.
    pub fn quadratic(inputs: Vec<Input>, rate: f64) -> Self {
        Self { products: true, biased: true, ..Self::linear(inputs, rate) }
    }

    /// Units in the first layer.
    pub(crate) fn width(&self) -> usize {
        let inputs = self.inputs.len();
        if self.products { inputs * (inputs + 3) / 2 } else { inputs }
    }

    /// The same sizes, with as many references as this network sees if that is more.
    pub fn widen(&self, sizes: Sizes) -> Sizes {
        let references = self.inputs.iter().filter_map(|input| match input.source {
            Source::Reference(index) if index < MAX_WIDTH => Some(index + 1),
            _ => None,
        });
        Sizes { references: references.fold(sizes.references, usize::max), ..sizes }
    }

    /// How many of its inputs are controls.
    pub fn controls(&self) -> usize {
        self.inputs.iter().filter(|input| matches!(input.source, Source::Control(_))).count()
    }

    pub(crate) fn validate(&self) -> Result<(), SetupError> {
        let amounts = [("initial", self.initial), ("rate", self.rate), ("slope_offset", self.slope_offset)];
        for (setting, value) in amounts {
            SetupError::unless((0.0..f64::INFINITY).contains(&value), setting, value, "finite and not negative")?;
        }
        SetupError::unless((0.0..1.0).contains(&self.momentum), "momentum", self.momentum, "from 0 to below 1")?;
        for &units in self.hidden.iter().chain([&self.width()]) {
            SetupError::unless((1..=MAX_WIDTH).contains(&units), "a layer's size", units as f64, "from 1 to 4096")?;
        }
        for (position, &Input { source, range }) in self.inputs.iter().enumerate() {
            SetupError::unless(range.is_normal() && range > 0.0, "an input's range", range, "finite and positive")?;
            if self.inputs[..position].iter().any(|earlier| earlier.source == source) {
                return Err(SetupError::RepeatedInput(source));
            }
        }
        Ok(())
    }
}
