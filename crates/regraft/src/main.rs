#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: regraft::Allocator = regraft::Allocator;

fn main() -> std::process::ExitCode {
    regraft::main()
}
