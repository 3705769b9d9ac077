#include "run/recorder.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "check/dump.h"
#include "family/process.h"
#include "family/registry.h"
#include "measure/limit_probe.h"
#include "run/output.h"

static const char usual[] = "scalar";

static int plainness(const kb_variant_info *variant) {
    if (strcmp(variant->own_name, usual) == 0) {
        return strcmp(variant->name, usual) == 0 ? 4 : 3;
    }
    return variant->device ? 0 : !variant->isa || strcmp(variant->isa, usual) == 0 ? 2 : 1;
}

const char *kb_baseline_for(const kb_plan *plan, const kb_selection *selection, const kb_family *family) {
    const kb_variant_info *plainest = NULL;
    for (size_t i = 0; i < selection->count && kb_plugin_family_of(family); i++) {
        const kb_variant_info *variant = selection->members[i].variant;
        if (strcmp(variant->family, family->name) == 0 &&
            (!plainest || plainness(variant) > plainness(plainest))) {
            plainest = variant;
        }
    }
    return plan->baseline ? plan->baseline : plainest ? plainest->name : usual;
}

/* NULL if they differ. Shards must have equal options, whichever cases they got. */
static const char *common_baseline(const kb_plan *plan, const kb_selection *selection,
                                   const kb_cases *cases) {
    const char *common = NULL;
    for (size_t i = 0; i < cases->count && plan->shard.count == 0; i++) {
        const char *name = kb_baseline_for(plan, selection, cases->items[i].family);
        if (common && strcmp(name, common) != 0) {
            return NULL;
        }
        common = name;
    }
    return common;
}

/* Adds them to a report's options. */
static void record_baselines(const kb_plan *plan, const kb_selection *selection, const kb_cases *cases,
                             cJSON *options) {
    if (plan->mode != KB_MODE_RUN || plan->baseline) {
        return;
    }
    const char *common = common_baseline(plan, selection, cases);
    if (common) {
        cJSON_ReplaceItemInObject(options, "baseline", cJSON_CreateString(common));
    }
    cJSON *others = NULL;
    for (int i = kb_builtin_count(); i < kb_family_count() && !common; i++) {
        const char *name = kb_baseline_for(plan, selection, kb_family_at(i));
        if (strcmp(name, usual) != 0) {
            others = others ? others : cJSON_AddObjectToObject(options, "baselines");
            kb_json_add_text(others, kb_family_at(i)->name, name);
        }
    }
}

static bool has_equal(const cJSON *array, const cJSON *wanted) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_Compare(item, wanted, true)) {
            return true;
        }
    }
    return false;
}

void kb_recorder_add_libraries(kb_recorder *self, kb_pool *pool) {
    cJSON *all = self->report.libraries;
    cJSON *own = cJSON_CreateArray();
    for (size_t i = 0; i < pool->provider_count; i++) {
        kb_pool_add_libraries(pool, pool->providers[i], own);
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, own) {
        if (!has_equal(all, item)) {
            cJSON_AddItemToArray(all, cJSON_Duplicate(item, true));
        }
    }
    cJSON_Delete(own);
}

static bool prepare_outputs(kb_recorder *self, kb_error *error) {
    kb_plan *plan = self->plan;
    const char *spec = self->cases->count ? self->cases->items[0].spec : NULL;
    self->chose_outputs = plan->mode == KB_MODE_RUN && plan->outputs.paths.count == 0;
    if (self->chose_outputs && !kb_outputs_default(&plan->outputs, spec, error)) {
        return false;
    }
    return kb_outputs_try(&plan->outputs, KB_REPORTS, error) &&
           kb_outputs_try_dump(plan->settings.dump, error) &&
           (!plan->settings.dump || kb_dump_make_folder(plan->settings.dump, error));
}

/* What the run may change: the noise that was seen, and the libraries that were loaded. */
static void describe_machine(kb_recorder *self) {
    cJSON_Delete(self->report.machine);
    self->report.machine = kb_plan_machine(self->plan, self->pool, self->pool->providers[0]);
    kb_recorder_add_libraries(self, self->pool);
}

bool kb_recorder_open(kb_recorder *self, kb_error *error) {
    if (!prepare_outputs(self, error)) {
        return false;
    }
    self->results = kb_alloc(self->cases->count, sizeof *self->results);
    /* --target's worker is built from this kbench's own sources. */
    const cJSON *build = kb_json_get(self->pool->providers[0]->listing, "build");
    self->report =
        (kb_report){.build = self->plan->target.arch ? kb_build_json() : cJSON_Duplicate(build, true),
                    .options = kb_plan_options(self->plan),
                    .shard = kb_shard_json(&self->plan->shard),
                    .libraries = cJSON_CreateArray()};
    record_baselines(self->plan, self->selection, self->cases, self->report.options);
    describe_machine(self);
    return true;
}

