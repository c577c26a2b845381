//! Tests that need a GPU say that they are skipped where there is none. With `REGRAFT_REQUIRE_GPU`, they fail.

use std::io::Write;

pub(crate) fn is_skipped(has_adapter: bool) -> bool {
    if !has_adapter {
        assert!(std::env::var_os("REGRAFT_REQUIRE_GPU").is_none(), "there is no GPU adapter");
        // The harness hides what `eprintln!` writes.
        let line =
            format!("test {} ... skipped: there is no GPU adapter\n", std::thread::current().name().unwrap());
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    !has_adapter
}
