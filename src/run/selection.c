#include "run/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/words.h"
#include "check/advice.h"
#include "check/checks.h"
#include "check/very_long.h"
#include "family/registry.h"
#include "model/coverage.h"

/* A hang costs seconds and a crash milliseconds: three hangs or twelve crashes are enough. */
enum {
    MOST_STRIKES = 12,
    STRIKES_PER_HANG = 4
};

static bool is_best(const char *pattern) {
    return kb_word_is(pattern, "best");
}

static bool is_builtin(const kb_variant_info *variant) {
    return !variant->provider->library;
}

/* A capped variant, NAME.ISA, or an emulated one, NAME@CPU, also answers to NAME. */
static bool chooses(const char *pattern, const kb_variant_info *variant) {
    const char *isa = variant->provider->isa;
    char *capped = isa ? kb_format("%s.%s", pattern, isa) : NULL, *name = kb_name_without_cpu(variant->name);
    const bool chosen = is_best(pattern) || fnmatch(pattern, variant->name, FNM_CASEFOLD) == 0 ||
                        fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
                        (capped && fnmatch(capped, variant->name, FNM_CASEFOLD) == 0);
    free(capped);
    free(name);
    return chosen;
}

static bool is_chosen(const kb_selection *selection, const kb_variant_info *variant) {
    for (size_t i = 0; i < selection->patterns->count; i++) {
        if (chooses(selection->patterns->items[i], variant)) {
            return true;
        }
    }
    return selection->patterns->count == 0;
}

void kb_selection_add(kb_selection *selection, const kb_provider *provider) {
    static const char *const old_isas[] = {"scalar", "sse42", "avx", NULL};
    for (size_t i = 0; i < provider->variant_count; i++) {
        const kb_variant_info *variant = &provider->variants[i];
        const bool is_old = is_builtin(variant) && kb_word_index(variant->name, old_isas) >= 0;
        bool always = selection->patterns->count == 0 && !(selection->only_recent && is_old);
        for (size_t p = 0; p < selection->patterns->count; p++) {
            const char *pattern = selection->patterns->items[p];
            always = always || (chooses(pattern, variant) && !(is_best(pattern) && is_builtin(variant)));
        }
        if (is_chosen(selection, variant) && !variant->unusable) {
            KB_APPEND(selection->members, selection->count,
                      (kb_selected){.variant = variant, .always = always});
        }
    }
}

void kb_selection_note_left_out(const kb_selection *selection, const kb_provider *provider) {
    for (size_t i = 0; i < provider->variant_count; i++) {
        const kb_variant_info *variant = &provider->variants[i];
        if (variant->unusable && !is_builtin(variant) && is_chosen(selection, variant)) {
            kb_note("%s of %s is left out: it needs %s, and %s", variant->name, variant->family, variant->isa,
                    variant->unusable);
        }
    }
}

void kb_selection_absorb(kb_selection *selection, const kb_selection *other) {
    for (size_t i = 0; i < selection->count && i < other->count; i++) {
        kb_selected *member = &selection->members[i];
        member->ran = member->ran || other->members[i].ran;
        member->skip_reason =
            member->skip_reason ? member->skip_reason : kb_copy(other->members[i].skip_reason);
    }
}

void kb_selection_free(kb_selection *selection) {
    for (size_t i = 0; i < selection->count; i++) {
        free(selection->members[i].skip_reason);
        kb_strings_free(&selection->members[i].signatures);
    }
    free(selection->members);
}

/* The members that one argument stands for: a pattern's, a provider's, or with neither, all. */
typedef struct group {
    const char *pattern;
    const kb_provider *provider;
} group;

/* One that ran, else one that was skipped, else any; or NULL. */
static const kb_selected *spokesman(const kb_selection *selection, group of) {
    const kb_selected *found = NULL;
    for (size_t i = 0; i < selection->count; i++) {
        const kb_selected *member = &selection->members[i];
        const bool belongs = (!of.pattern || chooses(of.pattern, member->variant)) &&
                             (!of.provider || kb_same_library(member->variant->provider, of.provider));
        if (belongs && (!found || (!found->ran && (member->ran || member->skip_reason)))) {
            found = member;
        }
    }
    return found;
}

