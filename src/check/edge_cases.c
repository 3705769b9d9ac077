#include "check/edge_cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "check/edge_fit.h"
#include "definitions.h"
#include "family/registry.h"
#include "kbench/family.h"

/* How far the edge sweep goes at each level. */

/* Volumes are products of the axes' lengths. */
typedef struct effort {
    int64_t every_length_to; /* normal: past two unrolled rows of four 512-bit vectors */
    int64_t longest_axis;
    double long_volume, large_volume, flat_volume;
    int small_cases, large_cases, gap_cases;
    int draws;         /* cases with random settings, for each one with the defaults */
    bool all_pairs;    /* of settings, each in a case of its own */
    int widest_vector; /* in elements: every setting of a plugin's family meets every remainder by this */
} effort;

static const effort efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {18, 1 << 10, 5e4, 1e6, 1e4, 60, 4, 2, 1, false, 0},
    [KB_LEVEL_NORMAL] = {130, 1 << 14, 2e5, 2e7, 2.1e6, 400, 18, 10, 1, true, 64},
    [KB_LEVEL_LONG] = {520, 1 << 14, 2e7, 4e8, 3.4e7, 8000, 120, 100, 4, true, 256},
};

const char *const kb_level_names[KB_LEVEL_COUNT + 1] = {"quick", "normal", "long", NULL};

typedef struct sweeper {
    const kb_family *family;
    const effort *effort;
    kb_random random;
    kb_cases *cases;
    size_t first_case;
    double scale;       /* of the effort's volumes */
    double most_volume; /* of the cases being added */
    int axes[KB_MAX_FIELDS], axis_count;
    kb_menu menu;
} sweeper;

/* Default settings, or the first choice where there is none, and each axis of a random length. */
static kb_case_builder sized(sweeper *self, int64_t least, int64_t most) {
    kb_case_builder builder = {.family = self->family, .threads = 1};
    for (size_t i = self->menu.count; i-- > 0;) {
        if (self->menu.items[i].field >= 0 && !self->family->fields[self->menu.items[i].field].fallback) {
            kb_pick_apply(&builder, &self->menu.items[i]);
        }
    }
    for (int i = 0; i < self->axis_count; i++) {
        kb_case_builder_set(&builder, self->axes[i], KB_AT_VALUE,
                            kb_random_between(&self->random, least, most));
    }
    return builder;
}

static kb_case_builder shuffled(sweeper *self, kb_case_builder builder) {
    return kb_menu_draw(&self->menu, &self->random, builder);
}

static void emit(sweeper *self, kb_case_builder builder) {
    kb_case problem;
    /* With few axes, most small cases would come up again and again. */
    if (kb_sweep_finish(builder, self->most_volume, &problem) &&
        (self->axis_count > 2 || !kb_sweep_has(self->cases, self->first_case, &problem))) {
        KB_APPEND(self->cases->items, self->cases->count, problem);
    }
}

/* With the defaults too, since many a first kernel supports nothing else. */
static void emit_plain_and_shuffled(sweeper *self, kb_case_builder builder) {
    emit(self, builder);
    for (int i = 0; i < self->effort->draws; i++) {
        emit(self, shuffled(self, builder));
    }
}

/* Every mix of axes that are 0, 1 or longer; then each setting with each axis at 0 and at 1. */
static void sweep_degenerate(sweeper *self) {
    const int64_t mixes = (int64_t)fmin(pow(3, self->axis_count), 81);
    for (int64_t mix = 0; mix < mixes; mix++) {
        kb_case_builder builder = sized(self, 2, 37);
        for (int64_t i = 0, rest = mix; i < self->axis_count; i++, rest /= 3) {
            if (rest % 3) {
                kb_case_builder_set(&builder, self->axes[i], KB_AT_VALUE, 2 - rest % 3);
            }
        }
        emit_plain_and_shuffled(self, builder);
    }
    for (size_t i = 0; i < self->menu.count * (size_t)self->axis_count * 2 && self->effort->all_pairs; i++) {
        kb_case_builder builder = sized(self, 2, 37);
        kb_pick_apply(&builder, &self->menu.items[i / 2 % self->menu.count]);
        kb_case_builder_set(&builder, self->axes[i / 2 / self->menu.count], KB_AT_VALUE, (int64_t)(i % 2));
        emit(self, builder);
    }
}

/* Corners of tiles: every axis is short at once. Some are round, for kernels that take only whole tiles. */
static void sweep_small(sweeper *self) {
    for (int i = 0; i < self->effort->small_cases; i++) {
        kb_case_builder builder = sized(self, 1, i % 8 == 0 ? 2 + i % 3 : i % 2 ? 8 : 17);
        for (int axis = 0; axis < self->axis_count && i % 8 == 0; axis++) {
            builder.values[self->axes[axis]].whole *= i % 48 == 0 ? 48 : 8 << i / 8 % 3;
        }
        emit(self, i % 16 < 3 ? builder : shuffled(self, builder));
    }
}

