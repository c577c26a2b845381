//! The benchmark's models, which TensorFlow builds once into the user's cache.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::envs::{Environment, cache, execute};
use crate::name_of;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The models to build. Those that are built already are left as they are.
    #[arg(required = true)]
    models: Vec<Model>,
    /// The variants to build of each.
    #[arg(long, value_delimiter = ',', default_value = "batch1")]
    variants: Vec<Variant>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    for model in &args.models {
        for folder in model.build(&args.variants)? {
            println!("{}", folder.display());
        }
    }
    Ok(())
}

/// Each is float32.
#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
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
    /// A segmentation U-Net at 128x128, with transposed and dilated convolutions.
    Unet,
    /// A small ConvNeXt at 224x224, with a grouped convolution at its end.
    Convnext,
    /// Two 1-D convolutions and a bidirectional GRU, over 200 frames of speech.
    Crnn,
}

/// A model's variants differ only in the shape of their input.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Variant {
    /// A batch of one.
    Batch1,
    /// A batch of eight.
    Batch8,
    /// The batch, and the length of any sequence, are known only at run time.
    Open,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(into = "u8")]
pub(crate) enum Batch {
    #[value(name = "1")]
    One = 1,
    #[value(name = "8")]
    Eight = 8,
}

impl From<Batch> for u8 {
    fn from(batch: Batch) -> u8 {
        batch as u8
    }
}

impl Batch {
    /// The variant in which this size is fixed.
    pub(crate) fn variant(self) -> Variant {
        match self {
            Batch::One => Variant::Batch1,
            Batch::Eight => Variant::Batch8,
        }
    }

    /// The file of [`Variant::Open`] that has an input of this size, and its result.
    pub(crate) fn open_example(self) -> &'static str {
        match self {
            Batch::One => "io.npz",
            Batch::Eight => "io-batch8.npz",
        }
    }
}

impl Model {
    /// The folder with `frozen.pb`, `io.npz` and, where sizes are fixed, `saved_model/`, built on first use.
    pub(crate) fn folder(self, variant: Variant) -> Result<PathBuf> {
        Ok(self.build(&[variant])?.remove(0))
    }

    /// The folder of each variant. One run of TensorFlow builds all that are missing.
    pub(crate) fn build(self, variants: &[Variant]) -> Result<Vec<PathBuf>> {
        let name = name_of(&self);
        let top = cache("regraft-zoo")?.join(&name);
        let folder = |variant: &Variant| match variant {
            Variant::Batch1 => top.clone(),
            _ => top.join(name_of(variant)),
        };
        let missing = variants.iter().filter(|variant| !folder(variant).join("io.npz").exists());
        let missing: Vec<_> = missing.map(name_of).collect();
        if !missing.is_empty() {
            let [python, script] = script("make_zoo.py")?;
            eprintln!("building {} ({})", top.display(), missing.join(", "));
            execute(Command::new(python).arg(script).arg(name).arg(&top).args(missing))?;
        }
        Ok(variants.iter().map(folder).collect())
    }
}

/// Adds `model.onnx` to each of these folders that lacks it.
pub(crate) fn convert_to_onnx(folders: &[PathBuf]) -> Result<()> {
    let missing: Vec<_> = folders.iter().filter(|folder| !folder.join("model.onnx").exists()).collect();
    if !missing.is_empty() {
        let [python, script] = script("make_onnx.py")?;
        eprintln!("converting {} model(s) to ONNX", missing.len());
        execute(Command::new(python).arg(script).args(missing))?;
    }
    Ok(())
}

/// The command line that runs one of our scripts in the peers' environment.
pub(crate) fn script(name: &str) -> Result<[OsString; 2]> {
    Ok([Environment::Peers.python()?, crate::workspace_root().join("crates/xtask/scripts").join(name)]
        .map(Into::into))
}
