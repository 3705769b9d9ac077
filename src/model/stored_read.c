#include "model/stored.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

enum {
    LIMIT_MIB = 1024
};

static const char *status_name(int status) {
    return kb_status_name((kb_status)status);
}

static const char *kind_name(int kind) {
    return kb_failure_kind_name((kb_failure_kind)kind);
}

static const char *resource_name(int resource) {
    return kb_resource_name((kb_resource)resource);
}

static const char *verdict_name(int verdict) {
    return kb_verdict_name((kb_verdict)verdict);
}

static char *required_text(kb_json_reader *reader, const cJSON *object, const char *key) {
    kb_take_require(reader, object, key);
    char *text = kb_take_text(reader, object, key);
    return text ? text : kb_copy("");
}

static void read_failure(kb_json_reader *reader, const cJSON *parent, kb_failure *failure) {
    const cJSON *object = kb_take_view(reader, parent, "failure", cJSON_Object);
    if (object) {
        failure->kind =
            (kb_failure_kind)kb_take_word(reader, object, "kind", kind_name, KB_FAILURE_KIND_COUNT);
        failure->check = kb_take_text(reader, object, "check");
        failure->message = kb_take_text(reader, object, "message");
        failure->repro = kb_take_text(reader, object, "repro");
        failure->shrunk = kb_take_text(reader, object, "shrunk");
        failure->signature = kb_take_text(reader, object, "signature");
    }
}

static void read_accuracy(kb_json_reader *reader, const cJSON *parent, kb_accuracy *accuracy) {
    const cJSON *object = kb_take_view(reader, parent, "accuracy", cJSON_Object);
    if (object) {
        accuracy->measured = true;
        accuracy->max_abs = kb_take_number(reader, object, "max_abs", NAN);
        accuracy->max_ulp = kb_take_number(reader, object, "max_ulp", NAN);
        accuracy->bound_used = kb_take_number(reader, object, "bound_used", NAN);
        accuracy->mismatches = (int64_t)kb_take_count(reader, object, "mismatches", 0);
    }
}

static void read_time(kb_json_reader *reader, const cJSON *parent, kb_timing *time) {
    const cJSON *object = kb_take_view(reader, parent, "time", cJSON_Object);
    if (!object) {
        return;
    }
    kb_take_require(reader, object, "median_ns");
    for (const kb_timing_field *field = kb_timing_fields; field->name; field++) {
        const double value = kb_take_number(reader, object, field->name, NAN);
        if (field->finite && isinf(value)) {
            kb_take_fail(reader, field->name, "must be finite");
        }
        kb_timing_set(time, field, value);
    }
    time->samples_ns = kb_take_numbers(reader, object, "samples_ns", &time->sample_count);
}

static void read_slow_values(kb_json_reader *reader, const cJSON *parent, kb_result *result) {
    const cJSON *list = kb_take_view(reader, parent, "slow_values", cJSON_Array), *entry = NULL;
    cJSON_ArrayForEach (entry, list) {
        kb_slow_values slow = {.values = required_text(reader, entry, "values")};
        kb_take_require(reader, entry, "ratio");
        slow.ratio = kb_take_number(reader, entry, "ratio", NAN);
        KB_APPEND(result->slow_values, result->slow_value_count, slow);
    }
}

static void read_limit(kb_json_reader *reader, const cJSON *parent, kb_limit *limit) {
    limit->share = kb_take_number(reader, parent, "of_limit", NAN);
    if (kb_json_get(parent, "bound_by")) {
        limit->bound_by =
            (kb_resource)kb_take_word(reader, parent, "bound_by", resource_name, KB_RESOURCE_COUNT);
    }
    const cJSON *object = kb_take_view(reader, parent, "limit", cJSON_Object);
    if (object) {
        limit->gflops = kb_take_number(reader, object, "gflops", NAN);
        limit->gbps = kb_take_number(reader, object, "gbps", NAN);
        limit->level = kb_take_text(reader, object, "level");
    }
}

