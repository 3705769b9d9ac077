/* npy_copy IN OUT TYPE [LENGTH...] reads an array and writes it again, so that tests can hold the reader
 * and the writer against NumPy for types and ranks that no family uses. */
#include <stdlib.h>

#include "base/memory.h"
#include "kbench/dtype.h"
#include "tensor/npy.h"

int main(int argc, char **argv) {
    kb_tensor tensor = {.name = "x", .rank = argc - 4};
    if (argc < 4 || tensor.rank > KB_MAX_RANK || !kb_dtype_from_name(argv[3], &tensor.type)) {
        kb_note("usage: npy_copy IN OUT TYPE [LENGTH...]");
        return EXIT_FAILURE;
    }
    size_t count = 1;
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.shape[axis] = strtoll(argv[4 + axis], NULL, 10);
        count *= (size_t)tensor.shape[axis];
    }
    void *dense = kb_alloc(count, kb_dtype_size(tensor.type));
    kb_error error = {0};
    if (!kb_npy_read(argv[1], &tensor, dense, &error) || !kb_npy_write(argv[2], &tensor, dense, &error)) {
        kb_note("%s", error.message);
    }
    free(dense);
    return (int)error.exit;
}
