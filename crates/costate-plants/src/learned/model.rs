//! The model of the next state, and its fit to recorded steps.

use costate_autodiff::{Activation, Architecture, LANES, Lanes, Machine, Network, Number, Pack, Tape};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{LearnError, Scaling, Training, Transitions};

/// The ridge on the last layer, per sample. It matters only where hidden units repeat one another.
const RIDGE: f64 = 1e-9;

/// `x′ = x + change(x, u)`, where the scaled change is a network of the scaled state and control.
///
/// The network's last layer reads its inputs too, so without hidden layers the model is linear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct LearnedModel {
    /// Scales the state, followed by the control.
    pub inputs: Scaling,
    /// Scales the change of the state.
    pub changes: Scaling,
    /// From scaled inputs to scaled changes.
    pub network: Network<f64>,
}

impl LearnedModel {
    /// A model that knows nothing yet: the state moves by the centres of `changes`. Only the size and seed of
    /// `training` matter.
    pub fn untrained(inputs: Scaling, changes: Scaling, training: &Training) -> Self {
        let network = training.network(inputs.centres.len(), changes.centres.len());
        Self { inputs, changes, network }
    }

    /// The least-squares model of the steps: exact if it is linear, and else with its hidden layers found by descent.
    pub fn fit(steps: &Transitions, training: &Training) -> Result<Self, LearnError> {
        steps.check()?;
        let (inputs, changes) = (steps.inputs(), steps.changes());
        let mut model = Self::untrained(Scaling::of_rows(&inputs), Scaling::of_rows(&changes), training);
        let (inputs, changes) = (model.inputs.scale_rows(inputs), model.changes.scale_rows(changes));
        if !training.hidden.is_empty() {
            let squares = Tape::trace(2 * model.states(), |graph, both| {
                let (found, wanted) = both.split_at(both.len() / 2);
                vec![graph.sum(found.iter().zip(wanted).map(|(&found, &wanted)| (found - wanted).square()))]
            });
            training.descend(&mut model.network, [&inputs, &changes], &squares);
        }
        model.solve_last_layer(&inputs, &changes);
        Ok(model)
    }

    fn solve_last_layer(&mut self, inputs: &DMatrix<f64>, changes: &DMatrix<f64>) {
        let (architecture, samples) = (&self.network.architecture, inputs.ncols());
        let (last, entry) = (&architecture.layers()[architecture.layers().len() - 1], architecture.inputs());
        let (mut frame, width) = (self.network.frames(1), last.from.len() + 1);
        let (mut normal, mut right) = (DMatrix::zeros(width, width), DMatrix::zeros(width, changes.nrows()));
        for first in (0..samples).step_by(LANES) {
            let count = Ord::min(LANES, samples - first);
            for (row, pack) in frame[entry.clone()].iter_mut().enumerate() {
                *pack = Lanes::from_fn(|lane| inputs[(row, first + lane % count)]);
            }
            self.network.forward(&mut frame);
            let read = &frame[last.from.clone()];
            let features = DMatrix::from_fn(width, count, |unit, lane| read.get(unit).map_or(1.0, |at| at.lane(lane)));
            normal.gemm(1.0, &features, &features.transpose(), 1.0);
            right.gemm(1.0, &features, &changes.columns(first, count).transpose(), 1.0);
        }
        (entry.len()..width - 1).for_each(|unit| normal[(unit, unit)] += RIDGE * samples as f64);
        if let Some(factored) = normal.cholesky() {
            self.network.weights[last.weights.clone()].copy_from_slice(factored.solve(&right).as_slice());
        }
    }

    /// How many states it has.
    pub fn states(&self) -> usize {
        self.changes.centres.len()
    }

    /// How many controls it takes.
    pub fn controls(&self) -> usize {
        self.inputs.centres.len() - self.states()
    }

    /// Units in each hidden layer.
    pub fn hidden(&self) -> Vec<usize> {
        let layers = self.network.architecture.layers();
        layers[..layers.len() - 1].iter().map(|layer| layer.to.len()).collect()
    }

    /// The next state, in any kind of number. On [`Var`](costate_autodiff::Var)s this puts the model on a tape.
    pub fn next<N: Number>(&self, state: &[N], control: &[N]) -> Vec<N> {
        let scaled: Vec<N> = self.inputs.scale(state.iter().chain(control).copied()).collect();
        self.moved(state, &self.network.evaluate(&scaled)).collect()
    }

