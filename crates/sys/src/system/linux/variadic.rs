//! Standing in for a C function that takes arguments as `printf` does, which Rust cannot define.

pub use crate::tap::Tap;

/// Calls [`Tap::see`], then jumps to the function that it returns, with every argument as it came.
///
/// # Safety
/// It may only be called as that function would be.
// SAFETY: it keeps every register that can carry an argument, and leaves the stack as it found it.
#[unsafe(naked)]
pub unsafe extern "C" fn tapped<T: Tap>() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        // `rax` counts the vector arguments. Seven pushes also align the stack.
        ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9",
        "push \\register",
        ".endr",
        "sub rsp, 128",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "call {see}",
        "mov r11, rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 128",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi, rax",
        "pop \\register",
        ".endr",
        "jmp r11",
        see = sym T::see,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x29, x30, [sp, #-224]!",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "str x\\n, [sp, #(16 + 8 * \\n)]",
        "str q\\n, [sp, #(96 + 16 * \\n)]",
        ".endr",
        "bl {see}",
        "mov x16, x0",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "ldr x\\n, [sp, #(16 + 8 * \\n)]",
        "ldr q\\n, [sp, #(96 + 16 * \\n)]",
        ".endr",
        "ldp x29, x30, [sp], #224",
        "br x16",
        see = sym T::see,
    );
}

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, c_char, c_int, c_void};
    use std::sync::Mutex;

    use super::*;

    static SEEN: Mutex<String> = Mutex::new(String::new());

    struct Print;

    impl Tap for Print {
        unsafe extern "C" fn see(
            _: *mut c_void,
            _: *const c_void,
            number: usize,
            _: *const c_void,
            text: *const c_void,
        ) -> *const c_void {
            // SAFETY: the test passes a C string there.
            let text = unsafe { CStr::from_ptr(text.cast()) };
            // This overwrites registers of both kinds.
            *SEEN.lock().unwrap() = format!("{} {text:?}", f64::from(number as c_int).sqrt());
            libc::sprintf as *const c_void
        }
    }

    #[test]
    fn arguments_in_registers_and_on_the_stack_all_arrive() {
        type Sprintf = unsafe extern "C" fn(*mut c_char, *const c_char, ...) -> c_int;
        let (mut out, format) = ([0; 100], c"%d %s %s %g %d %d %d %d %d %g".as_ptr());
        // SAFETY: it goes on to `sprintf`, whose output fits.
        let written = unsafe {
            let print = std::mem::transmute::<unsafe extern "C" fn(), Sprintf>(tapped::<Print>);
            print(out.as_mut_ptr(), format, 49, c"a".as_ptr(), c"b".as_ptr(), 0.5, 1, 2, 3, 4, 5, 2.25);
            CStr::from_ptr(out.as_ptr())
        };
        assert_eq!(written, c"49 a b 0.5 1 2 3 4 5 2.25");
        assert_eq!(*SEEN.lock().unwrap(), "7 \"b\"");
    }
}
