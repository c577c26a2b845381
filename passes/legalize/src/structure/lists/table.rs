//! Any list as three plain tensors. They are values like the list, so it may have any number of owners.

use regraft_pass::prelude::*;

use super::builder::Builder;

/// A shape's code is its rank and then its sizes, each plus one, in a vector of this length. So zero is
/// "unknown", and the greater of two codes says all that both do. A higher rank fails when it is read.
pub(super) const CODE_LENGTH: i32 = 9;

/// Elements may differ in shape, and one that was never written reads as zeros.
#[derive(Clone, Copy)]
pub(super) struct Table {
    /// Row `i` starts with the numbers of element `i`, and is zero if that was never written.
    pub(super) rows: Value,
    /// Row `i` is the code of that element's shape, or zero likewise.
    pub(super) codes: Value,
    /// The code of the element shape that the list was made with.
    pub(super) declared: Value,
}

/// The code of a shape as list ops take it: -1 is an unknown size, or by itself an unknown rank.
pub(super) fn encode(b: &Builder<'_, '_>, shape: Value) -> Value {
    if let Some((rank, sizes)) = b.known(shape) {
        let head = if rank == 0 { -1 } else { sizes.len() as i32 };
        let mut code: Vec<_> = [head].into_iter().chain(sizes).map(|size| size.saturating_add(1)).collect();
        code.resize(CODE_LENGTH as usize, 0);
        return b.ints(&code);
    }
    let head = b.op("Mul", [b.op("Rank", [shape]), b.plus(b.op("Size", [shape]), 1)]);
    let sizes = b.plus(b.flat(b.cast(shape, DType::I32)), 1);
    b.slice(b.concat(&[b.pack(&[head]), sizes, unknown(b)], 0), &[0], &[CODE_LENGTH])
}

pub(super) fn unknown(b: &Builder<'_, '_>) -> Value {
    b.ints(&[0; CODE_LENGTH as usize])
}

fn decode(b: &Builder<'_, '_>, code: Value) -> Value {
    b.plus(b.op("Slice", [code, b.ints(&[1]), b.plus(b.slice(code, &[0], &[1]), -1)]), -1)
}

/// What `first` says, and `second` where it is silent.
fn or(b: &Builder<'_, '_>, first: Value, second: Value) -> Value {
    b.op("Select", [b.op("Greater", [first, b.int(0)]), first, second])
}

fn repeat(b: &Builder<'_, '_>, code: Value, count: Value) -> Value {
    b.op("Tile", [b.expand(code, 0), b.pack(&[count, b.int(1)])])
}

impl Table {
    pub(super) fn of(parts: &[Value]) -> Table {
        Table { rows: parts[0], codes: parts[1], declared: parts[2] }
    }

    pub(super) fn parts(self) -> Vec<Value> {
        vec![self.rows, self.codes, self.declared]
    }

    pub(super) fn unwritten(b: &Builder<'_, '_>, dtype: DType, length: Value, declared: Value) -> Table {
        let zeros = |dtype, width| b.op("Fill", [b.pack(&[length, b.int(width)]), b.zeros(dtype, &[])]);
        Table { rows: zeros(dtype, 0), codes: zeros(DType::I32, CODE_LENGTH), declared }
    }

    /// The slices of a tensor along its first axis.
    pub(super) fn unstack(b: &Builder<'_, '_>, tensor: Value, declared: Value) -> Table {
        let shape = b.op("Shape", [tensor]);
        let (length, element) = (b.at(shape, 0), b.rest(shape));
        let rows = b.op("Reshape", [tensor, b.pack(&[length, b.reduce("Prod", element)])]);
        Table { rows, codes: repeat(b, encode(b, element), length), declared }
    }

    /// Consecutive parts of a tensor, with these first sizes.
    pub(super) fn split(b: &Builder<'_, '_>, tensor: Value, lengths: Value, declared: Value) -> Table {
        let (shape, lengths) = (b.op("Shape", [tensor]), b.cast(lengths, DType::I32));
        let rows = b.cut(b.flat(tensor), b.op("Mul", [lengths, b.reduce("Prod", b.rest(shape))]));
        let first_size = b.ints(&Vec::from_iter((0..CODE_LENGTH).map(|at| i32::from(at == 1))));
        let change = b.op("Mul", [b.expand(b.op("Sub", [lengths, b.at(shape, 0)]), 1), first_size]);
        Table { rows, codes: b.op("Add", [change, encode(b, shape)]), declared }
    }

    pub(super) fn len(self, b: &Builder<'_, '_>) -> Value {
        b.size(self.codes, 0)
    }

    pub(super) fn resize(self, b: &Builder<'_, '_>, length: Value) -> Table {
        Table { rows: b.fit(self.rows, 0, length), codes: b.fit(self.codes, 0, length), ..self }
    }

