#include "family/calls.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "family/tensors.h"
#include "registry.h"
#include "spec/shape.h"
#include "tensor/layout.h"

/* A plugin that describes too many tensors gets to return, and can be told so. */
enum {
    TENSOR_ROOM = 8 * KB_MAX_TENSORS
};

void *kb_resized(const void *items, size_t count, size_t size, size_t new_size, size_t room) {
    char *copy = kb_alloc(room, new_size);
    for (size_t i = 0; i < count; i++) {
        memcpy(copy + i * new_size, (const char *)items + i * size, size < new_size ? size : new_size);
    }
    return copy;
}

static const kb_family_list *sizes_of(const kb_family *family) {
    static const kb_family_list own = {KB_FAMILY_SIZES, 0, NULL};
    const kb_plugin_family *plugin_family = kb_plugin_family_of(family);
    return plugin_family ? &plugin_family->sizes : &own;
}

static kb_site site_of(const kb_family *family, const char *function, const kb_value *values) {
    return (kb_site){.family = family, .function = function, .values = values};
}

static kb_site site_of_field(const kb_field *field, const char *function, const kb_value *values) {
    return (kb_site){
        .family = kb_family_of_field(field), .function = function, .values = values, .field = field};
}

static bool is_one_of_words(const kb_field *field, int64_t index) {
    int64_t count = 0;
    while (field->words[count]) {
        count++;
    }
    return index >= 0 && index < count;
}

static bool is_chain_of_words(const kb_field *field, kb_value value) {
    size_t count = 0;
    while (count < KB_MAX_CHAIN && is_one_of_words(field, value.chain[count] - 1)) {
        count++;
    }
    return kb_zero_from(value.chain, count, KB_MAX_CHAIN);
}

/* Makes it what parsing its text would give, so that equal values compare equal. False if it has no text. */
static bool make_canonical(const kb_field *field, kb_value *value) {
    switch (field->type) {
    case KB_FIELD_REAL:
        value->real = kb_round_to(KB_F32, value->real);
        return isfinite(value->real);
    case KB_FIELD_BOOL:
        value->whole = value->whole != 0;
        return true;
    case KB_FIELD_WORD:
        return is_one_of_words(field, value->whole);
    case KB_FIELD_CHAIN:
        return is_chain_of_words(field, *value);
    case KB_FIELD_SHAPE:
        if (!value->shape || value->shape->rank < 1 || value->shape->rank > KB_MAX_RANK) {
            return false;
        }
        *value = kb_shape_value(value->shape);
        return true;
    default:
        return true;
    }
}

kb_value kb_field_derive(const kb_field *field, const kb_value *values) {
    static const kb_shape empty = {.rank = 1};
    const kb_site site = site_of_field(field, "derive function", values);
    volatile bool valid = false;
    volatile int64_t whole = 0;
    KB_GUARDED(site, kb_value value = field->derive(values); valid = make_canonical(field, &value);
               whole = value.whole);
    if (!valid) {
        kb_blame_family(&site, "gives none of the field's values");
        return field->type == KB_FIELD_SHAPE ? (kb_value){.shape = &empty} : (kb_value){0};
    }
    return (kb_value){.whole = whole};
}

int64_t kb_field_infer(const kb_field *field, const kb_value *values, kb_input_files *files) {
    volatile int64_t whole = -1;
    if (field->infer) {
        KB_GUARDED(site_of_field(field, "infer function", values), whole = field->infer(values, files));
    }
    return whole;
}

bool kb_family_validate(const kb_family *family, const kb_value *values, char *why, size_t why_size) {
    volatile bool valid = !family->validate;
    if (family->validate) {
        KB_GUARDED(site_of(family, "validate function", values),
                   valid = family->validate(values, why, why_size));
    }
    return valid;
}

static bool adopt_tensors(const kb_site *site, const char *theirs, int count, kb_tensor *tensors) {
    const size_t size = sizes_of(site->family)->tensor_size;
    if (count < 1 || count > KB_MAX_TENSORS) {
        kb_blame_family(site, "returns %d, but a case has from 1 to %d tensors", count, KB_MAX_TENSORS);
        return false;
    }
    for (int i = 0; i < count; i++, theirs += size) {
        tensors[i] = (kb_tensor){0};
        memcpy(&tensors[i], theirs, size < sizeof *tensors ? size : sizeof *tensors);
        if (!kb_zero_from(theirs, sizeof *tensors, size)) {
            kb_blame_family(site, "uses a part of kbench/family.h that is newer than this kbench");
            return false;
        }
    }
    return kb_tensors_complete(site, tensors, count);
}

int kb_family_describe(const kb_family *family, const kb_value *values, kb_tensor *tensors) {
    const kb_site site = site_of(family, "describe function", values);
    void *theirs = kb_alloc(TENSOR_ROOM, sizes_of(family)->tensor_size);
    volatile int count = 0;
    KB_GUARDED(site, count = family->describe(values, theirs));
    const bool valid = adopt_tensors(&site, theirs, count, tensors);
    free(theirs);
    return valid ? count : 0;
}

