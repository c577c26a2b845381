//! Pipeline files with their rules, the short form of `--passes`, and target files.
#![no_main]

use regraft::pass::Pipeline;
use regraft_fuzz::{Folder, REGISTRY, shown};

const MODEL: &str = "graph(%x: f32[?, 2]) {
  %two = Const {value = 2.0}
  %a = RealDiv(%x, %two)
  %b = Neg(%a)
  %c = Neg(%b)
  %y = Mul(%c, %c)
  fetch %y
}";

libfuzzer_sys::fuzz_target!(|input: &str| {
    // These would name files outside the folder.
    if input.contains("..") || ["\"/", "'/", "=/", "\\"].iter().any(|start| input.contains(start)) {
        return;
    }
    let folder = Folder::with_file("settings.toml", input.as_bytes());
    let path = folder.entry.to_str().unwrap();
    shown(path.parse::<regraft::Target>());
    for pipeline in
        [Pipeline::load(path, &REGISTRY), Pipeline::parse(input, &REGISTRY)].into_iter().filter_map(shown)
    {
        shown(pipeline.run(regraft::ir::text::parse(MODEL, &regraft_ops::TensorFlow).unwrap(), &mut []));
    }
});
