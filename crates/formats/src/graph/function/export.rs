use regraft_ir::{Diagnostic, Function, Graph, Name, NodeId, Port, Result, Type, Value};
use regraft_proto::function_def::ArgAttrs;
use regraft_proto::op_def::ArgDef;
use regraft_proto::{FunctionDef, OpDef};
use regraft_tensor::DType;
use rustc_hash::FxHashMap;

use super::{CARRIED, INDEX_ATTR, TYPE_ATTR};
use crate::code;
use crate::graph::node::{self, Extras};
use crate::graph::{Library, attr, outputs, uncarry};

pub(in crate::graph) fn signature(name: &Name, function: &Function) -> Result<OpDef> {
    let (body, interface) = (&function.body, function.body.interface());
    let mut signature: OpDef = uncarry(function.carried.get(CARRIED))?;
    signature.name = name.to_string();
    if !function.carried.contains_key(CARRIED) {
        // TensorFlow may fold or merge calls that are not marked; of an unknown op, it is safer that it does not.
        let mut ops = body.nodes().filter(|(id, _)| !body.is_fed(id.result(0))).map(|(_, node)| &node.op);
        signature.is_stateful = ops.any(|op| regraft_ops::signature(op).is_none_or(|op| op.is_stateful));
    }
    for port in &interface.inputs {
        let rest = Extras::of(&body[port.value.node])?.argument;
        signature.input_arg.push(arg_def(port, body.ty(port.value), rest));
    }
    let mut carried: FxHashMap<_, _> =
        signature.output_arg.drain(..).map(|arg| (arg.name.clone(), arg)).collect();
    for port in &interface.outputs {
        signature.output_arg.push(arg_def(port, body.ty(port.value), carried.remove(port.key.as_str())));
    }
    signature.control_output = interface.targets.iter().map(|target| target.key.to_string()).collect();
    Ok(signature)
}

/// The IR's type replaces a carried one that it contradicts.
fn arg_def(port: &Port, ty: &Type, carried: Option<ArgDef>) -> ArgDef {
    let mut arg = ArgDef { name: port.key.to_string(), ..carried.unwrap_or_default() };
    let is_generic = !arg.type_attr.is_empty() || !arg.type_list_attr.is_empty();
    if !is_generic && ty.dtype != DType::Unknown && ty.dtype != outputs::declared_type(&arg).dtype {
        arg.r#type = ty.dtype.number();
        arg.handle_data.retain(|_| ty.dtype.is_handle());
    }
    arg
}

pub(in crate::graph) fn export(
    function: &Function,
    signature: OpDef,
    library: &Library,
) -> Result<FunctionDef> {
    let (body, interface) = (&function.body, function.body.interface());
    let names = Names::new(body, library)?;
    let mut def = FunctionDef {
        signature: Some(signature),
        attr: attr::export_all(&function.attrs)?,
        ..<_>::default()
    };

    for (index, port) in (0..).zip(&interface.inputs) {
        let node = &body[port.value.node];
        let extras = Extras::of(node)?;
        let mut attr = attr::export_all(&node.attrs)?;
        attr.retain(|name, _| name != TYPE_ATTR && name != INDEX_ATTR);
        if extras.empty_attrs || !attr.is_empty() {
            def.arg_attr.insert(index, ArgAttrs { attr });
        }
        def.resource_arg_unique_id.extend(extras.resource_id.map(|id| (index, id)));
    }
    for id in node::order(body)?.into_iter().filter(|id| !names.arguments.contains_key(id)) {
        let mut node = node::export(&body[id])?;
        for &operand in &body[id].operands {
            node.input.push(names.value(operand)?);
        }
        node.input.extend(body[id].controls.iter().map(|&control| format!("^{}", names.node(control))));
        def.node_def.push(node);
    }
    for port in &interface.outputs {
        def.ret.insert(port.key.to_string(), names.value(port.value)?);
    }
    let targets = interface.targets.iter();
    def.control_ret =
        targets.map(|target| (target.key.to_string(), names.node(target.node).into())).collect();
    Ok(def)
}

/// How a body's nodes and values are spelt in the file.
struct Names<'a> {
    body: &'a Graph,
    arguments: FxHashMap<NodeId, &'a Name>,
    /// By node, what follows its name to name each result.
    results: Vec<Vec<String>>,
}

impl<'a> Names<'a> {
    fn new(body: &'a Graph, library: &Library) -> Result<Self> {
        let arguments: FxHashMap<_, _> =
            body.interface().inputs.iter().map(|port| (port.value.node, &port.key)).collect();
        let mut results = vec![Vec::new(); body.id_bound()];
        for (id, node) in body.nodes() {
            results[id.index()] = match Extras::of(node)?.result_names {
                carried if !carried.is_empty() => carried,
                _ if arguments.contains_key(&id) => vec![String::new()],
                _ => outputs::declared_names(node, library).unwrap_or_default(),
            };
        }
        Ok(Names { body, arguments, results })
    }

    fn node(&self, id: NodeId) -> &str {
        self.arguments.get(&id).copied().unwrap_or(&self.body[id].name)
    }

    fn value(&self, Value { node, port }: Value) -> Result<String> {
        let suffix = self.results[node.index()].get(port as usize).ok_or_else(|| {
            let message = format!("cannot tell the name of result {port} of `{}`", self.body[node].op);
            Diagnostic::new(code::UNNAMED_RESULT, message)
                .at_node(self.node(node))
                .note("a function's body names results, and this op has no known signature")
                .help("leave the node in the main graph")
        })?;
        Ok(format!("{}{suffix}", self.node(node)))
    }
}