static kb_work standard_work(const kb_family *family, const kb_value *values) {
    kb_tensor tensors[KB_MAX_TENSORS];
    kb_work work = {0};
    for (int i = kb_family_describe(family, values, tensors) - 1; i >= 0; i--) {
        work.operations = fmax(work.operations, (double)kb_tensor_elements(&tensors[i]));
        work.bytes += (double)kb_tensor_bytes(&tensors[i]) * (tensors[i].access == KB_READ_WRITE ? 2 : 1);
    }
    return work;
}

static void count_work(const kb_site *site, kb_work *work) {
    const size_t size = sizes_of(site->family)->work_size;
    kb_work *theirs = kb_resized(work, 1, sizeof *work, size, 1);
    KB_GUARDED(*site, site->family->work(site->values, theirs));
    memcpy(work, theirs, size < sizeof *work ? size : sizeof *work);
    free(theirs);
}

kb_work kb_family_work(const kb_family *family, const kb_value *values) {
    const kb_site site = site_of(family, "work function", values);
    kb_work work = standard_work(family, values);
    if (family->work) {
        count_work(&site, &work);
    }
    if (!isfinite(work.operations + work.bytes) || work.operations < 0 || work.bytes < 0) {
        kb_blame_family(&site, "counts %g operations and %g bytes", work.operations, work.bytes);
        return (kb_work){0};
    }
    return work;
}

void kb_family_draw_cases(const kb_family *family, kb_level level, kb_random *random, kb_case_sink *sink) {
    if (family->draw_cases) {
        KB_GUARDED(site_of(family, "draw_cases function", NULL), family->draw_cases(level, random, sink));
    }
}

bool kb_family_fill(const kb_site *site, const kb_fill_job *job) {
    if (!site->family->fill) {
        return job->standard(job);
    }
    kb_fill_job *theirs = kb_resized(job, 1, sizeof *job, sizes_of(site->family)->fill_job_size, 1);
    volatile bool filled = false;
    KB_GUARDED(*site, filled = site->family->fill(theirs));
    free(theirs);
    return filled;
}

bool kb_family_accepts(const kb_site *site, const void *const *dense, char *why, size_t why_size) {
    volatile bool accepted = !site->family->accepts;
    if (site->family->accepts) {
        KB_GUARDED(*site, accepted = site->family->accepts(site->values, dense, why, why_size));
    }
    return accepted;
}

void kb_family_solve(const kb_site *site, const kb_reference_job *job) {
    const kb_family_list *sizes = sizes_of(site->family);
    kb_expected *expected =
        kb_resized(job->expected, KB_MAX_TENSORS, sizeof *expected, sizes->expected_size, KB_MAX_TENSORS);
    kb_reference_job *theirs = kb_resized(job, 1, sizeof *job, sizes->reference_job_size, 1);
    theirs->expected = expected;
    KB_GUARDED(*site, site->family->reference(theirs));
    /* Threads that the reference left behind may still read these. */
    if (!kb_guard_has_escaped()) {
        free(theirs);
        free(expected);
    }
} // NOLINT(clang-analyzer-unix.Malloc)

size_t kb_family_problem_size(const kb_family *family) {
    return family->bind ? family->problem_size : sizeof(kb_arguments);
}

static void bind_arguments(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                           void *const *data, kb_arguments *arguments) {
    memcpy(arguments->values, values, (size_t)family->field_count * sizeof *values);
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        arguments->data[i] = data[i];
        memcpy(arguments->strides[i], tensors[i].strides, sizeof tensors[i].strides);
    }
}

void kb_family_bind(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                    void *const *data, int threads, void *problem) {
    if (!family->bind) {
        bind_arguments(family, values, tensors, data, problem);
        ((kb_arguments *)problem)->threads = threads;
        return;
    }
    kb_tensor *theirs =
        kb_resized(tensors, KB_MAX_TENSORS, sizeof *tensors, sizes_of(family)->tensor_size, KB_MAX_TENSORS);
    KB_GUARDED(site_of(family, "bind function", values),
               family->bind(values, theirs, data, threads, problem));
    free(theirs);
}

void kb_family_rehearse(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                        int threads) {
    enum {
        SLACK = 4096
    };
    const size_t size = kb_family_problem_size(family);
    void *problem = kb_alloc(1, size + SLACK), *data[KB_MAX_TENSORS] = {0};
    kb_family_bind(family, values, tensors, data, threads, problem);
    if (!kb_zero_from(problem, size, size + SLACK)) {
        const kb_site site = site_of(family, "bind function", values);
        kb_blame_family(&site, "writes more than problem_size, %zu bytes", size);
    }
    if (family->features) {
        KB_GUARDED(site_of(family, "features function", values), family->features(values));
    }
    free(problem);
}
