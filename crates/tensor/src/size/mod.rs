//! Integer expressions over the sizes that only a run decides.

mod algebra;
mod bounds;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

/// A size that is fixed for one run but not before it, such as a batch size. It is never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub u32);

/// A number, or a polynomial over [`Atom`]s in canonical form.
///
/// Sizes that compare equal are equal in every run. Sizes that differ may still be equal in some.
/// Arithmetic wraps at 64 bits, and division by zero gives zero, so no operation panics.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(Repr);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Known(i64),
    Symbolic(Arc<Polynomial>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Polynomial {
    /// Sorted by factors; never empty.
    terms: Vec<Term>,
    constant: i64,
    weight: usize,
}

/// One product in a symbolic [`Size`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// Sorted; never empty.
    pub factors: Vec<Atom>,
    /// Never zero.
    pub coefficient: i64,
}

/// A part of a [`Size`] that is not a sum or a product.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A size that a run supplies.
    Symbol(Symbol),
    /// The quotient, rounded toward minus infinity.
    FloorDiv(Size, Size),
    /// The lesser of two sizes.
    Min(Size, Size),
    /// The greater of two sizes.
    Max(Size, Size),
    /// The second size if the first is 1, else the first.
    Broadcast(Size, Size),
}

impl Size {
    /// The number 0.
    pub const ZERO: Size = Size::new(0);
    /// The number 1.
    pub const ONE: Size = Size::new(1);

    /// A number.
    pub const fn new(value: i64) -> Size {
        Size(Repr::Known(value))
    }

    /// The number, unless the size is symbolic.
    pub fn known(&self) -> Option<i64> {
        match self.0 {
            Repr::Known(value) => Some(value),
            Repr::Symbolic(_) => None,
        }
    }

    /// The number, unless the size is symbolic or negative.
    pub fn to_usize(&self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    /// The symbol, if the size is exactly one symbol.
    pub fn as_symbol(&self) -> Option<Symbol> {
        match self.as_atom_and_constant()? {
            (Atom::Symbol(symbol), 0) => Some(*symbol),
            _ => None,
        }
    }

    /// The symbolic terms and the constant whose sum this is.
    pub fn parts(&self) -> (&[Term], i64) {
        match &self.0 {
            Repr::Known(value) => (&[], *value),
            Repr::Symbolic(polynomial) => (&polynomial.terms, polynomial.constant),
        }
    }

    /// How many atoms the written-out expression has. Sizes built from untrusted graphs can grow
    /// exponentially, so whoever chains them should swap a heavy one for a fresh symbol.
    pub fn weight(&self) -> usize {
        match &self.0 {
            Repr::Known(_) => 0,
            Repr::Symbolic(polynomial) => polynomial.weight,
        }
    }

    /// Calls `visit` on each occurrence of a symbol.
    pub fn for_each_symbol(&self, visit: &mut dyn FnMut(Symbol)) {
        for atom in self.parts().0.iter().flat_map(|term| &term.factors) {
            match atom {
                Atom::Symbol(symbol) => visit(*symbol),
                Atom::FloorDiv(a, b) | Atom::Min(a, b) | Atom::Max(a, b) | Atom::Broadcast(a, b) => {
                    a.for_each_symbol(visit);
                    b.for_each_symbol(visit);
                }
            }
        }
    }

    /// Replaces the symbols for which `lookup` has an answer, and simplifies.
    pub fn substitute(&self, lookup: &dyn Fn(Symbol) -> Option<Size>) -> Size {
        let atom = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => lookup(*symbol).unwrap_or_else(|| Size::from(*symbol)),
            Atom::FloorDiv(a, b) => a.substitute(lookup).floor_div(b.substitute(lookup)),
            Atom::Min(a, b) => a.substitute(lookup).lesser(b.substitute(lookup)),
            Atom::Max(a, b) => a.substitute(lookup).greater(b.substitute(lookup)),
            Atom::Broadcast(a, b) => {
                let a = a.substitute(lookup);
                a.broadcast(b.substitute(lookup)).unwrap_or(a)
            }
        };
        let (terms, constant) = self.parts();
        let term = |term: &Term| term.factors.iter().map(atom).product::<Size>() * term.coefficient;
        terms.iter().map(term).sum::<Size>() + constant
    }

