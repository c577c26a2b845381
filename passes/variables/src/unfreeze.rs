use regraft_pass::prelude::*;

use crate::draft::Draft;
use crate::handles::{Handles, Usage};
use crate::promotion::{covers, evaluate, require_matches, source_of_change};
use crate::timing::{is_nested, walk_back};

/// Turns constants and computed tensors into variables, whose values go to a checkpoint.
///
/// This lets a frozen model be trained again, and moves its weights out of the graph. Written as a `.meta` or
/// a SavedModel, the result has a saver, and its new floating-point variables are trainable. Each variable
/// has the name of the node that it replaces, which is also its key.
///
/// By default it takes the main graph's floating-point constants that are large enough to be weights.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct Unfreeze {
    /// The tensors to take, whatever their size and type, or scopes whose weights to take. A computed tensor
    /// is computed once, and must not depend on an input.
    only: Vec<String>,
    /// The constants or scopes to leave as they are.
    except: Vec<String>,
    /// How many elements a constant needs to count as a weight. The default is 2, which leaves scalars out.
    min_elements: usize,
}

impl Default for Unfreeze {
    fn default() -> Self {
        Unfreeze { only: Vec::new(), except: Vec::new(), min_elements: 2 }
    }
}

inventory::submit! { PassInfo::module::<Unfreeze>("unfreeze") }

impl Pass for Unfreeze {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let (module, graph) = (cx.module(), &cx.module().main);
        let chosen = self.choose(cx)?;
        if chosen.is_empty() {
            return Ok(());
        }
        let computed: Vec<_> = chosen.iter().copied().filter(|&it| graph.constant(it).is_none()).collect();
        let tensors = if computed.is_empty() { Vec::new() } else { evaluate(module, &computed)? };
        let tensors: FxHashMap<_, _> = computed.iter().copied().zip(tensors).collect();

        let (mut draft, mut saved) = (Draft::of(graph), Vec::new());
        for &value in &chosen {
            let tensor = graph.constant(value).unwrap_or_else(|| &tensors[&value]);
            saved.push((promote(graph, &mut draft, value, tensor)?, tensor.clone()));
        }
        let main = without_sources(graph, &computed, draft.finish()?)?;
        let bytes: usize = saved.iter().map(|(_, it)| it.len() * it.dtype().byte_size().unwrap_or(0)).sum();
        cx.notice(format!("made {} variable(s), of {bytes} bytes in all", saved.len()));
        let module = cx.module_mut();
        module.main = main;
        saved.into_iter().for_each(|(name, tensor)| module.save_value(name, tensor));
        Ok(())
    }
}

impl Unfreeze {
    fn choose(&self, cx: &Context<'_>) -> Result<Vec<Value>> {
        let (module, graph) = (cx.module(), &cx.module().main);
        let names: Vec<_> = graph.nodes().map(|(_, node)| node.name.as_str()).collect();
        require_matches(self.only.iter().chain(&self.except), &names, "tensor")?;
        let (is_nested, in_call) = (is_nested(graph)?, graph.needed_by_call());
        let upkeep =
            graph.needed_by(graph.interface().initializers.iter().chain(&graph.interface().kept).copied());
        let is_weight = |tensor: &Tensor| tensor.dtype().is_float() && tensor.len() >= self.min_elements;
        let (mut chosen, mut left) = (Vec::new(), 0);
        for (id, node) in graph.nodes().filter(|(_, node)| !is_variable(node)) {
            let is_among = |patterns: &[String]| patterns.iter().any(|it| covers(it, &node.name));
            if is_among(&self.except) {
                continue;
            }
            if self.only.iter().any(|name| name.trim_end_matches(":0") == node.name) {
                // It stands for a variable already.
                if node.op == "ReadVariableOp" {
                    continue;
                }
                require_fixed(cx, id, is_nested[id.index()])?;
                chosen.push(id.result(0));
            } else if (self.only.is_empty() || is_among(&self.only))
                && in_call[id.index()]
                && !upkeep[id.index()]
                && graph.constant(id.result(0)).is_some_and(is_weight)
            {
                left += usize::from(is_nested[id.index()]);
                chosen.extend((!is_nested[id.index()]).then_some(id.result(0)));
            }
        }
        let bodies = module.functions.values().flat_map(|function| function.body.nodes());
        left +=
            bodies.filter(|(_, node)| self.only.is_empty() && node.literal().is_some_and(is_weight)).count();
        if left > 0 {
            cx.notice(format!("{left} weight(s) within functions, branches or loops stay constant"));
        }
        Ok(chosen)
    }
}

