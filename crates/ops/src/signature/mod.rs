//! What each op takes and gives, as recorded from real TensorFlow releases.

mod check;
mod kernel;
mod parse;
mod record;
mod release;
#[cfg(test)]
mod tests;

use regraft_ir::{Attr, Attrs, Diagnostic, Node, Result};
use regraft_tensor::DType;

pub use kernel::TypeSet;
pub use record::RECORD_MARK;
pub use release::{Header, Release};

/// The most operands or results that a count attribute may stand for.
const MAX_LIST: usize = 1 << 20;

/// TensorFlow 2.21, whose signatures say what a graph's nodes mean.
pub static REGISTRY: Release = Release::new(include_str!("../../data/tf-2.21.txt"));

/// The signature of an op, unless it is a function's name or a custom op that this program does not define.
pub fn signature(op: &str) -> Option<&'static Signature> {
    REGISTRY.signature(op).or_else(|| Some(&crate::custom::definition(op)?.0))
}

/// A node's attribute, or else its op's default for it.
pub fn attr<'a>(node: &'a Node, name: &str) -> Option<&'a Attr> {
    node.attrs.get(name).or_else(|| signature(&node.op)?.default(name))
}

/// One op of one [`Release`].
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// The op's name.
    pub name: &'static str,
    /// Its named inputs. One of them may stand for several operands.
    pub operands: Vec<Arg>,
    /// Its named outputs. One of them may stand for several results.
    pub results: Vec<Arg>,
    /// Its attributes.
    pub attrs: Vec<AttrDef>,
    /// TensorFlow's own flag, which some ops that write (such as `Assign`) lack.
    pub is_stateful: bool,
    /// TensorFlow's own flag for ops whose operands may be swapped.
    pub is_commutative: bool,
    /// Graphs of this GraphDef version or a later one may not use the op.
    pub retired_in: Option<i32>,
    /// The kernels that a node may use, each of which serves the nodes that are within all of its sets.
    /// In a record they are the CPU's.
    pub kernels: Vec<Vec<TypeSet>>,
    /// Its GPU kernels, if the release's are known.
    pub gpu_kernels: Vec<Vec<TypeSet>>,
    /// Whether only its name is known, so that a node may have any attributes.
    pub is_opaque: bool,
}

/// A named input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg {
    /// Its name.
    pub name: &'static str,
    /// Where its element type comes from.
    pub element: ArgType,
    /// The attribute that says how many values of that one type it stands for.
    pub count: Option<&'static str>,
    /// Whether it is a reference to a variable.
    pub is_ref: bool,
}

/// Where an [`Arg`] gets its element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgType {
    /// It is always this.
    Fixed(DType),
    /// From the attribute of this name.
    Attr(&'static str),
    /// It stands for one value for each type in the list attribute of this name.
    List(&'static str),
}

/// What an attribute may hold.
#[derive(Clone, Debug)]
pub struct AttrDef {
    /// Its name.
    pub name: &'static str,
    /// The kind of its value, or of each of its items.
    pub kind: AttrKind,
    /// Whether it is a list.
    pub is_list: bool,
    /// The types or strings that it is limited to.
    pub allowed: Option<Vec<Attr>>,
    /// The least value of an integer, or the least length of a list.
    pub minimum: Option<i64>,
    /// What it holds when a node leaves it out.
    pub default: Option<Attr>,
}

/// The kinds of [`Attr`] that a signature can ask for, each named after its variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AttrKind {
    String,
    Int,
    Float,
    Bool,
    Type,
    Shape,
    Tensor,
    Function,
}

impl Arg {
    /// The attribute that decides how many values this stands for, unless it is always one.
    pub fn length_attr(&self) -> Option<&'static str> {
        match self.element {
            ArgType::List(attr) => Some(attr),
            _ => self.count,
        }
    }

    /// The attribute that holds its element type or types.
    pub fn type_attr(&self) -> Option<&'static str> {
        match self.element {
            ArgType::Fixed(_) => None,
            ArgType::Attr(attr) | ArgType::List(attr) => Some(attr),
        }
    }
}

impl Signature {
    /// The definition of an attribute.
    pub fn attr_def(&self, name: &str) -> Option<&AttrDef> {
        self.attrs.iter().find(|def| def.name == name)
    }

    /// What an attribute holds when a node leaves it out.
    pub fn default(&self, name: &str) -> Option<&Attr> {
        self.attr_def(name)?.default.as_ref()
    }

