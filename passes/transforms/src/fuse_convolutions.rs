use ops::{DataFormat, Padding};
use regraft_pass::prelude::*;

/// Merges a `ResizeBilinear`, a `MirrorPad` or both into the `Conv2D` after them, which saves memory on a CPU.
///
/// The fused ops are `FusedResizeAndPadConv2D` and `FusedPadConv2D`. They know no NCHW, dilations, explicit paddings
/// or half-pixel centers, so nodes with those stay. Results are rounded differently.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct FuseConvolutions {
    /// Fuse just one pattern: `resize`, `pad` or `resize-and-pad`.
    only: Option<Pattern>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Pattern {
    Resize,
    Pad,
    ResizeAndPad,
}

inventory::submit! { PassInfo::rewrite::<FuseConvolutions>("fuse-convolutions") }

impl Rewrite for FuseConvolutions {
    type Root = ops::Conv2D;
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, conv: ops::Conv2D, patch: &mut Patch<'_>) -> Outcome {
        let graph = patch.graph();
        let producer = |value: Value, op: &str| {
            let node = Some(&graph[value.node]).filter(|node| node.op == op && node.operands.len() == 2)?;
            (graph.uses(value.node).len() == 1 && !graph.is_pinned(value.node)).then_some(node)
        };
        let pad = producer(conv.input, "MirrorPad").filter(|_| self.only != Some(Pattern::Resize));
        let resize = producer(pad.map_or(conv.input, |pad| pad.operands[0]), "ResizeBilinear");
        let resize = resize.filter(|_| self.only != Some(Pattern::Pad));
        let Some(first) = resize.or(pad) else { return Ok(()) };
        if self.only == Some(Pattern::ResizeAndPad) && pad.zip(resize).is_none() {
            return Ok(());
        }
        let is_plain = conv.data_format == DataFormat::Nhwc && conv.padding != Padding::Explicit;
        (is_plain && conv.dilations.iter().all(|&rate| rate == 1))
            .or_skip("the fused ops know no NCHW, dilations or explicit paddings")?;
        let image = first.operands[0];
        (patch.ty(image).dtype == DType::F32).or_skip("its image is not `f32`")?;
        // A grouped convolution's filter has fewer channels than its image.
        let depth = |value: Value, axis| patch.ty(value).shape.size(axis).and_then(Size::known);
        depth(image, 3).zip(depth(conv.filter, 2)).is_none_or(|(a, b)| a == b).or_skip("it is grouped")?;

        let paddings = paddings(pad, patch)?;
        let node = match resize {
            None => Node::new("FusedPadConv2D", [image, paddings, conv.filter]),
            Some(resize) => {
                let is_set = |name| ops::attr(resize, name) == Some(&Attr::Bool(true));
                (!is_set("half_pixel_centers")).or_skip("the fused op knows no half-pixel centers")?;
                Node::new("FusedResizeAndPadConv2D", [image, resize.operands[1], paddings, conv.filter])
                    .with_attr("resize_align_corners", is_set("align_corners"))
            }
        };
        let mode = pad.and_then(|pad| pad.attrs.get("mode")).cloned().unwrap_or_else(|| "REFLECT".into());
        let node = node
            .with_attr("mode", mode)
            .with_attr("strides", conv.strides)
            .with_attr("padding", conv.padding);
        patch.declare(Accuracy::Rounding);
        patch.replace_with_node(node);
        Ok(())
    }
}

fn paddings(pad: Option<&Node>, patch: &mut Patch<'_>) -> Outcome<Value> {
    let Some(pad) = pad else { return Ok(patch.constant(Tensor::new(&[4, 2], vec![0i32; 8]))) };
    let sizes = patch.known_value(pad.operands[1]).and_then(|sizes| sizes.to_i64s().ok());
    let sizes = sizes.or_skip("its paddings are not constant")?;
    matches!(sizes[..], [0, 0, _, _, _, _, 0, 0]).or_skip("it pads the batch or the channels")?;
    if patch.ty(pad.operands[1]).dtype == DType::I32 {
        return Ok(pad.operands[1]);
    }
    Ok(patch.constant(Tensor::from_i64s(DType::I32, &[4, 2], &sizes).or_skip("its paddings are too large")?))
}
