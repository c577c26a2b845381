//! Calls, branches, loops, lists and arrays in one program, against the interpreter.

use regraft_runtime::{Backend, Options, Session};
use regraft_tensor::Tensor;

use crate::{session, without_fallback};

/// A session that may interpret no list, array or arithmetic, and one that interprets all.
struct Pair {
    native: Session,
    reference: Session,
}

impl Pair {
    fn new(text: &str) -> Pair {
        Pair {
            native: session(text, without_fallback(Backend::Cpu)).unwrap(),
            reference: session(text, Options::new(Backend::Interp)).unwrap(),
        }
    }

    #[track_caller]
    fn agree(&self, inputs: &[Tensor]) {
        let (found, expected) = (self.native.run(inputs).unwrap(), self.reference.run(inputs).unwrap());
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found.dims(), expected.dims());
            let pairs = found.to_f64s().unwrap().into_iter().zip(expected.to_f64s().unwrap());
            assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-5), "{found:?} is not {expected:?}");
        }
    }

    #[track_caller]
    fn fail_at(&self, node: &str, inputs: &[Tensor]) {
        let error = self.native.run(inputs).unwrap_err();
        assert_eq!(error.node(), Some(node), "{error}");
        assert_eq!(error, self.reference.run(inputs).unwrap_err());
    }
}

fn waves(dims: &[usize]) -> Tensor {
    Tensor::new(dims, (0..dims.iter().product()).map(|at: usize| (at as f32 * 0.7).sin()).collect())
}

fn int(number: i32) -> Tensor {
    Tensor::scalar(number)
}

/// A recurrent layer that takes `steps` steps, whose weights are a variable.
fn recurrent(element_shape: &str) -> String {
    r#"graph @main(%x: f32[?, ?, 2], %h0: f32[?, 3], %steps: i32[]) {
      %w = VarHandleOp {dtype = f32, shape = shape[5, 3], shared_name = "w"}
      %start = Const {value = [[0.1, 0.2, 0.3], [0.4, -0.5, 0.6], [0.7, 0.8, -0.9], [-0.1, 0.3, 0.5], [0.2, 0.4, 0.6]]}
      %init = AssignVariableOp(%w, %start)
      %zero = Const {value = 0}
      %vague = Const {value = -1}
      %inputs = TensorListFromTensor(%x, %vague)
      %length = TensorListLength(%inputs)
      %shape = ELEMENT_SHAPE
      %blank = TensorListReserve(%shape, %length) {element_dtype = f32}
      %log = EmptyTensorList(%vague, %vague) {element_dtype = f32}
      %loop = While(%zero, %steps, %h0, %inputs, %blank, %w, %log) {cond = @more, body = @step}
      %all = TensorListStack(%loop:4, %vague) {element_dtype = f32}
      fetch %loop:2, %all
      init %init
    }
    function @more(%i: i32[], %n: i32[], %h: f32[*], %xs: variant[], %ys: variant[], %w: resource[], %log: variant[]) {
      %less = Less(%i, %n)
      fetch %less
    }
    function @step(%i: i32[], %n: i32[], %h: f32[*], %xs: variant[], %ys: variant[], %w: resource[], %log: variant[]) {
      %one = Const {value = 1}
      %vague = Const {value = -1}
      %x = TensorListGetItem(%xs, %i, %vague) {element_dtype = f32}
      %joined = ConcatV2(%x, %h, %one)
      %weights = ReadVariableOp(%w) {dtype = f32}
      %sum = MatMul(%joined, %weights)
      %new = Tanh(%sum)
      %written = TensorListSetItem(%ys, %i, %new)
      %logged = TensorListPushBack(%log, %sum)
      %next = Add(%i, %one)
      fetch %next, %n, %new, %xs, %written, %w, %logged
    }"#
    .replace("ELEMENT_SHAPE", element_shape)
}

#[test]
fn a_recurrent_layer_takes_any_length_and_batch() {
    let pair = Pair::new(&recurrent("Shape(%h0)"));
    for (length, batch, steps) in [(5, 2, 5), (9, 1, 9), (4, 3, 2), (3, 2, 0), (0, 2, 0), (2, 0, 2)] {
        pair.agree(&[waves(&[length, batch, 2]), waves(&[batch, 3]), int(steps)]);
    }
    pair.fail_at("x", &[waves(&[3, 2, 2]), waves(&[2, 3]), int(4)]);
    pair.fail_at("x", &[waves(&[0, 2, 2]), waves(&[2, 3]), int(1)]);
    pair.fail_at("joined", &[waves(&[3, 2, 2]), waves(&[1, 3]), int(3)]);
}

#[test]
fn a_list_of_a_vague_shape_takes_that_of_its_first_write() {
    let pair = Pair::new(&recurrent("Const {value = [-1, 3]}"));
    pair.agree(&[waves(&[4, 2, 2]), waves(&[2, 3]), int(3)]);
    pair.fail_at("all", &[waves(&[4, 2, 2]), waves(&[2, 3]), int(0)]);
}

