//! Built libraries and short notes, kept by the hash of all that went into them.
//!
//! An entry is the library followed by its own hash, which loaders ignore. It appears by one rename, so parallel
//! runs and kills leave only whole entries, and one that is damaged later is built again. Those that were used
//! longest ago make room for new ones.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use regraft_ir::{Diagnostic, Result};
use tempfile::TempDir;

/// Unless `REGRAFT_CACHE_MB` says otherwise.
const MOST_MEGABYTES: u64 = 1000;

/// An entry that was used more recently may be about to be loaded by another process.
const GRACE: Duration = Duration::from_secs(60);

/// A scratch folder that is older was left by a killed process.
const LONGEST_BUILD: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Cache {
    folder: PathBuf,
    /// Stands in when the user's cache cannot be written.
    _temporary: Option<TempDir>,
}

impl Cache {
    pub(crate) fn open() -> Result<Cache> {
        match user_folder().ok_or_else(|| io::Error::other("there is no home folder")).and_then(Cache::at) {
            Ok(cache) => Ok(cache),
            Err(error) => {
                tracing::warn!(
                    "kernels will be built again next time, since they cannot be cached: {error}; set REGRAFT_CACHE_DIR to a folder of your own"
                );
                Cache::temporary()
            }
        }
    }

    pub(crate) fn temporary() -> Result<Cache> {
        let temporary = TempDir::new().map_err(|error| unwritable(&std::env::temp_dir(), &error))?;
        Ok(Cache { folder: temporary.path().into(), _temporary: Some(temporary) })
    }

    /// Code is loaded from here, so no one else may be able to write to it.
    fn at(folder: PathBuf) -> io::Result<Cache> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;
        let probe = tempfile::tempfile_in(&folder)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let (found, ours) = (fs::metadata(&folder)?, probe.metadata()?);
            if found.uid() != ours.uid() || found.mode() & 0o022 != 0 {
                return Err(io::Error::other(format!("others can write to {}", folder.display())));
            }
        }
        drop(probe);
        Ok(Cache { folder: std::path::absolute(folder)?, _temporary: None })
    }

    /// What [`keep_note`](Cache::keep_note) kept. It may be damaged, so the caller has to check it.
    #[cfg(feature = "gpu")]
    pub(crate) fn note(&self, key: &blake3::Hash) -> Option<String> {
        fs::read_to_string(self.path(key, "txt")).ok()
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn keep_note(&self, key: &blake3::Hash, text: &str) {
        let kept = tempfile::NamedTempFile::new_in(&self.folder).and_then(|file| {
            fs::write(&file, text)?;
            Ok(file.persist(self.path(key, "txt"))?)
        });
        if let Err(error) = kept {
            tracing::warn!("the timed tiles cannot be kept in {}: {error}", self.folder.display());
        }
    }

    fn path(&self, key: &blake3::Hash, extension: &str) -> PathBuf {
        self.folder.join(&key.to_hex()[..32]).with_extension(extension)
    }

    /// The path of a whole entry. If there is none, `build` gets a scratch folder and the file to write.
    pub(crate) fn get_or_build(
        &self,
        key: &blake3::Hash,
        build: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.path(key, std::env::consts::DLL_EXTENSION);
        let is_whole = |entry: Vec<u8>| {
            entry.split_last_chunk().is_some_and(|(library, hash)| blake3::hash(library).as_bytes() == hash)
        };
        _ = fs::File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
        if fs::read(&path).is_ok_and(is_whole) {
            return Ok(path);
        }
        let failed = |error: io::Error| unwritable(&self.folder, &error);
        let scratch = TempDir::new_in(&self.folder).map_err(failed)?;
        let built = scratch.path().join("library").with_extension(std::env::consts::DLL_EXTENSION);
        build(scratch.path(), &built)?;
        let mut entry = fs::read(&built).map_err(failed)?;
        entry.extend(*blake3::hash(&entry).as_bytes());
        fs::write(&built, entry).and_then(|()| fs::rename(&built, &path)).map_err(failed)?;
        let megabytes = std::env::var("REGRAFT_CACHE_MB").ok().and_then(|text| text.parse().ok());
        self.trim(megabytes.unwrap_or(MOST_MEGABYTES).saturating_mul(1_000_000));
        Ok(path)
    }

    /// Others may be trimming too, so nothing that fails here matters.
    fn trim(&self, most_bytes: u64) {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            let age = found.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
            if found.is_file() {
                files.push((age, found.len(), entry.path()));
            } else if age > LONGEST_BUILD && entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        files.sort();
        let mut total = 0;
        for (age, bytes, path) in files {
            total += bytes;
            if total > most_bytes && age > GRACE {
                _ = fs::remove_file(path);
            }
        }
    }
}

fn user_folder() -> Option<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = || Some(std::env::home_dir()?.join(".cache"));
    let caches = || variable("XDG_CACHE_HOME").or(variable("LOCALAPPDATA")).or_else(home);
    Some(variable("REGRAFT_CACHE_DIR").or_else(|| Some(caches()?.join("regraft")))?.join("kernels"))
}

fn unwritable(folder: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(604, format!("cannot store the generated kernels: {error}"))
        .in_file(folder)
        .help("set REGRAFT_CACHE_DIR to a folder with free space, or use `--backend interp`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_built_once_and_again_when_damaged() {
        let folder = TempDir::new().unwrap();
        let (cache, builds) = (Cache::at(folder.path().join("kernels")).unwrap(), std::cell::Cell::new(0));
        let get = || {
            let build = |_: &Path, output: &Path| {
                builds.set(builds.get() + 1);
                fs::write(output, "library").unwrap();
                Ok(())
            };
            cache.get_or_build(&blake3::hash(b"source"), build).unwrap()
        };
        assert_eq!((get(), builds.get()), (get(), 1));
        fs::write(get(), "libr").unwrap();
        assert!(fs::read(get()).unwrap().starts_with(b"library"));
        assert_eq!(builds.get(), 2);
    }

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let folder = TempDir::new().unwrap();
        let cache = Cache::at(folder.path().join("kernels")).unwrap();
        let get = |key: u8| {
            let build = |_: &Path, output: &Path| {
                fs::write(output, [0; 68]).map_err(|error| unwritable(output, &error))
            };
            cache.get_or_build(&blake3::hash(&[key]), build).unwrap()
        };
        let paths = [0, 1, 2, 3].map(get);
        for (path, hours) in paths.iter().zip([4, 3, 2, 1]) {
            let time = SystemTime::now() - Duration::from_secs(3600 * hours);
            fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
        get(0);
        cache.trim(250);
        assert_eq!(paths.each_ref().map(|path| path.exists()), [true, false, false, true]);
        cache.trim(0);
        assert_eq!(paths.each_ref().map(|path| path.exists()), [true, false, false, false]);
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        assert!(Cache::at(folder.path().into()).is_err());
    }
}
