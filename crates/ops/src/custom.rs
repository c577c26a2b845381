//! Ops that a plugin defines.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regraft_ir::{Attr, Diagnostic, FunctionRef, Result};
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use crate::signature::{Arg, ArgType, AttrDef, AttrKind, REGISTRY};
use crate::{Effects, OpSpec, Signature};

/// Defines an op that TensorFlow does not have: its signature, its [`OpSpec`], and a view of the same name.
///
/// ```
/// use regraft_ir::{NodeId, View};
/// use regraft_ops::{OpSpec, custom_op, evaluate};
/// use regraft_tensor::Tensor;
///
/// custom_op! {
///     /// Multiplies by a number.
///     pub Scale(x: T) -> (y: T) { factor: f32 = 2.0 } where T: f32 | f64 => OpSpec::one(|cx| {
///         let x = cx.operand(0)?;
///         let factor = cx.like(x, cx.attr::<f32>("factor")?.into())?;
///         cx.mul(x, factor)
///     })
/// }
///
/// let node = Scale { x: NodeId::new(0).result(0), factor: 3.0 }.into_node();
/// assert_eq!(evaluate(&node, &[Tensor::scalar(5f32)]), Ok(vec![Tensor::scalar(15f32)]));
/// ```
///
/// | an operand or a result | is |
/// |---|---|
/// | `x: i32` | of that element type |
/// | `x: T` | of the type in the attribute `T`, which `where T: f32 \| f64` or `where T: any` declares |
/// | `xs: [T; N]` | as many of one type as the attribute `N` says |
/// | `xs: [Ts]` | one for each type in the attribute `Ts` |
///
/// The attributes in braces are the view's other fields. At most one operand is a list.
#[macro_export]
macro_rules! custom_op {
    (
        $(#[$meta:meta])*
        $vis:vis $op:ident ($($operand:ident: $operand_type:tt),* $(,)?)
        -> ($($result:ident: $result_type:tt),* $(,)?)
        $({ $($attr:ident: $attr_type:ty $(= $default:expr)?),* $(,)? })?
        $(where $($variable:ident: $($allowed:ident)|+),+)?
        => $spec:expr $(;)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        $vis struct $op {
            $(#[doc = "An operand."] $vis $operand: $crate::custom_op!(@field $operand_type),)*
            $($(#[doc = "An attribute."] $vis $attr: $attr_type,)*)?
        }

        const _: () = {
            use $crate::custom::expansion as __x;

            impl __x::View for $op {
                const OP: &'static str = stringify!($op);

                fn from_node(node: &__x::Node) -> Option<$op> {
                    if node.op != Self::OP {
                        return None;
                    }
                    let is_list = [$(<$crate::custom_op!(@field $operand_type) as __x::Operands>::IS_LIST),*];
                    let _rest = &mut __x::Unread::new(node, &is_list)?;
                    Some($op {
                        $($operand: __x::Operands::read(_rest),)*
                        $($($attr: $crate::attr(node, stringify!($attr))?.to()?,)*)?
                    })
                }

                fn into_node(self) -> __x::Node {
                    let node = __x::Node::new(Self::OP, []);
                    $(let node = __x::Operands::write(self.$operand, node);)*
                    node$($(.with_attr(stringify!($attr), self.$attr))*)?
                }
            }

            $crate::inventory::submit! {
                $crate::custom::CustomOp {
                    name: stringify!($op),
                    operands: &[$((stringify!($operand), $crate::custom_op!(@type $operand_type))),*],
                    results: &[$((stringify!($result), $crate::custom_op!(@type $result_type))),*],
                    attrs: || vec![$($(
                        $crate::custom::attr_def::<$attr_type>(stringify!($attr), None$(.or(Some($default)))?)
                    ),*)?],
                    variables: &[$($((stringify!($variable), &[$(stringify!($allowed)),+])),+)?],
                    spec: $spec,
                }
            }
        };
    };
    (@field [$($list:tt)*]) => { Vec<$crate::custom::expansion::Value> };
    (@field $single:ident) => { $crate::custom::expansion::Value };
    (@type [$element:ident; $count:ident]) => {
        $crate::custom::Declared::Counted(stringify!($element), stringify!($count))
    };
    (@type [$types:ident]) => { $crate::custom::Declared::Mixed(stringify!($types)) };
    (@type $element:ident) => { $crate::custom::Declared::One(stringify!($element)) };
}

/// What the expansion of [`custom_op!`] names from elsewhere.
pub mod expansion {
    pub use regraft_ir::{Node, Value, View};

    pub use crate::views::declare::{Operands, Unread};
}

/// A [`custom_op!`] as it was written.
pub struct CustomOp {
    pub name: &'static str,
    pub operands: &'static [(&'static str, Declared)],
    pub results: &'static [(&'static str, Declared)],
    pub attrs: fn() -> Vec<AttrDef>,
    pub variables: &'static [(&'static str, &'static [&'static str])],
    pub spec: OpSpec,
}

