#include "analysis/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/tally.h"
#include "analysis/workloads.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "machine/isa.h"
#include "model/throughput.h"

/* More would summarise nothing. */
enum {
    MOST_VARIANTS = 64
};

/* An ISA is accused of no less. */
static const double LEAST_LOSS = 1.05;

/* How one variant did on a workload. */
typedef struct entrant {
    const char *name, *trouble;
    int rank; /* of its ISA, or -1 for a peer */
    size_t timed;
    double log_time, log_gflops, log_gbps, log_share; /* sums */
    bool marked, on_ladder;
} entrant;

typedef struct field {
    const kb_workload *workload;
    entrant items[MOST_VARIANTS]; /* the ISAs from the lowest, and then the peers */
    size_t count, isa_count;
} field;

static entrant *entrant_named(field *self, const char *name, int rank) {
    size_t place = 0;
    while (place < self->count && strcmp(self->items[place].name, name) != 0) {
        place++;
    }
    if (place < self->count || self->count == MOST_VARIANTS) {
        return place < self->count ? &self->items[place] : NULL;
    }
    for (; rank >= 0 && place > 0 && (self->items[place - 1].rank < 0 || self->items[place - 1].rank > rank);
         place--) {
        self->items[place] = self->items[place - 1];
    }
    self->count++;
    self->isa_count += rank >= 0;
    self->items[place] = (entrant){.name = name, .rank = rank};
    return &self->items[place];
}

/* A built-in variant that isn't named for its ISA is another algorithm, and says nothing of the ISA. */
static void enter(field *self, const kb_report *report, const kb_result *result) {
    const int rank = kb_builtin_rank(report, result);
    const bool other_algorithm = rank >= 0 && result->isa && strcmp(result->isa, result->variant) != 0;
    entrant *one = result->status == KB_STATUS_SKIP || other_algorithm
                       ? NULL
                       : entrant_named(self, result->variant, rank);
    if (one && kb_result_counts(result)) {
        one->timed++;
        one->log_time += log(kb_time_of(result).middle);
        one->log_gflops += log(result->gflops);
        one->log_gbps += log(result->gbps);
        one->log_share += log(result->limit.share);
        one->marked = one->marked || kb_strings_contain(&result->allowances, KB_PEER_NAN);
    } else if (one && result->status != KB_STATUS_PASS) {
        one->trouble = result->status == KB_STATUS_FAIL ? "FAIL" : one->trouble ? one->trouble : "error";
    }
}

static bool is_sound(const entrant *one) {
    return one->timed && !one->trouble;
}

static kb_interval gain_of(const field *self, const entrant *one, const entrant *other) {
    return kb_gain_on(self->workload, one->name, other->name);
}

static bool is_whole(const field *self, const entrant *one) {
    return is_sound(one) && one->timed == self->workload->case_count;
}

/* Of the first `count`. What only ties is not needed. */
static entrant *best_of(field *self, size_t count) {
    entrant *fastest = NULL;
    for (entrant *one = self->items; one < self->items + count; one++) {
        fastest = is_whole(self, one) && (!fastest || one->log_time < fastest->log_time) ? one : fastest;
    }
    for (entrant *one = self->items; fastest && one < fastest; one++) {
        if (is_whole(self, one) && kb_standing_of(gain_of(self, fastest, one)) == KB_STANDING_TIE) {
            return one;
        }
    }
    return fastest;
}

static bool builds_on(const field *self, const entrant *one, const entrant *lower) {
    return is_sound(lower) && kb_isa_covers(one->name, lower->name) && gain_of(self, one, lower).middle > 0;
}

typedef enum rival {
    HIGHEST,
    FASTEST,
    FASTEST_ON_LADDER,
} rival;

/* Of those that it builds on, or NULL. One that is barely faster doesn't displace a higher one. */
static entrant *one_below(field *self, const entrant *one, rival wanted) {
    entrant *found = NULL;
    for (entrant *lower = self->items; lower < one; lower++) {
        if (builds_on(self, one, lower) && (lower->on_ladder || wanted != FASTEST_ON_LADDER) &&
            (!found || wanted == HIGHEST ||
             gain_of(self, one, lower).middle < gain_of(self, one, found).middle * LEAST_LOSS)) {
            found = lower;
        }
    }
    return found;
}

/* ISAs branch, as AVX-VNNI does from AVX2. The ladder is the one way down from the highest above the best. */
static void mark_ladder(field *self, entrant *best) {
    entrant *top = best && best->rank >= 0 ? best : NULL;
    for (entrant *one = self->items; best && top && one < self->items + self->isa_count; one++) {
        top = one > best && is_sound(one) && builds_on(self, one, best) ? one : top;
    }
    for (; top; top = one_below(self, top, HIGHEST)) {
        top->on_ladder = true;
    }
}

