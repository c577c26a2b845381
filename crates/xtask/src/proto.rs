//! Generates `crates/proto/src/generated` from `crates/proto/schema`.
//!
//! The results are checked in, so that building regraft needs no protobuf compiler.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use prost::Message;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Change nothing; fail if the checked-in files are out of date.
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let krate = crate::workspace_root().join("crates/proto");
    let generated = krate.join("src/generated");
    for (name, contents) in generate(&krate.join("schema"))? {
        let path = generated.join(name);
        if args.check {
            let current = fs::read(&path).is_ok_and(|found| found == contents);
            ensure!(current, "{} is out of date; run `cargo xtask proto`", path.display());
        } else {
            fs::create_dir_all(&generated)?;
            fs::write(&path, contents).with_context(|| format!("writing {}", path.display()))?;
        }
    }
    Ok(())
}

/// The name and contents of each generated file.
fn generate(schema: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let mut sources =
        fs::read_dir(schema)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    sources.sort();
    let mut compiler = protox::Compiler::new([schema])?;
    compiler.include_imports(true).include_source_info(false).open_files(sources)?;
    let descriptors = compiler.file_descriptor_set();

    let mut files = vec![("descriptors.bin".to_owned(), descriptors.encode_to_vec())];
    let requests = descriptors.file.into_iter();
    let requests =
        requests.map(|file| (prost_build::Module::from_protobuf_package_name(file.package()), file));
    let code = prost_build::Config::new()
        .compile_well_known_types()
        .enable_type_names()
        // Weights stay slices of the memory map.
        .bytes(["."])
        // Sorted maps make the output repeatable.
        .btree_map(["."])
        // Every attribute would otherwise be as large as these two.
        .boxed(".tensorflow.AttrValue.value.tensor")
        .boxed(".tensorflow.AttrValue.value.list")
        .generate(requests.collect())?;
    files.extend(code.into_iter().map(|(module, code)| (module.to_file_name_or("_"), code.into_bytes())));
    Ok(files)
}
