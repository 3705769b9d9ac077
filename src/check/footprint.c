#include "check/footprint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "tensor/layout.h"

kb_footprint kb_footprint_of(const kb_tensor *tensor) {
    kb_footprint footprint = {.tensor = tensor};
    for (int axis = 0; axis < tensor->rank; axis++) {
        footprint.marked[axis] = kb_alloc((size_t)tensor->shape[axis], sizeof(bool));
    }
    return footprint;
}

void kb_footprint_free(kb_footprint *footprint) {
    for (int axis = 0; axis < KB_MAX_RANK; axis++) {
        free(footprint->marked[axis]);
    }
}

static void coordinates_of(const kb_tensor *tensor, int64_t index, int64_t *coordinates) {
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        coordinates[axis] = index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
}

void kb_footprint_mark(kb_footprint *footprint, int64_t index) {
    int64_t coordinates[KB_MAX_RANK] = {0};
    coordinates_of(footprint->tensor, index, coordinates);
    for (int axis = 0; axis < footprint->tensor->rank; axis++) {
        footprint->marked[axis][coordinates[axis]] = true;
    }
    footprint->count++;
}

static const char *noun_for(const kb_tensor *tensor, int axis) {
    static const char *const from_last[] = {"column", "row", "plane"};
    const size_t place = (size_t)(tensor->rank - 1 - axis);
    if (tensor->rank == 1) {
        return "element";
    }
    return place < KB_COUNT(from_last) ? from_last[place] : "block";
}

typedef struct spread {
    int64_t count, first, last;
    int64_t step; /* between marked indices, or 0 if it varies */
} spread;

static spread spread_of(const bool *marked, int64_t length) {
    spread found = {0};
    for (int64_t i = 0; i < length; i++) {
        if (marked[i]) {
            found.step = found.count < 2 || found.step == i - found.last ? i - found.last : 0;
            found.first = found.count++ ? found.first : i;
            found.last = i;
        }
    }
    return found;
}

static void print_spread(FILE *out, spread at, int64_t length, const char *noun) {
    const bool adjacent = at.last - at.first + 1 == at.count;
    if (adjacent && (at.first == 0 || at.last == length - 1)) {
        const char *end = at.first ? "last" : "first";
        if (at.count == 1) {
            fprintf(out, "the %s %s", end, noun);
        } else {
            fprintf(out, "the %s %" PRId64 " %ss", end, at.count, noun);
        }
    } else if (at.count == 1) {
        fprintf(out, "%s %" PRId64, noun, at.first);
    } else if (adjacent) {
        fprintf(out, "%ss %" PRId64 " to %" PRId64, noun, at.first, at.last);
    } else if (at.step && at.count > 2) {
        fprintf(out, "%ss %" PRId64 " to %" PRId64 " in steps of %" PRId64, noun, at.first, at.last, at.step);
    } else {
        fprintf(out, "%" PRId64 " %ss between %" PRId64 " and %" PRId64, at.count, noun, at.first, at.last);
    }
}

char *kb_footprint_describe(const kb_footprint *footprint) {
    const kb_tensor *tensor = footprint->tensor;
    const int64_t total = kb_tensor_elements(tensor);
    if (footprint->count == total) {
        return total == 1 ? kb_copy("the only element") : kb_format("all %" PRId64 " elements", total);
    }
    kb_text text;
    FILE *out = kb_text_open(&text);
    const char *joint = "";
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        const spread at = spread_of(footprint->marked[axis], tensor->shape[axis]);
        if (at.count < tensor->shape[axis]) {
            fputs(joint, out);
            print_spread(out, at, tensor->shape[axis], noun_for(tensor, axis));
            /* "column 3 of row 5" reads well, but not "columns 3 to 9 of 4 rows between 1 and 7". */
            joint = at.count == 1 ? " of " : ", in ";
        }
    }
    fprintf(out, "%s (%" PRId64 " of %" PRId64 " elements)", *joint ? "" : "here and there", footprint->count,
            total);
    return kb_text_close(&text);
}

char *kb_element_name(const kb_tensor *tensor, int64_t index) {
    int64_t coordinates[KB_MAX_RANK] = {0};
    const kb_tensor seen = kb_tensor_as_seen(tensor);
    coordinates_of(&seen, index, coordinates);
    kb_text text;
    FILE *out = kb_text_open(&text);
    fprintf(out, "%s[", tensor->name);
    for (int axis = 0; axis < seen.rank; axis++) {
        fprintf(out, "%s%" PRId64, axis ? ", " : "", coordinates[axis]);
    }
    fputc(']', out);
    return kb_text_close(&text);
}
