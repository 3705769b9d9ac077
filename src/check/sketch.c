#include "check/sketch.h"

#include <string.h>

#include "spec/shape.h"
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

static bool is_set_as(const kb_sketch *sketch, int field, kb_field_type type) {
    return sketch->family->fields[field].type == type && sketch->rules[field] == KB_AT_VALUE;
}

int64_t kb_sketch_read(const kb_sketch *sketch, kb_knob knob) {
    const kb_value value = sketch->values[knob.field];
    if (!is_set_as(sketch, knob.field, KB_FIELD_SHAPE)) {
        return value.whole;
    }
    return knob.axis < value.shape->rank ? value.shape->lengths[value.shape->rank - 1 - knob.axis] : 0;
}

kb_sketch kb_sketch_turned(kb_sketch sketch, kb_knob knob, int64_t number) {
    const kb_field_type type = sketch.family->fields[knob.field].type;
    const int64_t before = kb_sketch_read(&sketch, knob);
    for (int i = 0; i < sketch.family->field_count; i++) {
        const bool follows = (knob.coupled || type == KB_FIELD_SHAPE) && is_set_as(&sketch, i, type) &&
                             kb_sketch_read(&sketch, (kb_knob){.field = i, .axis = knob.axis}) == before;
        if (follows && type == KB_FIELD_SHAPE) {
            kb_shape shape = *sketch.values[i].shape;
            shape.lengths[shape.rank - 1 - knob.axis] = number;
            sketch.values[i] = kb_shape_value(&shape);
        } else if (follows || i == knob.field) {
            sketch.values[i].whole = number;
        }
    }
    return sketch;
}

kb_sketch kb_sketch_without_word(kb_sketch sketch, int field, int place) {
    uint8_t *chain = sketch.values[field].chain;
    memmove(chain + place, chain + place + 1, (size_t)(KB_MAX_CHAIN - 1 - place));
    chain[KB_MAX_CHAIN - 1] = 0;
    return sketch;
}

kb_sketch kb_sketch_without_axis(kb_sketch sketch, int axis) {
    for (int i = 0; i < sketch.family->field_count; i++) {
        kb_shape shape = is_set_as(&sketch, i, KB_FIELD_SHAPE) ? *sketch.values[i].shape : (kb_shape){0};
        if (shape.rank > 1 && axis < shape.rank) {
            int64_t *dropped = &shape.lengths[--shape.rank - axis];
            memmove(dropped, dropped + 1, (size_t)axis * sizeof *dropped);
            sketch.values[i] = kb_shape_value(&shape);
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
