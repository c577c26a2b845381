use std::fs::File;

use regraft::Tensor;
use regraft::tensor::npz;

use crate::{Folder, MODEL};

const SCALES: &str = "
graph(%x: f32[?]) {
  %doubled = Scale(%x)
  %y = PartitionedCall(%doubled) {f = @triple, Tout = [f32]}
  fetch %y
}

function @triple(%a: f32[*]) {
  %b = Scale(%a) {factor = 3.0}
  fetch %b
}";

fn fed(model: &str) -> Folder {
    let folder = Folder::with_model(model);
    npz::write(File::create(folder.path("in.npz")).unwrap(), &[("x", Tensor::vector([1f32, -2.]))]).unwrap();
    folder
}

pub(crate) fn they_run_on_both_backends_and_in_functions() {
    let folder = fed(SCALES);
    folder.ok("plugin convert model.rg model.pb");
    for backend in ["interp", "cpu --no-fallback"] {
        folder.ok(&format!("plugin run model.pb --feed in.npz -o out.npz --backend {backend}"));
        let results = npz::read(File::open(folder.path("out.npz")).unwrap()).unwrap();
        assert_eq!(results, [("y".into(), Tensor::vector([6f32, -12.]))]);
    }
}

pub(crate) fn they_are_typed_folded_and_checked() {
    let folder = fed("
        graph(%x: f32[2]) {
          %two = Const {value = 2.0}
          %four = Scale(%two)
          %unused = Remote(%four)
          %far = Remote(%x)
          %shape = Shape(%far)
          %wrong = Mistyped(%x)
          fetch %four, %shape
        }");
    folder.ok("plugin opt model.rg -o out.rg --passes fold-constants,default");
    let mistyped =
        folder.refusal("plugin run model.rg --outputs wrong --feed in.npz -o out.npz --backend interp");
    let opaque = folder.refusal("plugin run model.rg --outputs far --feed in.npz -o out.npz");
    folder.write("model.rg", "graph(%x: i32[2]) {\n %y = Scale(%x)\n fetch %y\n}");
    let unchecked = folder.refusal("plugin opt model.rg -o out.pb");
    insta::assert_snapshot!([folder.text("out.rg"), mistyped, opaque, unchecked].join("\n"));
}

pub(crate) fn the_stock_binary_names_the_plugins_own() {
    let folder = fed(SCALES);
    folder.ok("plugin convert model.rg model.pb");
    folder.write("plain.rg", MODEL);
    insta::assert_snapshot!(
        [
            folder.ok("regraft passes --plugin plugin")[1].clone(),
            folder.refusal("regraft opt model.pb -o out.pb --plugin plugin --passes div-to-mul"),
            folder.refusal(
                "regraft opt plain.rg -o out.pb --plugin plugin --passes misbehave(how=use-custom-op)"
            ),
            folder.refusal("regraft run model.pb --feed in.npz -o out.npz"),
        ]
        .join("\n")
    );
}
