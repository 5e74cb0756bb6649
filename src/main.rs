//! The `opmeter` command.

fn main() -> std::process::ExitCode {
    opmeter_cli::main()
}
