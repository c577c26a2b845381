//! `If`, `Case` and `While`.

use regraft_ir::{Attr, FunctionRef, Graph, Node};
use regraft_prim::{Builder, Comparison, Origin, Type, Value};
use regraft_tensor::{DType, Tensor};

use super::border::{Nested, store_contents, with_contents};
use super::item::Item;
use super::refusal::{Attempt, refuse};
use super::rows::{is_positive, ranked};
use super::walk::{Scope, Walk};

/// Each branch of a `Case` is nested in the one before.
const MOST_BRANCHES: usize = 64;

/// How far into nested functions an argument is followed, to see whether it comes back unchanged.
const DEEPEST_SEARCH: usize = 4;

impl<'a> Walk<'a> {
    pub(super) fn function(&self, attr: Option<&Attr>) -> Attempt<&'a Graph> {
        let name = attr.and_then(Attr::to::<&FunctionRef>).map(|function| &function.name);
        let function = name.and_then(|name| self.module.functions.get(name));
        function.map_or_else(|| refuse("it names no function of the model"), |function| Ok(&function.body))
    }

    pub(super) fn either(
        &mut self,
        scope: &mut Scope,
        origin: Origin,
        node: &Node,
        mut operands: Vec<Item>,
    ) -> Attempt<Vec<Item>> {
        operands[0] = Item::Tensor(holds(&mut scope.builder, &operands[0])?);
        let [then, otherwise] =
            ["then_branch", "else_branch"].map(|name| self.function(node.attrs.get(name)));
        self.first_that_holds(scope, origin, &[then?, otherwise?], operands)
    }

    pub(super) fn case(
        &mut self,
        scope: &mut Scope,
        origin: Origin,
        node: &Node,
        mut operands: Vec<Item>,
    ) -> Attempt<Vec<Item>> {
        let branches = match node.attrs.get("branches") {
            Some(Attr::List(branches)) if (1..=MOST_BRANCHES).contains(&branches.len()) => branches,
            _ => return refuse(format!("it does not have from 1 to {MOST_BRANCHES} branches")),
        };
        let branches = branches.iter().map(|attr| self.function(Some(attr))).collect::<Attempt<Vec<_>>>()?;
        let b = &mut scope.builder;
        let index = ranked(b, operands.remove(0).tensor()?, 0)?;
        for position in 0..branches.len() - 1 {
            let number = b.constant(Tensor::scalar(position as i32));
            operands.insert(position, Item::Tensor(b.compare(Comparison::Equal, index, number)?));
        }
        self.first_that_holds(scope, origin, &branches, operands)
    }

    /// `items` are a condition for each branch but the last, and then the arguments.
    fn first_that_holds(
        &mut self,
        scope: &mut Scope,
        origin: Origin,
        branches: &[&'a Graph],
        mut items: Vec<Item>,
    ) -> Attempt<Vec<Item>> {
        if let [only] = branches {
            return self.graph(scope, only, items);
        }
        let condition = items.remove(0).tensor()?;
        let mut take = |scope: &mut Scope, holds: bool, mut items: Vec<Item>| match holds {
            true => self.graph(scope, branches[0], items.split_off(branches.len() - 2)),
            false => self.first_that_holds(scope, origin, &branches[1..], items),
        };
        if let Some(Ok(known)) = scope.builder.constant_value(condition).map(Tensor::values::<bool>) {
            let holds = known[0];
            return take(scope, holds, items);
        }
        let items = with_contents(scope, items);
        let mut side = |holds: bool| -> Attempt<_> {
            let (mut nested, inner) = Nested::enter(&scope.builder, origin, &items, |_| true)?;
            let results = take(&mut nested.scope, holds, inner)?;
            Ok((nested.leave(results)?, nested))
        };
        let ((mut results, mut then), (mut others, mut otherwise)) = (side(true)?, side(false)?);
        if results.len() != others.len() {
            return refuse("its branches differ in their number of results");
        }
        for (result, other) in results.iter_mut().zip(&mut others) {
            result.widen(&mut then.scope.builder, other, &otherwise.scope.builder)?;
            other.widen(&mut otherwise.scope.builder, result, &then.scope.builder)?;
        }
        let [ours, theirs] =
            [&results, &others].map(|items| Vec::from_iter(items.iter().flat_map(Item::values)));
        let (types, arguments) = (types(&then.scope.builder, &ours), then.arguments.clone());
        let (then, otherwise) = (then.finish(&ours, &types)?, otherwise.finish(&theirs, &types)?);
        let mut values = scope.builder.branch(condition, &arguments, then, otherwise)?.into_iter();
        Ok(store_contents(scope, results.into_iter().map(|item| item.with_values(&mut values)).collect()))
    }

    pub(super) fn repeat(
        &mut self,
        scope: &mut Scope,
        origin: Origin,
        node: &Node,
        operands: Vec<Item>,
    ) -> Attempt<Vec<Item>> {
        let (test, step) = (self.function(node.attrs.get("cond"))?, self.function(node.attrs.get("body"))?);
        let fixed: Vec<_> =
            (0..operands.len()).map(|at| self.argument_behind(step, at, 0) == Some(at)).collect();
        let is_fixed = |index: usize| fixed.get(index) == Some(&true);
        let mut state = with_contents(scope, operands);

        // The body is lowered again if it shows that the state needs a wider form, as a list does that it fills.
        let (mut body, mut next) = loop {
            let (mut body, inner) = Nested::enter(&scope.builder, origin, &state, is_fixed)?;
            let next = self.graph(&mut body.scope, step, inner)?;
            let (next, mut has_changed) = (body.leave(next)?, false);
            if next.len() != state.len() {
                return refuse("its body does not give as many values as it takes");
            }
            for index in (0..state.len()).filter(|&index| !is_fixed(index)) {
                has_changed |= state[index].widen(&mut scope.builder, &next[index], &body.scope.builder)?;
            }
            if !has_changed {
                break (body, next);
            }
        };
        let mut values = Vec::new();
        for (index, item) in next.iter_mut().enumerate() {
            if is_fixed(index) {
                values.extend(&body.parameters[index]);
            } else {
                item.widen(&mut body.scope.builder, &state[index], &scope.builder)?;
                values.extend(item.values());
            }
        }

        let (mut condition, inner) = Nested::enter(&scope.builder, origin, &state, is_fixed)?;
        let arrays = |scope: &Scope| {
            Vec::from_iter(
                scope.arrays.iter().flat_map(|(&id, array)| Item::Array(id, array.clone()).values()),
            )
        };
        let before = arrays(&condition.scope);
        let proceeds = match &self.graph(&mut condition.scope, test, inner)?[..] {
            [only] if arrays(&condition.scope) == before => holds(&mut condition.scope.builder, only)?,
            _ => return refuse("its condition does more than give one value"),
        };
        let boolean = types(&condition.scope.builder, &[proceeds]);
        let (arguments, widths) =
            (body.arguments.clone(), Vec::from_iter(body.parameters.iter().map(Vec::len)));
        let body = body.finish(&values, &types(&scope.builder, &arguments))?;
        let last = scope.builder.repeat_while(&arguments, condition.finish(&[proceeds], &boolean)?, body)?;
        let mut last = last.into_iter();
        let result = |(index, item): (usize, Item)| {
            let mut own = Vec::from_iter(last.by_ref().take(widths[index])).into_iter();
            if is_fixed(index) { item } else { item.with_values(&mut own) }
        };
        Ok(store_contents(scope, state.into_iter().enumerate().map(result).collect()))
    }

    /// The position of the argument that a function gives back as this result, if it plainly does.
    fn argument_behind(&self, body: &Graph, result: usize, depth: usize) -> Option<usize> {
        let mut value = body.interface().outputs.get(result).filter(|_| depth < DEEPEST_SEARCH)?.value;
        // The bound is for graphs with a cycle.
        for _ in 0..body.len() {
            if let Some(position) = body.interface().inputs.iter().position(|port| port.value == value) {
                return Some(position);
            }
            let (node, port) = (&body[value.node], value.port as usize);
            let within =
                |attr| self.argument_behind(self.function(node.attrs.get(attr)).ok()?, port, depth + 1);
            let operand = match node.op.as_str() {
                "Identity" | "IdentityN" => port,
                "PartitionedCall" | "StatefulPartitionedCall" => within("f")?,
                "While" | "StatelessWhile" => within("body").filter(|&position| position == port)?,
                _ => return None,
            };
            value = *node.operands.get(operand)?;
        }
        None
    }
}

/// As in Python: a scalar holds unless it is zero, and any other tensor unless it is empty.
fn holds(b: &mut Builder, condition: &Item) -> Attempt<Value> {
    let condition = condition.tensor()?;
    match b.rank(condition) {
        0 => Ok(b.convert(condition, DType::Bool)?),
        _ => is_positive(b, &b.ty(condition).count()),
    }
}

fn types(b: &Builder, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| b.ty(value).clone()).collect()
}
