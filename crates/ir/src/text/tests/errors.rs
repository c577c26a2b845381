use crate::text::parse;
use crate::toy::Toy;

fn error(text: &str) -> String {
    parse(text, &Toy).map(|_| ()).expect_err(text).to_string()
}

#[test]
fn mistakes_are_located() {
    let in_graph = [
        "%y = Neg(%inptu)",
        "%y = Neg(%input:1)",
        "%y = Custom(%input)\n  fetch %y",
        "%input = Neg(%input)",
        "%a = Neg(%b)\n  %b = Neg(%a)",
        "fecth %input",
        "%y = Neg(%input) : f23[2]",
        "%y = Neg(%input) : f32[3]",
        "%y = Neg(%input) : f32[-1]",
        "%y = Neg(%input) {T = i32}",
        "%y = Neg(%input %input)",
        "%y = Custom {a = 1, a = 2}",
        "%y = Custom {padding = SAME}",
        "%y = Custom {text = \"open}",
        "%y = Custom {text = \"\\q\"}",
        "%y = Const {value = 300} : u8[]",
        "%y = Const {value = 1e39}",
        "%y = Const {value = [1, 2, 3]} : i32[2]",
        "%y = Const {value = [[1, 2], [3]]}",
        "%y = Const {value = base64\"AAAA\"} : f32[1000000000000]",
    ];
    let texts = in_graph.iter().map(|line| format!("graph(%input: f32[2]) {{\n  {line}\n}}"));
    let whole =
        ["", "regraft 2\nwhat comes later", "graph {\n  %y = Neg(", "graph {}\ngraph {}", "fucntion @f {}"];
    let errors: Vec<_> = texts.chain(whole.map(String::from)).map(|text| error(&text)).collect();
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn nesting_is_limited() {
    let ways =
        [("{a = ", "["), ("{a = ", "@f {a = "), ("{a = i8[] ", "["), (": ", "f32<"), (": f32[", "min(1, ")];
    for (start, level) in ways {
        let text = format!("graph {{ %y = Custom {start}{}", level.repeat(10_000));
        assert!(error(&text).contains("nested more than"), "{level}");
    }
}

#[test]
fn a_size_cannot_grow_exponentially() {
    let factors: Vec<_> = (0..60).map(|at| format!("max(n{at} + 1, 0)")).collect();
    assert!(error(&format!("graph(%x: f32[{}]) {{}}", factors.join("*"))).contains("too intricate"));
}
