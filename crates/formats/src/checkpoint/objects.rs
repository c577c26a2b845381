//! The graph of Python objects by which `tf.train.Checkpoint` finds keys. It follows attribute names from the
//! root, so a renamed key means nothing to it until the object has moved too.

use std::collections::BTreeSet;

use regraft_ir::{Diagnostic, Result};
use regraft_proto::trackable_object_graph::TrackableObject;
use regraft_proto::trackable_object_graph::trackable_object::{
    ObjectReference, OptionalBool, SerializedTensor,
};
use regraft_proto::{Message, TrackableObjectGraph};
use regraft_tensor::Tensor;

use super::{CheckpointWriter, KeyEdits};
use crate::code;

/// The key under which a checkpoint describes its objects.
pub const OBJECT_GRAPH: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// In a key, it parts an object's path from the name of one of its values.
const ATTRIBUTES: &str = "/.ATTRIBUTES/";
const VARIABLE_VALUE: &str = "VARIABLE_VALUE";
/// In a slot's key, it parts the variable's path from the optimizer's.
pub(super) const SLOT: &str = "/.OPTIMIZER_SLOT/";

/// The root is first. Objects keep their numbers, by which a SavedModel refers to them.
pub(super) struct Objects(Vec<TrackableObject>);

impl CheckpointWriter {
    /// Adds tensors that both `tf.train.Saver({key: v})` and `tf.train.Checkpoint(key=v)` restore.
    ///
    /// Each goes under its key and under that of an object, in which `a/b` is the attribute `b` of `a`. This
    /// adds the object graph too, so it can be called once.
    pub fn add_variables(&mut self, variables: &[(impl AsRef<str>, Tensor)]) -> Result<()> {
        let mut objects = Objects(vec![holder()]);
        for (key, tensor) in variables {
            let key = key.as_ref();
            self.add(key, tensor)?;
            let object_key = match variable_path(key) {
                Some(_) => key.to_owned(),
                None => format!("{}{ATTRIBUTES}{VARIABLE_VALUE}", key.replace('.', "..")),
            };
            if object_key != key {
                self.add(&object_key, tensor)?;
            }
            objects.add_variable(&object_key, variable_path(key).unwrap_or(key));
        }
        self.add(OBJECT_GRAPH, &objects.encode())
    }

    /// Sees that `tf.train.Checkpoint` finds the keys added so far: adds `graph`, less the values that are
    /// missing, or else the graph that the keys spell out, if they are those of objects.
    pub fn add_object_graph(&mut self, graph: Option<&Tensor>) -> Result<()> {
        let keys = self.keys();
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let mut objects = match graph {
            Some(graph) => Objects::decode(graph).ok_or_else(|| {
                Diagnostic::new(code::BAD_KEY_EDIT, format!("`{OBJECT_GRAPH}` is not a graph of objects"))
                    .help("leave it out, and one is made from the keys")
            })?,
            None if keys.iter().any(|key| variable_path(key).is_some()) => Objects(vec![holder()]),
            None => return Ok(()),
        };
        let missing = objects.remove_values(|key| owned(&keys, key).next().is_none());
        warn_of(&missing, "is in the object graph but has no value, and is taken out");

        let known = objects.0.iter().flat_map(|node| &node.attributes);
        let known: BTreeSet<_> = known.flat_map(|value| owned(&keys, &value.checkpoint_key)).collect();
        let unknown = keys.iter().copied().filter(|key| key.contains(ATTRIBUTES) && !known.contains(key));
        let unplaced: Vec<_> = unknown.filter(|key| !objects.add_variable(key, "")).collect();
        warn_of(&unplaced, "has no place in the object graph, so `tf.train.Checkpoint` will not restore it");
        self.add(OBJECT_GRAPH, &objects.encode())
    }
}

impl Objects {
    pub(super) fn decode(tensor: &Tensor) -> Option<Objects> {
        let nodes = TrackableObjectGraph::decode(&tensor.single()?.strings().ok()?[0][..]).ok()?.nodes;
        let slots = nodes.iter().flat_map(|node| &node.slot_variables);
        let originals = slots.map(|slot| slot.original_variable_node_id as usize);
        let is_sound =
            !nodes.is_empty() && nodes.iter().flat_map(parts).chain(originals).all(|id| id < nodes.len());
        is_sound.then_some(Objects(nodes))
    }

    pub(super) fn encode(self) -> Tensor {
        let encoded = TrackableObjectGraph { nodes: self.0 }.encode_to_vec();
        Tensor::from_strings(&[], vec![encoded.into()]).expect("a scalar has one element")
    }

