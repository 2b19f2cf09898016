//! All that is fixed before training.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::design::Design;
use costate_plants::symbolic::dot;

use super::anchor::Anchor;
use super::pose::{from_rest, ideal};
use super::refuse;
use crate::linear::affine;
use crate::{Error, Mixture, Normal, Task};

/// A point counts as far from rest once the mean square of its errors, in sizes, is well above this.
const FAR_SQUARE: f64 = 0.1;

pub(super) struct Setup<'a> {
    pub design: &'a Design,
    pub task: &'a Task,
    pub anchor: Anchor,
    /// Those of the controller's mixture.
    pub components: usize,
}

impl<'a> Setup<'a> {
    pub fn new(design: &'a Design, task: &'a Task) -> Result<Self, Error> {
        let problem = design.problem();
        let sizes = [problem.states.len(), problem.controls.len(), problem.start_ranges().len()];
        if [task.states, task.controls, task.point()] != sizes {
            return Err(Error::WrongSize("the task".to_owned()));
        }
        let components = ideal(problem)?.components;
        refuse::check_spreads(design, task)?;
        Ok(Self { design, task, anchor: Anchor::new(design, task)?, components })
    }

    /// Records a function of a point.
    pub fn trace(&self, function: impl for<'g> FnOnce(&[Var<'g>]) -> Vec<Var<'g>>) -> Tape {
        Tape::trace(self.task.point(), |_, point| function(point))
    }

    /// The states' errors from rest.
    pub fn errors<N: Number>(&self, point: &[N]) -> Vec<N> {
        from_rest(self.design, self.task, point).0
    }

    /// The closed form's mean, before any limits.
    pub fn linear_mean(&self) -> Tape {
        self.trace(|point| {
            let (errors, holding) = from_rest(self.design, self.task, point);
            let offsets = holding.iter().zip(&self.anchor.density.mean).map(|(&held, &offset)| held + offset);
            affine(&self.anchor.gain, &errors, &offsets.collect::<Vec<_>>())
        })
    }

    /// The closed form's mean, bent so that no control departs from rest by more than its `reach`.
    pub fn softened_mean(&self, reach: &[f64]) -> Tape {
        let linear = self.linear_mean();
        self.trace(|point| {
            let terms = linear.replay(point[0], point).into_iter().zip(from_rest(self.design, self.task, point).1);
            terms.zip(reach).map(|((mean, held), &reach)| held + ((mean - held) / reach).squash() * reach).collect()
        })
    }

    /// The closed form's costate. Angles enter by their sines, so that it is smooth all the way round.
    pub fn linear_costate<N: Number>(&self, point: &[N]) -> Vec<N> {
        let errors = self.errors(point).into_iter().zip(&self.task.angles);
        let errors: Vec<N> = errors.map(|(error, &angle)| if angle { error.sin() } else { error }).collect();
        let at_rest: Vec<N> = self.anchor.slope.iter().map(|&slope| point[0].constant(slope)).collect();
        affine(&self.anchor.curvature, &errors, &at_rest)
    }

    /// The law with this mean, clipped to the limits, and the closed form's covariance.
    pub fn plain_law(&self, mean: &Tape) -> Tape {
        self.trace(|point| {
            let spread = self.anchor.density.map(|number| point[0].constant(number));
            Mixture::from(Normal { mean: self.task.clipped(&mean.replay(point[0], point)), ..spread }).flat()
        })
    }

    /// Near one at a start, and down to about the noise's share of the start ranges at rest.
    ///
    /// The KL rate is decided where the closed loop spends its life, which may be a speck within the start ranges.
    /// So corrections are measured in this unit, and a sample counts by one over its square.
    pub fn remoteness<N: Number>(&self, point: &[N]) -> N {
        let errors = self.errors(point).into_iter().zip(&self.anchor.sizes).zip(&self.task.angles);
        let chord = |error: N, angle: bool| if angle { (error * 0.5).sin() * 2.0 } else { error };
        let errors: Vec<N> = errors.map(|((error, &size), &angle)| chord(error, angle) / size).collect();
        let square = dot(&errors, &errors) / errors.len() as f64 + 2.0 * self.anchor.scatter;
        (square / (square + FAR_SQUARE)).sqrt()
    }
}
