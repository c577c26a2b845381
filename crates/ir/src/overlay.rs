//! Saved values that a pass has added or renamed, over those that the module came with.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use regraft_tensor::Tensor;

use crate::{Module, Name, Node, Result, SavedValues};

/// [`SavedValues`] in memory, over others. [`Module::save_value`] and [`Module::rename_saved`] make one.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    base: Option<Arc<dyn SavedValues>>,
    changes: BTreeMap<Name, Change>,
}

#[derive(Clone, Debug)]
enum Change {
    Value(Tensor),
    /// The variable's name in the base.
    Was(Name),
    Gone,
}

impl Overlay {
    /// The values underneath, which are never an overlay themselves.
    pub fn base(&self) -> Option<&Arc<dyn SavedValues>> {
        self.base.as_ref()
    }

    /// Whether a pass has given the variable node of this name its value.
    pub fn is_new(&self, variable: &str) -> bool {
        matches!(self.changes.get(variable), Some(Change::Value(_)))
    }
}

impl SavedValues for Overlay {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        match (self.changes.get(&variable.name), &self.base) {
            (Some(Change::Value(value)), _) => Ok(Some(value.clone())),
            (Some(Change::Gone), _) | (_, None) => Ok(None),
            (Some(Change::Was(name)), Some(base)) => {
                base.value(&Node { name: name.clone(), ..variable.clone() })
            }
            (None, Some(base)) => base.value(variable),
        }
    }

    fn entries(&self, table: &Node) -> Result<Option<[Tensor; 2]>> {
        self.base.as_ref().map_or(Ok(None), |base| base.entries(table))
    }

    fn origin(&self) -> String {
        self.base.as_ref().map_or_else(|| "the values that passes saved".into(), |base| base.origin())
    }
}

impl Module {
    /// Gives the variable node of this name a saved value, in place of any that it had.
    pub fn save_value(&mut self, variable: impl Into<Name>, value: Tensor) {
        self.change_saved(|changes| changes.insert(variable.into(), Change::Value(value)));
    }

    /// Moves a saved value from one variable node's name to another's, without reading it.
    pub fn rename_saved(&mut self, from: impl Into<Name>, to: impl Into<Name>) {
        let from = from.into();
        self.change_saved(|changes| {
            let moved = changes.insert(from.clone(), Change::Gone).unwrap_or(Change::Was(from));
            changes.insert(to.into(), moved)
        });
    }

    fn change_saved<T>(&mut self, change: impl FnOnce(&mut BTreeMap<Name, Change>) -> T) {
        let saved = self.saved.take();
        let overlay = saved.clone().and_then(|saved| (saved as Arc<dyn Any + Send + Sync>).downcast().ok());
        // With the other reference gone, an overlay that no other module shares is changed in place.
        let base = saved.filter(|_| overlay.is_none());
        let mut overlay = overlay.map_or(Overlay { base, ..Overlay::default() }, Arc::unwrap_or_clone);
        change(&mut overlay.changes);
        self.saved = Some(Arc::new(overlay));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct NameLengths;

    impl SavedValues for NameLengths {
        fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
            Ok(Some(Tensor::scalar(variable.name.len() as i64)))
        }

        fn origin(&self) -> String {
            "lengths".into()
        }
    }

    #[test]
    fn changes_hide_the_base_and_leave_copies_alone() {
        let value = |module: &Module, name: &str| {
            let variable = Node { name: name.into(), ..Node::default() };
            let saved = module.saved.as_ref().unwrap().value(&variable).unwrap();
            saved.map(|tensor| tensor.to_i64s().unwrap()[0])
        };
        let mut module = Module { saved: Some(Arc::new(NameLengths)), ..Module::default() };
        module.save_value("new", Tensor::scalar(70i64));
        let before = module.clone();
        module.rename_saved("four", "a");
        module.rename_saved("a", "b");
        module.rename_saved("new", "c");
        let values = ["four", "a", "b", "c", "other"].map(|name| value(&module, name));
        assert_eq!(values, [None, None, Some(4), Some(70), Some(5)]);
        assert_eq!(["four", "new"].map(|name| value(&before, name)), [Some(4), Some(70)]);
    }
}
