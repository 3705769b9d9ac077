/* Kernels that depend on the processor's state, or leave it changed. */
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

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

/* Asks Linux for nothing. */
KERNEL(right_with_amx) {
    static const _Alignas(64) uint8_t one_tile[64] = {[0] = 1, [16] = 64, [48] = 16};
    __asm__ volatile("ldtilecfg %0; tilezero %%tmm0; tilerelease" : : "m"(one_tile));
    return multiply(problem);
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

/* A pool of one thread, which starts at the first call and so inherits that caller's modes. */
typedef struct pool {
    pthread_t thread;
    bool started;
    sem_t go, done;
    void (*task)(void);
} pool;

static void *serve(void *state) {
    pool *own = state;
    while (sem_wait(&own->go) == 0 && own->task) {
        own->task();
        sem_post(&own->done);
    }
    return NULL;
}

static int new_pool(const void *problem, void **state) {
    (void)problem;
    pool *own = *state = calloc(1, sizeof *own);
    return own && sem_init(&own->go, 0, 0) == 0 && sem_init(&own->done, 0, 0) == 0 ? KB_OK : KB_NO_MEMORY;
}

static void end_pool(void *state) {
    pool *own = state;
    own->task = NULL;
    sem_post(&own->go);
    if (own->started) {
        pthread_join(own->thread, NULL);
    }
    free(own);
}

static int run_in(pool *own, void (*task)(void), const void *problem) {
    own->task = task;
    own->started = own->started || pthread_create(&own->thread, NULL, serve, own) == 0;
    sem_post(&own->go);
    return own->started && sem_wait(&own->done) == 0 ? multiply(problem) : KB_NO_MEMORY;
}

static void flush(void) {
    set_flush_to_zero(true);
}

static void round_down(void) {
    fesetround(FE_DOWNWARD);
}

static void flush_for_a_while(void) {
    fenv_t old;
    fegetenv(&old);
    set_flush_to_zero(true);
    fesetenv(&old);
}

KERNEL(pool_flushes_to_zero) {
    return run_in(state, flush, problem);
}

KERNEL(pool_rounds_down) {
    return run_in(state, round_down, problem);
}

KERNEL(right_with_a_pool) {
    return run_in(state, flush_for_a_while, problem);
}

#define WITH_POOL .prepare = new_pool, .release = end_pool

static const kb_variant variants[] = {
    {FAULT(uncleared_accumulator, small)},
    {FAULT(clobbers_register, small)},
    {FAULT(clobbers_another_register, small)},
    {FAULT(changes_rounding, small)},
    {FAULT(sets_flush_to_zero, small)},
    {FAULT(clears_flush_to_zero, small)},
    {FAULT(pool_flushes_to_zero, small), WITH_POOL},
    {FAULT(pool_rounds_down, small), WITH_POOL},
    {FAULT(right_with_a_pool, small), WITH_POOL},
#if defined(__x86_64__)
    {FAULT(right_with_amx, small), .isa = "amx"},
    {FAULT(omits_vzeroupper, small), .isa = "avx"},
    {FAULT(uncleared_upper_half, small), .isa = "avx"},
#endif
};
KB_PLUGIN(variants)
