#include "check/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "family/calls.h"
#include "registry.h"

/* `prepare` may compile code or pack weights. */
enum {
    PREPARE_TIMEOUTS = 4,
    /* Cases on the command line come first, and a sweep starts with its smallest. */
    THOROUGH_CASES = 16,
    SAMPLED_ONE_IN = 8,
};

const char *const kb_check_names[KB_CHECK_COUNT + 1] = {"exact", "random", "special", "bounds",
                                                        "state", "repeat", NULL};

/* Arithmetic writes a quiet NaN back unchanged, and no pattern is a signalling one in every type. So the
 * passes take turns: f64, then f32 and bf16, then f16. */
static const uint16_t heap_guards[] = {
    [KB_ALIGNED] = 0x7ff5, [KB_MISALIGNED] = 0x7ff5, [KB_AT_END] = 0x7fa5, [KB_AT_START] = 0x7d55};

/* Far slower than any honest kernel: 20 million operations or bytes a second. */
static double default_timeout(const kb_pool *pool, const kb_case *problem) {
    const kb_work work = kb_family_work(problem->family, problem->values);
    const double seconds = (work.operations + work.bytes) / 2e7;
    return pool->emulated ? 20 + 50 * seconds : 5 + seconds;
}

void kb_trial_open(kb_trial *trial, kb_pool *pool, const kb_settings *settings, const kb_case *problem,
                   size_t index) {
    kb_case bare = {.family = problem->family, .threads = 1, .count = 1};
    memcpy(bare.values, problem->values, sizeof bare.values);
    *trial = (kb_trial){
        .pool = pool,
        .settings = settings,
        .problem = problem,
        .index = index,
        .id = kb_case_id(problem),
        .worker_id = kb_case_id(&bare),
        .threads = problem->threads == KB_THREADS_ALL ? pool->host.all_threads : problem->threads,
        .timeout = settings->timeout > 0 ? settings->timeout : default_timeout(pool, problem),
        .check = kb_check_names[KB_CHECK_RANDOM],
        .thorough = !pool->timed && (problem->spec || index < THOROUGH_CASES),
        .sampled = pool->timed || kb_random_at(settings->seed, index) % SAMPLED_ONE_IN == 0,
    };
    kb_stage_plan(&trial->stage, &pool->arena, problem->family, problem->values);
    if (kb_guest_of(problem->family)) {
        kb_family_rehearse(problem->family, problem->values, trial->stage.tensors, trial->threads);
    }
}

void kb_trial_drop_last(kb_trial *trial) {
    kb_entry *entry = &trial->entries[--trial->entry_count];
    kb_result_free(&entry->result);
    free(entry->where);
}

void kb_trial_close(kb_trial *trial) {
    while (trial->entry_count) {
        kb_trial_drop_last(trial);
    }
    free(trial->entries);
    kb_dataset_close(&trial->data);
    kb_stage_close(&trial->stage);
    free(trial->worker_id);
    free(trial->id);
}

static void settle(kb_entry *entry, kb_status status, const char *reason) {
    entry->timeable = false;
    if (kb_entry_stands(entry)) {
        entry->result.status = status;
        entry->result.reason = kb_copy(reason);
    }
}

void kb_entry_skip(kb_entry *entry, const char *reason) {
    settle(entry, KB_STATUS_SKIP, reason);
}

void kb_trial_retire(kb_trial *trial, kb_provider *provider) {
    kb_pool_retire(provider, trial->threads);
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].offer->provider == provider) {
            trial->entries[i].slot = -1;
        }
    }
}

void kb_trial_fail(kb_trial *trial, kb_entry *entry, kb_finding finding) {
    kb_trial_retire(trial, entry->offer->provider);
    /* A right kernel with large tiles may do a thousand times the work of so thin a case. */
    if (trial->problem->once && finding.kind == KB_FAILURE_TIMEOUT && !trial->retrying) {
        entry->overdue = kb_entry_stands(entry);
        kb_entry_skip(entry, "it is too slow on this thin case for the time allowed; see --timeout");
    }
    if (kb_entry_stands(entry)) {
        entry->result.status = KB_STATUS_FAIL;
        entry->result.failure = (kb_failure){
            .kind = finding.kind,
            .check = kb_copy(trial->check),
            .message = kb_copy(finding.message),
            .signature = kb_format("%s: %s", kb_failure_kind_name(finding.kind), finding.symptom),
        };
        entry->where = kb_copy(finding.where);
        entry->overread_unit = finding.overread_unit;
    }
    free(finding.message);
    free(finding.symptom);
    free(finding.where);
}

cJSON *kb_trial_request(const kb_entry *entry, const char *op) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", op);
    if (entry->slot >= 0) {
        kb_json_add_whole(request, "slot", entry->slot);
    }
    return request;
}

