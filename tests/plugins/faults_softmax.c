/* Deliberately broken softmax kernels, and two right ones. Each is the textbook loop with one thing changed.
 * Most support only the cases on which their fault can show, or only short ones, which saves time and can
 * only make the fault harder to find. */
#include <math.h>

#include "kbench.h"

typedef enum fault {
    NONE,
    NO_MAX,
    MAX_FROM_0,
    MAX_SKIPS_TAIL,
    DIVIDES_BY_SUM_OF_X,
    SUM_CARRIES_OVER,
    SUMS_PADDING,
    SUM_SKIPS_ONE,
    COARSE_EXP,
    CLAMPS_EXP_HIGH,
    LOSES_NAN,
    ZEROS_FOR_MASKED_ROW,
    ONE_SLIGHTLY_WRONG,
    READS_X_AGAIN,
    READS_PAST_ROW,
    OFFSET_IN_32_BITS,
    THREADS_DROP_ROWS,
    ONLINE,
    ONLINE_FROM_INFINITY,
} fault;

typedef struct row {
    const float *x;
    float *y;
    int64_t cols, stride;
    fault fault;
} row;

static float x_at(const row *r, int64_t col) {
    return r->x[r->fault == OFFSET_IN_32_BITS ? (uint32_t)(col * r->stride) : col * r->stride];
}

static float largest_of(const row *r) {
    float largest = r->fault == MAX_FROM_0 ? 0 : x_at(r, 0);
    for (int64_t col = 0; col < r->cols - (r->fault == MAX_SKIPS_TAIL ? r->cols % 8 : 0); col++) {
        largest = fmaxf(largest, x_at(r, col));
    }
    return r->fault == NO_MAX ? 0 : largest;
}

static float term(const row *r, float difference) {
    if (r->fault == LOSES_NAN || r->fault == CLAMPS_EXP_HIGH) {
        const float least = r->fault == LOSES_NAN ? -200 : -80;
        return expf(difference < least || (isnan(difference) && r->fault == LOSES_NAN) ? least : difference);
    }
    return expf(difference) * (r->fault == COARSE_EXP ? 1 + 2e-5F * sinf(fmaxf(difference, -99) * 9) : 1);
}

/* One pass finds the maximum and the sum. While all is -inf, the difference of the two is NaN. */
static float online_sum(const row *r) {
    float largest = -INFINITY, sum = 0;
    for (int64_t col = 0; col < r->cols; col++) {
        const float x = x_at(r, col), next = fmaxf(largest, x);
        if (x != -INFINITY || r->fault == ONLINE_FROM_INFINITY) {
            sum = sum * expf(largest - next) + expf(x - next);
        }
        largest = next;
    }
    return sum;
}

static float sum_of(const row *r, float largest) {
    if (r->fault == ONLINE || r->fault == ONLINE_FROM_INFINITY) {
        return online_sum(r);
    }
    float sum = r->fault == SUMS_PADDING ? (float)(-r->cols & 7) * expf(-largest) : 0;
    for (int64_t col = 0; col < r->cols; col++) {
        if (r->fault != SUM_SKIPS_ONE || col != 65536) {
            sum += r->fault == DIVIDES_BY_SUM_OF_X ? x_at(r, col) : term(r, x_at(r, col) - largest);
        }
    }
    return sum;
}

/* Returns the row's sum. */
static float solve_row(const row *r, float carried) {
    const float largest = largest_of(r), sum = carried + sum_of(r, largest);
    const bool zeros = r->fault == ZEROS_FOR_MASKED_ROW && largest == -INFINITY;
    for (int64_t col = 0; col < r->cols; col++) {
        r->y[col * r->stride] = zeros ? 0 : term(r, x_at(r, col) - largest) / sum;
    }
    if (r->fault == ONE_SLIGHTLY_WRONG && r->cols > 99999) {
        r->y[99999 * r->stride] *= 1.0001F;
    } else if (r->fault == READS_X_AGAIN) {
        r->y[0] = term(r, x_at(r, 0) - largest) / sum;
    } else if (r->fault == READS_PAST_ROW) {
        (void)*(const volatile float *)(r->x + r->cols);
    }
    return sum;
}

static int run(const void *problem, void *state) {
    const kb_softmax *p = problem;
    const fault kind = *(const fault *)state;
    const int64_t rows = p->rows - (kind == THREADS_DROP_ROWS ? p->rows % p->threads : 0);
    float sum = 0;
    for (int64_t i = 0; i < rows && p->cols > 0; i++) {
        const row r = {p->x + i * p->row_stride, p->y + i * p->row_stride, p->cols, p->stride, kind};
        sum = solve_row(&r, kind == SUM_CARRIES_OVER ? sum : 0);
    }
    return KB_OK;
}

#define CASES(name, condition)                            \
    static bool name(const void *problem) {               \
        const kb_softmax *p = problem;                    \
        return p->rows > 0 && p->cols > 0 && (condition); \
    }

CASES(short_rows, p->cols <= 12 && p->rows <= 9 && p->stride == 1)
CASES(with_tail, p->cols > 8 && p->cols < 24 && p->stride == 1)
CASES(long_row, p->cols > 100000 && p->cols < 1 << 22)
CASES(any_stride, p->cols <= 24 && p->rows <= 20)
CASES(sparse, p->cols * p->stride > 1LL << 32)
CASES(threaded, p->threads > 1 && p->rows > 100)

#define VARIANT(text, kind, cases)                                                           \
    {                                                                                        \
        .family = "softmax", .name = (text), .problem_size = sizeof(kb_softmax), .run = run, \
        .supports = (cases), .context = &(fault) {                                           \
            kind                                                                             \
        }                                                                                    \
    }

static const kb_variant variants[] = {
    VARIANT("right", NONE, NULL),
    VARIANT("right_online", ONLINE, NULL),
    VARIANT("no_max", NO_MAX, short_rows),
    VARIANT("max_from_0", MAX_FROM_0, short_rows),
    VARIANT("max_skips_tail", MAX_SKIPS_TAIL, with_tail),
    VARIANT("divides_by_sum_of_x", DIVIDES_BY_SUM_OF_X, short_rows),
    VARIANT("sum_carries_over", SUM_CARRIES_OVER, short_rows),
    VARIANT("sums_padding", SUMS_PADDING, with_tail),
    VARIANT("sum_skips_one", SUM_SKIPS_ONE, long_row),
    VARIANT("coarse_exp", COARSE_EXP, short_rows),
    VARIANT("clamps_exp_high", CLAMPS_EXP_HIGH, short_rows),
    VARIANT("loses_nan", LOSES_NAN, short_rows),
    VARIANT("zeros_for_masked_row", ZEROS_FOR_MASKED_ROW, short_rows),
    VARIANT("fails_on_masked_start", ONLINE_FROM_INFINITY, short_rows),
    VARIANT("one_slightly_wrong", ONE_SLIGHTLY_WRONG, long_row),
    VARIANT("reads_x_again", READS_X_AGAIN, any_stride),
    VARIANT("reads_past_row", READS_PAST_ROW, short_rows),
    VARIANT("offset_in_32_bits", OFFSET_IN_32_BITS, sparse),
    VARIANT("threads_drop_rows", THREADS_DROP_ROWS, threaded),
};

KB_PLUGIN(variants)
