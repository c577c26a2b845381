//! The function library as a whole.

use std::collections::BTreeMap;

use regraft_ir::{Diagnostic, Function, Module, Name, Result};
use regraft_proto::{FunctionDef, FunctionDefLibrary, OpDef};
use rustc_hash::FxHashMap;

use super::{Budget, Library, function};
use crate::code;

pub(super) fn signatures(library: &FunctionDefLibrary) -> Library {
    let signatures = library.function.iter().filter_map(|function| function.signature.as_ref());
    signatures.map(|signature| (signature.name.as_str().into(), signature.clone())).collect()
}

/// Takes the functions out of `library`. If they are not sorted by name, it keeps their names for their order.
pub(super) fn import(
    library: &mut FunctionDefLibrary,
    signatures: &Library,
    budget: &Budget,
) -> Result<BTreeMap<Name, Function>> {
    let mut defs = BTreeMap::<Name, FunctionDef>::new();
    let mut order = Vec::new();
    for def in std::mem::take(&mut library.function) {
        let name = Name::from(name_of(&def));
        match defs.get(&name) {
            Some(earlier) if *earlier == def => {}
            Some(_) => {
                let message = format!("two different functions are named `{name}`");
                return Err(Diagnostic::new(code::BAD_FUNCTION, message).help("rename one of them"));
            }
            None => {
                order.push(name.clone());
                defs.insert(name, def);
            }
        }
    }
    if !order.is_sorted() {
        let signatures = order.iter().map(|name| Some(OpDef { name: name.to_string(), ..OpDef::default() }));
        library.function = signatures.map(|signature| FunctionDef { signature, ..<_>::default() }).collect();
    }
    let functions = defs.into_iter().map(|(name, def)| match function::import(def, signatures, budget) {
        Ok(function) => Ok((name, function)),
        Err(error) => Err(error.in_function(name)),
    });
    functions.collect()
}

/// Puts the module's functions into what [`import`] left of the library.
pub(super) fn export(module: &Module, library: &mut FunctionDefLibrary) -> Result<()> {
    let order = std::mem::take(&mut library.function);
    let places: FxHashMap<&str, usize> = order.iter().map(name_of).zip(0..).collect();
    let mut signatures = Library::default();
    for (name, function) in &module.functions {
        let signature =
            function::signature(name, function).map_err(|error| error.in_function(name.clone()))?;
        signatures.insert(name.clone(), signature);
    }
    for (name, function) in &module.functions {
        let def = function::export(function, signatures[name].clone(), &signatures);
        library.function.push(def.map_err(|error| error.in_function(name.clone()))?);
    }
    library.function.sort_by_key(|def| places.get(name_of(def)).copied().unwrap_or(usize::MAX));

    // TensorFlow refuses a library whose gradients name functions that are gone.
    let exists = |name: &str| module.functions.contains_key(name) || regraft_ops::signature(name).is_some();
    library.gradient.retain(|entry| exists(&entry.function_name) && exists(&entry.gradient_func));
    library.registered_gradients.retain(|entry| exists(&entry.gradient_func));
    Ok(())
}

fn name_of(def: &FunctionDef) -> &str {
    def.signature.as_ref().map_or("", |signature| &signature.name)
}
