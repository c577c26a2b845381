use regraft_ir::{Graph, Module, Node, Result, Type, Value};
use regraft_tensor::{DType, Dim, Shape};

use super::demand::{Fact, Memo, NEARBY, forwards};
use super::{GraphAnalysis, Interval};

/// Bounds on integer values that hold in every run, through arithmetic that wraps, casts, sizes and indices.
///
/// Sizes and indices are bounded by shapes, so [`Context::infer_types`](crate::Context::infer_types) tightens them.
/// A value that a loop carries has the whole range of its type.
#[derive(Default)]
pub struct Ranges(Memo<Interval>);

impl GraphAnalysis for Ranges {
    fn of(_: &Graph, _: &Module) -> Result<Ranges> {
        Ok(Ranges::default())
    }
}

impl Ranges {
    /// The bounds of a value of `graph`, which must be the graph that was analysed.
    /// `None` unless it holds integers or booleans.
    pub fn get(&self, graph: &Graph, value: Value) -> Option<Interval> {
        self.0.solve(graph, value, usize::MAX).or_else(|| Interval::of_type(graph.ty(value).dtype))
    }

    /// Takes it as given that a value lies within `range`, for the values that are asked about later.
    pub fn assume(&self, value: Value, range: Interval) {
        self.0.assume(value, range);
    }

    /// The bounds that a result would have if its own op never wrapped, from those of the op's operands.
    /// `None` unless the op is known.
    pub fn unwrapped(
        graph: &Graph,
        value: Value,
        known: &dyn Fn(Value) -> Option<Interval>,
    ) -> Option<Interval> {
        let node = &graph[value.node];
        let all = Interval::of_type(graph.ty(value).dtype)?;
        if let Some(tensor) = node.literal() {
            return Interval::of_tensor(tensor);
        }
        // A cast to a boolean compares with zero, rather than wrapping.
        if graph.ty(value).dtype == DType::Bool {
            return None;
        }
        let operand = |position: usize| {
            let &source = node.operands.get(position)?;
            known(source).or_else(|| Interval::of_type(graph.ty(source).dtype))
        };
        let shape = |position: usize| Some(&graph.ty(*node.operands.get(position)?).shape);
        // TensorFlow refuses a size that its type cannot hold.
        if let Some(size) = measured(node, value.port, &shape) {
            return Some(Interval::new(size.min.min(all.max), size.max.min(all.max)));
        }
        moved(node, value.port, &operand, &shape)
            .or_else(|| computed(&node.op, &operand))
            .or_else(|| counted(node, value.port, &operand, &shape))
    }

    pub(crate) fn nearby(graph: &Graph, value: Value) -> Option<Interval> {
        Memo::default().solve(graph, value, NEARBY)
    }
}

impl Fact for Interval {
    fn sources(graph: &Graph, value: Value) -> &[Value] {
        if Interval::of_type(graph.ty(value).dtype).is_some() { &graph[value.node].operands } else { &[] }
    }

    fn derive(graph: &Graph, value: Value, known: &dyn Fn(Value) -> Option<Interval>) -> Option<Interval> {
        let ty = graph.ty(value);
        let all = Interval::of_type(ty.dtype)?;
        Some(listed(ty).or_else(|| Ranges::unwrapped(graph, value, known))?.wrapped(all))
    }
}

/// The bounds of a shape or a part of one, if type inference knows every element.
fn listed(ty: &Type) -> Option<Interval> {
    let elements = ty.elements.as_deref().filter(|_| matches!(ty.dtype, DType::I32 | DType::I64))?;
    let numbers = elements.iter().map(|element| element.as_ref()?.known().map(i128::from));
    numbers.map(|number| Some(Interval::new(number?, number?))).reduce(|a, b| Some(a?.hull(b?)))?
}

type Operands<'a> = &'a dyn Fn(usize) -> Option<Interval>;
type Shapes<'a, 'g> = &'a dyn Fn(usize) -> Option<&'g Shape>;

