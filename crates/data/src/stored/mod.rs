//! Datasets in folders, in the two layouts that TensorFlow's world reads.

mod info;
mod names;
pub(crate) mod snapshot;
mod tfds;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use regraft_formats::StagedFolder;
use regraft_ir::{Diagnostic, Result, did_you_mean};

pub use self::info::Info;
use self::snapshot::Snapshot;
use self::tfds::Tfds;
use crate::records::cannot_write;
use crate::{Component, Compression, Pipeline, Structure, Value, code};

/// How a dataset's folder is arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layout {
    /// What `tfds.builder_from_directory` opens: named splits of `Example` records, with their info.
    #[default]
    Tfds,
    /// What `tf.data.Dataset.load` opens. Several splits get a folder each; there is no info.
    Snapshot,
}

/// How to save a dataset.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SaveOptions {
    /// How the folder is arranged.
    pub layout: Layout,
    /// For tfds: over how many files each split is spread, up to 16, which keeps the order. By default, one.
    pub shards: Option<usize>,
    /// For snapshots: none or GZIP, which `Dataset.load` must then be told.
    pub compression: Compression,
    /// For tfds: the feature that each component becomes. By default, its keys or its position.
    pub names: Vec<String>,
}

/// A part of a stored dataset.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Split {
    /// Such as `train`.
    pub name: String,
    /// How many elements it has.
    pub count: u64,
    /// Its files, from the dataset's folder.
    pub files: Vec<String>,
}

/// A dataset in a folder.
#[derive(Clone, Debug)]
pub struct Stored {
    folder: PathBuf,
    info: Info,
    splits: Vec<Split>,
    contents: Contents,
}

#[derive(Clone, Debug)]
enum Contents {
    Tfds(Tfds),
    /// For each split, with its folder within the dataset's.
    Snapshots(Vec<(String, Snapshot)>),
}

/// A split that is to be saved: its name, the structure of its elements, and those.
type Source<I> = (String, Structure, I);

impl Stored {
    /// The name of a split that has been given none.
    pub const DEFAULT_SPLIT: &str = "train";

    /// Opens a folder of either layout. Above a tfds dataset, as in `NAME/CONFIG/VERSION`, it takes the only one.
    pub fn open(folder: impl AsRef<Path>) -> Result<Stored> {
        let given = folder.as_ref();
        let inner = names_in(given).into_iter().filter(|name| Snapshot::is_in(&given.join(name)));
        let snapshots: Vec<_> = if Snapshot::is_in(given) { vec![String::new()] } else { inner.collect() };
        if snapshots.is_empty() || tfds::is_in(given) {
            let folder = only_tfds(given)?;
            let (tfds, info, splits) = Tfds::open(&folder)?;
            return Ok(Stored { folder, info, splits, contents: Contents::Tfds(tfds) });
        }
        let opened = snapshots
            .into_iter()
            .map(|name| Snapshot::open(&given.join(&name)).map(|snapshot| (name, snapshot)));
        let snapshots = opened.collect::<Result<Vec<_>>>()?;
        let split = |(name, snapshot): &(String, Snapshot)| Split {
            name: if name.is_empty() { Stored::DEFAULT_SPLIT.into() } else { name.clone() },
            count: snapshot.count,
            files: snapshot
                .shards
                .iter()
                .flatten()
                .map(|file| format!("{name}/{file}").trim_start_matches('/').into())
                .collect(),
        };
        let splits = snapshots.iter().map(split).collect();
        Ok(Stored {
            folder: given.into(),
            info: Info::default(),
            splits,
            contents: Contents::Snapshots(snapshots),
        })
    }

    /// Writes each split's elements, streaming. The folder gets its name only once it is complete, and then
    /// replaces a dataset that was there. What the layout cannot give back exactly is refused.
    pub fn save<I>(
        folder: impl AsRef<Path>,
        splits: Vec<Source<I>>,
        info: &Info,
        options: &SaveOptions,
    ) -> Result<Stored>
    where
        I: Iterator<Item = Result<Vec<Value>>>,
    {
        let folder = folder.as_ref();
        names::check_splits(splits.iter().map(|(name, ..)| name.as_str()))?;
        splits.iter().try_for_each(|(_, structure, _)| require_tensors(structure))?;
        let staged = StagedFolder::new(folder, &require_replaceable)?;
        let output = Output { staged: &staged, shown: folder };
        match options.layout {
            Layout::Tfds => tfds::write(&output, splits, info, options)?,
            Layout::Snapshot => snapshot::write(&output, splits, info, options)?,
        }
        staged.commit()?;
        Stored::open(folder)
    }

    /// The steps that read a split. Without a name: the only one, or else `train`.
    pub fn pipeline(&self, split: Option<&str>) -> Result<Pipeline> {
        let name =
            split.or(self.splits.first().filter(|_| self.splits.len() == 1).map(|only| only.name.as_str()));
        let name = name.unwrap_or(Stored::DEFAULT_SPLIT);
        let Some(at) = self.splits.iter().position(|split| split.name == name) else {
            let known = || self.splits.iter().map(|split| split.name.as_str());
            return Err(Diagnostic::new(code::NO_SPLIT, format!("there is no split `{name}`"))
                .in_file(&self.folder)
                .note(format!("the splits are {}", Vec::from_iter(known()).join(", ")))
                .help(did_you_mean(name, known()).unwrap_or_else(|| "name one with `--split`".into())));
        };
        let (mut module, structure) = match &self.contents {
            Contents::Tfds(tfds) => tfds.steps(&self.splits[at]),
            Contents::Snapshots(all) => all[at].1.steps(&self.folder, &all[at].0),
        }
        .map_err(|error| error.in_file(&self.folder))?;
        module.source = Some(self.folder.clone());
        Pipeline::new(
            module,
            Some(structure),
            std::path::absolute(&self.folder).unwrap_or_else(|_| self.folder.clone()),
        )
    }

