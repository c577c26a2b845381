//! The generated driver, as Rust calls it. The types mirror those of codegen's `launch.h`.

use std::ffi::c_void;
use std::ops::Range;

use libloading::Library;
use regraft_ir::Result;

use super::Toolchain;
use super::toolchain::function;

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) tasks: i64,
    /// Whether the driver calls back, rather than doing the tasks itself.
    pub(super) is_handed_over: bool,
}

#[repr(C)]
pub(super) struct Run {
    table: *const *mut u8,
    sizes: *const i64,
    launches: *const Launch,
    allowed: *const bool,
    local: *mut u8,
    hand_over: unsafe extern "C" fn(&Run, u32) -> i32,
    context: *const c_void,
}

// SAFETY: kernels read the tables, and only the thread that drives follows `local` and `context`.
unsafe impl Sync for Run {}

/// What one run works on.
pub(super) struct Arguments<'a> {
    pub(super) table: &'a [*mut u8],
    pub(super) sizes: &'a [i64],
    pub(super) launches: &'a [Launch],
    pub(super) allowed: &'a [bool],
    pub(super) local: *mut u8,
}

/// Does all the tasks of a call, and says whether they succeeded. It must not panic.
type HandOver<'a> = &'a dyn Fn(&Run, usize) -> bool;

pub(super) struct LoadedDriver {
    drive: unsafe extern "C" fn(&Run) -> i32,
    do_tasks: unsafe extern "C" fn(&Run, u32, i64, i64, *mut u8) -> i32,
    _library: Library,
}

impl LoadedDriver {
    /// `source` is the kernels, followed by their driver.
    pub(super) fn build(source: &str, toolchain: &Toolchain) -> Result<LoadedDriver> {
        let library = toolchain.library(source)?;
        // SAFETY: these are the signatures in `launch.c`, and the library lives as long as the pointers.
        let (drive, do_tasks) = unsafe { (function(&library, "drive")?, function(&library, "do_tasks")?) };
        Ok(LoadedDriver { drive, do_tasks, _library: library })
    }

    /// Takes all the steps, and says whether they succeeded.
    ///
    /// # Safety
    ///
    /// The arguments have to be what the plan asks for, with sizes that meet its requirements.
    pub(super) unsafe fn drive(&self, arguments: &Arguments<'_>, hand_over: HandOver<'_>) -> bool {
        unsafe extern "C" fn call_back(run: &Run, call: u32) -> i32 {
            // SAFETY: the context is the closure below, which outlives the run.
            let hand_over = unsafe { *run.context.cast::<HandOver<'_>>() };
            (!hand_over(run, call as usize)).into()
        }
        let run = Run {
            table: arguments.table.as_ptr(),
            sizes: arguments.sizes.as_ptr(),
            launches: arguments.launches.as_ptr(),
            allowed: arguments.allowed.as_ptr(),
            local: arguments.local,
            hand_over: call_back,
            context: (&raw const hand_over).cast(),
        };
        // SAFETY: the caller answers for the arguments.
        unsafe { (self.drive)(&run) == 0 }
    }

    /// Does some tasks of a call that was handed over, and says whether they succeeded.
    ///
    /// # Safety
    ///
    /// The tasks have to be the call's, and no other thread may do them or use `local` meanwhile.
    pub(super) unsafe fn do_tasks(
        &self,
        run: &Run,
        call: usize,
        tasks: Range<usize>,
        local: *mut u8,
    ) -> bool {
        // SAFETY: as the caller promises; and no two tasks write to one element.
        unsafe { (self.do_tasks)(run, call as u32, tasks.start as i64, tasks.end as i64, local) == 0 }
    }
}
