//! How each op runs in a region's inner layout.

use ops::DataFormat;
use regraft_pass::prelude::*;

use super::Freedom;
use super::change::{Axes, Change, SAFE_RANK};
use crate::elementwise::{is_approximated, is_elementwise};
use crate::moves::{axis, copy_of, ints, is_unit, may_be_overwritten, same_shape};

/// A node as it would be in the inner layout.
pub(super) struct Member {
    /// Its operands are still the old ones.
    pub(super) node: Node,
    pub(super) roles: Vec<Role>,
    /// Whether it drops the axes in which the layouts differ, so that the region ends with it.
    pub(super) is_last: bool,
    pub(super) accuracy: Accuracy,
}

/// What becomes of an operand.
#[derive(PartialEq)]
pub(super) enum Role {
    /// It is needed in the inner layout.
    Data,
    /// It serves both layouts.
    Same,
    /// It is a constant, and this takes its place.
    Becomes(Tensor),
}

/// Whether any node of an op could be a member. This is cheap, whatever the number of operands.
pub(super) fn may_join(op: &str, change: &Change) -> bool {
    is_elementwise(op)
        || matches!(op, "BiasAdd" | "Select")
        || matches!(change, Change::Axes(_)) && rule_for_axes(op).is_some()
}

impl Member {
    pub(super) fn of(graph: &Graph, id: NodeId, change: &Change, freedom: Freedom) -> Option<Member> {
        let node = &graph[id];
        let is_used = graph.is_pinned(id) || !graph.uses(id).is_empty();
        // Several results would each need a move, and nothing would be left to fetch or to wait for.
        let is_whole =
            || graph.is_pinned(id) || graph.uses(id).iter().any(|edge| graph.used_value(edge).is_none());
        // Such a comparison gives a scalar where the shapes do not fit.
        let is_lenient = node.attrs.get("incompatible_shape_error") == Some(&Attr::Bool(false));
        if !is_used || is_lenient || !is_pure(graph, id) || node.results.len() > 1 && is_whole() {
            return None;
        }
        let roles = node.operands.iter().map(|_| Role::Same).collect();
        // A reshape keeps each position, unless it changes the runs in which operands broadcast.
        let is_shuffled = matches!(change, Change::Axes(_)) || node.operands.len() > 1;
        let is_complex = node.results.iter().any(|ty| ty.dtype.is_complex());
        let depends_on_lane =
            is_approximated(&node.op) || is_complex && matches!(node.op.as_str(), "Div" | "RealDiv");
        let accuracy = if is_shuffled && depends_on_lane { Accuracy::Rounding } else { Accuracy::Exact };
        let member = Member { node: copy_of(node), roles, is_last: false, accuracy };
        let mut draft = Draft { graph, freedom, member };
        match change {
            Change::Sizes { inner, outer } => draft.reshaped(inner, outer)?,
            Change::Axes(axes) => rule_for_axes(&node.op)?(&mut draft, axes)?,
        }
        let Draft { member, .. } = draft;
        let is_steady = member.data().all(|value| !may_be_overwritten(graph, value));
        (is_steady && member.data().next().is_some()).then_some(member)
    }

    /// The operands that are needed in the inner layout.
    pub(super) fn data(&self) -> impl Iterator<Item = Value> {
        self.node
            .operands
            .iter()
            .zip(&self.roles)
            .filter(|(_, role)| **role == Role::Data)
            .map(|(&value, _)| value)
    }
}

type AxesRule = fn(&mut Draft<'_>, &Axes) -> Option<()>;

fn rule_for_axes(op: &str) -> Option<AxesRule> {
    Some(match op {
        _ if is_elementwise(op) => |draft, axes| draft.elementwise(axes),
        "Select" => |draft, axes| draft.select(axes),
        "BiasAdd" => |draft, axes| draft.bias_add(axes),
        "ConcatV2" => |draft, axes| {
            let last = draft.member.roles.len().checked_sub(1)?;
            (0..last).try_for_each(|index| draft.data(index, axes))?;
            draft.axes(last, axes).map(drop)
        },
        "Split" => |draft, axes| draft.data(1, axes).and(draft.axes(0, axes)).map(drop),
        "SplitV" => |draft, axes| draft.data(0, axes).and(draft.axes(2, axes)).map(drop),
        "ReverseV2" | "Cumsum" | "Cumprod" => {
            |draft, axes| draft.data(0, axes).and(draft.axes(1, axes)).map(drop)
        }
        "Pad" | "PadV2" | "MirrorPad" => |draft, axes| draft.data(0, axes).and(draft.list(1, axes, &[0, 0])),
        "Tile" => |draft, axes| draft.data(0, axes).and(draft.list(1, axes, &[1])),
        "Slice" => {
            |draft, axes| draft.data(0, axes).and(draft.list(1, axes, &[0])).and(draft.list(2, axes, &[1]))
        }
        "StridedSlice" => |draft, axes| draft.strided_slice(axes),
        "ArgMax" | "ArgMin" => |draft, axes| {
            draft.data(0, axes)?;
            let gone = draft.axes(1, axes)?;
            draft.ends_without(&gone, axes)
        },
        "Sum" | "Prod" | "Mean" | "Max" | "Min" | "All" | "Any" => |draft, axes| draft.reduction(axes),
        _ => return None,
    })
}

/// A member in the making. Each method returns `None` if the node cannot be one.
struct Draft<'a> {
    graph: &'a Graph,
    freedom: Freedom,
    member: Member,
}

