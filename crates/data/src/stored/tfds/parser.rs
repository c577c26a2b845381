//! Builds the function that makes an element of a record, as tfds' decoders do.

use regraft_ir::{Attr, Function, Name, Result, Value};
use regraft_tensor::{DType, Shape, Tensor, f16};

use super::features::{Encoding, Leaf, shape_of};
use crate::code::bad_step;
use crate::pipeline::builder::{Builder, strings};
use crate::stored::info::bad_info;

/// One list of an `Example`.
struct Column {
    key: String,
    /// `None` for any number of values, as a vector.
    dims: Option<Vec<usize>>,
    /// What a missing one is read as; empty if it must be there.
    default: Tensor,
}

/// The type of the list that holds values of this type.
pub(super) fn list_type(dtype: DType) -> DType {
    match dtype {
        DType::String => DType::String,
        _ if dtype.is_float() => DType::F32,
        _ => DType::I64,
    }
}

/// The keys of a leaf's lists: its values, then its shape or the lengths of its rows.
pub(super) fn keys(leaf: &Leaf) -> Vec<String> {
    let within = |name: &str| format!("{}/{name}", leaf.key());
    match leaf.sequences.len() {
        0 if leaf.stores_shape() => vec![within("value"), within("shape")],
        0 | 1 => vec![leaf.key()],
        depth => [within("ragged_flat_values")]
            .into_iter()
            .chain((0..depth - 1).map(|at| within(&format!("ragged_row_lengths_{at}"))))
            .collect(),
    }
}

fn columns(leaf: &Leaf) -> Result<Vec<Column>> {
    let is_plain = leaf.encoding == Encoding::Plain;
    let stored = [&leaf.sequences[..], if is_plain { &leaf.dims } else { &[] }].concat();
    let dims: Option<Vec<_>> = stored.into_iter().collect::<Option<_>>().filter(|_| leaf.sequences.len() < 2);
    let column = |(at, key)| {
        let (dtype, dims) = match at {
            0 => (if is_plain { list_type(leaf.dtype) } else { DType::String }, dims.clone()),
            _ => (DType::I64, None),
        };
        let default = match &dims {
            Some(dims) if leaf.is_optional && is_plain => absent(leaf.dtype).splat(dims),
            Some(_) => Tensor::zeros(dtype, &[0]),
            None => Tensor::zeros(dtype, &[]),
        };
        Ok(Column { key, dims, default: default.map_err(bad_step)? })
    };
    keys(leaf).into_iter().enumerate().map(column).collect()
}

/// What tfds gives for an optional value that is missing.
fn absent(dtype: DType) -> Tensor {
    match dtype {
        DType::String => Tensor::string(""),
        DType::F16 => Tensor::scalar(f16::MIN.to_f32()),
        DType::F64 => Tensor::scalar(f32::NEG_INFINITY),
        _ if dtype.is_float() => Tensor::scalar(f32::MIN),
        _ => Tensor::scalar(dtype.integer_range().map_or(0, |(least, _)| least as i64)),
    }
}

pub(super) fn parser(name: &str, leaves: &[Leaf]) -> Result<(Name, Function)> {
    if let Some((leaf, obstacle)) = leaves.iter().find_map(|leaf| Some((leaf, leaf.obstacle()?))) {
        return Err(bad_info(format!("cannot read the feature `{}`, which is {obstacle}", leaf.key()))
            .help("load the dataset with tfds, and save that with `regraft.data.save_datasets`"));
    }
    let all = leaves.iter().map(columns).collect::<Result<Vec<_>>>()?;
    let (mut body, flat) = (Builder::default(), || all.iter().flatten());
    let (record, none) = (body.argument(DType::String), body.constant(strings([""; 0])));
    let mut operands =
        vec![record, none, none, body.constant(strings(flat().map(|column| &column.key))), none];
    operands.extend(flat().map(|column| body.constant(column.default.clone())));
    let shapes = flat().map(|column| column.dims.as_deref().map_or(Shape::of_rank(1), Shape::known));
    let mut settings = vec![("num_sparse", 0i64.into()), ("dense_shapes", Vec::from_iter(shapes).into())];
    settings.push(("Tdense", Vec::from_iter(flat().map(|column| column.default.dtype())).into()));
    settings.extend(
        ["sparse_types", "ragged_value_types", "ragged_split_types"]
            .map(|name| (name, Attr::List(Vec::new()))),
    );
    let parsed = body.op("ParseExampleV2", &operands, settings)?.node;

    let mut ports = (0..).map(|port| parsed.result(port));
    let results = leaves
        .iter()
        .zip(&all)
        .map(|(leaf, own)| decode(&mut body, leaf, &Vec::from_iter(ports.by_ref().take(own.len()))));
    let results = results.collect::<Result<Vec<_>>>()?;
    body.into_function(name, &results)
}

