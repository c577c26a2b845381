use std::collections::BTreeMap;
use std::fmt;

use regraft_ir::{Attr, Diagnostic, Graph, Module, Node, Port, Result, Type};
use regraft_legalize::{Target, oldest_target};
use regraft_ops::TensorFlow;
use regraft_pass::Registry;
use regraft_pass::prelude::is_variable;
use regraft_tensor::{DType, Shape, Size};
use serde::Serialize;

use super::model::Model;
use super::show;
use crate::check::oldest_legalized;

/// How many rows of a list the text shows.
const MAX_ROWS: usize = 40;

/// Describe a model: signatures, inputs, outputs, variables, ops, sizes, and the oldest TensorFlow that runs it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft inspect model.pb
  regraft inspect model.pb --outputs hidden/Relu
  regraft inspect model.meta --json")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Print JSON, in which no list is cut short.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let report = Report::of(self.model.load_any()?)?;
        Ok(if self.json { show::json(&report) } else { report.to_string() })
    }
}

#[derive(Serialize)]
struct Report {
    /// Of the MetaGraph that is described, then of a SavedModel's others.
    tags: Vec<Vec<String>>,
    signatures: Vec<Signature>,
    assets: Vec<String>,
    inputs: Vec<Described>,
    outputs: Vec<Described>,
    targets: Vec<String>,
    initializers: Vec<String>,
    variables: Vec<Described>,
    checkpoint: Option<String>,
    /// In the main graph and the functions, as are the ops and the constants.
    nodes: usize,
    functions: usize,
    ops: BTreeMap<String, usize>,
    custom_ops: Vec<String>,
    constant_bytes: u64,
    variable_bytes: u64,
    producer: i32,
    oldest_tensorflow: Option<String>,
    oldest_after_legalizing: Option<String>,
    faults: Vec<Fault>,
}

#[derive(Serialize)]
struct Described {
    name: String,
    dtype: &'static str,
    /// `null` for an unknown rank, and for each unknown size.
    shape: Option<Vec<Option<usize>>>,
    #[serde(skip)]
    ty: Type,
}

#[derive(Serialize)]
struct Signature {
    key: String,
    method: String,
    inputs: Vec<Described>,
    outputs: Vec<Described>,
}

impl From<regraft_formats::Signature> for Signature {
    fn from(
        regraft_formats::Signature { key, method, inputs, outputs }: regraft_formats::Signature,
    ) -> Signature {
        let [inputs, outputs] = [inputs, outputs]
            .map(|side| side.iter().map(|(key, ty)| Described::new(key, ty.dtype, &ty.shape)).collect());
        Signature { key, method, inputs, outputs }
    }
}

impl Signature {
    fn row(&self) -> [String; 2] {
        const SHOWN: usize = 4;
        let [inputs, outputs] = [&self.inputs, &self.outputs].map(|side| {
            let mut shown: Vec<_> =
                side.iter().take(SHOWN).map(|port| format!("{}: {}", port.name, port.ty)).collect();
            shown.extend((side.len() > SHOWN).then(|| format!("and {} more", side.len() - SHOWN)));
            shown.join(", ")
        });
        [self.key.clone(), format!("({inputs}) -> ({outputs})")]
    }
}

#[derive(Serialize)]
struct Fault {
    function: Option<String>,
    node: Option<String>,
    message: String,
}

impl Described {
    fn new(name: &str, dtype: DType, shape: &Shape) -> Described {
        let sizes =
            shape.dims().map(|dims| dims.iter().map(|dim| dim.as_ref().and_then(Size::to_usize)).collect());
        let ty = Type::new(dtype, shape.without_symbols());
        Described { name: name.into(), dtype: dtype.python_name(), shape: sizes, ty }
    }

    fn ports(graph: &Graph, ports: &[Port]) -> Vec<Described> {
        ports
            .iter()
            .map(|port| Described::new(&port.key, graph.ty(port.value).dtype, &graph.ty(port.value).shape))
            .collect()
    }

    fn variable(node: &Node) -> Described {
        let dtype = node.attrs.get("dtype").and_then(Attr::to).unwrap_or(DType::Unknown);
        Described::new(
            &node.name,
            dtype,
            &node.attrs.get("shape").and_then(Attr::to::<Shape>).unwrap_or_default(),
        )
    }

    fn bytes(&self) -> Option<u64> {
        let count = regraft_tensor::element_count(&self.ty.shape.to_known()?)?;
        Some((count as u64).saturating_mul(self.ty.dtype.byte_size()? as u64))
    }
}

impl From<Diagnostic> for Fault {
    fn from(fault: Diagnostic) -> Fault {
        let (function, node) = (fault.function().map(String::from), fault.node().map(String::from));
        Fault { function, node, message: fault.message().into() }
    }
}

