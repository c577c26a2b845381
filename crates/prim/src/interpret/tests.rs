use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regraft_tensor::{Bytes, Complex32, DType, Element, Size, Symbol, Tensor, f16};

use crate::*;

/// Evaluates what `build` makes of constants.
fn evaluate<const N: usize>(
    operands: [Tensor; N],
    build: impl FnOnce(&mut Builder, [Value; N]) -> Result<Value>,
) -> Result<Tensor> {
    let mut builder = Builder::new(Folding::All);
    let operands = operands.map(|operand| builder.constant(operand));
    let result = build(&mut builder, operands)?;
    Ok(builder.constant_value(result).expect("constants fold").clone())
}

fn binary<T: Element>(op: BinaryOp, x: &[T], y: &[T]) -> Result<Vec<T>> {
    let result = evaluate([Tensor::vector(x), Tensor::vector(y)], |b, [x, y]| b.binary(op, x, y))?;
    Ok(result.values()?.into_owned())
}

fn convert(x: Tensor, dtype: DType) -> Tensor {
    evaluate([x], |b, [x]| b.convert(x, dtype)).unwrap()
}

fn counting(dims: &[usize]) -> Tensor {
    Tensor::new(dims, (0..dims.iter().product::<usize>() as i32).collect())
}

fn ints(dims: &[usize], values: &[i32]) -> Tensor {
    Tensor::new(dims, values.to_vec())
}

fn sizes<const N: usize>(dims: [usize; N]) -> [Size; N] {
    dims.map(Size::from)
}

fn window(size: usize, stride: usize, dilation: usize, low: usize, high: usize) -> WindowAxis {
    WindowAxis { size, stride, dilation, low: low.into(), high: high.into() }
}

#[test]
fn integer_division_rounds_as_named_and_wraps() {
    let (x, y) = ([7, -7, 7, -7, i32::MIN], [2, 2, -2, -2, -1]);
    assert_eq!(binary(BinaryOp::Div, &x, &y).unwrap(), [3, -3, -3, 3, i32::MIN]);
    assert_eq!(binary(BinaryOp::Rem, &x, &y).unwrap(), [1, -1, 1, -1, 0]);
    assert_eq!(binary(BinaryOp::FloorDiv, &x, &y).unwrap(), [3, -4, -4, 3, i32::MIN]);
    assert_eq!(binary(BinaryOp::FloorMod, &x, &y).unwrap(), [1, 1, -1, -1, 0]);
    assert_eq!(binary(BinaryOp::Div, &[1u8], &[0]).unwrap_err().message, "an integer is divided by zero");
}

#[test]
fn powers_wrap_and_shifts_clamp() {
    assert_eq!(binary(BinaryOp::Pow, &[3i8, -2, 0, 3], &[4, 3, 0, 5]).unwrap(), [81, -8, 1, -13]);
    assert!(!binary(BinaryOp::Pow, &[2], &[-1]).unwrap_err().unsupported);
    assert_eq!(binary(BinaryOp::ShiftLeft, &[1i8, 1, 1], &[-3, 2, 100]).unwrap(), [1, 4, -128]);
    assert_eq!(binary(BinaryOp::ShiftRight, &[-128i8, 64], &[100, 2]).unwrap(), [-1, 16]);
}

#[test]
fn nans_spread_through_extremes_but_are_never_chosen() {
    let greater = binary(BinaryOp::Max, &[f32::NAN, 1.0], &[1.0, f32::NAN]).unwrap();
    assert!(greater.iter().all(|x| x.is_nan()));
    let x = || [Tensor::vector([f32::NAN, 2.0, 5.0, 5.0, -1.0])];
    let most = evaluate(x(), |b, [x]| b.reduce(ReduceOp::Max, x, &[0])).unwrap();
    assert!(most.values::<f32>().unwrap()[0].is_nan());
    assert_eq!(evaluate(x(), |b, [x]| b.arg_reduce(Extreme::Greatest, x, 0)), Ok(Tensor::vector([2i64])));
    assert_eq!(
        evaluate(x(), |b, [x]| b.arg_sort(Extreme::Greatest, x)),
        Ok(Tensor::vector([2i64, 3, 1, 4, 0]))
    );
}

