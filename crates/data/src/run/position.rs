//! An iterator's position as bytes: a mark, a version, the pipeline's fingerprint, the state, and a checksum.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Result};

use super::archive::{Archive, damaged};
use super::cursor::{Context, Site};
use super::{Elements, Epochs, lock};
use crate::code;
use crate::pipeline::envelope::Envelope;

const ENVELOPE: Envelope = Envelope { what: "the position", mark: b"\x89RGPLACE", version: 1 };

pub(super) fn save(elements: &mut Elements) -> Result<Vec<u8>> {
    let run = elements.context.run.clone();
    let library = run.library();
    if let Some((function, node)) = &library.changes_state {
        return Err(Diagnostic::new(
            code::BAD_POSITION,
            "cannot save the position of a pipeline that changes a variable or a table",
        )
        .at_node(node.clone())
        .in_function(function.clone())
        .help("carry the state with `scan`, and draw random numbers with the ops of `tf.random`"));
    }
    let mut archive = Archive::new(Context::new(run.clone()), None);
    archive.written.extend(library.outline.fingerprint(library.pipeline.module()));
    archive.written.extend(elements.input.site.entropy.to_le_bytes());
    keep(elements, &mut archive)?;
    Ok(ENVELOPE.seal(&archive.written))
}

pub(super) fn load(epochs: &Epochs, position: &[u8]) -> Result<Elements> {
    if !ENVELOPE.marks(position) {
        return Err(Diagnostic::new(
            code::BAD_POSITION,
            "expected an iterator's position, found something else",
        )
        .help("give what `--save-position` has written"));
    }
    let library = &epochs.0.library;
    let Some(rest) = position[ENVELOPE.open(position)?]
        .strip_prefix(&library.outline.fingerprint(library.pipeline.module()))
    else {
        return Err(Diagnostic::new(code::BAD_POSITION, "the position is that of another pipeline")
            .note("a pass, or another folder in an absolute path, makes it another")
            .help("resume the pipeline that it was saved from"));
    };
    let (entropy, state) = rest.split_first_chunk().ok_or_else(damaged)?;
    let mut elements = epochs.open(Site::top(u64::from_le_bytes(*entropy)), true)?;
    let mut archive =
        Archive::new(Context::new(elements.context.run.clone()), Some(Bytes::copy_from_slice(state)));
    keep(&mut elements, &mut archive)?;
    elements.context.run.is_resuming.store(false, Relaxed);
    Ok(elements)
}

fn keep(elements: &mut Elements, archive: &mut Archive) -> Result<()> {
    let counter = |archive: &mut Archive, counter: &AtomicU64| {
        let mut number = counter.load(Relaxed);
        archive.keep(&mut number).map(|()| counter.store(number, Relaxed))
    };
    archive.datasets.clone().iter().try_for_each(|dataset| counter(archive, &dataset.entropy))?;
    [&mut elements.count, &mut elements.skipped.records, &mut elements.skipped.bytes]
        .into_iter()
        .try_for_each(|count| archive.keep(count))?;
    elements.input.keep(archive)?;

    // Only now is no worker drawing numbers, and every cursor open again.
    archive.keep(&mut *lock(&elements.context.run.streams))?;
    let mut done = 0;
    while let Some(dataset) = archive.datasets.get(done).cloned() {
        counter(archive, &dataset.epochs)?;
        if dataset.traits.varies {
            archive.keep(&mut *lock(&dataset.cached))?;
        }
        done += 1;
    }
    Ok(())
}
