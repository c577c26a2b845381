//! GraphDef, to and from the IR. The main graph is handled a node at a time, so it is never held twice.

mod attr;
mod budget;
mod function;
mod library;
mod node;
mod outputs;
mod plain;
mod shares;
mod tensor;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Graph, Interface, Module, Node, NodeId, Result, Versions, did_you_mean};
use regraft_proto::wire::{self, Payload, Rope, WireError};
use regraft_proto::{GraphDef, Message, NodeDef, VersionDef};
use rustc_hash::FxHashMap;

pub use self::attr::{export_shape, import_shape};
use self::budget::Budget;
pub(crate) use self::node::order;
use self::outputs::Library;
pub use self::tensor::{export as export_tensor, import_alone as import_tensor, packed_strings};
pub(crate) use self::tensor::{import_dims, import_listed, split_lengths};
use crate::code;

/// Where a module carries the GraphDef without its nodes, functions and versions.
const CARRIED: &str = "graph_def";

/// The node that the user of a GraphDef runs once, before the first call.
const INIT_NODE: &str = "init_all_tables";

/// The number of `GraphDef.node`.
const NODE_FIELD: u32 = 1;

pub(crate) fn import(binary: &Bytes) -> Result<Module> {
    let (mut rest, nodes) = wire::split::<GraphDef>(binary, NODE_FIELD).map_err(damaged)?;
    let budget = Budget::for_file(binary.len());
    let mut module = Module::default();
    let mut signatures = Library::default();
    if let Some(library) = &mut rest.library {
        signatures = library::signatures(library);
        module.functions = library::import(library, &signatures, &budget)?;
    }
    module.main = import_nodes(nodes, &signatures, &budget)?;
    let initializers = module.main.find(INIT_NODE).into_iter().collect();
    module.main.set_interface(Interface { initializers, ..Interface::default() });
    module.versions = rest.versions.take().map(|VersionDef { producer, min_consumer, bad_consumers }| {
        Versions { producer, min_consumer, bad_consumers }
    });
    module.carried.extend(carry(&rest).map(|bytes| (CARRIED.into(), bytes)));
    Ok(module)
}

fn import_nodes(encoded: Vec<Bytes>, library: &Library, budget: &Budget) -> Result<Graph> {
    // An input may name a later node, so the names are read first.
    let names = encoded.iter().map(|node| peek_name(node));
    let ids: FxHashMap<&str, NodeId> = names.zip((0..).map(NodeId::new)).collect();
    let link = |node: &mut Node, input: &str| {
        let (name, port) = split_input(input);
        let id = *ids.get(name).ok_or_else(|| missing_node(node, name, ids.keys().copied()))?;
        match port {
            Some(port) => node.operands.push(id.result(port)),
            None => node.controls.push(id),
        }
        Ok::<_, Diagnostic>(())
    };
    let decode = |share: &[Bytes]| {
        let (mut nodes, mut open_ended) = (Vec::with_capacity(share.len()), Vec::with_capacity(share.len()));
        let (mut reader, mut inputs) = (plain::Reader::default(), Vec::new());
        for bytes in share {
            let mut node = if let Some(mut node) = reader.node(bytes, &mut inputs, budget) {
                inputs.iter().try_for_each(|input| link(&mut node, input))?;
                node
            } else {
                let mut def = NodeDef::decode(bytes.clone()).map_err(|error| {
                    damaged(WireError::Malformed).at_node(peek_name(bytes)).note(error.to_string())
                })?;
                let inputs = std::mem::take(&mut def.input);
                let mut node = node::import(def, budget)?;
                inputs.iter().try_for_each(|input| link(&mut node, input))?;
                node
            };
            open_ended.push(!outputs::set_results(&mut node, library, budget)?);
            nodes.push(node);
        }
        Ok::<_, Diagnostic>((nodes, open_ended))
    };
    let mut decoded = shares::each(encoded.chunks(shares::size(encoded.len())), decode).into_iter();
    let (mut nodes, mut open_ended) = decoded.next().transpose()?.unwrap_or_default();
    for share in decoded {
        let (more, flags) = share?;
        nodes.extend(more);
        open_ended.extend(flags);
    }
    drop(ids);
    drop(encoded);
    for user in 0..nodes.len() {
        for index in 0..nodes[user].operands.len() {
            let value = nodes[user].operands[index];
            if open_ended[value.node.index()] {
                outputs::extend_results(&mut nodes[value.node.index()], value.port as usize + 1, budget)?;
            }
        }
    }
    // With no users to go by, an unknown op may still be fetched.
    for (node, _) in nodes.iter_mut().zip(open_ended).filter(|(_, open_ended)| *open_ended) {
        outputs::extend_results(node, 1, budget)?;
    }
    Graph::from_nodes(nodes)
}

