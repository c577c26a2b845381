//! Holds the rules to what TensorFlow did with the ops that they rewrite, and the manual to the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regraft_pass::prelude::*;
use regraft_pass::{Pipeline, Registry, Summary};
use regraft_testkit::recorded::{self, Case, Tolerance};

use super::table::Trouble;
use super::{Rule, SECTIONS, all, step};
use crate::blockers::Judge;
use crate::{Cause, Target, blockers};

const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p regraft-legalize -->\n";

/// The sweep on real releases takes every case.
const CASES_PER_OP: usize = 5;

/// Ops that have rules and no recorded cases.
const UNRECORDED: &[&str] = &[
    // TensorFlow 2.21 cannot run them on the CPU.
    "BatchFFT",
    "BatchFFT2D",
    "BatchFFT3D",
    "BatchIFFT",
    "BatchIFFT2D",
    "BatchIFFT3D",
    "CompareAndBitpack",
    "TopK",
    // They compute nothing, or the interpreter cannot compute them.
    "BatchMatrixSolveLs",
    "BatchSelfAdjointEig",
    "BatchSelfAdjointEigV2",
    "BatchSvd",
    "Conv3DBackpropFilter",
    "Conv3DBackpropInput",
    "DisableCopyOnRead",
    "GuaranteeConst",
    "HostConst",
    "PlaceholderV2",
    "RandomPoisson",
    "SelfAdjointEig",
    "TileGrad",
];

/// The cases of the ops that have rules.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let ops: BTreeSet<_> = all().flat_map(|rule| rule.ops).copied().collect();
    recorded::cases()
        .into_iter()
        .filter(|case| ops.contains(&*case.node.op) && !is_the_exception(case))
        .collect()
});

/// The one departure that docs/rules.md admits to.
fn is_the_exception(case: &Case) -> bool {
    let has_infinite_box = || case.operands[0].value.to_f64s().unwrap().iter().any(|edge| edge.is_infinite());
    case.node.op == "NonMaxSuppressionV5" && has_infinite_box()
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A case's module with fixed sizes, with only ranks, and with unknown shapes.
fn modules(case: &Case) -> impl Iterator<Item = (&'static str, Module)> {
    ["sizes", "ranks", "nothing"].into_iter().map(|known| {
        let mut module = case.module_with(|_, operand| {
            (!operand.is_constant).then(|| match known {
                "sizes" => operand.value.shape(),
                "ranks" => Shape::of_rank(operand.value.rank()),
                _ => Shape::UNKNOWN,
            })
        });
        module.versions.as_mut().unwrap().producer = ops::signature::REGISTRY.graph_version();
        // A name on a later result would keep most rules from replacing the node.
        let mut nodes: Vec<_> = module.main.nodes().map(|(_, node)| node.clone()).collect();
        let mut interface = module.main.interface().clone();
        interface.outputs.truncate(case.expected.as_ref().map_or(1, Vec::len));
        for (port, output) in interface.outputs.iter_mut().enumerate() {
            let ty = module.main.ty(output.value).clone();
            let copy = Node::new("Identity", [output.value]).with_attr("T", ty.dtype).with_results([ty]);
            output.value = NodeId::new(nodes.len()).result(0);
            nodes.push(copy.named(format!("y{port}")));
        }
        module.main = Graph::from_nodes(nodes).unwrap();
        module.main.set_interface(interface);
        ops::infer_types(&mut module).unwrap();
        (known, module)
    })
}

/// Only a rewrite that declares its rounding may depart from the recorded bits.
fn compare(case: &Case, module: &Module, accuracy: Accuracy) -> Result<(), String> {
    let Ok(expected) = &case.expected else { return Ok(()) };
    let found = ops::Interpreter::new(module).and_then(|mut interpreter| interpreter.run(&case.inputs()));
    let found = found.map_err(|error| error.message().to_string())?;
    found.iter().zip(expected).try_for_each(|(found, expected)| {
        let near = |_| Tolerance::Close.compare(found, expected);
        match case.tolerance.compare(found, expected) {
            Err(problem) if accuracy == Accuracy::Rounding && case.tolerance == Tolerance::Exact => {
                near(problem)
            }
            outcome => outcome,
        }
    })
}

/// An even spread of each op's cases, or all those of the families that `REGRAFT_FAMILIES` names.
fn sample<'a>(cases: impl Iterator<Item = &'a Case>, per_op: usize) -> Vec<&'a Case> {
    let mut by_op = BTreeMap::<_, Vec<_>>::new();
    cases.for_each(|case| by_op.entry(&case.node.op).or_default().push(case));
    let most = if std::env::var_os("REGRAFT_FAMILIES").is_some() { usize::MAX } else { per_op };
    let spread = |cases: Vec<_>| {
        let step = cases.len().div_ceil(most);
        cases.into_iter().step_by(step)
    };
    by_op.into_values().flat_map(spread).collect()
}

