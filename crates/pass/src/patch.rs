use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use regraft_ir::{Edit, Module, Name, Node, NodeId, Result, Value, View};
use regraft_tensor::Tensor;

use crate::analysis::{Cache, Constants, GraphAnalysis, Interval, Ranges};
use crate::{Editor, Outcome, Scope};

/// Stages a change around one node. It has all the methods of [`regraft_ir::Patch`], and knows the
/// module and the pipeline's target.
pub struct Patch<'a> {
    staged: regraft_ir::Patch<'a>,
    module: &'a Module,
    target: Option<&'a str>,
    function: Option<&'a Name>,
    analyses: &'a Cache,
    scope: Option<&'a Scope>,
    notices: Vec<String>,
}

impl<'a> Patch<'a> {
    pub(crate) fn new(staged: regraft_ir::Patch<'a>, editor: &Editor<'a>) -> Self {
        let Editor { module, target, function, analyses, scope, .. } = *editor;
        Patch { staged, module, target, function, analyses, scope, notices: Vec::new() }
    }

    /// Drops all that has been staged.
    pub(crate) fn discard(&mut self) {
        let graph = self.graph();
        self.staged = regraft_ir::Patch::new(graph, &regraft_ops::TensorFlow, Edit::new(graph, self.root()));
    }

    pub(crate) fn is_in_scope(&self, id: NodeId) -> bool {
        self.scope.is_none_or(|scope| scope.contains(&self.graph()[id].name))
    }

    pub(crate) fn finish(self) -> (Edit, Vec<String>) {
        (self.staged.into_edit(), self.notices)
    }

    /// The node that is being rewritten, as it was.
    pub fn root_node(&self) -> &'a Node {
        &self.graph()[self.root()]
    }

    /// The rest of the module: the graph that is being edited is missing from it.
    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// See [`Context::target`](crate::Context::target).
    pub fn target(&self) -> Option<&'a str> {
        self.target
    }

    /// The tensor of a floating-point `Const` that is not fed.
    pub fn float_constant(&self, value: Value) -> Option<&Tensor> {
        self.constant_value(value).filter(|tensor| tensor.dtype().is_float())
    }

    /// The tensor that a value always is, as far as the nodes near it tell: see [`Constants`].
    pub fn known_value(&self, value: Value) -> Option<Tensor> {
        self.constant_value(value).cloned().or_else(|| Constants::nearby(self.graph(), value))
    }

    /// The bounds of an integer or boolean value, as far as the nodes near it tell: see [`Ranges`].
    pub fn range(&self, value: Value) -> Option<Interval> {
        match self.constant_value(value) {
            Some(tensor) => Interval::of_tensor(tensor),
            None => Ranges::nearby(self.graph(), value).or_else(|| Interval::of_type(self.ty(value).dtype)),
        }
    }

    /// An analysis of the graph without the staged changes. It is worked out anew after each rewrite.
    pub fn analysis<A: GraphAnalysis>(&self) -> Result<Rc<A>> {
        self.analyses.of_graph(self.function, self.graph(), self.module)
    }

    /// Replaces the root with a new node, which inherits its name, device and control edges.
    pub fn replace_with(&mut self, op: impl View) -> Outcome {
        self.replace_with_node(op.into_node());
        Ok(())
    }

    /// Replaces the root's first result with `value`, and removes the root.
    pub fn replace_with_value(&mut self, value: Value) -> Outcome {
        self.replace([value]);
        Ok(())
    }

    /// Tells the user something, unless the rewrite goes on to decline.
    pub fn notice(&mut self, message: impl Into<String>) {
        self.notices.push(message.into());
    }
}

impl<'a> Deref for Patch<'a> {
    type Target = regraft_ir::Patch<'a>;

    fn deref(&self) -> &Self::Target {
        &self.staged
    }
}

impl DerefMut for Patch<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.staged
    }
}
