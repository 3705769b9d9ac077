#include "tensor/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "kbench/dtype.h"
#include "tensor/gguf.h"
#include "tensor/layout.h"
#include "tensor/npy_header.h"

enum {
    CHUNK_BYTES = 1 << 16
};

static kb_npy_header header_of(const kb_tensor *tensor) {
    kb_npy_header header = {.kind = kb_dtypes[tensor->type].numpy_kind,
                            .item_size = (int)kb_dtype_size(tensor->type),
                            .rank = tensor->rank};
    memcpy(header.shape, tensor->shape, sizeof tensor->shape);
    return header;
}

/* Can't overflow: kb_case_validate bounds every tensor. */
static size_t dense_bytes(const kb_tensor *tensor) {
    size_t bytes = kb_dtype_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        bytes *= (size_t)tensor->shape[axis];
    }
    return bytes;
}

/* What NumPy calls the type, allocated. */
static char *type_name(const kb_npy_header *header) {
    static const struct {
        const char *name;
        char kind;
        bool sized;
    } names[] = {
        {"float", 'f', true}, {"int", 'i', true},         {"uint", 'u', true},         {"complex", 'c', true},
        {"void", 'V', true},  {"bool", 'b', false},       {"object", 'O', false},      {"bytes", 'S', false},
        {"str", 'U', false},  {"datetime64", 'M', false}, {"timedelta64", 'm', false},
    };
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        if (names[i].kind == header->kind) {
            return names[i].sized ? kb_format("%s%d", names[i].name, 8 * header->item_size)
                                  : kb_copy(names[i].name);
        }
    }
    return kb_format("type %c%d", header->kind, header->item_size);
}

static bool has_type(const kb_npy_header *header, kb_dtype type) {
    return header->kind == kb_dtypes[type].numpy_kind && header->item_size == (int)kb_dtype_size(type);
}

static bool check_type(const kb_npy_header *found, const kb_tensor *tensor, kb_error *error) {
    if (has_type(found, tensor->type)) {
        return true;
    }
    const kb_npy_header wanted = header_of(tensor);
    char *found_name = type_name(found), *wanted_name = type_name(&wanted);
    char *advice =
        tensor->type == KB_BF16
            ? kb_copy("save its bits: tensor.bfloat16().view(torch.int16).numpy().view(\"uint16\")")
            : kb_format("convert it with array.astype(\"%s\")", wanted_name);
    kb_error_set(error, KB_EXIT_USAGE, "holds %s, but tensor %s is %s (%s); %s", found_name, tensor->name,
                 kb_dtype_name(tensor->type), wanted_name, advice);
    free(advice);
    free(wanted_name);
    free(found_name);
    return false;
}

/* Axes of length 1 change no element's place, in either order, so a batch of one or a column will do. */
static bool shape_fits(const kb_npy_header *found, const kb_npy_header *wanted) {
    for (int at = 0, axis = 0;; at++, axis++) {
        while (at < found->rank && found->shape[at] == 1) {
            at++;
        }
        while (axis < wanted->rank && wanted->shape[axis] == 1) {
            axis++;
        }
        if (at == found->rank || axis == wanted->rank || found->shape[at] != wanted->shape[axis]) {
            return at == found->rank && axis == wanted->rank;
        }
    }
}

static bool check_shape(const kb_npy_header *found, const kb_tensor *tensor, kb_error *error) {
    const kb_npy_header wanted = header_of(tensor);
    if (shape_fits(found, &wanted)) {
        return true;
    }
    bool transposed = found->rank == 2 && wanted.rank == 2 && found->shape[0] == wanted.shape[1] &&
                      found->shape[1] == wanted.shape[0];
    char *found_shape = kb_npy_shape_text(found), *wanted_shape = kb_npy_shape_text(&wanted);
    kb_error_set(error, KB_EXIT_USAGE, "has shape %s, but tensor %s has shape %s%s", found_shape,
                 tensor->name, wanted_shape,
                 transposed ? "; files hold the logical shape whatever the layout, so save array.T" : "");
    free(wanted_shape);
    free(found_shape);
    return false;
}

