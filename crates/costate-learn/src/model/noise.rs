//! What a model leaves unexplained because it is chance.

use super::{Model, Noise};
use crate::experience::{Experience, Transition};
use crate::statistics::{median, root_mean_square};

/// Errors are chance if each says less than this of the next. Those of a wrong formula or a hidden state last.
const CORRELATED: f64 = 0.25;
/// The standard deviation of a normal number, over the median of its size.
const PER_MEDIAN: f64 = 1.48;

impl Noise {
    pub fn find(model: &Model, experience: &Experience) -> Self {
        let errors = |it: &Transition| {
            let [before, after] = [&it.from, &it.to].map(|seen| model.layout.arguments(seen, &it.action));
            let motion = model.layout.states.iter().zip(&after).zip(model.next(&before));
            let reward = it.reward - model.reward.at(if model.pays_after { &after } else { &before });
            motion.map(|((reading, &real), foretold)| reading.difference(real, foretold)).chain([reward]).collect()
        };
        let errors: Vec<Vec<f64>> = experience.transitions.iter().map(errors).collect();
        let follows = |&at: &usize| experience.transitions[at - 1].to == experience.transitions[at].from;
        let successive: Vec<usize> = (1..errors.len()).filter(follows).collect();
        let white = |column: usize| {
            // By medians, which a few collisions or endings do not move.
            let [sum, difference] = [1.0, -1.0].map(|sign| {
                median(successive.iter().map(|&at| (errors[at][column] + sign * errors[at - 1][column]).abs()))
            });
            let is_white = sum.powi(2) - difference.powi(2) < CORRELATED * (sum.powi(2) + difference.powi(2));
            if is_white { PER_MEDIAN * root_mean_square([sum, difference]) / 2_f64.sqrt() } else { 0.0 }
        };
        let states = model.layout.states.len();
        Self { motion: (0..states).map(white).collect(), reward: white(states) }
    }
}
