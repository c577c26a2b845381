//! Chooses the feature that holds each component exactly.

use regraft_ir::{Diagnostic, Result};
use regraft_tensor::{DType, Size};
use serde_json::{Value as Json, json};

use super::features::{self, Encoding, Leaf, feature};
use super::parser::keys;
use crate::stored::Info;
use crate::stored::info::bad_info;
use crate::{Component, code};

/// The tree of features, and its leaves in the order of the components.
pub(super) fn plan(components: &[(Vec<String>, Component)], info: &Info) -> Result<(Json, Vec<Leaf>)> {
    let given = info.features.as_ref().map(features::leaves).transpose().unwrap_or_else(|error| {
        tracing::warn!(
            "the given features are not used, and each is saved as a plain tensor: {}",
            error.message()
        );
        None
    });
    let (given, mut chosen, mut kept) = (given.unwrap_or_default(), Vec::new(), 0);
    let mut whole = info.features.clone().unwrap_or_default();
    for (path, component) in components {
        let key = path.join("/");
        let stated = given.iter().find(|leaf| leaf.key() == key);
        let (sequences, own) = match stated.and_then(|leaf| Some((leaf, exact(leaf, component, info)?))) {
            Some((leaf, own)) => {
                leaf.pointer
                    .as_ref()
                    .and_then(|pointer| whole.pointer_mut(pointer))
                    .into_iter()
                    .for_each(|place| *place = own.clone());
                kept += 1;
                (leaf.sequences.clone(), own)
            }
            None => {
                if stated.is_some() {
                    tracing::warn!(
                        "`{}` is {component}, so it is saved as that, and not as the given feature",
                        key.escape_debug()
                    );
                }
                derived(&key, component, info)?
            }
        };
        let sequence = |inner, length: &Option<usize>| {
            feature(
                "sequence_feature.Sequence",
                "sequence",
                json!({"feature": inner, "length": length.map_or("-1".into(), |length| length.to_string())}),
            )
        };
        chosen
            .push((stated.map_or(&path[..], |leaf| &leaf.path), sequences.iter().rev().fold(own, sequence)));
    }
    let dict = |fields| feature("features_dict.FeaturesDict", "featuresDict", json!({"features": fields}));
    let tree = if kept == components.len() && kept == given.len() {
        whole
    } else {
        features::nest(chosen, &|own| own, &dict)
    };
    let all = features::leaves(&tree)?;
    let mut lists: Vec<_> = all.iter().flat_map(keys).collect();
    lists.sort();
    let clash = |key: &str| {
        Diagnostic::new(code::BAD_NAME, format!("two components would be stored under `{key}`"))
            .help("rename one")
    };
    if let Some(pair) = lists.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(clash(&pair[0]));
    }
    let mut taken = rustc_hash::FxHashSet::default();
    let mut find =
        |key: String| match all.iter().find(|leaf| leaf.key() == key).filter(|_| taken.insert(key.clone())) {
            Some(leaf) if let Some(obstacle) = leaf.obstacle() => Err(inexact(&key, obstacle)),
            Some(leaf) => Ok(leaf.clone()),
            None => Err(clash(&key)),
        };
    Ok((tree.clone(), components.iter().map(|(path, _)| find(path.join("/"))).collect::<Result<_>>()?))
}

pub(super) fn inexact(key: &str, what: &str) -> Diagnostic {
    Diagnostic::new(code::INEXACT, format!("tfds cannot give `{key}` back exactly: it is {what}"))
        .help("save a snapshot instead, with `--layout snapshot`, which holds any tensor")
}

/// Whether an `Example`'s lists hold every value of the type.
fn is_listable(dtype: DType) -> bool {
    matches!(dtype, DType::String | DType::F32 | DType::Bool) || dtype.is_integer()
}

