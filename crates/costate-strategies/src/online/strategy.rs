//! When the critic and the actor learn, and from which copy of each.

use std::num::NonZeroU64;

/// Which critic looks ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judge {
    /// The one that is learning.
    Live,
    /// Its copy from the last [`Moves::freeze_critic`], or from the start.
    Frozen,
}

/// What a [`Strategy`] may do with the step just taken.
pub trait Moves {
    /// How many steps were learnt from before this one. It runs on through drops and lessons.
    fn count(&self) -> u64;
    /// Finds the critic's target and the advice to the actor, for the moves that follow. Without it, they ask the live
    /// critic.
    fn assess(&mut self, judge: Judge);
    /// Moves the live critic toward the target.
    fn train_critic(&mut self);
    /// Moves the actor as advised.
    fn train_actor(&mut self);
    /// Moves the actor's shadow as advised. The shadow starts as a copy, and controls nothing.
    fn train_shadow_actor(&mut self);
    /// Copies the live critic into the frozen one.
    fn freeze_critic(&mut self);
    /// Copies the shadow into the actor.
    fn adopt_shadow_actor(&mut self);
    /// The largest error of the critic's outputs when it was last trained, over all trials that have not diverged.
    fn critic_error(&self) -> f64;
}

/// Decides what is learnt from each step. A closure that takes `&mut dyn Moves` is one.
pub trait Strategy {
    /// Makes the moves for one step.
    fn learn(&mut self, moves: &mut dyn Moves);
}

impl<F: FnMut(&mut dyn Moves)> Strategy for F {
    fn learn(&mut self, moves: &mut dyn Moves) {
        self(moves);
    }
}

/// The chapter's strategies, each but the first with the steps in its epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Both learn at every step.
    #[default]
    Classical,
    /// The critic learns for an epoch, and then the actor.
    FlipFlop(NonZeroU64),
    /// Both learn at every step from a critic that is frozen anew after each epoch.
    ShadowCriticA(NonZeroU64),
    /// The same, but the actor asks the critic that has just learnt.
    ShadowCriticB(NonZeroU64),
    /// A shadow of the actor learns, and takes over after each epoch. It often diverges on Narendra's plant.
    ShadowController(NonZeroU64),
}

impl Schedule {
    /// An epoch that works on both of the chapter's plants. Long ones do harm.
    pub const EPOCH: NonZeroU64 = NonZeroU64::new(5).unwrap();

    /// All five, with the same epoch.
    pub fn all(epoch: NonZeroU64) -> [Self; 5] {
        [
            Self::Classical,
            Self::FlipFlop(epoch),
            Self::ShadowCriticA(epoch),
            Self::ShadowCriticB(epoch),
            Self::ShadowController(epoch),
        ]
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Classical => "Classical",
            Self::FlipFlop(_) => "Flip/Flop",
            Self::ShadowCriticA(_) => "Shadow Critic a",
            Self::ShadowCriticB(_) => "Shadow Critic b",
            Self::ShadowController(_) => "Shadow Controller",
        })
    }
}

impl Strategy for Schedule {
    fn learn(&mut self, moves: &mut dyn Moves) {
        let count = moves.count();
        match *self {
            Self::Classical => {
                moves.assess(Judge::Live);
                moves.train_actor();
                moves.train_critic();
            }
            Self::FlipFlop(epoch) => {
                moves.assess(Judge::Live);
                if (count / epoch).is_multiple_of(2) { moves.train_critic() } else { moves.train_actor() }
            }
            Self::ShadowCriticA(epoch) | Self::ShadowCriticB(epoch) => {
                moves.assess(Judge::Frozen);
                moves.train_critic();
                if matches!(self, Self::ShadowCriticB(_)) {
                    moves.assess(Judge::Live);
                }
                moves.train_actor();
                if (count + 1) % epoch == 0 {
                    moves.freeze_critic();
                }
            }
            Self::ShadowController(epoch) => {
                moves.assess(Judge::Live);
                moves.train_critic();
                moves.train_shadow_actor();
                if (count + 1) % epoch == 0 {
                    moves.adopt_shadow_actor();
                }
            }
        }
    }
}
