#include "model/throughput.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* The cases of one phase on one number of threads. Each group is a case's results. */
typedef struct workload {
    const kb_report *report;
    const cJSON *phase;
    kb_groups cases;
} workload;

/* A built-in variant stands for its ISA, and any other for itself. */
static const char *column_of(const kb_report *report, const kb_result *result) {
    return kb_builtin_rank(report, result) >= 0 && result->isa ? result->isa : result->variant;
}

static const char *operation_of(const workload *self, const kb_result *result) {
    return result->name + strlen(kb_json_string(self->phase, "name", "")) + 1;
}

/* What `column` runs a case with: its own variant, or else the highest built-in one that it may use. */
static const kb_result *choose(const workload *self, const kb_group *results, const kb_result *column) {
    const int own_rank = kb_builtin_rank(self->report, column);
    const kb_result *chosen = NULL;
    int chosen_rank = -1;
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        const int rank = kb_builtin_rank(self->report, result);
        if (result->status == KB_STATUS_SKIP) {
            continue;
        }
        if (own_rank < 0 && strcmp(result->variant, column->variant) == 0) {
            return result;
        }
        if (rank > chosen_rank && (own_rank < 0 || rank <= own_rank)) {
            chosen = result;
            chosen_rank = rank;
        }
    }
    return chosen;
}

static double cost_of(const kb_result *result) {
    return result && result->status == KB_STATUS_PASS && kb_result_timed(result)
               ? result->count * kb_time_of(result).middle
               : NAN;
}

static void add_limit(cJSON *to, double share, kb_resource bound_by) {
    if (isfinite(share)) {
        cJSON_AddNumberToObject(to, "of_limit", share);
        cJSON_AddStringToObject(to, "bound_by", kb_resource_name(bound_by));
    }
}

typedef struct operation {
    const char *name;
    const kb_result *result;
    double ns;
} operation;

static int by_cost(const void *first, const void *second) {
    const double a = ((const operation *)first)->ns, b = ((const operation *)second)->ns;
    return (a < b) - (a > b);
}

/* A case may stand for several operations, whose counts are in its phase's "parts". */
static operation *operations_of(const workload *self, const kb_result **chosen, size_t *count) {
    operation *all = NULL;
    for (size_t i = 0; i < self->cases.count; i++) {
        const kb_result *result = chosen[i];
        const cJSON *parts = kb_json_get(kb_json_get(self->phase, "parts"), operation_of(self, result)),
                    *part = NULL;
        if (!cJSON_IsObject(parts)) {
            KB_APPEND(all, *count, (operation){operation_of(self, result), result, cost_of(result)});
            continue;
        }
        cJSON_ArrayForEach (part, parts) {
            KB_APPEND(all, *count,
                      (operation){part->string, result, part->valuedouble * kb_time_of(result).middle});
        }
    }
    if (all) {
        qsort(all, *count, sizeof *all, by_cost);
    }
    return all;
}

/* The limit of the whole is the sum of each operation's. The resource that sets most of that sum is named. */
static void add_operations(const workload *self, const kb_result **chosen, double total_ns, cJSON *rate) {
    double least_ns[KB_RESOURCE_COUNT] = {0};
    size_t count = 0;
    operation *all = operations_of(self, chosen, &count);
    cJSON *operations = cJSON_AddArrayToObject(rate, "operations");
    for (size_t i = 0; i < count; i++) {
        const kb_limit *limit = &all[i].result->limit;
        cJSON *item = kb_json_append_object(operations);
        kb_json_add_text(item, "name", all[i].name);
        cJSON_AddNumberToObject(item, "share", all[i].ns / total_ns);
        add_limit(item, limit->share, limit->bound_by);
        least_ns[limit->bound_by] += isfinite(limit->share) ? all[i].ns * limit->share : 0;
    }
    free(all);
    const double memory = least_ns[KB_RESOURCE_MEMORY], arithmetic = least_ns[KB_RESOURCE_ARITHMETIC];
    add_limit(rate, memory + arithmetic > 0 ? (memory + arithmetic) / total_ns : NAN,
              memory > arithmetic ? KB_RESOURCE_MEMORY : KB_RESOURCE_ARITHMETIC);
}

