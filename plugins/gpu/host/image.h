/* A tensor's copy on the device. Guard pages don't reach there, so it lies between margins of poison, which
 * also fills the gaps between its rows. */
#ifndef KB_GPU_IMAGE_H
#define KB_GPU_IMAGE_H

#include "plugins/gpu/host/runtime.h"

typedef struct kb_gpu_image {
    kb_device *device;
    const kb_gpu_buffer *buffer;
    kb_gpu_memory memory;
    int64_t span;   /* bytes from the first row's start to the last row's end */
    int64_t margin; /* bytes on either side */
    uint16_t poison;
    unsigned char *staging; /* on the host; transfers go through it a piece at a time */
} kb_gpu_image;

/* `index` is the buffer's place in its plan. Close the image in any case. */
int kb_gpu_image_open(kb_gpu_image *image, kb_device *device, const kb_gpu_buffer *buffer, int index);
int kb_gpu_image_close(kb_gpu_image *image);

/* Leaving the margins alone keeps the traces of earlier calls for the next download to find. */
int kb_gpu_image_upload(const kb_gpu_image *image, bool with_margins);
/* Copies an output to the host. KB_OUT_OF_BOUNDS or KB_INPUT_MODIFIED if anything else has changed. */
int kb_gpu_image_download(const kb_gpu_image *image);

#endif
