//! A write to a table copies it. So a loop that only writes a list notes its writes, and makes them afterwards.
//!
//! The notes go to tensor arrays, at the iteration's number. Each place is therefore written once and by one
//! owner, whatever the list's own indices are.

use regraft_pass::prelude::*;

use super::builder::Builder;
use super::table::{CODE_LENGTH, Table};

/// A list that each iteration of a loop writes once, and that nothing else in the loop uses.
///
/// In the loop, a count of the writes and one more value stand for it: the arrays' flow, or the last element.
pub(super) struct Journal {
    pub(super) enter: NodeId,
    pub(super) write: NodeId,
    pub(super) exit: NodeId,
    /// The list before the loop.
    pub(super) before: Value,
    place: Place,
    /// Outside the loop and inside it: the array of the flat elements, and that of their indices and shapes.
    arrays: Option<([Value; 2], [Value; 2])>,
}

#[derive(Clone, Copy)]
enum Place {
    /// Always this index, so only the last write counts.
    Fixed {
        index: i32,
        grows: bool,
    },
    Indexed {
        grows: bool,
    },
    End,
}

impl Journal {
    /// The journal of the loop state that `merge` heads, if it can have one.
    pub(super) fn at(graph: &Graph, merge: NodeId) -> Option<Journal> {
        // An Identity that is only waited for does not look at the list.
        let is_anchor = |id: NodeId| graph[id].op == "Identity" && !graph.is_used(id.result(0));
        let only_user = |value: Value| {
            let mut users = graph.users(value).filter(|&id| !is_anchor(id));
            users.next().filter(|_| users.next().is_none())
        };
        let (enter, back) = match graph[merge].operands[..] {
            _ if !graph[merge].is_merge() => return None,
            [a, b] if graph[a.node].is_back_edge() => (b, a),
            [a, b] => (a, b),
            _ => return None,
        };
        let entry = ops::Enter::from_node(&graph[enter.node]).filter(|entry| !entry.is_constant)?;
        let switch = only_user(merge.result(0)).filter(|&id| graph[id].is_switch())?;
        let exit = only_user(switch.result(0)).filter(|&id| graph[id].op == "Exit")?;

        let (mut value, mut write) = (switch.result(1), None);
        while value != back {
            let user = only_user(value).filter(|&user| graph[user].operands[0] == value)?;
            match graph[user].op.as_str() {
                "TensorListSetItem" | "TensorListPushBack" if write.is_none() => write = Some(user),
                "Identity" => {}
                "NextIteration" if user == back.node => {}
                _ => return None,
            }
            value = user.result(0);
        }
        let is_private = [enter, back].iter().all(|&value| only_user(value) == Some(merge));
        let write = write.filter(|_| is_private && graph[back.node].is_back_edge())?;
        let place = Place::of(graph, &graph[write]);
        Some(Journal { enter: enter.node, write, exit, before: entry.data, place, arrays: None })
    }

    /// The state that enters the loop, by copies of the `Enter` node.
    pub(super) fn open(&mut self, b: &Builder<'_, '_>, enter: &Node, dtype: DType) -> Vec<Value> {
        let entered = |value, is_constant: bool| {
            let node = Node { attrs: enter.attrs.clone(), ..Node::new("Enter", [value]) };
            b.add(node.with_attr("is_constant", is_constant)).result(0)
        };
        let state = if let Place::Fixed { .. } = self.place {
            b.zeros(dtype, &[])
        } else {
            let dtypes = [dtype, DType::I32];
            let arrays = dtypes.map(|dtype| {
                let array = Node::new("TensorArrayV3", [b.int(1)]).with_attr("dynamic_size", true);
                b.add(array.with_attr("dtype", dtype))
            });
            let handles = arrays.map(|array| array.result(0));
            self.arrays = Some((handles, handles.map(|handle| entered(handle, true))));
            // With an empty first entry, they can be joined after no iteration at all.
            append(b, handles, b.int(0), dtypes.map(|dtype| b.zeros(dtype, &[0])), arrays[0].result(1))
        };
        vec![entered(b.int(0), false), entered(state, false)]
    }

    /// The state after the write, whose other operands are `operands`.
    pub(super) fn note(&self, b: &Builder<'_, '_>, state: &[Value], operands: &[Value]) -> Vec<Value> {
        let (count, element) = (b.plus(state[0], 1), operands[operands.len() - 1]);
        let Some((_, handles)) = self.arrays else { return vec![count, element] };
        let index = if let Place::End = self.place { count } else { operands[0] };
        let label = b.concat(&[b.pack(&[index]), b.op("Shape", [element])], 0);
        vec![count, append(b, handles, count, [b.flat(element), label], state[1])]
    }

    /// The list after the loop.
    pub(super) fn replay(&self, b: &Builder<'_, '_>, state: &[Value], before: Table) -> Table {
        let (indices, written) = match (self.place, self.arrays) {
            (Place::Fixed { index, .. }, _) => {
                let count = b.op("Minimum", [state[0], b.int(1)]);
                let last = Table::unstack(b, b.expand(state[1], 0), before.declared);
                (b.op("Fill", [b.pack(&[count]), b.int(index)]), last.select(b, b.range(count)))
            }
            (_, arrays) => {
                let (handles, _) = arrays.expect("a loop is entered before it is left");
                read(b, handles, state[1], before)
            }
        };
        match self.place {
            Place::End => before.append(b, written),
            Place::Fixed { grows: true, .. } | Place::Indexed { grows: true } => {
                before.reach(b, indices).write(b, indices, written)
            }
            _ => before.write(b, indices, written),
        }
    }
}

impl Place {
    fn of(graph: &Graph, write: &Node) -> Place {
        let &[_, index, _] = &write.operands[..] else { return Place::End };
        let grows = grows(write);
        let known = graph.constant(index).and_then(|index| index.single()?.to_i64s().ok());
        match known.and_then(|index| i32::try_from(*index.first()?).ok()) {
            Some(index) => Place::Fixed { index, grows },
            None => Place::Indexed { grows },
        }
    }
}

/// Whether a `TensorListSetItem` makes room for its index.
pub(super) fn grows(write: &Node) -> bool {
    write.attrs.get("resize_if_index_out_of_bounds") == Some(&Attr::Bool(true))
}

fn append(b: &Builder<'_, '_>, handles: [Value; 2], at: Value, entries: [Value; 2], flow: Value) -> Value {
    let write = |flow, (handle, entry)| b.op("TensorArrayWriteV3", [handle, at, entry, flow]);
    handles.into_iter().zip(entries).fold(flow, write)
}

/// The indices and the elements that the arrays hold.
fn read(b: &Builder<'_, '_>, handles: [Value; 2], flow: Value, like: Table) -> (Value, Table) {
    let entries = |handle, dtype: DType| {
        let joined = b.add(Node::new("TensorArrayConcatV3", [handle, flow]).with_attr("dtype", dtype));
        let sizes = b.rest(b.cast(joined.result(1), DType::I32));
        (b.cut(joined.result(0), sizes), sizes)
    };
    let ((rows, _), (labels, label_sizes)) =
        (entries(handles[0], b.ty(like.rows).dtype), entries(handles[1], DType::I32));
    let labels = b.fit(labels, 1, b.int(CODE_LENGTH));
    // A label is one longer than its element's rank, which is how a code starts.
    let codes = b.concat(&[b.expand(label_sizes, 1), b.plus(b.slice(labels, &[0, 1], &[-1, -1]), 1)], 1);
    (b.flat(b.slice(labels, &[0, 0], &[-1, 1])), Table { rows, codes, ..like })
}
