//! A file that is safely on the disk, and not yet in its place.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Where the system allows, it has no name until it is published, so that a kill leaves nothing behind.
pub struct Staged {
    target: PathBuf,
    /// A name beside the target. It is the same each time, so the next writer clears what a killed one left.
    spare: PathBuf,
    nameless: Option<fs::File>,
}

impl Staged {
    pub fn new(target: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        let name = crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes());
        let spare = target.with_file_name(format!(".costate-{name:08x}"));
        remove_if_there(&spare)?;
        let staged = Self { nameless: nameless::create(folder_of(&target)), target, spare };
        let mut file =
            staged.nameless.as_ref().map_or_else(|| fs::File::create_new(&staged.spare), fs::File::try_clone)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        Ok(staged)
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Puts it in its place in one stroke.
    pub fn publish(self) -> io::Result<()> {
        if let Some(file) = &self.nameless {
            // Only a rename can replace a file.
            match nameless::link(file, &self.target) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => nameless::link(file, &self.spare)?,
                done => return done,
            }
        }
        fs::rename(&self.spare, &self.target)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        fs::remove_file(&self.spare).ok();
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    pub fn create(folder: &Path) -> Option<fs::File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        Some(open(folder, flags, Mode::from_raw_mode(0o666)).ok()?.into()).filter(|file| handle(file).exists())
    }

    pub fn link(file: &fs::File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &fs::File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::path::Path;
    use std::{fs, io};

    pub fn create(_: &Path) -> Option<fs::File> {
        None
    }

    pub fn link(_: &fs::File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