/* On invalid inputs, an error status is the right answer and success the wrong one. */
static void expect_refusal(const kb_trial *trial, kb_reply *reply) {
    if (reply->outcome == KB_REPLY_FAILED && !kb_json_get(reply->body, "kind")) {
        reply->outcome = KB_REPLY_OK;
    } else if (reply->outcome == KB_REPLY_OK) {
        char *objection = kb_dataset_objection(&trial->data);
        reply->outcome = KB_REPLY_FAILED;
        snprintf(reply->reason, sizeof reply->reason, "run returned KB_OK, expected an error: %s",
                 objection ? objection : "the inputs are invalid");
        free(objection);
    }
}

cJSON *kb_trial_ask(kb_trial *trial, kb_entry *entry, cJSON *request, double timeout) {
    /* Other requests have the name of the variant's function that they call. */
    const char *op = kb_json_string(request, "op", "");
    char function[16];
    snprintf(function, sizeof function, "%s",
             strcmp(op, "call") == 0 || strcmp(op, "time") == 0 ? "run" : op);

    kb_reply reply = kb_pool_ask(trial->pool, entry->offer->provider, trial->threads, request, timeout);
    if (reply.printed) {
        kb_strings_add_once(&entry->result.warnings, "it prints to standard output or error");
    }
    if (trial->data.kind == KB_FILL_INVALID && strcmp(function, "run") == 0) {
        expect_refusal(trial, &reply);
    }
    switch (reply.outcome) {
    case KB_REPLY_OK:
        return reply.body;
    case KB_REPLY_SKIP:
        kb_entry_skip(entry, reply.reason);
        break;
    case KB_REPLY_INTERRUPTED:
        /* That says nothing of the variant, which keeps what it has earned so far. */
        kb_trial_retire(trial, entry->offer->provider);
        break;
    case KB_REPLY_ERROR:
        kb_trial_retire(trial, entry->offer->provider);
        settle(entry, KB_STATUS_ERROR, reply.reason);
        break;
    default:
        kb_trial_fail(trial, entry, kb_diagnose_reply(&trial->stage, &reply, function));
    }
    cJSON_Delete(reply.body);
    return NULL;
}

static cJSON *ask_about_case(kb_trial *trial, kb_entry *entry, const char *op, double timeout) {
    cJSON *request = kb_trial_request(entry, op);
    cJSON_AddStringToObject(request, "variant", entry->offer->own_name);
    cJSON_AddStringToObject(request, "case", trial->worker_id);
    kb_json_add_whole(request, "threads", trial->threads);
    if (trial->checking && (trial->thorough || trial->sampled)) {
        cJSON_AddTrueToObject(request, "watch_threads");
    }
    if (trial->checking && !trial->settings->skipped[KB_CHECK_BOUNDS]) {
        kb_json_add_whole(request, "fill", trial->zeroes_heap ? 0 : KB_HEAP_POISON);
        kb_json_add_whole(request, "guard", heap_guards[trial->stage.placement.position]);
    }
    if (trial->second_caller) {
        cJSON_AddTrueToObject(request, "second");
    }
    if (!trial->checking && strcmp(op, "prepare") == 0) {
        cJSON_AddTrueToObject(request, "timed");
    }
    cJSON *tensors = cJSON_AddArrayToObject(request, "tensors");
    for (int i = 0; i < trial->stage.count; i++) {
        cJSON_AddItemToArray(tensors, kb_tensor_to_json(&trial->stage.tensors[i], &trial->stage.windows[i]));
    }
    return kb_trial_ask(trial, entry, request, timeout);
}

static kb_entry *add_entry(kb_trial *trial, const kb_offer *offer) {
    kb_result result = kb_result_empty();
    result.case_id = kb_copy(trial->id);
    result.name = kb_copy(trial->problem->name);
    result.spec = kb_copy(trial->problem->spec);
    result.family = kb_copy(trial->problem->family->name);
    result.params = kb_case_params(trial->problem);
    result.count = trial->problem->count;
    result.case_index = trial->index;
    result.variant = kb_copy(offer->name);
    result.isa = kb_copy(offer->isa);
    result.library = kb_copy(offer->provider->library ? offer->provider->argument : NULL);
    result.device = kb_copy(kb_json_string(offer->device, "name", NULL));
    kb_strings *allowances = &result.allowances;
    if (offer->alignment) {
        KB_APPEND(allowances->items, allowances->count,
                  kb_format("tensors aligned to %" PRId64 " bytes", offer->alignment));
    }
    if (offer->overread) {
        KB_APPEND(allowances->items, allowances->count,
                  kb_format("may read %" PRId64 " bytes past the end", offer->overread));
    }
    if (offer->not_reentrant) {
        kb_strings_add(allowances, "not called by two threads at once");
    }
    KB_APPEND(trial->entries, trial->entry_count, (kb_entry){.offer = offer, .result = result, .slot = -1});
    return &trial->entries[trial->entry_count - 1];
}

