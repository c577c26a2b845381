//! Installs real TensorFlow releases and the benchmark's peers, each in a Python environment of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to install. TensorFlow 1 needs `micromamba`, for a Python old enough.
    #[arg(required = true)]
    environments: Vec<Environment>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    for environment in &args.environments {
        println!("{}", environment.python()?.display());
    }
    Ok(())
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Environment {
    /// TensorFlow 1.3.
    #[value(name = "tf1.3")]
    Tf1_3,
    /// TensorFlow 1.15.
    #[value(name = "tf1.15")]
    Tf1_15,
    /// TensorFlow 2.21.
    Tf2,
    /// TensorFlow 2.21, ONNX Runtime, OpenVINO and tract.
    Peers,
}

impl Environment {
    /// The environment's interpreter, installed on first use.
    pub(crate) fn python(self) -> Result<PathBuf> {
        let folder = cache("regraft-envs")?.join(crate::name_of(&self));
        let (python, ready) = (folder.join("bin/python"), folder.join(".ready"));
        if ready.exists() {
            return Ok(python);
        }
        eprintln!("installing {}, which takes a minute or two", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder).context("removing an unfinished installation")?;
        }
        let (old_python, packages) = self.recipe();
        match old_python {
            Some(version) => execute(
                Command::new("micromamba")
                    .args([
                        "create",
                        "--quiet",
                        "--yes",
                        "--channel",
                        "conda-forge",
                        version,
                        "pip",
                        "--prefix",
                    ])
                    .arg(&folder),
            )?,
            None => execute(Command::new("python3").args(["-m", "venv"]).arg(&folder))?,
        }
        let pip = ["-m", "pip", "--quiet", "--disable-pip-version-check"];
        execute(Command::new(&python).args(pip).arg("install").args(packages))?;
        if matches!(self, Environment::Peers) {
            // It would report each use of OpenVINO to its makers.
            execute(Command::new(&python).args(pip).args(["uninstall", "--yes", "openvino-telemetry"]))?;
        }
        fs::write(ready, "")?;
        Ok(python)
    }

    /// The Python that it needs, unless the system's will do, and what to tell `pip install`.
    fn recipe(self) -> (Option<&'static str>, &'static [&'static str]) {
        match self {
            Environment::Tf1_3 => (
                Some("python=3.6"),
                &["--no-deps", "tensorflow==1.3.0", "numpy==1.16.6", "protobuf==3.6.1", "six"],
            ),
            Environment::Tf1_15 => {
                (Some("python=3.7"), &["tensorflow-cpu==1.15.0", "protobuf<3.21", "numpy<1.19"])
            }
            Environment::Tf2 => (None, &["tensorflow-cpu==2.21.0", "tf-keras==2.21.0", "dill"]),
            Environment::Peers => (
                None,
                &[
                    "tensorflow-cpu==2.21.0",
                    "tf-keras==2.21.0",
                    "onnxruntime",
                    "openvino",
                    "tf2onnx",
                    "tract",
                    "transformers==4.49.0",
                    "safetensors",
                ],
            ),
        }
    }
}

/// A folder of the user's cache, which need not exist.
pub(crate) fn cache(name: &str) -> Result<PathBuf> {
    Ok(std::env::home_dir().context("there is no home folder; set HOME")?.join(".cache").join(name))
}

/// Runs a command to its end, and fails if it does.
pub(crate) fn execute(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}