impl<'a> Draft<'a> {
    fn operand(&self, index: usize) -> Option<Value> {
        self.member.node.operands.get(index).copied()
    }

    fn shape(&self, index: usize) -> Option<&'a Shape> {
        Some(&self.graph.ty(self.operand(index)?).shape)
    }

    fn data(&mut self, index: usize, axes: &Axes) -> Option<()> {
        (self.shape(index)?.rank()? == axes.places.len()).then(|| self.member.roles[index] = Role::Data)
    }

    fn becomes(&mut self, index: usize, dims: &[usize], values: &[i64]) -> Option<()> {
        let old = self.graph.constant(self.operand(index)?)?;
        let new = Tensor::from_i64s(old.dtype(), dims, values).ok()?;
        self.member.roles[index] = if new == *old { Role::Same } else { Role::Becomes(new) };
        Some(())
    }

    /// Renumbers a constant of axes, and returns them.
    fn axes(&mut self, index: usize, axes: &Axes) -> Option<Vec<usize>> {
        let value = self.operand(index)?;
        let place = |&outer: &i64| Some(axes.places[axis(outer, axes.places.len())?]);
        let places: Vec<_> = ints(self.graph, value)?.iter().map(place).collect::<Option<_>>()?;
        let numbers: Vec<_> = places.iter().map(|&place| place as i64).collect();
        self.becomes(index, self.graph.constant(value)?.dims(), &numbers)?;
        Some(places)
    }

    /// Reorders a constant that has a row for each axis.
    fn list(&mut self, index: usize, axes: &Axes, for_unit: &[i64]) -> Option<()> {
        let values = ints(self.graph, self.operand(index)?)?;
        (values.len() == axes.places.len() * for_unit.len()).then_some(())?;
        let rows = axes.arrange(&values.chunks(for_unit.len()).collect::<Vec<_>>(), for_unit);
        self.becomes(index, &[rows.len(), for_unit.len()][..for_unit.len()], &rows.concat())
    }

    fn ends_without(&mut self, gone: &[usize], axes: &Axes) -> Option<()> {
        self.member.is_last = true;
        axes.agree_without(gone).then_some(())
    }

    fn elementwise(&mut self, axes: &Axes) -> Option<()> {
        let result = self.member.node.results.first()?.shape.clone();
        (result.rank()? == axes.places.len()).then_some(())?;
        for index in 0..self.member.roles.len() {
            let dims = self.shape(index)?.dims()?;
            if dims.len() < axes.places.len() && dims.iter().all(is_unit) {
                continue;
            }
            (axes.inner_rank() <= SAFE_RANK || same_shape(self.shape(index)?, &result)).then_some(())?;
            if dims.len() == axes.places.len() {
                self.member.roles[index] = Role::Data;
            } else if !axes.keeps_last(dims.len()) {
                self.graph.constant(self.operand(index)?)?;
                self.member.roles[index] = Role::Data;
            }
        }
        Some(())
    }

    /// Its condition is a scalar, a vector along the first axis, or of the others' shape.
    fn select(&mut self, axes: &Axes) -> Option<()> {
        self.data(1, axes).and(self.data(2, axes))?;
        let rank = self.shape(0)?.rank()?;
        self.data(0, axes).or((rank == 0 || rank == 1 && axes.places.first() == Some(&0)).then_some(()))
    }

    fn bias_add(&mut self, axes: &Axes) -> Option<()> {
        let add = ops::BiasAdd::from_node(&self.member.node).filter(|_| axes.places.len() >= 2)?;
        self.data(0, axes)?;
        let channels = |rank: usize| if add.data_format == DataFormat::Nchw { 1 } else { rank - 1 };
        let (outer, rank) = (channels(axes.places.len()), axes.inner_rank());
        if axes.places[outer] == channels(rank) {
            return Some(());
        }
        self.freedom.formats.then_some(())?;
        if axes.places[outer] == rank - 1 {
            self.member.node.attrs.insert("data_format", DataFormat::Nhwc);
            return Some(());
        }
        // Old kernels have no other format, and `Add` lacks some of this op's types.
        let bias =
            self.graph.constant(add.bias).filter(|bias| matches!(bias.dtype(), DType::F32 | DType::F64))?;
        (*self.shape(0)?.size(outer)? == bias.len() as i64).then_some(())?;
        let mut dims = vec![1; rank - axes.places[outer]];
        dims[0] = bias.len();
        self.member.roles[1] = Role::Becomes(bias.reshape(&dims).ok()?);
        self.member.node.op = "Add".into();
        self.member.node.attrs.remove("data_format");
        Some(())
    }

    fn strided_slice(&mut self, axes: &Axes) -> Option<()> {
        let slice = ops::StridedSlice::from_node(&self.member.node)?;
        let (rank, count) = (axes.places.len(), ints(self.graph, slice.begin)?.len());
        (slice.ellipsis_mask == 0 && slice.new_axis_mask == 0 && count <= rank && rank < 31).then_some(())?;
        self.data(0, axes)?;
        for (index, whole) in [(1, 0), (2, 0), (3, 1)] {
            let values = ints(self.graph, self.operand(index)?).filter(|values| values.len() == count)?;
            self.becomes(index, &[axes.inner_rank()], &axes.arrange(&values, whole))?;
        }
        // An axis that is not listed is taken whole.
        let mut set = |name: &str, mask: i64, unlisted: bool| {
            let bits =
                axes.arrange(&(0..count).map(|bit| mask >> bit & 1 == 1).collect::<Vec<_>>(), unlisted);
            let places: Vec<_> = (0..bits.len()).filter(|&place| bits[place]).collect();
            self.member.node.attrs.insert(name, places.iter().map(|place| 1i64 << place).sum::<i64>());
            places
        };
        set("begin_mask", slice.begin_mask, true);
        set("end_mask", slice.end_mask, true);
        let gone = set("shrink_axis_mask", slice.shrink_axis_mask, false);
        if gone.is_empty() { Some(()) } else { self.ends_without(&gone, axes) }
    }

    fn reduction(&mut self, axes: &Axes) -> Option<()> {
        self.data(0, axes)?;
        let mut gone = self.axes(1, axes).filter(|gone| !gone.is_empty())?;
        let dtype = self.graph.ty(self.operand(0)?).dtype;
        // Even a maximum of floats depends on their order, for zeros of both signs and for NaN.
        if !dtype.is_integer() && dtype != DType::Bool && axes.unit.is_none() {
            self.freedom.rounding.then(|| self.member.accuracy = Accuracy::Rounding)?;
        }
        if ops::attr(&self.member.node, "keep_dims")?.to::<bool>()? {
            return Some(());
        }
        gone.extend(axes.unit);
        self.becomes(1, &[gone.len()], &gone.iter().map(|&place| place as i64).collect::<Vec<_>>())?;
        self.ends_without(&gone, axes)
    }

    /// Operands have the result's shape, or broadcast only along last axes that both layouts have.
    fn reshaped(&mut self, inner: &[Size], outer: &[Size]) -> Option<()> {
        let node = &self.member.node;
        (node.results.first()?.shape.to_sizes()? == outer).then_some(())?;
        let is_select = node.op == "Select";
        if node.op == "BiasAdd" {
            let is_last = ops::BiasAdd::from_node(node)?.data_format == DataFormat::Nhwc;
            (is_last && (2..=SAFE_RANK).contains(&inner.len()) && inner.last() == outer.last())
                .then_some(())?;
        }
        let shared = inner.iter().rev().zip(outer.iter().rev()).take_while(|(a, b)| a == b).count();
        for index in 0..self.member.roles.len() {
            let sizes = self.shape(index)?.to_sizes()?;
            if sizes == outer {
                self.member.roles[index] = Role::Data;
                continue;
            }
            let repeats =
                sizes.len() <= inner.len() && sizes.iter().rev().skip(shared).all(|size| *size == 1);
            (sizes.is_empty() || repeats && !is_select).then_some(())?;
        }
        Some(())
    }
}
