//! Why a call is not one program.

use regraft_ir::{Diagnostic, Name, Node};
use regraft_ops::LowerError;

pub(super) type Attempt<T> = Result<T, Refusal>;

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) why: LowerError,
    /// The name and the op of the innermost node that it is about.
    node: Option<(Name, Name)>,
}

pub(super) fn refuse<T>(why: impl Into<String>) -> Attempt<T> {
    Err(LowerError::Unsupported(why.into()).into())
}

impl Refusal {
    pub(super) fn at(self, node: &Node) -> Refusal {
        Refusal { node: self.node.or_else(|| Some((node.name.clone(), node.op.clone()))), ..self }
    }

    pub(super) fn into_diagnostic(self) -> Diagnostic {
        let (why, help) = match self.why {
            LowerError::Invalid(error) => {
                return self.node.into_iter().fold(error, |error, (name, _)| error.at_node(name));
            }
            LowerError::Unsupported(why) => {
                (why, "choose inputs and outputs that leave it out, or let `regraft run` interpret it")
            }
            LowerError::NotStatic(what) => (
                format!("{what} is not known before the run"),
                "fix the inputs' sizes with `--shape` or the pass `pin-shapes`, or let `regraft run` interpret it",
            ),
        };
        let error = match self.node {
            Some((name, op)) => {
                Diagnostic::new(608, format!("cannot compile this `{op}`: {why}")).at_node(name)
            }
            None => Diagnostic::new(608, format!("cannot compile the model: {why}")),
        };
        error.help(help)
    }
}

impl From<LowerError> for Refusal {
    fn from(why: LowerError) -> Refusal {
        Refusal { why, node: None }
    }
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Refusal {
        LowerError::Invalid(error).into()
    }
}

impl From<regraft_prim::Error> for Refusal {
    fn from(error: regraft_prim::Error) -> Refusal {
        LowerError::from(error).into()
    }
}