static void read_speed(kb_json_reader *reader, const cJSON *object, kb_result *result) {
    read_time(reader, object, &result->time);
    read_slow_values(reader, object, result);
    result->gflops = kb_take_number(reader, object, "gflops", NAN);
    result->gbps = kb_take_number(reader, object, "gbps", NAN);
    result->speedup = kb_take_number(reader, object, "speedup", NAN);
    result->speedup_low = kb_take_number(reader, object, "speedup_low", NAN);
    result->speedup_high = kb_take_number(reader, object, "speedup_high", NAN);
    read_limit(reader, object, &result->limit);
    double *cpus = kb_take_numbers(reader, object, "cpus", &result->cpu_count);
    result->cpus = cpus ? kb_alloc(result->cpu_count, sizeof *result->cpus) : NULL;
    for (size_t i = 0; cpus && i < result->cpu_count; i++) {
        result->cpus[i] = (int)fmin(cpus[i], INT_MAX);
    }
    free(cpus);
}

/* An id that has no key beside it is whole. */
static kb_id_key take_case_key(kb_json_reader *reader, const cJSON *object, const char *id) {
    kb_id_key key = kb_id_key_of(id);
    char *stored = kb_take_text(reader, object, "case_key");
    if (stored && strspn(stored, "0123456789abcdef") == sizeof key.text - 1) {
        snprintf(key.text, sizeof key.text, "%s", stored);
    }
    free(stored);
    return key;
}

static void add_result(kb_json_reader *reader, cJSON *object, kb_report *report) {
    kb_result result = kb_result_empty();
    result.case_id = required_text(reader, object, "case");
    result.case_key = take_case_key(reader, object, result.case_id);
    result.name = kb_take_text(reader, object, "name");
    result.spec = kb_take_text(reader, object, "spec");
    result.family = kb_take_text(reader, object, "family");
    if (!result.family) {
        result.family = kb_must(strndup(result.case_id, strcspn(result.case_id, ":")));
    }
    result.params = kb_take_tree(reader, object, "params", cJSON_Object);
    result.count = kb_take_number(reader, object, "count", 1);
    result.case_index = kb_take_count(reader, object, "case_index", 0);
    result.variant = required_text(reader, object, "variant");
    result.isa = kb_take_text(reader, object, "isa");
    result.library = kb_take_text(reader, object, "library");
    result.device = kb_take_text(reader, object, "device");
    result.implementation = kb_take_text(reader, object, "implementation");
    kb_take_strings(reader, object, "caps", &result.caps);
    result.status = (kb_status)kb_take_word(reader, object, "status", status_name, KB_STATUS_COUNT);
    result.reason = kb_take_text(reader, object, "reason");
    kb_take_strings(reader, object, "warnings", &result.warnings);
    kb_take_strings(reader, object, "allowances", &result.allowances);
    if (result.status == KB_STATUS_FAIL) {
        kb_take_require(reader, object, "failure");
        read_failure(reader, object, &result.failure);
    }
    read_accuracy(reader, object, &result.accuracy);
    read_speed(reader, object, &result);
    result.dump = kb_take_tree(reader, object, "dump", cJSON_Object);
    KB_APPEND(report->results, report->result_count, result);
}

