//! `costate new`.

use std::path::PathBuf;

use costate::Example;

use super::{Stop, say};

/// Write a commented example problem; without NAME, list them
#[derive(Debug, clap::Args)]
pub struct New {
    /// The example
    name: Option<String>,
    /// The file to write [default: NAME.toml]
    #[arg(long, value_name = "FILE", requires = "name")]
    out: Option<PathBuf>,
}

impl New {
    pub fn run(self) -> Result<(), Stop> {
        let Some(name) = self.name else {
            let width = Example::ALL.iter().map(|example| example.name.len()).max().unwrap_or_default();
            let line = |example: &Example| say(format_args!("{:width$}  {}", example.name, example.summary()));
            return Example::ALL.iter().try_for_each(line);
        };
        let Some(example) = Example::named(name.trim_end_matches(".toml")) else {
            let names: Vec<_> = Example::ALL.iter().map(|example| example.name).collect();
            return Err(Stop::Arguments(format!("there is no example `{name}`; choose from {}", names.join(", "))));
        };
        let path = self.out.unwrap_or_else(|| format!("{}.toml", example.name).into());
        let shown = path.display();
        if path.symlink_metadata().is_ok() {
            return Err(Stop::Arguments(format!("{shown} exists already; remove it, or name another file with --out")));
        }
        costate::export::write_atomically(&path, example.text)?;
        say(format_args!("Wrote {shown}. Next: costate train {shown} --out {}", example.name))
    }
}