kb_entry *kb_trial_enter(kb_trial *trial, const kb_offer *offer) {
    kb_entry *entry = add_entry(trial, offer);
    cJSON_Delete(ask_about_case(trial, entry, "supports", trial->timeout));
    const bool own_caches = offer->device && strcmp(kb_json_string(offer->device, "type", ""), "cpu") != 0;
    if (own_caches && trial->problem->cold && trial->pool->timed &&
        !kb_json_flag(offer->provider->listing, "evicts")) {
        kb_entry_skip(entry,
                      "cache=cold needs `evict` in the plugin's kb_device_api, to empty the device's caches");
    }
    return entry;
}

void kb_trial_excuse(kb_trial *trial, const kb_offer *offer, const char *reason) {
    kb_entry_skip(add_entry(trial, offer), reason);
}

void kb_trial_abandon(kb_trial *trial, const char *reason) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        settle(&trial->entries[i], KB_STATUS_ERROR, reason);
    }
}

/* Timing draws constants again where a plugin's fill needs them, or a value class names them. */
static double redrawn_bytes(const kb_trial *trial) {
    const kb_family *family = trial->problem->family;
    double bytes = 0;
    for (int i = 0; i < trial->stage.count && trial->pool->timed; i++) {
        const kb_tensor *tensor = &trial->stage.tensors[i];
        bool redrawn = kb_guest_of(family);
        for (const kb_value_class *range = family->value_classes; range && range->tensor; range++) {
            redrawn = redrawn || strcmp(range->tensor, tensor->name) == 0;
        }
        bytes += tensor->constant && redrawn ? (double)kb_tensor_bytes(tensor) : 0;
    }
    return bytes;
}

static bool fits_in_memory(const kb_trial *trial, kb_error *error) {
    const bool capped = trial->settings->max_memory > 0;
    const double needed =
        kb_stage_bytes(&trial->stage) + kb_dataset_bytes(&trial->stage) + redrawn_bytes(trial);
    /* Sweeps run side by side, a family to a core. */
    const double sharers = trial->problem->once ? fmin(trial->pool->host.all_threads, kb_builtin_count()) : 1;
    const double allowed =
        capped ? trial->settings->max_memory : (double)trial->pool->host.available_bytes / 2 / sharers;
    if (needed > allowed) {
        char *need = kb_format_bytes(needed), *limit = kb_format_bytes(allowed);
        kb_error_set(error, KB_EXIT_MACHINE,
                     "the case needs %s of memory, reference included, and may use %s (%s--max-memory)", need,
                     limit,
                     capped        ? ""
                     : sharers > 1 ? "its share of what is available; see "
                                   : "half of what is available; see ");
        free(limit);
        free(need);
    }
    return needed <= allowed;
}

bool kb_trial_allocate(kb_trial *trial) {
    /* A reference is plain loops in f64, and may be far slower than any kernel. */
    const double patience = fmax(2 * default_timeout(trial->pool, trial->problem), trial->timeout);
    kb_error error;
    if (fits_in_memory(trial, &error) && kb_stage_open(&trial->stage, &error) &&
        kb_dataset_open(&trial->data, trial->problem, &trial->stage, trial->settings->seed, patience,
                        &error)) {
        return true;
    }
    /* Nobody asked for a case of that size. */
    for (size_t i = 0; i < trial->entry_count && trial->problem->once; i++) {
        kb_entry_skip(&trial->entries[i], error.message);
    }
    kb_trial_abandon(trial, error.message);
    return false;
}

void kb_trial_stage(kb_trial *trial, kb_placement placement) {
    kb_stage *stage = &trial->stage;
    /* Workers can't write to an input, so one that is already in place is still good. */
    const kb_placement *last = &stage->placement;
    const bool in_place = trial->inputs_staged && last->position == placement.position &&
                          last->alignment == placement.alignment && last->overread == placement.overread &&
                          last->gap_pattern == placement.gap_pattern;
    kb_stage_move(stage, placement);
    for (int i = 0; i < stage->count; i++) {
        if (!in_place || stage->tensors[i].access & KB_WRITE) {
            kb_stage_write(stage, i, trial->data.inputs[i]);
        }
    }
    trial->inputs_staged = true;
}

bool kb_trial_prepare(kb_trial *trial, kb_entry *entry) {
    const double timeout = PREPARE_TIMEOUTS * trial->timeout + (entry->offer->device ? KB_DRIVER_SECONDS : 0);
    const double start = kb_now_seconds();
    cJSON *answer = ask_about_case(trial, entry, "prepare", timeout);
    entry->prepare_seconds = kb_now_seconds() - start;
    entry->slot = kb_json_whole(answer, "slot", -1);
    entry->prepare_ns = kb_json_number(answer, "ns", 0);
    entry->operations = kb_json_number(answer, "operations", NAN);
    cJSON_Delete(answer);
    return entry->slot >= 0;
}

bool kb_trial_release(kb_trial *trial, kb_entry *entry) {
    if (entry->slot < 0) {
        return false;
    }
    cJSON *answer = kb_trial_ask(trial, entry, kb_trial_request(entry, "release"), trial->timeout);
    const bool released = answer != NULL;
    cJSON_Delete(answer);
    entry->slot = -1;
    return released;
}
