//! How one node changes when values take the place of its handles.

use regraft_pass::prelude::*;

use crate::handles::{Call, CallKind, StateId};

/// Annotations of a node's results, which would go on describing handles.
const RESULT_ATTRS: [&str; 4] = ["_output_shapes", "_handle_data", "_handle_dtypes", "_handle_shapes"];

/// The positions of the handles through which a call does not write.
const READ_ONLY: &str = "_read_only_resource_inputs";

/// Lists go by position, and hold `None` for what stays as it is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// A definition becomes the value.
    Constant(StateId),
    /// A node that passed handles on gives results of these types.
    Forward(Vec<Option<Type>>),
    /// A call runs these functions, and gives results of these types.
    Call {
        functions: Vec<Option<Name>>,
        results: Vec<Option<Type>>,
    },
    Read,
    /// A write or a hint goes, and leaves its orderings behind.
    Drop,
}

impl Step {
    pub(super) fn stage(&self, values: &FxHashMap<StateId, Tensor>, patch: &mut Patch<'_>) -> Outcome {
        let (id, old) = (patch.root(), patch.root_node());
        match self {
            Step::Constant(state) => {
                let Node { op, attrs, results, .. } = Node::constant(values[state].clone());
                let node = patch.node_mut(id);
                (node.op, node.attrs, node.results, node.carried) = (op, attrs, results, None);
            }
            Step::Forward(results) => forward(patch.node_mut(id), results),
            Step::Call { functions, results } => call(patch, functions, results),
            Step::Read => read(patch)?,
            Step::Drop if old.results.is_empty() => patch.replace([]),
            Step::Drop => drop(patch.replace_with_node(Node::new("Identity", [old.operands[0]]))),
        }
        Ok(())
    }
}

fn forward(node: &mut Node, results: &[Option<Type>]) {
    retype(node, results);
    node.op = node.op.trim_start_matches("Ref").into();
    if node.op == "IdentityN" {
        node.attrs.insert("T", dtypes(&node.results));
    } else {
        node.attrs.insert("T", node.results[0].dtype);
    }
}

fn call(patch: &mut Patch<'_>, functions: &[Option<Name>], results: &[Option<Type>]) {
    let id = patch.root();
    let operands = dtypes(patch.root_node().operands.iter().map(|&value| patch.ty(value)));
    let node = patch.node_mut(id);
    retype(node, results);
    if let Some(Attr::List(mut positions)) = node.attrs.remove(READ_ONLY) {
        let dtype_at = |position: &Attr| operands.get(usize::try_from(position.to::<i64>()?).ok()?);
        positions.retain(|position| dtype_at(position) == Some(&DType::Resource));
        if !positions.is_empty() {
            node.attrs.insert(READ_ONLY, Attr::List(positions));
        }
    }
    let Some((kind, attrs)) = Call::function_attrs(&node.op) else {
        node.op = functions[0].clone().unwrap_or_else(|| node.op.clone());
        return;
    };

    let mut names = functions.iter();
    for &attr in attrs {
        let Some(mut value) = node.attrs.remove(attr) else { continue };
        for item in items(&mut value) {
            if let Attr::Function(function) = item
                && let Some(Some(name)) = names.next()
            {
                function.name = name.clone();
            }
        }
        node.attrs.insert(attr, value);
    }
    let arguments = &operands[usize::from(kind == CallKind::Branch)..];
    let (takes, gives) = if kind == CallKind::Loop { ("T", "T") } else { ("Tin", "Tout") };
    let given = dtypes(&node.results);
    node.attrs.retain(|name, attr| {
        for (position, item) in items(attr).iter_mut().enumerate() {
            let dtype = if name == gives { given.get(position) } else { arguments.get(position) };
            match (&*item, dtype, results.get(position)) {
                (Attr::Type(DType::Resource), Some(&dtype), _) if name == takes || name == gives => {
                    *item = dtype.into()
                }
                (_, _, Some(Some(ty))) if name == "output_shapes" => *item = ty.shape.clone().into(),
                _ => {}
            }
        }
        true
    });
}

fn retype(node: &mut Node, results: &[Option<Type>]) {
    for (old, new) in node.results.iter_mut().zip(results) {
        *old = new.clone().unwrap_or_else(|| old.clone());
    }
    if results.iter().any(Option::is_some) {
        node.attrs.retain(|name, _| !RESULT_ATTRS.contains(&name.as_str()));
        node.carried = None;
    }
}

fn dtypes<'a>(types: impl IntoIterator<Item = &'a Type>) -> Vec<DType> {
    types.into_iter().map(|ty| ty.dtype).collect()
}

fn items(attr: &mut Attr) -> &mut [Attr] {
    match attr {
        Attr::List(items) => items,
        one => std::slice::from_mut(one),
    }
}

/// Replaces an op that reads through a handle with the oldest op that does the same to a tensor.
fn read(patch: &mut Patch<'_>) -> Result<()> {
    let old = patch.root_node();
    let held = patch.ty(old.operands[0]).dtype;
    let like = |op| Node::new(op, old.operands.iter().copied());
    let batch_dims = old.attrs.get("batch_dims").and_then(Attr::to::<i64>).unwrap_or(0);
    let new = match old.op.as_str() {
        _ if old.attrs.get("dtype").and_then(Attr::to::<DType>).is_some_and(|dtype| dtype != held) => None,
        "ReadVariableOp" => Some(like("Identity")),
        "ResourceGather" if batch_dims == 0 => Some(like("Gather")),
        "ResourceGather" => {
            let axis = patch.constant(Tensor::scalar(batch_dims as i32));
            let operands = old.operands.iter().copied().chain([axis]);
            Some(Node::new("GatherV2", operands).with_attr("batch_dims", batch_dims))
        }
        "ResourceGatherNd" => {
            let policy = old.attrs.iter().filter(|(name, _)| *name == "bad_indices_policy");
            Some(
                policy.fold(like("GatherNd"), |node, (name, value)| {
                    node.with_attr(name.clone(), value.clone())
                }),
            )
        }
        "VariableShape" => Some(like("Shape").with_attr("out_type", old.results[0].dtype)),
        "VarIsInitializedOp" | "IsVariableInitialized" => Some(Node::constant(Tensor::scalar(true))),
        _ => None,
    };
    let new = new.ok_or_else(|| {
        Diagnostic::new(
            506,
            format!("the {} `{}` cannot read a variable that holds {held}", old.op, old.name),
        )
        .help("the model fails here in TensorFlow too; export it again")
    })?;
    patch.replace_with_node(new);
    Ok(())
}
