//! Puts the files that fill tables into the graph, which then works without its folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regraft_pass::prelude::*;

use super::values::assignment;
use super::{Job, observed};
use crate::handles::{CallKind, Handles, InstanceId, Reach, Site, StateId, Usage};

/// Where a table's initializer looks for its file.
#[derive(PartialEq)]
enum File<'a> {
    Asset(&'a str),
    Path(PathBuf),
}

/// What becomes of a node that reads a vocabulary.
enum Filler {
    /// It takes these keys and values.
    Inline([Tensor; 2]),
    /// It waits for another that fills the same table: only from a file may a table be filled twice.
    After(NodeId),
}

struct Finder<'a> {
    module: &'a Module,
    handles: &'a Handles,
    running: Reach,
}

pub(super) fn embed(cx: &mut Context<'_>) -> Result<()> {
    let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
    if !module.graphs().any(|(_, graph)| graph.nodes().any(|(_, node)| reads_file(node))) {
        return Ok(());
    }
    let (main, interface) = (&module.main, module.main.interface());
    let called = ir::Interface { kept: Vec::new(), ..interface.clone() };
    let finder = Finder { module, handles, running: handles.reach(main.needed_by(called.nodes())) };
    let in_setup = main.needed_by(interface.initializers.iter().copied());

    let (mut fillers, mut firsts) = (Vec::new(), FxHashMap::default());
    for ((function, _), sites) in finder.readers()? {
        let (site, node) = (sites[0], finder.node(sites[0]));
        let Some((text, dtypes)) = finder.contents(&sites)? else {
            cx.notice(format!(
                "`{}` still reads a file: it is neither one fixed asset nor a file that --allow-read names",
                node.name
            ));
            continue;
        };
        let entries = ops::read_vocabulary(node, dtypes, &text);
        let entries = entries.map_err(|error| handles.show(error, module, site, "reads it"))?;
        let first = match function.is_none() && in_setup[site.node.index()] {
            true => *firsts.entry(handles.named_by(site.instance, node.operands[0])).or_insert(site.node),
            false => site.node,
        };
        let filler = if first == site.node { Filler::Inline(entries) } else { Filler::After(first) };
        fillers.push((function.cloned(), site.node, filler));
    }
    for (function, id, filler) in fillers {
        cx.edit(function.as_ref(), |editor| editor.rewrite(id, |patch| filler.stage(patch)))?;
    }
    forget_unread_assets(cx)
}

/// A path may still be passed to a function that no longer looks at it, and a `Placeholder` would have to be fed.
fn forget_unread_assets(cx: &mut Context<'_>) -> Result<()> {
    let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
    let running = handles.reach(vec![true; module.main.id_bound()]);
    let observed = observed::values(&Job { module, handles, frozen: Vec::new(), running });
    let assets = module.main.nodes().filter(|(_, node)| node.asset().is_some()).map(|(id, _)| id);
    let unread: Vec<_> = assets.filter(|id| !observed.contains(&(handles.main(), id.result(0)))).collect();
    cx.edit(None, |editor| {
        for id in unread {
            editor.rewrite(id, |patch| {
                let empty =
                    patch.constant(Tensor::zeros(DType::String, &[]).ok().or_skip("it has no empty value")?);
                patch.replace_with_value(empty)
            })?;
        }
        Ok(())
    })
}

fn reads_file(node: &Node) -> bool {
    node.op.starts_with("InitializeTableFromTextFile") && node.operands.len() == 2
}

impl Filler {
    /// The node changes in place, so that others can still name it.
    fn stage(self, patch: &mut Patch<'_>) -> Outcome {
        let (id, old) = (patch.root(), patch.root_node());
        let mut controls = old.controls.clone();
        let new = match self {
            Filler::Inline([keys, values]) => {
                let node = Node::new(old.op.replace("FromTextFile", ""), [old.operands[0]]);
                let mut node = node.with_attr("Tkey", keys.dtype()).with_attr("Tval", values.dtype());
                node.operands.extend([patch.constant(keys), patch.constant(values)]);
                node
            }
            Filler::After(first) => {
                controls.extend((!controls.contains(&first)).then_some(first));
                Node::new("NoOp", [])
            }
        };
        *patch.node_mut(id) = Node { controls, device: old.device.clone(), ..new.named(old.name.clone()) };
        Ok(())
    }
}

