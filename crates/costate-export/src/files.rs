//! Writing files so that a folder never holds parts of two sets, whatever fails and whoever else is writing.

use std::io;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use crate::staged::{Staged, folder_of, remove_if_there};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// A file that has not been written yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Its name, after any folders within the one that it is written to.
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

/// Replaces `path` with `bytes`, whole or not at all, making its folder if need be. A symbolic link is followed.
pub fn write_atomically(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
    write_together(&[(path.as_ref(), bytes.as_ref())])
}

/// Writes `files` into `folder` as one set: see [`Folder::write`].
pub fn write_all(folder: impl AsRef<Path>, files: &[File]) -> Result<(), WriteError> {
    Folder::lock(folder)?.write(files)
}

/// Writes files that lie side by side as one set, like [`write_all`], given their paths.
pub fn write_together(files: &[(&Path, &[u8])]) -> Result<(), WriteError> {
    let Some((first, _)) = files.first() else { return Ok(()) };
    let _folder = Folder::lock(folder_of(first))?;
    replace(files)
}

/// A folder that no other costate writes into while this value lives.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _lock: Option<fs::File>,
}

impl Folder {
    /// Makes the folder if need be, and waits for whoever is writing into it.
    pub fn lock(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        let path = path.as_ref();
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        fs::create_dir_all(path).map_err(at(path))?;
        // The lock is on the folder itself, so a kill leaves none behind. Some file systems have no such locks.
        let lock = fs::File::open(path).ok().filter(|folder| folder.lock().is_ok());
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file of this name, if there is one that can be read.
    pub fn read(&self, name: &str) -> Option<File> {
        let path = Some(self.path.join(name)).filter(|path| path.is_file())?;
        Some(File::new(name, fs::read(path).ok()?))
    }

    /// Replaces a set of files. Where a name is a symbolic link, the link stays and its target is replaced.
    ///
    /// Nothing is touched until all are safely on the disk. Then the other old files go, the first is replaced in one
    /// stroke, and the other new ones appear. So at every instant the files that are there belong to the first.
    pub fn write(&self, files: &[File]) -> Result<(), WriteError> {
        let paths: Vec<_> = files.iter().map(|file| self.path.join(&file.name)).collect();
        paths.iter().try_for_each(|path| fs::create_dir_all(folder_of(path)).map_err(at(path)))?;
        replace(&iter::zip(&paths, files).map(|(path, file)| (&**path, &file.bytes[..])).collect::<Vec<_>>())
    }

    /// Removes those of a set of files that exist, the first of them last. A symbolic link stays, without its target.
    pub fn remove(&self, names: &[&str]) -> Result<(), WriteError> {
        names
            .iter()
            .rev()
            .map(|name| self.path.join(name))
            .try_for_each(|path| target(&path).and_then(|target| remove_if_there(&target)).map_err(at(&path)))
    }
}

fn replace(files: &[(&Path, &[u8])]) -> Result<(), WriteError> {
    let mut staged: Vec<(&Path, Staged)> = Vec::new();
    for &(path, bytes) in files {
        let target = target(path).map_err(at(path))?;
        if let Some((other, _)) = staged.iter().find(|(_, other)| other.target() == target) {
            return Err(at(path)(io::Error::other(format!("it is the same file as {}", other.display()))));
        }
        staged.push((path, Staged::new(target, bytes).map_err(at(path))?));
    }
    for (path, file) in staged.iter().skip(1) {
        remove_if_there(file.target()).map_err(at(path))?;
    }
    staged.into_iter().try_for_each(|(path, file)| file.publish().map_err(at(path)))
}

/// The ordinary file that `path` stands for, which need not exist yet.
fn target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match path.symlink_metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_symlink() => path = folder_of(&path).join(path.read_link()?),
            Ok(kind) if kind.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(kind) if !kind.is_file() => return Err(io::Error::other("it is not an ordinary file")),
            _ => {
                return Ok(folder_of(&path).canonicalize()?.join(path.file_name().ok_or(io::ErrorKind::IsADirectory)?));
            }
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

fn at(path: &Path) -> impl Fn(io::Error) -> WriteError {
    |cause| WriteError { path: path.to_owned(), cause }
}
