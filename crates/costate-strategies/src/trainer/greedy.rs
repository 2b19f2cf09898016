//! Fitted value iteration: a window in which the policy chooses among a few commands by a critic of values.
//!
//! Each option is run one move ahead in the model, and is worth `Q = ℓ + γ J(x′)`. The critic learns the λ-returns of
//! the options that were taken (Watkins, 1989). Where the options leave commands open, the actor descends each one's `Q`.

use costate_autodiff::{Frames, Lanes, Machine, Number, Pack, random};
use costate_controllers::design::Layout;
use costate_controllers::task::Choices;
use costate_critics::target;
use rand::RngExt;

use super::agent::Agent;
use super::environment::Batch;
use super::episodes::Episodes;
use super::settings::Settings;
use super::update::{Findings, Update};
use super::window::Annealed;

/// The pull on an open command that is asked for beyond its reach, in mean lengths of `Qᵤ`.
const RESTRAINT: f64 = 0.2;

/// The move that each run has taken.
#[derive(Clone, Copy, Debug, Default)]
struct Move {
    /// Its worth is `known + weight × (guess + the critic's output)`.
    known: Batch,
    weight: Batch,
    guess: Batch,
    /// The worth of the best option, and one where another was taken in order to explore.
    best: Batch,
    explores: Batch,
}

pub(super) struct Greedy {
    layout: Layout,
    options: Vec<Vec<Option<f64>>>,
    floor: f64,
    episodes: Episodes,
    step: Machine<Batch>,
    outlook: Machine<Batch>,
    /// The outlook's pullback onto the commands, if the actor has any to give.
    pullback: Option<Machine<Batch>>,
    /// A frame per move. The critic has one more, for weighing options.
    actor: Frames,
    critic: Frames,
    moves: Vec<Move>,
    mean_q_u: f64,
    cost: Batch,
}

impl Greedy {
    pub fn new(
        agent: &Agent,
        settings: &Settings,
        choices: &Choices,
        step: Machine<Batch>,
        episodes: Episodes,
    ) -> Self {
        let (layout, moves, open) = (agent.features.layout, settings.window + 1, choices.open() > 0);
        let (outlook, pullback) = choices.outlook.split_pullback(if open { layout.controls } else { 0 });
        Self {
            layout,
            options: choices.options.clone(),
            floor: choices.floor,
            episodes,
            step,
            outlook: Machine::holding(&outlook, layout.controls..outlook.inputs()),
            pullback: open.then(|| Machine::new(&pullback)),
            actor: Frames::new(&agent.actor.network, moves),
            critic: Frames::new(&agent.critic.network, moves + 1),
            moves: vec![Move::default(); moves],
            mean_q_u: 0.0,
            cost: Batch::default(),
        }
    }

    /// Weighs every option. Leaves the commands that are taken in the step's inputs, and where they lead in the frame.
    #[inline(always)]
    fn choose(&mut self, agent: &Agent, frame: usize, chance: f64) -> Move {
        let (zero, controls, seen, scratch) =
            (Lanes::splat(0.0), self.layout.controls, agent.features.plain, self.moves.len());
        let Episodes { runs, rng, .. } = &mut self.episodes;
        let picks =
            Batch::from_fn(
                |_| if rng.random_bool(chance) { rng.random_range(0..self.options.len()) as f64 } else { -1.0 },
            );
        if self.pullback.is_some() {
            self.actor.feed(frame, &runs.errors);
            self.actor.forward(&agent.actor.network, frame..frame + 1);
        }
        self.outlook.inputs_mut()[controls..].copy_from_slice(&runs.errors);
        let (mut taken, mut least) =
            (Move { best: Lanes::splat(f64::INFINITY), ..Move::default() }, Lanes::splat(f64::INFINITY));
        let mut open = self.actor.outputs(frame).start;
        for number in 0..self.options.len() {
            let first_open = open;
            for (asked, given) in self.outlook.inputs_mut().iter_mut().zip(&self.options[number]) {
                let mut jitter = || Batch::from_fn(|_| chance * random::normal(&mut self.episodes.rng));
                *asked = given.map_or_else(|| self.actor.units[open] + jitter(), Lanes::splat);
                open += usize::from(given.is_none());
            }
            let outputs = if number == 0 { self.outlook.rerun() } else { self.outlook.resume() };
            let [known, weight, guess] = [0, 1, 2].map(|entry| outputs[seen + entry]);
            self.critic.feed(scratch, outputs);
            self.critic.forward(&agent.critic.network, scratch..scratch + 1);
            let future = guess + self.critic.units[self.critic.outputs(scratch).start] * agent.value_scale;
            let worth = (known + weight * future.max(Lanes::splat(self.floor))).finite_or(Lanes::splat(1e30));
            let rank = (picks - number as f64).abs().if_less(Lanes::splat(0.5), Lanes::splat(-1e30), worth);

            let (inputs, outputs) = self.outlook.inputs_and_outputs();
            let frame = self.critic.inputs(frame);
            let kept = (self.critic.units[frame].iter_mut().zip(outputs))
                .chain(self.step.inputs_mut()[self.layout.asked()].iter_mut().zip(&*inputs))
                .chain([&mut taken.known, &mut taken.weight, &mut taken.guess].into_iter().zip(&outputs[seen..]));
            for (kept, &new) in kept {
                *kept = rank.if_less(least, new.finite_or(zero), *kept);
            }
            (least, taken.best) = (least.min(rank), taken.best.min(worth));
            self.push_actor(agent, number, first_open, [weight, future]);
        }
        Move { explores: picks.if_less(zero, zero, zero + 1.0), ..taken }
    }

