//! Pipeline files: includes, repeats, scopes, rules and mistakes.

use std::fs;

use regraft::Tensor;

use crate::manual::in_repository;
use crate::{Folder, MODEL};

/// Each scope has a double negation, a sum of constants and a node that nothing uses.
const SCOPES: &str = "
graph(%x: f32[2]) {
  %a/one = Const {value = 1.0}  %a/two = Add(%a/one, %a/one)  %a/unused = Abs(%x)
  %a/n = Neg(%x)  %a/m = Neg(%a/n)  %a/y = Mul(%a/m, %a/two)
  %ab/one = Const {value = 1.0}  %ab/two = Add(%ab/one, %ab/one)  %ab/unused = Abs(%a/unused)
  %ab/n = Neg(%a/y)  %ab/m = Neg(%ab/n)  %ab/y = Mul(%ab/m, %ab/two)
  fetch %ab/y
}";

const NEG_NEG: &str = "[rules.neg-neg]\nmatch = 'Neg(Neg(x))'\nreplace = 'x'\naccuracy = 'exact'\n";

const OPT: &str = "opt model.rg -o out.rg --pipeline p.toml";

impl Folder {
    fn pipeline(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write(name, format!("version = 1\n{text}"));
    }

    /// Each node of `out.rg` as `name=Op`, sorted.
    fn nodes(&self) -> String {
        let main = regraft::load(self.path("out.rg"), &Default::default()).unwrap().main;
        let mut nodes: Vec<_> = main.nodes().map(|(_, node)| format!("{}={}", node.name, node.op)).collect();
        nodes.sort();
        nodes.join(" ")
    }

    fn nodes_after(&self, text: &str) -> String {
        self.pipeline("p.toml", text);
        self.ok(OPT);
        self.nodes()
    }

    fn result_of(&self, model: &str) -> Vec<f64> {
        self.ok(&format!("run {model} --feed in.npz -o out.npz --backend interp"));
        self.results().iter().flat_map(|(_, tensor)| tensor.to_f64s().unwrap()).collect()
    }
}

#[test]
fn a_built_in_pipeline_is_a_file_that_works_unchanged() {
    let folder = Folder::with_model(MODEL);
    for name in ["default", "inference", "legalize"] {
        folder.write("mine.toml", folder.ok(&format!("explain {name}")).stdout);
        folder.ok(&format!("opt model.pb -o named.pb --target tf-1.3 --pipeline {name}"));
        folder.ok("opt model.pb -o mine.pb --target tf-1.3 --pipeline mine.toml");
        assert_eq!(folder.read("mine.pb"), folder.read("named.pb"));
    }
}

#[test]
fn a_file_states_inputs_outputs_and_target_and_flags_win() {
    let folder = Folder::with_model(MODEL);
    let file = "inputs = ['pixels', 'two']\noutputs = 'scaled'\nsteps = ['dce']";
    assert_eq!(folder.nodes_after(file), "pixels=Placeholder scaled=Mul two=Placeholder");
    folder.pipeline("p.toml", &format!("target = 'tf-1.3'\n{file}"));
    folder.ok(&format!("{OPT} --inputs pixels --outputs two"));
    assert_eq!(folder.nodes(), "one=Const pixels=Placeholder two=Add");
    folder.ok(&format!("{OPT} --inputs pixels --outputs two --target tf-1.15"));
    assert_eq!(folder.nodes(), "one=Const pixels=Placeholder two=AddV2");
}

#[test]
fn includes_start_from_their_own_file_and_may_share_a_third() {
    let folder = Folder::with_model(SCOPES);
    folder.pipeline("lib/deep/rules.toml", &format!("outputs = ['a/y']\n{NEG_NEG}"));
    folder.pipeline(
        "lib/named.toml",
        "include = 'deep/rules.toml'\n[pipelines]\nall = ['neg-neg', 'rest']\nrest = 'dce'",
    );
    folder.pipeline("lib/deep/steps.toml", "include = ['../deep/rules.toml']\nsteps = ['fold-constants']");
    let file = "include = ['lib/named.toml']\nsteps = [{ include = 'lib/deep/steps.toml' }, 'all']";
    assert_eq!(folder.nodes_after(file), "a/two=Const a/y=Mul x=Placeholder");

    folder.pipeline("p.toml", "include = ['lib/named.toml']\noutputs = ['a/m']\nsteps = []");
    folder.ok(&format!("{OPT} --passes all"));
    assert_eq!(folder.nodes(), "a/m=Identity x=Placeholder");
    assert!(folder.ok("passes --pipeline lib/named.toml").stdout.contains("neg-neg"));
    let manual = folder.ok("explain neg-neg --pipeline p.toml").stdout;
    assert_eq!(manual, "# neg-neg\n\nTurns `Neg(Neg(x))` into `x`. It is exact.\n");
}

