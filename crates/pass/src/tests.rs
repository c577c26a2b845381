use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use regraft_ir::Interface;

use crate::prelude::*;
use crate::{Manual, Pipeline, Registry, Skips, Summary, Verifier};

/// Turns `x * x` into `Square(x)`.
///
/// It is exact.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct ToSquare {
    /// Nodes to refuse
    /// outright.
    refuse_at: Vec<String>,
}

inventory::submit! { PassInfo::rewrite::<ToSquare>("to-square") }

impl Rewrite for ToSquare {
    type Root = ops::Mul;

    fn rewrite(&self, mul: ops::Mul, patch: &mut Patch<'_>) -> Outcome {
        if self.refuse_at.iter().any(|name| *name == patch.root_node().name) {
            return Err(Diagnostic::new(499, "refused").into());
        }
        patch.notice(format!("squared `{}`", patch.root_node().name));
        (mul.x == mul.y).or_skip("the factors differ")?;
        patch.replace_with(ops::Square { x: mul.x })
    }
}

/// Undoes `to-square`.
#[derive(Deserialize, Describe)]
struct ToMul;

inventory::submit! { PassInfo::rewrite::<ToMul>("to-mul") }

impl Rewrite for ToMul {
    type Root = ops::Square;

    fn rewrite(&self, square: ops::Square, patch: &mut Patch<'_>) -> Outcome {
        patch.replace_with(ops::Mul { x: square.x, y: square.x })
    }
}

