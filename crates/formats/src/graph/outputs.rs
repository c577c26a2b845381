//! What a node gives. A graph numbers a node's results; a function's body names them, as in `split:output:1`.

use regraft_ir::{Attr, Attrs, Diagnostic, Name, Node, Result, Type};
use regraft_proto::OpDef;
use regraft_proto::op_def::ArgDef;
use regraft_tensor::DType;
use rustc_hash::FxHashMap;

use super::Budget;
use super::node::Extras;
use crate::code;

/// The signatures of a file's functions, which nodes may use as ops.
pub(super) type Library = FxHashMap<Name, OpDef>;

/// In TensorFlow's numbering of types, what turns one into a reference to it.
const REF_OFFSET: i32 = 100;

/// The most results that a function's list output may stand for.
const MAX_LIST: usize = 1 << 20;

const USUAL_RESULTS: usize = 8;

/// About what each further result costs once its type is inferred.
const RESULT_BYTES: usize = 1024;

/// Gives a node the results that its signature declares. False if only its users can tell how many it has:
/// its op is unknown, or the length of an output is left to the caller of the function that it is in.
pub(super) fn set_results(node: &mut Node, library: &Library, budget: &Budget) -> Result<bool> {
    let types = match (regraft_ops::signature(&node.op), library.get(&node.op)) {
        (Some(signature), _) => {
            let mut lengths = signature.results.iter().filter_map(|arg| node.attrs.get(arg.length_attr()?));
            if lengths.any(|length| matches!(length, Attr::Placeholder(_))) {
                return Ok(false);
            }
            signature.result_types(&node.attrs).map_err(|error| error.at_node(node.name.clone()))?
        }
        (None, Some(callee)) => match call_types(callee, &node.attrs) {
            Some(types) => types.concat(),
            None => return Ok(false),
        },
        (None, None) => return Ok(false),
    };
    extend_results(node, types.len(), budget)?;
    for (result, (dtype, is_ref)) in node.results.iter_mut().zip(types) {
        (result.dtype, result.is_ref) = (dtype, is_ref);
    }
    if let Some(value) = node.literal() {
        node.results[0].shape = value.shape();
    }
    Ok(true)
}

/// Adds results of unknown type until there are `count`.
pub(super) fn extend_results(node: &mut Node, count: usize, budget: &Budget) -> Result<()> {
    let have = node.results.len();
    if !budget.spend(count.saturating_sub(have.max(USUAL_RESULTS)), RESULT_BYTES) {
        let message = format!("`{}` would have {count} results, which is too many", node.name);
        return Err(Diagnostic::new(code::BAD_NODE, message).at_node(node.name.clone()));
    }
    node.results.resize(count.max(have), Type::UNKNOWN);
    Ok(())
}

/// The types in each output of a function that is called as an op.
fn call_types(callee: &OpDef, attrs: &Attrs) -> Option<Vec<Vec<(DType, bool)>>> {
    let types = callee.output_arg.iter().map(|arg| {
        let declared = declared_type(arg);
        let dtypes = if !arg.type_list_attr.is_empty() {
            attrs.get(&arg.type_list_attr)?.to()?
        } else {
            let dtype = attrs.get(&arg.type_attr).and_then(Attr::to).unwrap_or(declared.dtype);
            let count = if arg.number_attr.is_empty() { 1i64 } else { attrs.get(&arg.number_attr)?.to()? };
            vec![dtype; usize::try_from(count).ok().filter(|&count| count <= MAX_LIST)?]
        };
        Some(dtypes.into_iter().map(|dtype| (dtype, declared.is_ref)).collect())
    });
    types.collect()
}

/// The type of a function's argument or result, as far as the signature alone tells.
pub(super) fn declared_type(arg: &ArgDef) -> Type {
    let dtype = DType::from_number(arg.r#type % REF_OFFSET).unwrap_or(DType::Unknown);
    Type { is_ref: arg.is_ref || arg.r#type > REF_OFFSET, ..Type::of(dtype) }
}

/// For each result, what follows the node's name to name it in a function's body, if a signature tells.
pub(super) fn declared_names(node: &Node, library: &Library) -> Option<Vec<String>> {
    if let Some(signature) = regraft_ops::signature(&node.op) {
        let places = (0..node.results.len()).map(|port| signature.result_at(&node.attrs, port));
        return places.map(|place| place.map(|(arg, index)| format!(":{}:{index}", arg.name))).collect();
    }
    let callee = library.get(&node.op)?;
    let outputs = callee.output_arg.iter().zip(call_types(callee, &node.attrs)?);
    let places = outputs.flat_map(|(arg, types)| (0..types.len()).map(move |index| (arg, index)));
    Some(places.map(|(arg, index)| format!(":{}:{index}", arg.name)).collect())
}

/// Refuses to number the results of a node that has left the function in which they only had names.
pub(super) fn require_known_order(node: &Node) -> Result<()> {
    match node.carried.is_some().then(|| Extras::of(node)).transpose()? {
        Some(Extras { result_names, .. }) if !result_names.is_empty() => {
            let message =
                format!("cannot tell which result of `{}` is `{}{}`", node.op, node.name, result_names[0]);
            Err(Diagnostic::new(code::UNNAMED_RESULT, message)
                .at_node(node.name.clone())
                .note("a graph numbers results, and the order of this op's is not known")
                .help("leave the node in its function"))
        }
        _ => Ok(()),
    }
}
