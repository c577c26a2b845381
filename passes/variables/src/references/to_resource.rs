use regraft_pass::prelude::*;

use super::{TWINS, convertible, forward, no_twin, redefine, restores, uses, writes};
use crate::draft::{Draft, with_op};
use crate::handles::{Handles, StateId, Usage};
use crate::promotion::Promotion;
use crate::timing::{
    branch, branches_of, consumers, consumers_through, is_fetched, is_nested, is_view, walk_on,
};

/// Turns reference variables into resource variables, which functions and TensorFlow 2 can use.
///
/// Assignments, scatters and optimizers become their resource twins. Every node keeps its name, so savers,
/// initializers and checkpoint keys work as before. A node that saw a write through a reference's shared
/// memory gets a read of its own after that write.
///
/// It refuses, naming the variable, if an op has no twin, or if a write shows where no read can be placed.
#[derive(Deserialize, Describe)]
struct RefToResource;

inventory::submit! { PassInfo::module::<RefToResource>("ref-to-resource") }

const HANDLE: Type = Type::of(DType::Resource);

struct Converter<'a> {
    promotion: Promotion<'a>,
    graph: &'a Graph,
    draft: Draft,
    is_nested: Vec<bool>,
    /// The handle that stands for a write's result.
    after_write: FxHashMap<Value, Value>,
}

impl Pass for RefToResource {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
        let promotion = Promotion { module, handles, goal: "a resource variable" };
        let (graph, states) = (&module.main, convertible(&promotion, true)?);
        if states.is_empty() {
            return Ok(());
        }
        let mut converter = Converter {
            promotion,
            graph,
            draft: Draft::of(graph),
            is_nested: is_nested(graph)?,
            after_write: <_>::default(),
        };
        let uses: FxHashMap<_, _> = uses(&promotion, &states).into_iter().map(|it| (it.0, it)).collect();
        let order = graph.topological_order()?;
        let in_order = || order.iter().filter_map(|id| uses.get(id).copied());
        for (id, usage, state) in in_order() {
            converter.convert(id, usage, state)?;
        }
        // A loop's Merge comes before the write that it takes.
        in_order().filter(|&(id, ..)| graph[id].is_merge()).for_each(|(id, ..)| converter.take_handles(id));
        let in_call = graph.needed_by_call();
        states.iter().try_for_each(|&state| converter.place_reads(state, &in_call))?;
        cx.module_mut().main = converter.draft.finish()?;
        Ok(())
    }
}