fn require_fixed(cx: &Context<'_>, id: NodeId, is_nested: bool) -> Result<()> {
    let (module, handles) = (cx.module(), cx.analysis::<Handles>()?);
    let (graph, node) = (&module.main, &module.main[id]);
    let running = ir::Interface { kept: Vec::new(), ..graph.interface().clone() };
    let (running, sources) = (handles.reach(graph.needed_by(running.nodes())), graph.needed_by([id]));
    let changes =
        |state| handles.accesses(state, &running).any(|it| matches!(it.usage, Usage::Write | Usage::Escape));
    let written = handles.variables().filter(|&(state, _)| changes(state));
    let written = written.flat_map(|(state, _)| handles.definitions(state)).find(|it| sources[it.index()]);
    let why = match (&node.results[..], source_of_change(module, id.result(0)).or(written)) {
        ([ty], None) if !ty.dtype.is_handle() && !ty.is_ref && !is_nested => return Ok(()),
        ([_], Some(source)) => format!("`{}` makes it differ from run to run", graph[source].name),
        ([_], None) if is_nested => "it lies within a branch or a loop".into(),
        _ => "it is not one tensor of data".into(),
    };
    let error = Diagnostic::new(540, format!("cannot make `{}` a variable: {why}", node.name));
    Err(ir::text::show_node(error, graph, id, ir::text::Mark::Op, "")
        .help("name a tensor that follows from constants, and from variables that nothing writes"))
}

/// Returns the variable's name. That of an output has to go on giving a tensor, so its variable gets another.
fn promote(graph: &Graph, draft: &mut Draft, value: Value, tensor: &Tensor) -> Result<Name> {
    let (id, old) = (value.node, &graph[value.node]);
    let name = if graph.is_pinned(id) {
        draft.free_name(&format!("{}/variable", old.name))
    } else {
        old.name.clone()
    };
    let read_name = if name == old.name {
        draft.free_name(&format!("{name}/Read/ReadVariableOp"))
    } else {
        old.name.clone()
    };
    draft.rename(id, read_name);
    let variable = Node::new("VarHandleOp", [])
        .with_attr("dtype", tensor.dtype())
        .with_attr("shape", tensor.shape())
        .with_attr("shared_name", name.as_str());
    let variable = draft.add(&name, Node { device: old.device.clone(), ..variable })?;
    draft
        .replace(id, Node::new("ReadVariableOp", [variable.result(0)]).with_attr("dtype", tensor.dtype()))?;
    Ok(name)
}

/// Removes from `new` the nodes of `old` that did nothing but compute `values`.
fn without_sources(old: &Graph, values: &[Value], mut new: Graph) -> Result<Graph> {
    let mut sources = FxHashSet::default();
    values.iter().for_each(|value| walk_back(old, value.node, |id| sources.insert(&old[id].name)));
    let others = new.nodes().filter(|(_, node)| !sources.contains(&node.name) || is_variable(node));
    let mut staying = vec![false; new.id_bound()];
    let mut pending: Vec<_> = others.map(|(id, _)| id).chain(new.interface().nodes()).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut staying[id.index()], true) {
            pending.extend(new[id].predecessors());
        }
    }
    ir::Rewriter::new(&mut new, &ops::TensorFlow).retain(|id| staying[id.index()])?;
    Ok(new)
}
