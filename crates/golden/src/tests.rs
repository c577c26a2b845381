//! Faulty passes, each of which one check must catch whatever the snapshot says.

use regraft_pass::prelude::*;
use regraft_pass::{Manual, Registry};

#[derive(Clone, Copy)]
struct Planted(fn(ops::Sub, &mut Patch<'_>) -> Outcome);

impl Pass for Planted {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let graph = &cx.module().main;
        let id = graph.resolve_node("d")?;
        let Some(sub) = ops::Sub::from_node(&graph[id]) else { return Ok(()) };
        cx.edit(None, |editor| editor.rewrite(id, |patch| (self.0)(sub, patch)).map(drop))
    }
}

fn check(comment: &str, rewrite: fn(ops::Sub, &mut Patch<'_>) -> Outcome) -> Result<String, String> {
    let mut registry = Registry::default();
    registry.add_pass("planted", Manual::default(), move |_| Ok(Box::new(Planted(rewrite)))).unwrap();
    let graph =
        format!("graph(%x: f32[?], %y: f32[?]) {{\n{comment}\n%d = Sub(%x, %y)\n%e = Neg(%d)\nfetch %e\n}}");
    super::check(&format!("// run: planted\n{graph}"), &registry).map(|report| report.snapshot)
}

#[test]
fn a_right_rewrite_passes() {
    let snapshot = check("", |sub, patch| {
        let y = patch.build(ops::Neg { x: sub.y });
        patch.replace_with(ops::Add { x: sub.x, y })
    });
    assert!(snapshot.unwrap().contains("%d = Add("));
    assert!(check("// skipped: tired", |_, _| skip("too tired")).unwrap().contains("planted skipped `d`"));
}

#[test]
fn each_kind_of_fault_is_caught() {
    let wrong = check("", |sub, patch| patch.replace_with(ops::Add { x: sub.x, y: sub.y }));
    assert!(wrong.unwrap_err().starts_with("`e` differs in call 0"));

    let restless = check("", |sub, patch| {
        let x = patch.build(ops::Identity { input: sub.x });
        patch.replace_with(ops::Sub { x, ..sub })
    });
    assert!(restless.unwrap_err().starts_with("a second run changes the result"));

    let ill_typed = check("", |_, patch| {
        let root = patch.root();
        *patch.node_mut(root) = Node::constant(Tensor::scalar(1)).named("d");
        Ok(())
    });
    assert!(ill_typed.unwrap_err().contains("found after pass `planted`"));

    assert!(check("// skipped: tired", |_, _| Ok(())).unwrap_err().starts_with("`d` was not skipped"));
}

#[test]
fn a_node_that_must_be_kept_is_checked() {
    let swap = |sub: ops::Sub, patch: &mut Patch<'_>| patch.replace_with(ops::Add { x: sub.x, y: sub.y });
    assert!(check("// kept: it is a near miss", swap).unwrap_err().starts_with("`d` was not kept"));
    assert!(check("// kept: %e it is a near miss", |_, _| Ok(())).is_ok());
    assert!(check("// skiped: tired", |_, _| Ok(())).unwrap_err().contains("`skipped`"));
}

#[test]
fn nothing_passes_in_silence_without_a_comparison() {
    let lossy = |sub: ops::Sub, patch: &mut Patch<'_>| {
        patch.declare(Accuracy::Lossy);
        patch.replace_with(ops::Add { x: sub.x, y: sub.y })
    };
    assert!(check("", lossy).unwrap_err().starts_with("a rewrite is lossy"));
    assert!(check("// tolerance: 0.01", lossy).unwrap_err().starts_with("`e` differs"));
    for blank in ["[] : f32[0]", "[nan] : f32[1]"] {
        let feeds = format!("// feed: x = {blank}\n// feed: y = {blank}");
        assert!(check(&feeds, |_, _| Ok(())).unwrap_err().contains("nothing is compared"));
    }
    assert!(check("// unchecked:", lossy).unwrap_err().contains("needs something"));
}
