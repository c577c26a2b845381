use regraft_pass::prelude::*;

use crate::moves::{copy_of, ints, is_private, may_be_overwritten, unit_axis};
use crate::window::{Margin, Window, margins_tensor, pairs};

/// Moves a `Pad` of zeros into the convolution after it, and merges pads that follow one another.
///
/// It takes `Conv2D`, also behind the `ExpandDims` of a 1-D convolution, `DepthwiseConv2dNative` and `Conv3D`,
/// with constant, finite weights; and `MaxPool` after an op such as `Relu`, whose result is never negative. The
/// padding becomes `SAME` where that is equal for every size that the image may have. Otherwise it becomes
/// explicit, if the target has that, or without a target the release that wrote the model: from 1.14 for `Conv2D`,
/// and from 2.4 for the others but `Conv3D`. Another kernel may then run, and round differently.
#[derive(Deserialize, Describe)]
struct MergePads;

inventory::submit! { PassInfo::module::<MergePads>("merge-pads") }

impl Pass for MergePads {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let has_pads =
            cx.module().graphs().any(|(_, graph)| graph.ops().any(|op| op == "Pad" || op == "PadV2"));
        if has_pads && !updates_in_place(cx) { cx.rewrite(&[&PadOfPad, &IntoWindow]) } else { Ok(()) }
    }
}

/// A `Pad` or a `PadV2` by constant amounts, of a constant element.
struct Pad {
    input: Value,
    margins: Vec<Margin>,
    /// `None` for a zero without a sign.
    element: Option<Tensor>,
}

impl Pad {
    fn behind(graph: &Graph, value: Value) -> Option<Pad> {
        let node = &graph[value.node];
        let (input, amounts, element) = match (node.op.as_str(), &node.operands[..]) {
            ("Pad", &[input, amounts]) => (input, amounts, None),
            ("PadV2", &[input, amounts, element]) => {
                (input, amounts, Some(graph.constant(element)?.single()?))
            }
            _ => return None,
        };
        let is_zero =
            |element: &Tensor| element.bytes().is_ok_and(|bytes| bytes.iter().all(|&byte| byte == 0));
        let (margins, element) =
            (pairs(&ints(graph, amounts)?)?, element.filter(|element| !is_zero(element)));
        let fits = graph.ty(input).shape.rank().is_none_or(|rank| rank == margins.len());
        (fits && !graph.is_fed(value) && !may_be_overwritten(graph, input)).then_some(Pad {
            input,
            margins,
            element,
        })
    }
}

fn sum(a: &[Margin], b: &[Margin]) -> Option<Vec<Margin>> {
    (a.len() == b.len()).then(|| a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect())
}

struct PadOfPad;

impl Rewrite for PadOfPad {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["Pad", "PadV2"];

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let graph = patch.graph();
        let Some(outer) = Pad::behind(graph, patch.root().result(0)) else { return Ok(()) };
        if outer.margins.iter().all(|margin| *margin == [0, 0]) {
            return patch.replace_with_value(outer.input);
        }
        let Some(inner) = Pad::behind(graph, outer.input) else { return Ok(()) };
        (inner.element == outer.element).or_skip("the pads fill with different values")?;
        is_private(graph, outer.input.node).or_skip("the first pad has other users")?;
        let margins = sum(&inner.margins, &outer.margins).or_skip("the ranks differ")?;
        let mut node = copy_of(patch.root_node());
        node.operands[0] = inner.input;
        node.operands[1] = patch.constant(margins_tensor(&margins));
        patch.replace_with_node(node);
        Ok(())
    }
}

struct IntoWindow;

impl Rewrite for IntoWindow {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["Conv2D", "DepthwiseConv2dNative", "Conv3D", "MaxPool"];
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root) = (patch.graph(), patch.root_node());
        let Some(&image) = root.operands.first() else { return Ok(()) };
        let expand = patch.producer::<ops::ExpandDims>(image);
        let padded = expand.as_ref().map_or(image, |expand| expand.input);
        let Some(Pad { input, mut margins, element }) = Pad::behind(graph, padded) else { return Ok(()) };
        element.is_none().or_skip("the pad does not fill with zeros")?;
        let mut sizes = graph.ty(input).shape.dims().map_or(vec![None; margins.len()], <[_]>::to_vec);
        if expand.is_some() {
            is_private(graph, image.node).or_skip("the padded image has other users")?;
            let axis = unit_axis(graph, &graph[image.node]).filter(|&axis| axis <= margins.len());
            let axis = axis.or_skip("the new axis is not known")?;
            margins.insert(axis, [0, 0]);
            sizes.insert(axis, Some(Size::new(1)));
        }
        let window = Window::of(graph, root).or_skip("its window is not known")?;
        let own =
            window.margins(&graph.ty(image).shape).or_skip("its own padding depends on an unknown size")?;
        let margins = sum(&margins, &own).or_skip("the ranks differ")?;
        if root.op == "MaxPool" {
            is_never_negative(graph, input).or_skip("a zero could be the maximum")?;
            (window
                .slides
                .iter()
                .all(|slide| margins[slide.axis].iter().all(|&amount| amount < slide.extent)))
            .or_skip("a window could hold nothing but padding")?;
        }
        let mut node = window.padded(&Shape::new(sizes), &margins, patch)?;
        node.operands[0] = expand.map_or(input, |expand| patch.build(ops::ExpandDims { input, ..expand }));
        patch.declare(Accuracy::Rounding);
        patch.replace_with_node(node);
        Ok(())
    }
}

fn is_never_negative(graph: &Graph, value: Value) -> bool {
    let op = graph[value.node].op.as_str();
    let is_unsigned_op = matches!(op, "Relu" | "Relu6" | "Abs" | "Square" | "Sigmoid" | "Softplus" | "Exp");
    graph.ty(value).dtype.is_float() && is_unsigned_op && !graph.is_fed(value)
}
