//! What to do: neural and linear control laws, their limits and their memory.

pub mod actor;
pub mod closed_loop;
mod controller;
pub mod design;
pub mod observer;

pub use controller::{Cell, Controller, MalformedController, Port, Randomised, Running};
