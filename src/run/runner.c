#include "run/runner.h"

#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/words.h"
#include "check/checks.h"
#include "check/dump.h"
#include "check/shrink.h"
#include "family/guard.h"
#include "measure/bench.h"
#include "measure/limit_table.h"
#include "registry.h"
#include "run/baseline.h"
#include "run/output.h"
#include "run/progress.h"
#include "run/reference_warning.h"
#include "run/runner_thread.h"

typedef struct case_results {
    kb_result *items;
    size_t count;
} case_results;

/* A case from its checks until its results are kept. */
typedef struct open_case {
    size_t index;
    kb_case_run case_run;
    kb_bench bench;
} open_case;

/* How many cases are timed together. Each holds a few kilobytes and its samples meanwhile. */
enum {
    BATCH_CASES = 256
};

/* The most for the workspaces of those that stay prepared. */
static const double KEPT_BYTES = 1e9;

typedef struct runner {
    kb_plan *plan;
    kb_cases cases;
    kb_runner_thread runner_thread; /* the first, and mostly the only one */
    kb_limit_probe limit_probe;
    atomic_int families_taken;
    kb_progress progress;
    case_results *results; /* for each case, until they join the report in order */
    open_case *batch;      /* those that have had a first visit, and await more */
    size_t batch_count;
    kb_report report;
    kb_report heading;  /* for checkpoints; made before the threads start */
    bool chose_outputs; /* the user named none, and has to be told where they are */
    kb_exit exit;
} runner;

void kb_conclude_case(const kb_plan *plan, kb_selection *selection, kb_case_run *case_run) {
    /* Shrinking needs memory of its own. */
    kb_dataset_close(&case_run->data);
    for (size_t i = 0; i < case_run->run_count; i++) {
        kb_variant_run *run = &case_run->runs[i];
        kb_failure *failure = &run->result.failure;
        if (kb_selection_record(selection, case_run, run)) {
            kb_shrink(case_run, run);
        }
        if (run->result.status == KB_STATUS_FAIL) {
            free(failure->repro);
            failure->repro = kb_plan_reproducer(plan, run->variant, case_run->problem,
                                                failure->shrunk ? failure->shrunk : case_run->id,
                                                strcmp(failure->check, KB_TIMING_CHECK) == 0);
        }
    }
}

static double timing_cost(const runner *self) {
    return self->plan->settings.time * (double)self->runner_thread.selection.count;
}

static bool check_baseline(const runner *self, kb_error *error) {
    kb_strings names = {0};
    for (size_t i = 0; i < self->runner_thread.selection.count; i++) {
        kb_strings_add_once(&names, self->runner_thread.selection.members[i].variant->name);
    }
    if (self->plan->baseline && !kb_strings_contain(&names, self->plan->baseline)) {
        kb_fail_unknown(error, "variant", self->plan->baseline, &names);
        kb_error_prefix(error, "--baseline must be one of the variants that run");
        return false;
    }
    kb_strings_free(&names);
    return true;
}

static bool load_providers(runner *self, kb_error *error) {
    kb_runner_thread *runner_thread = &self->runner_thread;
    if (!kb_runner_thread_open(runner_thread, self->plan, error)) {
        return false;
    }
    for (size_t i = 0; i < runner_thread->pool.provider_count; i++) {
        kb_selection_note_left_out(&runner_thread->selection, runner_thread->pool.providers[i]);
    }
    return kb_selection_validate_patterns(&runner_thread->selection, &runner_thread->pool, error) &&
           kb_selection_validate_libraries(&runner_thread->selection, &runner_thread->pool, error) &&
           check_baseline(self, error);
}

static bool prepare_outputs(runner *self, kb_error *error) {
    kb_plan *plan = self->plan;
    const char *spec = self->cases.count ? self->cases.items[0].spec : NULL;
    self->chose_outputs = plan->mode == KB_MODE_RUN && plan->outputs.paths.count == 0;
    if (self->chose_outputs && !kb_outputs_default(&plan->outputs, spec, error)) {
        return false;
    }
    return kb_outputs_try(&plan->outputs, KB_REPORTS, error) &&
           kb_outputs_try_dump(plan->settings.dump, error) &&
           (!plan->settings.dump || kb_dump_make_folder(plan->settings.dump, error));
}

/* Reports an error that doesn't end the run. */
static void complain(runner *self, const kb_error *error) {
    kb_note("%s", error->message);
    self->exit = kb_exit_worst(self->exit, error->exit);
}

static void describe(runner *self, kb_report *report) {
    const kb_provider *builtin = self->runner_thread.pool.providers[0];
    report->machine = kb_plan_machine(self->plan, &self->runner_thread.pool, builtin);
    report->build = cJSON_Duplicate(kb_json_get(builtin->listing, "build"), true);
    report->options = kb_plan_options(self->plan);
    kb_baselines_record(self->plan, &self->runner_thread.selection, &self->cases, report->options);
}

/* Borrows the results, and leaves the caller to free the array. */
static void gather_results(const runner *self, kb_report *report) {
    for (size_t i = 0; i < self->cases.count; i++) {
        for (size_t variant = 0; variant < self->results[i].count; variant++) {
            KB_APPEND(report->results, report->result_count, self->results[i].items[variant]);
        }
    }
}

