#include "check/case_builder.h"

#include <string.h>

#include "family/registry.h"
#include "tensor/layout.h"

void kb_case_builder_set(kb_case_builder *builder, int field, kb_case_builder_rule rule, int64_t whole) {
    builder->rules[field] = rule;
    builder->values[field].whole = whole;
}

/* Such a stride fails for what it is, not for how much longer than a row it is. */
static bool is_whole_pages(int64_t stride, int64_t tight) {
    return stride % 4096 == 0 && stride / 2 > tight;
}

kb_case_builder kb_case_builder_of(const kb_case *problem) {
    kb_case_builder builder = {.family = problem->family, .threads = problem->threads};
    for (int i = 0; i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const int64_t whole = problem->values[i].whole;
        kb_value usual;
        if (kb_field_default(field, problem->values, &usual) && usual.whole == whole) {
            continue;
        }
        if (field->role == KB_STRIDE && !is_whole_pages(whole, usual.whole)) {
            kb_case_builder_set(&builder, i, KB_PADDED, whole - usual.whole);
        } else {
            kb_case_builder_set(&builder, i, KB_AT_VALUE, whole);
        }
    }
    return builder;
}

static bool is_set_as(const kb_case_builder *builder, int field, kb_field_type type) {
    return builder->family->fields[field].type == type && builder->rules[field] == KB_AT_VALUE;
}

int64_t kb_case_builder_read(const kb_case_builder *builder, kb_shrink_target target) {
    const kb_value value = builder->values[target.field];
    if (!is_set_as(builder, target.field, KB_FIELD_SHAPE)) {
        return value.whole;
    }
    return target.axis < value.shape->rank ? value.shape->lengths[value.shape->rank - 1 - target.axis] : 0;
}

kb_case_builder kb_case_builder_with(kb_case_builder builder, kb_shrink_target target, int64_t number) {
    const kb_field_type type = builder.family->fields[target.field].type;
    const int64_t before = kb_case_builder_read(&builder, target);
    for (int i = 0; i < builder.family->field_count; i++) {
        const bool follows =
            (target.coupled || type == KB_FIELD_SHAPE) && is_set_as(&builder, i, type) &&
            kb_case_builder_read(&builder, (kb_shrink_target){.field = i, .axis = target.axis}) == before;
        if (follows && type == KB_FIELD_SHAPE) {
            kb_shape shape = *builder.values[i].shape;
            shape.lengths[shape.rank - 1 - target.axis] = number;
            builder.values[i] = kb_shape_value(&shape);
        } else if (follows || i == target.field) {
            builder.values[i].whole = number;
        }
    }
    return builder;
}

kb_case_builder kb_case_builder_without_word(kb_case_builder builder, int field, int place) {
    uint8_t *chain = builder.values[field].chain;
    memmove(chain + place, chain + place + 1, (size_t)(KB_MAX_CHAIN - 1 - place));
    chain[KB_MAX_CHAIN - 1] = 0;
    return builder;
}

kb_case_builder kb_case_builder_without_axis(kb_case_builder builder, int axis) {
    for (int i = 0; i < builder.family->field_count; i++) {
        kb_shape shape = is_set_as(&builder, i, KB_FIELD_SHAPE) ? *builder.values[i].shape : (kb_shape){0};
        if (shape.rank > 1 && axis < shape.rank) {
            int64_t *dropped = &shape.lengths[--shape.rank - axis];
            memmove(dropped, dropped + 1, (size_t)axis * sizeof *dropped);
            builder.values[i] = kb_shape_value(&shape);
        }
    }
    return builder;
}

bool kb_case_builder_finish(const kb_case_builder *builder, kb_case *problem) {
    *problem = (kb_case){.family = builder->family, .threads = builder->threads, .count = 1};
    for (int i = 0; i < builder->family->field_count; i++) {
        const kb_field *field = &builder->family->fields[i];
        const int64_t given = builder->values[i].whole;
        kb_value *value = &problem->values[i];
        if (builder->rules[i] == KB_AT_VALUE) {
            *value = builder->values[i];
        } else if (!kb_field_default(field, problem->values, value)) {
            return false;
        } else if (builder->rules[i] != KB_AT_DEFAULT) {
            const int64_t start =
                builder->rules[i] == KB_ROUNDED ? kb_round_up(value->whole, given) : value->whole;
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
