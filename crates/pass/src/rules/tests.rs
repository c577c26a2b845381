use std::fmt::Write;
use std::path::Path;

use regraft_ir::{Result, text};
use regraft_ops::TensorFlow;

use crate::{Pipeline, Registry, Skips};

fn pipeline(pattern: &str, replacement: &str) -> Result<Pipeline> {
    let file = format!(
        "version = 1\nsteps = ['r']\n[rules.r]\nmatch = \"{pattern}\"\nreplace = \"{replacement}\"\naccuracy = 'exact'"
    );
    Pipeline::from_toml(&file, Path::new("rules.toml"), &Registry::default())
}

/// The nodes that a rule leaves, without their types, and then its skips.
#[track_caller]
fn apply(pattern: &str, replacement: &str, graph: &str) -> String {
    let mut skips = Skips::default();
    let before = text::parse(graph, &TensorFlow).unwrap();
    let after = pipeline(pattern, replacement).unwrap().run(before, &mut [&mut skips]).unwrap();
    regraft_ir::verify(&after, &TensorFlow).unwrap();
    let mut lines = String::new();
    for id in after.main.topological_order().unwrap() {
        if !after.main[id].op.starts_with("Placeholder") {
            _ = writeln!(lines, "{}", text::print_node(&after.main, id).split(" : ").next().unwrap());
        }
    }
    skips.iter().for_each(|skip| _ = writeln!(lines, "{skip}"));
    lines
}

#[test]
fn a_repeated_variable_is_one_tensor_and_operands_commute() {
    let graph = "graph(%a: f32[*], %b: f32[*]) {
      %s = Sigmoid(%a)  %straight = Mul(%a, %s)  %swapped = Mul(%s, %a)  %other = Mul(%b, %s)
      fetch %straight, %swapped, %other }";
    insta::assert_snapshot!(apply("Mul(x, Sigmoid(x))", "RealDiv(x, AddV2(1, Exp(Neg(x))))", graph));
}

#[test]
fn operands_that_do_not_commute_keep_their_order() {
    let graph = "graph(%a: f32[2], %b: f32[2]) {
      %n = Neg(%b)  %right = Sub(%a, %n)  %left = Sub(%n, %a)  fetch %right, %left }";
    insta::assert_snapshot!(apply("Sub(x, Neg(y))", "Add(x, y)", graph));
}

#[test]
fn constants_match_by_their_bits_and_never_change_a_shape() {
    let graph = "graph(%x: f32[?, 4], %row: f32[1, 4], %any: f32[*], %n: i32[2]) {
      %zero = Const {value = 0.0}  %minus = Const {value = -0.0}  %int = Const {value = 0}
      %four = Const {value = f32[4] [0.0, 0.0, 0.0, 0.0]}  %block = Const {value = f32[3, 4] 0.0}
      %a = Sub(%x, %zero)  %b = Sub(%x, %minus)  %c = Sub(%n, %int)  %d = Sub(%x, %four)
      %e = Sub(%row, %block)  %f = Sub(%any, %four)  %g = Sub(%any, %zero)
      fetch %a, %b, %c, %d, %e, %f, %g }";
    insta::assert_snapshot!(apply("Sub(x, 0)", "x", graph));
}

#[test]
fn a_broadcast_that_the_result_hides_is_not_dropped() {
    let graph = "graph(%row: f32[1, 4], %full: f32[3, 4]) {
      %ones = Const {value = f32[3, 4] 1.0}  %axis = Const {value = 0}
      %stretched = Mul(%row, %ones)  %a = Sum(%stretched, %axis)
      %same = Mul(%full, %ones)  %b = Sum(%same, %axis)
      fetch %a, %b }";
    insta::assert_snapshot!(apply("Sum(Mul(x, 1), axes)", "Sum(x, axes)", graph));
}

#[test]
fn an_op_that_does_not_broadcast_takes_only_sizes_that_are_known_to_agree() {
    let graph = "graph(%x: f32[?, 4], %four: f32[4], %one: f32[1], %some: f32[?]) {
      %a = Add(%four, %x)  %b = AddV2(%x, %one)  %c = AddV2(%x, %some)  %d = AddV2(%x, %x)
      fetch %a, %b, %c, %d }";
    insta::assert_snapshot!(apply("Add|AddV2(x: [?, ?], b: [?])", "BiasAdd(x, b)", graph));
}

#[test]
fn a_constant_result_takes_the_known_shape() {
    let graph = "graph(%known: i32[2, 3], %open: i32[?], %float: f32[2]) {
      %a = Sub(%known, %known)  %b = Sub(%open, %open)  %c = Sub(%float, %float)  fetch %a, %b, %c }";
    insta::assert_snapshot!(apply("Sub(x: integer, x)", "0", graph));
}

#[test]
fn attributes_are_tested_captured_or_else_left_at_their_defaults() {
    let graph = "graph(%x: f32[2, 2], %y: f32[2, 2]) {
      %perm = Const {value = i32[2] [1, 0]}  %t = Transpose(%x, %perm)
      %a = MatMul(%t, %y)  %b = MatMul(%t, %y) {transpose_b = true}  %c = MatMul(%t, %y) {transpose_a = true}
      fetch %a, %b, %c }";
    let pattern = "MatMul(Transpose(x, [1, 0]), y) {transpose_b = $b}";
    insta::assert_snapshot!(apply(pattern, "MatMul(x, y) {transpose_a = true, transpose_b = $b}", graph));
}

