//! The TensorFlow releases that a graph can be made legal for.

use std::fmt;
use std::str::FromStr;

use regraft_pass::prelude::ops::signature::{REGISTRY, Release};
use regraft_pass::prelude::*;

include!(concat!(env!("OUT_DIR"), "/recorded.rs"));

/// A recorded TensorFlow release, running on the CPU. `tf-1.3`, `1.3` and `TF1.3.0` parse to the same one.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Target(&'static Release);

impl Target {
    /// Every target, oldest first.
    pub fn all() -> Vec<Target> {
        let mut targets: Vec<_> = RECORDED.iter().chain([&REGISTRY]).map(Target).collect();
        targets.sort_by_key(|target| target.series());
        targets
    }

    /// Its ops and kernels.
    pub fn release(self) -> &'static Release {
        self.0
    }

    /// The recorded releases whose CPU kernels the target is taken to have, limits and all.
    pub(crate) fn kernels_from(self) -> impl Iterator<Item = Target> {
        std::iter::once(self)
    }

    /// `tf-1.3`
    pub(crate) fn name(self) -> &'static str {
        static NAMES: std::sync::LazyLock<Vec<(Target, String)>> = std::sync::LazyLock::new(|| {
            Target::all().into_iter().map(|one| (one, one.to_string())).collect()
        });
        NAMES.iter().find(|(target, _)| *target == self).map_or("", |(_, name)| name)
    }

    /// Whether an op is TensorFlow's own, in any recorded release.
    pub(crate) fn any_has(op: &str) -> bool {
        [&REGISTRY].into_iter().chain(&RECORDED).any(|release| release.signature(op).is_some())
    }

    /// The major and minor version. Patch releases add no ops.
    fn series(self) -> (u32, u32) {
        series(self.0.version()).expect("a record states its version")
    }
}

fn series(version: &str) -> Option<(u32, u32)> {
    let numbers: Vec<u32> = version.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    match numbers[..] {
        [major, minor] | [major, minor, _] => Some((major, minor)),
        _ => None,
    }
}

impl FromStr for Target {
    type Err = Diagnostic;

    fn from_str(spelling: &str) -> Result<Target, Diagnostic> {
        let lower = spelling.trim().to_lowercase();
        let version =
            ["tensorflow", "tf"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let wanted = series(version.trim_start_matches(['-', '_', ' ', 'v']));
        let all = Target::all();
        all.iter().copied().find(|target| Some(target.series()) == wanted).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(Target::to_string).collect();
            let older = all.iter().rfind(|target| wanted.is_some_and(|wanted| target.series() < wanted));
            Diagnostic::new(201, format!("there is no target `{spelling}`"))
                .note(format!("the targets are {}", names.join(", ")))
                .maybe_help(
                    older.map(|older| format!("try `{older}`: a release runs nearly all that older ones do")),
                )
        })
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(spelling: String) -> Result<Target, String> {
        spelling.parse().map_err(|error: Diagnostic| {
            let names: Vec<_> = Target::all().iter().map(Target::to_string).collect();
            format!("{}; the targets are {}", error.message(), names.join(", "))
        })
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Target) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Target {}

/// `tf-1.3`
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.series();
        write!(f, "tf-{major}.{minor}")
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree_and_keep_minor_versions_apart() {
        for spelling in ["tf-1.3", "1.3", "TF1.3.0", "tensorflow 1.3.1", "v1.3"] {
            assert_eq!(spelling.parse::<Target>().unwrap().to_string(), "tf-1.3");
        }
        assert!(
            ["1.30", "1", "1.3.0.0", "", "tf"].iter().all(|spelling| spelling.parse::<Target>().is_err())
        );
    }

    #[test]
    fn an_unknown_target_lists_the_known_ones() {
        let error = "tf-1.4".parse::<Target>().unwrap_err().to_string();
        assert!(error.contains("the targets are tf-1.3, ") && error.contains("try `tf-1.3`"), "{error}");
    }

    #[test]
    fn every_record_parses_whole() {
        for release in Target::all().into_iter().map(Target::release) {
            assert!(release.graph_version() > 0 && release.ops().is_sorted());
            assert!(release.ops().all(|op| release.signature(op).unwrap().name == op));
        }
    }
}
