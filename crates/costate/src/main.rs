//! The `costate` command.

mod command;

use std::process::ExitCode;

use clap::Parser;
use command::{Command, Stop};

fn main() -> ExitCode {
    match Command::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has seen enough, as with `| head`.
        Err(Stop::Output(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(stop) => {
            command::tell(format_args!("error: {stop}"));
            ExitCode::from(stop.status())
        }
    }
}
