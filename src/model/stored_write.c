#include "model/stored.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "model/throughput.h"

static void put_failure(kb_json_writer *json, const kb_failure *failure) {
    kb_put_open(json, "failure", '{');
    kb_put_text(json, "kind", kb_failure_kind_name(failure->kind));
    kb_put_text(json, "check", failure->check);
    kb_put_text(json, "message", failure->message);
    kb_put_text(json, "repro", failure->repro);
    kb_put_text(json, "shrunk", failure->shrunk);
    kb_put_text(json, "signature", failure->signature);
    kb_put_close(json, '}');
}

static void put_accuracy(kb_json_writer *json, const kb_accuracy *accuracy) {
    kb_put_open(json, "accuracy", '{');
    kb_put_number(json, "max_abs", accuracy->max_abs);
    kb_put_number(json, "max_ulp", accuracy->max_ulp);
    kb_put_number(json, "bound_used", accuracy->bound_used);
    kb_put_number(json, "mismatches", (double)accuracy->mismatches);
    kb_put_close(json, '}');
}

static void put_time(kb_json_writer *json, const kb_timing *time) {
    kb_put_open(json, "time", '{');
    for (const kb_timing_field *field = kb_timing_fields; field->name; field++) {
        kb_put_number(json, field->name, kb_timing_get(time, field));
    }
    kb_put_numbers(json, "samples_ns", time->samples_ns, time->sample_count);
    kb_put_close(json, '}');
}

static void put_slow_values(kb_json_writer *json, const kb_result *result) {
    kb_put_open(json, "slow_values", '[');
    for (size_t i = 0; i < result->slow_value_count; i++) {
        kb_put_open(json, NULL, '{');
        kb_put_text(json, "values", result->slow_values[i].values);
        kb_put_number(json, "ratio", result->slow_values[i].ratio);
        kb_put_close(json, '}');
    }
    kb_put_close(json, ']');
}

static void put_limit(kb_json_writer *json, const kb_limit *limit) {
    kb_put_number(json, "of_limit", limit->share);
    kb_put_text(json, "bound_by", kb_resource_name(limit->bound_by));
    kb_put_open(json, "limit", '{');
    kb_put_number(json, "gflops", limit->gflops);
    kb_put_number(json, "gbps", limit->gbps);
    kb_put_text(json, "level", limit->level);
    kb_put_close(json, '}');
}

static void put_speed(kb_json_writer *json, const kb_result *result) {
    if (kb_result_timed(result)) {
        put_time(json, &result->time);
    }
    if (result->slow_value_count) {
        put_slow_values(json, result);
    }
    kb_put_number(json, "gflops", result->gflops);
    kb_put_number(json, "gbps", result->gbps);
    kb_put_number(json, "speedup", result->speedup);
    kb_put_number(json, "speedup_low", result->speedup_low);
    kb_put_number(json, "speedup_high", result->speedup_high);
    if (!isnan(result->limit.share)) {
        put_limit(json, &result->limit);
    }
    if (result->cpu_count) {
        kb_put_open(json, "cpus", '[');
        for (size_t i = 0; i < result->cpu_count; i++) {
            kb_put_number(json, NULL, result->cpus[i]);
        }
        kb_put_close(json, ']');
    }
}

static void put_case(kb_json_writer *json, const char *id, const kb_id_key *key) {
    kb_put_text(json, "case", id);
    kb_put_text(json, "case_key", id && kb_id_is_shortened(id, key) ? key->text : NULL);
}

static void put_result(kb_json_writer *json, const kb_result *result) {
    kb_put_open(json, NULL, '{');
    put_case(json, result->case_id, &result->case_key);
    kb_put_text(json, "name", result->name);
    kb_put_text(json, "spec", result->spec);
    kb_put_text(json, "family", result->family);
    kb_put_tree(json, "params", result->params);
    kb_put_number(json, "count", result->count);
    kb_put_number(json, "case_index", (double)result->case_index);
    kb_put_text(json, "variant", result->variant);
    kb_put_text(json, "isa", result->isa);
    kb_put_text(json, "library", result->library);
    kb_put_text(json, "device", result->device);
    kb_put_text(json, "implementation", result->implementation);
    if (result->caps.count) {
        kb_put_strings(json, "caps", &result->caps);
    }
    kb_put_text(json, "status", kb_status_name(result->status));
    kb_put_text(json, "reason", result->reason);
    kb_put_strings(json, "warnings", &result->warnings);
    if (result->allowances.count) {
        kb_put_strings(json, "allowances", &result->allowances);
    }
    if (result->status == KB_STATUS_FAIL) {
        put_failure(json, &result->failure);
    }
    if (result->accuracy.measured) {
        put_accuracy(json, &result->accuracy);
    }
    put_speed(json, result);
    kb_put_tree(json, "dump", result->dump);
    kb_put_close(json, '}');
}

