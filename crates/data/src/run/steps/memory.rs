//! The sources that read no file.

use regraft_ir::Result;
use regraft_ops::datasets::element_types;
use regraft_ops::random::Philox;
use regraft_tensor::{DType, Tensor};

use crate::code::bad_step;
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Next, Opened, Site};
use crate::run::dataset::Dataset;

/// A source whose elements follow from their number.
struct Numbered<F> {
    element: F,
    at: usize,
}

fn numbered(element: impl Fn(usize) -> Next + Send + 'static) -> Opened {
    Ok(Box::new(Numbered { element, at: 0 }))
}

impl<F: Fn(usize) -> Next + Send> Cursor for Numbered<F> {
    fn next(&mut self, _: &mut Context) -> Next {
        self.at = self.at.wrapping_add(1);
        (self.element)(self.at.wrapping_sub(1))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.at)
    }
}

pub(super) fn range(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    let [start, stop, step] =
        [dataset.integer("start")?, dataset.integer("stop")?, dataset.integer("step")?].map(i128::from);
    let dtype = dataset
        .setting::<Vec<DType>>("output_types")
        .and_then(|all| all.first().copied())
        .unwrap_or(DType::I64);
    if step == 0 {
        return Err(bad_step("`step` must not be zero"));
    }
    numbered(move |at| match start + step * at as i128 {
        number if (stop - number) * step.signum() <= 0 => Ok(None),
        number if dtype == DType::I64 => Ok(Some(vec![Tensor::scalar(number as i64)])),
        number => Ok(Some(vec![Tensor::from_i64s(dtype, &[], &[number as i64]).map_err(bad_step)?])),
    })
}

/// The operands from `first` on, `width` at a time.
fn chunks(dataset: &Dataset, first: usize, width: usize) -> Opened {
    let dataset = dataset.clone();
    numbered(move |at| Ok(dataset.operands[first..].chunks_exact(width.max(1)).nth(at).map(Into::into)))
}

pub(super) fn list(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    chunks(
        dataset,
        0,
        element_types(&dataset.step.node).ok_or_else(|| bad_step("it does not state its types"))?.len(),
    )
}

/// Opens what [`super::listed`] has made.
pub(super) fn listed(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    let width = dataset.operands.first().and_then(|width| width.to_i64s().ok()?.first().copied());
    chunks(dataset, 1, width.ok_or_else(|| bad_step("a list of elements lacks their width"))? as usize)
}

pub(super) fn slices(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    require_rows(&dataset.operands)?;
    let dataset = dataset.clone();
    numbered(move |at| Ok(dataset.operands.iter().map(|tensor| tensor.row(at)).collect()))
}

pub(super) fn require_rows(tensors: &[Tensor]) -> Result<()> {
    let rows = tensors.first().and_then(|first| first.dims().first());
    if rows.is_some() && tensors.iter().all(|tensor| tensor.dims().first() == rows) {
        return Ok(());
    }
    let shapes = Vec::from_iter(tensors.iter().map(|tensor| tensor.shape().to_string())).join(", ");
    Err(bad_step(format!(
        "the components must have as many rows as each other, but have the shapes {shapes}"
    )))
}

struct Random(Philox);

pub(super) fn random(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    Ok(Box::new(Random(dataset.stream(dataset.draws_anew(), site, cx)?)))
}

impl Cursor for Random {
    fn next(&mut self, _: &mut Context) -> Next {
        Ok(Some(vec![Tensor::scalar(i64::from(self.0.word()))]))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.0)
    }
}
