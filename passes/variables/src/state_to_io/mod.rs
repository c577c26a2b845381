mod order;
mod thread;
mod updates;

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use self::thread::{Purified, Threader};
use crate::draft::{Draft, first_free};
use crate::handles::{Access, Handles, InstanceId, Reach, StateId, Usage};
use crate::promotion::{Promotion, choose_variables, evaluate, source_of_change};
use crate::timing::walk_on;

/// Turns each variable that a call writes into an input and an output, so that the model is a pure function.
///
/// The variable `rnn/h` becomes the input `rnn_h_in` and the output `rnn_h_out`, which the caller feeds back.
/// The constant `rnn_h_initial` holds the first state, and is the input's default. Assignments, additions,
/// subtractions and scatters become ordinary ops, also in called functions and in `If`, `Case` and `While`.
/// Variables that are only read stay, for `freeze`.
///
/// It refuses, naming the variable, if nothing orders two writes, or a read and a write, or if a write has no
/// ordinary op, as an optimizer's has not.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct StateToIo {
    /// The variables to take, each by its name or by a scope. The default is all that a call writes.
    only: Vec<String>,
    /// The variables or scopes to leave as they are.
    except: Vec<String>,
}

inventory::submit! { PassInfo::module::<StateToIo>("state-to-io") }

/// What the parts of the pass share.
struct Job<'a> {
    promotion: Promotion<'a>,
    /// What a call runs.
    running: Reach,
    /// The chosen variables, with their element types.
    states: BTreeMap<StateId, DType>,
}

impl Pass for StateToIo {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
        let promotion = Promotion { module, handles, goal: "an input and an output" };
        let running = handles.reach(module.main.needed_by_call());
        let is_written = |&state: &StateId| {
            handles.accesses(state, &running).any(|it| matches!(it.usage, Usage::Write | Usage::Escape))
        };
        let chosen = choose_variables(module, handles, &self.only, &self.except)?;
        let states = chosen
            .into_iter()
            .filter(is_written)
            .map(|state| (state, promotion.contents(state).dtype))
            .collect();
        let job = Job { promotion, running, states };
        if job.states.is_empty() {
            return Ok(());
        }
        job.check_accesses()?;

        let mut functions = BTreeMap::new();
        let mut purified = FxHashMap::<InstanceId, Purified>::default();
        for instance in job.running.instances() {
            let Some(original) = &handles[instance].function else { continue };
            let is_taken = |name: &str| module.functions.contains_key(name) || functions.contains_key(name);
            let name = first_free(&format!("{original}_pure"), is_taken);
            if let Some((function, writes)) = Threader::new(&job, instance, &purified)?.function()? {
                functions.insert(name.clone(), function);
                purified.insert(instance, Purified { name, writes });
            }
        }
        let (main, notices) = job.main(Threader::new(&job, handles.main(), &purified)?)?;
        notices.iter().for_each(|notice| cx.notice(notice));

        let count = job.states.len();
        let module = cx.module_mut();
        module.main = main;
        module.functions.extend(functions);
        widen_inputs(cx, count)
    }
}

