//! Places boxes in layers, with dagre's algorithm. No other file knows the library.

use std::rc::Rc;

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use rustc_hash::FxHashMap;

/// As in the page's script.
const BOX_HEIGHT: i32 = 40;

/// The time grows steeply with the layers that edges cross. Those beyond this many, the longest, are drawn straight.
const MOST_LINKS: usize = 100;

pub(crate) type Point = [i32; 2];

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Sketch {
    pub(crate) widths: Vec<i32>,
    pub(crate) links: Vec<Link>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Link {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) label_width: i32,
}

pub(crate) struct Layout {
    pub(crate) size: Point,
    pub(crate) centres: Vec<Point>,
    /// For each link, the points between its ends.
    pub(crate) bends: Vec<Vec<Point>>,
}

/// A model repeats its layers, and a pass leaves most of them alone.
#[derive(Default)]
pub(crate) struct Layouts(FxHashMap<Sketch, Rc<Layout>>);

impl Layouts {
    pub(crate) fn of(&mut self, sketch: Sketch) -> Rc<Layout> {
        let lay_out = |sketch: &Sketch| layered(sketch).unwrap_or_else(|| stacked(sketch)).into();
        self.0.entry(sketch).or_insert_with_key(lay_out).clone()
    }
}

fn layered(Sketch { widths, links }: &Sketch) -> Option<Layout> {
    let mut graph = Graph::new(GraphOptions { multigraph: true, compound: true, ..GraphOptions::default() });
    let (nodesep, ranksep, edgesep, marginx, marginy) = (16.0, 24.0, 12.0, 12.0, 10.0);
    graph.set_graph(GraphLabel { nodesep, ranksep, edgesep, marginx, marginy, ..GraphLabel::default() });
    for (at, &width) in widths.iter().enumerate() {
        graph.set_node(
            at.to_string(),
            NodeLabel { width: width.into(), height: BOX_HEIGHT.into(), ..NodeLabel::default() },
        );
    }
    let mut shortest = Vec::from_iter(links);
    shortest.sort_by_key(|link| link.from.abs_diff(link.to));
    for link in shortest.into_iter().take(MOST_LINKS) {
        let label =
            EdgeLabel { width: link.label_width.into(), height: 14.0, weight: 1.0, ..EdgeLabel::default() };
        graph.set_edge_with_label(link.from.to_string(), link.to.to_string(), label);
    }
    dugong::layout(&mut graph).ok().filter(|()| !widths.is_empty())?;

    let point = |x: f64, y: f64| [x, y].map(|at| at.round() as i32);
    let centre = |at: usize| graph.node(&at.to_string()).and_then(|node| Some(point(node.x?, node.y?)));
    let bends = |link: &Link| {
        let points =
            graph.edge(&link.from.to_string(), &link.to.to_string(), None).map(|edge| &edge.points[..]);
        let [_, between @ .., _] = points.unwrap_or_default() else { return Vec::new() };
        between.iter().map(|at| point(at.x, at.y)).collect()
    };
    Some(Layout {
        size: point(graph.graph().width, graph.graph().height),
        centres: (0..widths.len()).map(centre).collect::<Option<_>>()?,
        bends: links.iter().map(bends).collect(),
    })
}

fn stacked(Sketch { widths, links }: &Sketch) -> Layout {
    let (width, row) = (24 + widths.iter().max().unwrap_or(&0), 2 * BOX_HEIGHT);
    Layout {
        size: [width, row * widths.len() as i32],
        centres: (0..widths.len() as i32).map(|at| [width / 2, row * at + row / 2]).collect(),
        bends: vec![Vec::new(); links.len()],
    }
}
