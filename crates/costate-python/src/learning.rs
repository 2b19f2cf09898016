//! Learning from an environment that lives in Python. It is stepped on the calling thread, to which it may be bound.

use std::sync::mpsc::{Receiver, channel};

use costate::export::Saved;
use costate::learn::{self, Environment, Error, Learnt, Options, Spaces, Step, Trial, Verdict};
use costate::{Controller, Interval};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::worker::{self, Caller, Shown, abandon, refused};

enum Request {
    Reset,
    Step(Vec<f64>),
    Show(String),
}

/// The environment, as the worker sees it.
struct Remote<'a> {
    spaces: Spaces,
    caller: &'a Caller<Request, Result<Learnt, Error>>,
    answers: Receiver<Step>,
}

impl Remote<'_> {
    fn ask(&self, request: Request) -> Step {
        self.caller.send(request);
        self.answers.recv().unwrap_or_else(|_| abandon())
    }
}

impl Environment for Remote<'_> {
    fn spaces(&self) -> Spaces {
        self.spaces.clone()
    }

    fn reset(&mut self) -> Vec<f64> {
        self.ask(Request::Reset).observation
    }

    fn step(&mut self, action: &[f64]) -> Step {
        self.ask(Request::Step(action.to_vec()))
    }
}

type Bounds = Vec<[f64; 2]>;

/// Learns from `reset` and `step`. Returns the saved controller if there is one, and the verdict in words and figures.
#[pyfunction(name = "learn")]
pub fn learn_from<'py>(
    environment: (Bound<'py, PyAny>, Bound<'py, PyAny>),
    spaces: (Bounds, Bounds),
    options: (usize, u64, f64),
    dt: f64,
    threads: usize,
    show: &Bound<'py, PyAny>,
) -> PyResult<(Option<Vec<u8>>, String, Bound<'py, PyDict>)> {
    let ((reset, step), (steps, seed, effort), py) = (environment, options, show.py());
    let intervals = |bounds: Bounds| bounds.into_iter().map(|[low, high]| Interval::new(low, high)).collect();
    let spaces = Spaces { observations: intervals(spaces.0), actions: intervals(spaces.1) };
    let ((answer, answers), mut shown) = (channel(), Shown::new(show));
    let work = move |caller| {
        let mut remote = Remote { spaces, caller: &caller, answers };
        learn::learn(&mut remote, &Options { steps, seed, effort }, &mut |it| {
            caller.send(Request::Show(it.to_string()))
        })
    };
    let learnt = worker::run(py, threads, work, |request| {
        let (observation, reward, terminated, truncated) = match request {
            Some(Request::Reset) => (reset.call0()?.extract()?, 0.0, false, false),
            Some(Request::Step(action)) => step.call1((action,))?.extract()?,
            Some(Request::Show(doing)) => return shown.update(Some(doing)),
            None => return shown.update(None),
        };
        answer.send(Step { observation, reward, terminated, truncated }).ok();
        shown.update(None)
    })?;
    let Learnt { controller, verdict } = learnt.map_err(refused)?;
    let saved = |controller| Saved { controller: Controller { dt, ..controller }, passed: verdict.passed() };
    Ok((controller.map(|controller| saved(controller).to_file().bytes), verdict.to_string(), figures(py, &verdict)?))
}

fn figures<'py>(py: Python<'py>, verdict: &Verdict) -> PyResult<Bound<'py, PyDict>> {
    let episode = |trial: &Trial| -> PyResult<_> {
        let figures = PyDict::new(py);
        figures.set_item("outcome", format!("{:?}", trial.outcome))?;
        figures.set_item("steps", trial.steps)?;
        figures.set_item("return", trial.reward)?;
        figures.set_item("surprise", trial.surprise)?;
        Ok(figures)
    };
    let episodes = |trials: &[Trial]| trials.iter().map(episode).collect::<PyResult<Vec<_>>>();
    let round = |round: &learn::Round| -> PyResult<_> {
        let figures = PyDict::new(py);
        figures.set_item("steps", round.steps)?;
        figures.set_item("model_error", round.model_error)?;
        figures.set_item("tested", round.tested)?;
        figures.set_item("episodes", episodes(round.trials.as_deref().unwrap_or_default())?)?;
        figures.set_item("refusal", round.trials.as_ref().err())?;
        Ok(figures)
    };
    let figures = PyDict::new(py);
    figures.set_item("passed", verdict.passed())?;
    figures.set_item("causes", &verdict.causes)?;
    figures.set_item("cautions", &verdict.cautions)?;
    figures.set_item("steps", verdict.steps)?;
    figures.set_item("resets", verdict.resets)?;
    figures.set_item("episodes", episodes(&verdict.trials)?)?;
    figures.set_item("rounds", verdict.rounds.iter().map(round).collect::<PyResult<Vec<_>>>()?)?;
    Ok(figures)
}
