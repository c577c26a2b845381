//! Adds nodes to a graph's text, and knows what each one computes.

use std::cell::RefCell;

use regraft_ir::text;
use regraft_ops::{Interpreter, TensorFlow};
use regraft_tensor::{DType, Tensor};

use super::draw::{literal, spell};
use super::precision::{Precision, has_subnormals, may_tie_zeros};
use super::sample::{Line, Sample};

/// No further step is begun in a graph of this many nodes, those of its functions included.
const ENOUGH_NODES: usize = 45;
const MAX_ELEMENTS: usize = 600;
const MAX_RANK: usize = 5;

/// A value of the graph, and what it is for the sample's inputs.
#[derive(Clone, Debug)]
pub(super) struct Val {
    pub(super) name: String,
    pub(super) tensor: Tensor,
    pub(super) precision: Precision,
}

impl std::ops::Deref for Val {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}

impl Val {
    pub(super) fn exact(name: String, tensor: Tensor) -> Val {
        Val { name, tensor, precision: Precision::Exact }
    }

    pub(super) fn named(&self, name: String) -> Val {
        Val { name, ..self.clone() }
    }

    pub(super) fn node(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(node, _)| node)
    }
}

/// A value, or a tensor that is to become a constant.
pub(super) trait Operand {
    fn value(&self, writer: &mut Writer) -> Val;
}

impl Operand for Val {
    fn value(&self, _: &mut Writer) -> Val {
        self.clone()
    }
}

impl Operand for Tensor {
    /// Now and then, what is nearly always a constant is fed.
    fn value(&self, writer: &mut Writer) -> Val {
        if writer.chance(3) { writer.input(self.clone()) } else { writer.constant(self.clone()) }
    }
}

/// What the nodes of one branch, loop body or function may use.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) values: Vec<Val>,
    /// The node that ties a constant to a `Switch` branch or a frame.
    pub(super) pivot: Option<String>,
    /// Zero at the top of the main graph.
    pub(super) depth: usize,
}

#[derive(Clone)]
pub(super) struct Writer {
    pub(super) rng: RefCell<fastrand::Rng>,
    /// Its lines are those of the graph or the function that is being written.
    pub(super) sample: Sample,
    pub(super) scope: Scope,
    /// The type of this step's axes and sizes, where there is a choice.
    pub(super) index_type: DType,
    pub(super) mode: Mode,
}

/// What holds for a step and all that it nests.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    /// Floats are drawn with the other sign.
    pub(super) is_mirrored: bool,
    /// The nodes never run: they are in a branch that is not taken, or in a loop without trips.
    pub(super) is_dead: bool,
    pub(super) is_in_loop: bool,
    pub(super) has_subnormals: bool,
}

impl Default for Writer {
    fn default() -> Writer {
        Writer {
            rng: RefCell::new(fastrand::Rng::with_seed(0)),
            sample: Sample::default(),
            scope: Scope::default(),
            index_type: DType::I32,
            mode: Mode::default(),
        }
    }
}

/// How far the writing had come.
pub(super) struct Mark([usize; 6]);

impl Writer {
    pub(super) fn sample(mut self, steps: impl IntoIterator<Item = u64>) -> Sample {
        for seed in steps {
            self.rng.get_mut().seed(seed);
            self.index_type = if self.chance(15) { DType::I64 } else { DType::I32 };
            self.advance();
            if self.sample.size() >= ENOUGH_NODES {
                break;
            }
        }
        // Most values that nothing uses, and a few that something does.
        let last = self.scope.values.len().saturating_sub(1);
        let is_fetched = |(at, value): &(usize, &Val)| {
            *at == last || self.chance(if self.sample.uses(value.node()) { 10 } else { 95 })
        };
        let fetched: Vec<_> = self.scope.values.iter().enumerate().filter(is_fetched).collect();
        for (_, value) in fetched {
            self.sample.has_values |= !regraft_pass::is_blank(value);
            if self.sample.outputs.iter().all(|(name, _)| *name != value.name) {
                self.sample.outputs.push((value.name.clone(), value.precision));
            }
        }
        self.sample
    }

