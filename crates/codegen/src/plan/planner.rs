//! Walks a program forward, giving each value that is not fused away a view of some buffer.

use regraft_prim::{Instruction, Origin, Prim, Program, Type, Value};
use regraft_tensor::{DType, Size, Tensor};
use rustc_hash::FxHashMap;

use super::groups::Groups;
use super::homes::hosts;
use super::{Buffer, BufferId, Plan, Step, Storage};
use crate::kernel::Kernel;
use crate::simplify::simplify;
use crate::view::View;
use crate::{Target, Unsupported};

pub(super) struct Planner {
    pub(super) target: Target,
    pub(super) plan: Plan,
    /// What the kernels that are being added come from.
    pub(super) origins: Vec<Origin>,
}

/// The views of one program's values.
pub(super) struct Scope<'a> {
    pub(super) program: &'a Program,
    /// Several for a region; none for a value that is fused away.
    views: Vec<Vec<View>>,
    /// By parameter, whether it is a constant that can be packed.
    fixed: Vec<bool>,
    /// See [`hosts`].
    pub(super) hosts: Vec<Vec<Value>>,
    /// See [`Planner::site`].
    pub(super) sites: FxHashMap<Value, View>,
}

impl Scope<'_> {
    pub(super) fn view(&self, value: Value) -> &View {
        &self.views[value.index()][0]
    }

    /// Whether a value's view will be of a constant that can be packed. It need not have one yet.
    pub(super) fn is_constant(&self, value: Value) -> bool {
        match &self.program[value].prim {
            Prim::Constant(tensor) => tensor.single().is_none(),
            Prim::Parameter(index) => self.fixed[*index],
            _ => false,
        }
    }

    pub(super) fn operands(&self, instruction: &Instruction) -> Vec<View> {
        instruction.operands.iter().map(|&operand| self.view(operand).clone()).collect()
    }
}

pub(super) fn plan(program: &Program, target: Target) -> Result<Plan, Unsupported> {
    let leading =
        |&parameter: &Value| program[parameter].ty.dims.split_first().filter(|(_, rest)| !rest.is_empty());
    let batches =
        program.parameters().iter().filter_map(|parameter| leading(parameter)?.0.as_symbol()).collect();
    let mut planner = Planner { target, plan: Plan { batches, ..Plan::default() }, origins: Vec::new() };
    let arguments: Vec<_> = (program.parameters().iter().enumerate())
        .map(|(index, &parameter)| planner.buffer(program[parameter].ty.clone(), Storage::Argument(index)))
        .collect();
    let views = planner.program(program, &arguments)?;
    for (index, (view, &result)) in views.iter().zip(program.results()).enumerate() {
        planner.origins = vec![program[result].origin];
        let (buffer, ty) = (&mut planner.plan.buffers[view.buffer.0], program[result].ty.clone());
        let is_whole = view.is_contiguous() && view.offset == 0 && buffer.ty.count() == ty.count();
        if is_whole && matches!(buffer.storage, Storage::Scratch) {
            *buffer = Buffer { ty, storage: Storage::Result(index) };
        } else {
            let result = planner.buffer(ty, Storage::Result(index));
            planner.copy(view, &result);
        }
    }
    Ok(planner.plan)
}

impl Planner {
    /// Adds the steps of a program, and returns its results.
    pub(super) fn program(
        &mut self,
        program: &Program,
        arguments: &[View],
    ) -> Result<Vec<View>, Unsupported> {
        let program = &simplify(program).map_err(|error| Unsupported {
            origin: error.origin.unwrap_or_default(),
            what: format!("these sizes: {error}"),
        })?;
        let groups = Groups::new(program, self.target);
        let fixed = arguments.iter().map(|view| self.plan.constant_under(view).is_some()).collect();
        let mut scope =
            Scope { program, views: Vec::new(), fixed, hosts: hosts(program), sites: FxHashMap::default() };
        for (value, instruction) in program.instructions() {
            self.origins = vec![instruction.origin];
            let views = match (groups.rooted_at(value), &instruction.prim) {
                (Some(group), _) => vec![self.group(&mut scope, group)],
                _ if groups.is_member(value) => Vec::new(),
                (_, Prim::Parameter(index)) => vec![arguments[*index].clone()],
                (_, Prim::Result(index)) => {
                    vec![scope.views[instruction.operands[0].index()][*index].clone()]
                }
                (_, Prim::If { then, otherwise }) => {
                    self.branch(&scope.operands(instruction), then, otherwise)?
                }
                (_, Prim::While { condition, body }) => {
                    self.repeat(&scope.operands(instruction), condition, body, program.iterations(value))?
                }
                _ => vec![self.movement(&mut scope, value)],
            };
            scope.views.push(views);
        }
        Ok(program.results().iter().map(|&result| scope.view(result).clone()).collect())
    }

    pub(super) fn buffer(&mut self, ty: Type, storage: Storage) -> View {
        let view = View::contiguous(BufferId(self.plan.buffers.len()), &ty.dims);
        self.plan.buffers.push(Buffer { ty, storage });
        view
    }

    pub(super) fn scratch(&mut self, dtype: DType, dims: &[Size]) -> View {
        self.buffer(Type::new(dtype, dims), Storage::Scratch)
    }

    pub(super) fn constant(&mut self, tensor: &Tensor) -> View {
        match tensor.single() {
            Some(element) => {
                let buffer = self.buffer(Type::of(&element), Storage::Constant(element)).buffer;
                View::uniform(buffer, &Type::of(tensor).dims)
            }
            None => self.buffer(Type::of(tensor), Storage::Constant(tensor.clone())),
        }
    }

    pub(super) fn dtype(&self, view: &View) -> DType {
        self.plan.buffers[view.buffer.0].ty.dtype
    }

    pub(super) fn emit(&mut self, kernel: Kernel) {
        self.plan.steps.push(Step::Kernel(self.plan.kernels.len()));
        self.plan.kernels.push((kernel, self.origins.clone()));
    }
}
