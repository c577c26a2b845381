//! Attributes as Python's values. The op's signature says which kind a value is meant as.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};
use regraft::ir::{Attr, Attrs, FunctionRef};
use regraft::tensor::{Bytes, DType, Shape};
use regraft_ops::signature::AttrKind;

use crate::arrays::{Memory, to_array, to_tensor};
use crate::model::dims;

/// A type or a function is its name, and a shape a tuple, or `None` for an unknown rank.
pub(crate) fn to_python<'py>(py: Python<'py>, attr: &Attr) -> PyResult<Bound<'py, PyAny>> {
    match attr {
        Attr::String(bytes) if let Ok(text) = str::from_utf8(bytes) => text.into_bound_py_any(py),
        Attr::String(bytes) | Attr::Opaque(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Attr::Int(number) => number.into_bound_py_any(py),
        Attr::Float(number) => number.into_bound_py_any(py),
        Attr::Bool(flag) => flag.into_bound_py_any(py),
        Attr::Type(dtype) => dtype.python_name().into_bound_py_any(py),
        Attr::Shape(shape) => {
            dims(shape).map(|dims| PyTuple::new(py, dims)).transpose()?.into_bound_py_any(py)
        }
        Attr::Tensor(tensor) => to_array(py, (**tensor).clone()),
        Attr::Function(function) => function.name.as_str().into_bound_py_any(py),
        Attr::Placeholder(name) => format!("${name}").into_bound_py_any(py),
        Attr::List(items) => {
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
    }
}

pub(crate) fn from_python(op: &str, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Attr> {
    let def = regraft_ops::signature(op).and_then(|signature| signature.attr_def(name));
    let is_list = def.map_or(value.is_instance_of::<PyList>(), |def| def.is_list);
    let item = |value: &Bound<'_, PyAny>| one(def.map_or_else(|| guess(value), |def| def.kind), value);
    let attr = if is_list {
        value
            .try_iter()
            .and_then(|items| items.map(|own| item(&own?)).collect::<PyResult<_>>())
            .map(Attr::List)
    } else {
        item(value)
    };
    attr.map_err(|error| {
        PyTypeError::new_err(format!(
            "the attribute `{name}` of `{op}` cannot be {value:?}: {}",
            error.value(value.py())
        ))
    })
}

fn guess(value: &Bound<'_, PyAny>) -> AttrKind {
    match () {
        () if value.is_instance_of::<PyBool>() => AttrKind::Bool,
        () if value.is_instance_of::<PyInt>() => AttrKind::Int,
        () if value.is_instance_of::<PyFloat>() => AttrKind::Float,
        () if value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>() => AttrKind::String,
        () => AttrKind::Tensor,
    }
}

fn one(kind: AttrKind, value: &Bound<'_, PyAny>) -> PyResult<Attr> {
    Ok(match kind {
        AttrKind::String if let Ok(bytes) = value.cast::<PyBytes>() => {
            Bytes::copy_from_slice(bytes.as_bytes()).into()
        }
        AttrKind::String => value.extract::<String>()?.into(),
        AttrKind::Int => value.extract::<i64>()?.into(),
        AttrKind::Float => value.extract::<f32>()?.into(),
        AttrKind::Bool => value.extract::<bool>()?.into(),
        AttrKind::Type => {
            let name: String =
                value.py().import("regraft._arrays")?.call_method1("name_of", (value,))?.extract()?;
            DType::from_name(&name).ok_or_else(|| PyTypeError::new_err("there is no such type"))?.into()
        }
        AttrKind::Shape => {
            let dims: Option<Vec<Option<usize>>> = value.extract()?;
            dims.map_or(Shape::UNKNOWN, |dims| Shape::new(dims.into_iter().map(|dim| dim.map(Into::into))))
                .into()
        }
        AttrKind::Tensor => to_tensor(value, None, Memory::Copied)?.into(),
        AttrKind::Function => {
            FunctionRef { name: value.extract::<String>()?.into(), attrs: Attrs::new() }.into()
        }
    })
}
