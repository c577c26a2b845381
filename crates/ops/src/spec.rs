//! What regraft knows of an op beyond its signature, and the registry that holds it.

use std::sync::LazyLock;

use regraft_ir::Node;
use regraft_prim::Value;
use regraft_tensor::{Shape, Tensor};
use rustc_hash::FxHashMap;

use crate::{Effects, Lowered, Lowering};

/// Gives the shape of each result where no lowering does. Results past the last shape are unknown.
pub type ShapeRule = fn(&mut Lowering<'_>) -> Lowered<Vec<Shape>>;

/// Computes a node's results from its operands, of which there are as many as its signature has.
pub type Computation = fn(&Node, &[Tensor]) -> Lowered<Vec<Tensor>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Lower {
    One(fn(&mut Lowering<'_>) -> Lowered<Value>),
    Many(fn(&mut Lowering<'_>) -> Lowered<Vec<Value>>),
}

/// The meaning of an op. Its lowering is at once its shape rule, its evaluation and its compiled form.
///
/// ```
/// use regraft_ir::Node;
/// use regraft_ops::{OpSpec, evaluate, register_ops};
/// use regraft_tensor::Tensor;
///
/// register_ops! {
///     "Double" => OpSpec::one(|cx| {
///         let x = cx.operand(0)?;
///         cx.add(x, x)
///     });
/// }
///
/// let doubled = evaluate(&Node::new("Double", []), &[Tensor::scalar(21i32)]);
/// assert_eq!(doubled, Ok(vec![Tensor::scalar(42i32)]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct OpSpec {
    names: &'static [&'static str],
    pub(crate) lower: Option<Lower>,
    pub(crate) compute: Option<Computation>,
    pub(crate) shapes: Option<ShapeRule>,
    pub(crate) effects: Option<Effects>,
    pub(crate) forwards: bool,
}

inventory::collect!(OpSpec);

impl OpSpec {
    /// An op without a lowering.
    pub const OPAQUE: OpSpec =
        OpSpec { names: &[], lower: None, compute: None, shapes: None, effects: None, forwards: false };

    /// An op without state that makes no sense as a kernel: it works on strings, or its data decides its sizes.
    /// It can be folded and interpreted, and needs a rule for its [`shapes`](OpSpec::shapes).
    pub const fn computed(compute: Computation) -> OpSpec {
        OpSpec::OPAQUE.or_computed(compute)
    }

    /// Adds a way to compute the nodes for which the lowering is [unsupported](crate::LowerError::Unsupported).
    pub const fn or_computed(self, compute: Computation) -> OpSpec {
        OpSpec { compute: Some(compute), ..self }
    }

    /// An op that lowers to one result.
    pub const fn one(lower: fn(&mut Lowering<'_>) -> Lowered<Value>) -> OpSpec {
        OpSpec { lower: Some(Lower::One(lower)), ..OpSpec::OPAQUE }
    }

    /// An op that lowers to any number of results.
    pub const fn many(lower: fn(&mut Lowering<'_>) -> Lowered<Vec<Value>>) -> OpSpec {
        OpSpec { lower: Some(Lower::Many(lower)), ..OpSpec::OPAQUE }
    }

    /// Adds a rule for the nodes that do not lower, such as those with an operand of unknown rank.
    pub const fn shapes(self, rule: ShapeRule) -> OpSpec {
        OpSpec { shapes: Some(rule), ..self }
    }

    /// States the effects. Otherwise the signature decides; a custom op is pure if it lowers, else unknown.
    pub const fn effects(self, effects: Effects) -> OpSpec {
        OpSpec { effects: Some(effects), ..self }
    }

    /// Says that each result is the operand at its position, so that all that is known of one holds for the other.
    pub const fn forwards(self) -> OpSpec {
        OpSpec { forwards: true, ..self }
    }

    #[doc(hidden)]
    pub const fn named(self, names: &'static [&'static str]) -> OpSpec {
        OpSpec { names, ..self }
    }
}

/// Registers [`OpSpec`]s under the names of their ops. A name may be registered once in a program.
#[macro_export]
macro_rules! register_ops {
    ($($($name:literal)|+ => $spec:expr;)*) => {
        $($crate::inventory::submit! { $spec.named(&[$($name),+]) })*
    };
}

static SPECS: LazyLock<FxHashMap<&'static str, &'static OpSpec>> = LazyLock::new(|| {
    let mut specs = FxHashMap::default();
    for spec in inventory::iter::<OpSpec> {
        for &name in spec.names {
            assert!(specs.insert(name, spec).is_none(), "the op `{name}` is registered twice");
        }
    }
    specs
});

pub(crate) fn spec(op: &str) -> Option<&'static OpSpec> {
    SPECS.get(op).copied().or_else(|| Some(&crate::custom::definition(op)?.1))
}

/// Whether an op has a lowering, so that it can be evaluated and compiled.
pub fn has_lowering(op: &str) -> bool {
    spec(op).is_some_and(|spec| spec.lower.is_some())
}

/// Whether [`evaluate`](crate::evaluate) knows an op.
pub fn can_evaluate(op: &str) -> bool {
    spec(op).is_some_and(|spec| spec.lower.is_some() || spec.compute.is_some())
}

/// The ops that can be evaluated, sorted.
pub fn evaluated_ops() -> Vec<&'static str> {
    let mut ops: Vec<_> = SPECS.keys().copied().filter(|op| can_evaluate(op)).collect();
    ops.sort_unstable();
    ops
}
