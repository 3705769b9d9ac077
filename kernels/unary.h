/* What the definitions of gelu and softmax share: f32 `x` goes to `y` of the same shape, or back into `x`. */
#ifndef KB_UNARY_H
#define KB_UNARY_H

#include "kbench/family.h"

/* Rows of a field table. */
#define KB_UNARY_LENGTH .type = KB_FIELD_INT, .min = 0, .max = INT64_MAX, .role = KB_FIXED
#define KB_UNARY_STRIDE                                                                                   \
    {                                                                                                     \
        "stride", KB_FIELD_INT, "1", .min = 1, .max = INT64_MAX, .role = KB_STRIDE,                       \
                                     .help = "the distance between neighbours, in elements of x and of y" \
    }
#define KB_UNARY_IN_PLACE \
    { "in_place", KB_FIELD_BOOL, "false", .help = "y overwrites x" }

/* `x` has only its rank, shape and strides. Returns the number of tensors; the last is the output. */
int kb_unary_describe(kb_tensor x, bool in_place, kb_tensor *tensors);

/* False, with a reason, if `count` elements at this stride take more than 64 bits to address. */
bool kb_unary_validate(const char *name, int64_t count, int64_t stride, char *why, size_t why_size);

/* Adds a case with these fields, and with a stride, `in_place` and threads drawn at random. */
void kb_unary_add_varied(kb_case_sink *sink, const char *fields, kb_random *random);

#endif