static void add_gain(cJSON *json, const field *self, const entrant *one, const entrant *other) {
    const kb_interval gain = gain_of(self, one, other);
    kb_json_add_text(json, "over", other->name);
    kb_json_add_ratio(json, gain);
    kb_json_add_text(json, "standing", kb_standing_name(kb_standing_of(gain)));
}

static void add_figure(cJSON *json, const char *key, const entrant *one, double logarithms) {
    if (isfinite(logarithms)) {
        cJSON_AddNumberToObject(json, key, exp(logarithms / (double)one->timed));
    }
}

/* What streams is measured in bytes. */
static bool streams(const field *self, const entrant *one) {
    return self->workload->from_memory || !(one->log_gflops > one->log_gbps + log(2) * (double)one->timed);
}

static void add_speed(cJSON *json, const field *self, const entrant *one) {
    const bool whole_numbers = strstr(self->workload->title, " int8") || strstr(self->workload->title, " q");
    add_figure(json, "speed", one, streams(self, one) ? one->log_gbps : one->log_gflops);
    kb_json_add_text(json, "unit", streams(self, one) ? "GB/s" : whole_numbers ? "GOP/s" : "GFLOP/s");
}

static void add_steps(cJSON *row, field *self) {
    cJSON *steps = cJSON_AddArrayToObject(row, "steps");
    for (const entrant *one = self->items; one < self->items + self->isa_count; one++) {
        const entrant *before =
            is_sound(one) ? one_below(self, one, one->on_ladder ? FASTEST_ON_LADDER : FASTEST) : NULL;
        cJSON *step = before || one->trouble ? kb_json_append_object(steps) : NULL;
        if (step) {
            kb_json_add_text(step, "isa", one->name);
            kb_json_add_text(step, "trouble", one->trouble);
            cJSON_AddBoolToObject(step, "on_ladder", one->on_ladder || one->trouble);
        }
        if (before) {
            add_gain(step, self, one, before);
            add_gain(cJSON_AddObjectToObject(step, "net"), self, one, one_below(self, one, FASTEST));
        }
    }
}

static void add_peers(cJSON *row, const field *self, const entrant *best) {
    cJSON *peers = cJSON_AddArrayToObject(row, "peers");
    for (const entrant *one = self->items + self->isa_count; one < self->items + self->count; one++) {
        cJSON *peer = one->trouble || one->timed ? kb_json_append_object(peers) : NULL;
        if (peer) {
            kb_json_add_text(peer, "variant", one->name);
            kb_json_add_text(peer, "trouble", one->trouble);
            kb_json_add_text(peer, "remark", one->marked ? "NaN differs" : NULL);
        }
        if (is_sound(one)) {
            add_speed(peer, self, one);
        }
        if (is_sound(one) && best && best != one) {
            add_gain(peer, self, one, best);
        }
    }
}

typedef struct loss {
    const kb_result *wider, *narrower;
    const char *workload;
    double ratio;
    size_t place; /* among its ISA's, from the worst */
} loss;

typedef struct losses {
    loss *items;
    size_t count;
} losses;

/* Against the fastest of the ISAs that it builds on. */
static loss loss_on(const field *self, kb_one_case one, const entrant *wider) {
    loss worst = {kb_case_result(one, wider->name), NULL, self->workload->name, LEAST_LOSS, 0};
    for (const entrant *lower = self->items; lower < wider; lower++) {
        kb_gain gain = {0};
        kb_gain_add(&gain, kb_case_result(one, lower->name), worst.wider);
        const kb_interval ratio = kb_gain_interval(gain);
        if (kb_standing_of(ratio) == KB_STANDING_GAIN && ratio.middle > worst.ratio &&
            kb_isa_covers(wider->name, lower->name)) {
            worst.narrower = kb_case_result(one, lower->name);
            worst.ratio = ratio.middle;
        }
    }
    return worst;
}

static void find_losses(const field *self, losses *found) {
    for (size_t i = 0; i < self->workload->case_count * self->isa_count; i++) {
        const loss one =
            loss_on(self, self->workload->cases[i / self->isa_count], &self->items[i % self->isa_count]);
        if (one.narrower) {
            KB_APPEND(found->items, found->count, one);
        }
    }
}

static int by_importance(const void *left, const void *right) {
    const loss *a = left, *b = right;
    const int by_place = (a->place > b->place) - (a->place < b->place),
              by_ratio = (a->ratio < b->ratio) - (a->ratio > b->ratio);
    return by_place ? by_place : by_ratio ? by_ratio : (a->wider > b->wider) - (a->wider < b->wider);
}