#[test]
fn a_repeat_goes_on_until_nothing_changes() {
    let folder = Folder::with_model("graph(%x: f32[2]) { %n = Neg(%x)  %y = Mul(%n, %n)  fetch %y }");
    let rules = "[rules]
        even = { match = 'Square(Neg(x))', replace = 'Square(x)', accuracy = 'exact' }
        square = { match = 'Mul(x, x)', replace = 'Square(x)', accuracy = 'exact' }
        product = { match = 'Square(x)', replace = 'Mul(x, x)', accuracy = 'exact' }
        grow = { match = 'Neg(x)', replace = 'Neg(Neg(Neg(x)))', accuracy = 'exact' }";
    let after = |steps| folder.nodes_after(&format!("steps = [{steps}]\n{rules}"));
    assert_eq!(after("'even', 'square'"), "n=Neg x=Placeholder y=Square");
    assert_eq!(after("{ repeat = ['even', 'square'] }"), "x=Placeholder y=Square");
    assert_eq!(after("{ rules = ['even', 'square'] }"), "x=Placeholder y=Square");
    let restless = [
        "{ repeat = ['square', 'product'], max-rounds = 3 }",
        "{ rules = ['even', 'square', 'product'] }",
        "'grow'",
    ];
    let errors = restless.map(|steps| {
        folder.pipeline("p.toml", &format!("steps = [{steps}]\n{rules}"));
        folder.refusal(OPT)
    });
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn a_scope_limits_local_and_whole_module_passes() {
    let folder = Folder::with_model(SCOPES);
    let after = |step: &str| folder.nodes_after(&format!("steps = [{step}]\n{NEG_NEG}"));
    let all = "steps = ['neg-neg', 'default']";
    // `a/unused` is needed by a node that is outside.
    let only_a = "a/two=Const a/unused=Abs a/y=Mul ab/m=Neg ab/n=Neg ab/one=Const ab/two=Add ab/unused=Abs ab/y=Mul x=Placeholder";
    assert_eq!(after(&format!("{{ {all}, scope = 'a' }}")), only_a);
    assert_eq!(after(&format!("{{ {all}, scope = 'a*', except = ['ab/'] }}")), only_a);
    assert_eq!(after(&format!("{{ scope = ['a', 'x'], steps = [{{ {all}, scope = '*' }}] }}")), only_a);
    assert_eq!(
        after(&format!("{{ {all}, scope = 'ab' }}")),
        "a/m=Neg a/n=Neg a/one=Const a/two=Add a/unused=Abs a/y=Mul ab/two=Const ab/y=Mul x=Placeholder"
    );
    assert_eq!(after("{ pass = 'neg-neg', except = '*/n' }"), after(""));
}

#[test]
fn no_scope_lets_a_branch_be_half_folded() {
    let folder = Folder::with_model(
        "graph(%x: f32[2]) {
          %p = Const {value = true}  %switch = Switch(%x, %p)
          %dead = Neg(%switch:0)  %live = Square(%switch:1)  %merge = Merge(%dead, %live)  %y = Identity(%merge)
          %bare = Switch(%x, %p)  %abs = Abs(%bare:1)  %join = Merge(%bare:0, %abs)  %z = Identity(%join)
          fetch %y, %z }",
    );
    folder.feed(&[("x", Tensor::vector([2f32, -3.]))]);
    // `dead` goes with its last user.
    let cases = [
        ("switch", &["switch"][..]),
        ("merge", &["switch"]),
        ("dead", &[]),
        ("bare", &["bare"]),
        ("join", &["bare"]),
    ];
    for (kept, expected) in cases {
        let nodes = folder.nodes_after(&format!("steps = [{{ pass = 'default', except = '{kept}' }}]"));
        assert_eq!(folder.result_of("out.rg"), [4., 9., 2., 3.], "{nodes}");
        let switches: Vec<_> = nodes.split(' ').filter_map(|node| node.strip_suffix("=Switch")).collect();
        assert_eq!(switches, expected, "{kept}");
    }
}

#[test]
fn a_pass_that_cannot_keep_to_its_scope_is_refused() {
    let folder =
        Folder::with_model("graph(%x: f32[], %flag: bool[]) { %y = Select(%flag, %x, %x)  fetch %y }");
    folder.pipeline(
        "p.toml",
        "steps = [{ pass = 'fix-training-flags', options.flags = ['flag'], scope = 'y' }]",
    );
    insta::assert_snapshot!(folder.refusal(OPT));
}