    /// Removes and moves objects as `edits` does with `keys`, which are sorted.
    pub(super) fn follow(&mut self, edits: &KeyEdits, keys: &[&str]) -> Result<()> {
        let values = self.0.iter().flat_map(|node| &node.attributes);
        let mut renames = BTreeSet::new();
        for key in values.map(|value| &value.checkpoint_key) {
            require_followable(edits, key, &owned(keys, key).collect::<Vec<_>>())?;
            renames.extend(edits.renames_of(key));
        }
        let savers = self.0.iter().filter_map(|node| node.registered_saver.as_ref());
        let savers: Vec<_> =
            savers.filter(|saver| !saver.name.is_empty()).map(|saver| &saver.object_name).collect();
        warn_of(&savers, "has a registered saver, which will look for its keys under their old names");
        self.remove_values(|key| owned(keys, key).any(|key| edits.apply(key).is_none()));

        // All are found before any is taken, and taken before any is put back, so that two can change places.
        let mut moves = Vec::new();
        for (old, new) in renames {
            match self.edge(object_path(old)).filter(|_| !new.contains(SLOT)) {
                Some(edge) => moves.push((object_path(new), edge)),
                None => tracing::warn!(
                    "`{old}` is not the path of an object, so `tf.train.Checkpoint` restores `{new}` to where it was"
                ),
            }
        }
        for (_, (parent, child)) in &moves {
            self.0[*parent].children.retain(|other| other != child);
        }
        moves.sort_by_key(|(path, (parent, child))| (*path, *parent, child.node_id));
        moves.dedup();
        for (path, (_, child)) in moves {
            let (parent, local_name) = self.make_parent(path);
            if self.child(parent, &local_name).is_some() {
                let message = format!("the object graph already has an object at `{path}`");
                return Err(Diagnostic::new(code::BAD_KEY_EDIT, message)
                    .help("rename or drop that one too, or rename the objects below it one by one"));
            }
            self.0[parent].children.push(ObjectReference { local_name, ..child });
        }
        for value in self.0.iter_mut().flat_map(|node| &mut node.attributes) {
            value.checkpoint_key = edits.renamed(&value.checkpoint_key);
        }
        Ok(())
    }

    /// Puts a variable where its key says. False if that is no variable's key, or the place is taken.
    fn add_variable(&mut self, key: &str, full_name: &str) -> bool {
        let Some(path) = variable_path(key) else { return false };
        let (parent, name) = self.make_parent(path);
        let id = self.make_child(parent, name);
        let is_free = self.0[id].attributes.is_empty();
        if is_free {
            let (name, full_name, checkpoint_key) = (VARIABLE_VALUE.into(), full_name.into(), key.into());
            self.0[id].attributes.push(SerializedTensor { name, full_name, checkpoint_key });
        }
        is_free
    }

    /// Gives the keys that went. Objects that they leave empty are cut off, so that Python reports its own as
    /// not restored.
    fn remove_values(&mut self, is_gone: impl Fn(&str) -> bool) -> Vec<String> {
        let before = self.hold_values();
        let gone = self.0.iter_mut().flat_map(|node| {
            node.attributes
                .extract_if(.., |value| is_gone(&value.checkpoint_key))
                .map(|value| value.checkpoint_key)
        });
        let gone = gone.collect();
        let after = self.hold_values();
        let stays = |id: i32| after[id as usize] || !before[id as usize];
        let slots = self.0.iter().flat_map(|node| &node.slot_variables);
        let orphans = slots.filter(|slot| !stays(slot.original_variable_node_id));
        let orphans = orphans.flat_map(|slot| &self.0[slot.slot_variable_node_id as usize].attributes);
        let orphans: Vec<_> = orphans.map(|value| &value.checkpoint_key).collect();
        warn_of(
            &orphans,
            "is a slot of a variable that is gone, so `tf.train.Checkpoint` will not restore it",
        );
        for node in &mut self.0 {
            node.children.retain(|child| stays(child.node_id));
            node.slot_variables
                .retain(|slot| stays(slot.original_variable_node_id) && stays(slot.slot_variable_node_id));
        }
        gone
    }

    /// For each object, whether it or one below it has a value.
    fn hold_values(&self) -> Vec<bool> {
        let mut parents = vec![Vec::new(); self.0.len()];
        for (id, node) in self.0.iter().enumerate() {
            parts(node).for_each(|part| parents[part].push(id));
        }
        let has_value = |node: &TrackableObject| {
            !node.attributes.is_empty()
                || node.registered_saver.as_ref().is_some_and(|saver| !saver.name.is_empty())
        };
        let mut pending: Vec<_> = (0..self.0.len()).filter(|&id| has_value(&self.0[id])).collect();
        let mut holds = vec![false; self.0.len()];
        while let Some(id) = pending.pop() {
            holds[id] = true;
            pending.append(&mut parents[id]);
        }
        holds
    }

