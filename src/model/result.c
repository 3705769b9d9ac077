#include "model/result.h"

#include <math.h>
#include <stdlib.h>

kb_result kb_result_empty(void) {
    kb_result result = {.count = 1};
    kb_result_clear_time(&result);
    return result;
}

kb_interval kb_time_of(const kb_result *result) {
    const kb_timing *time = &result->time;
    return isnan(time->mean_ns.middle) ? (kb_interval){time->median_ns, time->low_ns, time->high_ns}
                                       : time->mean_ns;
}

void kb_result_clear_time(kb_result *result) {
    const kb_interval none = {NAN, NAN, NAN};
    free(result->time.samples_ns);
    result->time = (kb_timing){none, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, none, NULL, 0};
    while (result->slow_value_count) {
        free(result->slow_values[--result->slow_value_count].values);
    }
    free(result->slow_values);
    result->slow_values = NULL;
    result->gflops = result->gbps = NAN;
    result->speedup = result->speedup_low = result->speedup_high = NAN;
    free(result->cpus);
    result->cpus = NULL;
    result->cpu_count = 0;
    free(result->limit.level);
    result->limit = (kb_limit){.share = NAN, .gflops = NAN, .gbps = NAN};
}

void kb_failure_free(kb_failure *failure) {
    free(failure->check);
    free(failure->message);
    free(failure->repro);
    free(failure->shrunk);
    free(failure->signature);
    *failure = (kb_failure){0};
}

void kb_result_free(kb_result *result) {
    free(result->case_id);
    free(result->name);
    free(result->spec);
    free(result->family);
    cJSON_Delete(result->params);
    free(result->variant);
    free(result->isa);
    free(result->library);
    free(result->device);
    free(result->reason);
    kb_strings_free(&result->warnings);
    kb_strings_free(&result->allowances);
    kb_failure_free(&result->failure);
    kb_result_clear_time(result);
    cJSON_Delete(result->dump);
    *result = kb_result_empty();
}

void kb_report_free(kb_report *report) {
    for (size_t i = 0; i < report->result_count; i++) {
        kb_result_free(&report->results[i]);
    }
    free(report->results);
    cJSON_Delete(report->machine);
    cJSON_Delete(report->build);
    cJSON_Delete(report->options);
    cJSON_Delete(report->libraries);
    cJSON_Delete(report->shard);
    free(report->stop_reason);
    free(report->usage_error);
    *report = (kb_report){0};
}

const char *kb_status_name(kb_status status) {
    static const char *const names[KB_STATUS_COUNT] = {"pass", "fail", "skip", "error"};
    return names[status];
}

const char *kb_resource_name(kb_resource resource) {
    static const char *const names[KB_RESOURCE_COUNT] = {"arithmetic", "memory"};
    return names[resource];
}

const char *kb_failure_kind_name(kb_failure_kind kind) {
    static const char *const names[KB_FAILURE_KIND_COUNT] = {
        "mismatch", "out_of_bounds", "input_modified", "state", "crash", "timeout", "too_fast", "extra_cpus"};
    return names[kind];
}