/// Ops that pick or rearrange their operands' elements.
fn moved(node: &Node, port: u32, operand: Operands<'_>, shape: Shapes<'_, '_>) -> Option<Interval> {
    let hull = |mut positions: std::ops::Range<usize>| {
        let first = operand(positions.next()?)?;
        positions.try_fold(first, |hull, position| Some(hull.hull(operand(position)?)))
    };
    let count = node.operands.len();
    match (node.op.as_str(), port) {
        (op, _) if forwards(op) => operand(0),
        ("Reshape" | "Squeeze" | "ExpandDims" | "Transpose" | "Tile" | "BroadcastTo" | "EnsureShape", _)
        | ("Slice" | "StridedSlice" | "ReverseV2" | "Unpack" | "SplitV" | "MirrorPad", _)
        | ("TopKV2" | "Unique", 0) => operand(0),
        // On a GPU, an index that is out of bounds gathers zero.
        ("Gather" | "GatherV2" | "GatherNd" | "Pad", _) => Some(operand(0)?.hull(Interval::ZERO)),
        // Of no elements, these give an end of the type.
        ("Max" | "Min", _) if elements(shape(0)?).min > 0 => operand(0),
        ("Fill" | "Split", _) => operand(1),
        ("PadV2", _) => Some(operand(0)?.hull(operand(2)?)),
        ("Select" | "SelectV2", _) => hull(1..3),
        ("OneHot", _) => hull(2..4),
        ("Pack" | "Merge", 0) => hull(0..count),
        ("ConcatV2", _) => hull(0..count.checked_sub(1)?),
        ("Concat", _) => hull(1..count),
        _ => None,
    }
}

/// Elementwise arithmetic, as if it never wrapped.
fn computed(op: &str, operand: Operands<'_>) -> Option<Interval> {
    let (x, y) = (operand(0)?, || operand(1));
    let (least, greatest): (fn(_, _) -> _, fn(_, _) -> _) =
        (|a: i128, b| Some(a.min(b)), |a: i128, b| Some(a.max(b)));
    // Division by zero is an error, so zero may be left out of a divisor.
    let positive_divisor =
        || y().filter(|y| y.min >= 0 && y.max > 0).map(|y| Interval::new(y.min.max(1), y.max));
    match op {
        "Cast" => Some(x),
        "Add" | "AddV2" | "BiasAdd" => x.corners(y()?, i128::checked_add),
        "Sub" => x.corners(y()?, i128::checked_sub),
        "Mul" => x.corners(y()?, i128::checked_mul),
        "Neg" => Some(Interval::new(-x.max, -x.min)),
        "Abs" => Some(x.abs()),
        "Square" => x.abs().corners(x.abs(), i128::checked_mul),
        "Sign" => Some(Interval::new(x.min.signum(), x.max.signum())),
        "Minimum" => x.corners(y()?, least),
        "Maximum" => x.corners(y()?, greatest),
        "Relu" => x.corners(Interval::ZERO, greatest),
        // With crossed limits, either may win.
        "ClipByValue" => Some(y()?.hull(operand(2)?)),
        "FloorDiv" => x.corners(positive_divisor()?, i128::checked_div_euclid),
        "Div" | "TruncateDiv" => x.corners(positive_divisor()?, i128::checked_div),
        // The first takes the divisor's sign, and the others the dividend's.
        "FloorMod" => y().map(|y| Interval::new((y.min + 1).min(0), (y.max - 1).max(0))),
        "Mod" | "TruncateMod" => {
            let most = (y()?.abs().max - 1).max(0);
            Some(Interval::new(x.min.clamp(-most, 0), x.max.clamp(0, most)))
        }
        "BitwiseAnd" => [x, y()?]
            .iter()
            .filter(|mask| mask.min >= 0)
            .map(|mask| mask.max)
            .min()
            .map(|max| Interval::new(0, max)),
        "ZerosLike" => Some(Interval::ZERO),
        "OnesLike" => Some(Interval::new(1, 1)),
        "Range" => Some(x.hull(y()?)),
        _ => None,
    }
}

