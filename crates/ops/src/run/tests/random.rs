use super::*;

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
