#include "spec/shape.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "spec/field.h"

static int compare_shapes(const void *first, const void *second) {
    return memcmp(first, second, sizeof(kb_shape));
}

/* A shape is nine times as large as any other value, and cases are copied freely by the hundred thousand.
 * So a value points into this registry, which only grows. */
kb_value kb_shape_value(const kb_shape *shape) {
    static void *registry;
    kb_shape *copy = kb_alloc(1, sizeof *copy);
    copy->rank = shape->rank;
    memcpy(copy->lengths, shape->lengths, (size_t)shape->rank * sizeof shape->lengths[0]);
    const kb_shape *kept = NULL;
#pragma omp critical(shapes)
    kept = *(const kb_shape **)kb_must(tsearch(copy, &registry, compare_shapes));
    if (kept != copy) {
        free(copy);
    }
    return (kb_value){.shape = kept};
}

/* Returns the length of the x, X or multiplication sign at `text`, or 0. */
static size_t sign_length(const char *text) {
    return *text == 'x' || *text == 'X' ? 1 : strncmp(text, "\xc3\x97", 2) == 0 ? 2 : 0;
}

static bool parse_length(const char *start, const char *end, int64_t *length, kb_error *error) {
    const kb_field any_length = {.type = KB_FIELD_INT, .max = INT64_MAX};
    char *text = kb_must(strndup(start, (size_t)(end - start)));
    const bool valid =
        kb_parse_whole(text, length, error) && kb_field_check_range(&any_length, *length, error);
    free(text);
    return valid;
}

bool kb_shape_parse(const char *text, kb_value *value, kb_error *error) {
    kb_shape shape = {0};
    for (const char *start = text, *end = text;; start = end += sign_length(end)) {
        while (*end && !sign_length(end)) {
            end++;
        }
        if (shape.rank == KB_MAX_RANK) {
            return KB_FAIL(error, KB_EXIT_USAGE, "\"%.80s\" has too many axes: the limit is %d", text,
                           KB_MAX_RANK);
        }
        if (!parse_length(start, end, &shape.lengths[shape.rank++], error)) {
            kb_error_prefix(error, "\"%.80s\" is no shape, such as 4096 or 64x1x32", text);
            return false;
        }
        if (!*end) {
            *value = kb_shape_value(&shape);
            return true;
        }
    }
}

void kb_shape_print(const kb_shape *shape, char *text, size_t size) {
    size_t used = 0;
    for (int axis = 0; axis < shape->rank && used < size; axis++) {
        used +=
            (size_t)snprintf(text + used, size - used, "%s%" PRId64, axis ? "x" : "", shape->lengths[axis]);
    }
}
