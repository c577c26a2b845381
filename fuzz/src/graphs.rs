//! Graphs that follow the ops' signatures, with shapes, values and attributes that need not make sense.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use regraft::ir::{Attr, Graph, Interface, Node, NodeId, Port, Type, Value};
use regraft::tensor::{DType, Shape};
use regraft::{Module, Tensor};
use regraft_ops::signature::{AttrDef, AttrKind, Signature};

static OPS: LazyLock<Vec<&Signature>> = LazyLock::new(|| {
    let names = regraft_ops::evaluated_ops().into_iter().chain(regraft_ops::interpreted_ops());
    names.filter_map(regraft_ops::signature).collect()
});

const DTYPES: &[DType] =
    &[DType::F32, DType::I32, DType::I64, DType::Bool, DType::U8, DType::String, DType::F64, DType::F16];

/// A size is small or absurd: one in between would rightly take much memory.
const INTEGERS: &[i64] = &[1, 0, 2, -1, 3, 4, -2, 5, 8, 1 << 40, 1 << 62, i64::MAX, i64::MIN];
const FLOATS: &[f64] = &[1.0, 0.0, 0.5, -1.0, 2.0, 1e30, 1e-30, f64::INFINITY, f64::NAN];
const STRINGS: &[&str] =
    &["", "a", "a b", "1", "SAME", "VALID", "ab,bc->ac", "...a->a...", "UTF-8", "(é", "%s"];

/// A module with the inputs of a call.
pub fn arbitrary(u: &mut Unstructured<'_>) -> Result<(Module, Vec<Tensor>)> {
    let mut maker = Maker::default();
    for _ in 0..u.int_in_range(1..=4)? {
        maker.add_op(u)?;
    }
    let Maker { nodes, interface, feeds } = maker;
    let mut graph = Graph::from_nodes(nodes).unwrap();
    graph.set_interface(interface);
    Ok((Module::new(graph), feeds))
}

#[derive(Default)]
struct Maker {
    nodes: Vec<Node>,
    interface: Interface,
    feeds: Vec<Tensor>,
}

impl Maker {
    fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node.named(format!("n{}", self.nodes.len())));
        NodeId::new(self.nodes.len() - 1)
    }

    fn port(&self, value: Value) -> Port {
        Port { key: format!("n{}_{}", value.node.index(), value.port).into(), value }
    }

    fn add_op(&mut self, u: &mut Unstructured<'_>) -> Result<()> {
        let signature = *u.choose(&OPS)?;
        let mut node = Node::new(signature.name, []);
        for def in &signature.attrs {
            let is_count =
                signature.operands.iter().chain(&signature.results).any(|arg| arg.count == Some(def.name));
            let attr = match &def.default {
                _ if is_count => u.int_in_range(1..=3i64)?.into(),
                Some(default) if !u.arbitrary()? => default.clone(),
                _ if def.is_list => {
                    Attr::List((0..u.int_in_range(0..=5)?).map(|_| item(def, u)).collect::<Result<_>>()?)
                }
                _ => item(def, u)?,
            };
            node.attrs.insert(def.name, attr);
        }
        let (Ok(operands), Ok(results)) =
            (signature.operand_types(&node.attrs), signature.result_types(&node.attrs))
        else {
            return Ok(());
        };
        for (dtype, _) in operands {
            node.operands.push(self.operand(dtype, u)?);
        }
        node.results = results.iter().map(|&(dtype, _)| Type::of(dtype)).collect();
        let id = self.push(node);
        let plain = results.iter().enumerate().filter(|(_, (dtype, _))| !dtype.is_handle());
        self.interface.outputs.extend(Vec::from_iter(plain.map(|(port, _)| self.port(id.result(port)))));
        Ok(())
    }

    /// A constant, an input, or what an earlier node gives.
    fn operand(&mut self, dtype: DType, u: &mut Unstructured<'_>) -> Result<Value> {
        let earlier = self.nodes.iter().enumerate().flat_map(|(at, node)| {
            let ports = node.results.iter().enumerate().filter(|(_, ty)| ty.dtype == dtype);
            ports.map(move |(port, _)| NodeId::new(at).result(port))
        });
        let (earlier, kind) = (Vec::from_iter(earlier), u.int_in_range(0..=3)?);
        if !earlier.is_empty() && (kind == 3 || dtype.is_handle()) {
            return u.choose(&earlier).copied();
        }
        let tensor = tensor(dtype, u)?;
        if kind < 2 {
            return Ok(self.push(Node::constant(tensor)).result(0));
        }
        let shape = u.choose(&[tensor.shape(), Shape::of_rank(tensor.rank()), Shape::UNKNOWN])?.clone();
        let node = Node::new("Placeholder", []).with_attr("dtype", tensor.dtype()).with_attr("shape", shape);
        let value = self.push(node.with_results([Type::of(tensor.dtype())])).result(0);
        self.interface.inputs.push(self.port(value));
        self.feeds.push(tensor);
        Ok(value)
    }
}

fn dims(u: &mut Unstructured<'_>) -> Result<Vec<usize>> {
    (0..u.int_in_range(0..=5)?).map(|_| u.choose(&[1, 2, 3, 4, 0]).copied()).collect()
}

fn tensor(dtype: DType, u: &mut Unstructured<'_>) -> Result<Tensor> {
    fn picked<T: Copy>(from: &[T], count: usize, u: &mut Unstructured<'_>) -> Result<Vec<T>> {
        let first = (0..count.min(8)).map(|_| u.choose(from).copied()).collect::<Result<Vec<_>>>()?;
        Ok(first.into_iter().cycle().take(count).collect())
    }
    let dims = dims(u)?;
    let count = dims.iter().product();
    let made = match dtype {
        DType::String => {
            Tensor::from_strings(&dims, picked(STRINGS, count, u)?.into_iter().map(Into::into).collect())
        }
        DType::Bool => Ok(Tensor::new(&dims, picked(&[false, true], count, u)?)),
        _ if dtype.is_float() => Tensor::from_f64s(dtype, &dims, &picked(FLOATS, count, u)?),
        _ => Tensor::from_i64s(dtype, &dims, &picked(INTEGERS, count, u)?),
    };
    made.or_else(|_| Tensor::zeros(dtype, &dims)).map_err(|_| arbitrary::Error::IncorrectFormat)
}

fn item(def: &AttrDef, u: &mut Unstructured<'_>) -> Result<Attr> {
    if let Some(allowed) = &def.allowed {
        return u.choose(allowed).cloned();
    }
    Ok(match def.kind {
        AttrKind::String => (*u.choose(STRINGS)?).into(),
        AttrKind::Int => (*u.choose(INTEGERS)?).into(),
        AttrKind::Float => (*u.choose(FLOATS)? as f32).into(),
        AttrKind::Bool => u.arbitrary::<bool>()?.into(),
        AttrKind::Type => (*u.choose(DTYPES)?).into(),
        AttrKind::Shape => Shape::known(&dims(u)?).into(),
        AttrKind::Tensor => tensor(*u.choose(DTYPES)?, u)?.into(),
        AttrKind::Function => return Err(arbitrary::Error::IncorrectFormat),
    })
}
