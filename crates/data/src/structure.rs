//! How the components of an element nest, which a pipeline's graph does not say.

use std::collections::BTreeMap;
use std::fmt;

use regraft_formats::parts::{export_shape, import_shape};
use regraft_ir::{Diagnostic, Result};
use regraft_proto::structured_value::Kind;
use regraft_proto::type_spec_proto::TypeSpecClass;
use regraft_proto::{DictValue, ListValue, Message, NamedTupleValue, PairValue, StructuredValue};
use regraft_proto::{TensorSpecProto, TupleValue, TypeSpecProto};
use regraft_tensor::{DType, Shape};

use crate::{Value, code};

/// The name under which Python registers the type of `None`.
const NONE_SPEC: &str = "tf.NoneTensorSpec";

/// What Python calls an `element_spec`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// One component.
    Component(Component),
    /// Python's `None`, which has no component.
    None,
    /// A tuple.
    Tuple(Vec<Structure>),
    /// A list.
    List(Vec<Structure>),
    /// A dictionary, whose components come in the order of its keys.
    Dict(BTreeMap<String, Structure>),
    /// A named tuple: the name of its class, and its fields.
    NamedTuple(String, Vec<(String, Structure)>),
}

/// The type of one [`Value`](crate::Value) of an element.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Component {
    Dense {
        dtype: DType,
        shape: Shape,
    },
    /// `splits` is the type of its `ragged_rank` vectors of row splits.
    Ragged {
        dtype: DType,
        shape: Shape,
        ragged_rank: usize,
        splits: DType,
    },
    Sparse {
        dtype: DType,
        shape: Shape,
    },
    /// A dataset within an element, as `window` makes.
    Dataset(Box<Structure>),
}

impl Structure {
    /// Reads the `StructuredValue` that Python's `nested_structure_coder` makes of an `element_spec`.
    pub fn from_proto(bytes: &[u8]) -> Result<Structure> {
        let value = StructuredValue::decode(bytes).map_err(|_| unreadable("it is no `StructuredValue`"))?;
        import(&value)
    }

    /// The inverse of [`Structure::from_proto`].
    pub fn to_proto(&self) -> Vec<u8> {
        export(self).encode_to_vec()
    }

    /// The components in their order, each with the keys that lead to it. Positions have as many digits as the last.
    pub fn components(&self) -> Vec<(Vec<String>, &Component)> {
        let numbered =
            |count: usize| (0..count).map(move |at| format!("{at:00$}", (count - 1).to_string().len()));
        let children: Vec<(String, &Structure)> = match self {
            Structure::Component(component) => return vec![(Vec::new(), component)],
            Structure::None => Vec::new(),
            Structure::Tuple(items) | Structure::List(items) => numbered(items.len()).zip(items).collect(),
            Structure::Dict(fields) => fields.iter().map(|(key, item)| (key.clone(), item)).collect(),
            Structure::NamedTuple(_, fields) => {
                fields.iter().map(|(key, item)| (key.clone(), item)).collect()
            }
        };
        let mut all = Vec::new();
        for (key, child) in children {
            let inner = child.components().into_iter();
            all.extend(inner.map(|(keys, component)| ([vec![key.clone()], keys].concat(), component)));
        }
        all
    }

    /// The same nesting, with other components in their order.
    pub(crate) fn with_components(&self, components: &mut impl Iterator<Item = Component>) -> Structure {
        let mut inner = |item: &Structure| item.with_components(components);
        match self {
            Structure::Component(old) => {
                Structure::Component(components.next().unwrap_or_else(|| old.clone()))
            }
            Structure::None => Structure::None,
            Structure::Tuple(items) => Structure::Tuple(items.iter().map(inner).collect()),
            Structure::List(items) => Structure::List(items.iter().map(inner).collect()),
            Structure::Dict(fields) => {
                Structure::Dict(fields.iter().map(|(key, item)| (key.clone(), inner(item))).collect())
            }
            Structure::NamedTuple(name, fields) => Structure::NamedTuple(
                name.clone(),
                fields.iter().map(|(key, item)| (key.clone(), inner(item))).collect(),
            ),
        }
    }

    /// One component by itself, or several as a tuple.
    pub(crate) fn flat(components: impl IntoIterator<Item = Component>) -> Structure {
        let mut items: Vec<_> = components.into_iter().map(Structure::Component).collect();
        if items.len() == 1 { items.remove(0) } else { Structure::Tuple(items) }
    }
}

