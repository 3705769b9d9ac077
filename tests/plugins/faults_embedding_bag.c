/* Broken embedding_bag kernels: one plain kernel, with the flaw that its variant's context names. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kbench.h"

typedef enum flaw {
    NO_FLAW,
    RIGHT_IN_ANOTHER_ORDER,
    ALLOWS_ROWS,
    ALLOWS_NEGATIVE,
    CHECKS_32_BITS,
    CHECKS_AFTER_READING,
    SKIPS_BAD_INDEX,
    FIRST_INDEX_UNCHECKED,
    LAST_INDEX_UNCHECKED,
    REFUSES_LAST_ROW,
    READS_NEXT_INDEX,
    READS_WHOLE_VECTORS,
    WRITES_WHOLE_VECTORS,
    OFFSET_IN_32_BITS,
    IGNORES_STRIDE,
    EMPTY_BAG_UNWRITTEN,
    EMPTY_MEAN_IS_NAN,
    ADDS_TO_OUT,
    COLUMN_TAIL,
    LONG_BAG_CUT,
    LAST_THREAD_IDLE,
    ASSUMES_EQUAL_BAGS,
    SKIPS_ZERO_WEIGHTS,
    PADS_WITH_ROW_0,
    BF16_ROWS,
    F16_DENORMALS_FLUSHED,
    BYTES_SIGNED,
    BIAS_UNWEIGHTED,
    KEEPS_OFFSETS,
} flaw;

typedef struct job {
    const kb_embedding_bag *p;
    flaw flaw;
    const void *offsets;
} job;

static int64_t element(const kb_embedding_bag *p, const void *list, int64_t at) {
    return p->index_type == KB_S32 ? ((const int32_t *)list)[at] : ((const int64_t *)list)[at];
}

static float float_at(const void *address) {
    float value = 0;
    memcpy(&value, address, sizeof value);
    return value;
}

static float bf16_value(uint16_t bits) {
    return float_at(&(uint32_t){(uint32_t)bits << 16});
}

static float f16_value(uint16_t bits, bool flushed) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = ldexpf((float)(fraction + 1024), exponent - 25);
    if (exponent == 0) {
        magnitude = flushed ? 0 : ldexpf((float)fraction, -24);
    } else if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    }
    return bits >> 15 ? -magnitude : magnitude;
}

static float term(const job *j, int64_t row, int64_t column, float weight) {
    const kb_embedding_bag *p = j->p;
    const int64_t start = row * (j->flaw == IGNORES_STRIDE ? p->dim : p->row_stride);
    const int64_t at = (j->flaw == OFFSET_IN_32_BITS ? (uint32_t)start : start) + column;
    const uint8_t *bytes = p->table;
    const uint16_t *halves = p->table;
    if (p->dtype == KB_F32) {
        return weight * (j->flaw == BF16_ROWS ? bf16_value(halves[2 * at + 1]) : float_at(bytes + 4 * at));
    }
    if (p->dtype != KB_U8) {
        return weight * (p->dtype == KB_BF16 ? bf16_value(halves[at])
                                             : f16_value(halves[at], j->flaw == F16_DENORMALS_FLUSHED));
    }
    const uint8_t *pair = p->fused ? bytes + start + p->dim : (const uint8_t *)(p->scale_bias + 2 * row);
    const float scale = float_at(pair), bias = float_at(pair + sizeof scale);
    const float q = (float)(j->flaw == BYTES_SIGNED ? (int8_t)bytes[at] : bytes[at]);
    if (j->flaw == RIGHT_IN_ANOTHER_ORDER || j->flaw == BIAS_UNWEIGHTED) {
        return weight * scale * q + (j->flaw == BIAS_UNWEIGHTED ? 1 : weight) * bias;
    }
    return weight * (scale * q + bias);
}

static void touch(const void *address) {
    (void)*(const volatile char *)address;
}

static bool is_refused(const job *j, int64_t at) {
    const kb_embedding_bag *p = j->p;
    const int64_t row = element(p, p->indices, at);
    switch (j->flaw) {
    case ALLOWS_ROWS:
        return row < 0 || row > p->rows;
    case ALLOWS_NEGATIVE:
        return row >= p->rows;
    case CHECKS_32_BITS:
        return (uint32_t)row >= p->rows;
    case REFUSES_LAST_ROW:
        return row < 0 || row >= p->rows - 1;
    case CHECKS_AFTER_READING:
        touch((const float *)p->table + row * p->row_stride);
        break;
    case READS_NEXT_INDEX:
        touch((const int64_t *)p->indices + at + 1);
        break;
    default:
        break;
    }
    const bool unchecked = j->flaw == SKIPS_BAD_INDEX || (j->flaw == FIRST_INDEX_UNCHECKED && at == 0) ||
                           (j->flaw == LAST_INDEX_UNCHECKED && at == p->total - 1);
    return !unchecked && (row < 0 || row >= p->rows);
}

static float add_term(const job *j, float sum, int64_t start, int64_t at, int64_t column) {
    const kb_embedding_bag *p = j->p;
    const int64_t row = element(p, p->indices, at);
    int64_t weight_at = p->weighting == KB_WEIGHTS_POSITIONAL ? at - start : at;
    weight_at = j->flaw == ASSUMES_EQUAL_BAGS ? at % (p->total / p->bags) : weight_at;
    const float weight = p->weighting == KB_WEIGHTS_NONE ? 1 : p->weights[weight_at];
    /* The kernels that let a bad index through still keep off its row, so that each has one symptom. */
    const bool outside = (row < 0 || row >= p->rows) && j->flaw != ALLOWS_ROWS;
    if (outside || (j->flaw == SKIPS_ZERO_WEIGHTS && weight == 0)) {
        return sum;
    }
    if (j->flaw == READS_WHOLE_VECTORS) {
        touch((const float *)p->table + row * p->row_stride + (column | 7));
    }
    return sum + term(j, row, column, weight);
}

