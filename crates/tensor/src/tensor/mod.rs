mod rows;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{DType, Element, Shape, bf16, f16};

/// The most memory that one tensor may take when its elements are written out: 64 GiB.
pub const MAX_DENSE_BYTES: u64 = 1 << 36;

/// The most axes that a tensor may have, as in TensorFlow.
pub const MAX_RANK: usize = 254;

/// Why a tensor could not be made or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TensorError {
    /// The data does not fill the shape.
    #[error("a tensor of type {dtype}{dims:?} cannot be made of {found}")]
    #[allow(missing_docs)]
    WrongLength { dtype: DType, dims: Vec<usize>, found: String },
    /// The elements are of another type than the one asked for.
    #[error("expected elements of type {expected}, found {found}")]
    #[allow(missing_docs)]
    WrongType { expected: &'static str, found: DType },
    /// Tensors that are to be stacked differ in shape.
    #[error("tensors of the shapes {0:?} and {1:?} cannot be stacked")]
    Uneven(Vec<usize>, Vec<usize>),
    /// The shape has more elements than fit in memory.
    #[error("a tensor of shape {0:?} is too large to hold in memory")]
    TooLarge(Vec<usize>),
    /// The shape has this many axes, which is more than [`MAX_RANK`].
    #[error("a tensor has {0} axes, and the most is {MAX_RANK}")]
    TooManyAxes(usize),
    /// A boolean's byte is neither 0 nor 1.
    #[error("a boolean is stored as a byte above 1")]
    BadBool,
}

type Result<T> = std::result::Result<T, TensorError>;

/// The product of the sizes, unless it overflows 63 bits (as TensorFlow has it, even beside a zero).
pub fn element_count(dims: &[usize]) -> Option<usize> {
    let nonzero =
        dims.iter().try_fold(1isize, |count, &dim| count.checked_mul(dim.max(1).try_into().ok()?))?;
    Some(if dims.contains(&0) { 0 } else { nonzero as usize })
}

/// An immutable row-major tensor that is cheap to clone.
///
/// The bytes may be a slice of a mapped file. A *splat* stores one element for the whole shape.
/// Equality compares bits, so `0.0` differs from `-0.0` and a NaN equals itself.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    splat: bool,
    dims: SmallVec<[usize; 4]>,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Plain(Bytes),
    /// The first of these bytes. Scalars and shapes are most tensors, and so need no allocation.
    Small(u8, [u64; SMALL_BYTES / 8]),
    Strings(Arc<[Bytes]>),
    Handle(Arc<dyn Any + Send + Sync>),
    /// Any number of scalar handles but one.
    Handles(Arc<[Tensor]>),
}

const SMALL_BYTES: usize = 24;

impl Data {
    fn small(bytes: &[u8]) -> Option<Data> {
        let mut words = [0; SMALL_BYTES / 8];
        bytemuck::bytes_of_mut(&mut words).get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Data::Small(bytes.len() as u8, words))
    }

    fn plain(&self) -> Option<&[u8]> {
        match self {
            Data::Plain(bytes) => Some(bytes),
            Data::Small(length, words) => Some(&bytemuck::bytes_of(words)[..usize::from(*length)]),
            _ => None,
        }
    }
}

