/* Kernels that overrun or exhaust a stack, and crashes that mustn't be taken for that.
 * tests/test_failure_causes.py builds it with several flags, and finds a fault's line by the comment on it.
 */
#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "kbench.h"

#define KERNEL(name) static int name(const void *problem, __attribute__((unused)) void *state)
#define OPAQUE __attribute__((noinline)) static

// NOLINTBEGIN: each of these is a fault
OPAQUE void fill(volatile uint64_t *tile, int64_t count, uint64_t value) {
    for (int64_t i = 0; i < count; i++) {
        tile[i] = value;
    }
}

/* Above the tile lie its own return address on x86, and its caller's on AArch64. */
OPAQUE int pack(const kb_gemm *p, int64_t count, uint64_t value) {
    volatile uint64_t tile[4];
    fill(tile, count * p->k, value);
    return KB_OK;
}

KERNEL(smashes_with_floats) {
    return pack(problem, 40, 0x3f9d70a43f9d70a5);
}

KERNEL(smashes_with_zeros) {
    return pack(problem, 40, 0);
}

KERNEL(smashes_to_the_top) {
    return pack(problem, 1 << 24, 0x3f9d70a43f9d70a5);
}

OPAQUE int descend(const volatile char *above, int64_t levels) {
    volatile char frame[1024];
    frame[0] = *above;
    return levels ? descend(frame, levels - 1) + frame[0] : 0;
}

KERNEL(recurses) {
    return descend(problem, INT64_MAX);
}

KERNEL(has_a_huge_frame) {
    const int64_t count = ((const kb_gemm *)problem)->k << 23;
    volatile uint64_t tile[count];
    tile[count / 2] = 0;
    return (int)tile[count / 2];
}

static void *recurse(void *problem) {
    return (void *)(intptr_t)recurses(problem, NULL);
}

KERNEL(recurses_on_a_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, recurse, (void *)problem);
    return pthread_join(thread, NULL);
}

KERNEL(follows_floats) {
    const float *volatile pointer = (const float *)0x3f9d70a43f9d70a4;
    ((const kb_gemm *)problem)->c[0] = *pointer; /* follows_floats */
    return KB_OK;
}

KERNEL(calls_nowhere) {
    int (*volatile function)(const void *) = (int (*)(const void *))16;
    return function(problem) + 1;
}

KERNEL(reads_far) {
    const kb_gemm *p = problem;
    const float beyond = ((const volatile float *)p->a)[p->k]; /* reads_far */
    p->c[0] = p->a[0] * p->b[0];
    (void)beyond;
    return KB_OK;
}

KERNEL(copies_to_nowhere) {
    const kb_gemm *p = problem;
    void *volatile nowhere = (void *)16;
    memcpy(nowhere, p->a, (size_t)p->k * sizeof(float)); /* copies_to_nowhere */
    return KB_OK;
}

KERNEL(asserts) {
    assert(!problem); /* asserts */
    return KB_OK;
}
// NOLINTEND

#define VARIANT(function) \
    { .family = "gemm", .name = #function, .problem_size = sizeof(kb_gemm), .run = (function) }

static const kb_variant variants[] = {
    VARIANT(smashes_with_floats),
    VARIANT(smashes_with_zeros),
    VARIANT(smashes_to_the_top),
    VARIANT(recurses),
    VARIANT(has_a_huge_frame),
    VARIANT(recurses_on_a_thread),
    VARIANT(follows_floats),
    VARIANT(calls_nowhere),
    VARIANT(reads_far),
    VARIANT(copies_to_nowhere),
    VARIANT(asserts),
};
KB_PLUGIN(variants)
