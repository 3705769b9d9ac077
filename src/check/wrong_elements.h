/* Puts wrong elements into words: where in a tensor they lie, and which inputs feed them. */
#ifndef KB_CHECK_WRONG_ELEMENTS_H
#define KB_CHECK_WRONG_ELEMENTS_H

#include "check/dataset.h"
#include "kbench/family.h"

typedef struct kb_footprint {
    const kb_tensor *tensor;
    bool *marked[KB_MAX_RANK]; /* per axis, the indices at which some element is marked */
    int64_t count;
} kb_footprint;

kb_footprint kb_footprint_of(const kb_tensor *tensor);
/* `index` counts elements in logical order. */
void kb_footprint_mark(kb_footprint *footprint, int64_t index);
/* "the last 3 columns (21 of 133 elements)", allocated. */
char *kb_footprint_describe(const kb_footprint *footprint);
void kb_footprint_free(kb_footprint *footprint);

/* "c[2, 5]", allocated. */
char *kb_element_name(const kb_tensor *tensor, int64_t index);

/* Which inputs feed an output element. The reference tells: they are those that change it. */

/* "from a[0, 1] = nan, b[1, 0] = 0", allocated; or NULL if none is found in time. NaN and infinities come
 * first. */
char *kb_name_sources(const kb_dataset *data, int output, int64_t element);

#endif
