use regraft_ops::Interpreter;
use regraft_pass::prelude::*;
use regraft_pass::{Manual, Pipeline, Registry};

use super::*;
use crate::random::Trial;

fn run(module: &ir::Module, sample: &Sample) -> Vec<Tensor> {
    let outputs = Interpreter::new(module).and_then(|mut interpreter| interpreter.run(&sample.inputs()));
    outputs.unwrap_or_else(|error| panic!("{error}\n{sample}"))
}

/// Wrong for NaN, infinities and negative numbers, and where the zeros are broadcast.
struct TimesZero;

impl Rewrite for TimesZero {
    type Root = ops::Mul;

    fn rewrite(&self, mul: ops::Mul, patch: &mut Patch<'_>) -> Outcome {
        let factor = patch.graph().constant(mul.y).and_then(|tensor| tensor.to_f64s().ok());
        factor.is_some_and(|all| all == [0.0]).or_skip("the factor is not zero")?;
        patch.replace_with(ops::ZerosLike { x: mul.x })
    }
}

impl Pass for TimesZero {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&[self])
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.add_pass("times-zero", Manual::default(), |_| Ok(Box::new(TimesZero))).unwrap();
    registry
}

#[test]
fn a_wrong_rewrite_is_caught_and_shrunk() {
    let pipeline = Pipeline::parse("times-zero", &registry()).unwrap();
    let fails = |sample: &Sample| {
        let module = sample.module().unwrap_or_else(|error| panic!("{error}\n{sample}"));
        let (before, after) = (run(&module, sample), run(&pipeline.run(module, &mut []).unwrap(), sample));
        let mut outputs = sample.outputs().iter().zip(after.iter().zip(&before));
        outputs.any(|((_, precision), (after, before))| precision.compare(after, before).is_err())
    };
    let smallest = (0..200).map(Sample::new).find(fails).expect("some graph shows the fault").shrink(fails);
    assert!(smallest.size() <= 5 && smallest.to_string().contains("Mul("), "{smallest}");
    let verdict = crate::golden::check(&format!("// run: times-zero\n{smallest}"), &registry());
    assert!(verdict.is_err_and(|why| why.contains("differs")), "{smallest}");
}

#[test]
fn the_strategy_gives_fixtures_that_run() {
    let mut registry = Registry::default();
    registry.add_pass("idle", Manual::default(), |_| Ok(Box::new(Idle))).unwrap();
    Trial::new("idle").run(&varied_fixtures(), &registry).unwrap_or_else(|failure| panic!("{failure}"));
}

struct Idle;

impl Pass for Idle {
    fn run(&self, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn what_rounding_could_flip_is_not_built() {
    let mut writer = Writer::default();
    let x = writer.constant(Tensor::vector([0.5f32, -2.0]));
    let sum = writer.op("Sum", &[&x, &Tensor::scalar(0)], "").unwrap();
    let curve = writer.op("Tanh", &[&x], "").unwrap();
    assert_eq!((x.precision, sum.precision), (Precision::Exact, Precision::Signless));
    assert!(curve.precision > Precision::Signless && curve.precision < Precision::Within(1e-5));
    for (op, attrs) in [("Floor", ""), ("IsFinite", ""), ("Cast", "DstT = i32"), ("Cast", "DstT = bool")] {
        assert!(writer.op(op, &[&sum], attrs).is_some() && writer.op(op, &[&curve], attrs).is_none(), "{op}");
    }
}

#[test]
fn each_precision_refuses_what_it_should() {
    let admitted = |found: f32, expected: f32| {
        [Precision::Exact, Precision::Signless, Precision::Within(1e-6)]
            .map(|precision| precision.compare(&Tensor::scalar(found), &Tensor::scalar(expected)).is_ok())
    };
    assert_eq!(admitted(-f32::NAN, f32::NAN), [true; 3]);
    assert_eq!(admitted(-0.0, 0.0), [false, true, true]);
    assert_eq!(admitted(1.000001, 1.0), [false, false, true]);
    for (found, expected) in [(1.00001, 1.0), (f32::NAN, 0.0), (f32::MAX, f32::INFINITY)] {
        assert_eq!(admitted(found, expected), [false; 3]);
    }
}