static bool is_plainest(const sweeper *self, size_t index) {
    return index == 0 || self->menu.items[index - 1].field != self->menu.items[index].field;
}

/* Each setting alone, and each two together. The rest stay at their defaults, which covers those pairs. */
static void sweep_pairs(sweeper *self) {
    for (size_t first = 0; first < self->menu.count; first++) {
        for (size_t second = first; second < (self->effort->all_pairs ? self->menu.count : first + 1);
             second++) {
            const bool distinct = self->menu.items[first].field != self->menu.items[second].field;
            if (first == second || (distinct && !is_plainest(self, first) && !is_plainest(self, second))) {
                kb_case_builder builder = sized(self, 17, 39);
                kb_pick_apply(&builder, &self->menu.items[first]);
                kb_pick_apply(&builder, &self->menu.items[second]);
                emit(self, builder);
            }
        }
    }
}

/* One axis has this length, and the others share what is left of the volume. */
static kb_case_builder with_length(sweeper *self, int axis, int64_t length) {
    const double share = pow(self->scale * self->effort->long_volume / (double)(length + 1),
                             1 / fmax(1, self->axis_count - 1));
    const int64_t most = (int64_t)fmax(3, fmin(share, length > self->effort->every_length_to ? 75 : 37));
    kb_case_builder builder = sized(self, most / 3 + 1, most);
    kb_case_builder_set(&builder, axis, KB_AT_VALUE, length);
    return builder;
}

static void emit_length(sweeper *self, int axis, int64_t length) {
    emit_plain_and_shuffled(self, with_length(self, axis, length));
}

/* Every length up to a point; then around 2^n and 3 * 2^n, where tiles and cache blocks end, and at a
 * random length in between, for blocks of other sizes. */
static void sweep_lengths(sweeper *self) {
    for (int64_t length = 2; length <= self->effort->every_length_to; length++) {
        for (int i = 0; i < self->axis_count; i++) {
            emit_length(self, self->axes[i], length);
        }
    }
    for (int64_t edge = 16; edge <= self->effort->longest_axis; edge = kb_next_edge(edge)) {
        for (int i = 0; i < self->axis_count && edge > self->effort->every_length_to; i++) {
            emit_length(self, self->axes[i], edge + 1);
            if (self->effort->all_pairs) {
                emit_length(self, self->axes[i], edge);
                /* The next has a ragged last block with other settings too. */
                emit(self, with_length(self, self->axes[i], edge - 1));
                emit_length(self, self->axes[i], kb_random_between(&self->random, edge * 3 / 4, edge - 2));
            }
        }
    }
}

/* Gaps of whole pages, which put a guard page after every row; and strides so long that offsets pass 2^31
 * or 2^32 within a few rows. Only the pages that hold rows take memory. */
static void sweep_gaps(sweeper *self, int field) {
    static const struct {
        int64_t length, stride;
    } sparse[] = {{3, 1 << 30}, {19, 1 << 28}, {5, 1 << 30}, {67, 1 << 26}};
    for (int i = 0; i < self->effort->gap_cases; i++) {
        kb_case_builder builder = i % 4 ? shuffled(self, sized(self, 2, 19)) : sized(self, 2, 19);
        kb_case_builder_set(&builder, field, KB_ROUNDED, 1 << 14);
        emit(self, builder);
    }
    for (size_t i = 0; i < (self->effort->all_pairs ? KB_COUNT(sparse) : 1); i++) {
        for (int draw = 0; draw <= (self->effort->all_pairs ? self->effort->draws : 0); draw++) {
            kb_case_builder builder = sized(self, sparse[i].length, sparse[i].length);
            builder = draw ? shuffled(self, builder) : builder;
            kb_case_builder_set(&builder, field, KB_AT_VALUE, sparse[i].stride);
            emit(self, builder);
        }
    }
}

/* Large enough for a library to leave its small-case paths and to use its threads. One axis in turn is
 * longer, so that it passes a cache block while the others fill whole tiles. */
static void sweep_large(sweeper *self) {
    const int64_t side =
        (int64_t)pow(self->scale * self->effort->large_volume, 1 / fmax(1, self->axis_count));
    for (int i = 0; i < self->effort->large_cases; i++) {
        const bool stretched = i / self->axis_count % 2;
        kb_case_builder builder =
            stretched ? sized(self, side / 3, side / 2) : sized(self, side * 2 / 3, side + side / 8);
        builder.values[self->axes[i % self->axis_count]].whole *= stretched ? 5 : 1;
        builder = i / self->axis_count / 2 % 3 || i % 2 ? shuffled(self, builder) : builder;
        builder.threads = 1 + i % 4;
        emit(self, builder);
    }
}

/* Every axis is long but one, which is 2: cache blocks end along two axes at once, and at the normal
 * level a tensor has a million elements. */
