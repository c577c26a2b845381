use regraft_ir::text::parse;
use regraft_ir::{Graph, Module, Node, NodeId, Type};
use regraft_tensor::{DType, Shape};

use crate::{TensorFlow, infer_types};

/// Checks the inferred type of each named value, and that inferring again changes nothing.
#[track_caller]
fn check(text: &str, expected: &[(&str, &str)]) {
    let mut module = parse(text, &TensorFlow).unwrap();
    for _ in 0..2 {
        infer_types(&mut module).unwrap();
        for &(name, ty) in expected {
            assert_eq!(module.main.ty(module.main.resolve(name).unwrap()).to_string(), ty, "{name}");
        }
    }
}

#[test]
fn a_shape_computed_from_shapes_keeps_its_symbols() {
    let text = "graph(%x: f32[?, 4, 6], %other: f32[?]) {
        %zero = Const {value = [0]}  %one = Const {value = [1]}  %rest = Const {value = -1}
        %shape = Shape(%x)
        %batch = StridedSlice(%shape, %zero, %one, %one) {shrink_axis_mask = 1}
        %pair = Pack(%batch, %rest)
        %flat = Reshape(%x, %pair)
    }";
    check(text, &[("other", "f32[n1]"), ("flat", "f32[n0, 24]")]);
}

#[test]
fn what_is_known_outlives_what_is_not() {
    let text = "graph(%x: f32[*], %n: i32[]) {
        %w = Const {value = 0} : f32[3, 3, 2, 5]  %seven = Const {value = 7}
        %conv = Conv2D(%x, %w) {strides = [1, 2, 2, 1], padding = \"SAME\"}
        %pair = Pack(%n, %seven)
        %reshaped = Reshape(%x, %pair)
        %noise = RandomUniform(%pair) {dtype = f32}
        %relu = Relu(%x)
    }";
    let expected = [
        ("conv", "f32[n0, n1, n2, 5]"),
        ("reshaped", "f32[n3, 7]"),
        ("noise", "f32[n4, 7]"),
        ("relu", "f32[*]"),
    ];
    check(text, &expected);
}

#[test]
fn strided_layers_keep_sizes_short() {
    let text = "graph(%x: f32[1, ?, 8, 1]) {
        %a = MaxPool(%x) {ksize = [1, 3, 3, 1], strides = [1, 2, 2, 1], padding = \"SAME\"}
        %b = MaxPool(%a) {ksize = [1, 1, 1, 1], strides = [1, 2, 2, 1], padding = \"SAME\"}
    }";
    check(text, &[("b", "f32[1, div(n0 + 3, 4), 2, 1]")]);
}

#[test]
fn a_size_that_may_be_minus_one_is_not_taken_for_a_size() {
    let text = "graph(%x: f32[6], %y: f32[?]) {
        %one = Const {value = 1}  %shape = Shape(%y)  %less = Sub(%shape, %one)
        %reshaped = Reshape(%x, %less)
    }";
    check(text, &[("reshaped", "f32[n1]")]);
}

#[test]
fn fed_values_are_not_constants_and_may_have_any_shape() {
    let text = "graph(%x: f32[6]) {
        %shape = Const {value = [2, 3]}  %by_fed = Reshape(%x, %shape)
        %default = Const {value = [3, 2]}
        %optional = PlaceholderWithDefault(%default) {shape = shape[2]}
        %by_optional = Reshape(%x, %optional)
        %middle = Neg(%x)  %after = Neg(%middle)
        feed %shape, %middle
    }";
    check(text, &[("by_fed", "f32[*]"), ("by_optional", "f32[n0, n1]"), ("after", "f32[*]")]);
}

#[test]
fn an_old_placeholder_with_an_empty_shape_is_unknown() {
    check("versions(producer = 21) graph(%x: f32[], %y: f32[2]) {}", &[("x", "f32[*]"), ("y", "f32[2]")]);
    check("versions(producer = 22) graph(%x: f32[]) {}", &[("x", "f32[]")]);
}

#[test]
fn recorded_shapes_are_not_trusted_and_a_bad_node_is_no_error() {
    let text = "graph(%x: f32[*], %a: f32[2], %b: f32[3]) {
        %y = Neg(%x) {_output_shapes = [shape[4]]}
        %bad = Add(%a, %b)
    }";
    check(text, &[("y", "f32[*]"), ("bad", "f32[*]")]);
}

#[test]
fn a_reference_variable_keeps_its_shape_unless_an_assignment_may_change_it() {
    let text = "graph(%any: f32[*], %three: f32[3]) {
        %kept = VariableV2 {dtype = f32, shape = shape[3]}
        %checked = Assign(%kept, %any)
        %alike = Assign(%kept, %three) {validate_shape = false}
        %resized = VariableV2 {dtype = f32, shape = shape[3]}
        %alias = VariableV2 {dtype = f32, shape = shape[3], shared_name = \"resized\"}
        %read = Identity(%alias)
        %passed = RefIdentity(%resized)
        %unchecked = Assign(%passed, %any) {validate_shape = false}
        %legacy = Variable {dtype = f32, shape = shape[]}
    }";
    check(text, &[("alike", "&f32[3]"), ("resized", "&f32[*]"), ("read", "f32[*]"), ("legacy", "&f32[*]")]);
}

