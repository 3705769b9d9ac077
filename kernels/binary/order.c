/* The one question that both references ask: how do two elements relate? */
#include "definition.h"

/* f64 holds every value of every type but s64. */
static kb_order order_of(kb_dtype type, const void *a, int64_t i, const void *b, int64_t j) {
    if (type == KB_S64) {
        const int64_t x = ((const int64_t *)a)[i], y = ((const int64_t *)b)[j];
        return x < y ? KB_LESS : x > y ? KB_GREATER : KB_EQUAL;
    }
    const double x = kb_element_get(type, a, i), y = kb_element_get(type, b, j);
    return x < y ? KB_LESS : x > y ? KB_GREATER : x == y ? KB_EQUAL : KB_UNORDERED;
}

kb_order kb_binary_order(kb_dtype type, const void *const *dense, const kb_broadcast_cursor *at) {
    const void *a = dense[BINARY_A], *b = dense[BINARY_B];
    const int64_t i = at->index[BINARY_A], j = at->index[BINARY_B];
    if (!kb_dtype_is_complex(type)) {
        return order_of(type, a, i, b, j);
    }
    const kb_dtype part = kb_dtype_part(type);
    const kb_order real = order_of(part, a, 2 * i, b, 2 * j),
                   imaginary = order_of(part, a, 2 * i + 1, b, 2 * j + 1);
    return real == KB_EQUAL && imaginary == KB_EQUAL ? KB_EQUAL : KB_UNORDERED;
}
