//! Holds the passes to random graphs of transposes and reshapes, and the ops that those sink through.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use regraft_layout as _;
use regraft_pass::prelude::{Graph, ir, ops};
use regraft_pass::{Pipeline, Registry};
use regraft_testkit::random::Trial;

/// A size; each negative number stands for one that is not known.
type Dim = i64;

#[derive(Clone)]
struct Var {
    name: String,
    dims: Vec<Dim>,
}

/// Writes a graph, taking its choices from the digits of `dice`.
#[derive(Default)]
struct Writer {
    lines: Vec<String>,
    vars: Vec<Var>,
    dice: u64,
    /// The permutations that are yet to be undone.
    undo: Vec<Vec<usize>>,
}

impl Writer {
    fn roll(&mut self, sides: usize) -> usize {
        let face = self.dice % sides as u64;
        self.dice /= sides as u64;
        face as usize
    }

    fn node(&mut self, text: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {text}"));
        name
    }

    /// Equal constants are shared, as after `cse`, unless the dice say otherwise.
    fn ints(&mut self, value: impl std::fmt::Debug) -> String {
        let text = format!("Const {{value = {value:?}}}");
        match self.lines.iter().position(|line| line.ends_with(&text)) {
            Some(line) if self.roll(2) == 0 => format!("%v{line}"),
            _ => self.node(text),
        }
    }

    fn floats(&mut self, dims: &[Dim]) -> String {
        let values: Vec<_> =
            (0..dims.iter().product()).map(|at: i64| (at * 7 % 11) as f32 / 4.0 - 1.125).collect();
        let values = if dims.is_empty() { "0.75".into() } else { format!("{values:?}") };
        self.node(format!("Const {{value = {values}}} : f32{dims:?}"))
    }

    /// Adds an op on a recent value, unless the dice ask for one that does not fit it.
    fn step(&mut self) -> Option<()> {
        let (kind, back) = (self.roll(24), self.roll(8).saturating_sub(5));
        let Var { name: x, mut dims } = self.vars[self.vars.len().saturating_sub(1 + back)].clone();
        let rank = dims.len();
        let axis = self.roll(rank);
        let known = |dim: Dim| (1..=6).contains(&dim).then_some(dim);
        let mut twins: Vec<_> =
            self.vars.iter().filter(|var| var.dims == dims).map(|var| var.name.clone()).collect();
        let twin = twins.swap_remove(self.roll(twins.len()));
        let text = match kind {
            0..=6 => {
                let mut perm =
                    self.undo.pop().filter(|perm| kind > 1 && perm.len() == rank).unwrap_or_default();
                if perm.is_empty() {
                    (0..rank).for_each(|axis| perm.insert(self.roll(axis + 1), axis));
                    self.undo
                        .push((0..rank).filter_map(|to| perm.iter().position(|&from| from == to)).collect());
                }
                dims = perm.iter().map(|&from| dims[from]).collect();
                format!("Transpose({x}, {})", self.ints(perm))
            }
            7 if rank < 5 => {
                dims.insert(axis, 1);
                format!("ExpandDims({x}, {})", self.ints(axis as i64 - rank as i64 - 1))
            }
            8 if rank > 1 => {
                let axis = dims.iter().position(|&dim| dim == 1)?;
                dims.remove(axis);
                format!("Squeeze({x}) {{squeeze_dims = [{axis}]}}")
            }
            9 | 10 => {
                let size = |dims: &[Dim]| dims.iter().product::<Dim>();
                let same_size =
                    self.vars.iter().rev().find(|var| var.dims != dims && size(&var.dims) == size(&dims));
                let earlier = same_size.filter(|_| kind == 9).map(|var| var.dims.clone());
                (dims.iter().filter(|&&dim| dim < 0).count() <= 1).then_some(())?;
                dims = earlier.unwrap_or_else(|| vec![size(&dims[..axis]), size(&dims[axis..])]);
                (dims.iter().filter(|&&dim| dim < 0).count() <= 1).then_some(())?;
                format!(
                    "Reshape({x}, {})",
                    self.ints(dims.iter().map(|&dim| dim.max(-1)).collect::<Vec<_>>())
                )
            }
            11 => format!("Relu({x})"),
            12 => format!("Neg({x}) after({twin})"),
            13 | 14 => format!("Sub({x}, {twin})"),
            15 => {
                let first = self.roll(rank + 1);
                let sizes: Vec<_> = dims[first..]
                    .iter()
                    .map(|&dim| known(dim).filter(|_| self.roll(2) == 0).unwrap_or(1))
                    .collect();
                format!("Sub({}, {x})", self.floats(&sizes))
            }
            16 if rank > 1 => {
                let (format, channels) = [("NHWC", rank - 1), ("NCHW", 1)][self.roll(2)];
                format!(
                    "BiasAdd({x}, {}) {{data_format = {format:?}}}",
                    self.floats(&[known(dims[channels])?])
                )
            }
            17 => {
                dims[axis] = 2 * known(dims[axis])?;
                format!("ConcatV2({x}, {twin}, {})", self.ints(axis))
            }
            18 | 19 => {
                let (mut margins, margin) = (vec![[0, 0]; rank], [self.roll(2), self.roll(2)]);
                margins[axis] = margin;
                dims[axis] = known(dims[axis])? + (margin[0] + margin[1]) as Dim;
                format!("Pad({x}, {})", self.ints(margins))
            }
            20 => {
                dims[axis] = known(dims[axis] - 1)?;
                let begin: Vec<_> = (0..=axis).map(|at| usize::from(at == axis)).collect();
                let (begin, ones) = (self.ints(begin), self.ints(vec![1; axis + 1]));
                format!("StridedSlice({x}, {begin}, {ones}, {ones}) {{end_mask = {}}}", (2 << axis) - 1)
            }
            21 if rank > 1 => {
                dims.remove(axis);
                let axis = self.ints(axis);
                format!("Cast({}) {{DstT = f32}}", self.node(format!("ArgMax({x}, {axis})")))
            }
            22 if dims[axis] > 0 && dims[axis] % 2 == 0 => {
                dims[axis] /= 2;
                let axis = self.ints(axis);
                format!("Abs({}:1)", self.node(format!("Split({axis}, {x}) {{num_split = 2}}")))
            }
            _ if rank == 4 => {
                let (format, channels, rows) = [("NHWC", 3, 1), ("NCHW", 1, 2)][self.roll(2)];
                let taps = known(dims[rows]).map_or(1, |size| size.min(3));
                let filter = self.floats(&[taps, 1, known(dims[channels])?, 2]);
                (dims[rows], dims[channels]) = (dims[rows] - (taps - 1), 2);
                let attrs = format!("strides = [1, 1, 1, 1], padding = \"VALID\", data_format = {format:?}");
                format!("Conv2D({x}, {filter}) {{{attrs}}}")
            }
            _ => return None,
        };
        let name = self.node(text);
        self.vars.push(Var { name, dims });
        Some(())
    }
}

