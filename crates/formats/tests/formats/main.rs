//! Reads and writes real files. `make_format_samples.py` had TensorFlow write those in `testdata/formats`.

mod checkpoint_copies;
mod checkpoint_writing;
mod checkpoints;
mod graphs;
mod meta_graphs;
mod refusals;
mod saved_models;

use std::fs;
use std::path::{Path, PathBuf};

use regraft_formats::{ReadOptions, read, write};
use regraft_ir::{Module, Result};
use regraft_proto::{Message, Name};
use regraft_tensor::{DType, Tensor};
use tempfile::TempDir;

const TRAINING: &str = "training/model.ckpt-7.meta";

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/formats").join(name)
}

fn load(path: impl AsRef<Path>) -> Module {
    read(path, &ReadOptions::default()).unwrap()
}

fn decode<M: Message + Default>(path: impl AsRef<Path>) -> M {
    M::decode(&fs::read(path).unwrap()[..]).unwrap()
}

fn parse<M: Name + Default>(text: &str) -> M {
    M::decode(&regraft_proto::text::to_binary::<M>(text.as_bytes()).unwrap()[..]).unwrap()
}

/// What the samples hold under a type's Python name: `numbers`, converted to that type.
fn converted(dtype: DType, dims: &[usize], numbers: &[i64]) -> Tensor {
    let (part, numbers): (_, Vec<_>) = match dtype {
        DType::Bool => (DType::U8, numbers.iter().map(|&number| number.min(1)).collect()),
        DType::C64 => (DType::F32, numbers.iter().flat_map(|&real| [real, 0]).collect()),
        DType::C128 => (DType::F64, numbers.iter().flat_map(|&real| [real, 0]).collect()),
        _ => (dtype.storage(), numbers.to_vec()),
    };
    let parts = Tensor::from_i64s(part, &[numbers.len()], &numbers).unwrap();
    Tensor::from_bytes(dtype, dims, parts.bytes().unwrap()).unwrap()
}

fn sample_tensor(dtype: DType) -> Tensor {
    if dtype != DType::String {
        return converted(dtype, &[2, 3], &[0, 1, 2, 3, 4, 5]);
    }
    let strings: [&'static [u8]; 6] = [b"", b"a", b"\xff\0", &[b'b'; 200], b"c", b"d"];
    Tensor::from_strings(&[2, 3], strings.map(Into::into).to_vec()).unwrap()
}

/// A folder for one test's files.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    /// One that holds a copy of the training sample.
    fn with_training() -> Scratch {
        let scratch = Scratch::new();
        for entry in fs::read_dir(sample("training")).unwrap().map(Result::unwrap) {
            scratch.put(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Converts a model to each of `names` in turn, and returns the last file.
    fn through(&self, model: PathBuf, names: &[&str]) -> PathBuf {
        names.iter().fold(model, |source, name| {
            write(&load(source), self.path(name)).unwrap();
            self.path(name)
        })
    }

    /// The error as the user sees it, without this folder's name.
    fn shown<T: std::fmt::Debug>(&self, result: Result<T>) -> String {
        let shown = result.unwrap_err().to_string();
        let shown = shown.replace(&format!("{}\n", self.path("").display()), ".\n");
        shown.replace(&self.path("").display().to_string(), "")
    }
}