/// Lends a vector's memory to `Bytes` without losing its alignment.
struct Owner<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Owner<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// Takes over `values`.
    ///
    /// # Panics
    /// If they do not fill the shape. For sizes from a file, use [`Tensor::from_bytes`].
    pub fn new<T: Element>(dims: &[usize], values: Vec<T>) -> Tensor {
        assert_eq!(element_count(dims), Some(values.len()), "values do not fill {dims:?}");
        let data = Data::small(bytemuck::cast_slice(&values));
        let data = data.unwrap_or_else(|| Data::Plain(Bytes::from_owner(Owner(values))));
        Tensor { dtype: T::DTYPE, splat: false, dims: dims.into(), data }
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Tensor {
        let data = Data::small(bytemuck::bytes_of(&value)).expect("no element is larger");
        Tensor { dtype: T::DTYPE, splat: false, dims: SmallVec::new(), data }
    }

    /// A tensor of rank 1.
    pub fn vector<T: Element>(values: impl Into<Vec<T>>) -> Tensor {
        let values = values.into();
        Tensor::new(&[values.len()], values)
    }

    /// Shares little-endian `bytes`, which need not be aligned.
    pub fn from_bytes(dtype: DType, dims: &[usize], bytes: Bytes) -> Result<Tensor> {
        let width =
            dtype.byte_size().ok_or(TensorError::WrongType { expected: "a fixed size", found: dtype })?;
        if checked_count(dims)?.checked_mul(width) != Some(bytes.len()) {
            return Err(wrong_length(dtype, dims, bytes.len(), "bytes"));
        }
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return Err(TensorError::BadBool);
        }
        Ok(Tensor {
            dtype,
            splat: false,
            dims: dims.into(),
            data: Data::small(&bytes).unwrap_or(Data::Plain(bytes)),
        })
    }

    /// A scalar byte string.
    pub fn string(text: impl Into<Bytes>) -> Tensor {
        let data = Data::Strings(Arc::new([text.into()]));
        Tensor { dtype: DType::String, splat: false, dims: SmallVec::new(), data }
    }

    /// A tensor of byte strings.
    pub fn from_strings(dims: &[usize], strings: Vec<Bytes>) -> Result<Tensor> {
        if checked_count(dims)? != strings.len() {
            return Err(wrong_length(DType::String, dims, strings.len(), "strings"));
        }
        Ok(Tensor {
            dtype: DType::String,
            splat: false,
            dims: dims.into(),
            data: Data::Strings(strings.into()),
        })
    }

    /// Integers converted to an integer type, wrapping, or to a float type, rounding.
    pub fn from_i64s(dtype: DType, dims: &[usize], values: &[i64]) -> Result<Tensor> {
        if dtype.is_float() {
            return Tensor::from_f64s(
                dtype,
                dims,
                &values.iter().map(|&value| value as f64).collect::<Vec<_>>(),
            );
        }
        let (true, Some(width)) = (dtype.is_integer(), dtype.byte_size()) else {
            return Err(TensorError::WrongType { expected: "integer or float", found: dtype });
        };
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
        Tensor::from_bytes(dtype, dims, bytes.collect())
    }

    /// Numbers rounded to a float type.
    pub fn from_f64s(dtype: DType, dims: &[usize], values: &[f64]) -> Result<Tensor> {
        fn rounded<T: Element>(values: &[f64], round: fn(f64) -> T) -> Tensor {
            Tensor::vector(values.iter().map(|&value| round(value)).collect::<Vec<_>>())
        }
        match dtype {
            DType::F16 => rounded(values, f16::from_f64),
            DType::BF16 => rounded(values, bf16::from_f64),
            DType::F32 => rounded(values, |value| value as f32),
            DType::F64 => Tensor::vector(values),
            found => return Err(TensorError::WrongType { expected: "float", found }),
        }
        .reshape(dims)
    }

    /// A splat of zeros, `false` or empty strings.
    pub fn zeros(dtype: DType, dims: &[usize]) -> Result<Tensor> {
        match dtype {
            DType::String => Tensor::from_strings(&[], vec![Bytes::new()]),
            _ => Tensor::from_bytes(dtype, &[], vec![0; dtype.byte_size().unwrap_or(0)].into()),
        }?
        .splat(dims)
    }

    /// A scalar resource or variant that holds a run-time object. It equals only its own clones.
    pub fn from_handle(dtype: DType, object: Arc<dyn Any + Send + Sync>) -> Tensor {
        Tensor { dtype, splat: false, dims: SmallVec::new(), data: Data::Handle(object) }
    }

    /// Repeats this tensor's one stored element over `dims`, without copying it.
    pub fn splat(&self, dims: &[usize]) -> Result<Tensor> {
        if self.stored_len() != 1 {
            return Err(wrong_length(self.dtype, dims, self.len(), "elements to repeat"));
        }
        match checked_count(dims)? {
            0 if self.dtype == DType::String => Tensor::from_strings(dims, Vec::new()),
            0 => Tensor::from_bytes(self.dtype, dims, Bytes::new()),
            count => Ok(Tensor { splat: count > 1, dims: dims.into(), ..self.clone() }),
        }
    }

    /// The same elements in another shape, without copying them.
    pub fn reshape(&self, dims: &[usize]) -> Result<Tensor> {
        if checked_count(dims)? != self.len() {
            return Err(wrong_length(self.dtype, dims, self.len(), "elements"));
        }
        Ok(Tensor { dims: dims.into(), ..self.clone() })
    }

    /// The same bits as another type of the same width, without copying them.
    pub fn reinterpret(&self, dtype: DType) -> Result<Tensor> {
        let element_dims = if self.splat { &[] } else { self.dims() };
        let stored = Tensor::from_bytes(dtype, element_dims, self.shared()?)?;
        if self.splat { stored.splat(&self.dims) } else { Ok(stored) }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The sizes, as a [`Shape`].
    pub fn shape(&self) -> Shape {
        Shape::known(&self.dims)
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// Whether one stored element stands for several.
    pub fn is_splat(&self) -> bool {
        self.splat
    }

    /// As a scalar, the element of a splat or of a tensor of one element.
    pub fn single(&self) -> Option<Tensor> {
        (self.stored_len() == 1).then(|| Tensor { splat: false, dims: SmallVec::new(), ..self.clone() })
    }

    /// The bytes that the stored elements take; a splat counts once.
    pub fn stored_bytes(&self) -> usize {
        match &self.data {
            Data::Strings(strings) => strings.iter().map(Bytes::len).sum(),
            other => other.plain().map_or(0, <[u8]>::len),
        }
    }

    /// Every element's bytes: shared, unless a splat has to be written out.
    pub fn bytes(&self) -> Result<Bytes> {
        if self.splat { Ok(self.repeated(self.plain()?)?.into()) } else { self.shared() }
    }

    /// Every element: borrowed, unless the tensor is a splat or its bytes are not aligned.
    pub fn values<T: Element>(&self) -> Result<Cow<'_, [T]>> {
        if self.dtype.storage() != T::DTYPE {
            return Err(TensorError::WrongType { expected: T::DTYPE.name(), found: self.dtype });
        }
        let bytes = self.plain()?;
        let stored = bytemuck::checked::try_cast_slice(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            bytes.chunks_exact(size_of::<T>()).map(bytemuck::checked::pod_read_unaligned).collect()
        });
        if self.splat { self.repeated(&stored).map(Cow::Owned) } else { Ok(stored) }
    }

    /// Every string.
    pub fn strings(&self) -> Result<Cow<'_, [Bytes]>> {
        match &self.data {
            Data::Strings(stored) if self.splat => self.repeated(stored).map(Cow::Owned),
            Data::Strings(stored) => Ok(Cow::Borrowed(stored)),
            _ => Err(TensorError::WrongType { expected: "string", found: self.dtype }),
        }
    }

    /// The object in a handle, if it is a `T`.
    pub fn handle<T: Any>(&self) -> Option<&T> {
        match &self.data {
            Data::Handle(object) => object.downcast_ref(),
            _ => None,
        }
    }

    /// The elements of an integer tensor. A `u64` above `i64::MAX` saturates.
    pub fn to_i64s(&self) -> Result<Vec<i64>> {
        match self.dtype {
            DType::I8 => self.mapped::<i8, _>(i64::from),
            DType::I16 => self.mapped::<i16, _>(i64::from),
            DType::I32 => self.mapped::<i32, _>(i64::from),
            DType::I64 => self.values().map(Cow::into_owned),
            DType::U8 => self.mapped::<u8, _>(i64::from),
            DType::U16 => self.mapped::<u16, _>(i64::from),
            DType::U32 => self.mapped::<u32, _>(i64::from),
            DType::U64 => self.mapped::<u64, _>(|value| value.try_into().unwrap_or(i64::MAX)),
            found => Err(TensorError::WrongType { expected: "integer", found }),
        }
    }

    /// The elements of a float, integer or boolean tensor.
    pub fn to_f64s(&self) -> Result<Vec<f64>> {
        match self.dtype {
            DType::F16 => self.mapped(f16::to_f64),
            DType::BF16 => self.mapped(bf16::to_f64),
            DType::F32 => self.mapped::<f32, _>(f64::from),
            DType::F64 => self.values().map(Cow::into_owned),
            DType::Bool => self.mapped::<bool, _>(f64::from),
            DType::U64 => self.mapped::<u64, _>(|value| value as f64),
            found if !found.is_integer() => Err(TensorError::WrongType { expected: "real number", found }),
            _ => Ok(self.to_i64s()?.into_iter().map(|value| value as f64).collect()),
        }
    }

    fn mapped<T: Element, U>(&self, convert: fn(T) -> U) -> Result<Vec<U>> {
        Ok(self.values::<T>()?.iter().map(|&value| convert(value)).collect())
    }

    fn plain(&self) -> Result<&[u8]> {
        self.data.plain().ok_or(TensorError::WrongType { expected: "a fixed size", found: self.dtype })
    }

    fn shared(&self) -> Result<Bytes> {
        match &self.data {
            Data::Plain(bytes) => Ok(bytes.clone()),
            _ => self.plain().map(Bytes::copy_from_slice),
        }
    }

    fn stored_len(&self) -> usize {
        if self.splat { 1 } else { self.len() }
    }

    /// Writes out a splat. A few bytes of a file can declare any size, so this must not abort.
    fn repeated<T: Clone>(&self, element: &[T]) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let fits =
            self.len().checked_mul(size_of_val(element)).is_some_and(|bytes| bytes as u64 <= MAX_DENSE_BYTES);
        if !fits || all.try_reserve_exact(self.len() * element.len()).is_err() {
            return Err(TensorError::TooLarge(self.dims.to_vec()));
        }
        all.extend(element.iter().cycle().take(self.len() * element.len()).cloned());
        Ok(all)
    }

    /// One element's bytes; a handle has none.
    fn element(&self, index: usize) -> &[u8] {
        let index = if self.splat { 0 } else { index };
        match (&self.data, self.dtype.byte_size()) {
            (data, Some(width)) if let Some(bytes) = data.plain() => &bytes[index * width..][..width],
            (Data::Strings(strings), _) => &strings[index],
            _ => &[],
        }
    }
}

