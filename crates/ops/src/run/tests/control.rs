use super::*;

#[test]
fn functions_branch_and_loop() {
    let mut interpreter = interpreter(
        "graph(%n: i32[], %x: i32[]) {
           %if = If(%n, %x) {then_branch = @twice, else_branch = @negate {T = i32}, Tout = [i32]}
           %case = Case(%n, %x) {branches = [@twice, @negate {T = i32}], Tout = [i32]}
           %while = While(%n, %x) {cond = @more, body = @step}
           fetch %if, %case, %while:1
         }
         function @twice(%x: i32[]) { %y = AddV2(%x, %x) fetch %y }
         function @negate(%x: unknown[*] {T = $T}) { %y = Neg(%x) {T = $T} fetch %y }
         function @more(%n: i32[], %x: i32[]) { fetch %n }
         function @step(%n: i32[], %x: i32[]) {
           %one = Const {value = 1}
           %less = Sub(%n, %one)
           %y = twice(%x) : i32[]
           fetch %less, %y
         }",
    );
    assert_eq!(call(&mut interpreter, &[0, 5]), Ok(vec![-5, 10, 5]));
    assert_eq!(call(&mut interpreter, &[3, 5]), Ok(vec![10, -5, 40]));
}

#[test]
fn recursion_works_up_to_a_limit() {
    let mut interpreter = interpreter(
        "graph(%n: i32[]) { %y = sum(%n) : i32[] fetch %y }
         function @sum(%n: i32[]) { %y = If(%n, %n) {then_branch = @rest, else_branch = @same, Tout = [i32]} fetch %y }
         function @same(%n: i32[]) { fetch %n }
         function @rest(%n: i32[]) {
           %one = Const {value = 1}
           %less = Sub(%n, %one)
           %below = sum(%less) : i32[]
           %y = AddV2(%below, %n)
           fetch %y
         }",
    );
    assert_eq!(call(&mut interpreter, &[-1]).unwrap_err().code(), code::TOO_DEEP);
    assert_eq!(call(&mut interpreter, &[10]), Ok(vec![55]));
}

#[test]
fn a_function_runs_an_assertion_that_nothing_waits_for() {
    let mut interpreter = interpreter(
        "graph(%x: i32[]) { %y = checked(%x) : i32[] fetch %y }
         function @checked(%x: i32[]) { %ok = Cast(%x) {DstT = bool} %nonzero = Assert(%ok, %x) fetch %x }",
    );
    assert_eq!(call(&mut interpreter, &[4]), Ok(vec![4]));
    let error = call(&mut interpreter, &[0]).unwrap_err().to_string();
    assert!(error.contains("function `checked`, node `nonzero`"), "{error}");
}

const GUARDED_DIVISION: &str = "
    %nonzero = Cast(%x) {DstT = bool}
    %switch = Switch(%x, %nonzero)
    %zero = Identity(%switch:0)
    %fallback = Const after(%zero) {value = -1}
    %hundred = Const {value = 100}
    %quotient = FloorDiv(%hundred, %switch:1)
    %always = ControlTrigger after(%quotient)
    %merge = Merge(%quotient, %fallback)
    %y = Identity(%merge) after(%always)";

#[test]
fn a_dead_branch_does_not_run() {
    let mut merged = interpreter(&format!("graph(%x: i32[]) {{ {GUARDED_DIVISION} fetch %y, %merge:1 }}"));
    assert_eq!(call(&mut merged, &[4]), Ok(vec![25, 0]));
    assert_eq!(call(&mut merged, &[0]), Ok(vec![-1, 1]));
    let mut inside = interpreter(&format!("graph(%x: i32[]) {{ {GUARDED_DIVISION} fetch %quotient }}"));
    insta::assert_snapshot!(call(&mut inside, &[0]).unwrap_err());
}

