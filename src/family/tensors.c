#include "family/tensors.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "family/calls.h"
#include "family/rules.h"
#include "kbench/dtype.h"
#include "spec/case.h"
#include "tensor/layout.h"

/* Leaves room to add sizes, guard pages and offsets without overflow. */
static const int64_t size_limit = INT64_C(1) << 62;

static bool has_a_value_in_range(const kb_tensor *tensor) {
    if (!kb_dtype_is_integer(tensor->type)) {
        return tensor->least <= tensor->most && tensor->least < INFINITY && tensor->most > -INFINITY;
    }
    const kb_dtype_traits *traits = kb_dtype_traits_of(tensor->type);
    return tensor->least <= tensor->most &&
           ceil(fmax(tensor->least, traits->least)) <= floor(fmin(tensor->most, traits->most));
}

/* What is wrong with a tensor in any case, or NULL. */
static const char *flaw_of(const kb_tensor *tensor) {
    const size_t rank = (size_t)tensor->rank;
    if ((unsigned)tensor->type >= KB_DTYPE_COUNT) {
        return "its type is no kb_dtype that this kbench knows";
    }
    if (tensor->access < KB_READ || tensor->access > KB_READ_WRITE) {
        return "its access must be KB_READ, KB_WRITE or KB_READ_WRITE";
    }
    if (rank > KB_MAX_RANK) {
        return "its rank must be from 0 to 8";
    }
    if (!kb_zero_from(tensor->shape, rank * sizeof(int64_t), sizeof tensor->shape)) {
        return "its shape has more axes than its rank";
    }
    if (tensor->inner_block_axis && (size_t)tensor->inner_block_axis >= rank) {
        return "its inner_block_axis is not one of its axes";
    }
    if (tensor->result_name && !kb_is_identifier(tensor->result_name)) {
        return "its result_name must be " KB_IDENTIFIER_RULE;
    }
    if (tensor->access & KB_WRITE && (tensor->constant || tensor->timing_sets > 1)) {
        return "it is written, so it can't be constant or have timing_sets";
    }
    if (tensor->access & KB_WRITE && kb_dtype_is_complex(tensor->type)) {
        return "an output can't be complex; give it a real type and a last axis of 2";
    }
    return has_a_value_in_range(tensor) ? NULL : "no value of its type lies from `least` to `most`";
}

/* Past 64 bits a stride saturates, and the tensor is then refused as too large. */
static void complete_strides(kb_tensor *tensor) {
    int64_t next = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = tensor->strides[axis] ? tensor->strides[axis] : next;
        if (__builtin_mul_overflow(tensor->strides[axis], kb_max(tensor->shape[axis], 1), &next)) {
            next = INT64_MAX;
        }
    }
}

static bool has_own_name(const kb_site *site, const kb_tensor *tensors, int index) {
    const char *name = tensors[index].name;
    if (!kb_is_identifier(name)) {
        kb_blame_family(site, "names tensor %d \"%.80s\", but a name must be " KB_IDENTIFIER_RULE, index,
                        name ? name : "");
        return false;
    }
    for (int i = 0; i < index; i++) {
        if (strcasecmp(name, tensors[i].name) == 0) {
            kb_blame_family(site, "names two tensors %s", name);
            return false;
        }
    }
    return true;
}

bool kb_tensors_complete(const kb_site *site, kb_tensor *tensors, int count) {
    bool writes = false;
    for (int i = 0; i < count; i++) {
        if (!has_own_name(site, tensors, i)) {
            return false;
        }
        const char *flaw = flaw_of(&tensors[i]);
        if (flaw) {
            kb_blame_family(site, "gives a malformed tensor %s: %s", tensors[i].name, flaw);
            return false;
        }
        complete_strides(&tensors[i]);
        writes = writes || tensors[i].access & KB_WRITE;
    }
    if (!writes) {
        kb_blame_family(site, "gives no tensor that is written, so there is nothing to judge");
    }
    return writes;
}

