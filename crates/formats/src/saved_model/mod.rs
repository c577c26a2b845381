//! SavedModel: a folder with MetaGraphs in `saved_model.pb`, a checkpoint and assets.

pub(crate) mod export;
pub(crate) mod folder;
mod keys_as_names;

use std::path::{Path, PathBuf};

use bytes::Bytes;
use regraft_ir::{Diagnostic, Module, Result};
use regraft_proto::meta_graph_def::MetaInfoDef;
use regraft_proto::wire::{self, Payload};
use regraft_proto::{Message, SavedModel};

use crate::meta::{self, Selection};
use crate::{Extent, ReadOptions, code, file, graph};

/// The names of the file that holds the MetaGraphs, in the order in which TensorFlow looks for them.
pub(crate) const FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// The checkpoint's prefix, within the folder.
pub(crate) const VARIABLES: &str = "variables/variables";

/// Files that are not for the graph, such as a server's warm-up requests.
const EXTRA_ASSETS: &str = "assets.extra";

const KERAS_METADATA: &str = "keras_metadata.pb";

const SERVE: &str = "serve";

/// The number of `SavedModel.meta_graphs`.
const META_GRAPHS_FIELD: u32 = 2;

/// The file that holds the MetaGraphs, if `folder` is a SavedModel.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

pub(crate) fn import(binary: &Bytes, path: &Path, options: &ReadOptions) -> Result<Module> {
    let (_, mut graphs) = wire::split::<SavedModel>(binary, META_GRAPHS_FIELD).map_err(graph::damaged)?;
    let mut tags: Vec<_> = graphs.iter().map(|graph| tags_of(graph)).collect();
    let position = choose(&tags, &options.tags)?;
    let chosen = graphs.remove(position);
    tags.remove(position);

    let is_copy = options.extent == Extent::Everything;
    let mut selection = Selection { is_saved_model: true, is_copy, ..Selection::default() };
    if options.tags.is_empty() && options.signature.is_none() {
        selection.other_tags = tags.iter().map(|tags| tags.join(",")).collect();
        selection.other_graphs = if is_copy { graphs } else { Vec::new() };
    }
    let mut module = meta::import(&chosen, options, selection)?;
    module.assets.model_folder = Some(file::folder(path).to_owned());
    Ok(module)
}

/// The tags of the MetaGraph that a module was read from, then those of a SavedModel's others.
pub fn tag_sets(module: &Module) -> Result<Vec<Vec<String>>> {
    let own = meta::carried(module)?.meta_info_def.map(|info| info.tags).filter(|tags| !tags.is_empty());
    let others = Selection::of(module)?.other_tags;
    Ok(own.into_iter().chain(others.iter().map(|tags| tags.split(',').map(String::from).collect())).collect())
}

fn tags_of(meta_graph: &[u8]) -> Vec<String> {
    let infos = wire::fields(meta_graph).filter_map(|field| match field {
        Ok((1, Payload::Delimited(info))) => MetaInfoDef::decode(info).ok(),
        _ => None,
    });
    infos.flat_map(|info| info.tags).collect()
}

/// As in TensorFlow, the tags must be the same set, not only a part of it.
fn choose(sets: &[Vec<String>], named: &[String]) -> Result<usize> {
    let serve = [SERVE.to_owned()];
    let wanted = if named.is_empty() { &serve[..] } else { named };
    let is_wanted = |set: &Vec<String>| {
        set.iter().all(|tag| wanted.contains(tag)) && wanted.iter().all(|tag| set.contains(tag))
    };
    let only = (named.is_empty() && sets.len() == 1).then_some(0);
    only.or_else(|| sets.iter().position(is_wanted)).ok_or_else(|| {
        let listed: Vec<_> = sets.iter().map(|set| set.join(",")).collect();
        let Some(first) = listed.first() else {
            return Diagnostic::new(code::DAMAGED, "the SavedModel holds no graph").help("export it again");
        };
        Diagnostic::new(
            code::NO_META_GRAPH,
            format!("the model has no MetaGraph with the tags `{}`", wanted.join(",")),
        )
        .note(format!("it has {}", meta::signatures::quoted(&listed)))
        .help(format!("name one, as in --tags {first}"))
    })
}