fn checked_count(dims: &[usize]) -> Result<usize> {
    if dims.len() > MAX_RANK {
        return Err(TensorError::TooManyAxes(dims.len()));
    }
    element_count(dims).ok_or_else(|| TensorError::TooLarge(dims.to_vec()))
}

fn wrong_length(dtype: DType, dims: &[usize], count: usize, unit: &str) -> TensorError {
    TensorError::WrongLength { dtype, dims: dims.to_vec(), found: format!("{count} {unit}") }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        self.dtype == other.dtype
            && self.dims == other.dims
            && match (&self.data, &other.data) {
                (Data::Handle(a), Data::Handle(b)) => Arc::ptr_eq(a, b),
                (Data::Handles(_), _) | (_, Data::Handles(_)) => self.handles().ok() == other.handles().ok(),
                (Data::Plain(a), Data::Plain(b)) if self.splat == other.splat => {
                    a.as_ptr() == b.as_ptr() || a == b
                }
                _ => (0..self.stored_len().max(other.stored_len()))
                    .all(|at| self.element(at) == other.element(at)),
            }
    }
}

impl Eq for Tensor {}

/// Hashes a sample of the elements, so that hashing weights does not read them all.
impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype, &self.dims).hash(state);
        for index in (0..self.len()).step_by(self.len().div_ceil(32).max(1)) {
            self.element(index).hash(state);
        }
    }
}

