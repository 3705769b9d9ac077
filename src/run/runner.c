/* `run` and `check`. run_batch is a case's whole life; the rest chooses the batches and their threads. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/words.h"
#include "check/advice.h"
#include "check/checks.h"
#include "family/registry.h"
#include "measure/bench.h"
#include "run/progress.h"
#include "run/recorder.h"
#include "supervisor/caps.h"

/* How many cases are timed together. Each holds a few kilobytes and its samples meanwhile. */
enum {
    BATCH_CASES = 256
};

/* The most for the workspaces of those that stay prepared. */
static const double KEPT_BYTES = 1e9;

/* The workers and variants that take cases one after another. */
typedef struct runner_thread {
    kb_pool pool;
    kb_selection selection;
} runner_thread;

typedef struct runner {
    kb_plan *plan;
    kb_cases cases;
    int passes;          /* over each batch, for timing; 0 under `check` */
    runner_thread first; /* and mostly the only one */
    kb_limit_probe limit_probe;
    /* Threads take turns at these. */
    double *family_costs; /* of each built-in family's cases, or 0 once a thread has taken them */
    kb_progress progress;
    kb_recorder recorder;
} runner;

static double timing_cost(const runner *self, const kb_case *problem) {
    const kb_selection *selection = &self->first.selection;
    double variants = 0;
    for (size_t i = 0; i < selection->count && self->passes; i++) {
        variants += strcmp(selection->members[i].variant->family, problem->family->name) == 0;
    }
    return self->plan->settings.time * variants;
}

/* Lays the tensors out, and asks each variant whether it takes the case. */
static void place(runner *self, runner_thread *thread, size_t index, kb_case_run *case_run) {
    kb_case_run_open(case_run, &thread->pool, &self->plan->settings, &self->cases.items[index],
                     kb_shard_place(&self->plan->shard, index));
    case_run->exhaustive = self->plan->level == KB_LEVEL_LONG;
#pragma omp critical(runner)
    kb_progress_show(&self->progress, case_run->id);
    kb_selection_enter(&thread->selection, case_run);
}

/* The survey asks how fast a peer is, and its user can't mend it. */
static void excuse_peers(kb_case_run *case_run) {
    for (kb_variant_run *run = case_run->runs; run < case_run->runs + case_run->run_count; run++) {
        if (kb_provider_is_peer(run->variant->provider) && kb_fails_only_on_nan(case_run, run)) {
            kb_failure_free(&run->result.failure);
            run->result.status = KB_STATUS_PASS;
            run->timeable = true;
            kb_strings_add(&run->result.allowances, KB_PEER_NAN);
        }
    }
}

static void check(runner *self, kb_case_run *case_run) {
    kb_error error;
    if (!kb_check_case(case_run, &error)) {
        kb_recorder_complain(&self->recorder, &error);
        self->plan->settings.dump = NULL;
    }
    if (self->passes && !self->plan->strict && kb_spec_is_survey(case_run->problem->spec)) {
        excuse_peers(case_run);
    }
#pragma omp critical(runner)
    kb_progress_advance(&self->progress,
                        kb_check_cost(case_run->problem) +
                            (self->passes ? timing_cost(self, case_run->problem) / self->passes : 0));
}

static double bytes_to_keep(const runner *self) {
    const double cap = self->plan->settings.max_memory;
    return fmin(KEPT_BYTES, (cap > 0 ? cap : (double)self->first.pool.host.available_bytes / 2) / 4);
}

/* Place, check, time, record. Under `run`, each case gets its first slices at once and the rest in turn with
 * the others, so that a slow spell of the machine falls on all of them alike. */
