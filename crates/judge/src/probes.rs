//! Uses of ops that the recorded tests leave out, since they matter only to some releases' kernels.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use regraft::ir::{Node, Type, text};
use regraft::prelude::ops::signature::{AttrDef, AttrKind};
use regraft::prelude::{Attr, DType, Tensor, ops};
use regraft_testkit::recorded::{Case, Operand, Tolerance};

use crate::trial::{Known, Trial};

const HIGHEST_RANK: usize = 9;

/// Enough elements to fill any vector register twice.
const LANES: i32 = 32;

/// The ops whose kernels are written rank by rank, each with the nodes of a graph. `from_text` fills in the capitals.
const BY_RANK: &[(&str, &str)] = &[
    ("Softmax LogSoftmax", "%y = OP(%x)"),
    ("BiasAdd", "%b = Const {value = [1.0, 2.0]} %y = OP(%x, %b)"),
    ("Transpose", "%p = Const {value = [BACKWARD]} %y = OP(%x, %p)"),
    ("Tile", "%m = Const {value = [TWOS]} %y = OP(%x, %m)"),
    ("Pad", "%p = Const {value = i32[RANK, 2] [ONES, ZEROS]} %y = OP(%x, %p)"),
    ("PadV2", "%p = Const {value = i32[RANK, 2] [ONES, ZEROS]} %c = Const {value = 5.0} %y = OP(%x, %p, %c)"),
    ("MirrorPad", "%p = Const {value = i32[RANK, 2] [ONES, ZEROS]} %y = OP(%x, %p) {mode = \"REFLECT\"}"),
    ("Slice", "%b = Const {value = [ONES]} %y = OP(%x, %b, %b)"),
    ("StridedSlice", "%b = Const {value = [ONES]} %e = Const {value = [TWOS]} %y = OP(%x, %b, %e, %e)"),
    ("ReverseV2", "%a = Const {value = [0, -1]} %y = OP(%x, %a)"),
    ("ArgMax ArgMin", "%a = Const {value = 1} %y = OP(%x, %a)"),
    ("GatherNd", "%i = Const {value = i32[1, RANK] [ONES]} %y = OP(%x, %i)"),
    ("BroadcastTo", "%s = Const {value = [TWOS]} %y = OP(%odd, %s)"),
    ("SelectV2", "%c = Cast(%odd) {DstT = bool} %y = OP(%c, %even, %x)"),
    (BROADCASTING, "%y = OP(%odd, %even)"),
];

const BROADCASTING: &str = "Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Pow Maximum Minimum SquaredDifference \
    DivNoNan MulNoNan Atan2 Less LessEqual Greater GreaterEqual Equal NotEqual";

/// Channels first, on the ops that have no recorded case of it. Every axis has the size 2.
const CHANNELS_FIRST: &[(&str, usize, &str)] = &[
    ("Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput", 4, "(%twos, %w, %x) {WINDOW,"),
    ("Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", 4, "(%x, %sizes, %x) {WINDOW,"),
    ("Conv3DBackpropInputV2", 5, "(%twos, %w, %x) {WINDOW,"),
    ("Conv3DBackpropFilterV2", 5, "(%x, %sizes, %x) {WINDOW,"),
    ("MaxPoolGrad MaxPoolGradGrad", 4, "(%x, %x, %x) {WINDOW, ksize = [ONES],"),
    ("MaxPool3DGrad MaxPool3DGradGrad", 5, "(%x, %x, %x) {WINDOW, ksize = [ONES],"),
    ("AvgPoolGrad", 4, "(%twos, %x) {WINDOW, ksize = [ONES],"),
    ("AvgPool3DGrad", 5, "(%twos, %x) {WINDOW, ksize = [ONES],"),
    ("BiasAddGrad", 4, "(%x) {"),
    ("FusedBatchNormGrad FusedBatchNormGradV2", 4, "(%x, %x, %pair, %pair, %pair) {"),
];

