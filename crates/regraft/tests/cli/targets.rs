//! Targets of every kind, and `regraft target`.

use insta::assert_snapshot;

use crate::{Folder, MODEL};

const RESHAPE: &str = "
graph(%x: f32[6], %words: string[2]) {
  %shape = Const {value = [2, 3]} : i64[2]
  %y = Reshape(%x, %shape)
  %joined = Add(%words, %words)
  fetch %y, %joined
}";

const CAPTURED: &str = include_str!("../../../../testdata/version-1/captured.target");

const CUSTOM: &str = "graph(%x: f32[2]) { %y = Mine(%x) {T = f32, scale = 2.0} : f32[2]  fetch %y }";

impl Folder {
    fn profile(&self, name: &str, text: &str) {
        self.write(name, format!("version = 1\n{text}"));
    }
}

#[test]
fn targets_are_listed_and_shown() {
    let folder = Folder::with_model(MODEL);
    let lines = ["list", "show 1.3", "show 1.3 Reshape Inv", "show 1.3 Reshape --device gpu"];
    assert_snapshot!(lines.map(|line| folder.ok(&format!("target {line}")).stdout).join("\n"));
}

#[test]
fn an_unrecorded_release_takes_after_its_neighbours_with_a_notice() {
    let folder = Folder::with_model(MODEL);
    let notices = |target| folder.ok(&format!("target show {target}")).stderr;
    let refusal = |target| folder.refusal(&format!("target show {target}"));
    let told = ["1.15.5", "1.13", "2.99", "2.10+gpu", "2.22+gpu"].map(notices).concat();
    assert_snapshot!(told + &["1.2", "1.16", "tf-one", "1.3 Einsum", "1.3 Resahpe"].map(refusal).concat());

    // `BatchMatMulV2` came with 1.14.
    let folder = Folder::with_model("graph(%x: f32[2, 3, 3]) { %y = BatchMatMulV2(%x, %x)  fetch %y }");
    folder.ok("check model.pb --target 1.14");
    assert!(folder.ok("opt model.pb -o old.rg --target 1.13").stderr.contains("both tf-1.12 and tf-1.14"));
    assert!(folder.text("old.rg").contains("BatchMatMul("));
}

#[test]
fn a_gpu_gets_the_types_that_its_kernels_take() {
    let folder = Folder::with_model(RESHAPE);
    folder.write("p.toml", "version = 1\ntarget = 'tf-1.3+gpu'\nsteps = []");
    for flags in ["--target 1.3 --device gpu", "--pipeline p.toml"] {
        let notices = folder.ok(&format!("opt model.pb -o old.rg {flags}")).stderr;
        assert!(notices.contains("run on the CPU, which needs soft placement: `Add`"), "{notices}");
        assert!(!folder.text("old.rg").contains("Tshape = i64"));
        folder.ok("check old.rg --target 1.3+gpu");
    }
    assert!(!folder.ok("opt model.pb -o old.rg --pipeline p.toml --device cpu").stderr.contains("soft"));
    assert!(folder.refusal("opt model.pb -o old.rg --device gpu").contains("needs a target"));

    let folder = Folder::with_model("graph(%x: i32[2, 2]) { %y = MatMul(%x, %x)  fetch %y }");
    folder.ok("check model.pb --target 1.3");
    let report = folder.exits(1, "check model.pb --target 1.3 --device gpu").stdout;
    assert!(report.contains("there is no GPU kernel for `MatMul` with T = i32"), "{report}");
}

#[test]
fn a_captured_target_knows_its_custom_ops() {
    let folder = Folder::with_model(CUSTOM);
    folder.write("mine.target", CAPTURED);
    folder.write("windows.target", format!("\u{feff}{}", CAPTURED.replace('\n', "\r\n")));
    folder.exits(1, "check model.pb --target 1.13");
    folder.ok("opt model.pb -o old.pb --target mine.target");
    folder.ok("check old.pb --target windows.target");
    assert_eq!(
        folder.json("target show mine.target --json")["limits_from"],
        serde_json::json!(["tf-1.12", "tf-1.14"])
    );
    folder.write("int.rg", CUSTOM.replace("f32", "i32"));
    assert!(folder.exits(1, "check int.rg --target mine.target").stdout.contains("no CPU kernel for `Mine`"));
}

