use regraft_pass::prelude::*;

use crate::code;

/// Computes some `f32` ops in eight bits, with TensorFlow's `Quantized` ops.
///
/// Each operand is quantized over the range that it has in that call, unless it comes from a `Dequantize` of such
/// codes: so these ops pass codes to each other, and take those of `quantize-weights(dequantize)` as they are. A node
/// stays if the quantized kernel lacks its layout, strides or ranks. This is lossy, and on a desktop CPU it is slower.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct QuantizeOps {
    /// The ops to quantize, among `Add`, `AddV2`, `AvgPool`, `BiasAdd`, `Conv2D`, `MatMul`, `MaxPool`, `Mul`, `Relu`,
    /// `Relu6` and `Reshape`. `[all]` takes them all.
    ops: Vec<String>,
    /// The least and the greatest value of every sum and product, which then need not be measured in each call.
    range: Option<Vec<f32>>,
}

inventory::submit! { PassInfo::module::<QuantizeOps>("quantize-ops") }

const OPS: [&str; 11] =
    ["Add", "AddV2", "AvgPool", "BiasAdd", "Conv2D", "MatMul", "MaxPool", "Mul", "Relu", "Relu6", "Reshape"];

/// Codes, with the least and the greatest value that they stand for.
type Codes = [Value; 3];

impl Pass for QuantizeOps {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let refusal = |message: String| Diagnostic::new(code::CANNOT_QUANTIZE, message);
        if let Some(op) = self.ops.iter().find(|op| *op != "all" && !OPS.contains(&op.as_str())) {
            return Err(refusal(format!("`{op}` has no eight-bit form"))
                .help(format!("choose among {}", OPS.join(", "))));
        }
        if self
            .range
            .as_deref()
            .is_some_and(|range| !matches!(*range, [least, most] if least <= 0.0 && least < most))
        {
            return Err(
                refusal("`range` is not a range from zero or below".into()).help("write it as `[-6.0, 6.0]`")
            );
        }
        let is_chosen = |op: &str| OPS.contains(&op) && self.ops.iter().any(|it| it == op || it == "all");
        if !cx.module().graphs().any(|(_, graph)| graph.ops().any(|op| is_chosen(op))) {
            return Ok(());
        }
        cx.infer_types()?;
        cx.edit_all(|editor| {
            // Producers go first, so that their users find their codes.
            for id in editor.graph().topological_order()? {
                if editor.graph().get(id).is_some_and(|node| is_chosen(&node.op)) {
                    editor.rewrite(id, |patch| self.quantize(patch))?;
                }
            }
            Ok(())
        })
    }
}

impl QuantizeOps {
    fn quantize(&self, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        if node.results.first().is_none_or(|ty| ty.dtype != DType::F32) || graph.is_fed(root.result(0)) {
            return Ok(());
        }
        check_kernel(graph, node)?;
        let x = codes(*node.operands.first().or_skip("it has no operand")?, patch);
        let is_wide = node.operands.len() == 2 && node.op != "Reshape";
        let operands = match node.operands[1..] {
            [y] if is_wide => {
                let y = codes(y, patch);
                vec![x[0], y[0], x[1], x[2], y[1], y[2]]
            }
            ref shape => [&x[..1], shape, &x[1..]].concat(),
        };
        let mut quantized = Node::new(format!("Quantized{}", node.op.trim_end_matches("V2")), operands);
        for name in ["strides", "padding", "ksize", "transpose_a", "transpose_b"] {
            node.attrs
                .get(name)
                .into_iter()
                .for_each(|value| drop(quantized.attrs.insert(name, value.clone())));
        }
        if node.op == "BiasAdd" {
            quantized.attrs.insert("out_type", DType::QI32);
        }
        let mut result = results(patch.add(quantized.named(format!("{}/eightbit", node.name))));
        if is_wide {
            result = self.narrowed(result, patch);
        }
        patch.declare(Accuracy::Lossy);
        patch.replace_with_node(Node::new("Dequantize", result).with_attr("mode", "MIN_FIRST"));
        Ok(())
    }

