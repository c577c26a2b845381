//! The rewriter's patch, lent to a Python function for one call. Nodes and values cross as numbers.

use std::ptr::NonNull;
use std::sync::Mutex;
use std::thread::ThreadId;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use regraft::ir::{Accuracy, Attr, Node, NodeId, Value};
use regraft::pass;
use regraft::tensor::DType;

use crate::arrays::{Memory, to_array, to_tensor};
use crate::errors::{exception, lock};
use crate::{attrs, model};

/// A node's number, and the position of one of its results.
type Port = (usize, usize);

/// A value's element type and shape, whether it is fed, and whether it is fetched.
type Described = (&'static str, Option<Vec<Option<usize>>>, bool, bool);

struct Loan {
    patch: NonNull<pass::Patch<'static>>,
    thread: ThreadId,
}

// SAFETY: the pointer is followed only on the thread that made the loan.
unsafe impl Send for Loan {}

#[pyclass(frozen, module = "regraft._native")]
pub(crate) struct Patch(Mutex<Option<Loan>>);

/// Ends a loan, however the call ends.
struct Recall<'a>(&'a Patch);

impl Drop for Recall<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).take();
    }
}

impl Patch {
    pub(crate) fn lend<T>(
        py: Python<'_>,
        patch: &mut pass::Patch<'_>,
        call: impl FnOnce(&Bound<'_, Patch>) -> PyResult<T>,
    ) -> PyResult<T> {
        let loan = Loan { patch: NonNull::from(patch).cast(), thread: std::thread::current().id() };
        let lent = Bound::new(py, Patch(Mutex::new(Some(loan))))?;
        let _recall = Recall(lent.get());
        call(&lent)
    }

    /// `work` must not call Python, which could come back here.
    fn with<T>(&self, work: impl FnOnce(&mut pass::Patch<'_>) -> PyResult<T>) -> PyResult<T> {
        match lock(&self.0).as_mut().filter(|loan| loan.thread == std::thread::current().id()) {
            // SAFETY: the loan lasts only while `lend` holds the patch's unique borrow, and the lock keeps this one
            // unique. `work` is general over the patch's lifetime, so nothing that it returns can borrow from it.
            Some(loan) => work(unsafe { loan.patch.as_mut() }),
            None => Err(PyRuntimeError::new_err(
                "a patch, with its nodes and values, is valid only within the call that is given it",
            )),
        }
    }
}

fn node_id(patch: &pass::Patch<'_>, number: usize) -> PyResult<NodeId> {
    let (graph, id) = (patch.graph(), NodeId::new(number.min(u32::MAX as usize)));
    let is_known = number
        .checked_sub(graph.id_bound())
        .map_or_else(|| graph.get(id).is_some(), |added| added < patch.added().len());
    is_known.then_some(id).ok_or_else(|| PyValueError::new_err("there is no such node"))
}

fn value(patch: &pass::Patch<'_>, (number, port): Port) -> PyResult<Value> {
    let id = node_id(patch, number)?;
    let missing = || PyValueError::new_err(format!("`{}` has no result {port}", patch.node(id).op));
    (port < patch.node(id).results.len()).then(|| id.result(port)).ok_or_else(missing)
}

fn port(value: &Value) -> Port {
    (value.node.index(), value.port as usize)
}

#[pymethods]
impl Patch {
    fn root(&self) -> PyResult<usize> {
        self.with(|patch| Ok(patch.root().index()))
    }

    fn target(&self) -> PyResult<Option<String>> {
        self.with(|patch| Ok(patch.target().map(String::from)))
    }

    /// Its name, op, operands and number of results.
    fn node(&self, number: usize) -> PyResult<(String, String, Vec<Port>, usize)> {
        self.with(|patch| {
            let node = patch.node(node_id(patch, number)?);
            Ok((
                node.name.to_string(),
                node.op.to_string(),
                node.operands.iter().map(port).collect(),
                node.results.len(),
            ))
        })
    }

    /// With the op's defaults.
    fn attrs<'py>(&self, py: Python<'py>, number: usize) -> PyResult<Bound<'py, PyDict>> {
        let node = self.with(|patch| Ok(patch.node(node_id(patch, number)?).clone()))?;
        let defaults = regraft_ops::signature(&node.op).into_iter().flat_map(|signature| &signature.attrs);
        let defaults = defaults.filter_map(|def| Some((def.name, def.default.as_ref()?)));
        let all = PyDict::new(py);
        for (name, attr) in defaults.chain(node.attrs.iter().map(|(name, attr)| (name.as_str(), attr))) {
            all.set_item(name, attrs::to_python(py, attr)?)?;
        }
        Ok(all)
    }

