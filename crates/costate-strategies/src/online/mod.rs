//! Learning one step at a time, as in Lendaris and Shannon: any critic, under any strategy, on any plant.
//!
//! A [`Learner`] holds an actor, a critic, a model and a [`Strategy`]. Drive it from your own loop with
//! [`Learner::act`] and [`Learner::learn`], or give it a [`Plan`] of lessons. Over `f64` it is one learner; over
//! `Lanes` it is sixteen independent trials.

mod divergence;
mod learner;
mod lessons;
mod preview;
mod strategy;

pub use costate_controllers::actor::{ActorSettings, Sense};
pub use costate_critics::{CriticSettings, Input, Kind, NetworkSettings, SetupError, model};
pub use divergence::{Cause, Divergence};
pub use learner::{Learner, Settings};
pub use lessons::{Lesson, Plan, PlanError};
pub use preview::Preview;
pub use strategy::{Judge, Moves, Schedule, Strategy};
