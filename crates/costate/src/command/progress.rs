//! What a slow command is doing: a bar on a terminal, and elsewhere a line now and then.

use std::io::{IsTerminal, stderr};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread::{Builder, JoinHandle, park_timeout};
use std::time::{Duration, Instant};

use costate::Problem;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::{self, Console};
use super::tell;

/// A command that is done sooner prints no line. After the first, they come half as often.
const PATIENCE: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;
/// From these sizes on, a command takes long enough to deserve a word beforehand.
const LONG_HORIZON: usize = 100_000;
const MANY_PREDICTIONS: usize = 1_000_000;
const HIGH_ORDER: usize = 200;

/// Shows on standard error that work goes on, until it is dropped.
pub struct Activity {
    bar: Option<ProgressBar>,
    lines: Option<(Sender<String>, JoinHandle<()>)>,
    console: Option<Arc<dyn Console>>,
}

impl Activity {
    pub fn new(doing: &str) -> Self {
        if let Some(console) = console::current() {
            console.progress(doing);
            return Self { bar: None, lines: None, console: Some(console) };
        }
        let bar = stderr().is_terminal().then(|| ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear));
        let (sender, receiver) = channel();
        let printer = bar.is_none().then(|| Builder::new().spawn(move || print_lines(&receiver)).ok()).flatten();
        let activity = Self { bar, lines: printer.map(|printer| (sender, printer)), console: None };
        activity.doing(doing);
        activity.bar.iter().for_each(|bar| bar.enable_steady_tick(Duration::from_millis(200)));
        activity
    }

    /// Names work whose end cannot be foreseen.
    pub fn doing(&self, what: impl Into<String>) {
        self.show("{elapsed:>4} {spinner} {wide_msg}", what.into());
    }

    /// Names work of which this share is done.
    pub fn partly(&self, what: &str, done: f64, remark: &str) {
        self.bar.iter().for_each(|bar| bar.set_position((done * BAR_STEPS as f64) as u64));
        self.show("{elapsed:>4} {bar:30} {wide_msg}", format!("{what}, {:.0} %, {remark}", 100.0 * done));
    }

    fn show(&self, template: &str, text: String) {
        if let Some(bar) = &self.bar {
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            bar.set_message(text);
        } else if let Some((sender, _)) = &self.lines {
            sender.send(text).ok();
        } else if let Some(console) = &self.console {
            console.progress(&text);
        }
    }

    /// Lets `print` write to standard error, clear of the bar.
    pub fn aside(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Says at once what will make a problem slow, so that whoever mistyped it need not wait.
    pub fn forewarn(&self, problem: &Problem) {
        let warn = |why: String| self.aside(|| tell(format_args!("progress: this may take minutes: {why}")));
        let (states, horizon) = (problem.states.len(), problem.horizon);
        // The delay that all controls share is predicted through, and adds no states.
        let delays = problem.controls.iter().map(|control| control.delay);
        let shared = delays.clone().min().unwrap_or(0);
        let delayed: usize = delays.map(|delay| delay - shared).sum();
        if horizon >= LONG_HORIZON {
            warn(format!("a verdict takes over a thousand runs, and `horizon` makes each {horizon} steps long"));
        }
        if horizon * shared >= MANY_PREDICTIONS {
            warn(format!("each of a run's {horizon} steps predicts through {shared} steps of `delay`"));
        }
        if states + delayed >= HIGH_ORDER {
            let delay =
                if delayed > 0 { format!(" plus {delayed} steps by which the delays differ") } else { String::new() };
            warn(format!("the work grows with the cube of the number of states, which is {states}{delay}"));
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        if let Some((sender, printer)) = self.lines.take() {
            drop(sender);
            printer.thread().unpark();
            printer.join().ok();
        }
    }
}

/// It sleeps until a line is due, since waking it for each piece of news would slow a brief command.
fn print_lines(news: &Receiver<String>) {
    let (began, mut due, mut doing) = (Instant::now(), PATIENCE, String::new());
    loop {
        match news.try_recv() {
            Ok(text) => doing = text,
            Err(TryRecvError::Empty) if began.elapsed() < due => park_timeout(due.saturating_sub(began.elapsed())),
            Err(TryRecvError::Empty) => {
                tell(format_args!("progress: {} s: {doing}", began.elapsed().as_secs()));
                due = began.elapsed() + 2 * PATIENCE;
            }
            Err(TryRecvError::Disconnected) => return,
        }
    }
}
