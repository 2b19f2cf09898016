//! Saved and exported controllers, against the library's own evaluation.

mod controllers;
mod folders;
mod guards;
mod half;
mod onnx;
mod printed;
mod saved;
mod targets;
