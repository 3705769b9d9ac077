#include "check/edge_fit.h"

#include "family/calls.h"
#include "tensor/layout.h"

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
static int64_t *longest_axis(kb_case_builder *case_builder, int64_t most) {
    int64_t *longest = NULL;
    for (int i = 0; i < case_builder->family->field_count; i++) {
        const kb_field *field = &case_builder->family->fields[i];
        int64_t *length = &case_builder->values[i].whole;
        if (field->role == KB_AXIS && *length / 2 >= kb_max(field->min, 1) && *length <= most &&
            (!longest || *length > *longest)) {
            longest = length;
        }
    }
    return longest;
}

/* One that is far longer than the rest is what the case is about, so it comes last. */
static int64_t *axis_to_halve(kb_case_builder *case_builder) {
    int64_t *longest = longest_axis(case_builder, INT64_MAX);
    int64_t *next = longest ? longest_axis(case_builder, *longest - 1) : NULL;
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
static bool finish_in_blocks(kb_case_builder case_builder, kb_case *problem) {
    if (kb_case_builder_finish(&case_builder, problem)) {
        return true;
    }
    bool rounded = false;
    for (int i = 0; i < case_builder.family->field_count; i++) {
        int64_t *length = &case_builder.values[i].whole;
        if (case_builder.family->fields[i].role == KB_AXIS && *length > LARGEST_BLOCK) {
            *length -= *length % LARGEST_BLOCK;
            rounded = true;
        }
    }
    return rounded && kb_case_builder_finish(&case_builder, problem);
}

bool kb_sweep_finish(kb_case_builder case_builder, double volume, kb_case *problem) {
    for (int i = 0; i < case_builder.family->field_count; i++) {
        if (case_builder.family->fields[i].role == KB_AXIS) {
            case_builder.values[i].whole =
                in_range(&case_builder.family->fields[i], case_builder.values[i].whole);
        }
    }
    while (finish_in_blocks(case_builder, problem)) {
        int64_t *longest = axis_to_halve(&case_builder);
        if (!longest || is_small_enough(problem, volume)) {
            return true;
        }
        *longest /= 2;
    }
    return false;
}

static bool finish_with_others_at(kb_case_builder case_builder, int axis, int64_t others, kb_case *problem) {
    for (int i = 0; i < case_builder.family->field_count; i++) {
        if (case_builder.family->fields[i].role == KB_AXIS && i != axis) {
            case_builder.values[i].whole = kb_min(kb_max(others, case_builder.family->fields[i].min),
                                                  case_builder.family->fields[i].max);
        }
    }
    return finish_in_blocks(case_builder, problem);
}

bool kb_sweep_stretch(kb_case_builder case_builder, int axis, int64_t length, int64_t least,
                      kb_case *problem) {
    /* Room for four f32 tensors of that length. */
    const double volume = 4 * (double)length;
    for (; length - 1 > least; length = length / 2 + 1) {
        case_builder.values[axis].whole = length;
        bool valid = false;
        for (int64_t others = 1;
             others <= LARGEST_BLOCK && !valid && length <= case_builder.family->fields[axis].max;
             others *= 2) {
            valid = finish_with_others_at(case_builder, axis, others, problem);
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