/// `rewrite` gives `None` for a module that it leaves alone.
fn hold_to_the_record(
    per_op: usize,
    is_wanted: impl Fn(&Case) -> bool,
    rewrite: impl Fn(Module) -> Result<Option<(Module, Accuracy)>>,
) {
    let (mut failures, mut count) = (Vec::new(), 0);
    for case in sample(CASES.iter().filter(|case| is_wanted(case)), per_op) {
        let failure = modules(case).find_map(|(known, module)| {
            let outcome = rewrite(module).map_err(|error| error.to_string()).transpose()?;
            count += 1;
            let problem = outcome.and_then(|(module, accuracy)| compare(case, &module, accuracy)).err()?;
            Some(format!("{case}, knowing {known}: {problem}"))
        });
        failures.extend(failure);
    }
    assert!(count > 0 || std::env::var_os("REGRAFT_FAMILIES").is_some(), "no case was rewritten");
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn chains_of_rules_give_the_recorded_results() {
    let registry = Registry::linked().unwrap();
    let [oldest, newer] = ["tf-1.3", "tf-1.15"].map(|name| name.parse::<Target>().unwrap());
    let obstacles = |case: &Case, target| {
        modules(case).next().map(|(_, module)| blockers(&module, target)).unwrap_or_default()
    };
    for target in [oldest, newer] {
        let is_wanted = |case: &Case| {
            let found = obstacles(case, target);
            !found.is_empty() && (target == oldest || found != obstacles(case, oldest))
        };
        let pipeline = Pipeline::parse(&format!("legalize-ops(target={target})"), &registry).unwrap();
        hold_to_the_record(CASES_PER_OP, is_wanted, |module| {
            let mut summary = Summary::default();
            let module = pipeline.run(module, &mut [&mut summary])?;
            Ok(module.main.is_rewritten().then(|| (module, summary.passes[0].1.accuracy)))
        });
    }
}

/// As on a target that lacks just that op. No release does, so the sweep never meets these rules.
#[test]
fn each_rule_for_an_ordinary_op_gives_the_recorded_results() {
    let newest: Target = "tf-2.21".parse().unwrap();
    let oldest = "tf-1.3".parse::<Target>().unwrap().release();
    let is_never_missing = |case: &Case| oldest.signature(&case.node.op).is_some();
    hold_to_the_record(usize::MAX, is_never_missing, |mut module| {
        let (judge, id) = (Judge::new(&module, newest), module.main.find("op").unwrap());
        let cause = Cause::UnknownOp(module.main[id].op.clone());
        let mut rewriter = ir::Rewriter::new(&mut module.main, &ops::TensorFlow);
        let mut patch = rewriter.patch(id);
        let Some(Ok(())) = step(&mut patch, judge, &[cause]) else { return Ok(None) };
        let edit = patch.into_edit();
        let accuracy = rewriter.apply(edit)?.accuracy;
        drop(rewriter);
        Ok(Some((module, accuracy)))
    });
}

#[test]
fn every_rewritten_op_has_recorded_cases() {
    let files = ["testdata/ops", "testdata/state"].map(|folder| fs::read_dir(in_repository(folder)).unwrap());
    let texts: Vec<_> =
        files.into_iter().flatten().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    let words: BTreeSet<_> =
        texts.iter().flat_map(|text| text.split(|it: char| !it.is_alphanumeric())).collect();
    let missing: BTreeSet<_> = all()
        .flat_map(|rule| rule.ops)
        .filter(|op| !words.contains(*op) && !UNRECORDED.contains(op))
        .collect();
    assert!(missing.is_empty(), "no recorded case has {missing:?}");
}

fn row(rule: &Rule) -> String {
    let quoted = |names: &[&str]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let trouble = match rule.trouble {
        Trouble::Missing => String::new(),
        Trouble::Attr(names) => format!(": its {}", quoted(names)),
        Trouble::Limit(words, _) => format!(": with {words}"),
        Trouble::Edge(edge) => format!(": with {edge}"),
    };
    format!("| {}{trouble} | {} | {} |\n", quoted(rule.ops), rule.becomes, rule.unless)
}

#[test]
fn the_manual_lists_every_rule() {
    let path = in_repository("docs/rules.md");
    let found = fs::read_to_string(&path).unwrap();
    let mut expected = format!("{}{MARKER}", found.split_once(MARKER).expect("the manual has its marker").0);
    for (heading, lists) in SECTIONS {
        expected +=
            &format!("\n## {heading}\n\n| what the target lacks | becomes | unless |\n|---|---|---|\n");
        expected.extend(lists.iter().copied().flatten().map(row));
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(
            found == expected,
            "docs/rules.md is out of date; run `UPDATE_DOCS=1 cargo test -p regraft-legalize`"
        );
    }
}