    /// Gives the outputs from `unit` on the slopes of the option that has just been weighed.
    #[inline(always)]
    fn push_actor(&mut self, agent: &Agent, option: usize, mut unit: usize, [weight, future]: [Batch; 2]) {
        let (Some(pullback), scratch, seen) = (&mut self.pullback, self.moves.len(), agent.features.plain) else {
            return;
        };
        let (output, one) = (self.critic.outputs(scratch).start, Lanes::splat(1.0));
        self.critic.signals[output] = weight * agent.value_scale;
        self.critic.dual(&agent.critic.network, scratch..scratch + 1);
        let by_observation = &self.critic.signals[self.critic.inputs(scratch)];
        let slopes = pullback.run(&[&self.outlook.outputs()[seen + 3..], by_observation, &[one, future, weight]]);
        for (control, slope) in slopes.iter().enumerate() {
            if self.options[option][control].is_none() {
                let (slope, asked) = (slope.finite_or(Lanes::splat(0.0)), self.actor.units[unit]);
                self.mean_q_u += 0.002 * (slope.abs().sum() / Batch::LANES as f64 - self.mean_q_u);
                let longest = Lanes::splat(5.0 * self.mean_q_u);
                self.actor.signals[unit] =
                    slope.clamp(-longest, longest) + (asked - asked.clamp(-one, one)) * (RESTRAINT * self.mean_q_u);
                unit += 1;
            }
        }
    }

    /// `J° = ℓ + γ J′`, from the last move back. A move that explores cuts the return short.
    #[inline(always)]
    fn sweep_back(&mut self, agent: &Agent, settings: &Settings) {
        let (zero, mut later) = (Lanes::splat(0.0), self.moves[settings.window].best);
        self.critic.forward(&agent.critic.network, 0..settings.window);
        for (frame, taken) in self.moves[..settings.window].iter().enumerate().rev() {
            let output = self.critic.outputs(frame).start;
            let error = (self.critic.units[output] + (taken.guess - later) / agent.value_scale).finite_or(zero);
            let error = error.clamp(Lanes::splat(-settings.huber), Lanes::splat(settings.huber));
            self.critic.signals[output] = zero.if_less(taken.weight, error, zero);
            let returned = target::blended(target::value(taken.known, taken.weight, later), taken.best, settings.mix);
            later = zero.if_less(taken.explores, taken.best, returned);
        }
    }
}

impl Update for Greedy {
    fn run(&mut self, agent: &Agent, settings: &Settings, annealed: Annealed<'_>) {
        let (layout, mut going) = (self.layout, Lanes::splat(1.0));
        self.cost = Batch::default();
        costate_autodiff::vectorised!(_ => {
            for frame in 0..=settings.window {
                self.moves[frame] = self.choose(agent, frame, annealed.exploration_noise);
                if frame < settings.window {
                    let (Episodes { runs, rng, .. }, inputs) = (&mut self.episodes, self.step.inputs_mut());
                    inputs[..layout.errors].copy_from_slice(&runs.errors);
                    inputs[layout.noise()].iter_mut().for_each(|noise| *noise = Lanes::from_fn(|_| random::normal(rng)));
                    let outputs = self.step.rerun();
                    runs.errors.copy_from_slice(&outputs[..layout.errors]);
                    self.cost = self.cost + outputs[layout.cost()].finite_or(Batch::default());
                    going = Batch::default().if_less(self.moves[frame].weight, going, Batch::default());
                }
            }
            self.sweep_back(agent, settings);
        });
        self.critic.backpropagate(&agent.critic.network, 0..settings.window);
        if self.pullback.is_some() {
            self.actor.backpropagate(&agent.actor.network, 0..settings.window + 1);
        }
        // A run that has ended counts as one that has strayed.
        let far = |seen: &Batch| Batch::default().if_less(going, *seen, Lanes::splat(f64::INFINITY));
        let last: Vec<Batch> = self.episodes.runs.errors[..agent.features.plain].iter().map(far).collect();
        self.episodes.reset(agent, settings, &last, annealed.hard_starts);
    }

    fn findings(&self) -> Findings<'_> {
        let (actor_gradient, critic_gradient) = (&self.actor.gradient, &self.critic.gradient);
        Findings { actor_gradient, critic_gradient, mean_q_u: self.mean_q_u, cost: self.cost.sum(), forgone: 0.0 }
    }
}
