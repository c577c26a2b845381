//! Takes items into and out of the program of a branch or a loop.

use regraft_prim::{Builder, Origin, Prim, Program, Type, Value};
use regraft_tensor::Size;

use super::arrays::check_uses;
use super::item::Item;
use super::refusal::{Attempt, refuse};
use super::walk::Scope;

/// A nested program in the making.
pub(super) struct Nested {
    pub(super) scope: Scope,
    /// The values of the enclosing program that it takes.
    pub(super) arguments: Vec<Value>,
    /// By item that it was given, the parameters that stand for it.
    pub(super) parameters: Vec<Vec<Value>>,
    /// The enclosing scope's arrays that it may use.
    borrowed: Vec<Origin>,
    origin: Origin,
}

/// The items, and then the contents of the arrays that they name.
pub(super) fn with_contents(scope: &Scope, mut items: Vec<Item>) -> Vec<Item> {
    let is_named = |array| items.iter().any(|item| matches!(item, Item::Handle(origin) if origin == array));
    let named = scope.arrays.iter().filter(|&(origin, _)| is_named(origin));
    let contents: Vec<_> = named.map(|(&origin, array)| Item::Array(origin, array.clone())).collect();
    items.extend(contents);
    items
}

/// The reverse of [`with_contents`].
pub(super) fn store_contents(scope: &mut Scope, items: Vec<Item>) -> Vec<Item> {
    let store = |item| match item {
        Item::Array(origin, array) => {
            scope.arrays.insert(origin, array);
            None
        }
        other => Some(other),
    };
    items.into_iter().filter_map(store).collect()
}

impl Nested {
    /// Returns the items as they are seen inside. What is known of those that are `fixed` is known there too.
    pub(super) fn enter(
        outer: &Builder,
        origin: Origin,
        items: &[Item],
        is_fixed: impl Fn(usize) -> bool,
    ) -> Attempt<(Nested, Vec<Item>)> {
        let (mut scope, mut inner) = (Scope::new(origin), items.to_vec());
        let (b, mut arguments, mut parameters) =
            (&mut scope.builder, Vec::new(), vec![Vec::new(); items.len()]);
        for (index, item) in inner.iter_mut().enumerate() {
            for value in item.values_mut() {
                let instruction = outer.instruction(*value);
                if is_fixed(index) && matches!(instruction.prim, Prim::Constant(_) | Prim::Sizes(_)) {
                    *value = b.copy(instruction, &[])?;
                    continue;
                }
                let parameter = b.parameter(instruction.ty.clone());
                if let Some(elements) = outer.elements(*value).filter(|_| is_fixed(index)) {
                    b.assume_elements(parameter, elements);
                }
                arguments.push(std::mem::replace(value, parameter));
                parameters[index].push(parameter);
            }
        }
        b.set_origin(origin);
        let inner = store_contents(&mut scope, inner);
        let borrowed = scope.arrays.keys().copied().collect();
        Ok((Nested { scope, arguments, parameters, borrowed, origin }, inner))
    }

    /// The results, and then the contents of the arrays that it was given.
    pub(super) fn leave(&mut self, mut results: Vec<Item>) -> Attempt<Vec<Item>> {
        if results.iter().any(|item| matches!(item, Item::Handle(origin) if !self.borrowed.contains(origin)))
        {
            return refuse("an array leaves the branch or the loop that made it");
        }
        let contents = self.borrowed.iter().filter_map(|origin| self.scope.arrays.remove_entry(origin));
        results.extend(contents.map(|(origin, array)| Item::Array(origin, array)));
        check_uses(&mut self.scope)?;
        self.scope.builder.set_origin(self.origin);
        Ok(results)
    }

    /// The program whose results are the values, in these types.
    pub(super) fn finish(mut self, values: &[Value], types: &[Type]) -> Attempt<Program> {
        let b = &mut self.scope.builder;
        let results = values.iter().zip(types).map(|(&value, ty)| restated(b, value, ty));
        let results = results.collect::<Attempt<Vec<_>>>()?;
        Ok(self.scope.builder.finish(&results))
    }
}

/// Sizes that come from different inputs, such as their batch sizes, are required to be equal.
fn restated(b: &mut Builder, value: Value, ty: &Type) -> Attempt<Value> {
    let own = b.ty(value).clone();
    let message = || format!("the run decides whether it gives {ty} or {own}");
    let may_agree =
        |(a, b): (&Size, &Size)| a == b || is_plain(a) && is_plain(b) && a.known().and(b.known()).is_none();
    if (own.dtype, own.dims.len()) != (ty.dtype, ty.dims.len())
        || !own.dims.iter().zip(&ty.dims).all(may_agree)
    {
        return refuse(message());
    }
    for (size, expected) in own.dims.iter().zip(&ty.dims) {
        b.unify(size, expected, |_| message())?;
    }
    Ok(b.reshape(value, &ty.dims)?)
}

/// Whether a size is the result of no arithmetic, as that of a tensor which grows would be.
fn is_plain(size: &Size) -> bool {
    use regraft_tensor::Atom::Broadcast;
    match size.parts() {
        ([term], 0) if let (1, [Broadcast(a, b)]) = (term.coefficient, &term.factors[..]) => {
            is_plain(a) && is_plain(b)
        }
        _ => size.as_symbol().is_some() || size.is_at_least(1) && size.known().is_some(),
    }
}
