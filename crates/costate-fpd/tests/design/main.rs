//! Fully probabilistic design against closed forms, grids and differences.

mod automatic;
mod closed_form;
mod differences;
mod iteration;
mod model;
mod reference;