/// Writes the running sums of `x` from `first` up to `limit`, and then reads one of them again.
const FRAME: &str = r#"graph @main(%x: f32[?, 2], %first: i32[], %limit: i32[], %again: i32[?]) {
  %zero = Const {value = 0}
  %one = Const {value = 1}
  %dims = Shape(%x)
  %sizes = Unpack(%dims) {num = 2}
  %all = Range(%zero, %sizes, %one)
  %in = TensorArrayV3(%sizes) {dtype = f32}
  %filled = TensorArrayScatterV3(%in, %all, %x, %in:1)
  %out = TensorArrayV3(%sizes) {dtype = f32, identical_element_shapes = true}
  %nothing = Const {value = [0.0, 0.0]}

  %i0 = Enter(%first) {frame_name = "loop"}
  %sum0 = Enter(%nothing) {frame_name = "loop"}
  %flow0 = Enter(%out:1) {frame_name = "loop"}
  %n = Enter(%limit) {frame_name = "loop", is_constant = true}
  %step = Enter(%one) {frame_name = "loop", is_constant = true}
  %source = Enter(%in) {frame_name = "loop", is_constant = true}
  %ready = Enter(%filled) {frame_name = "loop", is_constant = true}
  %sink = Enter(%out) {frame_name = "loop", is_constant = true}
  %i = Merge(%i0, %i2)
  %sum = Merge(%sum0, %sum2)
  %flow = Merge(%flow0, %flow2)
  %less = Less(%i, %n)
  %go = LoopCond(%less)
  %i1 = Switch(%i, %go)
  %sum1 = Switch(%sum, %go)
  %flow1 = Switch(%flow, %go)
  %row = TensorArrayReadV3(%source, %i1:1, %ready) {dtype = f32}
  %total = Add(%sum1:1, %row)
  %write = TensorArrayWriteV3(%sink, %i1:1, %total, %flow1:1)
  %next = Add(%i1:1, %step)
  %i2 = NextIteration(%next)
  %sum2 = NextIteration(%total)
  %flow2 = NextIteration(%write)
  %done = Exit(%flow1)

  %sums = TensorArrayGatherV3(%out, %all, %done) {dtype = f32}
  %rest = TensorArrayGatherV3(%in, %again, %done) {dtype = f32, element_shape = shape[2]}
  fetch %sums, %rest
}"#;

#[test]
fn a_frame_over_arrays_keeps_their_rules() {
    let pair = Pair::new(FRAME);
    let inputs = |rows, first, limit, again: &[i32]| {
        [waves(&[rows, 2]), int(first), int(limit), Tensor::vector(again)]
    };
    pair.agree(&inputs(4, 0, 4, &[]));
    pair.agree(&inputs(7, 2, 5, &[1, 5]));
    pair.fail_at("rest", &inputs(7, 2, 5, &[4]));
    pair.fail_at("rest", &inputs(7, 2, 5, &[0, 0]));
    pair.fail_at("row", &inputs(4, 0, 5, &[]));
    pair.fail_at("row", &inputs(4, -1, 2, &[]));
    pair.fail_at("sums", &inputs(4, 0, 0, &[]));
    pair.agree(&inputs(4, 0, 3, &[3]));
}

#[test]
fn an_element_of_an_array_is_written_once() {
    let pair = Pair::new(
        "graph @main(%x: f32[2], %at: i32[3]) {
          %three = Const {value = 3}
          %i = Unpack(%at) {num = 3}
          %array = TensorArrayV3(%three) {dtype = f32, element_shape = shape[2]}
          %first = TensorArrayWriteV3(%array, %i, %x, %array:1)
          %read = TensorArrayReadV3(%array, %i:1, %first) {dtype = f32}
          %second = TensorArrayWriteV3(%array, %i:2, %x, %first) after(%read)
          fetch %read, %second
        }",
    );
    let inputs = |at: [i32; 3]| [waves(&[2]), Tensor::vector(at)];
    pair.agree(&inputs([0, 0, 1]));
    pair.agree(&inputs([0, 1, 2]));
    for at in [[0, 1, 0], [0, 1, 1], [0, 0, 3]] {
        pair.fail_at("second", &inputs(at));
    }
}

#[test]
fn branches_write_lists_and_check_only_when_taken() {
    let pair = Pair::new(
        "graph @main(%x: f32[?], %which: i32[], %fine: bool[]) {
          %two = Const {value = 2}
          %vague = Const {value = -1}
          %blank = TensorListReserve(%vague, %two) {element_dtype = f32}
          %chosen = Case(%which, %blank, %x, %fine) {branches = [@keep, @guard, @write], Tout = [variant]}
          %y = TensorListStack(%chosen, %vague) {element_dtype = f32}
          fetch %y
        }
        function @keep(%list: variant[], %x: f32[?], %fine: bool[]) { fetch %list }
        function @guard(%list: variant[], %x: f32[?], %fine: bool[]) {
          %assert = Assert(%fine, %x)
          %negated = Neg(%x)
          %written = write(%list, %negated, %fine) : variant[]
          fetch %written
        }
        function @write(%list: variant[], %x: f32[?], %fine: bool[]) {
          %one = Const {value = 1}
          %written = TensorListSetItem(%list, %one, %x)
          fetch %written
        }",
    );
    let inputs = |which, fine: bool| [waves(&[3]), int(which), Tensor::scalar(fine)];
    for (which, fine) in [(1, true), (2, false), (7, false), (-1, true)] {
        pair.agree(&inputs(which, fine));
    }
    pair.fail_at("assert", &inputs(1, false));
    pair.fail_at("y", &inputs(0, true));
}

