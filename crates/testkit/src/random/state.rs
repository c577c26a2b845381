//! Random graphs that read and write variables and tables.
//!
//! Each use of state waits for the one before, so a graph has one right answer in each of its calls.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::functions::Form;
use super::graphs::{LITERALS, MATRIX, Picks, Scope, Step, Writer, arithmetic, pick, picks};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Reference,
    Resource,
    Table,
    MutableTable,
}

/// A variable or a table, as one scope sees it.
#[derive(Clone)]
pub(super) struct Handle {
    pub(super) kind: Kind,
    pub(super) value: String,
}

impl Handle {
    pub(super) fn at(&self, value: String) -> Handle {
        Handle { kind: self.kind, value }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Access {
    Read,
    Gather,
    Assign,
    Add,
}

/// Like [`fixtures`](super::fixtures), with state that one call leaves for the next, and with functions.
/// Half of them only read their state.
pub fn stateful_fixtures() -> impl Strategy<Value = String> {
    use {Access::*, Kind::*};
    let kinds = subsequence(vec![Reference, Resource, Resource, Table, MutableTable], 1..4);
    let steps = prop_oneof![steps(&[Read, Read, Gather]), steps(&[Read, Read, Gather, Assign, Add])];
    (kinds, steps).prop_map(|(kinds, steps)| Writer::default().stateful_fixture(&kinds, &steps))
}

fn steps(accesses: &'static [Access]) -> impl Strategy<Value = Vec<Step>> {
    let access = (select(accesses), picks()).prop_map(|(access, picks)| Step::Access(access, picks));
    let simple = prop_oneof![1 => arithmetic(), 2 => access];
    let step = simple.clone().prop_recursive(2, 12, 3, move |inner| {
        let block = || vec(inner.clone(), 0..4);
        let form = select(&[Form::Call, Form::If, Form::While][..]);
        prop_oneof![
            2 => simple.clone(),
            3 => (form, picks(), block(), block()).prop_map(|(form, picks, a, b)| Step::Function(form, picks, a, b)),
            2 => (picks(), block(), block()).prop_map(|(picks, no, yes)| Step::Branch(picks, no, yes)),
            2 => (picks(), block()).prop_map(|(picks, body)| Step::Loop(picks, body)),
        ]
    });
    vec(step, 1..6)
}

impl Writer {
    fn stateful_fixture(mut self, kinds: &[Kind], steps: &[Step]) -> String {
        let mut saved = String::new();
        let handles =
            kinds.iter().map(|&kind| Handle { kind, value: self.define(kind, &mut saved) }).collect();
        let predicates = vec![self.node("Const {value = true} : bool[]".into()), "%p".into()];
        let latest = Some(self.node("NoOp".into()));
        let mut scope = Scope { values: vec!["%x".into()], predicates, handles, latest, ..Scope::default() };
        // What each call leaves behind is an output too.
        let mut outputs = vec![self.block(steps, &mut scope)];
        outputs
            .extend((0..kinds.len()).map(|handle| self.access(Access::Read, [handle, 0, 0, 0], &mut scope)));
        let (nodes, outputs, functions) = (self.text, outputs.join(", "), self.functions);
        format!("{saved}graph(%x: {MATRIX}, %p: bool[]) {{\n{nodes}  fetch {outputs}\n}}\n{functions}")
    }

    fn define(&mut self, kind: Kind, saved: &mut String) -> String {
        let (name, first) = (format!("state{}", self.count), pick(&LITERALS[3..], self.count));
        let variable = format!("{{dtype = f32, shape = shape[2, 2], shared_name = \"{name}\"}}");
        let table = format!("{{key_dtype = i64, value_dtype = f32, shared_name = \"{name}\"}}");
        let handle = self.node(match kind {
            Kind::Reference => format!("VariableV2 {variable}"),
            Kind::Resource => format!("VarHandleOp {variable}"),
            Kind::Table => format!("HashTableV2 {table}"),
            Kind::MutableTable => format!("MutableHashTableV2 {table}"),
        });
        if matches!(kind, Kind::Reference | Kind::Resource) {
            *saved += &format!("// saved: {} = {first} : {MATRIX}\n", &handle[1..]);
        } else {
            let keys = self.node("Const {value = [0, 1, 3]} : i64[3]".into());
            let values = self.node("Const {value = [0.5, -2.0, 3.0]}".into());
            let import = self.node(format!("LookupTableImportV2({handle}, {keys}, {values})"));
            self.text += &format!("  init {import}\n");
        }
        handle
    }

    /// The value, once every use of state so far is done.
    pub(super) fn in_turn(&mut self, value: &str, scope: &Scope) -> String {
        match &scope.latest {
            Some(latest) => self.node(format!("Identity({value}) after({latest})")),
            None => value.into(),
        }
    }

    /// Adds a node that later uses of state wait for.
    pub(super) fn take_turn(&mut self, definition: String, scope: &mut Scope) -> String {
        let node = self.node(definition);
        scope.latest.iter_mut().for_each(|latest| latest.clone_from(&node));
        node
    }

    /// Passes each handle through a node, whose op gets a prefix if it is to keep a reference.
    pub(super) fn route(&mut self, scope: &Scope, through: impl Fn(&str, &str) -> String) -> Vec<Handle> {
        let prefix = |handle: &Handle| if handle.kind == Kind::Reference { "Ref" } else { "" };
        scope
            .handles
            .iter()
            .map(|handle| handle.at(self.node(through(prefix(handle), &handle.value))))
            .collect()
    }

    /// Returns what was read or written.
    pub(super) fn access(&mut self, access: Access, [h, a, p, _]: Picks, scope: &mut Scope) -> String {
        let operand = pick(&scope.values, a).clone();
        let (Some(latest), false) = (&scope.latest, scope.handles.is_empty()) else {
            return self.node(format!("Neg({operand})"));
        };
        let (after, Handle { kind, value: handle }) =
            (format!("after({latest})"), pick(&scope.handles, h).clone());
        if matches!(access, Access::Assign | Access::Add) && kind != Kind::Table {
            // Bounded, so that state does not overflow from call to call.
            let value = self.node(format!("Tanh({operand})"));
            let op = if matches!(access, Access::Add) { "AssignAdd" } else { "Assign" };
            let write = match kind {
                Kind::Reference => format!("{op}({handle}, {value})"),
                Kind::Resource => format!("{op}VariableOp({handle}, {value})"),
                _ => format!("LookupTableInsertV2({handle}, {}, {value})", self.keys(p, scope)),
            };
            self.take_turn(format!("{write} {after}"), scope);
            return value;
        }
        let rows = matches!(access, Access::Gather).then(|| self.constant(scope, "[1, 0]", "i32[2]"));
        let read = match (kind, rows) {
            (Kind::Reference, Some(rows)) => format!("Gather({handle}, {rows}) {after}"),
            // An `Identity` shares the variable's memory, so the read is not over until it is used.
            (Kind::Reference, None) => {
                format!("Sub({}, {operand})", self.node(format!("Identity({handle}) {after}")))
            }
            (Kind::Resource, Some(rows)) => {
                format!("ResourceGather({handle}, {rows}) {after} {{dtype = f32}}")
            }
            (Kind::Resource, None) => format!("ReadVariableOp({handle}) {after} {{dtype = f32}}"),
            _ => {
                let (keys, default) = (self.keys(p, scope), self.constant(scope, "-1.0", "f32[]"));
                format!("LookupTableFindV2({handle}, {keys}, {default}) {after}")
            }
        };
        self.take_turn(read, scope)
    }

    /// Some are in a table from the start, and which they are depends on a predicate.
    fn keys(&mut self, predicate: usize, scope: &Scope) -> String {
        let base = self.constant(scope, "[[0, 1], [2, 5]]", "i64[2, 2]");
        let shift = self.node(format!("Cast({}) {{DstT = i64}}", pick(&scope.predicates, predicate)));
        self.node(format!("Add({base}, {shift})"))
    }
}
