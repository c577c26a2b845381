use regraft_ir::SavedValues;

use super::*;

/// Has the value 40 for the variable `saved`.
#[derive(Debug)]
struct Checkpoint;

impl SavedValues for Checkpoint {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        Ok((variable.name == "saved").then(|| Tensor::scalar(40)))
    }

    fn origin(&self) -> String {
        "model.ckpt".into()
    }
}

fn restored(text: &str) -> Interpreter {
    let mut module = module(text);
    module.saved = Some(Arc::new(Checkpoint));
    Interpreter::new(&module).unwrap()
}

#[test]
fn a_reference_variable_is_initialized_once_and_shows_updates_through_earlier_reads() {
    let mut interpreter = interpreter(
        "graph(%x: i32[]) {
           %v = VariableV2 {dtype = i32, shape = shape[]}
           %read = Identity(%v)
           %before = Neg(%read)
           %ten = Const {value = 10}
           %start = Assign(%v, %ten)
           %add = AssignAdd(%v, %x) after(%before)
           %later = Neg(%read) after(%add)
           init %start
           fetch %before, %later, %add
         }",
    );
    assert_eq!(call(&mut interpreter, &[1]), Ok(vec![-10, -11, 11]));
    assert_eq!(call(&mut interpreter, &[2]), Ok(vec![-11, -13, 13]));
}

#[test]
fn a_saved_resource_is_shared_by_name_and_read_as_a_snapshot() {
    let mut interpreter = restored(
        "graph(%x: i32[]) {
           %saved = VarHandleOp {dtype = i32, shape = shape[], shared_name = \"total\"}
           %same = VarHandleOp {dtype = i32, shape = shape[], shared_name = \"total\"}
           %before = ReadVariableOp(%same) {dtype = i32}
           %call = StatefulPartitionedCall(%saved, %x) after(%before) {f = @subtract, Tout = []}
           target %call
           fetch %before
         }
         function @subtract(%v: resource[], %x: i32[]) { %sub = AssignSubVariableOp(%v, %x) target %sub }",
    );
    assert_eq!(call(&mut interpreter, &[3]), Ok(vec![40]));
    assert_eq!(call(&mut interpreter, &[3]), Ok(vec![37]));
}

#[test]
fn rows_are_scattered_and_gathered() {
    let mut interpreter = interpreter(
        "graph {
           %v = VarHandleOp {dtype = i32, shape = shape[3, 2]}
           %rows = Const {value = [[1, 2], [3, 4], [5, 6]]}
           %start = AssignVariableOp(%v, %rows)
           %at = Const {value = [[2], [0], [2]]}
           %ten = Const {value = 10}
           %sub = ResourceScatterSub(%v, %at, %ten)
           %y = ResourceGather(%v, %at) after(%sub) {dtype = i32}
           %shape = VariableShape(%v)
           init %start
           fetch %y, %shape
         }",
    );
    let expected = [Tensor::new(&[3, 1, 2], vec![-15, -14, -9, -8, -15, -14]), Tensor::vector([3, 2])];
    assert_eq!(interpreter.run(&[]).unwrap(), expected);
}

#[test]
fn a_temporary_variable_is_new_in_each_call() {
    let mut interpreter = interpreter(
        "graph(%x: i32[]) {
           %v = TemporaryVariable {dtype = i32, shape = shape[]}
           %add = AssignAdd(%v, %x)
           %y = DestroyTemporaryVariable(%add) {var_name = \"v\"}
           fetch %y
         }",
    );
    assert_eq!([5, 6].map(|x| call(&mut interpreter, &[x])), [Ok(vec![5]), Ok(vec![6])]);
}

#[test]
fn a_misused_variable_is_named() {
    let uses = [
        "Neg(%lost)",
        "Assign(%saved, %pair)",
        "AssignAdd(%saved, %pair)",
        "ReadVariableOp(%handle) {dtype = i32}",
    ];
    let errors = uses.map(|node| {
        let text = format!(
            "graph {{
               %saved = VariableV2 {{dtype = i32, shape = shape[*]}}
               %lost = VariableV2 {{dtype = i32, shape = shape[]}}
               %handle = VarHandleOp {{dtype = i32, shape = shape[]}}
               %pair = Const {{value = [1, 2]}}
               %y = {node}
               fetch %y
             }}"
        );
        restored(&text).run(&[]).unwrap_err().to_string()
    });
    insta::assert_snapshot!(errors.join("\n\n"));
}