    /// From 32 bits back to eight.
    fn narrowed(&self, wide: Codes, patch: &mut Patch<'_>) -> Codes {
        let range = match self.range.as_deref() {
            Some(&[least, most]) => [least, most].map(|end| patch.constant(Tensor::scalar(end))),
            _ => {
                let name = format!("{}/eightbit/requant_range", patch.root_node().name);
                let measured = patch.add(Node::new("RequantizationRange", wide).named(name));
                [measured.result(0), measured.result(1)]
            }
        };
        results(
            patch.add(
                Node::new("Requantize", wide.into_iter().chain(range)).with_attr("out_type", DType::QU8),
            ),
        )
    }
}

fn results(id: NodeId) -> Codes {
    [0, 1, 2].map(|port| id.result(port))
}

/// The codes that a value was decoded from.
fn codes_behind(graph: &Graph, value: Value) -> Option<Codes> {
    let producer = &graph[value.node];
    let has = |name: &str, value: Attr| ops::attr(producer, name) == Some(&value);
    let is_plain =
        has("T", DType::QU8.into()) && has("mode", "MIN_FIRST".into()) && has("axis", Attr::Int(-1));
    Codes::try_from(&producer.operands[..])
        .ok()
        .filter(|_| producer.op == "Dequantize" && is_plain && !graph.is_fed(value))
}

fn codes(value: Value, patch: &mut Patch<'_>) -> Codes {
    if let Some(codes) = codes_behind(patch.graph(), value) {
        return codes;
    }
    let (shape, axis) = (patch.constant(Tensor::vector([-1i32])), patch.constant(Tensor::scalar(0i32)));
    let flat = patch.build(ops::Reshape { tensor: value, shape });
    let [least, most] = ["Min", "Max"].map(|op| patch.add(Node::new(op, [flat, axis])).result(0));
    let quantize = Node::new("QuantizeV2", [value, least, most]);
    results(patch.add(quantize.with_attr("T", DType::QU8).with_attr("mode", "MIN_FIRST")))
}

fn check_kernel(graph: &Graph, node: &Node) -> Outcome {
    let ints = |name| ops::attr(node, name).and_then(Attr::to::<Vec<i64>>).unwrap_or_default();
    let text = |name| ops::attr(node, name).and_then(Attr::to::<&str>);
    (text("data_format").is_none_or(|format| format == "NHWC") && text("padding") != Some("EXPLICIT"))
        .or_skip("the quantized op knows no NCHW or explicit paddings")?;
    let shapes: Vec<_> = node.operands.iter().map(|&value| &graph.ty(value).shape).collect();
    let known = |shape: &Shape, axis: usize| shape.size(axis).and_then(Size::known);
    match (node.op.as_str(), &shapes[..]) {
        ("Conv2D", [image, filter]) => {
            let is_plain = matches!(ints("strides")[..], [1, down, across, 1] if down == across);
            let is_grouped = known(image, 3).zip(known(filter, 2)).is_some_and(|(a, b)| a != b);
            (is_plain && !is_grouped && ints("dilations").iter().all(|&rate| rate == 1))
                .or_skip("the quantized op knows no dilations, groups or unequal strides")
        }
        ("Reshape", [_, _]) => {
            codes_behind(graph, node.operands[0]).map(drop).or_skip("its operand is not in eight bits")
        }
        ("AvgPool" | "MaxPool", _) => {
            matches!(ints("ksize")[..], [1, _, _, 1]).or_skip("the quantized op pools only rows and columns")
        }
        ("Add" | "AddV2" | "Mul", [a, b]) => {
            let is_simple = |small: &Shape, large: &Shape| match small.rank() {
                Some(0) => true,
                Some(1) => large.rank().is_some_and(|rank| {
                    rank > 0 && small.size(0).is_some() && small.size(0) == large.size(rank - 1)
                }),
                _ => small.to_sizes().is_some() && small == large,
            };
            (is_simple(a, b) || is_simple(b, a)).or_skip("the quantized op broadcasts only scalars and rows")
        }
        _ => Ok(()),
    }
}
