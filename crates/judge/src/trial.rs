//! The recorded tests, as graphs with their inputs and the results that TensorFlow 2.21 gave.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use regraft::ir::{Node, Port, Rewriter, text};
use regraft::prelude::{Shape, ops};
use regraft::{Module, Tensor};
use regraft_testkit::recorded::{self, Case, Tolerance};

use crate::tensorflow::{Outcome, TensorFlow};

/// How much a graph says about its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Known {
    /// Every size. Axes and the like are constants.
    Sizes,
    /// Every size, but axes and the like are fed too.
    NoValues,
    /// The ranks, and the constants.
    Ranks,
    /// Only the constants.
    Nothing,
    /// Not even those, which is how the tests were recorded.
    #[value(skip)]
    AsRecorded,
}

/// Which of the tests to take.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// Only these ops.
    #[arg(long, value_delimiter = ',')]
    ops: Vec<String>,
    /// Only these files of testdata/ops and testdata/state, such as `conv,lists`.
    #[arg(long, value_delimiter = ',')]
    families: Vec<String>,
}

impl Selection {
    pub(crate) fn is_whole(&self) -> bool {
        self.ops.is_empty() && self.families.is_empty()
    }

    pub(crate) fn takes(&self, family: &str, op: &str) -> bool {
        let is_in = |list: &[String], name| list.is_empty() || list.iter().any(|one| one == name);
        is_in(&self.families, family) && is_in(&self.ops, op)
    }

    /// The cases of single ops that TensorFlow 2.21 accepts.
    pub(crate) fn cases(&self) -> Vec<Case> {
        let mut cases = recorded::cases();
        cases.retain(|case| case.expected.is_ok() && self.takes(&case.family, &case.node.op));
        cases
    }

    /// The graphs with state that TensorFlow 2.21 accepts, but for those that read a file.
    pub(crate) fn graphs_with_state(&self) -> Result<Vec<Trial>> {
        let mut paths: Vec<_> =
            fs::read_dir(repository().join("testdata/state"))?.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
        paths.sort();
        let mut trials = Vec::new();
        for path in paths {
            let (family, mut line) = (path.file_stem().unwrap_or_default().to_string_lossy(), 1);
            for graph in fs::read_to_string(&path)?.split("\n\n") {
                let name = format!("testdata/state/{family}.txt:{line}");
                line += graph.lines().count() + 1;
                let trial = Trial::with_state(name.clone(), graph).context(name)?;
                let is_taken =
                    |trial: &Trial| trial.module.main.nodes().any(|(_, node)| self.takes(&family, &node.op));
                trials.extend(trial.filter(is_taken));
            }
        }
        Ok(trials)
    }
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A graph that TensorFlow 2.21 could have written, and what it gave.
pub(crate) struct Trial {
    pub(crate) name: String,
    known: Known,
    pub(crate) module: Module,
    pub(crate) inputs: Vec<Tensor>,
    /// Without these, any result will do.
    pub(crate) expected: Vec<Tensor>,
    tolerance: Tolerance,
}

impl Trial {
    /// `None` if the graph would be the one that knows the sizes.
    pub(crate) fn of(case: &Case, known: Known) -> Option<Trial> {
        let is_fed = |operand: &recorded::Operand| {
            matches!(known, Known::NoValues | Known::AsRecorded) || !operand.is_constant
        };
        let differs = |operand: &recorded::Operand| match known {
            Known::Sizes | Known::AsRecorded => true,
            Known::NoValues => operand.is_constant,
            Known::Ranks => is_fed(operand) && operand.value.rank() > 0,
            Known::Nothing => is_fed(operand),
        };
        (known == Known::Sizes || case.operands.iter().any(differs)).then_some(())?;
        let mut module = case.module_with(|_, operand| {
            is_fed(operand).then(|| match known {
                Known::Sizes | Known::NoValues => operand.value.shape(),
                Known::Ranks => Shape::of_rank(operand.value.rank()),
                Known::Nothing | Known::AsRecorded => Shape::UNKNOWN,
            })
        });
        let expected = case.expected.clone().unwrap_or_default();
        if case.expected.is_ok() {
            let mut interface = module.main.interface().clone();
            interface.outputs.truncate(expected.len());
            module.main.set_interface(interface);
        }
        Some(Trial {
            name: case.to_string(),
            known,
            module: as_written_today(module),
            inputs: case.operands.iter().filter(|&one| is_fed(one)).map(|one| one.value.clone()).collect(),
            expected,
            tolerance: case.tolerance,
        })
    }

