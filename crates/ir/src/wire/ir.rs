//! Tensors, types, nodes and modules.

use regraft_tensor::{Atom, Bytes, DType, Dim, Shape, Size, Symbol, Tensor, Term};

use super::basic::wire;
use super::{Decoded, Malformed, Reader, Wire, Writer};
use crate::{
    Accuracy, Assets, Attr, Attrs, Change, Function, FunctionRef, Interface, Module, Name, Node, NodeId,
};
use crate::{Port, Target, Type, Value, Versions, wire_enum, wire_struct};

wire_struct!(Symbol(number));
wire_struct!(Term { factors, coefficient });
wire_enum!(Atom { 0 => Symbol(symbol), 1 => FloorDiv(a, b), 2 => Min(a, b), 3 => Max(a, b), 4 => Broadcast(a, b) });
wire_struct!(Type { dtype, is_ref, shape, held, elements });
wire_struct!(Value { node, port });
wire_struct!(FunctionRef { name, attrs });
wire_enum!(Attr {
    0 => String(value), 1 => Int(value), 2 => Float(value), 3 => Bool(value), 4 => Type(value),
    5 => Shape(value), 6 => Tensor(value), 7 => Function(value), 8 => List(value),
    9 => Placeholder(value), 10 => Opaque(value),
});
wire_struct!(Node { name, op, operands, controls, attrs, device, results, carried });
wire_struct!(Port { key, value });
wire_struct!(Target { key, node });
wire_struct!(Interface { inputs, outputs, targets, initializers, kept });
wire_struct!(Function { body, attrs, carried });
wire_struct!(Assets { model_folder, readable });
wire_struct!(Versions { producer, min_consumer, bad_consumers });
wire_enum!(Accuracy { 0 => Exact, 1 => Rounding, 2 => Lossy });
wire_struct!(Change { added, touched, removed, accuracy });

wire! {
    [] NodeId: |id, out| id.index().write(out), |input| Ok(NodeId::new(input.read::<u32>()? as usize));
    [] Attrs: |attrs, out| out.pairs(attrs.iter()), |input| input.list::<(Name, Attr), _>();
    [] DType: |dtype, out| dtype.number().write(out),
        |input| DType::from_number(input.read()?).ok_or(Malformed("there is no such element type"));
    [] Shape: |shape, out| {
        shape.dims().is_some().write(out);
        shape.dims().into_iter().for_each(|dims| out.list(dims))
    }, |input| Ok(input.read::<Option<Vec<Dim>>>()?.map_or(Shape::UNKNOWN, Shape::new));
}

impl Wire for Size {
    fn write(&self, out: &mut Writer) {
        let (terms, constant) = self.parts();
        out.list(terms);
        constant.write(out);
    }

    fn read(input: &mut Reader) -> Decoded<Size> {
        let (terms, constant): (Vec<Term>, i64) = input.read()?;
        let size = |atom| match atom {
            Atom::Symbol(symbol) => Size::from(symbol),
            Atom::FloorDiv(a, b) => a.floor_div(b),
            Atom::Min(a, b) => a.lesser(b),
            Atom::Max(a, b) => a.greater(b),
            Atom::Broadcast(a, b) => a.broadcast(b).unwrap_or(a),
        };
        let product = |term: Term| term.factors.into_iter().map(size).product::<Size>() * term.coefficient;
        Ok(terms.into_iter().map(product).fold(Size::new(constant), |sum, term| sum + term))
    }
}

/// A splat stays one element. A handle exists only while a graph runs, and cannot be read back.
impl Wire for Tensor {
    fn write(&self, out: &mut Writer) {
        let element = self.single().filter(|_| self.is_splat());
        let stored = element.as_ref().unwrap_or(self);
        (self.dtype(), self.is_splat()).write(out);
        out.list(self.dims());
        match stored.strings() {
            Ok(strings) => out.list(&strings),
            Err(_) => stored.bytes().unwrap_or_default().write(out),
        }
    }

    fn read(input: &mut Reader) -> Decoded<Tensor> {
        let ((dtype, is_splat), dims): ((DType, bool), Vec<usize>) = input.read()?;
        let stored_dims = if is_splat { &[] } else { &*dims };
        let stored = match dtype {
            DType::String => Tensor::from_strings(stored_dims, input.read()?),
            _ => Tensor::from_bytes(dtype, stored_dims, input.read::<Bytes>()?),
        };
        let tensor = if is_splat { stored.and_then(|element| element.splat(&dims)) } else { stored };
        tensor.or(Err(Malformed("a tensor's elements do not fit its type")))
    }
}

/// Saved values are read on demand, so they stay behind.
impl Wire for Module {
    fn write(&self, out: &mut Writer) {
        let Module { main, functions, versions, assets, source, carried, saved: _ } = self;
        wire_struct!(@write out (main, functions, versions, assets, source, carried));
    }

    fn read(input: &mut Reader) -> Decoded<Module> {
        wire_struct!(@read input (main, functions, versions, assets, source, carried));
        Ok(Module { main, functions, versions, assets, source, carried, saved: None })
    }
}
