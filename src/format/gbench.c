#include <stdlib.h>
#include <string.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "format/formats.h"

static void put_cache(kb_json_writer *json, const char *type, int level, double bytes) {
    if (bytes > 0) {
        kb_put_open(json, NULL, '{');
        kb_put_text(json, "type", type);
        kb_put_number(json, "level", level);
        kb_put_number(json, "size", bytes);
        kb_put_number(json, "num_sharing", 0); /* Google Benchmark's own value for unknown */
        kb_put_close(json, '}');
    }
}

static void put_context(kb_json_writer *json, const kb_report *report) {
    const cJSON *machine = report->machine, *cpus = kb_json_get(machine, "allowed_cpus");
    kb_put_open(json, "context", '{');
    kb_put_text(json, "host_name", kb_json_string(machine, "label", NULL));
    kb_put_text(json, "executable", "kbench");
    kb_put_text(json, "stop_reason", report->stop_reason);
    if (cJSON_IsArray(cpus)) {
        kb_put_number(json, "num_cpus", cJSON_GetArraySize(cpus));
    }
    kb_put_open(json, "caches", '[');
    put_cache(json, "Data", 1, kb_json_number(machine, "l1d_bytes", 0));
    put_cache(json, "Unified", 2, kb_json_number(machine, "l2_bytes", 0));
    put_cache(json, "Unified", 3, kb_json_number(machine, "l3_bytes", 0));
    kb_put_close(json, ']');
    kb_put_text(json, "cpu", kb_json_string(machine, "cpu", NULL));
    kb_put_text(json, "kbench_version", kb_json_string(report->build, "version", NULL));
    kb_put_text(json, "kbench_commit", kb_json_string(report->build, "commit", NULL));
    kb_put_close(json, '}');
}

static void put_row(kb_json_writer *json, const char *name, double nanoseconds, size_t index, size_t count) {
    kb_put_open(json, NULL, '{');
    kb_put_text(json, "name", name);
    kb_put_text(json, "run_name", name);
    kb_put_text(json, "run_type", "iteration");
    kb_put_number(json, "repetitions", (double)count);
    kb_put_number(json, "repetition_index", (double)index);
    /* These count the threads that call the code, and the calls that a time is divided by. */
    kb_put_number(json, "threads", 1);
    kb_put_number(json, "iterations", 1);
    kb_put_number(json, "real_time", nanoseconds);
    /* Only elapsed time is measured, but consumers need both keys. */
    kb_put_number(json, "cpu_time", nanoseconds);
    kb_put_text(json, "time_unit", "ns");
    kb_put_close(json, '}');
}

/* Rows of one name are repetitions to their consumers, so a case that occurs twice is one benchmark. */
static void put_benchmark(kb_json_writer *json, const kb_group *results, bool repetitions) {
    const char *const *key = results->key.parts;
    char *name = key[0] ? kb_format("%s/%s/%s", key[0], key[1], key[2]) : kb_format("%s/%s", key[1], key[2]);
    double *times = NULL;
    size_t count = 0;
    for (size_t r = 0; r < results->count; r++) {
        const kb_result *result = results->members[r];
        const kb_timing *time = &result->time;
        for (size_t i = 0; repetitions && i < time->sample_count; i++) {
            KB_APPEND(times, count, time->samples_ns[i]);
        }
        if (!repetitions || time->sample_count == 0) {
            KB_APPEND(times, count, kb_time_of(result).middle);
        }
    }
    for (size_t i = 0; repetitions && i < count; i++) {
        put_row(json, name, times[i], i, count);
    }
    if (!repetitions) {
        put_row(json, name, kb_median_interval(times, count).middle, 0, 1);
    }
    free(times);
    free(name);
}

static const char *label_of(const kb_report *report) {
    return kb_json_string(report->machine, "label", "");
}

void kb_write_gbench(FILE *out, const kb_documents *documents) {
    bool several_machines = false;
    for (size_t r = 1; r < documents->report_count; r++) {
        several_machines |= strcmp(label_of(&documents->reports[r]), label_of(documents->reports)) != 0;
    }
    kb_groups benchmarks = {0};
    for (size_t r = 0; r < documents->report_count; r++) {
        const kb_report *report = &documents->reports[r];
        const char *machine = several_machines ? label_of(report) : NULL;
        for (size_t i = 0; i < report->result_count; i++) {
            const kb_result *result = &report->results[i];
            /* The format has no way to say that a time belongs to a wrong answer. */
            if (result->status == KB_STATUS_PASS && kb_result_timed(result)) {
                kb_groups_add(&benchmarks, KB_KEY(machine, result->case_id, result->variant), result);
            }
        }
    }
    kb_json_writer json = {.out = out, .line_depth = 2};
    kb_put_open(&json, NULL, '{');
    put_context(&json, documents->report_count ? documents->reports : &(kb_report){0});
    kb_put_open(&json, "benchmarks", '[');
    for (size_t i = 0; i < benchmarks.count; i++) {
        put_benchmark(&json, benchmarks.items[i], documents->repetitions);
    }
    kb_put_close(&json, ']');
    kb_put_close(&json, '}');
    fputc('\n', out);
    kb_groups_free(&benchmarks);
}