/// Uses of other kinds, on a tensor of four axes.
const SINGLE: &[(&str, &str)] = &[
    ("UnsortedSegmentSum", NEGATIVE_IDS),
    ("UnsortedSegmentMax", NEGATIVE_IDS),
    ("StridedSlice", "%b = Const {value = [2]} %e = Const {value = [1]} %y = OP(%x, %b, %e, %e)"),
    (
        "LookupTableImportV2",
        "%t = HashTableV2 TABLE %i = OP(%t, %k, %k) %y = LookupTableSizeV2(%t) after(%i)",
    ),
    (
        "LookupTableExportV2",
        "%t = HashTableV2 TABLE %i = InitializeTableV2(%t, %k, %k) %e = OP(%t) after(%i) {Tkeys = i64, Tvalues = i64} %y = Size(%e)",
    ),
    (
        "GatherV2",
        "%a = Const {value = 2} %i = Const {value = i32[2, 2] [0, 1, 1, 0]} %y = OP(%x, %i, %a) {batch_dims = 2}",
    ),
    (
        "GatherV2",
        "%a = Const {value = 3} %i = Const {value = i32[2, 2, 2] [ZEROS, ONES]} %y = OP(%x, %i, %a) {batch_dims = 3}",
    ),
];

const NEGATIVE_IDS: &str = "%i = Const {value = [-1, 0]} %n = Const {value = 2} %y = OP(%x, %i, %n)";

/// The ops, the shapes of their first operand (for a transposed one, of its result), filter and gradient, and what is
/// unusual. 2.21 itself runs few of these on the CPU, so they are held to our interpreter.
const CONVOLUTIONS: &[(&str, [&str; 3], &str)] = &[
    ("Conv2D DepthwiseConv2dNative", ["1, 5, 5, 2", "2, 2, 2, 1", ""], "dilations = [1, 2, 2, 1],"),
    ("Conv3D", ["1, 3, 3, 3, 2", "2, 2, 2, 2, 1", ""], "dilations = [1, 2, 2, 2, 1],"),
    ("Conv3D", ["1, 2, 2, 2, 4", "1, 2, 2, 2, 4", ""], ""),
    ("Conv2DBackpropInput", ["1, 3, 3, 4", "2, 2, 2, 4", "1, 3, 3, 4"], ""),
    ("Conv2DBackpropInput", ["1, 5, 5, 2", "2, 2, 2, 1", "1, 5, 5, 1"], "dilations = [1, 2, 2, 1],"),
    (
        "DepthwiseConv2dNativeBackpropInput",
        ["1, 5, 5, 2", "2, 2, 2, 1", "1, 5, 5, 2"],
        "dilations = [1, 2, 2, 1],",
    ),
    (
        "Conv3DBackpropInputV2",
        ["1, 3, 3, 3, 2", "2, 2, 2, 2, 1", "1, 3, 3, 3, 1"],
        "dilations = [1, 2, 2, 2, 1],",
    ),
];

/// Numbers at which approximations break down.
const HARD_NUMBERS: [f64; 12] = [0.0, -1.0, 20.0, -20.0, 88.5, -88.5, 100.0, 1e3, -1e3, 6e4, 3e38, -3e38];

/// All the probes. They are valid by their making, and have no recorded results.
pub(crate) fn probes(cases: &[Case]) -> Result<Vec<Trial>> {
    let mut probes =
        [by_rank()?, channels_first()?, single()?, convolutions()?].into_iter().flatten().collect::<Vec<_>>();
    let (mut seen, mut tried_hard) = (BTreeSet::new(), BTreeSet::new());
    for case in cases {
        let retyped = other_types(case).filter(|case| seen.insert(types_of(&case.node)));
        let hard = with_hard_numbers(case).filter(|case| tried_hard.insert(types_of(&case.node)));
        let spread = [Some(case), hard.as_ref()].into_iter().flatten().filter_map(in_every_lane);
        for variant in retyped.chain(spread) {
            let Trial { name, module, inputs, .. } =
                Trial::of(&variant, Known::Sizes).context("sizes are known")?;
            let name = format!("{name}, varied to {:?}", types_of(&variant.node).1);
            probes.push(Trial::new(name, module, inputs, case.tolerance));
        }
    }
    Ok(probes)
}

fn by_rank() -> Result<Vec<Trial>> {
    let ops = BY_RANK.iter().flat_map(|&(ops, body)| ops.split_whitespace().map(move |op| (op, body)));
    let graphs = ops.flat_map(|(op, body)| (3..=HIGHEST_RANK).map(move |rank| (op, rank, body)));
    let arguments = "%x: f32[TWOS], %odd: f32[ODD], %even: f32[EVEN]";
    graphs
        .map(|(op, rank, body)| from_text(op, rank, &format!("graph({arguments}) {{ {body} fetch %y }}")))
        .collect()
}

