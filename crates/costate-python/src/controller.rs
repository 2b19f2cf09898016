//! A saved controller at work, in the arithmetic of its exports.

use std::path::PathBuf;

use costate::Controller;
use costate::autodiff::{LANES, Lanes, Pack};
use costate::controllers::{Port, Stepper};
use costate::export::Traced;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::worker::refused;

type Block = Lanes<f32>;

/// The step of a controller behind its guard, and the memory of the runs under way.
#[pyclass(subclass, module = "costate._native")]
pub struct Program {
    controller: Controller,
    step: Stepper,
    sampler: Option<Stepper>,
    /// Whether it passed its verdict.
    #[pyo3(get)]
    passed: bool,
    /// The memory of the run that single samples belong to, and then of the runs of a batch, by rows.
    memories: [Vec<f64>; 2],
    /// Kept between calls, which then allocate nothing but their result.
    inputs: Vec<f64>,
    commands: Vec<f64>,
    empty: Py<PyAny>,
    as_array: Py<PyAny>,
}

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let saved = Traced::load(path).map_err(refused)?.saved;
        let (controller, numpy) = (saved.controller.guarded(), py.import("numpy")?);
        let (step, sampler) = controller.steppers();
        Ok(Self {
            step,
            sampler,
            memories: [vec![0.0; controller.memory.len()], Vec::new()],
            controller,
            passed: saved.passed,
            inputs: Vec::new(),
            commands: Vec::new(),
            empty: numpy.getattr("empty")?.unbind(),
            as_array: numpy.getattr("asarray")?.unbind(),
        })
    }

    /// One step of the run under way; for a batch, of one run per row.
    #[pyo3(signature = (states, references = None))]
    fn __call__<'py>(
        &mut self,
        states: &Bound<'py, PyAny>,
        references: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = self.gather(states, references)?;
        let (which, size) = (usize::from(rows.is_some()), rows.unwrap_or(1) * self.controller.memory.len());
        let mut memory = std::mem::take(&mut self.memories[which]);
        if memory.len() != size {
            memory = vec![0.0; size];
        }
        self.advance(&mut memory, None);
        self.memories[which] = memory;
        self.array(states.py(), &self.commands, rows, self.controller.controls.len())
    }

    /// One step from this memory, by rows: the commands, and the next memory. With `draws`, commands are sampled.
    fn _step<'py>(
        &mut self,
        inputs: &Bound<'py, PyAny>,
        memory: Option<&Bound<'py, PyAny>>,
        draws: Option<Vec<f64>>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let (py, rows) = (inputs.py(), self.gather(inputs, None)?);
        let (controls, cells) = (self.controller.controls.len(), self.controller.memory.len());
        let size = rows.unwrap_or(1) * cells;
        let mut memory = memory.map_or(Ok(vec![0.0; size]), |memory| self.buffer(memory)?.to_vec(py))?;
        if memory.len() != size || draws.as_ref().is_some_and(|it| it.len() != rows.unwrap_or(1) * (controls + 1)) {
            return Err(refused("the memory is not one that this controller returned for as many runs"));
        }
        self.advance(&mut memory, draws.as_deref());
        Ok((self.array(py, &self.commands, rows, controls)?, self.array(py, &memory, rows, cells)?))
    }

    /// Begins new runs: forgets the recent past, and keeps what an adaptive controller has learnt.
    fn restart(&mut self) {
        for memory in &mut self.memories {
            let cells = memory.iter_mut().zip(self.controller.memory.iter().cycle());
            cells.filter(|(_, cell)| !cell.learnt).for_each(|(value, _)| *value = 0.0);
        }
    }

    /// Tells the run under way what drove the plant in place of its last commands, so that it can take over smoothly.
    fn track(&mut self, applied: &Bound<'_, PyAny>) -> PyResult<()> {
        let (applied, controls) = (self.buffer(applied)?.to_vec(applied.py())?, &self.controller.controls);
        if applied.len() != controls.len() {
            let (names, given) = (names(controls).join(", "), applied.len());
            return Err(refused(format!("the controller commands {names}; but {given} numbers were applied")));
        }
        self.controller.actuation.track(&mut self.memories[0], &applied);
        Ok(())
    }

    /// The sample time.
    #[getter]
    fn dt(&self) -> f64 {
        self.controller.dt
    }

    /// The names of what it sees: the states, or the measurements.
    #[getter]
    fn measurements(&self) -> Vec<&str> {
        names(&self.controller.measurements)
    }

    /// The names of the references.
    #[getter]
    fn references(&self) -> Vec<&str> {
        names(&self.controller.references)
    }

    /// The names of the controls.
    #[getter]
    fn controls(&self) -> Vec<&str> {
        names(&self.controller.controls)
    }

    /// Whether it can draw its commands at random.
    #[getter]
    fn randomised(&self) -> bool {
        self.controller.randomised.is_some()
    }

    /// For each cell of the memory, whether it holds something learnt.
    #[getter]
    fn _learnt(&self) -> Vec<bool> {
        self.controller.memory.iter().map(|cell| cell.learnt).collect()
    }

    /// The name and the place of each cell that the caller may read or write.
    #[getter]
    fn _public(&self) -> Vec<(&str, usize)> {
        let cells = self.controller.memory.iter().enumerate().filter(|(_, cell)| cell.public);
        cells.map(|(place, cell)| (cell.name.split(':').next().unwrap_or_default(), place)).collect()
    }

    /// The memory of the single run, and that of the batch.
    #[getter(_memories)]
    fn memories(&self) -> [Vec<f64>; 2] {
        self.memories.clone()
    }

    #[setter(_memories)]
    fn set_memories(&mut self, memories: [Vec<f64>; 2]) {
        self.memories = memories;
    }
}