static void add_change(kb_json_reader *reader, const cJSON *object, kb_comparison *comparison) {
    kb_change change = {0};
    change.case_id = required_text(reader, object, "case");
    change.case_key = take_case_key(reader, object, change.case_id);
    change.name = kb_take_text(reader, object, "name");
    change.case_index = kb_take_count(reader, object, "case_index", 0);
    change.variant = required_text(reader, object, "variant");
    char *phase = kb_take_text(reader, object, "phase");
    change.of_prepare = phase != NULL;
    if (phase && strcmp(phase, kb_change_phase(&change)) != 0) {
        kb_take_fail(reader, "phase", "must be prepare, or left out");
    }
    free(phase);
    change.verdict = (kb_verdict)kb_take_word(reader, object, "verdict", verdict_name, KB_VERDICT_COUNT);
    change.ratio.middle = kb_take_number(reader, object, "ratio", NAN);
    change.ratio.low = kb_take_number(reader, object, "low", NAN);
    change.ratio.high = kb_take_number(reader, object, "high", NAN);
    change.old_ns = kb_take_number(reader, object, "old_ns", NAN);
    change.new_ns = kb_take_number(reader, object, "new_ns", NAN);
    change.old_prepare_ns = kb_take_number(reader, object, "old_prepare_ns", NAN);
    change.new_prepare_ns = kb_take_number(reader, object, "new_prepare_ns", NAN);
    change.calls = kb_take_number(reader, object, "calls", NAN);
    change.max_ratio = kb_take_number(reader, object, "max_ratio", NAN);
    change.pairs = kb_take_count(reader, object, "pairs", 0);
    change.seconds = kb_take_number(reader, object, "seconds", NAN);
    change.detectable_ratio = kb_take_number(reader, object, "detectable_ratio", NAN);
    change.settle_seconds = kb_take_number(reader, object, "settle_seconds", NAN);
    change.note = kb_take_text(reader, object, "note");
    read_failure(reader, object, &change.failure);
    change.old_fails = kb_take_flag(reader, object, "old_fails");
    change.accepted =
        kb_take_flag(reader, object, "accepted") ? required_text(reader, object, "reason") : NULL;
    KB_APPEND(comparison->changes, comparison->change_count, change);
}

/* The first element of a required list, if all is well so far. */
static cJSON *first_entry(kb_json_reader *reader, const cJSON *object, const char *key) {
    kb_take_require(reader, object, key);
    const cJSON *list = kb_take_view(reader, object, key, cJSON_Array);
    return list && !reader->failed ? list->child : NULL;
}

static void add_report(kb_json_reader *reader, cJSON *object, kb_stored *stored) {
    kb_report report = {.complete = kb_take_flag(reader, object, "complete")};
    report.stop_reason = kb_take_text(reader, object, "stop_reason");
    report.usage_error = kb_take_text(reader, object, "usage_error");
    report.machine = kb_take_tree(reader, object, "machine", cJSON_Object);
    report.build = kb_take_tree(reader, object, "build", cJSON_Object);
    report.options = kb_take_tree(reader, object, "options", cJSON_Object);
    report.libraries = kb_take_tree(reader, object, "libraries", cJSON_Array);
    report.shard = kb_take_shard(reader, object);
    for (cJSON *entry = first_entry(reader, object, "results"); entry && !reader->failed;
         entry = entry->next) {
        add_result(reader, entry, &report);
        if (reader->failed) {
            kb_error_prefix(reader->error, "results[%zu]", report.result_count - 1);
        }
    }
    KB_APPEND(stored->reports, stored->report_count, report);
}

static void add_comparison(kb_json_reader *reader, cJSON *object, kb_stored *stored) {
    kb_comparison comparison = {.complete = kb_take_flag(reader, object, "complete")};
    comparison.date = kb_take_text(reader, object, "date");
    comparison.stop_reason = kb_take_text(reader, object, "stop_reason");
    comparison.usage_error = kb_take_text(reader, object, "usage_error");
    comparison.strict = kb_take_flag(reader, object, "strict");
    comparison.threshold_percent = kb_take_number(reader, object, "threshold_percent", NAN);
    comparison.drift_percent = kb_take_number(reader, object, "drift_percent", NAN);
    comparison.machine = kb_take_tree(reader, object, "machine", cJSON_Object);
    comparison.build = kb_take_tree(reader, object, "build", cJSON_Object);
    comparison.options = kb_take_tree(reader, object, "options", cJSON_Object);
    comparison.old_side = kb_take_tree(reader, object, "old", cJSON_Object);
    comparison.new_side = kb_take_tree(reader, object, "new", cJSON_Object);
    comparison.shard = kb_take_shard(reader, object);
    kb_take_strings(reader, object, "errors", &comparison.errors);
    kb_take_strings(reader, object, "warnings", &comparison.warnings);
    kb_take_strings(reader, object, "notes", &comparison.notes);
    for (cJSON *entry = first_entry(reader, object, "comparisons"); entry && !reader->failed;
         entry = entry->next) {
        add_change(reader, entry, &comparison);
        if (reader->failed) {
            kb_error_prefix(reader->error, "comparisons[%zu]", comparison.change_count - 1);
        }
    }
    KB_APPEND(stored->comparisons, stored->comparison_count, comparison);
}