static bool refuse_pattern(const kb_pool *pool, const char *pattern, kb_error *error) {
    kb_strings names = {0};
    for (size_t p = 0; p < pool->provider_count; p++) {
        for (size_t i = 0; i < pool->providers[p]->variant_count; i++) {
            const kb_variant_info *variant = &pool->providers[p]->variants[i];
            if (chooses(pattern, variant)) {
                kb_strings_free(&names);
                return KB_FAIL(error, KB_EXIT_USAGE, "--variant %s can run no case: %s needs %s, and %s",
                               pattern, variant->name, variant->isa, variant->unusable);
            }
            if (!variant->unusable) {
                kb_strings_add_once(&names, variant->name);
            }
        }
    }
    kb_strings_add(&names, "best");
    return kb_fail_unknown(error, "variant", pattern, &names);
}

static bool has_variant_for(const kb_provider *provider, const kb_provider *lender) {
    for (size_t i = 0; i < provider->variant_count; i++) {
        const kb_plugin_family *plugin_family =
            kb_plugin_family_of(kb_family_find(provider->variants[i].family));
        if (plugin_family && (strcmp(plugin_family->library, lender->library) == 0 ||
                              strcmp(plugin_family->argument, lender->argument) == 0)) {
            return true;
        }
    }
    return false;
}

/* A library with a family need not run a case if another library needs that family, or if --variant says
 * what is to run, as in a reproducer. */
static bool must_run(const kb_selection *selection, const kb_provider *provider) {
    if (!provider->library || !kb_provider_has_families(provider)) {
        return provider->library != NULL;
    }
    for (size_t i = 0; i < selection->count; i++) {
        const kb_provider *other = selection->members[i].variant->provider;
        if (!kb_same_library(other, provider) && has_variant_for(other, provider)) {
            return false;
        }
    }
    return selection->patterns->count == 0;
}

static bool refuse_library(const kb_provider *provider, kb_error *error) {
    if (provider->variant_count == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "library %s would run no case: it lacks KB_PLUGIN, and no other --lib has a usable "
                       "variant of its family",
                       provider->argument);
    }
    for (size_t i = 0; i < provider->variant_count; i++) {
        if (!provider->variants[i].unusable) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "library %s would run no case: --variant leaves out all that it has, such as %s",
                           provider->argument, provider->variants[i].name);
        }
    }
    return KB_FAIL(error, KB_EXIT_USAGE,
                   "library %s can run no case: none of its variants has an ISA that is usable here",
                   provider->argument);
}

static bool names_are_unique(const kb_pool *pool, size_t index, kb_error *error) {
    const kb_provider *provider = pool->providers[index];
    for (size_t i = 0; i < provider->variant_count * index; i++) {
        const kb_variant_info *variant = &provider->variants[i / index];
        const kb_provider *earlier = pool->providers[i % index];
        if (kb_provider_find(earlier, variant->family, variant->name)) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "library %s: duplicate name: %s already has a variant %s of %s; tell them apart "
                           "with --lib LABEL=PATH",
                           provider->argument, earlier->argument ? earlier->argument : "kbench",
                           variant->name, variant->family);
        }
    }
    return true;
}

bool kb_selection_validate_patterns(const kb_selection *selection, const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < selection->patterns->count; i++) {
        if (!spokesman(selection, (group){.pattern = selection->patterns->items[i]})) {
            return refuse_pattern(pool, selection->patterns->items[i], error);
        }
    }
    return true;
}

bool kb_selection_validate_libraries(const kb_selection *selection, const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < pool->provider_count; i++) {
        const kb_provider *provider = pool->providers[i];
        if (!names_are_unique(pool, i, error)) {
            return false;
        }
        if (must_run(selection, provider) && !spokesman(selection, (group){.provider = provider})) {
            return refuse_library(provider, error);
        }
    }
    return true;
}

static void add_if_idle(const kb_selection *selection, group of, const char *option, const char *argument,
                        cJSON *idle) {
    const kb_selected *member = spokesman(selection, of);
    char *who = kb_format("%s%s", option, argument);
    if (!(member && member->ran) && !kb_json_get(idle, who)) {
        const char *reason = member ? member->skip_reason : NULL;
        cJSON_AddItemToObject(idle, who, reason ? cJSON_CreateString(reason) : cJSON_CreateFalse());
    }
    free(who);
}

