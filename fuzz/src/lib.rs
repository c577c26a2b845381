//! What the targets share. Each may get any error, and must neither panic, hang nor run out of memory.

pub mod graphs;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regraft::pass::Registry;
use regraft::{Module, Optimizer, Recipe, Tensor};
use regraft_ops::Interpreter;
use tempfile::TempDir;

/// Comes before each file's name and a newline, where one input stands for a folder. `seeds.py` has it too.
const NEXT_FILE: &[u8] = b"\n<file>";

/// Without a loader of plugins, so that no input starts a program.
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::linked().unwrap());

/// Files that last as long as this does.
pub struct Folder {
    folder: TempDir,
    /// The first of them, or the folder itself if the input gives that one no name.
    pub entry: PathBuf,
}

impl Folder {
    pub fn with_file(name: &str, contents: &[u8]) -> Folder {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), contents).unwrap();
        Folder { entry: folder.path().join(name), folder }
    }

    pub fn unpack(mut input: &[u8]) -> Folder {
        let (folder, mut entry) = (TempDir::new().unwrap(), None);
        while !input.is_empty() {
            let end =
                input.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE).unwrap_or(input.len());
            let mut parts = input[..end].splitn(2, |&byte| byte == b'\n');
            let (name, contents) =
                (String::from_utf8_lossy(parts.next().unwrap()), parts.next().unwrap_or_default());
            let path = name
                .split('/')
                .filter(|part| !part.contains(".."))
                .fold(folder.path().to_owned(), |path, part| path.join(part));
            if path.parent().is_some_and(|parent| parent.starts_with(folder.path())) {
                _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, contents));
            }
            entry.get_or_insert(path);
            input = input.get(end + NEXT_FILE.len()..).unwrap_or_default();
        }
        Folder { entry: entry.unwrap_or_else(|| folder.path().into()), folder }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The result, after the error has been put into words as the command would.
pub fn shown<T>(outcome: regraft::Result<T>) -> Option<T> {
    outcome.map_err(|error| error.to_string()).ok()
}

pub fn optimized(module: Module, pipeline: &str, target: Option<&str>) -> Option<Module> {
    let recipe = target.into_iter().fold(Recipe::default().with_pipeline(pipeline), Recipe::with_target);
    shown(Optimizer::new(&recipe, REGISTRY.clone()).unwrap().run(module, &mut []))
}

/// In the interpreter, where a loop can be made to end.
pub fn run(module: &Module, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    let mut interpreter = shown(Interpreter::new(module))?;
    interpreter.limit_iterations(50);
    shown(interpreter.run(inputs))
}
