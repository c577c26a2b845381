//! Compiled regions among state, calls and control flow, and what the user is told about the rest.

use regraft_ir::Result;
use regraft_runtime::{Backend, Options, Session};
use regraft_tensor::Tensor;

use crate::{on_threads, session, without_fallback};

fn strict(text: &str) -> Result<Session> {
    session(text, without_fallback(Backend::Cpu))
}

fn floats(values: &[f32]) -> Tensor {
    Tensor::vector(values)
}

#[test]
fn state_is_read_before_a_region_and_written_after_it() {
    let text = r#"graph @main(%x: f32[2]) {
      %v = VarHandleOp {dtype = f32, shape = shape[2], shared_name = "v"}
      %start = Const {value = [1.0, 2.0]}
      %init = AssignVariableOp(%v, %start)
      %old = ReadVariableOp(%v) {dtype = f32}
      %new = Mul(%old, %x)
      %write = AssignVariableOp(%v, %new)
      %again = ReadVariableOp(%v) after(%write) {dtype = f32}
      %y = Add(%again, %start)
      fetch %y
      init %init
    }"#;
    let session = strict(text).unwrap();
    let calls = [(); 2].map(|()| session.run(&[floats(&[2.0, 3.0])]).unwrap());
    assert_eq!(calls, [[floats(&[3.0, 8.0])], [floats(&[5.0, 20.0])]]);
}

#[test]
fn a_functions_body_is_compiled_for_each_rank_and_size() {
    let text = "graph @main(%x: f32[*]) {
      %y = PartitionedCall(%x) {f = @square, Tout = [f32]}
      fetch %y
    }
    function @square(%a: f32[*]) {
      %b = Mul(%a, %a)
      fetch %b
    }";
    let session = strict(text).unwrap();
    for dims in [&[][..], &[3], &[40], &[0], &[2, 2]] {
        let filled = |value: f32| Tensor::scalar(value).splat(dims).unwrap();
        assert_eq!(session.run(&[filled(3.0)]).unwrap(), [filled(9.0)]);
    }
}

#[test]
fn a_branch_that_is_not_taken_does_not_run() {
    let text = "graph @main(%x: i32[], %go: bool[]) {
      %doubled = Add(%x, %x)
      %s = Switch(%doubled, %go)
      %quotient = Div(%s:1, %s:1)
      %y = Merge(%s:0, %quotient)
      fetch %y
    }";
    let session = session(text, Options::default()).unwrap();
    let run = |x: i32, go: bool| session.run(&[Tensor::scalar(x), Tensor::scalar(go)]);
    assert_eq!(run(0, false).unwrap(), [Tensor::scalar(0)]);
    assert_eq!(run(4, true).unwrap(), [Tensor::scalar(1)]);
    assert_eq!(run(0, true).unwrap_err().node(), Some("quotient"));
}

const THROUGH_A_SORT: &str = "graph @main(%x: f32[?]) {
  %k = Const {value = 1}
  %squares = Square(%x)
  %largest = TopKV2(%squares, %k)
  %y = Sub(%largest, %x)
  fetch %y
}";

#[test]
fn a_node_without_a_kernel_is_interpreted_between_two_programs() {
    let session = session(THROUGH_A_SORT, Options::default()).unwrap();
    assert_eq!(session.run(&[floats(&[1.0, 2.0, 3.0])]).unwrap(), [floats(&[8.0, 7.0, 6.0])]);
    assert_eq!(session.run(&[floats(&[2.0])]).unwrap(), [floats(&[2.0])]);
}

#[test]
fn without_fallback_that_node_is_named() {
    insta::assert_snapshot!(strict(THROUGH_A_SORT).unwrap().run(&[floats(&[1.0])]).unwrap_err(), @r"
    error[RG0606]: this `TopKV2` would run outside the generated kernels
      --> node `largest`
       = note: there is no native kernel for sorting
       = help: leave out `--no-fallback` to let the interpreter run it
    ");
}

#[test]
fn errors_are_the_interpreters() {
    let text = r#"graph @main(%at: i32[?], %scale: f32[?]) {
      %table = Const {value = [1.0, 2.0, 3.0]}
      %axis = Const {value = 0}
      %picked = GatherV2(%table, %at, %axis)
      %checked = CheckNumerics(%scale) {message = "scale"}
      %y = Mul(%picked, %scale) after(%checked)
      fetch %y
    }"#;
    let (native, reference) = (strict(text).unwrap(), session(text, Options::new(Backend::Interp)).unwrap());
    for (at, scale, culprit) in
        [(&[3, 0][..], &[1.0][..], "picked"), (&[0], &[f32::NAN], "checked"), (&[0, 1], &[1.0; 3], "y")]
    {
        let inputs = [Tensor::vector(at), floats(scale)];
        assert_eq!(native.run(&inputs).unwrap_err().node(), Some(culprit));
        assert_eq!(native.run(&inputs), reference.run(&inputs));
    }
    assert_eq!(native.run(&[Tensor::vector([2, 0]), floats(&[2.0])]).unwrap(), [floats(&[6.0, 2.0])]);
}

#[test]
fn threads_share_a_session_and_get_the_same_bits() {
    let text = "graph @main(%x: f32[?, 64]) {
      %y = MatMul(%x, %x) {transpose_b = true}
      fetch %y
    }";
    let x = |rows: usize| [Tensor::new(&[rows, 64], (0..rows * 64).map(|at| (at as f32).sin()).collect())];
    let [alone, shared] = [1, 3].map(|threads| session(text, on_threads(threads)).unwrap());
    std::thread::scope(|scope| {
        for rows in [100, 131, 200] {
            let (alone, shared) = (&alone, &shared);
            scope.spawn(move || {
                (0..5).for_each(|_| assert_eq!(shared.run(&x(rows)).unwrap(), alone.run(&x(rows)).unwrap()))
            });
        }
    });
}
