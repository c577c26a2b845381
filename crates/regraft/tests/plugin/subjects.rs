//! The passes and ops of the plugin under test.

use std::sync::Arc;

use regraft::pass::PipelineInfo;
use regraft::prelude::ops::{Effects, OpSpec};
use regraft::prelude::*;

#[path = "../../template/src/div_to_mul.rs.in"]
mod div_to_mul;

inventory::submit! { PipelineInfo::new("loose", "# Rounds.\nversion = 1\nsteps = ['div-to-mul(allow-rounding)']\n") }

/// Does what a pass should not.
#[derive(Deserialize, Describe)]
struct Misbehave {
    /// What it does.
    how: How,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum How {
    Print,
    Panic,
    Exit,
    Hang,
    Refuse,
    Miscompute,
    UseCustomOp,
}

inventory::submit! { PassInfo::rewrite::<Misbehave>("misbehave") }

impl Rewrite for Misbehave {
    type Root = ops::RealDiv;

    fn rewrite(&self, div: ops::RealDiv, patch: &mut Patch<'_>) -> Outcome {
        match self.how {
            How::Print => println!("looking at {}", patch.root_node().name),
            How::Panic => panic!("out of ideas"),
            How::Exit => std::process::exit(0),
            How::Hang => loop {
                std::thread::park();
            },
            How::Refuse => Err(Diagnostic::new(9000, "no division here").help("multiply"))?,
            How::Miscompute => patch.replace_with(ops::Sub { x: div.x, y: div.y })?,
            How::UseCustomOp => patch.replace_with(Scale { x: div.x, factor: 0.25 })?,
        }
        Ok(())
    }
}

/// Breaks the graph behind the rewriter's back.
#[derive(Deserialize, Describe)]
struct Break;

inventory::submit! { PassInfo::module::<Break>("break") }

impl Pass for Break {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let graph = &mut cx.module_mut().main;
        graph.results_mut(graph.resolve_node("quarter")?)[0].dtype = DType::I32;
        Ok(())
    }
}

/// Gives every variable the value 7.
#[derive(Debug, Deserialize, Describe)]
struct Sevens;

inventory::submit! { PassInfo::module::<Sevens>("sevens") }

impl Pass for Sevens {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.module_mut().saved = Some(Arc::new(Sevens));
        Ok(())
    }
}

impl ir::SavedValues for Sevens {
    fn value(&self, _: &Node) -> Result<Option<Tensor>> {
        Ok(Some(Tensor::scalar(7f32)))
    }

    fn origin(&self) -> String {
        "sevens".into()
    }
}

custom_op! {
    Scale(x: T) -> (y: T) { factor: f32 = 2.0 } where T: f32 | f64 => OpSpec::one(|cx| {
        let x = cx.operand(0)?;
        let factor = cx.like(x, cx.attr::<f32>("factor")?.into())?;
        cx.mul(x, factor)
    })
}

custom_op! { Mistyped(x: f32) -> (y: i32) => OpSpec::one(|cx| cx.operand(0)) }

custom_op! { Remote(x: f32) -> (y: f32) => OpSpec::OPAQUE.shapes(|cx| Ok(vec![cx.shape(0)])).effects(Effects::NONE) }
