/* The device code, as OpenCL programs: the text that all kernels share, and then a line that defines one. */
#include <string.h>

#include "device/list.h"
#include "embedded.h"
#include "kernels.h"

/* Its only file is that text. mk/gpu.mk makes it. */
extern const kb_embedded_file kb_gpu_device_code[];

#define ROW(macro, name, ...) {#name, #macro "(" #name ", " #__VA_ARGS__ ")\n"},

static const struct { const char *name, *definition; } kernels[] = {KB_GPU_KERNELS(ROW)};

bool kb_gpu_opencl_program(const char *kernel, kb_gpu_program *program) {
    for (size_t i = 0; i < sizeof kernels / sizeof kernels[0]; i++) {
        if (strcmp(kernels[i].name, kernel) == 0) {
            /* Some drivers print a count of warnings, which would be blamed on the variant. */
            *program = (kb_gpu_program){{(const char *)kb_gpu_device_code[0].bytes, kernels[i].definition},
                                        "-cl-std=CL1.2 -w"};
            return true;
        }
    }
    return false;
}
