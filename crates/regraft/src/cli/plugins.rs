//! The flags of every command that names passes.

use std::path::PathBuf;
use std::time::Duration;

use regraft_ir::Result;
use regraft_pass::Registry;

use crate::{PLUGIN_TIMEOUT, with_plugins};

#[derive(clap::Args)]
pub(super) struct Plugins {
    /// A plugin's binary, whose passes and pipelines can then be named. May be repeated.
    #[arg(long = "plugin", value_name = "PATH", help_heading = "Plugins")]
    plugins: Vec<PathBuf>,
    /// How long one run of a plugin's pass may take [default: 300].
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Plugins")]
    plugin_timeout: Option<Duration>,
}

impl Plugins {
    /// The linked passes and those of the plugins.
    pub(super) fn registry(&self) -> Result<Registry> {
        let mut registry = with_plugins(Registry::linked()?, self.plugin_timeout.unwrap_or(PLUGIN_TIMEOUT));
        self.plugins.iter().try_for_each(|path| registry.load_plugin(path))?;
        Ok(registry)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number above 0")
}
