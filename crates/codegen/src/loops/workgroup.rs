//! What only a GPU's kernel has.

use regraft_prim::BinaryOp;
use regraft_tensor::{DType, Size};

use super::{Builder, Expr, GROUP, Lanes, Place, Statement, THREAD, Ty, Var};

/// In every workgroup: the most that WebGPU promises.
pub(crate) const THREADS: usize = 256;
/// The floats in the widest access.
pub(crate) const QUAD: usize = 4;

/// Positions, each with the end that it has to be below.
pub(crate) type Bounds = Vec<(Size, Size)>;

impl Builder {
    pub(crate) fn for_gpu() -> Builder {
        let mut b = Builder::new(1);
        b.alignment = QUAD;
        b
    }

    /// The thread's position in its workgroup.
    pub(crate) fn thread(&self) -> Size {
        THREAD.into()
    }

    /// Gives each position in a grid to one workgroup, and returns their number. Within that, the workgroup takes
    /// the positions of another grid in turn.
    pub(crate) fn for_groups<const N: usize>(
        &mut self,
        grid: [Size; N],
        body: impl FnOnce(&mut Builder, [Size; N]),
    ) -> Size {
        let groups: Size = grid.iter().product();
        if groups == 0 {
            return groups;
        }
        if std::mem::replace(&mut self.is_in_task, true) {
            self.for_grid(&grid, Vec::new(), |b, at| {
                body(b, std::array::from_fn(|axis| at[axis].clone()));
                b.barrier();
            });
        } else {
            let position = self.coordinates(GROUP.into(), grid.each_ref());
            body(self, position);
        }
        groups
    }

    /// The same for single threads, which meet no barrier in `body`.
    pub(crate) fn for_threads<const N: usize>(
        &mut self,
        grid: [Size; N],
        body: impl FnOnce(&mut Builder, [Size; N]),
    ) -> Size {
        let threads: Size = grid.iter().product();
        self.for_groups([threads.ceil_div(THREADS)], |b, [group]| {
            let flat = b.index(group * THREADS + b.thread());
            b.if_within(Vec::from_iter(unless_divisible(&flat, &threads)), |b| {
                let position = b.coordinates(flat.clone(), grid.each_ref());
                body(b, position);
            });
        })
    }

    /// If each position is at least zero, and below its end.
    pub(crate) fn if_within(&mut self, bounds: Bounds, body: impl FnOnce(&mut Builder)) {
        let mut all = None;
        for (position, end) in bounds {
            match (position.known(), end.known()) {
                (Some(..0), _) => return,
                (Some(position), Some(end)) if position >= end => return,
                (Some(_), Some(_)) => {}
                _ => {
                    let holds = self.compute(Expr::Within(position, end));
                    all =
                        Some(all.map_or(holds, |all| self.compute(Expr::Binary(BinaryOp::And, all, holds))));
                }
            }
        }
        match all {
            Some(all) => self.if_holds(all, body),
            None => body(self),
        }
    }

    pub(crate) fn barrier(&mut self) {
        if !matches!(self.function.body.last(), Some(Statement::Barrier)) {
            self.function.body.push(Statement::Barrier);
        }
    }

    /// Makes a slot an array in the workgroup's memory, of at least this length.
    pub(crate) fn share(&mut self, slot: usize, dtype: DType, length: usize) {
        let place = self.place(slot, dtype, Size::ZERO, &Lanes::Scalar);
        let shared = &mut self.function.arguments[place.argument].shared;
        *shared = Some(length.next_multiple_of(QUAD)).max(*shared);
    }

    /// This many elements, as far apart as the place says.
    pub(crate) fn load_run(&mut self, place: Place, count: usize) -> Vec<Var> {
        if !self.take_as_quad(&place, count) {
            return (0..count).map(|at| self.compute(Expr::Load(place.nth(at)))).collect();
        }
        let vars = [(); QUAD].map(|()| self.variable(Ty::Scalar(DType::F32)));
        self.function.body.push(Statement::LoadQuad(vars, place));
        vars.into()
    }

    pub(crate) fn store_run(&mut self, place: Place, values: &[Var]) {
        if self.take_as_quad(&place, values.len()) {
            self.function.arguments[place.argument].written = true;
            self.function.body.push(Statement::StoreQuad(place, std::array::from_fn(|at| values[at])));
        } else {
            values.iter().enumerate().for_each(|(at, &value)| self.store(place.nth(at), value));
        }
    }

    fn take_as_quad(&mut self, place: &Place, count: usize) -> bool {
        let argument = &mut self.function.arguments[place.argument];
        let is_quad =
            count == QUAD && place.stride == 1 && argument.dtype == DType::F32 && place.quad().is_some();
        argument.has_quads |= is_quad;
        is_quad
    }
}

fn unless_divisible(thread: &Size, threads: &Size) -> Option<(Size, Size)> {
    (threads.floor_mod(THREADS) != 0).then(|| (thread.clone(), threads.clone()))
}

impl Place {
    pub(super) fn nth(&self, position: usize) -> Place {
        Place { index: &self.index + &self.stride * position, ..self.clone() }
    }

    /// Its position among the quads of its array, if it starts one.
    pub(super) fn quad(&self) -> Option<Size> {
        self.index.exact_div(&QUAD.into())
    }
}