#[test]
fn floats_become_integers_as_in_tensorflow_on_x86() {
    let x = || Tensor::vector([f32::NAN, 300.7, -1.5, 3e9, -3e9]);
    assert_eq!(convert(x(), DType::U8), Tensor::vector([0u8, 44, 255, 0, 0]));
    assert_eq!(convert(x(), DType::I32), Tensor::vector([i32::MIN, 300, -1, i32::MIN, i32::MIN]));
    assert_eq!(convert(x(), DType::U32), Tensor::vector([0, 300, u32::MAX, 3_000_000_000, 1_294_967_296]));
    let large = Tensor::vector([1e19, 3e19, -1.5]);
    assert_eq!(convert(large, DType::U64), Tensor::vector([10_000_000_000_000_000_000, 1 << 63, u64::MAX]));
}

#[test]
fn every_numeric_type_converts_to_every_other() {
    let numeric = |dtype: &&DType| dtype.is_float() || dtype.is_integer() || dtype.is_complex();
    let types = || DType::ALL.iter().filter(numeric).copied().chain([DType::Bool, DType::QU8]);
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        let x = Tensor::vector([0, 1]);
        assert_eq!(convert(convert(convert(x.clone(), from), to), DType::I32), x, "{from} to {to}");
    }
    for dtype in [DType::String, DType::F8E5M2] {
        assert!(evaluate([counting(&[2])], |b, [x]| b.convert(x, dtype)).unwrap_err().unsupported);
    }
}

#[test]
fn narrow_floats_and_complex_numbers_keep_their_types() {
    let sum = binary(BinaryOp::Add, &[f16::from_f32(2048.0)], &[f16::from_f32(3.0)]);
    assert_eq!(sum.unwrap(), [f16::from_f32(2052.0)]);
    let z = Complex32::new(3.0, 4.0);
    assert_eq!(binary(BinaryOp::Mul, &[z], &[z]).unwrap(), [Complex32::new(-7.0, 24.0)]);
    assert_eq!(evaluate([Tensor::scalar(z)], |b, [z]| b.unary(UnaryOp::Abs, z)), Ok(Tensor::scalar(5f32)));
    let error = binary(BinaryOp::Max, &[z], &[z]).unwrap_err();
    assert!(error.unsupported && error.message.contains("c64"));
}

#[test]
fn elements_move() {
    let x = || [counting(&[2, 3])];
    assert_eq!(evaluate(x(), |b, [x]| b.transpose(x, &[1, 0])), Ok(ints(&[3, 2], &[0, 3, 1, 4, 2, 5])));
    let backward = evaluate(x(), |b, [x]| b.slice_axis(x, 1, 2.into(), 2.into(), -2));
    assert_eq!(backward, Ok(ints(&[2, 2], &[2, 0, 5, 3])));
    let spread = evaluate([counting(&[2, 1])], |b, [x]| b.broadcast(x, &sizes([2, 2, 2])));
    assert_eq!(spread, Ok(ints(&[2, 2, 2], &[0, 0, 1, 1, 0, 0, 1, 1])));
    let joined =
        evaluate([counting(&[2, 1]), counting(&[2, 0]), counting(&[2, 2])], |b, parts| b.concat(&parts, 1));
    assert_eq!(joined, Ok(ints(&[2, 3], &[0, 0, 1, 1, 2, 3])));
    let padding = [(1, 0, 0), (0, 1, 1)];
    let padding =
        padding.map(|(low, high, interior)| Padding { low: low.into(), high: high.into(), interior });
    let padded = evaluate([counting(&[1, 2]), Tensor::scalar(9)], |b, [x, fill]| b.pad(x, fill, &padding));
    assert_eq!(padded, Ok(ints(&[2, 4], &[9, 9, 9, 9, 0, 9, 1, 9])));
}

