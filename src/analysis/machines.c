#include "analysis/machines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"

/* The reports of one machine, which it borrows. */
typedef struct machine_column {
    char *name;              /* no other column has it */
    const kb_report *report; /* the first of its reports */
    kb_group reports;
    kb_groups cases; /* the results of all of them, by case id */
    bool complete;
} machine_column;

typedef struct machine_columns {
    machine_column *items;
    size_t count;
    kb_group untimed; /* the reports that are in no column */
} machine_columns;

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

static bool can_take(const machine_column *column, const kb_report *report) {
    const kb_report *first = column->report;
    bool fits = agree(label_of, first, report) && agree(cpu_of, first, report) &&
                agree(worker_of, first, report) && agree(commit_of, first, report);
    for (size_t i = 0; fits && i < report->result_count; i++) {
        fits = !kb_groups_find(&column->cases, KB_KEY(report->results[i].case_key.text));
    }
    return fits;
}

static void add_report(machine_columns *columns, const kb_report *report) {
    size_t at = 0;
    while (at < columns->count && !can_take(&columns->items[at], report)) {
        at++;
    }
    if (at == columns->count) {
        KB_APPEND(columns->items, columns->count, (machine_column){.report = report, .complete = true});
    }
    machine_column *column = &columns->items[at];
    column->complete &= report->complete;
    KB_APPEND(column->reports.members, column->reports.count, report);
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&column->cases, KB_KEY(report->results[i].case_key.text), &report->results[i]);
    }
}

/* Whether another column has the same label and `of`. */
static bool has_twin(const machine_columns *columns, const kb_report *report, trait *of) {
    for (size_t i = 0; i < columns->count; i++) {
        const kb_report *other = columns->items[i].report;
        if (other != report && agree(label_of, other, report) && agree(of, other, report)) {
            return true;
        }
    }
    return false;
}

/* The label, with the first thing that sets it apart from its namesakes, or else the column's number. */
static char *name_of(const machine_columns *columns, size_t index) {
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

static void name_columns(machine_columns *columns) {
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

static machine_columns columns_of(const kb_report *reports, size_t report_count) {
    machine_columns columns = {0};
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

static void note_column(const machine_column *column, const machine_column *first, kb_strings *notes) {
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

/* A sentence for each thing that makes setting them side by side less than fair. */
static void add_caveats(const machine_columns *columns, kb_strings *notes) {
    for (size_t i = 0; i < columns->count; i++) {
        note_column(&columns->items[i], columns->items, notes);
    }
    for (size_t i = 0; i < columns->untimed.count; i++) {
        const kb_report *report = columns->untimed.members[i];
        add_note(notes, kb_format("A report of %s has no times, and is left out%s.", label_of(report),
                                  failures_in(report) ? "; it has failures" : ""));
    }
}

static void free_columns(machine_columns *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->items[i].name);
        free(columns->items[i].reports.members);
        kb_groups_free(&columns->items[i].cases);
    }
    free(columns->items);
    free(columns->untimed.members);
    *columns = (machine_columns){0};
}

typedef struct score {
    size_t timed, wins;
    double total_ns;
    bool medians; /* stand in its total for means that its report lacks */
} score;

typedef struct board {
    machine_columns columns;
    score *scores;
    size_t common;
    const kb_result **fastest; /* of each common case, on each machine */
    size_t fastest_count;
    bool counts_differ, means;
} board;

/* A spec may hold one id twice, and a variant that fails either time has not passed. */
static bool fails_somewhere(const kb_group *results, const char *variant) {
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        if (result->status == KB_STATUS_FAIL && strcmp(result->variant, variant) == 0) {
            return true;
        }
    }
    return false;
}

static const kb_result *fastest_of(const kb_group *results) {
    const kb_result *fastest = NULL;
    for (size_t i = 0; results && i < results->count; i++) {
        const kb_result *result = results->members[i];
        if (result->status == KB_STATUS_PASS && kb_time_of(result).middle > 0 &&
            (!fastest || kb_time_of(result).middle < kb_time_of(fastest).middle) &&
            !fails_somewhere(results, result->variant)) {
            fastest = result;
        }
    }
    return fastest;
}

static const char *why_absent(const kb_group *results) {
    if (!results) {
        return "not run";
    }
    const kb_tally tally = kb_tally_group(results);
    if (tally.statuses[KB_STATUS_FAIL] || tally.statuses[KB_STATUS_ERROR]) {
        return tally.statuses[KB_STATUS_FAIL] ? "failed" : "error";
    }
    return tally.statuses[KB_STATUS_PASS] ? "not timed" : "skipped";
}

/* Over every place that the id has in a spec. */
static double weight_of(const kb_group *results) {
    double weight = 0;
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        weight += i == 0 || !kb_results_share_case(results->members[i - 1], result) ? result->count : 0;
    }
    return weight;
}