static cJSON *find_idle(const kb_selection *selection) {
    cJSON *idle = kb_must(cJSON_CreateObject());
    for (size_t i = 0; i < selection->count; i++) {
        const kb_provider *provider = selection->members[i].variant->provider;
        if (must_run(selection, provider)) {
            add_if_idle(selection, (group){.provider = provider}, "library ", provider->argument, idle);
        }
    }
    for (size_t i = 0; i < selection->patterns->count; i++) {
        const char *pattern = selection->patterns->items[i];
        add_if_idle(selection, (group){.pattern = pattern}, "--variant ", pattern, idle);
    }
    add_if_idle(selection, (group){0}, "kbench", "", idle);
    return idle;
}

bool kb_selection_audit(const kb_selection *selection, const kb_shard *shard, kb_error *error) {
    cJSON *idle = find_idle(selection);
    const bool passes = !idle->child || shard->count;
    if (!passes) {
        char *message = kb_idle_message(idle->child);
        kb_error_set(error, KB_EXIT_USAGE, "%s", message);
        free(message);
    }
    cJSON_Delete(idle);
    return passes;
}

/* Asks until it takes a case, and keeps the reason if it takes none. */
static void try_member(kb_selected *member, kb_pool *pool, const kb_plan *plan, const kb_cases *cases) {
    for (size_t i = 0; i < cases->count && !member->ran && !kb_interrupted(); i++) {
        if (strcmp(member->variant->family, cases->items[i].family->name) != 0) {
            continue;
        }
        kb_case_run case_run;
        kb_case_run_open(&case_run, pool, &plan->settings, &cases->items[i], i);
        kb_variant_run *run = kb_case_run_add(&case_run, member->variant);
        member->ran = run->result.status != KB_STATUS_SKIP;
        if (!member->ran && !member->skip_reason) {
            kb_explain_declined(&case_run, run);
            member->skip_reason = kb_copy(run->result.reason);
        }
        kb_case_run_close(&case_run);
    }
}

static bool is_awaited(const kb_selection *selection, const kb_selected *member) {
    const kb_provider *provider = member->variant->provider;
    bool awaited =
        !spokesman(selection, (group){0})->ran ||
        (must_run(selection, provider) && !spokesman(selection, (group){.provider = provider})->ran);
    for (size_t i = 0; i < selection->patterns->count && !awaited; i++) {
        const char *pattern = selection->patterns->items[i];
        awaited =
            chooses(pattern, member->variant) && !spokesman(selection, (group){.pattern = pattern})->ran;
    }
    return awaited;
}

bool kb_selection_try(kb_selection *selection, kb_pool *pool, const kb_plan *plan, const kb_cases *cases,
                      kb_error *error) {
    for (size_t i = 0; i < selection->count && plan->shard.count == 0; i++) {
        if (is_awaited(selection, &selection->members[i])) {
            try_member(&selection->members[i], pool, plan, cases);
        }
    }
    const bool possible = kb_interrupted() || kb_selection_audit(selection, &plan->shard, error);
    const size_t count = selection->count;
    selection->count = 0;
    for (size_t i = 0; i < count; i++) {
        kb_selected member = selection->members[i];
        if (possible || (!member.ran && member.skip_reason)) {
            member.ran = false;
            selection->members[selection->count++] = member;
        } else {
            free(member.skip_reason);
        }
    }
    return possible;
}

cJSON *kb_selection_shard_json(const kb_selection *selection, const kb_shard *shard) {
    cJSON *json = kb_shard_json(shard);
    if (json) {
        cJSON_AddItemToObject(json, "idle", find_idle(selection));
    }
    return json;
}

static bool is_of_family(const kb_selected *member, const kb_case_run *case_run) {
    return strcmp(member->variant->family, case_run->problem->family->name) == 0;
}

static bool supports(kb_case_run *case_run, const kb_selected *member) {
    const bool declined = kb_case_run_add(case_run, member->variant)->result.status == KB_STATUS_SKIP;
    kb_case_run_drop_last(case_run);
    return !declined;
}

