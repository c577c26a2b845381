//! `cache`: the first pass that reaches the end decides all later ones.

use std::sync::Arc;

use regraft_ir::Result;

use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site};
use crate::run::dataset::Dataset;
use crate::run::lock;

struct Cache {
    dataset: Dataset,
    /// `None` when it replays.
    input: Option<Input>,
    gathered: Vec<Element>,
    complete: Option<Arc<Vec<Element>>>,
    at: usize,
}

pub(super) fn cache(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    // No pipeline may write files. Such a cache is for data that memory does not hold, so it is computed again if it can be.
    if !dataset.string("filename")?.is_empty() && !dataset.traits.varies {
        return Ok(Box::new(dataset.open_input(site, cx)?));
    }
    let complete = lock(&dataset.cached).clone();
    let input = complete.is_none().then(|| dataset.open_input(site, cx)).transpose()?;
    Ok(Box::new(Cache { dataset: dataset.clone(), input, gathered: Vec::new(), complete, at: 0 }))
}

impl Cursor for Cache {
    fn next(&mut self, cx: &mut Context) -> Next {
        let Some(input) = &mut self.input else {
            self.complete = self.complete.take().or_else(|| lock(&self.dataset.cached).clone());
            self.at = self.at.saturating_add(1);
            return Ok(self.complete.as_ref().and_then(|all| all.get(self.at - 1)).cloned());
        };
        let next = input.next(cx)?;
        self.gathered.extend(next.clone());
        self.at = self.gathered.len();
        if next.is_none() {
            lock(&self.dataset.cached).get_or_insert_with(|| Arc::new(std::mem::take(&mut self.gathered)));
        }
        Ok(next)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        if self.dataset.traits.varies {
            self.complete = None;
            archive.keep(&mut self.at)?;
            archive.keep(&mut self.gathered)?;
            return archive.input(&mut self.input);
        }
        // Elements that are the same in each pass are computed again, and do not burden the position.
        let mut count = self.at;
        archive.keep(&mut count)?;
        while self.at < count && self.next(&mut archive.context).transpose().is_some() {}
        Ok(())
    }
}