#[test]
fn a_damaged_capture_is_refused_with_its_line() {
    let folder = Folder::with_model(MODEL);
    let refusal = |text: &str| {
        folder.write("mine.target", text);
        folder.refusal("target show mine.target+gpu")
    };
    let changes = [
        ("release 1", "release 2"),
        ("1.13.1", "new"),
        ("27", "x"),
        ("devices cpu\n", ""),
        ("ops 2", "ops 3"),
        ("y:$T", "y:$U"),
        ("| T=float", "T=float"),
        ("Mine", "Placeholder"),
        ("*\n", "*"),
        ("", ""),
    ];
    assert_snapshot!(changes.map(|(old, new)| refusal(&CAPTURED.replacen(old, new, 1))).concat());
    for end in (0..CAPTURED.len()).step_by(7) {
        refusal(&CAPTURED[..end]);
    }
    assert!(folder.refusal("target capture no-such-python -o out").contains("cannot record TensorFlow"));
}

#[test]
fn a_target_file_takes_away_and_adds() {
    let folder = Folder::with_model(RESHAPE);
    std::fs::create_dir(folder.path("sub")).unwrap();
    folder.profile("sub/base.toml", "like = 'tf-1.15'\nwithout-types = ['int64']");
    folder.profile("sub/small.toml", "like = 'base.toml'\nwithout-ops = ['AddV2']\ncustom-ops = ['Mine']");
    folder.profile("sub/p.toml", "target = 'small.toml'\nsteps = ['default']");
    for (model, gone) in [
        (RESHAPE, "i64"),
        (MODEL.replace("%one, %one", "%pixels, %one").as_str(), "AddV2"),
        (CUSTOM, "AddV2"),
    ] {
        folder.write("new.rg", model);
        folder.ok("opt new.rg -o old.rg --pipeline sub/p.toml");
        assert!(!folder.text("old.rg").contains(gone), "{}", folder.text("old.rg"));
        folder.ok("check old.rg --target sub/small.toml");
    }
    assert_eq!(folder.json("target show sub/small.toml --device gpu --json")["device"], "gpu");

    folder.profile(
        "few.toml",
        "like = '1.3'\nonly-ops = ['Reshape']\nextra-ops = ['Einsum']\nwithout-attrs = ['Reshape.Tshape']",
    );
    let ops = &folder.json("target show few.toml --json")["ops"];
    assert_eq!((ops.as_array().unwrap().len(), &ops[0]["name"]), (2, &"Einsum".into()));
    assert_eq!(ops[1]["inputs"][1], "shape: i32");
}

#[test]
fn a_runtime_with_its_own_kernels_is_spared_the_faults_of_tensorflows() {
    let folder = Folder::with_model("graph(%x: f32[2, 3, 4]) { %y = Softmax(%x)  fetch %y }");
    folder.profile("t.toml", "like = '1.3'");
    folder.exits(1, "check model.pb --target t.toml");
    folder.profile("t.toml", "like = '1.3'\nown-kernels = true");
    folder.ok("check model.pb --target t.toml");
    folder.profile("t.toml", "like = '1.3'\nown-kernels = 1");
    assert!(folder.refusal("target show t.toml").contains("expected `true` or `false`"));
}

#[test]
fn each_mistake_in_a_target_file_is_shown() {
    let folder = Folder::with_model(MODEL);
    let refusal = |text: &str| {
        folder.write("t.toml", text);
        folder.refusal("opt model.pb -o out.pb --target t.toml")
    };
    let whole = [
        "like = '1.3'",
        "version = 2\nnew = 1",
        "version = 1",
        "version = 1\nlike = 1.15",
        "version = 1\nlike = 't.toml'",
        "version = 1\nlike = '1.16'",
        "like: 1",
    ];
    let added = [
        "without_types = []",
        "without-types = ['flaot64']",
        "without-ops = ['Softmx']",
        "only-ops = ['Einsum']",
        "extra-ops = ['Mine']",
        "custom-ops = ['Einsum']",
        "without-attrs = ['dilations']",
        "without-attrs = ['Conv2D.data_fromat']",
        "without-attrs = ['Conv2D.strides']",
    ];
    let added = added.map(|line| refusal(&format!("version = 1\nlike = '1.3'\n{line}")));
    assert_snapshot!(whole.map(refusal).concat() + &added.concat());
}
