#include "run/campaign.h"

#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/signals.h"
#include "check/checks.h"
#include "check/dump.h"
#include "check/shrink.h"
#include "family/guard.h"
#include "measure/limit_table.h"
#include "measure/race.h"
#include "registry.h"
#include "report/outcome.h"
#include "report/output.h"
#include "report/progress.h"
#include "report/summary.h"
#include "run/baseline.h"
#include "run/doubt.h"
#include "run/lane.h"
#include "spec/words.h"

typedef struct case_results {
    kb_result *items;
    size_t count;
} case_results;

/* A case from its checks until its results are kept. */
typedef struct open_case {
    size_t index;
    kb_trial trial;
    kb_race race;
} open_case;

/* How many cases are timed together. Each holds a few kilobytes and its samples meanwhile. */
enum {
    BATCH_CASES = 256
};

/* The most for the workspaces of those that stay prepared. */
static const double KEPT_BYTES = 1e9;

typedef struct campaign {
    kb_plan *plan;
    kb_cases cases;
    kb_lane lane; /* the first, and mostly the only one */
    kb_prober prober;
    atomic_int families_taken;
    kb_progress progress;
    case_results *results; /* for each case, until they join the report in order */
    open_case *batch;      /* those that have had a first visit, and await more */
    size_t batch_count;
    kb_report report;
    kb_report heading;  /* for checkpoints; made before the lanes start */
    bool chose_outputs; /* the user named none, and has to be told where they are */
    kb_exit exit;
} campaign;

void kb_conclude_trial(const kb_plan *plan, kb_lineup *lineup, kb_trial *trial) {
    /* Shrinking needs memory of its own. */
    kb_dataset_close(&trial->data);
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i];
        kb_failure *failure = &entry->result.failure;
        if (kb_lineup_record(lineup, entry)) {
            kb_shrink(trial, entry);
        }
        if (entry->result.status == KB_STATUS_FAIL) {
            free(failure->repro);
            failure->repro =
                kb_plan_reproducer(plan, entry->offer, failure->shrunk ? failure->shrunk : trial->id,
                                   strcmp(failure->check, KB_TIMING_CHECK) == 0);
        }
    }
}

static double timing_cost(const campaign *self) {
    return self->plan->settings.time * (double)self->lane.lineup.count;
}

static bool check_baseline(const campaign *self, kb_error *error) {
    kb_strings names = {0};
    for (size_t i = 0; i < self->lane.lineup.count; i++) {
        kb_strings_add_once(&names, self->lane.lineup.members[i].offer->name);
    }
    if (self->plan->baseline && !kb_strings_contain(&names, self->plan->baseline)) {
        kb_fail_unknown(error, "variant", self->plan->baseline, &names);
        kb_error_prefix(error, "--baseline must be one of the variants that run");
        return false;
    }
    kb_strings_free(&names);
    return true;
}

static bool load_providers(campaign *self, kb_error *error) {
    kb_lane *lane = &self->lane;
    if (!kb_lane_open(lane, self->plan, error)) {
        return false;
    }
    for (size_t i = 0; i < lane->pool.provider_count; i++) {
        kb_lineup_note_left_out(&lane->lineup, lane->pool.providers[i]);
    }
    return kb_lineup_validate_patterns(&lane->lineup, &lane->pool, error) &&
           kb_lineup_validate_libraries(&lane->lineup, &lane->pool, error) && check_baseline(self, error);
}

static bool prepare_outputs(campaign *self, kb_error *error) {
    kb_plan *plan = self->plan;
    const char *spec = self->cases.count ? self->cases.items[0].spec : NULL;
    self->chose_outputs = plan->mode == KB_MODE_RUN && plan->outputs.count == 0;
    if (self->chose_outputs && !kb_outputs_default(spec ? spec : "run", &plan->outputs, error)) {
        return false;
    }
    return kb_outputs_try(plan->format, &plan->outputs, error) &&
           kb_outputs_try_dump(plan->settings.dump, error) &&
           (!plan->settings.dump || kb_dump_make_folder(plan->settings.dump, error));
}

