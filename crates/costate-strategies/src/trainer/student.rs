//! An agent with a smaller actor, which first copies the larger one and is then trained on with its critic.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Network};

use super::agent::Agent;
use super::imitation::{Examples, Imitation};
use super::settings::{Settings, Style};

/// The standard deviations of the sums and the biases of the last layer, at first.
const OUTPUT_SPREADS: (f64, f64) = (0.02, 0.0);
/// The optimiser's factors of forgetting while it copies.
const BETAS: (f32, f32) = (0.9, 0.98);

/// How an actor is copied.
struct Copying {
    /// The standard deviations of the sums and the biases of a hidden layer, at first.
    spreads: (f64, f64),
    /// The highest learning rate.
    rate: f64,
    /// Its updates, over those of the training that follows.
    length: usize,
}

impl Copying {
    /// An explorer's law jumps, and takes long, bold training to copy. A regulator's is smooth, and a large network
    /// that is trained as boldly grows ripples.
    fn new(style: Style, weights: usize) -> Self {
        match style {
            Style::Explore | Style::Unroll | Style::Choose => Self { spreads: (1.2, 0.6), rate: 0.06, length: 4 },
            Style::Regulate => Self { spreads: (0.5, 0.5), rate: (0.3 / (weights as f64).sqrt()).min(0.06), length: 1 },
        }
    }
}

impl Agent {
    /// What it set out from.
    pub fn style(&self) -> Style {
        if self.features.basin.is_some() { Style::Explore } else { Style::Regulate }
    }

    /// How many weights an actor with these hidden layers would have.
    pub fn weights_with(&self, hidden: &[usize]) -> usize {
        self.architecture(hidden).weights()
    }

    /// How many weights its actor has.
    pub fn weights(&self) -> usize {
        self.actor.network.weights.len()
    }

    /// The same critic, and an actor with these `hidden` layers that has been fitted to `examples` of this one's runs.
    pub fn distilled(&self, hidden: &[usize], examples: &dyn Examples, settings: &Settings, mut rng: Stream) -> Self {
        let Copying { spreads, rate, length } = Copying::new(self.style(), self.weights_with(hidden));
        let (spreads, updates) =
            ([vec![spreads; hidden.len()], vec![OUTPUT_SPREADS]].concat(), length * settings.updates);
        let mut student = self.clone();
        student.actor = self.actor.like(Network::random(self.architecture(hidden), &spreads, &mut rng), BETAS);
        let mut imitation = Imitation::new(&student, rng);
        for update in 0..updates {
            let gradient = imitation.gradient(examples, &student, 1.0);
            student.actor.descend(gradient.into_iter(), rate * settings.pace(update, updates));
        }
        student.actor = self.actor.like(student.actor.network, settings.betas);
        student
    }

    fn architecture(&self, hidden: &[usize]) -> Architecture {
        Architecture::with_linear_path(&[&[self.features.visible], hidden, &[self.gains.len()]].concat())
    }
}
