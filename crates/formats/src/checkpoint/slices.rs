//! Tensors that are saved, or restored, a slice at a time.

use std::ops::Range;

use regraft_proto::TensorSliceProto;
use regraft_proto::tensor_slice_proto::{Extent, extent::End};
use regraft_tensor::{DType, Tensor, element_count};

/// A box within a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    full_dims: Vec<usize>,
    ranges: Vec<Range<usize>>,
}

impl Region {
    pub(super) fn whole(dims: &[usize]) -> Region {
        Region { full_dims: dims.to_vec(), ranges: dims.iter().map(|&dim| 0..dim).collect() }
    }

    /// From a start and a length for each axis, where a length of -1 means the whole axis.
    pub(crate) fn new(full_dims: &[usize], extents: &[(i64, i64)]) -> Option<Region> {
        let ranges = full_dims.iter().zip(extents).map(|(&dim, &(start, length))| {
            if length == -1 {
                return Some(0..dim);
            }
            let start = usize::try_from(start).ok()?;
            Some(start..start.checked_add(length.try_into().ok()?).filter(|&end| end <= dim)?)
        });
        let ranges = ranges.collect::<Option<_>>().filter(|_| extents.len() == full_dims.len())?;
        Some(Region { full_dims: full_dims.to_vec(), ranges })
    }

    /// From a restore op's spelling: the full sizes, then each axis, as in `10 4 5,5:-`.
    pub(crate) fn parse(spec: &str) -> Option<Region> {
        let (dims, extents) = spec.trim().rsplit_once(' ')?;
        let dims: Vec<_> = dims.split_whitespace().map(|dim| dim.parse().ok()).collect::<Option<_>>()?;
        let extents = extents.split(':').map(|extent| match extent.split_once(',') {
            Some((start, length)) => start.parse().ok().zip(length.parse().ok()),
            None => (extent == "-").then_some((0, -1)),
        });
        Region::new(&dims, &extents.collect::<Option<Vec<_>>>()?)
    }

    pub(super) fn of_slice(slice: &TensorSliceProto, full_dims: &[usize]) -> Option<Region> {
        Region::new(full_dims, &extents(slice).collect::<Vec<_>>())
    }

    pub(super) fn to_slice(&self) -> TensorSliceProto {
        let extent = |range: &Range<usize>| Extent {
            start: range.start as i64,
            end: Some(End::Length(range.len() as i64)),
        };
        TensorSliceProto { extent: self.ranges.iter().map(extent).collect() }
    }

    pub(super) fn full_dims(&self) -> &[usize] {
        &self.full_dims
    }

