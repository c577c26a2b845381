use regraft_ir::{Graph, Module, Result, Semantics, Type, Value};
use regraft_ops::TensorFlow;
use regraft_tensor::{DType, Tensor, element_count};

use super::GraphAnalysis;
use super::demand::{Fact, Memo, NEARBY, forwards};
use crate::is_pure;

/// Larger tensors are followed, but not computed with.
const MAX_ELEMENTS: usize = 1024;

/// The tensor that a value is whenever it is computed: it may yet be in a branch that is not taken.
///
/// It sees through identities and into branches and loops, and computes with small integers and booleans.
/// It does no floating-point arithmetic, whose rounding is the runtime's own. A fed value is never constant.
#[derive(Default)]
pub struct Constants(Memo<Tensor>);

impl GraphAnalysis for Constants {
    fn of(_: &Graph, _: &Module) -> Result<Constants> {
        Ok(Constants::default())
    }
}

impl Constants {
    /// The tensor of a value of `graph`, which must be the graph that was analysed.
    pub fn get(&self, graph: &Graph, value: Value) -> Option<Tensor> {
        self.0.solve(graph, value, usize::MAX)
    }

    pub(crate) fn nearby(graph: &Graph, value: Value) -> Option<Tensor> {
        Memo::default().solve(graph, value, NEARBY)
    }
}

impl Fact for Tensor {
    fn sources(graph: &Graph, value: Value) -> &[Value] {
        let node = &graph[value.node];
        if forwards(&node.op) {
            return node.operands.get(..1).unwrap_or_default();
        }
        let mut types = node.operands.iter().map(|&operand| graph.ty(operand)).chain(&node.results);
        let is_exact = types.all(|ty| ty.dtype.is_integer() || ty.dtype == DType::Bool);
        if is_exact && is_pure(graph, value.node) { &node.operands } else { &[] }
    }

    fn derive(graph: &Graph, value: Value, known: &dyn Fn(Value) -> Option<Tensor>) -> Option<Tensor> {
        let (node, sources) = (&graph[value.node], Tensor::sources(graph, value));
        if sources.is_empty() {
            return node.literal().cloned();
        }
        let mut operands: Vec<Tensor> = sources.iter().map(|&source| known(source)).collect::<Option<_>>()?;
        if forwards(&node.op) {
            return operands.pop();
        }
        let types: Vec<_> = operands.iter().map(Type::of_tensor).collect();
        let typed = types
            .iter()
            .zip(&operands)
            .map(|(ty, tensor)| regraft_ir::Operand { ty, constant: Some(tensor) });
        let mut completed = node.clone();
        TensorFlow.complete(&mut completed, &typed.collect::<Vec<_>>()).ok()?;
        let is_small = |ty: &Type| {
            ty.shape
                .to_known()
                .and_then(|dims| element_count(&dims))
                .is_some_and(|count| count <= MAX_ELEMENTS)
        };
        types.iter().chain(&completed.results).all(is_small).then_some(())?;
        regraft_ops::evaluate(node, &operands).ok()?.into_iter().nth(value.port as usize)
    }
}
