/* The values on which embedding_bag is checked. bags.c draws the indices and offsets. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "definition.h"
#include "definitions.h"
#include "kbench/fills.h"

enum {
    PALETTE = 1 << 12,
    PARALLEL_BYTES = 1 << 24,
};

/* Values are uniform in (-1, 1) where a limit is 0, and else whole numbers up to it. */
typedef struct limits {
    int64_t value, weight;
} limits;

static void fill_f32(float *values, int64_t count, int64_t limit, kb_random *random) {
    if (limit) {
        kb_fill_whole_f32(values, count, limit, random);
    } else {
        kb_fill_uniform_f32(values, count, 1, random);
    }
}

static void fill_bytes(char *bytes, int64_t count, kb_random *random) {
    const uint64_t stream = kb_random_next(random), rest = kb_random_next(random);
#pragma omp parallel for if (count > PARALLEL_BYTES)
    for (int64_t i = 0; i < count / 8; i++) {
        const uint64_t word = kb_random_at(stream, (uint64_t)i);
        memcpy(bytes + 8 * i, &word, 8);
    }
    memcpy(bytes + count / 8 * 8, &rest, (size_t)(count % 8));
}

/* Rounding every element of a large table would take seconds, so random bits choose a sign and one of a few
 * thousand values. */
static void fill_halves(kb_dtype type, uint16_t *values, int64_t count, int64_t limit, kb_random *random) {
    uint16_t palette[PALETTE];
    int64_t size = PALETTE;
    while (size > 1 && size / 2 >= count) {
        size /= 2;
    }
    if (limit) {
        kb_fill_whole(type, palette, size, 0, limit, random);
    } else {
        kb_fill_uniform(type, palette, size, 1, random);
    }
    fill_bytes((char *)values, 2 * count, random);
#pragma omp parallel for if (2 * count > PARALLEL_BYTES)
    for (int64_t i = 0; i < count; i++) {
        values[i] = (uint16_t)(palette[values[i] & (size - 1)] ^ (values[i] & 0x8000));
    }
}

static void set_pair(const bag_terms *t, void *const *dense, int64_t row, float scale, float bias) {
    memcpy(bag_pair_of(t, (const void *const *)dense, row), (const float[]){scale, bias}, BAG_PAIR_BYTES);
}

/* Scales have either sign, so that a row's terms have zero mean. */
static void fill_pairs(const bag_terms *t, void *const *dense, int64_t limit, kb_random *random) {
    for (int64_t row = 0; row < t->rows; row++) {
        if (limit) {
            const float scale = (float)kb_random_between(random, -limit / 512, limit / 512);
            set_pair(t, dense, row, scale, (float)kb_random_between(random, -limit / 2, limit / 2));
        } else {
            const float scale = (float)(int64_t)kb_random_next(random) * 0x1p-70F;
            set_pair(t, dense, row, scale, (float)(int64_t)kb_random_next(random) * 0x1p-63F);
        }
    }
}

static void fill_values(const bag_terms *t, void *const *dense, limits most, kb_random *random) {
    const int64_t count = t->rows * t->width;
    if (t->type == KB_U8) {
        fill_bytes(dense[BAG_TABLE], count, random);
        fill_pairs(t, dense, most.value, random);
    } else if (t->type == KB_F32) {
        fill_f32(dense[BAG_TABLE], count, most.value, random);
    } else {
        fill_halves(t->type, dense[BAG_TABLE], count, most.value, random);
    }
    if (t->type != KB_U8) {
        kb_keep_last_nonzero(t->type, dense[BAG_TABLE], count);
    }
    if (t->weight_count) {
        fill_f32(dense[BAG_WEIGHTS], t->weight_count, most.weight, random);
    }
}

/* As large as they can be while every partial sum stays within 2^24. A mean is never exact. */
static bool choose_exact_limits(const bag_terms *t, limits *most) {
    const int64_t longest = t->longest < t->total ? t->longest : t->total;
    /* A bag that keeps naming the same few rows may have terms of just one sign. */
    const bool varied = !t->zipf && t->rows > KB_MANY_TERMS;
    const int64_t term =
        varied ? (int64_t)kb_exact_term_limit(0x1p24, (double)longest) : (1 << 24) / (longest ? longest : 1);
    const int64_t least = t->type == KB_U8 ? 512 : 1;
    const int64_t held = t->type == KB_F16 ? 2048 : t->type == KB_BF16 ? 256 : term;
    if (t->mean || term < least) {
        return false;
    }
    most->weight = t->weight_count ? (int64_t)sqrt((double)term / (double)least) : 1;
    most->value = term / most->weight < held ? term / most->weight : held;
    return true;
}

/* The guards can only catch a stray read beside the first or last row if those are read. */
static void name_outer_rows(const bag_terms *t, void *indices, kb_random *random) {
    const int64_t place = kb_random_tail_or_any(random, t->total);
    kb_bag_set_whole(t, indices, (place + 1) % t->total, 0);
    kb_bag_set_whole(t, indices, place, t->rows - 1);
}

