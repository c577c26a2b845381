//! Which nodes may run although their loop does not.

use ops::prim;
use regraft_pass::prelude::*;

/// A result may have this many times the elements of its operands, and [`SPARE_ELEMENTS`] more.
const MAX_GROWTH: i64 = 4;
const SPARE_ELEMENTS: i64 = 1024;

/// TensorFlow's kernels refuse to broadcast over more axes.
const MAX_RANK: usize = 5;

/// What must be known for an op not to fail.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    Nothing,
    /// That the shapes fit.
    Shapes,
    /// That, and that it works on floats: on integers it fails for some values.
    FloatShapes,
    /// That, and the values of all operands but the one at this position.
    Settings(usize),
}

fn proof(op: &str) -> Option<Proof> {
    Some(match op {
        "Abs" | "Cast" | "Ceil" | "Cos" | "Elu" | "Erf" | "Exp" | "Expm1" | "Floor" | "Log" | "Log1p"
        | "LogicalNot" | "Neg" | "OnesLike" | "Rank" | "Relu" | "Relu6" | "Round" | "Rsqrt" | "Selu"
        | "Shape" | "Sigmoid" | "Sign" | "Sin" | "Size" | "Softplus" | "Sqrt" | "Square" | "Tanh"
        | "ZerosLike" => Proof::Nothing,
        "Add" | "AddN" | "AddV2" | "BatchMatMul" | "BatchMatMulV2" | "BiasAdd" | "ConcatV2" | "Equal"
        | "Greater" | "GreaterEqual" | "Less" | "LessEqual" | "LogicalAnd" | "LogicalOr" | "MatMul"
        | "Maximum" | "Minimum" | "Mul" | "NotEqual" | "Pack" | "Select" | "SelectV2" | "Softmax"
        | "SquaredDifference" | "Squeeze" | "Sub" | "Unpack" => Proof::Shapes,
        "Div" | "Pow" | "RealDiv" | "Reciprocal" => Proof::FloatShapes,
        "ExpandDims" | "Max" | "Min" | "Prod" | "Reshape" | "Slice" | "SplitV" | "StridedSlice" | "Sum"
        | "Transpose" => Proof::Settings(0),
        "Split" => Proof::Settings(1),
        _ => return None,
    })
}

/// Whether nodes of an op can ever move.
pub(super) fn is_movable(op: &str) -> bool {
    proof(op).is_some()
}

/// A pure node as it is outside its loop: with no edges, and without what it said of the nodes around it.
pub(super) fn detached(node: &Node) -> Node {
    let mut attrs = node.attrs.clone();
    attrs.retain(|name, _| name != "_class" && name != "_output_shapes");
    Node { attrs, device: node.device.clone(), ..Node::new(node.op.clone(), []).named(node.name.clone()) }
}

/// Skips a node that could fail on these operands, or would keep much more memory than they do.
pub(super) fn check(node: &Node, operands: &[ir::Operand<'_>]) -> Outcome {
    const MAY_FAIL: &str = "it may fail, and the loop may not run";
    let proof = proof(&node.op).or_skip(MAY_FAIL)?;
    let is_number = |dtype: DType| dtype.is_float() || dtype.is_integer() || dtype == DType::Bool;
    let types = || operands.iter().map(|operand| operand.ty).chain(&node.results);
    types().all(|ty| is_number(ty.dtype) && !ty.is_ref).or_skip(MAY_FAIL)?;
    let is_set = |(position, operand): (usize, &ir::Operand<'_>)| {
        operand.constant.is_some() || proof == Proof::Settings(position)
    };
    match proof {
        Proof::Nothing => return Ok(()),
        Proof::Shapes => {}
        Proof::FloatShapes => types().all(|ty| ty.dtype.is_float()).or_skip(MAY_FAIL)?,
        Proof::Settings(_) => operands.iter().enumerate().all(is_set).or_skip(MAY_FAIL)?,
    }

    // The lowering states all that it takes for granted of the sizes.
    let (mut builder, mut values, mut room) =
        (prim::Builder::new(prim::Folding::Small), Vec::new(), Size::from(0i64));
    for operand in operands {
        let sizes = operand.ty.shape.to_sizes().filter(|sizes| sizes.len() <= MAX_RANK).or_skip(MAY_FAIL)?;
        let ty = prim::Type::new(operand.ty.dtype, sizes);
        room = &room + &ty.count();
        values.push(match operand.constant.filter(|tensor| tensor.dtype().is_integer()) {
            Some(tensor) => builder.constant(tensor.clone()),
            None => builder.parameter(ty),
        });
    }
    let results = ops::lower(node, &values, &mut builder).or_skip(MAY_FAIL)?;
    let size = results.iter().fold(Size::from(0i64), |sum, &value| &sum + &builder.ty(value).count());
    builder.finish(&results).requirements().is_empty().or_skip(MAY_FAIL)?;
    let room = &(&room * &Size::from(MAX_GROWTH)) + &Size::from(SPARE_ELEMENTS);
    room.is_at_least(size).or_skip("its result is much larger than its operands")
}