static void run_batch(runner *self, runner_thread *thread, size_t first, size_t count) {
    kb_case_run *case_runs = kb_alloc(count, sizeof *case_runs);
    kb_bench *benches = kb_alloc(count, sizeof *benches);
    const int first_passes = count == 1 ? self->passes : 1;
    double spare_bytes = bytes_to_keep(self);
    size_t opened = 0, finished = 0;

    while (opened < count && !kb_interrupted()) {
        kb_case_run *case_run = &case_runs[opened];
        kb_bench *bench = &benches[opened];
        place(self, thread, first + opened++, case_run);
        check(self, case_run);
        if (self->passes) {
            const char *baseline = kb_baseline_for(self->plan, &thread->selection, case_run->problem->family);
            kb_bench_open(bench, case_run, baseline, &self->limit_probe, &spare_bytes);
            bench->only_calls = kb_spec_is_survey(case_run->problem->spec);
            kb_bench_run(bench, first_passes);
        }
        /* A case that was cut short has no verdict. */
        if (!kb_interrupted()) {
            kb_conclude_case(self->plan, &thread->selection, case_run);
#pragma omp critical(runner)
            kb_recorder_checkpoint(&self->recorder, case_runs, ++finished);
        }
    }

    /* A later pass that is cut short changes nothing, so the case keeps what it had. */
    for (int pass = first_passes; pass < self->passes; pass++) {
        for (size_t i = 0; i < finished && !kb_interrupted(); i++) {
            kb_progress_show(&self->progress, case_runs[i].id);
            kb_bench_run(&benches[i], pass + 1);
            if (!kb_interrupted()) {
                kb_conclude_case(self->plan, &thread->selection, &case_runs[i]);
            }
            kb_progress_advance(&self->progress, timing_cost(self, case_runs[i].problem) / self->passes);
            kb_recorder_checkpoint(&self->recorder, case_runs, finished);
        }
    }

    for (size_t i = 0; i < opened; i++) {
        if (i < finished) {
#pragma omp critical(runner)
            kb_recorder_keep(&self->recorder, &case_runs[i], first + i);
        }
        if (self->passes) {
            kb_bench_close(&benches[i]);
        }
        kb_case_run_close(&case_runs[i]);
    }
    free(benches);
    free(case_runs);
}

/* Loads the built-in kernels and the plan's libraries. Close it in any case, on the same thread. */
static bool open_thread(runner_thread *thread, const kb_plan *plan, kb_error *error) {
    thread->selection =
        (kb_selection){.patterns = &plan->variants,
                       .only_recent = plan->only_models && plan->mode == KB_MODE_RUN && !plan->baseline,
                       .gives_up = plan->sweeps};
    if (!kb_plan_open_pool(plan, &thread->pool, error) || !kb_pool_cap(&thread->pool, &plan->isas, error)) {
        return false;
    }
    /* One who checks a function wants its verdict, and not the built-in variants' too. */
    const bool only_own =
        plan->mode == KB_MODE_CHECK && plan->sources.bindings.calls.count && !plan->variants.count;
    for (size_t i = 0; i < thread->pool.provider_count; i++) {
        if (!only_own || thread->pool.providers[i]->library) {
            kb_selection_add(&thread->selection, thread->pool.providers[i]);
        }
    }
    return kb_validate_device_choice(&thread->pool, error);
}

static void close_thread(runner_thread *thread) {
    kb_selection_free(&thread->selection);
    kb_pool_close(&thread->pool);
}

/* The costliest that is left, so that the threads end together; or NULL. */
static const kb_family *take_family(runner *self) {
    const kb_family *taken = NULL;
#pragma omp critical(runner)
    {
        int costliest = 0;
        for (int i = 1; i < kb_builtin_count(); i++) {
            costliest = self->family_costs[i] > self->family_costs[costliest] ? i : costliest;
        }
        taken = self->family_costs[costliest] > 0 ? kb_family_at(costliest) : NULL;
        self->family_costs[costliest] = 0;
    }
    return taken;
}

/* Runs on every thread of a team. A family stays on one and in order, so what is shrunk or given up doesn't
 * depend on the team. A thread that can't be opened leaves its share to the others. */
static void sweep_families(runner *self) {
    runner_thread own;
    runner_thread *thread = omp_get_thread_num() > 0 ? &own : &self->first;
    kb_error ignored;
    const bool open = thread != &own || open_thread(&own, self->plan, &ignored);
    for (const kb_family *family = NULL; open && (family = take_family(self));) {
        for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
            if (self->cases.items[i].family == family) {
                run_batch(self, thread, i, 1);
            }
        }
    }