#[test]
fn the_example_of_a_rule_file_keeps_what_its_model_computes() {
    let example = |name| fs::read_to_string(in_repository("docs/examples/rules").join(name)).unwrap();
    let folder = Folder::with_model(&example("model.rg"));
    folder.write("p.toml", example("rules.toml"));
    folder.ok(OPT);
    assert_eq!(
        folder.nodes(),
        "capped=Minimum dense=MatMul five=Const gate=Sigmoid relu=Relu value=Relu6 w=Const x=Placeholder y=Mul"
    );
    folder.feed(&[("x", Tensor::new(&[3, 2], vec![1f32, 2., -3., 0.5, 4., -2.]))]);
    let [before, after] = ["model.rg", "out.rg"].map(|model| folder.result_of(model));
    assert_eq!((before.len(), after.len()), (18, 18));
    assert!(before.iter().zip(&after).all(|(a, b)| (a - b).abs() < 1e-5), "{before:?} {after:?}");
}

#[test]
fn marks_line_ends_and_utf16_read_alike() {
    let folder = Folder::with_model(SCOPES);
    let file = format!(
        "# Größe\nversion = 1\nsteps = ['neg-neg']\n{}",
        NEG_NEG.replace("'Neg(Neg(x))'", "'''\nNeg(\nNeg(x))'''")
    );
    let outcome = |bytes: Vec<u8>, status| {
        folder.write("p.toml", bytes);
        (folder.exits(status, &format!("{OPT} --quiet")).stderr, folder.nodes())
    };
    for (file, status) in [(file.clone(), 0), (file.replace("Neg(x)", "Nag(x)"), 1)] {
        let expected = outcome(file.clone().into(), status);
        assert!(!expected.1.contains("Neg"));
        for text in [format!("\u{feff}{file}"), file.replace('\n', "\r\n")] {
            let [little, big] =
                [u16::to_le_bytes, u16::to_be_bytes].map(|unit| text.encode_utf16().flat_map(unit).collect());
            for bytes in [text.into(), little, big] {
                assert_eq!(outcome(bytes, status), expected);
            }
        }
    }
}

#[test]
fn each_mistake_is_shown_before_the_model_is_read() {
    let folder = Folder::with_model(SCOPES);
    folder.pipeline("back.toml", "steps = [{ include = 'p.toml' }]");
    folder.pipeline("broken.toml", "\nsteps = ['dec']");
    folder.pipeline("rules.toml", NEG_NEG);
    folder.pipeline("steps.toml", "steps = ['dce']");
    folder.write("latin.toml", b"version = 1\n# Gr\xf6\xdfe");
    let doubling: String = (0..20).map(|n| format!("p{n} = ['p{0}', 'p{0}']\n", n + 1)).collect();
    let files = [
        "steps = ['dce'",
        "stpes = []",
        "steps = 'dce'",
        "steps = ['dce, fold-constnts']",
        "steps = ['steps.toml']",
        "steps = [{ pas = 'dce' }]",
        "steps = [{ pass = 'dce', repeat = [] }]",
        "steps = [{ pass = 'fold-constants', options = { max_growth = 1 } }]",
        "steps = [{ pass = 'fold-constants', options = { max-growth = 'big' } }]",
        "steps = [{ pass = 'default', options = { fast = true } }]",
        "steps = [{ repeat = ['dce'], max-rounds = 0 }]",
        "steps = [{ pass = 'dce', scope = [] }]",
        "steps = []\noutputs = [1]",
        "steps = []\ntarget = 'tf-1.33'",
        "steps = []\nplugins = ['nowhere']",
        "steps = [{ include = 'step.toml' }]",
        "steps = [{ include = 'inference' }]",
        "steps = [{ include = 'latin.toml' }]",
        "steps = [{ include = 'broken.toml' }]",
        "steps = [{ include = 'back.toml' }]",
        "steps = [{ include = 'rules.toml' }]",
        "steps = []\ninclude = ['steps.toml']",
        "steps = []\n[pipelines]\none = ['two']\ntwo = ['one']",
        "steps = []\n[pipelines]\nfirst = ['secnd']\nsecond = []",
        "steps = []\n[pipelines]\ndefault = ['dce']",
        &format!("steps = []\n[pipelines]\n{doubling}p20 = ['dce']"),
        &format!("{NEG_NEG}steps = ['neg-neg']"),
        &format!("steps = [{{ rules = ['neg-nag'] }}]\n{NEG_NEG}"),
        &format!("steps = []\n{}", NEG_NEG.replace("accuracy = 'exact'", "")),
        &format!("steps = []\n{}", NEG_NEG.replace("exact", "exakt")),
        &format!("steps = []\n{}", NEG_NEG.replace("'x'", "'Less(x, 0)'")),
    ];
    let mut errors = Vec::from(files.map(|file| {
        folder.pipeline("p.toml", file);
        let error = folder.refusal("opt absent.pb -o out.pb --pipeline p.toml");
        assert!(error.contains(".toml:") && error.contains("= help: "), "{error}");
        error
    }));
    folder.pipeline("p.toml", "steps = [{ pass = 'dce', except = 'ab/unsued' }]");
    errors.push(folder.refusal(OPT));
    insta::assert_snapshot!(errors.join("\n"));
}
