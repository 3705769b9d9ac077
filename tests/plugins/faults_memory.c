/* Kernels that touch what they must not, or find it in the wrong place. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "faults.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <signal.h>
#endif

static bool is_row_major(const kb_gemm *p) {
    return has_products(p) && !p->col_major && !p->transa && !p->transb;
}

CASES(gap_in_a, is_row_major(p) && is_within(p, 19) && p->m > 1 && p->lda > p->k)
CASES(gap_in_c, is_row_major(p) && is_within(p, 19) && p->m > 1 && p->ldc > p->n)
CASES(three_after_rows, gap_in_c(p) && p->ldc == p->n + 3)
CASES(tail_of_five, has_products(p) && p->n % 8 == 5 && p->k == 1)
CASES(far_rows_of_a, is_row_major(p) && (p->m - 1) * p->lda > INT32_MAX)
CASES(far_rows_of_b, is_row_major(p) && (p->k - 1) * p->ldb > UINT32_MAX)
CASES(far_rows_of_c, is_row_major(p) && (p->m - 1) * p->ldc > INT32_MAX)

KERNEL(reads_after_a) {
    const kb_gemm *p = problem;
    touch(last_of(a_of(p, p->batch - 1)) + 1);
    return multiply(p);
}

/* As a whole vector's load for a tail of 5 would. */
KERNEL(reads_after_b) {
    const kb_gemm *p = problem;
    for (int i = 1; i <= 3; i++) {
        touch(last_of(b_of(p, p->batch - 1)) + i);
    }
    return multiply(p);
}

KERNEL(reads_after_c) {
    const kb_gemm *p = problem;
    touch(last_of(c_of(p, p->batch - 1)) + 1);
    return multiply(p);
}

KERNEL(reads_before_b) {
    const kb_gemm *p = problem;
    touch(p->b - 1);
    return multiply(p);
}

KERNEL(reads_gap) {
    const kb_gemm *p = problem;
    touch(p->a + p->k);
    return multiply(p);
}

/* Pads B with zeros, but not A. */
KERNEL(multiplies_gap_by_zero) {
    const kb_gemm *p = problem;
    multiply(p);
    p->c[0] += 0 * p->a[p->k];
    return KB_OK;
}

KERNEL(writes_after_c) {
    const kb_gemm *p = problem;
    float *last = last_of(c_of(p, p->batch - 1));
    last[1] = last[2] = 0;
    return multiply(p);
}

KERNEL(writes_before_c) {
    const kb_gemm *p = problem;
    p->c[-1] = 0;
    return multiply(p);
}

KERNEL(writes_after_a) {
    const kb_gemm *p = problem;
    last_of(a_of(p, p->batch - 1))[1] = 0;
    return multiply(p);
}

KERNEL(writes_gap) {
    const kb_gemm *p = problem;
    p->c[p->n] = 0;
    return multiply(p);
}

/* Load, blend and store: the gap keeps its value, unless another thread owns it. */
KERNEL(rewrites_gap) {
    const kb_gemm *p = problem;
    volatile float *gap = p->c + p->n;
    const float old = *gap;
    *gap = old;
    return multiply(p);
}

KERNEL(modifies_a) {
    const kb_gemm *p = problem;
    multiply(p);
    *last_of(a_of(p, 0)) = 0;
    return KB_OK;
}

KERNEL(modifies_and_restores_b) {
    const kb_gemm *p = problem;
    volatile float *first = (float *)p->b;
    *first = -*first;
    *first = -*first;
    return multiply(p);
}

static int pack_in_place(const void *problem, void **state) {
    (void)state;
    *b_of(problem, 0).first = 0;
    return KB_OK;
}

KERNEL(assumes_alignment) {
    const kb_gemm *p = problem;
#if defined(__x86_64__)
    __asm__ volatile("movaps %0, %%xmm0" : : "m"(*(const __m128 *)(const void *)p->b) : "xmm0");
#else
    /* The vector loads of AArch64 take any address, so this stands in for the fault. */
    if ((uintptr_t)p->b % 16) {
        raise(SIGBUS);
    }
#endif
    return multiply(p);
}

CASES(whole_vector_of_b, is_row_major(p) && is_within(p, 19) && p->n % 4 == 0)

KERNEL(rounds_address_down) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.b = (const float *)((uintptr_t)p.b & ~(uintptr_t)15);
    return multiply(&p);
}

KERNEL(offset_of_a_in_int32) {
    const kb_gemm *p = problem;
    touch(p->a + (int32_t)(p->lda * (p->m - 1)));
    return multiply(p);
}

/* This one wraps to another row, and so doesn't fault. */
KERNEL(offset_of_b_in_uint32) {
    const kb_gemm *p = problem;
    for (int64_t l = 0; l < p->k; l++) {
        kb_gemm step = *p;
        step.k = 1;
        step.a += l;
        step.b += (uint32_t)(l * p->ldb);
        step.beta = l ? 1 : p->beta;
        multiply(&step);
    }
    return KB_OK;
}

KERNEL(offset_of_c_in_int32) {
    const kb_gemm *p = problem;
    for (int64_t i = 0; i < p->m; i++) {
        kb_gemm row = *p;
        row.m = 1;
        row.a += i * p->lda;
        row.c += (int32_t)(i * p->ldc);
        multiply(&row);
    }
    return KB_OK;
}

/* As a loop over columns that is unrolled by two would. */
KERNEL(reads_next_column) {
    const kb_gemm *p = problem;
    touch(p->b + p->ldb);
    return multiply(p);
}

CASES(one_far_column, has_products(p) && p->col_major && !p->transb && p->n == 1 && p->ldb >= 1024)

enum {
    WORKSPACE_BYTES = 72
};

