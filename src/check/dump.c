#include "check/dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/system.h"
#include "tensor/npy.h"

bool kb_dump_make_folder(const char *path, kb_error *error) {
    char *prefix = kb_format("%s/", path);
    int failure = 0;
    for (char *slash = strchr(prefix + 1, '/'); slash && !failure; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        failure = mkdir(prefix, 0777) && errno != EEXIST ? errno : 0;
        *slash = '/';
    }
    if (!failure && access(prefix, W_OK | X_OK)) {
        failure = errno;
    }
    free(prefix);
    return !failure ||
           KB_FAIL(error, KB_EXIT_MACHINE, "can't write to the folder %s: %s", path, strerror(failure));
}

/* The case's number, and as much of its id as suits a file name. */
static char *case_folder(const kb_case_run *case_run) {
    char *name = kb_format("%zu-%.120s", case_run->index + 1, case_run->worker_id);
    for (char *at = strpbrk(name, ":,/"); at; at = strpbrk(at, ":,/")) {
        *at = '_';
    }
    char *path = kb_format("%s/%s", case_run->settings->dump, name);
    free(name);
    return path;
}

/* Writes FOLDER/TENSOR + suffix, and adds its path to `paths` if there is such an object. */
static void write_array(kb_dumper *dumper, const char *folder, const kb_tensor *tensor, const char *suffix,
                        const void *dense, cJSON *paths) {
    char *path = kb_format("%s/%s%s.npy", folder, tensor->name, suffix);
    dumper->failed = dumper->failed || !kb_dump_make_folder(folder, dumper->error) ||
                     !kb_npy_write(path, tensor, dense, dumper->error);
    if (paths && !dumper->failed) {
        kb_json_add_text(paths, tensor->name, path);
    }
    free(path);
}

static void write_reference(kb_dumper *dumper, const char *folder, kb_tensor result,
                            const kb_expected *expected) {
    if (result.exact) {
        write_array(dumper, folder, &result, ".reference", expected->exact, NULL);
        return;
    }
    result.type = KB_F64;
    write_array(dumper, folder, &result, ".reference", expected->value, NULL);
    write_array(dumper, folder, &result, ".bound", expected->bound, NULL);
}

static void write_case(kb_dumper *dumper, const char *folder) {
    const kb_dataset *data = &dumper->case_run->data;
    for (int i = 0; i < data->placement->count; i++) {
        if (data->inputs[i]) {
            write_array(dumper, folder, &data->placement->tensors[i], "", data->inputs[i], NULL);
        }
        if (data->outputs[i] && data->kind != KB_FILL_INVALID) {
            write_reference(dumper, folder, kb_tensor_as_result(&data->placement->tensors[i]),
                            &data->expected[i]);
        }
    }
}

static void write_outputs(kb_dumper *dumper, const char *folder, const kb_variant_run *run, cJSON *paths) {
    const kb_dataset *data = &dumper->case_run->data;
    char *suffix = kb_format(".out.%s", run->variant->name);
    for (int i = 0; i < data->placement->count; i++) {
        if (data->outputs[i]) {
            const kb_tensor result = kb_tensor_as_result(&data->placement->tensors[i]);
            write_array(dumper, folder, &result, suffix, data->outputs[i], paths);
        }
    }
    free(suffix);
}

void kb_dump_case(kb_dumper *dumper) {
    /* An interrupted reference is unfinished. */
    if (dumper->case_run->settings->dump && !kb_interrupted()) {
        char *folder = case_folder(dumper->case_run);
        write_case(dumper, folder);
        free(folder);
    }
}

void kb_dump_outputs(kb_dumper *dumper, kb_variant_run *run) {
    if (dumper->case_run->settings->dump) {
        char *folder = case_folder(dumper->case_run);
        run->result.dump = cJSON_CreateObject();
        write_outputs(dumper, folder, run, run->result.dump);
        free(folder);
    }
}

void kb_dump_failure(kb_dumper *dumper, const kb_variant_run *run, bool has_outputs) {
    if (dumper->case_run->settings->dump) {
        char *parent = case_folder(dumper->case_run),
             *folder = kb_format("%s/failed-%s", parent, run->variant->name);
        write_case(dumper, folder);
        if (has_outputs) {
            write_outputs(dumper, folder, run, NULL);
        }
        free(folder);
        free(parent);
    }
}
