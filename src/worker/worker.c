#include "worker/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "machine/host.h"
#include "machine/isa.h"
#include "model/result.h"
#include "protocol/protocol.h"
#include "tensor/placement.h"
#include "worker/catalog.h"
#include "worker/checked.h"
#include "worker/fault.h"
#include "worker/heap.h"
#include "worker/probes.h"
#include "worker/stopwatch.h"

typedef struct worker {
    kb_catalog catalog;
    kb_vector_file vectors;
    kb_stopwatch stopwatch;
    kb_probes probes;
    kb_slot *slots; /* a free one has no variant */
    size_t slot_count;
    kb_mapping spare_mappings[KB_MAX_TENSORS];
    bool guarded, watches_threads; /* as the latest `prepare` asked */
} worker;

typedef kb_answer handler(worker *self, const cJSON *request, cJSON *reply, kb_error *error);

static kb_answer load(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    kb_json_add_whole(reply, "protocol", KB_PROTOCOL_VERSION);
    const cJSON *settings = kb_json_get(request, "environment"), *setting = NULL;
    cJSON_ArrayForEach (setting, settings) {
        if (cJSON_IsString(setting)) {
            char *name = kb_copy(setting->valuestring), *value = name;
            strsep(&value, "=");
            setenv(name, value ? value : "", true);
            free(name);
        }
    }
    self->catalog.only_families = kb_json_flag(request, "only_families");
    self->catalog.lenders = kb_json_get(request, "families");
    if (!kb_catalog_load(&self->catalog, kb_json_string(request, "library", NULL), error)) {
        return KB_ANSWER_ERROR;
    }
    /* After the library, which may have installed handlers of its own. */
    kb_fault_install();
    /* A driver starts here, and keeps its handlers: PoCL's lets kernels divide by zero, as OpenCL allows. */
    return kb_devices_choose(&self->catalog.devices, kb_json_string(request, "device", NULL), error)
               ? KB_ANSWER_OK
               : KB_ANSWER_ERROR;
}

static kb_answer list(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    (void)request, (void)error;
    kb_strings isas = {0};
    kb_isa_list_usable(&isas);
    kb_json_add_text(reply, "kind", self->catalog.kind);
    if (self->catalog.has_calls) {
        cJSON_AddTrueToObject(reply, "calls");
    }
    kb_json_add_strings(reply, "isas", &isas);
    kb_isa_add_unused(reply);
    cJSON_AddItemToObject(reply, "build", kb_build_json());
    cJSON *variants = kb_catalog_json(&self->catalog);
    for (size_t i = 0; i < self->catalog.count; i++) {
        if (self->catalog.variants[i].not_reentrant) {
            cJSON_AddTrueToObject(cJSON_GetArrayItem(variants, (int)i), "not_reentrant");
        }
    }
    cJSON_AddItemToObject(reply, "variants", variants);
    kb_catalog_add_families(&self->catalog, reply);
    cJSON_AddItemToObject(reply, "libraries", kb_loaded_libraries());
    kb_devices_describe(&self->catalog.devices, reply);
    kb_strings_free(&isas);
    return KB_ANSWER_OK;
}

static kb_answer supports(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    (void)reply;
    kb_slot slot = {0};
    kb_answer status = kb_slot_open(&slot, &self->catalog, request, false, error);
    kb_slot_close(&slot);
    return status;
}

static kb_answer prepare(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    /* What went unwatched is not the next variant's doing. */
    if (kb_json_flag(request, "watch_threads") && !self->watches_threads && !self->catalog.devices.source) {
        kb_reset_thread_modes(NULL);
    }
    self->watches_threads = kb_json_flag(request, "watch_threads");
    self->guarded = kb_json_get(request, "fill") != NULL;
    if (self->guarded && !kb_json_flag(request, "second")) {
        kb_heap_begin((uint16_t)kb_json_whole(request, "guard", KB_HEAP_POISON));
    }
    size_t index = 0;
    while (index < self->slot_count && self->slots[index].variant) {
        index++;
    }
    if (index == self->slot_count) {
        KB_APPEND(self->slots, self->slot_count, (kb_slot){0});
    }
    kb_slot *slot = &self->slots[index];
    slot->spares = self->spare_mappings;
    slot->stopwatch = kb_json_flag(request, "timed") ? &self->stopwatch : NULL;
    kb_fault_watch(slot);
    kb_answer status = kb_slot_open(slot, &self->catalog, request, true, error);
    if (status == KB_ANSWER_OK) {
        kb_json_add_whole(reply, "slot", (int64_t)index);
        kb_json_add_whole(reply, "ns", slot->prepare_ns);
        if (slot->variant->implementation && !slot->second) {
            kb_json_add_text(reply, "implementation",
                             slot->variant->implementation(slot->problem, slot->state));
        }
        if (slot->stopwatch && slot->variant->operations) {
            cJSON_AddNumberToObject(reply, "operations", slot->variant->operations(slot->problem));
        }
    } else {
        kb_slot_close(slot);
    }
    return status;
}

static kb_slot *prepared_slot(const worker *self, int64_t index, kb_error *error) {
    if (index < 0 || (size_t)index >= self->slot_count || !self->slots[index].prepared) {
        kb_error_set(error, KB_EXIT_USAGE, "that slot is not prepared");
        return NULL;
    }
    return &self->slots[index];
}

