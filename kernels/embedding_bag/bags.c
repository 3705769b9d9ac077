/* The indices and offsets of embedding_bag: drawn, spoilt, or checked where a user gives them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "definition.h"
#include "kbench/sizes.h"

void kb_bag_set_whole(const bag_terms *t, void *array, int64_t at, int64_t value) {
    if (t->index_type == KB_S32) {
        ((int32_t *)array)[at] = (int32_t)value;
    } else {
        ((int64_t *)array)[at] = value;
    }
}

/* While they are being chosen, the lengths of the bags lie in offsets[1] and on. */
static int64_t length_of(const bag_terms *t, const void *lengths, int64_t bag) {
    return bag_whole_at(t, lengths, bag + 1);
}

static void add_to_length(const bag_terms *t, void *lengths, int64_t bag, int64_t more) {
    kb_bag_set_whole(t, lengths, bag + 1, length_of(t, lengths, bag) + more);
}

static void move_indices(const bag_terms *t, void *lengths, int64_t from, int64_t to, int64_t count) {
    add_to_length(t, lengths, from, -count);
    add_to_length(t, lengths, to, count);
}

static int64_t movable(const bag_terms *t, const void *lengths, int64_t from, int64_t to) {
    return kb_min(length_of(t, lengths, from), t->longest - length_of(t, lengths, to));
}

static void lengths_to_offsets(const bag_terms *t, void *lengths) {
    kb_bag_set_whole(t, lengths, 0, 0);
    for (int64_t bag = 0; bag < t->bags; bag++) {
        add_to_length(t, lengths, bag, bag_whole_at(t, lengths, bag));
    }
}

/* The total is fixed, since it is a tensor's shape. So random lengths start equal, and pairs of bags then
 * share their indices anew, which soon makes every set of lengths with that total equally likely. */
void kb_bag_draw_offsets(const bag_terms *t, void *offsets, kb_random *random) {
    for (int64_t bag = 0; bag < t->bags; bag++) {
        kb_bag_set_whole(t, offsets, bag + 1, t->total / t->bags + (bag < t->total % t->bags));
    }
    for (int64_t step = 0; t->random_lengths && t->bags > 1 && step < 2 * t->bags; step++) {
        const int64_t one = step % t->bags,
                      other = (one + kb_random_between(random, 1, t->bags - 1)) % t->bags;
        const int64_t count =
            kb_random_between(random, -movable(t, offsets, other, one), movable(t, offsets, one, other));
        move_indices(t, offsets, one, other, count);
    }
    lengths_to_offsets(t, offsets);
}

void kb_bag_empty_some(const bag_terms *t, void *offsets, kb_random *random) {
    for (int64_t bag = t->bags - 1; bag >= 0; bag--) {
        add_to_length(t, offsets, bag, -bag_whole_at(t, offsets, bag));
    }
    const int64_t emptied[] = {t->bags - 1, 0, kb_random_below(random, t->bags)};
    for (int i = 0; i < 3; i++) {
        for (int64_t to = 0; to < t->bags; to++) {
            if (to != emptied[0] && to != emptied[i] && to != emptied[i / 2]) {
                move_indices(t, offsets, emptied[i], to, movable(t, offsets, emptied[i], to));
            }
        }
    }
    lengths_to_offsets(t, offsets);
}

static double fraction(kb_random *random) {
    return (double)(kb_random_next(random) >> 11) * 0x1p-53;
}

/* A log-uniform draw gives rank k the weight log(1 + 1/k), and rejection turns that into 1/k. */
static int64_t zipf_rank(int64_t rows, double log_range, kb_random *random) {
    for (;;) {
        const double rank = floor(exp(fraction(random) * log_range));
        if (rank <= (double)rows && fraction(random) * rank * log1p(1 / rank) <= M_LN2) {
            return (int64_t)rank;
        }
    }
}

void kb_bag_draw_indices(const bag_terms *t, void *indices, kb_random *random) {
    /* A prime, so it scatters the popular rows over the table, and to the same places in every draw. */
    const uint64_t scatter = 2654435761;
    const double log_range = t->zipf ? log1p((double)t->rows) : 0;
    for (int64_t at = 0; at < t->total; at++) {
        const uint64_t drawn =
            t->zipf ? (uint64_t)zipf_rank(t->rows, log_range, random) * scatter : kb_random_next(random);
        kb_bag_set_whole(t, indices, at, (int64_t)(drawn % (uint64_t)t->rows));
    }
}

void kb_bag_spoil_index(const bag_terms *t, int round, void *indices, kb_random *random) {
    /* Those with a row added look valid once they are cut to 32 bits, or multiplied by a row's size. */
    const int64_t row = kb_random_below(random, t->rows);
    const int64_t wide[BAG_SPOILT_ROUNDS] = {t->rows, -1, (t->rows | UINT32_MAX) + 1 + row, INT64_MIN + row};
    const int64_t narrow[BAG_SPOILT_ROUNDS] = {t->rows, -1, INT32_MAX, INT32_MIN + row};
    const int64_t places[] = {t->total - 1, 0, kb_random_below(random, t->total)};
    /* Each case tries every value and every place. Its sizes choose how they pair up. */
    const int64_t place = places[(round + t->rows % 3 + t->dim % 3) % 3];
    kb_bag_set_whole(t, indices, place, (t->index_type == KB_S32 ? narrow : wide)[round]);
}

static bool accepts_offsets(const bag_terms *t, const void *offsets, char *why, size_t why_size) {
    const int64_t first = bag_whole_at(t, offsets, 0), last = bag_whole_at(t, offsets, t->bags);
    if (first != 0) {
        snprintf(why, why_size, "offsets[0] is %" PRId64 ", but must be 0", first);
        return false;
    }
    if (last != t->total) {
        snprintf(why, why_size,
                 "offsets ends with %" PRId64 ", but must end with the number of indices, %" PRId64
                 " (as with PyTorch's include_last_offset)",
                 last, t->total);
        return false;
    }
    for (int64_t bag = 0; bag < t->bags; bag++) {
        const int64_t start = bag_whole_at(t, offsets, bag), end = bag_whole_at(t, offsets, bag + 1);
        if (end < start || end > t->total) {
            snprintf(why, why_size,
                     "offsets[%" PRId64 "] is %" PRId64 ", but must lie between the one before it, %" PRId64
                     ", and the number of indices, %" PRId64,
                     bag + 1, end, start, t->total);
            return false;
        }
        if (end - start > t->longest) {
            snprintf(why, why_size, "bag %" PRId64 " has %" PRId64 " indices, but %s is %" PRId64, bag,
                     end - start,
                     t->weighting == KB_WEIGHTS_POSITIONAL ? "the number of weights" : "longest_bag",
                     t->longest);
            return false;
        }
    }
    return true;
}

bool kb_bag_accepts(const kb_value *values, const void *const *dense, char *why, size_t why_size) {
    const bag_terms t = kb_bag_terms_of(values);
    for (int64_t at = 0; at < t.total; at++) {
        const int64_t row = bag_whole_at(&t, dense[BAG_INDICES], at);
        if (row < 0 || row >= t.rows) {
            snprintf(why, why_size,
                     "indices[%" PRId64 "] is %" PRId64 ", but the table has rows 0 to %" PRId64, at, row,
                     t.rows - 1);
            return false;
        }
    }
    return accepts_offsets(&t, dense[BAG_OFFSETS], why, why_size);
}
