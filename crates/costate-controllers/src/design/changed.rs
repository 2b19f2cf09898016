//! A design's goal, asked of another plant.

use costate_plants::{Problem, Sampled};

use super::{Design, Enlarged, Refusal};

impl Design {
    /// This design's rest points, scales and LQR, with the plant of `problem`, which has the same variables.
    ///
    /// It serves to run and judge a controller on a plant for which [`Design::new`] refuses, and not to train one.
    pub fn on_plant(&self, problem: &Problem) -> Result<Self, Refusal> {
        let (remainder, sampled) = (self.plant.predictor.remainder(problem), Sampled::new(problem)?);
        let plant = Enlarged { problem: remainder, sampled, ..self.plant.clone() };
        Ok(Self { problem: problem.clone(), plant, notes: Vec::new(), ..self.clone() })
    }
}
