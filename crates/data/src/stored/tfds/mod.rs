//! The layout of tensorflow-datasets: `Example` records in shards, described by two JSON files.

mod example;
mod features;
mod parser;
mod plan;
mod write;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use regraft_ir::{Module, Result};
use regraft_tensor::{DType, Shape, Tensor};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use self::features::Leaf;
pub(super) use self::write::write;
use super::info::{self, bad_info, integer};
use super::{Info, Split};
use crate::pipeline::builder::{AUTOTUNE, Builder, function, strings};
use crate::records::cannot_read;
use crate::{Structure, code};

const DATASET_INFO: &str = "dataset_info.json";
const FEATURES: &str = "features.json";
const CARRIED: [&str; 2] = ["LICENSE", "metadata.json"];
const NESTING: &str = "regraft.json";
const TEMPLATE: &str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";

/// tfds reads this many shards at once, and this many records from each in turn.
const INTERLEAVED: usize = 16;

/// Our own file, which tfds passes over. It is there if the elements are not the dictionaries that tfds gives.
#[derive(Deserialize, Serialize)]
struct Nesting {
    version: u64,
    /// A `StructuredValue`, in base64.
    element_spec: String,
    /// The feature of each component.
    features: Vec<String>,
}

impl Nesting {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug)]
pub(super) struct Tfds {
    /// By component.
    leaves: Vec<Leaf>,
    structure: Structure,
    /// By file of each split, its number of records.
    lengths: std::collections::BTreeMap<String, i64>,
}

pub(super) fn is_in(folder: &Path) -> bool {
    folder.join(DATASET_INFO).is_file()
}

pub(super) fn is_part(name: &str) -> bool {
    [DATASET_INFO, FEATURES, NESTING].contains(&name)
        || CARRIED.contains(&name)
        || name.contains(".tfrecord-")
        || [".labels.txt", ".image.json"].iter().any(|ending| name.ends_with(ending))
}

/// Any text is a licence or a list of labels, so a link must not bring in another of the user's files.
/// A download cache may link all the files to one other folder.
fn require_beside(path: &Path, other: &Path) -> Result<()> {
    let real_folder = |path: &Path| Some(path.canonicalize().ok()?.parent()?.to_owned());
    if real_folder(path) == real_folder(other) {
        return Ok(());
    }
    let error = bad_info("it is a link that leads out of the dataset's folder");
    Err(error.in_file(path).help("put a copy in its place"))
}

fn read_text(path: &Path) -> Result<String> {
    regraft_pass::read_text(path).map_err(|error| cannot_read(path, &error))
}

fn read_json(path: &Path) -> Result<Json> {
    info::parse(&read_text(path)?).map_err(|error| error.in_file(path))
}

impl Tfds {
    pub(super) fn open(folder: &Path) -> Result<(Tfds, Info, Vec<Split>)> {
        let (described, features_path) = (folder.join(DATASET_INFO), folder.join(FEATURES));
        let (fields, features) = (read_json(&described)?, read_json(&features_path)?);
        let leaves = features::leaves(&features).map_err(|error| error.in_file(&features_path))?;
        let mut info = Info::of(&fields, Some(features));
        for leaf in leaves.iter().filter(|leaf| leaf.classes.is_some()) {
            let path = folder.join(leaf.labels_file());
            if path.is_file() && path.parent() == Some(folder) {
                require_beside(&path, &described)?;
                let text = read_text(&path)?;
                let names = text.lines().map(str::trim).filter(|name| !name.is_empty());
                info.label_names.insert(leaf.key(), names.map(String::from).collect());
            }
        }
        for (name, path) in
            CARRIED.map(|name| (name, folder.join(name))).into_iter().filter(|(_, path)| path.is_file())
        {
            require_beside(&path, &described)?;
            info.carried.insert(name, std::fs::read(&path).map_err(|error| cannot_read(&path, &error))?);
        }
        let (mut splits, mut lengths) = (Vec::new(), std::collections::BTreeMap::new());
        for split in fields["splits"].as_array().into_iter().flatten() {
            let shards = shards(&fields, split).map_err(|error| error.in_file(&described))?;
            let count = shards.iter().try_fold(0i64, |sum, (_, length)| sum.checked_add(*length));
            let count = count.ok_or_else(|| bad_info("a split is too long").in_file(&described))? as u64;
            splits.push(Split {
                name: split["name"].as_str().unwrap_or_default().into(),
                count,
                files: shards.iter().map(|(file, _)| file.clone()).collect(),
            });
            lengths.extend(shards);
        }
        let (structure, leaves) =
            nested(folder, leaves).map_err(|error| error.in_file(folder.join(NESTING)))?;
        let keys =
            structure.components().into_iter().zip(&leaves).map(|((path, _), leaf)| (path, leaf.key()));
        info.renamed = keys.collect();
        if info.renamed.iter().all(|(path, key)| path.join("/") == *key) {
            info.renamed.clear();
        }
        Ok((Tfds { leaves, structure, lengths }, info, splits))
    }

