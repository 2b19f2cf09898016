//! Problems, as the keys and the text of a file.

use std::path::PathBuf;

use costate::equations::{Builder, Value};
use costate::{Problem, ProblemFile};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyString};

use crate::worker::refused;

/// The text of the problem file with these keys.
#[pyfunction]
pub fn problem_text(keys: &Bound<'_, PyDict>) -> PyResult<String> {
    let add = |builder: Builder, (key, given): (Bound<'_, PyAny>, _)| -> PyResult<_> {
        Ok(builder.key(key.extract()?, value(&given)?))
    };
    Ok(keys.iter().try_fold(Builder::default(), add)?.file("").text().to_owned())
}

fn value(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if let Ok(table) = given.cast::<PyDict>() {
        Value::Table(table.iter().map(|(key, it)| Ok((key.extract()?, value(&it)?))).collect::<PyResult<_>>()?)
    } else if let Ok(list) = given.cast::<PyList>() {
        Value::Array(list.iter().map(|it| value(&it)).collect::<PyResult<_>>()?)
    } else if given.is_instance_of::<PyString>() {
        Value::String(given.extract()?)
    } else if given.is_instance_of::<PyBool>() {
        Value::Boolean(given.extract()?)
    } else if given.is_instance_of::<PyInt>()
        && let Ok(whole) = given.extract()
    {
        Value::Integer(whole)
    } else {
        Value::Float(given.extract()?)
    })
}

/// A plant `alone`, as `fit` takes it, need have no cost, horizon or ranges.
fn read(file: &ProblemFile, alone: bool) -> PyResult<Problem> {
    if alone {
        Ok(file.equations(1.0).map_err(refused)?.problem)
    } else {
        costate::fit::problem_of(file).map_err(refused)
    }
}

/// The text of a problem file, if that is sound as a problem or as a plant alone.
#[pyfunction]
pub fn read_problem(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    let file = ProblemFile::open(path).map_err(refused)?;
    py.detach(|| read(&file, false).or_else(|fault| read(&file, true).map_err(|_| fault)))?;
    Ok(file.text().to_owned())
}

/// Reads a problem, and returns the range of each state, control, reference and parameter, with its name.
#[pyfunction]
pub fn ranges(py: Python<'_>, path: PathBuf, alone: bool) -> PyResult<Vec<(String, f64, f64)>> {
    let problem = py.detach(|| read(&ProblemFile::open(path).map_err(refused)?, alone))?;
    let names = (problem.states.iter().map(|it| &it.name))
        .chain(problem.controls.iter().map(|it| &it.name))
        .chain(problem.references.iter().map(|it| &it.name))
        .chain(problem.parameters.iter().map(|it| &it.name));
    Ok(names.zip(problem.ranges()).map(|(name, range)| (name.clone(), range.low, range.high)).collect())
}

/// The right-hand sides of a file's equations, with the parameters of these `names` set to each row in turn.
#[pyfunction]
pub fn evaluate(text: String, names: Vec<String>, rows: Vec<Vec<f64>>) -> PyResult<Vec<Vec<f64>>> {
    let mut problem = ProblemFile::from_text("trace", text).equations(1.0).map_err(refused)?.problem;
    let (state, control) = (vec![0.0; problem.states.len()], vec![0.0; problem.controls.len()]);
    let at = |row: Vec<f64>| {
        names.iter().zip(row).try_for_each(|(name, value)| problem.set_parameter(name, value)).map_err(refused)?;
        Ok(problem.dynamics.equations.evaluate(&problem.point(&state, &control, &[])))
    };
    rows.into_iter().map(at).collect()
}