/* Counts an empty axis as 1, so that no product of some of the axes overflows either. */
static bool size_fits(const kb_tensor *tensor) {
    int64_t element_size = (int64_t)kb_dtype_size(tensor->type);
    int64_t dense_bytes = element_size, span_bytes = element_size;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t length = kb_max(tensor->shape[axis], 1), stride_bytes = 0, reach_bytes = 0;
        if (__builtin_mul_overflow(dense_bytes, length, &dense_bytes) ||
            __builtin_mul_overflow(tensor->strides[axis], element_size, &stride_bytes) ||
            __builtin_mul_overflow(stride_bytes, length - 1, &reach_bytes) ||
            __builtin_add_overflow(span_bytes, reach_bytes, &span_bytes) || stride_bytes >= size_limit) {
            return false;
        }
    }
    return dense_bytes < size_limit && span_bytes < size_limit;
}

/* The elements that the axes with shorter strides span, and which one step along this axis must clear. */
static int64_t span_within(const kb_tensor *tensor, int axis) {
    int64_t span = 1;
    for (int other = 0; other < tensor->rank; other++) {
        const int64_t stride = tensor->strides[other];
        if (stride < tensor->strides[axis] || (stride == tensor->strides[axis] && other > axis)) {
            span += (tensor->shape[other] - 1) * stride;
        }
    }
    return span;
}

static bool has_short_stride(const kb_family *family, const kb_value *values) {
    for (int i = 0; i < family->field_count; i++) {
        kb_value usual;
        if (family->fields[i].role == KB_STRIDE && kb_field_default(&family->fields[i], values, &usual) &&
            values[i].whole < usual.whole) {
            return true;
        }
    }
    return false;
}

/* A tensor would take it for "dense", while a kernel that reads the field would not. */
static bool has_no_zero_stride(const kb_family *family, const kb_value *values, kb_error *error) {
    for (int i = 0; i < family->field_count; i++) {
        kb_value usual;
        if (family->fields[i].role == KB_STRIDE && values[i].whole == 0 &&
            kb_field_default(&family->fields[i], values, &usual) && usual.whole > 0) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "%s is 0, so elements would overlap; its default is %" PRId64,
                           family->fields[i].name, usual.whole);
        }
    }
    return true;
}

static bool lies_apart(const kb_tensor *tensor, kb_error *error) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->strides[axis] < 0) {
            return KB_FAIL(error, KB_EXIT_USAGE, "tensor %s has a negative stride on axis %d", tensor->name,
                           axis);
        }
    }
    for (int axis = 0; axis < tensor->rank && kb_tensor_elements(tensor); axis++) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] < span_within(tensor, axis)) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "the elements of tensor %s overlap: axis %d has a stride of %" PRId64
                           ", and needs at least %" PRId64,
                           tensor->name, axis, tensor->strides[axis], span_within(tensor, axis));
        }
    }
    return true;
}

static bool has_valid_size(const kb_tensor *tensor, kb_error *error) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0) {
            return KB_FAIL(error, KB_EXIT_USAGE, "axis %d of tensor %s would have a length of %" PRId64, axis,
                           tensor->name, tensor->shape[axis]);
        }
    }
    return size_fits(tensor) ||
           KB_FAIL(error, KB_EXIT_USAGE, "the size of tensor %s overflows: the limit is 2^62 bytes",
                   tensor->name);
}

bool kb_tensors_fit(const kb_family *family, const kb_value *values, kb_error *error) {
    kb_tensor tensors[KB_MAX_TENSORS];
    const int count = kb_family_describe(family, values, tensors);
    for (int i = 0; i < count; i++) {
        if (!has_valid_size(&tensors[i], error)) {
            return false;
        }
        if (!lies_apart(&tensors[i], error)) {
            /* Otherwise the sweep would drop every such case, and pass what is left. */
            if (!has_short_stride(family, values)) {
                kb_blame_family(
                    &(kb_site){.family = family, .function = "describe function", .values = values},
                    "gives strides that can't be used: %s", error->message);
            }
            return false;
        }
    }
    if (!family->validate && !has_no_zero_stride(family, values, error)) {
        return false;
    }
    return count > 0 || KB_FAIL(error, KB_EXIT_USAGE, "the family describes no tensors");
}
