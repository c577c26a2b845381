//! Turns a group of instructions into one kernel.

use regraft_prim::{Prim, Type, Value};
use regraft_tensor::{Size, Tensor};
use rustc_hash::FxHashMap;

use super::convolution::Method;
use super::groups::{Group, Level, formula_op};
use super::homes::padded;
use super::movement::{common_run, contiguous_matrix};
use super::planner::{Planner, Scope};
use crate::formula::{Formula, Op};
use crate::kernel::{Finish, Kernel, Product, Rows, Taps};
use crate::view::{Matrix, View};

impl Planner {
    pub(super) fn group(&mut self, scope: &mut Scope<'_>, group: &Group) -> View {
        self.origins = group.members.iter().rev().map(|member| scope.program[member.0].origin).collect();
        self.origins.dedup();
        let root = group.members[0].0;
        let ty = &scope.program[root].ty;
        let home = self.home(scope, root);
        if let Some(core) = group.core {
            self.core(scope, group, core, home)
        } else if let Some(columns) = group.columns.clone() {
            let (formula, reduces) =
                (self.formula(scope, group, &columns), group.resolve(Level::Root) == Level::Row);
            let written = if reduces { Size::ONE } else { columns.clone() };
            let (rows, (view, output)) = (ty.count().floor_div(&written), self.output(ty, home, &written));
            self.emit(Kernel::Rows(Rows { rows, columns, formula, reduces, output }));
            view
        } else {
            let operands = group.members.iter().flat_map(|member| &scope.program[member.0].operands);
            let outside = operands.filter(|&&operand| group.members.iter().all(|member| member.0 != operand));
            let output = home.unwrap_or_else(|| self.scratch(ty.dtype, &ty.dims));
            let columns =
                common_run(&outside.map(|&operand| scope.view(operand)).chain([&output]).collect::<Vec<_>>());
            let formula = self.formula(scope, group, &columns);
            self.map(columns, formula, &output);
            output
        }
    }

    fn formula(&mut self, scope: &Scope<'_>, group: &Group, columns: &Size) -> Formula {
        let (mut formula, mut terms) = (Formula::default(), FxHashMap::default());
        let (mut loads, one) = (FxHashMap::default(), Size::ONE);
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
                let length = if operand_level == Level::Row { &one } else { columns };
                // A load may need a copy, and so is made only once.
                operands.push(terms.get(&operand).copied().unwrap_or_else(|| {
                    *loads.entry((operand, length)).or_insert_with(|| {
                        formula.add(
                            self.load(scope.view(operand), length),
                            Vec::new(),
                            scope.program[operand].ty.dtype,
                        )
                    })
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

    fn core(&mut self, scope: &mut Scope<'_>, group: &Group, core: Value, home: Option<View>) -> View {
        let (program, root) = (scope.program, group.members[0].0);
        let instruction = &program[core];
        let channels = instruction.ty.dims.last().cloned().unwrap_or(Size::ONE);
        let operands = scope.operands(instruction);
        let method =
            self.method(program, instruction, scope.is_constant(instruction.operands[operands.len() - 1]));
        let columns = match (&instruction.prim, &method) {
            (Prim::Conv { groups, .. }, Some(Method::Direct(_))) => channels.floor_div(*groups),
            _ => channels.clone(),
        };
        let (view, output) = self.output(&program[root].ty, home, &columns);
        let finish = Finish { formula: self.formula(scope, group, &columns), output };
        match (&instruction.prim, method) {
            (Prim::Pool(op, window), _) => self.window(&operands[0], window, Taps::Reduced(*op), finish),
            (Prim::Conv { window, .. }, Some(Method::Depthwise)) => {
                let taps = window.iter().map(|axis| axis.size).product::<Size>();
                let weights = self.reshape(&operands[1], &[taps, channels]);
                let taps = Taps::Weighted(self.with_adjacent_columns(&weights));
                self.window(&operands[0], window, taps, finish)
            }
            (Prim::Conv { window, groups }, Some(Method::Direct(padding))) => {
                let (mut input, dims) = (operands[0].clone(), padded(&operands[0].dims(), &padding));
                if dims != input.dims() {
                    let (site, zero) = (self.site(scope, core, &dims), self.constant(&Tensor::scalar(0f32)));
                    input = self.pad(&input, &zero, &padding, site);
                }
                self.direct([&input, &operands[1]], window, *groups, finish)
            }
            (_, Some(Method::Winograd(tiles))) => self.winograd([&operands[0], &operands[1]], tiles, finish),
            _ => {
                let mut left = operands[0].clone();
                let depth = left.axes.split_off(left.axes.len() - 1);
                let rows = left.axes.split_off(left.axes.len() - 1);
                let right = self.right_operand(&operands[1]);
                let product = Product {
                    left,
                    rows,
                    depth,
                    borders: Vec::new(),
                    right,
                    filtering: None,
                    batch_is_inner: false,
                    finish,
                };
                self.emit(Kernel::Product(product));
            }
        }
        view
    }

    /// Memory for a result that is written as rows of adjacent elements: its home, if that has such rows.
    fn output(&mut self, ty: &Type, home: Option<View>, columns: &Size) -> (View, Matrix) {
        let matrix = home.as_ref().and_then(|home| home.matrix(columns));
        let matrix = matrix.filter(|matrix| matrix.column_stride == 1 || *columns == 1);
        home.zip(matrix).unwrap_or_else(|| {
            let view = self.scratch(ty.dtype, &ty.dims);
            let matrix = contiguous_matrix(&view, columns);
            (view, matrix)
        })
    }

    /// A GPU reads it however it lies, and so does the packing of a constant of known sizes.
    pub(super) fn right_operand(&mut self, view: &View) -> View {
        if self.target.gpu().is_some() || self.plan.constant_under(view).is_some() {
            view.clone()
        } else {
            self.with_adjacent_columns(view)
        }
    }
}
