use regraft_ir::{
    Diagnostic, Function, Graph, Interface, Name, Node, NodeId, Port, Result, Target, Type, Value,
    did_you_mean,
};
use regraft_proto::op_def::ArgDef;
use regraft_proto::{FunctionDef, Message};
use regraft_tensor::DType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CARRIED, INDEX_ATTR, TYPE_ATTR, is_list};
use crate::code;
use crate::graph::node::{self, Extras};
use crate::graph::{Budget, Library, attr, missing_node, outputs};

pub(in crate::graph) fn import(mut def: FunctionDef, library: &Library, budget: &Budget) -> Result<Function> {
    let mut signature = def.signature.take().unwrap_or_default();
    let mut body =
        Body { budget, nodes: Vec::new(), ids: <_>::default(), values: <_>::default(), open: <_>::default() };
    let mut interface = Interface::default();

    let node_names: FxHashSet<Name> = def.node_def.iter().map(|node| node.name.as_str().into()).collect();
    for (index, arg) in (0..).zip(std::mem::take(&mut signature.input_arg)) {
        let key = Name::from(&arg.name);
        let mut node = argument(&arg, index, &mut def, budget)?;
        // Arguments and nodes are named apart in the file, and together in the IR.
        while node_names.contains(&node.name) {
            node.name = format!("{}_arg", node.name).into();
        }
        let names = if is_list(&arg) { None } else { Some(vec![String::new()]) };
        let value = body.push(&key, node, names).result(0);
        if is_list(&arg) {
            body.resolve(&key)?;
        } else {
            body.values.insert(format!("{key}:0"), value);
        }
        interface.inputs.push(Port { key, value });
    }

    let mut inputs = Vec::with_capacity(def.node_def.len());
    for mut def in def.node_def {
        let listed = std::mem::take(&mut def.input);
        let mut node = node::import(def, budget)?;
        let declared = outputs::set_results(&mut node, library, budget)?;
        let names = declared.then(|| outputs::declared_names(&node, library)).flatten();
        inputs.push((body.push(&node.name.clone(), node, names), listed));
    }
    for (id, inputs) in inputs {
        inputs.iter().try_for_each(|input| body.connect(id, input))?;
    }

    for arg in &signature.output_arg {
        let value = body.returned(arg, def.ret.get(&arg.name))?;
        interface.outputs.push(Port { key: arg.name.as_str().into(), value });
    }
    let listed = std::mem::take(&mut signature.control_output);
    let mut controls: Vec<_> = listed.iter().filter_map(|key| def.control_ret.remove_entry(key)).collect();
    controls.extend(def.control_ret);
    for (key, name) in controls {
        let node = *body.ids.get(name.as_str()).ok_or_else(|| {
            Diagnostic::new(
                code::BAD_FUNCTION,
                format!("the function must run `{name}`, and has no such node"),
            )
            .maybe_help(did_you_mean(&name, body.ids.keys().map(Name::as_str)))
        })?;
        interface.targets.push(Target { key: key.into(), node });
    }

    // A result is carried only if its name and its value's type do not say it all.
    let mut types = interface.outputs.iter().map(|port| body.ty(port.value).dtype);
    signature.output_arg.retain(|arg| {
        let dtype = types.next().unwrap_or(DType::Unknown);
        *arg != ArgDef { name: arg.name.clone(), r#type: dtype.number(), ..ArgDef::default() }
    });
    signature.name.clear();
    let mut body = body.finish()?;
    body.set_interface(interface);
    let carried = [(CARRIED.into(), signature.encode_to_vec().into())].into();
    Ok(Function { body, attrs: attr::import_all(def.attr, budget)?, carried })
}

fn argument(arg: &ArgDef, index: u32, function: &mut FunctionDef, budget: &Budget) -> Result<Node> {
    let stated = function.arg_attr.remove(&index).map(|attrs| attrs.attr);
    let ty = outputs::declared_type(arg);
    let mut rest = ArgDef { name: String::new(), ..arg.clone() };
    if rest.r#type == ty.dtype.number() {
        rest.r#type = 0;
    }
    let mut extras = Extras::default();
    extras.argument = Some(rest).filter(|rest| *rest != ArgDef::default());
    extras.resource_id = function.resource_arg_unique_id.get(&index).copied();
    extras.empty_attrs = stated.as_ref().is_some_and(|attrs| attrs.is_empty());

    let attrs = attr::import_all(stated.unwrap_or_default(), budget)?;
    let mut node = Node { attrs, ..Node::new(Node::ARGUMENT, []).named(&arg.name) }
        .with_attr(TYPE_ATTR, ty.dtype)
        .with_attr(INDEX_ATTR, i64::from(index))
        .with_results([ty]);
    extras.attach_to(&mut node);
    Ok(node)
}

