//! The tree of `features.json`, as the list of its leaves.

use std::collections::BTreeMap;

use regraft_ir::Result;
use regraft_tensor::{DType, Shape};
use serde_json::{Value as Json, json};

use crate::stored::info::{bad_info, integer};
use crate::{Component, Structure};

/// How a tensor lies in an `Example`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    /// As a list of `i64`, `f32` or strings.
    Plain,
    Bytes,
    Zlib,
    Image,
}

/// One tensor of an element.
#[derive(Clone, Debug)]
pub(super) struct Leaf {
    pub(super) path: Vec<String>,
    /// The lengths of the sequences that it is in, the outermost first.
    pub(super) sequences: Vec<Option<usize>>,
    pub(super) dtype: DType,
    pub(super) dims: Vec<Option<usize>>,
    pub(super) encoding: Encoding,
    pub(super) is_optional: bool,
    /// For a class label.
    pub(super) classes: Option<i64>,
    /// Its own feature, and the pointer to that in the tree unless it is implied.
    pub(super) json: Json,
    pub(super) pointer: Option<String>,
}

pub(super) fn shape_of(dims: &[Option<usize>]) -> Shape {
    Shape::new(dims.iter().map(|size| size.map(Into::into)))
}

/// A feature of this class, such as `text_feature.Text`, with the content of this kind.
pub(super) fn feature(class: &str, kind: &str, content: Json) -> Json {
    json!({"pythonClassName": format!("tensorflow_datasets.core.features.{class}"), kind: content})
}

pub(super) fn text() -> Json {
    feature("text_feature.Text", "text", json!({}))
}

impl Leaf {
    pub(super) fn key(&self) -> String {
        self.path.join("/")
    }

    pub(super) fn labels_file(&self) -> String {
        Vec::from_iter(self.path.iter().map(|part| part.replace('/', "."))).join("-") + ".labels.txt"
    }

    /// Whether its shape is stored beside it, since its number of values would not tell.
    pub(super) fn stores_shape(&self) -> bool {
        self.encoding != Encoding::Image && self.dims.iter().filter(|size| size.is_none()).count() > 1
    }

    pub(super) fn component(&self) -> Component {
        match self.sequences.len() {
            0 | 1 => Component::Dense {
                dtype: self.dtype,
                shape: shape_of(&[&self.sequences[..], &self.dims].concat()),
            },
            depth => {
                let shape = shape_of(&[&vec![None; depth], &self.dims[..]].concat());
                Component::Ragged { dtype: self.dtype, shape, ragged_rank: depth - 1, splits: DType::I64 }
            }
        }
    }

    /// Why it cannot be read or written, if it cannot.
    pub(super) fn obstacle(&self) -> Option<&'static str> {
        let is_open = self.dims.contains(&None);
        match (self.encoding, self.sequences.len()) {
            (Encoding::Image, 1..) => Some("a sequence of images"),
            (Encoding::Plain, 0) if self.stores_shape() => {
                Some("a list of values with several unknown sizes")
            }
            (_, 1..) if is_open => Some("a sequence of tensors with unknown sizes"),
            _ if self.dims.contains(&Some(0))
                && !self.stores_shape()
                && (is_open || self.sequences.contains(&None)) =>
            {
                Some("empty, with an unknown size")
            }
            _ => None,
        }
    }
}

/// In the order in which a dictionary of them is flattened.
pub(super) fn leaves(tree: &Json) -> Result<Vec<Leaf>> {
    let root = Leaf {
        path: Vec::new(),
        sequences: Vec::new(),
        dtype: DType::Unknown,
        dims: Vec::new(),
        encoding: Encoding::Plain,
        is_optional: false,
        classes: None,
        json: Json::Null,
        pointer: Some(String::new()),
    };
    let mut all = Vec::new();
    collect(tree, root, &mut all)?;
    all.sort_by(|a, b| a.path.cmp(&b.path));
    if all.iter().all(|leaf| !leaf.path.is_empty()) {
        Ok(all)
    } else {
        Err(bad_info("the features are no dictionary"))
    }
}

fn size(json: &Json) -> Option<usize> {
    integer(json)?.try_into().ok()
}

