//! Changes of element type: those that a target needs, and those that the user asks for.

mod casts;
mod classes;
mod convert_floats;
mod guard;
mod host;
mod misfit;
mod missing;
mod numbers;
mod one_node;
mod plan;
mod proof;
mod retype;
mod sensitive;
mod shapes;
mod slice_ends;
mod spelling;
mod stand_ins;
mod throughout;

use std::cell::RefCell;

use regraft_pass::prelude::*;

use self::casts::Casts;
use self::host::ToTheHost;
use self::one_node::OneNode;
use self::plan::Plan;
use crate::blockers::takes_types;
use crate::listing::listed;
use crate::{Device, Target, chosen_target, rewrite_reachable};

/// Runs ops in other element types where the target has no kernel for theirs.
///
/// An `i64` shape, axis or index is narrowed to `i32`; a whole shape computation is retyped where nothing else
/// needs its 64 bits. Data goes to a type that gives the same results, such as `f32` for `f16` and `i32` for
/// `u8`, and is cast back after each op. A type that the target lacks altogether is replaced throughout.
/// Inputs, outputs and other users keep their types. A value that is known not to fit is refused; where an
/// index's range is not known, the pass says so. For a GPU, a node without floats that no other type
/// helps is pinned to the CPU.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct LegalizeTypes {
    /// The release to legalize for, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
    /// Where nothing exact will do, also turn `f64` into `f32`, and narrow integers that are not known to fit.
    lossy: bool,
    /// Check at run time that narrowed integers fit, with an `Assert` that names the node.
    guard: bool,
    /// Also change inputs and outputs whose type the target lacks.
    interface: bool,
    /// Nodes that keep their types, and whose values are not converted.
    keep: Vec<String>,
}

inventory::submit! { PassInfo::module::<LegalizeTypes>("legalize-types") }

impl Pass for LegalizeTypes {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        require_nodes(cx.module(), &self.keep)?;
        self.legalize(cx, chosen_target(self.target, cx)?)
    }
}

pub(crate) fn legalize_types(cx: &mut Context<'_>, target: Target) -> Result<()> {
    LegalizeTypes::default().legalize(cx, target)
}

impl LegalizeTypes {
    fn keeps(&self, node: &str) -> bool {
        self.keep.iter().any(|name| name == node)
    }

    /// Whether `keep` names a node or one of its operands.
    fn spares(&self, graph: &Graph, id: NodeId) -> bool {
        graph[id].operands.iter().map(|value| value.node).chain([id]).any(|id| self.keeps(&graph[id].name))
    }

    fn legalize(&self, cx: &mut Context<'_>, target: Target) -> Result<()> {
        missing::replace_missing_types(cx, target, self)?;
        let first_new: Vec<_> = cx.module().graphs().map(|(_, graph)| graph.id_bound()).collect();
        let is_newer = cx.module().producer() > target.release().graph_version();
        let report = RefCell::default();
        let rule = OneNode { target, options: self, is_newer, report: &report };
        rewrite_reachable(cx, &rule)?;
        if target.device() == Device::Gpu {
            let host = ToTheHost { target, pinned: RefCell::default() };
            rewrite_reachable(cx, &host)?;
            let pinned = host.pinned.into_inner();
            if !pinned.is_empty() {
                cx.notice(format!(
                    "{target} has no kernels for these, now pinned to the CPU: {}",
                    listed(&pinned)
                ));
                rewrite_reachable(cx, &rule)?;
            }
        }
        let report = report.into_inner();
        if report.narrowed {
            let mut plan = Plan::default();
            for ((function, graph), first_new) in cx.module().graphs().zip(first_new) {
                let part = shapes::plan(graph, first_new, target, &|id| self.keeps(&graph[id].name));
                plan.graphs.insert(function.cloned(), part);
            }
            plan.apply(cx, Casts(Some(target)), Accuracy::Exact)?;
        }
        if !report.unproven.is_empty() {
            cx.notice(format!(
                "{target} needs i32 where the range is not known before the run, so values beyond {} would wrap: at {}; \
                 `legalize-types(guard)` checks them at run time",
                i32::MAX,
                listed(&report.unproven),
            ));
        }
        if !report.lossy.is_empty() {
            cx.notice(format!(
                "{target} runs these in a narrower type, with a loss: {}",
                listed(&report.lossy)
            ));
        }
        Ok(())
    }
}

fn graph_of<'a>(module: &'a Module, function: Option<&Name>) -> &'a Graph {
    function.map_or(&module.main, |name| &module.functions[name].body)
}

/// A node as messages name it.
fn place(function: Option<&Name>, node: &Node) -> String {
    function.map_or_else(|| format!("`{}`", node.name), |function| format!("`{}` in `{function}`", node.name))
}

/// Refuses a name that no node of the module has.
fn require_nodes(module: &Module, names: &[String]) -> Result<()> {
    let is_missing = |name: &&String| module.graphs().all(|(_, graph)| graph.find(name).is_none());
    names.iter().find(is_missing).map_or(Ok(()), |name| Err(no_node(module, name)))
}

fn no_node(module: &Module, name: &str) -> Diagnostic {
    let nodes = module.graphs().flat_map(|(_, graph)| graph.nodes());
    let help = did_you_mean(name, nodes.map(|(_, node)| node.name.as_str()));
    Diagnostic::new(1, format!("there is no node named `{name}`"))
        .help(help.unwrap_or_else(|| "`regraft convert MODEL out.rg` shows the nodes".into()))
}

/// The attributes with `i32` for every `i64` index, if the target takes those and not the node's own.
pub(crate) fn other_index_types(target: Target, node: &Node) -> Option<Attrs> {
    let (signature, mut attrs) = (ops::signature(&node.op)?, node.attrs.clone());
    for def in &signature.attrs {
        let is_wide = signature.value(&node.attrs, def.name) == Some(&DType::I64.into());
        if is_wide && classes::of_attr(signature, def, DType::I64) == Some(classes::Class::Index) {
            attrs.insert(def.name, DType::I32);
        }
    }
    (!takes_types(target, &node.op, &node.attrs) && takes_types(target, &node.op, &attrs)).then_some(attrs)
}
