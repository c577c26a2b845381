//! What the schedules of all devices share.

pub(crate) mod evaluate;
pub(crate) mod lines;
pub(crate) mod positions;

use regraft_tensor::{DType, Size};

use crate::kernel::{Chain, Kernel, Product};
use crate::loops::{Builder, Expr, Lanes, Place, Var};
use crate::view::count;
use crate::{BufferId, Plan, Storage};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a, D> {
    pub(crate) plan: &'a Plan,
    pub(crate) device: &'a D,
    pub(crate) band: Option<&'a Band<'a>>,
}

/// The rows that a stage of a chain is to do.
pub(crate) struct Band<'a> {
    pub(crate) chain: &'a Chain,
    item: Size,
    /// Within the item.
    pub(crate) first: Size,
    pub(crate) count: Size,
}

/// The items and rows of a product that are to be done.
pub(crate) struct Part {
    pub(crate) first_item: Size,
    pub(crate) items: Size,
    pub(crate) first_row: Size,
    pub(crate) rows: Size,
}

impl Band<'_> {
    fn flat_first(&self) -> Size {
        &self.item * &self.chain.rows + &self.first
    }
}

impl Chain {
    /// The grid of items and bands.
    pub(crate) fn bands(&self) -> [Size; 2] {
        [self.items.clone(), self.rows.ceil_div(self.band_rows)]
    }
}

impl Plan {
    pub(crate) fn place(&self, b: &mut Builder, buffer: BufferId, index: Size, lanes: &Lanes) -> Place {
        b.place(buffer.index(), self.dtype(buffer), index, lanes)
    }

    pub(crate) fn dtype(&self, buffer: BufferId) -> DType {
        self.buffers()[buffer.index()].ty.dtype
    }

    pub(crate) fn load(&self, b: &mut Builder, buffer: BufferId, index: Size) -> Var {
        let place = self.place(b, buffer, index, &Lanes::Scalar);
        b.compute(Expr::Load(place))
    }

    pub(crate) fn store(&self, b: &mut Builder, buffer: BufferId, index: Size, value: Var) {
        let place = self.place(b, buffer, index, &Lanes::Scalar);
        b.store(place, value);
    }
}

impl<D: Copy> Context<'_, D> {
    pub(crate) fn place(self, b: &mut Builder, buffer: BufferId, index: Size, lanes: &Lanes) -> Place {
        self.plan.place(b, buffer, index, lanes)
    }

    pub(crate) fn is_local(self, buffer: BufferId) -> bool {
        matches!(self.plan.buffers()[buffer.index()].storage, Storage::Local)
    }

    /// Has `body` schedule a stage for the band at this position, with its local views moved to that band.
    pub(crate) fn in_band(
        self,
        b: &mut Builder,
        (chain, [item, band]): (&Chain, [Size; 2]),
        stage: &Kernel,
        body: impl FnOnce(&mut Builder, Context<'_, D>, &Kernel),
    ) {
        let first = band * chain.band_rows;
        let count = match chain.rows.floor_mod(chain.band_rows) == 0 {
            true => chain.band_rows.into(),
            false => b.index((&chain.rows - &first).lesser(chain.band_rows)),
        };
        let (band, mut stage) = (Band { chain, item, first, count }, stage.clone());
        for view in stage.views_mut().into_iter().filter(|view| self.is_local(view.buffer)) {
            let row: Size = self.plan.buffers()[view.buffer.index()].ty.dims[1..].iter().product();
            view.offset = &view.offset - band.flat_first() * row;
        }
        body(b, Context { band: Some(&band), ..self }, &stage);
    }

    /// The first of a kernel's rows that are to be done, and how many.
    pub(crate) fn rows_of(self, all: &Size) -> (Size, Size) {
        self.band.map_or((Size::ZERO, all.clone()), |band| (band.flat_first(), band.count.clone()))
    }

    pub(crate) fn part_of(self, product: &Product) -> Part {
        let (items, rows) = (count(&product.left.axes), count(&product.rows));
        let Some(band) = self.band else {
            return Part { first_item: Size::ZERO, items, first_row: Size::ZERO, rows };
        };
        let (first_item, items) =
            if product.batch_is_inner { (Size::ZERO, items) } else { (band.item.clone(), Size::ONE) };
        Part { first_item, items, first_row: band.first.clone(), rows: band.count.clone() }
    }
}
