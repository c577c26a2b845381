//! Constants that a rule spells out. They take their element type from where they stand.

use std::fmt;

use regraft_tensor::{DType, Tensor};

use super::types::Types;

#[derive(Clone, Copy, Debug)]
pub(super) enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    Scalar(Scalar),
    Vector(Vec<Scalar>),
}

impl Scalar {
    pub(super) fn parse(text: &str) -> Option<Scalar> {
        let is_number =
            text.trim_start_matches(['-', '+']) == "inf" || text.contains(|c: char| c.is_ascii_digit());
        (text.parse().ok().map(Scalar::Bool))
            .or_else(|| text.parse().ok().map(Scalar::Int))
            .or_else(|| text.parse().ok().filter(|_| is_number).map(Scalar::Float))
    }

    pub(super) fn to_float(self) -> Option<f64> {
        match self {
            Scalar::Bool(_) => None,
            Scalar::Int(value) => Some(value as f64),
            Scalar::Float(value) => Some(value),
        }
    }

    /// `None` if the type cannot hold it. A fraction is rounded, though never to zero or to infinity.
    fn to_tensor(self, dtype: DType) -> Option<Tensor> {
        match (self, dtype.integer_range()) {
            (Scalar::Bool(value), _) => (dtype == DType::Bool).then(|| Tensor::scalar(value)),
            (Scalar::Int(value), Some((least, most))) => Tensor::from_i64s(dtype, &[], &[value])
                .ok()
                .filter(|_| (least..=most).contains(&value.into())),
            _ => {
                let value = self.to_float()?;
                let tensor = Tensor::from_f64s(dtype, &[], &[value]).ok()?;
                let held = tensor.to_f64s().ok()?[0];
                let is_near = held.is_finite() == value.is_finite() && (held == 0.0) == (value == 0.0);
                (if matches!(self, Scalar::Int(_)) { held == value } else { is_near }).then_some(tensor)
            }
        }
    }
}

impl Literal {
    fn items(&self) -> &[Scalar] {
        match self {
            Literal::Scalar(only) => std::slice::from_ref(only),
            Literal::Vector(items) => items,
        }
    }

    /// The element types that can hold it.
    pub(super) fn types(&self) -> Types {
        Types::such_that(|dtype| self.items().iter().all(|item| item.to_tensor(dtype).is_some()))
    }

    pub(super) fn to_tensor(&self, dtype: DType) -> Option<Tensor> {
        let items = match self {
            Literal::Scalar(only) => return only.to_tensor(dtype),
            Literal::Vector(items) => items,
        };
        let bytes =
            items.iter().map(|item| item.to_tensor(dtype)?.bytes().ok()).collect::<Option<Vec<_>>>()?;
        Tensor::from_bytes(dtype, &[items.len()], bytes.concat().into()).ok()
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = |item: &Scalar| match item {
            Scalar::Bool(value) => value.to_string(),
            Scalar::Int(value) => value.to_string(),
            Scalar::Float(value) => format!("{value:?}"),
        };
        match self {
            Literal::Scalar(only) => f.write_str(&item(only)),
            Literal::Vector(items) => {
                write!(f, "[{}]", items.iter().map(item).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
