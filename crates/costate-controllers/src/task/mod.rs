//! What [`Design`](crate::design::Design) is to regulation, for a problem with a task. It needs no rest point.
//!
//! A controller forms a *belief* from its readings and its memory, runs that forward through the dead time, and shows
//! its networks an *observation* of it. [`TaskDesign::training`] closes that loop around the plant on one tape, with the
//! estimator inside, and [`TaskDesign::controller`] puts the same pieces around a trained [`Policy`].

mod arrival;
mod belief;
mod design;
mod estimator;
mod observation;
mod optimiser;
mod outlook;
mod prices;
mod program;
mod refusal;
mod scales;
mod training;
mod world;

pub use design::TaskDesign;
pub use optimiser::{OpenLoop, Plan};
pub use outlook::{Choices, Lookahead};
pub use prices::Strictness;
pub use program::{DONE, Policy};
pub use refusal::TaskRefusal;
pub use training::{Method, Training};