    fn child(&self, parent: usize, name: &str) -> Option<&ObjectReference> {
        self.0[parent].children.iter().find(|child| child.local_name == name)
    }

    /// The last step of a path, with the object that it starts from.
    fn edge(&self, path: &str) -> Option<(usize, ObjectReference)> {
        let root = (0, ObjectReference::default());
        path.split('/').try_fold(root, |(_, step), name| {
            let parent = step.node_id as usize;
            Some((parent, self.child(parent, &unescaped(name))?.clone()))
        })
    }

    /// The object that a path's last name is an attribute of, and that name.
    fn make_parent(&mut self, path: &str) -> (usize, String) {
        let mut names = path.split('/').map(unescaped);
        let last = names.next_back().unwrap_or_default();
        (names.fold(0, |parent, name| self.make_child(parent, name)), last)
    }

    fn make_child(&mut self, parent: usize, local_name: String) -> usize {
        let id = self.child(parent, &local_name).map_or(self.0.len(), |child| child.node_id as usize);
        if id == self.0.len() {
            self.0.push(holder());
            self.0[parent].children.push(ObjectReference { node_id: id as i32, local_name });
        }
        // Python does not look below an object that says it has nothing.
        self.0[id].has_checkpoint_values = holder().has_checkpoint_values;
        id
    }
}

fn holder() -> TrackableObject {
    TrackableObject {
        has_checkpoint_values: Some(OptionalBool { value: true }),
        ..TrackableObject::default()
    }
}

/// An object's children, and an optimizer's slots.
fn parts(node: &TrackableObject) -> impl Iterator<Item = usize> {
    let slots = node.slot_variables.iter().map(|slot| slot.slot_variable_node_id);
    node.children.iter().map(|child| child.node_id).chain(slots).map(|id| id as usize)
}

/// The sorted `keys` that make up one value: its own, or else several such as a table's `-keys` and `-values`.
fn owned<'a>(keys: &[&'a str], value: &str) -> impl Iterator<Item = &'a str> {
    let from = &keys[keys.partition_point(|&key| key < value)..];
    let most = if from.first() == Some(&value) { 1 } else { from.len() };
    from.iter().copied().take(most).take_while(move |key| key.starts_with(value))
}

/// Python asks for a value's keys by their endings, so these stay, and stay together.
fn require_followable(edits: &KeyEdits, value: &str, keys: &[&str]) -> Result<()> {
    if keys.iter().all(|key| edits.apply(key).is_none()) {
        return Ok(());
    }
    let (path, new) = (object_path(value), edits.renamed(value));
    let expected = |key: &str| format!("{}{}", object_path(&new), &key[path.len()..]);
    let Some(key) = keys.iter().find(|key| edits.apply(key) != Some(expected(key))) else { return Ok(()) };
    let message = match edits.apply(key) {
        Some(new) => format!("`tf.train.Checkpoint` could not restore `{key}` from `{new}`"),
        None => format!("`{key}` is only part of an object's value"),
    };
    Err(Diagnostic::new(code::BAD_KEY_EDIT, message)
        .help(format!("name the whole object, `{path}`; or drop `{OBJECT_GRAPH}`, to restore by name alone")))
}

fn object_path(key: &str) -> &str {
    key.rsplit_once(ATTRIBUTES).map_or(key, |(path, _)| path)
}

/// The paths of a slot's variable and optimizer, and the rest of its key.
pub(super) fn split_slot(key: &str) -> Option<(&str, &str, &str)> {
    let (variable, rest) = key.split_once(SLOT)?;
    let (optimizer, _) = object_path(rest).rsplit_once('/')?;
    Some((variable, optimizer, &rest[optimizer.len() + 1..]))
}

fn variable_path(key: &str) -> Option<&str> {
    key.strip_suffix(VARIABLE_VALUE)?.strip_suffix(ATTRIBUTES).filter(|path| !path.contains(SLOT))
}

/// In a key, an attribute's name has `..` for a dot and `.S` for a slash.
fn unescaped(name: &str) -> String {
    name.split("..").map(|piece| piece.replace(".S", "/")).collect::<Vec<_>>().join(".")
}

fn warn_of(names: &[impl AsRef<str>], what: &str) {
    match names {
        [] => {}
        [only] => tracing::warn!("`{}` {what}", only.as_ref()),
        [first, more @ ..] => {
            tracing::warn!("`{}` {what}; the same goes for {} more", first.as_ref(), more.len())
        }
    }
}
