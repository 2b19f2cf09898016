//! Faults in a file, and how they are shown.

use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Why a problem file was refused. It prints as a message with the offending line, underlined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rendered}")]
pub struct Error {
    /// What sort of fault it is.
    pub kind: ErrorKind,
    /// The file that has the fault: the problem file, or a table that it names.
    pub path: PathBuf,
    /// Where the fault is, unless it lies with the file as a whole.
    pub location: Option<Location>,
    rendered: String,
}

/// The sorts of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file cannot be read as text.
    Unreadable,
    /// The TOML, or an expression in it, is malformed.
    Syntax,
    /// A key or a name means nothing here.
    Unknown,
    /// Something that is needed is absent.
    Missing,
    /// A name is taken, or two keys exclude each other.
    Conflict,
    /// A value has the wrong type or size.
    Invalid,
    /// An expression is not a finite number somewhere in the start range.
    NotANumber,
    /// A stated limit on size or nesting is exceeded.
    TooLarge,
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The line, from 1.
    pub line: usize,
    /// The character in the line, from 1.
    pub column: usize,
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// An [`Error`] that does not yet know its file.
#[derive(Debug)]
pub(crate) enum Fault {
    Here { kind: ErrorKind, message: String, span: Option<Range<usize>>, help: Option<String> },
    Elsewhere(Error),
}

impl ErrorKind {
    /// A fault in these bytes of the file.
    pub(crate) fn at(self, span: impl Into<Option<Range<usize>>>, message: impl Into<String>) -> Fault {
        Fault::Here { kind: self, message: message.into(), span: span.into(), help: None }
    }
}

impl Fault {
    /// Adds the remedy.
    pub fn help(mut self, remedy: impl Into<String>) -> Self {
        if let Self::Here { help, .. } = &mut self {
            *help = Some(remedy.into());
        }
        self
    }

    /// Adds the likeliest of the `known` words in place of `word`, or else the first few of them.
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        self.suggest_among(word, known.iter().copied(), known.iter().copied())
    }

    /// Like [`Fault::suggest`], but only one of the `likely` words can have been meant.
    pub fn suggest_among<'a>(
        self,
        word: &str,
        likely: impl IntoIterator<Item = &'a str>,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const LONGEST: usize = 100;
        const LISTED: usize = 32;
        let likely: Vec<_> = likely.into_iter().filter(|other| other.len() <= LONGEST).collect();
        let known: Vec<_> = known.into_iter().filter(|other| other.len() <= LONGEST).collect();
        let word: String = word.to_lowercase().chars().take(LONGEST).collect();
        let likeness = |other: &str| {
            let other = other.to_lowercase();
            let shortened = word.len().min(other.len()) >= 3 && (other.starts_with(&word) || word.starts_with(&other));
            strsim::normalized_damerau_levenshtein(&word, &other).max(if shortened { 0.6 } else { 0.0 })
        };
        match likely.iter().rev().map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, other)) if likeness >= 0.5 => self.help(format!("did you mean `{other}`?")),
            _ if known.is_empty() => self,
            _ => {
                let more = if known.len() > LISTED { ", ..." } else { "" };
                self.help(format!("the choices are `{}`{more}", known[..known.len().min(LISTED)].join("`, `")))
            }
        }
    }

    /// Shows the fault in the file that its span refers to.
    pub fn in_file(self, path: &Path, text: &str) -> Error {
        let (kind, message, span, help) = match self {
            Self::Here { kind, message, span, help } => (kind, message, span, help),
            Self::Elsewhere(error) => return error,
        };
        let (name, path) = (path.display().to_string(), path.to_owned());
        let Some(span) = span.map(|span| text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end))
        else {
            let help = help.map(|help| format!("; {help}")).unwrap_or_default();
            return Error { kind, path, location: None, rendered: format!("{name}: {message}{help}") };
        };
        let before = &text[..span.start];
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        let location = Some(Location { line: before.matches('\n').count() + 1, column });
        let snippet = Snippet::source(text).path(&name).annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR.no_name().primary_title(&message).element(snippet);
        let report = report.elements(help.as_ref().map(|help| Level::HELP.message(help)));
        Error { kind, path, location, rendered: Renderer::plain().render(&[report]) }
    }
}

/// The start of a text that may be too long to quote.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let kept = &text[..text.floor_char_boundary(LONGEST)];
    let words = kept.split_whitespace().collect::<Vec<_>>().join(" ");
    if kept.len() < text.len() { words + "..." } else { words }
}
