//! Pushes the actor toward the records that its own runs fall far short of.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Frames, LANES, Lanes, Machine, Number, Pack};
use costate_controllers::design::Design;

use super::Batch;
use super::agent::Agent;
use super::records::{Record, Records};
use super::starts::Runs;

/// Frames of sixteen examples in one update.
const FRAMES: usize = 3;
/// In mean records: the gap beyond the usual one that gradients are left to close, and the most that a gap counts.
const SMALL_GAP: f64 = 0.03;
const LARGE_GAP: f64 = 0.3;
/// Above one, this favours the early steps of a run, which decide the way that it takes.
const EARLINESS: f64 = 1.3;
/// In reaches, how far beyond a limit an example may ask.
const FIRMNESS: f32 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct Imitation {
    actor: Frames,
    features: Machine<Batch>,
    /// The running sum of each record's chance to give an example.
    chances: Vec<f64>,
    /// One frame of examples. Per frame and control: the command to ask for, and how far past a limit the record asked.
    examples: Runs,
    commands: Vec<[Batch; 2]>,
    rng: Stream,
}

impl Imitation {
    pub fn new(design: &Design, agent: &Agent, features: Machine<Batch>, rng: Stream) -> Self {
        let (actor, examples) = (Frames::new(&agent.actor.network, FRAMES), Runs::new(design));
        let commands = vec![[Lanes::splat(0.0); 2]; FRAMES * agent.gains.len()];
        Self { actor, features, chances: Vec::new(), examples, commands, rng }
    }

    /// Chooses the records to learn from, given what the law's own runs cost.
    pub fn choose(&mut self, records: &Records, costs: &[f64]) {
        let gaps = records.gaps(costs);
        let usual = *gaps.clone().select_nth_unstable_by(gaps.len() / 2, f64::total_cmp).1;
        let mut sum = 0.0;
        let chance = |(gap, record): (&f64, &Record)| {
            sum += if record.path.is_empty() { 0.0 } else { (gap - usual - SMALL_GAP).clamp(0.0, LARGE_GAP) };
            sum
        };
        self.chances = gaps.iter().zip(&records.best).map(chance).collect();
    }

    /// The gradient that pushes the actor toward fresh examples with `force`, if any record is worth it.
    pub fn gradient(&mut self, records: &Records, agent: &Agent, force: f64) -> Option<&[f32]> {
        let total = *self.chances.last().filter(|&&total| total > 0.0)?;
        let (network, controls, zero) = (&agent.actor.network, agent.gains.len(), Lanes::splat(0.0));
        (0..FRAMES).for_each(|frame| self.draw(records, total, frame));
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

    /// Fills a frame with random steps of the chosen records.
    fn draw(&mut self, records: &Records, total: f64, frame: usize) {
        let Self { examples, chances, rng, .. } = self;
        let (state, controls) = (examples.errors.len() + examples.context.len(), self.commands.len() / FRAMES);
        for lane in 0..LANES {
            let drawn = total * (1.0 - random::uniform(rng, 0.0, 1.0));
            let mut steps = records.best[chances.partition_point(|&sum| sum < drawn)].path.chunks(state + 2 * controls);
            let place = steps.len() as f64 * random::uniform(rng, 0.0, 1.0).powf(EARLINESS);
            // A record may have been replaced since it was chosen, by one that starts at home.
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
