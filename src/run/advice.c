#include "run/advice.h"

#include <stdlib.h>

#include "analysis/redact.h"
#include "base/files.h"
#include "base/json.h"
#include "base/system.h"
#include "run/output.h"

cJSON *kb_advice_start(const char *format, const kb_plan *plan, const kb_pool *pool) {
    cJSON *document = cJSON_CreateObject(), *options = kb_plan_options(plan);
    cJSON_DeleteItemFromObject(options, "baseline");
    kb_json_add_text(document, "format", format);
    cJSON_AddNumberToObject(document, "version", KB_FORMAT_VERSION);
    cJSON_AddItemToObject(document, "machine", kb_plan_machine(plan, pool, pool->providers[0]));
    cJSON_AddItemToObject(document, "build", kb_build_json());
    cJSON_AddItemToObject(document, "options", options);
    kb_redact_tree(document);
    return document;
}

void kb_advice_add_case(cJSON *object, const char *id, const char *name) {
    char *shown = kb_id_shortened(id);
    kb_json_add_text(object, "case", shown);
    kb_json_add_text(object, "name", name);
    free(shown);
}

static void add_hiding_paths(cJSON *object, const char *key, const char *text) {
    char *shown = text ? kb_paths_hidden(text) : NULL;
    kb_json_add_text(object, key, shown);
    free(shown);
}

void kb_advice_add_outcome(cJSON *object, const kb_result *result) {
    kb_advice_add_case(object, result->case_id, result->name);
    kb_json_add_text(object, "status", kb_status_name(result->status));
    add_hiding_paths(object, "reason", result->reason);
    kb_json_add_strings(object, "warnings", &result->warnings);
    kb_redact_tree(cJSON_GetObjectItem(object, "warnings"));
    if (result->status == KB_STATUS_FAIL) {
        cJSON *failure = cJSON_AddObjectToObject(object, "failure");
        kb_json_add_text(failure, "kind", kb_failure_kind_name(result->failure.kind));
        kb_json_add_text(failure, "check", result->failure.check);
        add_hiding_paths(failure, "message", result->failure.message);
        add_hiding_paths(failure, "shrunk", result->failure.shrunk);
        kb_json_add_text(failure, "repro", result->failure.repro);
    }
}

kb_exit kb_advice_finish(cJSON *document, kb_plan *plan, kb_exit exit, kb_error *error) {
    if (kb_interrupted()) {
        kb_error_set(error, KB_EXIT_SIGNAL + kb_interrupted(), "interrupted, so nothing is written");
        exit = error->exit;
    } else if (exit != KB_EXIT_USAGE &&
               !kb_outputs_write_documents(&plan->outputs, &(kb_documents){.tree = document}, error)) {
        exit = kb_exit_worst(exit, error->exit);
    }
    cJSON_Delete(document);
    return exit;
}
