//! The fourth loop: derivatives from a learnt model's dual network.

use costate_autodiff::{Executable, Machine};
use costate_plants::learned::{LearnedModel, Learner};

use super::{Model, Sizes, Step, Utility};
use crate::SetupError;

/// A [`LearnedModel`] of the plant, of which each lane has a copy, and a known utility.
///
/// The next state always comes from the real plant. The model gives only `fₓᵀ λ′` and `fᵤᵀ λ′`.
#[derive(Clone, Debug)]
pub struct Learned<P: Executable> {
    sizes: Sizes,
    lanes: Vec<Learner>,
    utility_slopes: Machine<P>,
    /// The share of its error that each observed step takes away. At zero the model stays as it is.
    pub rate: f64,
    // One lane's part of the packs.
    point: Vec<f64>,
    next: Vec<f64>,
}

impl<P: Executable> Learned<P> {
    /// A model that may be fitted or untrained, and goes on learning at `rate` while the plant is controlled.
    pub fn new(model: &LearnedModel, utility: &Utility, rate: f64) -> Result<Self, SetupError> {
        let sizes = utility.sizes;
        SetupError::count("states in the model", model.states(), sizes.states)?;
        SetupError::count("controls in the model", model.controls(), sizes.controls)?;
        SetupError::unless((0.0..=1.0).contains(&rate), "the model's rate", rate, "from 0 to 1")?;
        Ok(Self {
            sizes,
            lanes: vec![Learner::new(model.clone()); P::LANES],
            utility_slopes: Machine::new(&utility.slopes()),
            rate,
            point: vec![0.0; sizes.varying()],
            next: vec![0.0; sizes.states],
        })
    }

    /// One lane's model as it now stands.
    pub fn model(&self, lane: usize) -> &LearnedModel {
        self.lanes[lane].model()
    }

    fn predict(&mut self, step: &Step<P>, lane: usize) {
        self.point.iter_mut().zip(&step.point).for_each(|(value, pack)| *value = pack.lane(lane));
        let (state, control) = self.point.split_at(self.sizes.states);
        self.lanes[lane].predict(state, control);
    }
}

impl<P: Executable> Model<P> for Learned<P> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn pull_back(&mut self, step: &Step<P>, costate: &[P], slopes: &mut [P]) {
        self.utility_slopes.run(&[&step.point[..self.sizes.point()], step.next_state()]);
        for lane in 0..P::LANES {
            self.predict(step, lane);
            let (own, by_next) = self.utility_slopes.outputs().split_at(self.sizes.point());
            for ((weight, later), own) in self.next.iter_mut().zip(costate).zip(by_next) {
                *weight = later.lane(lane) + own.lane(lane);
            }
            let (onto_state, onto_control) = self.point.split_at_mut(self.sizes.states);
            self.lanes[lane].pull_back(&self.next, onto_state, onto_control);
            for ((slope, through), own) in slopes.iter_mut().zip(&self.point).zip(own) {
                slope.set_lane(lane, through + own.lane(lane));
            }
        }
    }

    fn observe(&mut self, step: &Step<P>) {
        if self.rate == 0.0 {
            return;
        }
        for lane in 0..P::LANES {
            self.predict(step, lane);
            self.next.iter_mut().zip(&step.next).for_each(|(value, pack)| *value = pack.lane(lane));
            self.lanes[lane].learn(&self.next, self.rate);
        }
    }
}