static void add_finite(cJSON *object, const char *key, double value) {
    if (isfinite(value)) {
        cJSON_AddNumberToObject(object, key, value);
    }
}

static cJSON *describe_cell(const kb_group *results, double least_ns) {
    cJSON *cell = kb_must(cJSON_CreateObject());
    const kb_result *fastest = fastest_of(results);
    if (fastest) {
        kb_json_add_text(cell, "variant", fastest->variant);
        add_finite(cell, "time_ns", kb_time_of(fastest).middle);
        add_finite(cell, "time_low_ns", kb_time_of(fastest).low);
        add_finite(cell, "time_high_ns", kb_time_of(fastest).high);
        add_finite(cell, "median_ns", fastest->time.median_ns);
        add_finite(cell, "low_ns", fastest->time.low_ns);
        add_finite(cell, "high_ns", fastest->time.high_ns);
        add_finite(cell, "relative", kb_time_of(fastest).middle / least_ns);
    } else {
        kb_json_add_text(cell, "absent", why_absent(results));
    }
    return cell;
}

/* `first` is the case's results on the first machine that has it. Returns how many machines timed it. */
static size_t add_case(board *self, const kb_group *first, cJSON *cases) {
    const machine_columns *columns = &self->columns;
    size_t timed = 0;
    double least_ns = INFINITY;
    for (size_t i = 0; i < columns->count; i++) {
        const kb_result *fastest = fastest_of(kb_groups_find(&columns->items[i].cases, first->key));
        least_ns = fastest ? fmin(least_ns, kb_time_of(fastest).middle) : least_ns;
        self->scores[i].timed += fastest != NULL;
        timed += fastest != NULL;
    }
    const bool common = timed == columns->count;
    const kb_result *about = first->members[0];
    const double weight = weight_of(first);
    cJSON *row = kb_must(cJSON_CreateObject());
    cJSON_AddItemToArray(cases, row);
    kb_json_add_text(row, "case", about->case_id);
    kb_json_add_text(row, "name", about->name);
    add_finite(row, "count", weight);
    cJSON_AddBoolToObject(row, "common", common);
    cJSON *cells = cJSON_AddArrayToObject(row, "cells");
    for (size_t i = 0; i < columns->count; i++) {
        const kb_group *results = kb_groups_find(&columns->items[i].cases, first->key);
        cJSON_AddItemToArray(cells, describe_cell(results, least_ns));
        if (common) {
            const kb_result *fastest = fastest_of(results);
            const double time_ns = kb_time_of(fastest).middle;
            // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
            KB_APPEND(self->fastest, self->fastest_count, fastest);
            self->scores[i].medians |= isnan(fastest->time.mean_ns.middle);
            self->means |= !isnan(fastest->time.mean_ns.middle);
            self->scores[i].total_ns += weight * time_ns;
            self->scores[i].wins += time_ns == least_ns;
            self->counts_differ |= weight_of(results) != weight;
        }
    }
    self->common += common;
    return timed;
}

/* In the order that they first appear. False if no two machines timed the same one. */
static bool add_cases(board *self, cJSON *cases) {
    kb_groups ids = {0};
    for (size_t i = 0; i < self->columns.count; i++) {
        const kb_groups *own = &self->columns.items[i].cases;
        for (size_t c = 0; c < own->count; c++) {
            kb_groups_add(&ids, own->items[c]->key, own->items[c]);
        }
    }
    bool shared = false;
    for (size_t i = 0; i < ids.count; i++) {
        shared |= add_case(self, ids.items[i]->members[0], cases) > 1;
    }
    kb_groups_free(&ids);
    return shared;
}

