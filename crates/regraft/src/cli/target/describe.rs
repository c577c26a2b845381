use regraft_ir::text::print_attr;
use regraft_ir::{Diagnostic, Result, did_you_mean, printable};
use regraft_legalize::{Device, Target};
use regraft_ops::signature::{Arg, ArgType, AttrDef, Signature, TypeSet};
use serde::Serialize;

use crate::cli::flags::DeviceFlag;
use crate::cli::show;
use crate::code;

/// List the recorded releases.
#[derive(clap::Args)]
pub(super) struct List {
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    version: &'static str,
    graph_version: i32,
    ops: usize,
    gpu_recorded: bool,
}

impl List {
    pub(super) fn run(self) -> String {
        let row = |target: Target| Row {
            name: target.to_string(),
            version: target.release().version(),
            graph_version: target.release().graph_version(),
            ops: target.release().ops().count(),
            gpu_recorded: target.on(Device::Gpu).is_ok_and(|gpu| gpu.notices().is_empty()),
        };
        let rows: Vec<_> = Target::all().into_iter().map(row).collect();
        if self.json {
            return show::json(&rows);
        }
        let cells = |row: Row| {
            let kernels = if row.gpu_recorded { "cpu, gpu" } else { "cpu" };
            [row.name, row.version.into(), row.graph_version.to_string(), row.ops.to_string(), kernels.into()]
        };
        let titles = ["target", "recorded from", "GraphDef version", "ops", "kernels"].map(String::from);
        show::table([titles].into_iter().chain(rows.into_iter().map(cells)))
    }
}

/// Describe a target, or some of its ops with their attributes and kernels.
#[derive(clap::Args)]
pub(super) struct Show {
    /// A release such as tf-1.3, or a target file.
    target: String,
    /// The ops to describe [default: none, or with --json all].
    #[arg(value_name = "OP")]
    ops: Vec<String>,
    #[command(flatten)]
    device: DeviceFlag,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Description {
    name: String,
    device: String,
    version: &'static str,
    graph_version: i32,
    limits_from: Vec<String>,
    types: Vec<&'static str>,
    ops: Vec<Op>,
}

#[derive(Serialize)]
struct Op {
    name: &'static str,
    inputs: Vec<String>,
    outputs: Vec<String>,
    attrs: Vec<String>,
    retired_in: Option<i32>,
    cpu_kernels: Vec<String>,
    gpu_kernels: Vec<String>,
}

impl Show {
    pub(super) fn run(self) -> Result<String> {
        let target = self.device.target(&self.target)?;
        let release = target.release();
        let named = |op: &String| release.signature(op).ok_or_else(|| no_such_op(target, op));
        let ops: Vec<_> = match &self.ops[..] {
            [] => release.signatures().collect(),
            ops => ops.iter().map(named).collect::<Result<_>>()?,
        };
        let description = Description {
            name: target.to_string(),
            device: target.device().to_string(),
            version: release.version(),
            graph_version: release.graph_version(),
            limits_from: target.kernels_from().map(|target| target.to_string()).collect(),
            types: release.header().types.iter().map(|dtype| dtype.python_name()).collect(),
            ops: ops.into_iter().map(Op::new).collect(),
        };
        Ok(match &self.ops[..] {
            _ if self.json => show::json(&description),
            [] => description.overview(),
            _ => description.ops.into_iter().map(Op::text).collect(),
        })
    }
}

fn no_such_op(target: Target, op: &str) -> Diagnostic {
    let has_it = Target::all().into_iter().filter(|other| other.release().signature(op).is_some());
    let names: Vec<_> = has_it.map(|other| other.to_string()).collect();
    let error = Diagnostic::new(code::NO_SUCH_OP, format!("{target} has no op `{op}`"));
    match &names[..] {
        [] => error.maybe_help(did_you_mean(op, target.release().ops())),
        _ => error.note(format!("it is in {}", names.join(", "))),
    }
}

impl Description {
    fn overview(self) -> String {
        let custom: Vec<_> = self.ops.iter().map(|op| op.name).filter(|op| !Target::any_has(op)).collect();
        let rows = [
            ("device", self.device),
            ("from TensorFlow", self.version.into()),
            ("GraphDef version", self.graph_version.to_string()),
            ("limits from", self.limits_from.join(", ")),
            ("types", self.types.join(", ")),
            ("ops", self.ops.len().to_string()),
            ("custom ops", custom.join(", ")),
        ];
        let rows = rows.into_iter().filter(|(_, value)| !value.is_empty());
        format!("{}:\n{}", printable(&self.name), show::table(rows.map(|(key, value)| [key.into(), value])))
    }
}

impl Op {
    fn new(signature: &Signature) -> Op {
        let on_cpu = signature.kernels.iter().filter(|kernel| !signature.gpu_kernels.contains(kernel));
        Op {
            name: signature.name,
            inputs: signature.operands.iter().map(arg).collect(),
            outputs: signature.results.iter().map(arg).collect(),
            attrs: signature.attrs.iter().map(attr).collect(),
            retired_in: signature.retired_in,
            cpu_kernels: on_cpu.map(|sets| kernel(sets)).collect(),
            gpu_kernels: signature.gpu_kernels.iter().map(|sets| kernel(sets)).collect(),
        }
    }

    fn text(self) -> String {
        let title = format!("{}({}) -> ({})", self.name, self.inputs.join(", "), self.outputs.join(", "));
        let retired =
            Vec::from_iter(self.retired_in.map(|version| format!("from GraphDef version {version}")));
        let lists = [
            ("attribute", self.attrs),
            ("retired", retired),
            ("CPU kernel", self.cpu_kernels),
            ("GPU kernel", self.gpu_kernels),
        ];
        let rows =
            lists.into_iter().flat_map(|(kind, list)| list.into_iter().map(move |text| [kind.into(), text]));
        format!("{}\n{}", printable(&title), show::table(rows))
    }
}

/// `values: N * T`
fn arg(arg: &Arg) -> String {
    let count = arg.count.map(|count| format!("{count} * ")).unwrap_or_default();
    let element = match arg.element {
        ArgType::Fixed(dtype) => dtype.name(),
        ArgType::Attr(name) | ArgType::List(name) => name,
    };
    format!("{}: {count}{}{element}", arg.name, if arg.is_ref { "&" } else { "" })
}

/// `Tshape: type in {i32, i64} = i32`
fn attr(def: &AttrDef) -> String {
    let kind = format!("{:?}", def.kind).to_lowercase();
    let mut text =
        if def.is_list { format!("{}: list({kind})", def.name) } else { format!("{}: {kind}", def.name) };
    let choices =
        def.allowed.as_ref().map(|allowed| Vec::from_iter(allowed.iter().map(print_attr)).join(", "));
    text.extend(choices.map(|choices| format!(" in {{{choices}}}")));
    text.extend(def.minimum.map(|least| format!(" >= {least}")));
    text.extend(def.default.as_ref().map(|default| format!(" = {}", print_attr(default))));
    text
}

/// `T in {f32, f64}, Tidx in {i32}`
fn kernel(sets: &[TypeSet]) -> String {
    let set = |TypeSet { attr, types }: &TypeSet| {
        format!("{attr} in {{{}}}", Vec::from_iter(types.iter().map(|dtype| dtype.name())).join(", "))
    };
    if sets.is_empty() { "any types".into() } else { Vec::from_iter(sets.iter().map(set)).join(", ") }
}
