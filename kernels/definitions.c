#include "definitions.h"

#include <inttypes.h>
#include <stdio.h>

int kb_unary_describe(kb_tensor x, bool in_place, kb_tensor *tensors) {
    x.name = "x";
    x.type = KB_F32;
    x.access = in_place ? KB_READ_WRITE : KB_READ;
    x.result_name = in_place ? "y" : NULL;
    tensors[0] = x;
    if (in_place) {
        return 1;
    }
    tensors[1] = x;
    tensors[1].name = "y";
    tensors[1].access = KB_WRITE;
    return 2;
}

bool kb_unary_validate(const char *name, int64_t count, int64_t stride, char *why, size_t why_size) {
    int64_t span = 0;
    if (__builtin_mul_overflow(count, stride, &span)) {
        snprintf(why, why_size, "%s times stride, %" PRId64 " x %" PRId64 ", overflows 64 bits", name, count,
                 stride);
        return false;
    }
    return true;
}

void kb_unary_add_varied(kb_case_sink *sink, const char *fields, kb_random *random) {
    static const int strides[] = {1, 1, 1, 2, 3, 17};
    const int stride = strides[kb_random_below(random, sizeof strides / sizeof strides[0])];
    const bool in_place = kb_random_next(random) & 1;
    /* Most of these cases are too small for threads to matter. */
    const int threads = kb_random_below(random, 6) ? 1 : kb_random_int(random, 2, 3);
    sink->add(sink, "%s,stride=%d,in_place=%s,threads=%d", fields, stride, in_place ? "true" : "false",
              threads);
}