fn decode(body: &mut Builder, leaf: &Leaf, lists: &[Value]) -> Result<Value> {
    let mut values = lists[0];
    if leaf.encoding == Encoding::Zlib {
        values = body.op("DecodeCompressed", &[values], vec![("compression_type", "ZLIB".into())])?;
    }
    values = match (leaf.encoding, leaf.dtype) {
        (Encoding::Image, _) => return image(body, leaf, values),
        (Encoding::Plain, dtype) if dtype == list_type(dtype) => values,
        (Encoding::Plain, dtype) => body.op("Cast", &[values], vec![("DstT", dtype.into())])?,
        (_, DType::U64) => {
            let signed = body.op("DecodeRaw", &[values], vec![("out_type", DType::I64.into())])?;
            body.op("Bitcast", &[signed], vec![("type", DType::U64.into())])?
        }
        (_, dtype) => body.op("DecodeRaw", &[values], vec![("out_type", dtype.into())])?,
    };
    let is_ragged = leaf.sequences.len() > 1;
    let dims = [if is_ragged { &[None] } else { &leaf.sequences[..] }, &leaf.dims].concat();
    if leaf.encoding != Encoding::Plain || dims.contains(&None) {
        let sizes =
            Tensor::vector(Vec::from_iter(dims.iter().map(|size| size.map_or(-1, |size| size as i64))));
        let sizes = if leaf.stores_shape() { lists[1] } else { body.constant(sizes) };
        values = body.op("Reshape", &[values, sizes], Vec::new())?;
    }
    if !is_ragged {
        return Ok(values);
    }
    let (zero, [axis]) = (body.constant(Tensor::vector([0i64])), body.integers([0]));
    let mut splits = |&lengths: &Value| {
        let ends = body.op("Cumsum", &[lengths, axis], Vec::new())?;
        body.op("ConcatV2", &[zero, ends, axis], Vec::new())
    };
    let operands = lists[1..].iter().map(&mut splits).chain([Ok(values)]).collect::<Result<Vec<_>>>()?;
    body.op(
        "RaggedTensorToVariant",
        &operands,
        vec![("RAGGED_RANK", (lists.len() as i64 - 1).into()), ("batched_input", false.into())],
    )
}

/// An image of floats has the four bytes of each as its channels.
fn image(body: &mut Builder, leaf: &Leaf, file: Value) -> Result<Value> {
    let (channels, dtype) = match leaf.dtype {
        DType::F32 => (4, DType::U8),
        dtype => (leaf.dims.last().copied().flatten().unwrap_or(0) as i64, dtype),
    };
    let mut pixels =
        body.op("DecodeImage", &[file], vec![("channels", channels.into()), ("dtype", dtype.into())])?;
    if leaf.dtype == DType::F32 {
        let (floats, [last]) =
            (body.op("Bitcast", &[pixels], vec![("type", DType::F32.into())])?, body.integers([-1]));
        pixels = body.op("ExpandDims", &[floats, last], Vec::new())?;
    }
    body.op("EnsureShape", &[pixels], vec![("shape", shape_of(&leaf.dims).into())])
}
