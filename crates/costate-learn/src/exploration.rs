//! Episodes without a controller.

use costate_autodiff::Number;
use costate_autodiff::random::{self, Stream};

use crate::environment::Error;
use crate::experience::Session;
use crate::statistics::span;

/// The lengths of episodes, and their shares of the actions' ranges, in turn.
const LENGTHS: [usize; 3] = [10, 15, 25];
const AMPLITUDES: [f64; 4] = [1.0, 0.3, 1.0, 0.1];
/// After so many episodes, every other one pumps energy in, for so many steps.
const PUMPING: (usize, usize) = (4, 60);
/// After each so many episodes they get twice as long, for a plant that is slow to show anything; but only so often.
const DOUBLING: (usize, usize) = (8, 4);
/// The longest spell for which a random action is held.
const LONGEST_HOLD: f64 = 12.0;
/// Noise of this share of the amplitude tells an action's effect from that of the state.
const JITTER: f64 = 0.1;
/// An episode ends once it earns less than the worst start did, by this many times that reward or the starts' spread.
/// Where a plant runs away, it teaches nothing that a controller needs.
const HOPELESS: f64 = 1.5;
const SHORTEST: usize = 3;

#[derive(Debug, Default)]
pub struct Explorer {
    /// The first reward of each episode.
    first_rewards: Vec<f64>,
    /// The episodes so far that did not pump, and those that did.
    plain: usize,
    pumped: usize,
}

impl Explorer {
    /// Takes so many steps, or all that are left.
    pub fn explore(&mut self, session: &mut Session<'_>, steps: usize, rng: &mut Stream) -> Result<(), Error> {
        let end = session.left.saturating_sub(steps);
        while session.left > end {
            let turn = self.plain;
            let pumps = turn >= PUMPING.0 + self.pumped;
            let (length, amplitude) = match pumps {
                true => (PUMPING.1, 1.0),
                false => (LENGTHS[turn % LENGTHS.len()], AMPLITUDES[turn % AMPLITUDES.len()]),
            };
            let length = (length << (turn / DOUBLING.0).min(DOUBLING.1)).min(session.left - end);
            self.episode(session, length, amplitude, pumps, rng)?;
            *if pumps { &mut self.pumped } else { &mut self.plain } += 1;
        }
        Ok(())
    }

    /// Each action is held for random spells. If it `pumps`, it is instead at the limit that goes with the change in
    /// one observation, as on a swing, which reaches far where random pushes cancel out.
    fn episode(
        &mut self,
        session: &mut Session<'_>,
        steps: usize,
        amplitude: f64,
        pumps: bool,
        rng: &mut Stream,
    ) -> Result<(), Error> {
        session.reset()?;
        let (bounds, mut before) = (session.experience.spaces.actions.clone(), session.observation.clone());
        let hold = LONGEST_HOLD.powf(random::uniform(rng, 0.0, 1.0));
        // The first action goes through every observation with either sign, and the others choose by chance.
        let choices = 2 * before.len();
        let drawn = (1..bounds.len()).map(|_| random::uniform(rng, 0.0, choices as f64) as usize);
        let feedbacks: Vec<usize> = [self.pumped].into_iter().chain(drawn).map(|choice| choice % choices).collect();
        let mut levels = vec![0.0; bounds.len()];
        while session.age < steps {
            for (level, feedback) in levels.iter_mut().zip(&feedbacks) {
                let (place, gain) = (feedback / 2, [1.0, -1.0][feedback % 2]);
                if pumps && session.age > 0 {
                    *level = gain * (session.observation[place] - before[place]).sign();
                } else if session.age == 0 || random::uniform(rng, 0.0, hold) < 1.0 {
                    *level = random::uniform(rng, -1.2, 1.2);
                }
            }
            let shares = levels.iter().map(|level| amplitude * (level + JITTER * random::normal(rng)));
            let action: Vec<f64> = shares.zip(&bounds).map(|(share, it)| it.middle() + share * it.radius()).collect();
            before.clone_from(&session.observation);
            let Some(step) = session.step(&action, true)? else { break };
            self.first_rewards.extend((session.age == 1).then_some(step.reward));
            let first = span(self.first_rewards.iter().copied());
            let is_hopeless = step.reward < first.low - HOPELESS * first.low.abs().max(2.0 * first.radius());
            if step.terminated || step.truncated || (is_hopeless && session.age >= SHORTEST) {
                break;
            }
        }
        Ok(())
    }
}
