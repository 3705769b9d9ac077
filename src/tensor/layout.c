#include "tensor/layout.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

int64_t kb_tensor_elements(const kb_tensor *tensor) {
    /* Unsigned, as the other axes of an empty tensor may overflow before the 0 is reached. */
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        count *= (uint64_t)tensor->shape[axis];
    }
    return (int64_t)count;
}

int64_t kb_tensor_bytes(const kb_tensor *tensor) {
    return kb_tensor_elements(tensor) * (int64_t)kb_dtype_size(tensor->type);
}

kb_tensor kb_tensor_as_seen(const kb_tensor *tensor) {
    kb_tensor seen = *tensor;
    if (seen.inner_block_axis > 0) {
        seen.shape[seen.inner_block_axis - 1] *= seen.shape[seen.inner_block_axis];
        seen.rank--;
        for (int axis = seen.inner_block_axis; axis < seen.rank; axis++) {
            seen.shape[axis] = seen.shape[axis + 1];
        }
        seen.inner_block_axis = 0;
    }
    return seen;
}

kb_tensor kb_tensor_as_result(const kb_tensor *tensor) {
    kb_tensor result = kb_tensor_as_seen(tensor);
    result.name = result.result_name ? result.result_name : result.name;
    return result;
}

/* The axis with the smallest stride above `floor`, or -1. Axes of length 1 lead nowhere. */
static int next_axis(const kb_tensor *tensor, int64_t floor) {
    int next = -1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t stride = tensor->strides[axis];
        if (tensor->shape[axis] > 1 && stride > floor && (next < 0 || stride < tensor->strides[next])) {
            next = axis;
        }
    }
    return next;
}

int64_t kb_element_at(const kb_tensor *tensor, int64_t offset) {
    int by_stride[KB_MAX_RANK], count = 0;
    for (int axis = next_axis(tensor, 0); axis >= 0; axis = next_axis(tensor, tensor->strides[axis])) {
        by_stride[count++] = axis;
    }
    int64_t coordinates[KB_MAX_RANK] = {0}, index = 0;
    offset /= (int64_t)kb_dtype_size(tensor->type);
    while (count-- > 0) {
        coordinates[by_stride[count]] = offset / tensor->strides[by_stride[count]];
        offset %= tensor->strides[by_stride[count]];
    }
    for (int axis = 0; axis < tensor->rank; axis++) {
        index = index * tensor->shape[axis] + coordinates[axis];
    }
    return index;
}

kb_runs kb_runs_of(const kb_tensor *tensor) {
    const int64_t size = (int64_t)kb_dtype_size(tensor->type);
    kb_runs runs = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        runs.longest_step = fmax(runs.longest_step, (double)tensor->strides[axis] * (double)size);
    }
    if (kb_tensor_elements(tensor) == 0) {
        return runs;
    }
    runs.count = 1;
    runs.bytes = runs.span = size;
    for (int axis = next_axis(tensor, 0); axis >= 0; axis = next_axis(tensor, tensor->strides[axis])) {
        int64_t length = tensor->shape[axis], stride = tensor->strides[axis] * size;
        if (runs.rank == 0 && stride == runs.bytes) {
            runs.bytes *= length;
        } else {
            runs.shape[runs.rank] = length;
            runs.strides[runs.rank++] = stride;
            runs.count *= length;
        }
        runs.span += (length - 1) * stride;
    }
    return runs;
}

int64_t kb_run_start(const kb_runs *runs, int64_t index) {
    int64_t offset = 0;
    for (int axis = 0; axis < runs->rank - 1; axis++) {
        offset += index % runs->shape[axis] * runs->strides[axis];
        index /= runs->shape[axis];
    }
    return runs->rank ? offset + index * runs->strides[runs->rank - 1] : 0;
}

int64_t kb_run_before(const kb_runs *runs, int64_t offset) {
    int64_t index = 0;
    for (int axis = runs->rank - 1; axis >= 0; axis--) {
        int64_t step = offset / runs->strides[axis];
        step = step < runs->shape[axis] ? step : runs->shape[axis] - 1;
        offset -= step * runs->strides[axis];
        index = index * runs->shape[axis] + step;
    }
    return index;
}

void kb_runs_pack(const kb_runs *runs, const void *strided, void *packed) {
    for (int64_t i = 0; i < runs->count; i++) {
        memcpy((char *)packed + i * runs->bytes, (const char *)strided + kb_run_start(runs, i),
               (size_t)runs->bytes);
    }
}

void kb_runs_unpack(const kb_runs *runs, const void *packed, void *strided) {
    for (int64_t i = 0; i < runs->count; i++) {
        memcpy((char *)strided + kb_run_start(runs, i), (const char *)packed + i * runs->bytes,
               (size_t)runs->bytes);
    }
}

typedef struct copy {
    const kb_tensor *tensor;
    int64_t size;
    const int64_t *from_strides, *to_strides;
} copy;

