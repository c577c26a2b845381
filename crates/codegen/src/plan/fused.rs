//! Turns a group of instructions into one kernel.

use regraft_prim::{Padding, Prim, Value, WindowAxis};
use regraft_tensor::{Size, Tensor};
use rustc_hash::FxHashMap;

use super::groups::{Group, Level, formula_op};
use super::movement::{common_run, contiguous_matrix};
use super::planner::{Planner, Scope};
use crate::formula::{Formula, Op};
use crate::kernel::{Finish, Kernel, Product, Rows, Taps, Window};
use crate::view::{Axis, View};

impl Planner {
    pub(super) fn group(&mut self, scope: &Scope<'_>, group: &Group) -> View {
        self.origins = group.members.iter().rev().map(|member| scope.program[member.0].origin).collect();
        self.origins.dedup();
        let root = group.members[0].0;
        let ty = &scope.program[root].ty;
        let output = self.scratch(ty.dtype, &ty.dims);
        if let Some(core) = group.core {
            self.core(scope, group, core, &output);
        } else if let Some(columns) = group.columns.clone() {
            let (formula, reduces) =
                (self.formula(scope, group, &columns), group.resolve(Level::Root) == Level::Row);
            let written = if reduces { Size::ONE } else { columns.clone() };
            let (rows, output) = (ty.count().floor_div(&written), contiguous_matrix(&output, &written));
            self.emit(Kernel::Rows(Rows { rows, columns, formula, reduces, output }));
        } else {
            let operands = group.members.iter().flat_map(|member| &scope.program[member.0].operands);
            let outside = operands.filter(|&&operand| group.members.iter().all(|member| member.0 != operand));
            let columns =
                common_run(&outside.map(|&operand| scope.view(operand)).chain([&output]).collect::<Vec<_>>());
            let formula = self.formula(scope, group, &columns);
            self.map(columns, formula, &output);
        }
        output
    }

    fn formula(&mut self, scope: &Scope<'_>, group: &Group, columns: &Size) -> Formula {
        let (mut formula, mut terms) = (Formula::default(), FxHashMap::default());
        for &(value, level) in group.members.iter().rev() {
            let instruction = &scope.program[value];
            let op = formula_op(&instruction.prim);
            let operand_level = match &op {
                Some(op) if op.is_reduction() => Level::Element,
                None if instruction.prim == Prim::Broadcast => Level::Row,
                _ => group.resolve(level),
            };
            let mut operands = Vec::new();
            for &operand in instruction.operands.iter().filter(|_| op != Some(Op::Accumulated)) {
                operands.push(terms.get(&operand).copied().unwrap_or_else(|| {
                    let length = if operand_level == Level::Row { &Size::ONE } else { columns };
                    formula.add(
                        self.load(scope.view(operand), length),
                        Vec::new(),
                        scope.program[operand].ty.dtype,
                    )
                }));
            }
            // Reshapes, and broadcasts along the row, leave each element where it is.
            let term = match op {
                Some(op) => formula.add(op, operands, instruction.ty.dtype),
                None => operands[0],
            };
            terms.insert(value, term);
        }
        formula
    }

    fn core(&mut self, scope: &Scope<'_>, group: &Group, core: Value, output: &View) {
        let instruction = &scope.program[core];
        let operand = |index: usize| scope.view(instruction.operands[index]);
        let channels = instruction.ty.dims.last().cloned().unwrap_or(Size::ONE);
        let mut finish = |columns: &Size| Finish {
            formula: self.formula(scope, group, columns),
            output: contiguous_matrix(output, columns),
        };
        let kernel = match &instruction.prim {
            Prim::Pool(op, window) => {
                let finish = finish(&channels);
                self.window(operand(0), window, Taps::Reduced(*op), finish)
            }
            Prim::Conv { window, groups }
                if window.len() <= 2
                    && *groups > 1
                    && channels == *groups as i64
                    && operand(1).axes[window.len()].size == 1 =>
            {
                let finish = finish(&channels);
                let taps = window.iter().map(|axis| axis.size).product::<Size>();
                let weights = self.reshape(operand(1), &[taps, channels]);
                let taps = Taps::Weighted(self.with_adjacent_columns(&weights));
                self.window(operand(0), window, taps, finish)
            }
            Prim::Conv { window, groups } => {
                let finish = finish(&channels.floor_div(*groups));
                self.convolution(operand(0), operand(1), window, *groups, finish)
            }
            _ => {
                let finish = finish(&channels);
                let mut left = operand(0).clone();
                let depth = left.axes.split_off(left.axes.len() - 1);
                let rows = left.axes.split_off(left.axes.len() - 1);
                Kernel::Product(Product {
                    left,
                    rows,
                    depth,
                    right: self.right_operand(operand(1)),
                    batch_is_inner: false,
                    finish,
                })
            }
        };
        self.emit(kernel);
    }

    /// Constants of known sizes are packed however they lie; anything else is read where it is.
    fn right_operand(&mut self, view: &View) -> View {
        if self.plan.constant_under(view).is_some() { view.clone() } else { self.with_adjacent_columns(view) }
    }

    fn window(&mut self, input: &View, window: &[WindowAxis], taps: Taps, finish: Finish) -> Kernel {
        let mut input = self.with_adjacent_columns(input);
        let point = WindowAxis { size: 1, stride: 1, dilation: 1, low: Size::ZERO, high: Size::ZERO };
        let mut axes = [point.clone(), point];
        axes[2 - window.len()..].clone_from_slice(window);
        input.axes.splice(1..1, std::iter::repeat_n(Axis::new(1, 0), 2 - window.len()));
        Kernel::Window(Window { input, axes, taps, finish })
    }

    /// A product whose left operand is a view with one row for each window.
    fn convolution(
        &mut self,
        input: &View,
        filter: &View,
        window: &[WindowAxis],
        groups: usize,
        finish: Finish,
    ) -> Kernel {
        let counts: Vec<_> =
            window.iter().zip(&input.axes[1..]).map(|(axis, along)| axis.count(&along.size)).collect();
        let input = if window.iter().all(|axis| axis.low == 0 && axis.high == 0) {
            input.clone()
        } else {
            let none = || [Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }];
            let spatial = window.iter().map(|axis| Padding {
                low: axis.low.clone(),
                high: axis.high.clone(),
                interior: 0,
            });
            let zero = self.constant(&Tensor::scalar(0f32));
            self.pad(input, &zero, &none().into_iter().chain(spatial).chain(none()).collect::<Vec<_>>())
        };
        let taps = filter.dims();
        let (channels, filters) = (&taps[window.len()], taps[window.len() + 1].floor_div(groups));
        let channel_stride = &input.axes[window.len() + 1].stride;
        let spatial = || window.iter().zip(&input.axes[1..]);
        let positions =
            spatial().zip(counts).map(|((axis, along), count)| Axis::new(count, &along.stride * axis.stride));
        let rows = std::iter::once(input.axes[0].clone()).chain(positions).collect();
        let depth = spatial().map(|(axis, along)| Axis::new(axis.size, &along.stride * axis.dilation));
        let depth = depth.chain([Axis::new(channels, channel_stride)]).collect();
        let left = View { axes: vec![Axis::new(groups, channels * channel_stride)], ..input.clone() };
        let right = self.reshape(filter, &[taps[..=window.len()].iter().product(), groups.into(), filters]);
        let right = self.right_operand(&right.transposed(&[1, 0, 2]));
        Kernel::Product(Product { left, rows, depth, right, batch_is_inner: true, finish })
    }
}
