//! Convolutions and pools as windows that slide over a padded image, and the releases that can say so.

use ops::{DataFormat, Padding};
use regraft_pass::prelude::*;
use tensor::Dim;

use crate::moves::{copy_of, is_move};

/// How many elements come before and after an axis.
pub(crate) type Margin = [i64; 2];

/// Larger strides, windows and margins are left alone, so that arithmetic on them is quick and cannot overflow.
const MAX_STRIDE: i64 = 64;
const MAX_EXTENT: i64 = 1 << 24;

/// A TensorFlow release, and the GraphDef version that it writes.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    series: [u32; 2],
    producer: i32,
}

/// From here on, `Conv2D` takes explicit paddings and is known to dilate on the CPU.
pub(crate) const TF_1_14: Release = Release { series: [1, 14], producer: 38 };

/// From here on, depthwise convolutions and `MaxPool` are known to take explicit paddings.
const TF_2_4: Release = Release { series: [2, 4], producer: 561 };

impl Release {
    /// Whether the result may need this release: the target is as new, or else what wrote the model was.
    /// A target that is a file names no release, and legalization takes back what it lacks.
    pub(crate) fn is_reached(self, patch: &Patch<'_>) -> bool {
        match patch.target().and_then(series) {
            Some(series) => series >= self.series,
            None => patch.module().producer() >= self.producer,
        }
    }
}

/// The major and minor version in the name of a release, such as `tf-1.15+gpu` or `TF1.3.0`.
fn series(target: &str) -> Option<[u32; 2]> {
    let version = target.split('+').next()?.trim_start_matches(['t', 'f', 'T', 'F', '-']);
    let numbers: Vec<u32> = version.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    numbers.first_chunk().copied()
}

/// One spatial axis of a window.
#[derive(Clone)]
pub(crate) struct Slide {
    /// Which of the image's axes it is.
    pub(crate) axis: usize,
    /// How far the window reaches, gaps included.
    pub(crate) extent: i64,
    pub(crate) stride: i64,
}

/// A `Conv2D`, `DepthwiseConv2dNative`, `Conv3D` or `MaxPool`.
pub(crate) struct Window<'a> {
    node: &'a Node,
    pub(crate) slides: Vec<Slide>,
}