    pub(super) fn overlaps(&self, other: &Region) -> bool {
        self.common(other).all(|range| !range.is_empty())
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    pub(super) fn dims(&self) -> Vec<usize> {
        self.ranges.iter().map(Range::len).collect()
    }

    fn common(&self, other: &Region) -> impl Iterator<Item = Range<usize>> {
        self.ranges.iter().zip(&other.ranges).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end))
    }

    /// This region's elements, out of `parts`. `None` unless they cover each element exactly once.
    pub(super) fn assemble(&self, dtype: DType, parts: &[(Region, Tensor)]) -> Option<Tensor> {
        let dims = self.dims();
        let shared = |region| self.common(region).map(|range| range.len()).product::<usize>();
        let fit =
            parts.iter().all(|(region, tensor)| tensor.dtype() == dtype && tensor.dims() == region.dims());
        // Only now is the size known to be that of real data, and so safe to allocate.
        if !fit || Some(parts.iter().map(|(region, _)| shared(region)).sum()) != element_count(&dims) {
            return None;
        }
        if let [(region, tensor)] = parts
            && region == self
        {
            return Some(tensor.clone());
        }
        match dtype.byte_size() {
            Some(width) => {
                Tensor::from_bytes(dtype, &dims, self.gather(parts, width, |t| t.bytes().ok())?.into())
            }
            None => Tensor::from_strings(&dims, self.gather(parts, 1, |part| part.strings().ok())?),
        }
        .ok()
    }

    /// Copies a row at a time. An element is `width` items long.
    fn gather<'a, T: Clone + Default, Items: AsRef<[T]>>(
        &self,
        parts: &'a [(Region, Tensor)],
        width: usize,
        items: impl Fn(&'a Tensor) -> Option<Items>,
    ) -> Option<Vec<T>> {
        let count = self.len();
        let (mut all, mut filled) = (vec![T::default(); count * width], vec![false; count]);
        for (region, tensor) in parts {
            let (items, common) = (items(tensor)?, self.common(region).collect::<Vec<_>>());
            let row = common.last().map_or(1, Range::len);
            for element in (0..common.iter().map(Range::len).product()).step_by(row.max(1)) {
                let (from, to) = (region.offset_of(&common, element), self.offset_of(&common, element));
                filled[to..][..row].fill(true);
                all[to * width..][..row * width]
                    .clone_from_slice(&items.as_ref()[from * width..][..row * width]);
            }
        }
        filled.iter().all(|&filled| filled).then_some(all)
    }

    /// Where the element with this row-major index in `inner` lies among this region's elements.
    fn offset_of(&self, inner: &[Range<usize>], mut index: usize) -> usize {
        let (mut offset, mut stride) = (0, 1);
        for (inner, outer) in inner.iter().zip(&self.ranges).rev() {
            offset += (inner.start - outer.start + index % inner.len()) * stride;
            index /= inner.len();
            stride *= outer.len();
        }
        offset
    }
}

fn extents(slice: &TensorSliceProto) -> impl Iterator<Item = (i64, i64)> {
    slice.extent.iter().map(|extent| (extent.start, extent.end.map_or(-1, |End::Length(length)| length)))
}

/// The key of a slice's data, in a code whose bytes sort as its parts do.
pub(super) fn key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    // The other byte that needs an escape, 0xff, does not occur in UTF-8.
    name.bytes().for_each(|byte| if byte == 0 { key.extend([0, 0xff]) } else { key.push(byte) });
    key.extend([0, 1]);
    let rank: Vec<_> = slice.extent.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    key.push(rank.len() as u8);
    key.extend(rank);
    key.extend(extents(slice).flat_map(|(start, length)| [start, length]).flat_map(ordered));
    key
}

/// The fewest bytes whose low seven eighths hold the number, with the top eighth inverted to give the count.
fn ordered(number: i64) -> Vec<u8> {
    let bits = i64::BITS + 1 - (number ^ (number >> 63)).leading_zeros();
    let count = bits.div_ceil(7) as usize;
    let marks = ((1 << count) - 1) << (7 * count);
    (i128::from(number) ^ marks).to_be_bytes()[16 - count..].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_keys_take_the_fewest_bytes() {
        let expected: [&[u8]; 5] = [&[0x7f], &[0x80], &[0xbf], &[0xc0, 0x40], &[0xe0, 0x20, 0x00]];
        assert_eq!([-1, 0, 63, 64, 8192].map(ordered), expected);
    }

    #[test]
    fn a_region_is_cut_from_slices_that_cover_it_once() {
        let part =
            |spec, values: [u8; 3]| (Region::parse(spec).unwrap(), Tensor::new(&[3, 1], values.into()));
        let (left, right) = (part("3 2 -:0,1", [0, 2, 4]), part("3 2 -:1,1", [1, 3, 5]));
        let last_rows = Region::parse("3 2 1,2:-").unwrap();
        let assemble = |parts: &[&(Region, Tensor)]| {
            last_rows.assemble(DType::U8, &parts.iter().copied().cloned().collect::<Vec<_>>())
        };
        assert_eq!(assemble(&[&left, &right]), Some(Tensor::new(&[2, 2], vec![2u8, 3, 4, 5])));
        assert_eq!(assemble(&[&left]), None);
        assert_eq!(assemble(&[&left, &left]), None);
        assert_eq!(Region::parse("3 2 2,2:-"), None);
    }
}
