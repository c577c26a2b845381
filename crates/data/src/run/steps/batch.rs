//! Batching and unbatching.

use regraft_ir::Result;
use regraft_tensor::{Tensor, TensorError};

use super::map::Map;
use super::memory::require_rows;
use super::padding::Padding;
use crate::code::bad_step;
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site, is_pause};
use crate::run::dataset::Dataset;

struct Batch {
    input: Input,
    size: usize,
    drops_remainder: bool,
    /// By component, if it pads.
    padding: Vec<Padding>,
    gathered: Vec<Element>,
}

pub(super) fn batch(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (input, size) = match dataset.stem() {
        "MapAndBatch" => (
            Input::around(dataset, site, Box::new(Map::open(dataset, site, cx)?)),
            dataset.size("batch_size", 1)?,
        ),
        "Rebatch" => match dataset.named("batch_sizes").first().map(Tensor::to_i64s) {
            Some(Ok(sizes)) if let [size @ (1..)] = sizes[..] => {
                (Input::around(dataset, site, unbatch(dataset, site, cx)?), size as usize)
            }
            _ => {
                return Err(regraft_ir::Diagnostic::new(
                    crate::code::CANNOT_RUN,
                    "regraft rebatches only to one size",
                ));
            }
        },
        _ => (dataset.open_input(site, cx)?, dataset.size("batch_size", 1)?),
    };
    let padding = dataset
        .named("padded_shapes")
        .iter()
        .zip(dataset.named("padding_values"))
        .map(|(shape, value)| Padding::new(shape, value));
    let (padding, drops_remainder) = (padding.collect::<Result<_>>()?, dataset.flag("drop_remainder")?);
    Ok(Box::new(Batch { input, size, drops_remainder, padding, gathered: Vec::new() }))
}

impl Batch {
    fn assemble(&self) -> Result<Element> {
        let width = self.gathered[0].len();
        if self.gathered.iter().any(|element| element.len() != width) {
            return Err(bad_step("the elements differ in their number of components"));
        }
        let column = |at: usize| {
            let rows = self.gathered.iter().map(|element| &element[at]);
            match self.padding.get(at) {
                Some(padding) => padding.stack(rows),
                None => Tensor::stack(rows).map_err(|error| match error {
                    TensorError::Uneven(..) => bad_step(error).help("use `padded_batch` or `ragged_batch`"),
                    _ => bad_step(error),
                }),
            }
            .map_err(|error| error.note(format!("in component {at}")))
        };
        (0..width).map(column).collect()
    }
}

impl Cursor for Batch {
    fn next(&mut self, cx: &mut Context) -> Next {
        while self.gathered.len() < self.size {
            match self.input.next(cx) {
                Ok(Some(element)) => self.gathered.push(element),
                Ok(None) if self.drops_remainder || self.gathered.is_empty() => return Ok(None),
                Ok(None) => break,
                paused if is_pause(&paused) => return paused,
                failed => {
                    self.gathered.clear();
                    return failed;
                }
            }
        }
        let batch = self.assemble();
        self.gathered.clear();
        batch.map(Some)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.gathered)?;
        self.input.keep(archive)
    }
}

struct Unbatch {
    input: Input,
    batch: Element,
    at: usize,
}

pub(super) fn unbatch(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    Ok(Box::new(Unbatch { input: dataset.open_input(site, cx)?, batch: Vec::new(), at: 0 }))
}

impl Cursor for Unbatch {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            let row: Option<Element> = self.batch.iter().map(|tensor| tensor.row(self.at)).collect();
            if let Some(row) = row.filter(|row| !row.is_empty()) {
                self.at += 1;
                return Ok(Some(row));
            }
            let Some(batch) = self.input.next(cx)? else { return Ok(None) };
            require_rows(&batch)?;
            (self.batch, self.at) = (batch, 0);
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.batch)?;
        archive.keep(&mut self.at)?;
        self.input.keep(archive)
    }
}
