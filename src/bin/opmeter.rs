//! The `opmeter` command.

fn main() -> std::process::ExitCode {
    opmeter::command::main()
}
