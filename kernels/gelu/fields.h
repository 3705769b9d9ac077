/* Shared by the files that define the gelu family for the judge. No kernel uses it. */
#ifndef KB_GELU_FIELDS_H
#define KB_GELU_FIELDS_H

#include "kbench/family.h"

/* Ids list fields in this order. */
enum {
    GELU_FORM,
    GELU_N,
    GELU_STRIDE,
    GELU_IN_PLACE,
    GELU_FIELD_COUNT,
};

enum {
    GELU_ERF,
    GELU_TANH
};

bool kb_gelu_fill(const kb_fill_job *job);
void kb_gelu_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink);

#endif