pub(crate) fn convolutions() -> Result<Vec<Trial>> {
    let mut probes = Vec::new();
    for &(ops, [image, filter, gradient], unusual) in CONVOLUTIONS {
        let (fed, operands) = match gradient {
            "" => (image, "%x, %w"),
            _ => (gradient, "%sizes, %w, %x"),
        };
        let graph = format!(
            "graph(%x: f32[{fed}], %w: f32[{filter}]) {{ %sizes = Const {{value = [{image}]}}
               %y = OP({operands}) {{{unusual} strides = [ONES], padding = \"SAME\"}} fetch %y }}"
        );
        for op in ops.split(' ') {
            let mut probe = from_text(op, image.split(',').count(), &graph)?;
            match ops::Interpreter::new(&probe.module)?.run(&probe.inputs) {
                Ok(results) => probe.expected = results,
                Err(error) => {
                    eprintln!("the probe {} has no result to be held to: {}", probe.name, error.message())
                }
            }
            probes.push(probe);
        }
    }
    Ok(probes)
}

fn single() -> Result<Vec<Trial>> {
    let probe = |&(op, body): &(&str, &str)| {
        let body = body.replace("TABLE", "{key_dtype = i64, value_dtype = i64}");
        from_text(
            op,
            4,
            &format!("graph(%x: f32[TWOS]) {{ %k = Const {{value = i64[1] [1]}} {body} fetch %y }}"),
        )
    };
    SINGLE.iter().map(probe).collect()
}

fn channels_first() -> Result<Vec<Trial>> {
    let mut probes = Vec::new();
    for &(ops, rank, call) in CHANNELS_FIRST {
        for op in ops.split(' ') {
            let filter =
                format!("{}2, {}", "1, ".repeat(rank - 2), if op.starts_with("Depthwise") { 1 } else { 2 });
            let call = call.replace("WINDOW", "strides = [ONES], padding = \"VALID\"");
            for layout in if rank == 4 { ["NHWC", "NCHW"] } else { ["NDHWC", "NCDHW"] } {
                let graph = format!(
                    "graph(%x: f32[TWOS], %w: f32[{filter}], %pair: f32[2]) {{
                       %twos = Const {{value = [TWOS]}} %sizes = Const {{value = [{filter}]}}
                       %y = OP{call} data_format = \"{layout}\"}} fetch %y }}"
                );
                probes.push(from_text(op, rank, &graph)?);
            }
        }
    }
    Ok(probes)
}

pub(crate) fn from_text(op: &str, rank: usize, template: &str) -> Result<Trial> {
    let list = |item: &dyn Fn(usize) -> usize| {
        (0..rank).map(|at| item(at).to_string()).collect::<Vec<_>>().join(", ")
    };
    let words = [
        ("RANK", rank.to_string()),
        ("ZEROS", list(&|_| 0)),
        ("ONES", list(&|_| 1)),
        ("TWOS", list(&|_| 2)),
        ("ODD", list(&|at| 1 + at % 2)),
        ("EVEN", list(&|at| 2 - at % 2)),
        ("BACKWARD", list(&|at| rank - 1 - at)),
        ("OP", op.into()),
    ];
    let graph = words.iter().fold(template.to_owned(), |graph, (word, meaning)| graph.replace(word, meaning));
    let module = text::parse(&graph, &ops::TensorFlow).with_context(|| graph.clone())?;
    let counting = |ty: &Type| {
        let dims = ty.shape.to_known().unwrap_or_default();
        Tensor::new(&dims, (0..dims.iter().product()).map(|at: usize| 1.0 + (at % 7) as f32).collect())
    };
    let inputs =
        module.main.interface().inputs.iter().map(|port| counting(module.main.ty(port.value))).collect();
    Ok(Trial::new(format!("{op} of rank {rank}"), module, inputs, Tolerance::Scaled))
}

fn types_of(node: &Node) -> (String, Vec<DType>) {
    let types = type_attrs(node).filter_map(|def| ops::attr(node, def.name)?.to());
    (node.op.to_string(), types.collect())
}

fn type_attrs(node: &Node) -> impl Iterator<Item = &'static AttrDef> + use<> {
    let attrs = ops::signature(&node.op).into_iter().flat_map(|signature| &signature.attrs);
    attrs.filter(|def| def.kind == AttrKind::Type && !def.is_list)
}

/// The case with the other index type, and with each type that only a run can judge: one kernel may be registered for
/// all types, and be written for a few.
fn other_types(case: &Case) -> impl Iterator<Item = Case> {
    let is_plain = |operand: &Operand| !operand.value.is_empty() && operand.value.rank() < 5;
    let attrs = type_attrs(&case.node).filter(move |_| case.operands.iter().all(is_plain));
    attrs.flat_map(|def| {
        let allows = |dtype: DType| def.allowed.as_ref().is_none_or(|all| all.contains(&Attr::Type(dtype)));
        let is_index = allows(DType::I32) && allows(DType::I64) && !allows(DType::F32);
        let is_open = matches!(case.node.op.as_str(), "Cast" | "Tile");
        let is_wanted = move |dtype: &DType| match dtype {
            DType::I32 | DType::I64 => is_index || is_open,
            _ => is_open && (dtype.storage() == *dtype && dtype.byte_size().is_some()),
        };
        DType::ALL
            .iter()
            .copied()
            .filter(is_wanted)
            .filter(move |&dtype| allows(dtype))
            .filter_map(|dtype| retyped(case, def.name, dtype))
    })
}

fn retyped(case: &Case, attr: &'static str, dtype: DType) -> Option<Case> {
    let mut node = case.node.clone().with_attr(attr, dtype);
    let signature = ops::signature(&node.op)?;
    node.results =
        signature.result_types(&node.attrs).ok()?.into_iter().map(|(dtype, _)| Type::of(dtype)).collect();
    let convert = |(operand, (dtype, _)): (&Operand, (DType, bool))| {
        let value = match operand.value.dtype() == dtype {
            true => operand.value.clone(),
            false => exactly_as(&operand.value, dtype)?,
        };
        Some(Operand { value, is_constant: operand.is_constant })
    };
    let mut operands: Vec<_> = case
        .operands
        .iter()
        .zip(signature.operand_types(&node.attrs).ok()?)
        .map(convert)
        .collect::<Option<_>>()?;
    // What a float out of range becomes is not specified.
    if node.op == "Cast" {
        operands[0].value = exactly_as(&Tensor::vector([0, 1]), operands[0].value.dtype())?;
    }
    Some(Case { node, operands, ..case.clone() })
}

fn exactly_as(tensor: &Tensor, dtype: DType) -> Option<Tensor> {
    let cast = |tensor: &Tensor, to: DType| {
        let node = Node::new("Cast", []).with_attr("SrcT", tensor.dtype()).with_attr("DstT", to);
        ops::evaluate(&node.with_results([Type::of(to)]), std::slice::from_ref(tensor)).ok()?.pop()
    };
    cast(tensor, dtype).filter(|there| cast(there, tensor.dtype()).as_ref() == Some(tensor))
}

fn is_elementwise(case: &Case) -> bool {
    let has_plain_names = |signature: &ops::Signature| {
        signature.operands.iter().all(|arg| matches!(arg.name, "x" | "y" | "features"))
    };
    ops::signature(&case.node.op).is_some_and(has_plain_names)
        && !case.node.op.contains("MatMul")
        && case.node.results.len() == 1
}

/// A function of one float, on numbers that are finite and far from ordinary.
fn with_hard_numbers(case: &Case) -> Option<Case> {
    let ([x], true) = (&case.operands[..], is_elementwise(case) && case.node.op != "Cast") else {
        return None;
    };
    let dtype = Some(x.value.dtype()).filter(|dtype| matches!(dtype, DType::F32 | DType::F64))?;
    let value = Tensor::from_f64s(dtype, &[HARD_NUMBERS.len()], &HARD_NUMBERS).ok()?;
    Some(Case { operands: vec![Operand { value, is_constant: false }], ..case.clone() })
}

/// An elementwise case on unusual floats, with each element many times over: a kernel's vector code and its scalar
/// code may disagree.
fn in_every_lane(case: &Case) -> Option<Case> {
    let is_unusual = |operand: &Operand| {
        operand.value.dtype().is_float()
            && operand.value.to_f64s().is_ok_and(|all| !all.iter().all(|x| x.abs() < 80.0))
    };
    (is_elementwise(case) && case.node.op != "Cast" && case.operands.iter().any(is_unusual)).then_some(())?;
    let spread = |operand: &Operand| {
        let column = operand.value.reshape(&[operand.value.dims(), &[1]].concat()).ok()?;
        let multiples: Vec<_> = operand.value.dims().iter().map(|_| 1).chain([LANES]).collect();
        let tile =
            Node::new("Tile", []).with_attr("T", column.dtype()).with_results([Type::of(column.dtype())]);
        Some(Operand {
            value: ops::evaluate(&tile, &[column, Tensor::vector(multiples)]).ok()?.pop()?,
            is_constant: false,
        })
    };
    Some(Case { operands: case.operands.iter().map(spread).collect::<Option<_>>()?, ..case.clone() })
}
