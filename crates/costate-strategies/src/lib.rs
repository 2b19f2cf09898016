//! When critic and controller learn: the classical schedules, the automatic trainer and on-line adaptation.

pub mod adaptive;
pub mod automatic;
pub mod online;
