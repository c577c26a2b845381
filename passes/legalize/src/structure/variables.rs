//! Uses of resource variables that the target lacks, and TensorFlow 2's saver.

use regraft_pass::prelude::*;

use super::{graph_of, is_blocked, reachable};
use crate::blockers::Judge;
use crate::rewrite_reachable;

/// With this, a saver asks whether it writes to S3, where it uses no temporary folder.
const S3_PATTERN: &str = "^s3://.*";
const S3_PREFIX: &str = "s3://";

pub(super) fn lower(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    let module = cx.module();
    let has_blocked_read = reachable(module).iter().any(|function| {
        let graph = graph_of(module, function.as_ref());
        graph.nodes().any(|(id, node)| is_partial_read(node) && is_blocked(judge, graph, id))
    });
    if has_blocked_read {
        rewrite_reachable(cx, &WholeReads(judge))?;
    }
    use_references(cx, judge);
    cx.edit(None, |editor| spell_out_s3_test(editor, judge))
}

fn is_partial_read(node: &Node) -> bool {
    matches!(node.op.as_str(), "ResourceGather" | "ResourceGatherNd" | "VariableShape")
}

/// Reads the whole variable, and leaves the rest to an ordinary op.
struct WholeReads(Judge);

impl Rewrite for WholeReads {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let node = patch.root_node();
        if !is_partial_read(node) || !is_blocked(self.0, patch.graph(), patch.root()) {
            return Ok(());
        }
        let (&resource, indices) = node.operands.split_first().or_skip("the node is malformed")?;
        let held = patch.ty(resource).held.as_deref().and_then(|held| Some(held.first()?.dtype));
        let dtype = node.attrs.get("dtype").and_then(Attr::to).or(held);
        let dtype = dtype.or_skip("the variable's element type is not known")?;
        let whole = patch.build(ops::ReadVariableOp { resource, dtype });
        match (node.op.as_str(), indices) {
            ("ResourceGather", &[indices]) => {
                let batch_dims = node.attrs.get("batch_dims").and_then(Attr::to).unwrap_or(0);
                let first = i32::try_from(batch_dims).ok().filter(|&first| first >= 0);
                let axis = patch.constant(Tensor::scalar(first.or_skip("`batch_dims` is negative")?));
                patch.replace_with(ops::GatherV2 { params: whole, indices, axis, batch_dims })
            }
            ("ResourceGatherNd", &[indices]) => patch.replace_with(ops::GatherNd::new(whole, indices)),
            ("VariableShape", []) => {
                let out_type = patch.ty(patch.root().result(0)).dtype;
                patch.replace_with(ops::Shape { input: whole, out_type })
            }
            _ => skip("the node is malformed"),
        }
    }
}

/// Makes all variables references if the target has some scatter or optimizer only for those.
fn use_references(cx: &mut Context<'_>, judge: Judge) {
    let release = judge.target.release();
    let is_only_for_references = |node: &&Node| {
        let twin = node.op.strip_prefix("Resource").and_then(|twin| release.signature(twin));
        release.signature(&node.op).is_none() && twin.is_some() && !is_partial_read(node)
    };
    let Some(node) = cx.module().main.nodes().map(|(_, node)| node).find(is_only_for_references) else {
        return;
    };
    let lack = format!("{} has no `{}`", judge.target, node.op);
    // A refusal changes nothing, and `check-target` then lists the op among all other blockers.
    match regraft_variables::resource_to_ref(cx) {
        Ok(()) => cx.notice(format!("the variables are now reference variables, since {lack}")),
        Err(error) => cx.notice(format!("{lack}, and {}", error.message())),
    }
}

fn spell_out_s3_test(editor: &mut Editor<'_>, judge: Judge) -> Result<()> {
    let graph = editor.graph();
    let is_test = |&(id, node): &(NodeId, &Node)| {
        node.op == "StaticRegexFullMatch"
            && node.attrs.get("pattern").and_then(Attr::to) == Some(S3_PATTERN)
            && is_blocked(judge, graph, id)
    };
    let mut tests: Vec<_> = graph.nodes().filter(is_test).map(|(id, _)| id).collect();
    if !tests.is_empty() {
        // The two differ on a line break, which a file's name lacks and a call's data need not.
        let in_call = graph.needed_by_call();
        tests.retain(|id| !in_call[id.index()]);
    }
    tests.into_iter().try_for_each(|id| editor.rewrite(id, compare_prefix).map(drop))
}

fn compare_prefix(patch: &mut Patch<'_>) -> Outcome {
    let path = *patch.root_node().operands.first().or_skip("the node is malformed")?;
    let [prefix, space] = [S3_PREFIX, " "].map(|text| {
        patch.constant(Tensor::from_strings(&[], vec![text.into()]).expect("a scalar is one string"))
    });
    // An old `Substr` refuses an empty string.
    let padded = patch.add(Node::new("StringJoin", [path, space])).result(0);
    let [start, length] = [0, S3_PREFIX.len() as i32].map(|number| patch.constant(Tensor::scalar(number)));
    let head = patch.add(Node::new("Substr", [padded, start, length])).result(0);
    patch.replace_with(ops::Equal::new(head, prefix))
}
