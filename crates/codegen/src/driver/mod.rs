//! Prints a plan's steps as C, so that its branches and loops are the machine's own.
//!
//! Whoever runs the code works out once what a set of sizes means, fills in the `struct run` of `launch.h`, and calls
//! `drive`. Small kernels are then called directly, and only those worth sharing come back through a callback.

mod steps;

use std::fmt::Write;

pub use self::steps::Region;
pub(crate) use self::steps::{Steps, own_calls};
use crate::Plan;
use crate::cpu::Code;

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

impl Driver {
    /// `code` has to be `plan`'s.
    pub fn new(plan: &Plan, code: &Code) -> Driver {
        let Steps { text, regions, .. } = Steps::new(plan, &|call| code.calls[call].outgrows_cache);
        let mut driver = Driver { source: format!("\n{}", include_str!("launch.h")), regions };
        driver.print_calls(code);
        driver.source += include_str!("launch.c");
        driver.source += "\nstatic int take_steps(const struct run *run, u64 mode) {\n";
        driver.source += &(text + "  return 0;\n}\n");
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
}
