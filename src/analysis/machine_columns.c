#include "analysis/machine_columns.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"

static const char *cpu_of(const kb_report *report) {
    return kb_json_string(report->machine, "cpu", "unknown CPU");
}

static const char *label_of(const kb_report *report) {
    const char *label = kb_json_string(report->machine, "label", "");
    return *label ? label : cpu_of(report);
}

static const char *arch_of(const kb_report *report) {
    return kb_json_string(report->machine, "arch", "unknown");
}

static const char *worker_of(const kb_report *report) {
    return kb_json_string(report->options, "worker", "");
}

static const char *commit_of(const kb_report *report) {
    return kb_json_string(report->build, "commit", "unknown");
}

typedef const char *trait(const kb_report *report);

static bool agree(trait *of, const kb_report *first, const kb_report *second) {
    return strcmp(of(first), of(second)) == 0;
}

static bool can_take(const kb_machine_column *column, const kb_report *report) {
    const kb_report *first = column->report;
    bool fits = agree(label_of, first, report) && agree(cpu_of, first, report) &&
                agree(worker_of, first, report) && agree(commit_of, first, report);
    for (size_t i = 0; fits && i < report->result_count; i++) {
        fits = !kb_groups_find(&column->cases, KB_KEY(report->results[i].case_key.text));
    }
    return fits;
}

static void add_report(kb_machine_columns *columns, const kb_report *report) {
    size_t at = 0;
    while (at < columns->count && !can_take(&columns->items[at], report)) {
        at++;
    }
    if (at == columns->count) {
        KB_APPEND(columns->items, columns->count, (kb_machine_column){.report = report, .complete = true});
    }
    kb_machine_column *column = &columns->items[at];
    column->complete &= report->complete;
    KB_APPEND(column->reports.members, column->reports.count, report);
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&column->cases, KB_KEY(report->results[i].case_key.text), &report->results[i]);
    }
}

/* Whether another column has the same label and `of`. */
static bool has_twin(const kb_machine_columns *columns, const kb_report *report, trait *of) {
    for (size_t i = 0; i < columns->count; i++) {
        const kb_report *other = columns->items[i].report;
        if (other != report && agree(label_of, other, report) && agree(of, other, report)) {
            return true;
        }
    }
    return false;
}

/* The label, with the first thing that sets it apart from its namesakes, or else the column's number. */
static char *name_of(const kb_machine_columns *columns, size_t index) {
    static trait *const traits[] = {arch_of, cpu_of, commit_of};
    const kb_report *report = columns->items[index].report;
    if (!has_twin(columns, report, label_of)) {
        return kb_copy(label_of(report));
    }
    for (size_t i = 0; i < KB_COUNT(traits); i++) {
        if (!has_twin(columns, report, traits[i])) {
            return kb_format("%s (%s)", label_of(report), traits[i](report));
        }
    }
    return kb_format("%s #%zu", label_of(report), index + 1);
}

static void name_columns(kb_machine_columns *columns) {
    kb_groups taken = {0};
    for (size_t i = 0; i < columns->count; i++) {
        char *name = name_of(columns, i);
        /* A label may look like a name that was made up for another. */
        while (kb_groups_find(&taken, KB_KEY(name))) {
            char *longer = kb_format("%s #%zu", name, i + 1);
            free(name);
            name = longer;
        }
        kb_groups_add(&taken, KB_KEY(name), name);
        columns->items[i].name = name;
    }
    kb_groups_free(&taken);
}

kb_machine_columns kb_machine_columns_of(const kb_report *reports, size_t report_count) {
    kb_machine_columns columns = {0};
    for (size_t i = 0; i < report_count; i++) {
        if (kb_tally_report(&reports[i]).timed) {
            add_report(&columns, &reports[i]);
        } else {
            KB_APPEND(columns.untimed.members, columns.untimed.count, &reports[i]);
        }
    }
    name_columns(&columns);
    return columns;
}

static void add_note(kb_strings *notes, char *text) {
    kb_strings_add_once(notes, text);
    free(text);
}

static void note_report(const kb_report *report, const char *name, kb_strings *notes) {
    if (!report->complete) {
        add_note(notes,
                 kb_format("The report of %s is incomplete%s%s.", name, report->stop_reason ? ": " : "",
                           report->stop_reason ? report->stop_reason : ""));
    }
    if (kb_json_get(report->shard, "mixed")) {
        add_note(notes, kb_format("The report of %s was joined from unlike shards.", name));
    }
    if (*worker_of(report)) {
        add_note(notes, kb_format("The times of %s were taken under: %s", name, worker_of(report)));
    }
    if (cJSON_GetArraySize(kb_json_get(report->options, "skip_checks"))) {
        add_note(notes, kb_format("Checks were skipped on %s.", name));
    }
    kb_strings noise = {0};
    kb_noise_sentences(report->machine, &noise);
    for (size_t i = 0; i < noise.count; i++) {
        add_note(notes, kb_format("Noise on %s: %s", name, noise.items[i]));
    }
    kb_strings_free(&noise);
}

static size_t failures_in(const kb_report *report) {
    return kb_tally_report(report).statuses[KB_STATUS_FAIL];
}

static void note_column(const kb_machine_column *column, const kb_machine_column *first, kb_strings *notes) {
    size_t failures = 0;
    for (size_t i = 0; i < column->reports.count; i++) {
        note_report(column->reports.members[i], column->name, notes);
        failures += failures_in(column->reports.members[i]);
    }
    /* A slower variant that passed takes the cell, so nothing else here would tell. */
    if (failures) {
        add_note(notes, kb_format("%zu result%s failed on %s.", failures, kb_plural((double)failures),
                                  column->name));
    }
    if (!agree(commit_of, first->report, column->report)) {
        add_note(notes, kb_format("The builds differ: %s ran commit %s, and %s ran %s.", first->name,
                                  commit_of(first->report), column->name, commit_of(column->report)));
    }
}

void kb_machine_columns_caveats(const kb_machine_columns *columns, kb_strings *notes) {
    for (size_t i = 0; i < columns->count; i++) {
        note_column(&columns->items[i], columns->items, notes);
    }
    for (size_t i = 0; i < columns->untimed.count; i++) {
        const kb_report *report = columns->untimed.members[i];
        add_note(notes, kb_format("A report of %s has no times, and is left out%s.", label_of(report),
                                  failures_in(report) ? "; it has failures" : ""));
    }
}

void kb_machine_columns_free(kb_machine_columns *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->items[i].name);
        free(columns->items[i].reports.members);
        kb_groups_free(&columns->items[i].cases);
    }
    free(columns->items);
    free(columns->untimed.members);
    *columns = (kb_machine_columns){0};
}
