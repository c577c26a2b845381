//! A GPU's kernels, limits and failures.

#[path = "../../tests/session/adapter.rs"]
mod adapter;

use std::sync::atomic::Ordering::Relaxed;

use regraft_codegen::gpu::tilings;
use regraft_prim::{BinaryOp, Builder, Comparison, Extreme, Folding, ReduceOp, Result, Type, UnaryOp};
use regraft_tensor::{DType, Size, Symbol, Tensor};

use super::{Batch, assert_agree, build, kinds, noise, seeds};
use crate::cache::Cache;
use crate::device::{Device, Failure};
use crate::gpu::GpuDevice;
use crate::{Adapter, Options};

fn open(restrict: impl FnOnce(wgpu::Limits) -> wgpu::Limits) -> Option<GpuDevice> {
    let has_adapter = !Adapter::all().unwrap().is_empty();
    (!adapter::is_skipped(has_adapter))
        .then(|| GpuDevice::within(&Options::default(), Cache::temporary().unwrap(), restrict).unwrap())
}

/// The device enforces these, so a kernel that passes one fails.
fn meagre(_: wgpu::Limits) -> wgpu::Limits {
    wgpu::Limits {
        max_storage_buffers_per_shader_stage: 5,
        max_compute_workgroups_per_dimension: 40,
        ..wgpu::Limits::defaults()
    }
}

fn random_problems(device: &GpuDevice, salt: u64) -> Vec<&'static str> {
    let batch = |seed| {
        let mut batch = Batch::new(2 * seed + salt);
        batch.add_every_kind();
        batch.add(2, Batch::winograd);
        batch.check(device)
    };
    seeds().flat_map(batch).collect()
}

#[test]
fn kernels_agree_with_the_interpreter() {
    let Some(device) = open(|limits| limits) else { return };
    let kinds = random_problems(&device, 100);
    assert!(["product", "window", "scatter", "scan"].iter().all(|kind| kinds.contains(kind)), "{kinds:?}");
}

#[test]
fn kernels_keep_within_low_limits() {
    let Some(device) = open(meagre) else { return };
    random_problems(&device, 101);
    let mut batch = Batch::new(0);
    let terms: Vec<_> = (0..12).map(|_| batch.input(&[Size::new(70_001)])).collect();
    let sum = terms.into_iter().reduce(|x, y| batch.b.binary(BinaryOp::Sub, x, y).unwrap());
    // Its rows are not evenly spaced, so it is copied.
    let cube = batch.input(&[2, 4, 3].map(Size::new));
    let (b, mut total) = (&mut batch.b, None);
    let turned = b.transpose(cube, &[0, 2, 1]).unwrap();
    for op in [BinaryOp::Mul, BinaryOp::Add].repeat(4) {
        total = b.binary(op, total.unwrap_or(turned), turned).ok();
    }
    let total = b.reshape(total.unwrap(), &[2, 12].map(Size::new)).unwrap();
    batch.results.extend([sum.unwrap(), b.reduce(ReduceOp::Sum, total, &[1]).unwrap()]);
    assert!(batch.check(&device).len() > 3);
}

#[test]
fn attention_is_one_kernel() {
    let Some(device) = open(|limits| limits) else { return };
    for (length, depth) in [(64, 16), (37, 10)] {
        let mut batch = Batch::new(0);
        let mixed = batch.attention_over([2, length, 3, depth].map(Size::new)).unwrap();
        batch.results.push(mixed);
        assert_eq!(batch.check(&device), ["chain"]);
    }
}