#[test]
fn each_read_of_a_resource_variable_has_sizes_of_its_own() {
    let text = "graph(%any: f32[*], %rows: f32[5, 2]) {
        %grows = VarHandleOp {dtype = f32, shape = shape[?, 2]}
        %set = AssignVariableOp(%grows, %rows)
        %first = ReadVariableOp(%grows) {dtype = f32}  %second = ReadVariableOp(%grows) {dtype = f32}
        %direct = VarHandleOp {dtype = f32, shape = shape[2]}
        %reset = AssignVariableOp(%direct, %any)
        %passed = VarHandleOp {dtype = f32, shape = shape[2]}
        %call = StatefulPartitionedCall(%passed, %any) {f = @set, Tout = []}
    }
    function @set(%handle: resource[], %value: f32[*]) { %set = AssignVariableOp(%handle, %value) target %set }";
    let unknown = "resource[]<f32[*]>";
    check(
        text,
        &[("first", "f32[n0, 2]"), ("second", "f32[n1, 2]"), ("direct", unknown), ("passed", unknown)],
    );
}

#[test]
fn a_merge_keeps_what_its_branches_share() {
    let text = "graph(%x: f32[?, 2], %p: bool[]) {
        %switch = Switch(%x, %p)  %axis = Const {value = 1}
        %wide = ConcatV2(%switch:1, %switch:1, %axis)
        %merge = Merge(%switch, %wide)
    }";
    check(text, &[("wide", "f32[n0, 4]"), ("merge", "f32[n0, n1]"), ("merge:1", "i32[]")]);
}

#[test]
fn a_loop_keeps_only_what_every_iteration_does() {
    let text = "graph(%x: f32[?, 2], %p: bool[]) {
        %axis = Const {value = 1}  %start = Const {value = [1]}
        %enter = Enter(%x) {frame_name = \"f\"}
        %state = Merge(%enter, %next)
        %switch = Switch(%state, %p)
        %wide = ConcatV2(%switch:1, %switch:1, %axis)
        %next = NextIteration(%wide)
        %exit = Exit(%switch)
        %follower = Merge(%enter, %follow)
        %follow = NextIteration(%state)
        %counter = Merge(%start, %count)
        %sum = Add(%counter, %counter)
        %count = NextIteration(%sum)
        %filled = Fill(%counter, %axis)
    }";
    check(
        text,
        &[("exit", "f32[n0, n1]"), ("follower", "f32[n0, n2]"), ("filled", "i32[n3]"), ("state:1", "i32[]")],
    );
}

#[test]
fn a_change_that_takes_many_iterations_to_spread_is_not_missed() {
    let stage = |at: usize| format!("%m{at} = Merge(%x, %n{at}) %n{at} = NextIteration(%m{})\n", at - 1);
    let stages: String = (1..20).map(stage).collect();
    check(&format!("graph(%x: f32[2], %m0: f32[3, 3]) {{ {stages} }}"), &[("m19", "f32[*]")]);
}

#[test]
fn calls_are_inferred_for_each_caller() {
    let text = "graph(%x: f32[?, 2], %y: f32[3, 1], %p: bool[]) {
        %of_x = PartitionedCall(%x) {f = @widen, Tout = [f32]}
        %of_y = widen(%y) : f32[*]
        %either = If(%p, %x) {then_branch = @widen, else_branch = @same, Tout = [f32]}
        %steady = While(%x) {cond = @test, body = @same}
        %growing = While(%x) {cond = @test, body = @widen}
        %endless = forever(%x) : f32[*]
    }
    function @same(%v: f32[*]) { %w = Neg(%v) fetch %w }
    function @widen(%v: f32[*]) { %axis = Const {value = 1} %w = ConcatV2(%v, %v, %axis) fetch %w }
    function @test(%v: f32[*]) { %t = Const {value = true} fetch %t }
    function @forever(%v: f32[*]) { %a = forever(%v) : f32[*] %b = forever(%a) : f32[*] fetch %b }";
    let expected = [
        ("of_x", "f32[n0, 4]"),
        ("of_y", "f32[3, 2]"),
        ("either", "f32[n0, n1]"),
        ("steady", "f32[n0, 2]"),
        ("growing", "f32[n0, n2]"),
        ("endless", "f32[*]"),
    ];
    check(text, &expected);
}

#[test]
fn sizes_do_not_grow_without_end() {
    let step = |at: usize| {
        let next = at + 1;
        format!("%s{at} = Shape(%v{at}) %p{at} = Add(%s{at}, %k) %v{next} = Tile(%v{at}, %p{at})\n")
    };
    let steps: String = (0..200).map(step).collect();
    let text = format!("graph(%v0: f32[?], %y: f32[?]) {{ %k = Shape(%y) {steps} }}");
    let mut module = parse(&text, &TensorFlow).unwrap();
    infer_types(&mut module).unwrap();
    let last = module.main.ty(module.main.resolve("v200").unwrap());
    assert!(last.shape.size(0).unwrap().weight() < 64);
}

#[test]
fn a_long_chain_does_not_recurse() {
    const LENGTH: usize = 50_000;
    let link = |at: usize| Node::new("Neg", [NodeId::new(at + 1).result(0)]);
    let source = Node::new("Placeholder", []).with_attr("shape", Shape::of_rank(1));
    let nodes = (0..LENGTH).map(link).chain([source]).enumerate();
    let nodes = nodes.map(|(at, node)| node.named(at.to_string()).with_results([Type::of(DType::F32)]));
    let mut module = Module::new(Graph::from_nodes(nodes.collect()).unwrap());
    infer_types(&mut module).unwrap();
    assert_eq!(module.main.ty(NodeId::new(0).result(0)).to_string(), "f32[n0]");
}
