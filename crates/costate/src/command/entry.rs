//! The two ways into the command.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;

use clap::Parser;

use super::console::{self, Console};
use super::{Command, Stop, tell};

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    /// Its exit status.
    pub status: u8,
    /// Why, if that is not zero.
    pub cause: String,
}

/// Runs the command as a process does, and returns the exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match Command::parse_from(arguments).run() {
        Ok(()) => 0,
        // Whoever reads the output has seen enough, as with `| head`.
        Err(Stop::Output(error)) if error.kind() == ErrorKind::BrokenPipe => 0,
        Err(stop) => {
            tell(format_args!("error: {stop}"));
            stop.status()
        }
    }
}

/// Runs a subcommand with all its words going to `console`. Threads come from rayon's current pool.
pub fn run_on(console: Arc<dyn Console>, arguments: impl IntoIterator<Item = OsString>) -> Ending {
    let refusal = |error: clap::Error| {
        // The usage that follows the message is for those who type the command.
        let text = error.render().to_string();
        let message = text.split("\n\nUsage:").next().and_then(|it| it.split("\n\nFor more").next());
        Stop::Arguments(message.unwrap_or_default().trim_start_matches("error: ").to_owned())
    };
    let command = Command::try_parse_from(["costate".into()].into_iter().chain(arguments)).map_err(refusal);
    match command.and_then(|command| console::with(console, || command.run())) {
        Ok(()) => Ending { status: 0, cause: String::new() },
        Err(stop) => Ending { status: stop.status(), cause: stop.to_string() },
    }
}
