use insta::assert_snapshot;
use regraft::Tensor;

use crate::{Folder, MODEL, RUN};

fn logits(key: &str) -> Vec<(String, Tensor)> {
    vec![(key.into(), Tensor::vector([6f32, 14.]))]
}

#[test]
fn opt_cleans_up_in_place_and_says_what_it_did() {
    let folder = Folder::with_model(MODEL);
    let outcome = folder.ok("opt model.pb -o model.pb");
    assert_eq!(outcome.stderr, "note: using --inputs pixels\nnote: using --outputs logits\n");
    assert!(
        outcome.stdout.contains("fold-constants") && outcome.stdout.contains("6 -> 5 nodes"),
        "{}",
        outcome.stdout
    );
    folder.ok(RUN);
    assert_eq!(folder.results(), logits("logits"));
    let once = folder.read("model.pb");
    assert!(folder.ok("opt model.pb -o model.pb").stdout.starts_with("no pass changed anything\n"));
    assert_eq!(folder.read("model.pb"), once);
}

#[test]
fn named_passes_take_the_place_of_the_clean_up_and_the_target_comes_last() {
    let folder = Folder::with_model(MODEL);
    folder.write("mine.toml", "version = 1\ntarget = \"tf-1.3\"\nsteps = [\"dce\"]");
    for flags in ["--passes dce --target tf-1.3", "--pipeline mine.toml"] {
        folder.ok(&format!("opt model.pb -o old.rg {flags}"));
        assert!(folder.text("old.rg").contains("%two = Add(%one, %one)"), "{flags}");
    }
}

#[test]
fn the_example_model_is_retargeted() {
    let folder = Folder::with_model(MODEL);
    folder.write("new.pb", include_bytes!("../../../../testdata/models/reshape_int64.pb"));
    assert_ne!(folder.json("inspect new.pb --json")["oldest_tensorflow"], "tf-1.3");
    folder.ok("opt new.pb -o old.pb --target tf-1.3");
    assert_eq!(folder.json("inspect old.pb --json")["oldest_tensorflow"], "tf-1.3");
}

#[test]
fn convert_changes_nothing_but_the_form() {
    let folder = Folder::with_model(MODEL);
    for line in ["model.pb a.rg --outputs scaled", "a.rg b.json", "b.json c.pbtxt", "c.pbtxt d.pb"] {
        let outcome = folder.ok(&format!("convert {line}"));
        assert_eq!(outcome.stdout + &outcome.stderr, "");
    }
    assert_eq!(folder.read("d.pb"), folder.read("model.pb"));
    assert!(!folder.text("a.rg").contains("fetch"));
}

#[test]
fn run_keeps_the_spelling_of_outputs() {
    let folder = Folder::with_model(MODEL);
    assert_eq!(
        folder.ok(&format!("{RUN} --outputs logits:0")).stdout,
        "wrote out.npz:\n  logits:0  f32[2]\n"
    );
    assert_eq!(folder.results(), logits("logits:0"));
}

#[test]
fn run_uses_native_kernels_and_can_insist_on_them() {
    let native = "run model.pb --feed in.npz -o out.npz --threads 2 --no-fallback";
    let folder = Folder::with_model(MODEL);
    folder.ok(native);
    assert_eq!(folder.results(), logits("logits"));
    let folder = Folder::with_model(
        "graph(%pixels: f32[?, 2]) { %z = Cast(%pixels) {DstT = f64} %square = MatMul(%z, %z) }",
    );
    assert!(folder.refusal(native).contains("leave out `--no-fallback`"));
    folder.ok(native.trim_end_matches("--no-fallback"));
    assert_eq!(folder.results()[0].1, Tensor::new(&[2, 2], vec![7f64, 10., 15., 22.]));
}

