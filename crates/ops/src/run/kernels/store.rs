//! Where variables live. A reference and a resource handle are both tensors that point at one.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use regraft_ir::{Attr, Diagnostic, Module, Name, Node, NodeId, Result};
use regraft_tensor::{Bytes, DType, Shape, Tensor};
use rustc_hash::FxHashMap;

use super::{bad_operand, code, lock};

/// The `shared_name` by which a `VarHandleOp` asks for a new variable each time that it runs.
const ANONYMOUS: &[u8] = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Nodes with equal keys stand for one variable.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    is_resource: bool,
    container: Bytes,
    name: Bytes,
}

impl Key {
    fn of(node: &Node) -> Option<Key> {
        let is_resource = match node.op.as_str() {
            "Variable" | "VariableV2" => false,
            "VarHandleOp" => true,
            _ => return None,
        };
        let text = |name| node.attrs.get(name).and_then(Attr::to::<Bytes>).filter(|text| !text.is_empty());
        let name = text("shared_name").unwrap_or_else(|| node.name.to_string().into());
        (name != ANONYMOUS).then(|| Key {
            is_resource,
            container: text("container").unwrap_or_default(),
            name,
        })
    }
}

pub(super) struct Store {
    module: Arc<Module>,
    /// The main graph's nodes for each variable, under which its value may be saved.
    definitions: FxHashMap<Key, Vec<NodeId>>,
    handles: FxHashMap<Key, Tensor>,
}

impl Store {
    pub(super) fn new(module: Arc<Module>) -> Store {
        let mut definitions = FxHashMap::<_, Vec<_>>::default();
        for (key, id) in module.main.nodes().filter_map(|(id, node)| Some((Key::of(node)?, id))) {
            definitions.entry(key).or_default().push(id);
        }
        Store { module, definitions, handles: FxHashMap::default() }
    }

    /// Those that outlive a call.
    pub(super) fn all(&self) -> impl Iterator<Item = &Variable> {
        self.handles.values().filter_map(Tensor::handle)
    }

    /// The result of a node that defines a variable.
    pub(super) fn handle(&mut self, node: &Node) -> Tensor {
        let create = |definitions: Vec<NodeId>| {
            let shape = node.attrs.get("shape").and_then(Attr::to::<Shape>);
            // The first `Variable` op could not tell a scalar from an unknown shape.
            let shape = shape.filter(|shape| node.op != "Variable" || shape.rank() != Some(0));
            let variable = Variable {
                name: definitions.first().map_or(node, |&id| &self.module.main[id]).name.clone(),
                dtype: node.attrs.get("dtype").and_then(Attr::to).unwrap_or(DType::Unknown),
                shape: shape.unwrap_or(Shape::UNKNOWN),
                is_resource: node.op == "VarHandleOp",
                module: self.module.clone(),
                contents: Mutex::new(Contents::Unread(definitions)),
                is_changed: false.into(),
            };
            Tensor::from_handle(DType::Resource, Arc::new(variable))
        };
        let Some(key) = Key::of(node) else { return create(Vec::new()) };
        let handle = self
            .handles
            .entry(key)
            .or_insert_with_key(|key| create(self.definitions.remove(key).unwrap_or_default()));
        handle.clone()
    }
}

enum Contents {
    /// Whatever is saved for these nodes.
    Unread(Vec<NodeId>),
    Empty,
    Held(Buffer),
}

/// Memory that an op on a reference overwrites in place.
type Buffer = Arc<Mutex<Tensor>>;

/// A reference variable's value that was passed on without being used.
///
/// In TensorFlow it shares the variable's memory, so it shows later assignments. Graphs rely on that whenever they
/// use `v/read` after a control edge from an update of `v`.
struct Alias {
    buffer: Buffer,
    dims: Vec<usize>,
}

pub(super) struct Variable {
    pub(super) name: Name,
    pub(super) dtype: DType,
    /// As declared. An assignment that does not validate may depart from it.
    pub(super) shape: Shape,
    pub(super) is_resource: bool,
    module: Arc<Module>,
    contents: Mutex<Contents>,
    is_changed: AtomicBool,
}

