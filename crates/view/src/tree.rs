//! Puts a graph's nodes into nested groups, none of which has more members than can be taken in at once.

use indexmap::IndexMap;
use regraft_ir::{Graph, NodeId};

const MOST_MEMBERS: usize = 40;

/// Further slashes in a name open no scope.
const MOST_LEVELS: usize = 16;

pub(crate) enum Member<'a> {
    /// With what its scopes leave of its name.
    Node(NodeId, &'a str),
    Group(Group<'a>),
}

pub(crate) struct Group<'a> {
    /// What it is known by from one step to the next.
    pub(crate) key: String,
    pub(crate) label: String,
    pub(crate) members: Vec<Member<'a>>,
}

impl Member<'_> {
    pub(crate) fn label(&self) -> &str {
        match self {
            Member::Node(_, label) => label,
            Member::Group(group) => &group.label,
        }
    }

    pub(crate) fn for_each_node(&self, visit: &mut dyn FnMut(NodeId)) {
        match self {
            Member::Node(id, _) => visit(*id),
            Member::Group(group) => group.members.iter().for_each(|member| member.for_each_node(visit)),
        }
    }
}

pub(crate) fn of(graph: &Graph) -> Group<'_> {
    let nodes = Vec::from_iter(flow_order(graph).into_iter().map(|id| (id, graph[id].name.as_str())));
    Group { key: String::new(), label: String::new(), members: members(nodes, "", 0) }
}

/// Each node soon after its operands, so that a stretch of this order hangs together.
fn flow_order(graph: &Graph) -> Vec<NodeId> {
    let (mut order, mut seen, mut is_used) =
        (Vec::new(), vec![false; graph.id_bound()], vec![false; graph.id_bound()]);
    graph.nodes().flat_map(|(_, node)| node.predecessors()).for_each(|id| is_used[id.index()] = true);
    let ids = || graph.nodes().map(|(id, _)| id);
    let mut pending = Vec::new();
    for start in ids().filter(|id| !is_used[id.index()]).chain(ids()) {
        pending.push((start, false));
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                order.push(id);
            } else if !std::mem::replace(&mut seen[id.index()], true) {
                pending.push((id, true));
                // Constants come last, next to the node that takes them.
                let mut before = Vec::from_iter(graph[id].predecessors());
                before.sort_by_key(|&id| graph[id].predecessors().next().is_some());
                pending.extend(before.into_iter().map(|id| (id, false)));
            }
        }
    }
    order
}

/// The members of the scope `path`, whose nodes come with the rest of their names.
fn members<'a>(nodes: Vec<(NodeId, &'a str)>, path: &str, level: usize) -> Vec<Member<'a>> {
    let mut scopes = IndexMap::<_, Vec<_>>::new();
    for (id, name) in nodes {
        let scope = name.split_once('/').filter(|_| level < MOST_LEVELS).map_or(name, |(scope, _)| scope);
        scopes.entry(scope).or_default().push((id, name));
    }
    let member = |(scope, nodes): (&'a str, Vec<(NodeId, &'a str)>)| {
        if let [(id, name)] = nodes[..] {
            return Member::Node(id, name);
        }
        // A node that has its scope's own name belongs in it.
        let rest = |(id, name): (NodeId, &'a str)| (id, name.get(scope.len() + 1..).unwrap_or(name));
        let key = format!("{path}{scope}/");
        let mut inner = match level {
            ..MOST_LEVELS => members(nodes.into_iter().map(rest).collect(), &key, level + 1),
            _ => nodes.into_iter().map(|(id, name)| Member::Node(id, name)).collect(),
        };
        let is_alone = inner.len() == 1;
        Member::Group(match inner.pop_if(|last| is_alone && matches!(last, Member::Group(_))) {
            Some(Member::Group(only)) => Group { label: format!("{scope}/{}", only.label), ..only },
            _ => Group { key, label: scope.into(), members: inner },
        })
    };
    in_stretches(scopes.into_iter().map(member).collect(), path)
}

/// Too many members are grouped by their order.
fn in_stretches<'a>(mut members: Vec<Member<'a>>, path: &str) -> Vec<Member<'a>> {
    let mut round = 0;
    while members.len() > MOST_MEMBERS {
        let (size, mut rest) =
            (members.len().div_ceil(members.len().div_ceil(MOST_MEMBERS)), members.into_iter());
        let stretch = |number: usize| {
            let members = Vec::from_iter(rest.by_ref().take(size));
            let (first, last) = (members.first()?.label(), members.last()?.label());
            let label = format!("{} … {}", first.split(" … ").next()?, last.rsplit(" … ").next()?);
            Some(Member::Group(Group { key: format!("{path}#{round}.{number}"), label, members }))
        };
        members = (0..).map_while(stretch).collect();
        round += 1;
    }
    members
}
