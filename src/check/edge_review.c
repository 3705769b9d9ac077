#include "check/edge_review.h"

#include <string.h>

#include "family/calls.h"
#include "registry.h"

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