/* Reports an error that doesn't end the run. */
static void complain(campaign *self, const kb_error *error) {
    kb_note("%s", error->message);
    self->exit = kb_exit_worst(self->exit, error->exit);
}

static void describe(campaign *self, kb_report *report) {
    const kb_provider *builtin = self->lane.pool.providers[0];
    report->machine = kb_plan_machine(self->plan, &self->lane.pool, builtin);
    report->build = cJSON_Duplicate(kb_json_get(builtin->listing, "build"), true);
    report->options = kb_plan_options(self->plan);
    kb_baselines_record(self->plan, &self->lane.lineup, &self->cases, report->options);
}

/* Borrows the results, and leaves the caller to free the array. */
static void gather_results(const campaign *self, kb_report *report) {
    for (size_t i = 0; i < self->cases.count; i++) {
        for (size_t variant = 0; variant < self->results[i].count; variant++) {
            KB_APPEND(report->results, report->result_count, self->results[i].items[variant]);
        }
    }
}

static void save_checkpoint(const campaign *self) {
    if (kb_checkpoint_due(&self->plan->outputs)) {
        kb_report so_far = self->heading;
        gather_results(self, &so_far);
        for (size_t i = 0; i < self->batch_count; i++) {
            const kb_trial *trial = &self->batch[i].trial;
            for (size_t entry = 0; entry < trial->entry_count; entry++) {
                KB_APPEND(so_far.results, so_far.result_count, trial->entries[entry].result);
            }
        }
        kb_checkpoint_save(&(kb_documents){.reports = &so_far, .report_count = 1}, &self->plan->outputs);
        free(so_far.results);
    }
}

static void keep_results(campaign *self, kb_trial *trial, size_t index) {
    case_results *kept = &self->results[index];
    if (trial->bad_inputs && !self->report.usage_error) {
        self->report.usage_error = kb_copy("a case's files can't be used; the report's errors say why");
    }
    for (size_t i = 0; i < trial->entry_count; i++) {
        self->exit = kb_exit_worst(self->exit, kb_result_exit(&trial->entries[i].result, self->plan->strict));
        KB_APPEND(kept->items, kept->count, trial->entries[i].result);
        trial->entries[i].result = kb_result_empty();
    }
}

static void check_case(campaign *self, kb_lane *lane, size_t index, kb_trial *trial) {
    kb_plan *plan = self->plan;
    kb_error error;
    kb_trial_open(trial, &lane->pool, &plan->settings, &self->cases.items[index],
                  kb_shard_place(&plan->shard, index));
#pragma omp critical(campaign)
    kb_progress_show(&self->progress, trial->id);
    kb_lineup_enter(&lane->lineup, trial);
    if (!kb_check_trial(trial, &error)) {
        complain(self, &error);
        plan->settings.dump = NULL;
    }
}

static void run_case(campaign *self, kb_lane *lane, size_t index) {
    kb_trial trial;
    check_case(self, lane, index, &trial);
    /* A case that was cut short has no verdict. */
    if (!kb_interrupted()) {
        kb_conclude_trial(self->plan, &lane->lineup, &trial);
#pragma omp critical(campaign)
        {
            keep_results(self, &trial, index);
            kb_progress_advance(&self->progress, kb_check_cost(trial.problem));
            save_checkpoint(self);
        }
    }
    kb_trial_close(&trial);
}

/* A visit that was cut short changes nothing, so the case keeps what it had. */
static void time_case(campaign *self, open_case *one, int first_pass, int end_pass) {
    const double share = (double)(end_pass - first_pass) / kb_race_passes(&self->plan->settings);
    kb_progress_show(&self->progress, one->trial.id);
    kb_race_run(&one->race, end_pass);
    if (!kb_interrupted()) {
        kb_conclude_trial(self->plan, &self->lane.lineup, &one->trial);
    }
    kb_progress_advance(&self->progress, share * timing_cost(self) +
                                             (first_pass == 0 ? kb_check_cost(one->trial.problem) : 0));
}

