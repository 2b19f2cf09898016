//! Sixteen plants at once, whose parameters, states and sensors a test may interfere with.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Pack};
use costate_controllers::closed_loop::Start;
use costate_controllers::design::Design;
use costate_controllers::{Controller, Running};
use costate_equations::ProblemFile;
use costate_strategies::adaptive::{self, Adaptive};
use costate_strategies::automatic::Options;

/// The standard deviation of each reading, in scales.
const SENSOR_NOISE: f64 = 1e-3;

pub type Packs = Vec<Lanes<f64>>;

/// An example problem, with some parameters changed.
pub fn example(name: &str, changes: &[(&str, f64)]) -> Design {
    let file = ProblemFile::open(format!("{}/problems/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    Design::new(&changes.iter().fold(file, |file, &(name, value)| file.set(name, value)).problem().unwrap()).unwrap()
}

pub fn train(design: &Design, seed: u64, effort: f64) -> Adaptive {
    adaptive::train(design, &Options { seed, effort }, &mut |_| {}).unwrap()
}

/// One start for each lane.
pub fn random_starts(design: &Design, rng: &mut Stream) -> Vec<Start> {
    let problem = design.problem();
    let draw = |_| {
        let state: Vec<f64> = problem.states.iter().map(|state| state.start.draw(rng)).collect();
        let reference: Vec<f64> = problem.references.iter().map(|reference| reference.range.draw(rng)).collect();
        Start::new(problem, &state, &reference, &design.rest(&reference).control)
    };
    (0..LANES).map(draw).collect()
}

pub struct Rig<'a> {
    pub design: &'a Design,
    controller: &'a Controller,
    pub running: Running,
    pub state: Packs,
    pub reference: Packs,
    pub parameter: Packs,
    pub cost: Lanes<f64>,
    pub rng: Stream,
    step: Machine<Lanes<f64>>,
    stage_cost: Machine<Lanes<f64>>,
}

impl<'a> Rig<'a> {
    /// The controller as shipped, on the plant of `design`, at random starts.
    pub fn new(design: &'a Design, controller: &'a Controller, seed: u64) -> Self {
        let mut rig = Self {
            design,
            controller,
            running: controller.start(),
            state: Vec::new(),
            reference: Vec::new(),
            parameter: design.problem().parameters.iter().map(|parameter| Lanes::splat(parameter.value)).collect(),
            cost: Lanes::default(),
            rng: random::stream(seed, 0),
            step: Machine::new(&design.sampled().step),
            stage_cost: Machine::new(&design.problem().cost()),
        };
        rig.restart();
        rig
    }

    pub fn restart(&mut self) {
        let (problem, rng) = (self.design.problem(), &mut self.rng);
        self.state = problem.states.iter().map(|state| Lanes::from_fn(|_| state.start.draw(rng))).collect();
        self.reference = problem.references.iter().map(|it| Lanes::from_fn(|_| it.range.draw(rng))).collect();
        self.cost = Lanes::default();
        self.running.restart();
    }

    /// The states through noisy sensors.
    pub fn read(&mut self) -> Packs {
        let noisy = |(&state, &scale)| state + Lanes::from_fn(|_| SENSOR_NOISE * scale * random::normal(&mut self.rng));
        self.state.iter().zip(self.design.scales()).map::<Lanes<f64>, _>(noisy).collect()
    }

    /// One step, in which the controller is shown these readings.
    pub fn step(&mut self, readings: &[Lanes<f64>]) {
        let narrow = |packs: &[Lanes<f64>]| packs.iter().map(|pack| pack.cast()).collect::<Vec<_>>();
        let commands = self.running.step_lanes(&narrow(readings), &narrow(&self.reference));
        let commands: Packs = commands.iter().map(|command| command.cast()).collect();
        for (commands, port) in commands.iter().zip(&self.controller.controls) {
            assert!(commands.0.iter().all(|&command| port.range.contains(command)), "{commands:?}");
        }
        let at =
            [&self.state[..], &commands, &self.reference, &self.parameter, &vec![Lanes::default(); commands.len()]];
        self.cost = self.cost + self.stage_cost.run(&at)[0];
        self.state = self.step.run(&at)[..self.state.len()].to_vec();
    }

    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let readings = self.read();
            self.step(&readings);
        }
    }

    /// The public cell of this name.
    pub fn cell(&mut self, name: &str) -> &mut Lanes<f32> {
        &mut self.running.memory[cell(self.controller, name)]
    }
}

/// The place in memory of the public cell of this name.
pub fn cell(controller: &Controller, name: &str) -> usize {
    controller.memory.iter().position(|cell| cell.public && cell.name.split(':').next() == Some(name)).unwrap()
}
