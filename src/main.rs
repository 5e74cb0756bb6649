//! The `opmeter` command.

#[global_allocator]
static ALLOCATOR: opmeter_sys::allocator::Exiting = opmeter_sys::allocator::Exiting;

/// The loader calls this before Rust's own start-up.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = opmeter_sys::child::note_inherited_signals;

fn main() -> std::process::ExitCode {
    opmeter_cli::main()
}