/// By function and place in its graph's order, the instances of each node that reads a vocabulary.
type Readers<'a> = BTreeMap<(Option<&'a Name>, usize), Vec<Site>>;

impl<'a> Finder<'a> {
    fn readers(&self) -> Result<Readers<'a>> {
        let mut readers = Readers::new();
        for instance in self.running.instances() {
            let order = self.handles.graph(self.module, instance).topological_order()?;
            for (place, site) in order.into_iter().map(|node| Site { instance, node }).enumerate() {
                if self.running.contains(site) && reads_file(self.node(site)) {
                    readers.entry((self.handles[instance].function.as_ref(), place)).or_default().push(site);
                }
            }
        }
        Ok(readers)
    }

    /// The file's text and the table's types, if all the instances of a node agree on them.
    fn contents(&self, sites: &[Site]) -> Result<Option<(Vec<u8>, [DType; 2])>> {
        let each = sites.iter().map(|&site| {
            let operands = &self.node(site).operands;
            let tables = self.handles.named_by(site.instance, operands[0]);
            Some((
                self.file(site.instance, operands[1])?,
                sole(tables.iter().map(|&table| self.dtypes(table)))?,
            ))
        });
        let Some((file, dtypes)) = sole(each) else { return Ok(None) };
        let text = match file {
            File::Asset(name) => Some(self.module.assets.read(name)?),
            File::Path(path) => self.module.assets.read_path(&path).ok(),
        };
        Ok(text.map(|text| (text, dtypes)))
    }

    fn dtypes(&self, table: StateId) -> Option<[DType; 2]> {
        let definition = self.handles[table].accesses.iter().find(|access| access.usage == Usage::Define)?;
        let attrs = &self.node(definition.site).attrs;
        Some([attrs.get("key_dtype")?.to()?, attrs.get("value_dtype")?.to()?])
    }

    /// Follows a path back through calls, and through the variable that TensorFlow 2 keeps an asset's path in.
    fn file(&self, instance: InstanceId, path: Value) -> Option<File<'a>> {
        let (mut files, mut pending, mut seen) = (Vec::new(), vec![(instance, path)], FxHashSet::default());
        while let Some((instance, value)) = pending.pop() {
            let graph = self.handles.graph(self.module, instance);
            let node = &graph[value.node];
            match (node.op.as_str(), self.handles.named_by(instance, value)) {
                _ if !seen.insert((instance, value)) => {}
                (_, &[variable]) => pending.push(self.assigned(variable)?),
                (Node::ARGUMENT, _) => {
                    let position = graph.interface().inputs.iter().position(|port| port.value == value)?;
                    for &caller in
                        self.handles[instance].callers.iter().filter(|&&site| self.running.contains(site))
                    {
                        let (call, _) = self.handles.call(self.module, caller)?;
                        (call.kind != CallKind::Loop).then_some(())?;
                        pending.push((caller.instance, call.arguments[position]));
                    }
                }
                _ if graph.is_fed(value) => return None,
                ("Identity" | "ReadVariableOp", _) => pending.push((instance, *node.operands.first()?)),
                ("Const", _) => {
                    let path = node.literal()?.single()?;
                    files.push(File::Path(str::from_utf8(path.strings().ok()?.first()?).ok()?.into()));
                }
                _ => files.push(File::Asset(node.asset()?)),
            }
        }
        sole(files.into_iter().map(Some))
    }

    /// The one value that is ever assigned to a variable.
    fn assigned(&self, variable: StateId) -> Option<(InstanceId, Value)> {
        let accesses = self.handles.accesses(variable, &self.running);
        let changes = accesses.filter(|access| matches!(access.usage, Usage::Write | Usage::Escape));
        sole(changes.map(|access| Some((access.site.instance, assignment(self.node(access.site))?.1))))
    }

    fn node(&self, site: Site) -> &'a Node {
        &self.handles.graph(self.module, site.instance)[site.node]
    }
}

/// The item that all are, if there are any and none is missing.
fn sole<T: PartialEq>(mut items: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = items.next()??;
    items.all(|item| item.as_ref() == Some(&first)).then_some(first)
}
