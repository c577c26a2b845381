use regraft_pass::prelude::*;

use crate::nesting::{Nesting, Scope};

/// Sets the shapes of inputs, so that what is computed from shapes can be folded.
///
/// A shape may only say more than the model does. One that contradicts the placeholder's own is refused, and so
/// is one that makes a node of the main graph fail which runs on every call.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct PinShapes {
    /// Shapes such as `image=1x224x224x3`. `?` leaves a size as it is, and `rate=` is a scalar.
    shapes: Vec<String>,
    /// The first size of every input for which that is still open.
    batch: Option<u32>,
}

inventory::submit! { PassInfo::module::<PinShapes>("pin-shapes") }

impl Pass for PinShapes {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.infer_types()?;
        let failing: FxHashSet<_> = failures(&cx.module().main)?.into_iter().map(|(id, _)| id).collect();
        for text in &self.shapes {
            let (name, shape) = parse(text).ok_or_else(|| {
                Diagnostic::new(442, format!("`{text}` is not an input with a shape"))
                    .help("write it as `image=1x?x?x3`")
            })?;
            let graph = &cx.module().main;
            let keyed = graph.interface().inputs.iter().find(|port| port.key == name);
            let value = keyed.map_or_else(|| graph.resolve(name), |port| Ok(port.value))?;
            pin(cx, value.node, &shape)?;
        }
        if let Some(batch) = self.batch {
            for port in cx.module().main.interface().inputs.clone() {
                let mut dims =
                    declared(cx.module(), port.value.node).and_then(|shape| Some(shape.dims()?.to_vec()));
                if let Some(first @ None) = dims.as_mut().and_then(|dims| dims.first_mut()) {
                    *first = Some(Size::from(batch as usize));
                    pin(cx, port.value.node, &Shape::new(dims.into_iter().flatten()))?;
                }
            }
        }
        cx.infer_types()?;
        let graph = &cx.module().main;
        match failures(graph)?.into_iter().find(|(id, _)| !failing.contains(id)) {
            Some((id, cause)) => {
                let error = Diagnostic::new(
                    444,
                    format!("with these shapes, `{}` would always fail", graph[id].name),
                );
                let error = error.note(cause.message()).help("choose shapes that the model accepts");
                Err(ir::text::show_node(error, graph, id, ir::text::Mark::Op, ""))
            }
            None => Ok(()),
        }
    }
}

fn parse(text: &str) -> Option<(&str, Shape)> {
    let (name, sizes) = text.rsplit_once('=')?;
    let sizes = sizes.split(['x', ',']).map(str::trim).filter(|_| !sizes.trim().is_empty());
    let dims = sizes.map(|size| match size {
        "?" | "-1" => Some(None),
        _ => size.parse::<u32>().ok().map(|size| Some(Size::from(size as usize))),
    });
    Some((name.trim(), Shape::new(dims.collect::<Option<Vec<_>>>()?)))
}

/// The shape that a placeholder allows. Its type knows which old files write a scalar's for an unknown one.
fn declared(module: &Module, id: NodeId) -> Option<Shape> {
    let node = &module.main[id];
    node.results.first().filter(|_| node.op.starts_with("Placeholder")).map(|ty| ty.shape.without_symbols())
}

fn pin(cx: &mut Context<'_>, id: NodeId, wanted: &Shape) -> Result<()> {
    let graph = &cx.module().main;
    let refusal = |message: String| Diagnostic::new(443, message).at_node(graph[id].name.clone());
    let name = &graph[id].name;
    let old = declared(cx.module(), id).ok_or_else(|| {
        refusal(format!("`{name}` is not a placeholder"))
            .help(format!("make it one with `extract(inputs=[{name}])`"))
    })?;
    let default = graph[id].operands.first().map(|&value| graph.ty(value).shape.without_symbols());
    for (whose, shape) in [("it", Some(&old)), ("its default", default.as_ref())] {
        if let Some(shape) = shape.filter(|shape| !shape.is_compatible(wanted)) {
            return Err(refusal(format!("`{name}` cannot have the shape {wanted}: {whose} has {shape}"))
                .help("write `?` for each size that the model fixes"));
        }
    }
    let dims = wanted.dims().unwrap_or_default().iter().enumerate();
    let new = Shape::new(dims.map(|(axis, dim)| dim.as_ref().or(old.size(axis)).cloned()));
    if new == old {
        return Ok(());
    }
    cx.edit(None, |editor| {
        editor.rewrite(id, |patch| {
            let node = patch.node_mut(id);
            if node.attrs.get("_output_shapes").is_some() {
                node.attrs.insert("_output_shapes", vec![new.clone()]);
            }
            node.attrs.insert("shape", new.clone());
            node.results[0].shape = new;
            Ok(())
        })
    })
    .map(drop)
}

/// The nodes that run on every call, and that their operands' shapes doom.
fn failures(graph: &Graph) -> Result<Vec<(NodeId, Diagnostic)>> {
    let (nesting, needed) = (Nesting::of(graph)?, graph.needed_by_call());
    let certain =
        nesting.order.iter().filter(|&&id| needed[id.index()] && nesting.runs_in(id) == Scope::ROOT);
    let failure = |&id: &NodeId| {
        let operands: Vec<_> = graph[id].operands.iter().map(|&value| graph.operand(value)).collect();
        Some((id, ops::objection(&graph[id], &operands)?))
    };
    Ok(certain.filter_map(failure).collect())
}
