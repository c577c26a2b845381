use super::*;

/// Elements 0, 1 and 8 of the first two calls, as TensorFlow 2.21 gives them for the seeds 7 and -11.
const RECORDED: &str = "
RandomUniform f16 0.2265625 0.1884765625 0.4052734375 0.984375 0.4189453125 0.31640625
RandomUniform bf16 0.8125 0.5078125 0.2421875 0.875 0.3515625 0.53125
RandomUniform f32 0.9460725784301758 0.1601792573928833 0.8893316984176636 0.8281230926513672 0.016896843910217285 0.9823384284973145
RandomUniform f64 0.5685810337964059 0.427051601286506 0.5203688002482292 0.6249853596405999 0.7580332340837226 0.4170638357336329
RandomStandardNormal f16 0.28125 0.17810059 0.46191406 0.06506348 0.61083984 -0.18017578
RandomStandardNormal bf16 0.28125 0.177734375 0.462890625 0.06494141 0.609375 -0.18066406
RandomStandardNormal f32 0.28134042 0.17809987 0.46192658 0.06508001 0.61069757 -0.18020479
RandomStandardNormal f64 0.47018764 -0.95296719 0.53415368 -0.96832908 0.04891728 -0.24260796
TruncatedNormal f16 0.28125 0.17810059 -0.75097656 0.06506348 0.61083984 0.11505127
TruncatedNormal bf16 0.28125 0.177734375 -0.75 0.06494141 0.609375 0.115234375
TruncatedNormal f32 0.28134042 0.17809987 -0.75081486 0.06508001 0.61069757 0.11502636
TruncatedNormal f64 0.47018764 -0.95296719 -0.40110470 -0.96832908 0.04891728 0.53757331
RandomUniformInt i32 53 445 596 811 77 789
RandomUniformInt i64 831602012771 1075596374734 437572561261 745599137054 210768223035 908345871019";

#[test]
fn seeded_ops_give_the_numbers_of_tensorflow() {
    for line in RECORDED.trim().lines() {
        let [op, dtype, expected @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else { unreachable!() };
        let end = if *dtype == "i64" { 1i64 << 40 } else { 1000 };
        let (bounds, operands) = match *op {
            "RandomUniformInt" => (
                format!(
                    "%least = Const {{value = -5}} : {dtype}[] %end = Const {{value = {end}}} : {dtype}[]"
                ),
                "(%shape, %least, %end) {".into(),
            ),
            _ => (String::new(), format!("(%shape) {{dtype = {dtype}, ")),
        };
        let mut interpreter = interpreter(&format!(
            "graph {{ %shape = Const {{value = [9]}} {bounds} %r = {op}{operands}seed = 7, seed2 = -11}} fetch %r }}"
        ));
        let calls = [(); 2].map(|()| interpreter.run(&[]).unwrap()[0].to_f64s().unwrap());
        let found = calls.iter().flat_map(|values| [values[0], values[1], values[8]]);
        // The normal ones go through the system's sine and logarithm.
        let tolerance = if op.contains("Normal") { 2e-7 } else { 0.0 };
        for (found, expected) in found.zip(expected) {
            assert!((found - expected.parse::<f64>().unwrap()).abs() <= tolerance, "{found} in {line}");
        }
    }
}

#[test]
fn an_unseeded_op_is_fresh_until_it_is_seeded_by_name() {
    let unseeded = module(
        "graph { %s = Const {value = [8]} %a = RandomUniform(%s) {dtype = f32} %b = RandomUniform(%s) {dtype = f32}
                 fetch %a, %b }",
    );
    let run = |salt: Option<u32>| {
        let mut module = unseeded.clone();
        salt.inspect(|&salt| seed_random_ops(&mut module, salt).unwrap());
        Interpreter::new(&module).unwrap().run(&[]).unwrap()
    };
    assert_ne!(run(None), run(None));
    assert_eq!(run(Some(0)), run(Some(0)));
    assert_ne!(run(Some(0)), run(Some(1)));
    assert_ne!(run(Some(0))[0], run(Some(0))[1]);
}

#[test]
fn bad_shapes_and_bounds_are_refused() {
    let mut interpreter = interpreter(
        "graph(%n: i32[], %end: i32[]) {
           %shape = Pack(%n, %n) %least = Const {value = 0} %r = RandomUniformInt(%shape, %least, %end) fetch %r }",
    );
    assert_eq!(call(&mut interpreter, &[1, 1]), Ok(vec![0]));
    for inputs in [[-1, 1], [i32::MAX, 1], [1, 0]] {
        assert_eq!(call(&mut interpreter, &inputs).unwrap_err().code(), code::BAD_OPERAND);
    }
}