#[test]
fn every_tiling_that_tuning_may_choose_is_right() -> Result<()> {
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let (target, mut seen) = (device.target(), std::collections::BTreeSet::new());
    let regraft_codegen::Target::Gpu(gpu) = target else { unreachable!() };
    for [rows, depth, columns] in [[1, 300, 70], [5, 132, 36], [45, 260, 52], [515, 20, 516], [700, 37, 3]] {
        let mut b = Builder::new(Folding::Compact);
        let (x, weights) =
            (b.parameter(Type::new(DType::F32, [rows, depth])), b.constant(noise(&[depth, columns], 1)));
        let product = b.matmul(x, weights)?;
        let (program, x) = (b.finish(&[product]), [noise(&[rows, depth], 2)]);
        for tiling in tilings(&target.plan(&program).unwrap(), &gpu, 0) {
            if seen.insert(tiling.to_string()) {
                device.remember(&target.plan(&program).unwrap(), 0, tiling);
                assert_agree(&program, &build(&program, &device).run(&x).unwrap(), &program.run(&x)?);
            }
        }
    }
    assert!(seen.len() >= 24 && seen.iter().any(|name| name.ends_with("8x8")), "{seen:?}");
    Ok(())
}

/// Every sign and magnitude, and the special numbers.
fn floats(count: usize, seed: u32) -> Vec<f32> {
    let special =
        [0.0, 1.0, 0.5, 2.0, 3.0, 6.0, 1e10, 1e-19, f32::MAX, f32::MIN_POSITIVE, f32::INFINITY, f32::NAN];
    let special: Vec<_> = special.into_iter().flat_map(|x| [x, -x]).collect();
    let pairs = (0..special.len().pow(2)).map(|at| special[at / special.len().pow(seed % 2) % special.len()]);
    let [fractions, powers] =
        [seed, seed + 2].map(|seed| noise(&[count], seed).values::<f32>().unwrap().into_owned());
    let spread =
        |(at, (x, power)): (usize, (f32, f32))| x * 2f32.powi((power * [100.0, 7.0, 2.0][at % 3]) as i32);
    pairs.chain(fractions.into_iter().zip(powers).enumerate().map(spread)).collect()
}

