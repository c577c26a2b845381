//! Weights in the order that a product reads them.

use regraft_tensor::{Size, Tensor};

use crate::view::{View, count, distance};

/// A batch of constant matrices, each cut into panels of a few columns that are stored one after another.
/// The last panel is filled up with zeros to whole vectors.
#[derive(Clone, Debug)]
pub struct Packed {
    tensor: Tensor,
    /// Has the batch's axes, then the depth, then the columns; all sizes are known.
    view: View,
    panel: usize,
    depth: usize,
    columns: usize,
    padded_columns: usize,
}

fn known(size: &Size) -> i64 {
    size.known().expect("only constants of known sizes are packed")
}

impl Packed {
    pub(super) fn new(tensor: &Tensor, view: &View, panel: usize, lanes: usize) -> Packed {
        let [depth, columns] =
            [2, 1].map(|from_end| known(&view.axes[view.axes.len() - from_end].size) as usize);
        Packed {
            tensor: tensor.clone(),
            view: view.clone(),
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
        known(&count(&self.view.axes[..self.view.axes.len() - 2])) as usize * self.matrix_floats()
    }

    /// Fills `output`, which holds [`floats`](Packed::floats) zeros.
    pub fn write(&self, output: &mut [f32]) {
        if output.is_empty() {
            return;
        }
        // The bytes may lie unaligned in a mapped file, so they are read in place rather than as floats.
        let bytes = self.tensor.bytes().expect("packed constants are dense");
        let (elements, _) = bytes.as_chunks::<4>();
        let (batch, strides) = self.view.axes.split_at(self.view.axes.len() - 2);
        let (down, across) = (known(&strides[0].stride), known(&strides[1].stride));
        for (item, matrix) in output.chunks_mut(self.matrix_floats()).enumerate() {
            let start = known(&(&self.view.offset + distance(batch, &item.into())));
            for (index, panel) in matrix.chunks_mut(self.depth * self.panel).enumerate() {
                let (first, width) = (index * self.panel, panel.len() / self.depth);
                for (row, line) in panel.chunks_mut(width).enumerate() {
                    let at = start + row as i64 * down + first as i64 * across;
                    let line = &mut line[..width.min(self.columns - first)];
                    if across == 1 {
                        line.iter_mut()
                            .zip(&elements[at as usize..])
                            .for_each(|(to, from)| *to = f32::from_le_bytes(*from));
                    } else {
                        (0..).zip(line).for_each(|(column, to)| {
                            *to = f32::from_le_bytes(elements[(at + column * across) as usize])
                        });
                    }
                }
            }
        }
    }
}
