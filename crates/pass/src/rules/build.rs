//! Stages a rule's replacement for one match.

use regraft_ir::{Attr, Node, NodeId, Operand, Semantics, Value};
use regraft_ops::TensorFlow;
use regraft_tensor::{DType, Tensor};

use super::literal::Literal;
use super::matcher::{Match, find};
use super::types::TypeVar;
use super::{Call, Form, PatternRule, Setting, Term, shapes};
use crate::{OrSkip, Outcome, Patch, skip};

pub(super) fn replace(rule: &PatternRule, found: &Match<'_>, patch: &mut Patch<'_>) -> Outcome {
    let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
    let is_given = |port: usize| {
        rule.replacement
            .get(port)
            .is_some_and(|term| term.variable.is_some() || !matches!(term.form, Form::Any))
    };
    if let Some(port) =
        (0..node.results.len()).find(|&port| !is_given(port) && graph.is_used(root.result(port)))
    {
        return skip(format!("its result {port} is used, and the rule does not replace that"));
    }
    (rule.replacement.len() <= node.results.len()).or_skip("it has fewer results than the rule replaces")?;

    let mut builder = Builder { rule, found, patch, dtypes: found.dtypes.clone(), built: Vec::new() };
    let results = rule.replacement.iter().zip(&node.results);
    builder.dtypes.extend(results.map(|(term, ty)| (rule.typing.class(term.dtype), ty.dtype)));
    let mut values = Vec::new();
    for (port, term) in rule.replacement.iter().enumerate() {
        let old = root.result(port);
        values.push(if is_given(port) { builder.result(term, old)? } else { builder.filler(old)? });
    }
    // The rewriter would leave this very node behind, and the rule would match it for ever.
    if node.op == "Identity" && node.operands[..] == values[..] && !patch.can_bypass(values[0]) {
        return skip("it holds a name or an ordering");
    }
    patch.declare(rule.accuracy);
    patch.replace(values);
    Ok(())
}

struct Builder<'a, 'p> {
    rule: &'a PatternRule,
    found: &'a Match<'a>,
    patch: &'a mut Patch<'p>,
    dtypes: Vec<(TypeVar, DType)>,
    built: Vec<NodeId>,
}

impl Builder<'_, '_> {
    fn result(&mut self, term: &Term, old: Value) -> Outcome<Value> {
        let before = self.patch.ty(old).clone();
        let new = match (&term.form, before.shape.to_known()) {
            (Form::Literal(literal @ Literal::Scalar(_)), Some(dims)) => {
                let tensor = self.tensor(literal, term.dtype)?.splat(&dims).or_skip("it is too large")?;
                self.add(Node::constant(tensor))?.result(0)
            }
            _ => self.term(term)?,
        };
        if self.patch.ty(new).dtype != before.dtype {
            return skip(format!("the replacement would be {}, not {before}", self.patch.ty(new)));
        }
        shapes::require_same(self.patch, self.found, &self.built, old, new)?;
        Ok(new)
    }

    /// Holds the place of a result that nothing uses, so that later ones keep their numbers.
    fn filler(&mut self, old: Value) -> Outcome<Value> {
        (!self.patch.graph().is_pinned(old.node))
            .or_skip("callers could fetch a result that the rule does not replace")?;
        let ty = self.patch.ty(old);
        let sizes = ty.shape.dims().unwrap_or_default().iter().map(|dim| dim.as_ref()?.to_usize());
        let zeros = Tensor::zeros(ty.dtype, &sizes.map(Option::unwrap_or_default).collect::<Vec<_>>());
        Ok(self.patch.constant(zeros.or_skip("no constant can stand for its unused result")?))
    }

    fn term(&mut self, term: &Term) -> Outcome<Value> {
        match &term.form {
            Form::Literal(literal) => {
                Ok(self.add(Node::constant(self.tensor(literal, term.dtype)?))?.result(0))
            }
            Form::Call(call) => self.call(call),
            Form::Any | Form::AnyConstant => {
                let value = term.variable.as_deref().and_then(|name| find(&self.found.values, &name));
                Ok(value.expect("a replacement has only variables that its pattern binds"))
            }
        }
    }

    fn call(&mut self, call: &Call) -> Outcome<Value> {
        let op = call.ops[0];
        let operands = call.operands.iter().map(|operand| self.term(operand)).collect::<Outcome<Vec<_>>>()?;
        let mut node = Node::new(op.name, operands);
        for (name, setting) in &call.attrs {
            let value: Attr = match setting {
                Setting::Any => continue,
                Setting::Value(value) => value.clone(),
                Setting::Inferred(variable) => self.dtype(*variable)?.into(),
                Setting::Capture(name) => {
                    find(&self.found.captures, &name.as_str()).expect("the pattern has captured it").clone()
                }
            };
            // Older releases may not know an attribute that has a default.
            if op.default(name) != Some(&value) {
                node.attrs.insert(*name, value);
            }
        }
        let id = self.add(node)?;
        (call.port < self.patch.node(id).results.len())
            .or_skip(format!("the new `{}` would have no result {}", op.name, call.port))?;
        Ok(id.result(call.port))
    }

    /// Adds a node, unless the replacement has its twin already.
    fn add(&mut self, mut node: Node) -> Outcome<NodeId> {
        let patch = &*self.patch;
        let operand = |&value: &Value| Operand { ty: patch.ty(value), constant: patch.constant_value(value) };
        let operands: Vec<_> = node.operands.iter().map(operand).collect();
        if let Err(error) = TensorFlow.complete(&mut node, &operands) {
            return skip(format!("the replacement would be invalid: {}", error.message()));
        }
        // A shape rule gives no shape at all for operands that it rejects.
        let is_ranked = |operand: &Operand<'_>| operand.ty.shape.rank().is_some();
        if shapes::is_elementwise(&node)
            && operands.iter().all(is_ranked)
            && node.results[0].shape.rank().is_none()
        {
            return skip(format!("the operands of the new `{}` would not broadcast", node.op));
        }
        let twin = self.built.iter().copied().find(|&id| *patch.node(id) == node);
        Ok(twin.unwrap_or_else(|| {
            let id = self.patch.add(node);
            self.built.push(id);
            id
        }))
    }

    fn tensor(&self, literal: &Literal, variable: TypeVar) -> Outcome<Tensor> {
        let dtype = self.dtype(variable)?;
        literal.to_tensor(dtype).or_skip(format!("{dtype} cannot hold {literal}"))
    }

    fn dtype(&self, variable: TypeVar) -> Outcome<DType> {
        let typing = &self.rule.typing;
        let mut allowed = typing.types(variable).iter();
        let only = allowed.next().filter(|_| allowed.next().is_none());
        find(&self.dtypes, &typing.class(variable))
            .or(only)
            .or_skip("nothing here decides a type of the replacement")
    }
}