static void save_checkpoint(const runner *self) {
    if (kb_checkpoint_due(&self->plan->outputs)) {
        kb_report so_far = self->heading;
        gather_results(self, &so_far);
        for (size_t i = 0; i < self->batch_count; i++) {
            const kb_case_run *case_run = &self->batch[i].case_run;
            for (size_t run = 0; run < case_run->run_count; run++) {
                KB_APPEND(so_far.results, so_far.result_count, case_run->runs[run].result);
            }
        }
        kb_checkpoint_save(&self->plan->outputs, &(kb_documents){.reports = &so_far, .report_count = 1});
        free(so_far.results);
    }
}

static void keep_results(runner *self, kb_case_run *case_run, size_t index) {
    case_results *kept = &self->results[index];
    if (case_run->bad_inputs && !self->report.usage_error) {
        self->report.usage_error = kb_copy("a case's files can't be used; the report's errors say why");
    }
    for (size_t i = 0; i < case_run->run_count; i++) {
        self->exit = kb_exit_worst(self->exit, kb_result_exit(&case_run->runs[i].result, self->plan->strict));
        KB_APPEND(kept->items, kept->count, case_run->runs[i].result);
        case_run->runs[i].result = kb_result_empty();
    }
}

static void check_case(runner *self, kb_runner_thread *runner_thread, size_t index, kb_case_run *case_run) {
    kb_plan *plan = self->plan;
    kb_error error;
    kb_case_run_open(case_run, &runner_thread->pool, &plan->settings, &self->cases.items[index],
                     kb_shard_place(&plan->shard, index));
    case_run->exhaustive = plan->level == KB_LEVEL_LONG;
#pragma omp critical(runner)
    kb_progress_show(&self->progress, case_run->id);
    kb_selection_enter(&runner_thread->selection, case_run);
    if (!kb_check_case(case_run, &error)) {
        complain(self, &error);
        plan->settings.dump = NULL;
    }
}

static void run_case(runner *self, kb_runner_thread *runner_thread, size_t index) {
    kb_case_run case_run;
    check_case(self, runner_thread, index, &case_run);
    /* A case that was cut short has no verdict. */
    if (!kb_interrupted()) {
        kb_conclude_case(self->plan, &runner_thread->selection, &case_run);
#pragma omp critical(runner)
        {
            keep_results(self, &case_run, index);
            kb_progress_advance(&self->progress, kb_check_cost(case_run.problem));
            save_checkpoint(self);
        }
    }
    kb_case_run_close(&case_run);
}

/* A visit that was cut short changes nothing, so the case keeps what it had. */
static void time_case(runner *self, open_case *one, int first_pass, int end_pass) {
    const double share = (double)(end_pass - first_pass) / kb_bench_passes(&self->plan->settings);
    kb_progress_show(&self->progress, one->case_run.id);
    kb_bench_run(&one->bench, end_pass);
    if (!kb_interrupted()) {
        kb_conclude_case(self->plan, &self->runner_thread.selection, &one->case_run);
    }
    kb_progress_advance(&self->progress, share * timing_cost(self) +
                                             (first_pass == 0 ? kb_check_cost(one->case_run.problem) : 0));
}

static void close_case(open_case *one) {
    kb_bench_close(&one->bench);
    kb_case_run_close(&one->case_run);
}

/* Each case is checked and gets its first visit. Then they take turns, so that a slow spell of the machine
 * falls on all of them alike. */
static void time_batch(runner *self, size_t first, size_t count) {
    const int passes = kb_bench_passes(&self->plan->settings);
    const int first_passes = count == 1 ? passes : 1;
    const double max_memory = self->plan->settings.max_memory;
    double spare_bytes =
        fmin(KEPT_BYTES,
             (max_memory > 0 ? max_memory : (double)self->runner_thread.pool.host.available_bytes / 2) / 4);
    self->batch = kb_alloc(count, sizeof *self->batch);
    while (self->batch_count < count && !kb_interrupted()) {
        open_case *one = &self->batch[self->batch_count];
        one->index = first + self->batch_count;
        check_case(self, &self->runner_thread, one->index, &one->case_run);
        kb_bench_open(
            &one->bench, &one->case_run,
            kb_baseline_for(self->plan, &self->runner_thread.selection, one->case_run.problem->family),
            &self->limit_probe, &spare_bytes);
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
        keep_results(self, &self->batch[i].case_run, self->batch[i].index);
        close_case(&self->batch[i]);
    }
    self->batch_count = 0;
    free(self->batch);
}

/* A family stays in one thread and in order, so what is shrunk or given up doesn't depend on the threads. */
static void run_families(runner *self, kb_runner_thread *runner_thread) {
    for (int taken = self->families_taken++; taken < kb_builtin_count(); taken = self->families_taken++) {
        for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
            if (self->cases.items[i].family == kb_family_at(taken)) {
                run_case(self, runner_thread, i);
            }
        }
    }
}