/// A body whose edges are being resolved.
struct Body<'a> {
    budget: &'a Budget,
    nodes: Vec<Node>,
    ids: FxHashMap<Name, NodeId>,
    /// Each result under its spelling in the file.
    values: FxHashMap<String, Value>,
    /// For the nodes whose results are known only from their uses, the names met so far.
    open: FxHashMap<NodeId, Vec<String>>,
}

impl Body<'_> {
    /// Adds a node that the file calls `name`, with the names of its results if a signature tells them.
    fn push(&mut self, name: &Name, node: Node, results: Option<Vec<String>>) -> NodeId {
        let id = NodeId::new(self.nodes.len());
        self.nodes.push(node);
        self.ids.insert(name.clone(), id);
        if results.is_none() {
            self.open.insert(id, Vec::new());
        }
        for (port, suffix) in results.into_iter().flatten().enumerate() {
            self.values.insert(format!("{name}{suffix}"), id.result(port));
        }
        id
    }

    fn ty(&self, value: Value) -> &Type {
        &self.nodes[value.node.index()].results[value.port as usize]
    }

    /// The values that a reference stands for: one, or all of a named output. Empty if there is none.
    fn resolve(&mut self, reference: &str) -> Result<Vec<Value>> {
        if let Some(&value) = self.values.get(reference) {
            return Ok(vec![value]);
        }
        let name = node_in(reference);
        if let Some(&id) = self.ids.get(name)
            && let Some(names) = self.open.get_mut(&id)
        {
            let value = id.result(names.len());
            names.push(reference[name.len()..].to_owned());
            outputs::extend_results(&mut self.nodes[id.index()], names.len(), self.budget)?;
            self.values.insert(reference.to_owned(), value);
            return Ok(vec![value]);
        }
        Ok((0..).map_while(|index| self.values.get(&format!("{reference}:{index}")).copied()).collect())
    }

    fn connect(&mut self, id: NodeId, input: &str) -> Result<()> {
        let control = input.strip_prefix('^');
        let name = control.unwrap_or(node_in(input));
        let Some(&producer) = self.ids.get(name) else {
            return Err(missing_node(&self.nodes[id.index()], name, self.ids.keys().map(Name::as_str)));
        };
        if control.is_some() {
            self.nodes[id.index()].controls.push(producer);
            return Ok(());
        }
        let values = self.resolve(input)?;
        let user = &mut self.nodes[id.index()];
        if values.is_empty() {
            let message = format!("`{}` takes `{input}`, and there is no such result", user.name);
            let error = Diagnostic::new(code::BAD_INPUT, message).at_node(user.name.clone());
            return Err(error.maybe_help(self.results_near(input)));
        }
        user.operands.extend(values);
        Ok(())
    }

    fn returned(&mut self, arg: &ArgDef, reference: Option<&String>) -> Result<Value> {
        let error =
            |problem| Diagnostic::new(code::BAD_FUNCTION, format!("the result `{}` {problem}", arg.name));
        let reference = reference.ok_or_else(|| error("is never returned".into()).help("add it to `ret`"))?;
        let [value] = self.resolve(reference)?[..] else {
            let problem = format!("is `{reference}`, which is not one value of the function");
            return Err(error(problem).maybe_help(self.results_near(reference)));
        };
        let (declared, found) = (outputs::declared_type(arg).dtype, self.ty(value).dtype);
        if declared != found && declared != DType::Unknown && found != DType::Unknown {
            return Err(error(format!("is declared as {declared}, but `{reference}` is {found}")));
        }
        Ok(value)
    }

    fn results_near(&self, reference: &str) -> Option<String> {
        let spellings = || self.values.keys().map(String::as_str);
        let own = spellings().filter(|spelling| node_in(spelling) == node_in(reference)).min();
        did_you_mean(reference, spellings()).or(own.map(|own| format!("a body names a result as in `{own}`")))
    }

    fn finish(mut self) -> Result<Graph> {
        for (id, names) in self.open {
            let node = &mut self.nodes[id.index()];
            let mut extras = Extras::of(node)?;
            extras.result_names = names;
            extras.attach_to(node);
        }
        Ok(Graph::from_nodes(self.nodes)?.into_body())
    }
}

/// `split` for `split:output:1`.
fn node_in(reference: &str) -> &str {
    reference.split_once(':').map_or(reference, |(name, _)| name)
}