static bool check_length(const kb_npy_header *found, int64_t present, const kb_tensor *tensor,
                         kb_error *error) {
    if (present >= 0 && (uint64_t)present >= dense_bytes(tensor)) {
        return true;
    }
    char *shape = kb_npy_shape_text(found), *type = type_name(found);
    kb_error_set(error, KB_EXIT_USAGE,
                 "truncated: shape %s of %s needs %zu bytes of data, but it has %" PRId64, shape, type,
                 dense_bytes(tensor), present);
    free(type);
    free(shape);
    return false;
}

/* In a file in Fortran order the first axis runs fastest. */
static bool read_transposed(FILE *file, const kb_tensor *tensor, char *dense) {
    size_t size = kb_dtype_size(tensor->type), strides[KB_MAX_RANK] = {0}, stride = size, offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= (size_t)tensor->shape[axis];
    }
    int64_t position[KB_MAX_RANK] = {0};
    char chunk[CHUNK_BYTES];
    for (size_t left = dense_bytes(tensor); left > 0;) {
        size_t bytes = left < sizeof chunk ? left : sizeof chunk;
        if (fread(chunk, 1, bytes, file) != bytes) {
            return false;
        }
        for (size_t used = 0; used < bytes; used += size) {
            memcpy(dense + offset, chunk + used, size);
            for (int axis = 0; axis < tensor->rank; axis++) {
                offset += strides[axis];
                if (++position[axis] < tensor->shape[axis]) {
                    break;
                }
                offset -= strides[axis] * (size_t)position[axis];
                position[axis] = 0;
            }
        }
        left -= bytes;
    }
    return true;
}

static void swap_bytes(char *bytes, size_t size, size_t width) {
    for (char *number = bytes; number < bytes + size; number += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            char kept = number[low];
            number[low] = number[high];
            number[high] = kept;
        }
    }
}

static bool read_data(FILE *file, const kb_npy_header *header, const kb_tensor *tensor, char *dense,
                      kb_error *error) {
    size_t size = dense_bytes(tensor);
    if (header->fortran_order ? !read_transposed(file, tensor, dense) : fread(dense, 1, size, file) != size) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s",
                       ferror(file) ? strerror(errno) : "truncated while being read");
    }
    if (header->swapped) {
        swap_bytes(dense, size, (size_t)header->item_size / (header->kind == 'c' ? 2 : 1));
    }
    /* NumPy takes any other byte for true; kernels may rely on 0 and 1. */
    for (size_t i = 0; tensor->type == KB_BOOL && i < size; i++) {
        dense[i] = (char)(dense[i] != 0);
    }
    return true;
}

/* Blocks are rows of bytes. Floats are transposed, as a product's second factor is. Of a matrix that has more
 * rows than `wanted`, which may be NULL, it takes the first. */
static bool find_in_gguf(FILE *file, int64_t size, const char *name, const kb_tensor *wanted,
                         kb_npy_header *header, kb_error *error) {
    kb_gguf gguf;
    const kb_gguf_tensor *found = NULL;
    const bool read = kb_gguf_read(file, size, &gguf, error);
    for (size_t i = 0; read && i < gguf.tensor_count; i++) {
        found = strcmp(gguf.tensors[i].name, name) == 0 ? &gguf.tensors[i] : found;
    }
    if (found) {
        kb_dtype type = KB_F64;
        while (type > KB_U8 && strcmp(kb_dtype_name(type), found->type) != 0) {
            type--;
        }
        const int axis = type != KB_U8;
        *header = header_of(&(kb_tensor){.type = type, .rank = 2});
        header->fortran_order = axis;
        header->blocks = axis ? NULL : found->type;
        header->shape[!axis] = found->row_bytes / header->item_size;
        header->shape[axis] =
            kb_min(found->lengths[1], wanted && wanted->rank == 2 ? wanted->shape[axis] : INT64_MAX);
        fseeko(file, found->offset, SEEK_SET);
    } else if (read) {
        kb_error_set(error, KB_EXIT_USAGE, "the file has no such tensor");
    }
    kb_gguf_free(&gguf);
    return found != NULL;
}