#[test]
fn strings_are_selected_and_compared() {
    let strings =
        |texts: [&'static str; 2]| Tensor::from_strings(&[2], texts.map(Bytes::from).into()).unwrap();
    let lesser = evaluate([strings(["a", "z"]), strings(["b", "y"])], |b, [x, y]| {
        let less = b.compare(Comparison::Less, x, y)?;
        b.select(less, x, y)
    });
    assert_eq!(lesser, Ok(strings(["a", "y"])));
}

#[test]
fn indices_pick_rows_and_are_checked() {
    let gather = |indices, batch_dims| {
        evaluate([counting(&[2, 3]), indices], |b, [x, at]| b.gather(x, at, 1, batch_dims))
    };
    assert_eq!(gather(ints(&[2], &[2, 0]), 0), Ok(ints(&[2, 2], &[2, 0, 5, 3])));
    assert_eq!(gather(ints(&[2], &[2, 0]), 1), Ok(ints(&[2], &[2, 3])));
    let outside = gather(ints(&[2], &[0, 3]), 0).unwrap_err();
    assert_eq!(outside.message, "the index 3, at position 1 of the indices, is not in [0, 3)");
    let scatter = |op| {
        let operands = [counting(&[3]), ints(&[3], &[2, 0, 2]), ints(&[3], &[10, 20, 30])];
        evaluate(operands, |b, [x, at, rows]| b.scatter(op, x, at, rows))
    };
    assert_eq!(scatter(None), Ok(ints(&[3], &[20, 1, 30])));
    assert_eq!(scatter(Some(ReduceOp::Sum)), Ok(ints(&[3], &[20, 1, 42])));
}

#[test]
fn axes_are_reduced_and_scanned() {
    let reduce = |op, x, axes: &[usize]| evaluate([x], |b, [x]| b.reduce(op, x, axes));
    assert_eq!(reduce(ReduceOp::Sum, counting(&[2, 2, 2]), &[0, 2]), Ok(ints(&[1, 2, 1], &[10, 18])));
    assert_eq!(reduce(ReduceOp::Max, counting(&[2, 2, 2]), &[1]), Ok(ints(&[2, 1, 2], &[2, 3, 6, 7])));
    assert_eq!(reduce(ReduceOp::Min, counting(&[2, 0]), &[1]), Ok(ints(&[2, 1], &[i32::MAX; 2])));
    let scanned = evaluate([counting(&[3, 2])], |b, [x]| b.scan(ReduceOp::Sum, x, 0));
    assert_eq!(scanned, Ok(ints(&[3, 2], &[0, 1, 2, 4, 6, 9])));
    let lopsided = Tensor::vector([&[16_777_216f32][..], &[1.0; 100]].concat());
    assert_eq!(reduce(ReduceOp::Sum, lopsided, &[0]), Ok(Tensor::vector([16_777_316f32])));
}

#[test]
fn matrices_are_multiplied_in_batches() {
    for dtype in [DType::I32, DType::F16, DType::F32, DType::F64, DType::C64] {
        let operands = [counting(&[2, 1, 2]), counting(&[2, 2, 2])].map(|x| convert(x, dtype));
        let product = evaluate(operands, |b, [x, y]| b.matmul(x, y));
        assert_eq!(product, Ok(convert(ints(&[2, 1, 2], &[2, 3, 26, 31]), dtype)));
    }
}

#[test]
fn padding_takes_no_part_in_a_pool() {
    let x = ints(&[1, 4, 1], &[-4, -1, -3, -2]);
    let pooled = evaluate([x], |b, [x]| b.pool(ReduceOp::Max, x, &[window(2, 2, 1, 1, 1)]));
    assert_eq!(pooled, Ok(ints(&[1, 3, 1], &[-4, -1, -2])));
}

fn any_window() -> impl Strategy<Value = WindowAxis> {
    (1..4usize, 1..3usize, 1..3usize, 0..3usize, 0..3usize)
        .prop_map(|(size, stride, dilation, low, high)| window(size, stride, dilation, low, high))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn convolution_follows_its_definition(
        axes in [any_window(), any_window()], groups in 1..4usize, c in 1..3usize, f in 1..3usize,
    ) {
        let scrambled = |dims: &[usize]| {
            Tensor::new(dims, (0..dims.iter().product()).map(|at: usize| (at * at % 11) as f32 - 5.0).collect())
        };
        let (x, filter) = (scrambled(&[2, 5, 6, groups * c]), scrambled(&[axes[0].size, axes[1].size, c, groups * f]));
        let result = evaluate([x.clone(), filter.clone()], |b, [x, w]| b.conv(x, w, &axes, groups)).unwrap();
        let (x, filter, dims) = (x.values::<f32>().unwrap(), filter.values::<f32>().unwrap(), result.dims());
        let source = |axis: usize, output: usize, tap: usize| {
            let WindowAxis { stride, dilation, low, .. } = &axes[axis];
            (output * stride + tap * dilation).checked_sub(low.to_usize()?).filter(|&at| at < 5 + axis)
        };
        for (at, &found) in result.values::<f32>().unwrap().iter().enumerate() {
            let (pixel, o) = (at / dims[3], at % dims[3]);
            let (n, row, column) = (pixel / dims[2] / dims[1], pixel / dims[2] % dims[1], pixel % dims[2]);
            let terms = (0..filter.len() / dims[3]).filter_map(|k| {
                let (h, w) = (source(0, row, k / c / axes[1].size)?, source(1, column, k / c % axes[1].size)?);
                Some(x[(((n * 5 + h) * 6 + w) * groups + o / f) * c + k % c] * filter[k * dims[3] + o])
            });
            prop_assert_eq!(found, terms.sum::<f32>());
        }
    }
}

#[test]
fn a_huge_splat_is_computed_with_but_never_written_out() {
    let huge = || Tensor::scalar(3i64).splat(&[1 << 20, 1 << 21]).unwrap();
    let total = evaluate([huge()], |b, [x]| {
        let square = b.binary(BinaryOp::Mul, x, x)?;
        let turned = b.transpose(square, &[1, 0])?;
        let doubled = b.concat(&[turned, turned], 1)?;
        b.reduce(ReduceOp::Sum, doubled, &[0, 1])
    });
    assert_eq!(total, Ok(Tensor::new(&[1, 1], vec![9i64 << 42])));
    let dense = evaluate([huge()], |b, [x]| b.scan(ReduceOp::Sum, x, 0));
    assert!(dense.unwrap_err().message.contains("too large"));
}

#[test]
fn whole_rows_are_sliced_without_a_copy() {
    let x = counting(&[4, 4]);
    let rows = evaluate([x.clone()], |b, [x]| b.slice_axis(x, 0, 1.into(), 2.into(), 1)).unwrap();
    assert_eq!(rows, ints(&[2, 4], &[4, 5, 6, 7, 8, 9, 10, 11]));
    assert_eq!(rows.bytes().unwrap().as_ptr(), x.bytes().unwrap()[16..].as_ptr());
}

/// A builder with one `i32` vector parameter of a symbolic size.
fn over_a_vector() -> (Builder, Value, Size) {
    let (mut builder, n) = (Builder::new(Folding::Compact), Size::from(Symbol(0)));
    let x = builder.parameter(Type::new(DType::I32, [&n]));
    (builder, x, n)
}

#[test]
fn a_loop_sees_the_enclosing_symbols() -> Result<()> {
    let (mut b, x, n) = over_a_vector();
    let state = [b.scalar(DType::I32, 0.0)?, x];
    let condition = b.region(&state, |b, state| {
        let limit = b.sizes(DType::I32, &[], &[n])?;
        b.compare(Comparison::Less, state[0], limit).map(|more| vec![more])
    })?;
    let body = b.region(&state, |b, state| {
        let one = b.scalar(DType::I32, 1.0)?;
        Ok::<_, Error>(vec![
            b.binary(BinaryOp::Add, state[0], one)?,
            b.binary(BinaryOp::Add, state[1], state[1])?,
        ])
    })?;
    let results = b.repeat_while(&state, condition, body)?;
    let program = b.finish(&results);
    assert_eq!(program.run(&[counting(&[3])])?, [Tensor::scalar(3), ints(&[3], &[0, 8, 16])]);
    assert_eq!(program.run(&[counting(&[0])])?, [Tensor::scalar(0), counting(&[0])]);
    Ok(())
}

#[test]
fn a_branch_has_requirements_only_when_it_runs() -> Result<()> {
    let (mut b, x, _) = over_a_vector();
    let condition = b.parameter(Type::of(&Tensor::scalar(true)));
    let third = b.region(&[x], |b, x| {
        b.set_origin(Origin(7));
        b.slice_axis(x[0], 0, 2.into(), 1.into(), 1).map(|third| vec![third])
    })?;
    let sum = b.region(&[x], |b, x| b.reduce(ReduceOp::Sum, x[0], &[0]).map(|sum| vec![sum]))?;
    let results = b.branch(condition, &[x], third, sum)?;
    let program = b.finish(&results);
    let run = |len, condition: bool| program.run(&[counting(&[len]), Tensor::scalar(condition)]);
    assert_eq!(run(4, true)?, [ints(&[1], &[2])]);
    assert_eq!(run(2, false)?, [ints(&[1], &[1])]);
    assert_eq!(run(2, true).unwrap_err().origin, Some(Origin(7)));
    Ok(())
}

#[test]
fn a_shape_is_followed_through_partly_known_elements() -> Result<()> {
    let (mut b, x, n) = over_a_vector();
    let unknown = b.parameter(Type::new(DType::I32, [1]));
    let (shape, two) = (b.sizes(DType::I32, &[1], std::slice::from_ref(&n))?, b.constant(ints(&[1], &[2])));
    let half = b.binary(BinaryOp::FloorDiv, shape, two)?;
    let mixed = b.concat(&[unknown, half, two], 0)?;
    assert_eq!(*b.elements(mixed).unwrap(), [None, Some(n.floor_div(2)), Some(2.into())]);
    let known = b.slice_axis(mixed, 0, 1.into(), 2.into(), 1)?;
    b.set_origin(Origin(3));
    let pairs = b.reshape(x, &b.to_sizes(known).unwrap())?;
    let program = b.finish(&[pairs, mixed]);
    let run = |len| program.run(&[counting(&[len]), ints(&[1], &[9])]);
    assert_eq!(run(6)?, [counting(&[3, 2]), ints(&[3], &[9, 3, 2])]);
    let odd = run(5).unwrap_err();
    assert!(odd.origin == Some(Origin(3)) && odd.message.contains("do not fill"), "{odd}");
    Ok(())
}

#[test]
fn a_failed_check_has_its_message_and_origin() -> Result<()> {
    let (mut b, x, _) = over_a_vector();
    b.set_origin(Origin(5));
    let limit = b.scalar(DType::I32, 2.0)?;
    let small = b.compare(Comparison::Less, x, limit)?;
    let checked = b.check(x, small, "too large")?;
    let program = b.finish(&[checked]);
    assert_eq!(program.run(&[counting(&[2])])?, [counting(&[2])]);
    assert_eq!(program.run(&[counting(&[3])]), Err(Error::invalid("too large").at_origin(Origin(5))));
    Ok(())
}
