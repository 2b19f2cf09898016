//! Saved and exported controllers, against the library's own evaluation.

mod controllers;
mod onnx;
mod printed;
mod saved;
mod targets;