static void sweep_flat(sweeper *self) {
    const double area = self->scale * self->effort->flat_volume / 2;
    const int64_t side = (int64_t)pow(area, 1 / fmax(1, self->axis_count - 1));
    for (int i = 0; i < self->axis_count && self->axis_count > 2; i++) {
        kb_case_builder builder = sized(self, side + 1, side + side / 32 + 1);
        kb_case_builder_set(&builder, self->axes[i], KB_AT_VALUE, 2);
        emit(self, builder);
    }
}

/* One length with each pick alone, since a kernel may decline a mix. A pick that is not valid alone gets
 * random company. The other axes are short, but have several rows. */
static void emit_each_pick(sweeper *self, int axis, int64_t length) {
    const int64_t most = (int64_t)fmax(3, fmin(37, pow(400, 1 / fmax(1, self->axis_count - 1))));
    const kb_case_builder plain = sized(self, most / 2 + 1, most);
    const size_t first = self->cases->count;
    for (size_t i = 0; i < self->menu.count; i++) {
        kb_case problem;
        bool valid = false;
        for (int attempt = 0; attempt < 16 && !valid; attempt++) {
            kb_case_builder builder = attempt ? shuffled(self, sized(self, 2, most)) : plain;
            kb_pick_apply(&builder, &self->menu.items[i]);
            kb_case_builder_set(&builder, axis, KB_AT_VALUE, length);
            valid = kb_sweep_finish(builder, self->most_volume, &problem);
        }
        if (valid && !kb_sweep_has(self->cases, self->axis_count > 1 ? first : self->first_case, &problem)) {
            KB_APPEND(self->cases->items, self->cases->count, problem);
        }
    }
}

/* Each pick meets each remainder of each axis, after one whole vector if the axis can be that long. */
static void sweep_remainders(sweeper *self) {
    const int64_t width = self->effort->widest_vector;
    for (int i = 0; i < self->axis_count; i++) {
        const kb_field *field = &self->family->fields[self->axes[i]];
        const int64_t first = kb_max(kb_max(field->min, 1), kb_min(field->max, 2 * width) - width + 1);
        for (int64_t step = 0; step < width && step <= field->max - first; step++) {
            emit_each_pick(self, self->axes[i], first + step);
        }
    }
}

/* One axis at a time, with default settings, and the others as short as is valid. */
static void sweep_very_long(sweeper *self) {
    for (int i = 0; i < self->axis_count && self->effort->all_pairs; i++) {
        kb_case problem;
        if (kb_sweep_stretch(sized(self, 1, 1), self->axes[i], KB_PAST_2_24, self->effort->longest_axis,
                             &problem)) {
            problem.name = kb_copy(KB_VERY_LONG_NAME);
            KB_APPEND(self->cases->items, self->cases->count, problem);
        }
    }
}

static void sweep_table(sweeper *self) {
    sweeper probe = *self;
    const kb_case_builder plain = sized(&probe, KB_PROBED_LENGTH, KB_PROBED_LENGTH);
    self->scale = kb_sweep_scale(&plain);
    /* Other families would have many large cases where they should be small. */
    self->most_volume /= self->axis_count == 3 && self->scale == 1 ? 1 : 64;
    sweep_degenerate(self);
    sweep_small(self);
    sweep_pairs(self);
    sweep_lengths(self);
    for (int i = 0; i < self->family->field_count; i++) {
        if (self->family->fields[i].role == KB_STRIDE) {
            sweep_gaps(self, i);
        }
    }
    self->most_volume = self->effort->large_volume;
    /* A built-in family has more settings than that leaves time for. */
    if (kb_plugin_family_of(self->family)) {
        sweep_remainders(self);
    }
    sweep_large(self);
    sweep_flat(self);
    /* A built-in family lists its own, since it has to count their cost. */
    if (kb_plugin_family_of(self->family)) {
        sweep_very_long(self);
    }
}

bool kb_sweep(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases, kb_error *error) {
    sweeper self = {.family = family,
                    .effort = &efforts[level],
                    .random = {kb_random_at(seed, 1), 0},
                    .cases = cases,
                    .first_case = cases->count,
                    .most_volume = efforts[level].large_volume};
    for (int i = 0; i < family->field_count; i++) {
        if (family->fields[i].role == KB_AXIS) {
            self.axes[self.axis_count++] = i;
        }
    }
    const bool valid = kb_menu_read(family, &self.menu, error);
    if (valid && self.axis_count) {
        sweep_table(&self);
    } else if (valid && !family->draw_cases) {
        sweep_pairs(&self);
    }
    free(self.menu.items);
    if (!valid || !kb_add_own_cases(family, level, seed, cases, error)) {
        return false;
    }
    for (size_t i = self.first_case; i < cases->count; i++) {
        const char *name = cases->items[i].name ? cases->items[i].name : "";
        cases->items[i].once = strcmp(name, KB_VERY_LONG_NAME) == 0 || strcmp(name, KB_HUGE_NAME) == 0;
    }
    return cases->count > self.first_case ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "the edge sweep of %s has no valid case: give each required field that is no axis some "
                   "edge_values, or give the family a draw_cases",
                   family->name);
}
