use super::verify;
use crate::text::parse;
use crate::toy::Toy;
use crate::{Interface, Module, NodeId, Port};

const LIBRARY: &str = "function @negate(%v: f32[]) { %r = Neg(%v) fetch %r }";

fn module(body: &str) -> Module {
    parse(&format!("graph(%x: f32[], %i: i32[]) {{ {body} }} {LIBRARY}"), &Toy).unwrap()
}

fn faults(module: &Module) -> Vec<(u16, String)> {
    let faults = verify(module, &Toy).err().unwrap_or_default();
    faults.iter().map(|fault| (fault.code(), fault.node().unwrap_or_default().to_owned())).collect()
}

#[track_caller]
fn assert_fault(module: &Module, code: u16, node: &str) {
    assert_eq!(faults(module), [(code, node.to_owned())]);
}

#[test]
fn loops_calls_and_colocation_pass() {
    let body = r#"
        %merge = Merge(%x, %next) {_class = ["loc:@x"]}
        %next = NextIteration(%merge)
        %direct = negate(%x) : f32[]
        %either = If(%i, %x) {then_branch = @negate, else_branch = @negate} : f32[]
        fetch %either, %either"#;
    assert_eq!(faults(&module(body)), []);
}

#[test]
fn edges_leave_results_that_exist() {
    let mut module = module("%y = Neg(%x)");
    module.main.update(NodeId::new(0), |node| node.results.clear());
    assert_fault(&module, 4, "y");
}

#[test]
fn use_lists_hold_the_edges() {
    let mut module = module("%y = Neg(%x)");
    module.main.unlink(NodeId::new(2));
    assert_fault(&module, 30, "x");
}

#[test]
fn names_are_usable_and_unique() {
    assert_fault(&module(r#"%"" = Neg(%x)"#), 31, "");
    assert_fault(&module(r#"%"y:1" = Neg(%x)"#), 31, "y:1");
    assert_fault(&module(r#"%"^y" = Neg(%x)"#), 31, "^y");
    let mut module = module("%y = Neg(%x)");
    module.main.rename(NodeId::new(2), "x".into());
    assert_fault(&module, 31, "x");
}

#[test]
fn only_loops_are_cycles() {
    let mut module = module("%y = Neg(%x) %z = Neg(%y)");
    module.main.add_control(NodeId::new(2), NodeId::new(3));
    assert_fault(&module, 5, "y");
}

#[test]
fn signatures_hold() {
    assert_fault(&module("%y = Add(%x, %i) verbatim {T = f32} : f32[]"), 383, "y");
}

#[test]
fn the_interface_is_sound() {
    assert_fault(&module("feed %x as again"), 32, "x");
    assert_fault(&module("fetch %x as out, %i as out"), 32, "i");
    let gone = NodeId::new(7);
    let outputs = vec![Port { key: "y".into(), value: gone.result(0) }];
    for interface in [
        Interface { outputs, ..Interface::default() },
        Interface { kept: vec![gone], ..Interface::default() },
    ] {
        let mut module = module("");
        module.main.set_interface(interface);
        assert_fault(&module, 32, "");
    }
}

#[test]
fn a_function_is_fed_its_arguments_alone() {
    assert_fault(&parse("graph {} function @f { %v = _Arg : f32[] }", &Toy).unwrap(), 32, "v");
    assert_fault(&parse("graph {} function @f { %c = Const {value = 1} feed %c }", &Toy).unwrap(), 32, "c");
}

#[test]
fn calls_match_their_functions() {
    assert_fault(&module("%y = Case(%i, %x) {branches = [@negate, @gone]} : f32[]"), 33, "y");
    assert_fault(&module("%y = negate(%x, %x) : f32[]"), 34, "y");
    assert_fault(&module("%y = PartitionedCall(%x) {f = @negate} : i32[]"), 34, "y");
}

#[test]
fn every_fault_is_collected_and_shown() {
    let body = r#"
        %a = PartitionedCall(%x) {f = @negtae} : f32[]
        %b = PartitionedCall(%i) {f = @negate} : f32[]
        %c = Neg(%x) {_class = ["loc:@gone"]}"#;
    let shown: Vec<_> = verify(&module(body), &Toy).unwrap_err().iter().map(ToString::to_string).collect();
    insta::assert_snapshot!(shown.join("\n\n"));
}
