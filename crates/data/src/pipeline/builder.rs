//! Builds steps as TensorFlow would, so that they run, resume and go to TensorFlow like any others.

use regraft_ir::{
    Attr, Attrs, Function, FunctionRef, Graph, Interface, Module, Name, Node, NodeId, Port, Result, Type,
    Value, Versions,
};
use regraft_tensor::{Bytes, DType, Shape, Tensor};

/// The GraphDef version of TensorFlow 2.9, which has every op that these pipelines use.
const PRODUCER: i32 = 1087;

/// `num_parallel_calls` or `buffer_size`, left to the runtime.
pub(crate) const AUTOTUNE: i64 = -1;

#[derive(Default)]
pub(crate) struct Builder {
    nodes: Vec<Node>,
    interface: Interface,
    scope: &'static str,
}

pub(crate) type Settings<'a> = Vec<(&'a str, Attr)>;

pub(crate) fn function(name: &str) -> Attr {
    FunctionRef { name: name.into(), attrs: Attrs::new() }.into()
}

pub(crate) fn strings<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Tensor {
    let all = Vec::from_iter(texts.into_iter().map(|text| Bytes::from(text.as_ref().to_owned())));
    Tensor::from_strings(&[all.len()], all).expect("a vector holds any number of strings")
}

impl Builder {
    /// Adds to the nodes of a graph that has no gaps among its ids.
    pub(super) fn after(graph: &Graph, scope: &'static str) -> Builder {
        Builder { nodes: graph.nodes().map(|(_, node)| node.clone()).collect(), scope, ..Builder::default() }
    }

    pub(super) fn into_nodes(self) -> Vec<Node> {
        self.nodes
    }

    fn push(&mut self, node: Node) -> NodeId {
        let name =
            format!("{}{}_{}", self.scope, node.op.trim_start_matches('_').to_lowercase(), self.nodes.len());
        self.nodes.push(node.named(name));
        NodeId::new(self.nodes.len() - 1)
    }

    pub(crate) fn argument(&mut self, dtype: DType) -> Value {
        let node = Node::new(Node::ARGUMENT, [])
            .with_attr("T", dtype)
            .with_attr("index", self.interface.inputs.len() as i64);
        let value = self
            .push(node.with_attr("_output_shapes", vec![Shape::scalar()]).with_results([Type::of(dtype)]))
            .result(0);
        self.interface.inputs.push(Port { key: self.nodes[value.node.index()].name.clone(), value });
        value
    }

    pub(crate) fn constant(&mut self, tensor: Tensor) -> Value {
        self.push(Node::constant(tensor)).result(0)
    }

    pub(crate) fn integers<const N: usize>(&mut self, numbers: [i64; N]) -> [Value; N] {
        numbers.map(|number| self.constant(Tensor::scalar(number)))
    }

    /// The first result. The attributes that follow from the operands' types are filled in.
    pub(crate) fn op(&mut self, op: &str, operands: &[Value], settings: Settings<'_>) -> Result<Value> {
        let mut node =
            Node { attrs: settings.into_iter().collect(), ..Node::new(op, operands.iter().copied()) };
        let signature = regraft_ops::signature(op).expect("only TensorFlow's ops are built");
        let dtypes = Vec::from_iter(
            operands.iter().map(|value| self.nodes[value.node.index()].results[value.port as usize].dtype),
        );
        signature.infer_attrs(&mut node.attrs, &dtypes)?;
        node.results =
            signature.result_types(&node.attrs)?.into_iter().map(|(dtype, _)| Type::of(dtype)).collect();
        Ok(self.push(node).result(0))
    }

    /// A step whose elements have components of these types.
    pub(crate) fn step(
        &mut self,
        op: &str,
        operands: &[Value],
        mut settings: Settings<'_>,
        types: &[(DType, Shape)],
    ) -> Result<Value> {
        let (dtypes, shapes): (Vec<_>, Vec<_>) = types.iter().cloned().unzip();
        settings
            .push((if op == "TensorSliceDataset" { "Toutput_types" } else { "output_types" }, dtypes.into()));
        settings.push(("output_shapes", shapes.into()));
        self.op(op, operands, settings)
    }

    /// A deterministic parallel `interleave` with the function of this name.
    pub(crate) fn interleave(
        &mut self,
        input: Value,
        name: &str,
        [cycle, block]: [i64; 2],
        types: &[(DType, Shape)],
    ) -> Result<Value> {
        let operands = [&[input], &self.integers([cycle, block, AUTOTUNE, AUTOTUNE, AUTOTUNE])[..]].concat();
        let settings = vec![
            ("f", function(name)),
            ("Targuments", Attr::List(Vec::new())),
            ("deterministic", "true".into()),
        ];
        self.step("ParallelInterleaveDatasetV4", &operands, settings, types)
    }

    pub(crate) fn counted(&mut self, input: Value, count: Value, types: &[(DType, Shape)]) -> Result<Value> {
        self.step("AssertCardinalityDataset", &[input, count], Vec::new(), types)
    }

    fn into_graph(self) -> Result<Graph> {
        let mut graph = Graph::from_nodes(self.nodes)?;
        graph.set_interface(self.interface);
        Ok(graph)
    }

    pub(crate) fn into_function(mut self, name: &str, results: &[Value]) -> Result<(Name, Function)> {
        for (at, &result) in results.iter().enumerate() {
            let value = self.op("Identity", &[result], Vec::new())?;
            self.interface.outputs.push(Port { key: format!("result_{at}").into(), value });
        }
        let attrs = Attrs::from_iter([("_tf_data_function", true)]);
        Ok((
            name.into(),
            Function { body: self.into_graph()?.into_body(), attrs, carried: Default::default() },
        ))
    }

    pub(crate) fn into_module(
        mut self,
        last: Value,
        functions: impl IntoIterator<Item = (Name, Function)>,
    ) -> Result<Module> {
        self.nodes.push(
            Node::new("_Retval", [last])
                .named("dataset")
                .with_attr("T", DType::Variant)
                .with_attr("index", 0i64),
        );
        let versions = Some(Versions { producer: PRODUCER, ..Versions::default() });
        let mut module = Module::new(self.into_graph()?);
        (module.functions, module.versions) = (functions.into_iter().collect(), versions);
        Ok(module)
    }
}