    /// A graph that is valid by its making.
    pub(crate) fn new(name: String, module: Module, inputs: Vec<Tensor>, tolerance: Tolerance) -> Trial {
        Trial {
            name,
            known: Known::Sizes,
            module: as_written_today(module),
            inputs,
            expected: Vec::new(),
            tolerance,
        }
    }

    /// Whether TensorFlow 2.21 could have written it. Its kernels take some shapes that its importer does not.
    pub(crate) fn loads(&self, today: &mut TensorFlow) -> Result<bool> {
        Ok(!matches!(today.run(&self.module, &self.inputs, 1)?, Outcome::Unloadable(_)))
    }

    /// Whether it was written as text, and is known to be valid.
    pub(crate) fn is_probe(&self) -> bool {
        !self.name.starts_with("testdata")
    }

    /// Whether the graph's open shapes hide an empty tensor, or a use that 2.21 has no CPU kernel for.
    pub(crate) fn hides_a_limit(&self, today: &mut TensorFlow) -> Result<bool> {
        let has_empty = self.inputs.iter().chain(&self.expected).any(Tensor::is_empty);
        Ok(self.known != Known::Sizes
            && (has_empty || matches!(today.run(&self.module, &self.inputs, 1)?, Outcome::Rejects(_))))
    }

    fn with_state(name: String, graph: &str) -> Result<Option<Trial>> {
        let mut module = text::parse(graph, &ops::TensorFlow)?;
        let graph = &module.main;
        if graph.find("rejected").or(graph.find("vocabulary")).is_some() {
            return Ok(None);
        }
        let (mut interface, mut expected, mut notes) = (graph.interface().clone(), Vec::new(), Vec::new());
        for (id, node) in graph.nodes() {
            if let (Some(result), Some(tensor)) = (node.name.strip_prefix("gives "), node.literal()) {
                let key = result.replace(' ', ":");
                interface.outputs.push(Port { value: graph.resolve(&key)?, key: key.into() });
                expected.push(tensor.clone());
                notes.push(id);
            }
        }
        module.main.set_interface(interface);
        Rewriter::new(&mut module.main, &ops::TensorFlow).retain(|id| !notes.contains(&id))?;
        let module = as_written_today(module);
        Ok(Some(Trial {
            name,
            known: Known::Sizes,
            module,
            inputs: Vec::new(),
            expected,
            tolerance: Tolerance::Exact,
        }))
    }

    /// Says how an outcome departs from the recorded one, if it does.
    pub(crate) fn fault(&self, outcome: &Outcome) -> Option<Fault> {
        match outcome {
            Outcome::Aborts => Some(Fault::Aborts),
            Outcome::Unloadable(why) | Outcome::Rejects(why) => Some(Fault::Rejects(why.clone())),
            Outcome::Gives(results) => {
                let (graph, pairs) = (&self.module.main, results.iter().zip(&self.expected));
                pairs.zip(&graph.interface().outputs).find_map(|((found, expected), port)| {
                    let how = self.tolerance.compare_loosely(found, expected).err()?;
                    let node = &graph[port.value.node];
                    let source =
                        if node.name.starts_with("out") { &graph[node.operands[0].node] } else { node };
                    Some(Fault::Differs(format!("at '{}', {how}", source.name)))
                })
            }
        }
    }
}

/// A graph keeps an older version only if its ops are retired. As in any exported model, a node's later results reach
/// the caller through an `Identity`.
fn as_written_today(mut module: Module) -> Module {
    let mut interface = module.main.interface().clone();
    if interface.outputs.iter().any(|port| port.value.port > 0) {
        let mut rewriter = Rewriter::new(&mut module.main, &ops::TensorFlow);
        for (at, port) in interface.outputs.iter_mut().enumerate() {
            let copy = Node::new("Identity", [port.value]).named(format!("out{at}"));
            let change =
                rewriter.edit(port.value.node, |patch| _ = patch.add(copy)).expect("any value has a copy");
            *port = Port { key: format!("out{at}").into(), value: change.added[0].result(0) };
        }
        drop(rewriter);
        module.main.set_interface(interface);
    }
    let retired = module.main.nodes().filter_map(|(_, node)| ops::signature(&node.op)?.retired_in).min();
    let producer = retired.map_or(ops::signature::REGISTRY.graph_version(), |version| version - 1);
    module.with_producer(producer)
}

/// How a release let a graph down.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Rejects(String),
    Aborts,
    Differs(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Fault::Rejects(why) => write!(f, "it fails: {why:.200}"),
            Fault::Aborts => write!(f, "it aborts the process"),
            Fault::Differs(how) => write!(f, "it differs: {how:.200}"),
        }
    }
}
