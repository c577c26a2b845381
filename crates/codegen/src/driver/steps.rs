//! A plan's steps as the body of a C function. Whoever includes it defines the macros.

use std::fmt::Write;
use std::sync::Arc;

use regraft_prim::Program;
use regraft_tensor::Size;

use crate::{Plan, Step};

/// A longer stretch of a loop is read from the table of calls, which costs the C compiler nothing.
const MOST_DIRECT_CALLS: usize = 32;

#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) text: String,
    /// By the argument of `REQUIRE`.
    pub(crate) regions: Vec<Region>,
    /// By the argument of `TIMES`.
    pub(crate) counts: Vec<Size>,
}

/// Steps that are valid only for some sizes.
#[derive(Clone, Debug)]
pub struct Region {
    /// Has the requirements.
    pub program: Arc<Program>,
    /// The calls that it makes outside the regions within it.
    pub calls: Vec<usize>,
}

impl Steps {
    /// `alternates` says whether a call in a loop should do its tasks backward every other time.
    pub(crate) fn new(plan: &Plan, alternates: &dyn Fn(usize) -> bool) -> Steps {
        let mut steps = Steps::default();
        steps.print(alternates, plan.steps(), 1, false);
        steps
    }

    fn line(&mut self, depth: usize, line: impl std::fmt::Display) {
        _ = writeln!(self.text, "{:1$}{line}", "", 2 * depth);
    }

    fn print(&mut self, alternates: &dyn Fn(usize) -> bool, steps: &[Step], depth: usize, repeats: bool) {
        let follows =
            |a: &Step, b: &Step| matches!((a, b), (Step::Kernel(a), Step::Kernel(b)) if a + 1 == *b);
        for stretch in steps.chunk_by(follows) {
            match &stretch[0] {
                Step::Kernel(first) if repeats && stretch.len() <= MOST_DIRECT_CALLS => {
                    for call in *first..first + stretch.len() {
                        let order = if alternates(call) { "_TO_AND_FRO" } else { "" };
                        self.line(depth, format_args!("LAUNCH{order}({call});"));
                    }
                }
                Step::Kernel(first) => {
                    self.line(depth, format_args!("LAUNCH_EACH({first}, {});", first + stretch.len() - 1));
                }
                Step::Require(program) => {
                    let region = self.regions.len();
                    self.line(depth, format_args!("REQUIRE({region});"));
                    self.regions.push(Region { program: program.clone(), calls: own_calls(steps) });
                }
                Step::If { condition, then, otherwise } => {
                    self.line(depth, format_args!("if (HOLDS({})) {{", condition.index()));
                    self.print(alternates, then, depth + 1, repeats);
                    self.line(depth, "} else {");
                    self.print(alternates, otherwise, depth + 1, repeats);
                    self.line(depth, "}");
                }
                Step::Repeat { times, body } => {
                    let count = self.counts.len();
                    self.counts.push(times.clone());
                    self.line(depth, format_args!("for (i64 left = TIMES({count}); left > 0; left--) {{"));
                    self.print(alternates, body, depth + 1, true);
                    self.line(depth, "}");
                }
                Step::While { test, condition, body } => {
                    self.line(depth, "for (flag is_odd = 0;; is_odd = !is_odd) {");
                    self.print(alternates, test, depth + 1, true);
                    self.line(depth + 1, format_args!("if (!HOLDS({})) break;", condition.index()));
                    self.print(alternates, body, depth + 1, true);
                    self.line(depth, "}");
                }
            }
        }
    }
}

/// The calls among these steps, but for those in branches and loops.
pub(crate) fn own_calls(steps: &[Step]) -> Vec<usize> {
    steps.iter().filter_map(|step| if let Step::Kernel(call) = step { Some(*call) } else { None }).collect()
}
