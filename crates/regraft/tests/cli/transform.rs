//! Graph Transform Tool scripts, and the report of lossy runs.

use regraft::Tensor;

use crate::{Folder, MODEL, RUN};

const TRANSFORM: &str = "transform --in_graph=model.pb --inputs=pixels --outputs=logits";

/// One dense layer, whose weight is large enough to compress.
fn dense(op: &str) -> Folder {
    let weights: Vec<_> = (0..2048).map(|at| format!("{:?}", (at as f32).sin())).collect();
    Folder::with_model(&format!(
        "graph(%pixels: f32[?, 2]) {{
          %w = Const {{value = [{}]}} : f32[2, 1024]
          %product = MatMul(%pixels, %w) {{transpose_b = false}}
          %logits = {op}(%product) : f32[?, 1024]
          fetch %logits
        }}",
        weights.join(", ")
    ))
}

#[test]
fn every_lossy_run_reports_sizes_and_the_output_error() {
    let folder = dense("Relu");
    let lines = ["quantize-weights", "halve-weights", "round-weights"]
        .map(|pass| format!("opt model.pb -o out.pb --passes {pass}"));
    for line in
        lines.into_iter().chain([format!("{TRANSFORM} --out_graph=out.pb --transforms=round_weights")])
    {
        let outcome = folder.ok(&line);
        assert!(outcome.stderr.contains("the worst is `w`"), "{line}\n{}", outcome.stderr);
        assert!(outcome.stdout.contains("`logits`: off by up to"), "{line}\n{}", outcome.stdout);
    }
    assert!(!folder.ok("opt model.pb -o out.pb --passes cse").stdout.contains("output error"));
}

#[test]
fn the_reported_error_is_that_of_a_run() {
    let folder = dense("Relu");
    let run = |model| {
        folder.ok(&RUN.replace("model.pb", model));
        folder.results()[0].1.to_f64s().unwrap()
    };
    folder.ok("opt model.pb -o small.pb --passes halve-weights --feed in.npz --report report.json");
    let worst = run("model.pb").iter().zip(run("small.pb")).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    let report: serde_json::Value = serde_json::from_str(&folder.text("report.json")).unwrap();
    assert!(worst > 0.0);
    assert_eq!(report["loss"]["outputs"][0]["worst"], worst);
}

#[test]
fn a_model_that_cannot_be_run_is_compressed_and_said_to_be_unmeasured() {
    let stdout = dense("Mine").ok("opt model.pb -o out.pb --passes quantize-weights").stdout;
    assert!(stdout.contains("NOT known") && stdout.contains("`Mine`"), "{stdout}");
}

#[test]
fn no_pipeline_undoes_the_compression() {
    let folder = dense("Relu");
    for passes in
        ["quantize-weights", "quantize-weights(dequantize)", "halve-weights", "halve-weights(to=bf16)"]
    {
        folder.ok(&format!("opt model.pb -o small.pb --passes {passes}"));
        assert!(folder.read("small.pb").len() < folder.read("model.pb").len() * 6 / 10, "{passes}");
        for pipeline in ["default", "inference"] {
            folder.ok(&format!("opt small.pb -o again.pb --pipeline {pipeline} --target tf-1.3"));
            assert!(folder.read("again.pb").len() <= folder.read("small.pb").len(), "{passes}, {pipeline}");
        }
    }
}

#[test]
fn a_flag_and_not_the_name_picks_the_form() {
    let folder = Folder::with_model(MODEL);
    folder.ok(&format!("{TRANSFORM} --out_graph=out.pb --transforms=fold_constants --output_as_text"));
    assert!(folder.text("out.pb").starts_with("node {") && !folder.text("out.pb").contains("AddV2"));
    folder.ok(&format!("{TRANSFORM} --out_graph=model.pb --transforms=fold_constants"));
    folder.ok(&format!("{TRANSFORM} --out_graph=bare --transforms=remove_device --output_as_text=false"));
    assert_eq!(folder.read("bare"), folder.read("model.pb"));
    folder.ok(RUN);
    assert_eq!(folder.results()[0].1, Tensor::vector([6f32, 14.]));
}

#[test]
fn the_opt_line_does_the_same() {
    let folder = Folder::with_model(MODEL);
    let log =
        folder.ok(&format!("{TRANSFORM} --out_graph=out.pb --transforms=fold_constants()obfuscate_names -v"));
    let line = log.stderr.lines().find_map(|line| line.split_once("the same: regraft ")).unwrap().1;
    let transformed = folder.read("out.pb");
    folder.write("out.pb", "");
    folder.ok(&line.replace(", ", ",").replace('\'', ""));
    assert_eq!(folder.read("out.pb"), transformed);
}

#[test]
fn mistakes_are_refused_unless_they_are_to_be_ignored() {
    let folder = Folder::with_model(MODEL);
    let line = |script: &str| format!("{TRANSFORM} --out_graph=out.pb --transforms={script}");
    for (script, words) in [
        ("fold_constant", "did you mean `fold_constants`"),
        ("sparsify_gather(ignore_errors=true)", "does not have the transform `sparsify_gather`"),
        ("remove_nodes", "needs the argument `op`"),
        ("round_weights(num_steps=many)", "cannot take `many`"),
        ("remove_attribute(attribute_name=T)", "needs the attribute `T`"),
        ("rename_node(old_node_name=two,new_node_name=one)", "another node has that name"),
    ] {
        let error = folder.refusal(&line(script));
        assert!(error.contains(words), "{error}");
    }
    let outcome =
        folder.ok(&line("rename_node(old_node_name=two,new_node_name=one,ignore_errors=true)fold_constants"));
    assert!(
        outcome.stderr.contains("`rename_node` is left out") && outcome.stdout.contains("fold-constants")
    );
}

#[test]
fn the_outputs_may_have_their_new_name() {
    let folder = Folder::with_model(MODEL);
    let script = "rename_node(old_node_name=logits,new_node_name=y)strip_unused_nodes";
    folder.ok(&format!(
        "transform --in_graph=model.pb --out_graph=model.pb --outputs=y:0 --transforms={script}"
    ));
    folder.ok(&format!("{RUN} --outputs y"));
}

#[test]
fn ranges_are_frozen_from_a_log() {
    let folder = dense("Relu");
    folder.write(
        "log",
        "noise\nI0101 ops.cc:1] ;product/eightbit/requant_range__print__;__requant_min_max:[-7.5][8]\n",
    );
    let script = "quantize_nodes()freeze_requantization_ranges(min_max_log_file=log)";
    folder.ok(&format!("{TRANSFORM} --out_graph=out.pbtxt --output_as_text --transforms={script}"));
    let text = folder.text("out.pbtxt");
    assert!(text.contains("requant_range/frozen_max") && !text.contains("RequantizationRange"));
}