fn graph(sizes: Vec<usize>, steps: Vec<u64>) -> String {
    // Unknown sizes are primes that no known size has as a factor, so that products tell them apart.
    let dims = sizes.iter().zip([-101, -103, -107, -109, -113]).map(|(&size, open)| [1, 2, 3, 2, open][size]);
    let input = Var { name: "%x".into(), dims: dims.collect() };
    let shape: Vec<_> =
        input.dims.iter().map(|&dim| if dim < 0 { "?".into() } else { dim.to_string() }).collect();
    let mut writer = Writer { vars: vec![input], ..Writer::default() };
    for dice in steps {
        writer.dice = dice;
        writer.step();
    }
    let body = writer.lines.join("\n  ");
    let is_read = |name: &str| [",", ")"].iter().any(|after| body.contains(&format!("{name}{after}")));
    let names = writer.vars.iter().map(|var| var.name.as_str());
    let outputs: Vec<_> =
        names.enumerate().filter(|(at, name)| at % 11 == 7 || !is_read(name)).map(|(_, name)| name).collect();
    format!("graph(%x: f32[{}]) {{\n  {body}\n  fetch {}\n}}\n", shape.join(", "), outputs.join(", "))
}

fn graphs() -> impl Strategy<Value = String> {
    let sizes = prop_oneof![prop::collection::vec(0..5usize, 1..=5), prop::collection::vec(0..5usize, 4)];
    (sizes, prop::collection::vec(any::<u64>(), 1..32)).prop_map(|(sizes, steps)| graph(sizes, steps))
}

#[test]
fn values_stay() {
    let registry = Registry::linked().unwrap();
    for (passes, cases) in
        [("simplify-layout", 96), ("convert-layout", 32), ("convert-layout(to=NCHW)", 32), ("merge-pads", 32)]
    {
        let trial = Trial { cases, target: Some("tf-2.21"), ..Trial::new(passes) };
        let tally = trial.run(&graphs(), &registry).unwrap_or_else(|failure| panic!("{failure}"));
        assert!(tally.changed > 0, "{passes} changed nothing");
    }
}

#[test]
fn neither_nodes_nor_transposes_grow() {
    let pipeline = Pipeline::parse("simplify-layout", &Registry::linked().unwrap()).unwrap();
    let counts = |graph: &Graph| (graph.len(), graph.nodes_of(|op| op == "Transpose").count());
    let (mut runner, mut cancelled) = (TestRunner::deterministic(), 0);
    for _ in 0..runner.config().cases {
        let text = graphs().new_tree(&mut runner).unwrap().current();
        let module = ir::text::parse(&text, &ops::TensorFlow).unwrap();
        let before = counts(&module.main);
        let after = counts(&pipeline.run(module, &mut []).unwrap().main);
        assert!(after.0 <= before.0 && after.1 <= before.1, "{before:?} became {after:?} in\n{text}");
        cancelled += before.1 - after.1;
    }
    assert!(cancelled > 0);
}
