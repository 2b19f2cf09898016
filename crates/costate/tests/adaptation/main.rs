//! Adaptive controllers and estimators on the example problems.

mod estimation;
mod misfit;
mod recovery;
mod rig;
mod safety;
mod study;
