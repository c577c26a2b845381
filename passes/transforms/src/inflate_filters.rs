use regraft_pass::prelude::*;

/// Turns a dilated convolution into an ordinary one, whose filter has zeros between its weights.
///
/// This is for runtimes that have neither dilations nor `SpaceToBatchND`; the model gets larger and slower. It takes
/// `Conv2D` and `DepthwiseConv2dNative` with constant filters, which have `dilations`, or lie right between a
/// `SpaceToBatchND` and a `BatchToSpaceND` with constant paddings and crops. An infinity under a new zero gives NaN.
#[derive(Deserialize, Describe)]
struct InflateFilters;

inventory::submit! { PassInfo::rewrite::<InflateFilters>("inflate-filters") }

const MAX_ELEMENTS: usize = 1 << 27;

impl Rewrite for InflateFilters {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["Conv2D", "DepthwiseConv2dNative", "BatchToSpaceND"];

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        patch.declare(Accuracy::Rounding);
        match ops::BatchToSpaceND::from_node(patch.root_node()) {
            Some(back) => between_reorderings(back, patch),
            None => with_dilations(patch),
        }
    }
}

fn with_dilations(patch: &mut Patch<'_>) -> Outcome {
    let (root, node) = (patch.root(), patch.root_node());
    let is_nchw = ops::attr(node, "data_format") == Some(&"NCHW".into());
    let rates = match ops::attr(node, "dilations").and_then(Attr::to::<Vec<i64>>).as_deref() {
        None | Some([1, 1, 1, 1]) => return Ok(()),
        Some(&[1, 1, rows, columns]) if is_nchw => [rows, columns],
        Some(&[1, rows, columns, 1]) if !is_nchw => [rows, columns],
        Some(_) => return skip("it dilates the batch or the channels"),
    };
    let filter = new_filter(node, rates, patch)?;
    let filter = patch.constant(filter);
    let node = patch.node_mut(root);
    node.operands[1] = filter;
    node.attrs.remove("dilations");
    Ok(())
}

fn between_reorderings(back: ops::BatchToSpaceND, patch: &mut Patch<'_>) -> Outcome {
    let graph = patch.graph();
    let conv = &graph[back.input.node];
    let ("Conv2D" | "DepthwiseConv2dNative", &[phases, _]) = (conv.op.as_str(), &conv.operands[..]) else {
        return Ok(());
    };
    let Some(apart) = patch.producer::<ops::SpaceToBatchND>(phases) else { return Ok(()) };
    (graph.uses(back.input.node).len() == 1 && !graph.is_pinned(back.input.node))
        .or_skip("the convolution has other users")?;
    let (ones, valid, nhwc) = (Attr::from(vec![1i64; 4]), Attr::from("VALID"), Attr::from("NHWC"));
    let plain = [("strides", &ones), ("dilations", &ones), ("padding", &valid), ("data_format", &nhwc)];
    plain
        .iter()
        .all(|&(name, value)| ops::attr(conv, name) == Some(value))
        .or_skip("the convolution strides, dilates or pads")?;

    let ints = |value| patch.known_value(value)?.to_i64s().ok();
    let block = ints(apart.block_shape).filter(|block| ints(back.block_shape).as_ref() == Some(block));
    let rates =
        block.and_then(|block| block.try_into().ok()).or_skip("the blocks are not the same two constants")?;
    let (paddings, crops) =
        ints(apart.paddings).zip(ints(back.crops)).or_skip("the paddings are computed")?;
    let net =
        paddings.iter().zip(crops).map(|(padding, crop)| padding.checked_sub(crop).filter(|&net| net >= 0));
    let net: Vec<_> = net.collect::<Option<_>>().or_skip("it crops more than it pads")?;

    let filter = new_filter(conv, rates, patch)?;
    let same = filter.dims()[..2].iter().flat_map(|&size| [(size as i64 - 1) / 2, size as i64 / 2]);
    let mut node = conv.clone().named("");
    node.attrs.remove("_output_shapes");
    node.operands[0] = apart.input;
    if net != [0; 4] && same.eq(net.iter().copied()) {
        node.attrs.insert("padding", "SAME");
    } else if net != [0; 4] {
        let margins = Tensor::from_i64s(DType::I32, &[4, 2], &[&[0, 0], &net[..], &[0, 0]].concat());
        let paddings = patch.constant(margins.or_skip("the paddings are malformed")?);
        node.operands[0] = patch.build(ops::Pad { input: apart.input, paddings });
    }
    node.operands[1] = patch.constant(filter);
    patch.replace_with_node(node);
    Ok(())
}

fn new_filter(conv: &Node, rates: [i64; 2], patch: &Patch<'_>) -> Outcome<Tensor> {
    let filter = conv.operands.get(1).and_then(|&filter| patch.known_value(filter));
    inflated(&filter.or_skip("its filter is not a constant")?, rates).or_skip("its filter would be too large")
}

fn inflated(filter: &Tensor, rates: [i64; 2]) -> Option<Tensor> {
    let &[rows, columns, inputs, outputs] = filter.dims() else { return None };
    let [Some(down), Some(across)] = rates.map(|rate| usize::try_from(rate).ok().filter(|&rate| rate > 0))
    else {
        return None;
    };
    let spread = |size: usize, rate: usize| size.checked_sub(1)?.checked_mul(rate)?.checked_add(1);
    let dims = [spread(rows, down)?, spread(columns, across)?, inputs, outputs];
    let count = tensor::element_count(&dims).filter(|count| (1..=MAX_ELEMENTS).contains(count))?;
    let width = filter.dtype().byte_size()?;
    let (mut bytes, tap) = (vec![0; count * width], inputs * outputs * width);
    for (index, weights) in filter.bytes().ok()?.chunks(tap).enumerate() {
        let place = index / columns * down * dims[1] + index % columns * across;
        bytes[place * tap..][..tap].copy_from_slice(weights);
    }
    Tensor::from_bytes(filter.dtype(), &dims, bytes.into()).ok()
}
