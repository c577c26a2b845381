//! A session among threads. This is one test in a process of its own, so that all other threads are the pool's.

use regraft_ops::TensorFlow;
use regraft_runtime::{Options, Session};
use regraft_tensor::Tensor;

const PRODUCTS: &str = "graph @main(%x: f32[?, 64]) {
  %square = MatMul(%x, %x) {transpose_b = true}
  %bent = Tanh(%square)
  %y = MatMul(%bent, %x)
  fetch %y
}";

const LOOP: &str = "graph @main(%x: f32[?, 64]) {
  %zero = Const {value = 0}
  %loop = StatelessWhile(%zero, %x) {cond = @goes_on, body = @step}
  fetch %loop:1
}
function @goes_on(%i: i32[], %x: f32[?, 64]) {
  %three = Const {value = 3}
  %less = Less(%i, %three)
  fetch %less
}
function @step(%i: i32[], %x: f32[?, 64]) {
  %one = Const {value = 1}
  %next = AddV2(%i, %one)
  %square = MatMul(%x, %x) {transpose_b = true}
  %weights = Softmax(%square)
  %y = MatMul(%weights, %x)
  fetch %next, %y
}";

fn session(text: &str, threads: usize) -> Session {
    let mut options = Options::default();
    (options.threads, options.fallback) = (Some(threads), false);
    Session::new(regraft_ir::text::parse(text, &TensorFlow).unwrap(), options).unwrap()
}

fn bits(session: &Session, rows: usize) -> Vec<u8> {
    let x =
        Tensor::new(&[rows, 64], (0..rows * 64).map(|index| (index * 7919 % 101) as f32 / 400.0).collect());
    session.run(&[x]).unwrap()[0].bytes().unwrap().to_vec()
}

#[test]
fn callers_get_the_same_bits_and_the_pool_then_rests() {
    for text in [PRODUCTS, LOOP] {
        let (alone, shared) = (&session(text, 1), &session(text, 3));
        std::thread::scope(|scope| {
            for rows in [150, 151, 233, 1] {
                scope.spawn(move || {
                    let expected = bits(alone, rows);
                    assert!((0..20).all(|_| bits(shared, rows) == expected));
                });
            }
        });
        #[cfg(target_os = "linux")]
        assert_workers_rest(2);
    }
}

#[cfg(target_os = "linux")]
fn assert_workers_rest(count: usize) {
    // Whether each worker sleeps, and how often it has left its processor.
    let states = || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let tasks = std::fs::read_dir("/proc/self/task").unwrap();
        let texts = tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok());
        let tells = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        let workers = texts.filter(|text| text.starts_with("Name:\tregraft-"));
        workers.map(|text| text.lines().filter(tells).collect()).collect::<Vec<String>>()
    };
    let before = states();
    assert!(before.len() == count && before.iter().all(|state| state.contains("sleeping")), "{before:?}");
    assert_eq!(states(), before);
}
