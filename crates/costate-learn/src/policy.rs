//! A controller that is trained on a model, and what that model expects of it.

use costate_autodiff::{Tape, random};
use costate_controllers::design::Design;
use costate_controllers::{Controller, Port};
use costate_strategies::automatic;

use crate::experience::{Experience, Transition};
use crate::model::{Ending, Model, Objective};
use crate::statistics::{mean, median, quantile, span};

/// See [`Objective::new`]. Each is tried if the design refuses the one before.
const PULLS: [f64; 4] = [0.0, 0.03, 0.3, 3.0];
/// A run has settled once its cost stays this near that at rest, as a share of how far random actions leave it; or
/// within so many errors of the reward's formula, up to the last share.
const SETTLED: f64 = 0.02;
const REWARD_ERRORS: (f64, f64) = (3.0, 0.15);
/// It must stay so for these steps, and twice as many if it can fail; and for this share of all its steps.
const HOLD: usize = 15;
const HOLD_SHARE: f64 = 0.2;
/// Noise may add so many times its mean cost to that, but only up to this share of how far random actions leave rest.
const NOISY: (f64, f64) = (2.0, 0.5);
/// The steps on the model from which that mean is taken.
const NOISY_STEPS: usize = 200;
/// The horizons within which a run must settle on the model.
const HORIZONS: usize = 4;
/// In usual excesses: a step that earns this much more than rest shows that there is a better place. Where the
/// reward's formula is not known, one is enough, beyond that formula's errors.
const FAR_BETTER: f64 = 5.0;
/// The starts from which the LQR is tried.
const TRIED_STARTS: usize = 16;

pub struct Policy {
    /// From observations to actions.
    pub controller: Controller,
    pub objective: Objective,
    design: Design,
    /// By how much the cost of a step of random actions usually differs from that at rest, and that of a settled run may.
    pub usual_excess: f64,
    pub tolerance: f64,
    /// What the noise in the motion adds to the cost of a step at rest, as far as that is allowed for.
    pub noise_floor: f64,
}

/// An episode on the model.
pub struct Forecast {
    /// Per step, the cost above that at rest, until it settles or is given up.
    pub costs: Vec<f64>,
    pub settles: bool,
}

impl Policy {
    /// The clipped LQR of a model, or why that admits no controller.
    pub fn linear(model: &Model, experience: &Experience) -> Result<Self, String> {
        // An ending is no goal if half an episode at rest earns more than it pays.
        if let Some((shunning, prize)) = model.shunning()
            && let Ok(policy) = Self::designed(&shunning, experience)
            && let earned = policy.objective.reward(&policy.rest(&experience.starts[0])) - policy.tolerance
            && 0.5 * earned * model.horizon as f64 > prize.max(0.0)
        {
            return Ok(policy);
        }
        Self::designed(model, experience)
    }

    fn designed(model: &Model, experience: &Experience) -> Result<Self, String> {
        let mut first_refusal = None;
        for pull in PULLS {
            let Some(objective) = Objective::new(model, pull) else {
                return Err("the rewards do not depend on the observations, and no episode has ended, so nothing \
                            shows what to aim for; give a cost"
                    .to_owned());
            };
            let design = objective.problem().map_err(Into::into).and_then(|problem| Design::new(&problem));
            let refusal = match design.map(|design| Self::new(design, objective, experience)) {
                Ok(policy) if policy.aims_low(experience) => "no steady state earns what other steps have".to_owned(),
                Ok(policy) => return Ok(policy),
                Err(refusal) => refusal.to_string(),
            };
            first_refusal.get_or_insert(refusal);
        }
        // The remedy after the semicolon is for those who have a problem file.
        let refusal = first_refusal.unwrap_or_default();
        Err(format!("on the fitted model, {}", refusal.split(';').next().unwrap_or_default()))
    }

    fn new(design: Design, objective: Objective, experience: &Experience) -> Self {
        let port = |place: usize| {
            let seen = experience.transitions.iter().map(|it| &it.to).chain(&experience.starts);
            Port { name: format!("observation_{place}"), range: span(seen.map(|it| it[place])) }
        };
        let ports = (0..experience.spaces.observations.len()).map(port).collect();
        let controller = on_observations(design.linear(), &objective.model, ports);
        let mut policy = Self { controller, objective, design, usual_excess: 0.0, tolerance: 0.0, noise_floor: 0.0 };
        let random = experience.transitions.iter().filter(|it| it.random && !it.terminated);
        let usual = median(random.map(|it| {
            let arguments = policy.model().layout.arguments(&it.from, &it.action);
            (policy.objective.penalty(&arguments) - it.reward - policy.cost_at_rest(&it.from)).abs()
        }));
        let misfit = policy.misfit();
        (policy.usual_excess, policy.tolerance) = (usual, misfit.clamp(SETTLED * usual, REWARD_ERRORS.1 * usual));
        policy.noise_floor = policy.cost_of_noise(&experience.starts[0]).min(NOISY.1 / NOISY.0 * usual);
        policy.tolerance = policy.tolerance.max(NOISY.0 * policy.noise_floor);
        policy
    }

