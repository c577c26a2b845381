//! Writes a folder whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Result};
use tempfile::TempDir;

use crate::{code, file};

/// A folder that does not have its name yet. Dropping it removes it.
pub struct StagedFolder<'a> {
    /// Holds the new folder, and at the end the one that it replaces.
    holder: TempDir,
    pub(crate) destination: PathBuf,
    require_replaceable: &'a dyn Fn(&Path) -> Result<()>,
}

impl<'a> StagedFolder<'a> {
    /// `require_replaceable` judges what is at the path: now, and again just before it is replaced.
    pub fn new(
        path: &Path,
        require_replaceable: &'a dyn Fn(&Path) -> Result<()>,
    ) -> Result<StagedFolder<'a>> {
        require_replaceable(path)?;
        // Through a symbolic link, it is the folder behind it that is replaced.
        let destination = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let parent = file::folder(&destination);
        let holder =
            tempfile::Builder::new().prefix(".regraft-").tempdir_in(parent).map_err(|error| match parent
                .is_dir()
            {
                true => cannot_write(path, &error),
                false => cannot_write(path, &format!("there is no folder `{}`", parent.display())),
            })?;
        Ok(StagedFolder { holder, destination, require_replaceable })
    }

    pub(crate) fn replaces(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|folder| folder == self.destination)
    }

    /// Where a file of the new folder goes. The folders on the way there are made.
    pub fn place(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.holder.path().join("new").join(name);
        fs::create_dir_all(file::folder(&path)).map_err(|error| cannot_write(&self.destination, &error))?;
        Ok(path)
    }

    /// The old folder is moved aside first, and is put back if the new one cannot take its place.
    pub fn commit(self) -> Result<()> {
        (self.require_replaceable)(&self.destination)?;
        let [new, old] = ["new", "old"].map(|name| self.holder.path().join(name));
        let failed = |error| cannot_write(&self.destination, &error);
        if !self.destination.exists() {
            return fs::rename(new, &self.destination).map_err(failed);
        }
        fs::rename(&self.destination, &old).map_err(failed)?;
        let Err(error) = fs::rename(new, &self.destination) else { return Ok(()) };
        if fs::rename(&old, &self.destination).is_ok() {
            return Err(failed(error));
        }
        _ = self.holder.keep();
        Err(cannot_write(&self.destination, &error)
            .note(format!("what was there is now in `{}`", old.display())))
    }
}

pub(crate) fn cannot_write(path: &Path, cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::new(code::CANNOT_WRITE, format!("cannot write the folder: {cause}")).in_file(path)
}
