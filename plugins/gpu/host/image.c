/* Copies tensors to and from the device, and checks the poison around them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kbench/sizes.h"
#include "plugins/gpu/host/job.h"

enum {
    PAGE = 4096,
    WIDEST_MARGIN = 1 << 20,
    PIECE_BYTES = 4 << 20,
    /* Repeated, and plus a buffer's index, so that copying one margin into another shows. The first is NaN
     * in every float type. The second is a signalling NaN in f32, so that even adding to it changes it. */
    INPUT_POISON = 0x7ff1,
    OUTPUT_POISON = 0xffa1,
};

/* The part of an image that is in `staging`. Offsets count from the tensor's first byte; `start` is even. */
typedef struct piece {
    const kb_gpu_image *image;
    int64_t start, end;
} piece;

/* Offsets of the first and last bytes that have changed. */
typedef struct change {
    bool found;
    int64_t first, last;
} change;

static int64_t span_of(const kb_gpu_buffer *buffer) {
    if (buffer->batches == 0 || buffer->rows == 0 || buffer->row_bytes == 0) {
        return 0;
    }
    return (buffer->batches - 1) * buffer->device_batch_stride +
           (buffer->rows - 1) * buffer->device_row_stride + buffer->row_bytes;
}

/* Wide enough for one row too many. A sanitizer sees more without: it also catches reads that go unused. */
static int64_t margin_of(const kb_gpu_buffer *buffer) {
    const char *setting = getenv("KBENCH_GPU_MARGINS");
    if (setting && strcmp(setting, "off") == 0) {
        return 0;
    }
    const int64_t row = buffer->rows > 1 ? kb_min(buffer->device_row_stride, WIDEST_MARGIN) : 0;
    return (row / PAGE + 2) * PAGE;
}

int kb_gpu_image_open(kb_gpu_image *image, kb_device *device, const kb_gpu_buffer *buffer, int index) {
    *image = (kb_gpu_image){.device = device,
                            .buffer = buffer,
                            .span = span_of(buffer),
                            .margin = margin_of(buffer),
                            .poison = (uint16_t)((buffer->written ? OUTPUT_POISON : INPUT_POISON) + index)};
    const int64_t bytes = kb_max(image->span + 2 * image->margin, 1);
    image->staging = malloc((size_t)kb_min(bytes, PIECE_BYTES));
    if (!image->staging) {
        return kb_gpu_fail(device, KB_NO_MEMORY, "the host has no memory for a copy of %s", buffer->name);
    }
    return kb_gpu_allocate(device, bytes, image->margin, &image->memory);
}

int kb_gpu_image_close(kb_gpu_image *image) {
    free(image->staging);
    return kb_gpu_free(image->device, &image->memory);
}

static unsigned char poison_at(const kb_gpu_image *image, int64_t offset) {
    return (unsigned char)(image->poison >> (offset & 1 ? 8 : 0));
}

static unsigned char *staged(const piece *part, int64_t offset) {
    return part->image->staging + (offset - part->start);
}

static void fill_with_poison(const piece *part, int64_t offset, int64_t bytes) {
    unsigned char *at = staged(part, offset);
    for (int64_t i = 0; i < kb_min(bytes, 2); i++) {
        at[i] = poison_at(part->image, offset + i);
    }
    for (int64_t done = 2; done < bytes; done *= 2) {
        memcpy(at + done, at, (size_t)kb_min(done, bytes - done));
    }
}

static void note_change(change *all, int64_t offset) {
    *all = all->found ? (change){true, kb_min(all->first, offset), kb_max(all->last, offset)}
                      : (change){true, offset, offset};
}

typedef enum row_action {
    FROM_HOST,
    TO_HOST,
    COMPARE,
    COVER, /* with poison */
} row_action;

static void act_on_row(const piece *part, row_action action, int64_t offset, int64_t bytes,
                       unsigned char *host, change *changed) {
    unsigned char *copy = staged(part, offset);
    if (action == COVER) {
        fill_with_poison(part, offset, bytes);
    } else if (action != COMPARE) {
        memcpy(action == TO_HOST ? host : copy, action == TO_HOST ? copy : host, (size_t)bytes);
    } else if (memcmp(copy, host, (size_t)bytes) != 0) {
        for (int64_t i = 0; i < bytes; i++) {
            if (copy[i] != host[i]) {
                note_change(changed, offset + i);
            }
        }
    }
}

