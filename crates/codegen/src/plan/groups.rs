//! Decides which instructions share a kernel.
//!
//! Walking backward, an instruction joins the group of its users if they are all in one and want it in one way.
//! A group thus has a single result, its root, and nothing is computed twice. It grows over elementwise work and
//! reshapes until it meets either one product or window, which it then finishes, or reductions over rows of one length.

use regraft_prim::{Instruction, Prim, Program, Value};
use regraft_tensor::{DType, Size};

use crate::Target;
use crate::formula::Op;

/// Longer chains are split, since the C compiler's time grows faster than a function's size.
const MAX_MEMBERS: usize = 64;

/// How many elements a member has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    /// One for each row and column.
    Element,
    /// One for each row.
    Row,
    /// As many as the root, which is one of the above only once the group meets rows.
    Root,
}

#[derive(Debug, Default)]
pub(super) struct Group {
    /// The root first, and each member before its operands.
    pub(super) members: Vec<(Value, Level)>,
    /// The length of the rows that it reduces.
    pub(super) columns: Option<Size>,
    /// The product or window among its members.
    pub(super) core: Option<Value>,
    /// The values that it reads from memory, unless they become members.
    inputs: Vec<Value>,
    lacks_vector_form: bool,
    root_level: Option<Level>,
}

impl Group {
    /// `Root` as what it has turned out to be.
    pub(super) fn resolve(&self, level: Level) -> Level {
        if level == Level::Root { self.root_level.unwrap_or(level) } else { level }
    }
}

/// Where an instruction is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Demand {
    None,
    Within(usize, Level),
    InMemory,
}

pub(super) struct Groups {
    target: Target,
    groups: Vec<Group>,
    group_of: Vec<Option<usize>>,
}

/// The formula's operation for an instruction that is one.
pub(super) fn formula_op(prim: &Prim) -> Option<Op> {
    Some(match prim {
        Prim::Unary(op) => Op::Unary(*op),
        Prim::Binary(op) => Op::Binary(*op),
        Prim::Compare(comparison) => Op::Compare(*comparison),
        Prim::Select => Op::Select,
        Prim::Convert => Op::Convert,
        Prim::Bitcast => Op::Bitcast,
        Prim::Reduce(op, _) => Op::Reduce(*op),
        Prim::ArgReduce(extreme, _) => Op::ArgReduce(*extreme),
        Prim::MatMul | Prim::Conv { .. } | Prim::Pool(..) => Op::Accumulated,
        _ => return None,
    })
}

impl Groups {
    pub(super) fn new(program: &Program, target: Target) -> Groups {
        let count = program.instructions().len();
        let mut this = Groups { target, groups: Vec::new(), group_of: vec![None; count] };
        let mut demands = vec![Demand::None; count];
        program.results().iter().for_each(|result| demands[result.index()] = Demand::InMemory);
        let reduced = reduced_lengths(program);
        for (value, instruction) in program.instructions().rev() {
            let joined = match demands[value.index()] {
                Demand::Within(group, level) => this.join(program, &reduced, value, group, level),
                _ => None,
            };
            let wanted = joined.or_else(|| {
                formula_op(&instruction.prim)?;
                this.groups.push(Group::default());
                this.join(program, &reduced, value, this.groups.len() - 1, Level::Root)
            });
            let wanted = wanted.unwrap_or(Demand::InMemory);
            for operand in &instruction.operands {
                let earlier = demands[operand.index()];
                let agree = earlier == Demand::None || this.resolve(earlier) == this.resolve(wanted);
                demands[operand.index()] = if agree { wanted } else { Demand::InMemory };
            }
        }
        this
    }

    /// The group whose result this is.
    pub(super) fn rooted_at(&self, value: Value) -> Option<&Group> {
        Some(&self.groups[self.group_of[value.index()]?]).filter(|group| group.members[0].0 == value)
    }

    pub(super) fn is_member(&self, value: Value) -> bool {
        self.group_of[value.index()].is_some()
    }

    fn resolve(&self, demand: Demand) -> Demand {
        match demand {
            Demand::Within(group, level) => Demand::Within(group, self.groups[group].resolve(level)),
            other => other,
        }
    }

