//! Steps with control edges, state and functions.

use regraft_tensor::{DType, Tensor};

use super::draw::spell;
use super::precision::Precision;
use super::writer::{Scope, Val, Writer, names};

/// A `ConfigProto` that switches TensorFlow's optimizers off. A call does not take the session's.
const AS_WRITTEN: &str =
    r#""\x52\x12\x1a\x0b\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x52\x03\x98\x01\x01""#;

const MAX_DEPTH: usize = 2;

impl Writer {
    pub(super) fn pass_on(&mut self, x: &Val) -> Option<Val> {
        match self.word(
            "Identity Identity Identity StopGradient Snapshot IdentityN EnsureShape PlaceholderWithDefault",
        ) {
            op @ "IdentityN" => {
                let other = self.operand();
                self.results(op, &[&other, x], "")?.pop()
            }
            "Snapshot" if x.dtype() == DType::String => None,
            op @ ("EnsureShape" | "PlaceholderWithDefault") => {
                // TensorFlow cannot import an `EnsureShape` that ensures nothing.
                let shape = Some(self.declared(x.dims())).filter(|shape| shape != "[*]")?;
                self.op(op, &[x], &format!("shape = shape{shape}"))
            }
            op => self.op(op, &[x], ""),
        }
    }

    /// `x`, after a group of nodes or an assertion that holds.
    pub(super) fn guard(&mut self, x: &Val) -> Option<Val> {
        let (a, b) = (self.existing(|_| true)?, self.existing(|_| true)?);
        let mut gate = if self.chance(50) {
            let truth = self.predicate(true)?;
            self.line(format!("Assert({}, {})", truth.name, a.name))
        } else {
            self.line(format!("NoOp after({})", a.node()))
        };
        if self.chance(40) {
            gate = self.line(format!("NoOp after({gate}, {})", b.node()));
        }
        if self.scope.depth == 0 && self.chance(20) {
            self.sample.statements.push(format!("target {gate}"));
        }
        let also = if self.chance(40) { format!(", {}", a.node()) } else { String::new() };
        Some(self.known(format!("Identity({}) after({gate}{also})", x.name), x))
    }

    /// Stands for `x` where it never runs, and fails if a pass makes it run.
    pub(super) fn trap(&mut self, x: &Val) -> Option<Val> {
        let definition = match (self.below(3), x.dtype(), x.dims()) {
            (0, DType::I32 | DType::I64, _) => {
                let zero = self.constant(self.filled(x.dtype(), &[], || 0.0));
                format!("FloorDiv({}, {})", x.name, zero.name)
            }
            (0 | 1, _, &[rows, ..]) => {
                let operands =
                    [self.indices(&vec![99; rows]), Tensor::scalar(0)].map(|one| self.constant(one));
                format!("GatherV2({}, {})", x.name, names(&operands))
            }
            _ => {
                let untrue = self.constant(Tensor::scalar(false));
                format!("Identity({}) after({})", x.name, self.line(format!("Assert({0}, {0})", untrue.name)))
            }
        };
        Some(self.known(definition, x))
    }

    /// Arithmetic on a node that looks like a constant or like `x`, and is fed with something else.
    pub(super) fn feed_inside(&mut self, x: &Val) -> Option<Val> {
        (self.scope.depth == 0).then_some(())?;
        let seeming =
            if self.chance(60) { self.constant(self.neutral(x.dtype(), x.dims())) } else { x.clone() };
        let name = match self.below(3) {
            0 if seeming.name != x.name => seeming.name,
            1 => {
                self.line(format!("PlaceholderWithDefault({}) {{shape = shape{:?}}}", seeming.name, x.dims()))
            }
            _ => self.line(format!("Identity({})", seeming.name)),
        };
        let fed = Val::exact(name, self.tensor(x.dtype(), x.dims()));
        self.sample.feeds.push(fed.clone());
        self.scope.values.push(fed.clone());
        self.step_from(&fed)
    }