    /// The next state with other weights, which may be variables of a tape too.
    pub fn next_with<N: Number>(&self, weights: &[N], state: &[N], control: &[N]) -> Vec<N> {
        let architecture = &self.network.architecture;
        let mut units = vec![state[0]; architecture.units()];
        let scaled = self.inputs.scale(state.iter().chain(control).copied());
        units[architecture.inputs()].iter_mut().zip(scaled).for_each(|(unit, value)| *unit = value);
        for layer in architecture.layers() {
            for (unit, row) in layer.to.clone().zip(weights[layer.weights.clone()].chunks_exact(layer.from.len() + 1)) {
                let terms = units[layer.from.clone()].iter().zip(row);
                let sum = terms.fold(row[row.len() - 1], |sum, (&value, &weight)| sum + value * weight);
                units[unit] = if layer.activation == Activation::Squash { sum.squash() } else { sum };
            }
        }
        self.moved(state, &units[architecture.outputs()]).collect()
    }

    pub(super) fn moved<N: Number>(&self, state: &[N], scaled_change: &[N]) -> impl Iterator<Item = N> {
        let Scaling { centres, spreads } = &self.changes;
        (0..state.len()).map(move |index| state[index] + (scaled_change[index] * spreads[index] + centres[index]))
    }

    /// The tape from the state and the control to the next state.
    pub fn tape(&self) -> Tape {
        let states = self.states();
        Tape::trace(states + self.controls(), |_, inputs| self.next(&inputs[..states], &inputs[states..]))
    }

    /// `A = ∂x′/∂x` and `B = ∂x′/∂u` at a point.
    pub fn slopes(&self, state: &[f64], control: &[f64]) -> (DMatrix<f64>, DMatrix<f64>) {
        let (states, point) = (self.states(), [state, control].concat());
        let rows = Tape::trace(point.len(), |graph, inputs| {
            graph.jacobian(&self.next(&inputs[..states], &inputs[states..]), inputs).concat()
        });
        let both = DMatrix::from_row_slice(states, point.len(), &rows.evaluate(&point));
        (both.columns(0, states).into_owned(), both.columns(states, control.len()).into_owned())
    }

    /// A column per step: what the model leaves unexplained of the next state.
    pub fn residuals(&self, steps: &Transitions) -> DMatrix<f64> {
        let mut machine = Machine::<f64>::new(&self.tape());
        let mut values = Vec::with_capacity(self.states() * steps.iter().len());
        for [state, control, next] in steps.iter() {
            values.extend(next.iter().zip(machine.run(&[state, control])).map(|(next, predicted)| next - predicted));
        }
        DMatrix::from_vec(self.states(), steps.iter().len(), values)
    }

    /// The covariance of the noise: the mean outer product of the residuals over the steps.
    pub fn noise(&self, steps: &Transitions) -> DMatrix<f64> {
        let residuals = self.residuals(steps);
        &residuals * residuals.transpose() / residuals.ncols() as f64
    }
}

/// A model as files hold it.
#[derive(Serialize, Deserialize)]
struct Stored {
    inputs: Scaling,
    changes: Scaling,
    hidden: Vec<usize>,
    weights: Vec<f64>,
}

impl From<LearnedModel> for Stored {
    fn from(model: LearnedModel) -> Self {
        Self { hidden: model.hidden(), inputs: model.inputs, changes: model.changes, weights: model.network.weights }
    }
}

impl TryFrom<Stored> for LearnedModel {
    type Error = &'static str;

    fn try_from(Stored { inputs, changes, hidden, weights }: Stored) -> Result<Self, Self::Error> {
        let sizes = [&[inputs.centres.len()][..], &hidden, &[changes.centres.len()]].concat();
        let sound = [&inputs, &changes].iter().all(|scaling| scaling.centres.len() == scaling.spreads.len())
            && inputs.centres.len() >= changes.centres.len()
            && sizes.iter().all(|size| (1..=weights.len()).contains(size));
        let architecture = sound.then(|| Architecture::with_linear_path(&sizes));
        let architecture = architecture.filter(|shape| shape.weights() == weights.len());
        let architecture = architecture.ok_or("a model's weights do not fit its shape")?;
        Ok(Self { inputs, changes, network: Network { architecture, weights } })
    }
}