#[test]
fn a_slice_at_the_counter_is_compiled() {
    let pair = Pair::new(
        "graph @main(%x: f32[2, ?, 2], %first: i32[], %limit: i32[]) {
          %h = Const {value = [[0.0, 0.0], [0.0, 0.0]]}
          %loop = While(%first, %limit, %h, %x) {cond = @more, body = @step}
          fetch %loop:2
        }
        function @more(%i: i32[], %n: i32[], %h: f32[*], %x: f32[*]) {
          %less = Less(%i, %n)
          fetch %less
        }
        function @step(%i: i32[], %n: i32[], %h: f32[*], %x: f32[*]) {
          %zero = Const {value = 0}
          %one = Const {value = 1}
          %ones = Const {value = [1, 1]}
          %w = Const {value = [[0.5, -1.0], [2.0, 0.25]]}
          %at = Pack(%zero, %i)
          %row = StridedSlice(%x, %at, %at, %ones) {begin_mask = 1, end_mask = 1, shrink_axis_mask = 2}
          %mixed = MatMul(%row, %w)
          %sum = Sub(%mixed, %h)
          %next = Add(%i, %one)
          fetch %next, %n, %sum, %x
        }",
    );
    for (first, limit) in [(0, 5), (-5, 3), (9, 0)] {
        pair.agree(&[waves(&[2, 5, 2]), int(first), int(limit)]);
    }
    pair.fail_at("row", &[waves(&[2, 5, 2]), int(0), int(6)]);
    pair.fail_at("row", &[waves(&[2, 5, 2]), int(-6), int(0)]);
}

const GROWING: &str = "graph @main(%x: f32[?]) {
  %vague = Const {value = -1}
  %empty = EmptyTensorList(%vague, %vague) {element_dtype = f32}
  %pushed = TensorListPushBack(%empty, %x)
  %y = TensorListStack(%pushed, %vague) {element_dtype = f32}
  fetch %y
}";

#[test]
fn a_list_that_grows_is_left_to_the_interpreter() {
    let outputs = session(GROWING, Options::default()).unwrap().run(&[waves(&[3])]).unwrap();
    assert_eq!(outputs, [waves(&[1, 3])]);
    let refusal = session(GROWING, without_fallback(Backend::Cpu)).err().unwrap();
    assert_eq!(refusal.code(), 606);
}

#[test]
fn a_write_for_some_sizes_is_seen_by_the_code_for_others() {
    let text = r#"graph @main(%x: f32[*]) {
      %v = VarHandleOp {dtype = f32, shape = shape[], shared_name = "v"}
      %start = Const {value = 1.0}
      %init = AssignVariableOp(%v, %start)
      %rank = Rank(%x)
      %y = If(%rank, %v, %x) {then_branch = @read, else_branch = @write, Tout = [f32]}
      fetch %y
      init %init
    }
    function @read(%v: resource[], %x: f32[*]) {
      %value = ReadVariableOp(%v) {dtype = f32}
      fetch %value
    }
    function @write(%v: resource[], %x: f32[*]) {
      %write = AssignVariableOp(%v, %x)
      fetch %x
    }"#;
    let pair = Pair::new(text);
    for x in [waves(&[2]), Tensor::scalar(5f32), waves(&[2])] {
        pair.agree(&[x]);
    }
}

#[test]
fn a_variable_that_no_output_depends_on_keeps_nothing_from_compiling() {
    let text = r#"graph @main(%x: f32[?, 2]) {
      %seed = VarHandleOp {dtype = i32, shape = shape[], shared_name = "seed"}
      %one = Const {value = 1}
      %init = AssignVariableOp(%seed, %one)
      %old = ReadVariableOp(%seed) {dtype = i32}
      %new = Add(%old, %one)
      %write = AssignVariableOp(%seed, %new)
      %vague = Const {value = -1}
      %list = TensorListFromTensor(%x, %vague) after(%write)
      %y = TensorListGetItem(%list, INDEX, %vague) {element_dtype = f32}
      fetch %y
      init %init
    }"#;
    Pair::new(&text.replace("INDEX", "%one")).agree(&[waves(&[3, 2])]);
    let counting = session(&text.replace("INDEX", "%old"), Options::default()).unwrap();
    let [first, second] = [(); 2].map(|()| counting.run(&[waves(&[3, 2])]).unwrap());
    assert_ne!(first, second);
}
