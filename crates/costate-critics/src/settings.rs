//! What a critic is, what its network sees, and how fast it learns.

use costate_plants::ProblemError;

use crate::model::Sizes;

/// The most units in a layer, and the most references.
const MAX_WIDTH: usize = 4096;

/// Why parts cannot be put together.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum SetupError {
    #[error("{setting} is {value}, but must be {allowed}")]
    OutOfRange { setting: &'static str, value: f64, allowed: &'static str },
    #[error("a network is to see {input:?}, but there are only {count} of that kind, numbered from 0")]
    NoSuchInput { input: Source, count: usize },
    #[error("a network is to see {0:?} twice; list it once")]
    RepeatedInput(Source),
    #[error("{0}")]
    WrongInputs(&'static str),
    #[error("there are {found} {what}, but the plant needs {needed}")]
    WrongCount { what: &'static str, found: usize, needed: usize },
    #[error("a critic of kind {0} needs the plant's derivatives; give it a model, which may be learnt, or use ADHDP")]
    NeedsModel(Kind),
    #[error("the on-line learners do not model {0}; write that into the plant's own states")]
    Unsupported(&'static str),
    #[error(transparent)]
    Problem(#[from] ProblemError),
}

impl SetupError {
    /// Refuses a setting unless it is `sound`.
    pub fn unless(sound: bool, setting: &'static str, value: f64, allowed: &'static str) -> Result<(), Self> {
        if sound { Ok(()) } else { Err(Self::OutOfRange { setting, value, allowed }) }
    }

    /// Refuses a list that does not have one entry for each of the plant's states or controls.
    pub fn count(what: &'static str, found: usize, needed: usize) -> Result<(), Self> {
        if found == needed { Ok(()) } else { Err(Self::WrongCount { what, found, needed }) }
    }
}

/// A variable, by its place among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A state.
    State(usize),
    /// A control.
    Control(usize),
    /// A reference. A network may see more references than the plant reads, such as later values of one.
    Reference(usize),
}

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

/// The six adaptive critics, by what they see and what they estimate.
///
/// `J(x)` is the discounted sum of the utility from `x` on, and `Q(x, u)` is that sum if the first control is `u`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Heuristic dynamic programming: `J`. It wants a discount below one.
    Hdp,
    /// Dual heuristic programming: the costate `λ = ∂J/∂x`.
    Dhp,
    /// Globalised DHP: `J` and `λ`.
    Gdhp,
    /// Action-dependent HDP: `Q`. It alone needs no derivatives of the plant.
    AdHdp,
    /// Action-dependent DHP: `∂Q/∂x` and `∂Q/∂u`.
    AdDhp,
    /// Action-dependent GDHP: `Q`, `∂Q/∂x` and `∂Q/∂u`.
    AdGdhp,
}

impl Kind {
    /// All six.
    pub const ALL: [Self; 6] = [Self::Hdp, Self::Dhp, Self::Gdhp, Self::AdHdp, Self::AdDhp, Self::AdGdhp];

    /// Whether the critic's first output is `J` or `Q`.
    #[inline]
    pub fn has_value(self) -> bool {
        !matches!(self, Self::Dhp | Self::AdDhp)
    }

    /// Whether its outputs end with a slope for each state and control that it sees, in the order of its inputs.
    #[inline]
    pub fn has_costates(self) -> bool {
        !matches!(self, Self::Hdp | Self::AdHdp)
    }

    /// Whether it sees the controls. It then learns their effect only if they are explored.
    #[inline]
    pub fn is_action_dependent(self) -> bool {
        matches!(self, Self::AdHdp | Self::AdDhp | Self::AdGdhp)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{self:?}").to_uppercase())
    }
}

/// Everything that defines a [`Critic`](crate::Critic).
#[derive(Clone, Debug, PartialEq)]
pub struct CriticSettings {
    /// What it estimates.
    pub kind: Kind,
    /// Its network, whose outputs are linear. States that it does not see are taken not to matter. An
    /// action-dependent critic must see every control, and another kind none.
    pub network: NetworkSettings,
    /// How much the next step counts beside this one: above 0, and at most 1.
    pub discount: f64,
    /// The weight of the squared error of the value, where that of each slope has weight one.
    pub value_weight: f64,
}

impl CriticSettings {
    /// With no discount, and all errors weighted alike.
    pub fn new(kind: Kind, network: NetworkSettings) -> Self {
        Self { kind, network, discount: 1.0, value_weight: 1.0 }
    }

    pub(crate) fn validate(&self, sizes: Sizes) -> Result<(), SetupError> {
        let Self { kind, ref network, discount, value_weight } = *self;
        SetupError::unless(discount > 0.0 && discount <= 1.0, "discount", discount, "above 0 and at most 1")?;
        let weighted = value_weight.is_finite() && value_weight > 0.0;
        SetupError::unless(weighted, "value_weight", value_weight, "finite and positive")?;
        let fault = if !network.inputs.iter().any(|input| matches!(input.source, Source::State(_))) {
            "the critic sees no state; add one to its inputs"
        } else if kind.is_action_dependent() && network.controls() < sizes.controls {
            "an action-dependent critic must see every control; add each with `Input::control`"
        } else if !kind.is_action_dependent() && network.controls() > 0 {
            "only an action-dependent critic sees controls; take them out of its inputs, or change its kind"
        } else {
            return Ok(());
        };
        Err(SetupError::WrongInputs(fault))
    }
}
