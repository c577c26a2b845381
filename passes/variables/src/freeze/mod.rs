mod initial;
mod observed;
mod plan;
mod refusals;
mod steps;
mod values;
mod vocabularies;

use regraft_pass::prelude::*;

use self::plan::Plan;
use crate::handles::{Handles, Reach, Site, StateId, Usage};
use crate::promotion::choose_variables;

/// Replaces variables with constants that hold their values from the checkpoint.
///
/// It takes reference and resource variables, wherever they are read: in called functions, in `If`, `Case` and
/// `While`, and in `Switch` branches and `Enter` loops. Without a checkpoint, a constant initializer gives the
/// value. What else uses them goes: the optimizer, the initializers and, once no variable is left, the saver.
/// Tables keep their initializers, and the vocabulary files that those read are put into the graph.
///
/// It refuses, naming the variable, if a value that is needed is missing, if a write to the variable can reach
/// an output, or if its handle is passed to an unknown op. Writes that nothing reads are dropped and reported.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct Freeze {
    /// The variables to freeze, each by its name or by a scope such as `encoder`. The default is all.
    only: Vec<String>,
    /// The variables or scopes to leave as they are.
    except: Vec<String>,
}

inventory::submit! { PassInfo::module::<Freeze>("freeze") }

/// What the parts of the pass share.
struct Job<'a> {
    module: &'a Module,
    handles: &'a Handles,
    /// The chosen variables that are in use, sorted.
    frozen: Vec<StateId>,
    /// What a call or an initializer runs.
    running: Reach,
}

impl Pass for Freeze {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        vocabularies::embed(cx)?;
        let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
        let (graph, chosen) = (&module.main, choose_variables(module, handles, &self.only, &self.except)?);
        let initializers = useful_initializers(graph, handles, &chosen);
        let mut interface = ir::Interface { initializers, kept: Vec::new(), ..graph.interface().clone() };
        let running = handles.reach(graph.needed_by(interface.nodes()));
        let used = handles.variables().map(|(id, _)| id);
        let used = used.filter(|&id| handles.accesses(id, &running).next().is_some());
        let (frozen, left): (Vec<_>, Vec<_>) = used.partition(|id| chosen.contains(id));
        let job = Job { module, handles, frozen, running };

        refusals::check_accesses(&job, &job.running)?;
        let keeps_saver = !left.is_empty();
        if keeps_saver {
            let can_stay =
                |&id: &NodeId| refusals::check_accesses(&job, &handles.reach(graph.needed_by([id]))).is_ok();
            interface.kept = graph.interface().kept.iter().copied().filter(can_stay).collect();
        } else {
            refusals::check_other_saved_state(&job)?;
        }
        if chosen.is_empty() || keeps_saver && job.frozen.is_empty() {
            return Ok(());
        }
        let values = values::find(&job, &|notice| cx.notice(notice))?;
        let staying = graph.needed_by(interface.nodes());
        let plan = Plan::new(&job, &handles.reach(staying.clone()), values)?;
        let going = handles.variables().map(|(id, _)| id).filter(|&id| !keeps_saver || job.is_frozen(id));
        let obsolete = downstream(graph, going.flat_map(|id| handles.definitions(id)).collect());
        let called_before = called_functions(module);

        let module = cx.module_mut();
        module.main.set_interface(interface);
        module.saved = module.saved.take().filter(|_| keeps_saver);
        cx.edit(None, |editor| editor.retain(|id| staying[id.index()] || !obsolete[id.index()]))?;
        plan.apply(cx)?;
        tidy(cx.module_mut(), &called_before);
        Ok(())
    }
}

