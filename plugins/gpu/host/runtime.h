/* What the shared host code needs of a GPU API. The OpenCL and CUDA plugins each link their own.
 * Every int is a KB_ status, which unless it is KB_OK comes with a message in the device. */
#ifndef KB_GPU_RUNTIME_H
#define KB_GPU_RUNTIME_H

#include "plugins/gpu/plan.h"

/* Of the plugin's variants. */
extern const char kb_gpu_runtime_name[];

/* Only the first message is kept, as later ones come from cleaning up. Returns `status`. */
__attribute__((format(printf, 3, 4))) int kb_gpu_fail(kb_device *device, int status, const char *format, ...);

/* As in kb_device_api. */
int kb_gpu_describe(int index, kb_device *device);
int kb_gpu_open(int index, kb_device *device);
kb_gpu_traits kb_gpu_traits_of(const kb_device *device);

typedef struct kb_gpu_memory {
    void *whole;  /* offsets below count from its start */
    void *tensor; /* what a kernel is given */
} kb_gpu_memory;

/* `tensor` starts `lead` bytes in, a multiple of 4096. Zero the struct first, and free it in any case. */
int kb_gpu_allocate(kb_device *device, int64_t bytes, int64_t lead, kb_gpu_memory *memory);
int kb_gpu_free(kb_device *device, kb_gpu_memory *memory);
/* Both are complete when they return. */
int kb_gpu_write(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes,
                 const void *from);
int kb_gpu_read(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes, void *to);

/* `compiles_late` tells that the driver may have left some of the compiling to that launch. */
int kb_gpu_find_kernel(kb_device *device, const kb_gpu_launch *launch, const void **kernel,
                       bool *compiles_late);

/* A command's place in a timed series. */
enum {
    KB_GPU_FIRST = 1,
    KB_GPU_LAST = 2,
};

static inline unsigned kb_gpu_place(int64_t index, int64_t count) {
    return (index == 0 ? KB_GPU_FIRST : 0U) | (index == count - 1 ? KB_GPU_LAST : 0U);
}

/* These only queue their work. `tensors` has an item for each of the launch's buffers, which may be NULL. */
int kb_gpu_start_kernel(kb_device *device, const void *kernel, const kb_gpu_launch *launch,
                        void *const *tensors, unsigned place);
int kb_gpu_start_copy(kb_device *device, const kb_gpu_memory *to, const kb_gpu_memory *from, int64_t bytes,
                      unsigned place);
/* Waits for a series, and gives the time from the start of its first command to the end of its last. */
int kb_gpu_finish(kb_device *device, double *ns);

#endif
