//! A search for shortcuts. Gradients refine the way that a law already takes, and cannot see that one swing fewer,
//! begun the other way, would be cheaper. A scout tries such openings, and the actor imitates those that pay.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Number, Pack};
use rand::RngExt;

use super::Batch;
use super::agent::Agent;
use super::crew::Ranking;
use super::frames::Frames;
use super::search::Search;
use super::starts::Runs;
use super::trial::Trial;

/// Frames of examples kept; new ones replace the oldest.
const FRAMES: usize = 3;
/// Steps of an opening that become examples.
const EXAMPLES: usize = 4;
/// Starts tried in one search, and the share of its weight that an example keeps from one search to the next.
const STARTS: usize = 8;
const FADING: f64 = 0.75;
/// In horizons.
const LONGEST_SPELL: f64 = 0.12;
/// An opening must save this share of the cost.
const WORTHWHILE: f64 = 0.02;

/// Two spells of full commands, after which the law takes over.
#[derive(Clone, Copy, Debug, Default)]
struct Opening {
    turn: usize,
    end: usize,
    /// A bit per control: its direction in the first spell. In the second it is reversed.
    directions: u64,
}

impl Opening {
    fn direction(self, count: usize, control: usize) -> f64 {
        if (self.directions >> (control % 64) & 1 == 0) == (count < self.turn) { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Scout {
    rng: Stream,
    ranking: Ranking,
    /// The examples: what the actor saw, and per control the command given and its direction, which is zero if unused.
    pub actor: Frames,
    commands: Vec<[Batch; 2]>,
    written: usize,
}

impl Scout {
    pub fn new(agent: &Agent, ranking: Ranking, rng: Stream) -> Self {
        let actor = Frames::new(&agent.actor.network, FRAMES);
        let commands = vec![[Lanes::splat(0.0); 2]; FRAMES * agent.gains.len()];
        Self { rng, ranking, actor, commands, written: 0 }
    }

    /// Tries fifteen openings from each of a few costly starts.
    pub fn search(&mut self, search: &Search<'_>, agent: &Agent) {
        let (design, layout) = (search.design, search.design.layout());
        let (mut trial, horizon) = (Trial::new(design, &agent.law(design), search.step.clone()), search.pilot.horizon);
        let (mut runs, mut path) = (Runs::new(design), Vec::new());
        self.commands.iter_mut().for_each(|[_, direction]| *direction = *direction * FADING);
        for _ in 0..STARTS {
            let costliest = self.ranking.draw(agent, &mut self.rng)[0];
            (0..LANES).for_each(|lane| runs.set(lane, self.ranking.runs.lane(costliest)));
            let mut openings = [Opening::default(); LANES];
            for opening in &mut openings[1..] {
                let mut spell =
                    || (horizon as f64 * LONGEST_SPELL * random::uniform(&mut self.rng, 0.0, 1.0).powi(2)) as usize + 1;
                let (turn, second) = (spell(), spell());
                *opening = Opening {
                    turn,
                    end: turn + second * usize::from(self.rng.random_bool(0.5)),
                    directions: self.rng.random(),
                };
            }
            let longest = openings.iter().map(|opening| opening.end).max().unwrap_or(0);
            path.clear();
            let steer = |count: usize, asked: &mut [Batch]| {
                for (lane, opening) in openings.iter().enumerate().filter(|(_, opening)| count < opening.end) {
                    for (control, asked) in asked.iter_mut().enumerate() {
                        asked.set_lane(lane, 2.0 * agent.gains[control] * opening.direction(count, control));
                    }
                }
            };
            let watch = |count: usize, errors: &[Batch], outputs: &[Batch]| {
                if count < longest {
                    path.extend(errors.iter().chain(&outputs[layout.given()]));
                }
            };
            let costs = trial.run_steered(&runs, (horizon * 2 / 3, 0.2), &mut self.rng, steer, watch).cost;
            let best = (0..LANES).fold(0, |best, lane| if costs.lane(lane) < costs.lane(best) { lane } else { best });
            if costs.lane(best) < costs.lane(0) - WORTHWHILE * costs.lane(0).abs() {
                self.remember(agent, &runs, &path, best, openings[best]);
            }
        }
    }

    /// Keeps a few steps of one lane's opening. `path` holds each step's errors and commands.
    fn remember(&mut self, agent: &Agent, runs: &Runs, path: &[Batch], lane: usize, opening: Opening) {
        let (errors, controls) = (runs.errors.len(), agent.gains.len());
        for count in (0..EXAMPLES).map(|example| example * opening.end / EXAMPLES) {
            let Some(step) = path.chunks_exact(errors + controls).nth(count) else { return };
            let (frame, place) = (self.written / LANES % FRAMES, self.written % LANES);
            let (seen, inputs) =
                (self.ranking.features.run(&[&step[..errors], &runs.context]), self.actor.inputs(frame));
            self.actor.units[inputs].iter_mut().zip(seen).for_each(|(unit, seen)| unit.0[place] = seen.0[lane]);
            for (control, [command, direction]) in self.commands[frame * controls..][..controls].iter_mut().enumerate()
            {
                command.0[place] = step[errors + control].0[lane];
                direction.set_lane(place, opening.direction(count, control));
            }
            self.written += 1;
        }
    }

    /// Leaves the gradient that pushes the actor, with `force`, wherever it asks for less than an example gave.
    pub fn imitate(&mut self, agent: &Agent, force: f64) {
        let (network, frames) = (&agent.actor.network, self.written.div_ceil(LANES).min(FRAMES));
        self.actor.forward(network, 0..frames);
        for frame in 0..frames {
            let (seen, outputs) = (&self.actor.units[self.actor.inputs(frame)], self.actor.outputs(frame));
            let open = agent.features.gate().map_or(Lanes::splat(1.0), |gate| seen[gate]);
            for (control, unit) in outputs.enumerate() {
                let [command, direction] = self.commands[frame * agent.gains.len() + control];
                let short = (command - agent.command(control, self.actor.units[unit], seen)) * direction.sign();
                self.actor.signals[unit] =
                    short.clamp(Lanes::splat(0.0), Lanes::splat(1.0)) * direction * open * -force;
            }
        }
        self.actor.dual(network, 0..frames);
        let span = self.actor.span(0..frames);
        self.actor.gradient.fill(0.0);
        network.add_gradient(&self.actor.units[span.clone()], &self.actor.signals[span], &mut self.actor.gradient);
    }
}
