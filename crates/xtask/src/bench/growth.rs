//! Measures how time and memory grow with a graph, for graphs of awkward shapes.

use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Serialize;

use super::usage::{measure, output};

/// The larger graph of each pair has four times as many parts.
const PARTS: [usize; 2] = [4000, 16_000];

const COMMANDS: [&str; 6] = [
    "inspect model.pb",
    "opt model.pb -o out.pb",
    "opt model.pb -o out.pb --pipeline inference",
    "opt model.pb -o out.pb --target tf-1.3",
    "view model.pb -o out.html",
    "convert model.pb out.rg",
];

/// Gives the statements of a graph from `%v0` to `%y`, and its functions.
type Shape = fn(usize) -> [String; 2];

const SHAPES: [(&str, Shape); 8] = [
    ("a ladder of diamonds", |n| {
        [chain(n, "%a# = Sin(%v#) %b# = Cos(%v#) %v+ = Add(%a#, %b#)"), String::new()]
    }),
    ("one node with all as operands", |n| {
        let terms = each(n, "%c# = Const {value = #.5} %m# = Mul(%v0, %c#)\n");
        [format!("{terms} %y = AddN({}%v0)", each(n, "%m#, ")), String::new()]
    }),
    ("one node after all", |n| {
        let draws = each(n, "%r# = RandomUniform(%size) {dtype = f32}\n");
        let awaited = each(n, ", %r#");
        [format!("%size = Const {{value = [1]}} {draws} %y = Sin(%v0) after(%size{awaited})"), String::new()]
    }),
    ("variables that are read", |n| {
        let part = "%h# = VarHandleOp {dtype = f32, shape = shape[4], shared_name = \"h#\"}
            %r# = ReadVariableOp(%h#) {dtype = f32} %v+ = Mul(%v#, %r#)";
        [chain(n, part), String::new()]
    }),
    ("calls, each of its own function", |n| {
        let functions = each(n, "function @f#(%a: f32[4]) { %b = Sin(%a) fetch %b }\n");
        [chain(n, "%v+ = PartitionedCall(%v#) {f = @f#, Tout = [f32]}"), functions]
    }),
    ("a row of `If`s", |n| {
        let ifs =
            chain(n, "%v+ = StatelessIf(%p, %v#) {then_branch = @then, else_branch = @else, Tout = [f32]}");
        let branch = |name, op| format!("function @{name}(%a: f32[4]) {{ %b = {op}(%a) fetch %b }}\n");
        [format!("{PREDICATE} {ifs}"), branch("then", "Sin") + &branch("else", "Cos")]
    }),
    ("a row of `Switch` and `Merge`", |n| {
        let conds = chain(n, "%s# = Switch(%v#, %p) %a# = Sin(%s#) %b# = Cos(%s#:1) %v+ = Merge(%a#, %b#)");
        [format!("{PREDICATE} {conds}"), String::new()]
    }),
    ("constants to fold", |n| {
        let folds = each(n, "%c+ = Sin(%c#)\n");
        [format!("%c0 = Const {{value = 1.0}} {folds} %y = Mul(%v0, %c{n})"), String::new()]
    }),
];

const PREDICATE: &str =
    "%axis = Const {value = 0} %sum = Sum(%v0, %axis) %zero = Const {value = 0.0} %p = Greater(%sum, %zero)";

/// `#` stands for each number, and `+` for the next.
fn each(count: usize, part: &str) -> String {
    (0..count).map(|at| part.replace('#', &at.to_string()).replace('+', &(at + 1).to_string())).collect()
}

fn chain(count: usize, part: &str) -> String {
    format!("{} %y = Neg(%v{count})", each(count, &format!("{part}\n")))
}

/// By command, the larger graph's figure over the smaller one's.
#[derive(Serialize)]
pub(super) struct Line {
    shape: &'static str,
    time: Vec<f64>,
    memory: Vec<f64>,
}

pub(super) fn run(regraft: &Path, rounds: u16, scratch: &Path) -> Result<Vec<Line>> {
    let regraft = std::path::absolute(regraft)?;
    let command = |line: &str| {
        let mut command = Command::new(&regraft);
        command.args(line.split(' ')).current_dir(scratch);
        command
    };
    let costs = |shape: Shape, parts| {
        let [body, functions] = shape(parts);
        fs::write(
            scratch.join("model.rg"),
            format!("graph(%v0: f32[4]) {{\n{body}\nfetch %y\n}}\n{functions}"),
        )?;
        output(&mut command("convert model.rg model.pb"))?;
        // Without a checkpoint, variables cannot be frozen.
        let can_run = |line: &str| !(body.contains("VarHandleOp") && line.ends_with("inference"));
        let least = |line: &str| {
            let runs = (0..rounds).filter(|_| can_run(line)).map(|_| measure(&mut command(line)));
            runs.into_iter().try_fold([f64::NAN; 2], |[seconds, bytes], usage| {
                usage.map(|usage| [usage.seconds.min(seconds), (usage.peak_bytes as f64).min(bytes)])
            })
        };
        COMMANDS.into_iter().map(least).collect::<Result<Vec<_>>>()
    };
    let line = |(title, shape)| {
        let [small, large] = PARTS.map(|parts| costs(shape, parts).context(title));
        let pairs = Vec::from_iter(small?.into_iter().zip(large?));
        let ratios = |at: usize| pairs.iter().map(|(small, large)| large[at] / small[at]).collect();
        Ok(Line { shape: title, time: ratios(0), memory: ratios(1) })
    };
    SHAPES.into_iter().map(line).collect()
}

impl Line {
    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| graph | `inspect` | `opt` | `inference` | `tf-1.3` | `view` | to `.rg` | memory, at most |"
        )?;
        writeln!(f, "|---|{}", "--:|".repeat(COMMANDS.len() + 1))?;
        for Line { shape, time, memory } in lines {
            let cell = |ratio: &f64| if ratio.is_nan() { " |".into() } else { format!(" {ratio:.1} |") };
            let most = memory.iter().copied().fold(0.0, f64::max);
            writeln!(f, "| {shape} |{} {most:.1} |", String::from_iter(time.iter().map(cell)))?;
        }
        writeln!(
            f,
            "\nThe time for {} parts over that for {}: 4 is linear, and 16 quadratic.",
            PARTS[1], PARTS[0]
        )
    }
}
