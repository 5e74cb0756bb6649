//! The `opmeter` command.

#[global_allocator]
static ALLOCATOR: opmeter_sys::allocator::Exiting = opmeter_sys::allocator::Exiting;

opmeter_sys::prepare_for_children!();

fn main() -> std::process::ExitCode {
    opmeter_cli::main()
}