impl<'a> Window<'a> {
    pub(crate) fn of(graph: &Graph, node: &'a Node) -> Option<Window<'a>> {
        let list = |name| ops::attr(node, name).and_then(Attr::to::<Vec<i64>>);
        let (rank, first) = match ops::attr(node, "data_format")?.to()? {
            DataFormat::Nhwc => (4, 1),
            DataFormat::Nchw => (4, 2),
            DataFormat::Ndhwc => (5, 1),
            DataFormat::Ncdhw => (5, 2),
            DataFormat::NchwVectC => return None,
        };
        let (strides, dilations) = (list("strides")?, list("dilations").unwrap_or(vec![1; rank]));
        // Some kernels ignore these ops' dilations, so what they would pad is not known.
        (node.op == "Conv2D" || dilations.iter().all(|&rate| rate == 1)).then_some(())?;
        let slide = |axis: usize| {
            let taps = match list("ksize") {
                Some(sizes) => {
                    *sizes.get(axis).filter(|_| sizes.get(if first == 1 { 3 } else { 1 }) == Some(&1))?
                }
                None => graph.ty(*node.operands.get(1)?).shape.size(axis - first)?.known()?,
            };
            let extent = taps.checked_sub(1)?.checked_mul(*dilations.get(axis)?)?.checked_add(1)?;
            let stride = *strides.get(axis).filter(|stride| (1..=MAX_STRIDE).contains(stride))?;
            (1..=MAX_EXTENT).contains(&extent).then_some(Slide { axis, extent, stride })
        };
        Some(Window { node, slides: (first..first + rank - 2).map(slide).collect::<Option<_>>()? })
    }

    pub(crate) fn rank(&self) -> usize {
        self.slides.len() + 2
    }

    /// What the node itself puts around each axis of an image of these sizes.
    pub(crate) fn margins(&self, image: &Shape) -> Option<Vec<Margin>> {
        let mut margins = vec![[0, 0]; self.rank()];
        match ops::attr(self.node, "padding")?.to()? {
            Padding::Valid => {}
            Padding::Explicit => {
                margins = pairs(&ops::attr(self.node, "explicit_paddings")?.to::<Vec<i64>>()?)?;
            }
            Padding::Same => {
                for slide in &self.slides {
                    let all: Vec<_> =
                        slide.cases(&image.size(slide.axis).cloned()).map(|size| slide.same(size)).collect();
                    margins[slide.axis] = *all.first().filter(|&first| all.iter().all(|one| one == first))?;
                }
            }
        }
        (margins.len() == self.rank()).then_some(margins)
    }

    /// A copy of the node that puts zeros, or for a pool nothing, in these margins around `image`.
    pub(crate) fn padded(&self, image: &Shape, margins: &[Margin], patch: &Patch<'_>) -> Outcome<Node> {
        let mut node = copy_of(self.node);
        if node.attrs.get("explicit_paddings").is_some() {
            node.attrs.insert("explicit_paddings", Vec::<i64>::new());
        }
        if margins.iter().all(|margin| *margin == [0, 0]) {
            return Ok(node.with_attr("padding", Padding::Valid));
        }
        let is_spatial = |axis| self.slides.iter().any(|slide| slide.axis == axis);
        (margins.iter().enumerate().all(|(axis, margin)| is_spatial(axis) || *margin == [0, 0]))
            .or_skip("it pads the batch or the channels")?;
        if let Some(&filter) = node.operands.get(1) {
            is_finite(patch.graph(), filter)
                .or_skip("the weights may not be finite, and zero times those is not zero")?;
        }
        if self
            .slides
            .iter()
            .all(|slide| slide.is_same(&image.size(slide.axis).cloned(), margins[slide.axis]))
        {
            return Ok(node.with_attr("padding", Padding::Same));
        }
        (node.op != "Conv3D").or_skip("the padding is not that of `SAME`, and `Conv3D` has no other")?;
        let since = if node.op == "Conv2D" { TF_1_14 } else { TF_2_4 };
        let had_it = patch.target().is_none() && node.attrs.get("explicit_paddings").is_some();
        (had_it || since.is_reached(patch)).or_skip("explicit paddings need a newer `--target`")?;
        Ok(node.with_attr("padding", Padding::Explicit).with_attr("explicit_paddings", margins.concat()))
    }
}

impl Slide {
    /// The size if it is known, or else one for each remainder by the stride, which is all that `SAME` looks at.
    fn cases(&self, size: &Dim) -> std::ops::RangeInclusive<i64> {
        match size.as_ref().and_then(Size::known).filter(|size| (1..=MAX_EXTENT).contains(size)) {
            Some(size) => size..=size,
            None => self.extent + 1..=self.extent + self.stride,
        }
    }

    fn same(&self, size: i64) -> Margin {
        let total = ((size - 1) / self.stride * self.stride + self.extent - size).max(0);
        [total / 2, total - total / 2]
    }

    /// Whether `SAME` puts the windows where this margin does. Old kernels misplace those that leave gaps.
    fn is_same(&self, size: &Dim, [low, high]: Margin) -> bool {
        let count = |size: i64| (size + low + high - self.extent).div_euclid(self.stride) + 1;
        self.extent >= self.stride
            && self
                .cases(size)
                .all(|size| self.same(size)[0] == low && count(size) == (size - 1) / self.stride + 1)
    }
}

/// A flat list of amounts as margins, if they are valid.
pub(crate) fn pairs(amounts: &[i64]) -> Option<Vec<Margin>> {
    let pair = |pair: &[i64]| {
        Margin::try_from(pair).ok().filter(|pair| pair.iter().all(|n| (0..=MAX_EXTENT).contains(n)))
    };
    amounts.chunks(2).map(pair).collect()
}

pub(crate) fn margins_tensor(margins: &[Margin]) -> Tensor {
    Tensor::new(&[margins.len(), 2], margins.as_flattened().iter().map(|&amount| amount as i32).collect())
}

/// Whether a value holds a constant's elements, and none is infinite or NaN.
fn is_finite(graph: &Graph, value: Value) -> bool {
    const MAX_STEPS: usize = 8;
    let behind = |&value: &Value| {
        let node = &graph[value.node];
        let passes = is_move(&node.op) || matches!(node.op.as_str(), "Identity" | "Enter" | "Switch");
        node.operands.first().copied().filter(|_| passes && !graph.is_fed(value))
    };
    let tensor =
        std::iter::successors(Some(value), behind).take(MAX_STEPS).find_map(|value| graph.constant(value));
    let elements = tensor.and_then(|tensor| tensor.single().as_ref().unwrap_or(tensor).to_f64s().ok());
    elements.is_some_and(|elements| elements.iter().all(|element| element.is_finite()))
}
