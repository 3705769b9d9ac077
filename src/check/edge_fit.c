#include "check/edge_fit.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "family/calls.h"
#include "family/registry.h"
#include "tensor/layout.h"

static void add_pick(kb_menu *menu, int field, kb_case_builder_rule rule, int64_t whole) {
    KB_APPEND(menu->items, menu->count, (kb_pick){field, rule, {.whole = whole}});
}

static bool add_setting(kb_menu *menu, const kb_family *family, int index, kb_error *error) {
    const kb_field *field = &family->fields[index];
    if (field->type == KB_FIELD_CHAIN) {
        add_pick(menu, index, KB_AT_VALUE, 0);
    }
    for (int64_t i = 0; field->type == KB_FIELD_BOOL ? i < 2 : field->words && field->words[i]; i++) {
        add_pick(menu, index, KB_AT_VALUE, i + (field->type == KB_FIELD_CHAIN));
    }
    kb_strings texts = {0};
    kb_strings_split(&texts, field->edge_values ? field->edge_values : "", " ");
    bool valid = true;
    for (size_t i = 0; i < texts.count && valid; i++) {
        kb_value value = {0};
        valid = kb_field_parse(field, texts.items[i], &value, error);
        add_pick(menu, index, KB_AT_VALUE, value.whole);
    }
    kb_strings_free(&texts);
    return valid;
}

bool kb_menu_read(const kb_family *family, kb_menu *menu, kb_error *error) {
    for (int i = 0; i < family->field_count; i++) {
        if (family->fields[i].role == KB_STRIDE) {
            add_pick(menu, i, KB_AT_DEFAULT, 0);
            add_pick(menu, i, KB_PADDED, 3);
            add_pick(menu, i, KB_ROUNDED, 16);
        } else if (family->fields[i].role == KB_SETTING && !add_setting(menu, family, i, error)) {
            return false;
        }
    }
    for (int threads = 1; threads <= 4; threads++) {
        add_pick(menu, -1, KB_AT_VALUE, threads);
    }
    return true;
}

void kb_pick_apply(kb_case_builder *builder, const kb_pick *chosen) {
    if (chosen->field < 0) {
        builder->threads = (int)chosen->value.whole;
    } else {
        kb_case_builder_set(builder, chosen->field, chosen->rule, chosen->value.whole);
    }
}

kb_case_builder kb_menu_draw(const kb_menu *menu, kb_random *random, kb_case_builder builder) {
    for (size_t first = 0, end = 0; first < menu->count; first = end) {
        while (end < menu->count && menu->items[end].field == menu->items[first].field) {
            end++;
        }
        const int64_t count = (int64_t)(end - first),
                      drawn = kb_random_between(random, 0, count + count / 3 - 1);
        kb_pick_apply(&builder, &menu->items[first + (size_t)(drawn < count ? drawn : 0)]);
    }
    return builder;
}

enum {
    LARGEST_BLOCK = 256, /* of quantised values that share a scale */
    /* Rows this many bytes apart each take a mapping of their own, which is slow. */
    SPARSE_GAP = 4096,
    MOST_SPARSE_ROWS = 1024,
};

double kb_sweep_scale(const kb_case_builder *plain) {
    double volume = 1, largest = 1;
    for (int i = 0; i < plain->family->field_count; i++) {
        volume *= plain->family->fields[i].role == KB_AXIS ? KB_PROBED_LENGTH : 1;
    }
    kb_case problem;
    if (!kb_case_builder_finish(plain, &problem)) {
        return 1.0 / KB_PROBED_LENGTH;
    }
    kb_tensor tensors[KB_MAX_TENSORS];
    for (int i = kb_family_describe(plain->family, problem.values, tensors) - 1; i >= 0; i--) {
        largest = fmax(largest, (double)kb_tensor_elements(&tensors[i]));
    }
    return fmin(1, volume / largest / KB_PROBED_LENGTH);
}

/* Lengths that are too long wrap round, so that they still differ. */
static int64_t in_range(const kb_field *field, int64_t length) {
    const int64_t least = kb_max(field->min, 0);
    return length > field->max && field->max >= least ? least + length % (field->max - least + 1)
           : length < least                           ? least + length
                                                      : length;
}

/* The longest axis that can be halved and is no longer than `most`, or NULL. */
static int64_t *longest_axis(kb_case_builder *builder, int64_t most) {
    int64_t *longest = NULL;
    for (int i = 0; i < builder->family->field_count; i++) {
        const kb_field *field = &builder->family->fields[i];
        int64_t *length = &builder->values[i].whole;
        if (field->role == KB_AXIS && *length / 2 >= kb_max(field->min, 1) && *length <= most &&
            (!longest || *length > *longest)) {
            longest = length;
        }
    }
    return longest;
}

/* One that is far longer than the rest is what the case is about, so it comes last. */
static int64_t *axis_to_halve(kb_case_builder *builder) {
    int64_t *longest = longest_axis(builder, INT64_MAX);
    int64_t *next = longest ? longest_axis(builder, *longest - 1) : NULL;
    return next && *next < *longest / 8 ? next : longest;
}

static bool is_small_enough(const kb_case *problem, double volume) {
    const kb_work work = kb_family_work(problem->family, problem->values);
    kb_tensor tensors[KB_MAX_TENSORS];
    for (int i = kb_family_describe(problem->family, problem->values, tensors) - 1; i >= 0; i--) {
        const kb_runs runs = kb_runs_of(&tensors[i]);
        if (runs.count > MOST_SPARSE_ROWS && runs.span / runs.count > runs.bytes + SPARSE_GAP) {
            return false;
        }
    }
    return work.operations <= 10 * volume && work.bytes <= 4 * volume;
}

