//! Lists the records in `data/`, so that adding a file there adds a target.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

/// The record that lies with the ops.
const REGISTRY: &str = "tf-2.21";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=data");
    let mut names = vec![REGISTRY.to_owned()];
    for entry in fs::read_dir("data")? {
        names
            .extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".txt")).map(String::from));
    }
    names.sort();
    let mut source = String::new();
    for name in names.iter().filter(|&name| name != REGISTRY) {
        let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/{name}.txt"))"#);
        let record = fs::read_to_string(format!("data/{name}.txt"))?;
        let release = match record.lines().find_map(|line| line.strip_prefix("base ")) {
            Some(base) => format!("Release::changes(&{}, {text})", identifier(base)),
            None => format!("Release::new({text})"),
        };
        _ = writeln!(source, "static {}: Release = {release};", identifier(name));
    }
    let entries: Vec<_> = names.iter().map(|name| format!("({name:?}, &{})", identifier(name))).collect();
    _ = writeln!(source, "static RECORDS: &[(&str, &Release)] = &[{}];", entries.join(", "));
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("recorded.rs"), source)
}

fn identifier(name: &str) -> String {
    if name == REGISTRY { "REGISTRY".into() } else { name.to_uppercase().replace(['-', '.', '+'], "_") }
}