#[test]
fn functions_are_accurate_and_arithmetic_is_exact() -> Result<()> {
    use {BinaryOp::*, UnaryOp::*};
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let arguments = [0, 1].map(|seed| Tensor::vector(floats(30_000, seed)));
    let (mut b, mut results) = (Builder::new(Folding::Compact), Vec::new());
    let [x, y] = [(); 2].map(|()| b.parameter(Type::of(&arguments[0])));
    let close = [
        Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Sigmoid, Erf,
    ];
    for (ops, tolerance) in
        [(&[Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Rsqrt][..], 0.0), (&close, 1e-6), (&[Erfc], 1e-5)]
    {
        results.extend(ops.iter().map(|&op| (format!("{op:?}"), b.unary(op, x).unwrap(), tolerance)));
    }
    for (ops, tolerance) in
        [(&[Add, Sub, Mul, Div, Rem, FloorDiv, FloorMod][..], 0.0), (&[Atan2], 1e-6), (&[Pow], 1e-5)]
    {
        results.extend(ops.iter().map(|&op| (format!("{op:?}"), b.binary(op, x, y).unwrap(), tolerance)));
    }
    let (square, zero) = (b.binary(Mul, x, x)?, b.scalar(DType::F32, 0.0)?);
    results.push(("x * x - y".into(), b.binary(Sub, square, y)?, 0.0));
    results.push(("x * 0".into(), b.binary(Mul, x, zero)?, 0.0));
    results.push(("x - x".into(), b.binary(Sub, x, x)?, 0.0));
    results.push(("x <= y".into(), b.compare(Comparison::LessEqual, x, y)?, 0.0));
    let program = b.finish(&Vec::from_iter(results.iter().map(|result| result.1)));
    let (found, mut problems) = (build(&program, &device).run(&arguments).unwrap(), Vec::new());
    let [x, y] = arguments.each_ref().map(|tensor| tensor.to_f64s().unwrap());
    for (((name, _, tolerance), found), expected) in results.iter().zip(found).zip(program.run(&arguments)?) {
        let (found, expected) = (found.to_f64s()?, expected.to_f64s()?);
        let is_right = |at: &usize| {
            let (found, expected) = (found[*at], expected[*at]);
            let is_close =
                expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs() + 2e-38;
            found.to_bits() == expected.to_bits()
                || found.is_nan() && expected.is_nan()
                || *tolerance > 0.0 && is_close
        };
        let wrong = (0..found.len()).filter(|at| !is_right(at)).take(3);
        problems.extend(
            wrong.map(|at| {
                format!("{name} of {:e}, {:e}: {:e} for {:e}", x[at], y[at], found[at], expected[at])
            }),
        );
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

#[test]
fn integers_that_wgsl_lacks_are_exact() -> Result<()> {
    use {BinaryOp::*, DType::*};
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let edges = [7, 8, 15, 16, 24, 31, 32, 40, 63]
        .into_iter()
        .flat_map(|bit| [-1, 0, 1].map(|n| (1i64 << bit).wrapping_add(n)));
    let numbers: Vec<_> =
        edges.chain([0, 1, 3, 0x1234_5680_0000_0001]).flat_map(|n| [n, n.wrapping_neg()]).collect();
    let arguments = [Tensor::vector(numbers.clone()), Tensor::vector(floats(1000, 0))];
    let (mut b, mut results) = (Builder::new(Folding::Compact), Vec::new());
    let [longs, reals] = arguments.each_ref().map(|tensor| b.parameter(Type::of(tensor)));
    for dtype in [I8, U16, U32, I64, U64] {
        let (x, one, zero) = (b.convert(longs, dtype)?, b.scalar(dtype, 1.0)?, b.scalar(dtype, 0.0)?);
        let y = b.reshape(x, &[numbers.len().into(), Size::ONE])?;
        let (odd, natural) = (b.binary(Or, y, one)?, b.binary(Max, y, zero)?);
        let pairs = [
            (Sub, y),
            (Mul, y),
            (ShiftLeft, y),
            (ShiftRight, y),
            (Rem, odd),
            (FloorDiv, odd),
            (Pow, natural),
        ];
        for (op, y) in pairs {
            results.push(b.binary(op, x, y)?);
        }
        results.extend([b.convert(x, F32)?, b.convert(reals, dtype)?]);
    }
    let program = b.finish(&results);
    let found = build(&program, &device).run(&arguments).unwrap();
    for ((found, expected), &result) in found.iter().zip(program.run(&arguments)?).zip(program.results()) {
        assert!(*found == expected, "{:?}", program[result]);
    }
    Ok(())
}

#[test]
fn long_rows_are_reduced_accurately() {
    let Some(device) = open(|limits| limits) else { return };
    super::long_rows().check(&device);
}

#[test]
fn branches_and_loops_that_data_decides_run() -> Result<()> {
    open(|limits| limits).map_or(Ok(()), |device| super::check_control_flow(&device))
}

#[test]
fn an_index_out_of_range_is_rejected() {
    open(|limits| limits).inspect(|device| super::check_indices(device));
}

#[test]
fn a_counted_loop_is_one_submission() -> Result<()> {
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let mut b = Builder::new(Folding::Compact);
    let x = b.parameter(Type::new(DType::F32, [Size::from(Symbol(0))]));
    let state = [b.constant(Tensor::scalar(2i32)), b.sizes(DType::I32, &[], &[Symbol(0).into()])?, x];
    let condition = b.region(&state, |b, state| {
        let length = b.sizes(DType::I32, &[], &b.dims(state[2]))?;
        let [first, second] = [state[1], length].map(|limit| b.compare(Comparison::Less, state[0], limit));
        b.binary(BinaryOp::And, first?, second?).map(|holds| vec![holds])
    })?;
    let body = b.region(&state, |b, state| -> Result<_> {
        let one = b.scalar(DType::I32, 1.0)?;
        Ok(vec![b.binary(BinaryOp::Add, state[0], one)?, state[1], b.unary(UnaryOp::Sinh, state[2])?])
    })?;
    let results = b.repeat_while(&state, condition, body)?;
    let program = b.finish(&results);
    let executable = build(&program, &device);
    for length in [0, 1, 3, 6] {
        let (x, before) = ([noise(&[length], 0)], device.0.submissions.load(Relaxed));
        assert_agree(&program, &executable.run(&x).unwrap(), &program.run(&x)?);
        assert_eq!(device.0.submissions.load(Relaxed), before + 1);
    }
    Ok(())
}

#[test]
fn what_is_too_much_for_the_device_is_never_wrong() -> Result<()> {
    let Some(device) = open(|limits| wgpu::Limits { max_storage_buffer_binding_size: 1 << 20, ..limits })
    else {
        return Ok(());
    };
    let running_sum = |length: Size| {
        let mut b = Builder::new(Folding::Compact);
        let x = b.parameter(Type::new(DType::I32, [length]));
        b.scan(ReduceOp::Sum, x, 0).map(|sums| b.finish(&[sums]))
    };
    let refusal = device.target().plan(&running_sum(Size::new(300_000))?).unwrap_err();
    assert!(refusal.what.contains("holds 262144 elements"), "{refusal}");

    let program = running_sum(Symbol(0).into())?;
    let (executable, ones) = (build(&program, &device), |length: usize| [Tensor::vector(vec![1i32; length])]);
    assert!(matches!(executable.run(&ones(300_000)), Err(Failure::Beyond(why)) if why.contains("262144")));
    match executable.run(&ones(200_000)) {
        Ok(sums) => assert!(sums == program.run(&ones(200_000))?),
        Err(failure) => assert!(device.0.adapter.is_software() && matches!(failure, Failure::Beyond(_))),
    }
    assert_eq!(executable.run(&ones(3)), Ok(vec![Tensor::vector([1i32, 2, 3])]));
    Ok(())
}

/// The software adapter's budget of rounds runs out in the product, in the division after it, or not at all.
#[test]
fn a_loop_that_is_cut_short_is_noticed_wherever_it_is() -> Result<()> {
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let mut b = Builder::new(Folding::Compact);
    let row = b.parameter(Type::new(DType::I64, [Size::ONE, Symbol(0).into()]));
    let (column, seven) = (b.transpose(row, &[1, 0])?, b.scalar(DType::I64, 7.0)?);
    let product = b.matmul(row, column)?;
    let quotient = b.binary(BinaryOp::FloorDiv, product, seven)?;
    let executable = build(&b.finish(&[quotient]), &device);
    for depth in [65_000, 65_500, 65_533, 66_000] {
        match executable.run(&[Tensor::new(&[1, depth], vec![1000i64; depth])]) {
            Ok(found) => assert_eq!(found[0].to_i64s()?, [depth as i64 * 1_000_000 / 7]),
            Err(failure) => assert!(depth > 65_000 && matches!(failure, Failure::Beyond(_))),
        }
    }
    Ok(())
}

#[test]
fn a_lost_device_is_an_error() -> Result<()> {
    let Some(device) = open(|limits| limits) else { return Ok(()) };
    let mut b = Builder::new(Folding::Compact);
    let x = b.parameter(Type::new(DType::F32, [3]));
    let order = b.arg_sort(Extreme::Least, x)?;
    let (program, x) = (b.finish(&[order]), [Tensor::vector([2f32, f32::NAN, 1.0])]);
    let executable = build(&program, &device);
    assert_eq!(
        (executable.run(&x), kinds(&program, device.target())),
        (Ok(vec![Tensor::vector([2i64, 0, 1])]), vec!["sort"])
    );
    device.0.device.destroy();
    for _ in 0..2 {
        assert!(matches!(executable.run(&x), Err(Failure::DeviceFailed(_))));
    }
    Ok(())
}
