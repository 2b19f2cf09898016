//! Writing files so that a failure leaves the earlier ones as they were.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that has not been written yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Its name, without a folder.
    pub name: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl File {
    /// A file of this name and contents.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

/// A file that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// Replaces `path` with `bytes`, whole or not at all, making its folder if need be.
pub fn write_atomically(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
    replace([(path.as_ref().to_owned(), bytes.as_ref())])
}

/// Writes `files` into `folder`, making it if need be. None is replaced until all are safely on the disk.
pub fn write_all(folder: impl AsRef<Path>, files: &[File]) -> Result<(), WriteError> {
    replace(files.iter().map(|file| (folder.as_ref().join(&file.name), &file.bytes[..])))
}

fn replace<'a>(files: impl IntoIterator<Item = (PathBuf, &'a [u8])>) -> Result<(), WriteError> {
    let mut staged = Vec::new();
    for (path, bytes) in files {
        match stage(&path, bytes) {
            Ok(temporary) => staged.push((temporary, path)),
            Err(cause) => return Err(WriteError { path, cause }),
        }
    }
    staged
        .into_iter()
        .try_for_each(|(temporary, path)| temporary.persist(&path).map_err(|why| WriteError { path, cause: why.error }))
}

/// A temporary file beside `path`, and so on the same file system.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let folder = path.parent().filter(|_| !path.is_dir()).ok_or(io::ErrorKind::IsADirectory)?;
    std::fs::create_dir_all(folder)?;
    // Created like any other file: tempfile's own would be readable by its owner alone.
    let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file.into_temp_path())
}