/* In a u8 table, the value becomes the row's scale or its bias. */
static void plant(const bag_terms *t, void *const *dense, int64_t place, double value, kb_random *random) {
    const int64_t row = bag_whole_at(t, dense[BAG_INDICES], place);
    if (t->type != KB_U8) {
        kb_element_set(t->type, dense[BAG_TABLE], row * t->dim + kb_random_tail_or_any(random, t->dim),
                       value);
    } else if (kb_random_next(random) & 1) {
        set_pair(t, dense, row, (float)value, 0.25F);
    } else {
        set_pair(t, dense, row, 0, (float)value);
    }
}

/* Where one bag's indices start, given one of their places. */
static int64_t start_of_bag(const bag_terms *t, const void *offsets, int64_t place) {
    int64_t bag = 0;
    while (bag_whole_at(t, offsets, bag + 1) <= place) {
        bag++;
    }
    return bag_whole_at(t, offsets, bag);
}

static void set_weight(const bag_terms *t, void *const *dense, int64_t place, float value) {
    if (t->weighting == KB_WEIGHTS_POSITIONAL) {
        place -= start_of_bag(t, dense[BAG_OFFSETS], place);
    }
    if (t->weight_count) {
        ((float *)dense[BAG_WEIGHTS])[place] = value;
    }
}

static void plant_non_finite(const bag_terms *t, void *const *dense, kb_random *random) {
    static const float specials[] = {NAN, INFINITY, -INFINITY};
    const int64_t first = kb_random_below(random, 3);
    for (int i = 0; i < 3; i++) {
        const int64_t place = kb_random_tail_or_any(random, t->total);
        plant(t, dense, place, specials[(first + i) % 3], random);
        if (i == 0) {
            /* A kernel that skips zero weights loses the NaN of this product. */
            set_weight(t, dense, place, 0);
        }
    }
}

/* No bag names row 0, which is all NaN: a kernel must not pad a bag with it, even with a weight of 0. */
static void poison_first_row(const bag_terms *t, void *const *dense) {
    for (int64_t at = 0; at < t->total; at++) {
        if (bag_whole_at(t, dense[BAG_INDICES], at) == 0) {
            kb_bag_set_whole(t, dense[BAG_INDICES], at, 1);
        }
    }
    if (t->type == KB_U8) {
        set_pair(t, dense, 0, NAN, NAN);
    }
    for (int64_t column = 0; column < t->dim && t->type != KB_U8; column++) {
        kb_element_set(t->type, dense[BAG_TABLE], column, NAN);
    }
}

static void plant_extremes(const bag_terms *t, void *const *dense, kb_random *random) {
    /* f16's denormals are normal in f32, and must not be flushed. 2^80 leaves any sum far from overflow. */
    static const double of_f16[] = {65504, -0x3ffp-24, 0x1p-24, -0.0};
    static const double of_others[] = {0x1.2p80, -0x1.2p-80, FLT_MIN / 4, -0.0};
    if (t->rows > 1) {
        poison_first_row(t, dense);
    }
    for (int i = 0; i < 4; i++) {
        plant(t, dense, kb_random_tail_or_any(random, t->total), (t->type == KB_F16 ? of_f16 : of_others)[i],
              random);
    }
    /* One positional weight would hide every bag. On a u8 row, an infinite one has no single result. */
    if (t->weighting == KB_WEIGHTS_PER_INDEX && t->bags > 1) {
        const bool infinite = t->type != KB_U8 && kb_random_next(random) & 1;
        set_weight(t, dense, kb_random_below(random, t->total), infinite ? -INFINITY : NAN);
    }
}

static int rounds_of(const bag_terms *t, kb_fill kind) {
    if (kind == KB_FILL_RANDOM || kind == KB_FILL_EXACT) {
        return 1;
    }
    return t->total == 0 || t->dim == 0 ? 0 : kind == KB_FILL_INVALID ? BAG_SPOILT_ROUNDS : 2;
}

bool kb_bag_fill(const kb_fill_job *job) {
    const bag_terms t = kb_bag_terms_of(job->values);
    limits most = {0, 0};
    if (job->round >= rounds_of(&t, job->kind) ||
        (job->kind == KB_FILL_EXACT && !choose_exact_limits(&t, &most))) {
        return false;
    }
    const bool only_for_timing = !job->dense[BAG_TABLE];
    if (!only_for_timing || t.random_lengths) {
        kb_bag_draw_offsets(&t, job->dense[BAG_OFFSETS], job->random);
    }
    kb_bag_draw_indices(&t, job->dense[BAG_INDICES], job->random);
    if (only_for_timing) {
        return true; /* such sets must not keep naming the outer rows */
    }
    fill_values(&t, job->dense, most, job->random);
    if (t.total > 0) {
        name_outer_rows(&t, job->dense[BAG_INDICES], job->random);
    }
    if (job->kind == KB_FILL_EXACT && t.total > 0) {
        /* That row doesn't end in 0. */
        kb_bag_set_whole(&t, job->dense[BAG_INDICES], t.total - 1, t.rows - 1);
    } else if (job->kind == KB_FILL_INVALID) {
        kb_bag_spoil_index(&t, job->round, job->dense[BAG_INDICES], job->random);
    } else if (job->kind == KB_FILL_SPECIAL && job->round == 0) {
        plant_non_finite(&t, job->dense, job->random);
    } else if (job->kind == KB_FILL_SPECIAL) {
        kb_bag_empty_some(&t, job->dense[BAG_OFFSETS], job->random);
        plant_extremes(&t, job->dense, job->random);
    }
    return true;
}
