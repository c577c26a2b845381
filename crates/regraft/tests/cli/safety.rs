//! Files that ask for too much, and writes that are cut short. docs/limits.md has the promises.
#![cfg(unix)]

use std::io::Write;
use std::process::{Command, Output, Stdio};

use regraft::Tensor;

use crate::manual::in_repository;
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
    let axes = "%x = Const {value = 1.0}\n%s = Const {value = 1} : i32[255]\n%y = Fill(%s, %x)";
    let once = |at| format!("%r = f{at}(%x) : f32[]");
    let either = |at| format!("%r = If(%x, %x) {{then_branch = @f{at}, else_branch = @f{at}, Tout = [f32]}}");
    let last = || ["%r = Neg(%x)".to_owned()];
    let unpack = |at| {
        format!(
            r#"node {{ name: "u{at}" op: "Unpack" input: "c" attr {{ key: "num" value {{ i: 100000 }} }} attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}"#
        )
    };
    let doubled = String::from_iter((0..40).map(|at| format!("%v{} = Add(%v{at}, %v{at})\n", at + 1)));
    let cases = [
        (calls((1..=300).map(once).chain(last())), "inspect file", "the most is 256"),
        (
            calls((1..=40).map(either).chain(last())),
            "opt file -o out.pb --passes lower-control-flow",
            "RG0440",
        ),
        (constant("float_val: 1") + &String::from_iter((0..200).map(unpack)), "inspect file", "too many"),
        ("graph(%x: f32[*]) { %y = Unpack(%x) {num = 1000000} }".into(), "inspect file", "too many"),
        (
            format!("graph() {{ %v0 = Const {{value = \"ab\"}} {doubled} fetch %v40 }}"),
            "compile file -o built",
            "string",
        ),
        (format!("graph() {{\n{axes}\nfetch %y\n}}"), RUN, "255 axes"),
        (format!("graph(%x: f32[{}1]) {{}}", "1, ".repeat(254)), "inspect file", "at most 254 axes"),
        (
            constant("float_val: 1").replace("dim { size: 250000000000 }", &"dim { size: 1 }".repeat(255)),
            RUN,
            "255 axes",
        ),
        (constant("float_val: 1"), RUN, "too large"),
        (constant("float_val: 1 float_val: 2"), RUN, "declares far more"),
        (format!("graph() {{\n{range}\nfetch %y\n}}"), RUN, "too large"),
        (calls(["%r = f0(%x) : f32[]".into()].into_iter()), RUN, "nest more than 128"),
        (calls((1..=40).map(twice).chain(last())), "opt file -o out.pb --passes inline-calls", "RG0440"),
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
    let name = r#""\x1b[2J</script>\x07\xc2\x9b""#;
    let folder = Folder::with_model(&format!("graph(%{name}: f32[2]) {{\n%y = Neg(%{name})\nfetch %y\n}}"));
    let lines = [
        "inspect model.pb",
        "inspect model.pb --json",
        "check model.pb --target tf-1.3",
        "opt model.pb -o out.pb --dump-after --skips -vv",
        "run model.pb -o out.npz",
        "bench model.pb --backend interp",
        "view model.pb -o out.html",
    ];
    for line in lines {
        let output = folder.command(line).output().unwrap();
        assert!(
            ![output.stdout, output.stderr].concat().iter().any(|byte| b"\x1b\x07\x9b".contains(byte)),
            "{line}"
        );
    }
    assert_eq!(folder.text("out.html").matches("</script>").count(), 2);
}

fn on_file(node: &str, path: &str) -> Folder {
    let folder = Folder::with_model(&format!("graph() {{\n%path = Const {{value = \"{path}\"}}\n{node}\n}}"));
    folder.write("words.txt", "secret\n");
    folder
}

#[test]
fn a_model_never_writes_a_file() {
    let folder = on_file("%y = WriteFile(%path, %path)", "words.txt");
    assert!(folder.refusal("run model.pb --outputs y -o out.npz --allow-read .").contains("touches files"));
    folder.ok("opt model.pb --outputs y -o out.rg --pipeline inference --allow-read .");
    assert!(folder.text("out.rg").contains("WriteFile(") && folder.text("words.txt") == "secret\n");
}

#[test]
fn a_model_reads_only_what_the_user_allows() {
    const RUN: &str = "run model.pb --outputs y -o out.npz";
    let folder = on_file("%y = ReadFile(%path)", "words.txt");
    assert!(folder.refusal(RUN).contains("--allow-read"));
    assert!(folder.refusal(&format!("{RUN} --allow-read in.npz")).contains("--allow-read"));
    assert!(folder.refusal(&format!("{RUN} --allow-read absent")).contains("RG0702"));
    for allowed in [".", "words.txt"] {
        folder.ok(&format!("{RUN} --allow-read {allowed}"));
        assert_eq!(folder.results()[0].1, Tensor::string("secret\n"));
    }
    for path in ["open/../words.txt", "open/link"] {
        let folder = on_file("%y = ReadFile(%path)", path);
        std::fs::create_dir(folder.path("open")).unwrap();
        std::os::unix::fs::symlink("../words.txt", folder.path("open/link")).unwrap();
        assert!(folder.exits(1, &format!("{RUN} --allow-read open")).stderr.contains("RG0135"), "{path}");
    }
}

#[test]
fn freezing_takes_in_only_a_vocabulary_that_the_user_allows() {
    const FREEZE: &str = "opt model.pb --outputs y -o out.rg --pipeline inference";
    let nodes = "%table = HashTableV2 {key_dtype = string, value_dtype = i64}
        %fill = InitializeTableFromTextFileV2(%table, %path) {key_index = -2, value_index = -1}
        %y = LookupTableSizeV2(%table) after(%fill)";
    let folder = on_file(nodes, "words.txt");
    assert!(folder.ok(FREEZE).stderr.contains("--allow-read") && !folder.text("out.rg").contains("secret"));
    folder.ok(&format!("{FREEZE} --allow-read words.txt"));
    assert!(folder.text("out.rg").contains("secret"));
}

