//! Weights in the order that a product reads them.

use regraft_tensor::{Size, Tensor};

use crate::Plan;
use crate::filtering::Filtering;
use crate::kernel::Product;
use crate::view::{View, count, distance};

/// Columns that are mixed into Winograd's points at once, and rows that are packed before the next panel's.
const BLOCK: usize = 16;

/// A batch of constant matrices, each cut into panels of a few columns that are stored one after another.
/// The last panel is filled up with zeros to whole vectors.
#[derive(Clone, Debug)]
pub struct Packed {
    tensor: Tensor,
    /// Has the batch's axes, then the depth, then the columns; all sizes are known.
    view: View,
    filtering: Option<[Filtering; 2]>,
    matrices: usize,
    panel: usize,
    depth: usize,
    columns: usize,
    padded_columns: usize,
}

fn known(size: &Size) -> i64 {
    size.known().expect("only constants of known sizes are packed")
}

impl Packed {
    /// `tensor` is under the product's right operand.
    pub(super) fn new(tensor: &Tensor, product: &Product, panel: usize, lanes: usize) -> Packed {
        let (batch, matrix) = product.right.axes.split_at(product.right.axes.len() - 2);
        let [depth, columns] = [0, 1].map(|axis| known(&matrix[axis].size) as usize);
        let points = product.filtering.map(|[down, across]| down.points() * across.points());
        Packed {
            tensor: tensor.clone(),
            view: product.right.clone(),
            filtering: product.filtering,
            matrices: points.unwrap_or(known(&count(batch)) as usize),
            panel,
            depth,
            columns,
            padded_columns: columns.next_multiple_of(lanes),
        }
    }

    /// The floats in one matrix of the batch.
    pub(super) fn matrix_floats(&self) -> usize {
        self.depth * self.padded_columns
    }

    /// The floats in all.
    pub fn floats(&self) -> usize {
        self.matrices * self.matrix_floats()
    }

    /// Gives its slot in the table of pointers. Products that read a constant alike share one copy.
    pub(super) fn add_to(self, all: &mut Vec<Packed>, plan: &Plan) -> usize {
        let is_alike = |other: &Packed| {
            (&other.view, other.filtering, other.panel, other.padded_columns)
                == (&self.view, self.filtering, self.panel, self.padded_columns)
        };
        let position = all.iter().position(is_alike).unwrap_or(all.len());
        all.extend((position == all.len()).then_some(self));
        plan.buffers().len() + position
    }

    /// Fills `output`, which holds [`floats`](Packed::floats) zeros.
    pub fn write(&self, output: &mut [f32]) {
        if output.is_empty() {
            return;
        }
        let bytes = self.tensor.bytes().expect("packed constants are dense");
        let (batch, strides) = self.view.axes.split_at(self.view.axes.len() - 2);
        let start = |item: i64| known(&(&self.view.offset + distance(batch, &item.into())));
        let source = Source {
            elements: bytes.as_chunks().0,
            starts: (0..known(&count(batch))).map(start).collect(),
            strides: [0, 1].map(|axis| known(&strides[axis].stride)),
        };
        match self.filtering {
            Some(filtering) => self.write_points(&source, filtering, output),
            None => {
                for (item, matrix) in output.chunks_mut(self.matrix_floats()).enumerate() {
                    self.for_lines(|at, length, place| {
                        source.read(item, at, &mut matrix[place..place + length])
                    });
                }
            }
        }
    }

    /// Visits each row of each panel: its first element's row and column, its length and its place in the matrix.
    fn for_lines(&self, mut visit: impl FnMut([usize; 2], usize, usize)) {
        for top in (0..self.depth).step_by(BLOCK) {
            for first in (0..self.columns).step_by(self.panel) {
                let width = self.panel.min(self.padded_columns - first);
                for row in top..self.depth.min(top + BLOCK) {
                    visit([row, first], width.min(self.columns - first), first * self.depth + row * width);
                }
            }
        }
    }

    fn write_points(&self, source: &Source<'_>, [down, across]: [Filtering; 2], output: &mut [f32]) {
        let [down, across] = [down, across].map(|filtering| -> Vec<Vec<f32>> {
            filtering
                .of_taps()
                .iter()
                .map(|point| point.iter().map(|&weight| weight as f32).collect())
                .collect()
        });
        let (mut taps, mut mixed) =
            (vec![[0f32; BLOCK]; source.starts.len()], vec![[0f32; BLOCK]; down[0].len()]);
        self.for_lines(|[row, first], length, place| {
            for skipped in (0..length).step_by(BLOCK) {
                let length = BLOCK.min(length - skipped);
                for (tap, values) in taps.iter_mut().enumerate() {
                    source.read(tap, [row, first + skipped], &mut values[..length]);
                }
                for (column, weights) in across.iter().enumerate() {
                    for (mixed, line) in mixed.iter_mut().zip(taps.chunks(weights.len())) {
                        *mixed = weighted_sum(weights, line);
                    }
                    for (row, weights) in down.iter().enumerate() {
                        let at = (row * across.len() + column) * self.matrix_floats() + place + skipped;
                        copy_short(&mut output[at..at + length], &weighted_sum(weights, &mixed), |value| {
                            value
                        });
                    }
                }
            }
        });
    }
}

/// The bytes may lie unaligned in a mapped file, so they are read in place rather than as floats.
struct Source<'a> {
    elements: &'a [[u8; 4]],
    /// By item of the batch.
    starts: Vec<i64>,
    strides: [i64; 2],
}

impl Source<'_> {
    #[inline(always)]
    fn read(&self, item: usize, [row, column]: [usize; 2], line: &mut [f32]) {
        let [down, across] = self.strides;
        let at = self.starts[item] + row as i64 * down + column as i64 * across;
        if across == 1 {
            copy_short(line, &self.elements[at as usize..], f32::from_le_bytes);
        } else {
            for (column, to) in (0..).zip(line) {
                *to = f32::from_le_bytes(self.elements[(at + column * across) as usize]);
            }
        }
    }
}

/// The usual length is written out, since a call of `memcpy` would take longer than the copy.
#[inline(always)]
fn copy_short<T: Copy>(to: &mut [f32], from: &[T], convert: impl Fn(T) -> f32) {
    match (<&mut [f32; BLOCK]>::try_from(&mut *to), from.first_chunk::<BLOCK>()) {
        (Ok(to), Some(from)) => *to = from.map(convert),
        _ => to.iter_mut().zip(from).for_each(|(to, from)| *to = convert(*from)),
    }
}

#[inline(always)]
fn weighted_sum(weights: &[f32], lines: &[[f32; BLOCK]]) -> [f32; BLOCK] {
    let mut sums = [0.0; BLOCK];
    for (weight, line) in weights.iter().zip(lines) {
        sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}
