//! Adaptive controllers and estimators on the example problems.

mod estimation;
mod recovery;
mod rig;
mod safety;
mod study;
