//! Arithmetic on sizes, which keeps them canonical.

use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};

use super::{Atom, Size, Term};

impl Size {
    /// The quotient, rounded toward minus infinity. A symbolic divisor is taken not to be zero.
    pub fn floor_div(&self, divisor: impl Into<Size>) -> Size {
        let divisor = divisor.into();
        match (self.known(), divisor.known()) {
            (Some(0), _) | (_, Some(0)) => Size::ZERO,
            (Some(a), Some(b)) => {
                let rounded_up = a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
                Size::new(a.wrapping_div(b) - i64::from(rounded_up))
            }
            (_, Some(b)) if b > 0 => self.divided_by_positive(b),
            _ => self
                .exact_div(&divisor)
                .unwrap_or_else(|| Size::from_atom(Atom::FloorDiv(self.clone(), divisor))),
        }
    }

    /// The quotient, rounded toward plus infinity, for a positive divisor.
    pub fn ceil_div(&self, divisor: impl Into<Size>) -> Size {
        let divisor = divisor.into();
        match (self.known(), divisor.known()) {
            // Adding the divisor first could overflow.
            (Some(_), Some(_)) => -(-self).floor_div(divisor),
            _ => (self + &divisor - 1).floor_div(divisor),
        }
    }

    /// The remainder that goes with [`floor_div`](Size::floor_div).
    pub fn floor_mod(&self, divisor: impl Into<Size>) -> Size {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    /// The quotient, if the division leaves no remainder whatever the symbols are.
    pub fn exact_div(&self, divisor: &Size) -> Option<Size> {
        if let (Some(a), Some(b)) = (self.known(), divisor.known()) {
            return (a.checked_rem(b)? == 0).then(|| Size::new(a / b));
        }
        // Long division. Ordering by degree first is kept by products, so the leading term shrinks.
        let leading = |size: &Size| {
            size.all_terms().max_by(|a, b| (a.factors.len(), &a.factors).cmp(&(b.factors.len(), &b.factors)))
        };
        let lead = leading(divisor)?;
        let (mut quotient, mut rest) = (Size::ZERO, self.clone());
        while let Some(mut term) = leading(&rest) {
            for factor in &lead.factors {
                term.factors.remove(term.factors.iter().position(|other| other == factor)?);
            }
            if term.coefficient.checked_rem(lead.coefficient)? != 0 {
                return None;
            }
            term.coefficient /= lead.coefficient;
            let step = Size::from_terms(vec![term], 0);
            rest = rest - &step * divisor;
            quotient = quotient + step;
        }
        Some(quotient)
    }

    /// The lesser of two sizes.
    pub fn lesser(&self, other: impl Into<Size>) -> Size {
        match other.into() {
            other if other.is_at_least(self) => self.clone(),
            other if self.is_at_least(&other) => other,
            other => self.commutative(other, Atom::Min),
        }
    }

    /// The greater of two sizes.
    pub fn greater(&self, other: impl Into<Size>) -> Size {
        match other.into() {
            other if self.is_at_least(&other) => self.clone(),
            other if other.is_at_least(self) => other,
            other => self.commutative(other, Atom::Max),
        }
    }

    /// The size that two axes broadcast to, in the runs where they do; `None` if they never do.
    pub fn broadcast(&self, other: impl Into<Size>) -> Option<Size> {
        let other = other.into();
        let absorbs = |outer: &Size, inner: &Size| matches!(outer.as_atom_and_constant(), Some((Atom::Broadcast(a, b), 0)) if a == inner || b == inner);
        match (self.known(), other.known()) {
            _ if *self == other => Some(other),
            (Some(1), _) => Some(other),
            (_, Some(1)) | (Some(_), None) => Some(self.clone()),
            (None, Some(_)) => Some(other),
            (Some(_), Some(_)) => None,
            _ if absorbs(self, &other) => Some(self.clone()),
            _ if absorbs(&other, self) => Some(other),
            _ => Some(self.commutative(other, Atom::Broadcast)),
        }
    }

    fn commutative(&self, other: Size, atom: fn(Size, Size) -> Atom) -> Size {
        Size::from_atom(if *self <= other { atom(self.clone(), other) } else { atom(other, self.clone()) })
    }

    /// Splits off what divides evenly, so that equal quotients are written alike.
    fn divided_by_positive(&self, divisor: i64) -> Size {
        let (whole, rest): (Vec<Term>, Vec<Term>) =
            self.parts().0.iter().cloned().partition(|term| term.coefficient % divisor == 0);
        let constant = self.parts().1;
        let common = rest.iter().fold(divisor, |common, term| gcd(common, term.coefficient));
        let divided = |terms: Vec<Term>, by: i64, constant: i64| {
            let terms = terms.into_iter().map(|term| Term { coefficient: term.coefficient / by, ..term });
            Size::from_terms(terms.collect(), constant.div_euclid(by))
        };
        let whole = divided(whole, divisor, constant);
        let rest = divided(rest, common, constant.rem_euclid(divisor));
        let divisor = divisor / common;
        if rest.known().is_some() {
            return whole;
        }
        // Strided layers nest quotients: div(div(a, b) + c, d) is div(a + b*c, b*d).
        if let Some((Atom::FloorDiv(a, b), c)) = rest.as_atom_and_constant()
            && let Some(both) = b.known().filter(|&b| b > 0).and_then(|b| b.checked_mul(divisor))
        {
            return whole + (a + b * c).floor_div(both);
        }
        whole + Size::from_atom(Atom::FloorDiv(rest, Size::new(divisor)))
    }

    /// The terms, with a non-zero constant as a term without factors.
    fn all_terms(&self) -> impl Iterator<Item = Term> {
        let (terms, constant) = self.parts();
        terms
            .iter()
            .cloned()
            .chain((constant != 0).then(|| Term { factors: Vec::new(), coefficient: constant }))
    }

    fn plus(&self, other: &Size) -> Size {
        match (self.known(), other.known()) {
            (Some(a), Some(b)) => Size::new(a.wrapping_add(b)),
            (_, Some(0)) => self.clone(),
            (Some(0), _) => other.clone(),
            _ => Size::from_terms(self.all_terms().chain(other.all_terms()).collect(), 0),
        }
    }

    fn minus(&self, other: &Size) -> Size {
        self.plus(&other.times(&Size::new(-1)))
    }

    fn times(&self, other: &Size) -> Size {
        match (self.known(), other.known()) {
            (Some(a), Some(b)) => Size::new(a.wrapping_mul(b)),
            (_, Some(1)) => self.clone(),
            (Some(1), _) => other.clone(),
            _ => {
                let mut terms = Vec::new();
                for a in self.all_terms() {
                    for mut term in other.all_terms() {
                        term.factors.extend_from_slice(&a.factors);
                        term.factors.sort();
                        term.coefficient = term.coefficient.wrapping_mul(a.coefficient);
                        terms.push(term);
                    }
                }
                Size::from_terms(terms, 0)
            }
        }
    }
}

fn gcd(positive: i64, other: i64) -> i64 {
    match other.rem_euclid(positive) {
        0 => positive,
        rest => gcd(rest, positive),
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $body:ident),*) => {$(
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Size;
            fn $method(self, other: T) -> Size {
                self.$body(&other.into())
            }
        }

        impl<T: Into<Size>> $trait<T> for &Size {
            type Output = Size;
            fn $method(self, other: T) -> Size {
                self.$body(&other.into())
            }
        }
    )*};
}

operators!(Add add plus, Sub sub minus, Mul mul times);

impl Neg for Size {
    type Output = Size;
    fn neg(self) -> Size {
        Size::ZERO.minus(&self)
    }
}

impl Neg for &Size {
    type Output = Size;
    fn neg(self) -> Size {
        Size::ZERO.minus(self)
    }
}

impl<T: Into<Size>> Sum<T> for Size {
    fn sum<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::ZERO, Add::add)
    }
}

impl<T: Into<Size>> Product<T> for Size {
    fn product<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::ONE, Mul::mul)
    }
}
