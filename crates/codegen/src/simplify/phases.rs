//! A convolution over an input that was spread out with zeros, which is what a transposed convolution is, as one
//! smaller convolution for each phase of the output. No zero is then multiplied.

use regraft_prim::{Builder, Instruction, Padding, Prim, Result, SliceAxis, Value, WindowAxis};
use regraft_tensor::{DType, Size};

use super::is_zero;

/// Each phase is a kernel.
const MOST_PHASES: usize = 64;

/// Along one axis, position `j` of what is convolved is element `(j - low) / step` of the input, or else zero.
struct Spreading {
    low: i64,
    step: i64,
    taps: i64,
    outputs: Size,
}

impl Spreading {
    /// A phase's first tap, its number of taps, and the input under that tap for its first output.
    fn phase(&self, phase: i64) -> (i64, i64, i64) {
        let first = (self.low - phase).rem_euclid(self.step);
        (first, (self.taps - first + self.step - 1) / self.step, (phase + first - self.low) / self.step)
    }

    fn phase_outputs(&self) -> Size {
        self.outputs.ceil_div(self.step)
    }

    /// The padding that all phases can share.
    fn padding(&self, size: &Size) -> Padding {
        let phases = || (0..self.step).map(|phase| self.phase(phase)).filter(|(_, taps, _)| *taps > 0);
        let before = phases().map(|(.., start)| -start).fold(0, i64::max);
        let reach = phases().map(|(_, taps, start)| start + taps - 1).max().unwrap_or(0);
        Padding { low: before.into(), high: (self.phase_outputs() + reach - size).greater(0), interior: 0 }
    }
}

/// `None` if it is no such convolution.
pub(super) fn split(
    b: &mut Builder,
    [spread, filter]: [Value; 2],
    window: &[WindowAxis],
    groups: usize,
) -> Result<Option<Value>> {
    let Some((x, axes)) = spreading(b, spread, window) else { return Ok(None) };
    let none = || [Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }];
    let spatial = axes.iter().zip(b.dims(x).into_iter().skip(1)).map(|(axis, size)| axis.padding(&size));
    let padding: Vec<_> = none().into_iter().chain(spatial).chain(none()).collect();
    let zero = b.scalar(DType::F32, 0.0)?;
    let x = b.pad(x, zero, &padding)?;
    let mut y = Phases { axes: &axes, padding: &padding[1..], groups }.interleaved(b, x, filter, 0)?;
    for (index, axis) in (1..).zip(&axes) {
        y = b.slice_axis(y, index, Size::ZERO, axis.outputs.clone(), 1)?;
    }
    Ok(Some(y))
}

/// Looks through slices for a pad that spreads.
fn spreading(b: &Builder, spread: Value, window: &[WindowAxis]) -> Option<(Value, Vec<Spreading>)> {
    let (mut x, dims) = (spread, b.dims(spread));
    let mut skipped = vec![0; dims.len()];
    while let Instruction { prim: Prim::Slice(slices), operands, .. } = b.instruction(x) {
        for (skipped, SliceAxis { start, step }) in skipped.iter_mut().zip(slices) {
            *skipped += start.known().filter(|_| *step == 1)?;
        }
        x = operands[0];
    }
    let Instruction { prim: Prim::Pad(padding), operands, .. } = b.instruction(x) else { return None };
    let input = &b.ty(operands[0]).dims;
    let is_whole = |axis: usize| input[axis] == dims[axis] && b.ty(x).dims[axis] == dims[axis];
    let along = |(index, axis): (usize, &WindowAxis)| {
        // The window's own padding would hide what a slice has cut off.
        let is_plain = axis.stride == 1 && axis.dilation == 1 && axis.low == 0 && axis.high == 0;
        Some(Spreading {
            low: padding[index].low.known().filter(|_| is_plain)? - skipped[index],
            step: padding[index].interior as i64 + 1,
            taps: axis.size as i64,
            outputs: axis.count(&dims[index]),
        })
    };
    let axes: Vec<_> = (1..).zip(window).map(along).collect::<Option<_>>()?;
    let phases = axes.iter().fold(1usize, |phases, axis| phases.saturating_mul(axis.step as usize));
    (is_whole(0)
        && is_whole(dims.len() - 1)
        && is_zero(b, operands[1])
        && (2..=MOST_PHASES).contains(&phases))
    .then_some((operands[0], axes))
}

struct Phases<'a> {
    axes: &'a [Spreading],
    padding: &'a [Padding],
    groups: usize,
}

impl Phases<'_> {
    /// The axes before `axis` are down to one phase already.
    fn interleaved(&self, b: &mut Builder, x: Value, filter: Value, axis: usize) -> Result<Value> {
        let Some(spreading) = self.axes.get(axis) else { return self.convolved(b, x, filter) };
        let (outputs, mut parts) = (spreading.phase_outputs(), Vec::new());
        for phase in 0..spreading.step {
            let (first, taps, start) = spreading.phase(phase);
            let part = if taps == 0 {
                self.zeros(b, x, filter, axis)?
            } else {
                let x = b.slice_axis(x, axis + 1, &self.padding[axis].low + start, &outputs + taps - 1, 1)?;
                let filter = b.slice_axis(filter, axis, first.into(), taps.into(), spreading.step)?;
                self.interleaved(b, x, filter, axis + 1)?
            };
            let mut dims = b.dims(part);
            dims.insert(axis + 2, Size::ONE);
            parts.push(b.reshape(part, &dims)?);
        }
        let joined = b.concat(&parts, axis + 2)?;
        let mut dims = b.dims(joined);
        dims.remove(axis + 2);
        dims[axis + 1] = outputs * spreading.step;
        b.reshape(joined, &dims)
    }

    fn convolved(&self, b: &mut Builder, x: Value, filter: Value) -> Result<Value> {
        let plain = |size: &Size| {
            let size = size.to_usize().expect("a window's size is a number");
            WindowAxis { size, stride: 1, dilation: 1, low: Size::ZERO, high: Size::ZERO }
        };
        let window: Vec<_> = b.dims(filter)[..self.axes.len()].iter().map(plain).collect();
        super::conv(b, x, filter, &window, self.groups)
    }

    /// A phase of `axis` that no tap reaches.
    fn zeros(&self, b: &mut Builder, x: Value, filter: Value, axis: usize) -> Result<Value> {
        let mut dims = b.dims(x);
        for (index, spreading) in self.axes.iter().enumerate() {
            dims[index + 1] = spreading.phase_outputs() * if index > axis { spreading.step } else { 1 };
        }
        dims[self.axes.len() + 1] = b.dims(filter).remove(self.axes.len() + 1);
        let zero = b.scalar(DType::F32, 0.0)?;
        b.broadcast(zero, &dims)
    }
}
