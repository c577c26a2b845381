use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn n(index: u32) -> Size {
    Symbol(index).into()
}

#[test]
fn equal_expressions_are_written_alike() {
    assert_eq!((n(0) + 1) * (n(0) - 1), n(0) * n(0) - 1);
    assert_eq!((n(0) * 128).floor_div(64), n(0) * 2);
    assert_eq!(((n(0) + 2) * n(1) * 6).floor_div(n(0) * 3 + 6), n(1) * 2);
    assert_eq!(n(0).ceil_div(2).ceil_div(2), n(0).ceil_div(4));
    assert_eq!((n(0) * 4).floor_mod(2), 0);
    assert_eq!(n(0).greater(0).lesser(i64::MAX), n(0));
    assert_eq!(n(0).lesser(5).lesser(n(0)), n(0).lesser(5));
    assert_eq!(n(0).broadcast(n(1)), n(1).broadcast(n(0)));
    assert_eq!(Size::new(2).broadcast(3), None);
    assert_eq!((n(0) * n(1) * 2 - n(2).ceil_div(2) + 3).to_string(), "2*n0*n1 - div(n2 + 1, 2) + 3");
}

#[test]
fn extreme_numbers_neither_panic_nor_wrap_comparisons() {
    assert_eq!(Size::new(i64::MIN).floor_div(-1), i64::MIN);
    assert_eq!(Size::new(i64::MAX).ceil_div(2), 1 << 62);
    assert_eq!(n(0).floor_div(0), 0);
    assert_eq!((n(0) + i64::MIN).greater(1).evaluate(&|_| Some(3)), Some(1));
}

const VALUES: [[i64; 2]; 4] = [[0, 0], [1, 7], [12, 5], [3, 1]];

/// A size, with its value under each of `VALUES` computed on plain numbers.
fn expression() -> impl Strategy<Value = (Size, [i64; 4])> {
    let leaf = prop_oneof![
        (-9i64..10).prop_map(|number| (Size::new(number), [number; 4])),
        (0..2u32).prop_map(|index| (n(index), VALUES.map(|run| run[index as usize]))),
    ];
    leaf.prop_recursive(4, 16, 2, |inner| {
        (inner.clone(), inner, 0..7, 1i64..7).prop_map(|((a, x), (b, y), op, k)| {
            let each = |f: &dyn Fn(i64, i64) -> i64| std::array::from_fn(|run| f(x[run], y[run]));
            match op {
                0 => (a + b, each(&|x, y| x + y)),
                1 => (a - b, each(&|x, y| x - y)),
                2 => (a * b, each(&|x, y| x * y)),
                3 => (a.floor_div(k), each(&|x, _| x.div_euclid(k))),
                4 => (a.floor_div(b.greater(1)), each(&|x, y| x.div_euclid(y.max(1)))),
                5 => (a.lesser(b), each(&i64::min)),
                _ => (a.greater(b), each(&i64::max)),
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn simplifying_keeps_values_within_proved_bounds((size, expected) in expression()) {
        for (run, expected) in VALUES.iter().zip(expected) {
            prop_assert_eq!(size.evaluate(&|symbol| Some(run[symbol.0 as usize])), Some(expected));
            prop_assert!(size.lower_bound().is_none_or(|bound| bound <= expected));
            prop_assert!(size.upper_bound().is_none_or(|bound| bound >= expected));
        }
    }
}
