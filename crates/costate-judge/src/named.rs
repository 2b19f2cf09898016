//! A figure under the user's name for it.

use serde::Serialize;

/// A value under the user's name for what it describes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Named<T> {
    /// The name.
    pub name: String,
    /// The value.
    pub value: T,
}

impl<T> Named<T> {
    /// A value and its name.
    pub fn new(name: &str, value: T) -> Self {
        Self { name: name.to_owned(), value }
    }
}