fn names(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.name.as_str()).collect()
}

/// The rows of a batch, or nothing for one sample; and the numbers in each.
fn shape(buffer: &PyBuffer<f64>) -> PyResult<(Option<usize>, usize)> {
    match *buffer.shape() {
        [width] => Ok((None, width)),
        [rows, width] => Ok((Some(rows), width)),
        _ => Err(refused("give one sample, or a batch with a sample in each row")),
    }
}

impl Program {
    fn buffer(&self, given: &Bound<'_, PyAny>) -> PyResult<PyBuffer<f64>> {
        // Only a plain `d` is sure to be in this machine's byte order.
        if let Some(buffer) = PyBuffer::get(given).ok().filter(|it| it.format() == c"d" && it.dimensions() > 0) {
            return Ok(buffer);
        }
        let array = self.as_array.bind(given.py()).call1((given, "float64"))?;
        if array.getattr("ndim")?.is_truthy()? {
            return PyBuffer::get(&array);
        }
        PyBuffer::get(&array.call_method1("reshape", (1,))?)
    }

    /// Puts the measurements and references of each sample into `inputs`, and returns the rows if it is a batch.
    fn gather(&mut self, states: &Bound<'_, PyAny>, references: Option<&Bound<'_, PyAny>>) -> PyResult<Option<usize>> {
        let (py, seen) = (states.py(), self.buffer(states)?);
        let told = references.map(|references| self.buffer(references)).transpose()?;
        let ((rows, width), (told_rows, told_width)) = (shape(&seen)?, told.as_ref().map_or(Ok((None, 0)), shape)?);
        let Controller { measurements, references, .. } = &self.controller;
        if width + told_width != measurements.len() + references.len() || ![0, references.len()].contains(&told_width) {
            let then = if references.is_empty() { "" } else { ", and then the references " };
            let [first, second] = [measurements, references].map(|ports| names(ports).join(", "));
            let given = if told.is_some() { format!("{width} and {told_width}") } else { width.to_string() };
            return Err(refused(format!(
                "the controller takes {first}{then}{second}; but a sample has {given} numbers"
            )));
        } else if told_rows.is_some() && told_rows != rows {
            return Err(refused("give one set of references for all samples, or a row of them for each"));
        }
        self.inputs.resize(seen.item_count(), 0.0);
        seen.copy_to_slice(py, &mut self.inputs)?;
        if let Some(told) = told.filter(|_| told_width > 0) {
            let told = told.to_vec(py)?;
            let samples = self.inputs.chunks(width).zip(told.chunks(told_width).cycle());
            self.inputs = samples.flat_map(|(seen, told)| seen.iter().chain(told)).copied().collect();
        }
        Ok(rows)
    }

    /// Steps every row of `inputs`, sixteen at a time, and leaves the results in `commands` and `memory`.
    fn advance(&mut self, memory: &mut [f64], draws: Option<&[f64]>) {
        let Controller { measurements, references, controls, memory: cells, .. } = &self.controller;
        let (width, controls, cells) = (measurements.len() + references.len(), controls.len(), cells.len());
        let (machine, draws) = self.sampler.as_mut().zip(draws).unwrap_or((&mut self.step, &[]));
        let rows = self.inputs.len() / width;
        self.commands.resize(rows * controls, 0.0);
        for first in (0..rows).step_by(LANES) {
            let (count, mut slots) = ((rows - first).min(LANES), machine.inputs_mut().iter_mut());
            for (table, width) in [(&self.inputs[..], width), (&*memory, cells), (draws, draws.len() / rows)] {
                for (column, slot) in (0..width).zip(&mut slots) {
                    let at = |lane: usize| table[(first + lane.min(count - 1)) * width + column];
                    *slot = if count == 1 { Block::splat(at(0)) } else { Block::from_fn(at) };
                }
            }
            let mut results = machine.run(false).iter();
            for (table, width) in [(&mut self.commands[..], controls), (&mut *memory, cells)] {
                for (column, result) in (0..width).zip(&mut results) {
                    (0..count).for_each(|lane| table[(first + lane) * width + column] = result.lane(lane));
                }
            }
        }
    }

    fn array<'py>(
        &self,
        py: Python<'py>,
        values: &[f64],
        rows: Option<usize>,
        width: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = match rows {
            Some(rows) => self.empty.bind(py).call1(((rows, width),))?,
            None => self.empty.bind(py).call1((width,))?,
        };
        PyBuffer::get(&array)?.copy_from_slice(py, values)?;
        Ok(array)
    }
}
