//! Generated kernels against the interpreter, on every schedule and on sizes around the edges of tiles.
//!
//! Many small problems go into one program, so that the C compiler runs seldom.

#[cfg(feature = "gpu")]
mod gpu;
mod random;
mod savings;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use regraft_codegen::Target;
use regraft_codegen::cpu::{Cpu, Isa, generate};
use regraft_prim::{
    BinaryOp, Builder, Comparison, Extreme, Folding, Program, ReduceOp, Result, SliceAxis, Type, UnaryOp,
    Value,
};
use regraft_tensor::{DType, Size, Symbol, Tensor};

use crate::device::{Device, Executable, Failure, Order};
use crate::native::{Processor, Toolchain};

const RUNS: usize = 3;

/// A program in the making, with the values that its symbols take in each run.
struct Batch {
    b: Builder,
    runner: TestRunner,
    symbols: Vec<[i64; RUNS]>,
    results: Vec<Value>,
}

impl Batch {
    fn new(seed: u64) -> Batch {
        let config =
            ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(seed), ..Default::default() };
        Batch {
            b: Builder::new(Folding::Compact),
            runner: TestRunner::new(config),
            symbols: Vec::new(),
            results: Vec::new(),
        }
    }

    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.runner).unwrap().current()
    }

    /// A number in the range, or now and then a symbol that takes several.
    fn size(&mut self, range: std::ops::RangeInclusive<i64>) -> Size {
        if self.draw(0..3) > 0 {
            return self.draw(range).into();
        }
        let values = [*range.start(), self.draw(range.clone()), self.draw(range)];
        self.symbols.push(values);
        let symbol = Size::from(Symbol(self.symbols.len() as u32 - 1));
        self.b.parameter(Type::new(DType::F32, [&symbol]));
        symbol
    }

    fn input(&mut self, dims: &[Size]) -> Value {
        self.b.parameter(Type::new(DType::F32, dims))
    }

    /// A constant if it can be, three times in four.
    fn weights(&mut self, dims: &[Size]) -> Value {
        match Type::new(DType::F32, dims).known_dims() {
            Some(dims) if self.draw(0..4) > 0 => {
                let seed = self.draw(any::<u32>());
                self.b.constant(noise(&dims, seed))
            }
            _ => self.input(dims),
        }
    }

    /// Perhaps adds a bias, a residual and an activation.
    fn finished(&mut self, mut x: Value) -> Result<Value> {
        let dims = self.b.dims(x);
        for added in [&dims[dims.len() - 1..], &dims[..], &[dims[dims.len() - 2].clone(), Size::ONE]] {
            if self.draw(any::<bool>()) {
                let other = self.weights(added);
                x = self.b.binary(BinaryOp::Add, x, other)?;
            }
        }
        let zero = self.b.scalar(DType::F32, 0.0)?;
        if self.draw(any::<bool>()) { self.b.binary(BinaryOp::Max, x, zero) } else { Ok(x) }
    }

    fn add(&mut self, count: usize, problem: fn(&mut Batch) -> Result<Value>) {
        for _ in 0..count {
            let result = problem(self).unwrap();
            self.results.push(result);
        }
    }

    /// Returns the kinds of the kernels that ran.
    fn check(self, device: &dyn Device) -> Vec<&'static str> {
        let program = self.b.finish(&self.results);
        let executable = build(&program, device);
        for run in 0..RUNS {
            let size = |size: &Size| {
                size.evaluate(&|symbol| Some(self.symbols[symbol.0 as usize][run])).unwrap() as usize
            };
            let argument = |(seed, &parameter): (u32, &Value)| {
                noise(&program[parameter].ty.dims.iter().map(size).collect::<Vec<_>>(), seed)
            };
            let arguments: Vec<_> = (0..).zip(program.parameters()).map(argument).collect();
            assert_agree(&program, &executable.run(&arguments).unwrap(), &program.run(&arguments).unwrap());
        }
        kinds(&program, device.target())
    }
}

fn noise(dims: &[usize], seed: u32) -> Tensor {
    let element = |at: u32| {
        (at.wrapping_add(seed.wrapping_mul(7919))
            .wrapping_mul(0x9e37_79b9)
            .rotate_left(13)
            .wrapping_mul(0x85eb_ca6b)
            >> 8) as f32
            / (1 << 23) as f32
            - 1.0
    };
    Tensor::new(dims, (0..dims.iter().product::<usize>() as u32).map(element).collect())
}

/// A small cache makes small problems take the paths of large ones.
const AVX2: Cpu = Cpu { isa: Isa::Avx2, l2_bytes: 16 << 10 };

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("REGRAFT_SEEDS").map_or(1, |count| count.parse().unwrap())
}