    pub(super) fn noise(&mut self, x: &Val) -> Option<Val> {
        (!self.mode.is_in_loop).then_some(())?;
        let shape =
            if self.chance(50) { self.op("Shape", &[x], "")? } else { self.constant(self.indices(x.dims())) };
        let attrs = format!("dtype = f32, seed = 1, seed2 = {}", self.below(2));
        self.op("RandomUniform", &[&shape], &attrs)
    }

    /// Reads a variable, writes `x` to it, and reads it again.
    pub(super) fn variable(&mut self, x: &Val) -> Option<Val> {
        (self.scope.depth == 0 && matches!(x.dtype(), DType::F32 | DType::F64 | DType::I64)).then_some(())?;
        let (dtype, first) = (x.dtype(), self.constant(self.weights(x.dtype(), x.dims())));
        let attrs =
            format!("dtype = {dtype}, shape = shape{:?}, shared_name = \"{}\"", x.dims(), &first.name[1..]);
        let handle = self.line(format!("VarHandleOp {{{attrs}}}"));
        let assign = self.line(format!("AssignVariableOp({handle}, {})", first.name));
        self.sample.statements.push(format!("init {assign}"));
        let before = self.known(format!("ReadVariableOp({handle}) {{dtype = {dtype}}}"), &first);
        let write = self.line(format!("AssignVariableOp({handle}, {}) after({})", x.name, before.name));
        self.scope.values.push(before);
        Some(self.known(format!("ReadVariableOp({handle}) after({write}) {{dtype = {dtype}}}"), x))
    }

    /// A scalar with this truth: constant, fed, or decided by a rank or a size.
    pub(super) fn predicate(&mut self, truth: bool) -> Option<Val> {
        let wanted = Tensor::scalar(truth);
        match (self.below(5), self.existing(|value| value.tensor == wanted)) {
            (0 | 1, Some(shared)) => Some(shared),
            (0 | 2, _) => Some(self.constant(wanted)),
            (3, _) => {
                let (x, op) = (self.operand(), self.word("Rank Size"));
                let number = self.op(op, &[&x], "")?;
                self.op(if truth { "Equal" } else { "NotEqual" }, &[&number, &number.tensor], "")
            }
            _ => {
                let fed = self.input(wanted);
                self.scope.values.push(fed.clone());
                Some(fed)
            }
        }
    }

    /// `x` and some other values, for a function, a branch or a loop.
    pub(super) fn passed(&mut self, x: &Val) -> Option<Vec<Val>> {
        (self.scope.depth < MAX_DEPTH).then_some(())?;
        let mut values: Vec<_> = (0..self.below(3)).map(|_| self.operand()).collect();
        values.push(x.clone());
        Some(values)
    }

    /// Takes a few steps, and returns the latest value of this type.
    pub(super) fn block(&mut self, dtype: DType) -> Option<Val> {
        (0..self.pick(&[0, 1, 1, 2])).for_each(|_| self.advance());
        self.scope.values.iter().rfind(|value| value.dtype() == dtype).cloned()
    }

    /// Returns the function's name, and its results.
    pub(super) fn function(
        &mut self,
        arguments: &[Val],
        body: impl FnOnce(&mut Writer, Vec<Val>) -> Option<Vec<Val>>,
    ) -> Option<(String, Vec<Val>)> {
        let values: Vec<_> =
            arguments.iter().enumerate().map(|(at, one)| one.named(format!("%a{at}"))).collect();
        let knows_sizes = self.chance(30);
        let declare = |one: &Val| {
            format!("{}: {}", one.name, if knows_sizes { spell(one) } else { one.dtype().to_string() })
        };
        let signature = values.iter().map(declare).collect::<Vec<_>>().join(", ");
        let outside = std::mem::take(&mut self.sample.lines);
        let results = self.within(Scope::default(), |writer| body(writer, values));
        let lines = std::mem::replace(&mut self.sample.lines, outside);
        let (results, name) = (results?, format!("@f{}", self.sample.functions.len()));
        let lines: String = lines.iter().map(ToString::to_string).collect();
        let fetched: Vec<_> =
            results.iter().enumerate().map(|(at, one)| format!("{} as r{at}", one.name)).collect();
        let text = format!("function {name}({signature}) {{\n{lines}  fetch {}\n}}\n", fetched.join(", "));
        self.sample.functions.push((name.clone(), text));
        Some((name, results))
    }

