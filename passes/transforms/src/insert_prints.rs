use regraft_pass::prelude::*;

use crate::edit::redirect;

/// Makes TensorFlow log the results of chosen nodes, each through a `Print` named `node__print__`.
///
/// A node is chosen if it fits both `ops` and `prefixes`, of which one may be left out. Only results that other
/// nodes take are logged, and never references, handles or the results of control-flow ops.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct InsertPrints {
    /// The ops to log.
    ops: Vec<String>,
    /// How the names of the nodes to log begin. `[""]` takes all.
    prefixes: Vec<String>,
    /// The text before the values.
    message: String,
    /// Put the node's op before the message.
    show_op: bool,
    /// Put the name of the `Print` before the message.
    show_name: bool,
    /// How many times each node logs. The default, -1, is without end.
    first_n: i64,
    /// How many elements of a tensor are shown. The default is 1024.
    summarize: i64,
}

impl Default for InsertPrints {
    fn default() -> Self {
        let (ops, prefixes, message, show_op, show_name) = Default::default();
        InsertPrints { ops, prefixes, message, show_op, show_name, first_n: -1, summarize: 1024 }
    }
}

inventory::submit! { PassInfo::module::<InsertPrints>("insert-prints") }

/// What `freeze-ranges` finds a node's name by.
pub(crate) const SUFFIX: &str = "__print__";

impl Pass for InsertPrints {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.ops.is_empty() && self.prefixes.is_empty() {
            return Ok(());
        }
        cx.edit_all(|editor| {
            let graph = editor.graph();
            let has_op =
                |op: &str| op != "Print" && (self.ops.is_empty() || self.ops.iter().any(|it| it == op));
            let has_prefix = |&id: &NodeId| {
                self.prefixes.is_empty() || self.prefixes.iter().any(|it| graph[id].name.starts_with(it))
            };
            for id in graph.nodes_of(has_op).filter(has_prefix).collect::<Vec<_>>() {
                if let Some(change) = editor.rewrite(id, |patch| self.add_print(patch))? {
                    let (graph, print) = (editor.graph(), change.added[0]);
                    let logged = graph[print].operands[0];
                    let users = graph.users(logged).filter(|&user| user != print).collect();
                    redirect(editor, users, logged, print.result(0))?;
                }
            }
            Ok(())
        })
    }
}

impl InsertPrints {
    fn add_print(&self, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        let name = format!("{}{SUFFIX}", node.name);
        graph.find(&name).is_none().or_skip("it is logged already")?;
        (!node.is_control_flow()).or_skip("it is a part of a branch or a loop")?;
        let is_loggable = |&value: &Value| {
            let ty = graph.ty(value);
            !(ty.is_ref || ty.dtype.is_handle() || ty.dtype == DType::Unknown)
                && graph.users(value).next().is_some()
        };
        let values: Vec<_> =
            (0..node.results.len()).map(|port| root.result(port)).filter(is_loggable).collect();
        let &first = values.first().or_skip("no node takes a result that can be logged")?;
        let parts = [(self.show_op, node.op.as_str()), (self.show_name, name.as_str())];
        let heading: String =
            parts.iter().filter(|(is_shown, _)| *is_shown).map(|(_, part)| format!(";{part};")).collect();
        let print = Node::new("Print", [first].into_iter().chain(values))
            .with_attr("message", heading + &self.message)
            .with_attr("first_n", self.first_n)
            .with_attr("summarize", self.summarize);
        patch.add(print.named(name));
        Ok(())
    }
}