static void close_case(open_case *one) {
    kb_race_close(&one->race);
    kb_trial_close(&one->trial);
}

/* Each case is checked and gets its first visit. Then they take turns, so that a slow spell of the machine
 * falls on all of them alike. */
static void time_batch(campaign *self, size_t first, size_t count) {
    const int passes = kb_race_passes(&self->plan->settings);
    const int first_passes = count == 1 ? passes : 1;
    const double max_memory = self->plan->settings.max_memory;
    double spare_bytes = fmin(
        KEPT_BYTES, (max_memory > 0 ? max_memory : (double)self->lane.pool.host.available_bytes / 2) / 4);
    self->batch = kb_alloc(count, sizeof *self->batch);
    while (self->batch_count < count && !kb_interrupted()) {
        open_case *one = &self->batch[self->batch_count];
        one->index = first + self->batch_count;
        check_case(self, &self->lane, one->index, &one->trial);
        kb_race_open(&one->race, &one->trial,
                     kb_baseline_for(self->plan, &self->lane.lineup, one->trial.problem->family),
                     &self->prober, &spare_bytes);
        time_case(self, one, 0, first_passes);
        if (kb_interrupted()) {
            close_case(one);
        } else {
            self->batch_count++;
            save_checkpoint(self);
        }
    }
    for (int pass = first_passes; pass < passes; pass++) {
        for (size_t i = 0; i < self->batch_count && !kb_interrupted(); i++) {
            time_case(self, &self->batch[i], pass, pass + 1);
            save_checkpoint(self);
        }
    }
    for (size_t i = 0; i < self->batch_count; i++) {
        keep_results(self, &self->batch[i].trial, self->batch[i].index);
        close_case(&self->batch[i]);
    }
    self->batch_count = 0;
    free(self->batch);
}

/* A family stays in one lane and in order, so what is shrunk or given up doesn't depend on the lanes. */
static void run_families(campaign *self, kb_lane *lane) {
    for (int taken = self->families_taken++; taken < kb_builtin_count(); taken = self->families_taken++) {
        for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
            if (self->cases.items[i].family == kb_family_at(taken)) {
                run_case(self, lane, i);
            }
        }
    }
}

/* Runs on every thread of a team. A lane that can't be opened leaves its share to the others. */
static void run_lane(campaign *self) {
    const bool extra = omp_get_thread_num() > 0;
    kb_lane own;
    kb_error ignored;
    const bool open = !extra || kb_lane_open(&own, self->plan, &ignored);
    if (open) {
        run_families(self, extra ? &own : &self->lane);
    }
#pragma omp barrier
    if (extra && open) {
#pragma omp critical(campaign)
        {
            kb_lineup_absorb(&self->lane.lineup, &own.lineup);
            kb_lane_add_libraries(&own, self->report.libraries);
        }
    }
    if (extra) {
        kb_lane_close(&own);
    }
}

/* Only sweeps are sure to be small enough to share the memory; a --worker may be a debugger. */
static int lane_count(const campaign *self) {
    const kb_plan *plan = self->plan;
    const int cores = self->lane.pool.host.all_threads;
    return plan->only_sweeps && !plan->worker && !plan->settings.dump
               ? (int)fmin(cores, (double)plan->specs.count)
               : 1;
}

static void check_cases(campaign *self) {
    if (lane_count(self) > 1) {
        kb_lane_add_libraries(&self->lane, self->report.libraries);
#pragma omp parallel num_threads(lane_count(self))
        run_lane(self);
    }
    /* Only the first thread may call a plugin's family. */
    for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
        if (lane_count(self) <= 1 || kb_guest_of(self->cases.items[i].family)) {
            run_case(self, &self->lane, i);
        }
    }
}