/* Leaves the file at its first element, with *present bytes to go. */
static FILE *open_array(const char *path, const kb_tensor *wanted, kb_npy_header *header, int64_t *present,
                        kb_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *mark = NULL;
    for (const char *at = path; descriptor < 0 && (at = strchr(at, *KB_GGUF_MARK)); at++) {
        mark = at;
        char *whole = kb_format("%.*s", (int)(mark - path), path);
        descriptor = open(whole, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        kb_inputs_add(whole);
        free(whole);
    }
    if (descriptor < 0) {
        kb_error_set(error, KB_EXIT_USAGE, "can't be read: %s", strerror(errno));
        return NULL;
    }
    FILE *file = kb_must(fdopen(descriptor, "rb"));
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        kb_error_set(error, KB_EXIT_USAGE, "not a regular file");
    } else if (mark ? find_in_gguf(file, status.st_size, mark + 1, wanted, header, error)
                    : kb_npy_header_read(file, header, error)) {
        *present = status.st_size - ftello(file);
        return file;
    }
    fclose(file);
    return NULL;
}

/* Passes `ok` on. */
static bool close_array(FILE *file, const char *path, bool ok, kb_error *error) {
    if (!ok) {
        kb_error_prefix(error, "%s", path);
    }
    if (file) {
        fclose(file);
    }
    return ok;
}

bool kb_npy_read(const char *path, const kb_tensor *tensor, void *dense, kb_error *error) {
    const kb_tensor seen = kb_tensor_as_seen(tensor);
    kb_npy_header header;
    int64_t present = 0;
    FILE *file = open_array(path, &seen, &header, &present, error);
    const bool ok = file && check_type(&header, &seen, error) && check_shape(&header, &seen, error) &&
                    check_length(&header, present, &seen, error) &&
                    (!dense || read_data(file, &header, &seen, dense, error));
    return close_array(file, path, ok, error);
}

bool kb_npy_holds(const char *path, kb_dtype type) {
    kb_npy_header header;
    int64_t present = 0;
    kb_error ignored = {0};
    FILE *file = open_array(path, NULL, &header, &present, &ignored);
    return close_array(file, path, file && has_type(&header, type), &ignored);
}

const char *kb_npy_blocks(const char *path) {
    kb_npy_header header = {0};
    int64_t present = 0;
    kb_error ignored = {0};
    FILE *file = open_array(path, NULL, &header, &present, &ignored);
    return close_array(file, path, file != NULL, &ignored) ? header.blocks : NULL;
}

bool kb_npy_length(const char *path, int axis, int64_t *length, kb_error *error) {
    kb_npy_header header;
    int64_t present = 0;
    FILE *file = open_array(path, NULL, &header, &present, error);
    axis += file && axis < 0 ? header.rank : 0;
    const bool ok = file && axis >= 0 && axis < header.rank;
    if (ok) {
        *length = header.shape[axis];
    } else if (file) {
        char *shape = kb_npy_shape_text(&header);
        kb_error_set(error, KB_EXIT_USAGE, "has shape %s, which has too few axes", shape);
        free(shape);
    }
    return close_array(file, path, ok, error);
}

bool kb_npy_write(const char *path, const kb_tensor *tensor, const void *dense, kb_error *error) {
    FILE *file = fopen(path, "wbe");
    if (!file) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "%s: can't be written: %s", path, strerror(errno));
    }
    const kb_tensor seen = kb_tensor_as_seen(tensor);
    const kb_npy_header header = header_of(&seen);
    size_t size = dense_bytes(tensor);
    kb_npy_header_write(file, &header);
    bool written = (size == 0 || fwrite(dense, 1, size, file) == size) && !ferror(file);
    int cause = errno;
    if (fclose(file) != 0 && written) {
        written = false;
        cause = errno;
    }
    return written || KB_FAIL(error, KB_EXIT_MACHINE, "%s: can't be written: %s", path, strerror(cause));
}
