//! Walks a tensor in row-major order while following a position in another.

use smallvec::SmallVec;

/// How far one step along each axis moves in the other tensor.
pub(super) type Strides = SmallVec<[isize; 6]>;

/// The strides of a row-major tensor, with 0 for each axis of size 1, so that it may be repeated.
pub(super) fn strides(dims: &[usize]) -> Strides {
    let (mut strides, mut next) = (Strides::from_elem(0, dims.len()), 1);
    for (stride, &size) in strides.iter_mut().zip(dims).rev() {
        *stride = if size == 1 { 0 } else { next };
        next *= size as isize;
    }
    strides
}

/// Consecutive elements of the walk, which are evenly spaced in the other tensor.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) start: usize,
    pub(super) len: usize,
    pub(super) stride: isize,
}

impl Run {
    pub(super) fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.len as isize).map(move |at| (self.start as isize + at * self.stride) as usize)
    }
}

/// A walk whose neighbouring axes are merged wherever they step as one, so that its runs are long.
pub(super) struct Walk {
    first: Run,
    /// The size and stride of each other axis, innermost first.
    outer: SmallVec<[(usize, isize); 6]>,
}

impl Walk {
    pub(super) fn new(dims: &[usize], strides: &[isize], start: usize) -> Walk {
        let mut axes: SmallVec<[(usize, isize); 6]> = SmallVec::new();
        for (&size, &stride) in dims.iter().zip(strides).rev().filter(|(size, _)| **size != 1) {
            match axes.last_mut() {
                Some((inner, step)) if step.checked_mul(*inner as isize) == Some(stride) => *inner *= size,
                _ => axes.push((size, stride)),
            }
        }
        let (len, stride) = if axes.is_empty() { (1, 1) } else { axes.remove(0) };
        Walk { first: Run { start, len, stride }, outer: axes }
    }

    /// The positions, if they are consecutive in the other tensor too.
    pub(super) fn contiguous(&self) -> Option<std::ops::Range<usize>> {
        let Run { start, len, stride } = self.first;
        (self.outer.is_empty() && stride == 1).then_some(start..start + len)
    }

    pub(super) fn for_each(&self, visit: &mut dyn FnMut(Run)) {
        if self.first.len == 0 || self.outer.iter().any(|&(size, _)| size == 0) {
            return;
        }
        let mut counters: SmallVec<[usize; 6]> = SmallVec::from_elem(0, self.outer.len());
        let mut start = self.first.start as isize;
        'runs: loop {
            visit(Run { start: start as usize, ..self.first });
            for (counter, &(size, stride)) in counters.iter_mut().zip(&self.outer) {
                *counter += 1;
                if *counter < size {
                    start += stride;
                    continue 'runs;
                }
                *counter = 0;
                start -= stride * (size as isize - 1);
            }
            return;
        }
    }
}
