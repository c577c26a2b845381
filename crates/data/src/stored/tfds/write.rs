//! Writes a dataset in tfds' layout.

use std::iter::Peekable;

use base64::prelude::{BASE64_STANDARD, Engine};
use regraft_ir::{Diagnostic, Result, did_you_mean};
use regraft_tensor::Shape;
use serde_json::{Value as Json, json};

use super::example::Encoder;
use super::features::{self, Leaf};
use super::plan::plan;
use super::{DATASET_INFO, FEATURES, INTERLEAVED, NESTING, Nesting, TEMPLATE, shard_name};
use crate::records::cannot_write;
use crate::stored::info::bad_info;
use crate::stored::{Info, Output, SaveOptions, Source, checked, names};
use crate::{Component, Compression, Structure, Value, code};

pub(in crate::stored) fn write(
    output: &Output<'_>,
    splits: Vec<Source<impl Iterator<Item = Result<Vec<Value>>>>>,
    info: &Info,
    options: &SaveOptions,
) -> Result<()> {
    let shards = options.shards.unwrap_or(1);
    if !(1..=INTERLEAVED).contains(&shards) {
        return Err(bad_info(format!(
            "tfds keeps the elements' order over 1 to {INTERLEAVED} shards, not {shards}"
        )));
    }
    if options.compression != Compression::None {
        return Err(
            bad_info("tfds does not read compressed records").help("`--gzip` needs `--layout snapshot`")
        );
    }
    let mut splits: Vec<_> = splits
        .into_iter()
        .map(|(name, structure, elements)| (name, structure, elements.peekable()))
        .collect();
    let (structure, mut info) = (common_structure(&mut splits)?, completed(info, output)?);
    let components = named(&structure, &mut info, options)?;
    let (tree, leaves) = plan(&components, &info)?;
    write_labels(output, &leaves, &info)?;
    require_supervised_keys(&mut info, &leaves)?;

    let (mut encoder, mut described, stated) = (Encoder::new(&leaves), Vec::new(), structure.components());
    for (name, _, elements) in splits {
        // How many files there are, and so their names, is known only at the end.
        let draft = |shard: usize| format!("{}-{name}.tfrecord-{shard}", info.name);
        let (mut files, mut bytes) = (Vec::new(), 0);
        for (number, element) in elements.enumerate() {
            let within = |error: Diagnostic| error.note(format!("at element {number} of the split `{name}`"));
            let (record, shard) = (
                checked(element, &stated).and_then(|element| encoder.encode(&element)).map_err(within)?,
                number / INTERLEAVED % shards,
            );
            if shard == files.len() {
                files.push((output.records(&draft(shard), false)?, 0u64));
            }
            files[shard].0.write(record)?;
            (files[shard].1, bytes) = (files[shard].1 + 1, bytes + record.len());
        }
        if files.is_empty() {
            tracing::warn!("the split `{name}` has no elements, and tfds refuses to read such a one");
        }
        let lengths = Vec::from_iter(files.iter().map(|(_, length)| length.to_string()));
        for (shard, (file, _)) in files.into_iter().enumerate() {
            file.finish()?;
            let own = shard_name(TEMPLATE, &info.name, &name, shard, lengths.len());
            std::fs::rename(output.place(&draft(shard))?, output.place(&own)?)
                .map_err(|error| cannot_write(&output.shown.join(own), &error))?;
        }
        described.push(json!({"name": name, "numBytes": bytes.to_string(), "shardLengths": lengths, "filepathTemplate": TEMPLATE}));
    }

    let pretty = |json: Json| format!("{json:#}\n");
    let own = structure.with_components(&mut leaves.iter().map(Leaf::component));
    if own != features::structure(&leaves) || !options.names.is_empty() {
        let (element_spec, features) =
            (BASE64_STANDARD.encode(own.to_proto()), leaves.iter().map(Leaf::key).collect());
        output.write(
            NESTING,
            pretty(json!(Nesting { version: Nesting::VERSION.into(), element_spec, features })).as_bytes(),
        )?;
    }
    info.carried.iter().try_for_each(|(name, contents)| output.write(name, contents))?;
    let mut fields = info.fields();
    fields.extend([("splits".into(), described.into()), ("fileFormat".into(), "tfrecord".into())]);
    output.write(FEATURES, pretty(tree).as_bytes())?;
    output.write(DATASET_INFO, pretty(fields.into()).as_bytes())
}

fn completed(info: &Info, output: &Output<'_>) -> Result<Info> {
    let mut info = info.clone();
    info.name = if info.name.is_empty() { names::after_folder(output.shown) } else { info.name };
    info.version = if info.version.is_empty() { "1.0.0".into() } else { info.version };
    names::check_dataset(&info.name)?;
    let is_number = |part: &str| part.parse::<u32>().is_ok_and(|number| number.to_string() == part);
    match info.version.split('.').count() == 3 && info.version.split('.').all(is_number) {
        true => Ok(info),
        false => Err(bad_info(format!("the version `{}` is not of the form 1.0.0", info.version))),
    }
}

