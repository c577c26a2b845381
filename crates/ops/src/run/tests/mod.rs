mod control;
mod random;
mod recorded;
mod variables;

use regraft_ir::{Graph, Type, text};

use regraft_ir::Diagnostic;

use super::*;
use crate::TensorFlow;

fn module(text: &str) -> Module {
    text::parse(text, &TensorFlow).unwrap()
}

fn interpreter(text: &str) -> Interpreter {
    Interpreter::new(&module(text)).unwrap()
}

/// Runs a graph from `i32` scalars to `i32` scalars.
fn call(interpreter: &mut Interpreter, inputs: &[i32]) -> Result<Vec<i32>> {
    let outputs = interpreter.run(&inputs.iter().copied().map(Tensor::scalar).collect::<Vec<_>>())?;
    Ok(outputs.iter().map(|output| output.values().unwrap()[0]).collect())
}

/// The error that comes before anything runs.
fn refusal(text: &str) -> Diagnostic {
    Interpreter::new(&module(text)).map(drop).expect_err(text)
}

#[test]
fn an_interpreter_can_move_between_threads() {
    let mut interpreter = interpreter("graph(%x: i32[]) { %y = Neg(%x) fetch %y, %x, %y }");
    assert_eq!(std::thread::spawn(move || call(&mut interpreter, &[3])).join().unwrap(), Ok(vec![-3, 3, -3]));
}

#[test]
fn only_what_is_needed_runs_and_any_value_can_be_fed() {
    let mut interpreter = interpreter(
        "graph {
           %x = Placeholder {dtype = i32}
           %foreign = Custom(%x) : i32[*], i32[*]
           %two = Const {value = 2}
           %y = Mul(%foreign:1, %two) after(%x)
         }",
    );
    let graph = interpreter.module().main.clone();
    let mut y = |feeds: &[(&str, i32)]| {
        let feeds: Vec<_> =
            feeds.iter().map(|&(name, x)| (graph.resolve(name).unwrap(), Tensor::scalar(x))).collect();
        interpreter.evaluate(&feeds, &[graph.resolve("y").unwrap()], &[]).map_err(|error| error.code())
    };
    assert_eq!(y(&[("x", 0), ("foreign:1", 5)]), Ok(vec![Tensor::scalar(10)]));
    assert_eq!(y(&[("x", 0), ("foreign:1", 6)]), Ok(vec![Tensor::scalar(12)]));
    assert_eq!(y(&[("x", 0), ("foreign:1", 5), ("two", 3)]), Ok(vec![Tensor::scalar(15)]));
    assert_eq!(y(&[("x", 0), ("foreign:0", 5)]), Err(code::CANNOT_RUN));
    assert_eq!(y(&[("foreign:1", 5)]), Err(code::NOT_FED));
}

#[test]
fn a_bad_feed_is_named() {
    let mut interpreter = interpreter("graph(%x: f32[?, 2] as image) { fetch %x }");
    let feeds = [vec![], vec![Tensor::scalar(1f64)], vec![Tensor::vector([1f32, 2.0])]];
    insta::assert_snapshot!(feeds.map(|feeds| interpreter.run(&feeds).unwrap_err().to_string()).join("\n\n"));
}

#[test]
fn an_old_placeholder_without_axes_takes_any_shape() {
    let accepts = |producer| {
        let text = format!(
            "versions(producer = {producer}) graph {{ %x = Placeholder {{dtype = i32, shape = shape[]}} : i32[*] feed %x }}"
        );
        interpreter(&text).run(&[Tensor::vector([1, 2])]).is_ok()
    };
    assert_eq!([accepts(21), accepts(22)], [true, false]);
}

#[test]
fn what_cannot_run_is_refused_before_the_initializers() {
    let failing = "%no = Const {value = false} %fails = Assert(%no, %no) init %fails";
    let cases = [
        ("%x = Placeholder {dtype = f32} fetch %x", ""),
        ("%s = Const {value = \"a\"} %write = WriteFile(%s, %s) target %write", ""),
        ("%y = inner : f32[] fetch %y", "function @inner() { %y = Custom : f32[] fetch %y }"),
        ("%y = PartitionedCall {f = @iner, Tout = [f32]} fetch %y", "function @inner() {}"),
    ];
    let errors = cases
        .map(|(nodes, functions)| refusal(&format!("graph {{ {failing} {nodes} }} {functions}")).to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
    assert_eq!(refusal(&format!("graph {{ {failing} }}")).node(), Some("fails"));
}

#[test]
fn a_node_is_checked_with_the_functions_that_it_calls() {
    let module = module(
        "graph { %a = good : i32[] %b = bad : i32[] }
         function @good() { %y = Const {value = 1} %unused = Custom : i32[] fetch %y }
         function @bad() { %y = Custom : i32[] fetch %y }",
    );
    let verdicts: Vec<_> =
        module.main.nodes().map(|(_, node)| Interpreter::check(&module, node).is_ok()).collect();
    assert_eq!(verdicts, [true, false]);
}

#[test]
fn a_long_chain_does_not_recurse() {
    let ty = Type::of_tensor(&Tensor::scalar(7));
    let links = (0..100_000).map(|at| {
        let link = Node::new("Identity", [NodeId::new(at).result(0)]).named(format!("n{at}"));
        link.with_attr("T", ty.dtype).with_results([ty.clone()])
    });
    let graph =
        Graph::from_nodes([Node::constant(Tensor::scalar(7))].into_iter().chain(links).collect()).unwrap();
    let mut interpreter = Interpreter::new(&Module::new(graph)).unwrap();
    assert_eq!(
        interpreter.evaluate(&[], &[NodeId::new(100_000).result(0)], &[]),
        Ok(vec![Tensor::scalar(7)])
    );
}
