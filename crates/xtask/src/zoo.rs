//! The benchmark's models, which TensorFlow builds once into the user's cache.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::envs::{Environment, cache, execute};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The models to build. Those that are built already are left as they are.
    #[arg(required = true)]
    models: Vec<Model>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    for model in &args.models {
        println!("{}", model.folder()?.display());
    }
    Ok(())
}

/// Each is float32, with a batch of one.
#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Model {
    /// Three small dense layers.
    Mlp,
    /// Two LSTM layers of 256 units, over 100 steps.
    Lstm,
    /// MobileNetV2 at 224x224.
    MobilenetV2,
    /// ResNet-50 at 224x224.
    Resnet50,
    /// all-MiniLM-L6-v2 over 128 tokens; its weights are downloaded.
    Minilm,
}

impl Model {
    /// The folder with `frozen.pb`, `saved_model/` and `io.npz`, built on first use.
    pub(crate) fn folder(self) -> Result<PathBuf> {
        let name = crate::name_of(&self);
        let folder = cache("regraft-zoo")?.join(&name);
        if !folder.join("io.npz").exists() {
            let [python, script] = script("make_zoo.py")?;
            eprintln!("building {}", folder.display());
            fs::create_dir_all(&folder)?;
            execute(Command::new(python).arg(script).arg(name).arg(&folder))?;
        }
        Ok(folder)
    }

    /// Adds `model.onnx` to the folder, unless it is there.
    pub(crate) fn convert_to_onnx(self) -> Result<()> {
        let folder = self.folder()?;
        if !folder.join("model.onnx").exists() {
            let [python, script] = script("make_onnx.py")?;
            eprintln!("converting {} to ONNX", folder.display());
            execute(Command::new(python).arg(script).arg(&folder))?;
        }
        Ok(())
    }
}

/// The command line that runs one of our scripts in the peers' environment.
pub(crate) fn script(name: &str) -> Result<[OsString; 2]> {
    Ok([Environment::Peers.python()?, crate::workspace_root().join("crates/xtask/scripts").join(name)]
        .map(Into::into))
}