fn kinds(program: &Program, target: Target) -> Vec<&'static str> {
    let plan = target.plan(program).unwrap();
    match target {
        Target::Cpu(cpu) => generate(&plan, &cpu).calls.iter().map(|call| call.kind).collect(),
        Target::Gpu(gpu) => (0..plan.origins().count())
            .map(|at| regraft_codegen::gpu::generate(&plan, &gpu, at, None).kind)
            .collect(),
    }
}

fn processor(cpu: Cpu) -> Processor {
    let mut toolchain = Toolchain::find().unwrap().expect("the tests need a C compiler");
    toolchain.cpu = cpu;
    Processor::new(toolchain, 2)
}

fn build(program: &Program, device: &dyn Device) -> Box<dyn Executable> {
    let (program, plan) = (program.clone(), device.target().plan(program).unwrap());
    device.build(Order { program, plan, node_name: &|_| Default::default(), arguments: &[] }).unwrap()
}

fn assert_agree(program: &Program, found: &[Tensor], expected: &[Tensor]) {
    for ((found, expected), &result) in found.iter().zip(expected).zip(program.results()) {
        assert_eq!((found.dtype(), found.dims()), (expected.dtype(), expected.dims()));
        let (found, expected) = (found.to_f64s().unwrap(), expected.to_f64s().unwrap());
        let scale = expected.iter().filter(|x| x.is_finite()).fold(1f64, |most, x| most.max(x.abs()));
        let wrong = found
            .iter()
            .zip(&expected)
            .position(|(a, b)| a != b && (a - b).abs().total_cmp(&(1e-4 * scale)).is_gt());
        assert_eq!(wrong.map(|at| (at, found[at], expected[at])), None, "in {result:?} of\n{program}");
    }
}

fn long_rows() -> Batch {
    let mut batch = Batch::new(0);
    let x = batch.input(&[2.into(), 300_001.into()]);
    let magnitudes = batch.b.unary(UnaryOp::Abs, x).unwrap();
    let total = batch.b.reduce(ReduceOp::Sum, magnitudes, &[1]).unwrap();
    batch.results = vec![magnitudes, total, batch.b.arg_reduce(Extreme::Greatest, x, 1).unwrap()];
    batch
}

#[test]
fn long_rows_are_split_and_summed_accurately() {
    long_rows().check(&processor(AVX2));
}

#[test]
fn vector_functions_are_accurate_over_the_whole_range() {
    let magnitudes = (-3000..700).map(|step| 1.01f32.powi(step)).chain([0.0, f32::INFINITY, f32::NAN]);
    let x = Tensor::vector(magnitudes.flat_map(|x| [x, -x]).collect::<Vec<_>>());
    let (mut b, ops) = (
        Builder::new(Folding::Compact),
        [UnaryOp::Exp, UnaryOp::Tanh, UnaryOp::Sigmoid, UnaryOp::Erf, UnaryOp::Erfc],
    );
    let parameter = b.parameter(Type::of(&x));
    let results = ops.map(|op| b.unary(op, parameter).unwrap());
    let (program, x) = (b.finish(&results), [x]);
    let (found, expected) = (build(&program, &processor(AVX2)).run(&x).unwrap(), program.run(&x).unwrap());
    for (op, (found, expected)) in ops.iter().zip(found.iter().zip(expected)) {
        let tolerance = if *op == UnaryOp::Erfc { 1e-5 } else { 1e-6 };
        for (found, expected) in found.to_f64s().unwrap().into_iter().zip(expected.to_f64s().unwrap()) {
            let close = (found - expected).abs() <= tolerance * expected.abs() + 2e-38;
            assert!(
                found == expected || close || found.is_nan() && expected.is_nan(),
                "{op:?}: {found} for {expected}"
            );
        }
    }
}