inventory::collect!(CustomOp);

/// `T`, `[T; N]` or `[Ts]`.
#[derive(Clone, Copy)]
pub enum Declared {
    One(&'static str),
    Counted(&'static str, &'static str),
    Mixed(&'static str),
}

/// A Rust type that a custom op's attribute can have.
pub trait AttrType: Into<Attr> {
    const KIND: AttrKind;
    const IS_LIST: bool = false;
}

macro_rules! attr_types {
    ($($rust:ty: $kind:ident),*) => {$(
        impl AttrType for $rust {
            const KIND: AttrKind = AttrKind::$kind;
        }

        impl AttrType for Vec<$rust> {
            const KIND: AttrKind = AttrKind::$kind;
            const IS_LIST: bool = true;
        }
    )*};
}

attr_types! {
    i64: Int, f32: Float, bool: Bool, String: String, Bytes: String,
    DType: Type, Shape: Shape, Tensor: Tensor, FunctionRef: Function
}

/// An attribute that may hold any `T`.
pub fn attr_def<T: AttrType>(name: &'static str, default: Option<T>) -> AttrDef {
    let default = default.map(Into::into);
    AttrDef { name, kind: T::KIND, is_list: T::IS_LIST, allowed: None, minimum: None, default }
}

impl CustomOp {
    fn define(&self) -> Result<(Signature, OpSpec), String> {
        if REGISTRY.signature(self.name).is_some() {
            return Err("TensorFlow has an op of that name".into());
        }
        let mut attrs = (self.attrs)();
        for &(name, allowed) in self.variables {
            let dtype = |name: &&str| {
                DType::from_name(name).map(Attr::Type).ok_or(format!("`{name}` is not an element type"))
            };
            let allowed = (allowed != ["any"]).then(|| allowed.iter().map(dtype).collect()).transpose()?;
            attrs.push(AttrDef { allowed, ..attr_def::<DType>(name, None) });
        }
        let mut args = |declared: &[(&'static str, Declared)]| -> Result<Vec<Arg>, String> {
            declared.iter().map(|&(name, declared)| arg(name, declared, &mut attrs)).collect()
        };
        let (operands, results) = (args(self.operands)?, args(self.results)?);
        if operands.iter().filter_map(Arg::length_attr).count() > 1 {
            return Err("more than one of its operands is a list".into());
        }
        let unstated = if self.spec.lower.is_some() { Effects::NONE } else { Effects::UNKNOWN };
        let effects = self.spec.effects.unwrap_or(unstated);
        if self.spec.lower.is_some() && (effects.reads || effects.writes || effects.random || effects.io) {
            return Err(
                "a lowering computes from its operands alone, so its only effect can be to check".into()
            );
        }
        let signature = Signature {
            name: self.name,
            operands,
            results,
            attrs,
            is_stateful: !effects.is_pure(),
            kernels: vec![Vec::new()],
            ..Default::default()
        };
        Ok((signature, self.spec.effects(effects)))
    }
}

/// Adds to `attrs` the length of a list, unless it is declared.
fn arg(name: &'static str, declared: Declared, attrs: &mut Vec<AttrDef>) -> Result<Arg, String> {
    let element = |attrs: &[AttrDef], element: &'static str| {
        let is_attr =
            attrs.iter().any(|def| def.name == element && def.kind == AttrKind::Type && !def.is_list);
        let found = if is_attr {
            Some(ArgType::Attr(element))
        } else {
            DType::from_name(element).map(ArgType::Fixed)
        };
        found.ok_or(format!(
            "`{element}`, the type of `{name}`, is neither an element type nor declared by `where`"
        ))
    };
    let (element, count, implied) = match declared {
        Declared::One(of) => (element(attrs, of)?, None, None),
        Declared::Counted(of, count) => {
            (element(attrs, of)?, Some(count), Some(attr_def::<i64>(count, None)))
        }
        Declared::Mixed(types) => (ArgType::List(types), None, Some(attr_def::<Vec<DType>>(types, None))),
    };
    attrs.extend(implied.filter(|implied| attrs.iter().all(|def| def.name != implied.name)));
    Ok(Arg { name, element, count, is_ref: false })
}

type Definitions = BTreeMap<&'static str, Result<(Signature, OpSpec), String>>;

fn define_all<'a>(ops: impl IntoIterator<Item = &'a CustomOp>) -> Definitions {
    let mut all = Definitions::new();
    for op in ops {
        let definition =
            if all.contains_key(op.name) { Err("it is defined twice".into()) } else { op.define() };
        all.insert(op.name, definition);
    }
    all
}

static DEFINITIONS: LazyLock<Definitions> = LazyLock::new(|| define_all(inventory::iter::<CustomOp>));

/// A definition that [`custom_ops`] refuses does not count.
pub(crate) fn definition(op: &str) -> Option<&'static (Signature, OpSpec)> {
    DEFINITIONS.get(op)?.as_ref().ok()
}

