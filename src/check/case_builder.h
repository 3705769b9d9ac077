/* A case under construction, whose derived fields follow when other fields change. */
#ifndef KB_CHECK_CASE_BUILDER_H
#define KB_CHECK_CASE_BUILDER_H

#include "spec/case.h"

typedef enum kb_case_builder_rule {
    KB_AT_DEFAULT,
    KB_AT_VALUE,
    KB_PADDED,  /* the default plus the value */
    KB_ROUNDED, /* the default, rounded up to a multiple of the value, plus the value */
} kb_case_builder_rule;

typedef struct kb_case_builder {
    const kb_family *family;
    kb_case_builder_rule rules[KB_MAX_FIELDS];
    kb_value values[KB_MAX_FIELDS];
    int threads;
} kb_case_builder;

/* Strides become padding, so that they shrink along with the sizes; those of whole pages stay as they are. */
kb_case_builder kb_case_builder_of(const kb_case *problem);
void kb_case_builder_set(kb_case_builder *builder, int field, kb_case_builder_rule rule, int64_t whole);

/* One number that can be turned down: a field, or an axis of a shape, counted from the last. */
typedef struct kb_shrink_target {
    int field, axis;
    bool coupled; /* equal numbers in other fields follow, as those on the same axis of other shapes always do
                   */
} kb_shrink_target;

/* 0 for an axis that the shape lacks. */
int64_t kb_case_builder_read(const kb_case_builder *builder, kb_shrink_target target);
kb_case_builder kb_case_builder_with(kb_case_builder builder, kb_shrink_target target, int64_t number);
/* Without one word of a chain; or without one axis, counted from the last, of every shape that has others. */
kb_case_builder kb_case_builder_without_word(kb_case_builder builder, int field, int place);
kb_case_builder kb_case_builder_without_axis(kb_case_builder builder, int axis);

/* False if that makes no valid case. The case owns nothing. */
bool kb_case_builder_finish(const kb_case_builder *builder, kb_case *problem);

#endif
