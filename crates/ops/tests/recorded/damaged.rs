//! Damages the recorded cases, as a broken file might. Whatever the verdict, nothing may panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regraft_ir::Attr;
use regraft_ops::{evaluate, signature};
use regraft_tensor::Tensor;
use regraft_testkit::recorded::Case;

use crate::{CASES, Known, compile};

const NUMBERS: [i64; 10] = [0, 1, -1, 3, -7, 1 << 30, 1 << 40, i32::MIN as i64, i64::MIN, i64::MAX];

fn pick(rng: &mut TestRng, count: usize) -> usize {
    rng.next_u32() as usize % count.max(1)
}

fn damage_attr(attr: &mut Attr, rng: &mut TestRng) {
    match attr {
        Attr::Int(number) => *number = NUMBERS[pick(rng, NUMBERS.len())],
        Attr::Bool(flag) => *flag = !*flag,
        Attr::String(text) => *text = text.slice(..pick(rng, text.len())),
        Attr::List(items) => match pick(rng, items.len() + 1) {
            at if at < items.len() => damage_attr(&mut items[at], rng),
            _ => drop(items.pop()),
        },
        _ => *attr = Attr::Int(0),
    }
}

fn damage(case: &mut Case, rng: &mut TestRng) -> Option<()> {
    let at = pick(rng, case.operands.len());
    match pick(rng, 8) {
        0 => drop(case.operands.pop()),
        1 | 2 => {
            let signature = signature(&case.node.op)?;
            let name = signature.attrs.get(pick(rng, signature.attrs.len()))?.name;
            let mut attr = signature.value(&case.node.attrs, name)?.clone();
            damage_attr(&mut attr, rng);
            case.node.attrs.insert(name, attr);
        }
        3 | 4 => {
            let value = &mut case.operands.get_mut(at)?.value;
            let dims: Vec<_> = (0..pick(rng, 6)).map(|_| pick(rng, 3)).collect();
            *value = Tensor::zeros(value.dtype(), &dims).ok()?;
        }
        _ => {
            let value = &mut case.operands.get_mut(at)?.value;
            let mut numbers = value.to_i64s().ok()?;
            let at = pick(rng, numbers.len());
            *numbers.get_mut(at)? = NUMBERS[pick(rng, NUMBERS.len())];
            *value = Tensor::from_i64s(value.dtype(), value.dims(), &numbers).ok()?;
        }
    }
    Some(())
}

fn exercise(case: &Case) {
    for known in [Known::Ranks, Known::NoValues, Known::Nothing] {
        known.inferred(case);
    }
    compile(case, Known::Ranks);
    // A valid node may well ask for a huge result.
    let checked_count =
        |dims: Vec<usize>| dims.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    let is_cheap = match compile(case, Known::Sizes) {
        Some(Ok(program)) => program.instructions().all(|(_, step)| {
            step.ty.known_dims().and_then(checked_count).is_some_and(|count| count < 1 << 12)
        }),
        Some(Err(_)) => false,
        // Without a program to tell, only numbers that declare nothing large, or more than can be held, are safe.
        None => {
            let attrs = case
                .node
                .attrs
                .iter()
                .flat_map(|(_, attr)| attr.to::<Vec<i64>>().or(attr.to().map(|one| vec![one])));
            let operands = case.operands.iter().filter_map(|operand| operand.value.to_i64s().ok());
            attrs.chain(operands).flatten().all(|number| !(1 << 10..1 << 39).contains(&number.unsigned_abs()))
        }
    };
    if is_cheap {
        let operands: Vec<_> = case.operands.iter().map(|operand| operand.value.clone()).collect();
        let _ = evaluate(&case.node, &operands);
    }
}

#[test]
fn damaged_nodes_do_not_panic() {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);

    let mut panics = Vec::new();
    for mut case in (0..2).flat_map(|_| CASES.iter().cloned()) {
        for _ in 0..=pick(&mut rng, 2) {
            damage(&mut case, &mut rng);
        }
        if catch_unwind(AssertUnwindSafe(|| exercise(&case))).is_err() {
            panics.push(format!("{case} with {:?} and {:?}", case.node.attrs, case.operands));
        }
    }
    assert!(panics.is_empty(), "{}", panics.join("\n"));
}