    /// The value in a run, or `None` if it depends on a symbol that `lookup` lacks.
    pub fn evaluate(&self, lookup: &dyn Fn(Symbol) -> Option<i64>) -> Option<i64> {
        self.known().or_else(|| self.substitute(&|symbol| lookup(symbol).map(Size::new)).known())
    }

    fn as_atom_and_constant(&self) -> Option<(&Atom, i64)> {
        match self.parts() {
            ([Term { factors, coefficient: 1 }], constant) if factors.len() == 1 => {
                Some((&factors[0], constant))
            }
            _ => None,
        }
    }

    fn from_atom(atom: Atom) -> Size {
        Size::from_terms(vec![Term { factors: vec![atom], coefficient: 1 }], 0)
    }

    /// Brings a sum into canonical form. A term without factors counts toward the constant.
    fn from_terms(mut terms: Vec<Term>, mut constant: i64) -> Size {
        terms.sort();
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                kept.coefficient = kept.coefficient.wrapping_add(next.coefficient);
            }
            alike
        });
        if terms.first().is_some_and(|term| term.factors.is_empty()) {
            constant = constant.wrapping_add(terms.remove(0).coefficient);
        }
        terms.retain(|term| term.coefficient != 0);
        if terms.is_empty() {
            return Size::new(constant);
        }
        let weight =
            terms.iter().flat_map(|term| &term.factors).map(Atom::weight).fold(0, usize::saturating_add);
        Size(Repr::Symbolic(Arc::new(Polynomial { terms, constant, weight })))
    }
}

impl Atom {
    fn weight(&self) -> usize {
        match self {
            Atom::Symbol(_) => 1,
            Atom::FloorDiv(a, b) | Atom::Min(a, b) | Atom::Max(a, b) | Atom::Broadcast(a, b) => {
                a.weight().saturating_add(b.weight()).saturating_add(1)
            }
        }
    }
}

impl From<Symbol> for Size {
    fn from(symbol: Symbol) -> Size {
        Size::from_atom(Atom::Symbol(symbol))
    }
}

impl From<&Atom> for Size {
    fn from(atom: &Atom) -> Size {
        Size::from_atom(atom.clone())
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size::new(value)
    }
}

impl From<i32> for Size {
    fn from(value: i32) -> Size {
        Size::new(value.into())
    }
}

impl From<usize> for Size {
    fn from(value: usize) -> Size {
        Size::new(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Size {
        size.clone()
    }
}

impl PartialEq<i64> for Size {
    fn eq(&self, other: &i64) -> bool {
        self.known() == Some(*other)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Atom::Symbol(symbol) => write!(f, "{symbol}"),
            Atom::FloorDiv(a, b) => write!(f, "div({a}, {b})"),
            Atom::Min(a, b) => write!(f, "min({a}, {b})"),
            Atom::Max(a, b) => write!(f, "max({a}, {b})"),
            Atom::Broadcast(a, b) => write!(f, "broadcast({a}, {b})"),
        }
    }
}

/// `2*n0*n1 - div(n2 + 1, 2) + 3`
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (terms, constant) = self.parts();
        for (index, term) in terms.iter().enumerate() {
            f.write_str(match (index, term.coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            if term.coefficient.unsigned_abs() != 1 {
                write!(f, "{}*", term.coefficient.unsigned_abs())?;
            }
            for (index, factor) in term.factors.iter().enumerate() {
                write!(f, "{}{factor}", if index == 0 { "" } else { "*" })?;
            }
        }
        match constant {
            _ if terms.is_empty() => write!(f, "{constant}"),
            0 => Ok(()),
            _ => write!(f, " {} {}", if constant < 0 { '-' } else { '+' }, constant.unsigned_abs()),
        }
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
