//! Pulls the actor toward examples, where gradients cannot see that another way would be cheaper.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Frames, LANES, Lanes, Machine, Number, Pack};

use super::agent::Agent;
use super::environment::{Batch, Runs};

/// Frames of sixteen examples in one update.
const FRAMES: usize = 3;
/// Above one, this favours the early steps of a run, which decide the way that it takes.
const EARLINESS: f64 = 1.3;
/// In reaches, how far beyond a limit an example may ask.
const FIRMNESS: f32 = 0.2;

/// Runs that are better than the actor's own.
pub trait Examples {
    /// Per run, the sum of its own and the earlier runs' chances to give an example.
    fn chances(&self) -> &[f64];

    /// A run's steps. Each holds the errors, the context, the commands asked for, and those given.
    fn path(&self, run: usize) -> &[f32];
}

/// Makes a gradient of [`Examples`], for a [`Guide`](super::Guide).
#[derive(Clone, Debug)]
pub struct Imitation {
    actor: Frames,
    features: Machine<Batch>,
    /// One frame of examples. Per frame and control: the command to ask for, and how far past a limit the example asked.
    examples: Runs,
    commands: Vec<[Batch; 2]>,
    rng: Stream,
}

impl Imitation {
    /// It draws its examples from `rng`.
    pub fn new(agent: &Agent, rng: Stream) -> Self {
        let (actor, examples) = (Frames::new(&agent.actor.network, FRAMES), Runs::new(agent.features.layout));
        let commands = vec![[Lanes::splat(0.0); 2]; FRAMES * agent.gains.len()];
        Self { actor, features: Machine::new(&agent.features.tape()), examples, commands, rng }
    }

    /// The gradient that pushes the actor toward fresh examples with `force`, if any run is worth it.
    pub fn gradient(&mut self, runs: &dyn Examples, agent: &Agent, force: f64) -> Option<&[f32]> {
        let total = *runs.chances().last().filter(|&&total| total > 0.0)?;
        let (network, controls, zero) = (&agent.actor.network, agent.gains.len(), Lanes::splat(0.0));
        (0..FRAMES).for_each(|frame| self.draw(runs, total, frame));
        self.actor.forward(network, 0..FRAMES);
        for frame in 0..FRAMES {
            let (seen, outputs) = (&self.actor.units[self.actor.inputs(frame)], self.actor.outputs(frame));
            let open = agent.features.gate().map_or(Lanes::splat(1.0), |gate| seen[gate]);
            for (control, unit) in outputs.enumerate() {
                let [command, beyond] = self.commands[frame * controls + control];
                let short = command - agent.command(control, self.actor.units[unit], seen);
                // Asking for even more than a limit allows does no harm.
                let short = (short * beyond).if_less(Lanes::splat(-1e-5), zero, short);
                self.actor.signals[unit] = short.clamp(Lanes::splat(-1.0), Lanes::splat(1.0)) * open * -force;
            }
        }
        self.actor.backpropagate(network, 0..FRAMES);
        Some(&self.actor.gradient)
    }

    /// Fills a frame with random steps of the chosen runs.
    fn draw(&mut self, runs: &dyn Examples, total: f64, frame: usize) {
        let (examples, rng, chances) = (&mut self.examples, &mut self.rng, runs.chances());
        let (state, controls) = (examples.errors.len() + examples.context.len(), self.commands.len() / FRAMES);
        for lane in 0..LANES {
            let drawn = total * (1.0 - random::uniform(rng, 0.0, 1.0));
            let mut steps = runs.path(chances.partition_point(|&sum| sum < drawn)).chunks(state + 2 * controls);
            let place = steps.len() as f64 * random::uniform(rng, 0.0, 1.0).powf(EARLINESS);
            // A run may have been replaced since it was chosen, by one that starts at home.
            let Some(step) = steps.nth(place as usize) else { continue };
            examples.set(lane, step.iter().copied());
            for (control, [command, beyond]) in self.commands[frame * controls..][..controls].iter_mut().enumerate() {
                let (asked, given) = (step[state + control], step[state + controls + control]);
                command.0[lane] = given + (asked - given).clamp(-FIRMNESS, FIRMNESS);
                beyond.0[lane] = asked - given;
            }
        }
        self.actor.feed(frame, self.features.run(&[&examples.errors, &examples.context]));
    }
}
