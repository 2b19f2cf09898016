//! The chapter's own critic for Narendra's plant, which learns two steps late, built from the libraries' public parts.

use std::collections::VecDeque;

use anyhow::Result;
use costate_autodiff::{Activation, Dual, LANES, Pack, random};
use costate_controllers::actor::Actor;
use costate_critics::model::{Model, Simulator, Sizes, Step};
use costate_critics::{Law, OnlineNetwork, When, target};
use costate_plants::chapter::Narendra;
use costate_strategies::online::Plan;

use super::Sixteen;
use super::study::{PLANT, RUNAWAY, Tracker, Writer, network, settings};

/// Which `x₂` the critic is shown, beside `x₁(t+1)` and the two references.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `x₂(t+2)`, which the control at `t` decides.
    Aligned,
    /// `x₂(t+1)`, as printed.
    Literal,
}

/// The usual actor, and a 4-6-2 critic of `∂J(t)/∂x₁(t+1)` and `∂J(t)/∂x₂(t+2)`.
#[derive(Clone)]
pub struct Delayed {
    form: Form,
    actor: Actor<Sixteen>,
    critic: OnlineNetwork<Sixteen>,
    diverged: [bool; LANES],
}

/// What a step leaves for later.
struct Record {
    seen: [Sixteen; 4],
    misses: [Sixteen; 2],
    /// `∂J(t)/∂x₁(t)` and `∂J(t)/∂x₂(t)`.
    costate: [Sixteen; 2],
}

impl Delayed {
    pub fn new(form: Form, first_trial: u64) -> Result<Self> {
        let settings = settings(first_trial);
        let mut streams: Vec<_> =
            (first_trial..).take(LANES).map(|trial| random::stream(settings.seed, trial)).collect();
        let actor = Actor::new(&settings.actor, Model::<Sixteen>::sizes(&PLANT), &mut streams)?;
        let (critic, sizes) = (network(&Narendra::RANGES[..2], 0.01), Sizes { states: 2, controls: 0, references: 2 });
        let critic = OnlineNetwork::new(&critic, sizes, (Activation::Linear, &[1.0; 2]), &mut streams)?;
        Ok(Self { form, actor, critic, diverged: [false; LANES] })
    }

    /// Trains the actor at once, and returns what the critic will need.
    fn improve_actor(&mut self, step: &Step<Sixteen>) -> Record {
        let (next, reference) = (step.next_state(), step.reference());
        let later = Narendra::second_output(Dual::<_, 1>::variable(next[2], 0));
        let misses = [next[0] - reference[0], later.value - reference[1]];
        let seen =
            [next[0], if self.form == Form::Aligned { later.value } else { next[1] }, reference[0], reference[1]];
        // This critic's outputs include the slopes of the step's own utility, which the model adds again.
        let outputs = self.critic.forward(When::Next, &seen);
        let [first, second] = [0, 1].map(|output| outputs[output] - misses[output] * 2.0);
        let (zero, mut slopes) = (Sixteen::default(), [Sixteen::default(); 5]);
        { PLANT }.pull_back(step, &[first, zero, second * later.slopes[0]], &mut slopes);
        let through_law = self.actor.pull_back(When::Now, &slopes[3..]);
        let costate = [0, 1].map(|state| target::costate(slopes[state], through_law[state]));
        self.actor.improve(&slopes[3..]);
        Record { seen, misses, costate }
    }

    /// Trains the critic on the oldest of three records, whose target is now complete.
    fn train_critic(&mut self, records: &VecDeque<Record>) {
        let outputs = self.critic.forward(When::Now, &records[0].seen);
        let error =
            |output: usize| records[0].misses[output] * 2.0 + records[output + 1].costate[output] - outputs[output];
        let errors = [error(0), error(1)];
        self.critic.learn(&errors, 1.0);
    }
}

impl Tracker for Delayed {
    fn track(&mut self, plan: &Plan, references: Writer<'_>, observe: &mut dyn FnMut(&Step<Sixteen>)) -> Result<()> {
        let (sizes, zero, mut records) = (Model::<Sixteen>::sizes(&PLANT), Sixteen::default(), VecDeque::new());
        let mut step = Step { sizes, point: vec![zero; sizes.point()], next: vec![zero; 3], utility: zero };
        for _ in 0..plan.lessons[0].steps {
            references(&mut step.point[5..]);
            let controls = self.actor.act(When::Now, &step.point);
            step.point[3..5].copy_from_slice(controls);
            { PLANT }.step(&step.point, &mut step.next);
            observe(&step);
            for (lane, diverged) in self.diverged.iter_mut().enumerate() {
                *diverged |= !(0.0..RUNAWAY * Narendra::RANGES[0]).contains(&step.next[0].lane(lane).abs());
            }
            if plan.learning {
                records.push_back(self.improve_actor(&step));
                if records.len() == 3 {
                    self.train_critic(&records);
                    records.pop_front();
                }
            }
            step.point[..3].copy_from_slice(&step.next);
        }
        Ok(())
    }

    fn diverged(&self, lane: usize) -> bool {
        self.diverged[lane]
    }
}