impl Component {
    /// Whether a value is of this type. One without a ragged axis is dense, whatever the type says.
    pub(crate) fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (
                Component::Dense { dtype, shape } | Component::Ragged { dtype, shape, ragged_rank: 0, .. },
                Value::Dense(tensor),
            ) => *dtype == tensor.dtype() && shape.admits(tensor.dims()),
            (Component::Ragged { dtype, ragged_rank, .. }, Value::Ragged(ragged)) => {
                *dtype == ragged.values.dtype() && *ragged_rank == ragged.splits.len()
            }
            (Component::Sparse { dtype, .. }, Value::Sparse(sparse)) => *dtype == sparse.values.dtype(),
            _ => false,
        }
    }

    /// The element type and shape of the one tensor that stands for it in a graph.
    pub(crate) fn in_graph(&self) -> (DType, Shape) {
        match self {
            Component::Dense { dtype, shape } => (*dtype, shape.clone()),
            Component::Dataset(_) => (DType::Variant, Shape::scalar()),
            Component::Ragged { .. } | Component::Sparse { .. } => (DType::Variant, Shape::UNKNOWN),
        }
    }
}

fn unreadable(why: impl fmt::Display) -> Diagnostic {
    Diagnostic::new(code::BAD_STRUCTURE, format!("cannot read the structure of the elements: {why}"))
}

fn import(value: &StructuredValue) -> Result<Structure> {
    let all = |values: &[StructuredValue]| values.iter().map(import).collect::<Result<_>>();
    Ok(match value.kind.as_ref().ok_or_else(|| unreadable("a part is empty"))? {
        Kind::NoneValue(_) => Structure::None,
        Kind::TupleValue(tuple) => Structure::Tuple(all(&tuple.values)?),
        Kind::ListValue(list) => Structure::List(all(&list.values)?),
        Kind::DictValue(dict) => Structure::Dict(
            dict.fields
                .iter()
                .map(|(key, value)| Ok((key.clone(), import(value)?)))
                .collect::<Result<_>>()?,
        ),
        Kind::NamedTupleValue(tuple) => {
            let field =
                |pair: &PairValue| Ok((pair.key.clone(), import(&pair.value.clone().unwrap_or_default())?));
            Structure::NamedTuple(tuple.name.clone(), tuple.values.iter().map(field).collect::<Result<_>>()?)
        }
        Kind::TensorSpecValue(spec) => {
            let typed =
                DType::from_number(spec.dtype).zip(import_shape(&spec.shape.clone().unwrap_or_default()));
            let (dtype, shape) = typed.ok_or_else(|| unreadable("a tensor's type is unknown"))?;
            Structure::Component(Component::Dense { dtype, shape })
        }
        Kind::TypeSpecValue(spec) if spec.type_spec_class_name == NONE_SPEC => Structure::None,
        Kind::TypeSpecValue(spec) => Structure::Component(import_composite(spec).ok_or_else(|| {
            unreadable(format!("it has a `{}`", spec.type_spec_class_name))
                .help("map the elements to dense, ragged or sparse tensors")
        })?),
        _ => return Err(unreadable("a part is no tensor's type")),
    })
}

fn import_composite(spec: &TypeSpecProto) -> Option<Component> {
    let Kind::TupleValue(state) = spec.type_state.as_ref()?.kind.as_ref()? else { return None };
    let kinds: Vec<_> = state.values.iter().filter_map(|value| value.kind.as_ref()).collect();
    let dtype_of = |number: &i32| DType::from_number(*number);
    use Kind::{Int64Value, TensorDtypeValue, TensorShapeValue};
    Some(match (spec.type_spec_class(), &kinds[..]) {
        (TypeSpecClass::SparseTensorSpec, [TensorShapeValue(shape), TensorDtypeValue(dtype)]) => {
            Component::Sparse { dtype: dtype_of(dtype)?, shape: import_shape(shape)? }
        }
        (
            TypeSpecClass::RaggedTensorSpec,
            [TensorShapeValue(shape), TensorDtypeValue(dtype), Int64Value(rank), TensorDtypeValue(splits)],
        ) => {
            let (dtype, shape, splits) = (dtype_of(dtype)?, import_shape(shape)?, dtype_of(splits)?);
            Component::Ragged { dtype, shape, ragged_rank: u8::try_from(*rank).ok()?.into(), splits }
        }
        (TypeSpecClass::DataDatasetSpec, _) => Component::Dataset(import(state.values.first()?).ok()?.into()),
        _ => return None,
    })
}

