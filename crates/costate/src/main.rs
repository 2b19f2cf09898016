//! The `costate` command.

fn main() -> std::process::ExitCode {
    costate::command::main(std::env::args_os()).into()
}
