use proptest::prelude::*;
use proptest::strategy::ValueTree;
use regraft_pass::Manual;
use regraft_pass::analysis::{Constants, Ranges};
use regraft_pass::prelude::*;

use super::*;

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn ranges_and_constants_hold_of_what_the_interpreter_computes(
        graph in integer_fixtures(),
        a in prop::array::uniform3(prop_oneof![Just(i32::MIN), Just(i32::MAX), -3..3, any::<i32>()]),
        b in prop::array::uniform3(prop_oneof![Just(0), Just(u8::MAX), any::<u8>()]),
        rows in 0..7usize,
    ) {
        let mut module = ir::text::parse(&graph, &ops::TensorFlow)?;
        ops::infer_types(&mut module)?;
        let inputs = [Tensor::vector(a), Tensor::vector(b), Tensor::zeros(DType::F32, &[rows, 5])?];
        let (ranges, constants) = (Ranges::default(), Constants::default());
        for (port, found) in module.main.interface().outputs.iter().zip(ops::Interpreter::new(&module)?.run(&inputs)?) {
            let range = ranges.get(&module.main, port.value).unwrap();
            prop_assert!(range.contains(Interval::of_tensor(&found).unwrap()), "`{}` is {found:?}, not in {range}\n{graph}", port.key);
            prop_assert!(constants.get(&module.main, port.value).is_none_or(|constant| constant == found), "{graph}");
        }
    }
}

struct DropRelu;

impl Rewrite for DropRelu {
    type Root = ops::Relu;

    fn rewrite(&self, _: ops::Relu, patch: &mut Patch<'_>) -> Outcome {
        patch.replace_with_value(patch.root_node().operands[0])
    }
}

impl Pass for DropRelu {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&[self])
    }
}

#[test]
fn a_wrong_pass_is_caught_on_a_small_graph() {
    let mut registry = Registry::default();
    registry.add_pass("drop-relu", Manual::default(), |_| Ok(Box::new(DropRelu))).unwrap();
    let failure = Trial::new("drop-relu").run(&fixtures(), &registry).unwrap_err();
    let (why, fixture) = failure.split_once("the smallest fixture that fails:\n").unwrap();
    assert!(
        why.contains("differs") && fixture.matches("Relu(").count() == 1 && fixture.lines().count() < 32,
        "{failure}"
    );
    assert!(crate::golden::check(fixture, &registry).unwrap_err().contains("differs"));
}

#[test]
fn stateful_graphs_run_and_show_each_kind_of_write_in_later_calls() {
    let (mut runner, mut seen) = (TestRunner::new(config(0)), String::new());
    for _ in 0..100 {
        let fixture = stateful_fixtures().new_tree(&mut runner).unwrap().current();
        let mut module =
            ir::text::parse(&fixture, &ops::TensorFlow).unwrap_or_else(|error| panic!("{error}\n{fixture}"));
        module.saved = Some(std::sync::Arc::new(Ones));
        let mut interpreter = ops::Interpreter::new(&module).unwrap();
        let inputs = [Tensor::new(&[2, 2], vec![0.5f32, -1.0, 2.0, 0.25]), Tensor::scalar(true)];
        let [first, second] =
            [(); 2].map(|()| interpreter.run(&inputs).unwrap_or_else(|error| panic!("{error}\n{fixture}")));
        if first != second {
            assert!(fixture.contains("Assign") || fixture.contains("Insert"), "{fixture}");
            seen += &fixture;
        }
    }
    for op in
        ["AssignAdd(", "AssignVariableOp(", "InsertV2(", "Call(", "If(", "While(", "RefSwitch(", "RefEnter("]
    {
        assert!(seen.contains(op), "no graph whose calls differ has {op}");
    }
}

#[derive(Debug)]
struct Ones;

impl ir::SavedValues for Ones {
    fn value(&self, _: &ir::Node) -> Result<Option<Tensor>> {
        Ok(Some(Tensor::new(&[2, 2], vec![1f32; 4])))
    }

    fn origin(&self) -> String {
        "ones".into()
    }
}
