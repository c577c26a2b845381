//! The whole of regraft with this crate's passes added, and the program that `regraft --plugin` takes.

// The linker drops a crate that nothing names.
use example_custom_op as _;

fn main() -> std::process::ExitCode {
    regraft::main()
}