/* In an order in which no ISA can crowd out another. */
static void add_losses(cJSON *summary, losses found) {
    cJSON *list = cJSON_AddArrayToObject(summary, "losses");
    if (found.count == 0) {
        return;
    }
    kb_groups isas = {0};
    qsort(found.items, found.count, sizeof *found.items, by_importance);
    for (loss *one = found.items; one < found.items + found.count; one++) {
        kb_groups_add(&isas, KB_KEY(one->wider->variant), one);
        one->place = kb_groups_find(&isas, KB_KEY(one->wider->variant))->count;
    }
    kb_groups_free(&isas);
    qsort(found.items, found.count, sizeof *found.items, by_importance);
    for (const loss *one = found.items; one < found.items + found.count; one++) {
        cJSON *json = kb_json_append_object(list);
        kb_json_add_text(json, "variant", one->wider->variant);
        kb_json_add_text(json, "beaten_by", one->narrower->variant);
        cJSON_AddNumberToObject(json, "ratio", one->ratio);
        kb_json_add_text(json, "workload", kb_spec_is_survey(one->wider->spec) ? one->workload : NULL);
        kb_json_add_text(json, "case", one->wider->case_id);
    }
}

static void add_row(cJSON *rows, const kb_report *report, const kb_workload *workload, losses *found) {
    field self = {.workload = workload};
    for (const kb_one_case *one = workload->cases; one < workload->cases + workload->case_count; one++) {
        for (size_t i = 0; i < one->count; i++) {
            enter(&self, report, &one->results[i]);
        }
    }
    entrant *best = best_of(&self, self.isa_count ? self.isa_count : self.count);
    mark_ladder(&self, best);
    cJSON *row = kb_json_append_object(rows);
    kb_json_add_text(row, "section", workload->section);
    kb_json_add_text(row, "title", workload->title);
    kb_json_add_text(row, "name", workload->name);
    cJSON_AddNumberToObject(row, "cases", (double)workload->case_count);
    cJSON_AddBoolToObject(row, "from_memory", workload->from_memory);
    if (best) {
        kb_json_add_text(row, "best", best->name);
        add_speed(row, &self, best);
        add_figure(row, "of_limit", best, best->log_share);
    }
    add_steps(row, &self);
    add_peers(row, &self, best);
    find_losses(&self, found);
}

static void add_machine(cJSON *summary, const kb_report *report) {
    const double cores = kb_json_number(report->machine, "cores", 0);
    char *title = kb_machine_title(report->machine);
    char *whole = cores > 0 ? kb_format("%s, %.0f core%s", title, cores, kb_plural(cores)) : kb_copy(title);
    kb_json_add_text(summary, "machine", whole);
    free(whole);
    free(title);
    kb_strings isas = {0};
    kb_json_read_strings(report->machine, "isas", &isas);
    kb_json_add_strings(summary, "isas", &isas);
    kb_strings_free(&isas);
    cJSON *devices = cJSON_AddObjectToObject(summary, "devices");
    for (const kb_result *result = report->results; result < report->results + report->result_count;
         result++) {
        kb_json_add_text(devices, result->variant,
                         result->device && !kb_json_get(devices, result->variant) ? result->device : NULL);
    }
}

cJSON *kb_summary_json(const kb_report *report) {
    if (!kb_tally_report(report).timed) {
        return NULL;
    }
    cJSON *summary = kb_must(cJSON_CreateObject());
    add_machine(summary, report);
    cJSON *rows = cJSON_AddArrayToObject(summary, "rows");
    kb_workloads workloads = kb_workloads_of(report);
    losses found = {0};
    for (size_t i = 0; i < workloads.count; i++) {
        add_row(rows, report, &workloads.items[i], &found);
    }
    add_losses(summary, found);
    kb_summary_add_sentences(summary, report);
    free(found.items);
    kb_workloads_free(&workloads);
    return summary;
}

bool kb_report_has_summary(const kb_report *report) {
    kb_groups families = {0};
    bool named = false;
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        if (kb_result_timed(result) && result->spec && !kb_spec_is_model(report, result->spec)) {
            kb_groups_add(&families, KB_KEY(result->family), result);
            named |= kb_spec_is_survey(result->spec);
        }
    }
    const bool broad = families.count > 1;
    kb_groups_free(&families);
    return named || broad;
}

bool kb_spec_is_survey(const char *name) {
    return name && strcmp(name, "survey") == 0;
}
