#include "report/machine_columns.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "report/tally.h"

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
        fits = !kb_groups_find(&column->cases, KB_KEY(report->results[i].case_id));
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
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&column->cases, KB_KEY(report->results[i].case_id), &report->results[i]);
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
        }
    }
    name_columns(&columns);
    return columns;
}

void kb_machine_columns_caveats(const kb_machine_columns *columns, kb_strings *notes) {
    for (size_t i = 0; i < columns->count; i++) {
        const kb_machine_column *column = &columns->items[i], *first = columns->items;
        const kb_report *report = column->report;
        if (!column->complete) {
            KB_APPEND(notes->items, notes->count, kb_format("The report of %s is incomplete.", column->name));
        }
        if (*worker_of(report)) {
            KB_APPEND(notes->items, notes->count,
                      kb_format("The times of %s were taken under: %s", column->name, worker_of(report)));
        }
        if (cJSON_GetArraySize(kb_json_get(report->options, "skip_checks"))) {
            KB_APPEND(notes->items, notes->count, kb_format("Checks were skipped on %s.", column->name));
        }
        if (!agree(commit_of, first->report, report)) {
            KB_APPEND(notes->items, notes->count,
                      kb_format("The builds differ: %s ran commit %s, and %s ran %s.", first->name,
                                commit_of(first->report), column->name, commit_of(report)));
        }
    }
}

void kb_machine_columns_free(kb_machine_columns *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->items[i].name);
        kb_groups_free(&columns->items[i].cases);
    }
    free(columns->items);
    *columns = (kb_machine_columns){0};
}
