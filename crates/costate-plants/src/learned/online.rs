//! A model at work beside a running plant: its dual network, and learning one step at a time.

use costate_autodiff::{Network, vectorised};

use super::LearnedModel;

/// A [`LearnedModel`] with room for its passes, so that none of them allocates.
#[derive(Clone, Debug)]
pub struct Learner {
    model: LearnedModel,
    units: Vec<f64>,
    signals: Vec<f64>,
    gradient: Vec<f64>,
    next: Vec<f64>,
}

impl Learner {
    /// Puts a model to work.
    pub fn new(model: LearnedModel) -> Self {
        let Network { architecture, weights } = &model.network;
        let (units, gradient) = (vec![0.0; architecture.units()], vec![0.0; weights.len()]);
        Self { signals: units.clone(), units, gradient, next: vec![0.0; model.states()], model }
    }

    /// The model as it now stands.
    pub fn model(&self) -> &LearnedModel {
        &self.model
    }

    /// The next state. [`Learner::pull_back`] and [`Learner::learn`] then refer to this state and control.
    pub fn predict(&mut self, state: &[f64], control: &[f64]) -> &[f64] {
        let Self { model, units, next, .. } = self;
        let Network { architecture, weights } = &model.network;
        let scaled = model.inputs.scale(state.iter().chain(control).copied());
        units[architecture.inputs()].iter_mut().zip(scaled).for_each(|(unit, value)| *unit = value);
        vectorised!(simd => architecture.forward(simd, weights, units));
        next.iter_mut().zip(model.moved(state, &units[architecture.outputs()])).for_each(|(to, value)| *to = value);
        next
    }

    /// Given a costate `λ′` of the next state, writes `Aᵀλ′` and `Bᵀλ′` by one pass of the dual network.
    pub fn pull_back(&mut self, costate: &[f64], onto_state: &mut [f64], onto_control: &mut [f64]) {
        let exit = &mut self.signals[self.model.network.architecture.outputs()];
        exit.iter_mut().zip(costate).zip(&self.model.changes.spreads).for_each(|((to, by), spread)| *to = by * spread);
        self.dual();
        let entry = self.signals[self.model.network.architecture.inputs()].iter().zip(&self.model.inputs.spreads);
        let targets = onto_state.iter_mut().chain(onto_control);
        targets.zip(entry).for_each(|(to, (signal, spread))| *to = signal / spread);
        onto_state.iter_mut().zip(costate).for_each(|(to, direct)| *to += direct);
    }

    /// Moves the weights toward the next state that was `observed`, and returns the squared scaled error before that.
    ///
    /// The step is normalised: it takes away about the share `rate` of the error, whatever the scale of the signals.
    /// An observation that is not finite is ignored.
    pub fn learn(&mut self, observed: &[f64], rate: f64) -> f64 {
        let exit = &mut self.signals[self.model.network.architecture.outputs()];
        for (index, signal) in exit.iter_mut().enumerate() {
            *signal = (observed[index] - self.next[index]) / self.model.changes.spreads[index];
        }
        let error: f64 = exit.iter().map(|signal| signal * signal).sum();
        self.dual();
        let Self { model, units, signals, gradient, .. } = self;
        gradient.fill(0.0);
        vectorised!(simd => model.network.architecture.add_gradient(simd, units, signals, gradient));
        let step = rate * error / gradient.iter().map(|slope| slope * slope).sum::<f64>();
        if step.is_finite() {
            model.network.weights.iter_mut().zip(&*gradient).for_each(|(weight, slope)| *weight += step * slope);
        }
        error
    }

    fn dual(&mut self) {
        let Network { architecture, weights } = &self.model.network;
        vectorised!(simd => architecture.dual(simd, weights, &self.units, &mut self.signals));
    }
}