#[test]
fn types_flow_from_the_match_to_casts_and_constants() {
    let graph = "graph(%h: f16[2], %d: f64[2]) {
      %wide = Cast(%h) {DstT = f32}  %a = Cast(%wide) {DstT = f64}
      %narrow = Cast(%d) {DstT = f32}  %b = Cast(%narrow) {DstT = f64}
      fetch %a, %b }";
    insta::assert_snapshot!(apply(
        "Cast(Cast(x: f16|bf16) {DstT = f32}) {DstT = _}",
        "Mul(Cast(x), 1)",
        graph
    ));
}

#[test]
fn what_is_fed_or_read_from_a_variable_is_left_and_orderings_are_kept() {
    let graph = "graph(%x: f32[2], %ok: bool[]) {
      %check = Assert(%ok, %x)  %v = VariableV2 {dtype = f32, shape = shape[2]}
      %one = Const {value = 1.0}  %fed_one = Const {value = 1.0}
      %fed = Neg(%x)  %a = Mul(%fed, %one)
      %plain = Neg(%x)  %b = Mul(%plain, %fed_one)
      %read = Neg(%v)  %c = Mul(%read, %one)
      %late = Neg(%x) after(%check)  %d = Mul(%late, %one)
      feed %fed, %fed_one
      fetch %a, %b, %c, %d }";
    insta::assert_snapshot!(apply("Mul(Neg(x), 1)", "Neg(x)", graph));
}

#[test]
fn results_are_chosen_by_port_and_replaced_one_for_one() {
    let graph = "graph(%x: f32[2, 4]) {
      %k = Const {value = 1}  %axis = Const {value = 1}
      %halves = Split(%axis, %x) {num_split = 2}
      %a = ConcatV2(%halves:0, %halves:1, %axis)  %b = ConcatV2(%halves:1, %halves:0, %axis)
      %e = Exp(%x)  %both = TopKV2(%e, %k)  %indices = TopKV2(%e, %k)
      %named = TopKV2(%e, %k)  %used = Neg(%indices:1)
      fetch %a, %b, %both:0, %both:1, %named:1, %used }";
    let split = "Split(axis, x) {num_split = 2}";
    let results = [
        apply(&format!("ConcatV2({split}.0, {split}.1, axis)"), "x", graph),
        apply("TopKV2(Exp(x), k)", "Exp(TopKV2(x, k).values), TopKV2(x, k).indices", graph),
        apply("TopKV2(Exp(x), k)", "_, TopKV2(x, k).1", graph),
    ];
    insta::assert_snapshot!(results.join("\n"));
}

#[test]
fn an_identity_that_must_stay_does_not_keep_a_rule_firing() {
    let graph = "graph(%x: f32[2]) { %a = Identity(%x)  %b = Identity(%a)  fetch %b }";
    insta::assert_snapshot!(apply("Identity(x)", "x", graph));
}

#[test]
fn mistakes_point_at_their_column() {
    let deep = format!("{}x{}", "Neg(".repeat(100_000), ")".repeat(100_000));
    let rules = [
        ("Mul(x, Sigmod(x))", "x"),
        ("mul(x, x)", "x"),
        ("Mul(x, X)", "x"),
        ("Mul(x, x", "x"),
        ("Mul(x)", "x"),
        ("ConcatV2(x, 0)", "x"),
        ("x", "Neg(x)"),
        ("all @ Neg(x)", "all"),
        ("Neg(value)", "Abs(valeu)"),
        ("Neg(x)", "Abs(_)"),
        ("Neg(x)", "x, x"),
        ("Neg(x: flaot)", "x"),
        ("Sigmoid(x: i32)", "x"),
        ("Less(x, y)", "Sub(x, y)"),
        ("Mul(x: integer, 0.5)", "x"),
        ("Mul(x: u8, y)", "Mul(x, 300)"),
        ("Neg(x)", "Cast(Sqrt(2))"),
        ("LeakyRelu(x) {alfa = 0.1}", "x"),
        ("LeakyRelu(x) {alpha = 'big'}", "x"),
        ("LeakyRelu(x) {alpha = $a}", "LeakyRelu(x) {alpha = $b}"),
        ("LeakyRelu(x) {alpha = $a}", "MatMul(x, x) {transpose_a = $a}"),
        ("Conv2D(x, w) {strides = _}", "x"),
        ("Conv2D(x, w) {strides = _, padding = \\\"same\\\"}", "x"),
        ("Neg(TopKV2(x, k))", "x"),
        ("Neg(TopKV2(x, k).2)", "x"),
        ("TopKV2(x, k).values", "x"),
        ("Neg|Add(x)", "x"),
        ("Neg(RandomUniform(shape))", "shape"),
        ("Neg(Assign(v, x))", "x"),
        ("Neg(Const())", "0"),
        (&deep, "x"),
    ];
    let errors = rules.map(|(pattern, replacement)| pipeline(pattern, replacement).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn no_cut_or_garbled_rule_panics() {
    let pattern = "Add|AddV2(t @ Split(0, x: f32|i32[?, 2]) {num_split = 2, T = $t}.1, Mul(const c, [1, -2.5e3])): floating";
    let replacement = "Conv2D(t, c) {padding = 'SAME', strides = [1, 1, 1, 1], T = $t}";
    pipeline(pattern, replacement).unwrap();
    let garbled = |text: &str| -> Vec<String> {
        let at = |at| ["", "é", "(", "_"].map(|new| format!("{}{new}{}", &text[..at], &text[at + 1..]));
        (0..text.len()).flat_map(|end| at(end).into_iter().chain([text[..end].into()])).collect()
    };
    let patterns = garbled(pattern).into_iter().map(|pattern| pipeline(&pattern, replacement));
    let all =
        patterns.chain(garbled(replacement).into_iter().map(|replacement| pipeline(pattern, &replacement)));
    for error in all.filter_map(Result::err) {
        assert!(error.to_string().contains("--> rules.toml:"), "{error}");
    }
}