#[test]
fn a_product_is_not_fused_with_the_sum_after_it() {
    let mut b = Builder::new(Folding::Compact);
    let [x, y] = [(); 2].map(|()| b.parameter(Type::new(DType::F32, [20])));
    let [xx, yy] = [x, y].map(|value| b.binary(BinaryOp::Mul, value, value).unwrap());
    let difference = b.binary(BinaryOp::Sub, xx, yy).unwrap();
    let results = build(&b.finish(&[difference]), &processor(AVX2)).run(&[noise(&[20], 1), noise(&[20], 1)]);
    assert_eq!(results, Ok(vec![Tensor::vector([0f32; 20])]));
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn subnormals_are_zero_within_kernels_only() -> Result<()> {
    let x = Tensor::vector([1e-40f32, 1e-20, 1.0]);
    let mut b = Builder::new(Folding::Compact);
    let (parameter, huge) = (b.parameter(Type::of(&x)), b.scalar(DType::F32, 1e30)?);
    let results = [
        b.binary(BinaryOp::Mul, parameter, parameter)?,
        b.binary(BinaryOp::Mul, parameter, huge)?,
        b.unary(UnaryOp::Log, parameter)?,
    ];
    let found = build(&b.finish(&results), &processor(AVX2)).run(&[x]).unwrap();
    let found: Vec<_> = found.iter().map(|tensor| tensor.to_f64s().unwrap()).collect();
    assert_eq!((&found[0][..], found[1][0], found[2][0]), (&[0.0, 0.0, 1.0][..], 0.0, f64::NEG_INFINITY));
    assert!((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).is_subnormal());
    Ok(())
}

#[test]
fn the_steps_of_an_unrolled_loop_share_their_code() -> Result<()> {
    let unrolled = |steps: usize| -> Result<Batch> {
        let mut batch = Batch::new(0);
        let x = batch.input(&[3, 40, 5].map(Size::new));
        let (b, mut results) = (&mut batch.b, Vec::new());
        let weights = b.constant(noise(&[5, 7], 1));
        for step in 0..steps {
            let slice = b.slice_axis(x, 1, step.into(), Size::ONE, 1)?;
            results.push(b.matmul(slice, weights)?);
        }
        batch.results.push(b.concat(&results, 1)?);
        Ok(batch)
    };
    let loops = |Batch { b, results, .. }| {
        let cpu = Cpu { isa: Isa::Avx2, l2_bytes: 1 << 20 };
        generate(&Target::Cpu(cpu).plan(&b.finish(&results)).unwrap(), &cpu).source.matches("for (").count()
    };
    assert_eq!(loops(unrolled(40)?), loops(unrolled(2)?));
    unrolled(40)?.check(&processor(AVX2));
    Ok(())
}

#[test]
fn an_index_out_of_range_is_rejected() {
    check_indices(&processor(Cpu { isa: Isa::Generic, ..AVX2 }));
}

fn check_indices(device: &dyn Device) {
    let mut b = Builder::new(Folding::Compact);
    let (table, indices) = (b.constant(noise(&[5, 3], 0)), b.parameter(Type::new(DType::I32, [2])));
    let rows = b.gather(table, indices, 0, 0).unwrap();
    let executable = build(&b.finish(&[rows]), device);
    let run = |index: i32| executable.run(&[Tensor::vector([0, index])]).map(drop);
    assert_eq!([4, 5, -1].map(run), [Ok(()), Err(Failure::Rejected), Err(Failure::Rejected)]);
}

#[test]
fn loops_and_branches_run_natively() -> Result<()> {
    check_control_flow(&processor(AVX2))
}

/// A recurrence that swaps its two states, with a branch inside, over a symbolic batch.
fn check_control_flow(device: &dyn Device) -> Result<()> {
    let mut b = Builder::new(Folding::Compact);
    let [first, second] =
        [(); 2].map(|()| b.parameter(Type::new(DType::F32, [Symbol(0).into(), Size::new(6)])));
    let (steps, weights) = (b.parameter(Type::new::<Size>(DType::I32, [])), b.constant(noise(&[6, 6], 9)));
    let state = [steps, first, second, weights];
    let condition = b.region(&state, |b, state| {
        let zero = b.scalar(DType::I32, 0.0)?;
        b.compare(Comparison::Less, zero, state[0]).map(|holds| vec![holds])
    })?;
    let body = b.region(&state, |b, state| -> Result<_> {
        let one = b.scalar(DType::I32, 1.0)?;
        let (left, parity) =
            (b.binary(BinaryOp::Sub, state[0], one)?, b.binary(BinaryOp::And, state[0], one)?);
        let (is_odd, mixed) = (b.convert(parity, DType::Bool)?, b.matmul(state[1], state[3])?);
        let squashed = b.region(&[mixed], |b, x| b.unary(UnaryOp::Tanh, x[0]).map(|y| vec![y]))?;
        let mirrored = b.region(&[mixed], |b, x| {
            let axes = [SliceAxis { start: Size::ZERO, step: 1 }, SliceAxis { start: 5.into(), step: -1 }];
            b.slice(x[0], &axes, &b.dims(x[0])).map(|y| vec![y])
        })?;
        Ok(vec![left, state[2], b.branch(is_odd, &[mixed], squashed, mirrored)?[0], state[3]])
    })?;
    let results = b.repeat_while(&state, condition, body)?;
    let program = b.finish(&results[..3]);
    let executable = build(&program, device);
    for (batch, steps) in [(1, 0), (3, 1), (14, 7)] {
        let arguments = [noise(&[batch, 6], 1), noise(&[batch, 6], 2), Tensor::scalar(steps)];
        assert_agree(&program, &executable.run(&arguments).unwrap(), &program.run(&arguments)?);
    }
    Ok(())
}
