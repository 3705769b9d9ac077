#include <math.h>
#include <stdlib.h>

#include "analysis/summary.h"
#include "base/json.h"
#include "base/memory.h"

static cJSON *add_object(cJSON *array) {
    cJSON *object = kb_must(cJSON_CreateObject());
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_figure(cJSON *object, const char *key, double value) {
    if (isfinite(value)) {
        cJSON_AddNumberToObject(object, key, value);
    }
}

static void add_column(cJSON *json, const kb_summary_column *column) {
    static const char *const kinds[KB_COLUMN_KIND_COUNT] = {"isa", "library", "device"};
    kb_json_add_text(json, "variant", column->variant);
    kb_json_add_text(json, "kind", kinds[column->kind]);
    kb_json_add_text(json, "device", column->device);
}

static void add_cell(cJSON *json, const kb_summary_cell *cell) {
    static const char *const states[KB_CELL_STATE_COUNT] = {"absent", "partial", "timed", "error", "failed"};
    static const char *const ranks[] = {[KB_RANK_TIED] = "tied", [KB_RANK_WINNER] = "winner"};
    kb_json_add_text(json, "state", states[cell->state]);
    kb_json_add_text(json, "rank", ranks[cell->rank]);
    add_figure(json, "cases", cell->cases ? (double)cell->cases : NAN);
    add_figure(json, "time_ns", cell->time_ns);
    add_figure(json, "speedup", cell->speedup);
    add_figure(json, "of_limit", cell->of_limit);
    if (isfinite(cell->of_limit)) {
        const bool memory = cell->bound_by[KB_RESOURCE_MEMORY];
        kb_json_add_text(json, "bound_by",
                         memory && cell->bound_by[KB_RESOURCE_ARITHMETIC]
                             ? "both"
                             : kb_resource_name(memory ? KB_RESOURCE_MEMORY : KB_RESOURCE_ARITHMETIC));
    }
}

static void add_row(cJSON *json, const kb_summary_row *row, size_t column_count) {
    kb_json_add_text(json, "section", row->section);
    kb_json_add_text(json, "family", row->family);
    kb_json_add_text(json, "type", row->type);
    kb_json_add_text(json, "threads", isinf(row->threads) ? "all" : NULL);
    add_figure(json, "threads", row->threads);
    kb_json_add_text(json, "data", row->from_memory ? "memory" : "cache");
    kb_strings ids = {0};
    for (size_t i = 0; i < row->case_count; i++) {
        kb_strings_add(&ids, row->cases[i].results->case_id);
    }
    kb_json_add_strings(json, "cases", &ids);
    kb_strings_free(&ids);
    cJSON *cells = cJSON_AddArrayToObject(json, "cells");
    for (size_t i = 0; i < column_count; i++) {
        add_cell(add_object(cells), &row->cells[i]);
    }
}

static void add_loss(cJSON *json, const kb_loss *loss) {
    kb_json_add_text(json, "case", loss->wider->case_id);
    kb_json_add_text(json, "name", loss->wider->name);
    kb_json_add_text(json, "variant", loss->wider->variant);
    kb_json_add_text(json, "beaten_by", loss->narrower->variant);
    add_figure(json, "ratio", loss->ratio);
}

static void add_advice(cJSON *json, const kb_report *report) {
    char *unused = kb_unused_isas_sentence(report);
    kb_json_add_text(json, "unused", unused);
    free(unused);
    kb_strings noise = {0};
    kb_noise_sentences(report->machine, &noise);
    kb_json_add_strings(json, "noise", &noise);
    kb_strings_free(&noise);
}

cJSON *kb_summary_json(const kb_report *report) {
    kb_summary summary = kb_summarise(report);
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(
        json, "baseline",
        kb_json_get(report->options, "baselines") ? NULL : kb_json_string(report->options, "baseline", NULL));
    cJSON *columns = cJSON_AddArrayToObject(json, "columns");
    for (size_t i = 0; i < summary.column_count; i++) {
        add_column(add_object(columns), &summary.columns[i]);
    }
    cJSON *rows = cJSON_AddArrayToObject(json, "rows");
    for (size_t i = 0; i < summary.row_count; i++) {
        add_row(add_object(rows), &summary.rows[i], summary.column_count);
    }
    cJSON *losses = cJSON_AddArrayToObject(json, "losses");
    for (size_t i = 0; i < summary.loss_count; i++) {
        add_loss(add_object(losses), &summary.losses[i]);
    }
    add_advice(json, report);
    kb_summary_free(&summary);
    return json;
}
