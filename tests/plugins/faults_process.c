/* Kernels that don't come back, or come back with a complaint. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "faults.h"

static void crash(void) {
    const char *volatile nowhere = (const char *)16;
    touch(nowhere);
}

KERNEL(crashes) {
    crash();
    return multiply(problem);
}

KERNEL(aborts) {
    (void)problem;
    fputs("tile size is wrong\n", stderr);
    abort();
}

KERNEL(exits) {
    multiply(problem);
    exit(0);
}

KERNEL(traps) {
    (void)problem;
    __builtin_trap();
}

__attribute__((noinline)) static int descend(const volatile char *above, int64_t levels) {
    volatile char frame[1024];
    frame[0] = *above;
    return levels ? descend(frame, levels - 1) + frame[0] : 0;
}

KERNEL(overflows_stack) {
    return descend(problem, INT64_MAX);
}

KERNEL(floods) {
    for (int line = 0; line < 2000; line++) {
        puts("a line of debugging output that someone forgot to take out of the inner loop");
    }
    return multiply(problem);
}

KERNEL(returns_failure) {
    multiply(problem);
    return KB_FAILED;
}

KERNEL(hangs) {
    while (problem) {
        pause();
    }
    return KB_OK;
}

KERNEL(floods_forever) {
    while (problem) {
        floods(problem, NULL);
    }
    return KB_OK;
}

static int crash_in_prepare(const void *problem, void **state) {
    return crashes(problem, *state);
}

static int fail_in_prepare(const void *problem, void **state) {
    (void)problem, (void)state;
    return KB_FAILED;
}

static int hang_in_prepare(const void *problem, void **state) {
    return hangs(problem, *state);
}

static void crash_in_release(void *state) {
    (void)state;
    crash();
}

/* Tensor pointers are NULL here. */
static bool peek_in_supports(const void *problem) {
    const kb_gemm *p = problem;
    return small(p) && p->a[0] != 0;
}

CASES(tiny, has_products(p) && is_within(p, 2) && p->batch == 1)

static const kb_variant variants[] = {
    {FAULT(crashes, small)},
    {FAULT(aborts, small)},
    {FAULT(exits, small)},
    {FAULT(traps, small)},
    {FAULT(overflows_stack, small)},
    {FAULT(floods, tiny)},
    {FAULT(returns_failure, small)},
    {NAMED("prepare_crashes", right, small), .prepare = crash_in_prepare},
    {NAMED("prepare_fails", right, small), .prepare = fail_in_prepare},
    {NAMED("release_crashes", right, small), .release = crash_in_release},
    {NAMED("supports_crashes", right, peek_in_supports)},
    {NAMED("hang.in_run", hangs, small)},
    {NAMED("hang.printing", floods_forever, small)},
    {NAMED("hang.in_prepare", right, small), .prepare = hang_in_prepare},
};
KB_PLUGIN(variants)