    /// Adds an instruction to a group if it fits, and says how it wants its operands.
    fn join(
        &mut self,
        program: &Program,
        reduced: &[Option<Size>],
        value: Value,
        index: usize,
        level: Level,
    ) -> Option<Demand> {
        let (group, instruction) = (&mut self.groups[index], &program[value]);
        let level = group.resolve(level);
        let (gpu, inputs) = (self.target.gpu(), inputs_with(program, &group.inputs, value));
        // Beside its inputs, a kernel binds its output.
        if group.members.len() >= MAX_MEMBERS || gpu.is_some_and(|gpu| inputs.len() >= gpu.most_buffers) {
            return None;
        }
        let operand_types: Vec<DType> =
            instruction.operands.iter().map(|&operand| program[operand].ty.dtype).collect();
        let takes_rows =
            |columns: &Size| group.core.is_none() && group.columns.as_ref().is_none_or(|own| own == columns);
        let wanted = match (&instruction.prim, formula_op(&instruction.prim)) {
            (Prim::Reshape, _) => Demand::Within(index, level),
            (Prim::Broadcast, _) if level != Level::Row => {
                let columns = repeats_along_rows(program, instruction)?;
                if !takes_rows(&columns)
                    || reduced[instruction.operands[0].index()].as_ref() != Some(&columns)
                {
                    return None;
                }
                group.root_level.get_or_insert(Level::Element);
                group.columns = Some(columns);
                Demand::Within(index, Level::Row)
            }
            (_, Some(Op::Accumulated)) => {
                if group.core.is_some() || group.columns.is_some() || group.lacks_vector_form {
                    return None;
                }
                group.core = Some(value);
                Demand::InMemory
            }
            (_, Some(op)) if op.is_reduction() => {
                let columns = reduced[value.index()].clone()?;
                if !takes_rows(&columns) || level == Level::Element {
                    return None;
                }
                group.root_level.get_or_insert(Level::Row);
                group.columns = Some(columns);
                Demand::Within(index, Level::Element)
            }
            (_, Some(op)) => {
                let lacks_vector_form =
                    gpu.is_none() && !op.has_vector_form(&operand_types, instruction.ty.dtype);
                if lacks_vector_form && group.core.is_some() {
                    return None;
                }
                group.lacks_vector_form |= lacks_vector_form;
                Demand::Within(index, level)
            }
            _ => return None,
        };
        group.members.push((value, level));
        group.inputs = inputs;
        self.group_of[value.index()] = Some(index);
        Some(wanted)
    }
}

/// What a group reads from memory once `member` has joined it.
fn inputs_with(program: &Program, inputs: &[Value], member: Value) -> Vec<Value> {
    let is_literal = |mut value: Value| {
        while matches!(program[value].prim, Prim::Broadcast | Prim::Reshape) {
            value = program[value].operands[0];
        }
        matches!(&program[value].prim, Prim::Constant(tensor) if tensor.single().is_some())
    };
    let is_core = formula_op(&program[member].prim) == Some(Op::Accumulated);
    let mut inputs: Vec<_> = inputs.iter().copied().filter(|&input| input != member).collect();
    // A product or a window may read a copy of what the formula reads too.
    for &operand in &program[member].operands {
        if is_core || !is_literal(operand) && !inputs.contains(&operand) {
            inputs.push(operand);
        }
    }
    inputs
}

/// For a value that follows elementwise from a reduction, the length of the rows that were reduced.
fn reduced_lengths(program: &Program) -> Vec<Option<Size>> {
    let mut lengths: Vec<Option<Size>> = Vec::new();
    for (_, Instruction { prim, operands, .. }) in program.instructions() {
        lengths.push(match prim {
            Prim::Reduce(..) | Prim::ArgReduce(..) => program[operands[0]].ty.dims.last().cloned(),
            Prim::Reshape
            | Prim::Unary(_)
            | Prim::Binary(_)
            | Prim::Compare(_)
            | Prim::Select
            | Prim::Convert => operands.iter().find_map(|operand| lengths[operand.index()].clone()),
            _ => None,
        });
    }
    lengths
}

/// How often a broadcast repeats each element, if it repeats along its last axes only.
fn repeats_along_rows(program: &Program, broadcast: &Instruction) -> Option<Size> {
    let (from, to) = (&program[broadcast.operands[0]].ty.dims, &broadcast.ty.dims);
    let kept = from.iter().zip(to).take_while(|(from, to)| from == to).count();
    from[kept..].iter().all(|size| *size == 1).then(|| to[kept..].iter().product())
}
