//! A pipeline's module, with a [`Delegate`] in place of each op that the backends leave to this crate.

use std::sync::{Arc, Mutex};

use regraft_datasets::seeds;
use regraft_ir::{Attr, Diagnostic, Graph, Module, Name, Node, NodeId, Result, Type};
use regraft_ops::datasets::{makes_dataset, stem};
use regraft_ops::random::{Philox, draw_from};
use regraft_ops::{Delegate, Interpreter};
use regraft_proto::{AttrValue, Message, attr_value};
use regraft_runtime::Options;
use regraft_tensor::{DType, Shape, Tensor};
use rustc_hash::FxHashMap;

use super::composite::one_string;
use super::dataset::{Dataset, Step};
use super::disk::Disk;
use super::facts::{self, Facts};
use super::function::{Function, current_call};
use super::rewrites::Rewrites;
use super::{composite, fresh_entropy, lock, steps};
use crate::code::{self, bad_step};
use crate::pipeline::outline::Outline;
use crate::pipeline::with_nodes;
use crate::{Pipeline, variants};

/// What stands for the seed generator or the cache that a step is given; a [`Dataset`] has its own.
pub(super) struct Unused;

pub(super) struct Library {
    pub(super) pipeline: Pipeline,
    pub(super) outline: Outline,
    pub(super) disk: Disk,
    pub(super) rewrites: Rewrites,
    /// By number.
    pub(super) steps: FxHashMap<usize, Arc<Step>>,
    /// A node of a function that changes a variable or a table, with that function.
    pub(super) changes_state: Option<(Name, Name)>,
    module: Module,
    options: Options,
    functions: Mutex<FxHashMap<Name, Arc<Function>>>,
}

impl Library {
    pub(super) fn new(pipeline: &Pipeline, options: &Options) -> Result<Library> {
        let original = pipeline.module();
        let outline = Outline::of(original);
        let changes_state = outline.nodes(original).find_map(|(function, _, node)| {
            Some((function?.clone(), node.name.clone())).filter(|_| facts::changes_state(node))
        });
        let mut library = Library {
            pipeline: pipeline.clone(),
            disk: Disk { root: pipeline.root().to_owned() },
            rewrites: Rewrites::of(&original.main),
            steps: steps::internal().map(|step| (step.number, Arc::new(step))).collect(),
            module: original.clone(),
            options: options.clone(),
            functions: Mutex::default(),
            changes_state,
            outline,
        };
        let mut module = std::mem::take(&mut library.module);
        for ((function, graph), (_, replaced)) in original.graphs().zip(module.graphs_mut()) {
            let located =
                |error: Diagnostic| function.into_iter().cloned().fold(error, Diagnostic::in_function);
            *replaced = library.substitute(function, graph).map_err(located)?;
        }
        library.module = module;
        Ok(library)
    }

