//! Attributes, both ways.

use std::fmt::Write;

use regraft_tensor::{DType, Shape};
use rustc_hash::FxHashSet;

use super::scan::{Scanner, write_name, write_string};
use super::separated;
use super::tensor::{float_bits, is_integer, write_float, write_literal};
use super::types::write_shape;
use crate::{Attr, Attrs, FunctionRef, Name, Result};

impl Scanner<'_> {
    /// `{name = value, ...}`, if it comes next.
    pub(super) fn attrs(&mut self) -> Result<Attrs> {
        self.attrs_with(|this, _| this.attr().map(Some))
    }

    /// Like [`Scanner::attrs`], where `value` reads each value and may keep it for itself.
    pub(super) fn attrs_with(
        &mut self,
        mut value: impl FnMut(&mut Self, &Name) -> Result<Option<Attr>>,
    ) -> Result<Attrs> {
        if !self.sees('{') {
            return Ok(Attrs::new());
        }
        let mut seen = FxHashSet::default();
        let attrs = self.list(['{', '}'], |this| {
            let start = this.start();
            let name = this.name("an attribute's name")?;
            if !seen.insert(name.clone()) {
                return Err(this.invalid(this.since(start), format!("the attribute `{name}` is set twice")));
            }
            this.expect('=')?;
            Ok(value(this, &name)?.map(|value| (name, value)))
        })?;
        Ok(attrs.into_iter().flatten().collect())
    }

    pub(super) fn attr(&mut self) -> Result<Attr> {
        if self.sees('[') {
            self.list(['[', ']'], Self::attr).map(Attr::List)
        } else if self.eat('@') {
            Ok(FunctionRef { name: self.name("a function's name")?, attrs: self.attrs()? }.into())
        } else {
            self.plain_attr()
        }
    }

    fn plain_attr(&mut self) -> Result<Attr> {
        let start = self.start();
        if self.sees_string() {
            self.string().map(Attr::String)
        } else if self.eat('$') {
            self.name("an attribute's name").map(Attr::Placeholder)
        } else if self.eat_word("opaque") {
            self.string().map(Attr::Opaque)
        } else if self.eat_word("shape") {
            self.shape_attr().map(Attr::Shape)
        } else if let Some(text) = self.number() {
            let (attr, kind) = match text.parse::<bool>() {
                Ok(flag) => return Ok(flag.into()),
                _ if is_integer(text) => (text.parse().ok().map(Attr::Int), "an integer of 64 bits"),
                _ => (
                    float_bits(text, DType::F32).map(|bits| f32::from_bits(bits as u32).into()),
                    "a float of 32 bits",
                ),
            };
            attr.ok_or_else(|| self.invalid(self.since(start), format!("this is not {kind}")))
        } else if DType::from_name(self.word()).is_some() {
            self.type_or_tensor()
        } else {
            Err(self.expected("an attribute's value").help(
                "values look like 3, 0.5, true, \"SAME\", f32, shape[?, 8], f32[2] [1.0, 2.0], @f or [1, 2]",
            ))
        }
    }

    fn shape_attr(&mut self) -> Result<Shape> {
        let (start, shape) = (self.start(), self.shape()?);
        if shape != shape.without_symbols() {
            let error = self.invalid(self.since(start), "an attribute's shape cannot have symbols");
            return Err(error.help("write `?` for an unknown size"));
        }
        Ok(shape)
    }

    fn type_or_tensor(&mut self) -> Result<Attr> {
        let (start, dtype) = (self.start(), self.dtype()?);
        if !self.sees('[') {
            return Ok(dtype.into());
        }
        let Some(dims) = self.shape()?.to_known() else {
            return Err(self.invalid(self.since(start), "every size of a tensor must be a number"));
        };
        let literal = self.literal()?;
        self.tensor(&literal, dtype, &dims).map(Attr::from)
    }
}

/// Writes ` {name = value, ...}`, unless there are none.
pub(super) fn write_attrs(out: &mut String, attrs: &Attrs) {
    write_attrs_with(out, attrs, |out, _, value| write_attr(out, value));
}

/// Like [`write_attrs`], where `value` writes each value.
pub(super) fn write_attrs_with(
    out: &mut String,
    attrs: &Attrs,
    mut value: impl FnMut(&mut String, &Name, &Attr),
) {
    if attrs.is_empty() {
        return;
    }
    out.push_str(" {");
    separated(out, attrs.iter(), |out, (name, attr)| {
        write_name(out, name);
        out.push_str(" = ");
        value(out, name, attr);
    });
    out.push('}');
}

pub(super) fn write_attr(out: &mut String, attr: &Attr) {
    match attr {
        Attr::String(bytes) => write_string(out, bytes),
        Attr::Int(value) => _ = write!(out, "{value}"),
        Attr::Float(value) => write_float(out, value.to_bits().into(), DType::F32),
        Attr::Bool(value) => _ = write!(out, "{value}"),
        Attr::Type(dtype) => out.push_str(dtype.name()),
        Attr::Shape(shape) => {
            out.push_str("shape");
            write_shape(out, &shape.without_symbols());
        }
        Attr::Tensor(tensor) => {
            _ = write!(out, "{}{} ", tensor.dtype(), tensor.shape());
            write_literal(out, tensor);
        }
        Attr::Function(function) => {
            out.push('@');
            write_name(out, &function.name);
            write_attrs(out, &function.attrs);
        }
        Attr::List(items) => {
            out.push('[');
            separated(out, items, write_attr);
            out.push(']');
        }
        Attr::Placeholder(name) => {
            out.push('$');
            write_name(out, name);
        }
        Attr::Opaque(bytes) => {
            out.push_str("opaque ");
            write_string(out, bytes);
        }
    }
}
