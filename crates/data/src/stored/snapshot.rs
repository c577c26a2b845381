//! The layout of `Dataset.save`: a `TensorProto` for each component of each element, in the shards of one run.

use std::path::Path;

use prost::Message;
use regraft_formats::parts;
use regraft_ir::{Attr, Diagnostic, Module, Result};
use regraft_tensor::{DType, Tensor};

use super::{Info, Output, SaveOptions, Source, checked, names_in};
use crate::pipeline::builder::{Builder, function};
use crate::records::Stream;
use crate::{Compression, Structure, Value, code, variants};

const METADATA: &str = "snapshot.metadata";
const SPEC: &str = "dataset_spec.pb";

/// The version whose files are TFRecords.
const VERSION: i64 = 2;

/// TensorFlow draws one at random. Ours makes equal elements give equal folders.
const RUN: &str = "0";

/// TensorFlow's `SnapshotMetadataRecord`.
#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "2")]
    run_id: String,
    #[prost(int64, tag = "4")]
    version: i64,
    #[prost(int32, repeated, tag = "5")]
    dtypes: Vec<i32>,
    #[prost(uint64, tag = "6")]
    num_elements: u64,
    #[prost(bool, tag = "1000")]
    finalized: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    /// The files of each shard, from the snapshot's folder.
    pub(crate) shards: Vec<Vec<String>>,
    /// The number of components.
    pub(crate) width: usize,
    pub(super) count: u64,
}

impl Snapshot {
    pub(super) fn is_in(folder: &Path) -> bool {
        folder.join(METADATA).is_file()
    }

    pub(super) fn is_part(name: &str) -> bool {
        [METADATA, SPEC].contains(&name) || name.bytes().all(|byte| byte.is_ascii_digit())
    }

    pub(crate) fn open(folder: &Path) -> Result<Snapshot> {
        let path = folder.join(METADATA);
        let refuse = |problem: String| Diagnostic::new(code::BAD_FOLDER, problem).in_file(&path);
        let metadata = Metadata::decode(parts::map(&path)?).map_err(|_| {
            refuse("this is not what `Dataset.save` writes".into())
                .note("the snapshots of a tf.data service are not read")
        })?;
        if !metadata.finalized {
            return Err(refuse("the save was stopped before its end".into()).help("save the dataset again"));
        }
        if metadata.version != VERSION || super::names::check_file(&metadata.run_id).is_err() {
            return Err(refuse(format!(
                "cannot read version {} of a snapshot, or its run `{}`",
                metadata.version, metadata.run_id
            )));
        }
        let within = |inner: &str, ending: &str| {
            let names = names_in(&folder.join(inner)).into_iter().filter(|name| name.ends_with(ending));
            Vec::from_iter(names.map(|name| format!("{inner}/{name}")))
        };
        let shards =
            within(&metadata.run_id, ".shard").iter().map(|shard| within(shard, ".snapshot")).collect();
        Ok(Snapshot { shards, width: metadata.dtypes.len(), count: metadata.num_elements })
    }

    /// For the snapshot in the folder `name` of `root`. Shards take turns, as the elements did when they were written.
    pub(super) fn steps(&self, root: &Path, name: &str) -> Result<(Module, Structure)> {
        let (folder, spec) = (root.join(name), root.join(name).join(SPEC));
        let structure = Structure::from_proto(&parts::map(&spec)?).map_err(|error| error.in_file(&spec))?;
        let types = Vec::from_iter(structure.components().iter().map(|(_, component)| component.in_graph()));
        let first = self
            .shards
            .iter()
            .flatten()
            .next()
            .map(|file| Stream::open(&folder.join(file), None, 0))
            .transpose()?;

        let mut same = Builder::default();
        let shard = same.argument(DType::Variant);
        let mut reader = Builder::default();
        let shards = reader.argument(DType::Variant);
        let elements =
            reader.interleave(shards, "same_shard", [self.shards.len().max(1) as i64, 1], &types)?;

        let mut main = Builder::default();
        let path = main.constant(Tensor::string(if name.is_empty() { "." } else { name }.to_owned()));
        let compression = first.map_or("", |stream| stream.compression.name());
        let settings = vec![
            ("reader_func", function("read_shards")),
            ("Treader_func_args", Attr::List(Vec::new())),
            ("compression", compression.into()),
        ];
        let (loaded, [count]) =
            (main.step("LoadDataset", &[path], settings, &types)?, main.integers([self.count as i64]));
        let last = main.counted(loaded, count, &types)?;
        let functions =
            [same.into_function("same_shard", &[shard])?, reader.into_function("read_shards", &[elements])?];
        Ok((main.into_module(last, functions)?, structure))
    }
}

pub(super) fn write(
    output: &Output<'_>,
    splits: Vec<Source<impl Iterator<Item = Result<Vec<Value>>>>>,
    info: &Info,
    options: &SaveOptions,
) -> Result<()> {
    if options.shards.is_some()
        || !options.names.is_empty()
        || !matches!(options.compression, Compression::None | Compression::Gzip)
    {
        return Err(Diagnostic::new(
            code::BAD_INFO,
            "a snapshot is written as one shard, plain or as GZIP, and has no features to name",
        )
        .note("`Dataset.load` would read several shards in an order that depends on the machine"));
    }
    if *info != Info::default() {
        tracing::warn!("a snapshot has no place for the dataset's info; the tfds layout keeps it");
    }
    let is_alone = matches!(&splits[..], [(name, ..)] if name == super::Stored::DEFAULT_SPLIT);
    for (name, structure, elements) in splits {
        let (prefix, components) =
            (if is_alone { String::new() } else { name + "/" }, structure.components());
        let mut records = output.records(
            &format!("{prefix}{RUN}/00000000.shard/00000000.snapshot"),
            options.compression == Compression::Gzip,
        )?;
        let mut count = 0;
        for element in elements {
            for (value, (_, component)) in checked(element, &components)?.into_iter().zip(&components) {
                records.write(&variants::export(&value.encode(component))?.encode_to_vec())?;
            }
            count += 1;
        }
        records.finish()?;
        let dtypes = components.iter().map(|(_, component)| component.in_graph().0.number()).collect();
        let metadata =
            Metadata { run_id: RUN.into(), version: VERSION, dtypes, num_elements: count, finalized: true };
        output.write(&format!("{prefix}{SPEC}"), &structure.to_proto())?;
        output.write(&format!("{prefix}{METADATA}"), &metadata.encode_to_vec())?;
    }
    Ok(())
}
