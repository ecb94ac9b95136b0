//! Finds the one thread-local that every call of the library needs.
//!
//! For x86-64, Rust compiles a shared library's thread-locals to calls of `__tls_get_addr`, which
//! cost their callers every scratch register. A TLS descriptor, which is the default on Arm, takes a
//! third of the instructions and keeps the registers, and `dlopen` serves it as well. Only assembly
//! can ask for one. So a word of our own, which has a descriptor, remembers the address.

use std::ffi::c_void;

/// The thread-local. There may be only one, since they would share the word.
pub trait HotThreadLocal {
    /// It never changes for a thread.
    fn address() -> *const c_void;
}

/// The same as `T::address()`.
#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(miri))))]
#[inline(always)]
pub fn find_thread_local<T: HotThreadLocal>() -> *const c_void {
    T::address()
}

/// The same as `T::address()`.
#[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
#[inline(always)]
pub fn find_thread_local<T: HotThreadLocal>() -> *const c_void {
    extern "C" fn first_look<T: HotThreadLocal>() -> *const c_void {
        T::address()
    }

    let address;
    // SAFETY: both calls keep every general register but `rax`. An older glibc keeps no vector
    // register when it allocates a thread's block. The word is out of all other code's reach, and so
    // the result depends only on the thread.
    unsafe {
        std::arch::asm!(
            "lea rax, [rip + actorrt_thread_word@TLSDESC]",
            "call [rax + actorrt_thread_word@TLSCALL]",
            "mov rax, fs:[rax]",
            "test rax, rax",
            "jnz 2f",
            "lea rax, [rip + {first_look}]",
            "call actorrt_fill_thread_word",
            "2:",
            first_look = sym first_look::<T>,
            out("rax") address,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            out("zmm16") _, out("zmm17") _, out("zmm18") _, out("zmm19") _,
            out("zmm20") _, out("zmm21") _, out("zmm22") _, out("zmm23") _,
            out("zmm24") _, out("zmm25") _, out("zmm26") _, out("zmm27") _,
            out("zmm28") _, out("zmm29") _, out("zmm30") _, out("zmm31") _,
            out("k0") _, out("k1") _, out("k2") _, out("k3") _,
            out("k4") _, out("k5") _, out("k6") _, out("k7") _,
            options(pure, nomem),
        );
    }
    address
}

// The word, and a function that calls the one in `rax`, and leaves its result there and in the word.
#[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
std::arch::global_asm!(
    ".pushsection .tbss.actorrt_thread_word, \"awT\", @nobits",
    ".balign 8",
    ".globl actorrt_thread_word",
    ".hidden actorrt_thread_word",
    ".type actorrt_thread_word, @tls_object",
    ".size actorrt_thread_word, 8",
    "actorrt_thread_word: .zero 8",
    ".popsection",
    ".pushsection .text.actorrt_fill_thread_word, \"ax\", @progbits",
    ".globl actorrt_fill_thread_word",
    ".hidden actorrt_fill_thread_word",
    ".type actorrt_fill_thread_word, @function",
    "actorrt_fill_thread_word:",
    ".cfi_startproc",
    // The ninth aligns the stack.
    ".irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rcx",
    "push \\register",
    ".cfi_adjust_cfa_offset 8",
    ".endr",
    "call rax",
    "mov rcx, rax",
    "lea rax, [rip + actorrt_thread_word@TLSDESC]",
    "call [rax + actorrt_thread_word@TLSCALL]",
    "mov fs:[rax], rcx",
    "mov rax, rcx",
    ".irp register, rcx, r11, r10, r9, r8, rdi, rsi, rdx, rcx",
    "pop \\register",
    ".cfi_adjust_cfa_offset -8",
    ".endr",
    "ret",
    ".cfi_endproc",
    ".size actorrt_fill_thread_word, . - actorrt_fill_thread_word",
    ".popsection",
);
