//! The layouts of `controller.costate`. They are frozen, and so use no type from outside this folder.
//!
//! The encoding knows fields and variants only by their positions. To store more, add a version and a migration to it.

use serde::{Deserialize, Serialize};

use super::fixed::Fixed;

#[derive(Serialize, Deserialize)]
pub struct Version1 {
    pub controller: Controller,
    pub passed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Version2 {
    pub saved: Version1,
    pub origin: Option<Origin>,
    pub standby: Option<Tape>,
    pub actuation: Actuation,
    pub fixed: Option<Fixed>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Actuation {
    /// Each is its width, and the least and the greatest command.
    pub dead_bands: Vec<Option<[f64; 3]>>,
    pub tracking: Option<Tracking>,
}

#[derive(Serialize, Deserialize)]
pub struct Tracking {
    pub started: usize,
    /// Each is its first cell, and the one after its last.
    pub lines: Vec<[usize; 2]>,
    pub slopes: Vec<Vec<(usize, f64)>>,
}

#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub problem: String,
    pub checksum: u32,
    pub set: Vec<(String, f64)>,
    pub seed: u64,
    pub effort: f64,
    pub adaptive: bool,
    pub within: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Controller {
    pub dt: f64,
    pub measurements: Vec<Port>,
    pub references: Vec<Port>,
    pub controls: Vec<Port>,
    pub memory: Vec<Cell>,
    pub step: Tape,
    pub randomised: Option<Randomised>,
}

#[derive(Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub low: f64,
    pub high: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    pub learnt: bool,
    pub public: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Randomised {
    pub components: usize,
    pub density: Tape,
    pub sample: Tape,
}

#[derive(Serialize, Deserialize)]
pub struct Tape {
    pub inputs: usize,
    pub nodes: Vec<Node>,
    pub outputs: Vec<u32>,
    pub layers: Vec<Layer>,
    pub arrays: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
pub enum Node {
    Input(u32),
    Constant(f64),
    Unary(Unary, u32),
    Binary(Binary, [u32; 2]),
    IfLess([u32; 4]),
    LookUp { array: u32, index: u32 },
    Dense { layer: u32, arguments: Vec<u32> },
    Row { dense: u32, row: u32 },
}

#[derive(Serialize, Deserialize)]
pub enum Unary {
    Neg,
    Sin,
    Cos,
    Tanh,
    Exp,
    Ln,
    Sqrt,
    Abs,
    Atan,
    Floor,
    Squash,
}

#[derive(Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Pow,
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub columns: usize,
    /// By rows, each followed by its bias.
    pub weights: Vec<f64>,
    pub activation: Activation,
}

#[derive(Serialize, Deserialize)]
pub enum Activation {
    Linear,
    Squash,
}
