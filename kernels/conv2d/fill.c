/* The inputs on which conv2d is checked. Each fill returns the root mean square of the sums that it gives. */
#include <float.h>
#include <math.h>

#include "definition.h"
#include "definitions.h"
#include "kbench/fills.h"

typedef struct operands {
    kb_conv2d p;
    conv_side source;
    void *inputs, *weights;
    int64_t image_size, weight_count;
    int64_t sources, results; /* channels in a group */
    double terms;             /* the most that one sum has */
    double best_sum;          /* what shows the post-ops and the store best */
    kb_random *random;
} operands;

static void fill_uniform(const operands *o, void *values, int64_t count, double scale) {
    if (o->p.dtype == KB_F32) {
        kb_fill_uniform_f32(values, count, (float)scale, o->random);
    } else {
        kb_fill_uniform(o->p.dtype, values, count, scale, o->random);
    }
}

static double fill_random(const operands *o) {
    const double size = sqrt(o->terms) / 3;
    /* A power of 2, and not so small that much of f16 would be denormal. */
    const double fit = size > 2 * o->best_sum ? fmax(ldexp(1, ilogb(o->best_sum / size) + 1), 0x1p-6) : 1;
    fill_uniform(o, o->inputs, o->p.n * o->image_size, fit);
    fill_uniform(o, o->weights, o->weight_count, 1);
    return size * fit;
}

/* From -limit to limit, as far as the type holds every one. Returns their root mean square. */
static double fill_whole_to(const operands *o, void *values, int64_t count, double limit) {
    const double largest = o->p.dtype == KB_S8 ? 128 : o->p.dtype == KB_F16 ? 2048 : 0x1p24;
    const int64_t most = (int64_t)fmin(fmax(limit, 1), largest);
    if (o->p.dtype == KB_F32) {
        kb_fill_whole_f32(values, count, most, o->random);
    } else {
        kb_fill_whole(o->p.dtype, values, count, -most, most == 128 && o->p.dtype == KB_S8 ? 127 : most,
                      o->random);
    }
    kb_keep_last_nonzero(o->p.dtype, values, count);
    return sqrt((double)most * (double)(most + 1) / 3);
}

/* Whole numbers whose products are at most `largest`, or smaller if the sums would then be clipped or
 * saturated. Where even 1 and -1 are too large for that, most weights are 0. */
static double fill_whole(const operands *o, double largest) {
    const double limit = sqrt(fmin(largest, 3 * o->best_sum / sqrt(o->terms)));
    const double input_size = fill_whole_to(o, o->inputs, o->p.n * o->image_size, limit);
    const double size = sqrt(o->terms) * input_size * fill_whole_to(o, o->weights, o->weight_count, limit);
    if (size <= 2 * o->best_sum) {
        return size;
    }
    const double one_in = fmin(pow(size / (2 * o->best_sum), 2), o->terms / 4 + 1);
    for (int64_t i = 0; i < o->weight_count; i++) {
        if (kb_random_below(o->random, (int64_t)one_in) != 0) {
            kb_element_set(o->p.dtype, o->weights, i, 0);
        }
    }
    return size / sqrt(floor(one_in));
}

/* Multiplies `count` values by `factor`, and adds `addend`. Adding 0 would lose the sign of a zero. */
static void rework(const operands *o, void *values, int64_t first, int64_t count, double factor,
                   double addend) {
    for (int64_t i = first; i < first + count; i++) {
        const double scaled = kb_element_get(o->p.dtype, values, i) * factor;
        kb_element_set(o->p.dtype, values, i, addend != 0 ? scaled + addend : scaled);
    }
}

/* The same for all the weights that go into one channel of the result. */
static void rework_filter(const operands *o, int64_t channel, double factor, double addend) {
    for (int64_t source = 0; source < o->sources; source++) {
        const int64_t first = conv_filter_at(&o->p, channel / o->results, source, channel % o->results);
        rework(o, o->weights, first, o->p.r * o->p.s, factor, addend);
    }
}

/* The first pixel of a row is next to the padding too. */
static int64_t end_or_any(kb_random *random, int64_t length) {
    return kb_random_one_in(random, 4) ? 0 : kb_random_tail_or_any(random, length);
}

/* A special spoils every output that sees it, so a small image gets just one. Padding that is masked by
 * multiplying, or a neighbouring group that is, spreads it further. */
static void plant_non_finite(const operands *o) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    const conv_side source = o->source;
    const int64_t first_kind = kb_random_below(o->random, 3);
    const int64_t planted =
        o->p.n * o->p.groups * source.height * source.width < 12 * o->p.r * o->p.s ? 1 : 3;
    for (int64_t i = 0; i < planted; i++) {
        const int64_t image = kb_random_tail_or_any(o->random, o->p.n);
        const int64_t channel = end_or_any(o->random, source.channels);
        const int64_t row = end_or_any(o->random, source.height), col = end_or_any(o->random, source.width);
        kb_element_set(o->p.dtype, o->inputs,
                       image * o->image_size + (channel * source.height + row) * source.width + col,
                       specials[(first_kind + i) % 3]);
        /* A kernel that skips zeros loses the NaN of these products. */
        const int64_t result = kb_random_tail_or_any(o->random, o->results);
        rework(o, o->weights, conv_filter_at(&o->p, channel / o->sources, channel % o->sources, result),
               o->p.r * o->p.s, 0, 0);
    }
}

