//! The macro behind the views, and what its expansion calls.

use regraft_ir::{Attr, FromAttr};
pub use regraft_ir::{Node, Value, View};

pub use super::description::{Description, rebuild};
use crate::{attr, signature};

/// Declares typed views of ops: `Op | OtherOp (operand, list: Vec) { required: Type; optional: Type }`.
///
/// Names are the registry's; `field as "Name"` renames an attribute. At most one operand is a list.
/// Attributes that the operands determine are left out. A test that holds the declarations to the registry
/// comes with them, so a module has room for one use.
///
/// ```
/// regraft_ops::declare_views! {
///     Atan2 (y, x) {}
///     LRN (input) { ; depth_radius: i64, bias: f32, alpha: f32, beta: f32 }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! declare_views {
    ($($($op:ident)|+ ($($operands:tt)*) $attrs:tt)*) => {
        $($crate::declare_views!(@each [$($op)+] ($($operands)*) $attrs);)*

        #[test]
        fn views_agree_with_the_registry() {
            $($($op::DESCRIPTION.check();)+)*
        }
    };
    (@each [$($op:ident)+] $operands:tt $attrs:tt) => {
        $($crate::declare_views!(@one $op $operands $attrs);)+
    };
    (@one $op:ident ($($operand:ident $(: $list:ident)?),*) {
        $($required:ident $(as $required_name:literal)?: $required_type:ty),*
        $(; $($optional:ident $(as $optional_name:literal)?: $optional_type:ty),+)?
    }) => {
        #[doc = concat!("A node of TensorFlow's `", stringify!($op), "` op.")]
        #[derive(Clone, Debug, PartialEq)]
        #[allow(unreachable_pub, clippy::upper_case_acronyms)]
        pub struct $op {
            $(#[doc = "An operand."] pub $operand: $crate::declare_views!(@type $($list)?),)*
            $(#[doc = "An attribute."] pub $required: $required_type,)*
            $($(#[doc = "An attribute that has a default."] pub $optional: $optional_type,)+)?
        }

        #[allow(unreachable_pub, dead_code)]
        impl $op {
            /// Takes the operands, then the attributes that have no default.
            #[allow(clippy::new_without_default, clippy::too_many_arguments)]
            pub fn new($($operand: $crate::declare_views!(@type $($list)?),)* $($required: $required_type),*) -> $op {
                $op {
                    $($operand,)*
                    $($required,)*
                    $($($optional: $crate::views::declare::default(stringify!($op), $crate::declare_views!(@name $optional $($optional_name)?)),)+)?
                }
            }

            #[cfg(test)]
            const DESCRIPTION: $crate::views::declare::Description = $crate::views::declare::Description {
                op: stringify!($op),
                operands: &[$((stringify!($operand), <$crate::declare_views!(@type $($list)?) as $crate::views::declare::Operands>::IS_LIST)),*],
                required: &[$($crate::declare_views!(@name $required $($required_name)?)),*],
                optional: &[$($($crate::declare_views!(@name $optional $($optional_name)?)),+)?],
                rebuild: $crate::views::declare::rebuild::<$op>,
            };
        }

        impl $crate::views::declare::View for $op {
            const OP: &'static str = stringify!($op);

            fn from_node(node: &$crate::views::declare::Node) -> Option<$op> {
                if node.op != Self::OP {
                    return None;
                }
                let is_list = [$(<$crate::declare_views!(@type $($list)?) as $crate::views::declare::Operands>::IS_LIST),*];
                let _rest = &mut $crate::views::declare::Unread::new(node, &is_list)?;
                Some($op {
                    $($operand: $crate::views::declare::Operands::read(_rest),)*
                    $($required: $crate::views::declare::read(node, $crate::declare_views!(@name $required $($required_name)?))?,)*
                    $($($optional: $crate::views::declare::read(node, $crate::declare_views!(@name $optional $($optional_name)?))?,)+)?
                })
            }

            fn into_node(self) -> $crate::views::declare::Node {
                let node = $crate::views::declare::Node::new(Self::OP, []);
                $(let node = $crate::views::declare::Operands::write(self.$operand, node);)*
                $(let node = node.with_attr($crate::declare_views!(@name $required $($required_name)?), self.$required);)*
                $($(
                    let name = $crate::declare_views!(@name $optional $($optional_name)?);
                    let node = $crate::views::declare::write_unless_default(node, name, self.$optional.into());
                )+)?
                node
            }
        }
    };
    (@type) => { $crate::views::declare::Value };
    (@type Vec) => { Vec<$crate::views::declare::Value> };
    (@name $field:ident) => { stringify!($field) };
    (@name $field:ident $name:literal) => { $name };
}

/// The operands that a view has yet to read.
pub struct Unread<'a> {
    operands: &'a [Value],
    list_length: usize,
}

impl<'a> Unread<'a> {
    /// `None` unless the node has the right number of operands for fields that are lists or single values.
    pub fn new(node: &'a Node, is_list: &[bool]) -> Option<Unread<'a>> {
        let singles = is_list.iter().filter(|&&is_list| !is_list).count();
        let list_length = node.operands.len().checked_sub(singles)?;
        (list_length == 0 || singles < is_list.len())
            .then_some(Unread { operands: &node.operands, list_length })
    }

    fn take(&mut self, count: usize) -> &'a [Value] {
        let (taken, rest) = self.operands.split_at(count);
        self.operands = rest;
        taken
    }
}

/// A view's field for one named input.
pub trait Operands {
    const IS_LIST: bool;

    fn read(unread: &mut Unread<'_>) -> Self;

    fn write(self, node: Node) -> Node;
}

impl Operands for Value {
    const IS_LIST: bool = false;

    fn read(unread: &mut Unread<'_>) -> Value {
        unread.take(1)[0]
    }

    fn write(self, mut node: Node) -> Node {
        node.operands.push(self);
        node
    }
}

impl Operands for Vec<Value> {
    const IS_LIST: bool = true;

    fn read(unread: &mut Unread<'_>) -> Vec<Value> {
        unread.take(unread.list_length).to_vec()
    }

    fn write(self, mut node: Node) -> Node {
        node.operands.extend(self);
        node
    }
}

pub fn read<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Option<T> {
    attr(node, name)?.to()
}

pub fn default<T: FromAttr<'static>>(op: &str, name: &str) -> T {
    signature(op).and_then(|signature| signature.default(name)?.to()).expect("views agree with the registry")
}

/// Older releases refuse attributes that they do not know, even at their defaults.
pub fn write_unless_default(node: Node, name: &str, value: Attr) -> Node {
    if attr(&node, name) == Some(&value) { node } else { node.with_attr(name, value) }
}
