//! The six critics: their targets, and their advice to the controller.

use costate_autodiff::random::Stream;
use costate_autodiff::{Activation, Pack, vectorised};

use crate::model::{Model, Sizes, Step};
use crate::{CriticSettings, Kind, OnlineNetwork, SetupError, When, target};

/// A control law `u = π(x)`, as a critic sees it.
pub trait Law<P> {
    /// The controls at a point, whose own controls it does not read.
    fn act(&mut self, when: When, point: &[P]) -> &[P];

    /// `πₓᵀ signal`, starting with one entry per state, at the point where it last acted at `when`.
    fn pull_back(&mut self, when: When, signal: &[P]) -> &[P];
}

/// What a critic makes of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment<P> {
    /// What each of the critic's outputs should be where the step starts.
    pub target: Vec<P>,
    /// The slope of the whole future by each control.
    pub control_slope: Vec<P>,
}

impl<P: Pack> Assessment<P> {
    /// Room for the assessments of this critic.
    pub fn new(critic: &Critic<P>) -> Self {
        Self {
            target: vec![P::default(); critic.errors.len()],
            control_slope: vec![P::default(); critic.sizes.controls],
        }
    }
}

/// A network that learns what the future is worth, or the slopes of that, or both.
#[derive(Clone, Debug)]
pub struct Critic<P> {
    /// Its outputs are as [`Kind::has_value`] and [`Kind::has_costates`] say.
    pub network: OnlineNetwork<P>,
    kind: Kind,
    discount: f64,
    value_weight: f64,
    sizes: Sizes,
    /// For each output that is a slope, the place of its variable in a point.
    places: Vec<usize>,
    /// A point with the law's own controls in it.
    on_law: Vec<P>,
    /// The critic's slopes by each entry of a point.
    estimate: Vec<P>,
    /// `γ λ′`.
    costate: Vec<P>,
    /// `Qₓ` and `Qᵤ`.
    slopes: Vec<P>,
    errors: Vec<P>,
}

impl<P: Pack> Critic<P> {
    /// A critic whose weights in each lane come from that lane's stream.
    pub fn new(settings: &CriticSettings, sizes: Sizes, streams: &mut [Stream]) -> Result<Self, SetupError> {
        settings.validate(sizes)?;
        let CriticSettings { kind, ref network, discount, value_weight } = *settings;
        let mut places = network.inputs.iter().map(|input| input.place(sizes)).collect::<Result<Vec<_>, _>>()?;
        places.retain(|&place| kind.has_costates() && place < sizes.varying());
        let (outputs, zeros) = (usize::from(kind.has_value()) + places.len(), |count| vec![P::default(); count]);
        Ok(Self {
            network: OnlineNetwork::new(network, sizes, (Activation::Linear, &vec![1.0; outputs]), streams)?,
            kind,
            discount,
            value_weight,
            sizes,
            places,
            on_law: zeros(sizes.point()),
            estimate: zeros(sizes.point()),
            costate: zeros(sizes.states),
            slopes: zeros(sizes.varying()),
            errors: zeros(outputs),
        })
    }

    /// Looks one step ahead. The law must have acted at [`When::Now`] on the step's point.
    ///
    /// | Kind | Target | Slope by the controls |
    /// |---|---|---|
    /// | HDP | `U + γ J′` | `Qᵤ`, with `λ′` from the critic's dual network |
    /// | DHP | `Qₓ + πₓᵀ Qᵤ` | `Qᵤ` |
    /// | ADHDP | `U + γ Q(x′, π(x′))` | from the critic's dual network, at `(x, π(x))` |
    /// | ADDHP | `Qₓ` and `Qᵤ`, with `λ′ = λₓ′ + πₓᵀ λᵤ′` | the critic's output `λᵤ` at `(x, π(x))` |
    ///
    /// Here `Qₓ = Uₓ + γ fₓᵀ λ′` and `Qᵤ = Uᵤ + γ fᵤᵀ λ′`. The globalised kinds have both targets, and the slope of
    /// the dual kind. Source: Prokhorov and Wunsch, "Adaptive critic designs", IEEE Trans. Neural Networks 8(5), 1997.
    #[inline(never)]
    pub fn assess(&mut self, step: &Step<P>, model: &mut dyn Model<P>, law: &mut dyn Law<P>, into: &mut Assessment<P>) {
        vectorised!(_ => {
            let (kind, discount) = (self.kind, P::splat(self.discount));
            let (states, controls) = (self.sizes.states, self.sizes.states..self.sizes.varying());
            let (value, costates) = into.target.split_at_mut(usize::from(kind.has_value()));

            let next_value = self.estimate(When::Next, &step.next, law, kind != Kind::AdHdp);
            if let [value] = value {
                *value = target::value(step.utility, discount, next_value);
            }
            if kind == Kind::AdHdp {
                // It needs nothing of the plant but the utility.
            } else if kind.is_action_dependent() {
                let through_law = law.pull_back(When::Next, &self.estimate[controls.clone()]);
                for ((costate, &direct), &through_law) in self.costate.iter_mut().zip(&self.estimate).zip(through_law) {
                    *costate = target::costate(direct, through_law) * discount;
                }
                model.pull_back(step, &self.costate, &mut self.slopes);
                for (costate, &place) in costates.iter_mut().zip(&self.places) {
                    *costate = self.slopes[place];
                }
            } else {
                for (costate, &estimate) in self.costate.iter_mut().zip(&self.estimate) {
                    *costate = estimate * discount;
                }
                model.pull_back(step, &self.costate, &mut self.slopes);
                let through_law = law.pull_back(When::Now, &self.slopes[states..]);
                for (costate, &place) in costates.iter_mut().zip(&self.places) {
                    *costate = target::costate(self.slopes[place], through_law[place]);
                }
            }

            if kind.is_action_dependent() {
                self.estimate(When::Now, &step.point, law, true);
            }
            let slopes = if kind.is_action_dependent() { &self.estimate } else { &self.slopes };
            into.control_slope.copy_from_slice(&slopes[controls]);
        });
    }

    /// Runs the network at a point under the law. Returns its first output, and keeps its slopes if they are `wanted`.
    #[inline(always)]
    fn estimate(&mut self, when: When, point: &[P], law: &mut dyn Law<P>, wanted: bool) -> P {
        let mut point = point;
        if self.kind.is_action_dependent() {
            self.on_law.copy_from_slice(point);
            self.on_law[self.sizes.states..self.sizes.varying()].copy_from_slice(law.act(when, point));
            point = &self.on_law;
        }
        let outputs = self.network.forward(when, point);
        let value = outputs[0];
        for (&output, &place) in outputs[usize::from(self.kind.has_value())..].iter().zip(&self.places) {
            self.estimate[place] = output;
        }
        if wanted && !self.kind.has_costates() {
            self.estimate.copy_from_slice(self.network.pull_back(when, &[P::splat(1.0)]));
        }
        value
    }

    /// Takes one step down the squared distance of its outputs from the target, which is held fixed.
    #[inline(never)]
    pub fn train(&mut self, step: &Step<P>, assessment: &Assessment<P>) {
        let outputs = self.network.forward(When::Now, &step.point);
        vectorised!(_ => {
            for ((error, &target), &output) in self.errors.iter_mut().zip(&assessment.target).zip(outputs) {
                *error = target - output;
            }
            if self.kind.has_value() {
                self.errors[0] = self.errors[0] * self.value_weight;
            }
        });
        self.network.learn(&self.errors, 1.0);
    }

    /// Target minus output, as [`Critic::train`] last found them, with the value's weighted.
    pub fn errors(&self) -> &[P] {
        &self.errors
    }
}