static void open_document(kb_json_writer *json, const char *format, bool complete) {
    kb_put_open(json, NULL, '{');
    kb_put_text(json, "format", format);
    kb_put_number(json, "version", KB_FORMAT_VERSION);
    kb_put_flag(json, "complete", complete);
}

static void put_report(kb_json_writer *json, const kb_report *report) {
    open_document(json, "kbench-report", report->complete);
    kb_put_text(json, "stop_reason", report->stop_reason);
    kb_put_text(json, "usage_error", report->usage_error);
    kb_put_tree(json, "machine", report->machine);
    kb_put_tree(json, "build", report->build);
    kb_put_tree(json, "options", report->options);
    kb_put_tree(json, "libraries", report->libraries);
    kb_put_tree(json, "shard", report->shard);
    cJSON *throughput = kb_throughput_of(report);
    kb_put_tree(json, "throughput", throughput);
    cJSON_Delete(throughput);
    kb_put_open(json, "results", '[');
    for (size_t i = 0; i < report->result_count; i++) {
        put_result(json, &report->results[i]);
    }
    kb_put_close(json, ']');
    kb_put_close(json, '}');
}

static void put_change(kb_json_writer *json, const kb_change *change, bool sharded) {
    kb_put_open(json, NULL, '{');
    put_case(json, change->case_id, &change->case_key);
    kb_put_text(json, "name", change->name);
    kb_put_number(json, "case_index", sharded ? (double)change->case_index : NAN);
    kb_put_text(json, "variant", change->variant);
    kb_put_text(json, "phase", kb_change_phase(change));
    kb_put_number(json, "ratio", change->ratio.middle);
    kb_put_number(json, "low", change->ratio.low);
    kb_put_number(json, "high", change->ratio.high);
    kb_put_text(json, "verdict", kb_verdict_name(change->verdict));
    kb_put_number(json, "old_ns", change->old_ns);
    kb_put_number(json, "new_ns", change->new_ns);
    kb_put_number(json, "old_prepare_ns", change->old_prepare_ns);
    kb_put_number(json, "new_prepare_ns", change->new_prepare_ns);
    kb_put_number(json, "calls", change->calls);
    if (change->pairs) {
        kb_put_number(json, "pairs", (double)change->pairs);
    }
    kb_put_number(json, "seconds", change->seconds);
    kb_put_number(json, "detectable_ratio", change->detectable_ratio);
    kb_put_number(json, "settle_seconds", change->settle_seconds);
    kb_put_text(json, "note", change->note);
    if (change->failure.message) {
        put_failure(json, &change->failure);
    }
    if (change->old_fails) {
        kb_put_flag(json, "old_fails", true);
    }
    kb_put_flag(json, "accepted", change->accepted != NULL);
    kb_put_text(json, "reason", change->accepted);
    kb_put_number(json, "max_ratio", change->max_ratio);
    kb_put_close(json, '}');
}

static void put_comparison(kb_json_writer *json, const kb_comparison *comparison) {
    open_document(json, "kbench-comparison", comparison->complete);
    kb_put_text(json, "date", comparison->date);
    kb_put_text(json, "stop_reason", comparison->stop_reason);
    kb_put_text(json, "usage_error", comparison->usage_error);
    kb_put_number(json, "threshold_percent", comparison->threshold_percent);
    kb_put_number(json, "drift_percent", comparison->drift_percent);
    kb_put_flag(json, "strict", comparison->strict);
    kb_put_tree(json, "machine", comparison->machine);
    kb_put_tree(json, "build", comparison->build);
    kb_put_tree(json, "options", comparison->options);
    kb_put_tree(json, "old", comparison->old_side);
    kb_put_tree(json, "new", comparison->new_side);
    kb_put_tree(json, "shard", comparison->shard);
    if (comparison->errors.count) {
        kb_put_strings(json, "errors", &comparison->errors);
    }
    kb_put_strings(json, "warnings", &comparison->warnings);
    kb_put_strings(json, "notes", &comparison->notes);
    kb_put_open(json, "comparisons", '[');
    const kb_change **order = kb_changes_ordered(comparison);
    for (size_t i = 0; i < comparison->change_count; i++) {
        put_change(json, order[i], comparison->shard != NULL);
    }
    free(order);
    kb_put_close(json, ']');
    kb_put_close(json, '}');
}

void kb_write_json(FILE *out, const kb_documents *documents) {
    bool list = !documents->tree && documents->report_count + documents->comparison_count != 1;
    /* One line a result, which suits grep and diff. */
    kb_json_writer json = {.out = out, .line_depth = list ? 3 : 2};
    if (list) {
        kb_put_open(&json, NULL, '[');
    }
    kb_put_tree(&json, NULL, documents->tree);
    for (size_t i = 0; i < documents->comparison_count; i++) {
        put_comparison(&json, &documents->comparisons[i]);
    }
    for (size_t i = 0; i < documents->report_count; i++) {
        put_report(&json, &documents->reports[i]);
    }
    if (list) {
        kb_put_close(&json, ']');
    }
    fputc('\n', out);
}
