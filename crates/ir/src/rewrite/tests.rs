use regraft_tensor::{DType, Tensor};

use crate::*;

/// Every op has one float result, but for `Switch` and `NoOp`; only `Assert` has an effect.
struct Toy;

impl Semantics for Toy {
    fn complete(&self, node: &mut Node, _: &[Operand<'_>]) -> Result<()> {
        let count = usize::from(node.op != "NoOp") + usize::from(node.op == "Switch" || node.op == "Split");
        node.results.resize(count, Type::of(DType::F32));
        Ok(())
    }

    fn check(&self, _: &Node, _: &[Operand<'_>]) -> Result<()> {
        Ok(())
    }

    fn role(&self, node: &Node) -> Role {
        if node.op == "Assert" { Role::Effect } else { Role::Value }
    }
}

/// Parses `name Op input ^control; ...`.
fn parse(text: &str, outputs: &[&str]) -> Result<Graph> {
    let lines: Vec<Vec<_>> = text.split(';').map(|line| line.split_whitespace().collect()).collect();
    let id = |name: &str| NodeId::new(lines.iter().position(|words| words[0] == name).unwrap());
    let nodes = lines.iter().map(|words| {
        let mut node = Node::new(words[1], []).named(words[0]);
        for input in &words[2..] {
            match (input.strip_prefix('^'), input.split_once(':')) {
                (Some(control), _) => node.controls.push(id(control)),
                (_, Some((name, port))) => node.operands.push(id(name).result(port.parse().unwrap())),
                _ => node.operands.push(id(input).result(0)),
            }
        }
        Toy.complete(&mut node, &[]).unwrap();
        node
    });
    let mut graph = Graph::from_nodes(nodes.collect())?;
    let outputs = outputs.iter().map(|name| graph.port(name)).collect::<Result<_>>()?;
    graph.set_interface(Interface { outputs, ..Interface::default() });
    Ok(graph)
}

fn show(graph: &Graph) -> String {
    let line = |id: NodeId| {
        let node = &graph[id];
        let operands = node.operands.iter().map(|&value| graph.value_name(value));
        let inputs = operands.chain(node.controls.iter().map(|&control| format!("^{}", graph[control].name)));
        [node.name.to_string(), node.op.to_string()].into_iter().chain(inputs).collect::<Vec<_>>().join(" ")
    };
    graph.topological_order().unwrap().into_iter().map(line).collect::<Vec<_>>().join("; ")
}

fn rewritten(text: &str, outputs: &[&str], root: &str, stage: impl FnOnce(&mut Patch<'_>)) -> String {
    let mut graph = parse(text, outputs).unwrap();
    let root = graph.find(root).unwrap();
    Rewriter::new(&mut graph, &Toy).edit(root, stage).unwrap();
    for output in &graph.interface().outputs {
        assert_eq!(graph.value_name(output.value), output.key);
    }
    show(&graph)
}

fn bypass(patch: &mut Patch<'_>) {
    patch.replace([patch.node(patch.root()).operands[0]]);
}

fn fold(patch: &mut Patch<'_>) {
    let value = patch.constant(Tensor::scalar(1f32));
    patch.replace([value]);
}

#[test]
fn a_new_node_takes_the_name_the_controls_and_the_origins() {
    let mut graph = parse("x In; a Assert; k Const; y Div x k ^a; z Neg x ^y", &["z"]).unwrap();
    let (x, y) = (graph.resolve("x").unwrap(), graph.find("y").unwrap());
    let stage = |patch: &mut Patch<'_>| {
        patch.replace_with_node(Node::new("Half", [x]));
    };
    Rewriter::new(&mut graph, &Toy).edit(y, stage).unwrap();
    assert_eq!(show(&graph), "x In; a Assert; y Half x ^a; z Neg x ^y");
    assert_eq!(graph.origins(graph.find("y").unwrap()), ["k", "y"]);
}

#[test]
fn an_identity_stays_only_where_a_name_or_an_ordering_needs_it() {
    assert_eq!(rewritten("x In; p Pos x; y Neg p", &["y"], "p", bypass), "x In; y Neg x");
    assert_eq!(rewritten("x In; p Pos x", &["p"], "p", bypass), "x In; p Identity x");
    assert_eq!(
        rewritten("x In; a Assert; p Pos x ^a; y Neg p", &["y"], "p", bypass),
        "x In; a Assert; p Identity x ^a; y Neg p"
    );
    assert_eq!(
        rewritten("x In; s Switch x x; p Pos s:1; y Const ^p", &["y"], "p", bypass),
        "x In; s Switch x x; p Identity s:1; y Const ^p"
    );
}

#[test]
fn a_folded_value_stays_in_its_branch_and_after_effects() {
    assert_eq!(rewritten("x In; n Neg x; y Shape n", &["y"], "y", fold), "y Const");
    assert_eq!(
        rewritten("x In; s Switch x x; n Neg s:1; y Shape n", &["y"], "y", fold),
        "x In; s Switch x x; y/Identity Identity s:1; y Const ^y/Identity"
    );
    assert_eq!(rewritten("a Assert; k Const ^a; y Neg k", &["y"], "y", fold), "a Assert; y Const ^a");
}

#[test]
fn a_new_constant_joins_the_frame_of_its_loop() {
    let scale = |patch: &mut Patch<'_>| {
        let operands = [patch.node(patch.root()).operands[0], patch.constant(Tensor::scalar(2f32))];
        patch.replace_with_node(Node::new("Mul", operands));
    };
    assert_eq!(
        rewritten("x In; e Enter x; m Merge e n; y Twice m; n NextIteration y", &["m"], "y", scale),
        "x In; e Enter x; m Merge e n; y/Const Const ^m; y Mul m y/Const; n NextIteration y"
    );
}

#[test]
fn a_later_result_stays_fetchable() {
    let split = |patch: &mut Patch<'_>| {
        let values = [1f32, 2.0].map(|value| patch.constant(Tensor::scalar(value)));
        patch.replace(values);
    };
    assert_eq!(
        rewritten("s Split", &["s:1"], "s", split),
        "s/Const Const; s/Const_1 Const; s IdentityN s/Const s/Const_1"
    );
}

