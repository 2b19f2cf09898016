//! "Passed" means that it works: trained controllers on rigs that are written by hand, and files that must not pass.

mod failing;
mod limits;
mod margins;
mod set_points;

use costate::{Checked, Controller, Options, ProblemFile};

fn text(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/trust/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn solved(text: &str, options: Options) -> Checked {
    costate::solve(&ProblemFile::from_text("test.toml", text).problem().unwrap(), &options).unwrap()
}

#[track_caller]
fn passed(text: &str) -> Checked {
    let checked = solved(text, Options::default());
    assert!(checked.verdict.passed(), "{}{:#?}", checked.verdict, checked.verdict.causes());
    checked
}

/// A plant with `N` states, integrated by the midpoint rule in many slices of a sample.
struct Rig<const N: usize, F> {
    dt: f64,
    /// From the states, the commands as they act, and the references, to the derivatives.
    slope: F,
    /// The commands in flight at the start, one per step of delay.
    in_flight: Vec<Vec<f64>>,
    /// What the controller reads, if not the states.
    sense: fn([f64; N]) -> Vec<f64>,
}

/// The states after each slice, and the commands of each step.
struct Run<const N: usize> {
    states: Vec<[f64; N]>,
    commands: Vec<Vec<f64>>,
}

const SLICES: usize = 50;

impl<const N: usize, F: Fn([f64; N], &[f64], &[f64]) -> [f64; N]> Rig<N, F> {
    fn new(dt: f64, slope: F) -> Self {
        Self { dt, slope, in_flight: Vec::new(), sense: |state| state.to_vec() }
    }

    /// Each spell holds its references for so many steps.
    fn run(&self, controller: &Controller, mut x: [f64; N], spells: &[(usize, &[f64])]) -> Run<N> {
        let (mut running, mut sent, mut states) = (controller.start(), self.in_flight.clone(), Vec::new());
        let h = self.dt / SLICES as f64;
        for (step, reference) in spells.iter().flat_map(|&(steps, it)| std::iter::repeat_n(it, steps)).enumerate() {
            sent.push(running.step(&(self.sense)(x), reference));
            for _ in 0..SLICES {
                let moved = |from: [f64; N], by: f64| {
                    let slope = (self.slope)(from, &sent[step], reference);
                    std::array::from_fn(|index| x[index] + by * slope[index])
                };
                x = moved(moved(x, h / 2.0), h);
                states.push(x);
            }
        }
        Run { states, commands: sent.split_off(self.in_flight.len()) }
    }
}

impl<const N: usize> Run<N> {
    #[track_caller]
    fn keeps(&self, state: usize, low: f64, high: f64) -> &Self {
        let beyond = self.states.iter().position(|x| !(low..=high).contains(&x[state]));
        assert!(beyond.is_none(), "{:?} at step {:?}", beyond.map(|at| self.states[at]), beyond.map(|at| at / SLICES));
        self
    }

    /// Throughout its last twenty steps.
    #[track_caller]
    fn ends(&self, state: usize, goal: f64, tolerance: f64) -> &Self {
        let errors = self.states.iter().rev().take(20 * SLICES).map(|x| (x[state] - goal).abs());
        assert!(errors.clone().all(|error| error <= tolerance), "{} from {goal}", errors.fold(0.0, f64::max));
        self
    }
}
