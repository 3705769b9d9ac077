#include "spec/file_shapes.h"

#include "base/words.h"
#include "family/calls.h"
#include "tensor/npy.h"

typedef struct reader {
    kb_input_files files; /* first, so that its address is the reader's */
    const kb_raw_case *raw_case;
    kb_error *error;
    bool failed;
} reader;

static int64_t length_in_file(kb_input_files *files, const char *tensor, int axis) {
    reader *self = (reader *)files;
    for (int i = 0; i < self->raw_case->file_count && !self->failed; i++) {
        const kb_raw_case_file *file = &self->raw_case->files[i];
        if (file->key != KB_KEY_INPUTS || !kb_word_is(file->tensor, tensor)) {
            continue;
        }
        int64_t length = 0;
        if (kb_npy_length(file->path, axis, &length, self->error)) {
            return length;
        }
        kb_error_prefix(self->error, "inputs.%s", tensor);
        self->failed = true;
    }
    return -1;
}

bool kb_infer_from_files(const kb_raw_case *raw_case, const kb_field *field, const kb_value *values,
                         int64_t *whole, kb_error *error) {
    reader self = {{length_in_file}, raw_case, error, false};
    *whole = kb_field_infer(field, values, &self.files);
    return !self.failed;
}
