//! A problem file, and the ways to read it.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use costate_autodiff::Tape;
use costate_plants::Problem;
use toml::de::DeTable;

use crate::error::{Error, ErrorKind, Result};
use crate::item::Section;

/// The largest problem file, and the most in the files of its tables together.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// The text of a problem, with overrides of its parameters.
#[derive(Clone, Debug)]
pub struct ProblemFile {
    path: PathBuf,
    text: String,
    pub(crate) overrides: Vec<(String, f64)>,
    pub(crate) rest: Option<Vec<f64>>,
}

/// A plant whose parameters are to be estimated, or whose outputs are to be predicted.
#[derive(Clone, Debug)]
pub struct Equations {
    /// The plant, not yet validated. A range that the file leaves out is unbounded, a cost zero, and a horizon one.
    pub problem: Problem,
    /// For each of the problem's parameters, the bytes of [`ProblemFile::text`] that give its value.
    pub spans: Vec<Range<usize>>,
    /// From the problem's signals to each control's delay in steps, which may follow from parameters.
    pub delays: Tape,
}

impl ProblemFile {
    /// Loads the text of a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let not_text = |_| ErrorKind::Unreadable.at(None, "the file is not UTF-8 text").help("save it as UTF-8");
        let text = read_bytes(path).and_then(|bytes| String::from_utf8(bytes).map_err(not_text));
        Ok(Self::from_text(path, text.map_err(|fault| fault.in_file(path, ""))?))
    }

    /// A problem that is already in memory. Errors name `path`, and its tables and model are sought beside it.
    pub fn from_text(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), overrides: Vec::new(), rest: None }
    }

    /// Overrides a parameter, wherever the file uses it, and takes it to be exact.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: f64) -> Self {
        self.overrides.push((name.into(), value));
        self
    }

    /// Overrides several parameters.
    #[must_use]
    pub fn set_all(mut self, overrides: &[(String, f64)]) -> Self {
        self.overrides.extend_from_slice(overrides);
        self
    }

    /// Refuses the file, at the place to blame, if part of an expression is not finite at the rest point.
    ///
    /// `point` holds the problem's signals there. They are known only after a design, so this serves a second reading.
    #[must_use]
    pub fn resting_at(self, point: &[f64]) -> Self {
        Self { rest: Some(point.to_vec()), ..self }
    }

    /// The text as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The fitted model that the file names in place of equations, if any. Load it for [`ProblemFile::problem_on`].
    pub fn model_path(&self) -> Result<Option<PathBuf>, Error> {
        self.parse(|top| top.get("model").map(|model| Ok(self.beside(model.text()?))).transpose())
    }

    /// For each table in a file of its own: the bytes of [`ProblemFile::text`] that name the file, and that name.
    pub fn table_files(&self) -> Result<Vec<(Range<usize>, String)>, Error> {
        self.parse(|top| {
            let names = top.entries("tables")?.into_iter().filter_map(|table| table.as_section()?.get("file"));
            names.map(|name| Ok((name.span(), name.text()?.to_owned()))).collect()
        })
    }

    /// Where a file that it names is sought.
    pub fn beside(&self, relative: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }

    pub(crate) fn parse<T>(&self, then: impl FnOnce(Section<'_>) -> Result<T>) -> Result<T, Error> {
        let malformed = |error: toml::de::Error| {
            let fault = ErrorKind::Syntax.at(error.span(), error.message());
            let line = error.span().and_then(|span| self.text.get(..span.end)?.lines().next_back());
            match line.and_then(|line| line.split_once('=')) {
                Some((_, value)) if !value.contains('"') => {
                    fault.help("an expression goes in quotes, and a number is written like 0.5 or 1e-3")
                }
                _ => fault,
            }
        };
        let document = within_size(self.text.len()).and_then(|()| DeTable::parse(&self.text).map_err(malformed));
        let result = document.and_then(|document| then(Section::top(document.get_ref(), &self.text)));
        result.map_err(|fault| fault.in_file(&self.path, &self.text))
    }
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ErrorKind::Unreadable.at(None, format!("cannot read the file: {error}")))?;
    within_size(bytes.len()).map(|()| bytes)
}

fn within_size(bytes: usize) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        return Err(ErrorKind::TooLarge.at(None, format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}
