//! Element types of a rule's terms: which must be equal, and what each may be.

use std::fmt;

use regraft_tensor::DType;

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Types(u64);

type Family = (&'static str, fn(DType) -> bool);

const FAMILIES: [Family; 3] =
    [("floating", DType::is_float), ("integer", DType::is_integer), ("complex", DType::is_complex)];

impl Types {
    pub(super) const NONE: Types = Types(0);

    /// What a rule can work on: all but handles.
    pub(super) fn any() -> Types {
        Types::such_that(|dtype| dtype != DType::Unknown && !dtype.is_handle())
    }

    pub(super) fn only(dtype: DType) -> Types {
        Types(1 << dtype.number())
    }

    pub(super) fn such_that(belongs: impl Fn(DType) -> bool) -> Types {
        DType::ALL
            .iter()
            .filter(|&&dtype| belongs(dtype))
            .fold(Types::NONE, |all, &dtype| all.or(Types::only(dtype)))
    }

    pub(super) fn named(name: &str) -> Option<Types> {
        let family = FAMILIES.iter().find(|(family, _)| *family == name);
        family
            .map(|(_, belongs)| Types::such_that(belongs))
            .or_else(|| DType::from_name(name).map(Types::only))
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        Types::any().iter().map(DType::name).chain(FAMILIES.map(|(name, _)| name))
    }

    pub(super) fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    pub(super) fn and(self, other: Types) -> Types {
        Types(self.0 & other.0)
    }

    pub(super) fn contains(self, dtype: DType) -> bool {
        self.and(Types::only(dtype)) != Types::NONE
    }

    pub(super) fn iter(self) -> impl Iterator<Item = DType> {
        DType::ALL.iter().copied().filter(move |&dtype| self.contains(dtype))
    }
}

/// As a rule would spell it.
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut rest, mut names) = (*self, Vec::new());
        for (name, belongs) in FAMILIES {
            let family = Types::such_that(belongs);
            if rest.and(family) == family {
                rest.0 &= !family.0;
                names.push(name);
            }
        }
        names.extend(rest.iter().map(DType::name));
        f.write_str(&if names.is_empty() { "of no type".into() } else { names.join("|") })
    }
}

/// The element type of some terms, which is settled at each match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TypeVar(usize);

/// Classes of type variables that are equal.
#[derive(Debug, Default)]
pub(super) struct Typing {
    /// For each variable, its class, and what the class may be.
    variables: Vec<(TypeVar, Types)>,
}

impl Typing {
    pub(super) fn fresh(&mut self, types: Types) -> TypeVar {
        let variable = TypeVar(self.variables.len());
        self.variables.push((variable, types));
        variable
    }

    /// The one variable that stands for all that are equal to this one.
    pub(super) fn class(&self, variable: TypeVar) -> TypeVar {
        self.variables[variable.0].0
    }

    pub(super) fn types(&self, variable: TypeVar) -> Types {
        self.variables[variable.0].1
    }

    /// Makes two variables equal, or returns what each may be if they cannot agree.
    pub(super) fn unify(&mut self, a: TypeVar, b: TypeVar) -> Result<(), [Types; 2]> {
        let (classes, types) = ([a, b].map(|one| self.class(one)), [a, b].map(|one| self.types(one)));
        let common = types[0].and(types[1]);
        if common == Types::NONE {
            return Err(types);
        }
        let members = self.variables.iter_mut().filter(|(class, _)| classes.contains(class));
        members.for_each(|member| *member = (classes[0], common));
        Ok(())
    }
}