    /// In tfds' own order.
    pub(super) fn steps(&self, split: &Split) -> Result<(Module, Structure)> {
        let records = [(DType::String, Shape::scalar())];
        let mut reader = Builder::default();
        let (name, length) = (reader.argument(DType::String), reader.argument(DType::I64));
        let (plain, [buffer]) = (reader.constant(Tensor::string("")), reader.integers([1 << 18]));
        let file = reader.op("TFRecordDataset", &[name, plain, buffer], Vec::new())?;
        let file = reader.counted(file, length, &records)?;

        let types = Vec::from_iter(self.leaves.iter().map(|leaf| leaf.component().in_graph()));
        let mut main = Builder::default();
        let lengths = Tensor::vector(Vec::from_iter(split.files.iter().map(|file| self.lengths[file])));
        let listed = [strings(&split.files), lengths].map(|tensor| main.constant(tensor));
        let shards = main.step(
            "TensorSliceDataset",
            &listed,
            Vec::new(),
            &[records[0].clone(), (DType::I64, Shape::scalar())],
        )?;
        let all = main.interleave(shards, "read_shard", [INTERLEAVED as i64; 2], &records)?;
        let [count, automatic] = main.integers([split.count as i64, AUTOTUNE]);
        let all = main.counted(all, count, &records)?;
        let settings = vec![
            ("f", function("parse")),
            ("Targuments", Vec::<DType>::new().into()),
            ("deterministic", "true".into()),
            ("preserve_cardinality", true.into()),
        ];
        let last = main.step("ParallelMapDatasetV2", &[all, automatic], settings, &types)?;
        let functions =
            [reader.into_function("read_shard", &[file])?, parser::parser("parse", &self.leaves)?];
        Ok((main.into_module(last, functions)?, self.structure.clone()))
    }
}

/// The name of one of a split's files.
fn shard_name(template: &str, dataset: &str, split: &str, index: usize, count: usize) -> String {
    let width = count.to_string().len().max(5);
    let (index, count) = (format!("{index:0width$}"), format!("{count:0width$}"));
    let both = format!("{index}-of-{count}");
    let parts = [
        ("{DATASET}", dataset),
        ("{SPLIT}", split),
        ("{FILEFORMAT}", "tfrecord"),
        ("{SHARD_X_OF_Y}", &both),
        ("{SHARD_INDEX}", &index),
        ("{NUM_SHARDS}", &count),
    ];
    parts.iter().fold(template.to_owned(), |name, (mark, part)| name.replace(mark, part))
}

/// A split's files that have records, with their numbers.
fn shards(fields: &Json, split: &Json) -> Result<Vec<(String, i64)>> {
    if let Some(format) = fields["fileFormat"].as_str().filter(|format| !matches!(*format, "" | "tfrecord")) {
        return Err(bad_info(format!(
            "the records are in the format `{format}`, and regraft reads only `tfrecord`"
        ))
        .help("build the dataset with `file_format=\"tfrecord\"`"));
    }
    let (Some(dataset), Some(name)) = (fields["name"].as_str(), split["name"].as_str()) else {
        return Err(bad_info("the dataset or a split has no name"));
    };
    let lengths = split["shardLengths"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|length| integer(length).filter(|&length| length >= 0));
    let lengths: Vec<_> = lengths
        .collect::<Option<_>>()
        .ok_or_else(|| bad_info(format!("a length of the split `{name}` is no count")))?;
    let template =
        split["filepathTemplate"].as_str().filter(|template| !template.is_empty()).unwrap_or(TEMPLATE);
    let files = (0..lengths.len()).map(|index| shard_name(template, dataset, name, index, lengths.len()));
    let shards: Vec<_> = files.zip(lengths.iter().copied()).filter(|&(_, length)| length > 0).collect();
    let leaves = |file: &&(String, i64)| {
        regraft_datasets::paths::is_absolute(file.0.as_bytes())
            || file.0.split(['/', '\\']).any(|part| part == ".." || part.contains(':'))
    };
    match shards.iter().find(leaves) {
        Some((file, _)) => Err(bad_info(format!("the shard `{file}` is outside the dataset's folder"))),
        None => Ok(shards),
    }
}

/// The structure of the elements, and the leaves in the order of its components.
fn nested(folder: &Path, leaves: Vec<Leaf>) -> Result<(Structure, Vec<Leaf>)> {
    let path = folder.join(NESTING);
    if !path.is_file() {
        return Ok((features::structure(&leaves), leaves));
    }
    let json: Json = serde_json::from_str(&read_text(&path)?).map_err(|error| bad_info(error.to_string()))?;
    code::require_version("the dataset", json["version"].as_u64().unwrap_or(0), Nesting::VERSION)?;
    let misfit =
        || bad_info("it does not fit the features").help("remove it to read the elements as dictionaries");
    let nesting = Nesting::deserialize(json).map_err(|_| misfit())?;
    let structure =
        Structure::from_proto(&BASE64_STANDARD.decode(nesting.element_spec).map_err(|_| misfit())?)?;
    let ordered: Option<Vec<_>> =
        nesting.features.iter().map(|key| leaves.iter().find(|leaf| leaf.key() == *key).cloned()).collect();
    let ordered = ordered.filter(|all| all.len() == structure.components().len()).ok_or_else(misfit)?;
    Ok((structure.with_components(&mut ordered.iter().map(Leaf::component)), ordered))
}