/// The type and the first few elements.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.stored_len().min(8);
        write!(f, "{}{} {{", self.dtype, self.shape())?;
        for index in 0..shown {
            let bytes = self.element(index);
            let element = Tensor::from_bytes(self.dtype, &[], Bytes::copy_from_slice(bytes));
            f.write_str(if index == 0 { "" } else { ", " })?;
            match element.map(|element| (element.to_i64s(), element.to_f64s())) {
                Ok((Ok(integer), _)) => write!(f, "{}", integer[0])?,
                Ok((_, Ok(float))) => write!(f, "{:?}", float[0])?,
                _ => write!(f, "\"{}\"", bytes.escape_ascii())?,
            }
        }
        f.write_str(if shown < self.len() { ", ...}" } else { "}" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equality_is_by_bits_whatever_the_storage() {
        assert_ne!(Tensor::scalar(0.0f32), Tensor::scalar(-0.0f32));
        assert_eq!(Tensor::scalar(f32::NAN), Tensor::scalar(f32::NAN));
        let splat = Tensor::scalar(7i32).splat(&[3]).unwrap();
        assert_eq!(splat, Tensor::vector([7i32, 7, 7]));
        assert_ne!(splat, Tensor::vector([7i32, 7, 8]));
    }

    #[test]
    fn unaligned_bytes_are_read() {
        let bytes = Bytes::from([&[0u8][..], &1.5f32.to_le_bytes()].concat()).slice(1..);
        assert_eq!(*Tensor::from_bytes(DType::F32, &[1], bytes).unwrap().values::<f32>().unwrap(), [1.5]);
    }

    #[test]
    fn a_huge_splat_is_held_but_not_written_out() {
        let huge = Tensor::zeros(DType::F32, &[1 << 20, 1 << 20]).unwrap();
        assert_eq!(huge.stored_bytes(), 4);
        assert_eq!(huge.bytes(), Err(TensorError::TooLarge(vec![1 << 20, 1 << 20])));
        assert!(Tensor::zeros(DType::F32, &[1 << 40, 1 << 40, 0]).is_err());
    }
}
