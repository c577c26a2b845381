//! Keeps snapshots of real models short enough to read.

use regraft_ir::{Module, NodeId, Result, Rewriter, text};
use regraft_ops::TensorFlow;
use regraft_tensor::{Bytes, Tensor};

/// A constant with more elements, or a carried message with more bytes, is shown by its digest.
const LONGEST: usize = 256;

const DIGEST: &str = "_digest";

/// The text of a module whose large constants are zeros that carry the digest of what they were.
pub(crate) fn print(module: &Module) -> Result<String> {
    let mut module = module.clone();
    for (_, graph) in module.graphs_mut() {
        let stand_ins = graph.nodes().filter_map(|(id, node)| Some((id, stand_in(node.literal()?)?)));
        let stand_ins: Vec<(NodeId, _)> = stand_ins.collect();
        let mut rewriter = Rewriter::new(graph, &TensorFlow);
        for (id, (zeros, digest)) in stand_ins {
            rewriter.edit(id, |patch| {
                patch.node_mut(id).attrs.insert("value", zeros);
                patch.node_mut(id).attrs.insert(DIGEST, digest.as_str());
            })?;
        }
    }
    for bytes in module.carried.values_mut().filter(|bytes| bytes.len() > LONGEST) {
        *bytes = Bytes::from(format!("<{}>", short(blake3::hash(bytes))));
    }
    Ok(text::print(&module, &TensorFlow))
}

/// Puts each digest of [`print`] in the place of its zeros, which no longer parses but cannot be misread.
pub(crate) fn for_people(printed: &str) -> String {
    let marker = format!("{DIGEST} = \"");
    let abridged = |line: &str| {
        let (before, rest) = line.split_once(&marker)?;
        let (digest, rest) = rest.split_once("\", ")?;
        let (attrs, rest) = rest.split_once("value = ")?;
        Some(format!("{before}{attrs}value = <{digest}>{}", &rest[rest.find('}')?..]))
    };
    printed.split_inclusive('\n').map(|line| abridged(line).unwrap_or_else(|| line.into())).collect()
}

fn stand_in(tensor: &Tensor) -> Option<(Tensor, String)> {
    if tensor.len() <= LONGEST || tensor.is_splat() {
        return None;
    }
    let mut hasher = blake3::Hasher::new();
    let zero = if let Ok(strings) = tensor.strings() {
        for string in strings.iter() {
            hasher.update(&(string.len() as u64).to_le_bytes()).update(string);
        }
        Tensor::from_strings(&[], vec![Bytes::new()])
    } else {
        hasher.update(&tensor.bytes().ok()?);
        Tensor::zeros(tensor.dtype(), &[])
    };
    Some((zero.ok()?.splat(tensor.dims()).ok()?, short(hasher.finalize())))
}

fn short(hash: blake3::Hash) -> String {
    format!("blake3 {}", &hash.to_hex()[..16])
}
