//! Writes any module as a SavedModel, and readies one that was a SavedModel for the other forms.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use regraft_ir::{Assets, Diagnostic, Graph, Module, Node, Result};
use regraft_proto::collection_def::{Kind, NodeList};
use regraft_proto::wire::Rope;
use regraft_proto::{CollectionDef, MetaGraphDef, SavedModel};

use super::folder::require_replaceable;
use super::{EXTRA_ASSETS, FILES, KERAS_METADATA, META_GRAPHS_FIELD, SERVE, VARIABLES, keys_as_names};
use crate::checkpoint::CheckpointWriter;
use crate::code;
use crate::draft::Draft;
use crate::file::{self, Staged};
use crate::folder::StagedFolder;
use crate::form::Encoding;
use crate::meta::{self, LEGACY_INIT_OP, MAIN_OP, Selection, assets, objects, signatures};
use crate::variables::saver::{self, Values};

/// A module with its main graph taken apart, and the MetaGraph that is being fitted to it.
struct Export<'a> {
    module: &'a Module,
    selection: Selection,
    draft: Draft,
    meta: MetaGraphDef,
    has_dropped_objects: bool,
}

impl<'a> Export<'a> {
    fn of(module: &'a Module) -> Result<Export<'a>> {
        let (mut selection, mut meta) = (Selection::of(module)?, meta::carried(module)?);
        selection.is_copy &= module.graphs().all(|(_, graph)| !graph.is_rewritten());
        let mut draft = Draft::of(&module.main)?;
        meta::restate(&module.main, &selection, &mut draft, &mut meta);
        let has_dropped_objects = objects::settle(module, &selection, &mut draft, &mut meta);
        Ok(Export { module, selection, draft, meta, has_dropped_objects })
    }

    fn finish(self) -> Result<Rope> {
        let Export { module, draft, mut meta, has_dropped_objects, .. } = self;
        let mut module = with_main(module, draft.finish()?);
        if has_dropped_objects {
            drop_unused_functions(&mut module);
            assets::list_in_collection(&mut meta);
        }
        let objects = meta.object_graph_def.take();
        meta::fit_to(&module, &mut meta);
        meta::encode(&module, MetaGraphDef { object_graph_def: objects, ..meta })
    }

    /// A loader runs one node. Where Python has no objects, it would take the pseudo-signature for a real one.
    fn state_init_op(&mut self) {
        let graph = &self.module.main;
        let stated = meta::init_op(&self.meta).and_then(|name| meta::find(graph, name));
        let id = match graph.interface().initializers[..] {
            [only] if Some(only) == stated && !self.has_dropped_objects => return,
            [] => None,
            [only] if graph[only].op == "NoOp" => Some(only),
            ref all => {
                Some(self.draft.add(Node { controls: all.into(), ..Node::new("NoOp", []).named("main_op") }))
            }
        };
        self.meta.signature_def.remove(signatures::INIT_OP);
        self.meta.collection_def.retain(|key, _| key != LEGACY_INIT_OP && key != MAIN_OP);
        if let Some(id) = id {
            let list = NodeList { value: vec![self.draft.node_mut(id).name.to_string()] };
            self.meta
                .collection_def
                .insert(MAIN_OP.into(), CollectionDef { kind: Some(Kind::NodeList(list)) });
        }
    }
}

pub(crate) fn write(module: &Module, path: &Path, encoding: Encoding) -> Result<()> {
    let folder = StagedFolder::new(path, &require_replaceable)?;
    let mut typed = module.clone();
    // Shapes only make new signatures more precise.
    let module = if regraft_ops::infer_types(&mut typed).is_ok() { &typed } else { module };
    let mut export = Export::of(module)?;
    if export.meta.object_graph_def.is_none() && signatures::callable(&export.meta).next().is_none() {
        let message = "the SavedModel would have neither a signature nor Python's objects to call";
        return Err(Diagnostic::new(code::NO_SIGNATURE, message)
            .help("name its outputs with --outputs, or export the model with `signatures=`"));
    }
    export.state_init_op();
    assets::unmark(&module.main, &mut export.draft, |_| None);
    let values = saver::provide(module, &mut export.draft, &mut export.meta)?;
    let tags = &mut export.meta.meta_info_def.get_or_insert_default().tags;
    tags.extend(tags.is_empty().then(|| SERVE.into()));

    let Selection { is_copy, other_graphs, other_tags, .. } = export.selection.clone();
    let has_others = is_copy && !other_graphs.is_empty() && !matches!(values, Values::Fresh(_));
    if !has_others && !other_tags.is_empty() {
        let tags = signatures::quoted(&other_tags);
        tracing::warn!("the MetaGraphs with the tags {tags} are left out; --tags chooses the one to take");
    }
    let keeps_keras = is_copy && !export.has_dropped_objects;
    let mut files =
        BTreeSet::from_iter(module.main.nodes().filter_map(|(_, node)| node.asset().map(String::from)));
    // A MetaGraph on its own has no folder to take assets from, so its nodes keep the paths that they have.
    if !export.selection.is_saved_model {
        assets::unlist(&mut export.meta);
    }
    let listed = assets::listed(&export.meta).into_iter();
    files.extend(
        listed.filter(|(tensor, _)| meta::find(&module.main, tensor).is_some()).map(|(_, file)| file),
    );

    let mut model = Rope::default();
    model.push_fields(&SavedModel { saved_model_schema_version: 1, meta_graphs: Vec::new() });
    model.push_rope(META_GRAPHS_FIELD, export.finish()?);
    for other in other_graphs.into_iter().filter(|_| has_others) {
        prost::encoding::bytes::encode(META_GRAPHS_FIELD, &other, &mut model);
    }
    let name = FILES[usize::from(encoding == Encoding::Text)];
    let staged = encoding.stage::<SavedModel>(&model, &folder.place(name)?);
    staged.and_then(Staged::commit)?;

    write_variables(module, values, &folder)?;
    files.iter().try_for_each(|file| module.assets.path(file).map(drop))?;
    if let Some(source) = &module.assets.model_folder {
        // An op may read more files beside the one that it is given. In place, no other copy of them is left.
        let parts = [
            (Assets::FOLDER, has_others || !files.is_empty() || folder.replaces(source)),
            (EXTRA_ASSETS, true),
            (KERAS_METADATA, keeps_keras),
        ];
        parts
            .iter()
            .filter(|(_, is_kept)| *is_kept)
            .try_for_each(|(part, _)| folder.copy_part(source, part, &module.assets))?;
        if !keeps_keras && source.join(KERAS_METADATA).exists() {
            tracing::warn!(
                "{KERAS_METADATA} is left out, since Keras would build the layers from it as they were"
            );
        }
    }
    folder.commit()
}

fn write_variables(module: &Module, values: Values<'_>, folder: &StagedFolder<'_>) -> Result<()> {
    match (values, &module.saved) {
        (Values::Copied(checkpoint), _) => {
            checkpoint.stage_copy(&folder.place(VARIABLES)?)?.into_iter().try_for_each(file::Staged::commit)
        }
        (Values::Fresh(variables), Some(saved)) => {
            let mut writer = CheckpointWriter::create(folder.place(VARIABLES)?)?;
            for node in variables {
                saved.value(node)?.map_or(Ok(()), |value| writer.add(&node.name, &value))?;
            }
            writer.finish()
        }
        _ => Ok(()),
    }
}

/// Encodes a MetaGraph that stands by itself.
pub(crate) fn meta_graph(module: &Module) -> Result<Rope> {
    if !Selection::of(module)?.is_saved_model {
        return meta::export(module);
    }
    let mut export = Export::of(module)?;
    export.state_init_op();
    assets::leave_in_place(module, &mut export.draft)?;
    export.finish()
}

/// The module as a GraphDef can hold it.
pub(crate) fn as_graph(module: &Module) -> Result<Cow<'_, Module>> {
    if !Selection::of(module)?.is_saved_model {
        return Ok(Cow::Borrowed(module));
    }
    let mut draft = Draft::of(&module.main)?;
    objects::release(&module.main, &mut draft);
    assets::leave_in_place(module, &mut draft)?;
    keys_as_names::apply(&module.main, &mut draft);
    Ok(Cow::Owned(with_main(module, draft.finish()?)))
}

fn with_main(module: &Module, main: Graph) -> Module {
    let mut bare = module.with_main(main);
    (bare.saved, bare.assets, bare.source) = Default::default();
    bare
}

fn drop_unused_functions(module: &mut Module) {
    let (mut used, mut pending) = (BTreeSet::new(), vec![&module.main]);
    while let Some(graph) = pending.pop() {
        for name in graph.nodes().flat_map(|(_, node)| module.callees(node)) {
            pending.extend(used.insert(name.clone()).then(|| &module.functions[name].body));
        }
    }
    module.functions.retain(|name, _| used.contains(name));
}
