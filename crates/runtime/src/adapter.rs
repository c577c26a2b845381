//! The GPUs of this machine, as users see them.

use std::fmt;

use regraft_ir::Result;

/// A GPU with one of its drivers, or software that stands in for one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adapter {
    /// What its driver calls it.
    pub name: String,
    /// `Vulkan`, `Metal` or `Dx12`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
    /// `discrete`, `integrated`, `virtual`, `software` or `other`.
    pub kind: &'static str,
    /// The most bytes in one tensor.
    pub buffer_bytes: u64,
    /// The memory of one workgroup.
    pub workgroup_bytes: u32,
    /// Why regraft cannot use it.
    pub obstacle: Option<String>,
}

impl Adapter {
    /// All of them, in the order that they are preferred.
    pub fn all() -> Result<Vec<Adapter>> {
        #[cfg(feature = "gpu")]
        return Ok(crate::gpu::adapters().into_iter().map(|(_, adapter)| adapter).collect());
        #[cfg(not(feature = "gpu"))]
        Err(not_built())
    }

    /// Whether it computes on the CPU, so that its times say nothing of a GPU's.
    pub fn is_software(&self) -> bool {
        self.kind == "software"
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.kind, self.api)
    }
}

#[cfg(not(feature = "gpu"))]
pub(crate) fn not_built() -> regraft_ir::Diagnostic {
    regraft_ir::Diagnostic::new(610, "this regraft was built without its GPU code")
        .help("build it with the cargo feature `gpu`, or use `--backend cpu`")
}
