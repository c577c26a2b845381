//! Variables that passes have made. They need a checkpoint, a saver and entries in the collections.

use std::any::Any;
use std::path::Path;

use regraft_ir::{Attr, Diagnostic, Module, Node, Overlay, Result};
use regraft_proto::collection_def::{BytesList, Kind};
use regraft_proto::{Message, MetaGraphDef, VariableDef};
use regraft_tensor::DType;

use super::is_variable;
use super::saver::{self, Values};
use crate::checkpoint::{self, CheckpointWriter};
use crate::draft::Draft;
use crate::form::Encoding;
use crate::{code, file, graph, meta, saved_model};

/// The module's values, if a pass has changed them.
pub(crate) fn overlay(module: &Module) -> Option<&Overlay> {
    (module.saved.as_deref()? as &dyn Any).downcast_ref()
}

/// The variables whose values no file holds.
pub(super) fn variables(module: &Module) -> impl Iterator<Item = &Node> {
    let is_new = |node: &&Node| is_variable(node) && overlay(module).is_some_and(|it| it.is_new(&node.name));
    module.main.nodes().map(|(_, node)| node).filter(is_new)
}

/// Lists the new variables where Python looks for those to save and to train.
pub(super) fn list(module: &Module, meta: &mut MetaGraphDef) {
    for node in variables(module) {
        let variable_name = format!("{}:0", node.name);
        let trainable = node.attrs.get("dtype").and_then(Attr::to).is_some_and(DType::is_float);
        // Writing puts a read of the variable in the place of a snapshot that does not exist.
        let def = VariableDef {
            initializer_name: node.name.to_string(),
            snapshot_name: format!("{}/Read/ReadVariableOp:0", node.name),
            is_resource: node.op == "VarHandleOp",
            variable_name,
            trainable,
            ..VariableDef::default()
        };
        for key in ["variables"].into_iter().chain(trainable.then_some("trainable_variables")) {
            let collection = meta.collection_def.entry(key.into()).or_default();
            if let Kind::BytesList(list) =
                collection.kind.get_or_insert(Kind::BytesList(BytesList::default()))
            {
                // An entry may be left from before the variable was frozen.
                let is_other = |old: VariableDef| old.variable_name != def.variable_name;
                list.value.retain(|entry| VariableDef::decode(entry.clone()).map_or(true, is_other));
                list.value.push(def.encode_to_vec().into());
            }
        }
    }
}

/// Writes a MetaGraph with a new saver, and beside it the checkpoint that this restores from.
pub(crate) fn write_meta_graph(module: &Module, path: &Path, encoding: Encoding) -> Result<()> {
    let (mut draft, mut meta) = (Draft::of(&module.main)?, meta::carried(module)?);
    let values = saver::provide(module, &mut draft, &mut meta)?;
    let mut saving = module.with_main(draft.finish()?);
    saving.carried.remove(meta::CARRIED);
    saving.carried.extend(graph::carry(&meta).map(|bytes| (meta::CARRIED.into(), bytes)));
    let model = encoding.stage::<MetaGraphDef>(&saved_model::export::meta_graph(&saving)?, path)?;

    if let (Values::Fresh(variables), Some(saved)) = (values, &module.saved) {
        let prefix = checkpoint::prefix_of_model(path);
        if file::with_suffix(&prefix, ".index").exists() {
            let message = format!("another checkpoint is already at `{}`", prefix.display());
            return Err(Diagnostic::new(code::CHECKPOINT_IN_THE_WAY, message)
                .note("the model's variables have to be saved there")
                .help("remove that checkpoint, or choose another name"));
        }
        let mut writer = CheckpointWriter::create(&prefix)?;
        for node in variables {
            saved.value(node)?.map_or(Ok(()), |value| writer.add(&node.name, &value))?;
        }
        writer.finish()?;
        tracing::warn!("the variables' values are in the checkpoint {}", prefix.display());
    }
    model.commit()
}