static void sum_column(const job *j, int64_t bag, int64_t column) {
    const kb_embedding_bag *p = j->p;
    const int64_t start = element(p, j->offsets, bag), length = element(p, j->offsets, bag + 1) - start;
    float *out = p->out + bag * p->dim + column, sum = j->flaw == ADDS_TO_OUT ? *out : 0;
    for (int64_t i = 0; i < length && (i < 256 || j->flaw != LONG_BAG_CUT); i++) {
        sum =
            add_term(j, sum, start, start + (j->flaw == RIGHT_IN_ANOTHER_ORDER ? length - 1 - i : i), column);
    }
    if (j->flaw == PADS_WITH_ROW_0 && length % 2) {
        sum += term(j, 0, column, 0);
    }
    if (j->flaw == WRITES_WHOLE_VECTORS) {
        out[(column | 7) - column] = 0;
    }
    if (length || j->flaw != EMPTY_BAG_UNWRITTEN) {
        *out = p->mean && (length || j->flaw == EMPTY_MEAN_IS_NAN) ? sum / (float)length : sum;
    }
}

static int run(const void *problem, void *state) {
    const job *j = state;
    const kb_embedding_bag *p = problem;
    for (int64_t at = 0; at < p->total; at++) {
        if (is_refused(j, at)) {
            return KB_FAILED;
        }
    }
    const int64_t bags = p->bags - (j->flaw == LAST_THREAD_IDLE ? p->bags % p->threads : 0);
    for (int64_t bag = 0; bag < bags; bag++) {
        for (int64_t column = 0; column < p->dim - (j->flaw == COLUMN_TAIL && p->dim == 107); column++) {
            sum_column(j, bag, column);
        }
    }
    return KB_OK;
}

static int prepare(const void *problem, void **state) {
    const kb_embedding_bag *p = problem;
    const size_t bytes = (size_t)(p->bags + 1) * (p->index_type == KB_S32 ? 4 : 8);
    job *j = malloc(sizeof *j + bytes);
    if (!j) {
        return KB_NO_MEMORY;
    }
    *j = (job){p, *(const flaw *)*state, p->offsets};
    if (j->flaw == KEEPS_OFFSETS) {
        j->offsets = memcpy(j + 1, p->offsets, bytes);
    }
    *state = j;
    return KB_OK;
}

/* Each broken kernel supports only a few cases, which saves time and can only make it harder to find. */
#define CASES(name, condition)                    \
    static bool name(const void *problem) {       \
        const kb_embedding_bag *p = problem;      \
        return p->total && p->dim && (condition); \
    }