/* A whole image and a whole filter are scaled, which leaves each sum's terms zero-mean and alike, as the
 * error bound assumes. In f16, some results then overflow as they are stored. */
static void plant_extremes(const operands *o) {
    const bool half = o->p.dtype == KB_F16;
    const int64_t huge = kb_random_tail_or_any(o->random, o->p.n), other = kb_random_below(o->random, o->p.n);
    rework_filter(o, kb_random_tail_or_any(o->random, o->results * o->p.groups), half ? 0x1p-6 : 0x1p-80, 0);
    rework(o, o->inputs, huge * o->image_size, o->image_size, half ? 0x1p15 : 0x1p80, 0);
    if (other != huge) {
        /* Zeros of both signs, around one denormal or one value near the largest. */
        const double lone[2][2] = {{FLT_MIN / 4, FLT_MAX / 2}, {0x1p-16, 65504}};
        const int64_t at = other * o->image_size + kb_random_tail_or_any(o->random, o->image_size);
        rework(o, o->inputs, other * o->image_size, o->image_size, 0, 0);
        kb_element_set(o->p.dtype, o->inputs, at, lone[half][kb_random_next(o->random) & 1]);
    }
}

/* Values at the ends of s8. In one image, the last channel sums 127 x 127 in round 0, and -128 x -128 in
 * round 1; the first sums 127 x -128. */
static double fill_integer_extremes(const operands *o, int round) {
    static const int8_t choices[8] = {-128, -128, -127, 0, 1, 126, 127, 127};
    const double same = round ? INT8_MIN : INT8_MAX, opposite = round ? INT8_MAX : INT8_MIN;
    for (int64_t i = 0; i < o->p.n * o->image_size; i++) {
        ((int8_t *)o->inputs)[i] = choices[kb_random_below(o->random, 8)];
    }
    for (int64_t i = 0; i < o->weight_count; i++) {
        ((int8_t *)o->weights)[i] = choices[kb_random_below(o->random, 8)];
    }
    if (o->terms > 0) {
        rework(o, o->inputs, kb_random_tail_or_any(o->random, o->p.n) * o->image_size, o->image_size, 0,
               same);
        rework_filter(o, 0, 0, opposite);
        rework_filter(o, o->results * o->p.groups - 1, 0, same);
    }
    return sqrt(o->terms) * 127 * 110;
}

static double fill_special(const operands *o, int round) {
    if (o->p.dtype == KB_S8) {
        return fill_integer_extremes(o, round);
    }
    const double size = fill_random(o);
    if (o->terms > 0) {
        (round == 0 ? plant_non_finite : plant_extremes)(o);
    }
    return size;
}

static operands operands_of(const kb_value *values, kb_fill kind, kb_random *random, void *const *dense) {
    const kb_conv2d p = kb_conv2d_terms(values);
    const conv_side source = conv_source(&p);
    const int64_t sources = source.channels / p.groups, results = conv_result(&p).channels / p.groups;
    const double taps = fmin((double)p.r, (double)source.height) * fmin((double)p.s, (double)source.width);
    const bool as_summed =
        !values[CONV_POST + KB_POST_FIELD_OPS].whole && (p.out == KB_F32 || p.out == KB_S32);
    return (operands){
        .p = p,
        .source = source,
        .inputs = dense[source.tensor],
        .weights = dense[CONV_WEIGHTS],
        .image_size = source.channels * source.height * source.width,
        .weight_count = dense[CONV_WEIGHTS] ? conv_weight_count(&p) : 0,
        .sources = sources,
        .results = results,
        .terms = p.n > 0 && results > 0 ? (double)sources * taps : 0,
        .best_sum = as_summed ? INFINITY : kb_post_best_sum(values + CONV_POST, kind, p.out),
        .random = random,
    };
}

bool kb_conv2d_fill(const kb_fill_job *job) {
    const operands o = operands_of(job->values, job->kind, job->random, job->dense);
    const bool integers = o.p.dtype == KB_S8;
    /* Exact floats keep every partial sum within 2^23 units. A kernel may start from a bias, whose unit is
     * smaller, and which may take as much again. */
    const bool biased = job->values[CONV_POST + KB_POST_FIELD_OPS].chain[0] == KB_POST_BIAS;
    const double largest =
        integers ? 128 * 128 : kb_exact_term_limit(0x1p23 * (biased ? KB_POST_EXACT_UNIT : 1), o.terms);
    /* Random integers that are stored as they are summed are exact already. */
    const bool has_exact = integers ? isfinite(o.best_sum) : largest >= 1;
    if (job->kind == KB_FILL_INVALID || job->round >= (job->kind == KB_FILL_SPECIAL ? 2 : 1) ||
        (job->kind == KB_FILL_EXACT && !has_exact)) {
        return false;
    }
    const double size = job->kind == KB_FILL_SPECIAL             ? fill_special(&o, job->round)
                        : integers || job->kind == KB_FILL_EXACT ? fill_whole(&o, largest)
                                                                 : fill_random(&o);
    kb_post_fill(job->values + CONV_POST, job->kind, o.p.k, size, o.p.out, job->random,
                 job->dense + CONV_POST_TENSORS);
    return true;
}
