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
    let found = if text.starts_with(RECORD_MARK) {
        let host = (device == Some(Device::Gpu)).then(|| on_cpu(path, open)).transpose()?;
        intern(format!("{name}\0{text}"), || captured(name, text.leak(), host))
    } else {
        written(name, path, &text, &suffix, open)
    };
    found.map_err(|error| error.in_file(path))
}

fn on_cpu(path: &Path, open: &[PathBuf]) -> Result<Target> {
    target(path, Some(Device::Cpu), open)
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    if cause.kind() != io::ErrorKind::NotFound {
        return Diagnostic::new(211, format!("cannot read the target: {cause}")).in_file(path);
    }
    Diagnostic::new(201, format!("the target `{}` is neither a release nor a file", path.display()))
        .note(listing())
        .help("name a release, as in `tf-1.15` or `tf-1.15+gpu`, or give the path of a target file")
}

fn captured(name: String, text: &'static str, host: Option<Target>) -> Result<Definition> {
    let build = Release::parse(text)?;
    let series = Series::of_version(build.version()).ok_or_else(|| {
        let start = text.find("\nversion ").map_or(0, |at| at + 1);
        Diagnostic::new(210, "expected a version such as `1.15.0`").at_span(text, start..text.len(), "")
    })?;
    let release = match host {
        None => derive::for_cpu(&build),
        Some(_) if build.header().has_gpu => derive::for_gpu(&build),
        Some(_) => {
            return Err(Diagnostic::new(212, "this TensorFlow was built without GPU kernels")
                .help(format!("capture a build for the GPU, or use the target {series}+gpu")));
        }
    };
    Ok(Definition { name, release: forever(release), host, kin: Some(series.kin()), notices: Vec::new() })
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
        let host = (like.device() == Device::Gpu).then(|| on_cpu(path, open)).transpose()?;
        let kin = like.kernels_from().filter(|_| !profile.has_own_kernels()).collect();
        Ok(Definition { name, release, host, kin: Some(kin), notices })
    })
}
