/* What the fills share to keep a sum of any length exact in f32. */
#ifndef KB_EXACT_SUMS_H
#define KB_EXACT_SUMS_H

#include <math.h>

#include "kbench/dtype.h"

enum {
    KB_MANY_TERMS = 1 << 16
};

/* How large each of `terms` whole numbers may be, for every partial sum in any order to stay within `range`.
 * Under 1, there are none. Of many that are drawn from -1, 0 and 1, hardly more than a third have one sign,
 * so there is room for 2.5 times `range` of those. */
static inline double kb_exact_term_limit(double range, double terms) {
    const double limit = range / fmax(1, terms);
    return terms > KB_MANY_TERMS && limit >= 0.4 ? fmax(limit, 1) : limit;
}

/* A long sum has few values to draw from, and a 0 would hide the loss of its last term. */
static inline void kb_keep_last_nonzero(kb_dtype type, void *values, int64_t count) {
    if (count > 0 && kb_element_get(type, values, count - 1) == 0) {
        kb_element_set(type, values, count - 1, 1);
    }
}

#endif