/// The sorted names of the program's [`custom_op!`]s, or what is wrong with one of them.
pub fn custom_ops() -> Result<Vec<&'static str>> {
    let names = DEFINITIONS.iter().map(|(&name, definition)| match definition {
        Ok(_) => Ok(name),
        Err(problem) => Err(Diagnostic::new(390, format!("cannot define the custom op `{name}`: {problem}"))
            .help("change its `custom_op!` in the plugin")),
    });
    names.collect()
}

#[cfg(test)]
mod tests {
    use regraft_ir::{NodeId, View, text};

    use super::*;
    use crate::{TensorFlow, effects, infer_types};

    custom_op! {
        Deal(cards: [T; N], seed: i64) -> (hands: [T; players], rest: kind) { players: i64, kind: DType = DType::U8 }
        where T: any => OpSpec::OPAQUE.shapes(|cx| Ok(vec![cx.shape(0)]))
    }

    #[test]
    fn a_signature_has_lists_and_defaults_and_an_opaque_op_may_do_anything() {
        let source = "graph(%a: f32[3], %s: i64[]) {\n %d = Deal(%a, %a, %s) {players = 2}\n fetch %d\n}";
        let mut module = text::parse(source, &TensorFlow).unwrap();
        infer_types(&mut module).unwrap();
        let node = &module.main[module.main.find("d").unwrap()];
        let types: Vec<_> = node.results.iter().map(ToString::to_string).collect();
        assert_eq!(types, ["f32[3]", "f32[*]", "u8[*]"]);
        assert_eq!(effects(&module, node), Effects::UNKNOWN);

        let [a, seed] = [0, 1].map(|index| NodeId::new(index).result(0));
        assert_eq!(
            Deal::from_node(node),
            Some(Deal { cards: vec![a, a], seed, players: 2, kind: DType::U8 })
        );
        let error = text::parse(&source.replace("%s) {p", "%a) {p"), &TensorFlow).unwrap_err();
        assert_eq!(error.message(), "operand `seed` of `Deal` must be i64, not f32");
    }

    #[test]
    fn mistaken_definitions_are_refused() {
        let op = |name| CustomOp {
            name,
            operands: &[],
            results: &[],
            attrs: Vec::new,
            variables: &[],
            spec: OpSpec::OPAQUE,
        };
        let ops = [
            op("Relu"),
            op("Twin"),
            op("Twin"),
            CustomOp { operands: &[("x", Declared::One("T"))], ..op("Undeclared") },
            CustomOp { variables: &[("T", &["f23"])], ..op("Misspelt") },
            CustomOp { operands: &[("a", Declared::Mixed("A")), ("b", Declared::Mixed("B"))], ..op("Lists") },
            CustomOp { spec: OpSpec::one(|cx| cx.operand(0)).effects(Effects::RANDOM), ..op("Noise") },
        ];
        let problems =
            define_all(&ops).into_iter().map(|(name, result)| format!("{name}: {}\n", result.unwrap_err()));
        insta::assert_snapshot!(problems.collect::<String>(), @r"
        Lists: more than one of its operands is a list
        Misspelt: `f23` is not an element type
        Noise: a lowering computes from its operands alone, so its only effect can be to check
        Relu: TensorFlow has an op of that name
        Twin: it is defined twice
        Undeclared: `T`, the type of `x`, is neither an element type nor declared by `where`
        ");
    }
}