#define PLAIN (p->dtype == KB_F32 && p->index_type == KB_S64 && !p->weighting && !p->mean)

CASES(plain,
      PLAIN && p->threads == 1 && p->row_stride == p->dim && p->dim >= 44 && p->dim < 50 && p->rows < 50)
CASES(wide, PLAIN && p->dim > 100 && p->dim < 1000)
CASES(padded, p->dtype != KB_U8 && p->row_stride > p->dim && p->row_stride < 50)
CASES(sparse, p->dtype == KB_F32 && p->row_stride > 1 << 20)
CASES(sparse_s32_means,
      sparse(p) && p->index_type == KB_S32 && p->mean && p->weighting == KB_WEIGHTS_PER_INDEX)
CASES(long_bags, p->total > 200 * p->bags && p->total < 1 << 20)
CASES(threaded, p->threads > 1)
CASES(means, p->mean && p->dtype == KB_F32)
CASES(positional, p->weighting == KB_WEIGHTS_POSITIONAL && p->dtype == KB_F32)
CASES(f16_means, p->dtype == KB_F16 && p->mean)
CASES(weighted_u8, p->dtype == KB_U8 && p->weighting == KB_WEIGHTS_PER_INDEX && !p->mean)

#define FAULT(text, which, cases)                                                                        \
    {                                                                                                    \
        .family = "embedding_bag", .name = (text), .problem_size = sizeof(kb_embedding_bag), .run = run, \
        .supports = (cases), .prepare = prepare, .release = free, .context = &(flaw) {                   \
            which                                                                                        \
        }                                                                                                \
    }

static const kb_variant variants[] = {
    FAULT("right", NO_FLAW, NULL),
    FAULT("right_in_another_order", RIGHT_IN_ANOTHER_ORDER, NULL),
    FAULT("allows_rows", ALLOWS_ROWS, plain),
    FAULT("allows_negative", ALLOWS_NEGATIVE, plain),
    FAULT("checks_32_bits", CHECKS_32_BITS, plain),
    FAULT("checks_after_reading", CHECKS_AFTER_READING, plain),
    FAULT("skips_bad_index", SKIPS_BAD_INDEX, plain),
    FAULT("first_index_unchecked", FIRST_INDEX_UNCHECKED, plain),
    FAULT("last_index_unchecked", LAST_INDEX_UNCHECKED, plain),
    FAULT("refuses_last_row", REFUSES_LAST_ROW, plain),
    FAULT("reads_next_index", READS_NEXT_INDEX, plain),
    FAULT("reads_whole_vectors", READS_WHOLE_VECTORS, plain),
    FAULT("writes_whole_vectors", WRITES_WHOLE_VECTORS, plain),
    FAULT("offset_in_32_bits", OFFSET_IN_32_BITS, sparse),
    FAULT("offset_in_index_type", OFFSET_IN_32_BITS, sparse_s32_means),
    FAULT("ignores_stride", IGNORES_STRIDE, padded),
    FAULT("empty_bag_unwritten", EMPTY_BAG_UNWRITTEN, means),
    FAULT("empty_mean_is_nan", EMPTY_MEAN_IS_NAN, means),
    FAULT("adds_to_out", ADDS_TO_OUT, plain),
    FAULT("column_tail", COLUMN_TAIL, wide),
    FAULT("long_bag_cut", LONG_BAG_CUT, long_bags),
    FAULT("last_thread_idle", LAST_THREAD_IDLE, threaded),
    FAULT("assumes_equal_bags", ASSUMES_EQUAL_BAGS, positional),
    FAULT("skips_zero_weights", SKIPS_ZERO_WEIGHTS, positional),
    FAULT("pads_with_row_0", PADS_WITH_ROW_0, means),
    FAULT("bf16_rows", BF16_ROWS, plain),
    FAULT("f16_denormals_flushed", F16_DENORMALS_FLUSHED, f16_means),
    FAULT("bytes_signed", BYTES_SIGNED, weighted_u8),
    FAULT("bias_unweighted", BIAS_UNWEIGHTED, weighted_u8),
    FAULT("keeps_offsets", KEEPS_OFFSETS, means),
};

KB_PLUGIN(variants)