/* There is a speed only if every operation has a time. */
static void add_rate(const workload *self, const kb_result *column, cJSON *rate) {
    const kb_result **chosen = kb_alloc(self->cases.count, sizeof(const kb_result *));
    kb_strings wanted = {0}, timed = {0}, lacking = {0}, borrowed = {0};
    double total_ns = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        const kb_result *first = self->cases.items[i]->members[0];
        chosen[i] = choose(self, self->cases.items[i], column);
        total_ns += cost_of(chosen[i]);
        kb_strings_add_once(isnan(cost_of(chosen[i])) ? &lacking : &timed, operation_of(self, first));
        if (chosen[i] && column->library && !chosen[i]->library) {
            kb_strings_add_once(&borrowed, first->family);
        }
    }
    kb_json_read_strings(self->phase, "operations", &wanted);
    for (size_t i = 0; i < wanted.count; i++) {
        if (!kb_strings_contain(&timed, wanted.items[i])) {
            kb_strings_add_once(&lacking, wanted.items[i]);
        }
    }
    kb_json_add_text(rate, "variant", column_of(self->report, column));
    cJSON_AddNumberToObject(rate, "threads",
                            column->cpu_count ? (double)column->cpu_count
                                              : kb_json_number(column->params, "threads", 1));
    if (lacking.count) {
        kb_json_add_strings(rate, "lacking", &lacking);
    } else if (total_ns > 0) {
        cJSON_AddNumberToObject(rate, "tokens_per_second",
                                kb_json_number(self->phase, "tokens", 1) * 1e9 / total_ns);
        kb_json_add_strings(rate, "borrowed", &borrowed);
        add_operations(self, chosen, total_ns, rate);
    }
    kb_strings_free(&wanted);
    kb_strings_free(&timed);
    kb_strings_free(&lacking);
    kb_strings_free(&borrowed);
    free(chosen);
}

/* From the lowest ISA to the highest, and then the libraries. */
static void add_rates(const kb_report *report, const cJSON *phase, const kb_group *results, cJSON *rates) {
    workload self = {report, phase, {0}};
    kb_groups columns = {0};
    kb_strings keys = {0};
    const int ranks = cJSON_GetArraySize(kb_json_get(report->machine, "isas"));
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        KB_APPEND(keys.items, keys.count, kb_format("%zu", result->case_index));
        kb_groups_add(&self.cases, KB_KEY(keys.items[i]), result);
    }
    for (int rank = 0; rank <= ranks; rank++) {
        for (size_t i = 0; i < results->count; i++) {
            const kb_result *result = results->members[i];
            if (kb_result_timed(result) && kb_builtin_rank(report, result) == (rank < ranks ? rank : -1)) {
                kb_groups_add(&columns, KB_KEY(column_of(report, result)), result);
            }
        }
    }
    for (size_t i = 0; i < columns.count; i++) {
        add_rate(&self, columns.items[i]->members[0], kb_json_append_object(rates));
    }
    kb_groups_free(&columns);
    kb_groups_free(&self.cases);
    kb_strings_free(&keys);
}

/* False if nothing of the phase was timed. */
static bool add_phase(const kb_report *report, const char *spec, cJSON *phase) {
    char *prefix = kb_format("%s/", kb_json_string(phase, "name", ""));
    kb_groups by_threads = {0};
    kb_strings keys = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        if (result->spec && strcmp(result->spec, spec) == 0 && result->name &&
            strncmp(result->name, prefix, strlen(prefix)) == 0) {
            char *threads = kb_format("%g", kb_json_number(result->params, "threads", INFINITY));
            KB_APPEND(keys.items, keys.count, threads);
            kb_groups_add(&by_threads, KB_KEY(threads), result);
        }
    }
    cJSON *rates = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < by_threads.count; i++) {
        add_rates(report, phase, by_threads.items[i], rates);
    }
    const bool timed = rates->child != NULL;
    cJSON_DeleteItemFromObject(phase, "operations");
    cJSON_DeleteItemFromObject(phase, "rates");
    cJSON_AddItemToObject(phase, "rates", rates);
    kb_groups_free(&by_threads);
    kb_strings_free(&keys);
    free(prefix);
    return timed;
}

cJSON *kb_throughput_of(const kb_report *report) {
    cJSON *models = cJSON_Duplicate(kb_json_get(report->options, "models"), true), *model = NULL,
          *phase = NULL;
    bool timed = false;
    cJSON_ArrayForEach (model, models) {
        cJSON *phases = cJSON_GetObjectItemCaseSensitive(model, "phases");
        cJSON_ArrayForEach (phase, phases) {
            timed |= cJSON_IsObject(phase) && add_phase(report, kb_json_string(model, "spec", ""), phase);
        }
    }
    if (!timed || !cJSON_IsArray(models)) {
        cJSON_Delete(models);
        return NULL;
    }
    return models;
}

bool kb_spec_is_model(const kb_report *report, const char *name) {
    const cJSON *model = NULL;
    cJSON_ArrayForEach (model, kb_json_get(report->options, "models")) {
        if (name && strcmp(kb_json_string(model, "spec", ""), name) == 0) {
            return true;
        }
    }
    return false;
}
