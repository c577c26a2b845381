//! Files that ask for too much, and writes that are cut short. docs/limits.md has the promises.
#![cfg(unix)]

use std::process::{Command, Output};

use crate::{Folder, MODEL};

/// Runs a command after a shell has set limits for it.
fn limited(folder: &Folder, limits: &str, line: &str) -> Output {
    let script = format!("{limits}; exec \"$0\" {line} --quiet");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_regraft")]).current_dir(folder.0.path());
    command.env("REGRAFT_CACHE_DIR", env!("CARGO_TARGET_TMPDIR")).output().unwrap()
}

fn constant(values: &str) -> String {
    let tensor =
        format!("tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 250000000000 }} }} {values} }}");
    format!(
        r#"node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "value" value {{ {tensor} }} }} }}
        node {{ name: "y" op: "Neg" input: "c" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}"#
    )
}

fn calls(bodies: impl Iterator<Item = String>) -> String {
    let function = |(at, body)| format!("function @f{at}(%x: f32[]) {{\n{body}\nfetch %r\n}}\n");
    let main = "graph() {\n%x = Const {value = 1.0}\n%y = f0(%x) : f32[]\nfetch %y\n}\n";
    main.to_owned() + &String::from_iter(bodies.enumerate().map(function))
}

#[test]
fn what_asks_for_too_much_is_refused_within_little_memory() {
    const RUN: &str = "run file -o out.npz --backend interp";
    let twice = |at| format!("%a = f{at}(%x) : f32[]\n%r = f{at}(%a) : f32[]");
    let range =
        "%a = Const {value = 1} : i64[]\n%b = Const {value = 250000000000} : i64[]\n%y = Range(%a, %b, %a)";
    let cases = [
        (constant("float_val: 1"), RUN, "too large"),
        (constant("float_val: 1 float_val: 2"), RUN, "declares far more"),
        (format!("graph() {{\n{range}\nfetch %y\n}}"), RUN, "too large"),
        (calls(["%r = f0(%x) : f32[]".into()].into_iter()), RUN, "nest more than 128"),
        (
            calls((1..=40).map(twice).chain(["%r = Neg(%x)".into()])),
            "opt file -o out.pb --passes inline-calls",
            "RG0440",
        ),
        (
            format!("node {{ {}", "attr { value { func { ".repeat(100_000)),
            "inspect file",
            "more than 100 deep",
        ),
        (
            format!("graph() {{\n%a = Const {{value = {}", "[".repeat(100_000)),
            "inspect file",
            "more than 100 deep",
        ),
    ];
    let folder = Folder::with_model(MODEL);
    for (text, line, words) in cases {
        folder.write("file", text);
        let output = limited(&folder, "ulimit -v 2000000; ulimit -t 20", line);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(words), "{words}: {error}");
    }
}

/// Past the limit on a file's size a write fails, as on a full disk, or else the process is killed in the middle of it.
#[test]
fn a_write_that_is_cut_short_leaves_the_old_output() {
    let weights = Vec::from_iter((0..20_000).map(|at| format!("{at}.5"))).join(", ");
    let folder = Folder::with_model(&format!("graph() {{\n%w = Const {{value = [{weights}]}}\nfetch %w\n}}"));
    folder.ok("run model.pb -o weights.npz --backend interp");
    let writers = [
        ("convert model.pb out.pbtxt", "out.pbtxt"),
        ("opt model.pb -o out.pb", "out.pb"),
        ("opt model.pb -o saved", "saved/saved_model.pb"),
        ("run model.pb -o out.npz --backend interp", "out.npz"),
        ("view model.pb -o out.html", "out.html"),
        ("ckpt import weights.npz -o out.ckpt", "out.ckpt.data-00000-of-00001"),
    ];
    for (line, file) in writers {
        folder.ok(line);
        let whole = folder.read(file);
        for (limits, status) in [("trap '' XFSZ; ulimit -f 8", Some(1)), ("ulimit -c 0; ulimit -f 8", None)] {
            assert_eq!(limited(&folder, limits, line).status.code(), status, "{line}");
            assert!(folder.read(file) == whole, "{line}");
        }
    }
}

#[test]
fn names_stay_data_in_the_terminal_and_in_a_page() {
    let name = r#""\x1b[2J</script>\x07""#;
    let folder = Folder::with_model(&format!("graph(%{name}: f32[2]) {{\n%y = Neg(%{name})\nfetch %y\n}}"));
    let lines = [
        "inspect model.pb",
        "check model.pb --target tf-1.3",
        "opt model.pb -o out.pb --dump-after --skips -vv",
        "run model.pb -o out.npz",
        "bench model.pb --backend interp",
        "view model.pb -o out.html",
    ];
    for line in lines {
        let output = folder.command(line).output().unwrap();
        assert!(
            ![output.stdout, output.stderr].concat().iter().any(|byte| b"\x1b\x07".contains(byte)),
            "{line}"
        );
    }
    assert_eq!(folder.text("out.html").matches("</script>").count(), 2);
}

#[test]
fn a_model_neither_reads_nor_writes_a_file() {
    for node in ["%y = ReadFile(%path)", "%y = WriteFile(%path, %path)"] {
        let folder =
            Folder::with_model(&format!("graph() {{\n%path = Const {{value = \"in.npz\"}}\n{node}\n}}"));
        assert!(folder.refusal("run model.pb --outputs y -o out.npz").contains("touches files"));
        let before = folder.read("in.npz");
        folder.ok("opt model.pb --outputs y -o out.rg --pipeline inference");
        assert!(folder.text("out.rg").contains("File(") && folder.read("in.npz") == before);
    }
}