impl Converter<'_> {
    fn convert(&mut self, id: NodeId, usage: Usage, state: StateId) -> Result<()> {
        let (graph, old) = (self.graph, &self.graph[id]);
        self.take_handles(id);
        match usage {
            Usage::Define => return redefine(&mut self.draft, id, "VarHandleOp"),
            Usage::Forward => {
                forward(&mut self.draft, id, old.op.trim_start_matches("Ref").into(), &HANDLE);
                return Ok(());
            }
            _ => {}
        }
        let listed = TWINS.iter().find(|(reference, _)| old.op == *reference);
        let op = listed.map_or_else(|| format!("Resource{}", old.op), |&(_, resource)| resource.into());
        ops::signature(&op).ok_or_else(|| no_twin(&self.promotion, state, id))?;
        let mut new = with_op(&self.draft[id], &op);
        // Older releases lack it.
        new.attrs.remove("validate_shape");
        let is_initializer = old.name.strip_suffix("/Assign") == Some(&self.promotion.handles[state].name);
        let is_upkeep = old.op == "Assign" && (is_initializer || restores(graph, old));
        if !old.results[0].is_ref || is_upkeep && !graph.is_used(id.result(0)) {
            return self.draft.replace(id, new);
        }

        // Callers and collections may name the write's result, so the name goes to a read that follows it.
        let variable = new.operands[0];
        let write = self.draft.add_for(id, new)?.node;
        self.draft[id].controls = [write].into_iter().collect();
        if graph.users(id.result(0)).any(|user| !self.only_dereferences(user, id.result(0))) {
            let handle = self.draft.add_for(id, Node::new("Identity", [variable]))?;
            self.after_write.insert(id.result(0), handle);
        }
        self.draft.replace(id, read(variable, old.results[0].dtype))
    }

    fn only_dereferences(&self, user: NodeId, value: Value) -> bool {
        let mut operands = self.graph[user].operands.iter().enumerate();
        operands.all(|(position, &operand)| operand != value || self.dereferences(user, position))
    }

    fn dereferences(&self, user: NodeId, position: usize) -> bool {
        let node = &self.graph[user];
        !self.graph.ty(node.operands[position]).is_ref
            || self.promotion.module.functions.contains_key(&node.op)
            || Usage::of(self.graph, node, position) == Usage::Dereference
    }

    fn take_handles(&mut self, id: NodeId) {
        for (position, operand) in self.graph[id].operands.iter().enumerate() {
            if let Some(&handle) = self.after_write.get(operand).filter(|_| !self.dereferences(id, position))
            {
                self.draft[id].operands[position] = handle;
            }
        }
    }

    /// Gives every node that took the value behind a reference a read, at the time at which it would have looked.
    fn place_reads(&mut self, state: StateId, in_call: &[bool]) -> Result<()> {
        let (graph, handles) = (self.graph, self.promotion.handles);
        let followers = |across_rounds: bool| {
            let of = |write: NodeId| {
                let mut found = FxHashSet::default();
                walk_on(graph, write, |id| (across_rounds || !graph[id].is_back_edge()) && found.insert(id));
                (write, found)
            };
            writes(&self.promotion, state).into_iter().map(of).collect::<Vec<_>>()
        };
        // A whole loop follows a write in it, which would hide their order within one round.
        let (writes, within_a_round) = (followers(true), followers(false));
        // The writes that `late` waits for, and `early` does not.
        let between = |early: NodeId, late: NodeId| {
            let is_between = move |(write, after): &&(NodeId, FxHashSet<NodeId>)| {
                after.contains(&late) && *write != early && !after.contains(&early)
            };
            writes.iter().chain(&within_a_round).filter(is_between)
        };
        let mut sources: Vec<_> = handles[state].accesses.iter().map(|access| access.site.node).collect();
        sources.dedup();
        let references =
            sources.iter().flat_map(|&id| (0..graph[id].results.len()).map(move |at| id.result(at)));
        let references = references.filter(|&value| handles.named_by(handles.main(), value).contains(&state));
        // Each value that shows the variable's memory, with the reference that it came from.
        let mut pending: Vec<_> = references.map(|value| (value, value)).collect();
        while let Some((value, reference)) = pending.pop() {
            let mut late_writes = writes.iter().filter(|(write, after)| {
                in_call[write.index()] && *write != value.node && !after.contains(&value.node)
            });
            if let Some(&(write, _)) = late_writes.find(|_| is_fetched(graph, value.node)) {
                return Err(self.shows_write(state, value.node, write));
            }
            let mut users: Vec<_> = graph.users(value).filter(|_| !graph.is_fed(value)).collect();
            users.sort();
            users.dedup();
            for user in users {
                let taken = |&at: &usize| graph[user].operands[at] == value && self.dereferences(user, at);
                let positions: Vec<_> = (0..graph[user].operands.len()).filter(taken).collect();
                if positions.is_empty() {
                    continue;
                }
                if graph[user].op == "Identity" {
                    pending.push((user.result(0), reference));
                } else if is_view(&graph[user]) {
                    let mut late = consumers(graph, user)
                        .into_iter()
                        .flat_map(|it| between(user, it).map(move |w| (it, w.0)));
                    if let Some((consumer, write)) = late.find(|&(it, write)| self.can_meet(user, write, it))
                    {
                        return Err(self.shows_write(state, consumer, write));
                    }
                }
                let missed: Vec<_> = between(value.node, user).collect();
                if missed.is_empty() && self.draft.ty(value).dtype != DType::Resource {
                    continue;
                }
                let is_late =
                    |id: NodeId| missed.iter().any(|(write, after)| *write == id || after.contains(&id));
                let mut new = read(self.handle(reference), graph.ty(value).dtype);
                new.controls.extend((self.draft.ty(value).dtype != DType::Resource).then_some(value.node));
                if graph[user].op == "Identity" {
                    self.draft.replace(user, new)?;
                    continue;
                }
                for &other in
                    graph[user].operands.iter().filter(|it| is_late(it.node) && !graph[user].is_merge())
                {
                    new.controls.push(self.draft.anchor(other)?);
                }
                // A write has handed its name on, and its operands are with the node that it now waits for.
                let is_split = self.draft[user].op == "ReadVariableOp";
                let taker = if is_split { self.draft[user].controls[0] } else { user };
                let fresh = self.draft.add_for(taker, new)?;
                positions.into_iter().for_each(|position| self.draft[taker].operands[position] = fresh);
            }
        }
        Ok(())
    }

    /// Whether a view can reach a consumer in a run that makes a write, and not only by the other branch.
    fn can_meet(&self, view: NodeId, write: NodeId, consumer: NodeId) -> bool {
        let taken = branches_of(self.graph, write, &self.is_nested);
        let is_open = |value| {
            branch(self.graph, value, &self.is_nested)
                .is_none_or(|(condition, side)| taken.iter().all(|it| it.0 != condition || it.1 == side))
        };
        consumers_through(self.graph, view, is_open).contains(&consumer)
    }

    /// The handle that took the place of a reference.
    fn handle(&self, reference: Value) -> Value {
        match &self.draft[reference.node] {
            read if read.op == "ReadVariableOp" => read.operands[0],
            _ => reference,
        }
    }

    fn shows_write(&self, state: StateId, id: NodeId, write: NodeId) -> Diagnostic {
        let (name, write) = (&self.graph[id].name, &self.graph[write].name);
        let why = format!("`{name}` sees the write `{write}` only because it shares the variable's memory");
        (self.promotion.refuse(532, state, self.promotion.in_main(id), &why))
            .help("read the variable after the write, with `read_value()`, and export the model again")
    }
}

fn read(handle: Value, dtype: DType) -> Node {
    Node::new("ReadVariableOp", [handle]).with_attr("dtype", dtype)
}