/// `outer` says where the feature is.
fn collect(json: &Json, outer: Leaf, all: &mut Vec<Leaf>) -> Result<()> {
    const KINDS: [&str; 9] = [
        "featuresDict",
        "sequence",
        "translation",
        "text",
        "classLabel",
        "tensor",
        "boundingBox",
        "audio",
        "image",
    ];
    let class = json["pythonClassName"].as_str().or(json["type"].as_str()).unwrap_or_default();
    let is_stock = class.starts_with("tensorflow_datasets.") && !class.ends_with(".Dataset");
    let Some((kind, content)) = KINDS
        .iter()
        .find_map(|&kind| Some((kind, json.get(kind)?)))
        .filter(|(_, content)| is_stock && content["lazyDecode"] != true)
    else {
        return Err(bad_info(format!("cannot read the feature `{}`, a `{class}`", outer.key()))
            .help("load the dataset with tfds, and save that with `regraft.data.save_datasets`"));
    };
    let within = |leaf: &Leaf, key: Option<&str>, way: Option<String>| Leaf {
        path: leaf.path.iter().cloned().chain(key.map(String::from)).collect(),
        pointer: leaf.pointer.as_ref().zip(way).map(|(pointer, way)| format!("{pointer}/{kind}/{way}")),
        ..leaf.clone()
    };
    let mut leaf = Leaf { json: json.clone(), ..outer.clone() };
    match kind {
        "featuresDict" => {
            let way = |key: &str| Some(format!("features/{}", key.replace('~', "~0").replace('/', "~1")));
            let mut fields = content["features"].as_object().into_iter().flatten();
            return fields
                .try_for_each(|(key, inner)| collect(inner, within(&outer, Some(key), way(key)), all));
        }
        "sequence" => {
            let mut inner = within(&outer, None, Some("feature".into()));
            inner.sequences.push(content.get("length").map_or(Some(0), size));
            return collect(&content["feature"], inner, all);
        }
        "translation" => {
            let mut keys = Vec::from_iter(
                content["languages"].as_array().into_iter().flatten().filter_map(Json::as_str),
            );
            if content["variableLanguagesPerExample"] == true {
                keys = vec!["language", "translation"];
                leaf.sequences.push(None);
            }
            return keys
                .into_iter()
                .try_for_each(|key| collect(&text(), within(&leaf, Some(key), None), all));
        }
        "text" => leaf.dtype = DType::String,
        "classLabel" => {
            (leaf.dtype, leaf.classes) = (DType::I64, Some(integer(&content["numClasses"]).unwrap_or(0)))
        }
        _ => {
            let name = content["dtype"].as_str().unwrap_or_default();
            let dtype = DType::from_name(name).filter(|dtype| !dtype.is_handle());
            leaf.dtype = dtype.ok_or_else(|| {
                bad_info(format!("the feature `{}` has the unknown type `{name}`", leaf.key()))
            })?;
            leaf.dims = content["shape"]["dimensions"].as_array().into_iter().flatten().map(size).collect();
            leaf.is_optional = content["optional"] == true;
            leaf.encoding = match content["encoding"].as_str().unwrap_or_default().to_lowercase().as_str() {
                _ if kind == "image" => Encoding::Image,
                "" | "none" => Encoding::Plain,
                "bytes" => Encoding::Bytes,
                "zlib" => Encoding::Zlib,
                other => {
                    return Err(bad_info(format!(
                        "the feature `{}` has the unknown encoding `{other}`",
                        leaf.key()
                    )));
                }
            };
        }
    }
    all.push(leaf);
    Ok(())
}

/// Nests items by their paths, of which none starts another.
pub(super) fn nest<T, U>(
    items: Vec<(&[String], T)>,
    leaf: &impl Fn(T) -> U,
    dict: &impl Fn(BTreeMap<String, U>) -> U,
) -> U {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, item) in items {
        let Some((key, rest)) = path.split_first() else { return leaf(item) };
        groups.entry(key.clone()).or_default().push((rest, item));
    }
    dict(groups.into_iter().map(|(key, inner)| (key, nest(inner, leaf, dict))).collect())
}

/// The dictionaries that tfds gives.
pub(super) fn structure(leaves: &[Leaf]) -> Structure {
    nest(
        leaves.iter().map(|leaf| (&leaf.path[..], leaf.component())).collect(),
        &Structure::Component,
        &Structure::Dict,
    )
}
