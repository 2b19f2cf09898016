//! Saved controllers, and controllers printed as C, Rust and ONNX.