impl Job<'_> {
    fn is_frozen(&self, state: StateId) -> bool {
        self.frozen.binary_search(&state).is_ok()
    }

    /// Whether a node that changes state changes only frozen variables, and gives nothing but their references.
    fn can_drop(&self, site: Site) -> bool {
        let graph = self.handles.graph(self.module, site.instance);
        let node = &graph[site.node];
        let names = node.operands.iter().map(|&operand| self.handles.named_by(site.instance, operand));
        let mut changed = names.enumerate().filter(|(position, names)| {
            !names.is_empty() && Usage::of(graph, node, *position) != Usage::Dereference
        });
        node.results.iter().all(|ty| ty.is_ref)
            && changed.all(|(_, names)| names.iter().all(|&state| self.is_frozen(state)))
    }
}

/// The initializers, without those that only set a chosen variable which nothing else uses.
fn useful_initializers(graph: &Graph, handles: &Handles, chosen: &FxHashSet<StateId>) -> Vec<NodeId> {
    let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
    let mut groups: Vec<_> = graph.interface().initializers.iter().rev().copied().collect();
    while let Some(id) = groups.pop() {
        match graph[id].op.as_str() {
            _ if !seen.insert(id) => {}
            "NoOp" => groups.extend(graph[id].controls.iter().rev()),
            _ => steps.push(id),
        }
    }
    let assigned = |id: NodeId| match values::assignment(&graph[id]) {
        Some((target, _)) => handles.named_by(handles.main(), target),
        None => &[],
    };
    let others = ir::Interface {
        initializers: steps
            .iter()
            .copied()
            .filter(|&id| !matches!(assigned(id), [one] if chosen.contains(one)))
            .collect(),
        kept: Vec::new(),
        ..graph.interface().clone()
    };
    let used = handles.reach(graph.needed_by(others.nodes()));
    let is_idle =
        |&id: &NodeId| matches!(assigned(id), &[one] if handles.accesses(one, &used).next().is_none());
    if steps.iter().any(is_idle) {
        steps.into_iter().filter(|id| !is_idle(id)).collect()
    } else {
        graph.interface().initializers.clone()
    }
}

/// By [`NodeId::index`], whether a node is among `stack` or depends on one that is.
fn downstream(graph: &Graph, mut stack: Vec<NodeId>) -> Vec<bool> {
    let mut reached = vec![false; graph.id_bound()];
    while let Some(id) = stack.pop() {
        if !std::mem::replace(&mut reached[id.index()], true) {
            stack.extend(graph.uses(id).iter().map(|edge| edge.user));
        }
    }
    reached
}

fn called_functions(module: &Module) -> FxHashSet<Name> {
    let (mut called, mut graphs) = (FxHashSet::default(), vec![&module.main]);
    while let Some(graph) = graphs.pop() {
        let names = graph.nodes().flat_map(|(_, node)| module.callees(node));
        graphs.extend(
            names.filter(|&name| called.insert(name.clone())).map(|name| &module.functions[name].body),
        );
    }
    called
}

/// Drops the initializers that have nothing left to do, and the functions that freezing left without callers.
fn tidy(module: &mut Module, called_before: &FxHashSet<Name>) {
    let mut interface = module.main.interface().clone();
    let needed = module.main.needed_by(interface.initializers.iter().copied());
    let mut setup = module.main.nodes().filter(|(id, _)| needed[id.index()]);
    if !setup.any(|(_, node)| ops::effects(module, node).is_observable()) {
        interface.initializers.clear();
    }
    drop(setup);
    module.main.set_interface(interface);

    // A function that nothing called may be another's gradient or alternative, and needs its own callees.
    let called = called_functions(module);
    let mut going: FxHashSet<_> = called_before.difference(&called).cloned().collect();
    let mut staying: Vec<_> = module.functions.keys().filter(|&name| !going.contains(name)).collect();
    while let Some(name) = staying.pop() {
        let callees = module.functions[name].body.nodes().flat_map(|(_, node)| module.callees(node));
        staying.extend(callees.filter(|&callee| going.remove(callee)));
    }
    module.functions.retain(|name, _| !going.contains(name));
}
