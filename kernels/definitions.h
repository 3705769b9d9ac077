/* What the built-in families share of their sweeps, fills and fields. No kernel uses it. */
#ifndef KB_DEFINITIONS_H
#define KB_DEFINITIONS_H

#include "kbench/family.h"

/* Thin, very long cases end each family's edge sweep, but for the quick one. */

/* Each is one past any block of 2^n up to its size, and past what a 23-bit fraction or a GPU's 24-bit
 * multiplier holds. The second is also the first length that f32 rounds, and it rounds down. */
enum {
    KB_PAST_2_23 = (1 << 23) + 1,
    KB_PAST_2_24 = (1 << 24) + 1,
};

/* A sweep's case of this name gets just one call of each variant. */
#define KB_VERY_LONG_NAME "very-long"
/* Starts the fields of such a case. */
#define KB_VERY_LONG "name=" KB_VERY_LONG_NAME ","

/* For dense tensors whose offsets pass 32 bits. The longest axis of such a case is a power of two and a few
 * steps more; it is outermost in every tensor that has it, and its steps don't depend on each other. Only
 * those last few hold values, and are judged. */
#define KB_HUGE_NAME "past-32-bits"
#define KB_HUGE "name=" KB_HUGE_NAME ","
/* Such a length, for steps of `step` elements. Work on every element can afford only 2^31 of them. */
#define KB_PAST(power, step) ((1LL << (power)) / (step) + 3)

/* The normal level can afford the longer only where no output is as long, and there not always. */
static inline int kb_costly_length(kb_level level) {
    return level == KB_LEVEL_LONG ? KB_PAST_2_24 : KB_PAST_2_23;
}

/* Fills that keep a sum of any length exact in f32. */

enum {
    KB_MANY_TERMS = 1 << 16
};

/* How large each of `terms` whole numbers may be, for every partial sum in any order to stay within `range`.
 * Under 1, there are none. Of many that are drawn from -1, 0 and 1, hardly more than a third have one sign,
 * so there is room for 2.5 times `range` of those. */
static inline double kb_exact_term_limit(double range, double terms) {
    const double limit = range / fmax(1, terms);
    return terms > KB_MANY_TERMS && limit >= 0.4 ? fmax(limit, 1) : limit;
}

/* A long sum has few values to draw from, and a 0 would hide the loss of its last term. */
static inline void kb_keep_last_nonzero(kb_dtype type, void *values, int64_t count) {
    if (count > 0 && kb_element_get(type, values, count - 1) == 0) {
        kb_element_set(type, values, count - 1, 1);
    }
}

/* Unary families, as gelu and softmax: f32 `x` goes to `y` of the same shape, or back into `x`. */

/* Rows of a field table. */
#define KB_UNARY_LENGTH .type = KB_FIELD_INT, .min = 0, .max = INT64_MAX, .role = KB_FIXED
#define KB_UNARY_STRIDE                                                                                   \
    {                                                                                                     \
        "stride", KB_FIELD_INT, "1", .min = 1, .max = INT64_MAX, .role = KB_STRIDE,                       \
                                     .help = "the distance between neighbours, in elements of x and of y" \
    }
#define KB_UNARY_IN_PLACE \
    { "in_place", KB_FIELD_BOOL, "false", .help = "y overwrites x" }

/* `x` has only its rank, shape and strides. Returns the number of tensors; the last is the output. */
int kb_unary_describe(kb_tensor x, bool in_place, kb_tensor *tensors);

/* False, with a reason, if `count` elements at this stride take more than 64 bits to address. */
bool kb_unary_validate(const char *name, int64_t count, int64_t stride, char *why, size_t why_size);

/* Adds a case with these fields, and with a stride, `in_place` and threads drawn at random. */
void kb_unary_add_varied(kb_case_sink *sink, const char *fields, kb_random *random);

#endif
