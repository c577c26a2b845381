//! Decides, before anything runs, how each node will.

use regraft_ir::{Attr, Diagnostic, FunctionRef, Module, Node, Result, Type};
use regraft_tensor::{DType, Tensor};

use super::feeds::is_placeholder;
use super::kernels::{self, Kernel};
use super::library::{Callee, Library};
use super::{Delegate, code};
use crate::effects::{Effects, own_effects};
use crate::signature;

/// What running a node does.
pub(super) enum Action {
    Constant(Tensor),
    /// Its results are its operands.
    Forward,
    Evaluate,
    /// It gives its first operand's strings these sizes. No kernel takes that over, and text pipelines do it often.
    Reshape(Vec<usize>),
    Kernel(&'static Kernel),
    Delegate(Delegate),
    Call(Callee),
    If {
        then: Callee,
        otherwise: Callee,
    },
    Case(Vec<Callee>),
    While {
        condition: Callee,
        body: Callee,
    },
    Switch,
    Merge,
    /// Runs even after dead nodes.
    Trigger,
    /// Leaves its loop, in the one iteration where it is live.
    Exit,
    NextIteration,
}

impl Action {
    /// Asks the library for the functions that the node calls. Once this passes, the node has as many operands
    /// as its op takes.
    pub(super) fn of(module: &Module, node: &Node, library: &mut Library) -> Result<Action> {
        Action::choose(module, node, library).map_err(|error| error.at_node(node.name.clone()))
    }

    fn choose(module: &Module, node: &Node, library: &mut Library) -> Result<Action> {
        let count = node.operands.len();
        if let Some(name) = node.asset() {
            let path = module.assets.path(name)?.into_os_string().into_encoded_bytes();
            return Ok(Action::Constant(
                Tensor::from_strings(&[], vec![path.into()]).expect("a scalar is one string"),
            ));
        }
        if is_placeholder(node) {
            return Err(Diagnostic::new(
                code::NOT_FED,
                format!("the placeholder `{}` is needed, but is not fed", node.name),
            )
            .help("name it among the inputs, and give it a value"));
        }
        if let Some(delegate) = Delegate::of(node) {
            return Ok(Action::Delegate(delegate.clone()));
        }
        let Some(signature) = signature(&node.op) else {
            if !module.functions.contains_key(&node.op) {
                return Err(cannot_run(
                    node,
                    "it is neither an op of TensorFlow nor a function of this model",
                )
                .help(
                    "a custom op runs in the binary of a plugin that defines it: see docs/writing-a-pass.md",
                ));
            }
            return library.request(module, &node.op, &node.attrs, count).map(Action::Call);
        };
        let expected = signature.operand_types(&node.attrs)?.len();
        if expected != count {
            let message = format!("`{}` takes {expected} operand(s), but has {count}", node.op);
            return Err(Diagnostic::new(code::BAD_OPERAND, message));
        }
        let mut callee = |name: &str, attr: Option<&Attr>, arguments: usize| {
            let missing = || {
                Diagnostic::new(code::BAD_CONTROL_FLOW, format!("the attribute `{name}` names no function"))
            };
            let function: &FunctionRef = attr.and_then(Attr::to).ok_or_else(missing)?;
            library.request(module, &function.name, &function.attrs, arguments)
        };
        let mut named = |name: &str, arguments: usize| callee(name, node.attrs.get(name), arguments);
        Ok(match node.op.as_str() {
            "Const" if let Some(tensor) = node.literal() => Action::Constant(tensor.clone()),
            "Const" if let Some(Attr::Opaque(_)) = node.attrs.get("value") => {
                return Err(cannot_run(
                    node,
                    "its value is a handle, or declares far more elements than the file holds",
                ));
            }
            "NoOp" | "Identity" | "RefIdentity" | "IdentityN" | "LoopCond" => Action::Forward,
            "PartitionedCall" | "StatefulPartitionedCall" => Action::Call(named("f", count)?),
            "If" | "StatelessIf" => Action::If {
                then: named("then_branch", count - 1)?,
                otherwise: named("else_branch", count - 1)?,
            },
            "While" | "StatelessWhile" => {
                Action::While { condition: named("cond", count)?, body: named("body", count)? }
            }
            "Case" | "StatelessCase" => match node.attrs.get("branches") {
                Some(Attr::List(branches)) if !branches.is_empty() => {
                    let branches = branches.iter().map(|branch| callee("branches", Some(branch), count - 1));
                    Action::Case(branches.collect::<Result<_>>()?)
                }
                _ => {
                    return Err(Diagnostic::new(
                        code::BAD_CONTROL_FLOW,
                        "a `Case` needs at least one branch",
                    ));
                }
            },
            "ControlTrigger" => Action::Trigger,
            "Exit" | "RefExit" => Action::Exit,
            _ if node.is_enter() => Action::Forward,
            _ if node.is_switch() => Action::Switch,
            _ if node.is_merge() => Action::Merge,
            _ if node.is_back_edge() => Action::NextIteration,
            op if let Some(kernel) = kernels::find(op) => Action::Kernel(kernel),
            "Reshape" | "ExpandDims" | "Squeeze" | "Pack"
                if (node.op != "Pack" || count == 1)
                    && let [Type { dtype: DType::String, shape, .. }] = &node.results[..]
                    && let Some(dims) = shape.to_known() =>
            {
                Action::Reshape(dims)
            }
            op if crate::can_evaluate(op) => Action::Evaluate,
            op if op.contains("Dataset") => {
                return Err(cannot_run(
                    node,
                    "it is a step of a tf.data pipeline; `regraft data run` runs those",
                ));
            }
            _ if let Effects { io: true, unknown: false, .. } = own_effects(&node.op) => {
                return Err(cannot_run(
                    node,
                    "it touches files or logs in a way that regraft does not allow a model",
                ));
            }
            _ => {
                return Err(cannot_run(
                    node,
                    "regraft can read, transform and write this op, but not compute it",
                ));
            }
        })
    }
}

fn cannot_run(node: &Node, why: &str) -> Diagnostic {
    Diagnostic::new(code::CANNOT_RUN, format!("cannot run the op `{}`", node.op))
        .note(why)
        .help("choose inputs and outputs that leave it out; docs/ops.md lists the ops that regraft computes")
}