/* A family that takes only whole blocks would otherwise have almost no long case. */
static bool finish_in_blocks(kb_case_builder builder, kb_case *problem) {
    if (kb_case_builder_finish(&builder, problem)) {
        return true;
    }
    bool rounded = false;
    for (int i = 0; i < builder.family->field_count; i++) {
        int64_t *length = &builder.values[i].whole;
        if (builder.family->fields[i].role == KB_AXIS && *length > LARGEST_BLOCK) {
            *length -= *length % LARGEST_BLOCK;
            rounded = true;
        }
    }
    return rounded && kb_case_builder_finish(&builder, problem);
}

bool kb_sweep_finish(kb_case_builder builder, double volume, kb_case *problem) {
    for (int i = 0; i < builder.family->field_count; i++) {
        if (builder.family->fields[i].role == KB_AXIS) {
            builder.values[i].whole = in_range(&builder.family->fields[i], builder.values[i].whole);
        }
    }
    while (finish_in_blocks(builder, problem)) {
        int64_t *longest = axis_to_halve(&builder);
        if (!longest || is_small_enough(problem, volume)) {
            return true;
        }
        *longest /= 2;
    }
    return false;
}

static bool finish_with_others_at(kb_case_builder builder, int axis, int64_t others, kb_case *problem) {
    for (int i = 0; i < builder.family->field_count; i++) {
        if (builder.family->fields[i].role == KB_AXIS && i != axis) {
            builder.values[i].whole =
                kb_min(kb_max(others, builder.family->fields[i].min), builder.family->fields[i].max);
        }
    }
    return finish_in_blocks(builder, problem);
}

bool kb_sweep_stretch(kb_case_builder builder, int axis, int64_t length, int64_t least, kb_case *problem) {
    /* Room for four f32 tensors of that length. */
    const double volume = 4 * (double)length;
    for (; length - 1 > least; length = length / 2 + 1) {
        builder.values[axis].whole = length;
        bool valid = false;
        for (int64_t others = 1;
             others <= LARGEST_BLOCK && !valid && length <= builder.family->fields[axis].max; others *= 2) {
            valid = finish_with_others_at(builder, axis, others, problem);
        }
        if (valid && is_small_enough(problem, volume)) {
            return true;
        }
    }
    return false;
}

bool kb_sweep_has(const kb_cases *cases, size_t first, const kb_case *problem) {
    for (size_t i = first; i < cases->count; i++) {
        bool same = cases->items[i].threads == problem->threads;
        for (int field = 0; field < problem->family->field_count && same; field++) {
            same = cases->items[i].values[field].whole == problem->values[field].whole;
        }
        if (same) {
            return true;
        }
    }
    return false;
}

/* A derived default that follows other fields doesn't count. */
static bool is_varied(const kb_case *cases, size_t count, int index) {
    const kb_field *field = &cases->family->fields[index];
    for (size_t i = 0; i < count; i++) {
        kb_value usual = cases->values[index];
        if ((field->derive && !kb_field_default(field, cases[i].values, &usual)) ||
            usual.whole != cases[i].values[index].whole) {
            return true;
        }
    }
    return false;
}

static const char *advice_for(const kb_field *field) {
    if (field->role != KB_SETTING) {
        return "its min and max, or the family's validate, leave it one value";
    }
    switch (field->type) {
    case KB_FIELD_INT:
        return "give it .role = KB_STRIDE or KB_AXIS, or some .edge_values";
    case KB_FIELD_REAL:
    case KB_FIELD_SHAPE:
        return "give it some .edge_values";
    default:
        return "no other value makes a valid case";
    }
}

/* The values past the last field are 0, and 1 is safe as a flag, an index or a length. */
static bool shapes_tensors(const kb_case *problem, int index) {
    kb_case changed = *problem;
    changed.values[index].whole = 1;
    kb_tensor before[KB_MAX_TENSORS], after[KB_MAX_TENSORS];
    const int count = kb_family_describe(problem->family, problem->values, before);
    bool same = count == kb_family_describe(problem->family, changed.values, after);
    for (int i = 0; i < count && same; i++) {
        same = before[i].type == after[i].type &&
               memcmp(before[i].shape, after[i].shape, sizeof before[i].shape) == 0 &&
               memcmp(before[i].strides, after[i].strides, sizeof before[i].strides) == 0;
    }
    return !same;
}

bool kb_sweep_review(const kb_case *cases, size_t count, kb_error *error) {
    const kb_family *family = cases->family;
    if (!kb_plugin_family_of(family)) {
        return true;
    }
    for (int i = family->field_count; i < KB_MAX_FIELDS; i++) {
        if (shapes_tensors(&cases[count - 1], i)) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "the describe function of family %s reads values[%d], but its field_count is %d",
                           family->name, i, family->field_count);
        }
    }
    for (int i = 0; i < family->field_count; i++) {
        const kb_field *field = &family->fields[i];
        if (field->role != KB_FIXED && !is_varied(cases, count, i)) {
            kb_note("the sweep of %s never varies %s: %s (.role = KB_FIXED says that this is meant)",
                    family->name, field->name, advice_for(field));
        }
    }
    return true;
}