#pragma omp barrier
    if (thread == &own) {
#pragma omp critical(runner)
        if (open) {
            kb_selection_absorb(&self->first.selection, &own.selection);
            kb_recorder_add_libraries(&self->recorder, &own.pool);
        }
        close_thread(&own);
    }
}

/* Only sweeps are sure to be small enough to share the memory; a --worker may be a debugger. */
static int thread_count(const runner *self) {
    const kb_plan *plan = self->plan;
    return plan->only_sweeps && !self->recorder.refused && !self->passes && !plan->worker &&
                   !plan->settings.dump
               ? (int)fmin(self->first.pool.host.all_threads, (double)plan->specs.count)
               : 1;
}

static void start_progress(runner *self) {
    double total = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        const double cost = kb_check_cost(&self->cases.items[i]);
        total += cost + timing_cost(self, &self->cases.items[i]);
        for (int family = 0; family < kb_builtin_count(); family++) {
            self->family_costs[family] += self->cases.items[i].family == kb_family_at(family) ? cost : 0;
        }
    }
    const int steps_each = self->cases.count > 1 && self->passes ? self->passes : 1;
    self->progress = kb_progress_start(self->cases.count * (size_t)steps_each, total);
}

static void run_all(runner *self) {
    self->family_costs = kb_alloc((size_t)kb_builtin_count(), sizeof *self->family_costs);
    start_progress(self);
    const int threads = thread_count(self);
    if (threads > 1) {
#pragma omp parallel num_threads(threads)
        sweep_families(self);
    }
    /* Only the first thread may call a plugin's family. */
    const size_t batch = self->passes ? BATCH_CASES : 1;
    for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i += batch) {
        if (threads <= 1 || kb_plugin_family_of(self->cases.items[i].family)) {
            run_batch(self, &self->first, i,
                      (size_t)kb_min((int64_t)batch, (int64_t)(self->cases.count - i)));
        }
    }
    kb_progress_end(&self->progress);
    free(self->family_costs);
}

static bool check_baseline(const runner *self, kb_error *error) {
    kb_strings names = {0};
    for (size_t i = 0; i < self->first.selection.count; i++) {
        kb_strings_add_once(&names, self->first.selection.members[i].variant->name);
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
    runner_thread *thread = &self->first;
    if (!open_thread(thread, self->plan, error)) {
        return false;
    }
    for (size_t i = 0; i < thread->pool.provider_count; i++) {
        kb_selection_note_left_out(&thread->selection, thread->pool.providers[i]);
    }
    kb_note_missing_caps(&thread->pool, &self->plan->isas);
    return kb_selection_validate_patterns(&thread->selection, &thread->pool, error) &&
           kb_selection_validate_libraries(&thread->selection, &thread->pool, error) &&
           check_baseline(self, error);
}

kb_exit kb_run_cases(kb_plan *plan, kb_error *error) {
    runner self = {.plan = plan, .passes = plan->mode == KB_MODE_RUN ? kb_bench_passes(&plan->settings) : 0};
    self.recorder = (kb_recorder){
        .plan = plan, .cases = &self.cases, .pool = &self.first.pool, .selection = &self.first.selection};
    /* Signals keep their usual effect until now, as a spec may be waited for on standard input. */
    if (!kb_plan_cases(plan, &self.cases, error)) {
        kb_cases_free(&self.cases);
        return error->exit;
    }
    kb_signals_catch();
    const bool ready = load_providers(&self, error) && kb_recorder_open(&self.recorder, error);
    kb_error refusal;
    /* A single case is its own trial. */
    if (ready && self.cases.count > 1 &&
        !kb_selection_try(&self.first.selection, &self.first.pool, plan, &self.cases, &refusal)) {
        self.recorder.report.usage_error = kb_copy(refusal.message);
        self.recorder.refused = true;
        self.passes = 0;
    }
    if (ready) {
        if (self.passes) {
            kb_limit_probe_open(&self.limit_probe, plan->worker);
        }
        run_all(&self);
    }
    const kb_exit exit = ready ? kb_recorder_close(&self.recorder, &self.limit_probe) : error->exit;
    kb_limit_probe_close(&self.limit_probe);
    close_thread(&self.first);
    kb_cases_free(&self.cases);
    return exit;
}
