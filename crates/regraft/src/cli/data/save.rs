use std::path::{Path, PathBuf};

use regraft_data::{Compression, Info, Layout, Pipeline, SaveOptions, Stored};
use regraft_ir::Result;

use super::{Choice, Reading, bad_flag, damage};
use crate::cli::show;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LayoutName {
    /// For `tfds.builder_from_directory`, with the splits' info.
    Tfds,
    /// For `tf.data.Dataset.load`. It holds any tensor.
    Snapshot,
}

/// Save the elements of pipelines as a dataset or, to a name that ends in .rgd, the steps of one.
///
/// A stored dataset is copied with all its splits and its info, unless --split names one.
#[derive(clap::Args)]
pub(super) struct Args {
    /// What to save. Without a name, the split is `train`.
    #[arg(value_name = "[SPLIT=]PIPELINE", required = true)]
    sources: Vec<PathBuf>,
    /// The dataset's folder, or the file for the steps.
    #[arg(short, long, value_name = "DIR|FILE.rgd")]
    output: PathBuf,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    dataset: DatasetFlags,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Dataset")]
struct DatasetFlags {
    /// How the folder is arranged [default: tfds].
    #[arg(long, value_enum)]
    layout: Option<LayoutName>,
    /// Spread each split over up to 16 files, in a way that keeps its order.
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// Compress a snapshot. `Dataset.load` then needs `compression="GZIP"`.
    #[arg(long)]
    gzip: bool,
    /// Take the info from a stored dataset, before the flags below.
    #[arg(long, value_name = "DIR")]
    info_from: Option<PathBuf>,
    /// The dataset's name [default: its folder's].
    #[arg(long)]
    name: Option<String>,
    /// Its version [default: 1.0.0].
    #[arg(long, value_name = "X.Y.Z")]
    dataset_version: Option<String>,
    /// What it holds.
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// How to cite it.
    #[arg(long, value_name = "TEXT")]
    citation: Option<String>,
    /// A name for each component [default: its keys, or its position].
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    features: Vec<String>,
    /// The features that `as_supervised` gives [default: those of a pair or a triple].
    #[arg(long, value_name = "INPUT,TARGET", value_delimiter = ',')]
    supervised: Vec<String>,
    /// The names of a feature's classes, or after @ a file that has one on each line.
    #[arg(long, value_name = "FEATURE=A,B|@FILE")]
    labels: Vec<String>,
}

impl DatasetFlags {
    fn info(&self, inherited: Option<Info>) -> Result<Info> {
        let given = self.info_from.as_ref().map(Stored::open).transpose()?;
        let mut info = given.map(|stored| stored.info().clone()).or(inherited).unwrap_or_default();
        let texts = [
            (&mut info.name, &self.name),
            (&mut info.version, &self.dataset_version),
            (&mut info.description, &self.description),
            (&mut info.citation, &self.citation),
        ];
        texts.into_iter().for_each(|(text, flag)| flag.iter().for_each(|flag| text.clone_from(flag)));
        if !self.supervised.is_empty() {
            info.supervised_keys.clone_from(&self.supervised);
        }
        for labels in &self.labels {
            let (key, names) = labels.split_once('=').ok_or_else(|| {
                bad_flag(format!("`--labels {labels}` names no feature"))
                    .help("write `--labels label=neg,pos`")
            })?;
            let names = match names.strip_prefix('@') {
                Some(path) => {
                    let text = regraft_pass::read_text(Path::new(path)).map_err(|error| {
                        bad_flag(format!("cannot read the labels: {error}")).in_file(path)
                    })?;
                    text.lines().map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
                }
                None => names.split(',').map(|name| name.trim().into()).collect(),
            };
            info.label_names.insert(key.into(), names);
        }
        Ok(info)
    }

    fn options(&self) -> SaveOptions {
        let mut options = SaveOptions::default();
        options.layout =
            if self.layout == Some(LayoutName::Snapshot) { Layout::Snapshot } else { Layout::Tfds };
        options.compression = if self.gzip { Compression::Gzip } else { Compression::None };
        (options.shards, options.names) = (self.shards, self.features.clone());
        options
    }
}

type Splits = Vec<(String, Pipeline)>;

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let (pipelines, inherited) = self.pipelines()?;
        if self
            .output
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(Pipeline::EXTENSION))
        {
            let ([(_, only)], true) =
                (&pipelines[..], self.dataset == DatasetFlags::default() && self.reading.take.is_none())
            else {
                return Err(bad_flag("a .rgd file holds the steps of one pipeline, and nothing else")
                    .help("to save elements, name a folder; of a dataset, name one split with `--split`"));
            };
            only.save(&self.output)?;
            return Ok(format!(
                "wrote {}: {}\n",
                self.output.display(),
                show::bytes(self.output.metadata().map_or(0, |file| file.len()))
            ));
        }
        if self
            .output
            .extension()
            .is_some_and(|ending| ["npz", "pb", "pbtxt", "tfrecord"].iter().any(|file| ending == *file))
        {
            return Err(bad_flag("a dataset is a folder, and this is the name of a file")
                .in_file(&self.output)
                .help("`regraft data run` writes an npz file, and `regraft convert` a GraphDef"));
        }
        let mut elements = pipelines
            .iter()
            .map(|(_, pipeline)| self.reading.start(pipeline)?.elements())
            .collect::<Result<Vec<_>>>()?;
        let splits = pipelines.iter().zip(&mut elements).map(|((name, pipeline), own)| {
            (name.clone(), pipeline.structure().clone(), own.take(self.reading.limit()))
        });
        Stored::save(
            &self.output,
            splits.collect(),
            &self.dataset.info(inherited)?,
            &self.dataset.options(),
        )?;
        let rows = pipelines
            .iter()
            .zip(&elements)
            .map(|((name, _), own)| [name.clone(), format!("{} element(s){}", own.given(), damage(own))]);
        Ok(format!("wrote {}:\n{}", self.output.display(), show::table(rows)))
    }

    /// Each with its split's name, and the info of the first that is a stored dataset.
    fn pipelines(&self) -> Result<(Splits, Option<Info>)> {
        let (mut all, mut info) = (Vec::new(), None);
        for source in &self.sources {
            let named = source.to_str().filter(|_| !source.exists()).and_then(|text| text.split_once('='));
            let (name, path) = named.map_or((None, &**source), |(name, path)| (Some(name), Path::new(path)));
            let stored = self.choice.stored(path)?;
            match (name.or(self.choice.split.as_deref()), &stored) {
                (None, Some(stored)) => {
                    for split in stored.splits() {
                        all.push((split.name.clone(), stored.pipeline(Some(&split.name))?));
                    }
                }
                (name, _) => {
                    all.push((name.unwrap_or(Stored::DEFAULT_SPLIT).into(), self.choice.pipeline(path)?))
                }
            }
            info = info.or(stored.map(|stored| stored.info().clone()));
        }
        Ok((all, info))
    }
}
