/* Reads each input as a .npy file, into the tensor that its header describes where that is a small one.
 * Whatever is read must survive being written and read again. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "fuzz.h"
#include "kbench/dtype.h"
#include "tensor/npy.h"
#include "tensor/npy_header.h"

enum {
    MOST_ELEMENTS = 1 << 14
};

static kb_tensor shape_claimed(const char *path) {
    kb_tensor tensor = {.name = "x", .rank = 2, .shape = {2, 3}};
    FILE *file = kb_must(fopen(path, "rb"));
    kb_npy_header header;
    kb_error unused;
    bool fits = kb_npy_header_read(file, &header, &unused) && header.rank <= KB_MAX_RANK;
    fclose(file);
    double elements = 1;
    for (int axis = 0; fits && axis < header.rank; axis++) {
        elements *= header.shape[axis] ? (double)header.shape[axis] : 1;
    }
    if (fits && elements <= MOST_ELEMENTS) {
        tensor.rank = header.rank;
        memcpy(tensor.shape, header.shape, sizeof tensor.shape);
    }
    return tensor;
}

static size_t bytes_of(const kb_tensor *tensor) {
    size_t bytes = kb_dtype_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        bytes *= (size_t)tensor->shape[axis];
    }
    return bytes;
}

static void check_round_trip(const char *path, const kb_tensor *tensor) {
    size_t bytes = bytes_of(tensor);
    char *first = kb_alloc(bytes, 1), *second = kb_alloc(bytes, 1);
    kb_error error = {0};
    fuzz_require(kb_npy_read(path, tensor, first, &error), "a file that checks out is read", error.message);
    fuzz_require(kb_npy_write(path, tensor, first, &error), "it can be written", error.message);
    fuzz_require(kb_npy_read(path, tensor, second, &error), "it can be read again", error.message);
    fuzz_require(memcmp(first, second, bytes) == 0, "its elements are the same", "");
    free(second);
    free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int memory = memfd_create("fuzz.npy", 0);
    fuzz_require(memory >= 0 && write(memory, data, size) == (ssize_t)size, "the input can be stored", "");
    char *path = kb_format("/proc/self/fd/%d", memory);
    kb_tensor tensor = shape_claimed(path);
    for (int type = 0; type < KB_DTYPE_COUNT; type++) {
        kb_error error = {0};
        tensor.type = (kb_dtype)type;
        if (kb_npy_read(path, &tensor, NULL, &error)) {
            check_round_trip(path, &tensor);
            break;
        }
        fuzz_require(error.exit == KB_EXIT_USAGE && error.message[0], "a refusal has a cause", error.message);
    }
    free(path);
    close(memory);
    return 0;
}
