/* Shared by the files that define softmax for the judge. No kernel uses it. */
#ifndef KB_SOFTMAX_DEFINITION_H
#define KB_SOFTMAX_DEFINITION_H

#include "kbench/family.h"

/* Ids list fields in this order. */
enum {
    SOFTMAX_ROWS,
    SOFTMAX_COLS,
    SOFTMAX_STRIDE,
    SOFTMAX_IN_PLACE,
    SOFTMAX_FIELD_COUNT,
};

/* The index of the tensor that is written. `x` is always 0. */
static inline int softmax_output(const kb_value *values) {
    return values[SOFTMAX_IN_PLACE].whole ? 0 : 1;
}

bool kb_softmax_fill(const kb_fill_job *job);
void kb_softmax_reference(const kb_reference_job *job);
void kb_softmax_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink);

#endif
