use regraft_tensor::{DType, Size, Symbol, Tensor};

use crate::{BinaryOp, Builder, Comparison, Folding, Prim, Program, Result, Type, UnaryOp, Value};

fn waves(dims: &[usize]) -> Tensor {
    Tensor::new(dims, (0..dims.iter().product()).map(|at: usize| (at as f32 * 0.7).sin()).collect())
}

/// What a step is given: the counter, the state `[2, 3]`, the sequence `[length, 2, 3]`, and a number.
type Step = fn(&mut Builder, [Value; 4]) -> Result<Value>;

/// Takes the sequence, a number of steps and another number. `limit` overrides the number of steps.
fn recurrence(length: Size, limit: Option<i32>, step: Step) -> Program {
    let mut b = Builder::new(Folding::Compact);
    let x = b.parameter(Type::new(DType::F32, [length, 2.into(), 3.into()]));
    let [steps, number] = [(); 2].map(|()| b.parameter(Type::new(DType::I32, [0usize; 0])));
    let steps = limit.map_or(steps, |limit| b.constant(Tensor::scalar(limit)));
    let (zero, h) = (b.constant(Tensor::scalar(0)), b.constant(waves(&[2, 3])));
    let state = [zero, h, x, number, steps, zero, h, h];
    let condition =
        b.region(&state, |b, state| b.compare(Comparison::Less, state[5], state[4]).map(|less| vec![less]));
    let body = b.region(&state, |b, state| {
        let (one, h) = (b.constant(Tensor::scalar(1)), step(b, [state[0], state[1], state[2], state[3]])?);
        let (i, twin) = (b.binary(BinaryOp::Add, state[0], one)?, b.binary(BinaryOp::Add, one, state[5])?);
        let unused = b.binary(BinaryOp::Mul, state[7], h)?;
        Ok::<_, crate::Error>(vec![i, h, state[2], state[3], state[4], twin, h, unused])
    });
    let last = b.repeat_while(&state, condition.unwrap(), body.unwrap()).unwrap();
    b.finish(&[last[1], last[5], last[6]])
}

/// The optimized body, once the whole has been compared with the original.
fn optimized_body(program: &Program) -> Program {
    let optimized = program.clone().optimize_loops().unwrap();
    for (steps, number) in [(6, 1), (2, 1), (0, 0), (7, 1), (1, 0)] {
        let arguments = [waves(&[6, 2, 3]), Tensor::scalar(steps), Tensor::scalar(number)];
        let numbers = |program: &Program| {
            let results = program.run(&arguments).ok()?;
            Some(Vec::from_iter(results.iter().flat_map(|result| result.to_f64s().unwrap())))
        };
        match (numbers(&optimized), numbers(program)) {
            (Some(found), Some(expected)) => {
                assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5))
            }
            (found, expected) => assert_eq!(found, expected),
        }
    }
    let body = optimized.instructions().find_map(|(_, instruction)| instruction.prim.regions().pop());
    body.unwrap().clone()
}

/// The depth of each product.
fn products(body: &Program) -> Vec<usize> {
    let products = body.instructions().filter(|(_, instruction)| instruction.prim == Prim::MatMul);
    products.map(|(_, product)| body[product.operands[0]].ty.dims[1].to_usize().unwrap()).collect()
}

fn joined_cell(b: &mut Builder, [i, h, x, _]: [Value; 4]) -> Result<Value> {
    let (row, weights) = (b.gather(x, i, 0, 0)?, b.constant(waves(&[9, 3])));
    let squashed = b.unary(UnaryOp::Tanh, row)?;
    let joined = b.concat(&[row, squashed, h], 1)?;
    let sum = b.matmul(joined, weights)?;
    b.unary(UnaryOp::Tanh, sum)
}

#[test]
fn only_the_product_with_the_state_stays_in_the_loop() {
    let body = optimized_body(&recurrence(Symbol(0).into(), None, joined_cell));
    assert_eq!(products(&body), [3]);
    // One counter, the state, the number of steps and the large product.
    assert_eq!(body.parameters().len(), 4);
}

#[test]
fn a_loop_over_a_few_rows_computes_only_those() {
    assert_eq!(products(&optimized_body(&recurrence(6.into(), Some(2), joined_cell))), [9]);
    assert_eq!(products(&optimized_body(&recurrence(6.into(), Some(6), joined_cell))), [3]);
}

#[test]
fn rows_pass_through_views_and_biases() {
    let body = optimized_body(&recurrence(6.into(), None, |b, [i, h, x, _]| {
        let (row, weights, bias) =
            (b.gather(x, i, 0, 0)?, b.constant(waves(&[2, 4])), b.constant(waves(&[4])));
        let turned = b.transpose(row, &[1, 0])?;
        let product = b.matmul(turned, weights)?;
        let biased = b.binary(BinaryOp::Add, product, bias)?;
        let gate = b.slice_axis(biased, 1, 1.into(), 2.into(), 1)?;
        let gate = b.reshape(gate, &[2.into(), 3.into()])?;
        b.binary(BinaryOp::Mul, gate, h)
    }));
    assert_eq!(products(&body), []);
}

#[test]
fn a_row_that_the_data_chooses_is_multiplied_in_the_loop() {
    let body = optimized_body(&recurrence(6.into(), None, |b, [_, h, x, _]| {
        let flat = b.reshape(h, &[6.into()])?;
        let choice = b.arg_reduce(crate::Extreme::Greatest, flat, 0)?;
        let (row, weights) = (b.gather(x, choice, 0, 0)?, b.constant(waves(&[3, 3])));
        let product = b.matmul(row, weights)?;
        b.reshape(product, &[2.into(), 3.into()])
    }));
    assert_eq!(products(&body), [3]);
}

#[test]
fn an_invariant_that_can_fail_stays() {
    let body = optimized_body(&recurrence(6.into(), None, |b, [_, h, _, number]| {
        let square = b.binary(BinaryOp::Mul, number, number)?;
        let quotient = b.binary(BinaryOp::Div, number, square)?;
        let quotient = b.convert(quotient, DType::F32)?;
        b.binary(BinaryOp::Add, h, quotient)
    }));
    let has = |op| body.instructions().any(|(_, instruction)| instruction.prim == Prim::Binary(op));
    assert!(has(BinaryOp::Div) && !has(BinaryOp::Mul));
}
