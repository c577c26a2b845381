//! Reading files without copying them, and writing them whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use regraft_ir::{Diagnostic, Result, did_you_mean};
use tempfile::TempPath;

use crate::code;

/// A file's contents, as a memory map where that is possible.
pub fn map(path: &Path) -> Result<Bytes> {
    let contents = File::open(path).and_then(|mut file| {
        // SAFETY: the map is only read. regraft replaces files by renaming, which leaves a map as it was;
        // like any program that maps its input, it relies on others not rewriting the file meanwhile.
        match unsafe { memmap2::Mmap::map(&file) } {
            Ok(map) if !map.is_empty() => Ok(Bytes::from_owner(map)),
            _ => {
                let mut contents = Vec::new();
                file.read_to_end(&mut contents).map(|_| contents.into())
            }
        }
    });
    contents.map_err(|error| {
        let diagnostic = match error.kind() {
            io::ErrorKind::NotFound => Diagnostic::new(code::CANNOT_READ, "there is no such file")
                .maybe_help(did_you_mean(&name(path), names_in(folder(path)).iter().map(String::as_str))),
            _ => Diagnostic::new(code::CANNOT_READ, format!("cannot read the file: {error}")),
        };
        diagnostic.in_file(path)
    })
}

/// A map of some bytes that a file is known to have.
pub(crate) fn map_range(file: &File, offset: u64, size: usize) -> io::Result<Bytes> {
    // SAFETY: as in `map`.
    unsafe { memmap2::MmapOptions::new().offset(offset).len(size).map(file) }.map(Bytes::from_owner)
}

/// The last part of a path.
pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds a path.
pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The names in a folder, sorted; none if it cannot be listed.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// Appends to a path's last part. Prefixes such as `model.ckpt` hold dots that are not an extension's.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut joined = path.as_os_str().to_owned();
    joined.push(suffix);
    joined.into()
}

/// Writes a file under a temporary name, then renames it.
///
/// A failure leaves what was there before, and `path` may be the file that the contents were read from.
pub fn write_atomically<E: Display>(
    path: impl AsRef<Path>,
    contents: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<()> {
    Staged::new(path.as_ref(), contents)?.commit()
}

/// A complete file that does not have its name yet. Dropping it removes it.
pub(crate) struct Staged {
    /// `None` for a device or a pipe, which must be written to rather than replaced.
    temporary: Option<TempPath>,
    destination: PathBuf,
}

impl Staged {
    pub(crate) fn new<E: Display>(
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged> {
        let (mut out, staged) = Staged::open(path)?;
        contents(&mut out).map_err(|error| cannot_write(path, error))?;
        out.flush().map_err(|error| cannot_write(path, error))?;
        Ok(staged)
    }

    /// A copy that does not pass through memory.
    pub(crate) fn copy(from: &Path, to: &Path) -> Result<Staged> {
        let mut source = File::open(from).map_err(|error| {
            Diagnostic::new(code::CANNOT_READ, format!("cannot read the file: {error}")).in_file(from)
        })?;
        let (mut out, staged) = Staged::open(to)?;
        io::copy(&mut source, out.get_mut()).map_err(|error| cannot_write(to, error))?;
        Ok(staged)
    }

    /// For a file that is written bit by bit. The caller flushes it before committing.
    pub(crate) fn open(path: &Path) -> Result<(BufWriter<File>, Staged)> {
        let (file, staged) = Staged::create(path).map_err(|error| match folder(path) {
            folder if folder.is_dir() => cannot_write(path, error),
            folder => cannot_write(path, format!("there is no folder `{}`", folder.display())),
        })?;
        Ok((BufWriter::with_capacity(1 << 16, file), staged))
    }

    /// Gives the file a second name, at once.
    pub(crate) fn link(&self, name: &Path) -> io::Result<()> {
        fs::hard_link(self.temporary.as_ref().ok_or(io::ErrorKind::Unsupported)?, name)
    }

    fn create(path: &Path) -> io::Result<(File, Staged)> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok((File::create(path)?, Staged { temporary: None, destination: path.to_owned() }));
        }
        // Through a symbolic link, it is the file behind it that is replaced.
        let destination = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
        // `tempfile`'s own files are private to their owner; this one gets the usual permissions.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".regraft-")
            .make_in(folder(&destination), |path| File::create_new(path))?
            .into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok((file, Staged { temporary: Some(temporary), destination }))
    }

    pub(crate) fn commit(self) -> Result<()> {
        let renamed = self.temporary.map_or(Ok(()), |temporary| temporary.persist(&self.destination));
        renamed.map_err(|error| cannot_write(&self.destination, error.error))
    }
}

pub(crate) fn cannot_write(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::new(code::CANNOT_WRITE, format!("cannot write the file: {cause}")).in_file(path)
}