    pub(super) fn mark(&self) -> Mark {
        let Sample { lines, functions, feeds, outputs, statements, .. } = &self.sample;
        Mark([
            lines.len(),
            functions.len(),
            feeds.len(),
            outputs.len(),
            statements.len(),
            self.scope.values.len(),
        ])
    }

    pub(super) fn go_back(&mut self, &Mark([lines, functions, feeds, outputs, statements, values]): &Mark) {
        self.sample.lines.truncate(lines);
        self.sample.functions.truncate(functions);
        self.sample.feeds.truncate(feeds);
        self.sample.outputs.truncate(outputs);
        self.sample.statements.truncate(statements);
        self.scope.values.truncate(values);
    }

    /// Leaves no trace of what declines.
    pub(super) fn attempt<T>(&mut self, build: impl FnOnce(&mut Writer) -> Option<T>) -> Option<T> {
        let mark = self.mark();
        let built = build(self);
        if built.is_none() {
            self.go_back(&mark);
        }
        built
    }

    pub(super) fn within<T>(&mut self, scope: Scope, build: impl FnOnce(&mut Writer) -> T) -> T {
        let scope = Scope { depth: self.scope.depth + 1, ..scope };
        let outer = std::mem::replace(&mut self.scope, scope);
        let built = build(self);
        self.scope = outer;
        built
    }

    pub(super) fn in_mode<T>(&mut self, mode: Mode, build: impl FnOnce(&mut Writer) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let built = build(self);
        self.mode = outer;
        built
    }

    /// Builds a branch, which may be one that is not taken.
    pub(super) fn taken_if<T>(&mut self, is_taken: bool, build: impl FnOnce(&mut Writer) -> T) -> T {
        self.in_mode(Mode { is_dead: self.mode.is_dead || !is_taken, ..self.mode }, build)
    }

    /// Adds a node without evaluating it, and returns its name.
    pub(super) fn line(&mut self, definition: String) -> String {
        let name = format!("%n{}", self.sample.lines.len());
        self.sample.lines.push(Line { name: name.clone(), definition, value: None });
        name
    }

    /// Adds a node whose result is known.
    pub(super) fn known(&mut self, definition: String, like: &Val) -> Val {
        let value = like.named(self.line(definition));
        if let (Some(line), 0, false) =
            (self.sample.lines.last_mut(), self.scope.depth, self.mode.has_subnormals)
        {
            line.value = Some(value.clone());
        }
        value
    }

    pub(super) fn constant(&mut self, tensor: Tensor) -> Val {
        let after = self.scope.pivot.as_ref().map(|pivot| format!("after({pivot}) ")).unwrap_or_default();
        let definition = format!("Const {after}{{value = {}}} : {}", literal(&tensor), spell(&tensor));
        Val::exact(self.line(definition), tensor)
    }

    /// A placeholder that may keep some sizes or its rank to itself. Within control flow, it is a constant.
    pub(super) fn input(&mut self, tensor: Tensor) -> Val {
        if self.scope.depth > 0 {
            return self.constant(tensor);
        }
        let (dtype, shape) = (tensor.dtype(), self.declared(tensor.dims()));
        let input =
            Val::exact(self.line(format!("Placeholder {{dtype = {dtype}, shape = shape{shape}}}")), tensor);
        self.sample.feeds.push(input.clone());
        input
    }

    pub(super) fn op(&mut self, op: &str, operands: &[&dyn Operand], attrs: &str) -> Option<Val> {
        self.results(op, operands, attrs)?.into_iter().next()
    }

    pub(super) fn op_on(&mut self, op: &str, operands: &[Val], attrs: &str) -> Option<Val> {
        self.op(op, &operands.iter().map(|value| value as &dyn Operand).collect::<Vec<_>>(), attrs)
    }