/* A build lists its variants from the lowest ISA to the highest. */
static bool is_best_for(const kb_selection *selection, size_t index, kb_case_run *case_run) {
    const kb_selected *member = &selection->members[index];
    for (size_t i = index + 1; i < selection->count; i++) {
        const kb_selected *higher = &selection->members[i];
        if (higher->variant->provider == member->variant->provider && is_of_family(higher, case_run) &&
            supports(case_run, higher)) {
            return false;
        }
    }
    return supports(case_run, member);
}

static size_t size_class(const kb_case_run *case_run) {
    return case_run->exhaustive ? kb_dtype_size(case_run->placement.tensors[0].type) : 0;
}

/* Why a variant is spared a huge case that it supports, or NULL. */
static const char *excuse(const kb_selected *member, const kb_case_run *case_run) {
    if (member->variant->device) {
        return "a device would need real memory for so huge a case";
    }
    if (member->wrong) {
        return "it has failed on smaller cases";
    }
    if (!kb_huge_is_costly(case_run->problem)) {
        return NULL;
    }
    if (!(kb_huge_tensors(case_run) & ~member->huge_tensors[size_class(case_run)])) {
        return "a variant is tried on only one such case for each tensor";
    }
    return is_builtin(member->variant) && !case_run->exhaustive ? "a built-in variant gets it at --level long"
                                                                : NULL;
}

void kb_selection_enter(const kb_selection *selection, kb_case_run *case_run) {
    for (size_t i = 0; i < selection->count; i++) {
        const kb_selected *member = &selection->members[i];
        if (!is_of_family(member, case_run) || !(member->always || is_best_for(selection, i, case_run))) {
            continue;
        }
        if (selection->gives_up && member->strikes >= MOST_STRIKES) {
            kb_case_run_excuse(case_run, member->variant, "given up, as it hangs or crashes again and again");
            continue;
        }
        kb_variant_run *run = kb_case_run_add(case_run, member->variant);
        /* A sweep only counts its skips. */
        if (!selection->gives_up) {
            kb_explain_declined(case_run, run);
        }
        const char *reason = kb_case_is_huge(case_run->problem) ? excuse(member, case_run) : NULL;
        if (reason) {
            kb_run_skip(run, reason);
        }
    }
}

static bool record(kb_selected *member, const kb_result *result) {
    if (result->status == KB_STATUS_SKIP) {
        free(member->skip_reason);
        member->skip_reason = kb_copy(result->reason);
        return false;
    }
    member->ran = true;
    if (result->status != KB_STATUS_FAIL) {
        return false;
    }
    member->wrong = member->wrong || !strstr(result->failure.signature, "special values");
    member->strikes += result->failure.kind == KB_FAILURE_TIMEOUT ? STRIKES_PER_HANG
                                                                  : result->failure.kind == KB_FAILURE_CRASH;
    const size_t known = member->signatures.count;
    kb_strings_add_once(&member->signatures, result->failure.signature);
    return member->signatures.count > known;
}

/* Takes note of a finished run, if it is a member's. True for a failure to shrink: the first of its sort. */
static bool is_first_failure(kb_selection *selection, const kb_case_run *case_run,
                             const kb_variant_run *run) {
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->members[i].variant == run->variant) {
            selection->members[i].huge_tensors[size_class(case_run)] |=
                run->called ? kb_huge_tensors(case_run) : 0;
            return record(&selection->members[i], &run->result) && !kb_case_is_huge(case_run->problem) &&
                   !run->variant->provider->is_old;
        }
    }
    return false;
}

void kb_conclude_case(const kb_plan *plan, kb_selection *selection, kb_case_run *case_run) {
    /* Shrinking needs memory of its own. */
    kb_dataset_close(&case_run->data);
    for (size_t i = 0; i < case_run->run_count; i++) {
        kb_variant_run *run = &case_run->runs[i];
        kb_failure *failure = &run->result.failure;
        if (is_first_failure(selection, case_run, run)) {
            kb_shrink(case_run, run);
            kb_suggest_option(case_run, run);
        }
        if (run->result.status == KB_STATUS_FAIL) {
            free(failure->repro);
            failure->repro = kb_plan_reproducer(plan, run->variant, case_run->problem,
                                                failure->shrunk ? failure->shrunk : case_run->id,
                                                strcmp(failure->check, KB_TIMING_CHECK) == 0);
        }
    }
}
