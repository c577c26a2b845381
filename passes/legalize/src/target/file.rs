//! Targets that the user keeps in a file: captured from a TensorFlow, or written by hand.

use std::io;
use std::path::{Path, PathBuf};

use regraft_pass::prelude::ops::signature::{RECORD_MARK, Release};
use regraft_pass::prelude::*;
use regraft_pass::read_text;

use super::builtin::{Series, listing};
use super::profile::Profile;
use super::{Definition, Device, Target, derive, forever, intern, resolve};

pub(super) fn target(path: &Path, device: Option<Device>, open: &[PathBuf]) -> Result<Target> {
    let text = read_text(path).map_err(|cause| unreadable(path, &cause))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let suffix = device.map(|device| format!("+{device}")).unwrap_or_default();
    let name = format!("{}{suffix}", path.display());
    let target = if text.starts_with(RECORD_MARK) {
        intern(format!("{name}\0{text}"), || captured(name, text.leak(), device.unwrap_or(Device::Cpu)))
    } else {
        written(name, path, &text, &suffix, open)
    };
    target.map_err(|error| error.in_file(path))
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    if cause.kind() != io::ErrorKind::NotFound {
        return Diagnostic::new(211, format!("cannot read the target: {cause}")).in_file(path);
    }
    Diagnostic::new(201, format!("the target `{}` is neither a release nor a file", path.display()))
        .note(listing())
        .help("name a release, as in `tf-1.15` or `tf-1.15+gpu`, or give the path of a target file")
}

fn captured(name: String, text: &'static str, device: Device) -> Result<Definition> {
    let build = Release::parse(text)?;
    let series = Series::of_version(build.version()).ok_or_else(|| {
        let start = text.find("\nversion ").map_or(0, |at| at + 1);
        Diagnostic::new(210, "expected a version such as `1.15.0`").at_span(text, start..text.len(), "")
    })?;
    let release = match device {
        Device::Cpu => derive::for_cpu(&build),
        Device::Gpu if build.header().has_gpu => derive::for_gpu(&build),
        Device::Gpu => {
            return Err(Diagnostic::new(212, "this TensorFlow was built without GPU kernels")
                .help(format!("capture a build for the GPU, or use the target {series}+gpu")));
        }
    };
    Ok(Definition { name, release: forever(release), device, kin: series.kin(), notices: Vec::new() })
}

fn written(name: String, path: &Path, text: &str, suffix: &str, open: &[PathBuf]) -> Result<Target> {
    let profile = Profile::parse(text)?;
    let identity = path.canonicalize().unwrap_or_else(|_| path.into());
    if open.contains(&identity) {
        let error =
            Diagnostic::new(213, "the target is like itself").help("start from a release or a capture");
        return Err(profile.locate_like(error));
    }
    let like = regraft_pass::target_beside(path, profile.like()) + suffix;
    // An error in another file is located there already.
    let like = resolve(&like, &[open, &[identity]].concat()).map_err(|error| match error.code() {
        201 => profile.locate_like(error).in_file(path),
        _ => error,
    })?;
    intern(format!("{name}\0{:p}\0{text}", like.0), || {
        let (release, notices) = (forever(profile.apply(like)?), like.notices().to_vec());
        Ok(Definition { name, release, device: like.device(), kin: like.kernels_from().collect(), notices })
    })
}