/* Runs on every thread of a team. A thread that can't be opened leaves its share to the others. */
static void run_runner_thread(runner *self) {
    const bool extra = omp_get_thread_num() > 0;
    kb_runner_thread own;
    kb_error ignored;
    const bool open = !extra || kb_runner_thread_open(&own, self->plan, &ignored);
    if (open) {
        run_families(self, extra ? &own : &self->runner_thread);
    }
#pragma omp barrier
    if (extra && open) {
#pragma omp critical(runner)
        {
            kb_selection_absorb(&self->runner_thread.selection, &own.selection);
            kb_runner_thread_add_libraries(&own, self->report.libraries);
        }
    }
    if (extra) {
        kb_runner_thread_close(&own);
    }
}

/* Only sweeps are sure to be small enough to share the memory; a --worker may be a debugger. */
static int runner_thread_count(const runner *self) {
    const kb_plan *plan = self->plan;
    const int cores = self->runner_thread.pool.host.all_threads;
    return plan->only_sweeps && !plan->worker && !plan->settings.dump
               ? (int)fmin(cores, (double)plan->specs.count)
               : 1;
}

static void check_cases(runner *self) {
    if (runner_thread_count(self) > 1) {
        kb_runner_thread_add_libraries(&self->runner_thread, self->report.libraries);
#pragma omp parallel num_threads(runner_thread_count(self))
        run_runner_thread(self);
    }
    /* Only the first thread may call a plugin's family. */
    for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
        if (runner_thread_count(self) <= 1 || kb_plugin_family_of(self->cases.items[i].family)) {
            run_case(self, &self->runner_thread, i);
        }
    }
}

static void time_cases(runner *self) {
    for (size_t first = 0; first < self->cases.count && !kb_interrupted(); first += BATCH_CASES) {
        time_batch(self, first, (size_t)kb_min(BATCH_CASES, (int64_t)(self->cases.count - first)));
    }
}

static void run_cases(runner *self) {
    double total = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        total += kb_check_cost(&self->cases.items[i]) + timing_cost(self);
    }
    const int passes = self->plan->mode == KB_MODE_RUN ? kb_bench_passes(&self->plan->settings) : 1;
    self->progress =
        kb_progress_start(self->cases.count * (self->cases.count > 1 ? (size_t)passes : 1), total);
    self->results = kb_alloc(self->cases.count, sizeof *self->results);
    self->report.libraries = cJSON_CreateArray();
    describe(self, &self->heading);
    self->heading.shard = kb_shard_json(&self->plan->shard);
    self->heading.libraries = cJSON_CreateArray();
    kb_runner_thread_add_libraries(&self->runner_thread, self->heading.libraries);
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

static void finish(runner *self) {
    const kb_plan *plan = self->plan;
    kb_error error;
    self->report.complete = !kb_interrupted();
    self->report.stop_reason = kb_family_fault() ? kb_copy(kb_family_fault()->message) : NULL;
    describe(self, &self->report);
    if (plan->mode == KB_MODE_RUN) {
        kb_pool_rest(&self->runner_thread.pool);
        kb_limit_table_finish(&self->limit_probe, includes_survey(&self->cases), self->report.machine);
    }
    self->report.shard = kb_selection_shard_json(&self->runner_thread.selection, &plan->shard);
    kb_runner_thread_add_libraries(&self->runner_thread, self->report.libraries);
    if (self->report.complete && !kb_selection_audit(&self->runner_thread.selection, &plan->shard, &error)) {
        free(self->report.usage_error);
        self->report.usage_error = kb_copy(error.message);
    }
    if (!kb_outputs_write(&self->plan->outputs, &self->report, &error)) {
        complain(self, &error);
    } else {
        for (size_t i = 0; i < plan->outputs.paths.count && self->chose_outputs; i++) {
            kb_note("wrote %s", plan->outputs.paths.items[i]);
        }
    }
    /* With --variant, a kernel that agrees with the reference may have been left out. */
    if (plan->variants.count == 0) {
        kb_warn_of_references(&self->report);
    }
    if (self->report.usage_error) {
        kb_error_set(&error, KB_EXIT_USAGE, "%s", self->report.usage_error);
        complain(self, &error);
    }
    if (kb_interrupted()) {
        self->exit = KB_EXIT_SIGNAL + kb_interrupted();
    }
}

kb_exit kb_run_cases(kb_plan *plan, kb_error *error) {
    runner self = {.plan = plan};
    /* Signals keep their usual effect until now, as a spec may be waited for on standard input. */
    if (!kb_plan_cases(plan, &self.cases, error)) {
        kb_cases_free(&self.cases);
        return error->exit;
    }
    kb_signals_catch();
    if (load_providers(&self, error) && prepare_outputs(&self, error)) {
        if (plan->mode == KB_MODE_RUN) {
            kb_limit_probe_open(&self.limit_probe, plan->worker);
        }
        run_cases(&self);
        finish(&self);
    } else {
        self.exit = error->exit;
    }
    kb_report_free(&self.report);
    kb_limit_probe_close(&self.limit_probe);
    kb_runner_thread_close(&self.runner_thread);
    kb_cases_free(&self.cases);
    return self.exit;
}