fn export(structure: &Structure) -> StructuredValue {
    let value = |kind| StructuredValue { kind: Some(kind) };
    let spec = |class: TypeSpecClass, name: &str, parts: usize, state: Vec<Kind>| {
        let state = value(Kind::TupleValue(TupleValue { values: state.into_iter().map(value).collect() }));
        Kind::TypeSpecValue(Box::new(TypeSpecProto {
            type_spec_class: class.into(),
            type_state: Some(state.into()),
            type_spec_class_name: name.into(),
            num_flat_components: parts as i32,
        }))
    };
    let (of_shape, of_dtype) = (
        |shape| Kind::TensorShapeValue(export_shape(shape)),
        |dtype: &DType| Kind::TensorDtypeValue(dtype.number()),
    );
    value(match structure {
        Structure::None => spec(TypeSpecClass::RegisteredTypeSpec, NONE_SPEC, 0, Vec::new()),
        Structure::Tuple(items) => {
            Kind::TupleValue(TupleValue { values: items.iter().map(export).collect() })
        }
        Structure::List(items) => Kind::ListValue(ListValue { values: items.iter().map(export).collect() }),
        Structure::Dict(fields) => Kind::DictValue(DictValue {
            fields: fields.iter().map(|(key, item)| (key.clone(), export(item))).collect(),
        }),
        Structure::NamedTuple(name, fields) => {
            let values =
                fields.iter().map(|(key, item)| PairValue { key: key.clone(), value: Some(export(item)) });
            Kind::NamedTupleValue(NamedTupleValue { name: name.clone(), values: values.collect() })
        }
        Structure::Component(Component::Dense { dtype, shape }) => Kind::TensorSpecValue(TensorSpecProto {
            name: String::new(),
            shape: Some(export_shape(shape)),
            dtype: dtype.number(),
        }),
        Structure::Component(Component::Ragged { dtype, shape, ragged_rank, splits }) => {
            let state = vec![
                of_shape(shape),
                of_dtype(dtype),
                Kind::Int64Value(*ragged_rank as i64),
                of_dtype(splits),
            ];
            spec(TypeSpecClass::RaggedTensorSpec, "RaggedTensorSpec", ragged_rank + 1, state)
        }
        Structure::Component(Component::Sparse { dtype, shape }) => spec(
            TypeSpecClass::SparseTensorSpec,
            "SparseTensorSpec",
            3,
            vec![of_shape(shape), of_dtype(dtype)],
        ),
        Structure::Component(Component::Dataset(element)) => {
            let state = export(element).kind.into_iter().chain([Kind::TensorShapeValue(Default::default())]);
            spec(TypeSpecClass::DataDatasetSpec, "DatasetSpec", 1, state.collect())
        }
    })
}

/// `({image: u8[28, 28], mask: sparse bool[?]}, i64[])`
impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Structure]| Vec::from_iter(items.iter().map(Structure::to_string)).join(", ");
        let field = |key: &String, item: &Structure| format!("{key}: {item}");
        match self {
            Structure::Component(component) => component.fmt(f),
            Structure::None => f.write_str("None"),
            Structure::Tuple(items) => write!(f, "({})", list(items)),
            Structure::List(items) => write!(f, "[{}]", list(items)),
            Structure::Dict(fields) => {
                write!(
                    f,
                    "{{{}}}",
                    Vec::from_iter(fields.iter().map(|(key, item)| field(key, item))).join(", ")
                )
            }
            Structure::NamedTuple(name, fields) => {
                write!(
                    f,
                    "{name}({})",
                    Vec::from_iter(fields.iter().map(|(key, item)| field(key, item))).join(", ")
                )
            }
        }
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Component::Dense { dtype, shape } => write!(f, "{dtype}{shape}"),
            Component::Ragged { dtype, shape, .. } => write!(f, "ragged {dtype}{shape}"),
            Component::Sparse { dtype, shape } => write!(f, "sparse {dtype}{shape}"),
            Component::Dataset(element) => write!(f, "dataset of {element}"),
        }
    }
}