    /// The mean cost above that at rest of a run on the model that begins there, with the noise in its motion.
    fn cost_of_noise(&self, first: &[f64]) -> f64 {
        let (model, resting, mut running) = (self.model(), self.cost_at_rest(first), self.controller.start());
        let (mut observation, mut state, mut rng) = (first.to_vec(), self.rest(first), random::stream(0, 0));
        mean((0..NOISY_STEPS).map(|_| {
            model.layout.show(&state, &mut observation);
            let arguments = model.layout.arguments(&observation, &running.step(&observation, &[]));
            let next = model.next(&arguments).into_iter().zip(&model.noise.motion);
            state = next.map(|(value, noise)| value + noise * random::normal(&mut rng)).collect();
            (self.objective.cost_of(&arguments) - resting).abs()
        }))
    }

    /// The same for a plant on which the LQR will not do. See [`Model::broadened`].
    pub fn broadened(self, experience: &Experience) -> Self {
        let model = self.model().broadened(&self.rest(&experience.starts[0]), self.usual_excess);
        Self::linear(&model, experience).unwrap_or(self)
    }

    /// The same with a trained law. `observe` is told the share of the training that is done.
    pub fn trained(self, options: automatic::Options, observe: &mut dyn FnMut(f64)) -> Self {
        let trained = automatic::train(&self.design, &options, &mut |progress| observe(progress.done)).controller;
        Self { controller: on_observations(trained, &self.objective.model, self.controller.measurements), ..self }
    }

    pub fn model(&self) -> &Model {
        &self.objective.model
    }

    /// How far the reward's formula may be off.
    fn misfit(&self) -> f64 {
        REWARD_ERRORS.0 * self.model().reward.error * self.model().reward.size
    }

    /// The arguments at rest, with the goals of this observation.
    fn rest(&self, observation: &[f64]) -> Vec<f64> {
        let goal = self.model().layout.goal(observation);
        let (state, action) = self.design.mapped_rest(0.0, &goal);
        [state, action, goal].concat()
    }

    pub fn cost_at_rest(&self, observation: &[f64]) -> f64 {
        self.objective.cost_of(&self.rest(observation))
    }

    /// Whether it rests at the edge of where the model is trusted, with better rewards beyond.
    pub fn stops_short(&self, observation: &[f64]) -> bool {
        self.objective.is_beyond_trust(&self.rest(observation))
    }

    /// Whether a run with these costs above that at rest has settled.
    pub fn has_settled(&self, costs: &[f64]) -> bool {
        let hold = if matches!(self.model().ending, Ending::Failure(_)) { 2 * HOLD } else { HOLD };
        // Noisy rewards are averaged in spells that bring the noise well within the tolerance.
        let spell = (1.0 + (2.0 * self.model().noise.reward / self.tolerance).powi(2)).min(costs.len() as f64 + 1.0);
        let (spell, share) = (spell as usize, (HOLD_SHARE * costs.len() as f64) as usize);
        let Some(first) = costs.len().checked_sub(hold.max(share).max(2 * spell).next_multiple_of(spell)) else {
            return false;
        };
        mean(costs[first..].chunks(spell).map(|costs| mean(costs.iter().copied()).abs())) <= self.tolerance
    }

    /// The episode on the model from this first observation.
    pub fn forecast(&self, first: &[f64]) -> Forecast {
        let (model, resting, mut running) = (self.model(), self.cost_at_rest(first), self.controller.start());
        let (mut observation, mut costs) = (first.to_vec(), Vec::<f64>::new());
        while costs.len() < HORIZONS * model.horizon && costs.last().is_none_or(|cost| cost.is_finite()) {
            let arguments = model.layout.arguments(&observation, &running.step(&observation, &[]));
            costs.push(self.objective.cost_of(&arguments) - resting);
            model.layout.show(&model.next(&arguments), &mut observation);
            if self.has_settled(&costs) {
                return Forecast { costs, settles: true };
            }
        }
        Forecast { costs, settles: false }
    }

    /// The share of the first few of these observations from which it settles on the model.
    pub fn settling_share(&self, starts: &[Vec<f64>]) -> f64 {
        mean(starts.iter().take(TRIED_STARTS).map(|start| f64::from(self.forecast(start).settles)))
    }

    /// Whether its job is to reach a goal that ends the episode.
    pub fn seeks_an_ending(&self) -> bool {
        matches!(self.model().ending, Ending::Goal { .. })
    }

    /// Whether to settle is no success: random actions usually earn more than its rest, or a few steps far more.
    pub fn aims_low(&self, experience: &Experience) -> bool {
        let live = || experience.transitions.iter().filter(|it| !it.terminated);
        let lead = |it: &Transition| it.reward - self.objective.reward(&self.rest(&it.from));
        let (usual, best) = (median(live().filter(|it| it.random).map(lead)), quantile(live().map(lead), 0.99));
        let (model, far) = (self.model(), FAR_BETTER * self.usual_excess);
        let far = if model.may_hide_rewards() { far.min(self.usual_excess + self.misfit()) } else { far };
        (usual > self.tolerance || best > far) && !self.seeks_an_ending()
    }
}

/// A controller of the model's states and goals, behind the reading of those from an observation.
fn on_observations(on_states: Controller, model: &Model, measurements: Vec<Port>) -> Controller {
    let step = Tape::trace(measurements.len() + on_states.memory.len(), |graph, inputs| {
        let (observation, memory) = inputs.split_at(measurements.len());
        graph.call(&on_states.step, &[&model.layout.state(observation), &model.layout.goal(observation), memory])
    });
    let port = |(index, port): (usize, &Port)| Port { name: format!("action_{index}"), range: port.range };
    let controls = on_states.controls.iter().enumerate().map(port).collect();
    Controller { measurements, references: Vec::new(), controls, step, standby: None, ..on_states }
}
