//! Limits on which nodes a pass may change.

use std::fmt;

use regraft_ir::{Diagnostic, Graph, Module, Name, Node, NodeId, Result, wire_struct};
use regraft_ops::TensorFlow;

use crate::{code, has_effect, is_variable};

/// The nodes that a step may change, by their names. The default has them all.
///
/// A pattern such as `encoder/layer_*` covers the nodes of that name and all below them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// A node must be covered by one pattern of each list.
    within: Vec<Vec<String>>,
    except: Vec<String>,
}

wire_struct!(Scope { within, except });

impl Scope {
    /// Whether the node of this name is in the scope.
    pub(crate) fn contains(&self, name: &str) -> bool {
        let any = |patterns: &Vec<String>| patterns.iter().any(|pattern| covers(pattern, name));
        self.within.iter().all(any) && !any(&self.except)
    }

    /// Whether it may leave a node out.
    pub(crate) fn is_limited(&self) -> bool {
        !(self.within.is_empty() && self.except.is_empty())
    }

    pub(crate) fn new(within: Option<Vec<String>>, except: Vec<String>) -> Scope {
        Scope { within: within.into_iter().collect(), except }
    }

    /// Leaves only what `other` has too.
    pub(crate) fn narrow(&mut self, other: &Scope) {
        self.within.extend_from_slice(&other.within);
        self.except.extend_from_slice(&other.except);
    }

    /// Refuses what a pass made of a module if it went round the editor to change something outside the scope,
    /// or if its work does not hold together without the edits that the editor held back.
    pub(crate) fn review(&self, before: &Module, after: &Module) -> Result<()> {
        let refusal = |reason: &str| {
            Diagnostic::new(code::BEYOND_SCOPE, format!("the pass cannot be limited to {self}: {reason}"))
                .help("widen the scope, or run this pass without one")
        };
        for (function, old) in before.graphs() {
            let new = function.map_or(Some(&after.main), |name| Some(&after.functions.get(name)?.body));
            let Some(new) = new else { continue };
            for (id, node) in old.nodes().filter(|(_, node)| !self.contains(&node.name)) {
                let loses_value = is_variable(node) && before.saved.is_some() && after.saved.is_none();
                let trespass = trespass(old, id, new).or(loses_value.then_some("drop the saved value of"));
                if let Some(verb) = trespass {
                    let error =
                        refusal(&format!("it would {verb} `{}`", node.name)).at_node(node.name.clone());
                    return Err(function.cloned().into_iter().fold(error, Diagnostic::in_function));
                }
            }
        }
        let fault = |module| regraft_ir::verify(module, &TensorFlow).err().into_iter().flatten().next();
        match fault(after).filter(|_| fault(before).is_none()) {
            None => Ok(()),
            Some(fault) => {
                let error = refusal("its changes do not fit the nodes outside").note(fault.message());
                Err(fault.node().into_iter().fold(error, Diagnostic::at_node))
            }
        }
    }
}

/// What has been done to a node, other than giving it new inputs or removing it along with its last user.
fn trespass(old: &Graph, id: NodeId, new: &Graph) -> Option<&'static str> {
    let node = &old[id];
    let Some(now) = new.find(&node.name) else {
        return (old.uses(id).is_empty() || old.is_pinned(id) || has_effect(node)).then_some("remove");
    };
    let is_same = (&node.op, &node.device, node.operands.len())
        == (&new[now].op, &new[now].device, new[now].operands.len())
        && own_attrs(node).eq(own_attrs(&new[now]));
    (!is_same || old.is_pinned(id) && !new.is_pinned(now)).then_some("change")
}

/// The rewriter keeps colocation right wherever a node is.
fn own_attrs(node: &Node) -> impl Iterator<Item = (&Name, &regraft_ir::Attr)> {
    node.attrs.iter().filter(|(name, _)| *name != "_class")
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists: Vec<_> = self.within.iter().map(|list| format!("`{}`", list.join("` or `"))).collect();
        f.write_str(&if lists.is_empty() { "all".into() } else { lists.join(" within ") })?;
        if self.except.is_empty() { Ok(()) } else { write!(f, " except `{}`", self.except.join("` and `")) }
    }
}

/// Whether a name is, or lies below, one that the pattern describes.
pub(crate) fn covers(pattern: &str, name: &str) -> bool {
    let mut parts = name.split('/');
    pattern.trim_end_matches('/').split('/').all(|glob| parts.next().is_some_and(|part| fits(glob, part)))
}

/// `*` stands for any text.
fn fits(glob: &str, text: &str) -> bool {
    let Some((first, rest)) = glob.split_once('*') else { return glob == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.is_some_and(|text| {
        middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_whole_parts_of_a_name() {
        for (pattern, name) in
            [("a", "a"), ("a", "a/b"), ("a/", "a/b/c"), ("*/b", "a/b/c"), ("l*_*x", "l1_2x/y")]
        {
            assert!(covers(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("a/b", "a"), ("b", "a/b"), ("a*c", "a/c"), ("ab*ba", "aba")] {
            assert!(!covers(pattern, name), "{pattern} {name}");
        }
    }
}