/// Sizes.
fn measured(node: &Node, port: u32, shape: Shapes<'_, '_>) -> Option<Interval> {
    match node.op.as_str() {
        "Shape" | "ShapeN" => Some(sizes(shape(port as usize)?)),
        "Size" => Some(elements(shape(0)?)),
        "Rank" => Some(shape(0)?.rank().map_or(ANY_SIZE, |rank| Interval::new(rank as i128, rank as i128))),
        _ => None,
    }
}

/// Indices, and sums of a bounded number of terms.
fn counted(node: &Node, port: u32, operand: Operands<'_>, shape: Shapes<'_, '_>) -> Option<Interval> {
    let below = |count: i128| Some(Interval::new(0, (count - 1).max(0)));
    match (node.op.as_str(), port) {
        ("ArgMax" | "ArgMin", _) => below(along(shape(0)?, operand(1)?).max),
        ("TopKV2", 1) => below(along(shape(0)?, Interval::new(-1, -1)).max),
        ("Where", _) | ("Unique", 1) => below(sizes(shape(0)?).max),
        ("Merge", 1) => below(node.operands.len() as i128),
        ("StringToHashBucket" | "StringToHashBucketFast" | "StringToHashBucketStrong", _) => {
            below(node.attrs.get("num_buckets")?.to::<i64>()?.into())
        }
        ("Sum" | "Cumsum", _) => {
            operand(0)?.corners(elements(shape(0)?).hull(Interval::ZERO), i128::checked_mul)
        }
        // No result has more terms than the second factor has elements.
        ("MatMul" | "BatchMatMul" | "BatchMatMulV2" | "Conv2D" | "Conv3D" | "DepthwiseConv2dNative", _) => {
            let term = operand(0)?.corners(operand(1)?, i128::checked_mul)?;
            term.corners(elements(shape(1)?).hull(Interval::ZERO), i128::checked_mul)
        }
        ("Prod", _) => {
            let (x, count) = (operand(0)?, u32::try_from(elements(shape(0)?).max).ok()?);
            let most = x.abs().max.max(1).checked_pow(count)?;
            Some(Interval::new(if x.min < 0 { -most } else { 0 }, most))
        }
        ("AddN", _) => (0..node.operands.len())
            .try_fold(Interval::ZERO, |sum, position| sum.corners(operand(position)?, i128::checked_add)),
        _ => None,
    }
}

const ANY_SIZE: Interval = Interval::new(0, i64::MAX as i128);

/// A symbolic size is not trusted for bounds, since the arithmetic behind it may have wrapped.
fn size(dim: &Dim) -> Interval {
    let known = dim.as_ref().and_then(|size| size.to_usize());
    known.map_or(ANY_SIZE, |size| Interval::new(size as i128, size as i128))
}

fn sizes(shape: &Shape) -> Interval {
    shape
        .dims()
        .map_or(ANY_SIZE, |dims| dims.iter().map(size).reduce(Interval::hull).unwrap_or(Interval::ZERO))
}

/// The size of one axis, or of any if the axis is not known.
fn along(shape: &Shape, axis: Interval) -> Interval {
    let dims = shape.dims().filter(|dims| axis.min == axis.max && !dims.is_empty());
    dims.map_or_else(|| sizes(shape), |dims| size(&dims[axis.min.rem_euclid(dims.len() as i128) as usize]))
}

fn elements(shape: &Shape) -> Interval {
    let times = |a: i128, b: i128| a.saturating_mul(b).min(ANY_SIZE.max);
    let product = |a: Interval, b: Interval| Interval::new(times(a.min, b.min), times(a.max, b.max));
    shape.dims().map_or(ANY_SIZE, |dims| dims.iter().map(size).fold(Interval::new(1, 1), product))
}