    /// The folder that holds its files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How its folder is arranged.
    pub fn layout(&self) -> Layout {
        if let Contents::Tfds(_) = self.contents { Layout::Tfds } else { Layout::Snapshot }
    }

    /// Its name, features, labels and the like.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Its splits, in their order.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }
}

/// A folder that is being written.
struct Output<'a> {
    staged: &'a StagedFolder<'a>,
    /// The name that it will have.
    shown: &'a Path,
}

impl Output<'_> {
    fn place(&self, name: &str) -> Result<PathBuf> {
        name.split('/').try_for_each(names::check_file)?;
        self.staged.place(name)
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let written = fs::File::create_new(self.place(name)?)
            .and_then(|mut file| file.write_all(contents).and_then(|()| file.sync_data()));
        written.map_err(|error| cannot_write(&self.shown.join(name), &error))
    }

    fn records(&self, name: &str, compresses: bool) -> Result<crate::records::Writer> {
        crate::records::Writer::create(&self.place(name)?, self.shown.join(name), compresses)
    }
}

fn require_tensors(structure: &Structure) -> Result<()> {
    let components = structure.components();
    let refuse = |help: &str| {
        Err(Diagnostic::new(code::INEXACT, format!("cannot save elements of {structure}")).help(help))
    };
    match components.iter().map(|(_, component)| component).find(|component| {
        component.in_graph().0.is_handle()
            && matches!(component, Component::Dense { .. } | Component::Dataset(_))
    }) {
        Some(Component::Dense { .. }) => refuse(
            "a GraphDef does not say what a variant holds; put the `element_spec.pb` beside it, or save the steps from Python",
        ),
        Some(_) => refuse("flatten the inner datasets, as in `flat_map(lambda window: window.batch(size))`"),
        None if components.is_empty() => refuse("they hold no tensor"),
        None => Ok(()),
    }
}

/// The element, if it is of these types.
fn checked(element: Result<Vec<Value>>, components: &[(Vec<String>, &Component)]) -> Result<Vec<Value>> {
    let element = element?;
    match components.iter().zip(&element).find(|((_, component), value)| !component.admits(value)) {
        None if element.len() == components.len() => Ok(element),
        None => Err(Diagnostic::new(
            code::BAD_STRUCTURE,
            format!("an element has {} component(s), not {}", element.len(), components.len()),
        )),
        Some(((keys, component), _)) => Err(Diagnostic::new(
            code::BAD_STRUCTURE,
            format!("the component `{}` is not {component}, as it is stated to be", keys.join("/")),
        )),
    }
}

/// Sorted; none if the folder cannot be listed. Those of unfinished saves are left out.
fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with(".regraft-"))
        .collect();
    names.sort();
    names
}

fn only_tfds(given: &Path) -> Result<PathBuf> {
    let mut level = vec![given.to_owned()];
    for _ in ["name", "config", "version", "files"] {
        match &Vec::from_iter(level.iter().filter(|folder| tfds::is_in(folder)))[..] {
            [] => {
                level = level
                    .iter()
                    .flat_map(|folder| names_in(folder).into_iter().map(|name| folder.join(name)))
                    .filter(|path| path.is_dir())
                    .collect()
            }
            [only] => return Ok((*only).clone()),
            several => {
                return Err(Diagnostic::new(
                    code::BAD_FOLDER,
                    format!("the folder holds {} datasets", several.len()),
                )
                .in_file(given)
                .help(format!("name one, such as `{}`", several[0].display())));
            }
        }
    }
    let problem = if given.is_dir() { "the folder holds no dataset" } else { "there is no such folder" };
    Err(Diagnostic::new(code::BAD_FOLDER, problem)
        .in_file(given)
        .help("give a folder that has a `dataset_info.json` or a `snapshot.metadata`; a save that was stopped leaves neither"))
}

/// Only an empty folder, or one that holds a dataset and nothing else, may be replaced.
fn require_replaceable(folder: &Path) -> Result<()> {
    let is_part = |name: &String| {
        tfds::is_in(folder) && tfds::is_part(name) || Snapshot::is_in(folder) && Snapshot::is_part(name)
    };
    let is_split = |name: &String| {
        Snapshot::is_in(&folder.join(name)) && require_replaceable(&folder.join(name)).is_ok()
    };
    let problem = match names_in(folder).iter().find(|name| !is_part(name) && !is_split(name)) {
        Some(other) => format!("the folder holds `{other}`, which is no part of a dataset"),
        None if folder.exists() && !folder.is_dir() => "a file has the folder's name".into(),
        None => return Ok(()),
    };
    Err(Diagnostic::new(code::BAD_FOLDER, problem)
        .in_file(folder)
        .help("name a new folder, or remove this one"))
}
