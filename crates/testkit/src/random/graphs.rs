//! Well-typed random graphs, with shared values, control edges, variables, and nested branches and loops.

use proptest::collection::vec;
use proptest::prelude::*;

use super::functions::Form;
use super::state::{Access, Handle};

/// Every value is a matrix of this type, so that any value fits any operand.
pub(super) const MATRIX: &str = "f32[2, 2]";

/// Their products and sums are exact, and the two zeros are told apart.
pub(super) const LITERALS: [&str; 5] =
    ["0.0", "-0.0", "2.0", "[[1.0, -2.0], [0.5, 3.0]]", "[[0.5, 0.25], [-1.0, 1.0]]"];

const UNARY: [&str; 8] = ["Identity", "Identity", "Neg", "Relu", "StopGradient", "Abs", "Tanh", "LeakyRelu"];
const BINARY: [&str; 7] = ["Add", "Mul", "Maximum", "MatMul", "Sub", "AddV2", "BatchMatMulV2"];

/// Numbers that choose among what is in scope, counting back from the newest.
pub(super) type Picks = [usize; 4];

#[derive(Clone, Debug)]
pub(super) enum Step {
    Constant(Picks),
    Unary(Picks),
    Binary(Picks),
    Layer(Picks),
    Reshape(Picks),
    Check(Picks),
    Divide(Picks),
    Branch(Picks, Vec<Step>, Vec<Step>),
    Loop(Picks, Vec<Step>),
    Access(Access, Picks),
    Function(Form, Picks, Vec<Step>, Vec<Step>),
}

/// Graphs of float matrices, which shrink step by step. They are fixtures that lack only their `// run:` line, for [`golden::check`](crate::golden::check).
pub fn fixtures() -> impl Strategy<Value = String> {
    let simple = arithmetic();
    let step = simple.clone().prop_recursive(2, 16, 4, move |inner| {
        let block = || vec(inner.clone(), 0..5);
        prop_oneof![
            4 => simple.clone(),
            2 => (picks(), block(), block()).prop_map(|(picks, no, yes)| Step::Branch(picks, no, yes)),
            1 => (picks(), block()).prop_map(|(picks, body)| Step::Loop(picks, body)),
        ]
    });
    (vec(step, 1..10), picks()).prop_map(|(steps, picks)| Writer::default().fixture(&steps, picks))
}

pub(super) fn picks() -> impl Strategy<Value = Picks> + Clone {
    prop::array::uniform4(prop_oneof![0..3usize, 0..24usize])
}

pub(super) fn arithmetic() -> impl Strategy<Value = Step> + Clone {
    prop_oneof![
        3 => picks().prop_map(Step::Constant),
        3 => picks().prop_map(Step::Unary),
        3 => picks().prop_map(Step::Binary),
        1 => picks().prop_map(Step::Layer),
        1 => picks().prop_map(Step::Reshape),
        1 => picks().prop_map(Step::Check),
        1 => picks().prop_map(Step::Divide),
    ]
}

/// What the nodes of one branch, loop body or function may use.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) values: Vec<String>,
    pub(super) predicates: Vec<String>,
    /// The control edge that ties a constant to the scope.
    pub(super) pivot: String,
    pub(super) handles: Vec<Handle>,
    /// The node that the next use of state waits for, in a graph that orders them.
    pub(super) latest: Option<String>,
}

pub(super) fn pick<T>(items: &[T], number: usize) -> &T {
    &items[items.len() - 1 - number % items.len()]
}

#[derive(Default)]
pub(super) struct Writer {
    /// The nodes of the graph or the function that is being written.
    pub(super) text: String,
    pub(super) functions: String,
    pub(super) count: usize,
}

impl Writer {
    fn fixture(mut self, steps: &[Step], [a, b, ..]: Picks) -> String {
        let variable = self.node("VariableV2 {dtype = f32, shape = shape[2, 2]}".into());
        let handle = self.node("VarHandleOp {dtype = f32, shape = shape[2, 2]}".into());
        let reads = [format!("Identity({variable})"), format!("ReadVariableOp({handle}) {{dtype = f32}}")];
        let mut values = Vec::from(reads.map(|read| self.node(read)));
        values.push("%x".into());
        let mut predicates =
            Vec::from([true, false].map(|truth| self.node(format!("Const {{value = {truth}}} : bool[]"))));
        predicates.push("%p".into());
        let mut scope = Scope { values, predicates, ..Scope::default() };
        let last = self.block(steps, &mut scope);
        let mut outputs = vec![&last, pick(&scope.values, a), pick(&scope.values, b)];
        outputs.sort();
        outputs.dedup();
        let outputs: Vec<_> = outputs.into_iter().map(String::as_str).collect();
        let saved = [(variable, LITERALS[3]), (handle, LITERALS[4])]
            .map(|(name, value)| format!("// saved: {} = {value} : {MATRIX}\n", &name[1..]));
        format!(
            "{}graph(%x: {MATRIX}, %p: bool[]) {{\n{}  fetch {}\n}}\n",
            saved.concat(),
            self.text,
            outputs.join(", ")
        )
    }

    pub(super) fn node(&mut self, definition: String) -> String {
        self.count += 1;
        let name = format!("%n{}", self.count);
        self.text += &format!("  {name} = {definition}\n");
        name
    }

    pub(super) fn constant(&mut self, scope: &Scope, literal: &str, ty: &str) -> String {
        self.node(format!("Const {} {{value = {literal}}} : {ty}", scope.pivot))
    }

    /// Returns the newest value.
    pub(super) fn block(&mut self, steps: &[Step], scope: &mut Scope) -> String {
        for step in steps {
            let value = self.step(step, scope);
            scope.values.push(value);
        }
        pick(&scope.values, 0).clone()
    }