static bool add_document(cJSON *object, kb_stored *stored, kb_error *error) {
    const char *format = kb_json_string(object, "format", "");
    bool is_report = strcmp(format, "kbench-report") == 0;
    if (!is_report && strcmp(format, "kbench-comparison") != 0) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "not a kbench report: its \"format\" must be kbench-report or kbench-comparison");
    }
    kb_json_reader reader = {.error = error};
    size_t version = kb_take_count(&reader, object, "version", 0);
    if (version > KB_FORMAT_VERSION) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "format version %zu is newer than this kbench reads (up to %d); use a newer kbench",
                       version, KB_FORMAT_VERSION);
    }
    if (version == 0) {
        kb_take_fail(&reader, "version", "must be 1 or more");
    }
    kb_take_require(&reader, object, "complete");
    (is_report ? add_report : add_comparison)(&reader, object, stored);
    cJSON *anchor = is_report ? NULL : kb_take_view(&reader, object, "anchor", cJSON_Object);
    return !reader.failed && (!anchor || add_document(anchor, stored, error));
}

bool kb_stored_parse(const char *text, size_t size, kb_stored *stored, kb_error *error) {
    cJSON *root = kb_json_parse(text, size, error);
    bool parsed = root != NULL;
    cJSON *first = root && cJSON_IsArray(root) && root->child ? root->child : root;
    for (cJSON *document = first; parsed && document; document = document->next) {
        parsed = add_document(document, stored, error);
    }
    cJSON_Delete(root);
    return parsed;
}

/* Stops at a NUL, which JSON can't hold, so that a large binary file is refused at once. */
static bool copy_stream(FILE *from, FILE *to, kb_error *error) {
    char block[1 << 16];
    for (size_t total = 0; total <= (size_t)LIMIT_MIB << 20;) {
        size_t size = fread(block, 1, sizeof block, from);
        if (ferror(from)) {
            return KB_FAIL(error, KB_EXIT_USAGE, "%s", strerror(errno));
        }
        total += fwrite(block, 1, size, to);
        if (size < sizeof block || memchr(block, 0, size)) {
            return true;
        }
    }
    return KB_FAIL(error, KB_EXIT_USAGE, "too large: the limit for a report is %d MiB", LIMIT_MIB);
}

bool kb_stored_load(const char *path, kb_stored *stored, kb_error *error) {
    bool piped = strcmp(path, "-") == 0;
    FILE *file = piped ? stdin : fopen(path, "rbe");
    if (!file) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s: %s", path, strerror(errno));
    }
    kb_text content;
    bool loaded = copy_stream(file, kb_text_open(&content), error);
    char *text = kb_text_close(&content);
    loaded = loaded && kb_stored_parse(text, content.length, stored, error);
    if (!loaded) {
        kb_error_prefix(error, "%s", piped ? "standard input" : path);
    }
    free(text);
    if (!piped) {
        fclose(file);
    }
    return loaded;
}

kb_documents kb_stored_documents(const kb_stored *stored) {
    return (kb_documents){.stored = true,
                          .reports = stored->reports,
                          .report_count = stored->report_count,
                          .comparisons = stored->comparisons,
                          .comparison_count = stored->comparison_count};
}

void kb_stored_free(kb_stored *stored) {
    for (size_t i = 0; i < stored->report_count; i++) {
        kb_report_free(&stored->reports[i]);
    }
    for (size_t i = 0; i < stored->comparison_count; i++) {
        kb_comparison_free(&stored->comparisons[i]);
    }
    free(stored->reports);
    free(stored->comparisons);
    *stored = (kb_stored){0};
}
