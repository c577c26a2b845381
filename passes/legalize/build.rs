//! Lists the records in `data/`, so that adding a file there adds a target.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=data");
    let mut names = Vec::new();
    for entry in fs::read_dir("data")? {
        names.extend(entry?.file_name().into_string().ok().filter(|name| name.ends_with(".txt")));
    }
    names.sort();
    let record =
        |name| format!(r#"Release::new(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/{name}")))"#);
    let records: Vec<_> = names.iter().map(record).collect();
    let source = format!("static RECORDED: [Release; {}] = [{}];\n", records.len(), records.join(", "));
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("recorded.rs"), source)
}
