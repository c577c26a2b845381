//! Prints indices, which read alike in every language.

use regraft_tensor::{Atom, Size, Symbol};

use super::{BEGIN, END, FIRST_LOCAL, GROUP, THREAD};

pub(super) struct Indices<'a> {
    /// The sizes that the caller computes: all that are the same throughout a call.
    pub(super) given: &'a mut Vec<Size>,
    /// How the code reads the one at a position.
    pub(super) read: fn(usize) -> String,
    pub(super) literal: fn(i64) -> String,
}

impl Indices<'_> {
    pub(super) fn print(&mut self, size: &Size) -> String {
        let mut is_given = size.known().is_none();
        size.for_each_symbol(&mut |symbol| is_given &= symbol.0 < FIRST_LOCAL);
        if is_given {
            let position = self.given.iter().position(|other| other == size).unwrap_or_else(|| {
                self.given.push(size.clone());
                self.given.len() - 1
            });
            return (self.read)(position);
        }
        let (terms, constant) = size.parts();
        let mut parts = Vec::new();
        for term in terms {
            let mut factors: Vec<_> = term.factors.iter().map(|atom| self.atom(atom)).collect();
            factors.extend((term.coefficient != 1).then(|| (self.literal)(term.coefficient)));
            parts.push(factors.join(" * "));
        }
        parts.extend((constant != 0 || terms.is_empty()).then(|| (self.literal)(constant)));
        parts.join(" + ")
    }

    fn atom(&mut self, atom: &Atom) -> String {
        let (size, mut is_local) = (Size::from(atom), false);
        size.for_each_symbol(&mut |symbol| is_local |= symbol.0 >= FIRST_LOCAL);
        let (function, a, b) = match atom {
            _ if !is_local => return self.print(&size),
            Atom::Symbol(symbol) => return name(*symbol),
            Atom::FloorDiv(a, b) if a.is_at_least(0) && b.is_at_least(1) => ("udiv", a, b),
            Atom::FloorDiv(a, b) => ("div", a, b),
            Atom::Min(a, b) => ("min", a, b),
            Atom::Max(a, b) => ("max", a, b),
            Atom::Broadcast(a, b) => ("broadcast", a, b),
        };
        format!("size_{function}({}, {})", self.print(a), self.print(b))
    }
}

/// Of one of a kernel's own symbols.
pub(super) fn name(symbol: Symbol) -> String {
    match symbol {
        BEGIN => "begin".into(),
        END => "end".into(),
        GROUP => "group".into(),
        THREAD => "thread".into(),
        Symbol(local) => format!("x{}", local - THREAD.0),
    }
}
