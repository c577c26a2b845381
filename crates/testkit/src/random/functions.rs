//! The calls, `If`s and `While`s of random graphs.
//!
//! Every function takes a count, two matrices, a predicate and the handles of its caller, but for the references.

use super::graphs::{MATRIX, Picks, Scope, Step, Writer, pick};
use super::state::{Handle, Kind};

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Call,
    If,
    While,
}

impl Writer {
    pub(super) fn call(
        &mut self,
        form: Form,
        [p, a, b, c]: Picks,
        blocks: [&[Step]; 2],
        outer: &mut Scope,
    ) -> String {
        let handles: Vec<_> =
            outer.handles.iter().filter(|handle| handle.kind != Kind::Reference).cloned().collect();
        let (zero, predicate) = (self.constant(outer, "0", "i32[]"), pick(&outer.predicates, p));
        let arguments = [&zero, pick(&outer.values, a), pick(&outer.values, b), predicate];
        let arguments = listed(arguments.map(String::as_str), &handles);
        let after = outer.latest.as_ref().map(|latest| format!("after({latest})")).unwrap_or_default();
        let mut function = |steps: &[Step]| {
            self.function(&handles, |writer, scope| {
                let value = writer.block(steps, scope);
                // As TensorFlow 2 writes it, or as TensorFlow 1 does.
                let result = match (c % 2, &scope.latest) {
                    (0, Some(latest)) => {
                        writer.text += &format!("  target {latest}\n");
                        writer.node(format!("Identity({value})"))
                    }
                    _ => writer.in_turn(&value, scope),
                };
                if !matches!(form, Form::While) {
                    return result;
                }
                let one = writer.constant(scope, "1", "i32[]");
                listed([&writer.node(format!("Add(%count, {one})")), "%a", &result, "%q"], &scope.handles)
            })
        };
        let first = function(blocks[0]);
        let definition = match form {
            Form::Call => {
                format!("StatefulPartitionedCall({arguments}) {after} {{f = {first}, Tout = [f32]}}")
            }
            Form::If => {
                let branches = format!("then_branch = {first}, else_branch = {}", function(blocks[1]));
                format!("If({predicate}, {arguments}) {after} {{{branches}, Tout = [f32]}}")
            }
            Form::While => {
                let condition = self.function(&handles, |writer, scope| {
                    let rounds = writer.constant(scope, pick::<&str>(&["0", "1", "2", "2"], c), "i32[]");
                    writer.node(format!("Less(%count, {rounds})"))
                });
                format!("While({arguments}) {after} {{cond = {condition}, body = {first}}}")
            }
        };
        let call = self.take_turn(definition, outer);
        self.node(format!("Identity({call}:{})", if matches!(form, Form::While) { 2 } else { 0 }))
    }

    /// Returns its name. `body` writes its nodes, and returns its results.
    fn function(
        &mut self,
        handles: &[Handle],
        body: impl FnOnce(&mut Writer, &mut Scope) -> String,
    ) -> String {
        let outside = std::mem::take(&mut self.text);
        let mut scope = Scope {
            values: vec!["%a".into(), "%b".into()],
            predicates: vec!["%q".into()],
            handles: handles.iter().enumerate().map(|(at, handle)| handle.at(format!("%h{at}"))).collect(),
            latest: Some(self.node("NoOp".into())),
            ..Scope::default()
        };
        let name = format!("@f{}", self.count);
        let handles: String =
            scope.handles.iter().map(|handle| format!(", {}: resource[]", handle.value)).collect();
        let results = body(self, &mut scope);
        let nodes = std::mem::replace(&mut self.text, outside);
        self.functions += &format!(
            "function {name}(%count: i32[], %a: {MATRIX}, %b: {MATRIX}, %q: bool[]{handles}) {{\n{nodes}  fetch {results}\n}}\n"
        );
        name
    }
}

fn listed(values: [&str; 4], handles: &[Handle]) -> String {
    values.into_iter().chain(handles.iter().map(|handle| &*handle.value)).collect::<Vec<_>>().join(", ")
}
