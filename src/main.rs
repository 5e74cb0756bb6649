//! The `opmeter` command.

#[global_allocator]
static ALLOCATOR: opmeter_sys::allocator::Exiting = opmeter_sys::allocator::Exiting;

fn main() -> std::process::ExitCode {
    opmeter_cli::main()
}
