//! The table of claims.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use anyhow::Result;

/// Runs some studies, draws their figures into a folder, and gives their rows.
pub type Experiment = fn(&Path) -> Result<Vec<Row>>;

/// Whether the chapter's claim holds in our trials. That is apart from the criteria, which guard our own results.
#[derive(Clone, Copy)]
pub enum Verdict {
    Yes,
    Partly,
    SomeSeeds,
    No,
    NoClaim,
}

impl Verdict {
    /// For a claim made of these parts.
    pub fn of(parts: &[bool]) -> Self {
        match parts.iter().filter(|&&holds| holds).count() {
            0 => Self::No,
            count if count == parts.len() => Self::Yes,
            _ => Self::Partly,
        }
    }

    /// For a claim about one controller, which this many of 100 trials bear out.
    pub fn of_trials(count: usize) -> Self {
        match count {
            0 => Self::No,
            95.. => Self::Yes,
            _ => Self::SomeSeeds,
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Yes => "replicates",
            Self::Partly => "replicates in part",
            Self::SomeSeeds => "replicates for some seeds",
            Self::No => "does not replicate",
            Self::NoClaim => "the chapter has no result",
        }
    }
}

/// One claim.
pub struct Row {
    pub name: &'static str,
    pub chapter: &'static str,
    pub ours: String,
    pub verdict: Verdict,
    /// Each criterion, and whether it is met.
    pub criteria: Vec<(&'static str, bool)>,
}

impl Row {
    pub fn passes(&self) -> bool {
        self.criteria.iter().all(|&(_, met)| met)
    }

    fn criteria(&self) -> String {
        let each = self.criteria.iter().map(|&(text, met)| format!("{text}: {}", if met { "met" } else { "MISSED" }));
        if self.criteria.is_empty() { "none".into() } else { list(each, "; ") }
    }
}

impl Display for Row {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, chapter, ours, verdict, .. } = self;
        writeln!(formatter, "{name:4}chapter   {chapter}\n    ours      {ours}")?;
        writeln!(formatter, "    verdict   {}\n    criteria  {}", verdict.text(), self.criteria())
    }
}

pub fn list(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Numbers to three digits, with commas between.
pub fn numbers(values: impl IntoIterator<Item = f64>) -> String {
    list(values.into_iter().map(crate::figure::short), ", ")
}

pub fn markdown(rows: &[Row]) -> String {
    let line = |row: &Row| {
        format!("| {} | {} | {} | {} | {} |\n", row.name, row.chapter, row.ours, row.verdict.text(), row.criteria())
    };
    format!("| | Chapter | Ours | Verdict | Criteria |\n|---|---|---|---|---|\n{}", list(rows.iter().map(line), ""))
}
