//! The commented problem files that `costate new` writes.

use costate_equations::ProblemFile;

/// A problem file that ships with costate.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// Its name, without an extension.
    pub name: &'static str,
    /// Its text.
    pub text: &'static str,
}

impl Example {
    /// All of them, by name.
    pub const ALL: &[Self] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));

    /// The one of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|example| example.name == name)
    }

    /// The first sentence of its opening comment.
    pub fn summary(&self) -> String {
        let lines: Vec<_> = self.text.lines().map_while(|line| Some(line.strip_prefix('#')?.trim())).collect();
        lines.join(" ").split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned()
    }

    /// It as a file, to override parameters and to read.
    pub fn file(&self) -> ProblemFile {
        ProblemFile::from_text(format!("{}.toml", self.name), self.text)
    }
}
