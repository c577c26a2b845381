//! The ops that hand their operands to functions, and take their results from them.

use regraft_pass::prelude::*;

/// A node that runs functions of the library in a known way.
pub struct Call<'a> {
    /// How it runs them.
    pub kind: CallKind,
    /// The one function, the branches, or the condition and then the body.
    pub functions: Vec<&'a Name>,
    /// The operands that each function takes.
    pub arguments: &'a [Value],
}

/// The ways to run functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// A `PartitionedCall`, or a function that is used as an op.
    Plain,
    /// An `If` or a `Case`, whose first operand chooses.
    Branch,
    /// A `While`.
    Loop,
}

impl<'a> Call<'a> {
    /// `None` also if a function is missing or generic, or does not fit the node.
    pub fn of(module: &Module, node: &'a Node) -> Option<Call<'a>> {
        let (kind, attrs) = match Call::function_attrs(&node.op) {
            Some(known) => known,
            None if module.functions.contains_key(&node.op) => (CallKind::Plain, &[][..]),
            None => return None,
        };
        let mut functions = Vec::from_iter(attrs.is_empty().then_some(&node.op));
        for attr in attrs {
            match node.attrs.get(attr)? {
                Attr::List(items) => {
                    functions.extend(items.iter().filter_map(Attr::to::<&ir::FunctionRef>).map(|f| &f.name))
                }
                one => functions.push(&one.to::<&ir::FunctionRef>()?.name),
            }
        }
        let arguments = node.operands.get(usize::from(kind == CallKind::Branch)..)?;
        let is_loop = kind == CallKind::Loop;
        let fits = |(position, name): (usize, &&Name)| {
            module.functions.get(*name).is_some_and(|ir::Function { body, .. }| {
                let ir::Interface { inputs, outputs, .. } = body.interface();
                inputs.len() == arguments.len()
                    && (is_loop && position == 0 || outputs.len() >= node.results.len())
                    && inputs.iter().all(|port| body.ty(port.value).dtype != DType::Unknown)
            })
        };
        let is_whole = !is_loop || functions.len() == 2 && node.results.len() == arguments.len();
        (is_whole && functions.iter().enumerate().all(fits)).then_some(Call { kind, functions, arguments })
    }

    /// The attributes that name an op's functions, in the order of [`Call::functions`].
    pub fn function_attrs(op: &str) -> Option<(CallKind, &'static [&'static str])> {
        Some(match op {
            "PartitionedCall" | "StatefulPartitionedCall" => (CallKind::Plain, &["f"]),
            "If" | "StatelessIf" => (CallKind::Branch, &["then_branch", "else_branch"]),
            "Case" | "StatelessCase" => (CallKind::Branch, &["branches"]),
            "While" | "StatelessWhile" => (CallKind::Loop, &["cond", "body"]),
            _ => return None,
        })
    }
}