impl Report {
    fn of(mut module: Module) -> Result<Report> {
        let mut faults = regraft_ir::verify(&module, &TensorFlow).err().unwrap_or_default();
        let failure = regraft_ops::infer_types(&mut module).err();
        faults.extend(failure.filter(|failure| faults.iter().all(|fault| fault.node() != failure.node())));

        let (graph, interface) = (&module.main, module.main.interface());
        let nodes = || module.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node);
        let mut ops = BTreeMap::new();
        nodes().for_each(|node| *ops.entry(node.op.to_string()).or_default() += 1);
        let is_custom = |op: &&String| !Target::any_has(op) && !module.functions.contains_key(op.as_str());
        let variables = graph.nodes().map(|(_, node)| node).filter(|node| is_variable(node));
        let variables: Vec<_> = variables.map(Described::variable).collect();
        let oldest = oldest_target(&module);
        let mut report = Report {
            tags: regraft_formats::tag_sets(&module)?,
            signatures: regraft_formats::signatures(&module)?.into_iter().map(Signature::from).collect(),
            assets: nodes().filter_map(Node::asset).map(String::from).collect(),
            inputs: Described::ports(graph, &interface.inputs),
            outputs: Described::ports(graph, &interface.outputs),
            targets: interface.targets.iter().map(|target| target.key.to_string()).collect(),
            initializers: interface.initializers.iter().map(|&id| graph[id].name.to_string()).collect(),
            variable_bytes: variables.iter().filter_map(Described::bytes).fold(0, u64::saturating_add),
            variables,
            checkpoint: module.saved.as_ref().map(|saved| saved.origin()),
            nodes: nodes().count(),
            functions: module.functions.len(),
            custom_ops: ops.keys().filter(is_custom).cloned().collect(),
            ops,
            constant_bytes: nodes().filter_map(Node::literal).map(|value| value.stored_bytes() as u64).sum(),
            producer: module.producer(),
            oldest_tensorflow: oldest.map(|target| target.to_string()),
            oldest_after_legalizing: None,
            faults: faults.into_iter().map(Fault::from).collect(),
        };
        if report.faults.is_empty() {
            let legalized = oldest_legalized(module, oldest, &Registry::linked()?);
            report.oldest_after_legalizing = legalized.map(|target| target.to_string());
        }
        Ok(report)
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    rows: impl ExactSizeIterator<Item = [String; 2]>,
) -> fmt::Result {
    match rows.len() {
        0 => Ok(()),
        count if count <= MAX_ROWS => write!(f, "{title}:\n{}", show::table(rows)),
        count => {
            let table = show::table(rows.take(MAX_ROWS));
            writeln!(f, "{title}:\n{table}  and {} more, which --json lists", count - MAX_ROWS)
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = |position| if position == 0 && self.tags.len() > 1 { "described here" } else { "" };
        section(f, "tags", self.tags.iter().enumerate().map(|(at, tags)| [tags.join(","), mark(at).into()]))?;
        section(f, "signatures", self.signatures.iter().map(Signature::row))?;
        for (title, tensors) in
            [("inputs", &self.inputs), ("outputs", &self.outputs), ("variables", &self.variables)]
        {
            section(f, title, tensors.iter().map(|tensor| [tensor.name.clone(), tensor.ty.to_string()]))?;
        }
        for (title, names) in [
            ("targets", &self.targets),
            ("initializers", &self.initializers),
            ("assets", &self.assets),
            ("custom ops", &self.custom_ops),
        ] {
            section(f, title, names.iter().map(|name| [name.clone(), String::new()]))?;
        }
        let mut ops: Vec<_> = self.ops.iter().collect();
        ops.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        section(f, "ops", ops.into_iter().map(|(op, count)| [op.clone(), count.to_string()]))?;

        let mut totals = vec![["nodes".into(), self.nodes.to_string()]];
        totals.extend((self.functions > 0).then(|| ["functions".into(), self.functions.to_string()]));
        totals.push(["constants".into(), show::bytes(self.constant_bytes)]);
        if !self.variables.is_empty() {
            totals.push(["variables".into(), show::bytes(self.variable_bytes)]);
            totals
                .push(["checkpoint".into(), self.checkpoint.clone().unwrap_or_else(|| "none found".into())]);
        }
        totals.push(["GraphDef version".into(), self.producer.to_string()]);
        let oldest = self.oldest_tensorflow.as_deref().unwrap_or("none of the targets runs it as it is");
        totals.push(["oldest TensorFlow".into(), oldest.into()]);
        let legalized = self.oldest_after_legalizing.as_deref().unwrap_or("not known: try `regraft check`");
        totals.push(["after legalizing".into(), legalized.into()]);
        section(f, "model", totals.into_iter())?;

        let row = |Fault { function, node, message }: &Fault| {
            let place: Vec<_> = function.iter().chain(node).map(String::as_str).collect();
            [place.join(": "), message.clone()]
        };
        section(f, "faults", self.faults.iter().map(row))
    }
}