#[test]
fn a_checkpoint_leads_to_no_file_outside_its_folder() {
    let folder = Folder::with_model(MODEL);
    std::fs::create_dir(folder.path("model")).unwrap();
    let shards = ["data-00000-of-00002", "data-00001-of-00002"];
    for ending in shards.into_iter().chain(["index", "meta"]) {
        let sample = in_repository(&format!("testdata/formats/training/model.ckpt-7.{ending}"));
        std::fs::copy(sample, folder.path(&format!("model/m.{ending}"))).unwrap();
    }
    let shard = format!("model/m.{}", shards[1]);
    folder.write("outside", [folder.read(&shard), b"secret".into()].concat());
    std::fs::remove_file(folder.path(&shard)).unwrap();
    std::os::unix::fs::symlink("../outside", folder.path(&shard)).unwrap();
    folder.ok("convert model/m.meta copy.meta");
    folder.ok("diff model/m.meta copy.meta --check");
    let copies = std::fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    let copies = Vec::from_iter(
        copies.filter_map(|name| name.into_string().ok()).filter(|name| name.starts_with("copy.data")),
    );
    assert!(!copies.is_empty() && copies.iter().all(|name| !folder.read(name).ends_with(b"secret")));

    std::fs::create_dir(folder.path("other")).unwrap();
    folder.write("other/checkpoint", "model_checkpoint_path: \"../copy\"");
    folder.ok("ckpt copy copy -o other/older");
    assert!(folder.exits(1, "ckpt list other").stderr.contains("lies outside"));
    std::fs::create_dir(folder.path("other/best")).unwrap();
    folder.ok("ckpt copy copy -o other/best/newer");
    folder.write("other/checkpoint", format!("model_checkpoint_path: {:?}", folder.path("other/best/newer")));
    assert!(folder.ok("ckpt list other").stdout.contains("newer"));
}

#[test]
fn an_asset_may_be_a_link_to_what_the_user_allows() {
    let folder = Folder::with_model(MODEL);
    folder
        .ok(&format!("convert {} linked", in_repository("testdata/formats/saved_models/objects").display()));
    std::fs::rename(folder.path("linked/assets/words.txt"), folder.path("blob")).unwrap();
    std::os::unix::fs::symlink("../../blob", folder.path("linked/assets/words.txt")).unwrap();
    for line in ["convert linked copy", "opt linked -o copy"] {
        assert!(folder.exits(1, line).stderr.contains("--allow-read"), "{line}");
        folder.ok(&format!("{line} --allow-read blob"));
        assert_eq!(folder.read("copy/assets/words.txt"), folder.read("blob"));
    }
}

#[test]
fn no_other_kind_of_output_replaces_a_commands_files() {
    let folder = Folder::with_model(MODEL);
    let lines = [
        "view model.pb -o ./model.pb",
        "run model.pb --feed in.npz -o model.pb",
        "run model.pb --feed in.npz -o in.npz",
        "opt model.pb -o out.pb --report model.pb",
        "opt model.pb -o out.json --report out.json",
        "--trace model.pb inspect model.pb",
    ];
    for line in lines {
        assert!(folder.refusal(line).contains("RG0721"), "{line}");
    }
    folder.ok("opt model.pb -o model.pb");
    folder.ok("opt model.pb -o saved");
    assert!(folder.exits(1, "view saved -o saved/saved_model.pb").stderr.contains("RG0721"));
    folder.ok("view saved -o saved/page.html");
}

#[test]
fn parallel_runs_share_an_empty_cache() {
    let folder = Folder::with_model(MODEL);
    let start = |at| {
        let mut run =
            folder.command(&format!("run model.pb --feed in.npz -o {at}.npz --no-fallback --quiet"));
        run.env("REGRAFT_CACHE_DIR", folder.path("cache")).env("REGRAFT_CACHE_MB", "0");
        run.stdout(Stdio::null()).spawn().unwrap()
    };
    assert!([0, 1, 2, 3].map(start).iter_mut().all(|run| run.wait().unwrap().success()));
    folder.ok(crate::RUN);
    assert!((0..4).all(|at| folder.read(&format!("{at}.npz")) == folder.read("out.npz")));
    assert_eq!(std::fs::read_dir(folder.path("cache/kernels")).unwrap().count(), 1);
}

/// A few megabytes of gzip hold a record of gigabytes.
#[test]
fn a_compression_bomb_is_refused_within_little_memory() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    };
    let folder = Folder::with_model(
        "graph() {
           %name = Const {value = \"bomb\"} %kind = Const {value = \"GZIP\"} %size = Const {value = 0} : i64[]
           %records = TFRecordDataset(%name, %kind, %size)
           %dataset = _Retval(%records) {index = 0}
         }",
    );
    let zeros = gzip(&[0; 1 << 20]).repeat(2000);
    for (length, words) in [(1u64 << 40, "length is damaged"), (2000 << 20, "too large for the memory")] {
        let length = length.to_le_bytes();
        let checksum = regraft_formats::parts::masked(crc32c::crc32c(&length)).to_le_bytes();
        folder.write("bomb", [gzip(&[&length[..], &checksum].concat()), zeros.clone()].concat());
        let output = limited(&folder, "ulimit -v 600000; ulimit -t 60", "data run model.pb --threads 1");
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(words), "{words}: {error}");
    }
}
