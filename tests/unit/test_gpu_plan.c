/* The GPU planners, for devices that are not at hand and sizes too large to run in a test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "kbench/random.h"
#include "plugins/gpu/planning.h"

/* Enough of a dialect to run the device's divisions here. */
#define INLINE static inline
#define high_product_32(a, b) ((uint32_t)((uint64_t)(a) * (b) >> 32))
#define high_product_64(a, b) ((uint64_t)(__extension__(unsigned __int128)(a) * (b) >> 64))
#include "plugins/gpu/device/divide.h"

static const kb_gpu_traits large_gpu = {.compute_units = 132, .local_bytes = 48 << 10, .largest_group = 1024};

/* From 1 to 2^bits - 1, with every length of number equally likely. */
static uint64_t draw(kb_random *random, int bits) {
    const uint64_t value = kb_random_next(random) >> (64 - bits + kb_random_next(random) % (uint64_t)bits);
    return value ? value : 1;
}

static void check_division(uint64_t n, uint64_t by) {
    uint64_t quotient = n;
    assert_int_equal(divide_long(&quotient, kb_gpu_long_divisor((int64_t)by)), n % by);
    assert_int_equal(quotient, n / by);
    if (n <= INT32_MAX && by <= INT32_MAX) {
        uint32_t short_quotient = (uint32_t)n;
        assert_int_equal(divide(&short_quotient, kb_gpu_divisor((int64_t)by)), n % by);
        assert_int_equal(short_quotient, n / by);
    }
}

static void divisions_are_exact_up_to_the_top_bit(void **state) {
    (void)state;
    kb_random random = {.seed = 1};
    for (int round = 0; round < 20000; round++) {
        const int bits = round % 2 ? 31 : 63;
        const uint64_t most = (UINT64_C(1) << bits) - 1, by = draw(&random, bits);
        check_division(draw(&random, bits), by);
        check_division(most, by);
        check_division(most / by * by, by);
        check_division(most / by * by - 1, by);
    }
}

static kb_gemm gemm_of(int64_t m, int64_t n, int64_t k) {
    return (kb_gemm){.m = m, .n = n, .k = k, .batch = 1, .lda = k, .ldb = n, .ldc = n, .alpha = 1};
}

static product_arguments plan_gemm(kb_gemm problem, kb_gpu_traits traits, kb_gpu_plan *plan) {
    *plan = (kb_gpu_plan){0};
    assert_true(kb_gpu_plan_gemm(&problem, &traits, plan));
    product_arguments arguments;
    memcpy(&arguments, plan->launches[0].arguments, sizeof arguments);
    return arguments;
}

static void a_large_square_takes_the_largest_tile_with_wide_accesses(void **state) {
    (void)state;
    kb_gpu_plan plan;
    const product_arguments arguments = plan_gemm(gemm_of(4096, 4096, 4096), large_gpu, &plan);
    assert_int_equal(plan.launch_count, 1);
    assert_string_equal(plan.launches[0].kernel, "gemm_128");
    assert_int_equal(plan.launches[0].groups[0], 32 * 32);
    assert_true(arguments.a.wide && arguments.b.wide && arguments.out.wide);
}

static void few_tiles_share_their_depth_among_all_compute_units(void **state) {
    (void)state;
    kb_gpu_plan plan;
    const product_arguments arguments = plan_gemm(gemm_of(49, 512, 4608), large_gpu, &plan);
    assert_int_equal(plan.launch_count, 2);
    assert_true(plan.launches[0].groups[0] >= large_gpu.compute_units);
    assert_in_range(4608, (arguments.slices - 1) * arguments.slice_depth + 1,
                    arguments.slices * arguments.slice_depth);
}

static void a_small_device_gets_a_small_tile_or_none(void **state) {
    (void)state;
    const kb_gemm problem = gemm_of(4096, 4096, 4096);
    kb_gpu_plan plan;
    plan_gemm(problem, (kb_gpu_traits){4, 48 << 10, 64}, &plan);
    assert_string_equal(plan.launches[0].kernel, "gemm_32");
    plan_gemm(problem, (kb_gpu_traits){4, 16 << 10, 1024}, &plan);
    assert_string_equal(plan.launches[0].kernel, "gemm_32");
    assert_false(kb_gpu_plan_gemm(&problem, &(kb_gpu_traits){4, 48 << 10, 32}, &(kb_gpu_plan){0}));
}

static void only_a_huge_leading_dimension_shrinks(void **state) {
    (void)state;
    kb_gemm problem = gemm_of(8, 8, 8);
    problem.lda = (INT64_C(1) << 33) + 1;
    problem.ldb = 1001;
    kb_gpu_plan plan;
    const product_arguments arguments = plan_gemm(problem, large_gpu, &plan);
    assert_int_equal(plan.buffers[0].host_row_stride, 4 * problem.lda);
    assert_in_range(arguments.a.line_step, 9, 2048);
    assert_int_equal(arguments.a.line_step % 32, 1);
    assert_int_equal(arguments.b.depth_step, 1001);
}

static void what_31_bits_cannot_index_is_declined(void **state) {
    (void)state;
    const kb_gemm large = gemm_of(46000, 46000, 8), too_large = gemm_of(47000, 47000, 8);
    assert_true(kb_gpu_plan_gemm(&large, &large_gpu, &(kb_gpu_plan){0}));
    assert_false(kb_gpu_plan_gemm(&too_large, &large_gpu, &(kb_gpu_plan){0}));

    kb_conv2d conv = {.n = 31,
                      .c = 64,
                      .h = 1024,
                      .w = 1024,
                      .k = 8,
                      .ho = 1024,
                      .wo = 1024,
                      .r = 1,
                      .s = 1,
                      .groups = 1,
                      .stride_h = 1,
                      .stride_w = 1,
                      .dilation_h = 1,
                      .dilation_w = 1,
                      .dtype = KB_F32,
                      .out = KB_F32};
    assert_true(kb_gpu_plan_conv2d(&conv, &large_gpu, &(kb_gpu_plan){0}));
    conv.n = 32;
    assert_false(kb_gpu_plan_conv2d(&conv, &large_gpu, &(kb_gpu_plan){0}));
}

static void compare_counts_past_32_bits(void **state) {
    (void)state;
    const kb_binary problem = {.shape = {100000, 100001},
                               .a_strides = {1, 0},
                               .b_strides = {0, 1},
                               .rank = 2,
                               .op = KB_OP_LT,
                               .dtype = KB_U8};
    kb_gpu_plan plan = {0};
    assert_true(kb_gpu_plan_binary(&problem, &large_gpu, &plan));
    const kb_gpu_launch *launch = &plan.launches[0];
    const int64_t count = INT64_C(100000) * 100001, each = launch->group_size * CHUNKS_A_THREAD * CHUNK_BYTES;
    assert_int_equal(plan.buffers[2].row_bytes, count);
    assert_in_range(count, (launch->groups[0] - 1) * each + 1, launch->groups[0] * each);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(divisions_are_exact_up_to_the_top_bit),
        cmocka_unit_test(a_large_square_takes_the_largest_tile_with_wide_accesses),
        cmocka_unit_test(few_tiles_share_their_depth_among_all_compute_units),
        cmocka_unit_test(a_small_device_gets_a_small_tile_or_none),
        cmocka_unit_test(only_a_huge_leading_dimension_shrinks),
        cmocka_unit_test(what_31_bits_cannot_index_is_declined),
        cmocka_unit_test(compare_counts_past_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
