//! Matrix products.

use regraft_tensor::Tensor;

use super::number::Number;
use super::storage::filled;
use crate::Result;

/// The operands of `c[m, n] += a[m, k] b[k, n]`, none of them empty. Each may be columns of a wider matrix.
pub(super) struct Matrices<'a, T> {
    pub(super) m: usize,
    pub(super) k: usize,
    pub(super) n: usize,
    pub(super) a: &'a [T],
    pub(super) b: &'a [T],
    pub(super) c: &'a mut [T],
    /// The distance between the rows of `a`.
    pub(super) a_stride: usize,
    /// The distance between the rows of `b`, and of `c`.
    pub(super) stride: usize,
}

pub(super) fn matmul<T: Number>(a: &Tensor, b: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let last = dims.len() - 1;
    let (m, k, n) = (dims[last - 1], a.dims()[last], dims[last]);
    if k == 0 {
        return Ok(Tensor::zeros(T::DTYPE, dims)?);
    }
    let mut results = filled(dims, T::default())?;
    let (a, b) = (a.values::<T>()?, b.values::<T>()?);
    for ((a, b), c) in a.chunks(m * k).zip(b.chunks(k * n)).zip(results.chunks_mut(m * n)) {
        T::multiply(Matrices { m, k, n, a, b, c, a_stride: k, stride: n });
    }
    Ok(Tensor::new(dims, results))
}

pub(super) fn by_rows<T: Number>(Matrices { m, k, n, a, b, c, a_stride, stride }: Matrices<'_, T>) {
    for (factors, sums) in a.chunks(a_stride).zip(c.chunks_mut(stride)).take(m) {
        for (factor, row) in factors[..k].iter().zip(b.chunks(stride)) {
            sums[..n].iter_mut().zip(row).for_each(|(sum, &item)| *sum = sum.plus(factor.times(item)));
        }
    }
}

/// The signature of `matrixmultiply::sgemm` and `dgemm`.
type Gemm<T> = unsafe fn(
    usize,
    usize,
    usize,
    T,
    *const T,
    isize,
    isize,
    *const T,
    isize,
    isize,
    T,
    *mut T,
    isize,
    isize,
);

pub(super) fn by_gemm<T: Number>(
    Matrices { m, k, n, a, b, c, a_stride, stride }: Matrices<'_, T>,
    gemm: Gemm<T>,
) {
    let holds = |matrix: &[T], rows: usize, columns, stride| (rows - 1) * stride + columns <= matrix.len();
    assert!(holds(a, m, k, a_stride) && holds(b, k, n, stride) && holds(c, m, n, stride) && n <= stride);
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    let (a_stride, stride) = (a_stride as isize, stride as isize);
    // SAFETY: the assertion puts every element within its slice and keeps the rows of `c` apart, and `c` is
    // borrowed exclusively, so it overlaps neither operand.
    unsafe { gemm(m, k, n, T::ONE, a, a_stride, 1, b, stride, 1, T::ONE, c, stride, 1) }
}
