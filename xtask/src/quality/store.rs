//! The files of `xtask/data`: a line of JSON per problem, so that a diff shows which problems changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
struct Line<T> {
    name: String,
    #[serde(flatten)]
    entry: T,
}

/// A file's entries, by the problem's name.
pub struct Store<T> {
    path: PathBuf,
    entries: BTreeMap<String, T>,
}

impl<T: DeserializeOwned + Serialize> Store<T> {
    /// Reads the file of this name.
    pub fn open(file: &str) -> Result<Self> {
        let path = crate::root().join("xtask/data").join(file);
        let entries = serde_json::Deserializer::from_slice(&std::fs::read(&path)?)
            .into_iter()
            .map(|line| line.map(|Line { name, entry }| (name, entry)))
            .collect::<Result<_, _>>()
            .with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Self { path, entries })
    }

    /// The entry of a problem, if it has one.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.entries.get(name)
    }

    /// Writes the file at once, so that a long run that is stopped keeps what it has done.
    pub fn save(&mut self, name: &str, entry: T) -> Result<()> {
        self.entries.insert(name.to_owned(), entry);
        let mut text = String::new();
        for (name, entry) in &self.entries {
            text += &(serde_json::to_string(&Line { name: name.clone(), entry })? + "\n");
        }
        Ok(std::fs::write(&self.path, text)?)
    }
}