/// A loop that counts `%{name}_i` down from `count` to 0, and turns `%{name}_x` into `next` each time.
fn countdown(name: &str, count: &str, start: &str, next: &str) -> String {
    format!(
        "%L_count = Enter({count}) {{frame_name = \"L\"}}
         %L_start = Enter({start}) {{frame_name = \"L\"}}
         %L_is = Merge(%L_count, %L_next_i)
         %L_xs = Merge(%L_start, %L_next_x)
         %L_more = Cast(%L_is) {{DstT = bool}}
         %L_cond = LoopCond(%L_more)
         %L_switch_i = Switch(%L_is, %L_cond)
         %L_switch_x = Switch(%L_xs, %L_cond)
         %L_i = Identity(%L_switch_i:1)
         %L_x = Identity(%L_switch_x:1)
         %L_one = Const after(%L_i) {{value = 1}}
         %L_less = Sub(%L_i, %L_one)
         %L_next_i = NextIteration(%L_less)
         %L_next_x = NextIteration({next})
         %L_out = Exit(%L_switch_x)"
    )
    .replace("%L_", &format!("%{name}_"))
    .replace("\"L\"", &format!("\"{name}\""))
}

#[test]
fn frames_nest_and_keep_their_invariants() {
    let (outer, inner) = (countdown("a", "%n", "%n", "%b_out"), countdown("b", "%a_i", "%a_x", "%sum"));
    let mut interpreter = interpreter(&format!(
        "graph(%n: i32[], %step: i32[]) {{
           {inner} {outer}
           %step_a = Enter(%step) {{frame_name = \"a\", is_constant = true}}
           %step_b = Enter(%step_a) {{frame_name = \"b\", is_constant = true}}
           %sum = AddV2(%b_x, %step_b)
           fetch %a_out
         }}"
    ));
    assert_eq!(call(&mut interpreter, &[4, 100]), Ok(vec![1004]));
    assert_eq!(call(&mut interpreter, &[0, 100]), Ok(vec![0]));
}

#[test]
fn a_loop_on_a_dead_branch_is_dead() {
    let doubling = countdown("a", "%switch:1", "%switch:1", "%twice");
    let mut interpreter = interpreter(&format!(
        "graph(%n: i32[], %go: i32[]) {{
           %taken = Cast(%go) {{DstT = bool}}
           %switch = Switch(%n, %taken)
           {doubling}
           %twice = AddV2(%a_x, %a_x)
           %y = Merge(%a_out, %switch:0)
           fetch %y
         }}"
    ));
    assert_eq!(call(&mut interpreter, &[3, 1]), Ok(vec![24]));
    assert_eq!(call(&mut interpreter, &[3, 0]), Ok(vec![3]));
}

#[test]
fn malformed_frames_are_refused() {
    let plain = countdown("a", "%n", "%n", "%a_x");
    let endings = [
        "fetch %a_x",
        "%mixed = AddV2(%a_x, %n) %y = Exit(%mixed) fetch %y",
        "%y = Exit(%n) fetch %y",
        "%again = Enter(%a_out) {frame_name = \"a\"} %y = Exit(%again) fetch %y",
    ];
    let errors =
        endings.map(|ending| refusal(&format!("graph(%n: i32[]) {{ {plain} {ending} }}")).to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_limit_on_iterations_also_ends_calls_that_multiply() {
    let function = |at: usize| {
        let next = at + 1;
        format!(
            "function @f{at}(%x: i32[]) {{ %a = f{next}(%x) : i32[] %b = f{next}(%a) : i32[] fetch %b }}\n"
        )
    };
    let ends = "graph(%x: i32[]) { %y = f0(%x) : i32[] fetch %y } function @f40(%x: i32[]) { fetch %x }";
    let mut interpreter =
        Interpreter::new(&module(&(ends.to_owned() + &String::from_iter((0..40).map(function))))).unwrap();
    interpreter.limit_iterations(100);
    assert_eq!(interpreter.run(&[Tensor::scalar(1)]).unwrap_err().code(), code::ENDLESS);
}
