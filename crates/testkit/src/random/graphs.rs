//! Well-typed random graphs, with shared values, control edges, variables, and nested branches and loops.

use proptest::collection::vec;
use proptest::prelude::*;

/// Every value is a matrix of this type, so that any value fits any operand.
const MATRIX: &str = "f32[2, 2]";

/// Their products and sums are exact, and the two zeros are told apart.
const LITERALS: [&str; 5] = ["0.0", "-0.0", "2.0", "[[1.0, -2.0], [0.5, 3.0]]", "[[0.5, 0.25], [-1.0, 1.0]]"];

const UNARY: [&str; 8] = ["Identity", "Identity", "Neg", "Relu", "StopGradient", "Abs", "Tanh", "LeakyRelu"];
const BINARY: [&str; 7] = ["Add", "Mul", "Maximum", "MatMul", "Sub", "AddV2", "BatchMatMulV2"];

/// Numbers that choose among what is in scope, counting back from the newest.
type Picks = [usize; 4];

#[derive(Clone, Debug)]
enum Step {
    Constant(Picks),
    Unary(Picks),
    Binary(Picks),
    Layer(Picks),
    Reshape(Picks),
    Check(Picks),
    Divide(Picks),
    Branch(Picks, Vec<Step>, Vec<Step>),
    Loop(Picks, Vec<Step>),
}

/// Graphs of float matrices, which shrink step by step. They are fixtures that lack only their `// run:` line, for [`golden::check`](crate::golden::check).
pub fn fixtures() -> impl Strategy<Value = String> {
    let picks = || prop::array::uniform4(prop_oneof![0..3usize, 0..24usize]);
    let simple = prop_oneof![
        3 => picks().prop_map(Step::Constant),
        3 => picks().prop_map(Step::Unary),
        3 => picks().prop_map(Step::Binary),
        1 => picks().prop_map(Step::Layer),
        1 => picks().prop_map(Step::Reshape),
        1 => picks().prop_map(Step::Check),
        1 => picks().prop_map(Step::Divide),
    ];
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

/// What the nodes of one branch or loop body may use.
struct Scope {
    values: Vec<String>,
    predicates: Vec<String>,
    /// The control edge that ties a constant to the scope.
    pivot: String,
}

fn pick<T>(items: &[T], number: usize) -> &T {
    &items[items.len() - 1 - number % items.len()]
}

#[derive(Default)]
struct Writer {
    text: String,
    count: usize,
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
        let mut scope = Scope { values, predicates, pivot: String::new() };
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

    fn node(&mut self, definition: String) -> String {
        self.count += 1;
        let name = format!("%n{}", self.count);
        self.text += &format!("  {name} = {definition}\n");
        name
    }

    fn constant(&mut self, scope: &Scope, literal: &str, ty: &str) -> String {
        self.node(format!("Const {} {{value = {literal}}} : {ty}", scope.pivot))
    }

    /// Returns the newest value.
    fn block(&mut self, steps: &[Step], scope: &mut Scope) -> String {
        for step in steps {
            let value = self.step(step, scope);
            scope.values.push(value);
        }
        pick(&scope.values, 0).clone()
    }

    fn step(&mut self, step: &Step, scope: &Scope) -> String {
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
        }
    }

    fn branch(&mut self, [p, q, a, b]: Picks, blocks: [&[Step]; 2], outer: &Scope) -> String {
        let predicate = pick(&outer.predicates, p);
        let entering =
            [predicate, pick(&outer.predicates, q), pick(&outer.values, a), pick(&outer.values, b)];
        let switches = entering.map(|value| self.node(format!("Switch({value}, {predicate})")));
        let [no, yes] = [0, 1].map(|port| {
            let [pivot, q, a, b] =
                switches.each_ref().map(|switch| self.node(format!("Identity({switch}:{port})")));
            let mut scope =
                Scope { values: vec![a, b], predicates: vec![q], pivot: format!("after({pivot})") };
            self.block(blocks[port], &mut scope)
        });
        self.node(format!("Merge({no}, {yes})"))
    }

    fn run_twice(&mut self, [p, a, b, _]: Picks, body: &[Step], outer: &Scope) -> String {
        let frame = format!("loop{}", self.count);
        let zero = self.constant(outer, "0", "i32[]");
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
        let mut scope = Scope { values: vec![invariant, state], predicates: vec![predicate], pivot };
        let state = self.block(body, &mut scope);
        let one = self.constant(&scope, "1", "i32[]");
        let count = self.node(format!("Add({count}, {one})"));
        for (role, value, ty) in [("count", count, "i32[]"), ("state", state, MATRIX)] {
            self.text += &format!("  %{frame}/{role} = NextIteration({value}) : {ty}\n");
        }
        self.node(format!("Exit({})", switches[1]))
    }
}