    /// Adds a node, now and then with a control edge, and now and then for later steps to share.
    pub(super) fn results(&mut self, op: &str, operands: &[&dyn Operand], attrs: &str) -> Option<Vec<Val>> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.value(self)).collect();
        let attrs = if attrs.is_empty() { String::new() } else { format!(" {{{attrs}}}") };
        let tensors = evaluate(op, &operands, &attrs)?;
        tensors
            .iter()
            .all(|tensor| tensor.len() <= MAX_ELEMENTS && tensor.rank() <= MAX_RANK)
            .then_some(())?;
        let precision = Precision::of(op, &operands, tensors.first()?)?;
        (self.mode.has_subnormals || !tensors.iter().any(has_subnormals)).then_some(())?;
        self.sample.has_tied_zeros |= may_tie_zeros(op, &operands);
        let result = |tensor: &Tensor, name| {
            let precision = if tensor.dtype().is_float() { precision } else { Precision::Exact };
            Val { name, tensor: tensor.clone(), precision }
        };

        let control = self.chance(5).then(|| self.existing(|_| true)).flatten();
        let after = control.map(|value| format!(" after({})", value.node())).unwrap_or_default();
        let definition = format!("{op}({}){after}{attrs}", names(&operands));
        let results = match &tensors[..] {
            [only] => vec![self.known(definition, &result(only, String::new()))],
            _ => {
                let node = self.line(definition);
                tensors.iter().enumerate().map(|(port, one)| result(one, format!("{node}:{port}"))).collect()
            }
        };
        if self.chance(10) {
            self.scope.values.push(results[0].clone());
        }
        Some(results)
    }

    /// A value in scope, most often a recent one.
    pub(super) fn existing(&self, fits: impl Fn(&Val) -> bool) -> Option<Val> {
        let fitting: Vec<_> = self.scope.values.iter().rev().filter(|value| fits(value)).collect();
        let at = self.below(if self.chance(60) { 2 } else { 64 });
        fitting.get(at % fitting.len().max(1)).map(|&value| value.clone())
    }

    /// Any value in scope, or a new one.
    pub(super) fn operand(&mut self) -> Val {
        let existing =
            self.chance(if self.scope.depth > 0 { 95 } else { 65 }).then(|| self.existing(|_| true));
        existing.flatten().unwrap_or_else(|| self.fresh(self.any_dtype(), &self.any_dims()))
    }

    /// A new input or constant, for later steps to share.
    pub(super) fn fresh(&mut self, dtype: DType, dims: &[usize]) -> Val {
        let tensor = self.tensor(dtype, dims);
        let value = if self.chance(80) { self.input(tensor) } else { self.constant(tensor) };
        self.scope.values.push(value.clone());
        value
    }

    /// A value of this type and these sizes.
    pub(super) fn like(&mut self, dtype: DType, dims: &[usize]) -> Val {
        let existing =
            self.chance(60).then(|| self.existing(|one| one.dtype() == dtype && one.dims() == dims));
        existing.flatten().unwrap_or_else(|| self.fresh(dtype, dims))
    }
}

pub(super) fn names(values: &[Val]) -> String {
    values.iter().map(|value| value.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn evaluate(op: &str, operands: &[Val], attrs: &str) -> Option<Vec<Tensor>> {
    let listed =
        |show: fn((usize, &Val)) -> String| operands.iter().enumerate().map(show).collect::<Vec<_>>();
    let arguments = listed(|(at, value)| format!("%a{at}: {}", value.dtype())).join(", ");
    let names = listed(|(at, _)| format!("%a{at}")).join(", ");
    let source = format!("graph({arguments}) {{ %node = {op}({names}){attrs} fetch %node }}");
    // The text form refuses an op on a type that its signature lacks.
    let module = text::parse(&source, &TensorFlow).ok()?;
    let tensors: Vec<_> = operands.iter().map(|value| value.tensor.clone()).collect();
    if regraft_ops::can_evaluate(op) {
        regraft_ops::evaluate(&module.main[module.main.find("node")?], &tensors).ok()
    } else {
        Interpreter::new(&module).ok()?.run(&tensors).ok()
    }
}
