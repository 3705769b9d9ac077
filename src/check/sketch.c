#include "check/sketch.h"

#include "tensor/window.h"

void kb_sketch_set(kb_sketch *sketch, int field, kb_sketch_rule rule, int64_t whole) {
    sketch->rules[field] = rule;
    sketch->values[field].whole = whole;
}

/* Such a stride fails for what it is, not for how much longer than a row it is. */
static bool is_whole_pages(int64_t stride, int64_t tight) {
    return stride % 4096 == 0 && stride / 2 > tight;
}

kb_sketch kb_sketch_of(const kb_case *problem) {
    kb_sketch sketch = {.family = problem->family, .threads = problem->threads};
    for (int i = 0; i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const int64_t whole = problem->values[i].whole;
        kb_value usual;
        if (kb_field_default(field, problem->values, &usual) && usual.whole == whole) {
            continue;
        }
        if (field->role == KB_STRIDE && !is_whole_pages(whole, usual.whole)) {
            kb_sketch_set(&sketch, i, KB_PADDED, whole - usual.whole);
        } else {
            kb_sketch_set(&sketch, i, KB_AT_VALUE, whole);
        }
    }
    return sketch;
}

bool kb_sketch_finish(const kb_sketch *sketch, kb_case *problem) {
    *problem = (kb_case){.family = sketch->family, .threads = sketch->threads, .count = 1};
    for (int i = 0; i < sketch->family->field_count; i++) {
        const kb_field *field = &sketch->family->fields[i];
        const int64_t given = sketch->values[i].whole;
        kb_value *value = &problem->values[i];
        if (sketch->rules[i] == KB_AT_VALUE) {
            *value = sketch->values[i];
        } else if (!kb_field_default(field, problem->values, value)) {
            return false;
        } else if (sketch->rules[i] != KB_AT_DEFAULT) {
            const int64_t start =
                sketch->rules[i] == KB_ROUNDED ? kb_round_up(value->whole, given) : value->whole;
            if (__builtin_add_overflow(start, given, &value->whole)) {
                return false;
            }
        }
        if (field->type == KB_FIELD_INT && (value->whole < field->min || value->whole > field->max)) {
            return false;
        }
    }
    kb_error ignored;
    return kb_case_validate(problem, &ignored);
}