#[test]
fn run_converts_the_types_that_numpy_defaults_to() {
    let folder =
        Folder::with_model("graph(%x: f32[], %n: u8[]) { %m = Cast(%n) {DstT = f32} %y = Mul(%x, %m) }");
    folder.feed(&[("n:0", Tensor::scalar(255i64)), ("x", Tensor::scalar(0.5f64))]);
    let notices = folder.ok(RUN).stderr;
    assert!(
        notices.contains("`n:0` is converted from i64 to u8") && notices.contains("from f64 to f32"),
        "{notices}"
    );
    assert_eq!(folder.results(), [("y".into(), Tensor::scalar(127.5f32))]);
    folder.feed(&[("n", Tensor::scalar(256i64)), ("x", Tensor::scalar(0.5f32))]);
    assert!(folder.refusal(RUN).contains("256 does not fit"));
}

#[test]
fn bench_makes_up_its_inputs() {
    let report = Folder::with_model(MODEL).json("bench model.pb --backend interp --json");
    let [min, median, load] = ["min_ms", "median_ms", "load_ms"].map(|key| report[key].as_f64().unwrap());
    assert!(0.0 < min && min <= median && 0.0 < load, "{report}");
}

#[test]
fn a_profile_holds_each_kernel_against_the_machine() {
    let folder = Folder::with_model(MODEL);
    let profile = &folder.json("bench model.pb --feed in.npz --threads 1 --profile --json")["profile"];
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    assert!(
        ["peak_gflops", "memory_gb_per_s", "cache_gb_per_s"].iter().all(|key| number(&profile[key]) > 0.0)
    );
    let [kernel] = &profile["kernels"].as_array().unwrap()[..] else { panic!("{profile}") };
    assert_eq!(kernel["nodes"], serde_json::json!(["scaled", "logits"]));
    assert_eq!(["calls", "flops", "bytes"].map(|key| number(&kernel[key])), [1.0, 8.0, 24.0]);
    assert!(0.0 < number(&kernel["ms"]) && number(&kernel["ms"]) < number(&profile["call_ms"]), "{profile}");
}

#[test]
fn inspect_describes_a_model() {
    let folder = Folder::with_model(
        "graph(%x: f32[?, 4]) {
           %w = VariableV2 {dtype = f32, shape = shape[4, 3]}
           %y = MatMul(%x, %w)
           %half = Const {value = 0.5}
           %z = AddV2(%y, %half)
           %log = MyLogger(%y) : ()
           %w_again = Identity(%w)
         }",
    );
    assert_snapshot!(folder.ok("inspect model.pb").stdout + &folder.ok("inspect model.pb --json").stdout);
}

#[test]
fn the_binary_has_every_pass() {
    let folder = Folder::with_model(MODEL);
    let listing = folder.ok("passes").stdout;
    let names: Vec<_> =
        listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert_snapshot!(names.join("\n"));
    for name in names {
        assert!(folder.ok(&format!("explain {name}")).stdout.starts_with("# "), "{name}");
    }
}

#[test]
fn the_examples_in_the_help_are_valid_usage() {
    let folder = Folder::with_model(MODEL);
    for command in ["", "opt", "run", "inspect", "convert", "explain"] {
        let help = folder.ok(&format!("{command} --help")).stdout;
        let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  regraft ")).collect();
        assert!(!examples.is_empty(), "{command}");
        for example in examples {
            // A missing feed ends a run before it builds kernels.
            let line = example.split(" >").next().unwrap().replace('\'', "").replace("in.npz", "none.npz");
            let output = folder.command(&line).output().unwrap();
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !error.contains("there is no pass"),
                "{example}\n{error}"
            );
        }
    }
}

#[test]
fn logs_and_notices_follow_the_verbosity() {
    let folder = Folder::with_model(MODEL);
    assert_eq!(folder.ok("opt model.pb -o out.pb -q").stderr, "");
    assert!(folder.ok("opt model.pb -o out.pb -v").stderr.contains("log: pass dce took"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::with_model(MODEL);
    let mut command = folder.command("opt model.pb -o out.pb");
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
}