/* On as much of each row as lies in the piece. Scratch has nothing on the host. */
static void act_on_rows(const piece *part, row_action action, change *changed) {
    const kb_gpu_buffer *buffer = part->image->buffer;
    if (part->image->span == 0 || (!buffer->host && action != COVER)) {
        return;
    }
    const int64_t stride = buffer->device_row_stride;
    for (int64_t batch = 0; batch < buffer->batches; batch++) {
        const int64_t base = batch * buffer->device_batch_stride;
        int64_t row = stride > 0 ? kb_max(part->start - base - buffer->row_bytes, 0) / stride : 0;
        for (; row < buffer->rows && base + row * stride < part->end; row++) {
            const int64_t start = base + row * stride, from = kb_max(start, part->start);
            const int64_t bytes = kb_min(start + buffer->row_bytes, part->end) - from;
            const int64_t on_host =
                batch * buffer->host_batch_stride + row * buffer->host_row_stride + (from - start);
            if (bytes > 0) {
                act_on_row(part, action, from, bytes,
                           buffer->host ? (unsigned char *)buffer->host + on_host : NULL, changed);
            }
        }
    }
}

int kb_gpu_image_upload(const kb_gpu_image *image, bool with_margins) {
    const int64_t margin = with_margins ? image->margin : 0, end = image->span + margin;
    int status = KB_OK;
    for (int64_t start = -margin; start < end && status == KB_OK; start += PIECE_BYTES) {
        const piece part = {image, start, kb_min(start + PIECE_BYTES, end)};
        fill_with_poison(&part, start, part.end - start);
        act_on_rows(&part, FROM_HOST, NULL);
        status = kb_gpu_write(image->device, &image->memory, image->margin + start, part.end - start,
                              image->staging);
    }
    return status;
}

static void find_strays(const piece *part, change *strays) {
    const unsigned char *bytes = part->image->staging;
    const int64_t count = part->end - part->start;
    const bool periodic = count > 2 && memcmp(bytes, bytes + 2, (size_t)count - 2) == 0;
    for (int64_t i = 0; i < (periodic ? 2 : count); i++) {
        if (bytes[i] != poison_at(part->image, i)) {
            note_change(strays, part->start + i);
        }
    }
}

/* What comes before the colon is the same for every case that shows one bug. */
static int report_strays(const kb_gpu_image *image, change strays) {
    const char *name = image->buffer->name;
    if (strays.first < 0) {
        return kb_gpu_fail(image->device, KB_OUT_OF_BOUNDS,
                           "writes before the start of %s: from byte offset %" PRId64, name, strays.first);
    }
    if (strays.last < image->span) {
        return kb_gpu_fail(image->device, KB_OUT_OF_BOUNDS,
                           "writes between the rows of %s: from byte offset %" PRId64
                           ", where rows of %" PRId64 " bytes start every %" PRId64,
                           name, strays.first, image->buffer->row_bytes, image->buffer->device_row_stride);
    }
    return kb_gpu_fail(image->device, KB_OUT_OF_BOUNDS,
                       "writes past the end of %s: up to byte offset %" PRId64 ", where its size is %" PRId64,
                       name, strays.last, image->span);
}

int kb_gpu_image_download(const kb_gpu_image *image) {
    const int64_t end = image->span + image->margin;
    change strays = {0}, modified = {0};
    for (int64_t start = -image->margin; start < end; start += PIECE_BYTES) {
        const piece part = {image, start, kb_min(start + PIECE_BYTES, end)};
        const int status = kb_gpu_read(image->device, &image->memory, image->margin + start, part.end - start,
                                       image->staging);
        if (status != KB_OK) {
            return status;
        }
        act_on_rows(&part, image->buffer->written ? TO_HOST : COMPARE, &modified);
        act_on_rows(&part, COVER, NULL);
        find_strays(&part, &strays);
    }
    if (modified.found) {
        return kb_gpu_fail(image->device, KB_INPUT_MODIFIED,
                           "writes to the input %s: from byte offset %" PRId64, image->buffer->name,
                           modified.first);
    }
    return strays.found ? report_strays(image, strays) : KB_OK;
}
