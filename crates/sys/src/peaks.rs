//! Loops that saturate the processor's vector units and its memory, and the sizes of its caches.
//!
//! They are assembly, so that no compiler or build profile can change what they measure.

/// The loops' unit of memory: aligned for the widest vector, and long enough for one iteration.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Block(pub [u8; 512]);

/// The loops for one instruction set. Only [`Kernels::available`] hands them out, so they can run.
#[derive(Clone, Copy)]
pub struct Kernels {
    pub instructions: &'static str,
    /// Single precision, with a multiply-add as two.
    flops_per_round: u64,
    multiply_add: unsafe fn(rounds: u64),
    read: unsafe fn(start: *mut Block, end: *mut Block),
    update: unsafe fn(start: *mut Block, end: *mut Block),
}

impl Kernels {
    /// Those that this processor runs, widest first.
    pub fn available() -> Vec<Self> {
        arch::available()
    }

    /// Returns the floating-point operations done.
    pub fn multiply_add(&self, rounds: u32) -> u64 {
        let rounds = u64::from(rounds.max(1));
        // SAFETY: the processor has the instructions, and the loop touches no memory.
        unsafe { (self.multiply_add)(rounds) };
        rounds * self.flops_per_round
    }

    /// Loads every byte. Returns the bytes moved.
    pub fn read(&self, blocks: &mut [Block]) -> u64 {
        Self::sweep(self.read, blocks)
    }

    /// Loads every byte and stores it back. Returns the bytes moved, both ways counted.
    pub fn update(&self, blocks: &mut [Block]) -> u64 {
        2 * Self::sweep(self.update, blocks)
    }

    fn sweep(kernel: unsafe fn(*mut Block, *mut Block), blocks: &mut [Block]) -> u64 {
        if !blocks.is_empty() {
            let range = blocks.as_mut_ptr_range();
            // SAFETY: the processor has the instructions, and the loop stays within whole blocks.
            unsafe { kernel(range.start, range.end) };
        }
        size_of_val(blocks) as u64
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::{asm, is_x86_feature_detected as has};

    use super::Kernels;

    /// A loop over whole blocks, eight vectors at a time; `\r` counts the vectors.
    macro_rules! sweep {
        ($bytes:literal, $leave:literal, $($each:expr),+) => {
            // SAFETY: the caller gives a nonempty range of blocks; the registers are declared.
            |start, end| unsafe {
                asm!(
                    ".p2align 6", "2:", ".irp r,0,1,2,3,4,5,6,7", $($each,)+ ".endr",
                    concat!("add rdi, 8*", $bytes), "cmp rdi, rsi", "jb 2b", $leave,
                    inout("rdi") start => _, in("rsi") end, clobber_abi("C"), options(nostack),
                )
            }
        };
    }

    /// Twelve independent sums keep two pipelines full at a latency of up to six cycles.
    macro_rules! kernels {
        ($name:literal, $bytes:literal, $move:literal, $register:literal, $clear:literal, $work:literal,
         $leave:literal) => {
            Kernels {
                instructions: $name,
                flops_per_round: 12 * 2 * $bytes / 4,
                // SAFETY: the caller gives at least one round; the registers are declared.
                multiply_add: |rounds| unsafe {
                    asm!(
                        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", $clear, ".endr",
                        ".p2align 6", "2:", ".irp r,0,1,2,3,4,5,6,7,8,9,10,11", $work, ".endr",
                        "dec rdi", "jnz 2b", $leave,
                        inout("rdi") rounds => _, clobber_abi("C"), options(nomem, nostack),
                    )
                },
                read: sweep!($bytes, $leave, concat!($move, " ", $register, r"\r, [rdi+\r*", $bytes, "]")),
                update: sweep!(
                    $bytes,
                    $leave,
                    concat!($move, " ", $register, r"\r, [rdi+\r*", $bytes, "]"),
                    concat!($move, r" [rdi+\r*", $bytes, "], ", $register, r"\r")
                ),
            }
        };
    }

    #[rustfmt::skip]
    pub fn available() -> Vec<Kernels> {
        let all = [
            (has!("avx512f"), kernels!("avx512f", 64, "vmovaps", "zmm", r"vxorps xmm\r, xmm\r, xmm\r",
                r"vfmadd231ps zmm\r, zmm14, zmm15", "vzeroupper")),
            (has!("avx") && has!("fma"), kernels!("avx+fma", 32, "vmovaps", "ymm", r"vxorps xmm\r, xmm\r, xmm\r",
                r"vfmadd231ps ymm\r, ymm14, ymm15", "vzeroupper")),
            (true, kernels!("sse2", 16, "movaps", "xmm", r"xorps xmm\r, xmm\r",
                "mulps xmm\\r, xmm14\naddps xmm\\r, xmm15", "")),
        ];
        all.into_iter().filter_map(|(runs, kernels)| runs.then_some(kernels)).collect()
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    use super::Kernels;

    /// A loop over whole blocks, four pairs of vectors at a time; `\r` counts the pairs.
    macro_rules! sweep {
        ($($each:literal),+) => {
            // SAFETY: the caller gives a nonempty range of blocks; the registers are declared.
            |start, end| unsafe {
                asm!(
                    ".p2align 6", "2:", ".irp r,0,1,2,3", $($each,)+ ".endr",
                    "add x0, x0, #128", "cmp x0, x1", "b.lo 2b",
                    inout("x0") start => _, in("x1") end, clobber_abi("C"), options(nostack),
                )
            }
        };
    }

    pub fn available() -> Vec<Kernels> {
        vec![Kernels {
            instructions: "neon",
            // 24 independent sums keep four pipelines full at a latency of up to six cycles.
            flops_per_round: 24 * 2 * 4,
            // SAFETY: the caller gives at least one round; the registers are declared.
            multiply_add: |rounds| unsafe {
                asm!(
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25",
                    r"movi v\r\().4s, #0",
                    ".endr",
                    ".p2align 6",
                    "2:",
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23",
                    r"fmla v\r\().4s, v24.4s, v25.4s",
                    ".endr",
                    "subs x0, x0, #1",
                    "b.ne 2b",
                    inout("x0") rounds => _, clobber_abi("C"), options(nomem, nostack),
                )
            },
            read: sweep!(r"ldp q\r, q2\r, [x0, #\r*32]"),
            update: sweep!(r"ldp q\r, q2\r, [x0, #\r*32]", r"stp q\r, q2\r, [x0, #\r*32]"),
        }]
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub fn available() -> Vec<super::Kernels> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cache {
    pub level: u32,
    pub bytes: usize,
    /// How many logical processors share it.
    pub sharers: usize,
}

/// The first processor's data caches, nearest first. Empty where the system does not list them.
pub use crate::system::data_caches;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_runs_and_leaves_memory_as_it_was() {
        let pattern = Block(std::array::from_fn(|at| (at % 251) as u8));
        for kernels in Kernels::available() {
            let mut blocks = [pattern; 3];
            assert_eq!(kernels.read(&mut blocks), 1536);
            assert_eq!(kernels.update(&mut blocks), 3072);
            assert_eq!(kernels.update(&mut []), 0);
            assert!(blocks.iter().all(|block| block.0 == pattern.0), "{}", kernels.instructions);
            assert_eq!(kernels.multiply_add(1000), 1000 * kernels.multiply_add(0));
        }
    }
}