    /// One with a result of each of these values' types.
    fn any_function(&mut self, arguments: &[Val], like: &[Val]) -> Option<(String, Vec<Val>)> {
        self.function(arguments, |writer, values| {
            writer.scope.values = values;
            like.iter().map(|value| writer.block(value.dtype())).collect()
        })
    }

    pub(super) fn call(&mut self, x: &Val) -> Option<Val> {
        let arguments = self.passed(x)?;
        let (function, results) = self.any_function(&arguments, self.some_of(&arguments))?;
        let op = self.form_of("StatefulPartitionedCall", "PartitionedCall");
        let attrs = format!("f = {function}, Tout = {}, config_proto = {AS_WRITTEN}", types(&results));
        let node = self.line(format!("{op}({}) {{{attrs}}}", names(&arguments)));
        self.take_results(&node, &results)
    }

    pub(super) fn branch(&mut self, x: &Val) -> Option<Val> {
        let (arguments, is_case) = (self.passed(x)?, self.chance(30));
        let (like, count) = (self.some_of(&arguments), if is_case { 1 + self.below(3) } else { 2 });
        let taken = self.below(count);
        let branch = |at| self.taken_if(at == taken, |writer| writer.any_function(&arguments, like));
        let branches: Vec<_> = (0..count).map(branch).collect::<Option<_>>()?;
        let functions: Vec<_> = branches.iter().map(|(name, _)| &**name).collect();
        let (op, choice, attrs) = if is_case {
            // An index out of range takes the last branch.
            let index = Tensor::scalar(self.pick(&if taken + 1 == count {
                [taken as i32, -1, 7]
            } else {
                [taken as i32; 3]
            }));
            let index = if self.chance(50) { self.input(index) } else { self.constant(index) };
            (self.form_of("Case", "StatelessCase"), index, format!("branches = [{}]", functions.join(", ")))
        } else {
            let attrs = format!("then_branch = {}, else_branch = {}", functions[0], functions[1]);
            (self.form_of("If", "StatelessIf"), self.predicate(taken == 0)?, attrs)
        };
        let node = self.line(format!(
            "{op}({}, {}) {{{attrs}, Tout = {}}}",
            choice.name,
            names(&arguments),
            types(like)
        ));
        self.take_results(&node, &branches[taken].1)
    }

    fn some_of<'a>(&self, values: &'a [Val]) -> &'a [Val] {
        &values[values.len().saturating_sub(self.pick(&[1, 1, 2]))..]
    }

    /// Returns a node's last result, and leaves some of the others dead.
    pub(super) fn take_results(&mut self, node: &str, results: &[Val]) -> Option<Val> {
        let mut last = None;
        for (port, result) in results.iter().enumerate() {
            if port + 1 == results.len() || self.chance(40) {
                let taken = self.known(format!("Identity({node}:{port})"), result);
                self.scope.values.extend(last.replace(taken));
            }
        }
        last
    }

    /// One of an op's two forms, where the stateless one needs functions without effects.
    pub(super) fn form_of(&self, stateful: &'static str, stateless: &'static str) -> &'static str {
        let has_effects = |(_, text): &(String, String)| text.contains("Random") || text.contains("Assert");
        if self.chance(50) || self.sample.functions.iter().any(has_effects) { stateful } else { stateless }
    }

    /// Fetches a value that is exact, though its elements are not known here.
    pub(super) fn fetch_unseen(&mut self, name: String) {
        self.sample.outputs.push((name, Precision::Exact));
    }
}

fn types(values: &[Val]) -> String {
    format!("[{}]", values.iter().map(|value| value.dtype().name()).collect::<Vec<_>>().join(", "))
}
