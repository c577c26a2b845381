//! The ops that only pipelines use: they hide ragged tensors, sparse tensors and datasets in variants, take them
//! out again, decompress, or put a tensor in a string.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use regraft_formats::parts::{export_shape, import_tensor};
use regraft_ir::{FromAttr, Node, Result};
use regraft_proto::{Message, TensorProto};
use regraft_tensor::{DType, Tensor};

use crate::code::bad_step;
use crate::records::MAX_RECORD_BYTES;
use crate::value::{Ragged, Sparse, variant};

type Kernel = fn(&Node, &[Tensor]) -> Result<Vec<Tensor>>;

/// It is given as many operands as the op's signature has.
pub(super) fn kernel(node: &Node) -> Option<Kernel> {
    let is_variant = |name| setting(node, name) == Ok(DType::Variant);
    Some(match node.op.as_str() {
        "RaggedTensorToVariant" => hide_ragged,
        "RaggedTensorFromVariant" => show_ragged,
        "SerializeSparse" if is_variant("out_type") => |_, operands| Ok(vec![sparse(operands).encode()]),
        "SerializeManySparse" if is_variant("out_type") => hide_sparse_rows,
        "DeserializeSparse" if is_variant("Tserialized") => |_, operands| {
            Sparse::decode(&operands[0]).map(|Sparse { indices, values, shape }| vec![indices, values, shape])
        },
        "Pack" if is_variant("T") && setting(node, "axis") == Ok(0i64) => {
            |_, operands| Ok(vec![Tensor::stack(operands.iter()).map_err(bad_step)?])
        }
        "DecodeCompressed" => decompress,
        "SerializeTensor" => serialize,
        "ParseTensor" => parse,
        _ => return None,
    })
}

fn setting<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Result<T> {
    regraft_ops::attr(node, name)
        .and_then(|attr| attr.to())
        .ok_or_else(|| bad_step(format!("it lacks the attribute `{name}`")))
}

fn hide_ragged(node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (splits, values) = operands.split_at(operands.len() - 1);
    let ragged = Ragged { splits: splits.into(), values: values[0].clone() };
    if !setting::<bool>(node, "batched_input")? {
        return Ok(vec![variant(ragged)]);
    }
    let rows: Vec<_> = ragged.rows()?.into_iter().map(variant).collect();
    Ok(vec![Tensor::from_handles(DType::Variant, &[rows.len()], rows).map_err(bad_step)?])
}

fn show_ragged(node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (encoded, dtype, rank) = (&operands[0], setting(node, "Tvalues")?, node.results.len() - 1);
    if rank == 0 && encoded.rank() > 0 {
        let handles = encoded.handles().map_err(bad_step)?;
        let parts: Vec<_> =
            handles.iter().filter_map(Tensor::handle::<Ragged>).map(|part| &part.values).collect();
        let stack = Tensor::stack(parts.into_iter()).map_err(bad_step)?;
        return Ok(vec![stack.reshape(&[encoded.dims(), &stack.dims()[1..]].concat()).map_err(bad_step)?]);
    }
    let own = rank
        .checked_sub(encoded.rank())
        .ok_or_else(|| bad_step("the variants have more axes than the result"))?;
    let Ragged { mut splits, values } = Ragged::decode(encoded, own, dtype, setting(node, "Tsplits")?)?;
    splits.push(values);
    Ok(splits)
}

fn decompress(node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let inflate = |packed: &regraft_tensor::Bytes| {
        let source: Box<dyn Read> = match setting(node, "compression_type")? {
            "ZLIB" => Box::new(ZlibDecoder::new(&packed[..])),
            "GZIP" => Box::new(MultiGzDecoder::new(&packed[..])),
            _ => return Ok(packed.clone()),
        };
        let mut bytes = Vec::new();
        match source.take(MAX_RECORD_BYTES as u64).read_to_end(&mut bytes).map_err(bad_step)? {
            MAX_RECORD_BYTES => Err(bad_step("a string takes over 2 GiB once it is decompressed")),
            _ => Ok(bytes.into()),
        }
    };
    let strings = operands[0].strings().map_err(bad_step)?.iter().map(inflate).collect::<Result<_>>()?;
    Ok(vec![Tensor::from_strings(operands[0].dims(), strings).map_err(bad_step)?])
}

fn serialize(_: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (tensor, mut proto) = (&operands[0], TensorProto::default());
    (proto.dtype, proto.tensor_shape) = (tensor.dtype().number(), Some(export_shape(&tensor.shape())));
    match tensor.strings() {
        Ok(strings) => proto.string_val = strings.into(),
        Err(_) => proto.tensor_content = tensor.bytes().map_err(bad_step)?,
    }
    Ok(vec![Tensor::string(proto.encode_to_vec())])
}

fn parse(node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let proto = TensorProto::decode(one_string(&operands[0])?);
    let tensor = import_tensor(&proto.map_err(|_| bad_step("the string holds no tensor"))?)?;
    match setting::<DType>(node, "out_type")? {
        wanted if wanted == tensor.dtype() => Ok(vec![tensor]),
        wanted => Err(bad_step(format!("the string holds a tensor of {}, not of {wanted}", tensor.dtype()))),
    }
}

pub(super) fn one_string(tensor: &Tensor) -> Result<regraft_tensor::Bytes> {
    match &*tensor.strings().map_err(bad_step)? {
        [only] if tensor.rank() == 0 => Ok(only.clone()),
        _ => Err(bad_step(format!("expected one string, found {tensor:?}"))),
    }
}

fn sparse(operands: &[Tensor]) -> Sparse {
    Sparse { indices: operands[0].clone(), values: operands[1].clone(), shape: operands[2].clone() }
}

fn hide_sparse_rows(_: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let rows: Vec<_> = sparse(operands).rows()?.into_iter().map(Sparse::encode).collect();
    Ok(vec![Tensor::joined(DType::Variant, &[rows.len(), 3], &rows).map_err(bad_step)?])
}