    pub(super) fn threads(&self) -> usize {
        self.options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    /// The last step's dataset, then the other datasets and the resources of the main graph.
    pub(super) fn evaluate_main(&self) -> Result<Vec<Tensor>> {
        let (original, main) = (self.pipeline.module(), &self.module.main);
        let mut fetches = vec![self.pipeline.output()];
        for (_, id, node) in self.outline.nodes(original).filter(|(function, ..)| function.is_none()) {
            let is_resource = |ty: &Type| ty.dtype == DType::Resource;
            let ports = (0..node.results.len())
                .filter(|&port| makes_dataset(node) || is_resource(&node.results[port]));
            fetches.extend(ports.map(|port| id.result(port)));
        }
        let mut module = self.module.clone();
        module.main.set_interface(regraft_ir::Interface {
            initializers: main.interface().initializers.clone(),
            ..Default::default()
        });
        Interpreter::new(&module)?.evaluate(&[], &fetches, &[])
    }

    pub(super) fn function(&self, name: &Name) -> Result<Arc<Function>> {
        let mut functions = lock(&self.functions);
        if let Some(function) = functions.get(name) {
            return Ok(function.clone());
        }
        let original = self.pipeline.module();
        let (name, _) = original
            .functions
            .get_key_value(name)
            .ok_or_else(|| bad_step(format!("there is no function `{name}`")))?;
        let facts = Facts::of(original, vec![name], self.changes_state.is_some());
        let function = Function::new(&self.module, name, facts, &self.options)
            .map_err(|error| error.in_function(name.clone()))?;
        Ok(functions.entry(name.clone()).or_insert(Arc::new(function)).clone())
    }

    /// A copy of the graph with the same ids, since an imported one has no gaps among them.
    fn substitute(&mut self, function: Option<&Name>, graph: &Graph) -> Result<Graph> {
        let mut nodes: Vec<Node> = graph.nodes().map(|(_, node)| node.clone()).collect();
        for (id, node) in graph.nodes() {
            let Some(number) = self.outline.number(function, id) else { continue };
            let at_node = |error: Diagnostic| error.at_node(node.name.clone());
            if node.op.starts_with("InitializeTableFromTextFile") {
                let reader = self.vocabulary_reader(graph, node).map_err(at_node)?;
                let entries = [0, 1].map(|port| NodeId::new(nodes.len()).result(port));
                let (key, value) = (reader.results[0].dtype, reader.results[1].dtype);
                let filler = Node::new("InitializeTableV2", [node.operands[0], entries[0], entries[1]])
                    .named(node.name.clone());
                nodes[id.index()] = Node {
                    controls: node.controls.clone(),
                    ..filler.with_attr("Tkey", key).with_attr("Tval", value)
                };
                nodes.push(reader);
            } else if let Some(delegate) = self.delegate(function, graph, id, number).map_err(at_node)? {
                let own = &mut nodes[id.index()];
                (own.op, own.attrs) = (delegate.op, delegate.attrs);
            }
        }
        with_nodes(graph, nodes)
    }

    fn delegate(
        &mut self,
        function: Option<&Name>,
        graph: &Graph,
        id: NodeId,
        number: usize,
    ) -> Result<Option<Node>> {
        let (node, disk) = (graph[id].clone(), self.disk.clone());
        if let Some(expected) = regraft_ops::signature(&node.op)
            .map(|signature| signature.operand_types(&node.attrs))
            .transpose()?
            && expected.len() != node.operands.len()
        {
            return Err(bad_step(format!(
                "`{}` takes {} operand(s), but has {}",
                node.op,
                expected.len(),
                node.operands.len()
            )));
        }
        let constant = |tensor: Tensor| Delegate::node(move |_| Ok(vec![tensor.clone()]));
        Ok(Some(match node.op.as_str() {
            _ if let Some(kernel) = composite::kernel(&node) => {
                Delegate::node(move |operands| kernel(&node, operands))
            }
            "Const" if node.results[0].dtype == DType::Variant => constant(variant_constant(&node)?),
            "DummySeedGenerator" | "DummyMemoryCache" | "DummyIterationCounter" => {
                constant(Tensor::from_handle(DType::Resource, Arc::new(Unused)))
            }
            "ReadFile" => Delegate::node(move |operands| {
                Ok(vec![Tensor::string(disk.read(&one_string(&operands[0])?)?)])
            }),
            "MatchingFiles" => Delegate::node(move |operands| {
                let patterns = operands[0].strings().map_err(bad_step)?;
                let mut names = patterns
                    .iter()
                    .map(|pattern| disk.matching(pattern))
                    .collect::<Result<Vec<_>>>()?
                    .concat();
                names.sort();
                Ok(vec![Tensor::from_strings(&[names.len()], names).map_err(bad_step)?])
            }),
            // It is how `rejection_resample` remarks on its own progress.
            "Print" => Delegate::node(|operands| Ok(operands[..1].to_vec())),
            "PrintV2" => Delegate::node(|operands| {
                tracing::warn!(
                    "{}",
                    regraft_ir::printable(&String::from_utf8_lossy(&one_string(&operands[0])?))
                );
                Ok(Vec::new())
            }),
            op if op.contains("Dataset") && regraft_ops::signature(op).is_some() => {
                let step = self.step(function, graph, id, number)?;
                Delegate::node(move |operands| {
                    let entropy = current_call(number).map_or_else(fresh_entropy, |(_, site)| site.entropy);
                    let dataset = Dataset::new(step.clone(), operands.to_vec(), entropy)?;
                    if makes_dataset(&step.node) {
                        Ok(vec![dataset.into_tensor()])
                    } else {
                        steps::consume(&dataset)
                    }
                })
            }
            op if let (Some(Some(pair)), Some(_)) = (seeds(graph, &node), function)
                && regraft_ops::interpreted_ops().contains(&op) =>
            {
                Delegate::node(move |operands| draw(&node, number, pair, operands))
            }
            _ => return Ok(None),
        }))
    }

    fn step(
        &mut self,
        function: Option<&Name>,
        graph: &Graph,
        id: NodeId,
        number: usize,
    ) -> Result<Arc<Step>> {
        let (module, node) = (self.pipeline.module(), &graph[id]);
        let open = steps::opener(stem(&node.op)).ok_or_else(|| {
            Diagnostic::new(code::CANNOT_RUN, format!("cannot run the step `{}`", node.op))
                .help("the pipeline can still be saved, and run by TensorFlow; docs/data.md lists the steps that regraft runs")
        })?;
        let (mut step, callees) = (Step::new(number, node.clone(), open), module.callees(node));
        step.facts = Facts::of(module, callees, self.changes_state.is_some());
        step.is_shared = graph.users(id.result(0)).count() > 1;
        step.function = function.cloned();
        Ok(self.steps.entry(number).or_insert(Arc::new(step)).clone())
    }

    /// A node that gives the keys and the values which `node` would fill its table with.
    fn vocabulary_reader(&self, graph: &Graph, node: &Node) -> Result<Node> {
        let [mut table, path] = node.operands[..] else {
            return Err(bad_step("it takes a table and a path"));
        };
        while let ("Identity", [source]) = (graph[table.node].op.as_str(), &graph[table.node].operands[..]) {
            table = *source;
        }
        let dtype = |name| graph[table.node].attrs.get(name).and_then(Attr::to::<DType>);
        let dtypes: [DType; 2] = dtype("key_dtype")
            .zip(dtype("value_dtype"))
            .ok_or_else(|| bad_step("its table's types are unknown"))?
            .into();
        let (own, disk) = (node.clone(), self.disk.clone());
        let read = move |operands: &[Tensor]| {
            Ok(regraft_ops::read_vocabulary(&own, dtypes, &disk.read(&one_string(&operands[0])?)?)?.into())
        };
        let reader = Delegate::node(read).named(format!("{}/<read>", node.name));
        Ok(Node {
            operands: [path].into_iter().collect(),
            ..reader.with_results(dtypes.map(|dtype| Type::new(dtype, Shape::of_rank(1))))
        })
    }
}

fn variant_constant(node: &Node) -> Result<Tensor> {
    let encoded = match node.attrs.get("value") {
        Some(Attr::Opaque(bytes)) => AttrValue::decode(bytes.clone()).ok().and_then(|attr| attr.value),
        _ => None,
    };
    match encoded {
        Some(attr_value::Value::Tensor(tensor)) => variants::import(&tensor),
        _ => Err(bad_step("its value is no tensor")),
    }
}

/// A seeded op goes on in TensorFlow's stream. Any other has a stream for each call, so calls may run in any order.
fn draw(node: &Node, number: usize, [seed, seed2]: [i64; 2], operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (run, site) = current_call(number).ok_or_else(|| bad_step("a random op runs outside any step"))?;
    match (seed, seed2) {
        (0, 0) => draw_from(&mut Philox::at(site.entropy, 0), node, operands),
        _ => draw_from(
            lock(&run.streams).entry(site.place).or_insert_with(|| Philox::seeded(seed, seed2)),
            node,
            operands,
        ),
    }
}