    /// An attribute from `attrs`, or else its default.
    pub fn value<'a>(&'a self, attrs: &'a Attrs, name: &str) -> Option<&'a Attr> {
        attrs.get(name).or_else(|| self.default(name))
    }

    /// The element type of each operand, and whether it must be a reference.
    /// A type that a function leaves to its caller is [`DType::Unknown`].
    pub fn operand_types(&self, attrs: &Attrs) -> Result<Vec<(DType, bool)>> {
        self.flat_types(&self.operands, attrs)
    }

    /// The element type of each result, and whether it is a reference.
    pub fn result_types(&self, attrs: &Attrs) -> Result<Vec<(DType, bool)>> {
        self.flat_types(&self.results, attrs)
    }

    /// The flat port of item `index` of the output `name`, as in a function body's `node:name:index`.
    pub fn result_port(&self, attrs: &Attrs, name: &str, index: usize) -> Option<usize> {
        let mut first = 0;
        for arg in &self.results {
            let length = self.length(arg, attrs).ok()?;
            if arg.name == name {
                return (index < length).then(|| first + index);
            }
            first += length;
        }
        None
    }

    /// The output that a flat port belongs to, and its index within that output.
    pub fn result_at(&self, attrs: &Attrs, port: usize) -> Option<(&Arg, usize)> {
        self.arg_at(&self.results, attrs, port)
    }

    /// The input that an operand belongs to, and its index within that input.
    pub fn operand_at(&self, attrs: &Attrs, position: usize) -> Option<(&Arg, usize)> {
        self.arg_at(&self.operands, attrs, position)
    }

    fn arg_at<'a>(&self, args: &'a [Arg], attrs: &Attrs, mut index: usize) -> Option<(&'a Arg, usize)> {
        for arg in args {
            match index.checked_sub(self.length(arg, attrs).ok()?) {
                Some(rest) => index = rest,
                None => return Some((arg, index)),
            }
        }
        None
    }

    fn flat_types(&self, args: &[Arg], attrs: &Attrs) -> Result<Vec<(DType, bool)>> {
        let mut types = Vec::with_capacity(args.len());
        for arg in args {
            let dtype = match arg.element {
                ArgType::Fixed(dtype) => dtype,
                ArgType::Attr(name) => self.as_type(name, self.required(attrs, name)?)?,
                ArgType::List(name) => {
                    for item in self.list(attrs, name)? {
                        types.push((self.as_type(name, item)?, arg.is_ref));
                    }
                    continue;
                }
            };
            types.extend(std::iter::repeat_n((dtype, arg.is_ref), self.length(arg, attrs)?));
        }
        Ok(types)
    }

    /// How many values an input or output stands for.
    fn length(&self, arg: &Arg, attrs: &Attrs) -> Result<usize> {
        if let ArgType::List(name) = arg.element {
            return Ok(self.list(attrs, name)?.len());
        }
        let Some(name) = arg.count else { return Ok(1) };
        let count = self.required(attrs, name)?.to::<i64>().and_then(|count| usize::try_from(count).ok());
        count
            .filter(|&count| count <= MAX_LIST)
            .ok_or_else(|| self.bad_attr(name, format!("must be a count from 0 to {MAX_LIST}")))
    }

    fn list<'a>(&'a self, attrs: &'a Attrs, name: &str) -> Result<&'a [Attr]> {
        match self.required(attrs, name)? {
            Attr::List(items) => Ok(items),
            // Old writers leave an empty list's value unset.
            Attr::Opaque(encoded) if encoded.is_empty() => Ok(&[]),
            _ => Err(self.bad_attr(name, "must be a list of types")),
        }
    }

    fn as_type(&self, name: &str, value: &Attr) -> Result<DType> {
        match value {
            Attr::Type(dtype) => Ok(*dtype),
            Attr::Placeholder(_) | Attr::Opaque(_) => Ok(DType::Unknown),
            _ => Err(self.bad_attr(name, "must be a type")),
        }
    }

    fn required<'a>(&'a self, attrs: &'a Attrs, name: &str) -> Result<&'a Attr> {
        self.value(attrs, name).ok_or_else(|| {
            let strays = self.unknown_attrs(attrs).map(|(name, _)| name);
            let typo =
                regraft_ir::near_names(name, strays).first().map(|stray| format!("is `{stray}` meant?"));
            Diagnostic::new(380, format!("`{}` needs the attribute `{name}`", self.name)).maybe_help(typo)
        })
    }

    fn bad_attr(&self, name: &str, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(381, format!("attribute `{name}` of `{}` {problem}", self.name))
    }
}