/// The name in an encoded node; empty if it has none that can be read.
fn peek_name(node: &[u8]) -> &str {
    let names = wire::fields(node).filter_map(|field| match field {
        Ok((1, Payload::Delimited(name))) => str::from_utf8(name).ok(),
        _ => None,
    });
    names.last().unwrap_or_default()
}

/// The node and port in `name` or `name:1`; no port for the control input `^name`.
pub(crate) fn split_input(input: &str) -> (&str, Option<usize>) {
    if let Some(name) = input.strip_prefix('^') {
        return (name, None);
    }
    let numbered = input.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    numbered.unwrap_or((input, Some(0)))
}

fn missing_node<'a>(user: &Node, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let message = format!("`{}` takes an input from `{name}`, and there is no such node", user.name);
    let help = did_you_mean(name, known).unwrap_or_else(|| "see that the file is complete".into());
    Diagnostic::new(code::BAD_INPUT, message).at_node(user.name.clone()).help(help)
}

/// Encodes a GraphDef that stands by itself. Having no other place to list its initializers, it makes them
/// the control inputs of `init_all_tables`.
pub(crate) fn export_alone(module: &Module) -> Result<Rope> {
    export(module, &module.main.interface().initializers)
}

/// Encodes a GraphDef in which running `init_all_tables` runs `initializers`.
pub(crate) fn export(module: &Module, initializers: &[NodeId]) -> Result<Rope> {
    let graph = &module.main;
    let init = graph.find(INIT_NODE);
    let covered = graph.needed_by(init);
    let uncovered = initializers.iter().filter(|id| !covered[id.index()]);
    let mut init_inputs: Vec<_> = uncovered.map(|&id| format!("^{}", graph[id].name)).collect();
    if init.is_some_and(|init| {
        let uncovered = initializers.iter().copied().filter(|id| !covered[id.index()]);
        graph.needed_by(uncovered)[init.index()]
    }) {
        // An initializer that waits for `init_all_tables` cannot also be one of its inputs.
        tracing::warn!(
            "`{INIT_NODE}` does not initialize the whole graph; also run {}",
            init_inputs.join(", ")
        );
        init_inputs.clear();
    }

    let encode = |share: &[NodeId]| {
        let mut rope = Rope::default();
        for &id in share {
            let node = &graph[id];
            let mut def = node::export(node)?;
            for &operand in &node.operands {
                outputs::require_known_order(&graph[operand.node])?;
                def.input.push(graph.value_name(operand));
            }
            def.input.extend(node.controls.iter().map(|&control| format!("^{}", graph[control].name)));
            if init == Some(id) {
                def.input.extend_from_slice(&init_inputs);
            }
            rope.push_message(NODE_FIELD, &def);
        }
        Ok::<_, Diagnostic>(rope)
    };
    let (order, mut rope) = (order(graph)?, Rope::default());
    for share in shares::each(order.chunks(shares::size(order.len())), encode) {
        rope.append(share?);
    }
    if init.is_none() && !init_inputs.is_empty() {
        let def =
            NodeDef { name: INIT_NODE.into(), op: "NoOp".into(), input: init_inputs, ..NodeDef::default() };
        rope.push_message(NODE_FIELD, &def);
    }

    let mut rest: GraphDef = uncarry(module.carried.get(CARRIED))?;
    if !module.functions.is_empty() {
        rest.library.get_or_insert_default();
    }
    if let Some(library) = &mut rest.library {
        library::export(module, library)?;
    }
    rest.versions = module.versions.clone().map(|Versions { producer, min_consumer, bad_consumers }| {
        VersionDef { producer, min_consumer, bad_consumers }
    });
    rope.push_fields(&rest);
    Ok(rope)
}

/// Encodes what is left of a message for the IR to carry, unless nothing is.
pub(crate) fn carry(rest: &impl Message) -> Option<Bytes> {
    Some(rest.encode_to_vec()).filter(|bytes| !bytes.is_empty()).map(Bytes::from)
}

/// Decodes what [`carry`] encoded. It may have been through our text form, and so through an editor.
pub(crate) fn uncarry<M: Message + Default>(carried: Option<&Bytes>) -> Result<M> {
    M::decode(carried.cloned().unwrap_or_default()).map_err(|error| {
        Diagnostic::new(code::DAMAGED, "bytes carried over from the original file are damaged")
            .note(error.to_string())
            .help("remove them from the .rg file, or convert the original again")
    })
}

pub(crate) fn damaged(error: WireError) -> Diagnostic {
    match error {
        WireError::Cut { missing, .. } => {
            Diagnostic::new(code::DAMAGED, format!("the file is cut short, by {missing} byte(s) or more"))
                .help("copy or download it again")
        }
        WireError::Malformed => {
            Diagnostic::new(code::DAMAGED, "the file is damaged, or is not a TensorFlow graph")
                .help("copy it again; a transfer in text mode, which changes line ends, damages binary files")
        }
    }
}
