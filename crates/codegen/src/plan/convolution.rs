//! The three ways to convolve: channel by channel, as a product over windows, and by Winograd's method.

use regraft_prim::{Instruction, Padding, Prim, Program, WindowAxis};
use regraft_tensor::{DType, Size};

use super::planner::Planner;
use crate::Target;
use crate::filtering::Filtering;
use crate::formula::{Formula, Op};
use crate::kernel::{Border, Chain, Collect, Finish, Kernel, Product, Spread, Taps, TileAxis, Tiles, Window};
use crate::view::{Axis, Matrix, View};

/// What mixing one vector into a point, or out of one, takes, in the time of as many multiply-adds.
const MIXING_COST: f64 = 12.0;
/// The bytes of weights that are as dear as one multiply-add of vectors, to fetch and to keep.
const BYTES_A_MULTIPLY_ADD: f64 = 3.0;
/// Winograd's method rounds more, so it has to gain clearly.
const LEAST_GAIN: f64 = 1.15;
/// A multiple of the rows in most tiles of a product.
const BAND_TILES: usize = 12;

pub(super) enum Method {
    Depthwise,
    /// Reads the input with this padding around it in memory.
    Direct(Vec<Padding>),
    Winograd(Tiles),
}

impl Planner {
    /// `None` unless it is a convolution. `has_fixed_filter` allows a method that transforms the filter beforehand.
    pub(super) fn method(
        &self,
        program: &Program,
        conv: &Instruction,
        has_fixed_filter: bool,
    ) -> Option<Method> {
        let Prim::Conv { window, groups } = &conv.prim else { return None };
        let [depth, filters] = program[conv.operands[1]].ty.dims.last_chunk()?;
        if window.len() <= 2 && *groups > 1 && *filters == *groups as i64 && *depth == 1 {
            return Some(Method::Depthwise);
        }
        let Target::Cpu(cpu) = self.target else {
            let none = Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 };
            return Some(Method::Direct(vec![none; window.len() + 2]));
        };
        let tiles = (has_fixed_filter && *groups == 1)
            .then(|| self.best_tiles(cpu.isa.lanes(), window, &conv.ty.dims, depth));
        Some(tiles.flatten().map(Method::Winograd).unwrap_or_else(|| {
            let padding =
                |low: &Size, high: &Size| Padding { low: low.clone(), high: high.clone(), interior: 0 };
            let none = || [padding(&Size::ZERO, &Size::ZERO)];
            let spatial = window.iter().map(|axis| padding(&axis.low, &axis.high));
            Method::Direct(none().into_iter().chain(spatial).chain(none()).collect())
        }))
    }

    fn best_tiles(
        &self,
        lanes: usize,
        window: &[WindowAxis],
        output: &[Size],
        depth: &Size,
    ) -> Option<Tiles> {
        let fits = |axis: &WindowAxis| axis.stride == 1 && axis.dilation <= 1 << 10;
        if window.len() > 2 || !window.iter().all(fits) {
            return None;
        }
        let axes = two_axes(window);
        let (depth, filters) = (depth.to_usize()?, output.last()?.to_usize()?);
        let spatial = &output[1..output.len() - 1];
        let along = |axis: usize| {
            let outputs =
                (axis + spatial.len()).checked_sub(2).map_or(Size::ONE, |axis| spatial[axis].clone());
            let WindowAxis { size, dilation, ref low, .. } = axes[axis];
            let tile =
                move |filtering| TileAxis { filtering, dilation, low: low.clone(), outputs: outputs.clone() };
            Filtering::choices(size).into_iter().map(tile)
        };
        // An open batch is priced as two, since weights that one image cannot repay are cheap for a few.
        let images = if output[0].known().is_some() { 1.0 } else { 2.0 };
        let cost = |products: Size, matrices: usize, mixing: f64| {
            let (taken, given) = (depth.div_ceil(lanes) as f64, filters.div_ceil(lanes) as f64);
            let each = images
                * self.plan.typical(&products) as f64
                * (depth as f64 * given + mixing * (taken + given));
            matrices as f64 * (each + 4.0 * (depth * filters) as f64 / BYTES_A_MULTIPLY_ADD)
        };
        let direct = cost(output[..output.len() - 1].iter().product(), axes[0].size * axes[1].size, 0.0);
        let candidates = along(0).flat_map(|down| {
            along(1).map(move |across| Tiles { images: output[0].clone(), axes: [down.clone(), across] })
        });
        let priced = candidates.map(|tiles| (cost(tiles.count(), tiles.points(), MIXING_COST), tiles));
        let (cost, tiles) = priced.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (cost * LEAST_GAIN < direct).then_some(tiles)
    }

    pub(super) fn window(&mut self, input: &View, window: &[WindowAxis], taps: Taps, finish: Finish) {
        let input = self.as_images(input);
        self.emit(Kernel::Window(Window { input, axes: two_axes(window), taps, finish }));
    }

    /// A product whose left operand is a view with one row for each window. A CPU's input has its padding already.
    pub(super) fn direct(
        &mut self,
        [input, filter]: [&View; 2],
        window: &[WindowAxis],
        groups: usize,
        finish: Finish,
    ) {
        let taps = filter.dims();
        let (channels, filters) = (&taps[window.len()], taps[window.len() + 1].floor_div(groups));
        let channel_stride = &input.axes[window.len() + 1].stride;
        let spatial = || window.iter().zip(&input.axes[1..]);
        let has_borders =
            self.target.gpu().is_some() && window.iter().any(|axis| axis.low != 0 || axis.high != 0);
        let border =
            |(window, input): (&WindowAxis, &Axis)| Border { window: window.clone(), input: input.clone() };
        let borders = spatial().filter(|_| has_borders).map(border).collect();
        let positions = spatial().map(|(axis, along)| {
            let unpadded =
                if has_borders { along.size.clone() } else { &along.size - &axis.low - &axis.high };
            Axis::new(axis.count(&unpadded), &along.stride * axis.stride)
        });
        let rows = std::iter::once(input.axes[0].clone()).chain(positions).collect();
        let depth = spatial().map(|(axis, along)| Axis::new(axis.size, &along.stride * axis.dilation));
        let depth = depth.chain([Axis::new(channels, channel_stride)]).collect();
        let left = View { axes: vec![Axis::new(groups, channels * channel_stride)], ..input.clone() };
        let right = self.reshape(filter, &[taps[..=window.len()].iter().product(), groups.into(), filters]);
        let right = self.right_operand(&right.transposed(&[1, 0, 2]));
        self.emit(Kernel::Product(Product {
            left,
            rows,
            depth,
            borders,
            right,
            filtering: None,
            batch_is_inner: true,
            finish,
        }));
    }

    /// `filter` is a constant.
    pub(super) fn winograd(&mut self, [input, filter]: [&View; 2], tiles: Tiles, finish: Finish) {
        let input = self.as_images(input);
        let widths = [2, 1].map(|from_end| filter.axes[filter.axes.len() - from_end].size.clone());
        // Points that lay a multiple of the cache's stride apart would evict each other.
        let strides = widths.clone().map(|width| &width + if width.floor_mod(64) == 0 { 16 } else { 0 });
        let (count, points) = (tiles.count(), tiles.points());
        let band_rows = self.band_of_tiles(&tiles, &widths);
        let mut local_floats = Size::ZERO;
        let [spread, products] = [0, 1].map(|side| {
            let mut view = match band_rows {
                Some(rows) => {
                    self.plan.local(&[rows.into(), points.into(), strides[side].clone()], &mut local_floats)
                }
                None => self.scratch(DType::F32, &[count.clone(), points.into(), strides[side].clone()]),
            };
            (view.axes[0].size, view.axes[2].size) = (count.clone(), widths[side].clone());
            view
        });
        let rows = View { axes: vec![Axis::new(&count * points, &strides[1])], ..products.clone() };
        let product = Product {
            left: View { axes: vec![spread.axes[1].clone()], ..spread.clone() },
            rows: vec![spread.axes[0].clone()],
            depth: vec![spread.axes[2].clone()],
            borders: Vec::new(),
            right: filter.clone(),
            filtering: Some([0, 1].map(|axis| tiles.axes[axis].filtering)),
            batch_is_inner: true,
            finish: Finish {
                formula: Formula::of(Op::Accumulated, DType::F32),
                output: Matrix { rows, column_stride: Size::ONE },
            },
        };
        let stages = vec![
            Kernel::Spread(Spread { input, tiles: tiles.clone(), output: spread }),
            Kernel::Product(product),
            Kernel::Collect(Collect { input: products, tiles, finish }),
        ];
        match band_rows {
            Some(band_rows) => self.emit(Kernel::Chain(Chain {
                items: Size::ONE,
                rows: count,
                band_rows,
                stages,
                local_floats,
            })),
            None => stages.into_iter().for_each(|stage| self.emit(stage)),
        }
    }

    /// How many tiles to take through all three steps at once, if reading the weights again for each band pays.
    fn band_of_tiles(&self, tiles: &Tiles, widths: &[Size; 2]) -> Option<usize> {
        let Target::Cpu(cpu) = self.target else { return None };
        let [depth, filters] = [0, 1].map(|side| self.plan.typical(&widths[side]));
        let (weights, tile) = (4 * tiles.points() * depth * filters, 4 * tiles.points() * (depth + filters));
        let (count, cache) = (self.plan.typical(&tiles.count()), cpu.l2_bytes);
        (weights <= cache * 5 / 4 && count >= 4 * BAND_TILES && count * tile > cache / 2)
            .then_some(BAND_TILES)
    }

    /// With two spatial axes, and the channels adjacent.
    fn as_images(&mut self, input: &View) -> View {
        let mut input = self.with_adjacent_columns(input);
        let missing = 4 - input.axes.len();
        input.axes.splice(1..1, std::iter::repeat_n(Axis::new(1, 0), missing));
        input
    }
}

fn two_axes(window: &[WindowAxis]) -> [WindowAxis; 2] {
    let point = WindowAxis { size: 1, stride: 1, dilation: 1, low: Size::ZERO, high: Size::ZERO };
    let mut axes = [point.clone(), point];
    axes[2 - window.len()..].clone_from_slice(window);
    axes
}