/// The given feature, changed where it would lose something; `None` if it is not one of this component.
fn exact(leaf: &Leaf, component: &Component, info: &Info) -> Option<Json> {
    let fits = match (leaf.component(), component) {
        (Component::Dense { dtype, shape }, Component::Dense { dtype: own, shape: found }) => {
            dtype == *own && shape.is_compatible(found)
        }
        (
            Component::Ragged { dtype, shape, ragged_rank, .. },
            Component::Ragged { dtype: own, shape: found, ragged_rank: rank, splits },
        ) => (dtype, ragged_rank, DType::I64) == (*own, *rank, *splits) && shape.is_compatible(found),
        _ => false,
    };
    let mut json = Some(leaf.json.clone()).filter(|_| fits && leaf.obstacle().is_none())?;
    match (leaf.encoding, info.label_names.get(&leaf.key())) {
        (_, Some(names)) => json.get_mut("classLabel")?["numClasses"] = names.len().to_string().into(),
        (Encoding::Image, _) if leaf.dims.len() == 3 => json["image"]["encodingFormat"] = "png".into(),
        (Encoding::Image, _) => return None,
        (Encoding::Plain, _) if !is_listable(leaf.dtype) => {
            json.get_mut("tensor")?["encoding"] = "bytes".into();
            json["pythonClassName"] =
                feature("tensor_feature.Tensor", "", Json::Null)["pythonClassName"].take();
        }
        _ => {}
    }
    Some(json)
}

/// The lengths of the sequences around a new feature, and that.
fn derived(key: &str, component: &Component, info: &Info) -> Result<(Vec<Option<usize>>, Json)> {
    let (dtype, shape, mut depth) = match component {
        Component::Dense { dtype, shape } => (*dtype, shape, 0),
        Component::Ragged { dtype, shape, ragged_rank, splits: DType::I64 } => {
            (*dtype, shape, ragged_rank + 1)
        }
        Component::Ragged { .. } => return Err(inexact(key, "ragged with 32-bit splits")),
        _ => return Err(inexact(key, "sparse")),
    };
    let dims =
        shape.dims().filter(|dims| dims.len() >= depth).ok_or_else(|| inexact(key, "of unknown rank"))?;
    let dims = Vec::from_iter(dims.iter().map(|size| size.as_ref().and_then(Size::to_usize)));
    let names = info.label_names.get(key);
    if names.is_some() && depth == 0 {
        depth = dims.len().min(1);
    }
    let (sequences, dims) =
        (if depth > 1 { vec![None; depth] } else { dims[..depth].into() }, &dims[depth..]);
    if let Some(names) = names {
        return match (dtype, dims) {
            (DType::I64, []) => Ok((
                sequences,
                feature(
                    "class_label_feature.ClassLabel",
                    "classLabel",
                    json!({"numClasses": names.len().to_string()}),
                ),
            )),
            _ => Err(bad_info(format!("`{key}` is {component}, and only int64 classes can have names"))
                .help("cast it to int64")),
        };
    }
    if dtype == DType::String && dims.is_empty() {
        return Ok((sequences, features::text()));
    }
    let is_open = dims.iter().filter(|size| size.is_none()).count() > 1;
    // What `decode_raw` takes.
    let is_raw = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64 | DType::Bool)
        || dtype.is_complex()
        || dtype.is_integer() && dtype != DType::U32;
    let encoding = match is_listable(dtype) && !is_open && (dtype != DType::U8 || dims.is_empty()) {
        true => "none",
        false if is_raw => "bytes",
        false if is_listable(dtype) => {
            return Err(inexact(key, &format!("{dtype} with several unknown sizes")));
        }
        false => return Err(inexact(key, &format!("of the type {dtype}"))),
    };
    let sizes = Vec::from_iter(dims.iter().map(|size| size.map_or("-1".into(), |size| size.to_string())));
    let content = json!({"shape": {"dimensions": sizes}, "dtype": dtype.python_name(), "encoding": encoding});
    Ok((sequences, feature("tensor_feature.Tensor", "tensor", content)))
}
