//! Ahead-of-time code: written, built by its own Makefile, and called from C and C++.

use std::fs;
use std::process::{Command, Output};

use regraft::Tensor;

use crate::{Folder, MODEL};

/// Looks rows up, and adds to them as often as it is told. Only a loop that runs needs the two lengths to be equal.
const LOOKUP: &str = r#"
graph(%ids: i32[?], %steps: i32[], %shift: f32[?, 2]) {
  %table = Const {value = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]}
  %zero = Const {value = 0}
  %rows = GatherV2(%table, %ids, %zero)
  %loop = StatelessWhile(%zero, %steps, %rows, %shift) {cond = @goes_on, body = @step}
  %count = Identity(%loop)
  %sum = Identity(%loop:2)
  fetch %sum, %count
}
function @goes_on(%i: i32[], %n: i32[], %x: f32[?, 2], %y: f32[?, 2]) {
  %less = Less(%i, %n)
  fetch %less
}
function @step(%i: i32[], %n: i32[], %x: f32[?, 2], %y: f32[?, 2]) {
  %one = Const {value = 1}
  %next = AddV2(%i, %one)
  %total = AddN(%x, %y)
  fetch %next, %n, %total, %y
}"#;

/// Has enough work to share among threads.
const PRODUCT: &str = "
graph(%x: f32[?, 64]) {
  %square = MatMul(%x, %x) {transpose_b = true}
  %bent = Tanh(%square)
  %y = MatMul(%bent, %x)
  fetch %y
}";