    fn step(&mut self, step: &Step, scope: &mut Scope) -> String {
        let value = |number| pick(&scope.values, number);
        let after = |number| if number > 12 { format!("after({})", value(number)) } else { String::new() };
        match *step {
            Step::Constant([a, ..]) => self.constant(scope, pick::<&str>(&LITERALS, a), MATRIX),
            Step::Unary([op, a, _, c]) => {
                self.node(format!("{}({}) {}", pick(&UNARY, op), value(a), after(c)))
            }
            Step::Binary([op, a, b, c]) => {
                self.node(format!("{}({}, {}) {}", pick(&BINARY, op), value(a), value(b), after(c)))
            }
            Step::Layer([a, b, _, c]) => {
                let weights = self.constant(scope, pick::<&str>(&LITERALS[2..], b), MATRIX);
                let scale = self.constant(scope, "[2.0, -0.5]", "f32[2]");
                let product = self.node(format!("MatMul({}, {weights}) {}", value(a), after(c)));
                self.node(format!("Mul({product}, {scale})"))
            }
            Step::Reshape([a, b, c, _]) => {
                let shape =
                    self.node(format!("Shape({}) {{out_type = {}}}", value(b), pick(&["i64", "i32"], c)));
                self.node(format!("Reshape({}, {shape})", value(a)))
            }
            Step::Check([a, ..]) => self.node(format!("EnsureShape({}) {{shape = shape[2, 2]}}", value(a))),
            Step::Divide([a, b, _, c]) => {
                let divisor = self.constant(scope, pick::<&str>(&["3.0", "-0.5", "4.0"], b), "f32[]");
                self.node(format!("RealDiv({}, {divisor}) {}", value(a), after(c)))
            }
            Step::Branch(picks, ref no, ref yes) => self.branch(picks, [no, yes], scope),
            Step::Loop(picks, ref body) => self.run_twice(picks, body, scope),
            Step::Access(access, picks) => self.access(access, picks, scope),
            Step::Function(form, picks, ref first, ref second) => {
                self.call(form, picks, [first, second], scope)
            }
        }
    }

    fn branch(&mut self, [p, q, a, b]: Picks, blocks: [&[Step]; 2], outer: &mut Scope) -> String {
        let predicate = &self.in_turn(pick::<String>(&outer.predicates, p), outer);
        let entering =
            [predicate, pick(&outer.predicates, q), pick(&outer.values, a), pick(&outer.values, b)];
        let switches = entering.map(|value| self.node(format!("Switch({value}, {predicate})")));
        let handles = self.route(outer, |prefix, handle| format!("{prefix}Switch({handle}, {predicate})"));
        let [no, yes] = [0, 1].map(|port| {
            let [pivot, q, a, b] =
                switches.each_ref().map(|switch| self.node(format!("Identity({switch}:{port})")));
            let mut scope = Scope {
                values: vec![a, b],
                predicates: vec![q],
                pivot: format!("after({pivot})"),
                handles: handles.iter().map(|handle| handle.at(format!("{}:{port}", handle.value))).collect(),
                latest: outer.latest.as_ref().map(|_| pivot),
            };
            let result = self.block(blocks[port], &mut scope);
            self.in_turn(&result, &scope)
        });
        self.take_turn(format!("Merge({no}, {yes})"), outer)
    }

    fn run_twice(&mut self, [p, a, b, _]: Picks, body: &[Step], outer: &mut Scope) -> String {
        let frame = format!("loop{}", self.count);
        let zero = self.constant(outer, "0", "i32[]");
        let zero = self.in_turn(&zero, outer);
        let [count, state] = [(&zero, "count", "i32[]"), (pick(&outer.values, a), "state", MATRIX)].map(
            |(first, role, ty)| {
                let enter = self.node(format!("Enter({first}) {{frame_name = \"{frame}\"}}"));
                self.node(format!("Merge({enter}, %{frame}/{role}) : {ty}, i32[]"))
            },
        );
        let two = self.node(format!("Const after({count}) {{value = 2}} : i32[]"));
        let less = self.node(format!("Less({count}, {two})"));
        let condition = self.node(format!("LoopCond({less})"));
        let switches = [count, state].map(|merge| self.node(format!("Switch({merge}, {condition})")));
        let [count, state] = switches.each_ref().map(|switch| self.node(format!("Identity({switch}:1)")));
        let pivot = format!("after({count})");
        let [predicate, invariant] = [pick(&outer.predicates, p), pick(&outer.values, b)].map(|value| {
            let enter = self.node(format!("Enter({value}) {{frame_name = \"{frame}\", is_constant = true}}"));
            self.node(format!("Identity({enter}) {pivot}"))
        });
        let handles = self.route(outer, |prefix, handle| {
            format!("{prefix}Enter({handle}) {{frame_name = \"{frame}\", is_constant = true}}")
        });
        let latest = outer.latest.as_ref().map(|_| count.clone());
        let mut scope =
            Scope { values: vec![invariant, state], predicates: vec![predicate], pivot, handles, latest };
        let state = self.block(body, &mut scope);
        let one = self.constant(&scope, "1", "i32[]");
        let count = self.in_turn(&count, &scope);
        let count = self.node(format!("Add({count}, {one})"));
        for (role, value, ty) in [("count", count, "i32[]"), ("state", state, MATRIX)] {
            self.text += &format!("  %{frame}/{role} = NextIteration({value}) : {ty}\n");
        }
        self.take_turn(format!("Exit({})", switches[1]), outer)
    }
}
