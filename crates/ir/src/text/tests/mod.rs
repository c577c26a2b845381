mod errors;
mod round_trip;

use regraft_tensor::{DType, Tensor};

use super::*;
use crate::toy::Toy;
use crate::{Attr, Diagnostic, Module, Node};

fn module(text: &str) -> Module {
    parse(text, &Toy).unwrap()
}

fn node<'a>(module: &'a Module, name: &str) -> &'a Node {
    &module.main[module.main.find(name).unwrap()]
}

#[test]
fn what_is_left_out_is_supplied_and_left_out_again() {
    let module = module(
        "\u{feff}// A quarter.\r\ngraph @scale(%x: f32[?, 8]) {\r\n  %y = Add(%x, %four)// later\r\n  \
         %four = Const {value = 4} : f32[]\r\n  %n = Const {value = [[1, 2], [3, 4],]}\r\n  fetch %y\r\n}",
    );
    assert_eq!(node(&module, "y").attrs.get("T"), Some(&Attr::Type(DType::F32)));
    assert_eq!(*node(&module, "four"), Node::constant(Tensor::scalar(4f32)).named("four"));
    insta::assert_snapshot!(print(&module, &Toy), @r"
    regraft 1

    graph @main(%x: f32[?, 8]) {
      %y = Add(%x, %four) : f32[?, 8]
      %four = Const {value = 4.0} : f32[]
      %n = Const {value = [[1, 2], [3, 4]]} : i32[2, 2]
      fetch %y
    }
    ");
}

#[test]
fn every_construct_prints_as_it_is_written() {
    let text = r#"regraft 1
versions(producer = 27, min_consumer = 12, bad_consumers = [3, 4])

graph @main(%x: f32[n0, 8] as "x:0", %any: i64[*]) {
  %lacks_t = Add(%x, %x) verbatim : f32[n0, 8]
  %"a>b" = Custom(%x) after(%any) {a = [1, -2], b = nan(0x7fc00001), c = -0.0, d = "é\n\xff", e = shape[?, 2]} on "/cpu:0" carrying "\x01" : &f32[2*n0 - div(n1 + 1, 2) + 3], resource[]<f32[3]>, i32[2](n0, ?)
  %more = Custom {f = @twice {T = $U}, g = opaque "\x08", h = c64[2] [(1.0, -inf), (nan, 1e-7)], i = bool[9, 9] true} : ()
  feed %"a>b":2
  fetch %"a>b":1 as out, %x
  target %more
  init %more
  keep %more, %lacks_t
}

function @twice(%v: f32[*] {_user = 1}) {
  %sum = Add(%v, %v) : f32[*]
  fetch %sum as doubled
  attributes {_noinline = true}
  carried signature = "\x00"
}

carried meta = "abc"
"#;
    assert_eq!(print(&module(text), &Toy), text);
    assert!(node(&module(text), "lacks_t").attrs.is_empty());
}

#[test]
fn a_loop_needs_no_types() {
    let text = "graph(%x: i32[]) { %m = Merge(%x, %next) %next = NextIteration(%m) fetch %next }";
    assert_eq!(node(&module(text), "next").results[0].dtype, DType::I32);
}

#[test]
fn a_long_chain_written_backwards_does_not_recurse() {
    let lines: String = (0..20_000).map(|at| format!("%v{at} = Neg(%v{})\n", at + 1)).collect();
    assert_eq!(module(&format!("graph(%v20000: f32[]) {{ {lines} }}")).main.len(), 20_001);
}

#[test]
fn large_tensors_and_splats_stay_small() {
    let text = "graph { %z = Const {value = 0} : f32[1000000, 1000000] }";
    assert!(print(&module(text), &Toy).contains("{value = 0.0} : f32[1000000, 1000000]"));
    let mut out = String::new();
    tensor::write_literal(&mut out, &Tensor::vector(vec![0.123_456_79_f32; 300]));
    assert_eq!(out.len(), "base64\"\"".len() + 1600);
}

#[test]
fn the_form_is_told_from_a_text_graph_def() {
    for ours in ["regraft 1", "\u{feff} // note", "graph @g {", "versions(producer = 1)", "function @f"] {
        assert!(is_text_form(ours.as_bytes()), "{ours}");
    }
    for theirs in
        ["node {", "versions { producer: 1 }", "graph_def {", "# note", "{\"node\": []}", "\n/\n", ""]
    {
        assert!(!is_text_form(theirs.as_bytes()), "{theirs}");
    }
}

#[test]
fn an_error_can_mark_a_part_of_a_node() {
    let module = module("graph { %big = Const {value = 5000000000} : i64[] %sum = Add(%big, %big) }");
    let show = |name, mark| {
        show_node(
            Diagnostic::new(204, "too wide"),
            &module.main,
            module.main.find(name).unwrap(),
            mark,
            "here",
        )
    };
    insta::assert_snapshot!(format!(
        "{}\n{}",
        show("big", Mark::Attr("value")),
        show("sum", Mark::Operand(1))
    ));
    assert_eq!(
        print_node(&module.main, module.main.find("sum").unwrap()),
        "%sum = Add(%big, %big) {T = i64} : i64[]"
    );
}