impl Job<'_> {
    fn check_accesses(&self) -> Result<()> {
        let Promotion { module, handles, .. } = self.promotion;
        for &state in self.states.keys() {
            for Access { site, usage } in handles.accesses(state, &self.running) {
                let (graph, in_main) =
                    (handles.graph(module, site.instance), site.instance == handles.main());
                let results = (0..graph[site.node].results.len()).map(|port| site.node.result(port));
                let mut values = results.chain(graph[site.node].operands.iter().copied());
                let names_it = |value: Value| handles.named_by(site.instance, value).contains(&state);
                let is_exposed = |value: Value| {
                    let mut outputs = graph.interface().outputs.iter();
                    graph.is_fed(value) || !graph.ty(value).is_ref && outputs.any(|port| port.value == value)
                };
                let why = match usage {
                    Usage::Escape => "its handle goes where it cannot be followed",
                    Usage::Define if !in_main => "it is defined inside a function",
                    _ if values
                        .clone()
                        .any(|it| names_it(it) && handles.named_by(site.instance, it).len() > 1) =>
                    {
                        "one handle names either it or something else"
                    }
                    _ if in_main && values.any(|it| names_it(it) && is_exposed(it)) => {
                        "callers feed it, or fetch its handle"
                    }
                    _ => continue,
                };
                return Err(self.promotion.refuse(520, state, site, why).help(self.leave_out(state)));
            }
        }
        Ok(())
    }

    fn leave_out(&self, state: StateId) -> String {
        format!(
            "to keep it as a variable, use `state-to-io(except=[\"{}\"])`",
            self.promotion.handles[state].name
        )
    }

    /// The new main graph, and what the user has to know of it.
    fn main(&self, mut threader: Threader<'_>) -> Result<(Graph, Vec<String>)> {
        let (mut notices, mut stems) = (Vec::new(), Vec::new());
        for &state in self.states.keys() {
            let (name, draft) = (&self.promotion.handles[state].name, &mut threader.draft);
            let stem = first_free(&identifier(name), |stem| is_taken(draft, stem));
            let Type { dtype, shape, .. } = self.promotion.contents(state);
            let (input, start) = match self.initial_value(state)? {
                Some(value) => {
                    let initial = draft.add(&format!("{stem}_initial"), Node::constant(value))?;
                    let input = Node::new("PlaceholderWithDefault", [initial.result(0)]);
                    (input, format!("it starts as `{stem}_initial`"))
                }
                None => (Node::new("Placeholder", []), "the model has no first value for it".into()),
            };
            let key = format!("{stem}_in");
            let input = input.with_attr("dtype", dtype).with_attr("shape", shape);
            let value = draft.add(&key, input)?.result(0);
            draft.interface.inputs.push(ir::Port { key: key.into(), value });
            threader.start(state, value);
            notices
                .push(format!("`{name}` is now the input `{stem}_in` and the output `{stem}_out`; {start}"));
            stems.push(stem);
        }
        threader.rewrite()?;
        for (&state, stem) in self.states.keys().zip(stems) {
            let (key, last) = (format!("{stem}_out"), threader.last(state));
            let value = threader.draft.add(&key, Node::new("Identity", [last]))?.result(0);
            threader.draft.interface.outputs.push(ir::Port { key: key.into(), value });
        }
        self.remove_leftovers(&mut threader.draft)?;
        Ok((threader.draft.finish()?, notices))
    }

    /// What the first call would have found in the variable, if the model says.
    fn initial_value(&self, state: StateId) -> Result<Option<Tensor>> {
        let Promotion { module, handles, .. } = self.promotion;
        let graph = &module.main;
        let setup = handles.reach(graph.needed_by(graph.interface().initializers.iter().copied()));
        let writes: Vec<_> = handles.accesses(state, &setup).filter(|it| it.usage == Usage::Write).collect();
        let assignment = match writes[..] {
            [] => {
                for (saved, id) in
                    module.saved.iter().flat_map(|it| handles.definitions(state).map(move |id| (it, id)))
                {
                    if let Some(value) = saved.value(&graph[id])? {
                        return Ok(Some(value));
                    }
                }
                graph.find(&format!("{}/Assign", handles[state].name))
            }
            [only] if only.site.instance == handles.main() => Some(only.site.node),
            _ => None,
        };
        let value = assignment.and_then(|id| match (graph[id].op.as_str(), &graph[id].operands[..]) {
            ("Assign" | "AssignVariableOp", &[target, value]) if is_variable(&graph[target.node]) => {
                (handles.named_by(handles.main(), target) == [state]).then_some(value)
            }
            _ => None,
        });
        let value = value.filter(|&value| source_of_change(module, value).is_none());
        Ok(value.and_then(|value| evaluate(module, &[value]).ok()?.pop()))
    }

    /// Removes what else used the variables, such as an optimizer. One that a saver holds stays with it.
    fn remove_leftovers(&self, draft: &mut Draft) -> Result<()> {
        let Promotion { module, handles, .. } = self.promotion;
        let (graph, interface) = (&module.main, module.main.interface());
        let upkeep = graph.needed_by(interface.initializers.iter().chain(&interface.kept).copied());
        let mut reached = vec![false; graph.id_bound()];
        for &state in self.states.keys() {
            let accesses = handles.accesses(state, &self.running);
            let mut shared =
                accesses.filter(|it| it.site.instance == handles.main() && it.usage != Usage::Define);
            if let Some(access) = shared.find(|access| upkeep[access.site.node.index()]) {
                let why = "a call shares this use of it with an initializer or the saver";
                return Err(self.promotion.refuse(520, state, access.site, why).help(self.leave_out(state)));
            }
            for id in handles.definitions(state) {
                reached[id.index()] = true;
                walk_on(graph, id, |user| !std::mem::replace(&mut reached[user.index()], true));
            }
        }
        let others = graph.nodes().map(|(id, _)| id).filter(|id| !reached[id.index()]);
        let (mut pending, mut staying) =
            (Vec::from_iter(others.chain(draft.interface.nodes())), vec![false; graph.id_bound()]);
        while let Some(id) = pending.pop() {
            if id.index() >= staying.len() || !std::mem::replace(&mut staying[id.index()], true) {
                pending.extend(draft[id].predecessors());
            }
        }
        graph.nodes().filter(|(id, _)| !staying[id.index()]).for_each(|(id, _)| draft.remove(id));
        Ok(())
    }
}

/// A name that can be a signature's key and a Python argument.
fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

fn is_taken(draft: &Draft, stem: &str) -> bool {
    let ports = || draft.interface.inputs.iter().chain(&draft.interface.outputs);
    let names = ["in", "out", "initial"].map(|suffix| format!("{stem}_{suffix}"));
    names.iter().any(|name| draft.free_name(name) != *name || ports().any(|port| port.key == *name))
}

/// An assignment may change a variable's shape, and the last `count` inputs have to take what the outputs give.
fn widen_inputs(cx: &mut Context<'_>, count: usize) -> Result<()> {
    cx.infer_types()?;
    let graph = &cx.module().main;
    let ir::Interface { inputs, outputs, .. } = graph.interface();
    let pairs = inputs.iter().rev().zip(outputs.iter().rev()).take(count);
    let resized =
        pairs.filter(|(old, new)| !graph.ty(old.value).shape.is_compatible(&graph.ty(new.value).shape));
    let widened = resized
        .map(|(old, new)| (old.value.node, graph.ty(old.value).shape.join(&graph.ty(new.value).shape)));
    for (id, shape) in widened.collect::<Vec<_>>() {
        cx.edit(None, |editor| {
            editor.rewrite(id, |patch| {
                patch.node_mut(id).attrs.insert("shape", shape.without_symbols());
                Ok(())
            })
        })?;
    }
    cx.infer_types()
}