static void add_machines(const board *self, cJSON *machines) {
    double least_ns = INFINITY;
    for (size_t i = 0; i < self->columns.count; i++) {
        least_ns = fmin(least_ns, self->scores[i].total_ns);
    }
    for (size_t i = 0; i < self->columns.count; i++) {
        const machine_column *column = &self->columns.items[i];
        const cJSON *about = column->report->machine;
        cJSON *machine = kb_must(cJSON_CreateObject());
        cJSON_AddItemToArray(machines, machine);
        kb_json_add_text(machine, "name", column->name);
        kb_json_add_text(machine, "cpu", kb_json_string(about, "cpu", NULL));
        kb_json_add_text(machine, "generation", kb_json_string(about, "generation", NULL));
        kb_json_add_text(machine, "arch", kb_json_string(about, "arch", NULL));
        add_finite(machine, "cores", kb_json_number(about, "all_threads", NAN));
        cJSON_AddBoolToObject(machine, "complete", column->complete);
        add_finite(machine, "timed", (double)self->scores[i].timed);
        if (self->common) {
            add_finite(machine, "wins", (double)self->scores[i].wins);
            add_finite(machine, "total_ns", self->scores[i].total_ns);
            add_finite(machine, "relative", self->scores[i].total_ns / least_ns);
        }
    }
}

static void note_left_out(const board *self, size_t case_count, kb_strings *notes) {
    kb_strings gaps = {0};
    for (size_t i = 0; i < self->columns.count; i++) {
        if (self->scores[i].timed < case_count) {
            KB_APPEND(
                gaps.items, gaps.count,
                kb_format("%zu on %s", case_count - self->scores[i].timed, self->columns.items[i].name));
        }
    }
    if (gaps.count) {
        char *list = kb_strings_join(&gaps, ", ");
        KB_APPEND(notes->items, notes->count,
                  kb_format("The totals leave out %zu of %zu cases, for want of a passing time: %s.",
                            case_count - self->common, case_count, list));
        free(list);
    }
    kb_strings_free(&gaps);
}

static void add_notes(const board *self, size_t case_count, cJSON *json) {
    kb_strings notes = {0};
    note_left_out(self, case_count, &notes);
    if (self->counts_differ) {
        KB_APPEND(notes.items, notes.count,
                  kb_format("The reports give cases different counts; all totals use those of %s.",
                            self->columns.items[0].name));
    }
    for (size_t i = 0; self->means && i < self->columns.count; i++) {
        if (self->scores[i].medians) {
            KB_APPEND(
                notes.items, notes.count,
                kb_format(
                    "The report of %s has no means, so its times are medians, which miss rare slow calls.",
                    self->columns.items[i].name));
        }
    }
    add_caveats(&self->columns, &notes);
    kb_json_add_strings(json, "notes", &notes);
    kb_strings_free(&notes);
}

cJSON *kb_machines_json(const kb_report *reports, size_t report_count) {
    if (report_count < 2) {
        return NULL;
    }
    board self = {.columns = columns_of(reports, report_count)};
    self.scores = kb_alloc(self.columns.count, sizeof *self.scores);
    cJSON *json = kb_must(cJSON_CreateObject());
    cJSON *machines = cJSON_AddArrayToObject(json, "machines"),
          *cases = cJSON_AddArrayToObject(json, "cases");
    if (add_cases(&self, cases)) {
        add_machines(&self, machines);
        kb_add_winners(json, self.fastest, self.fastest_count);
        add_finite(json, "common", (double)self.common);
        add_notes(&self, (size_t)cJSON_GetArraySize(cases), json);
    } else {
        cJSON_Delete(json);
        json = NULL;
    }
    free(self.fastest);
    free(self.scores);
    free_columns(&self.columns);
    return json;
}
