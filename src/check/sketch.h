/* A case under construction, whose derived fields follow when other fields change. */
#ifndef KB_CHECK_SKETCH_H
#define KB_CHECK_SKETCH_H

#include "spec/case.h"

typedef enum kb_sketch_rule {
    KB_AT_DEFAULT,
    KB_AT_VALUE,
    KB_PADDED,  /* the default plus the value */
    KB_ROUNDED, /* the default, rounded up to a multiple of the value, plus the value */
} kb_sketch_rule;

typedef struct kb_sketch {
    const kb_family *family;
    kb_sketch_rule rules[KB_MAX_FIELDS];
    kb_value values[KB_MAX_FIELDS];
    int threads;
} kb_sketch;

/* Strides become padding, so that they shrink along with the sizes; those of whole pages stay as they are. */
kb_sketch kb_sketch_of(const kb_case *problem);
void kb_sketch_set(kb_sketch *sketch, int field, kb_sketch_rule rule, int64_t whole);

/* One number that can be turned down: a field, or an axis of a shape, counted from the last. */
typedef struct kb_knob {
    int field, axis;
    bool coupled; /* equal numbers in other fields follow, as those on the same axis of other shapes always do
                   */
} kb_knob;

/* 0 for an axis that the shape lacks. */
int64_t kb_sketch_read(const kb_sketch *sketch, kb_knob knob);
kb_sketch kb_sketch_turned(kb_sketch sketch, kb_knob knob, int64_t number);
/* Without one word of a chain; or without one axis, counted from the last, of every shape that has others. */
kb_sketch kb_sketch_without_word(kb_sketch sketch, int field, int place);
kb_sketch kb_sketch_without_axis(kb_sketch sketch, int axis);

/* False if that makes no valid case. The case owns nothing. */
bool kb_sketch_finish(const kb_sketch *sketch, kb_case *problem);

#endif
