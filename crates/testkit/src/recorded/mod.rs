//! What real TensorFlow did with each op, for every backend to be held to.
//!
//! ```
//! # use regraft_testkit::recorded;
//! for case in recorded::cases().iter().filter(|case| case.node.op == "Relu") {
//!     let operands: Vec<_> = case.operands.iter().map(|operand| operand.value.clone()).collect();
//!     assert_eq!(case.check(regraft_ops::evaluate(&case.node, &operands)), Ok(()));
//! }
//! ```

mod compare;
mod parse;

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use regraft_ir::{Graph, Interface, Module, Node, NodeId, Port, Target, Type};
use regraft_tensor::{Shape, Tensor};

pub use self::compare::Tolerance;

/// One run of one op.
#[derive(Clone, Debug)]
pub struct Case {
    /// The name of its file, without the extension.
    pub family: String,
    /// Its line in that file.
    pub line: usize,
    /// The op with its attributes and result element types, but without operands.
    pub node: Node,
    /// What it was given.
    pub operands: Vec<Operand>,
    /// Its results, without any last ones that are scratch space; or the start of TensorFlow's error.
    pub expected: Result<Vec<Tensor>, String>,
    /// How nearly floats must match.
    pub tolerance: Tolerance,
}

/// One operand of a [`Case`].
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its value.
    pub value: Tensor,
    /// Whether a model would hold it in a `Const`, as it does axes and sizes.
    pub is_constant: bool,
}

/// Every case of this repository's testdata/ops, in a fixed order. `REGRAFT_FAMILIES=conv,pool` keeps to those files.
///
/// # Panics
/// If the files are missing or malformed.
pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/ops");
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("the folder can be listed").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
    if let Ok(wanted) = std::env::var("REGRAFT_FAMILIES") {
        paths.retain(|path| wanted.split(',').any(|family| path.file_stem() == Some(family.as_ref())));
    }
    paths.sort();
    let read = |path: &Path| {
        let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let family = path.file_stem().unwrap_or_default().to_string_lossy();
        parse::family(&family, &text).unwrap_or_else(|line| panic!("{}:{line} is malformed", path.display()))
    };
    paths.iter().flat_map(|path| read(path)).collect()
}

impl Case {
    /// The op in a module of its own, whose types are not yet inferred. Its inputs are [`Case::inputs`].
    pub fn module(&self) -> Module {
        self.module_with(|_, operand| (!operand.is_constant).then(|| operand.value.shape()))
    }

    /// Like [`Case::module`], but `declare` gives the placeholder's shape for the operand at each position,
    /// or `None` to make it a constant.
    pub fn module_with(&self, declare: impl Fn(usize, &Operand) -> Option<Shape>) -> Module {
        let (mut nodes, mut interface) = (Vec::new(), Interface::default());
        for (index, operand) in self.operands.iter().enumerate() {
            let (name, dtype) = (format!("x{index}"), operand.value.dtype());
            let node = match declare(index, operand) {
                None => Node::constant(operand.value.clone()),
                Some(shape) => {
                    interface
                        .inputs
                        .push(Port { key: name.as_str().into(), value: NodeId::new(index).result(0) });
                    let node = Node::new("Placeholder", []).with_results([Type::of(dtype)]);
                    node.with_attr("dtype", dtype).with_attr("shape", shape)
                }
            };
            nodes.push(node.named(name));
        }
        let id = NodeId::new(nodes.len());
        let operands = (0..nodes.len()).map(|index| NodeId::new(index).result(0)).collect();
        nodes.push(Node { operands, ..self.node.clone() });
        let port = |port| Port { key: format!("op:{port}").into(), value: id.result(port) };
        interface.outputs.extend((0..self.node.results.len()).map(port));
        if interface.outputs.is_empty() {
            interface.targets.push(Target { key: "op".into(), node: id });
        }
        let mut graph = Graph::from_nodes(nodes).expect("the nodes are well linked");
        graph.set_interface(interface);
        // Early versions read a scalar placeholder's shape as unknown.
        Module::new(graph).with_producer(24)
    }

    /// The operands that are not constants.
    pub fn inputs(&self) -> Vec<Tensor> {
        self.operands
            .iter()
            .filter(|operand| !operand.is_constant)
            .map(|operand| operand.value.clone())
            .collect()
    }

    /// Says how an outcome departs from TensorFlow's, if it does. Any error matches a rejection.
    pub fn check(&self, outcome: Result<Vec<Tensor>, impl Display>) -> Result<(), String> {
        match (outcome, &self.expected) {
            (Err(_), Err(_)) => Ok(()),
            (Err(error), Ok(_)) => Err(format!("failed with {error}")),
            (Ok(found), Err(why)) => Err(format!("gave {found:?}, but TensorFlow says: {why}")),
            (Ok(found), _) if found.len() != self.node.results.len() => {
                Err(format!("gave {} results", found.len()))
            }
            (Ok(found), Ok(expected)) => {
                found.iter().zip(expected).enumerate().try_for_each(|(port, (found, expected))| {
                    self.tolerance
                        .compare(found, expected)
                        .map_err(|problem| format!("result {port}: {problem}"))
                })
            }
        }
        .map_err(|problem| format!("{self}: {problem}"))
    }
}

/// Where the case is, and its op.
impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "testdata/ops/{}.txt:{}: {}", self.family, self.line, self.node.op)
    }
}
