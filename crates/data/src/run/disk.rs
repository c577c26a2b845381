//! The files that a pipeline names.

use std::path::{Path, PathBuf};

use regraft_datasets::paths;
use regraft_ir::{Diagnostic, Result};
use regraft_tensor::Bytes;

use crate::code;
use crate::records::cannot_read;

#[derive(Clone)]
pub(super) struct Disk {
    /// Where relative paths start; empty for the working folder.
    pub(super) root: PathBuf,
}

impl Disk {
    pub(super) fn path(&self, name: &[u8]) -> Result<PathBuf> {
        if paths::is_url(name) {
            let message =
                format!("cannot read `{}`: regraft opens only local files", String::from_utf8_lossy(name));
            return Err(Diagnostic::new(code::CANNOT_READ, message)
                .help("copy or mount the folder, and name it with `--root`"));
        }
        let path = self.root.join(native(name));
        Ok(if name.contains(&b'\\') && !path.exists() {
            self.root.join(native(&paths::forward(name)))
        } else {
            path
        })
    }

    pub(super) fn read(&self, name: &[u8]) -> Result<Bytes> {
        let path = self.path(name)?;
        std::fs::read(&path).map(Bytes::from).map_err(|error| cannot_read(&path, &error))
    }

    /// The names that match, sorted, and as relative as the pattern is.
    pub(super) fn matching(&self, pattern: &[u8]) -> Result<Vec<Bytes>> {
        self.path(pattern)?;
        let root = if paths::is_absolute(pattern) { Path::new("") } else { &self.root };
        let folder = glob::Pattern::escape(&root.to_string_lossy());
        let whole =
            String::from_utf8_lossy(&paths::join(folder.as_bytes(), &paths::forward(pattern))).into_owned();
        let found = glob::glob(&whole)
            .map_err(|error| code::bad_step(format!("`{whole}` is no pattern: {error}")))?;
        let name = |path: PathBuf| {
            path.strip_prefix(root).unwrap_or(&path).as_os_str().as_encoded_bytes().to_vec().into()
        };
        let mut names = found
            .map(|path| path.map(name).map_err(|error| cannot_read(error.path(), error.error())))
            .collect::<Result<Vec<Bytes>>>()?;
        names.sort();
        Ok(names)
    }
}

#[cfg(unix)]
fn native(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
fn native(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).into_owned().into()
}
