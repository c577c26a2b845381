fn main() -> std::process::ExitCode {
    regraft::main()
}