static int new_workspace(const void *problem, void **state) {
    (void)problem;
    *state = malloc(WORKSPACE_BYTES);
    return *state ? KB_OK : KB_NO_MEMORY;
}

static int new_aligned_workspace(const void *problem, void **state) {
    (void)problem;
    return posix_memalign(state, 4096, WORKSPACE_BYTES) ? KB_NO_MEMORY : KB_OK;
}

KERNEL(uses_fresh_heap) {
    const kb_gemm *p = problem;
    multiply(p);
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
    p->c[0] += 0 * ((const volatile float *)state)[5];
    return KB_OK;
}

KERNEL(uses_freed_heap) {
    float *volatile block = calloc(1, WORKSPACE_BYTES);
    void *volatile freed = block;
    free(freed);
    return uses_fresh_heap(problem, block); // NOLINT(clang-analyzer-unix.Malloc)
}

KERNEL(uses_fresh_stack) {
    float tile[512];
    float *volatile hidden = tile;
    return uses_fresh_heap(problem, hidden);
}

KERNEL(writes_after_workspace) {
    ((volatile float *)state)[WORKSPACE_BYTES / 4] = 0;
    return multiply(problem);
}

KERNEL(writes_before_workspace) {
    ((volatile float *)state)[-1] = 0;
    return multiply(problem);
}

KERNEL(writes_after_temporary) {
    void *volatile block = malloc(WORKSPACE_BYTES);
    writes_after_workspace(problem, block);
    free(block);
    return KB_OK;
}

/* Each of these would write a quiet NaN back as it was. */
KERNEL(adds_after_workspace) {
    ((volatile float *)state)[WORKSPACE_BYTES / 4] += 1;
    return multiply(problem);
}

KERNEL(adds_before_workspace) {
    ((volatile float *)state)[-1] += 0;
    return multiply(problem);
}

KERNEL(adds_f64_after_workspace) {
    ((volatile double *)state)[WORKSPACE_BYTES / 8] += 1;
    return multiply(problem);
}

KERNEL(adds_after_kept_workspace) {
    static void *kept;
    kept = kept ? kept : calloc(1, WORKSPACE_BYTES);
    return adds_after_workspace(problem, kept);
}

static int new_workspace_of_many(const void *problem, void **state) {
    static void *volatile others[1000];
    const int code = new_workspace(problem, state);
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        free(others[i]);
        others[i] = malloc(1);
    }
    return code;
}

/* A block keeps its contents and its alignment, whichever way it comes and grows. */
KERNEL(right_with_its_heap) {
    const size_t most = 300000;
    char *volatile zeros = calloc(most, 1), *volatile grown = NULL,
                   *volatile page = aligned_alloc(4096, 4096);
    bool kept = zeros[most - 1] == 0 && (uintptr_t)page % 4096 == 0;
    for (size_t size = 1; size < most; size *= 7) {
        grown = realloc(grown, size);
        kept = kept && (size == 1 || grown[size / 7 - 1] == 'x') && malloc_usable_size(grown) >= size;
        memset(grown, 'x', malloc_usable_size(grown));
    }
    free(page);
    free(grown);
    free(zeros);
    return kept ? multiply(problem) : KB_FAILED;
}

#define WITH_WORKSPACE(function) .prepare = (function), .release = free

static const kb_variant variants[] = {
    {FAULT(reads_after_a, small)},
    {FAULT(reads_after_b, tail_of_five)},
    {FAULT(reads_after_c, small)},
    {FAULT(reads_before_b, small)},
    {FAULT(reads_gap, gap_in_a)},
    {FAULT(multiplies_gap_by_zero, gap_in_a)},
    {FAULT(writes_after_c, small)},
    {FAULT(writes_before_c, small)},
    {FAULT(writes_after_a, small)},
    {FAULT(writes_gap, three_after_rows)},
    {FAULT(rewrites_gap, gap_in_c)},
    {FAULT(modifies_a, small)},
    {FAULT(modifies_and_restores_b, small)},
    {NAMED("packs_b_in_place", right, small), .prepare = pack_in_place},
    {FAULT(assumes_alignment, whole_vector_of_b)},
    {FAULT(rounds_address_down, small)},
    {FAULT(offset_of_a_in_int32, far_rows_of_a)},
    {FAULT(offset_of_b_in_uint32, far_rows_of_b)},
    {FAULT(offset_of_c_in_int32, far_rows_of_c)},
    {NAMED("x.reads_next_column", reads_next_column, one_far_column)},
    {FAULT(uses_fresh_heap, small), WITH_WORKSPACE(new_workspace)},
    {NAMED("uses_fresh_aligned_heap", uses_fresh_heap, small), WITH_WORKSPACE(new_aligned_workspace)},
    {FAULT(uses_freed_heap, small)},
    {FAULT(uses_fresh_stack, small)},
    {FAULT(writes_after_workspace, small), WITH_WORKSPACE(new_workspace)},
    {NAMED("writes_after_aligned_leak", writes_after_workspace, small), .prepare = new_aligned_workspace},
    {FAULT(writes_before_workspace, small), WITH_WORKSPACE(new_workspace)},
    {FAULT(writes_after_temporary, small)},
    {FAULT(adds_after_workspace, small), WITH_WORKSPACE(new_workspace)},
    {FAULT(adds_before_workspace, small), WITH_WORKSPACE(new_workspace)},
    {FAULT(adds_f64_after_workspace, small), WITH_WORKSPACE(new_workspace)},
    {NAMED("x.adds_after_kept_workspace", adds_after_kept_workspace, small)},
    {NAMED("writes_after_oldest_block", writes_after_workspace, small), .prepare = new_workspace_of_many},
    {FAULT(right_with_its_heap, small)},
};
KB_PLUGIN(variants)
