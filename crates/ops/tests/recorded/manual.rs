//! Generates the tables of docs/ops.md from the recorded cases.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use regraft_ops::signature;
use regraft_testkit::recorded::Case;

use crate::{CASES, Known, compile, state};

const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p regraft-ops -->\n";

fn row(op: &str, cases: &[&Case]) -> String {
    let accepted = || cases.iter().filter(|case| case.expected.is_ok());
    let data = |case: &Case| {
        let is_data = |index: &usize| {
            let arg = signature(op).and_then(|signature| signature.operand_at(&case.node.attrs, *index));
            arg.is_some_and(|(arg, _)| arg.type_attr() == Some("T"))
        };
        let index = (0..case.operands.len()).find(is_data).unwrap_or(0);
        case.operands.get(index).map(|operand| operand.value.dtype().name())
    };
    let dtypes: BTreeSet<_> = accepted().filter_map(|case| data(case)).collect();
    let lowers = |known| accepted().all(|case| compile(case, known).is_some());
    let symbolic = match (lowers(Known::Ranks), lowers(Known::AllButBatch)) {
        _ if !regraft_ops::has_lowering(op) => "interpreted",
        (true, _) => "any",
        (_, true) => "batch",
        _ => "some",
    };
    format!("| `{op}` | {} | {} | {symbolic} |", Vec::from_iter(dtypes).join(" "), cases.len())
}

fn tables() -> String {
    let mut families: BTreeMap<&str, BTreeMap<&str, Vec<&Case>>> = BTreeMap::new();
    for case in CASES.iter() {
        families.entry(&case.family).or_default().entry(&case.node.op).or_default().push(case);
    }
    let count: usize = families.values().map(BTreeMap::len).sum();
    let mut text = format!("\n{count} ops, {} recorded cases.\n", CASES.len());
    for (family, ops) in families {
        write!(text, "\n### {family}\n\n| op | tested types | cases | symbolic sizes |\n|---|---|--:|---|\n")
            .unwrap();
        ops.iter().for_each(|(op, cases)| writeln!(text, "{}", row(op, cases)).unwrap());
    }
    text
}

fn interpreter_table() -> String {
    let (ops, mut families) = (state::families_by_op(), BTreeMap::<_, Vec<_>>::new());
    ops.iter().for_each(|(op, family)| families.entry(family).or_default().push(format!("`{op}`")));
    let mut text =
        format!("\n## Kernels of the interpreter\n\n{} ops.\n\n| family | ops |\n|---|---|\n", ops.len());
    families.iter().for_each(|(family, ops)| writeln!(text, "| {family} | {} |", ops.join(", ")).unwrap());
    text
}

#[test]
fn the_manual_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/ops.md");
    let found = fs::read_to_string(&path).unwrap();
    let (introduction, _) = found.split_once(MARKER).expect("docs/ops.md has its marker");
    let expected = format!("{introduction}{MARKER}{}{}", tables(), interpreter_table());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(
            found == expected,
            "docs/ops.md is out of date; run `UPDATE_DOCS=1 cargo test -p regraft-ops`"
        );
    }
}
