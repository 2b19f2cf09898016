//! Reads problem files, and prints each one's variables and its equations at a point, or why it was refused.

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for path in std::env::args_os().skip(1) {
        match costate_equations::read(&path, &[]) {
            Ok(problem) => {
                let point: Vec<f64> =
                    problem.ranges().iter().map(|r| r.middle() + 0.3 * r.bounded().radius()).collect();
                let (slopes, cost) = (problem.dynamics.equations.evaluate(&point), problem.cost().evaluate(&point));
                println!("{:?}, dt {}: equations {slopes:.4?}, cost {cost:.4?}", problem.shape(), problem.dt);
            }
            Err(error) => {
                eprintln!("error: {error}");
                status = ExitCode::from(2);
            }
        }
    }
    status
}
