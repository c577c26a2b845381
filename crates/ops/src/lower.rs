//! Lowers one node to primitives, and evaluates one node by lowering it over constants.

use regraft_ir::{Diagnostic, Node, Result};
use regraft_prim::{Builder, Folding, Value};
use regraft_tensor::{Tensor, TensorError};

use crate::Lowering;
use crate::spec::{Computation, Lower, spec};

/// The result of a step of a lowering.
pub type Lowered<T> = Result<T, LowerError>;

/// Why a node did not lower.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LowerError {
    /// The node may be valid, but has no lowering; this says why.
    Unsupported(String),
    /// It would lower if this, such as "operand `axis`", were known before the run.
    NotStatic(String),
    /// TensorFlow rejects it too.
    Invalid(Diagnostic),
}

impl LowerError {
    /// An [`Invalid`](LowerError::Invalid) with this message.
    pub fn invalid(message: impl Into<String>) -> LowerError {
        LowerError::Invalid(Diagnostic::new(301, message))
    }

    /// The error as a user should see it.
    pub fn into_diagnostic(self, node: &Node) -> Diagnostic {
        let op = &node.op;
        match self {
            LowerError::Invalid(diagnostic) => diagnostic,
            LowerError::Unsupported(why) => {
                Diagnostic::new(302, format!("cannot compute this `{op}`: {why}"))
                    .help("docs/ops.md lists the ops and element types that regraft computes")
            }
            LowerError::NotStatic(what) => Diagnostic::new(
                303,
                format!("cannot compile this `{op}`: {what} is not known before the run"),
            ),
        }
        .at_node(node.name.clone())
    }
}

impl From<regraft_prim::Error> for LowerError {
    fn from(error: regraft_prim::Error) -> LowerError {
        if error.unsupported {
            LowerError::Unsupported(error.message)
        } else {
            LowerError::invalid(error.message)
        }
    }
}

impl From<TensorError> for LowerError {
    fn from(error: TensorError) -> LowerError {
        LowerError::invalid(error.to_string())
    }
}

/// Adds the primitives that compute a node's results from `operands`. On failure nothing is added.
pub fn lower(node: &Node, operands: &[Value], builder: &mut Builder) -> Lowered<Vec<Value>> {
    let Some(lower) = spec(&node.op).and_then(|spec| spec.lower) else {
        return Err(LowerError::Unsupported("the op is not implemented".into()));
    };
    let lowered = builder.attempt(|builder| {
        let values = lower.apply(&mut Lowering::over_values(node, operands, builder))?;
        require_declared_types(node, &values, builder).map(|()| values)
    });
    lowered.map_err(|error| in_call(error, node, operands.iter().map(|&value| builder.ty(value).to_string())))
}

/// Says which node a rejection is about, and what it was given.
fn in_call(error: LowerError, node: &Node, types: impl ExactSizeIterator<Item = String>) -> LowerError {
    const SHOWN: usize = 8;
    let LowerError::Invalid(diagnostic) = error else { return error };
    let more = if types.len() > SHOWN { ", ..." } else { "" };
    let call = format!("in {}({}{more})", node.op, types.take(SHOWN).collect::<Vec<_>>().join(", "));
    LowerError::Invalid(diagnostic.note(call).at_node(node.name.clone()))
}

/// The lowerings of TensorFlow's ops are held to recorded results, but a plugin's may give anything.
fn require_declared_types(node: &Node, values: &[Value], builder: &Builder) -> Lowered<()> {
    let declared =
        crate::custom::definition(&node.op).map(|(signature, _)| signature.result_types(&node.attrs));
    let Some(Ok(declared)) = declared else { return Ok(()) };
    let declared: Vec<_> = declared.iter().map(|(dtype, _)| dtype.name()).collect();
    let found: Vec<_> = values.iter().map(|&value| builder.dtype(value).name()).collect();
    if found == declared {
        return Ok(());
    }
    let (op, found, declared) = (&node.op, found.join(", "), declared.join(", "));
    Err(LowerError::invalid(format!(
        "the lowering of `{op}` gives ({found}), but its signature says ({declared})"
    )))
}

/// Computes the results of a node whose op [can be evaluated](crate::can_evaluate).
pub fn evaluate(node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let results = match spec(&node.op).map(|spec| (spec.lower, spec.compute)) {
        Some((None, Some(compute))) => compute_checked(compute, node, operands),
        Some((Some(_), Some(compute))) => match lower_over_constants(node, operands) {
            Err(LowerError::Unsupported(_)) => compute_checked(compute, node, operands),
            results => results,
        },
        _ => lower_over_constants(node, operands),
    };
    results.map_err(|error| error.into_diagnostic(node))
}

fn lower_over_constants(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let mut builder = Builder::new(Folding::All);
    let operands: Vec<_> = operands.iter().map(|tensor| builder.constant(tensor.clone())).collect();
    let results = lower(node, &operands, &mut builder)?;
    let tensors = results.iter().map(|&value| builder.constant_value(value).cloned());
    tensors.collect::<Option<_>>().ok_or_else(|| LowerError::invalid("a result has too many elements"))
}

/// Spares every computation the check that its operands are as many as its signature has.
fn compute_checked(compute: Computation, node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let declared = crate::signature(&node.op).map(|signature| signature.operand_types(&node.attrs));
    let results = match declared.transpose().map_err(LowerError::Invalid)?.map(|types| types.len()) {
        Some(count) if count != operands.len() => {
            Err(LowerError::invalid(format!("it takes {count} operand(s), but has {}", operands.len())))
        }
        _ => compute(node, operands),
    };
    let types = operands.iter().map(|tensor| format!("{}{}", tensor.dtype(), tensor.shape()));
    results.map_err(|error| in_call(error, node, types))
}

impl Lower {
    pub(crate) fn apply(self, cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
        match self {
            Lower::One(lower) => Ok(vec![lower(cx)?]),
            Lower::Many(lower) => lower(cx),
        }
    }
}