#[test]
fn a_broken_edit_changes_nothing() {
    let mut graph = parse("s Split; y Neg s:1", &["y"]).unwrap();
    let (before, root) = (show(&graph), graph.find("s").unwrap());
    let error = Rewriter::new(&mut graph, &Toy).edit(root, fold).unwrap_err();
    assert_eq!(error.message(), "a rewrite of `s` drops its result 1, which is in use");
    assert_eq!(show(&graph), before);
}

#[test]
fn a_cycle_is_refused_by_name() {
    insta::assert_snapshot!(parse("x In; a Add x b; b Neg a", &[]).unwrap_err(), @r"
    error[RG0005]: `a` depends on itself
      --> node `a`
       = note: the cycle runs through `a`, `b`
       = help: remove one of its edges; only an edge from a NextIteration to a Merge may close a cycle
    ");
}

fn generated(count: usize, operand: fn(usize) -> usize) -> Graph {
    let node = |index: usize| {
        let operands = (index > 0).then(|| NodeId::new(operand(index)).result(0));
        Node::new("Neg", operands).named(index.to_string()).with_results([Type::of(DType::F32)])
    };
    Graph::from_nodes((0..count).map(node).collect()).unwrap()
}

#[test]
fn a_chain_of_a_million_nodes_needs_no_stack() {
    let mut graph = generated(1_000_000, |index| index - 1);
    Rewriter::new(&mut graph, &Toy).edit(NodeId::new(999_999), fold).unwrap();
    assert_eq!(show(&graph), "999999 Const");
}

#[test]
fn the_users_of_a_popular_value_leave_one_by_one() {
    let mut graph = generated(100_001, |_| 0);
    let mut rewriter = Rewriter::new(&mut graph, &Toy);
    for index in 1..100_000 {
        rewriter.edit(NodeId::new(index), bypass).unwrap();
    }
    drop(rewriter);
    assert_eq!(show(&graph), "0 Neg; 100000 Neg 0");
}

#[test]
fn the_ops_and_the_order_follow_every_edit() {
    let mut graph = parse("x In; y Neg x; z Neg y; w Abs z", &["w"]).unwrap();
    let (x, y, z) = (graph.resolve("x").unwrap(), graph.find("y").unwrap(), graph.find("z").unwrap());
    assert_eq!(graph.nodes_of(|op| op == "Neg").collect::<Vec<_>>(), [y, z]);
    let mut rewriter = Rewriter::new(&mut graph, &Toy);
    rewriter.edit(y, |patch| _ = patch.replace_with_node(Node::new("Half", [x]))).unwrap();
    rewriter.edit(z, |patch| patch.node_mut(z).op = "Abs".into()).unwrap();
    drop(rewriter);
    assert_eq!(graph.ops().collect::<Vec<_>>(), ["In", "Abs", "Half"]);
    assert_eq!(graph.nodes_of(|op| op == "Abs").count(), 2);
    assert_eq!(show(&graph), "x In; y Half x; z Abs y; w Abs z");
}
