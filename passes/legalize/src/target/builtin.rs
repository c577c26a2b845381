//! The releases that were recorded, and the others, which take after their recorded neighbours.

use std::fmt;
use std::sync::LazyLock;

use regraft_pass::prelude::ops::signature::{REGISTRY, Release};
use regraft_pass::prelude::*;

use super::{Definition, Device, Target, derive, forever, intern};

include!(concat!(env!("OUT_DIR"), "/recorded.rs"));

/// A major and a minor version. Patch releases add no ops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series(u32, u32);

const LAST_OF_VERSION_1: Series = Series(1, 15);

impl Series {
    /// Of `tf-1.3`, `TF1.3.0` or `2.22.0-rc0`.
    pub(super) fn spelt(spelling: &str) -> Option<Series> {
        let lower = spelling.to_lowercase();
        let version =
            ["tensorflow", "tf"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let version = version.trim_start_matches(['-', '_', ' ', '=', 'v']);
        let is_patch = |part: &str| part.starts_with(|first: char| first.is_ascii_digit());
        (version.splitn(3, '.').nth(2).is_none_or(|patch| is_patch(patch) && !patch.contains('.')))
            .then(|| Series::of_version(version))?
    }

    /// Of what TensorFlow gives as its version, whatever follows the minor one.
    pub(super) fn of_version(version: &str) -> Option<Series> {
        let mut numbers = version.split('.').map(|part| part.parse().ok());
        Some(Series(numbers.next()??, numbers.next()??))
    }

    /// Its own entry of a sorted list, or else the nearest on each side that has one.
    fn neighbours<T>(self, known: impl Iterator<Item = (Series, T)>) -> Vec<(Series, T)> {
        let (mut older, newer): (Vec<_>, Vec<_>) = known.partition(|&(series, _)| series <= self);
        let below = older.pop();
        let is_exact = below.as_ref().is_some_and(|&(series, _)| series == self);
        below.into_iter().chain(newer.into_iter().next().filter(|_| !is_exact)).collect()
    }

    /// The recorded releases that it takes after.
    pub(super) fn kin(self) -> Vec<Target> {
        self.neighbours(recorded()).into_iter().map(|(_, target)| target).collect()
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tf-{}.{}", self.0, self.1)
    }
}

/// The records whose names end so, oldest first.
fn records(suffix: &str) -> Vec<(Series, &'static Release)> {
    let entry = |&(name, release): &(&str, _)| Some((Series::spelt(name.strip_suffix(suffix)?)?, release));
    let mut found: Vec<_> = RECORDS.iter().filter_map(entry).collect();
    found.sort_by_key(|&(series, _)| series);
    found
}

/// Every record, the likeliest to have an op first.
pub(super) fn releases() -> impl Iterator<Item = &'static Release> {
    [&REGISTRY].into_iter().chain(RECORDS.iter().rev().map(|&(_, release)| release))
}

pub(super) fn recorded() -> impl Iterator<Item = (Series, Target)> {
    static DEFINITIONS: LazyLock<Vec<(Series, Definition)>> = LazyLock::new(|| {
        let define = |(series, release): (Series, _)| {
            let (name, notices) = (series.to_string(), Vec::new());
            (series, Definition { name, release, host: None, kin: None, notices })
        };
        records("").into_iter().map(define).collect()
    });
    DEFINITIONS.iter().map(|(series, definition)| (*series, Target(definition)))
}

/// A note that names them all.
pub(super) fn listing() -> String {
    let names: Vec<_> = recorded().map(|(_, target)| target.name()).collect();
    format!("the recorded releases are {}", names.join(", "))
}

pub(super) fn target(series: Series, device: Device) -> Result<Target> {
    let cpu = on_cpu(series)?;
    if device == Device::Cpu {
        return Ok(cpu);
    }
    let name = format!("{series}+gpu");
    intern(name.clone(), || {
        let builds = series.neighbours(records("+gpu").into_iter());
        let mut notices = cpu.notices().to_vec();
        let release = match builds[..] {
            [(recorded, build)] if recorded == series => derive::for_gpu(build),
            _ => {
                let names: Vec<_> = builds.iter().map(|(series, _)| series.to_string()).collect();
                let source = match &names[..] {
                    [one] => format!("those of {one}"),
                    _ => format!("those that {} share", names.join(" and ")),
                };
                notices.push(format!(
                    "the GPU kernels of {series} are not recorded, and are taken to be {source}"
                ));
                let builds: Vec<_> = builds.into_iter().map(|(_, build)| build).collect();
                derive::for_gpu(&derive::with_gpu_kernels(cpu.release(), &builds))
            }
        };
        Ok(Definition { name, release: forever(release), host: Some(cpu), kin: Some(series.kin()), notices })
    })
}

fn on_cpu(series: Series) -> Result<Target> {
    let refusal = |reason: &str| Diagnostic::new(201, format!("there is no target {series}: {reason}"));
    if series.0 == 1 && series > LAST_OF_VERSION_1 {
        return Err(refusal(&format!("TensorFlow 1 ended with {LAST_OF_VERSION_1}"))
            .note(listing())
            .help("`tensorflow.__version__` gives your release"));
    }
    let (name, neighbours) = (series.to_string(), series.neighbours(recorded()));
    let (older, newer) = match neighbours[..] {
        [(only, target)] if only == series => return Ok(target),
        [(oldest, _)] if oldest > series => {
            let help =
                format!("describe it in a target file, as `like = \"{oldest}\"` without what it lacks");
            return Err(refusal("it is older than any that is recorded").note(listing()).help(help));
        }
        _ => (neighbours[0].1, neighbours.get(1).map(|&(_, newer)| newer)),
    };
    intern(name.clone(), || {
        let (release, held_to) = match newer {
            Some(newer) => (
                forever(derive::common(older.release(), newer.release())),
                format!("both {older} and {newer}"),
            ),
            None => (older.release(), format!("{older}, the newest that is")),
        };
        let notice = format!(
            "{series} is not recorded, so the model is held to {held_to}; `regraft target capture` records your own"
        );
        Ok(Definition { name, release, host: None, kin: Some(series.kin()), notices: vec![notice] })
    })
}
