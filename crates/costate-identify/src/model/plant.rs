//! A model as the plant of a problem, with what the log leaves open as uncertain parameters.

use std::sync::Arc;

use costate_autodiff::{Activation, Layer, Number, Tape, Var};
use costate_plants::learned::FittedPlant;
use costate_plants::symbolic::dot;
use costate_plants::{Interval, Parameter};

use super::rectifier::Rectifier;
use super::{Model, names, unit_vectors};

/// A dead time that is uncertain by fewer rows than this is left to the margins of the loop.
const SLIGHT_DELAY: f64 = 0.3;

/// A lag of an input, by whose share in that input a rival makes it later or sooner.
struct Lag {
    input: usize,
    /// Its mean delay.
    rows: f64,
}

impl Model {
    /// The plant for a problem to be posed on. Its hidden states start as they ranged in the log.
    ///
    /// An input that shows within its own row acts without delay, as a controller reads its sensors first.
    pub fn fitted_plant(&self) -> FittedPlant {
        let (states, inputs, outputs, lags) = (self.plant.states(), self.inputs.len(), self.outputs.len(), self.lags());
        let hidden = self.ranges[outputs..states].iter().chain(lags.iter().map(|lag| &self.ranges[states + lag.input]));
        let uncertain = |name: String, range: Interval| Parameter { range: Some(range), ..Parameter::new(name, 0.0) };
        let rivals = (1..=self.uncertainty.rivals.len())
            .map(|at| uncertain(format!("fit error {at}"), Interval::new(-1.0, 1.0)));
        let offsets =
            self.offsets().map(|(input, range)| uncertain(format!("offset of {}", self.inputs[input].name), range));
        let parameters: Vec<Parameter> = rivals.chain(offsets).collect();
        let (all, size) = (states + lags.len(), states + lags.len() + inputs + parameters.len());
        FittedPlant {
            dt: self.dt,
            inputs: names(&self.inputs),
            delays: self.actuators.iter().map(|actuator| actuator.delay.max(0).unsigned_abs()).collect(),
            objections: (0..inputs).map(|input| self.objection(input)).collect(),
            outputs: names(&self.outputs),
            noise: self.noise.clone(),
            hidden: hidden.zip(1..).map(|(&range, number)| FittedPlant::hidden_state(number, range)).collect(),
            parameters,
            readings: Tape::trace(size, |_, at| {
                at[..outputs].iter().map(|&it| Rectifier::reading(self.rectifier, it)).collect()
            }),
            step: Tape::trace(size, |_, at| {
                self.step(&lags, [&at[..all], &at[all..all + inputs], &at[all + inputs..]])
            }),
            novelty: Tape::trace(size, |_, at| vec![self.novelty(&[&at[..states], &at[all..all + inputs]].concat())]),
        }
    }

    fn lags(&self) -> Vec<Lag> {
        let reach = |input: usize| self.uncertainty.rivals.iter().map(|rival| rival.delays[input].abs()).sum::<f64>();
        let uncertain = (0..self.inputs.len()).filter(|&input| reach(input) > SLIGHT_DELAY);
        uncertain.map(|input| Lag { input, rows: reach(input).max(1.0) }).collect()
    }

    /// The inputs that may be offset, and by how much.
    fn offsets(&self) -> impl Iterator<Item = (usize, Interval)> {
        self.uncertainty.offsets.iter().copied().enumerate().filter(|(_, range)| range.radius() > 0.0)
    }

    fn step<'g>(&self, lags: &[Lag], [state, given, parameters]: [&[Var<'g>]; 3]) -> Vec<Var<'g>> {
        let (rivals, (state, lagged)) = (&self.uncertainty.rivals, state.split_at(self.plant.states()));
        let ((shares, offsets), mut input) = (parameters.split_at(rivals.len()), given.to_vec());
        let mut lagging = Vec::new();
        for (&Lag { input: at, rows }, &lagged) in lags.iter().zip(lagged) {
            let late =
                rivals.iter().zip(shares).fold(lagged.constant(0.0), |sum, (it, &share)| sum + share * it.delays[at]);
            input[at] = given[at] + (lagged - given[at]) * late / rows;
            lagging.push(lagged + (given[at] - lagged) / rows);
        }
        self.offsets().zip(offsets).for_each(|((at, _), &offset)| input[at] = input[at] + offset);
        let mut next = self.plant.next(state, &input);
        let centred =
            state.iter().chain(&input).zip(&self.plant.inputs.centres).map(|(&value, &centre)| value - centre);
        let point: Vec<_> = centred.chain([state[0].constant(1.0)]).collect();
        for (rival, &share) in rivals.iter().zip(shares) {
            for (next, row) in next.iter_mut().zip(rival.direct.row_iter()) {
                let row: Vec<_> = row.iter().map(|&weight| share.constant(weight)).collect();
                *next = *next + share * dot(&row, &point);
            }
        }
        [next, lagging].concat()
    }

    /// The farthest that a point lies beyond the log along any axis or oblique direction, in ranges of the log.
    /// Nothing depends on an integral, so no value of one is new.
    fn novelty<'g>(&self, point: &[Var<'g>]) -> Var<'g> {
        let axes = unit_vectors(point.len()).into_iter().zip(self.ranges.iter().copied());
        let mut extents: Vec<(Vec<f64>, Interval)> = axes.chain(self.extents.iter().cloned()).collect();
        extents.retain(|(direction, _)| self.integrating.iter().all(|&output| direction[output] == 0.0));
        let width = |row: usize| 2.0 * extents[row].1.scale();
        let (weight, bias) = (
            |row: usize, at: usize| extents[row].0[at] / width(row),
            |row: usize| -extents[row].1.middle() / width(row),
        );
        let layer = Arc::new(Layer::from_fn((extents.len(), point.len()), Activation::Linear, weight, bias));
        Var::dense(&layer, point).into_iter().fold(point[0].constant(0.5), |far, along| far.max(along.abs())) - 0.5
    }
}