/* Inlined with a constant size, each copy is one move. */
static inline void copy_elements(const char *from, int64_t from_step, char *to, int64_t to_step,
                                 int64_t count, size_t size) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step, from + i * from_step, size);
    }
}

static void copy_line(const copy *job, const char *from, char *to, int64_t length) {
    const int last = job->tensor->rank - 1;
    const int64_t from_step = job->from_strides[last] * job->size,
                  to_step = job->to_strides[last] * job->size;
    if (from_step == to_step) {
        memcpy(to, from, (size_t)(length * job->size));
    } else if (job->size == 4) {
        copy_elements(from, from_step, to, to_step, length, 4);
    } else if (job->size == 2) {
        copy_elements(from, from_step, to, to_step, length, 2);
    } else if (job->size == 1) {
        copy_elements(from, from_step, to, to_step, length, 1);
    } else {
        copy_elements(from, from_step, to, to_step, length, (size_t)job->size);
    }
}

static void copy_tensor(const copy *job, const char *from, char *to) {
    const kb_tensor *tensor = job->tensor;
    const int last = tensor->rank - 1;
    const int64_t elements = kb_tensor_elements(tensor);
    bool alike = true;
    for (int axis = 0; axis <= last; axis++) {
        alike = alike && (tensor->shape[axis] == 1 || job->from_strides[axis] == job->to_strides[axis]);
    }
    if (elements <= 1 || alike) {
        memcpy(to, from, (size_t)(elements * job->size));
        return;
    }
    /* A transposing copy goes in narrow strips, so that each cache line is used up while it is there. */
    const int64_t width = tensor->shape[last], strip = tensor->strides[last] > 1 ? 64 : width;
    for (int64_t first = 0; first < width; first += strip) {
        int64_t index[KB_MAX_RANK] = {0};
        int64_t from_at = first * job->from_strides[last], to_at = first * job->to_strides[last];
        for (int64_t line = 0; line < elements / width; line++) {
            copy_line(job, from + from_at * job->size, to + to_at * job->size,
                      width - first < strip ? width - first : strip);
            for (int axis = last - 1; axis >= 0; axis--) {
                int64_t step = index[axis] + 1 < tensor->shape[axis] ? 1 : -index[axis];
                index[axis] += step;
                from_at += step * job->from_strides[axis];
                to_at += step * job->to_strides[axis];
                if (step == 1) {
                    break;
                }
            }
        }
    }
}

/* Both sets of strides, with 1 for axes of length 1, whose own stride may be anything. */
static void strides_of(const kb_tensor *tensor, int64_t *dense, int64_t *strided) {
    uint64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        dense[axis] = (int64_t)stride;
        strided[axis] = tensor->shape[axis] > 1 ? tensor->strides[axis] : 1;
        stride *= (uint64_t)tensor->shape[axis];
    }
}

void kb_tensor_scatter(const kb_tensor *tensor, const void *dense, void *strided) {
    int64_t from[KB_MAX_RANK] = {0}, to[KB_MAX_RANK] = {0};
    strides_of(tensor, from, to);
    copy_tensor(&(copy){tensor, (int64_t)kb_dtype_size(tensor->type), from, to}, dense, strided);
}

void kb_tensor_gather(const kb_tensor *tensor, const void *strided, void *dense) {
    int64_t from[KB_MAX_RANK] = {0}, to[KB_MAX_RANK] = {0};
    strides_of(tensor, to, from);
    copy_tensor(&(copy){tensor, (int64_t)kb_dtype_size(tensor->type), from, to}, strided, dense);
}

int64_t kb_page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

static kb_extent pages_of_run(const kb_window *window, int64_t run, int64_t page) {
    int64_t start = window->offset + kb_run_start(&window->runs, run);
    return (kb_extent){.start = (start - window->before) & -page,
                       .end = (start + window->runs.bytes + window->after + page - 1) & -page};
}

bool kb_window_next_extent(const kb_window *window, kb_extent *extent) {
    /* An empty tensor still has its margins. */
    const bool empty = window->runs.count == 0;
    const int64_t count = empty ? window->before + window->after > 0 : window->runs.count;
    const int64_t first = extent->end_run, page = kb_page_size();
    if (first >= count) {
        return false;
    }
    *extent = pages_of_run(window, first, page);
    extent->first_run = first;
    for (extent->end_run = first + 1; extent->end_run < count; extent->end_run++) {
        kb_extent next = pages_of_run(window, extent->end_run, page);
        if (next.start > extent->end) {
            break;
        }
        extent->end = next.end;
    }
    return true;
}

double kb_resident_bytes(const kb_runs *runs, int64_t margin) {
    double slack = 2 * (double)(margin + kb_page_size());
    return fmin((double)runs->span + slack, (double)runs->count * ((double)runs->bytes + slack));
}
