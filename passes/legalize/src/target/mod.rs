//! The runtimes that a graph can be made legal for. Every kind is a [`Release`], recorded or derived.

mod builtin;
mod derive;
mod file;
mod oldest;
mod profile;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use regraft_pass::prelude::ops::signature::{REGISTRY, Release};
use regraft_pass::prelude::*;

use self::builtin::Series;
pub(crate) use self::oldest::oldest;
pub use self::oldest::oldest_target;

/// A TensorFlow, or a runtime like one, on a device.
///
/// It parses from a release (`tf-1.3`, `1.3` and `TF1.3.0` are the same), or from the path of a captured or a
/// TOML file. `+gpu` or `+cpu` may follow either. It displays as a spelling that parses to it again.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Target(&'static Definition);

struct Definition {
    name: String,
    release: &'static Release,
    /// For a GPU, the same runtime on the CPU.
    host: Option<Target>,
    /// The recorded releases whose kernels it has. `None` for those themselves.
    kin: Option<Vec<Target>>,
    /// What was assumed, for want of a record.
    notices: Vec<String>,
}

/// Where a model is meant to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// Every node needs a CPU kernel.
    Cpu,
    /// A node needs a GPU kernel, unless its op has none at all or it works on what only a CPU does.
    Gpu,
}

impl Target {
    /// Every recorded release, on the CPU, oldest first.
    pub fn all() -> Vec<Target> {
        builtin::recorded().map(|(_, target)| target).collect()
    }

    /// The release that defines every op.
    pub(crate) fn current() -> Target {
        static CURRENT: LazyLock<Target> =
            LazyLock::new(|| REGISTRY.version().parse().expect("the registry is a recorded release"));
        *CURRENT
    }

    /// Its ops, and the kernels that a node may use.
    pub fn release(self) -> &'static Release {
        self.0.release
    }

    /// Where it runs a model.
    pub fn device(self) -> Device {
        if self.0.host.is_some() { Device::Gpu } else { Device::Cpu }
    }

    /// The target that a node is held to: the CPU's, if it is pinned there.
    pub(crate) fn for_node(self, node: &Node) -> Target {
        self.0.host.filter(|_| node.device.to_ascii_lowercase().contains("cpu:")).unwrap_or(self)
    }

    /// The same runtime on a device.
    pub fn on(self, device: Device) -> Result<Target> {
        format!("{}+{device}", split_device(self.name()).0).parse()
    }

    /// What is assumed of it for want of a record, which its user should be told.
    pub fn notices(self) -> &'static [String] {
        &self.0.notices
    }

    /// Whether an op is TensorFlow's own, in any recorded release.
    pub fn any_has(op: &str) -> bool {
        builtin::releases().any(|release| release.signature(op).is_some())
    }

    /// Whether a node with these attributes is placed on the GPU.
    pub fn runs_on_gpu(self, op: &str, attrs: &Attrs) -> bool {
        let theirs = self.release().signature(op);
        theirs.is_some_and(|theirs| theirs.gpu_kernels.iter().any(|kernel| theirs.serves(kernel, attrs)))
    }

    /// The recorded releases whose CPU kernels the target is taken to have, limits and all.
    pub fn kernels_from(self) -> impl Iterator<Item = Target> {
        self.0.kin.iter().flatten().copied().chain(self.is_recorded().then_some(self))
    }

    /// Whether it is one of [`Target::all`].
    pub(crate) fn is_recorded(self) -> bool {
        self.0.kin.is_none()
    }

    /// `tf-1.3`, `tf-1.15+gpu` or a file's path.
    pub(crate) fn name(self) -> &'static str {
        &self.0.name
    }
}

/// The one target for a key, which lives as long as the process so that targets are `Copy`.
fn intern(key: String, define: impl FnOnce() -> Result<Definition>) -> Result<Target> {
    static TARGETS: LazyLock<Mutex<FxHashMap<String, Target>>> = LazyLock::new(Mutex::default);
    let targets = || TARGETS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&target) = targets().get(&key) {
        return Ok(target);
    }
    // Defining one target may define another, so the lock is not held meanwhile.
    let definition = define()?;
    Ok(*targets().entry(key).or_insert_with(|| Target(forever(definition))))
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Takes `+gpu` or `+cpu` off a spelling. Of several, the last counts.
fn split_device(spelling: &str) -> (&str, Option<Device>) {
    let Some((rest, suffix)) = spelling.rsplit_once('+') else { return (spelling, None) };
    match [Device::Cpu, Device::Gpu]
        .into_iter()
        .find(|device| suffix.eq_ignore_ascii_case(&device.to_string()))
    {
        Some(device) => (split_device(rest).0, Some(device)),
        None => (spelling, None),
    }
}

/// `open` has the files that are being read, each of which is like the next.
fn resolve(spelling: &str, open: &[PathBuf]) -> Result<Target> {
    let (name, device) = split_device(spelling.trim());
    match Series::spelt(name) {
        Some(series) => builtin::target(series, device.unwrap_or(Device::Cpu)),
        None => file::target(Path::new(name), device, open),
    }
}

impl FromStr for Target {
    type Err = Diagnostic;

    fn from_str(spelling: &str) -> Result<Target, Diagnostic> {
        resolve(spelling, &[])
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(spelling: String) -> Result<Target, String> {
        spelling.parse().map_err(|error: Diagnostic| {
            format!("{}; `regraft target show {spelling}` says more", error.message())
        })
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Target) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Target {}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `cpu` or `gpu`
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Device::Gpu { "gpu" } else { "cpu" })
    }
}
