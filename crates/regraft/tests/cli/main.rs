//! Tests through the command.

mod bad_input;
mod check;
mod checkpoints;
mod commands;
mod compile;
mod data;
mod golden;
mod gpu;
mod interface;
mod manual;
mod newcomers;
mod pipelines;
mod registered;
mod safety;
mod saved_models;
mod schema;
mod seeing;
mod targets;
mod transform;
mod verify;
mod versions;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use regraft::tensor::npz;
use regraft::{Named, Tensor};

/// Scales, then sums each row.
const MODEL: &str = "
graph(%pixels: f32[?, 2]) {
  %one = Const {value = 1.0}
  %two = AddV2(%one, %one)
  %scaled = Mul(%pixels, %two)
  %axis = Const {value = 1}
  %logits = Sum(%scaled, %axis)
  fetch %logits
}";

const RUN: &str = "run model.pb --feed in.npz -o out.npz --backend interp";

/// A folder to run the command in.
struct Folder(tempfile::TempDir);

struct Outcome {
    stdout: String,
    stderr: String,
}

impl Folder {
    /// Holds `model.rg`, `model.pb`, which has no stated interface, and `in.npz` to feed [`MODEL`].
    fn with_model(text: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("model.rg", text);
        folder.ok("convert model.rg model.pb");
        folder.feed(&[("pixels", Tensor::new(&[2, 2], vec![1f32, 2., 3., 4.]))]);
        folder
    }

    /// Copies the files of a folder in `testdata` to one in here.
    fn copy_testdata(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to)).unwrap();
        for entry in fs::read_dir(manual::in_repository("testdata").join(from)).unwrap().flatten() {
            fs::copy(entry.path(), self.path(to).join(entry.file_name())).unwrap();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn feed(&self, arrays: &[(&str, Tensor)]) {
        npz::write(File::create(self.path("in.npz")).unwrap(), arrays).unwrap();
    }

    fn results(&self) -> Named {
        npz::read(File::open(self.path("out.npz")).unwrap()).unwrap()
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        files.sort();
        files
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regraft"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.env("REGRAFT_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "regraft {line}\n{stderr}");
        Outcome { stdout, stderr }
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Outcome {
        self.exits(0, line)
    }

    /// The error of a command that must be refused, print no result and leave every file as it was.
    #[track_caller]
    fn refusal(&self, line: &str) -> String {
        let before = self.files();
        let Outcome { stdout, stderr } = self.exits(1, &format!("{line} --quiet"));
        assert_eq!(stdout, "");
        assert!(self.files() == before, "regraft {line} changed a file");
        stderr
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(line).stdout).unwrap()
    }
}