void kb_recorder_keep(kb_recorder *self, kb_case_run *case_run, size_t index) {
    kb_case_results *kept = &self->results[index];
    if (case_run->bad_inputs && !self->report.usage_error) {
        self->report.usage_error = kb_copy("a case's files can't be used; the report's errors say why");
    }
    for (size_t i = 0; i < case_run->run_count; i++) {
        self->exit = kb_exit_worst(self->exit, kb_result_exit(&case_run->runs[i].result, self->plan->strict));
        KB_APPEND(kept->items, kept->count, case_run->runs[i].result);
        case_run->runs[i].result = kb_result_empty();
    }
}

/* Borrows the results, and leaves the caller to free the array. */
static void gather_results(const kb_recorder *self, kb_report *report) {
    for (size_t i = 0; i < self->cases->count; i++) {
        for (size_t variant = 0; variant < self->results[i].count; variant++) {
            KB_APPEND(report->results, report->result_count, self->results[i].items[variant]);
        }
    }
}

void kb_recorder_checkpoint(const kb_recorder *self, const kb_case_run *unfinished, size_t count) {
    if (!kb_checkpoint_due(&self->plan->outputs)) {
        return;
    }
    kb_report so_far = self->report;
    gather_results(self, &so_far);
    for (size_t i = 0; i < count; i++) {
        for (size_t run = 0; run < unfinished[i].run_count; run++) {
            KB_APPEND(so_far.results, so_far.result_count, unfinished[i].runs[run].result);
        }
    }
    kb_checkpoint_save(&self->plan->outputs, &(kb_documents){.reports = &so_far, .report_count = 1});
    free(so_far.results);
}

void kb_recorder_complain(kb_recorder *self, const kb_error *error) {
    kb_note("%s", error->message);
    self->exit = kb_exit_worst(self->exit, error->exit);
}

static bool all_mismatch(const kb_report *report, const char *family) {
    kb_strings judged = {0}, wrong = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        const bool failed = result->status == KB_STATUS_FAIL;
        if (strcmp(result->family, family) == 0 && (failed || result->status == KB_STATUS_PASS)) {
            kb_strings_add_once(&judged, result->variant);
            if (failed && result->failure.kind == KB_FAILURE_MISMATCH) {
                kb_strings_add_once(&wrong, result->variant);
            }
        }
    }
    const bool all = wrong.count > 0 && wrong.count == judged.count;
    kb_strings_free(&judged);
    kb_strings_free(&wrong);
    return all;
}

/* A plugin's reference is as new as its kernels, and may be the one that is wrong. */
static void warn_of_references(const kb_report *report) {
    for (int i = kb_builtin_count(); i < kb_family_count(); i++) {
        if (all_mismatch(report, kb_family_at(i)->name)) {
            kb_note("no variant of %s agrees with its reference: check the reference and its bound too",
                    kb_family_at(i)->name);
        }
    }
}

static bool includes_survey(const kb_cases *cases) {
    for (size_t i = 0; i < cases->count; i++) {
        if (kb_spec_is_survey(cases->items[i].spec)) {
            return true;
        }
    }
    return false;
}

static void complete_report(kb_recorder *self, kb_limit_probe *limit_probe) {
    kb_report *report = &self->report;
    gather_results(self, report);
    report->complete = !kb_interrupted();
    report->stop_reason = kb_family_fault() ? kb_copy(kb_family_fault()->message) : NULL;
    describe_machine(self);
    if (self->plan->mode == KB_MODE_RUN && !self->refused) {
        kb_pool_rest(self->pool);
        kb_limit_table_finish(limit_probe, includes_survey(self->cases), report->machine);
    }
    cJSON_Delete(report->shard);
    report->shard = kb_selection_shard_json(self->selection, &self->plan->shard);
    kb_error error;
    if (report->complete && !self->refused &&
        !kb_selection_audit(self->selection, &self->plan->shard, &error)) {
        free(report->usage_error);
        report->usage_error = kb_copy(error.message);
    }
}

kb_exit kb_recorder_close(kb_recorder *self, kb_limit_probe *limit_probe) {
    kb_outputs *outputs = &self->plan->outputs;
    kb_error error;
    complete_report(self, limit_probe);
    if (!kb_outputs_write(outputs, &self->report, &error)) {
        kb_recorder_complain(self, &error);
    } else {
        for (size_t i = 0; i < outputs->paths.count && self->chose_outputs; i++) {
            kb_note("wrote %s", outputs->paths.items[i]);
        }
    }
    /* With --variant, a kernel that agrees with the reference may have been left out. */
    if (self->plan->variants.count == 0) {
        warn_of_references(&self->report);
    }
    if (self->report.usage_error) {
        kb_error_set(&error, KB_EXIT_USAGE, "%s", self->report.usage_error);
        kb_recorder_complain(self, &error);
    }
    for (size_t i = 0; i < self->cases->count; i++) {
        free(self->results[i].items);
    }
    free(self->results);
    kb_report_free(&self->report);
    return kb_interrupted() ? (kb_exit)(KB_EXIT_SIGNAL + kb_interrupted()) : self->exit;
}
