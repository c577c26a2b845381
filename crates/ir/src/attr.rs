use std::hash::{Hash, Hasher};

use regraft_tensor::{Bytes, DType, Shape, Tensor};

use crate::Name;

/// The value of a node's attribute. Floats compare by their bits.
#[derive(Clone, Debug)]
pub enum Attr {
    /// A byte string, which is usually text.
    String(Bytes),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f32),
    /// A boolean.
    Bool(bool),
    /// An element type.
    Type(DType),
    /// A shape without symbols.
    Shape(Shape),
    /// A tensor.
    Tensor(Box<Tensor>),
    /// A function of the module's library.
    Function(Box<FunctionRef>),
    /// Values of one kind.
    List(Vec<Attr>),
    /// In a function's body, the value of the function's attribute of this name.
    Placeholder(Name),
    /// An encoded `AttrValue` that none of the above can hold, kept so that it is written back.
    Opaque(Bytes),
}

/// A function's name, with the attributes that it is instantiated with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionRef {
    /// A key of [`Module::functions`](crate::Module::functions), or the name of an op.
    pub name: Name,
    /// Values for the function's attributes.
    pub attrs: Attrs,
}

impl Attr {
    /// The value as a `T`, if it is one.
    pub fn to<'a, T: FromAttr<'a>>(&'a self) -> Option<T> {
        T::from_attr(self)
    }

    /// Calls `visit` on every function that the value names, however deeply.
    pub fn for_each_function<'a>(&'a self, visit: &mut dyn FnMut(&'a FunctionRef)) {
        match self {
            Attr::Function(function) => {
                visit(function);
                function.attrs.iter().for_each(|(_, attr)| attr.for_each_function(visit));
            }
            Attr::List(items) => items.iter().for_each(|item| item.for_each_function(visit)),
            _ => {}
        }
    }
}

impl PartialEq for Attr {
    fn eq(&self, other: &Attr) -> bool {
        match (self, other) {
            (Attr::String(a), Attr::String(b)) | (Attr::Opaque(a), Attr::Opaque(b)) => a == b,
            (Attr::Int(a), Attr::Int(b)) => a == b,
            (Attr::Float(a), Attr::Float(b)) => a.to_bits() == b.to_bits(),
            (Attr::Bool(a), Attr::Bool(b)) => a == b,
            (Attr::Type(a), Attr::Type(b)) => a == b,
            (Attr::Shape(a), Attr::Shape(b)) => a == b,
            (Attr::Tensor(a), Attr::Tensor(b)) => a == b,
            (Attr::Function(a), Attr::Function(b)) => a == b,
            (Attr::List(a), Attr::List(b)) => a == b,
            (Attr::Placeholder(a), Attr::Placeholder(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Attr {}

impl Hash for Attr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Attr::String(bytes) | Attr::Opaque(bytes) => bytes.hash(state),
            Attr::Int(value) => value.hash(state),
            Attr::Float(value) => value.to_bits().hash(state),
            Attr::Bool(value) => value.hash(state),
            Attr::Type(dtype) => dtype.hash(state),
            Attr::Shape(shape) => shape.hash(state),
            Attr::Tensor(tensor) => tensor.hash(state),
            Attr::Function(function) => function.hash(state),
            Attr::List(items) => items.hash(state),
            Attr::Placeholder(name) => name.hash(state),
        }
    }
}

/// A Rust type that an [`Attr`] can be read as.
pub trait FromAttr<'a>: Sized {
    /// `None` if the attribute is of another kind.
    fn from_attr(attr: &'a Attr) -> Option<Self>;
}

macro_rules! conversions {
    ($($rust:ty: $variant:ident($value:ident) reads $read:expr $(, writes $write:expr)?;)*) => {$(
        impl<'a> FromAttr<'a> for $rust {
            fn from_attr(attr: &'a Attr) -> Option<Self> {
                let Attr::$variant($value) = attr else { return None };
                Some($read)
            }
        }

        $(impl<'a> From<$rust> for Attr {
            fn from($value: $rust) -> Attr {
                Attr::$variant($write)
            }
        })?
    )*};
}

conversions! {
    i64: Int(value) reads *value, writes value;
    f32: Float(value) reads *value, writes value;
    bool: Bool(value) reads *value, writes value;
    DType: Type(value) reads *value, writes value;
    Bytes: String(value) reads value.clone(), writes value;
    String: String(value) reads str::from_utf8(value).ok()?.to_owned(), writes value.into();
    &'a str: String(value) reads str::from_utf8(value).ok()?, writes value.to_owned().into();
    Shape: Shape(value) reads value.clone(), writes value;
    Tensor: Tensor(value) reads (**value).clone(), writes Box::new(value);
    FunctionRef: Function(value) reads (**value).clone(), writes Box::new(value);
    &'a Shape: Shape(value) reads value;
    &'a Tensor: Tensor(value) reads value;
    &'a FunctionRef: Function(value) reads value;
}

impl<'a, T: FromAttr<'a>> FromAttr<'a> for Vec<T> {
    fn from_attr(attr: &'a Attr) -> Option<Self> {
        let Attr::List(items) = attr else { return None };
        items.iter().map(T::from_attr).collect()
    }
}

impl<T: Into<Attr>> From<Vec<T>> for Attr {
    fn from(items: Vec<T>) -> Attr {
        Attr::List(items.into_iter().map(Into::into).collect())
    }
}

/// A node's attributes, sorted by name, exactly as its file has them: defaults are not filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Vec<(Name, Attr)>);

impl Attrs {
    /// No attributes.
    pub const fn new() -> Attrs {
        Attrs(Vec::new())
    }

    /// The attribute of this name.
    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.position(name).ok().map(|at| &self.0[at].1)
    }

    /// Sets an attribute, and returns the value that it had.
    pub fn insert(&mut self, name: impl Into<Name>, value: impl Into<Attr>) -> Option<Attr> {
        let name = name.into();
        match self.position(&name) {
            Ok(at) => Some(std::mem::replace(&mut self.0[at].1, value.into())),
            Err(at) => {
                self.0.insert(at, (name, value.into()));
                None
            }
        }
    }

    /// Removes an attribute, and returns its value.
    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        self.position(name).ok().map(|at| self.0.remove(at).1)
    }

    /// Removes the attributes for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&Name, &mut Attr) -> bool) {
        self.0.retain_mut(|(name, attr)| keep(name, attr));
    }

    /// The attributes in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Attr)> {
        self.0.iter().map(|(name, attr)| (name, attr))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name))
    }
}

/// Of two attributes with one name, the first is kept.
impl<N: Into<Name>, A: Into<Attr>> FromIterator<(N, A)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (N, A)>>(attrs: I) -> Attrs {
        let mut attrs: Vec<(Name, Attr)> =
            attrs.into_iter().map(|(name, attr)| (name.into(), attr.into())).collect();
        attrs.sort_by(|a, b| a.0.cmp(&b.0));
        attrs.dedup_by(|a, b| a.0 == b.0);
        Attrs(attrs)
    }
}
