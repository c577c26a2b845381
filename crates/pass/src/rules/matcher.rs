//! Finds a pattern at a node. Where the ops are right and something else is not, it says what.

use regraft_ir::{Attr, Graph, Node, NodeId, Value};
use regraft_ops::Signature;
use regraft_tensor::{DType, Shape, Tensor};

use super::call::follows_operands;
use super::literal::Literal;
use super::shapes::{is_elementwise, is_same_shape};
use super::types::TypeVar;
use super::{Call, Form, PatternRule, Setting, Term};
use crate::{Outcome, Patch, is_pure, skip};

/// How many orders of commuting operands are tried at one node.
const MAX_ORDERS: usize = 1024;

/// One way in which a pattern lies over the graph.
#[derive(Clone, Default)]
pub(super) struct Match<'a> {
    pub values: Vec<(&'a str, Value)>,
    pub captures: Vec<(&'a str, &'a Attr)>,
    /// By class.
    pub dtypes: Vec<(TypeVar, DType)>,
    /// The nodes of the pattern's ops, root first.
    pub nodes: Vec<NodeId>,
    objections: Vec<String>,
}

/// A term that has yet to be laid over a value.
#[derive(Clone, Copy)]
struct Goal<'a> {
    term: &'a Term,
    value: Value,
    /// Whether every op from here to the root works element by element.
    is_under_elementwise: bool,
    /// Whether a tensor that repeats a number does here what that number would.
    takes_splat: bool,
}

struct Matcher<'a, 'p> {
    rule: &'a PatternRule,
    graph: &'a Graph,
    patch: &'p Patch<'p>,
}

/// The matches at the patch's root; a skip if there are only near misses.
pub(super) fn matches<'a, 'g: 'a>(rule: &'a PatternRule, patch: &Patch<'g>) -> Outcome<Vec<Match<'a>>> {
    let (graph, value) = (patch.graph(), patch.root().result(0));
    if !has_ops(&rule.pattern, graph, value) {
        return Ok(Vec::new());
    }
    let matcher = Matcher { rule, graph, patch };
    let root = Goal { term: &rule.pattern, value, is_under_elementwise: true, takes_splat: false };
    let (mut open, mut found) = (vec![(Match::default(), vec![root])], Vec::new());
    while let Some((mut state, mut goals)) = open.pop().filter(|_| found.len() < MAX_ORDERS) {
        while let Some(goal) = goals.pop() {
            let mut orders = matcher.visit(goal, &mut state).into_iter();
            let first = orders.next().unwrap_or_default();
            open.extend(orders.map(|other| (state.clone(), [&goals[..], &other].concat())));
            goals.extend(first);
        }
        found.push(state);
    }
    match found.iter().min_by_key(|state| state.objections.len()).and_then(|best| best.objections.first()) {
        Some(objection) => skip(objection.clone()),
        None => Ok(found.into_iter().filter(|state| state.objections.is_empty()).collect()),
    }
}

/// Whether the graph has the pattern's ops and constants in their places, whatever else it has.
fn has_ops(term: &Term, graph: &Graph, value: Value) -> bool {
    let node = &graph[value.node];
    match &term.form {
        Form::Any | Form::AnyConstant => true,
        Form::Literal(_) => node.op == "Const",
        Form::Call(call) => {
            call.port == value.port as usize
                && call.port < node.results.len()
                && orders(call, graph, node).next().is_some()
        }
    }
}

/// The orders of a node's operands in which they have the ops of the call's.
fn orders<'a>(call: &'a Call, graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = Vec<Value>> {
    let op = signature_of(call, node).filter(|_| node.operands.len() == call.operands.len());
    // `Add` lacks the flag because it also joins strings.
    let commutes = op.is_some_and(|op| op.is_commutative || op.name == "Add")
        && matches!(node.operands[..], [a, b] if a != b && (graph.ty(a).dtype != DType::String));
    let straight = op.map(|_| node.operands.to_vec());
    let swapped = commutes.then(|| vec![node.operands[1], node.operands[0]]);
    (straight.into_iter().chain(swapped))
        .filter(|values| call.operands.iter().zip(values).all(|(term, &value)| has_ops(term, graph, value)))
}

fn signature_of(call: &Call, node: &Node) -> Option<&'static Signature> {
    call.ops.iter().copied().find(|op| node.op == op.name)
}