impl Folder {
    fn execute(&self, line: &str) -> Output {
        let words: Vec<_> = line.split_whitespace().collect();
        let program = if words[0].contains('/') { self.path(words[0]) } else { words[0].into() };
        Command::new(program).args(&words[1..]).current_dir(self.0.path()).output().unwrap()
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.execute(line);
        assert!(status.success(), "{line}: {status}\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn complaint(&self, line: &str) -> String {
        let Output { status, stderr, .. } = self.execute(line);
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!(status.code(), Some(1), "{line}\n{stderr}");
        stderr
    }

    fn write_raw(&self, name: &str, tensor: &Tensor) {
        self.write(name, tensor.bytes().unwrap());
    }

    #[track_caller]
    fn assert_raw(&self, name: &str, expected: &Tensor) {
        assert_eq!(
            &Tensor::from_bytes(expected.dtype(), expected.dims(), self.read(name).into()).unwrap(),
            expected
        );
    }
}

#[test]
fn a_loop_runs_for_any_sizes_and_refuses_bad_ones() {
    let folder = Folder::with_model(LOOKUP);
    insta::assert_snapshot!(folder.ok("compile model.rg -o built").stdout, @r#"
    wrote built, to build with `make -C built`:
      inputs[0] "ids": i32[sizes[0]]
      inputs[1] "steps": i32[]
      inputs[2] "shift": f32[sizes[1], 2]
      outputs[0] "sum": f32[sizes[0], 2]
      outputs[1] "count": i32[]
    "#);
    folder.succeeds("make -C built THREADS=0");
    let call = |ids: &[i32], steps: i32, shifts: usize| {
        folder.write_raw("ids", &Tensor::vector(ids));
        folder.write_raw("steps", &Tensor::scalar(steps));
        folder.write_raw("shift", &Tensor::new(&[shifts, 2], vec![0.5f32; 2 * shifts]));
        format!("built/model_example built/model.weights {} {shifts} ids steps shift sum count", ids.len())
    };
    for (ids, steps, shifts, sum) in
        [(&[2, 0][..], 3, 2, &[6.5f32, 7.5, 2.5, 3.5][..]), (&[1], 0, 5, &[3.0, 4.0]), (&[], 1, 0, &[])]
    {
        folder.succeeds(&call(ids, steps, shifts));
        folder.assert_raw("sum", &Tensor::new(&[ids.len(), 2], sum.to_vec()));
        folder.assert_raw("count", &Tensor::scalar(steps));
    }
    for index in [3, -1, i32::MAX, i32::MIN] {
        let complaint = folder.complaint(&call(&[0, index], 1, 2));
        assert!(complaint.contains("an index is out of range") && complaint.contains("rows"), "{complaint}");
    }
    assert!(folder.complaint(&call(&[0, 1], 1, 3)).ends_with(": total\n"));
    let with_length =
        |length: i64| folder.complaint(&format!("built/model_example built/model.weights {length} 1"));
    assert!(with_length(-1).contains("a run-time size is negative"));
    for length in [1 << 50, 1 << 61, 1 << 62, i64::MAX] {
        assert!(with_length(length).contains("too many elements"));
    }
}

#[test]
fn the_weights_are_checked_against_the_code() {
    let folder = Folder::with_model(LOOKUP);
    folder.write("other.rg", LOOKUP.replace("6.0", "7.0"));
    folder.ok("compile model.rg -o built");
    folder.ok("compile other.rg -o other");
    folder.succeeds("make -C built CFLAGS=-O0");
    let good = folder.read("built/model.weights");
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    for (weights, message) in [
        (Vec::new(), "not regraft's weights"),
        (folder.read("built/model.h"), "not regraft's weights"),
        (flipped(8), "another version"),
        (folder.read("other/model.weights"), "not written with this code"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        ([&good[..], b"\n"].concat(), "followed by something else"),
        (flipped(70), "damaged"),
    ] {
        folder.write("bad", weights);
        assert!(folder.complaint("built/model_example bad 1 1").contains(message), "{message}");
    }
    assert!(folder.complaint("built/model_example missing 1 1").contains("cannot be opened"));
}

#[cfg(target_os = "linux")]
#[test]
fn two_models_serve_the_threads_of_one_program() {
    let folder = Folder::with_model(MODEL);
    folder.write("product.rg", PRODUCT);
    folder.ok("compile model.rg -o sums --name sums");
    folder.ok("compile product.rg -o product --name product");
    folder.succeeds("make -C sums sums.o");
    folder.succeeds("make -C product product.o");
    let imports = folder.succeeds("nm --undefined-only product/product.o");
    let allocators = imports.split_whitespace().filter(|name| name.contains("alloc") || name.contains("map"));
    assert_eq!(allocators.collect::<Vec<_>>(), ["aligned_alloc"], "the caller counts the calls of only that");
    folder.write("caller.cpp", include_str!("caller.cpp"));
    folder.succeeds(
        "c++ -Wall -Wextra -Werror -pedantic caller.cpp sums/sums.o product/product.o -pthread -o caller \
         -Wl,--wrap=aligned_alloc",
    );
    folder.succeeds("./caller");
    folder.succeeds("cc -std=c99 -Wall -Wextra -Werror -pedantic -fsyntax-only sums/sums_example.c");
}

#[test]
fn names_stay_data() {
    let name = "*/ #error \"\\\n??/%s@name@@sizes@ é/*";
    let escaped = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let folder = Folder::with_model(&MODEL.replace("%logits", &format!("%\"{escaped}\"")));
    folder.ok("compile model.rg -o built");
    folder.succeeds("make -C built CFLAGS=-trigraphs");
    assert_eq!(
        folder.succeeds("built/model_example built/model.weights 3"),
        format!("output 0 [3] {name}\n")
    );
}

#[test]
fn shapes_can_be_stated_and_sizes_shared() {
    let text = "graph(%a: f32[*], %b: f32[?, 4]) {\n %sum = AddV2(%a, %b)\n fetch %sum\n}";
    let folder = Folder::with_model(text);
    let listing = |shapes: &str| folder.ok(&format!("compile model.rg -o built {shapes}")).stdout;
    let refusals =
        ["", "--shape a=1,2 --shape b=n,5", "--shape b=n,n", "--shape b=4", "--shape c=1", "--shape a=1.5"];
    let refusals = refusals.map(|shapes| folder.refusal(&format!("compile model.rg -o built {shapes}")));
    insta::assert_snapshot!(refusals.concat());
    assert!(listing("--shape a=rows,4 --shape b=rows,?").ends_with("\"sum\": f32[sizes[0], 4]\n"));
    assert!(listing("--shape a:0= --shape b=3x?").ends_with("\"sum\": f32[3, 4]\n"));
}

#[test]
fn what_cannot_be_compiled_is_refused_by_name() {
    let folder = Folder::with_model("graph(%x: f32[3]) {\n %words = AsString(%x)\n fetch %words\n}");
    folder.write("sums.rg", MODEL);
    let lines = ["model.rg -o built", "sums.rg -o built --name a-b", "sums.rg -o model.pb", "sums.rg -o ."];
    insta::assert_snapshot!(lines.map(|line| folder.refusal(&format!("compile {line}"))).concat());
}

#[test]
fn only_an_earlier_result_is_replaced_and_by_the_same_bytes() {
    let folder = Folder::with_model(LOOKUP);
    let contents = || {
        let entries = fs::read_dir(folder.path("built")).unwrap().map(Result::unwrap);
        let files = entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap()));
        files.collect::<std::collections::BTreeMap<_, _>>()
    };
    folder.ok("compile model.rg -o built --cpu neon");
    let first = contents();
    folder.write("built/model.o", "stale");
    folder.ok("compile model.rg -o built --cpu neon");
    assert!(contents() == first);

    folder.write("built/notes.txt", "mine");
    let before = contents();
    assert!(folder.exits(1, "compile model.rg -o built").stderr.contains("holds `notes.txt`"));
    assert!(contents() == before);
}