    /// Makes it long enough to have these indices.
    pub(super) fn reach(self, b: &Builder<'_, '_>, indices: Value) -> Table {
        self.resize(b, b.greatest(b.plus(indices, 1), self.len(b)))
    }

    pub(super) fn select(self, b: &Builder<'_, '_>, indices: Value) -> Table {
        let [rows, codes] = [self.rows, self.codes].map(|matrix| b.op("Gather", [matrix, indices]));
        Table { rows, codes, ..self }
    }

    /// Puts the elements of `new` at `indices`; of two at one index, the later.
    pub(super) fn write(self, b: &Builder<'_, '_>, indices: Value, new: Table) -> Table {
        let all = b.range(self.len(b));
        // This fails on an index that is out of range, where the stitch would make room for it.
        let indices = b.op("Gather", [all, indices]);
        let stitch = |[old, new]: [Value; 2]| b.op("DynamicStitch", [all, indices, old, new]);
        Table { rows: stitch(self.rows_beside(b, new)), codes: stitch([self.codes, new.codes]), ..self }
    }

    pub(super) fn append(self, b: &Builder<'_, '_>, new: Table) -> Table {
        Table {
            rows: b.concat(&self.rows_beside(b, new), 0),
            codes: b.concat(&[self.codes, new.codes], 0),
            ..self
        }
    }

    /// The rows of both, equally wide.
    fn rows_beside(self, b: &Builder<'_, '_>, other: Table) -> [Value; 2] {
        let width = b.op("Maximum", [b.size(self.rows, 1), b.size(other.rows, 1)]);
        [self.rows, other.rows].map(|rows| b.fit(rows, 1, width))
    }

    /// The code that the declared shape, a reader's and then the written elements give an unwritten one.
    fn usual(self, b: &Builder<'_, '_>, stated: Value) -> Value {
        let given = b.op("Maximum", [self.declared, stated]);
        or(b, given, b.reduce("Max", b.concat(&[self.codes, b.expand(given, 0)], 0)))
    }

    pub(super) fn element(self, b: &Builder<'_, '_>, index: Value, stated: Value, known: &Shape) -> Value {
        let sizes = decode(b, or(b, b.op("Gather", [self.codes, index]), self.usual(b, stated)));
        let row = b.op("Gather", [self.rows, b.pack(&[index])]);
        b.reshape(b.fit(row, 1, b.reduce("Prod", sizes)), sizes, known)
    }

    pub(super) fn stack(self, b: &Builder<'_, '_>, stated: Value, known: &Shape) -> Value {
        let sizes = decode(b, self.usual(b, stated));
        let rows = b.fit(self.rows, 1, b.reduce("Prod", sizes));
        b.reshape(rows, b.concat(&[b.pack(&[self.len(b)]), sizes], 0), known)
    }

    /// The elements joined along their first axis, and their sizes on it. `leading` has those of unwritten ones.
    pub(super) fn join(self, b: &Builder<'_, '_>, stated: Value, leading: Option<Value>) -> [Value; 2] {
        let (usual, length) = (self.usual(b, stated), self.len(b));
        let mut firsts = b.slice(self.codes, &[0, 1], &[-1, 1]);
        if let Some(leading) = leading {
            firsts = or(b, firsts, b.fit(b.expand(b.plus(b.cast(leading, DType::I32), 1), 1), 0, length));
        }
        let lengths = b.plus(or(b, b.flat(firsts), b.op("Fill", [b.pack(&[length]), b.at(usual, 1)])), -1);
        let row = b.rest(decode(b, usual));
        let sizes = b.op("Mul", [lengths, b.reduce("Prod", row)]);
        let width = b.greatest(sizes, b.int(0));
        let is_used = b.flat(b.op("Less", [b.range(width), b.expand(sizes, 1)]));
        let numbers = b.op("Gather", [b.flat(b.fit(self.rows, 1, width)), b.op("Where", [is_used])]);
        let shape = b.concat(&[b.pack(&[b.reduce("Sum", lengths)]), row], 0);
        [b.op("Reshape", [numbers, shape]), b.cast(lengths, DType::I64)]
    }

    /// The declared shape as list ops give it.
    pub(super) fn element_shape(self, b: &Builder<'_, '_>) -> Value {
        let head = b.slice(self.declared, &[0], &[1]);
        // An unknown rank is one -1, in a scalar.
        let count = b.op("Abs", [b.plus(head, -1)]);
        let sizes = b.plus(b.op("Slice", [self.declared, b.ints(&[1]), count]), -1);
        b.op("Reshape", [sizes, b.op("Slice", [count, b.ints(&[0]), b.op("Minimum", [head, b.int(1)])])])
    }
}
