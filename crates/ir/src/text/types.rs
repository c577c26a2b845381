//! Types, shapes and symbolic sizes, both ways.

use std::fmt::Write;

use regraft_tensor::{DType, Dim, MAX_RANK, Shape, Size, Symbol};

use super::scan::Scanner;
use super::separated;
use crate::{Result, Type, did_you_mean};

/// Products of sums grow exponentially, so a heavier size is not read, and is written as unknown.
const MAX_SIZE_WEIGHT: usize = 96;

impl Scanner<'_> {
    pub(super) fn dtype(&mut self) -> Result<DType> {
        let word = self.word();
        let Some(dtype) = DType::from_name(word) else {
            let help = did_you_mean(word, DType::ALL.iter().map(|dtype| dtype.name()));
            return Err(self.expected("an element type such as `f32`").maybe_help(help));
        };
        self.eat_word(word);
        Ok(dtype)
    }

    /// `&f32[n0, 8]`, `resource[]<f32[3]>` or `i32[2](n0, 8)`.
    pub(super) fn ty(&mut self) -> Result<Type> {
        let start = self.start();
        let mut ty = Type { is_ref: self.eat('&'), ..Type::of(self.dtype()?) };
        if self.sees('[') {
            ty.shape = self.shape()?;
        }
        if self.sees('<') {
            ty.held = Some(self.list(['<', '>'], Self::ty)?.into());
        }
        if self.sees('(') {
            let elements = self.list(['(', ')'], Self::dim)?;
            if element_count(&ty) != Some(elements.len()) {
                return Err(self.invalid(self.since(start), "the known elements do not fill the shape"));
            }
            ty.elements = Some(elements.into());
        }
        Ok(ty)
    }

    pub(super) fn shape(&mut self) -> Result<Shape> {
        let start = self.start();
        let axes =
            self.list(['[', ']'], |this| if this.eat('*') { Ok(None) } else { this.axis().map(Some) })?;
        match axes[..] {
            [None] => Ok(Shape::UNKNOWN),
            _ if axes.contains(&None) => Err(self
                .invalid(self.since(start), "`*` stands for a whole shape of unknown rank")
                .help("write `?` for one unknown size")),
            _ if axes.len() > MAX_RANK => {
                Err(self.invalid(self.since(start), format!("a shape has at most {MAX_RANK} axes")))
            }
            _ => Ok(Shape::new(axes.into_iter().flatten())),
        }
    }

    fn axis(&mut self) -> Result<Dim> {
        let start = self.start();
        match self.dim()? {
            Some(size) if is_negative(&size) => Err(self
                .invalid(self.since(start), "a size cannot be negative")
                .help("write `?` for an unknown size")),
            dim => Ok(dim),
        }
    }

    fn dim(&mut self) -> Result<Dim> {
        if self.eat('?') { Ok(None) } else { self.size().map(Some) }
    }

    fn size(&mut self) -> Result<Size> {
        let start = self.start();
        let (mut sum, mut negative) = (Size::ZERO, self.eat('-'));
        loop {
            let mut product = self.factor()?;
            while self.eat('*') {
                product = product * self.factor()?;
                self.limit_weight(&product, start)?;
            }
            sum = if negative { sum - product } else { sum + product };
            self.limit_weight(&sum, start)?;
            negative = self.eat('-');
            if !negative && !self.eat('+') {
                return Ok(sum);
            }
        }
    }

    fn factor(&mut self) -> Result<Size> {
        let (start, word) = (self.start(), self.word());
        if let Some(number) = word.strip_prefix('n').and_then(|digits| digits.parse().ok()) {
            self.eat_word(word);
            return Ok(Symbol(number).into());
        }
        let combine: fn(&Size, &Size) -> Option<Size> = match word {
            "div" => |a, b| Some(a.floor_div(b)),
            "min" => |a, b| Some(a.lesser(b)),
            "max" => |a, b| Some(a.greater(b)),
            "broadcast" => |a, b| a.broadcast(b),
            // The magnitude of the least number is one past the greatest, and wraps back to it.
            "9223372036854775808" if self.eat_word(word) => return Ok(i64::MIN.into()),
            _ => return self.integer("a size such as `8`, `n0` or `?`").map(Size::new),
        };
        self.eat_word(word);
        match &self.list(['(', ')'], Self::size)?[..] {
            [a, b] => combine(a, b).ok_or_else(|| self.invalid(self.since(start), "these do not broadcast")),
            _ => Err(self.invalid(self.since(start), format!("`{word}` takes two sizes"))),
        }
    }

    fn limit_weight(&self, size: &Size, start: usize) -> Result<()> {
        if size.weight() <= MAX_SIZE_WEIGHT {
            return Ok(());
        }
        Err(self.invalid(self.since(start), "this size is too intricate").help("write `?` in its place"))
    }
}

fn is_negative(size: &Size) -> bool {
    size.known().is_some_and(|size| size < 0)
}

fn element_count(ty: &Type) -> Option<usize> {
    regraft_tensor::element_count(&ty.shape.to_known()?)
}

pub(super) fn write_type(out: &mut String, ty: &Type) {
    out.push_str(if ty.is_ref { "&" } else { "" });
    out.push_str(ty.dtype.name());
    write_shape(out, &ty.shape);
    if let Some(held) = &ty.held {
        out.push('<');
        separated(out, held.iter(), write_type);
        out.push('>');
    }
    if let Some(elements) = ty.elements.as_ref().filter(|known| element_count(ty) == Some(known.len())) {
        out.push('(');
        separated(out, elements.iter().map(Option::as_ref), write_dim);
        out.push(')');
    }
}

pub(super) fn write_shape(out: &mut String, shape: &Shape) {
    let Some(dims) = shape.dims() else { return out.push_str("[*]") };
    out.push('[');
    separated(out, dims.iter().map(|dim| dim.as_ref().filter(|size| !is_negative(size))), write_dim);
    out.push(']');
}

fn write_dim(out: &mut String, dim: Option<&Size>) {
    match dim.filter(|size| size.weight() <= MAX_SIZE_WEIGHT) {
        Some(size) => _ = write!(out, "{size}"),
        None => out.push('?'),
    }
}
