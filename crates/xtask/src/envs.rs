//! Installs real TensorFlow releases and the benchmark's peers, each in a Python environment of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to install. A TensorFlow before 2.21 needs `micromamba`, for a Python old enough.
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
    /// TensorFlow 1.4.
    #[value(name = "tf1.4")]
    Tf1_4,
    /// TensorFlow 1.8.
    #[value(name = "tf1.8")]
    Tf1_8,
    /// TensorFlow 1.12.
    #[value(name = "tf1.12")]
    Tf1_12,
    /// TensorFlow 1.14.
    #[value(name = "tf1.14")]
    Tf1_14,
    /// TensorFlow 1.15.
    #[value(name = "tf1.15")]
    Tf1_15,
    /// TensorFlow 2.0.
    #[value(name = "tf2.0")]
    Tf2_0,
    /// TensorFlow 2.4.
    #[value(name = "tf2.4")]
    Tf2_4,
    /// TensorFlow 2.10.
    #[value(name = "tf2.10")]
    Tf2_10,
    /// TensorFlow 2.15.
    #[value(name = "tf2.15")]
    Tf2_15,
    /// TensorFlow 2.21.
    Tf2,
    /// TensorFlow 2.22.
    #[value(name = "tf2.22")]
    Tf2_22,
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
        execute(Command::new(&python).args(pip).arg("install").args(packages.split_whitespace()))?;
        if matches!(self, Environment::Peers) {
            // It would report each use of OpenVINO to its makers.
            execute(Command::new(&python).args(pip).args(["uninstall", "--yes", "openvino-telemetry"]))?;
        }
        fs::write(ready, "")?;
        Ok(python)
    }

    /// The Python that it needs, unless the system's will do, and what to tell `pip install`.
    fn recipe(self) -> (Option<&'static str>, String) {
        // Old releases leave their dependencies unpinned, so only those that `import tensorflow` needs are named.
        const SHARED: &str = "--no-deps six setuptools absl-py termcolor";
        const BEFORE_2_1: &str = "numpy==1.16.6 protobuf==3.6.1 astor gast==0.2.2 keras-applications \
            keras-preprocessing wrapt google-pasta opt-einsum";
        const LATER: &str = "astunparse wheel opt-einsum typing-extensions";
        const REQUESTS: &str = "packaging requests urllib3<2 idna certifi charset-normalizer";
        let early = |version| (Some("python=3.6"), format!("{SHARED} {BEFORE_2_1} tensorflow=={version}"));
        let later = |python, packages: &str| (Some(python), format!("{SHARED} {LATER} {packages}"));
        match self {
            Environment::Tf1_3 => {
                (Some("python=3.6"), "--no-deps tensorflow==1.3.0 numpy==1.16.6 protobuf==3.6.1 six".into())
            }
            Environment::Tf1_4 => early("1.4.0"),
            Environment::Tf1_8 => early("1.8.0"),
            Environment::Tf1_12 => early("1.12.0"),
            Environment::Tf1_14 => early("1.14.0"),
            Environment::Tf1_15 => (Some("python=3.7"), "tensorflow-cpu==1.15.0 protobuf<3.21 numpy<1.19".into()),
            Environment::Tf2_0 => early("2.0.0"),
            Environment::Tf2_4 => later(
                "python=3.7",
                "tensorflow-cpu==2.4.0 numpy==1.19.5 protobuf==3.20.3 gast==0.3.3 flatbuffers==1.12 wrapt \
                 keras-preprocessing",
            ),
            Environment::Tf2_10 => later(
                "python=3.7",
                &format!("tensorflow-cpu==2.10.0 numpy==1.21.6 protobuf==3.19.6 gast==0.4.0 flatbuffers wrapt {REQUESTS}"),
            ),
            Environment::Tf2_15 => later(
                "python=3.11",
                &format!(
                    "tensorflow-cpu==2.15.0 numpy==1.26.4 protobuf==4.25.3 gast flatbuffers wrapt==1.14.1 \
                     ml-dtypes==0.2.0 {REQUESTS}"
                ),
            ),
            Environment::Tf2 => (None, "tensorflow-cpu==2.21.0 tf-keras==2.21.0 dill".into()),
            Environment::Tf2_22 => (None, "tensorflow-cpu==2.22.0".into()),
            Environment::Peers => (
                None,
                "tensorflow-cpu==2.21.0 tf-keras==2.21.0 onnxruntime openvino tf2onnx tract transformers==4.49.0 \
                 safetensors"
                    .into(),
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
