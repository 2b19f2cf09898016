//! Logs of plants whose equations are known, read, fitted and predicted.

mod awkward;
mod black_box;
mod grey_box;
mod reading;
mod sampling;

use costate_autodiff::random::{self, Stream};
use costate_identify::{Column, Columns, Log, LogError, Prediction, Record, Sampling, TimeColumn};

/// Reads the columns `time`, `u` and `y`.
fn read(text: &str) -> Result<Log, LogError> {
    let (time, required) = (TimeColumn::Named(Column::named("time")), vec![Column::named("u"), Column::named("y")]);
    Log::parse("log.csv", text.as_bytes(), &Columns { time, required, optional: Vec::new() })
}

/// The record of logs with the input `u` and the output `y`.
fn record(texts: &[&str]) -> Record {
    let logs: Vec<Log> = texts.iter().map(|text| read(text).unwrap()).collect();
    Record::new(&logs, &["u".into()], &["y".into()], Sampling::default()).unwrap()
}

/// A plant under test, integrated by the midpoint rule in small steps so as to share nothing with the product.
#[derive(Clone, Copy)]
struct Bench<const N: usize> {
    slope: fn([f64; N], f64) -> [f64; N],
    sensor: fn([f64; N]) -> f64,
    dt: f64,
    noise: f64,
}

impl<const N: usize> Bench<N> {
    /// Rows of time, input and output. `drive(row, measured, rng)` gives the logged input and an unlogged disturbance.
    fn run(&self, rows: usize, seed: u64, mut drive: impl FnMut(usize, f64, &mut Stream) -> [f64; 2]) -> Vec<[f64; 3]> {
        let (mut state, mut rng) = ([0.0; N], random::stream(seed, 0));
        let row = |row: usize| {
            let measured = (self.sensor)(state) + self.noise * random::normal(&mut rng);
            let [input, disturbance] = drive(row, measured, &mut rng);
            for _ in 0..100 {
                let moved = |slope: [f64; N], by: f64| std::array::from_fn(|at| state[at] + slope[at] * by * self.dt);
                let halfway = moved((self.slope)(state, input + disturbance), 0.005);
                state = moved((self.slope)(halfway, input + disturbance), 0.01);
            }
            [row as f64 * self.dt, input, measured]
        };
        (0..rows).map(row).collect()
    }

    /// Under steps to random levels within ±1.5, each held for `hold` rows.
    fn steps(&self, rows: usize, hold: usize, seed: u64) -> Vec<[f64; 3]> {
        let mut level = 0.0;
        self.run(rows, seed, |row, _, rng| {
            level = if row.is_multiple_of(hold) { random::uniform(rng, -1.5, 1.5) } else { level };
            [level, 0.0]
        })
    }
}

/// The same run with each input logged so many rows before it acts.
fn late(rows: &[[f64; 3]], delay: usize) -> Vec<[f64; 3]> {
    rows.iter().zip(&rows[delay..]).map(|(&[time, _, y], later)| [time, later[1], y]).collect()
}

fn csv(rows: &[[f64; 3]]) -> String {
    rows.iter().fold("time,u,y\n".to_owned(), |text, [time, u, y]| text + &format!("{time},{u},{y}\n"))
}

/// The root mean square of a free run's error after five rows.
fn error(prediction: &Prediction, rows: &[[f64; 3]]) -> f64 {
    let squares = prediction.outputs.column(0).zip(rows).skip(5).map(|(found, row)| (found - row[2]).powi(2));
    (squares.sum::<f64>() / (rows.len() - 5) as f64).sqrt()
}
