#include "check/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/signals.h"
#include "base/text.h"
#include "tensor/npy.h"

double kb_dataset_bytes(const kb_stage *stage) {
    double bytes = 0;
    for (int i = 0; i < stage->count; i++) {
        const kb_tensor *tensor = &stage->tensors[i];
        double size = (double)kb_dtype_size(tensor->type);
        double each = (tensor->access & KB_READ ? size : 0) +
                      (tensor->access & KB_WRITE ? size + 2 * sizeof(double) : 0);
        bytes += each * (double)kb_tensor_elements(tensor);
    }
    return bytes;
}

static void *allocate(int64_t count, size_t size, bool *ok) {
    void *array = reallocarray(NULL, count ? (size_t)count : 1, size);
    *ok = *ok && array;
    return array;
}

bool kb_dataset_open(kb_dataset *data, const kb_case *problem, const kb_stage *stage, uint64_t seed,
                     kb_error *error) {
    *data = (kb_dataset){.problem = problem, .stage = stage};
    data->seed = kb_hash(kb_random_at(seed, 0), problem->values,
                         (size_t)problem->family->field_count * sizeof(kb_value));
    bool ok = true;
    for (int i = 0; i < stage->count; i++) {
        const kb_tensor *tensor = &stage->tensors[i];
        const int64_t count = kb_tensor_elements(tensor);
        if (tensor->access & KB_READ) {
            data->inputs[i] = allocate(count, kb_dtype_size(tensor->type), &ok);
        }
        if (tensor->access & KB_WRITE) {
            data->outputs[i] = allocate(count, kb_dtype_size(tensor->type), &ok);
            data->expected[i].value = allocate(count, sizeof(double), &ok);
            data->expected[i].bound = allocate(count, sizeof(double), &ok);
        }
    }
    return ok || KB_FAIL(error, KB_EXIT_MACHINE, "there is no memory for the case's inputs and reference");
}

void kb_dataset_close(kb_dataset *data) {
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        free(data->inputs[i]);
        free(data->outputs[i]);
        free(data->expected[i].value);
        free(data->expected[i].bound);
    }
    *data = (kb_dataset){0};
}

bool kb_dataset_generate(kb_dataset *data, kb_fill kind, int round, int draw) {
    const int32_t choice[] = {(int32_t)kind, round, draw};
    kb_random random = {.seed = kb_random_at(kb_hash(data->seed, choice, sizeof choice), 0)};
    data->kind = kind;
    return data->problem->family->fill(data->problem->values, kind, round, &random, data->inputs);
}

bool kb_dataset_has_given_inputs(const kb_dataset *data) {
    for (int i = 0; i < data->stage->count; i++) {
        if (data->problem->inputs[i]) {
            return true;
        }
    }
    return false;
}

bool kb_dataset_fill_ordinary(kb_dataset *data, kb_error *error) {
    kb_dataset_generate(data, KB_FILL_RANDOM, 0, 0);
    for (int i = 0; i < data->stage->count; i++) {
        const char *path = data->problem->inputs[i];
        if (path && !kb_npy_read(path, &data->stage->tensors[i], data->inputs[i], error)) {
            return false;
        }
        data->kind = path ? KB_FILL_GIVEN : data->kind;
    }
    return true;
}

bool kb_dataset_is_ordinary(const kb_dataset *data) {
    return data->kind == KB_FILL_RANDOM || data->kind == KB_FILL_GIVEN;
}

void kb_dataset_solve(kb_dataset *data) {
    data->problem->family->reference(data->problem->values, data->kind, (const void *const *)data->inputs,
                                     data->expected, kb_interrupt_flag());
}

char *kb_dataset_describe_unbounded(const kb_dataset *data) {
    int64_t total = 0, unbounded = 0;
    /* An interrupted reference is unfinished. */
    for (int i = 0; i < data->stage->count && !kb_interrupted(); i++) {
        const int64_t count = data->outputs[i] ? kb_tensor_elements(&data->stage->tensors[i]) : 0;
        for (int64_t at = 0; at < count; at++) {
            unbounded += isinf(data->expected[i].bound[at]) != 0;
        }
        total += count;
    }
    return unbounded ? kb_format("these inputs may overflow, so any value passes in %" PRId64 " of %" PRId64
                                 " output elements",
                                 unbounded, total)
                     : NULL;
}

uint64_t kb_dataset_hash_outputs(const kb_dataset *data) {
    uint64_t hash = KB_HASH_START;
    for (int i = 0; i < data->stage->count; i++) {
        if (data->outputs[i]) {
            hash = kb_hash(hash, data->outputs[i], (size_t)kb_tensor_bytes(&data->stage->tensors[i]));
        }
    }
    return hash;
}
