//! A random graph with its inputs, and the smaller ones that may fail as it does.

use std::collections::BTreeSet;
use std::fmt;

use regraft_ir::{Module, Result, text};
use regraft_ops::TensorFlow;
use regraft_tensor::Tensor;

use super::draw::{literal, spell};
use super::precision::Precision;
use super::writer::{Val, names};

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) name: String,
    pub(super) definition: String,
    /// Its result, if that could as well be fed or fetched.
    pub(super) value: Option<Val>,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {} = {}", self.name, self.definition)
    }
}

/// A random graph, with inputs for which TensorFlow specifies its outputs.
///
/// It displays as a fixture that lacks only its `// run:` line.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub(super) lines: Vec<Line>,
    /// Each one's name and text.
    pub(super) functions: Vec<(String, String)>,
    pub(super) feeds: Vec<Val>,
    pub(super) outputs: Vec<(String, Precision)>,
    /// Targets and initializers.
    pub(super) statements: Vec<String>,
    /// Whether some output has an element other than NaN.
    pub(super) has_values: bool,
    /// Whether some node chooses between 0 and -0, which TensorFlow does by the element's position.
    pub(super) has_tied_zeros: bool,
}

impl Sample {
    /// The graph.
    pub fn module(&self) -> Result<Module> {
        text::parse(&self.to_string(), &TensorFlow)
    }

    /// Its inputs, in order.
    pub fn inputs(&self) -> Vec<Tensor> {
        self.feeds.iter().map(|feed| feed.tensor.clone()).collect()
    }

    /// The name of each output, and how nearly implementations agree on it in the first call.
    pub fn outputs(&self) -> &[(String, Precision)] {
        &self.outputs
    }

    /// How nearly one implementation agrees with itself on an output, in every call, after rewrites that are exact.
    pub fn repeatability(&self, output: usize) -> Precision {
        let is_open =
            self.has_tied_zeros && !matches!(self.outputs[output].1, Precision::Exact | Precision::Own);
        if is_open { Precision::Signless } else { Precision::Exact }
    }

    /// How many nodes it has, with those of its functions.
    pub fn size(&self) -> usize {
        self.lines.len() + self.functions.iter().map(|(_, text)| text.matches("\n  %").count()).sum::<usize>()
    }

    /// Takes outputs and nodes away for as long as the sample still `fails`.
    pub fn shrink(mut self, mut fails: impl FnMut(&Sample) -> bool) -> Sample {
        let weight = |sample: &Sample| sample.size() + sample.outputs.len() + sample.statements.len();
        loop {
            let mut smaller = self.variants();
            smaller.retain(|variant| weight(variant) < weight(&self));
            smaller.sort_by_key(weight);
            match smaller.into_iter().find(&mut fails) {
                Some(variant) => self = variant,
                None => return self,
            }
        }
    }

    /// The graph with other outputs, without a target, or with a placeholder in place of a node.
    fn variants(&self) -> Vec<Sample> {
        let known =
            || self.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.value.as_ref()?)));
        let alone =
            known().map(|(_, value)| (value.name.clone(), value.precision)).chain(self.outputs.clone());
        let mut variants: Vec<_> =
            alone.map(|output| Sample { outputs: vec![output], ..self.clone() }).collect();
        let mut vary = |change: &dyn Fn(&mut Sample)| {
            variants.push(self.clone());
            variants.last_mut().into_iter().for_each(change);
        };
        for at in (0..self.outputs.len()).filter(|_| self.outputs.len() > 2) {
            vary(&|sample| _ = sample.outputs.remove(at));
        }
        for at in (0..self.statements.len()).filter(|&at| self.statements[at].starts_with("target")) {
            vary(&|sample| _ = sample.statements.remove(at));
        }
        for (at, value) in known().filter(|(_, value)| self.feeds.iter().all(|feed| feed.name != value.name))
        {
            for shape in [format!("{:?}", value.dims()), "[*]".into()] {
                vary(&|sample| {
                    let definition =
                        format!("Placeholder {{dtype = {}, shape = shape{shape}}}", value.dtype());
                    sample.lines[at].definition = definition;
                    sample.feeds.push(value.clone());
                });
            }
        }
        variants.into_iter().map(Sample::pruned).collect()
    }

    fn pruned(mut self) -> Sample {
        let roots = self.outputs.iter().map(|(name, _)| name).chain(&self.statements);
        let (mut open, mut live): (Vec<_>, _) =
            (roots.flat_map(|text| mentions(text)).collect(), BTreeSet::new());
        while let Some(name) = open.pop() {
            if live.insert(name.to_owned()) {
                let line = self.lines.iter().find(|line| line.name == name);
                open.extend(line.into_iter().flat_map(|line| mentions(&line.definition)));
                let function = self.functions.iter().find(|(other, _)| other == name);
                let within = function.into_iter().flat_map(|(_, text)| mentions(text));
                open.extend(within.filter(|name| name.starts_with('@')));
            }
        }
        self.lines.retain(|line| live.contains(&line.name));
        self.functions.retain(|(name, _)| live.contains(name));
        self.feeds.retain(|feed| live.contains(feed.node()));
        self
    }

    pub(super) fn uses(&self, node: &str) -> bool {
        self.lines
            .iter()
            .any(|line| line.definition.contains(node) && mentions(&line.definition).any(|one| one == node))
    }
}

/// The nodes and functions that a text names.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', ':', '(', ')', '[', ']', '}', '\n']).filter(|word| word.starts_with(['%', '@']))
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for feed in &self.feeds {
            writeln!(f, "// feed: {} = {} : {}", &feed.name[1..], literal(feed), spell(feed))?;
        }
        writeln!(f, "versions(producer = {})\ngraph() {{", regraft_ops::signature::REGISTRY.graph_version())?;
        self.lines.iter().try_for_each(|line| line.fmt(f))?;
        if !self.feeds.is_empty() {
            writeln!(f, "  feed {}", names(&self.feeds))?;
        }
        self.outputs.iter().try_for_each(|(name, _)| writeln!(f, "  fetch {name}"))?;
        self.statements.iter().try_for_each(|statement| writeln!(f, "  {statement}"))?;
        writeln!(f, "}}")?;
        self.functions.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}
