#include "check/wrong_elements.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "check/judge.h"
#include "family/calls.h"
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

enum {
    /* For each input, and each of the classes below. */
    MOST_NAMED = 2,
    MOST_BYTES = 512 << 20,
};

static const double BUDGET_SECONDS = 2;

typedef enum value_class {
    NON_FINITE,
    EXTREME, /* zeros, and what is far smaller or larger than any ordinary value */
    ORDINARY,
    CLASS_COUNT,
} value_class;

typedef struct search {
    const kb_dataset *actual;
    kb_dataset probe; /* the same inputs, but finite, since one NaN would hide what every other input does */
    int output;
    int64_t element;
    double usual; /* that element, on the probe's inputs */
    double deadline;
    /* What an input is changed to. The family has drawn them, so they are within the tensor's range. */
    double least[KB_MAX_TENSORS], most[KB_MAX_TENSORS];
    kb_strings names;
    bool has_more;

    int input; /* the one under way */
    value_class wanted;
    int room;
} search;

static kb_dtype type_of(const search *self, int tensor) {
    return self->actual->placement->tensors[tensor].type;
}

/* Complex values have no text, and no order. */
static int64_t count_of(const search *self, int input) {
    const kb_tensor *tensor = &self->actual->placement->tensors[input];
    return self->actual->inputs[input] && !kb_dtype_is_complex(tensor->type) ? kb_tensor_elements(tensor) : 0;
}

static double actual_at(const search *self, int input, int64_t index) {
    return kb_element_get(type_of(self, input), self->actual->inputs[input], index);
}

static bool is_wanted(const search *self, int64_t index) {
    const double size = fabs(actual_at(self, self->input, index));
    const bool extreme =
        !kb_dtype_is_integer(type_of(self, self->input)) && (size < 0x1p-40 || size > 0x1p40);
    return self->wanted == (!isfinite(size) ? NON_FINITE : extreme ? EXTREME : ORDINARY);
}

static void restore(search *self, int input, int64_t start, int64_t end) {
    const kb_dtype type = type_of(self, input);
    const size_t size = kb_dtype_size(type);
    memcpy((char *)self->probe.inputs[input] + (size_t)start * size,
           (const char *)self->actual->inputs[input] + (size_t)start * size, (size_t)(end - start) * size);
    for (int64_t i = start; i < end; i++) {
        if (!isfinite(actual_at(self, input, i))) {
            kb_element_set(type, self->probe.inputs[input], i, self->most[input]);
        }
    }
}

/* Inputs that the family refuses have no result, and count as no change. */
static double solve(search *self) {
    char *objection = kb_dataset_objection(&self->probe);
    if (objection) {
        free(objection);
        return self->usual;
    }
    /* Not audited, since the family never chose these values. */
    const kb_site site = kb_dataset_site(&self->probe, "reference");
    kb_family_solve(&site,
                    &(kb_reference_job){site.values, (const void *const *)self->probe.inputs,
                                        self->probe.expected, kb_interrupt_flag(), .kind = KB_FILL_GIVEN});
    const kb_expected *expected = &self->probe.expected[self->output];
    return expected->exact ? kb_element_get(type_of(self, self->output), expected->exact, self->element)
                           : expected->value[self->element];
}

/* Either extreme may be lost in a comparison or a ReLU, so it tries both, and the actual NaN or infinity. */
static bool feeds(search *self, int64_t start, int64_t end) {
    const int input = self->input;
    const double tries[] = {self->least[input], self->most[input]};
    bool changed = false, any = true;
    for (int try = self->wanted == NON_FINITE ? -1 : 0; try < 2 && any && !changed; try++) {
        if (kb_now_seconds() > self->deadline || kb_interrupted()) {
            return false;
        }
        any = false;
        for (int64_t i = start; i < end; i++) {
            if (is_wanted(self, i)) {
                kb_element_set(type_of(self, input), self->probe.inputs[input], i,
                               try < 0 ? actual_at(self, input, i) : tries[try]);
                any = true;
            }
        }
        const double result = any ? solve(self) : self->usual;
        changed = result != self->usual && !(isnan(result) && isnan(self->usual));
        restore(self, input, start, end);
    }
    return changed;
}

static void name(search *self, int64_t index) {
    if (self->room-- == 0) {
        self->has_more = true;
        return;
    }
    const kb_tensor seen = kb_tensor_as_seen(&self->actual->placement->tensors[self->input]);
    char *element = kb_element_name(&seen, index),
         *value = kb_element_text(seen.type, self->actual->inputs[self->input], index);
    char *both = kb_format("%s = %s", element, value);
    kb_strings_add(&self->names, both);
    free(both);
    free(value);
    free(element);
}

// NOLINTNEXTLINE(misc-no-recursion): a bisection
static void find_in(search *self, int64_t start, int64_t end) {
    /* Where the inputs are few, an equality or a zero factor might hide them all from the test of a range. */
    const bool few = end - start > 1 && count_of(self, self->input) <= 16;
    if (self->room < 0 || start == end) {
        return;
    }
    if (count_of(self, self->input) == 1 ? !is_wanted(self, start) : !few && !feeds(self, start, end)) {
        return;
    }
    if (end - start == 1) {
        name(self, start);
    } else {
        find_in(self, start, start + (end - start) / 2);
        find_in(self, start + (end - start) / 2, end);
    }
}

static void fill_probe(search *self) {
    const int count = self->actual->placement->count;
    kb_dataset_generate(&self->probe, KB_FILL_RANDOM, 0, 1);
    for (int input = 0; input < count; input++) {
        self->least[input] = INFINITY;
        self->most[input] = -INFINITY;
        for (int64_t i = 0; i < count_of(self, input); i++) {
            const double value = kb_element_get(type_of(self, input), self->probe.inputs[input], i);
            self->least[input] = fmin(self->least[input], value);
            self->most[input] = fmax(self->most[input], value);
        }
        if (self->actual->inputs[input]) {
            memcpy(self->probe.inputs[input], self->actual->inputs[input],
                   (size_t)kb_tensor_bytes(&self->actual->placement->tensors[input]));
            restore(self, input, 0, count_of(self, input));
        }
    }
    /* A reference may assume nothing about these. */
    self->probe.kind = KB_FILL_GIVEN;
}

char *kb_name_sources(const kb_dataset *data, int output, int64_t element) {
    search self = {
        .actual = data, .output = output, .element = element, .deadline = kb_now_seconds() + BUDGET_SECONDS};
    kb_error ignored;
    if (!kb_dtype_is_complex(type_of(&self, output)) &&
        kb_dataset_bytes(data->placement, false) <= MOST_BYTES &&
        kb_dataset_open(&self.probe, data->problem, data->placement, data->seed, data->seconds, &ignored)) {
        fill_probe(&self);
        self.usual = solve(&self);
        for (self.wanted = NON_FINITE; self.wanted < CLASS_COUNT; self.wanted++) {
            for (self.input = 0; self.input < data->placement->count; self.input++) {
                self.room = MOST_NAMED;
                find_in(&self, 0, count_of(&self, self.input));
            }
        }
    }
    kb_dataset_close(&self.probe);
    char *list = kb_strings_join(&self.names, ", ");
    const bool has_more = self.has_more || kb_now_seconds() > self.deadline;
    char *text = self.names.count ? kb_format("from %s%s", list, has_more ? " and others" : "") : NULL;
    free(list);
    kb_strings_free(&self.names);
    return text;
}
