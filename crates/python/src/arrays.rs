//! NumPy's arrays to tensors and back. Large ones cross without a copy.

use numpy::{PyArray1, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyTuple};
use regraft::Tensor;
use regraft::data::{Ragged, Sparse, Value};
use regraft::tensor::{Bytes, DType};

/// To copy fewer bytes than this is quicker than to keep their array alive.
const WORTH_LENDING: usize = 1 << 14;

/// Whether a tensor may point into its array.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Memory {
    /// The tensor is gone when the call ends.
    Lent,
    /// It may be kept, and must not change when the array does.
    Copied,
}

/// The contents of a contiguous array.
struct Contents {
    _array: Py<PyUntypedArray>,
    address: usize,
    length: usize,
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the array owns these bytes, and NumPy neither frees nor moves them while it is referred to. As with
        // any extension that releases the GIL, the caller must not write to it from another thread during the call.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.length) }
    }
}

fn helper<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE.get_or_try_init(py, || py.import("regraft._arrays").map(Bound::unbind))?.bind(py).getattr(name)
}

fn unfit(problem: impl ToString) -> PyErr {
    PyTypeError::new_err(problem.to_string())
}

/// The type of an array whose bytes are those of a tensor.
fn plain_type(array: &Bound<'_, PyUntypedArray>) -> Option<DType> {
    use DType::*;
    let descriptor = array.dtype();
    let types: &[DType] = match descriptor.kind() {
        _ if !array.is_c_contiguous() || descriptor.is_native_byteorder() == Some(false) => &[],
        b'f' => &[F32, F64, F16],
        b'i' => &[I64, I32, I16, I8],
        b'u' => &[U8, U16, U32, U64],
        b'b' => &[Bool],
        b'c' => &[C64, C128],
        _ => &[],
    };
    types.iter().copied().find(|dtype| dtype.byte_size() == Some(descriptor.itemsize()))
}

fn plain(array: &Bound<'_, PyUntypedArray>, dtype: DType, memory: Memory) -> PyResult<Tensor> {
    let length = array.len() * dtype.byte_size().unwrap_or(0);
    // SAFETY: the pointer is to a live array.
    let address =
        unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.expose_provenance();
    let contents = Contents { _array: array.clone().unbind(), address, length };
    let bytes = match length {
        0 => Bytes::new(),
        WORTH_LENDING.. if memory == Memory::Lent => Bytes::from_owner(contents),
        _ => Bytes::copy_from_slice(contents.as_ref()),
    };
    Tensor::from_bytes(dtype, array.shape(), bytes).map_err(unfit)
}

/// From anything that NumPy makes an array of. Python's own numbers take the type `wanted`, if they fit it.
pub(crate) fn to_tensor(value: &Bound<'_, PyAny>, wanted: Option<DType>, memory: Memory) -> PyResult<Tensor> {
    if let Ok(array) = value.cast_exact::<PyUntypedArray>()
        && let Some(dtype) = plain_type(array)
    {
        return plain(array, dtype, memory);
    }
    let normal = helper(value.py(), "normalize")?.call1((value, wanted.map(DType::python_name)))?;
    let (array, name): (Bound<'_, PyUntypedArray>, String) = normal.extract()?;
    match DType::from_name(&name).ok_or_else(|| unfit(format!("a tensor cannot hold {name}")))? {
        DType::String => {
            let items = array
                .call_method0("ravel")?
                .try_iter()?
                .map(|item| Ok(Bytes::copy_from_slice(item?.cast::<PyBytes>()?.as_bytes())));
            Tensor::from_strings(array.shape(), items.collect::<PyResult<_>>()?).map_err(unfit)
        }
        dtype if array.is_c_contiguous() && dtype.byte_size() == Some(array.dtype().itemsize()) => {
            plain(&array, dtype, memory)
        }
        _ => Err(unfit(format!("a tensor cannot hold {name}"))),
    }
}

/// An array of its own, which takes over the tensor's memory if nothing else has that.
pub(crate) fn to_array(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static TYPES: [PyOnceLock<Py<PyAny>>; 64] = [const { PyOnceLock::new() }; 64];
    let (dtype, shape) = (tensor.dtype(), PyTuple::new(py, tensor.dims())?);
    if dtype == DType::String {
        let strings = tensor.strings().map_err(unfit)?;
        return helper(py, "of_strings")?
            .call1((PyList::new(py, strings.iter().map(|text| PyBytes::new(py, text)))?, shape));
    }
    let bytes = tensor.bytes().map_err(|_| unfit(format!("NumPy cannot hold this {dtype}")))?;
    drop(tensor);
    let known =
        TYPES.get(dtype.number() as usize).ok_or_else(|| unfit(format!("NumPy cannot hold {dtype}")))?;
    let names = (dtype.python_name(), dtype.storage().python_name(), dtype.byte_size());
    let descriptor =
        known.get_or_try_init(py, || helper(py, "dtype_named")?.call1(names).map(Bound::unbind))?;
    NDARRAY.import(py, "numpy", "ndarray")?.call1((
        shape,
        descriptor,
        PyArray1::from_vec(py, Vec::from(bytes)),
    ))
}

/// A ragged or a sparse value is a pair of its kind and its arrays.
pub(crate) fn from_value(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    let (kind, tensors) = match value {
        Value::Dense(tensor) => return to_array(py, tensor),
        Value::Ragged(Ragged { splits, values }) => ("ragged", [vec![values], splits].concat()),
        Value::Sparse(Sparse { indices, values, shape }) => ("sparse", vec![indices, values, shape]),
    };
    let arrays = tensors.into_iter().map(|tensor| to_array(py, tensor)).collect::<PyResult<Vec<_>>>()?;
    Ok((kind, arrays).into_pyobject(py)?.into_any())
}

/// The inverse of [`from_value`].
pub(crate) fn to_value(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    let tensor = |array: &Bound<'_, PyAny>| to_tensor(array, None, Memory::Lent);
    let Ok(pair) = value.cast_exact::<PyTuple>() else { return tensor(value).map(Value::Dense) };
    let (kind, arrays): (String, Vec<Bound<'_, PyAny>>) = pair.extract()?;
    match (kind.as_str(), &arrays.iter().map(tensor).collect::<PyResult<Vec<_>>>()?[..]) {
        ("ragged", [values, splits @ ..]) => {
            Ok(Value::Ragged(Ragged { splits: splits.into(), values: values.clone() }))
        }
        ("sparse", [indices, values, shape]) => Ok(Value::Sparse(Sparse {
            indices: indices.clone(),
            values: values.clone(),
            shape: shape.clone(),
        })),
        _ => Err(unfit(format!("there is no {kind} tensor of {} arrays", arrays.len()))),
    }
}
