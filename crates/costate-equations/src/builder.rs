//! A problem put together by a program, key by key.

use toml::Table;
pub use toml::Value;

use crate::ProblemFile;

/// Builds a problem from the keys of a file. It knows none of them itself, so it takes all that the reader does, with
/// the same meanings and the same diagnostics.
///
/// ```
/// use costate_equations::Builder;
///
/// let file = Builder::default()
///     .key("dt", 0.1)
///     .key("horizon", 50)
///     .key("cost", "x^2 + u^2")
///     .field("states", "x", "start", vec![-1, 1])
///     .field("controls", "u", "limits", vec![-2.0, 2.0])
///     .field("controls", "u", "rate", 5.0)
///     .entry("derivatives", "x", "u - x")
///     .file("lag.toml");
/// assert_eq!(file.problem()?.controls[0].rate, Some(5.0));
/// assert!(file.text().contains("[controls]\nu = { limits = [-2.0, 2.0], rate = 5.0 }\n"));
/// # Ok::<(), costate_equations::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Builder {
    keys: Table,
}

impl Builder {
    /// Sets a key that stands above the first section, or a whole section.
    pub fn key(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    /// Sets one entry of a section. Entries keep the order in which they were first set.
    pub fn entry(mut self, section: &str, name: &str, value: impl Into<Value>) -> Self {
        table_at(&mut self.keys, section).insert(name.to_owned(), value.into());
        self
    }

    /// Sets one field of an entry.
    pub fn field(mut self, section: &str, name: &str, field: &str, value: impl Into<Value>) -> Self {
        table_at(table_at(&mut self.keys, section), name).insert(field.to_owned(), value.into());
        self
    }

    /// The file with these keys. Errors name `path`, and its tables and model are sought beside it.
    pub fn file(&self, path: impl Into<std::path::PathBuf>) -> ProblemFile {
        let mut text = String::new();
        for (key, value) in self.keys.iter().filter(|(_, value)| !value.is_table()) {
            text += &line(key, value);
        }
        for (key, section) in self.keys.iter().filter_map(|(key, value)| Some((key, value.as_table()?))) {
            text += &format!("\n[{}]\n", line(key, &true.into()).trim_end_matches(" = true\n"));
            section.iter().for_each(|(name, value)| text += &line(name, value));
        }
        ProblemFile::from_text(path, text)
    }
}

/// The table under `key`, which takes the place of anything else there.
fn table_at<'a>(table: &'a mut Table, key: &str) -> &'a mut Table {
    let value = table.entry(key).or_insert(false.into());
    if !value.is_table() {
        *value = Table::new().into();
    }
    value.as_table_mut().expect("it has just been made a table")
}

/// `key = value`, both quoted as TOML needs: an inline table of one entry, without its braces.
fn line(key: &str, value: &Value) -> String {
    let inline = Value::Table(Table::from_iter([(key.to_owned(), value.clone())])).to_string();
    format!("{}\n", inline[1..inline.len() - 1].trim())
}
