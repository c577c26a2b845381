//! The plans of functions: one for each set of attributes that a function is called with.

use regraft_ir::{Attr, Attrs, Diagnostic, Module, Name, Node, Result, did_you_mean};
use rustc_hash::FxHashMap;

use super::code;
use super::plan::{Order, Plan, Request};
use crate::{effects, signature};

/// A function of a [`Library`].
#[derive(Clone, Copy)]
pub(super) struct Callee(usize);

#[derive(Default)]
pub(super) struct Library {
    callees: FxHashMap<(Name, Attrs), Callee>,
    requested: Vec<(Name, Attrs)>,
    /// By [`Callee`]. It catches up with `requested` at the end of each transaction.
    plans: Vec<Plan>,
}

impl Library {
    pub(super) fn get(&self, callee: Callee) -> (&Name, &Plan) {
        (&self.requested[callee.0].0, &self.plans[callee.0])
    }

    pub(super) fn len(&self) -> usize {
        self.plans.len()
    }

    pub(super) fn plan_main(&mut self, module: &Module, order: &Order, request: &Request) -> Result<Plan> {
        self.transaction(module, |library| {
            Plan::new(module, &module.main, order, request, &Attrs::new(), library)
        })
    }

    /// Runs `work`, and then plans all that it requested. After a failure, the library is as it was.
    pub(super) fn transaction<T>(
        &mut self,
        module: &Module,
        work: impl FnOnce(&mut Library) -> Result<T>,
    ) -> Result<T> {
        let known = self.plans.len();
        let outcome = work(self).and_then(|done| self.plan_requested(module).map(|()| done));
        outcome.map_err(|error| {
            self.callees.retain(|_, callee| callee.0 < known);
            self.requested.truncate(known);
            self.plans.truncate(known);
            module.locate(error)
        })
    }

    /// Planning is put off, so that it does not recurse however deeply functions call each other.
    pub(super) fn request(
        &mut self,
        module: &Module,
        name: &Name,
        attrs: &Attrs,
        arguments: usize,
    ) -> Result<Callee> {
        let Some(function) = module.functions.get(name) else {
            return Err(Diagnostic::new(code::CANNOT_RUN, format!("the model has no function `{name}`"))
                .maybe_help(did_you_mean(name, module.functions.keys().map(Name::as_str))));
        };
        let expected = function.body.interface().inputs.len();
        if expected != arguments {
            let message =
                format!("the function `{name}` takes {expected} argument(s), but is given {arguments}");
            return Err(Diagnostic::new(code::BAD_OPERAND, message));
        }
        let mut attrs = attrs.clone();
        // A function that wraps a function attribute in another and calls itself would have no end of variants.
        attrs.retain(|name, attr| {
            let mut nested = false;
            attr.for_each_function(&mut |function| nested |= !function.attrs.is_empty());
            !name.starts_with('_') && !nested
        });
        Ok(*self.callees.entry((name.clone(), attrs)).or_insert_with_key(|key| {
            self.requested.push(key.clone());
            Callee(self.requested.len() - 1)
        }))
    }

    fn plan_requested(&mut self, module: &Module) -> Result<()> {
        while let Some((name, attrs)) = self.requested.get(self.plans.len()).cloned() {
            let body = &module.functions[&name].body;
            let mut request = Request::of(body.interface());
            // TensorFlow runs a function's stateful nodes whether or not its results need them.
            request
                .targets
                .extend(body.nodes().filter(|(_, node)| has_effect(module, node)).map(|(id, _)| id));
            let plan =
                Order::of(body).and_then(|order| Plan::new(module, body, &order, &request, &attrs, self));
            self.plans.push(plan.map_err(|error| error.in_function(name))?);
        }
        Ok(())
    }
}

fn has_effect(module: &Module, node: &Node) -> bool {
    signature(&node.op).is_some_and(|signature| signature.is_stateful)
        && effects(module, node).is_observable()
}

/// A node of a function's body with the caller's attributes filled in, if it refers to any.
pub(super) fn instantiate(node: &Node, given: &Attrs) -> Option<Node> {
    if given.is_empty() || !node.attrs.iter().any(|(_, attr)| has_placeholder(attr)) {
        return None;
    }
    let mut node = node.clone();
    substitute_all(&mut node.attrs, given);
    let types = signature(&node.op).and_then(|signature| signature.result_types(&node.attrs).ok());
    if let Some(types) = types.filter(|types| types.len() >= node.results.len()) {
        node.results = types.into_iter().map(|(dtype, _)| regraft_ir::Type::of(dtype)).collect();
    }
    Some(node)
}

fn has_placeholder(attr: &Attr) -> bool {
    match attr {
        Attr::Placeholder(_) => true,
        Attr::Function(function) => function.attrs.iter().any(|(_, attr)| has_placeholder(attr)),
        Attr::List(items) => items.iter().any(has_placeholder),
        _ => false,
    }
}

fn substitute_all(attrs: &mut Attrs, given: &Attrs) {
    attrs.retain(|_, attr| {
        substitute(attr, given);
        true
    });
}

fn substitute(attr: &mut Attr, given: &Attrs) {
    match attr {
        Attr::Placeholder(name) if let Some(value) = given.get(name) => *attr = value.clone(),
        Attr::Function(function) => substitute_all(&mut function.attrs, given),
        Attr::List(items) => items.iter_mut().for_each(|item| substitute(item, given)),
        _ => {}
    }
}