static void time_cases(campaign *self) {
    for (size_t first = 0; first < self->cases.count && !kb_interrupted(); first += BATCH_CASES) {
        time_batch(self, first, (size_t)kb_min(BATCH_CASES, (int64_t)(self->cases.count - first)));
    }
}

static void run_cases(campaign *self) {
    double total = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        total += kb_check_cost(&self->cases.items[i]) + timing_cost(self);
    }
    const int passes = self->plan->mode == KB_MODE_RUN ? kb_race_passes(&self->plan->settings) : 1;
    self->progress =
        kb_progress_start(self->cases.count * (self->cases.count > 1 ? (size_t)passes : 1), total);
    self->results = kb_alloc(self->cases.count, sizeof *self->results);
    self->report.libraries = cJSON_CreateArray();
    describe(self, &self->heading);
    self->heading.shard = kb_shard_json(&self->plan->shard);
    self->heading.libraries = cJSON_CreateArray();
    kb_lane_add_libraries(&self->lane, self->heading.libraries);
    (self->plan->mode == KB_MODE_RUN ? time_cases : check_cases)(self);
    kb_progress_end(&self->progress);
    kb_report_free(&self->heading);
    gather_results(self, &self->report);
    for (size_t i = 0; i < self->cases.count; i++) {
        free(self->results[i].items);
    }
    free(self->results);
}

static bool includes_survey(const kb_cases *cases) {
    for (size_t i = 0; i < cases->count; i++) {
        if (kb_spec_is_survey(cases->items[i].spec)) {
            return true;
        }
    }
    return false;
}

static void finish(campaign *self) {
    const kb_plan *plan = self->plan;
    kb_error error;
    self->report.complete = !kb_interrupted();
    self->report.stop_reason = kb_family_fault() ? kb_copy(kb_family_fault()->message) : NULL;
    describe(self, &self->report);
    if (plan->mode == KB_MODE_RUN) {
        kb_pool_rest(&self->lane.pool);
        kb_limit_table_finish(&self->prober, includes_survey(&self->cases), self->report.machine);
    }
    self->report.shard = kb_lineup_shard_json(&self->lane.lineup, &plan->shard);
    kb_lane_add_libraries(&self->lane, self->report.libraries);
    if (self->report.complete && !kb_lineup_audit(&self->lane.lineup, &plan->shard, &error)) {
        free(self->report.usage_error);
        self->report.usage_error = kb_copy(error.message);
    }
    if (!kb_outputs_write(&self->report, plan->format, &plan->outputs, &error)) {
        complain(self, &error);
    } else {
        for (size_t i = 0; i < plan->outputs.count && self->chose_outputs; i++) {
            kb_note("wrote %s", plan->outputs.items[i]);
        }
    }
    /* With --variant, a kernel that agrees with the reference may have been left out. */
    if (plan->variants.count == 0) {
        kb_doubt_references(&self->report);
    }
    if (self->report.usage_error) {
        kb_error_set(&error, KB_EXIT_USAGE, "%s", self->report.usage_error);
        complain(self, &error);
    }
    if (kb_interrupted()) {
        self->exit = KB_EXIT_SIGNAL + kb_interrupted();
    }
}

kb_exit kb_campaign(kb_plan *plan, kb_error *error) {
    campaign self = {.plan = plan};
    /* Signals keep their usual effect until now, as a spec may be waited for on standard input. */
    if (!kb_plan_cases(plan, &self.cases, error)) {
        kb_cases_free(&self.cases);
        return error->exit;
    }
    kb_signals_catch();
    if (load_providers(&self, error) && prepare_outputs(&self, error)) {
        if (plan->mode == KB_MODE_RUN) {
            kb_prober_open(&self.prober, plan->worker);
        }
        run_cases(&self);
        finish(&self);
    } else {
        self.exit = error->exit;
    }
    kb_report_free(&self.report);
    kb_prober_close(&self.prober);
    kb_lane_close(&self.lane);
    kb_cases_free(&self.cases);
    return self.exit;
}
