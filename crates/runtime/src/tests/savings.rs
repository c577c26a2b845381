//! Work and copies that a plan has to spare. That the values stay right is for the random problems.

use regraft_codegen::Target;
use regraft_codegen::cpu::generate;
use regraft_prim::{BinaryOp, Comparison, Padding, Program, Result, UnaryOp, Value, WindowAxis};
use regraft_tensor::{DType, Size, Tensor};

use super::{AVX2, Batch, Failure, build, kinds, noise, processor};

fn program(make: impl FnOnce(&mut Batch) -> Result<Value>) -> Program {
    let mut batch = Batch::new(0);
    let result = make(&mut batch).unwrap();
    batch.b.finish(&[result])
}

fn flops(program: &Program) -> i64 {
    let code = generate(&Target::Cpu(AVX2).plan(program).unwrap(), &AVX2);
    code.calls.iter().map(|call| call.flops.known().unwrap()).sum()
}

fn convolve(batch: &mut Batch, x: Value, size: usize, stride: usize) -> Result<Value> {
    let channels = batch.b.dims(x)[3].to_usize().unwrap();
    let filter = batch.b.constant(noise(&[size, size, channels, channels], 1));
    let axis = WindowAxis { size, stride, dilation: 1, low: Size::ZERO, high: Size::ZERO };
    batch.b.conv(x, filter, &[axis.clone(), axis], 1)
}

#[test]
fn only_what_a_strided_layer_reads_is_computed() {
    let strided = program(|batch| {
        let x = batch.input(&[1, 9, 9, 2].map(Size::new));
        let dense = convolve(batch, x, 2, 1)?;
        let squashed = batch.b.unary(UnaryOp::Tanh, dense)?;
        convolve(batch, squashed, 1, 2)
    });
    assert_eq!(flops(&strided), 4 * 4 * 2 * ((2 * 8 + 1) + 2 * 2));
}

#[test]
fn a_transposed_convolution_multiplies_no_zeros() {
    let transposed = program(|batch| {
        let (x, zero) = (batch.input(&[1, 5, 5, 2].map(Size::new)), batch.b.scalar(DType::F32, 0.0)?);
        let padding = [0, 1, 1, 0].map(|n: usize| Padding { low: n.into(), high: n.into(), interior: n });
        let spread = batch.b.pad(x, zero, &padding)?;
        convolve(batch, spread, 2, 1)
    });
    assert_eq!(flops(&transposed), 10 * 10 * 2 * (2 * 2));
    assert_eq!(kinds(&transposed, Target::Cpu(AVX2)), ["product"; 4]);
}

#[test]
fn parts_are_computed_within_their_concatenation() {
    let joined = program(|batch| {
        let x = batch.input(&[1, 4, 4, 3].map(Size::new));
        let parts = [convolve(batch, x, 1, 1)?, batch.b.unary(UnaryOp::Abs, x)?];
        batch.b.concat(&parts, 3)
    });
    assert_eq!(kinds(&joined, Target::Cpu(AVX2)), ["product", "rows"]);
}

#[test]
fn a_loop_copies_its_state_only_before_it_starts() {
    let filled = program(|batch| {
        let state = [batch.b.constant(Tensor::vector([0i32])), batch.input(&[100, 8].map(Size::new))];
        let condition = batch.b.region(&state, |b, state| {
            let (count, end) = (b.reshape(state[0], &[])?, b.constant(Tensor::scalar(100i32)));
            b.compare(Comparison::Less, count, end).map(|holds| vec![holds])
        })?;
        let body = batch.b.region(&state, |b, state| -> Result<_> {
            let (row, one) = (b.constant(noise(&[1, 8], 0)), b.constant(Tensor::vector([1i32])));
            let written = b.scatter(None, state[1], state[0], row)?;
            Ok(vec![b.binary(BinaryOp::Add, state[0], one)?, written])
        })?;
        Ok(batch.b.repeat_while(&state, condition, body)?[1])
    });
    // The two initial copies, the test, the write and the count.
    assert_eq!(kinds(&filled, Target::Cpu(AVX2)), ["rows", "rows", "rows", "scatter", "rows"]);
}

#[test]
fn winograd_spares_products_and_rejects_what_is_not_finite() {
    let dims = [1, 18, 18, 64];
    let convolved = program(|batch| {
        let x = batch.input(&dims.map(Size::from));
        convolve(batch, x, 3, 1)
    });
    assert!(flops(&convolved) < 16 * 16 * 64 * (2 * 9 * 64) / 3);
    let executable = build(&convolved, &processor(AVX2));
    let run = |odd: f32| {
        let mut x = noise(&dims, 0).values::<f32>().unwrap().into_owned();
        x[18 * 18 * 64 - 1] = odd;
        executable.run(&[Tensor::new(&dims, x)]).map(drop)
    };
    assert_eq!(
        [1.0, f32::INFINITY, f32::NAN].map(run),
        [Ok(()), Err(Failure::Rejected), Err(Failure::Rejected)]
    );
}