impl Variable {
    /// The variable that a reference or a handle points at.
    pub(super) fn of(tensor: &Tensor) -> Result<&Variable> {
        tensor.handle().ok_or_else(|| {
            bad_operand(format!("expected a variable, found {}{}", tensor.dtype(), tensor.shape()))
                .help("a variable that the model changes or looks into cannot be fed")
        })
    }

    /// Its value, unless it has none yet.
    pub(super) fn peek(&self) -> Result<Option<Tensor>> {
        Ok(self.buffer()?.map(|buffer| lock(&buffer).clone()))
    }

    pub(super) fn read(&self) -> Result<Tensor> {
        self.peek()?.ok_or_else(|| self.uninitialized())
    }

    pub(super) fn write(&self, value: Tensor) -> Result<()> {
        if ![DType::Unknown, value.dtype()].contains(&self.dtype) {
            let (name, dtype) = (&self.name, self.dtype);
            return Err(bad_operand(format!("the variable `{name}` holds {dtype}, not {}", value.dtype())));
        }
        self.is_changed.store(true, Relaxed);
        match &mut *lock(&self.contents) {
            Contents::Held(buffer) if lock(buffer).len() == value.len() => *lock(buffer) = value,
            contents => *contents = Contents::holding(Some(value)),
        }
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        self.is_changed.load(Relaxed)
    }

    pub(super) fn settle(&self) {
        self.is_changed.store(false, Relaxed);
    }

    pub(super) fn clear(&self) {
        self.is_changed.store(true, Relaxed);
        *lock(&self.contents) = Contents::Empty;
    }

    fn buffer(&self) -> Result<Option<Buffer>> {
        let mut contents = lock(&self.contents);
        if let (Contents::Unread(nodes), Some(saved)) = (&*contents, &self.module.saved) {
            let value = nodes.iter().find_map(|&id| saved.value(&self.module.main[id]).transpose());
            *contents = Contents::holding(value.transpose()?);
        }
        Ok(if let Contents::Held(buffer) = &*contents { Some(buffer.clone()) } else { None })
    }

    fn uninitialized(&self) -> Diagnostic {
        let error =
            Diagnostic::new(code::UNINITIALIZED, format!("the variable `{}` has no value", self.name));
        match &self.module.saved {
            Some(saved) => error
                .note(format!("nothing has assigned it, and {} has no value for it", saved.origin()))
                .help("name the checkpoint that belongs to this model with `--checkpoint`"),
            None => error.help("name a checkpoint that holds its value with `--checkpoint`"),
        }
    }
}

impl Contents {
    fn holding(value: Option<Tensor>) -> Contents {
        value.map_or(Contents::Empty, |value| Contents::Held(Arc::new(Mutex::new(value))))
    }
}

fn referent(tensor: &Tensor) -> Option<&Variable> {
    tensor.handle::<Variable>().filter(|variable| !variable.is_resource)
}

/// For a reference, an [`Alias`]; any other tensor as it is.
pub(in crate::run) fn alias(tensor: &Tensor) -> Result<Tensor> {
    let Some(variable) = referent(tensor) else { return Ok(tensor.clone()) };
    let buffer = variable.buffer()?.ok_or_else(|| variable.uninitialized())?;
    let dims = lock(&buffer).dims().to_vec();
    Ok(Tensor::from_handle(DType::Resource, Arc::new(Alias { buffer, dims })))
}

/// For a reference or an [`Alias`], the value at this moment; any other tensor as it is.
pub(in crate::run) fn dereference(tensor: &Tensor) -> Result<Tensor> {
    match (referent(tensor), tensor.handle::<Alias>()) {
        (Some(variable), _) => variable.read(),
        (_, Some(Alias { buffer, dims })) => lock(buffer).reshape(dims).map_err(bad_operand),
        _ => Ok(tensor.clone()),
    }
}
