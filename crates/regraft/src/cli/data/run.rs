use std::io;
use std::path::PathBuf;

use regraft_data::{Elements, Epochs, Value};
use regraft_formats::{parts, write_atomically};
use regraft_ir::Result;
use regraft_tensor::{Tensor, npz};

use super::{Choice, Reading, damage};

/// Run a pipeline, or read a dataset.
///
/// The keys of the npz file are ELEMENT/COMPONENT, both counted from 0. A ragged component adds /values and
/// /splits0, ..., and a sparse one /indices, /values and /shape. Without -o, the elements are read and counted.
#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(value_name = "PIPELINE")]
    path: PathBuf,
    /// Where the elements go.
    #[arg(short, long, value_name = "OUT.npz")]
    output: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// How many times to go through it.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    epochs: u32,
    /// Go on from a saved position.
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Save the position at which it stops.
    #[arg(long, value_name = "FILE")]
    save_position: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

/// The elements of one epoch after another.
struct Passes<'a> {
    args: &'a Args,
    epochs: Epochs,
    elements: Elements,
    taken: usize,
    /// A line for each epoch that has ended.
    report: Vec<String>,
}

impl Passes<'_> {
    fn next(&mut self) -> Result<Option<Vec<Value>>> {
        while self.report.len() < self.args.epochs as usize {
            if self.taken < self.args.reading.limit()
                && let Some(element) = self.elements.next()
            {
                self.taken += 1;
                return element.map(Some);
            }
            let epoch = if self.args.epochs > 1 {
                format!("epoch {}: ", self.report.len() + 1)
            } else {
                String::new()
            };
            self.report.push(format!(
                "{epoch}{} element(s){}\n",
                std::mem::take(&mut self.taken),
                damage(&self.elements)
            ));
            if self.report.len() < self.args.epochs as usize {
                self.elements.close();
                self.elements = self.epochs.elements()?;
            }
        }
        Ok(None)
    }

    fn save_position(&mut self) -> Result<()> {
        let Some(path) = &self.args.save_position else { return Ok(()) };
        let position = self.elements.position()?;
        write_atomically(path, |out| out.write_all(&position))
    }
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let epochs = self.reading.start(&self.choice.pipeline(&self.path)?)?;
        let elements = match &self.resume {
            Some(path) => epochs.resume(&parts::map(path)?).map_err(|error| error.in_file(path))?,
            None => epochs.elements()?,
        };
        let mut passes = Passes { args: &self, epochs, elements, taken: 0, report: Vec::new() };
        let Some(output) = &self.output else {
            while passes.next()?.is_some() {}
            return passes.save_position().map(|()| passes.report.concat());
        };
        // The position is written while the elements are still staged, so that a failure of either leaves neither.
        let mut outcome = Ok(());
        let written = write_atomically(output, |out| {
            let elements = std::iter::from_fn(|| passes.next().map_err(|error| outcome = Err(error)).ok()?);
            npz::write_each(
                &mut *out,
                elements.enumerate().flat_map(|(number, element)| arrays(number, element)),
            )
            .map_err(io::Error::other)?;
            out.flush()?;
            outcome = outcome.clone().and_then(|()| passes.save_position());
            outcome.clone().map_err(|_| io::Error::other("the elements were not read"))
        });
        outcome.and(written).map(|()| format!("{}wrote {}\n", passes.report.concat(), output.display()))
    }
}

fn arrays(number: usize, element: Vec<Value>) -> Vec<(String, Tensor)> {
    let mut all = Vec::new();
    for (at, value) in element.into_iter().enumerate() {
        let parts = match value {
            Value::Dense(tensor) => vec![(String::new(), tensor)],
            Value::Ragged(ragged) => {
                let splits = ragged
                    .splits
                    .into_iter()
                    .enumerate()
                    .map(|(axis, splits)| (format!("/splits{axis}"), splits));
                splits.chain([("/values".into(), ragged.values)]).collect()
            }
            Value::Sparse(sparse) => vec![
                ("/indices".into(), sparse.indices),
                ("/values".into(), sparse.values),
                ("/shape".into(), sparse.shape),
            ],
        };
        all.extend(parts.into_iter().map(|(part, tensor)| (format!("{number}/{at}{part}"), tensor)));
    }
    all
}
