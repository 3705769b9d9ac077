/* The paths of compare and minmax that only tensors too large for a test would take. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "binary/plan.h"
#include "builtins.h"
#include "kbench/dtype.h"
#include "kbench/random.h"
#include "machine/isa.h"

enum {
    RANK = 3,
    UNTOUCHED = 0x77,
};

/* Sets the strides of an operand that is broadcast on the axes in a set of bits. Returns its elements. */
static int64_t lay_out(const kb_binary *problem, int64_t broadcast, int64_t *strides) {
    int64_t count = 1;
    for (int axis = problem->rank - 1; axis >= 0; axis--) {
        const int64_t length = broadcast >> axis & 1 ? 1 : problem->shape[axis];
        strides[axis] = length == 1 ? 0 : count;
        count *= length;
    }
    return count;
}

/* No type reads these bytes as NaN or zero, so there is only one right result. */
static void *random_bytes(int64_t count, kb_random *random) {
    uint8_t *bytes = malloc((size_t)count);
    assert_non_null(bytes);
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = kb_random_next(random) % 8 ? 0x21 : 0xa2;
    }
    return bytes;
}

/* The output lies `offset` bytes into what this returns. */
static char *run_streaming(const kb_binary_isa *isa, kb_binary problem, int64_t offset, size_t bytes) {
    char *memory = aligned_alloc(KB_BINARY_LINE_BYTES, bytes);
    assert_non_null(memory);
    problem.out = (char *)memset(memory, UNTOUCHED, bytes) + offset;
    kb_binary_plan plan;
    kb_binary_make_plan(isa, &problem, &plan);
    plan.streams = isa->streams && plan.job.form != KB_BINARY_STRIPS;
    kb_binary_run_plan(&plan, &problem);
    return memory;
}

static void compare_with_scalar(const kb_binary_isa *isa, kb_dtype type, kb_binary_op op, kb_random *random) {
    const int64_t lengths[] = {3, 128, 1088, kb_random_between(random, 1, 1500)};
    const int64_t size = kb_binary_size(type), out_size = kb_binary_compares(op) ? 1 : size;
    kb_binary problem = {.rank = RANK, .op = op, .dtype = type, .threads = 1};
    problem.shape[2] = lengths[kb_random_below(random, 4)];
    problem.shape[1] = kb_random_between(random, 1, 12000 / problem.shape[2]);
    problem.shape[0] = kb_random_between(random, 1, 2);
    const int64_t in_a = kb_random_below(random, 2) ? 0 : kb_random_below(random, 1 << RANK);
    const int64_t in_b = kb_random_below(random, 2) ? 0 : kb_random_below(random, 1 << RANK) & ~in_a;
    void *a = random_bytes(lay_out(&problem, in_a, problem.a_strides) * size, random);
    void *b = random_bytes(lay_out(&problem, in_b, problem.b_strides) * size, random);
    problem.a = a;
    problem.b = b;
    const int64_t offset =
        kb_random_below(random, 2) ? 0 : kb_random_below(random, KB_BINARY_LINE_BYTES / out_size) * out_size;
    const int64_t end = offset + problem.shape[0] * problem.shape[1] * problem.shape[2] * out_size;
    const size_t bytes = (size_t)(end / KB_BINARY_LINE_BYTES + 8) * KB_BINARY_LINE_BYTES;
    char *expected = run_streaming(kb_compare_kernels.variants[0].context, problem, offset, bytes);
    char *got = run_streaming(isa, problem, offset, bytes);
    assert_int_equal(memcmp(got, expected, bytes), 0);
    assert_int_equal(got[end], UNTOUCHED);
    free(got);
    free(expected);
    free(b);
    free(a);
}

static void streaming_stores_give_the_scalar_result_at_any_alignment(void **state) {
    (void)state;
    kb_random random = {1, 0};
    for (uint32_t i = 1; i < kb_compare_kernels.variant_count; i++) {
        const kb_variant *variant = &kb_compare_kernels.variants[i];
        const kb_binary_isa *isa = variant->context;
        const int draws = kb_isa_state_of(variant->isa) == KB_ISA_USABLE ? 12 * KB_DTYPE_COUNT * 8 : 0;
        for (int draw = 0; draw < draws; draw++) {
            const kb_dtype type = (kb_dtype)(draw / 8 % KB_DTYPE_COUNT);
            if (isa->loops[type]) {
                compare_with_scalar(isa, type, (kb_binary_op)(draw % (kb_dtype_is_complex(type) ? 2 : 8)),
                                    &random);
            }
        }
    }
}

/* Stands in for a loop: each job must start where the one before it ended. */
static void follow(const kb_binary_job *job) {
    uintptr_t *next = (uintptr_t *)job->b;
    assert_int_equal((uintptr_t)job->out, *next);
    assert_int_equal(job->a - job->out, 1);
    *next += (uintptr_t)(job->lines * job->end);
}

static void offsets_pass_32_bits(void **state) {
    (void)state;
    const kb_binary_isa isa = {.loops = {[KB_U8] = follow}};
    const uintptr_t start = (uintptr_t)1 << 40;
    uintptr_t next = start;
    const kb_binary problem = {.shape = {70000, 70001},
                               .a_strides = {70001, 1},
                               .a = (const void *)(start + 1),
                               .b = &next,
                               .out = (void *)start,
                               .rank = 2,
                               .op = KB_OP_MAX,
                               .dtype = KB_U8,
                               .threads = 1};
    kb_binary_plan plan;
    kb_binary_make_plan(&isa, &problem, &plan);
    kb_binary_run_plan(&plan, &problem);
    assert_int_equal(next - start, INT64_C(70000) * 70001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streaming_stores_give_the_scalar_result_at_any_alignment),
        cmocka_unit_test(offsets_pass_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
