use crate::{Diagnostic, Graph, Name, NodeId, Result, Value, did_you_mean};

/// What a graph's callers feed, fetch and run. In a main graph, these nodes keep their names through every pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// Fed values, or a function's arguments. Any value can be fed: its own node then does not decide it.
    pub inputs: Vec<Port>,
    /// Fetched values, or a function's results.
    pub outputs: Vec<Port>,
    /// Nodes that run on every call though no output needs them.
    pub targets: Vec<Target>,
    /// Nodes that run once, before the first call.
    pub initializers: Vec<NodeId>,
    /// Other nodes that callers name, such as a saver's.
    pub kept: Vec<NodeId>,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// What the caller calls it: a tensor name as they spelt it, a signature's key or an argument's name.
    pub key: Name,
    /// The value that is fed or fetched.
    pub value: Value,
}

/// A node that is run for its effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// What the caller calls it.
    pub key: Name,
    /// The node to run.
    pub node: NodeId,
}

impl Interface {
    /// Every node that the interface mentions, with repeats.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.inputs.iter().chain(&self.outputs).map(|port| port.value.node).chain(self.whole_nodes())
    }

    /// The nodes that are mentioned as nodes, not for one of their values.
    pub(crate) fn whole_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.targets
            .iter()
            .map(|target| target.node)
            .chain(self.initializers.iter().chain(&self.kept).copied())
    }
}

impl Graph {
    /// The node of this name, or an error that suggests near names.
    pub fn resolve_node(&self, name: &str) -> Result<NodeId> {
        self.find(name).ok_or_else(|| {
            let help = did_you_mean(name, self.nodes().map(|(_, node)| node.name.as_str()));
            Diagnostic::new(1, format!("there is no node named `{name}`"))
                .help(help.unwrap_or_else(|| "`regraft inspect` lists the model's inputs and outputs".into()))
        })
    }

    /// The value that a tensor name such as `y` or `split:1` stands for.
    pub fn resolve(&self, tensor: &str) -> Result<Value> {
        let numbered = tensor.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, port) = numbered.unwrap_or((tensor, 0));
        let id = self.resolve_node(name)?;
        let node = &self[id];
        let help = match node.results.len() {
            count if port < count => return Ok(id.result(port)),
            0 => format!("`{}` gives no value; name a node that does", node.op),
            1 => format!("its only result is `{name}:0`"),
            count => format!("its results are `{name}:0` to `{name}:{}`", count - 1),
        };
        Err(Diagnostic::new(2, format!("`{name}` has no result {port}")).at_node(name).help(help))
    }

    /// Resolves a tensor name into a port with that spelling as its key.
    pub fn port(&self, tensor: &str) -> Result<Port> {
        Ok(Port { key: tensor.into(), value: self.resolve(tensor)? })
    }

    /// TensorFlow's name for a value, without `:0`.
    pub fn value_name(&self, value: Value) -> String {
        match value.port {
            0 => self[value.node].name.to_string(),
            port => format!("{}:{port}", self[value.node].name),
        }
    }
}
