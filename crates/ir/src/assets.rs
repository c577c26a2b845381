use std::path::{Component, Path, PathBuf};

use crate::{Attr, Diagnostic, Node, Result};

/// The files that a model may read: those that come with it, such as vocabularies, and those that the user allows.
///
/// A node stands for the path of an asset if [`Node::asset`] says so. It is a `Placeholder` that the loader feeds and
/// callers do not, so no pass takes it for a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assets {
    /// The model's folder, which holds the files under [`Assets::FOLDER`].
    pub model_folder: Option<PathBuf>,
    /// The other files and folders that the user lets it read, as canonical paths.
    pub readable: Vec<PathBuf>,
}

impl Assets {
    /// The folder, within the model's, that an asset's name is relative to.
    pub const FOLDER: &str = "assets";

    /// The absolute path of an asset that exists. Neither its name nor a link may lead out of the model's folder.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let refuse = |why: String| Diagnostic::new(130, format!("the asset `{name}` {why}"));
        let leaves = || {
            refuse("leads out of the model's folder".into())
                .help(format!("put the file itself into the folder `{}`", Assets::FOLDER))
        };
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(leaves());
        }
        let folder = self.model_folder.as_ref().ok_or_else(|| {
            refuse("is not at hand".into()).help("give the SavedModel's folder as the model")
        })?;
        let path = folder.join(Assets::FOLDER).join(name);
        let unreadable = |error| {
            refuse(format!("cannot be read: {error}"))
                .in_file(&path)
                .help("copy the model's whole folder again")
        };
        let (folder, real) =
            (folder.canonicalize().map_err(unreadable)?, path.canonicalize().map_err(unreadable)?);
        if real.starts_with(folder) || self.is_readable(&real) {
            return Ok(real);
        }
        Err(leaves().in_file(&path).help("or allow the folder that the link leads to with --allow-read"))
    }

    fn is_readable(&self, real: &Path) -> bool {
        self.readable.iter().any(|allowed| real.starts_with(allowed))
    }

    /// Whether a path that the model states or computes leads to a file which it may read.
    pub fn allows(&self, path: &Path) -> bool {
        let own = self.model_folder.as_ref().and_then(|folder| {
            let real = folder.join(Assets::FOLDER).canonicalize().ok()?;
            real.starts_with(folder.canonicalize().ok()?).then_some(real)
        });
        let is_own = |real: &Path| own.is_some_and(|own| real.starts_with(own));
        path.canonicalize().is_ok_and(|real| real.is_file() && (self.is_readable(&real) || is_own(&real)))
    }

    /// The contents of a file that it [allows](Assets::allows).
    pub fn read_path(&self, path: &Path) -> Result<Vec<u8>> {
        if !self.allows(path) {
            let message =
                format!("`{}` is neither an asset of the model nor a file that you allow", path.display());
            return Err(Diagnostic::new(135, message).help(
                "see that it exists, and name it or its folder with --allow-read, or `allow_read` in Python",
            ));
        }
        std::fs::read(path)
            .map_err(|error| Diagnostic::new(130, format!("`{}` cannot be read: {error}", path.display())))
    }

    /// The contents of the asset that [`Assets::path`] finds.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path(name)?;
        std::fs::read(&path).map_err(|error| {
            Diagnostic::new(130, format!("the asset `{name}` cannot be read: {error}")).in_file(&path)
        })
    }
}

impl Node {
    /// The attribute that holds an asset's name.
    pub const ASSET: &str = "_asset";

    /// The name of the file among the module's [`Assets`] whose path this node gives.
    pub fn asset(&self) -> Option<&str> {
        self.attrs.get(Node::ASSET).and_then(Attr::to).filter(|_| self.op == "Placeholder")
    }
}
