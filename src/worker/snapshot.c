#include "worker/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

kb_snapshot kb_snapshot_take(const kb_slot *slot) {
    kb_snapshot snapshot = {.slot = slot};
    for (int i = 0; i < slot->tensor_count; i++) {
        const kb_mapping *mapping = &slot->mappings[i];
        const kb_runs *runs = &mapping->window.runs;
        if (mapping->writable && runs->count) {
            snapshot.packed[i] = kb_alloc((size_t)runs->count, (size_t)runs->bytes);
            kb_runs_pack(runs, mapping->data, snapshot.packed[i]);
        }
    }
    return snapshot;
}

void kb_snapshot_restore(const kb_snapshot *snapshot) {
    for (int i = 0; i < snapshot->slot->tensor_count; i++) {
        const kb_mapping *mapping = &snapshot->slot->mappings[i];
        if (snapshot->packed[i]) {
            kb_runs_unpack(&mapping->window.runs, snapshot->packed[i], mapping->data);
        }
    }
}

bool kb_snapshot_matches(const kb_snapshot *snapshot) {
    for (int i = 0; i < snapshot->slot->tensor_count; i++) {
        const kb_mapping *mapping = &snapshot->slot->mappings[i];
        const kb_runs *runs = &mapping->window.runs;
        for (int64_t run = 0; snapshot->packed[i] && run < runs->count; run++) {
            if (memcmp(snapshot->packed[i] + run * runs->bytes, mapping->data + kb_run_start(runs, run),
                       (size_t)runs->bytes) != 0) {
                return false;
            }
        }
    }
    return true;
}

void kb_snapshot_free(kb_snapshot *snapshot) {
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        free(snapshot->packed[i]);
    }
    *snapshot = (kb_snapshot){0};
}
