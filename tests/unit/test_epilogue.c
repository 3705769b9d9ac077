/* The epilogue of every usable ISA against one element at a time, for every pair of types and any chain. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "gelu/span.h"
#include "isas.h"
#include "kbench/dtype.h"
#include "kbench/fills.h"
#include "machine/isa.h"
#include "post_ops/epilogue.h"

typedef struct isa_code {
    const char *name;
    kb_epilogue *epilogue;
    kb_gelu_span *gelu;
} isa_code;

#define ROW(isa) {#isa, kb_epilogue_##isa, kb_gelu_span_##isa},
static const isa_code isas[] = {KB_EACH_ISA_OF_POST_OPS(ROW)};

static const kb_dtype sum_types[] = {KB_F32, KB_S32, KB_S16};
static const kb_dtype out_types[] = {KB_F32, KB_F16, KB_BF16, KB_S32, KB_S16, KB_S8, KB_U8};

enum {
    DRAWS = 60, /* for each pair of types */
    MOST_CHANNELS = 2200,
    UNTOUCHED = 0x5a,
};

static float apply(const isa_code *isa, const kb_post_ops *post_ops, int op, int64_t channel, float x) {
    switch (op) {
    case KB_POST_BIAS:
        return x + post_ops->bias[channel];
    case KB_POST_SCALE:
        return x * post_ops->scale[channel];
    case KB_POST_RELU:
        return fmaxf(x, 0);
    case KB_POST_PRELU:
        return x < 0 ? x * post_ops->prelu_slope : x;
    case KB_POST_CLIP:
        return fminf(fmaxf(x, post_ops->clip_min), post_ops->clip_max);
    default:
        isa->gelu(&x, &x, 1, op == KB_POST_GELU_TANH);
        return x;
    }
}

static double expected(const isa_code *isa, const kb_post_ops *post_ops, const kb_sums *block, int64_t row,
                       int64_t col) {
    const double sum = kb_element_get(block->type, block->at, row * block->step + col);
    if (post_ops->count == 0 && block->type == block->out_type) {
        return sum;
    }
    float x = (float)sum;
    for (int i = 0; i < post_ops->count; i++) {
        x = apply(isa, post_ops, post_ops->ops[i],
                  block->first_channel + (block->channels_are_rows ? row : col), x);
    }
    return kb_round_to(block->out_type,
                       kb_dtype_is_integer(block->out_type) ? rintf(x) + (double)post_ops->zero_point : x);
}

/* Mostly tiles; else longer on one axis than any buffer. */
static kb_sums draw_block(kb_dtype type, kb_dtype out_type, kb_random *random) {
    kb_sums block = {.type = type, .out_type = out_type};
    const int64_t shape = kb_random_below(random, 12);
    block.rows = kb_random_between(random, 1, shape == 0 ? 300 : shape == 1 ? 2 : 8);
    block.cols = kb_random_between(random, 1, shape == 1 ? 2100 : shape > 8 ? 200 : 35);
    block.step = block.cols + kb_random_below(random, 3);
    block.out_step = block.cols + kb_random_below(random, 3);
    block.first_channel = kb_random_below(random, 9);
    block.channels_are_rows = kb_random_next(random) & 1;
    return block;
}

/* Halves make ties, and the wide range saturates every integer type. */
static void *draw_sums(const kb_sums *block, kb_random *random) {
    const int64_t count = block->rows * block->step, limit = kb_random_below(random, 4) ? 40 : INT32_MAX;
    void *sums = malloc((size_t)count * kb_dtype_size(block->type));
    for (int64_t i = 0; i < count; i++) {
        kb_element_set(block->type, sums, i, (double)kb_random_between(random, -2 * limit, 2 * limit) / 2);
    }
    return sums;
}

static void check_block(const isa_code *isa, const kb_post_ops *post_ops, kb_sums block, kb_random *random) {
    const size_t size = kb_dtype_size(block.out_type);
    const bool in_place = size == kb_dtype_size(block.type) && kb_random_next(random) & 1;
    block.out_step = in_place ? block.step : block.out_step;
    const size_t bytes = (size_t)(block.rows * block.out_step) * size;
    void *sums = draw_sums(&block, random);
    char *out = memset(malloc(bytes), UNTOUCHED, bytes), *before = malloc(bytes);
    if (in_place) {
        memcpy(out, sums, bytes);
    }
    memcpy(before, out, bytes);
    block.at = in_place ? out : sums;
    block.out = out;
    isa->epilogue(post_ops, &block);

    block.at = sums;
    for (int64_t at = 0; at < block.rows * block.out_step; at++) {
        const int64_t row = at / block.out_step, col = at % block.out_step;
        if (col >= block.cols) {
            assert_memory_equal(out + (size_t)at * size, before + (size_t)at * size, size);
            continue;
        }
        const double got = kb_element_get(block.out_type, out, at),
                     right = expected(isa, post_ops, &block, row, col);
        if (got != right) {
            fail_msg("%s, %s to %s, %d post-ops: got %.9g, expected %.9g", isa->name,
                     kb_dtype_name(block.type), kb_dtype_name(block.out_type), post_ops->count, got, right);
        }
    }
    free(before);
    free(out);
    free(sums);
}

static void check_types(const isa_code *isa, kb_dtype type, kb_dtype out_type, kb_random *random) {
    float bias[MOST_CHANNELS], scale[MOST_CHANNELS];
    kb_fill_whole_f32(bias, MOST_CHANNELS, 9, random);
    kb_fill_uniform_f32(scale, MOST_CHANNELS, 3, random);
    for (int draw = 0; draw < DRAWS; draw++) {
        kb_post_ops post_ops = {
            .prelu_slope = -0.3F, .clip_min = -7.5F, .clip_max = 20, .bias = bias, .scale = scale};
        post_ops.count = draw % 2 ? draw / 2 % 3 : (int32_t)kb_random_between(random, 1, KB_MAX_POST_OPS);
        for (int i = 0; i < post_ops.count; i++) {
            post_ops.ops[i] = (uint8_t)kb_random_between(random, KB_POST_BIAS, KB_POST_SCALE);
        }
        post_ops.zero_point =
            kb_dtype_size(out_type) == 1 ? (int32_t)kb_random_between(random, -128, 128) : 0;
        check_block(isa, &post_ops, draw_block(type, out_type, random), random);
    }
}

static void every_chain_and_pair_of_types_is_right_and_leaves_the_gaps(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof isas / sizeof isas[0]; i++) {
        if (kb_isa_state_of(isas[i].name) != KB_ISA_USABLE) {
            continue;
        }
        kb_random random = {.seed = 1};
        for (size_t from = 0; from < sizeof sum_types / sizeof sum_types[0]; from++) {
            for (size_t to = 0; to < sizeof out_types / sizeof out_types[0]; to++) {
                check_types(&isas[i], sum_types[from], out_types[to], &random);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_chain_and_pair_of_types_is_right_and_leaves_the_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
