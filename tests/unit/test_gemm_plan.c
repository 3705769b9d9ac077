/* gemm's plans, for every vector width and for sizes too large to run in a test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gemm/plan.h"
#include "random.h"

static int64_t lanes_1(void) {
    return 1;
}

static int64_t lanes_8(void) {
    return 8;
}

static int64_t lanes_12(void) {
    return 12;
}

static int64_t lanes_64(void) {
    return 64;
}

/* Shaped like scalar, avx2, and SVE at 384 and 2048 bits. Planning calls no microkernel. */
static const kb_gemm_isa isas[] = {
    {.lanes = lanes_1, .tile_rows = 6, .tile_vectors = 2, .block_depth = 256, .block_size = 48 << 10},
    {.lanes = lanes_8, .tile_rows = 6, .tile_vectors = 2, .block_depth = 256, .block_size = 48 << 10},
    {.lanes = lanes_12, .tile_rows = 6, .tile_vectors = 4, .block_depth = 256, .block_size = 96 << 10},
    {.lanes = lanes_64, .tile_rows = 6, .tile_vectors = 4, .block_depth = 256, .block_size = 96 << 10},
};

static kb_gemm_plan plan_for(const kb_gemm_isa *isa, kb_gemm problem) {
    problem.alpha = 1;
    problem.lda = problem.col_major != problem.transa ? problem.m : problem.k;
    problem.ldb = problem.col_major != problem.transb ? problem.k : problem.n;
    problem.ldc = problem.col_major ? problem.m : problem.n;
    kb_gemm_plan plan;
    kb_gemm_make_plan(isa, &problem, &plan);
    return plan;
}

static int64_t any_length(kb_random *random, int64_t most_bits) {
    return 1 + kb_random_below(random, (int64_t)1 << kb_random_below(random, most_bits + 1));
}

static void workspace_and_threads_stay_within_their_limits(void **state) {
    (void)state;
    kb_random random = {.seed = 1};
    for (int round = 0; round < 40000; round++) {
        kb_gemm problem = {
            .col_major = round & 4, .transa = round & 8, .transb = round & 16, .packed = round & 32};
        problem.m = any_length(&random, 26);
        problem.n = any_length(&random, 26);
        problem.k = any_length(&random, 26);
        problem.batch = any_length(&random, 6);
        problem.threads = (int32_t)any_length(&random, 10);
        const kb_gemm_plan plan = plan_for(&isas[round & 3], problem);
        const int64_t scratch = plan.scratch_a + plan.scratch_b + plan.scratch_dots + plan.scratch_c;
        assert_in_range(scratch * (int64_t)sizeof(float), 0, 16 << 20);
        assert_int_equal(scratch % KB_GEMM_LINE, 0);
        assert_in_range(plan.threads, 1, problem.threads);
        /* Otherwise a task would be empty. */
        assert_in_range(plan.parts_m, 1, kb_gemm_count_of(plan.whole.m, plan.isa->tile_rows));
        assert_in_range(plan.parts_n, 1, kb_gemm_count_of(plan.whole.n, plan.tile_cols));
    }
}

static int threads_used(int64_t m, int64_t n, int64_t k, int64_t batch) {
    return plan_for(&isas[1], (kb_gemm){.m = m, .n = n, .k = k, .batch = batch, .threads = 4}).threads;
}

static void threads_serve_skinny_and_batched_products_but_not_tiny_ones(void **state) {
    (void)state;
    assert_int_equal(threads_used(16, 16, 16, 1), 1);
    assert_int_equal(threads_used(16, 16, 16, 1000), 4);
    assert_int_equal(threads_used(1, 4096, 4096, 1), 4);
    assert_int_equal(threads_used(4096, 1, 4096, 1), 4);
    assert_int_equal(threads_used(256, 256, 256, 3), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workspace_and_threads_stay_within_their_limits),
        cmocka_unit_test(threads_serve_skinny_and_batched_products_but_not_tiny_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
