//! The frame around everything that costate saves. This is the only module that knows the encoding.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{WriteError, write_atomically};

/// The largest saved file, in bytes.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A kind of saved file: eight bytes of magic, a version, a value in bincode, and a CRC-32 of all that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Container {
    /// What such a file holds, for messages: "controller".
    pub holds: &'static str,
    /// Its first bytes.
    pub magic: [u8; 8],
    /// The version of the layout that is written, from 1.
    pub version: u32,
}

/// Why some bytes are not a usable file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// They do not begin with the magic number.
    #[error("it is another kind of file")]
    Foreign,
    /// They are intact, in a layout that this release does not know.
    #[error("it has format version {found}, and this release reads up to version {known}; install a newer costate")]
    Version {
        /// The file's version.
        found: u32,
        /// This release's.
        known: u32,
    },
    /// The checksum or the contents are wrong.
    #[error("it is damaged or cut short; restore it from a copy, or make it again")]
    Damaged,
    /// They are more than [`MAX_FILE_BYTES`].
    #[error("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
}

/// Why a saved file could not be opened.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum LoadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot open {} as a costate {holds}: {fault}", path.display())]
    Unusable { path: PathBuf, holds: &'static str, fault: Fault },
}

/// With integers of fixed width, the decoder's limit counts the file's own bytes.
fn encoding() -> impl Config {
    config::standard().with_little_endian().with_fixed_int_encoding().with_limit::<MAX_FILE_BYTES>()
}

/// The value in an intact file, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct Payload<'a> {
    /// The version of its layout, which is not newer than its container's.
    pub version: u32,
    bytes: &'a [u8],
}

impl Payload<'_> {
    /// The value, if it is a `T` and nothing more.
    pub fn decode<T: DeserializeOwned>(self) -> Option<T> {
        let (value, used) = bincode::serde::decode_from_slice(self.bytes, encoding()).ok()?;
        (used == self.bytes.len()).then_some(value)
    }
}

impl Container {
    /// The file that holds `value`.
    ///
    /// # Panics
    /// If `value` needs a self-describing format, as `#[serde(flatten)]` does.
    pub fn encode(&self, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes()].concat();
        bincode::serde::encode_into_std_write(value, &mut bytes, encoding()).expect("plain data can be encoded");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// What is inside a file's frame.
    fn open<'a>(&self, bytes: &'a [u8]) -> Result<Payload<'a>, Fault> {
        if !bytes.starts_with(&self.magic) {
            return Err(if self.magic.starts_with(bytes) { Fault::Damaged } else { Fault::Foreign });
        }
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Fault::TooLarge);
        }
        let intact = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
        let framed = intact.and_then(|(body, _)| body.strip_prefix(&self.magic)?.split_first_chunk());
        let (version, payload) = framed.ok_or(Fault::Damaged)?;
        let found = u32::from_le_bytes(*version);
        if found > self.version {
            return Err(Fault::Version { found, known: self.version });
        }
        Ok(Payload { version: found, bytes: payload })
    }

    /// Writes `value` to `path`, whole or not at all.
    pub fn save(&self, path: &Path, value: &impl Serialize) -> Result<(), WriteError> {
        let bytes = self.encode(value);
        if bytes.len() > MAX_FILE_BYTES {
            return Err(WriteError { path: path.to_owned(), cause: io::Error::other(Fault::TooLarge) });
        }
        write_atomically(path, bytes)
    }

    /// Reads the value at `path`. Unless it `is_sound`, the file counts as damaged.
    pub fn load<T: DeserializeOwned>(&self, path: &Path, is_sound: impl FnOnce(&T) -> bool) -> Result<T, LoadError> {
        self.load_any(path, |payload| {
            payload.decode().filter(|value| payload.version == self.version && is_sound(value))
        })
    }

    /// Reads a file of this or any earlier version. If `read` gives nothing, the file counts as damaged.
    pub fn load_any<T>(&self, path: &Path, read: impl FnOnce(Payload<'_>) -> Option<T>) -> Result<T, LoadError> {
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| LoadError::Unreadable { path: path.to_owned(), cause })?;
        let value = self.open(&bytes).and_then(|payload| read(payload).ok_or(Fault::Damaged));
        value.map_err(|fault| LoadError::Unusable { path: path.to_owned(), holds: self.holds, fault })
    }
}