    fn value(&self, of: Port) -> PyResult<Described> {
        self.with(|patch| {
            let (own, graph) = (value(patch, of)?, patch.graph());
            let is_fetched = graph.interface().outputs.iter().any(|port| port.value == own);
            Ok((
                patch.ty(own).dtype.python_name(),
                model::dims(&patch.ty(own).shape),
                graph.is_fed(own),
                is_fetched,
            ))
        })
    }

    /// The nodes that read it, before this patch.
    fn users(&self, of: Port) -> PyResult<Vec<usize>> {
        self.with(|patch| {
            let (own, graph) = (value(patch, of)?, patch.graph());
            Ok(graph.get(own.node).into_iter().flat_map(|_| graph.users(own)).map(NodeId::index).collect())
        })
    }

    fn constant_value<'py>(&self, py: Python<'py>, of: Port) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.with(|patch| Ok(patch.constant_value(value(patch, of)?).cloned()))?
            .map(|tensor| to_array(py, tensor))
            .transpose()
    }

    fn constant(&self, array: &Bound<'_, PyAny>, dtype: Option<&str>) -> PyResult<usize> {
        let tensor = to_tensor(array, dtype.and_then(DType::from_name), Memory::Copied)?;
        self.with(|patch| Ok(patch.constant(tensor).node.index()))
    }

    fn add(
        &self,
        py: Python<'_>,
        op: &str,
        operands: Vec<Port>,
        settings: &Bound<'_, PyDict>,
    ) -> PyResult<usize> {
        let mut node = Node::new(op, []);
        for (name, setting) in settings {
            let name: String = name.extract()?;
            node.attrs.insert(name.as_str(), attrs::from_python(op, &name, &setting)?);
        }
        let (id, mistake) = self.with(|patch| {
            node.operands =
                operands.into_iter().map(|operand| value(patch, operand)).collect::<PyResult<_>>()?;
            Ok((patch.add(node), patch.mistake().cloned()))
        })?;
        mistake.map_or(Ok(id.index()), |error| Err(exception(py, &error)))
    }

    fn set_attr(&self, number: usize, name: &str, setting: &Bound<'_, PyAny>) -> PyResult<()> {
        let attr: Option<Attr> = (!setting.is_none())
            .then(|| attrs::from_python(&self.node(number)?.1, name, setting))
            .transpose()?;
        self.with(|patch| {
            let id = node_id(patch, number)?;
            // To set what is already so is no change, or the pass would never settle.
            match attr {
                same if patch.node(id).attrs.get(name) == same.as_ref() => None,
                Some(attr) => patch.node_mut(id).attrs.insert(name, attr),
                None => patch.node_mut(id).attrs.remove(name),
            };
            Ok(())
        })
    }

    fn set_operand(&self, number: usize, position: usize, operand: Port) -> PyResult<()> {
        self.with(|patch| {
            let (id, new) = (node_id(patch, number)?, value(patch, operand)?);
            match patch.node(id).operands.get(position) {
                None => return Err(PyValueError::new_err(format!("the node has no operand {position}"))),
                Some(&old) if old != new => patch.node_mut(id).operands[position] = new,
                Some(_) => {}
            }
            Ok(())
        })
    }

    fn replace(&self, values: Vec<Port>) -> PyResult<()> {
        self.with(|patch| {
            values
                .into_iter()
                .map(|own| value(patch, own))
                .collect::<PyResult<Vec<_>>>()
                .map(|all| patch.replace(all))
        })
    }

    fn declare(&self, accuracy: &str) -> PyResult<()> {
        let accuracy = match accuracy {
            "rounding" => Accuracy::Rounding,
            "lossy" => Accuracy::Lossy,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "the accuracy must be 'rounding' or 'lossy', not '{accuracy}'"
                )));
            }
        };
        self.with(|patch| {
            patch.declare(accuracy);
            Ok(())
        })
    }

    fn notice(&self, message: String) -> PyResult<()> {
        self.with(|patch| {
            patch.notice(message);
            Ok(())
        })
    }
}
