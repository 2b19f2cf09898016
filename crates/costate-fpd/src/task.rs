//! The three densities that pose a design: the plant's, and the two ideal ones.

use costate_autodiff::{Number, Tape, Var};
use costate_plants::Interval;

use crate::normal::triangle;
use crate::{Error, Mixture, Normal};

/// What holds at one state and control.
#[derive(Clone, Debug, PartialEq)]
pub struct Densities<N> {
    /// `s`: how the next state is distributed. The weights must be constant.
    pub plant: Mixture<N>,
    /// `sᴵ`: how it should be.
    pub ideal_state: Normal<N>,
    /// `cᴵ`: how the control should be. It may depend on the state only.
    pub ideal_control: Normal<N>,
}

/// A noisy plant with its ideal closed loop.
///
/// Its functions take a *point*: the states, followed by any values that hold for a whole run, such as references.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub(crate) states: usize,
    pub(crate) controls: usize,
    pub(crate) noise_weights: Vec<f64>,
    /// From a point and the controls to the two ideals and the plant's mixture, flat.
    densities: Tape,
    /// Per state, whether values 2π apart are the same.
    pub angles: Vec<bool>,
    /// Per control, what the actuator can do. The plant gets a demand clipped to these.
    pub limits: Vec<Interval>,
}

impl Task {
    /// Records the densities as a function of a point of length `point`, and of `controls` controls.
    pub fn trace(
        point: usize,
        controls: usize,
        densities: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Densities<Var<'g>>,
    ) -> Result<Self, Error> {
        let graph = costate_autodiff::Graph::new();
        let Densities { plant, ideal_state, ideal_control } = densities(&graph.inputs(point), &graph.inputs(controls));
        let states = ideal_state.mean.len();
        let fits = |normal: &Normal<Var<'_>>, size: usize| {
            size > 0 && normal.mean.len() == size && normal.factor.iter().map(Vec::len).eq(1..=size)
        };
        let whole = !plant.components.is_empty() && plant.components.len() == plant.ln_weights.len();
        let sizes = [
            ("the ideal state", states <= point && fits(&ideal_state, states)),
            ("the ideal control", fits(&ideal_control, controls)),
            ("the plant's density", whole && plant.components.iter().all(|normal| fits(normal, states))),
        ];
        if let Some((name, _)) = sizes.iter().find(|(_, fits)| !fits) {
            return Err(Error::WrongSize((*name).to_owned()));
        }
        let noise_weights: Option<_> = plant.ln_weights.iter().map(|ln_weight| ln_weight.exp().value()).collect();
        Ok(Self {
            states,
            controls,
            noise_weights: noise_weights.ok_or(Error::VaryingWeights)?,
            densities: graph.finish(&[ideal_state.flat(), ideal_control.flat(), plant.flat()].concat()),
            angles: vec![false; states],
            limits: vec![Interval::ALL; controls],
        })
    }

    /// The same ideal for another plant, given as a function of the states and the controls.
    pub fn with_plant(
        &self,
        plant: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Mixture<Var<'g>>,
    ) -> Result<Self, Error> {
        let changed = Self::trace(self.point(), self.controls, |point, control| Densities {
            plant: plant(&point[..self.states], control),
            ..self.densities(point, control)
        })?;
        Ok(Self { angles: self.angles.clone(), limits: self.limits.clone(), ..changed })
    }

    /// The length of a point.
    pub(crate) fn point(&self) -> usize {
        self.densities.inputs() - self.controls
    }

    /// The densities at a point, for a control as it acts.
    pub fn densities<N: Number>(&self, point: &[N], control: &[N]) -> Densities<N> {
        let flat = self.densities.replay(point[0], &[point, control].concat());
        let (state, rest) = flat.split_at(self.states + triangle(self.states));
        let (control, plant) = rest.split_at(self.controls + triangle(self.controls));
        Densities {
            plant: Mixture::from_flat(self.states, plant),
            ideal_state: Normal::from_flat(self.states, state),
            ideal_control: Normal::from_flat(self.controls, control),
        }
    }

    /// `state − origin`, the short way round for angles.
    pub(crate) fn difference<N: Number>(&self, state: &[N], origin: &[N]) -> Vec<N> {
        let pairs = state.iter().zip(origin).zip(&self.angles);
        pairs.map(|((&state, &origin), &angle)| if angle { (state - origin).wrap() } else { state - origin }).collect()
    }

    /// A demand clipped to the limits.
    pub(crate) fn clipped<N: Number>(&self, demand: &[N]) -> Vec<N> {
        demand.iter().zip(&self.limits).map(|(&demand, limits)| limits.clip(demand)).collect()
    }

    /// One step under a `demand` drawn from `law`: the next state, and a sample of the step's divergence
    /// `KL(s ‖ sᴵ) + ln c − ln cᴵ`, whose long-run mean is the KL rate.
    ///
    /// `noise` holds a standard normal number per state, then one uniform in [0, 1) that picks the plant's component.
    pub fn step<N: Number>(&self, point: &[N], law: &Mixture<N>, demand: &[N], noise: &[N]) -> (Vec<N>, N) {
        let Densities { plant, ideal_state, ideal_control } = self.densities(point, &self.clipped(demand));
        let picked = plant.pick(noise[self.states]);
        let next = picked.draw(noise);
        let miss = Normal { mean: self.difference(&picked.mean, &ideal_state.mean), factor: picked.factor.clone() };
        let centred = Normal { mean: vec![point[0].constant(0.0); self.states], ..ideal_state };
        let mut divergence = miss.divergence(&centred) + law.ln_density(demand) - ideal_control.ln_density(demand);
        if plant.components.len() > 1 {
            // A mixture's entropy has no closed form, so its excess over the component's is sampled.
            divergence = divergence + plant.ln_density(&next) - picked.ln_density(&next);
        }
        (next, divergence)
    }
}