struct Closure(fn(&mut Context<'_>) -> Result<()>);

impl Pass for Closure {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        (self.0)(cx)
    }
}

fn run_closure(pass: fn(&mut Context<'_>) -> Result<()>) -> Result<Module> {
    let mut registry = Registry::default();
    registry.add_pass("closure", Manual::default(), move |_| Ok(Box::new(Closure(pass))))?;
    Pipeline::parse("closure", &registry)?.run(module(), &mut [])
}

/// `a = x * x` and `b = a * x`.
fn module() -> Module {
    let [x, a] = [0, 1].map(|index| NodeId::new(index).result(0));
    let nodes = [
        Node::new("Placeholder", []).named("x").with_attr("dtype", DType::F32),
        Node::new("Mul", [x, x]).named("a").with_attr("T", DType::F32),
        Node::new("Mul", [a, x]).named("b").with_attr("T", DType::F32),
    ];
    let mut graph =
        Graph::from_nodes(nodes.map(|node| node.with_results([Type::of(DType::F32)])).into()).unwrap();
    let (inputs, outputs) = (vec![graph.port("x").unwrap()], vec![graph.port("b").unwrap()]);
    graph.set_interface(Interface { inputs, outputs, ..Interface::default() });
    Module::new(graph)
}

fn short(text: &str) -> Result<Pipeline> {
    Pipeline::parse(text, &Registry::linked()?)
}

fn registry() -> Result<Registry> {
    let mut registry = Registry::linked()?;
    registry.add_pipeline("ouroboros", "version = 1\nsteps = ['ouroboros']")?;
    registry.add_pipeline("squares", "version = 1\nsteps = [{ repeat = ['to-square'] }]")?;
    Ok(registry)
}

fn file(text: &str) -> Result<Pipeline> {
    Pipeline::from_toml(text, Path::new("mine.toml"), &registry()?)
}

#[test]
fn observers_see_changes_skips_and_the_notices_of_applied_rewrites() {
    let (mut summary, mut skips) = (Summary::default(), Skips::default());
    let pipeline = file("version = 1\ntarget = 'old'\nsteps = ['squares']").unwrap();
    assert_eq!(pipeline.target(), Some("old"));
    let main = pipeline.run(module(), &mut [&mut summary, &mut skips]).unwrap().main;
    assert_eq!(main[main.find("a").unwrap()].op, "Square");
    assert_eq!((summary.passes.len(), summary.passes[0].1.changes), (1, 1));
    assert_eq!(summary.notices, ["squared `a`"]);
    let skips: Vec<_> = skips.iter().map(|skip| skip.to_string()).collect();
    assert_eq!(skips, ["to-square skipped `b`: the factors differ"]);
}

#[test]
fn the_manual_comes_from_doc_comments_and_names_are_unique() {
    let mut registry = Registry::linked().unwrap();
    let manual = registry.manual("to-square").unwrap();
    assert_eq!(manual.summary(), "Turns `x * x` into `Square(x)`.");
    assert!(manual.to_string().ends_with("- `refuse-at` (list of strings): Nodes to refuse outright."));
    assert_eq!(registry.passes().map(|(name, _)| name).collect::<Vec<_>>(), ["to-mul", "to-square"]);
    assert_eq!(registry.add_pipeline("to-mul", "").unwrap_err().code(), 400);
}

#[test]
fn an_analysis_is_kept_until_the_module_changes() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    struct Run(usize);
    impl Analysis for Run {
        fn compute(_: &Context<'_>) -> Result<Run> {
            Ok(Run(RUNS.fetch_add(1, Ordering::Relaxed)))
        }
    }
    run_closure(|cx| {
        assert_eq!(cx.analysis::<Run>()?.0, 0);
        cx.rewrite(&[&ToMul])?;
        assert_eq!(cx.analysis::<Run>()?.0, 0);
        cx.rewrite(&[&ToSquare::default()])?;
        assert_eq!(cx.analysis::<Run>()?.0, 1);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_pass_stops_at_its_limit_of_rewrites() {
    let mut registry = Registry::default();
    let pass = |cx: &mut Context<'_>| {
        cx.rewrite(&[&ToSquare::default()])?;
        cx.module_mut().source = Some("second".into());
        cx.module_mut().source = Some("third".into());
        cx.rewrite(&[&ToMul])
    };
    registry.add_pass("closure", Manual::default(), move |_| Ok(Box::new(Closure(pass)))).unwrap();
    let pipeline = Pipeline::parse("closure", &registry).unwrap();
    let states = [0, 1, 2, 3, 4, 5].map(|limit| {
        let mut summary = Summary::default();
        let Module { main, source, .. } =
            pipeline.run_limited(module(), Some(limit), &mut [&mut summary]).unwrap();
        let (op, rewrites) = (&main[main.find("a").unwrap()].op, summary.passes[0].1.rewrites);
        format!("{rewrites} {op} {}", source.unwrap_or_default().display())
    });
    assert_eq!(
        states,
        ["0 Mul ", "1 Square ", "2 Square second", "3 Square third", "4 Mul third", "4 Mul third"]
    );
}

#[test]
fn errors_say_where_and_what_next() {
    let run = |pipeline: Result<Pipeline>| pipeline?.run(module(), &mut []);
    let mut verifier = Verifier(|_: &Module| Err(Diagnostic::new(499, "broken")));
    let errors = [
        run(short("to-mul, to-sqare")),
        run(short("to-square(refuse_at=[a])")),
        run(short("to-mul(fast)")),
        run(short("to-square(refuse-at=3)")),
        run(short("to-square(refuse-at=[a)")),
        run(short("to-square(refuse-at=['x,(', b])")),
        run(Pipeline::load("no/such.toml", &registry().unwrap())),
        run(file("steps = []")),
        run(file("version = 2")),
        run(file("version = 1\nsteps = [")),
        run(file("version = 1\nstep = []")),
        run(file("version = 1\nsteps = [3]")),
        run(file("version = 1\nsteps = ['ouroboros']")),
        run(file("version = 1\n[[steps]]\npass = 'to-square'\noptions.refuse-at = ['a']")),
        run(file("version = 1\nsteps = [{ repeat = ['to-square', 'to-mul'], max-rounds = 3 }]")),
        run_closure(|cx| cx.rewrite(&[&ToSquare::default(), &ToMul])),
        short("to-mul, to-square").unwrap().run(module(), &mut [&mut verifier]),
    ];
    insta::assert_snapshot!(errors.map(|result| result.unwrap_err().to_string()).join("\n\n"));
}

#[test]
fn a_file_loads_each_plugin_once_from_beside_itself_before_names_are_resolved() {
    let mut registry = Registry::default();
    registry.set_plugin_loader(|path, registry| {
        assert_eq!(path, Path::new("config/bin/tool"));
        registry.add_pass("added", Manual::default(), |_| Ok(Box::new(Closure(|_| Ok(())))))
    });
    let text = "version = 1\nsteps = ['added']\nplugins = ['bin/tool', 'bin/tool']";
    Pipeline::from_toml(text, Path::new("config/mine.toml"), &registry).unwrap();
    assert_eq!(file(text).unwrap_err().code(), 409);
}

#[test]
fn a_scope_goes_along_with_an_errand() {
    let mut registry = Registry::default();
    let pass = |cx: &mut Context<'_>| {
        let errand = cx.errand(&crate::remote::Call::new("to-square", &crate::Options::new()));
        cx.accept(errand.run(&Registry::linked()?)?);
        Ok(())
    };
    registry.add_pass("elsewhere", Manual::default(), move |_| Ok(Box::new(Closure(pass)))).unwrap();
    let ops = ["a", "b"].map(|scope| {
        let text = format!("version = 1\nsteps = [{{ pass = 'elsewhere', scope = '{scope}' }}]");
        let pipeline = Pipeline::from_toml(&text, Path::new("mine.toml"), &registry).unwrap();
        let main = pipeline.run(module(), &mut []).unwrap().main;
        main[main.find("a").unwrap()].op.clone()
    });
    assert_eq!(ops, ["Square", "Mul"]);
}
