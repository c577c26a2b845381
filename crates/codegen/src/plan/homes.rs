//! Has a kernel write its result where a later instruction would else copy it to: into a part of a concatenation,
//! inside padding, or in the order of a transpose.

use regraft_prim::{Padding, Prim, Program, SliceAxis, Value};
use regraft_tensor::Size;

use super::convolution::Method;
use super::planner::{Planner, Scope};
use crate::view::View;

/// Chains of moves are followed only so far, which bounds the recursion.
const MOST_MOVES: usize = 16;

/// By value, the instructions that use it and may have a place for it.
pub(super) fn hosts(program: &Program) -> Vec<Vec<Value>> {
    let mut hosts = vec![Vec::new(); program.instructions().len()];
    for (value, instruction) in program.instructions() {
        let guests = match instruction.prim {
            Prim::Concat(_) => &instruction.operands[..],
            Prim::Pad(_) | Prim::Conv { .. } | Prim::Reshape | Prim::Transpose(_) => {
                &instruction.operands[..1]
            }
            _ => &[],
        };
        guests.iter().for_each(|guest| hosts[guest.index()].push(value));
    }
    hosts
}

impl Planner {
    /// Where a value is best written, with its last axis adjacent.
    pub(super) fn home(&mut self, scope: &mut Scope<'_>, value: Value) -> Option<View> {
        self.find_home(scope, value, MOST_MOVES).filter(View::has_adjacent_columns)
    }

    /// The memory that a concatenation, a pad or a convolution fills from its operands.
    pub(super) fn site(&mut self, scope: &mut Scope<'_>, host: Value, dims: &[Size]) -> View {
        self.find_site(scope, host, dims, MOST_MOVES)
    }

    fn find_site(&mut self, scope: &mut Scope<'_>, host: Value, dims: &[Size], moves: usize) -> View {
        if let Some(site) = scope.sites.get(&host) {
            return site.clone();
        }
        let instruction = &scope.program[host];
        let is_result = matches!(instruction.prim, Prim::Concat(_) | Prim::Pad(_));
        let home = is_result.then(|| self.find_home(scope, host, moves)).flatten();
        let site = home
            .filter(View::has_adjacent_columns)
            .unwrap_or_else(|| self.scratch(instruction.ty.dtype, dims));
        scope.sites.insert(host, site.clone());
        site
    }

    fn find_home(&mut self, scope: &mut Scope<'_>, value: Value, moves: usize) -> Option<View> {
        let moves = moves.checked_sub(1)?;
        let hosts = scope.hosts[value.index()].clone();
        hosts.into_iter().find_map(|host| self.offer(scope, host, value, moves))
    }

    fn offer(&mut self, scope: &mut Scope<'_>, host: Value, guest: Value, moves: usize) -> Option<View> {
        let program = scope.program;
        let (instruction, dims) = (&program[host], &program[guest].ty.dims);
        match &instruction.prim {
            Prim::Concat(axis) => {
                let before = instruction.operands.iter().take_while(|&&part| part != guest);
                let start = before.map(|&part| &program[part].ty.dims[*axis]).sum();
                Some(part(&self.find_site(scope, host, &instruction.ty.dims, moves), *axis, start, dims))
            }
            Prim::Pad(padding) => {
                Some(inside(&self.find_site(scope, host, &instruction.ty.dims, moves), padding, dims))
            }
            Prim::Conv { .. } => {
                match self.method(program, instruction, scope.is_constant(instruction.operands[1]))? {
                    Method::Direct(padding) if padded(dims, &padding) != dims[..] => Some(inside(
                        &self.find_site(scope, host, &padded(dims, &padding), moves),
                        &padding,
                        dims,
                    )),
                    _ => None,
                }
            }
            Prim::Reshape => self.find_home(scope, host, moves)?.reshaped(dims),
            Prim::Transpose(permutation) => {
                let mut inverse: Vec<_> = (0..permutation.len()).collect();
                inverse.sort_by_key(|&axis| permutation[axis]);
                let home = self.find_home(scope, host, moves).or_else(|| {
                    // A reshape that merges axes which the transpose has brought together needs them in its order.
                    let moved = View::contiguous(crate::BufferId(0), dims).transposed(permutation);
                    let copies = |&user: &Value| {
                        program[user].prim == Prim::Reshape
                            && moved.reshaped(&program[user].ty.dims).is_none()
                    };
                    let pays = scope.hosts[host.index()].iter().any(copies);
                    pays.then(|| self.find_site(scope, host, &instruction.ty.dims, moves))
                });
                Some(home?.transposed(&inverse))
            }
            _ => None,
        }
    }
}

/// The part of a concatenation that begins at `start`.
pub(super) fn part(whole: &View, axis: usize, start: Size, dims: &[Size]) -> View {
    let mut slices = vec![SliceAxis { start: Size::ZERO, step: 1 }; dims.len()];
    slices[axis].start = start;
    whole.sliced(&slices, dims)
}

/// What is not padding.
pub(super) fn inside(whole: &View, padding: &[Padding], dims: &[Size]) -> View {
    let slice =
        |padding: &Padding| SliceAxis { start: padding.low.clone(), step: padding.interior as i64 + 1 };
    whole.sliced(&padding.iter().map(slice).collect::<Vec<_>>(), dims)
}

/// The sizes with padding at their ends.
pub(super) fn padded(dims: &[Size], padding: &[Padding]) -> Vec<Size> {
    dims.iter().zip(padding).map(|(size, padding)| size + &padding.low + &padding.high).collect()
}