impl<'a> Matcher<'a, '_> {
    /// Records one goal. Returns the goals for its operands, last first, in each order that may fit.
    fn visit(&self, goal: Goal<'a>, state: &mut Match<'a>) -> Vec<Vec<Goal<'a>>> {
        let Goal { term, value, .. } = goal;
        let objections = [self.form(goal), self.variable(goal, state), self.ty(goal, state)];
        state.objections.extend(objections.into_iter().flatten());
        let Form::Call(call) = &term.form else {
            return Vec::new();
        };
        let node = &self.graph[value.node];
        state.nodes.push(value.node);
        if let Some(op) = signature_of(call, node) {
            let objection = self.attrs(call, op, node, state);
            state.objections.extend(objection);
        }
        let is_under_elementwise = goal.is_under_elementwise && is_elementwise(node);
        let keeps_shape = |beside: Value| {
            let mut others = node.operands.iter().filter(|&&other| other != beside);
            is_elementwise(node)
                && others.any(|&other| is_same_shape(self.graph.ty(other), self.graph.ty(value)))
        };
        let goal = |(term, value)| Goal {
            term,
            value,
            is_under_elementwise,
            takes_splat: is_under_elementwise || keeps_shape(value),
        };
        orders(call, self.graph, node)
            .map(|values| call.operands.iter().zip(values).rev().map(goal).collect())
            .collect()
    }

    fn form(&self, Goal { term, value, takes_splat, .. }: Goal<'a>) -> Option<String> {
        let (graph, node) = (self.graph, &self.graph[value.node]);
        let name = &node.name;
        match (&term.form, graph.constant(value)) {
            (Form::Any, _) | (Form::AnyConstant, Some(_)) => None,
            _ if graph.is_fed(value) => Some(format!("`{name}` is fed")),
            (Form::Call(_), _) if !self.patch.is_in_scope(value.node) => {
                Some(format!("`{name}` is outside the scope"))
            }
            (Form::Call(_), _) => (!is_pure(graph, value.node))
                .then(|| format!("`{name}` reads a variable, has an effect or is fed")),
            (Form::Literal(literal), Some(tensor)) if !holds(tensor, literal) => {
                Some(format!("`{name}` is not {literal}"))
            }
            (Form::Literal(Literal::Scalar(_)), Some(tensor)) if tensor.rank() > 0 && !takes_splat => {
                Some(format!("`{name}` is not a scalar, and its shape may matter"))
            }
            (Form::Literal(_), Some(_)) => None,
            (_, None) => Some(format!("`{name}` is not a constant")),
        }
    }

    fn variable(&self, Goal { term, value, .. }: Goal<'a>, state: &mut Match<'a>) -> Option<String> {
        let (graph, name) = (self.graph, term.variable.as_deref()?);
        let earlier = bind(&mut state.values, name, value);
        let is_same =
            earlier == value || graph.constant(value).is_some_and(|own| Some(own) == graph.constant(earlier));
        (!is_same).then(|| {
            format!(
                "`{name}` would be both `{}` and `{}`",
                graph.value_name(earlier),
                graph.value_name(value)
            )
        })
    }

    fn ty(&self, Goal { term, value, .. }: Goal<'a>, state: &mut Match<'a>) -> Option<String> {
        let (ty, typing) = (self.graph.ty(value), &self.rule.typing);
        let (allowed, settled) =
            (typing.types(term.dtype), bind(&mut state.dtypes, typing.class(term.dtype), ty.dtype));
        let wanted = match &term.shape {
            _ if !allowed.contains(ty.dtype) => allowed.to_string(),
            _ if settled != ty.dtype => settled.to_string(),
            Some(shape) if !is_known_to_have(&ty.shape, shape) => format!("the shape {shape}"),
            _ => return None,
        };
        Some(format!("`{}` is {ty}, and the rule needs {wanted}", self.graph.value_name(value)))
    }

    /// An attribute that the pattern does not mention must have its default.
    fn attrs(
        &self,
        call: &'a Call,
        op: &'static Signature,
        node: &'a Node,
        state: &mut Match<'a>,
    ) -> Option<String> {
        let differs = |name: &str, how: &str| Some(format!("attribute `{name}` of `{}` {how}", node.name));
        if let Some((name, _)) = op.unknown_attrs(&node.attrs).next() {
            return differs(name, "is unknown");
        }
        for def in &op.attrs {
            let Some(found) = op.value(&node.attrs, def.name) else { return differs(def.name, "is missing") };
            match call.attrs.iter().find(|(name, _)| *name == def.name).map(|(_, setting)| setting) {
                _ if matches!(found, Attr::Placeholder(_)) => {
                    return differs(def.name, "is left to the caller");
                }
                Some(Setting::Value(wanted)) if found != wanted => {
                    return differs(def.name, "has another value");
                }
                Some(Setting::Capture(name)) if bind(&mut state.captures, name, found) != found => {
                    return differs(def.name, &format!("differs from the other `${name}`"));
                }
                None if !follows_operands(op, def.name) && Some(found) != def.default.as_ref() => {
                    return differs(def.name, "is not its default, and the pattern does not mention it");
                }
                _ => {}
            }
        }
        None
    }
}

/// What `key` is bound to, which is `value` unless it was bound before.
fn bind<K: PartialEq, V: Copy>(bound: &mut Vec<(K, V)>, key: K, value: V) -> V {
    find(bound, &key).unwrap_or_else(|| {
        bound.push((key, value));
        value
    })
}

pub(super) fn find<K: PartialEq, V: Copy>(bound: &[(K, V)], key: &K) -> Option<V> {
    bound.iter().find(|(other, _)| other == key).map(|&(_, value)| value)
}

/// Compares bits, so `0` is not `-0.0`. A number stands for a tensor of any shape that holds nothing else.
fn holds(tensor: &Tensor, literal: &Literal) -> bool {
    literal.to_tensor(tensor.dtype()).is_some_and(|wanted| match literal {
        Literal::Scalar(_) => {
            !tensor.is_empty() && wanted.splat(tensor.dims()).is_ok_and(|all| all == *tensor)
        }
        Literal::Vector(_) => wanted == *tensor,
    })
}

fn is_known_to_have(found: &Shape, wanted: &Shape) -> bool {
    found.dims().zip(wanted.dims()).is_some_and(|(found, wanted)| {
        found.len() == wanted.len()
            && found.iter().zip(wanted).all(|(found, wanted)| wanted.is_none() || found == wanted)
    })
}