/// What holds for the elements of every split. Where not even a rank is stated, the first element decides it.
fn common_structure(
    splits: &mut [Source<Peekable<impl Iterator<Item = Result<Vec<Value>>>>>],
) -> Result<Structure> {
    let mut all = Vec::new();
    for (_, structure, elements) in splits.iter_mut() {
        let first = elements.peek().cloned().transpose()?.unwrap_or_default();
        let settled = structure.components().into_iter().enumerate().map(|(at, (_, component))| {
            match (component.clone(), first.get(at)) {
                (
                    Component::Dense { dtype, shape }
                    | Component::Ragged { dtype, shape, ragged_rank: 0, .. },
                    first,
                ) => match first {
                    Some(Value::Dense(tensor)) if shape.rank().is_none() => {
                        Component::Dense { dtype, shape: Shape::of_rank(tensor.rank()) }
                    }
                    _ => Component::Dense { dtype, shape },
                },
                (other, _) => other,
            }
        });
        all.push(Vec::from_iter(settled));
    }
    let join = |(mut own, other): (Component, &Component)| {
        use Component::{Dense, Ragged};
        if let (
            Dense { shape, .. } | Ragged { shape, .. },
            Dense { shape: theirs, .. } | Ragged { shape: theirs, .. },
        ) = (&mut own, other)
        {
            *shape = shape.join(theirs);
        }
        own
    };
    let joined = all
        .iter()
        .fold(all[0].clone(), |joined, own| joined.into_iter().zip(own.iter().cycle()).map(join).collect());
    let common = splits[0].1.with_components(&mut joined.iter().cloned());
    for ((name, structure, _), own) in splits.iter().zip(all) {
        if structure.with_components(&mut own.into_iter().zip(&joined).map(join)) != common {
            let message = format!(
                "the elements of `{name}` are {structure}, but those of `{}` are {}",
                splits[0].0, splits[0].1
            );
            return Err(Diagnostic::new(code::BAD_STRUCTURE, message)
                .help("tfds has one set of features for all splits; save them apart"));
        }
    }
    Ok(common)
}

/// Each component with the path of its feature. A plain pair or triple is what `as_supervised` gives.
fn named(
    structure: &Structure,
    info: &mut Info,
    options: &SaveOptions,
) -> Result<Vec<(Vec<String>, Component)>> {
    let mut components =
        Vec::from_iter(structure.components().into_iter().map(|(path, component)| (path, component.clone())));
    let is_supervised = matches!(structure, Structure::Tuple(items) if (2..=3).contains(&items.len()) && items.iter().all(|item| matches!(item, Structure::Component(_))));
    let inherited: Option<Vec<_>> =
        components.iter().map(|(path, _)| info.renamed.get(path).cloned()).collect();
    let names = match &options.names[..] {
        [] if let Some(inherited) = inherited => inherited,
        [] if is_supervised && info.supervised_keys.len() == components.len() => info.supervised_keys.clone(),
        [] if components[0].0.is_empty() => vec!["value".into()],
        names if !names.is_empty() && names.len() != components.len() => {
            return Err(bad_info(format!(
                "there are {} name(s) for the {} component(s) of {structure}",
                names.len(),
                components.len()
            )));
        }
        names => names.into(),
    };
    components.iter_mut().zip(names).for_each(|((path, _), name)| *path = vec![name]);
    if components.iter().any(|(path, _)| path.iter().any(String::is_empty)) {
        return Err(Diagnostic::new(code::BAD_NAME, "a feature's name is empty").help("rename it"));
    }
    if is_supervised && info.supervised_keys.is_empty() {
        info.supervised_keys = components.iter().map(|(path, _)| path.join("/")).collect();
    }
    Ok(components)
}

fn no_feature(key: &str, purpose: &str, leaves: &[Leaf]) -> Diagnostic {
    let keys = Vec::from_iter(leaves.iter().map(Leaf::key));
    bad_info(format!("there is no feature `{key}` {purpose}"))
        .note(format!("the features are {}", keys.join(", ")))
        .maybe_help(did_you_mean(key, keys.iter().map(String::as_str)))
}

/// Keys that came with the features may be those of some that have since been dropped.
fn require_supervised_keys(info: &mut Info, leaves: &[Leaf]) -> Result<()> {
    let problem =
        match info.supervised_keys.iter().find(|key| !leaves.iter().any(|leaf| leaf.path[0] == **key)) {
            Some(key) => no_feature(key, "to be a supervised key", leaves),
            None if matches!(info.supervised_keys.len(), 0 | 2 | 3) => return Ok(()),
            None => return Err(bad_info("the supervised keys are an input, a target and perhaps a weight")),
        };
    if info.features.is_none() {
        return Err(problem);
    }
    tracing::warn!("the supervised keys are left out: {}", problem.message());
    info.supervised_keys.clear();
    Ok(())
}

fn write_labels(output: &Output<'_>, leaves: &[Leaf], info: &Info) -> Result<()> {
    let mut files = Vec::new();
    for (key, labels) in &info.label_names {
        let leaf = match leaves.iter().find(|leaf| leaf.key() == *key) {
            Some(leaf) => leaf,
            None if info.features.is_some() => {
                tracing::warn!("the labels of `{key}` are left out, since the elements have no such feature");
                continue;
            }
            None => return Err(no_feature(key, "to have these labels", leaves)),
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let mut is_kept = |label: &&String| {
            !label.is_empty()
                && label.trim() == *label
                && !label.contains(['\n', '\r'])
                && seen.insert((*label).clone())
        };
        if let Some(label) = labels.iter().find(|label| !is_kept(label)) {
            return Err(Diagnostic::new(
                code::INEXACT,
                format!("tfds cannot give the label {label:?} of `{key}` back"),
            )
            .help("give each class one line of its own, without spaces around it"));
        }
        files.push((leaf.labels_file(), labels.join("\n") + "\n"));
    }
    names::check_distinct("files", files.iter().map(|(name, _)| name.as_str()))?;
    files.iter().try_for_each(|(name, text)| {
        names::check_file(name).and_then(|()| output.write(name, text.as_bytes()))
    })
}
