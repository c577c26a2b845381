//! The steps that gather elements into datasets.

use std::collections::{BTreeMap, VecDeque};

use regraft_ir::Result;
use regraft_tensor::Tensor;

use super::{listed, open_within};
use crate::code::bad_step;
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site, is_pause};
use crate::run::dataset::Dataset;
use crate::run::function::Call;

struct Window {
    input: Input,
    /// From the first element of a window to its last.
    span: usize,
    shift: usize,
    stride: usize,
    drops_remainder: bool,
    /// An error is that of each window which holds it.
    buffer: VecDeque<Result<Element>>,
    /// A window that waits until this many more elements have been passed over.
    held: Option<(Result<Element>, usize)>,
}

pub(super) fn window(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (size, shift, stride) =
        (dataset.size("size", 1)?, dataset.size("shift", 1)?, dataset.size("stride", 1)?);
    let (span, drops_remainder) =
        ((size - 1).saturating_mul(stride).saturating_add(1), dataset.flag("drop_remainder")?);
    Ok(Box::new(Window {
        input: dataset.open_input(site, cx)?,
        span,
        shift,
        stride,
        drops_remainder,
        buffer: VecDeque::new(),
        held: None,
    }))
}

impl Window {
    fn pull(&mut self, cx: &mut Context) -> Result<Option<Result<Element>>> {
        let next = self.input.next(cx);
        if is_pause(&next) { next.map(|_| None) } else { Ok(next.transpose()) }
    }

    /// A dataset for each component.
    fn gather(&self, cx: &Context) -> Result<Element> {
        let members =
            self.buffer.iter().step_by(self.stride).map(|member| member.as_ref().map_err(Clone::clone));
        let members = members.collect::<Result<Vec<_>>>()?;
        let column =
            |at: usize| listed(1, members.iter().map(|member| Vec::from_iter(member.get(at).cloned())), cx);
        (0..members[0].len()).map(column).collect()
    }
}

impl Cursor for Window {
    fn next(&mut self, cx: &mut Context) -> Next {
        if self.held.is_none() {
            while self.buffer.len() < self.span
                && let Some(member) = self.pull(cx)?
            {
                self.buffer.push_back(member);
            }
            if self.buffer.is_empty() || self.drops_remainder && self.buffer.len() < self.span {
                return Ok(None);
            }
            self.held = Some((self.gather(cx), self.shift.saturating_sub(self.buffer.len())));
            self.buffer.drain(..self.shift.min(self.buffer.len()));
        }
        while self.held.as_ref().is_some_and(|&(_, left)| left > 0) && self.pull(cx)?.is_some() {
            self.held.iter_mut().for_each(|(_, left)| *left -= 1);
        }
        self.held.take().map(|(window, _)| window).transpose()
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.buffer)?;
        archive.keep(&mut self.held)?;
        self.input.keep(archive)
    }
}

struct GroupByWindow {
    input: Input,
    key: Call,
    reduce: Call,
    window_size: Call,
    site: Site,
    calls: u64,
    sizes: BTreeMap<i64, i64>,
    groups: BTreeMap<i64, Vec<Element>>,
    /// What the last full group was reduced to.
    reduced: Option<Input>,
}

pub(super) fn group_by_window(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let call = |name: &str| Call::of(dataset, name, &format!("{name}_other_arguments"), &cx.run);
    let (key, reduce, window_size) = (call("key_func")?, call("reduce_func")?, call("window_size_func")?);
    let (sizes, groups, input) = (BTreeMap::new(), BTreeMap::new(), dataset.open_input(site, cx)?);
    Ok(Box::new(GroupByWindow {
        input,
        key,
        reduce,
        window_size,
        site,
        calls: 0,
        sizes,
        groups,
        reduced: None,
    }))
}

impl GroupByWindow {
    fn next_site(&mut self) -> Site {
        self.calls += 1;
        self.site.turn(self.calls)
    }

    /// The key of the next group to be full. After the input's end, the others follow in the order of their keys.
    fn next_key(&mut self, cx: &mut Context) -> Result<Option<i64>> {
        while let Some(element) = self.input.next(cx)? {
            let site = self.next_site();
            let key: i64 = self.key.scalar(element.clone(), site.child(0))?;
            let size = match self.sizes.get(&key) {
                Some(&size) => size,
                None => self.window_size.scalar(vec![Tensor::scalar(key)], site.child(1))?,
            };
            if size <= 0 {
                return Err(bad_step(format!("a window's size must be positive, not {size}")));
            }
            self.sizes.insert(key, size);
            let group = self.groups.entry(key).or_default();
            group.push(element);
            if group.len() as i64 >= size {
                return Ok(Some(key));
            }
        }
        Ok(self.groups.keys().next().copied())
    }
}

impl Cursor for GroupByWindow {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            if let Some(element) = self.reduced.as_mut().map_or(Ok(None), |reduced| reduced.next(cx))? {
                return Ok(Some(element));
            }
            let Some((key, group)) = self.next_key(cx)?.and_then(|key| self.groups.remove_entry(&key)) else {
                return Ok(None);
            };
            let (group, site) = (listed(group.first().map_or(1, Vec::len), group, cx)?, self.next_site());
            self.reduced = Some(open_within(
                &self.reduce.on(vec![Tensor::scalar(key), group], site.child(0))?,
                site.child(1),
                cx,
            )?);
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.calls)?;
        archive.keep(&mut self.sizes)?;
        archive.keep(&mut self.groups)?;
        archive.input(&mut self.reduced)?;
        self.input.keep(archive)
    }
}
