/* Kernels that depend on the processor's state, or leave it changed. */
#include <fenv.h>

#include "faults.h"

/* These are whole `run` functions in assembly, since a compiler would mend what they get wrong. */
#define HIDDEN __attribute__((visibility("hidden")))
HIDDEN int uncleared_accumulator(const void *problem, void *state);
HIDDEN int clobbers_register(const void *problem, void *state);
HIDDEN int clobbers_another_register(const void *problem, void *state);
/* What they call. */
HIDDEN int multiply_onto(const void *problem, float start);

int multiply_onto(const void *problem, float start) {
    const kb_gemm *p = problem;
    multiply(p);
    p->c[0] += start;
    return KB_OK;
}

#if defined(__x86_64__)
#include <xmmintrin.h>

__asm__(".pushsection .text\n"
        "uncleared_accumulator: movaps %xmm11, %xmm0; jmp multiply_onto\n"
        "clobbers_register: xor %ebx, %ebx; xorps %xmm0, %xmm0; jmp multiply_onto\n"
        "clobbers_another_register: xor %r15d, %r15d; xorps %xmm0, %xmm0; jmp multiply_onto\n"
        ".popsection");

static void set_flush_to_zero(bool on) {
    _MM_SET_FLUSH_ZERO_MODE(on ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
}

KERNEL(omits_vzeroupper) {
    multiply(problem);
    __asm__ volatile("vcmptrueps %%ymm3, %%ymm3, %%ymm3" : : : "xmm3", "memory");
    return KB_OK;
}

/* Clears a register with an SSE instruction, which leaves its upper half alone. */
KERNEL(uncleared_upper_half) {
    float upper = 0;
    __asm__ volatile("xorps %%xmm9, %%xmm9; vextractf128 $1, %%ymm9, %0; vzeroupper"
                     : "=x"(upper)
                     :
                     : "xmm9");
    return multiply_onto(problem, upper);
}
#else
__asm__(".pushsection .text\n"
        ".p2align 2\n"
        "uncleared_accumulator: fmov s0, s27; b multiply_onto\n"
        "clobbers_register: mov x19, 0; fmov s0, wzr; b multiply_onto\n"
        "clobbers_another_register: fmov d15, xzr; fmov s0, wzr; b multiply_onto\n"
        ".popsection");

static void set_flush_to_zero(bool on) {
    const uint64_t flush = 1 << 24;
    uint64_t modes = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
    __asm__ volatile("msr fpcr, %0" : : "r"(on ? modes | flush : modes & ~flush));
}
#endif

KERNEL(changes_rounding) {
    multiply(problem);
    fesetround(FE_TOWARDZERO);
    return KB_OK;
}

KERNEL(sets_flush_to_zero) {
    set_flush_to_zero(true);
    return multiply(problem);
}

/* "Restores" the default, not what its caller had. */
KERNEL(clears_flush_to_zero) {
    set_flush_to_zero(true);
    multiply(problem);
    set_flush_to_zero(false);
    return KB_OK;
}

static const kb_variant variants[] = {
    {FAULT(uncleared_accumulator, small)},
    {FAULT(clobbers_register, small)},
    {FAULT(clobbers_another_register, small)},
    {FAULT(changes_rounding, small)},
    {FAULT(sets_flush_to_zero, small)},
    {FAULT(clears_flush_to_zero, small)},
#if defined(__x86_64__)
    {FAULT(omits_vzeroupper, small), .isa = "avx"},
    {FAULT(uncleared_upper_half, small), .isa = "avx"},
#endif
};
KB_PLUGIN(variants)
