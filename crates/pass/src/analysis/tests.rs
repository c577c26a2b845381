use super::*;
use crate::prelude::*;
use crate::{Manual, Pipeline, Registry};

fn module(inputs: &str, body: &str) -> Module {
    let mut module = ir::text::parse(&format!("graph({inputs}) {{\n{body}\n}}"), &ops::TensorFlow).unwrap();
    ops::infer_types(&mut module).unwrap();
    module
}

fn analysed<A: GraphAnalysis>(module: &Module) -> (A, impl Fn(&str) -> NodeId) {
    (A::of(&module.main, module).unwrap(), |name| module.main.resolve_node(name).unwrap())
}

const DIAMOND: &str = "%a = Neg(%x) %b = Abs(%a) %c = Exp(%a) %d = Add(%b, %c) %e = Mul(%d, %d) fetch %e, %c";

#[test]
fn dominance_follows_every_path() {
    let module = module("%x: f32[]", DIAMOND);
    let (before, id) = analysed::<Dominators>(&module);
    assert_eq!((before.immediate(id("d")), before.immediate(id("x"))), (Some(id("a")), None));
    assert!(before.dominates(id("x"), id("e")) && before.dominates(id("b"), id("b")));
    assert!(!before.dominates(id("b"), id("d")) && !before.dominates(id("e"), id("x")));
    let (after, id) = analysed::<PostDominators>(&module);
    assert!(after.post_dominates(id("e"), id("b")) && !after.post_dominates(id("d"), id("c")));
    assert_eq!((after.immediate(id("b")), after.immediate(id("a"))), (Some(id("d")), None));
}

#[test]
fn uses_count_fetches_but_not_dead_nodes() {
    let module = module("%x: f32[]", &format!("%dead = Neg(%b) {DIAMOND}"));
    let (uses, id) = analysed::<Uses>(&module);
    let only_users = ["a", "b", "c", "d"].map(|name| uses.only_user(id(name).result(0)));
    assert_eq!(only_users, [None, Some(id("d")), None, Some(id("e"))]);
    assert_eq!(
        (uses.count(id("c").result(0)), uses.is_live(id("dead")), uses.is_live(id("a"))),
        (2, false, true)
    );
    let (order, id) = analysed::<Order>(&module);
    assert!(order.position(id("b")) < order.position(id("dead")));
}

#[test]
fn effects_flow_along_control_edges() {
    let body =
        "%n = Const {value = [2]} %r = RandomUniform(%n) {dtype = f32} %a = Neg(%x) %b = Neg(%a) after(%r)";
    let module = module("%x: f32[]", body);
    let (effects, id) = analysed::<NodeEffects>(&module);
    assert!(effects.upstream(id("a")).is_pure() && effects.own(id("b")).is_pure());
    assert!(effects.upstream(id("b")).random);
}

#[test]
fn constants_are_followed_and_computed_only_where_exact() {
    let module = module(
        "%p: bool[]",
        "%two = Const {value = 2} %s = Switch(%two, %p) %four = Mul(%s:1, %s:1) %half = Const {value = 0.5}
         %same = Identity(%half) %e = Exp(%half) %n = Const {value = [100000, 100000]} %big = Fill(%n, %two)",
    );
    let (constants, id) = analysed::<Constants>(&module);
    let found = ["four", "same", "e", "big", "p"].map(|name| constants.get(&module.main, id(name).result(0)));
    assert_eq!(found, [Some(Tensor::scalar(4)), Some(Tensor::scalar(0.5f32)), None, None, None]);
}

#[test]
fn ranges_are_tight_and_know_wrapping() {
    let module = module(
        "%x: u8[3], %n: i64[], %f: f32[?, 10], %g: f32[4, 10]",
        "%wide = Cast(%x) {DstT = i32} %k = Const {value = 256} %moved = Add(%wide, %k)
         %back = Cast(%moved) {DstT = u8} %split = Cast(%wide) {DstT = i8} %axis = Const {value = 0}
         %sum = Sum(%wide, %axis) %shape = Shape(%f) %best = ArgMax(%g, %axis) %m = Const {value = 7} : i64[]
         %rest = FloorMod(%n, %m) %abs = Abs(%n)",
    );
    let (ranges, id) = analysed::<Ranges>(&module);
    let range = |name| ranges.get(&module.main, id(name).result(0));
    assert_eq!(
        ["moved", "back", "split", "sum", "shape", "best", "rest"]
            .map(|name| range(name).unwrap().to_string()),
        ["256..=511", "0..=255", "-128..=127", "0..=765", "0..=2147483647", "0..=3", "0..=6"]
    );
    assert_eq!((range("abs"), range("f")), (Interval::of_type(DType::I64), None));
}

#[test]
fn a_long_chain_overflows_no_stack() {
    const LENGTH: usize = 100_000;
    let link =
        |index| Node::new("Identity", [NodeId::new(index).result(0)]).with_results([Type::of(DType::I32)]);
    let nodes = [Node::constant(Tensor::scalar(5))].into_iter().chain((0..LENGTH).map(link));
    let nodes = nodes.enumerate().map(|(index, node)| node.named(format!("n{index}")));
    let module = Module::new(Graph::from_nodes(nodes.collect()).unwrap());
    let (first, last) = (NodeId::new(0), NodeId::new(LENGTH));
    assert!(analysed::<Dominators>(&module).0.dominates(first, last));
    assert!(analysed::<PostDominators>(&module).0.post_dominates(last, first));
    assert_eq!(Ranges::default().get(&module.main, last.result(0)), Some(Interval::new(5, 5)));
    assert_eq!(Ranges::nearby(&module.main, last.result(0)), Interval::of_type(DType::I32));
}

#[test]
fn an_analysis_is_shared_until_the_graph_changes() {
    struct Asks;
    impl Pass for Asks {
        fn run(&self, cx: &mut Context<'_>) -> Result<()> {
            let first = cx.graph_analysis::<Order>(None)?;
            cx.edit(None, |editor| {
                editor.rewrite(editor.graph().resolve_node("b")?, |patch| {
                    assert!(Rc::ptr_eq(&first, &patch.analysis()?));
                    patch.replace_with_value(patch.root_node().operands[0])
                })?;
                assert_eq!(editor.analysis::<Order>()?.nodes().len(), first.nodes().len() - 1);
                Ok(())
            })
        }
    }
    let mut registry = Registry::default();
    registry.add_pass("asks", Manual::default(), |_| Ok(Box::new(Asks))).unwrap();
    Pipeline::parse("asks", &registry).unwrap().run(module("%x: f32[]", DIAMOND), &mut []).unwrap();
}
