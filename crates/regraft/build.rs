//! Records where this source is, for the crates that `regraft new-plugin` makes to depend on.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let manifest = env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let Some(root) = Path::new(&manifest).ancestors().nth(2) else { return };
    // `cargo install --git` builds in a checkout of its own, which it may delete at any time.
    let is_cargos = root.join(".cargo-ok").exists();
    let revision = revision(root, is_cargos);
    if !is_cargos || revision.is_none() {
        println!("cargo::rustc-env=REGRAFT_SOURCE_PATH={}", root.display());
    }
    if let Some((url, commit)) = revision {
        println!("cargo::rustc-env=REGRAFT_SOURCE_URL={}", without_credentials(&url));
        println!("cargo::rustc-env=REGRAFT_SOURCE_COMMIT={commit}");
    }
}

/// The repository that the source was cloned from, and its commit.
fn revision(root: &Path, is_cargos: bool) -> Option<(String, String)> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").current_dir(root).args(arguments).output().ok()?;
        String::from_utf8(output.stdout)
            .ok()
            .filter(|_| output.status.success())
            .map(|text| text.trim().to_owned())
    };
    let mut url = git(&["remote", "get-url", "origin"]).filter(|_| root.join(".git").exists())?;
    if is_cargos {
        // Its origin is cargo's own copy, which knows where it last fetched from.
        let fetched =
            fs::read_to_string(Path::new(url.trim_start_matches("file://")).join("FETCH_HEAD")).ok()?;
        url = fetched.lines().next()?.split_whitespace().last()?.into();
    } else if let Some(log) =
        git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| root.join(log).exists())
    {
        println!("cargo::rerun-if-changed={}", root.join(log).display());
    }
    let url = match url.split_once(':') {
        _ if url.contains("://") => url,
        Some((host, path)) => format!("ssh://{host}/{path}"),
        None => format!("file://{}", root.join(url).display()),
    };
    Some((url, git(&["rev-parse", "HEAD"])?))
}

/// A token in a remote's address must not end up in a binary.
fn without_credentials(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?))) {
        Some((scheme, (user, rest))) if scheme != "ssh" && !user.contains('/') => {
            format!("{scheme}://{rest}")
        }
        _ => url.into(),
    }
}
