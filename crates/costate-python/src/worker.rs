//! Long work on threads of its own, while the calling thread serves Python: its callbacks, and Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(costate, Refused, PyValueError, "The input is at fault, or asks for what cannot be done.");

/// How long the calling thread may go without looking for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);
/// That of a process's main thread, on which the command reads its files.
const STACK_BYTES: usize = 8 << 20;

/// An error as Python's `Refused`.
pub fn refused(error: impl ToString) -> PyErr {
    Refused::new_err(error.to_string())
}

enum Message<E, T> {
    Event(E),
    Done(std::thread::Result<T>),
}

/// The worker's line to the calling thread.
pub struct Caller<E, T>(Sender<Message<E, T>>);

impl<E, T> Caller<E, T> {
    /// Hands an event over. If the caller has given up, the work ends here.
    pub fn send(&self, event: E) {
        if self.0.send(Message::Event(event)).is_err() {
            abandon();
        }
    }
}

/// Unwinds the work, without the message of a panic.
pub fn abandon() -> ! {
    resume_unwind(Box::new(()))
}

/// Does `work` in a new pool of so many `threads`, zero being one per core, and has `serve` answer its events.
///
/// `serve` is also called with nothing, when some time has passed. If it raises, or a signal handler does, this
/// returns at once, and the work ends at its next event. No pool outlives its work, so the process may fork.
pub fn run<E: Send + 'static, T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(Caller<E, T>) -> T + Send + 'static,
    mut serve: impl FnMut(Option<E>) -> PyResult<()>,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))?;
    let (sender, mut receiver) = channel();
    pool.spawn(move || {
        let caller = Caller(sender.clone());
        sender.send(Message::Done(catch_unwind(AssertUnwindSafe(|| work(caller))))).ok();
    });
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(POLL)) {
            Ok(Message::Done(result)) => return Ok(result.unwrap_or_else(|panic| resume_unwind(panic))),
            Ok(Message::Event(event)) => serve(Some(event))?,
            Err(RecvTimeoutError::Timeout) => serve(None)?,
            Err(RecvTimeoutError::Disconnected) => unreachable!("the worker always says that it is done"),
        }
        py.check_signals()?;
    }
}

/// The latest word on the work, which Python is shown only as often as it looks for Ctrl-C.
pub struct Shown<'a, 'py> {
    show: &'a Bound<'py, PyAny>,
    doing: String,
    since: std::time::Instant,
}

impl<'a, 'py> Shown<'a, 'py> {
    pub fn new(show: &'a Bound<'py, PyAny>) -> Self {
        Self { show, doing: String::new(), since: std::time::Instant::now() }
    }

    pub fn update(&mut self, doing: Option<String>) -> PyResult<()> {
        doing.into_iter().for_each(|doing| self.doing = doing);
        if self.since.elapsed() >= POLL {
            self.since = std::time::Instant::now();
            self.show.call1((&self.doing,))?;
        }
        Ok(())
    }
}
