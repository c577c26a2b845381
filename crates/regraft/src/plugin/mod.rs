//! Runs the passes of another program, whose `main` calls [`main`](crate::main), in a child process.

mod child;
mod pass;
mod protocol;
mod serve;
mod socket;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use regraft_ir::{Diagnostic, Name, Result};
use regraft_pass::Registry;

use self::child::{Child, Failure};
use self::pass::ChildPass;
use self::protocol::{Catalog, Reply, Request, VERSION};
pub(crate) use self::{protocol::SERVE, serve::serve};
use crate::code;

/// How long one run of a plugin's pass may take, unless the user says otherwise.
pub const PLUGIN_TIMEOUT: Duration = Duration::from_secs(300);

/// Lets `registry` load plugins, through [`Registry::load_plugin`] or a pipeline file's `plugins`.
///
/// A plugin runs as a child process for as long as one of its passes is held. A pass that takes longer than
/// `timeout` is stopped.
pub fn with_plugins(mut registry: Registry, timeout: Duration) -> Registry {
    registry.set_plugin_loader(move |path, registry| load(path, timeout, registry));
    registry
}

fn load(path: &Path, timeout: Duration, registry: &mut Registry) -> Result<()> {
    let _span = tracing::debug_span!("load plugin", path = %path.display()).entered();
    let mut plugin = Plugin {
        shown: path.into(),
        program: path.into(),
        timeout,
        foreign_ops: Vec::new(),
        child: Mutex::default(),
    };
    plugin.program = path.canonicalize().map_err(|error| plugin.explain(Failure::CannotStart(error)))?;
    let catalog = plugin.talk(|child| match child.exchange(&Request::List)? {
        Reply::Catalog(catalog) => Ok(catalog),
        _ => Err(out_of_turn()),
    })?;
    let mut catalog = catalog.map_err(|error| plugin.blame(error))?;
    plugin.foreign_ops = std::mem::take(&mut catalog.custom_ops);
    plugin.foreign_ops.retain(|op| regraft_ops::signature(op).is_none());
    let plugin = Arc::new(plugin);
    register(&plugin, catalog, registry).map_err(|error| plugin.blame(error))?;
    if !plugin.foreign_ops.is_empty() {
        let (path, ops) = (path.display(), plugin.foreign_ops.join("`, `"));
        tracing::warn!(
            "custom ops need the plugin's own binary: to check, fold or run `{ops}`, use `{path}` in place of `regraft`"
        );
    }
    Ok(())
}

fn register(plugin: &Arc<Plugin>, catalog: Catalog, registry: &mut Registry) -> Result<()> {
    // The plugin has the built-in passes too, perhaps of another release, and may even be this very program.
    let linked = Registry::linked()?;
    let shadowed = |name| {
        tracing::warn!(
            "`{name}` is linked into this program, and the different one in {} is not used",
            plugin.shown.display()
        );
    };
    for (name, mut manual) in catalog.passes {
        match linked.manual(&name).and(registry.manual(&name)) {
            Ok(ours) if ours.summary() == manual.summary() => {}
            Ok(_) => shadowed(name),
            Err(_) => {
                manual.text += &format!("\n\nIt comes from the plugin `{}`.", plugin.shown.display());
                let (plugin, pass) = (plugin.clone(), name.clone());
                registry
                    .add_pass(&name, manual, move |options| ChildPass::build(&plugin, &pass, &options))?;
            }
        }
    }
    for (name, text) in catalog.pipelines {
        match linked.pipeline(&name).and(registry.pipeline(&name)) {
            Some(ours) if ours == text => {}
            Some(_) => shadowed(name),
            None => registry.add_pipeline(&name, &text)?,
        }
    }
    Ok(())
}

struct Plugin {
    /// The path as the user gave it.
    shown: PathBuf,
    program: PathBuf,
    timeout: Duration,
    /// Its custom ops that this program lacks.
    foreign_ops: Vec<Name>,
    /// `None` at first and after a failure, so that one bad model does not fail the next.
    child: Mutex<Option<Child>>,
}

fn out_of_turn() -> Failure {
    Failure::Garbled("it answered out of turn".into())
}

impl Plugin {
    /// Holds one conversation, within the timeout.
    fn talk<T>(&self, conversation: impl FnOnce(&mut Child) -> Result<T, Failure>) -> Result<T> {
        let mut idle = self.child.lock().unwrap_or_else(PoisonError::into_inner);
        let child = idle.take().map_or_else(|| Child::start(&self.program, self.timeout), Ok);
        let outcome = child.and_then(|mut child| {
            child.allow(self.timeout);
            conversation(&mut child).inspect(|_| *idle = Some(child))
        });
        outcome.map_err(|failure| self.explain(failure))
    }

    fn blame(&self, error: Diagnostic) -> Diagnostic {
        error.note(format!("in the plugin `{}`", self.shown.display()))
    }

    fn explain(&self, failure: Failure) -> Diagnostic {
        const WHAT_A_PLUGIN_IS: &str =
            "a plugin is the binary that `cargo build` makes of a crate from `regraft new-plugin`";
        const REBUILD: &str =
            "build the plugin against the source of this regraft, or use its own binary in place of regraft";
        let path = self.shown.display();
        let (code, message, help) = match failure {
            Failure::CannotStart(_) if self.program.is_dir() => {
                (code::NOT_A_PLUGIN, format!("`{path}` is a folder, not a plugin"), WHAT_A_PLUGIN_IS)
            }
            Failure::CannotStart(error) => {
                (code::NOT_A_PLUGIN, format!("cannot start the plugin `{path}`: {error}"), WHAT_A_PLUGIN_IS)
            }
            Failure::NotAPlugin(conduct) => {
                (code::NOT_A_PLUGIN, format!("`{path}` is not a regraft plugin: {conduct}"), WHAT_A_PLUGIN_IS)
            }
            Failure::OtherVersion(version) => (
                code::PLUGIN_PROTOCOL,
                format!(
                    "the plugin `{path}` speaks version {version} of the protocol, and this regraft version {VERSION}"
                ),
                REBUILD,
            ),
            Failure::Garbled(why) => {
                (code::PLUGIN_PROTOCOL, format!("cannot understand the plugin `{path}`: {why}"), REBUILD)
            }
            Failure::Crashed(status) => (
                code::PLUGIN_CRASHED,
                format!(
                    "the plugin `{path}` crashed: {}",
                    status.map_or("it hung up".into(), |status| status.to_string())
                ),
                "what it printed is above; RUST_BACKTRACE=1 adds where a panic came from",
            ),
            Failure::TimedOut => (
                code::PLUGIN_TIMED_OUT,
                format!("the plugin `{path}` did not finish within {:?}, and was stopped", self.timeout),
                "if it is only slow, build it with --release or raise --plugin-timeout",
            ),
        };
        Diagnostic::new(code, message).help(help)
    }
}