static kb_slot *requested_slot(const worker *self, const cJSON *request, kb_error *error) {
    kb_slot *slot = prepared_slot(self, kb_json_whole(request, "slot", -1), error);
    kb_fault_watch(slot);
    return slot;
}

static kb_answer call(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    kb_slot *slot = requested_slot(self, request, error);
    const int64_t beside = kb_json_whole(request, "beside", -1);
    const kb_slot *other = beside >= 0 ? prepared_slot(self, beside, error) : NULL;
    if (!slot || (beside >= 0 && !other)) {
        return KB_ANSWER_ERROR;
    }
    return kb_serve_call(slot, other, self->vectors, request, reply, error);
}

static kb_answer time_slot(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    kb_slot *slot = requested_slot(self, request, error);
    return slot ? kb_stopwatch_time(&self->stopwatch, slot, request, reply, error) : KB_ANSWER_ERROR;
}

static kb_answer resume(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    (void)reply;
    const kb_slot *slot = requested_slot(self, request, error);
    bool mapped = slot != NULL;
    for (int i = 0; mapped && i < slot->tensor_count; i++) {
        mapped = kb_mapping_renew(&slot->mappings[i], error);
    }
    return mapped ? KB_ANSWER_OK : KB_ANSWER_ERROR;
}

static kb_answer release(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    (void)reply;
    kb_slot *slot = requested_slot(self, request, error);
    if (!slot) {
        return KB_ANSWER_ERROR;
    }
    kb_devices *devices = slot->devices;
    kb_slot_close(slot);
    return devices && kb_devices_message(devices, NULL)
               ? kb_devices_answer(devices, "release", KB_DEVICE_ERROR, error)
               : KB_ANSWER_OK;
}

static kb_answer peak(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    return kb_probe_peak(&self->probes, request, reply, error);
}

static kb_answer stream(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    return kb_probe_stream(&self->probes, request, reply, error);
}

static kb_answer roofs(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    return kb_serve_roofs(&self->catalog.devices, request, reply, error);
}

static kb_answer dispatch(worker *self, const cJSON *request, cJSON *reply, kb_error *error) {
    static const struct {
        const char *op;
        handler *handle;
        const char *members;
    } handlers[] = {
        {"load", load, " op protocol library families only_families device environment "},
        {"list", list, " op "},
        {"supports", supports, " op variant case threads tensors "},
        {"prepare", prepare, " op variant case threads tensors fill guard watch_threads timed second "},
        {"call", call, " op slot hostile calls seconds keep beside "},
        {"time", time_slot,
         " op slot untimed_calls laps calls evict_bytes first_set spoil as_placed upload download profile "},
        {"resume", resume, " op slot "},
        {"release", release, " op slot "},
        {"peak", peak, " op isa type seconds "},
        {"stream", stream, " op read written zigzag evict_bytes seconds "},
        {"roofs", roofs, " op type read written gathered_from cold "},
    };
    const char *op = kb_json_string(request, "op", "");
    for (size_t i = 0; i < KB_COUNT(handlers); i++) {
        if (strcmp(op, handlers[i].op) == 0) {
            return kb_knows_members(request, handlers[i].members, error)
                       ? handlers[i].handle(self, request, reply, error)
                       : KB_ANSWER_SKIP;
        }
    }
    kb_error_set(error, KB_EXIT_USAGE, "this build doesn't know the request \"%s\"", op);
    return KB_ANSWER_SKIP;
}

static cJSON *answer(worker *self, const cJSON *request) {
    cJSON *reply = cJSON_CreateObject();
    kb_error error = {0};
    kb_devices_clear_message(&self->catalog.devices);
    kb_answer status = dispatch(self, request, reply, &error);
    if (status == KB_ANSWER_FAILED && self->catalog.devices.faulted) {
        cJSON_AddStringToObject(reply, "kind", "crash");
    } else if (self->guarded && !kb_heap_is_intact(&error)) {
        status = KB_ANSWER_FAILED;
        cJSON_AddStringToObject(reply, "kind", kb_failure_kind_name(KB_FAILURE_OUT_OF_BOUNDS));
    }
    kb_fault_watch(NULL);
    cJSON_AddStringToObject(reply, "status", kb_answer_names[status]);
    kb_json_add_text(reply, "reason", status == KB_ANSWER_OK ? NULL : error.message);
    /* So that what a kernel printed is put down to that kernel. */
    fflush(stdout);
    return reply;
}

noreturn void kb_worker_main(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A sweep may crash a worker hundreds of times. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fcntl(KB_PROTOCOL_FD, F_SETFD, FD_CLOEXEC);
    fcntl(KB_MEMORY_FD, F_SETFD, FD_CLOEXEC);
    /* A kernel's last lines then arrive even if it crashes. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    kb_fault_install();
    /* This asks for AMX's tiles, so a variant need only name its ISA. */
    (void)kb_features_read();

    worker self = {.vectors = kb_vector_file_detect()};
    kb_stopwatch_init(&self.stopwatch);
    self.probes.cpus = self.stopwatch.cpus;
    kb_channel channel = {.fd = KB_PROTOCOL_FD};
    for (bool open = true; open;) {
        cJSON *request = NULL;
        if (kb_channel_take(&channel, &request)) {
            cJSON *reply = answer(&self, request);
            open = kb_channel_send(&channel, reply);
            cJSON_Delete(reply);
            cJSON_Delete(request);
        } else {
            open = kb_channel_read(&channel);
        }
    }
    /* Through exit, so that profilers and coverage tools in the process write their files. */
    exit(KB_EXIT_OK);
}
