//! A slow command is never silent.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::Desk;

/// The first lines that training prints on standard error. It is stopped there.
fn first_lines(text: &str, count: usize) -> Vec<String> {
    let desk = Desk::with(text);
    let mut command = Command::new(env!("CARGO_BIN_EXE_costate"));
    command.args(["train", "p.toml", "--out", "out", "--threads", "1"]).current_dir(&desk.0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().take(count).map(Result::unwrap).collect();
    child.kill().unwrap();
    child.wait().unwrap();
    lines
}

/// A row of lags, each of which feeds the next.
fn lags(states: usize, horizon: usize, delay: usize) -> String {
    let lag = |at: usize| {
        let source = at.checked_sub(1).map_or("u".to_owned(), |before| format!("x{before}"));
        format!("states.x{at}.start = [-1, 1]\nnext.x{at} = '0.5*x{at} + 0.5*{source}'\n")
    };
    let head = format!(
        "dt = 1\nhorizon = {horizon}\ncost = 'x0^2 + u^2'\ncontrols.u = {{ limits = [-1, 1], delay = {delay} }}\n"
    );
    head + &(0..states).map(lag).collect::<String>()
}

#[test]
fn what_makes_a_problem_slow_is_named_at_once() {
    assert!(first_lines(&lags(1, 1_000_000, 0), 1)[0].contains("`horizon`"));
    assert!(first_lines(&lags(1, 5_000, 990), 1)[0].contains("990 steps of `delay`"));
}

#[test]
fn long_work_tells_what_it_is_doing() {
    let lines = first_lines(&lags(990, 1_000_000, 0), 3);
    assert!(
        lines[1].contains("which is 990") && lines[2].starts_with("progress: ") && lines[2].contains(" s: "),
        "{lines:?}"
    );
}
