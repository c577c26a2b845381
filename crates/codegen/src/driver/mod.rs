//! Prints a plan's steps as C, so that its branches and loops are the machine's own.
//!
//! Whoever runs the code works out once what a set of sizes means, fills in the `struct run` of `launch.h`, and calls
//! `drive`. Small kernels are then called directly, and only those worth sharing come back through a callback.

use std::fmt::Write;
use std::sync::Arc;

use regraft_prim::Program;

use crate::cpu::Code;
use crate::{Plan, Step};

/// A longer stretch of a loop is read from the table of calls, which costs the C compiler nothing.
const MOST_DIRECT_CALLS: usize = 32;

/// Less work than this, a few microseconds' worth, is done before a second thread could start on it.
pub const LEAST_WORK_TO_SHARE: i64 = 24_000;

/// What the generated C relies on. Contraction makes the multiply-adds; the kernels guard every other product against it.
pub const COMPILER_FLAGS: [&str; 4] = ["-std=gnu11", "-ffp-contract=fast", "-fno-math-errno", "-fPIC"];

/// The code that takes a plan's steps.
#[derive(Clone, Debug)]
pub struct Driver {
    /// C that follows [`Code::source`], and defines `drive` and `do_tasks`.
    pub source: String,
    /// The branches and the parts of loops, in the order of `allowed`.
    pub regions: Vec<Region>,
}

/// Steps that are valid only for some sizes.
#[derive(Clone, Debug)]
pub struct Region {
    /// Has the requirements.
    pub program: Arc<Program>,
    /// The calls that it makes outside the regions within it.
    pub calls: Vec<usize>,
}

impl Driver {
    /// `code` has to be `plan`'s.
    pub fn new(plan: &Plan, code: &Code) -> Driver {
        let mut driver = Driver { source: format!("\n{}", include_str!("launch.h")), regions: Vec::new() };
        driver.print_calls(code);
        driver.source += include_str!("launch.c");
        driver.source += "\nstatic int take_steps(const struct run *run, u64 mode) {\n";
        driver.print_steps(code, plan.steps(), 1, false);
        driver.source += "  return 0;\n}\n";
        driver
    }

    fn line(&mut self, depth: usize, line: impl std::fmt::Display) {
        _ = writeln!(self.source, "{:1$}{line}", "", 2 * depth);
    }

    /// Each table ends with a zero, since C has no empty arrays.
    fn print_calls(&mut self, code: &Code) {
        self.line(0, "\nstatic const u32 call_slots[] = {");
        for call in code.calls.iter().filter(|call| !call.slots.is_empty()) {
            self.line(1, call.slots.iter().map(|slot| format!("{slot},")).collect::<Vec<_>>().join(" "));
        }
        self.line(1, "0\n};\n\nstatic const struct call calls[] = {");
        let mut start = 0;
        for call in &code.calls {
            self.line(1, format_args!("{{{}, call_slots + {start}}},", call.function));
            start += call.slots.len();
        }
        self.line(1, "{0}\n};\n");
    }

    fn print_steps(&mut self, code: &Code, steps: &[Step], depth: usize, repeats: bool) {
        let follows =
            |a: &Step, b: &Step| matches!((a, b), (Step::Kernel(a), Step::Kernel(b)) if a + 1 == *b);
        for stretch in steps.chunk_by(follows) {
            match &stretch[0] {
                Step::Kernel(first) if repeats && stretch.len() <= MOST_DIRECT_CALLS => {
                    for call in *first..first + stretch.len() {
                        let order = if code.calls[call].outgrows_cache { "_TO_AND_FRO" } else { "" };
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
                    self.print_steps(code, then, depth + 1, repeats);
                    self.line(depth, "} else {");
                    self.print_steps(code, otherwise, depth + 1, repeats);
                    self.line(depth, "}");
                }
                Step::While { test, condition, body } => {
                    self.line(depth, "for (flag is_odd = 0;; is_odd = !is_odd) {");
                    self.print_steps(code, test, depth + 1, true);
                    self.line(depth + 1, format_args!("if (!HOLDS({})) break;", condition.index()));
                    self.print_steps(code, body, depth + 1, true);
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
